"""Moves that are read back."""

import math

from fmtct.devices.acquisition.protocol import Stop
from fmtct.devices.acquisition.safety import Guard
from fmtct.devices.drivers.protocols import DeviceError

ANGLE_TOLERANCE_DEG = 0.1
POSITION_TOLERANCE_MM = 0.05


def rotate(guard: Guard, angle_deg: float) -> None:
    stage = guard.devices.rotation_stage
    guard.move(stage.rotate_to, angle_deg)
    error_deg = math.remainder(guard.call(stage.angle_deg) - angle_deg, 360)
    _require_arrival("rotation stage", error_deg, ANGLE_TOLERANCE_DEG, "degrees")


def lift(guard: Guard, lift_mm: float) -> None:
    stage = guard.devices.translation_stage
    guard.move(stage.lift_to, lift_mm)
    error_mm = guard.call(stage.lift_mm) - lift_mm
    _require_arrival("translation stage", error_mm, POSITION_TOLERANCE_MM, "mm")


def go_to(guard: Guard, stop: Stop) -> None:
    rotate(guard, stop.angle_deg)
    lift(guard, stop.lift_mm)
    if stage := guard.devices.beam_stage:
        guard.move(stage.shift_to, *stop.beam_shift_mm)
        for found_mm, wanted_mm in zip(guard.call(stage.shift_mm), stop.beam_shift_mm, strict=True):
            _require_arrival("beam stage", found_mm - wanted_mm, POSITION_TOLERANCE_MM, "mm")


def select_filter(guard: Guard, name: str) -> None:
    wheel = guard.devices.filter_wheel
    guard.move(wheel.select, name)
    if (found := guard.call(wheel.selected)) != name:
        raise DeviceError(
            f"the filter wheel stands at {found}, not {name}. Check that it turns freely"
        )


def _require_arrival(stage: str, error: float, tolerance: float, unit: str) -> None:
    if not abs(error) <= tolerance:  # so that NaN fails too
        raise DeviceError(
            f"the {stage} stopped {abs(error):.3g} {unit} off target. Check that it moves freely"
        )
