"""What is loaded of a configuration, and what is not, on a real core."""

import pytest

from fmtct.core.errors import InputError
from fmtct.devices.acquisition.safety import SOURCES
from tests.devices.drivers.rigs import (
    MICRO_MANAGER_CONFIGURATION,
    micro_manager_settings,
    opened,
    scanner_for,
)

INITIALIZE = "Property,Core,Initialize,1\n"
MULTI_SHUTTER = "Device,Both,Utilities,Multi Shutter\n"
WIRING = "ConfigGroup,System,Startup,Both,Physical Shutter 1,Laser\n"


def scanner_with(folder, early="", late="", **changes):
    """With lines added before the devices are initialised, and at the end."""
    text = MICRO_MANAGER_CONFIGURATION.replace(INITIALIZE, early + INITIALIZE) + late
    return scanner_for(folder, "micro-manager", micro_manager_settings(folder, text) | changes)


def as_the_watchdog(scanner):
    return opened(scanner, SOURCES)


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("Device,Dead,NoSuchAdapter,Camera\n", ""),
        ("", "Property,Camera,Binning,7\n"),
        ("", "ConfigGroup,System,Startup,Camera,Binning,7\n"),
    ],
)
def test_the_watchdog_reaches_the_shutter_past_a_failing_camera(tmp_path, early, late):
    with as_the_watchdog(scanner_with(tmp_path, early, late)) as devices:
        assert set(devices["laser"].core.getLoadedDevices()) == {"Core", "Hub", "Laser"}


def test_the_watchdog_loads_the_shutters_behind_a_multi_shutter(tmp_path):
    with as_the_watchdog(scanner_with(tmp_path, MULTI_SHUTTER, WIRING, laser="Both")) as devices:
        core = devices["laser"].core
        assert set(core.getLoadedDevices()) == {"Core", "Hub", "Laser", "Both"}
        core.setShutterOpen("Laser", True)
        devices["laser"].close_shutter()
        assert not core.getShutterOpen("Laser")


@pytest.mark.parametrize("opening", [opened, as_the_watchdog])
@pytest.mark.parametrize(
    "line",
    [
        "ConfigGroup,System,Startup,Laser,State,1",
        "ConfigGroup,System,Startup,Both,State,1\r",
        "Property,Laser,State,1",
    ],
)
def test_no_line_opens_the_laser(tmp_path, opening, line):
    with opening(scanner_with(tmp_path, MULTI_SHUTTER, f"{WIRING}{line}\n")) as devices:
        assert not devices["laser"].shutter_is_open()


def test_other_presets_still_apply_but_open_no_shutter(tmp_path):
    late = """\
ConfigGroup,System,Startup,Camera,Binning,2
ConfigGroup,System,Startup,Lamp,State,1
ConfigGroup,Amplifier,EM,Laser,State,1
"""
    with opened(scanner_with(tmp_path, late=late)) as devices:
        devices["camera"].set_em_gain(300)
        assert devices["camera"].expose(0.001).shape == (12, 16)
        assert devices["camera"].em_gain() == 300
        assert not (devices["laser"].shutter_is_open() or devices["white_light"].is_on())


def test_an_unknown_property_of_the_laser_needs_approval(tmp_path):
    late = "ConfigGroup,System,Startup,Laser,Description,any\n"
    with (
        pytest.raises(InputError, match=r"instrument\.cfg: line 27 .*laser_properties"),
        opened(scanner_with(tmp_path, late=late)),
    ):
        pass
    with opened(scanner_with(tmp_path, late=late, laser_properties=["Description"])) as devices:
        assert not devices["laser"].shutter_is_open()
