"""What acquisition needs of each part of the instrument.

Every call blocks until the device has done what was asked, and raises if it could not. Calls come
from worker threads, one at a time, with two exceptions: the interlock is read during other calls,
and the sources, the white light and the EM gain may be switched off while another call hangs.
Switching off must work in any state, any number of times.
"""

import time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Protocol, get_args, get_type_hints, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.uint16]
"""A raw frame, (rows, columns)."""
FULL_SCALE_COUNTS = 65535


class DeviceError(OSError):
    """A device refused, failed or did not answer."""


def as_counts(values: np.ndarray) -> Counts:
    """Rounded and clipped, as by a 16-bit converter."""
    return np.clip(np.rint(values, dtype=float), 0, FULL_SCALE_COUNTS).astype(np.uint16)


def check_em_gain(gain: float, max_em_gain: float) -> None:
    if not 1 <= gain <= max_em_gain:
        raise DeviceError(f"the camera has no EM gain of {gain:g}")


@runtime_checkable
class Camera(Protocol):
    def cool_to(self, temperature_c: float) -> None:
        """Set the cooler's target, without waiting for it."""

    def set_point_c(self) -> float:
        """The cooler's target: on connecting, the camera's own."""

    def temperature_c(self) -> float: ...

    def max_em_gain(self) -> float:
        """1 for a plain CCD."""

    def set_em_gain(self, gain: float) -> None:
        """1 is none. It may wait for a frame to end. A gain out of range is a DeviceError."""

    def em_gain(self) -> float: ...

    def expose(self, exposure_s: float) -> Counts: ...

    def last_exposure_s(self) -> float:
        """Of the last frame, as the camera timed it. It may differ from what was asked."""


@runtime_checkable
class Laser(Protocol):
    def open_shutter(self) -> None: ...

    def close_shutter(self) -> None: ...

    def shutter_is_open(self) -> bool:
        """Where the shutter has no sensor, its last command."""


@runtime_checkable
class FilterWheel(Protocol):
    def filters(self) -> tuple[str, ...]: ...

    def select(self, name: str) -> None:
        """A name that is not in `filters()` is a DeviceError."""

    def selected(self) -> str: ...


@runtime_checkable
class RotationStage(Protocol):
    """Turns the subject, right-handed about the scanner's z."""

    def rotate_to(self, angle_deg: float) -> None: ...

    def angle_deg(self) -> float:
        """It may be whole turns from the target, such as 359.999 for 0."""


@runtime_checkable
class TranslationStage(Protocol):
    """Lifts the subject along the scanner's z."""

    def lift_to(self, lift_mm: float) -> None: ...

    def lift_mm(self) -> float: ...


@runtime_checkable
class BeamStage(Protocol):
    """Shifts the beam parallel to itself: up along z, and across along z × its direction."""

    def shift_to(self, across_mm: float, up_mm: float) -> None: ...

    def shift_mm(self) -> tuple[float, float]: ...


@runtime_checkable
class WhiteLight(Protocol):
    def switch_on(self) -> None: ...

    def switch_off(self) -> None: ...

    def is_on(self) -> bool: ...


@runtime_checkable
class XRayTube(Protocol):
    def switch_on(self, voltage_kv: float, current_ma: float) -> None:
        """Emit. If the tube is on already, change to these settings."""

    def switch_off(self) -> None: ...

    def is_on(self) -> bool: ...


@runtime_checkable
class FlatPanel(Protocol):
    def expose(self, exposure_s: float) -> Counts: ...


@runtime_checkable
class ExternalCt(Protocol):
    """A CT that is run by its own software."""

    def wait_for_volume(self) -> Path:
        """The volume file, or folder of slices, once it is whole. It is copied into the scan."""


@runtime_checkable
class Interlock(Protocol):
    def open_circuits(self) -> tuple[str, ...]:
        """What forbids light and X-rays now, such as ("door",). A cut wire counts as open."""


@runtime_checkable
class Clock(Protocol):
    """Acquisition waits only through this, so a simulated instrument can make waiting free."""

    def now(self) -> datetime:
        """With its time zone."""

    def sleep(self, duration_s: float) -> None: ...


class WallClock:
    def now(self) -> datetime:
        return datetime.now().astimezone()

    def sleep(self, duration_s: float) -> None:
        time.sleep(duration_s)


@dataclass(frozen=True)
class Devices:
    """The whole instrument. The CT is `external_ct`, or else `xray_tube` and `flat_panel`."""

    camera: Camera
    laser: Laser
    filter_wheel: FilterWheel
    rotation_stage: RotationStage
    translation_stage: TranslationStage
    white_light: WhiteLight
    interlock: Interlock
    beam_stage: BeamStage | None = None
    xray_tube: XRayTube | None = None
    flat_panel: FlatPanel | None = None
    external_ct: ExternalCt | None = None
    clock: Clock = field(default_factory=WallClock)


PROTOCOLS = {role: (get_args(hint) or [hint])[0] for role, hint in get_type_hints(Devices).items()}
"""What a device in each role must offer: the field's type, without its `| None`."""
