"""The pinhole camera. A pixel is (u, v) = (column, row) of the stored frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fmtct.core.errors import InputError
from fmtct.registration.geometry.transforms import Rigid, rotation_about, unit

Flip = Literal["horizontal", "vertical"] | None
USUAL_DISTANCE_MM = 300.0  # the first guess for an uncalibrated camera


@dataclass(frozen=True)
class Camera:
    """OpenCV's camera model, placed in the scanner.

    shape   rows and columns of a stored frame.
    flip    how stored frames are mirrored. `matrix` and `distortion` describe them unmirrored.
    """

    matrix: np.ndarray
    distortion: np.ndarray
    scanner_to_camera: Rigid
    shape: tuple[int, int]
    flip: Flip = None

    @classmethod
    def looking_at(
        cls,
        matrix: ArrayLike,
        distortion: ArrayLike,
        position_mm: ArrayLike,
        look_at_mm: ArrayLike,
        up: ArrayLike,
        shape: tuple[int, int],
        flip: Flip = None,
    ) -> "Camera":
        """From the keys of a scanner file."""
        position = np.asarray(position_mm, float)
        z = unit(np.asarray(look_at_mm, float) - position)
        x = unit(np.cross(z, np.asarray(up, float)))
        if np.linalg.norm(x) < 0.5:
            raise InputError(
                "the camera's position_mm, look_at_mm and up give it no direction",
                "Let look_at_mm differ from position_mm, and up lie across the line between them",
            )
        rotation = np.array([x, np.cross(z, x), z])
        pose = Rigid("scanner", "camera", rotation, -rotation @ position)
        return cls(np.asarray(matrix, float), np.asarray(distortion, float), pose, shape, flip)

    @property
    def position_mm(self) -> np.ndarray:
        """The pinhole, in the scanner frame."""
        return self.scanner_to_camera.inverse().translation_mm

    @property
    def pixel_mm(self) -> float:
        """A pixel's size at the scanner's origin."""
        focal_px = np.sqrt(self.matrix[0, 0] * self.matrix[1, 1])
        return float(self.scanner_to_camera.translation_mm[2] / focal_px)

    def project(self, points_mm: np.ndarray) -> np.ndarray:
        """Points of the scanner frame, (..., 3), to pixels, (..., 2)."""
        seen = self.scanner_to_camera.apply(points_mm)
        x, y = seen[..., 0] / seen[..., 2], seen[..., 1] / seen[..., 2]
        # cv2.projectPoints also fills a Jacobian, which makes it many times slower.
        k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = self._coefficients
        r2 = x * x + y * y
        radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        u = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + s2 * r2)
        v = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + r2 * (s3 + s4 * r2)
        focal_px, centre_px = self.matrix.diagonal()[:2], self.matrix[:2, 2]
        return self._mirrored(np.stack([u, v], -1) * focal_px + centre_px)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels, (..., 2), to unit directions from `position_mm`, (..., 3), in the scanner."""
        listed = self._mirrored(np.asarray(pixels, float)).reshape(-1, 1, 2)
        directions = np.ones((len(listed), 3))
        if len(listed):
            directions[:, :2] = cv2.undistortPoints(listed, self.matrix, self._coefficients)[:, 0]
        in_scanner = self.scanner_to_camera.inverse().turn(unit(directions))
        return in_scanner.reshape(*np.shape(pixels)[:-1], 3)

    @cached_property
    def pixel_rays(self) -> np.ndarray:
        """The ray through the centre of every pixel, (rows, columns, 3)."""
        return self.rays(np.moveaxis(np.indices(self.shape)[::-1], 0, -1))

    def binned(self, factor: int) -> "Camera":
        """The camera of frames that `bin_frame` has binned."""
        shape = (self.shape[0] // factor, self.shape[1] // factor)
        centre = (self._mirrored(self.matrix[:2, 2]) + 0.5) / factor - 0.5
        matrix = self.matrix / [[factor], [factor], [1]]
        matrix[:2, 2] = replace(self, shape=shape)._mirrored(centre)
        return replace(self, matrix=matrix, shape=shape)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        if np.any(self.distortion[12:]):
            cause = "camera.distortion holds a sensor tilt, which is not supported"
            raise InputError(cause, "Calibrate without it")
        return np.r_[self.distortion, np.zeros(12)][:12]

    def _mirrored(self, pixels: np.ndarray) -> np.ndarray:
        mirrored = np.array([self.flip == "horizontal", self.flip == "vertical"])
        return np.where(mirrored, np.subtract(self.shape[::-1], 1) - pixels, pixels)


@dataclass(frozen=True)
class UncalibratedCamera:
    """A camera of which only a pixel's size at the rotation axis is known."""

    pixel_mm: float
    shape: tuple[int, int]
    flip: Flip = None

    def placed(self, quarter_turns: int) -> Camera:
        """A first guess: a pinhole on the scanner's +x side, rolled about its line of sight."""
        focal = USUAL_DISTANCE_MM / self.pixel_mm
        rows, columns = self.shape
        matrix = np.array([[focal, 0, (columns - 1) / 2], [0, focal, (rows - 1) / 2], [0, 0, 1]])
        up = rotation_about(np.array([quarter_turns * np.pi / 2, 0, 0]))[:, 2]
        position_mm = (USUAL_DISTANCE_MM, 0, 0)
        return Camera.looking_at(matrix, (), position_mm, (0, 0, 0), up, self.shape, self.flip)


def bin_frame(frame: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each block of `factor`² pixels, less any left over. One NaN spoils its block."""
    if factor == 1:
        return frame.astype(np.result_type(frame, np.float32))
    rows, columns = frame.shape[0] // factor, frame.shape[1] // factor
    # NumPy is slow to reduce a short last axis, so the rows are reduced and the columns are added.
    whole = frame[: rows * factor, : columns * factor]
    strips = whole.reshape(rows, factor, columns * factor).mean(1)
    return np.mean([strips[:, offset::factor] for offset in range(factor)], axis=0)
