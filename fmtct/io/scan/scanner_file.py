"""The scanner file: the camera and the laser. docs/reference/scan-format.md explains each key."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, model_validator

from fmtct.core.loader import ANY_CASE, Model, NamedPath, Number, Positive, Vector
from fmtct.io.scan.instrument import Instrument

ROTATION_TOLERANCE = 5e-3  # passes a matrix printed to three decimals
CALIBRATION_KEYS = ("matrix", "position_mm", "look_at_mm", "up")
OPENCV_DISTORTION_LENGTHS = (0, 4, 5, 8, 12, 14)


def _rigid(rows: tuple) -> tuple:
    rotation = np.array(rows)[:, :3]
    huge = np.abs(rotation).max() > 2  # the product below could overflow
    if huge or not np.allclose(rotation @ rotation.T, np.eye(3), atol=ROTATION_TOLERANCE):
        raise ValueError("its first three columns are not a rotation. Give [R, t], with no scaling")
    if np.linalg.det(rotation) < 0:
        raise ValueError("it mirrors the subject. Give [R, t] for CT positions in LPS")
    return rows


def _not_zero(vector: tuple) -> tuple:
    if not any(vector):
        raise ValueError("it has no length. Give a direction")
    return vector


_Row = tuple[Number, Number, Number, Number]
RigidMatrix = Annotated[tuple[_Row, _Row, _Row], AfterValidator(_rigid)]
Direction = Annotated[Vector, AfterValidator(_not_zero)]
Flip = Annotated[Literal["horizontal", "vertical"], ANY_CASE]


class EmAmplifier(Model):
    """An EMCCD's second amplifier, which reads the frames with an `em_gain` above 1.

    `flip` is how they are mirrored against the frames without gain, which all else describes.
    """

    flip: Flip | None
    electrons_per_count: Positive

    def mirrored(self, frames: np.ndarray) -> np.ndarray:
        """Frames (..., rows, columns) of either amplifier, as the other one reads them."""
        axes = {"horizontal": (-1,), "vertical": (-2,), None: ()}
        return np.flip(frames, axes[self.flip]).copy()


class CameraSettings(Model):
    """A calibrated camera has `matrix` and a pose. An uncalibrated one has only `pixel_mm`."""

    matrix: tuple[Vector, Vector, Vector] | None = None
    distortion: tuple[Number, ...] = ()
    position_mm: Vector | None = None
    look_at_mm: Vector | None = None
    up: Direction | None = None
    pixel_mm: Positive | None = None
    flip: Flip | None = None
    electrons_per_count: Positive | None = None
    saturation_counts: Positive | None = None
    flat: NamedPath | None = None
    em_amplifier: EmAmplifier | None = None

    @property
    def pixel_at_axis_mm(self) -> float:
        """The width that a stored pixel covers at the rotation axis."""
        if self.pixel_mm:
            return self.pixel_mm
        assert self.matrix and self.position_mm
        return math.hypot(*self.position_mm[:2]) / self.matrix[0][0]

    def electrons_per_count_at(self, em_gain: float) -> float | None:
        """Of the amplifier that reads a frame with this gain."""
        if self.em_amplifier and em_gain > 1:
            return self.em_amplifier.electrons_per_count
        return self.electrons_per_count

    @model_validator(mode="after")
    def _both_conversions(self) -> Self:
        if self.em_amplifier and not self.electrons_per_count:
            raise ValueError("only em_amplifier has electrons_per_count. Give the camera's too")
        return self

    @model_validator(mode="after")
    def _one_geometry(self) -> Self:
        missing = [key for key in CALIBRATION_KEYS if getattr(self, key) is None]
        if self.pixel_mm:
            if len(missing) < len(CALIBRATION_KEYS) or self.distortion:
                raise ValueError("it has both pixel_mm and keys of a calibration. Keep only one")
            return self
        if missing:
            raise ValueError(f"it lacks {', '.join(missing)}. Give those too, or pixel_mm alone")
        matrix, position, look_at, up = (np.array(getattr(self, key)) for key in CALIBRATION_KEYS)
        if min(matrix[0, 0], matrix[1, 1]) <= 0 or matrix[1, 0] or tuple(matrix[2]) != (0, 0, 1):
            raise ValueError("matrix is no camera's. Give [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
        if (count := len(self.distortion)) not in OPENCV_DISTORTION_LENGTHS:
            raise ValueError(f"distortion has {count} numbers. Give OpenCV's [k1, k2, p1, p2, k3]")
        if not np.cross(look_at - position, up).any():
            raise ValueError("it looks along up, or at its own position. Correct look_at_mm or up")
        return self


class LaserSettings(Model):
    """A collimated beam in the scanner frame. A view may supply what is left out here."""

    position_mm: Vector | None = None
    direction: Direction | None = None
    azimuth_deg: Number | None = None
    diameter_mm: Positive = 1.0
    power_mw: Positive = 1.0
    wavelength_nm: Positive | None = None

    @model_validator(mode="after")
    def _one_direction(self) -> Self:
        if self.direction and self.azimuth_deg is not None:
            raise ValueError("it has both direction and azimuth_deg. Keep one or the other")
        return self


class Scanner(Model):
    camera: CameraSettings
    laser: LaserSettings | None = None
    ct_to_stage: RigidMatrix | None = None
    drivers: Instrument | None = None
