"""What drivers/protocols.py promises, held against every driver that fills the role."""

import math
from datetime import timedelta

import numpy as np
import pytest

from fmtct.devices.drivers.protocols import DeviceError
from fmtct.devices.drivers.registry import BUILT_IN
from tests.devices.drivers.rigs import ROLES, rig


def contract(role):
    return pytest.mark.parametrize(
        ("driver", "role"), [(driver, role) for driver in ROLES if role in ROLES[driver]]
    )


@pytest.fixture
def devices(driver, role, tmp_path):
    with rig(driver, role, tmp_path) as devices:
        yield devices


@pytest.fixture
def device(devices, role):
    return devices[role]


def assert_frames(one, other):
    assert one.dtype == other.dtype == np.uint16
    assert one.ndim == 2 and one.shape == other.shape
    assert not np.shares_memory(one, other)


def assert_switches(on, off, is_on):
    assert not is_on(), "connecting must not switch it on"
    for act, expected in [(off, False), (on, True), (on, True), (off, False), (off, False)]:
        act()
        assert is_on() is expected


def test_every_built_in_driver_is_here():
    # vendor-ct has a person at its other end, and a test file of its own.
    assert {*ROLES, "vendor-ct"} >= set(BUILT_IN)


@contract("camera")
def test_a_camera_gives_new_frames_of_one_size_and_opens_no_shutter(device, devices):
    assert_frames(device.expose(0.001), device.expose(0.02))
    assert not devices["laser"].shutter_is_open()


@contract("camera")
def test_a_camera_reads_its_gain_back_and_refuses_one_out_of_range(device):
    for gain in (device.max_em_gain(), 1.0):
        device.set_em_gain(gain)
        assert device.em_gain() == gain
    for gain in (0.5, device.max_em_gain() + 1):
        with pytest.raises(DeviceError):
            device.set_em_gain(gain)
    assert device.em_gain() == 1


@contract("camera")
def test_a_camera_tells_the_exposure_that_it_took(device):
    device.expose(0.05)
    assert device.last_exposure_s() == pytest.approx(0.05, rel=0.01)


@contract("camera")
def test_a_camera_cools(device, devices):
    assert math.isfinite(device.set_point_c())
    device.cool_to(-50)
    if "clock" in devices:
        devices["clock"].sleep(1800)
    assert device.temperature_c() == pytest.approx(-50, abs=1)


@contract("laser")
def test_a_shutter(device):
    assert_switches(device.open_shutter, device.close_shutter, device.shutter_is_open)


@contract("white_light")
def test_a_white_light(device):
    assert_switches(device.switch_on, device.switch_off, device.is_on)


@contract("xray_tube")
def test_a_tube(device):
    assert_switches(lambda: device.switch_on(20, 0.1), device.switch_off, device.is_on)


@contract("flat_panel")
def test_a_panel_sees_the_tube(device, devices):
    dark = device.expose(0.1)
    devices["xray_tube"].switch_on(20, 0.1)
    lit = device.expose(0.1)
    assert_frames(dark, lit)
    assert lit.mean() > dark.mean() + 10


@contract("filter_wheel")
def test_a_wheel_reaches_each_filter_and_refuses_others(device):
    assert len(device.filters()) > 2
    for name in device.filters():
        device.select(name)
        assert device.selected() == name
    with pytest.raises(DeviceError):
        device.select("no such filter")
    assert device.selected() == name


@contract("rotation_stage")
def test_a_rotation_stage_has_arrived_when_it_returns(device):
    for angle_deg in (90.0, 359.0, 12.5, 0.0):
        device.rotate_to(angle_deg)
        assert math.remainder(device.angle_deg() - angle_deg, 360) == pytest.approx(0, abs=0.02)


@contract("translation_stage")
def test_a_translation_stage_has_arrived_when_it_returns(device):
    for lift_mm in (7.5, -80.0, 0.0):
        device.lift_to(lift_mm)
        assert device.lift_mm() == pytest.approx(lift_mm, abs=0.02)


@contract("beam_stage")
def test_a_beam_stage_has_arrived_when_it_returns(device):
    for shift_mm in ((2.0, -3.5), (0.0, 0.0)):
        device.shift_to(*shift_mm)
        assert device.shift_mm() == pytest.approx(shift_mm, abs=0.02)


@contract("interlock")
def test_a_closed_interlock_names_nothing(device):
    assert device.open_circuits() == ()


@contract("clock")
def test_a_clock_has_a_zone_and_moves_on(device):
    start = device.now()
    device.sleep(60)
    assert start.tzinfo
    assert device.now() - start >= timedelta(seconds=60)
