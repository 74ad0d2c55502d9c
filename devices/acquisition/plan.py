"""A protocol on a scanner, checked before anything is switched on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.loader import load_yaml
from fmtct.core.problems import raise_all, suggest
from fmtct.devices.acquisition.protocol import ScanProtocol
from fmtct.devices.drivers.protocols import Devices
from fmtct.io.scan.instrument import Instrument
from fmtct.io.scan.plausibility import LONGEST_LIT_S
from fmtct.io.scan.scanner_file import LaserSettings, Scanner

MAX_SERIES_FRAMES = 1000
UP = np.array([0.0, 0.0, 1.0])
Faults = Iterator[tuple[str, str]]  # causes and remedies


@dataclass(frozen=True)
class Plan:
    protocol: ScanProtocol
    scanner_file: Path
    scanner: Scanner
    instrument: Instrument
    camera_max_em_gain: float = math.inf  # until the camera has been asked

    def em_gain(self, channel: str) -> float:
        """The protocol's, capped by scanner file and camera. Only fluorescence is amplified."""
        wanted = self.protocol.fluorescence.em_gain if channel == "fluorescence" else 1.0
        return float(min(wanted, self.instrument.max_em_gain, self.camera_max_em_gain))

    def frames_in(self, exposure_s: float, em_gain: float) -> int:
        """Under gain an exposure is split, as some cameras keep the gain on until a frame ends."""
        frames = math.ceil(exposure_s / self.instrument.max_amplified_exposure_s)
        return max(frames, 1) if em_gain > 1 else 1


def make_plan(protocol: ScanProtocol, scanner_file: Path) -> Plan:
    """Load the scanner file, and refuse what it cannot do."""
    scanner = load_yaml(scanner_file, Scanner)
    if not scanner.drivers:
        remedy = "Add one, as docs/how-to/acquisition.md shows"
        raise InputError("it has no drivers section", remedy, scanner_file)
    plan = Plan(protocol, scanner_file, scanner, scanner.drivers)
    _refuse(plan, _channel_faults(plan), _scanner_faults(plan))
    return plan


def check_devices(plan: Plan, devices: Devices, filters_on_wheel: tuple[str, ...]) -> None:
    """Refuse a plan for which a device or a filter is lacking."""
    _refuse(plan, _optical_faults(plan, devices, filters_on_wheel), _ct_faults(plan, devices))


def shifted_beam_mm(
    laser: LaserSettings, across_mm: float, up_mm: float
) -> tuple[float, float, float]:
    """The beam's position in the scanner frame once the beam stage has shifted it."""
    across = np.cross(UP, np.array(laser.direction))
    shift_mm = across_mm * across / np.linalg.norm(across) + up_mm * UP
    x, y, z = (np.array(laser.position_mm) + shift_mm).round(6).tolist()
    return x, y, z


def _refuse(plan: Plan, *faults: Faults) -> None:
    raise_all(InputError(cause, remedy, plan.scanner_file) for cause, remedy in chain(*faults))


def _channel_faults(plan: Plan) -> Faults:
    filters = plan.instrument.filters
    for channel, exposure in plan.protocol.channels.items():
        name = exposure.filter
        if name not in filters:
            yield f"it has no filter '{name}' for the {channel} frames", suggest(name, filters)
        elif not filters[name].transmission:
            remedy = f"Name another for the protocol's {channel} frames"
            yield f"the filter '{name}' is opaque", remedy
        elif filters[name].transmission > 1:
            yield f"the transmission of '{name}' is above 1", "Give a share, not percent"
        if plan.protocol.laser and exposure.max_exposure_s > LONGEST_LIT_S:
            cause = f"a {channel} frame may take {LONGEST_LIT_S} s at most under a laser"
            yield cause, "Lower the protocol's max_exposure_s"


def _scanner_faults(plan: Plan) -> Faults:
    protocol, laser, flat = plan.protocol, plan.scanner.laser, plan.scanner.camera.flat
    direction = laser.direction if laser and laser.position_mm else None
    if protocol.laser and not direction and not (laser and laser.azimuth_deg is not None):
        remedy = "Give laser.azimuth_deg, or laser.position_mm and laser.direction"
        yield "nothing says where the laser is", remedy
    elif protocol.shifts_beam:
        if not direction:
            yield "beam_shifts_mm need the laser's position", "Measure it with `fmtct calibrate`"
        elif not any(direction[:2]):
            cause = "a beam along the axis has no 'across' and 'up'"
            yield cause, "Remove beam_shifts_mm from the protocol"
    if not protocol.laser and not plan.instrument.opaque_filter:
        cause = "a subject that glows needs an opaque filter for its darks"
        yield cause, "List one with `transmission: 0`"
    if flat and not flat.is_file():
        yield f"camera.flat names {flat}, which is no file", "Check the path"


def _optical_faults(plan: Plan, devices: Devices, filters_on_wheel: tuple[str, ...]) -> Faults:
    protocol = plan.protocol
    used = [exposure.filter for exposure in protocol.channels.values()]
    for name in (*used, plan.instrument.opaque_filter):
        if name and name not in filters_on_wheel:
            yield f"the wheel has no position '{name}'", suggest(name, filters_on_wheel)
    if protocol.shifts_beam and not devices.beam_stage:
        cause = "the protocol shifts the beam, but no connection provides beam_stage"
        yield cause, "Add one, or use lifts_mm"
    frames = plan.frames_in(protocol.fluorescence.max_exposure_s, plan.em_gain("fluorescence"))
    if frames * protocol.darks > MAX_SERIES_FRAMES:
        cause = f"the darks under EM gain come to more than {MAX_SERIES_FRAMES} frames"
        yield cause, "Take fewer or shorter ones, or raise drivers.max_amplified_exposure_s"


def _ct_faults(plan: Plan, devices: Devices) -> Faults:
    settings, geometry = plan.protocol.ct, plan.instrument.cone_beam
    if devices.external_ct:
        return
    if not (devices.xray_tube and devices.flat_panel and geometry):
        remedy = "Provide xray_tube and flat_panel with drivers.cone_beam, or use vendor-ct"
        yield "it has no CT", remedy
        return
    if geometry.source_to_detector_mm < geometry.source_to_axis_mm:
        yield "the flat panel is nearer the source than the axis is", "Measure both from the source"
    top_kv = max(step.voltage_kv for step in geometry.warm_up)
    top_ma = max(step.current_ma for step in geometry.warm_up)
    if settings.voltage_kv > top_kv or settings.current_ma > top_ma:
        cause = f"the tube is warmed up only to {top_kv:g} kV and {top_ma:g} mA"
        yield cause, "Lower the protocol's ct, or add a step"
