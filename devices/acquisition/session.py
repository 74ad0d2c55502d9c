"""A whole imaging session."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fmtct.core.yaml_file import read_yaml
from fmtct.devices.acquisition.optical import switch_off_white_light, take_optical
from fmtct.devices.acquisition.plan import check_devices, make_plan
from fmtct.devices.acquisition.protocol import ScanProtocol
from fmtct.devices.acquisition.record import Record, check_folder
from fmtct.devices.acquisition.safety import Guard
from fmtct.devices.acquisition.xray import take_ct
from fmtct.devices.drivers.protocols import Devices
from fmtct.io.scan.folder import MANIFEST_NAME
from fmtct.io.scan.laser import laser_faults, laser_of
from fmtct.io.scan.manifest import Laser


def acquire(
    protocol: ScanProtocol,
    scanner_file: Path,
    devices: Devices,
    out: Path,
    resume: bool = False,
    say: Callable[[str], None] = lambda line: None,
) -> Path:
    """Take a scan with devices that are open, and give its folder. It has no watchdog.

    With `resume`, only what `out` lacks is taken. `say` gets a line for each step. However this
    ends, the shutter is told to close and the tube to go off.
    """
    out = Path(out).resolve()
    plan = make_plan(protocol, Path(scanner_file))
    check_folder(out, plan, resume)
    if (out / MANIFEST_NAME).exists() and read_yaml(out / MANIFEST_NAME).get("complete", True):
        return out
    with Guard(devices, plan.instrument) as guard:
        guard.switch_off()
        guard.set_em_gain(1.0)
        switch_off_white_light(guard)
        plan = replace(plan, camera_max_em_gain=guard.call(devices.camera.max_em_gain))
        check_devices(plan, devices, guard.call(devices.filter_wheel.filters))
        if protocol.laser:  # the frames will be sound, so this stops nothing
            for cause, remedy in laser_faults({0: laser_of(Laser(), plan.scanner)}, plan.scanner):
                say(f"Warning: this scan will not reconstruct as it is: {cause}. {remedy}")
        record = Record(out, plan)
        record.begin()
        take_optical(guard, plan, record, say)
        take_ct(guard, plan, record, say)
    record.finish()
    return out
