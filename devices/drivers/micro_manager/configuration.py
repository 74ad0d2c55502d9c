"""Loads a configuration file without the lines that could open a source.

The core would obey every line and then apply the preset System/Startup, all before an interlock
can be read. So it is given a copy, in which the unwanted lines are blank: its errors then
give the right line numbers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pymmcore_plus import CMMCorePlus, DeviceType

from fmtct.core.errors import InputError
from fmtct.core.problems import suggest
from fmtct.devices.drivers.micro_manager.settings import MicroManagerSettings

DEVICE_COMMANDS = ("Device", "Parent", "Delay", "Label", "FocusDirection", "Property")
# What works a shutter: Command on a Vincent, OnOff on an Arduino, Volts on a DA channel.
SWITCHES = ("State", "Label", "Command", "OnOff", "Volts")
# With auto-shutter each frame opens the core's shutter. A new shutter takes the old one's state.
CORE_SWITCHES = ("AutoShutter", "Shutter")


@dataclass(frozen=True)
class Line:
    """`command,device,key,value`, where a preset's line has lost its group and name."""

    number: int
    text: str
    command: str
    device: str
    key: str  # the adapter on a Device line, the hub on a Parent line, or else a property
    value: str
    live: bool  # it sets a property of a device that has been initialised


def load_configuration(core: CMMCorePlus, settings: MicroManagerSettings, laser_only: bool) -> None:
    """With `laser_only`, no device is loaded that the shutter can do without, as it may be dead."""
    if not settings.configuration.is_file():
        raise InputError(f"there is no configuration {settings.configuration}", "Check the path")
    lines = list(_read_lines(settings))
    devices = {line.device: line for line in lines if line.command == "Device"}
    if settings.laser and settings.laser not in devices:
        raise no_such_device(settings.laser, list(devices))
    laser = _laser_devices(core, settings.laser, lines, devices)
    sources = laser | {
        name
        for name, line in devices.items()
        if not laser_only and _device_type(core, line) == DeviceType.Shutter
    }

    def wanted(line: Line) -> bool:
        if line.device == "Core":
            return line.key == "Initialize" or not (laser_only or line.key in CORE_SWITCHES)
        if line.live and line.device in sources and line.key in SWITCHES:
            return False
        return line.device in laser or not laser_only

    kept = {}
    for line in filter(wanted, lines):
        # A value that names a device is wiring, as of a Multi Shutter, and opens nothing.
        if line.live and line.device in laser and line.value not in devices:
            _require_approval(line, settings)
        kept[line.number] = line.text
    with TemporaryDirectory() as folder:
        copy = Path(folder, settings.configuration.name)
        text = "".join(f"{kept.get(number, '')}\n" for number in range(1, max(kept, default=0) + 1))
        copy.write_text(text, "utf-8", "surrogateescape")
        core.loadSystemConfiguration(copy)
    core.setAutoShutter(False)


def no_such_device(name: str, devices: list[str]) -> InputError:
    return InputError(f"the configuration has no device '{name}'", suggest(name, devices))


def _read_lines(settings: MicroManagerSettings) -> Iterator[Line]:
    """Those that describe devices, and the presets that will be applied."""
    presets: list[tuple[str | None, ...]] = [("System", "Startup")]
    if em := settings.camera and settings.camera.em_gain:
        presets += [(em.group, em.amplified), (em.group, em.conventional)]
    initialised = False
    content = settings.configuration.read_text("utf-8-sig", "surrogateescape")
    for number, text in enumerate(content.split("\n"), 1):
        command, *fields = [field for field in text.split(",") if field] or [""]
        in_preset = command == "ConfigGroup" and tuple(fields[:2]) in presets
        if in_preset or command in DEVICE_COMMANDS:
            device, key, value, *_ = *fields[2 * in_preset :], "", "", ""
            live = in_preset or (initialised and command == "Property")
            yield Line(number, text, command, device, key, value, live)
            if (device, key) == ("Core", "Initialize"):
                initialised = value != "0"


def _laser_devices(
    core: CMMCorePlus, shutter: str | None, lines: list[Line], devices: dict[str, Line]
) -> set[str]:
    """The shutter and all that it works through: ports, hubs and the devices that it names.

    A device with no Parent line finds its hub or controller through the adapter that they share.
    """
    found, pending = set(), [shutter]
    while pending:
        if (name := pending.pop()) not in devices or name in found:
            continue
        found.add(name)
        own = [line for line in lines if line.device == name]
        hubs = [line.key for line in own if line.command == "Parent"] or [
            other
            for other, line in devices.items()
            if line.key == devices[name].key
            and _device_type(core, devices[name]) != DeviceType.Hub
            and _device_type(core, line) in (DeviceType.Hub, DeviceType.Generic)
        ]
        pending += hubs + [
            line.value for line in own if line.command in ("Property", "ConfigGroup")
        ]
    return found


def _device_type(core: CMMCorePlus, device: Line) -> int | None:
    """None for a device that only its hub knows of."""
    names, types = core.getAvailableDevices(device.key), core.getAvailableDeviceTypes(device.key)
    return dict[str, int](zip(names, types, strict=True)).get(device.value)


def _require_approval(line: Line, settings: MicroManagerSettings) -> None:
    """An unknown property may open the laser, yet its absence may change power or polarity."""
    if line.key not in settings.laser_properties:
        raise InputError(
            f"line {line.number} sets {line.key} of {line.device}, which might open the laser",
            f"Remove it or, if it cannot, list '{line.key}' under the driver's laser_properties",
            settings.configuration,
        )
