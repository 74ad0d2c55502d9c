"""A protocol on a scanner, checked before anything is switched on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Plan:
    protocol: ScanProtocol
    scanner_file: Path
    scanner: Scanner
    instrument: Instrument
    camera_max_em_gain: float = np.inf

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
        raise InputError(
            "it has no drivers section",
            "Add one, as docs/how-to/acquisition.md shows",
            scanner_file,
        )
    plan = Plan(protocol, scanner_file, scanner, scanner.drivers)
    raise_all(InputError(cause, remedy, scanner_file) for cause, remedy in _scanner_problems(plan))
    return plan


def check_devices(plan: Plan, devices: Devices, filters_on_wheel: tuple[str, ...]) -> None:
    """Refuse a plan for which a device or a filter is lacking."""
    raise_all(
        InputError(*problem, plan.scanner_file)
        for problem in _device_problems(plan, devices, filters_on_wheel)
    )


def shifted_beam_mm(
    laser: LaserSettings, across_mm: float, up_mm: float
) -> tuple[float, float, float]:
    """The beam's position in the scanner frame once the beam stage has shifted it."""
    across = np.cross(UP, np.array(laser.direction))
    shift_mm = across_mm * across / np.linalg.norm(across) + up_mm * UP
    x, y, z = (np.array(laser.position_mm) + shift_mm).round(6).tolist()
    return x, y, z


def _scanner_problems(plan: Plan) -> Iterator[tuple[str, str]]:
    protocol, laser, filters = plan.protocol, plan.scanner.laser, plan.instrument.filters
    for channel, exposure in protocol.channels.items():
        if exposure.filter not in filters:
            yield (
                f"it has no filter '{exposure.filter}' for the {channel} frames",
                suggest(exposure.filter, filters),
            )
        elif not filters[exposure.filter].transmission:
            yield (
                f"the filter '{exposure.filter}' is opaque",
                f"Name another for the protocol's {channel} frames",
            )
        elif filters[exposure.filter].transmission > 1:
            yield f"the transmission of '{exposure.filter}' is above 1", "Give a share, not percent"
        if protocol.laser and exposure.max_exposure_s > LONGEST_LIT_S:
            yield (
                f"a {channel} frame may take {LONGEST_LIT_S} s at most under a laser",
                "Lower the protocol's max_exposure_s",
            )
    placed = laser and laser.position_mm and laser.direction
    if protocol.laser and not placed and not (laser and laser.azimuth_deg is not None):
        yield (
            "nothing says where the laser is",
            "Give laser.azimuth_deg, or laser.position_mm and laser.direction",
        )
    elif protocol.shifts_beam and not placed:
        yield "beam_shifts_mm need the laser's position", "Measure it with `fmtct calibrate`"
    elif protocol.shifts_beam and laser and laser.direction and not any(laser.direction[:2]):
        yield (
            "a beam along the axis has no 'across' and 'up'",
            "Remove beam_shifts_mm from the protocol",
        )
    if not protocol.laser and not plan.instrument.opaque_filter:
        yield (
            "a subject that glows needs an opaque filter for its darks",
            "List one with `transmission: 0`",
        )
    if plan.scanner.camera.flat and not plan.scanner.camera.flat.is_file():
        yield f"camera.flat names {plan.scanner.camera.flat}, which is no file", "Check the path"


def _device_problems(
    plan: Plan, devices: Devices, filters_on_wheel: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    protocol, geometry = plan.protocol, plan.instrument.cone_beam
    for name in (
        *(exposure.filter for exposure in protocol.channels.values()),
        plan.instrument.opaque_filter,
    ):
        if name and name not in filters_on_wheel:
            yield f"the wheel has no position '{name}'", suggest(name, filters_on_wheel)
    if protocol.shifts_beam and not devices.beam_stage:
        yield (
            "the protocol shifts the beam, but no connection provides beam_stage",
            "Add one, or use lifts_mm",
        )
    frames = plan.frames_in(protocol.fluorescence.max_exposure_s, plan.em_gain("fluorescence"))
    if frames * protocol.darks > MAX_SERIES_FRAMES:
        yield (
            f"the darks under EM gain come to more than {MAX_SERIES_FRAMES} frames",
            "Take fewer or shorter ones, or raise drivers.max_amplified_exposure_s",
        )
    if devices.external_ct:
        return
    if not (devices.xray_tube and devices.flat_panel and geometry):
        yield (
            "it has no CT",
            "Provide xray_tube and flat_panel with drivers.cone_beam, or use vendor-ct",
        )
        return
    if geometry.source_to_detector_mm < geometry.source_to_axis_mm:
        yield "the flat panel is nearer the source than the axis is", "Measure both from the source"
    top_kv = max(step.voltage_kv for step in geometry.warm_up)
    top_ma = max(step.current_ma for step in geometry.warm_up)
    if protocol.ct.voltage_kv > top_kv or protocol.ct.current_ma > top_ma:
        yield (
            f"the tube is warmed up only to {top_kv:g} kV and {top_ma:g} mA",
            "Lower the protocol's ct, or add a step",
        )
