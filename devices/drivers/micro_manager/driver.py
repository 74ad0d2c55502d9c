"""Opens a configuration's devices in their roles."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pymmcore_plus import CMMCorePlus

from fmtct.core.errors import InputError
from fmtct.core.loader import load_yaml, validate
from fmtct.devices.drivers.micro_manager import parts
from fmtct.devices.drivers.micro_manager.camera import Camera
from fmtct.devices.drivers.micro_manager.configuration import load_configuration, no_such_device
from fmtct.devices.drivers.micro_manager.settings import CameraProperties, MicroManagerSettings
from fmtct.devices.drivers.registry import Request
from fmtct.io.scan.scanner_file import Scanner

ROLES: dict[str, Callable[[CMMCorePlus, Any], object]] = {
    "camera": Camera,
    "laser": parts.Shutter,
    "white_light": parts.Shutter,
    "filter_wheel": parts.FilterWheel,
    "rotation_stage": parts.stage,
    "translation_stage": parts.stage,
    "beam_stage": parts.BeamStage,
    "interlock": parts.Interlock,
}


@contextmanager
def connect(request: Request) -> Iterator[dict[str, Any]]:
    settings = validate(request.settings, MicroManagerSettings, request.scanner_file)
    chosen = {
        role: choice
        for role in request.roles
        if role in ROLES and (choice := getattr(settings, role))
    }
    if camera := chosen.get("camera"):
        _require_known_amplifier(camera, request)
    core = CMMCorePlus(mm_path=str(settings.adapters) if settings.adapters else None)
    try:
        load_configuration(core, settings, laser_only=chosen.keys() <= {"laser"})
        for device in _devices_in(chosen.values()):
            if device not in core.getLoadedDevices():
                raise no_such_device(device, list(core.getLoadedDevices()))
        if camera:
            core.setCameraDevice(camera.device)
        yield {role: ROLES[role](core, choice) for role, choice in chosen.items()}
    finally:
        core.unloadAllDevices()


def _require_known_amplifier(camera: CameraProperties, request: Request) -> None:
    changes_amplifier = camera.em_gain and camera.em_gain.group
    if changes_amplifier and not load_yaml(request.scanner_file, Scanner).camera.em_amplifier:
        raise InputError(
            "em_gain.group changes the amplifier, which mirrors the frames and scales their counts",
            "Stay on one amplifier (on an Andor, `switch: EMSwitch` in place of the group), "
            "or measure camera.em_amplifier with `fmtct calibrate`",
        )


def _devices_in(choices: Iterable[Any]) -> Iterator[str]:
    """The devices that the roles' settings name. The interlock has one for each circuit."""
    for choice in choices:
        if isinstance(choice, dict):
            yield from _devices_in(choice.values())
        else:
            yield choice if isinstance(choice, str) else choice.device
