"""Rigid transforms that know the frames that they join (docs/reference/coordinates.md)."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from fmtct.core.errors import InputError

Frame = Literal["ct", "stage", "scanner", "camera"]
UP = np.array([0.0, 0.0, 1.0])  # the rotation axis, in the stage's frame and the scanner's


@dataclass(frozen=True)
class Rigid:
    """`target = rotation @ source + translation_mm`. `b @ a` does `a` first, if they meet."""

    source: Frame
    target: Frame
    rotation: np.ndarray
    translation_mm: np.ndarray

    @classmethod
    def from_matrix(cls, source: Frame, target: Frame, matrix: np.ndarray) -> "Rigid":
        """From `[R, t]`, (3, 4). Rounding in R is removed; a mirror, scale or shear is refused."""
        matrix = np.asarray(matrix, float)
        left, scales, right = np.linalg.svd(matrix[:3, :3])
        if np.abs(scales - 1).max() > 0.01 or np.linalg.det(left @ right) < 0:
            raise InputError(
                f"{source}_to_{target} is not rigid: it mirrors, scales or shears",
                "Give [R, t] with R a rotation and t in mm",
            )
        return cls(source, target, left @ right, matrix[:3, 3])

    @property
    def matrix(self) -> np.ndarray:
        """`[R, t]`, (3, 4)."""
        return np.column_stack([self.rotation, self.translation_mm])

    def apply(self, points_mm: np.ndarray) -> np.ndarray:
        """Move points, (..., 3)."""
        return self.turn(points_mm) + self.translation_mm

    def turn(self, directions: np.ndarray) -> np.ndarray:
        """Rotate directions, (..., 3)."""
        return np.asarray(directions) @ self.rotation.T

    def inverse(self) -> "Rigid":
        shift_mm = -self.translation_mm @ self.rotation
        return Rigid(self.target, self.source, self.rotation.T, shift_mm)

    def nudged(self, step: np.ndarray, pivot_mm: np.ndarray) -> "Rigid":
        """After a turn about `pivot_mm` by the rotation vector `step[:3]`, then a shift."""
        rotation = rotation_about(step[:3])
        shift_mm = pivot_mm - rotation @ pivot_mm + step[3:]
        return self @ Rigid(self.source, self.source, rotation, shift_mm)

    def step_to(self, other: "Rigid", pivot_mm: np.ndarray) -> np.ndarray:
        """The step, (6,), that `nudged` needs to reach `other`."""
        between = self.inverse() @ other
        return np.r_[cv2.Rodrigues(between.rotation)[0][:, 0], between.apply(pivot_mm) - pivot_mm]

    def __matmul__(self, first: "Rigid") -> "Rigid":
        if first.target != self.source:
            raise ValueError(
                f"{first.source}→{first.target} cannot be followed by {self.source}→{self.target}"
            )
        rotation = self.rotation @ first.rotation
        return Rigid(first.source, self.target, rotation, self.apply(first.translation_mm))


@dataclass(frozen=True)
class StagePosition:
    """Where the stage stood for one view."""

    angle_deg: float
    lift_mm: float = 0.0

    @property
    def stage_to_scanner(self) -> Rigid:
        turn = rotation_about(np.array([0, 0, np.radians(self.angle_deg)]))
        return Rigid("stage", "scanner", turn, np.array([0.0, 0.0, self.lift_mm]))


def nudge_jacobian(points_mm: np.ndarray, axes: np.ndarray, pivot_mm: np.ndarray) -> np.ndarray:
    """How far each number of a `Rigid.nudged` step moves points along axes, both (..., 3).

    A small turn ω and a shift t move p along a by ((p - pivot) × a) · ω + a · t. Gives (..., 6).
    """
    return np.concatenate([np.cross(points_mm - pivot_mm, axes), axes], -1)


def rotation_about(vector_rad: np.ndarray) -> np.ndarray:
    """The right-handed rotation about a vector by its length, (3, 3)."""
    return cv2.Rodrigues(np.asarray(vector_rad, float))[0]


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors (..., 3) scaled to length 1."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def across(directions: np.ndarray) -> np.ndarray:
    """Two orthonormal vectors across each unit direction: (..., 3) to (..., 2, 3)."""
    first = unit(np.cross(directions, np.eye(3)[np.abs(directions).argmin(-1)]))
    return np.stack([first, np.cross(directions, first)], -2)


def square_to(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Vectors without their part along unit directions, both (..., 3), scaled to length 1."""
    return unit(vectors - np.vecdot(vectors, directions)[..., None] * directions)


def aligning_poses(sources_mm: np.ndarray, targets_mm: np.ndarray) -> np.ndarray:
    """Kabsch's least-squares `[R, t]`, (n, 3, 4), between sets of points, each (n, k, 3)."""
    source_centres = sources_mm.mean(1, keepdims=True)
    target_centres = targets_mm.mean(1, keepdims=True)
    left, _, right = np.linalg.svd((targets_mm - target_centres).mT @ (sources_mm - source_centres))
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[:, None]
    turns = left @ right
    return np.concatenate([turns, target_centres.mT - turns @ source_centres.mT], -1)
