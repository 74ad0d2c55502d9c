"""On a real Micro-Manager core, with its test adapters."""

import threading
import time

import pytest

from fmtct.core.errors import InputError
from fmtct.devices.acquisition.protocol import load_protocol
from fmtct.devices.acquisition.scanner import acquire_on_scanner
from fmtct.devices.drivers.protocols import DeviceError
from fmtct.io.scan.folder import load_scan
from tests.devices.drivers.rigs import (
    MICRO_MANAGER_SETTINGS,
    andor_scanner,
    micro_manager_settings,
    opened,
    rig,
    scanner_for,
)


@pytest.fixture
def devices(tmp_path):
    with rig("micro-manager", "camera", tmp_path) as devices:
        yield devices


def test_a_whole_session(tmp_path):
    (tmp_path / "ct.nii").write_text("a volume")
    # On a busy computer, the core's first frame keeps the interlock waiting for seconds.
    settings, patient = micro_manager_settings(tmp_path), {"switch_off_s": 30}
    scanner = scanner_for(tmp_path, "micro-manager", settings, time_outs=patient)
    short = load_protocol("short")
    brief = {
        name: limits.model_copy(update={"max_exposure_s": 0.01})
        for name, limits in short.channels.items()
    }
    protocol, ct = short.model_copy(update=brief), tmp_path / "ct.nii"
    scan = load_scan(acquire_on_scanner(protocol, scanner, tmp_path / "scan", ct=ct))
    assert {view.angle_deg: view.fluorescence.em_gain for view in scan.views} == {0: 300, 90: 300}
    assert scan.ct.volume.read_text() == "a volume"


def test_the_shutter_closes_while_the_camera_exposes(devices):
    camera, laser = devices["camera"], devices["laser"]
    laser.open_shutter()
    exposure = threading.Thread(target=camera.expose, args=(1.5,))
    exposure.start()
    while exposure.is_alive() and not camera.core.isSequenceRunning():
        time.sleep(0.001)
    laser.close_shutter()
    assert camera.core.isSequenceRunning()
    assert not laser.shutter_is_open()
    exposure.join()


def test_the_core_does_not_work_the_shutter_by_itself(devices):
    assert not devices["camera"].core.getAutoShutter()


def test_an_exposure_that_the_camera_ignores_is_an_error(devices):
    with pytest.raises(DeviceError, match="for 30 s"):
        devices["camera"].expose(30)


def test_stages_are_geared(devices):
    devices["rotation_stage"].rotate_to(90)
    devices["translation_stage"].lift_to(3)
    assert [devices["camera"].core.getPosition(motor) for motor in ("Turn", "Lift")] == [-45, 16]


def test_an_open_door_is_named(devices):
    devices["camera"].core.setState("Door", 1)
    assert devices["interlock"].open_circuits() == ("door",)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"laser": None}, "gave no laser"),
        ({"laser": "Lazer"}, "no device 'Lazer'.*Write 'Laser'"),
        ({"configuration": "other.cfg"}, "no configuration"),
        ({"filter_wheel": {"device": "Wheel", "labels": {"open": "Emty"}}}, "Write 'Empty'"),
    ],
)
def test_wrong_settings_are_named(tmp_path, changes, message):
    scanner = scanner_for(tmp_path, "micro-manager", micro_manager_settings(tmp_path) | changes)
    with pytest.raises(InputError, match=message), opened(scanner):
        pass


def test_a_change_of_amplifier_must_have_been_measured(tmp_path):
    scanner = scanner_for(tmp_path, "micro-manager", micro_manager_settings(tmp_path), camera={})
    with pytest.raises(InputError, match=r"mirrors.*EMSwitch.*calibrate"), opened(scanner):
        pass


def test_a_camera_with_no_switch_stays_on_its_amplifier_at_gain_one(tmp_path):
    camera = MICRO_MANAGER_SETTINGS["camera"] | {
        "em_gain": {"property": "TestProperty6", "max": 99}
    }
    settings = micro_manager_settings(tmp_path) | {"camera": camera}
    with opened(scanner_for(tmp_path, "micro-manager", settings)) as devices:
        for gain in (50, 1):
            devices["camera"].set_em_gain(gain)
            assert devices["camera"].em_gain() == gain


def test_an_andor_exposes_past_its_time_out_and_tells_a_true_exposure(tmp_path):
    with andor_scanner(tmp_path) as scanner, opened(scanner) as devices:
        camera = devices["camera"]
        for asked_s, taken_s in [(30, 30), (0.001, 0.038)]:
            assert camera.expose(asked_s).shape == (24, 32)
            assert camera.last_exposure_s() == taken_s


def test_a_cut_wire_opens_the_interlock(tmp_path):
    with andor_scanner(tmp_path) as scanner, opened(scanner) as devices:
        devices["camera"].core.cut_wire()
        assert devices["interlock"].open_circuits() == ("door",)


def test_an_interlock_that_a_cut_wire_would_close_is_refused(tmp_path):
    door = {"device": "Door", "property": "DigitalInput", "closed": "1"}
    with (
        andor_scanner(tmp_path, interlock={"door": door}) as scanner,
        pytest.raises(InputError, match="cut wire"),
        opened(scanner),
    ):
        pass
