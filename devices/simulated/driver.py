"""The driver `simulated`, which can fill every role but `external_ct`."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from fmtct.configs.cameras import load_sensor
from fmtct.core.errors import InputError
from fmtct.core.loader import load_yaml
from fmtct.devices.drivers.protocols import DeviceError
from fmtct.devices.drivers.registry import Request
from fmtct.devices.simulated.parts import Bench
from fmtct.devices.simulated.settings import Fault, SimulatorSettings, load_settings
from fmtct.io.scan.scanner_file import Scanner

DETECTORS = {"camera", "flat_panel"}


@contextmanager
def connect(request: Request) -> Iterator[dict[str, Any]]:
    settings = load_settings(request.settings, request.scanner_file)
    scanner = load_yaml(request.scanner_file, Scanner)
    assert scanner.drivers, "the request came from there"
    bench = Bench(tuple(scanner.drivers.filters), settings.state_folder)
    devices = bench.by_role()
    if DETECTORS.intersection(request.roles):
        devices |= _detectors(scanner, settings, bench)
    if settings.fault:
        _inject(settings.fault, devices, request)
    yield {role: device for role, device in devices.items() if role in request.roles}


def _detectors(scanner: Scanner, settings: SimulatorSettings, bench: Bench) -> dict[str, Any]:
    # The watchdog opens only the sources, and must start at once.
    from fmtct.devices.simulated.detectors import SimulatedCamera, SimulatedPanel
    from fmtct.devices.simulated.world import World

    world, sensor = World.shared(scanner, settings), load_sensor(settings.camera)
    panel = {"flat_panel": SimulatedPanel(world, bench)} if world.instrument.cone_beam else {}
    return {"camera": SimulatedCamera(world, bench, sensor, scanner.camera), **panel}


def _inject(fault: Fault, devices: dict[str, Any], request: Request) -> None:
    role, name = fault.call.split(".")
    if role in DETECTORS and role not in devices:
        return  # not opened in this process
    working, calls = getattr(devices.get(role), name, None), itertools.count()
    if not callable(working):
        raise InputError(
            f"there is no call {fault.call}", "Name one such as camera.expose", request.scanner_file
        )

    @wraps(working)  # a session's message names the call
    def failing(*arguments: Any) -> Any:
        if next(calls) == fault.after:
            time.sleep(fault.hangs_s)
            raise DeviceError(f"an injected fault in {fault.call}")
        return working(*arguments)

    setattr(devices[role], name, failing)
