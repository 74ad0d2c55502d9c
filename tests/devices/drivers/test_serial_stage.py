"""Over a pseudo-terminal."""

import os

import pytest

from fmtct.core.errors import InputError
from fmtct.devices.acquisition.calls import Call
from fmtct.devices.drivers.protocols import DeviceError
from tests.devices.drivers.rigs import SERIAL_SETTINGS, Motor, opened, scanner_for, serial_stage


def test_the_controller_hears_the_commands_of_the_scanner_file(tmp_path):
    motor = Motor()
    with serial_stage(motor, tmp_path) as stage:
        stage.rotate_to(90)
    assert [line for line in motor.heard if line != "WHERE"] == ["HOME", "GO -8950", "HALT"]


@pytest.mark.parametrize(
    ("answer", "message"), [("E07\r\n", "answered 'GO 50' with 'E07'"), ("O", "no whole answer")]
)
def test_an_error_or_silence_is_an_error(tmp_path, answer, message):
    motor = Motor()
    with serial_stage(motor, tmp_path, set_up=[], stop=None, reply_time_out_s=1) as stage:
        motor.answer = answer
        with pytest.raises(DeviceError, match=message):
            stage.rotate_to(0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"move": {"send": "GO"}}, "no place for the target"),
        ({"move": {"send": "GO {angle}"}}, "no place for the target"),
        ({"position": {"send": "WHERE", "reply": "AT .*"}}, "must capture"),
        ({"position": {"send": "WHERE", "reply": "AT (.*"}}, "regular expression"),
        ({"scale": 0}, "scale: it is 0"),
    ],
)
def test_commands_that_cannot_work_are_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message), serial_stage(Motor(), tmp_path, **changes):
        pass


def test_a_stage_that_reports_nearly_a_whole_turn_for_zero_arrives(tmp_path):
    with serial_stage(Motor(turn=36_000), tmp_path, scale=100, zero=0) as stage:
        Call("the stage", lambda: stage.rotate_to(0)).result(time_out_s=10)
        assert stage.angle_deg() == 359.995


@pytest.mark.parametrize("flow_control", ["none", "xon-xoff", "rts-cts"])
def test_the_port_gets_its_rate_and_flow_control(tmp_path, flow_control):
    termios = pytest.importorskip("termios")
    with Motor().on_port() as port:
        settings = dict(SERIAL_SETTINGS, port=port, baud_rate=57600, flow_control=flow_control)
        with opened(scanner_for(tmp_path, "serial-stage", settings, ["rotation_stage"])):
            descriptor = os.open(port, os.O_RDONLY | os.O_NOCTTY)
            input_modes, _, control_modes, _, rate, *_ = termios.tcgetattr(descriptor)
            os.close(descriptor)
    assert rate == termios.B57600
    assert bool(input_modes & termios.IXON) == (flow_control == "xon-xoff")
    assert bool(control_modes & termios.CRTSCTS) == (flow_control == "rts-cts")
