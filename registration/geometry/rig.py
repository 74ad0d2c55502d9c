"""The camera as the stage sees it: one pinhole for each view, and what may be off in each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from fmtct.registration.geometry.camera import Camera, UncalibratedCamera
from fmtct.registration.geometry.transforms import UP, Rigid, StagePosition, rotation_about, unit

# A rig's offsets from its description. They are, in order: the magnification and the nearness (as
# shares), the camera's shift across the axis (mm), its tilt and roll (radians), the lens's k1, and
# then the angle of each view (radians).
ZOOM, NEARNESS, SIDEWAYS, TILT, ROLL, DISTORTION = range(6)
ANGLES = slice(6, None)
# Their standard deviations before a scan is seen. A calibration drifts as a lens is refocused.
CALIBRATED_SPREADS = (0.01, 1e-4, 0.3, 0.002, 0.002, 1e-4)
UNCALIBRATED_SPREADS = (0.03, 1.0, 20.0, 0.1, 0.2, 0.3)
ANGLE_SPREAD_RAD = np.radians(0.2)
NEARNESS_LIMITS = (-0.95, 4.0)


@dataclass(frozen=True)
class Pixels:
    """Places in the frames: (u, v), (n, 2), and each one's place in the list of views, (n,)."""

    uv: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    views: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = ([getattr(part, f.name) for part in (cls(), *parts)] for f in fields(cls))
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.views)

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, f.name)[chosen] for f in fields(self)))

    def mirrored(self, axis: int, shape: tuple[int, int]) -> Self:
        """With u (`axis` 0) or v counted from the other side of a frame."""
        opposite = shape[1 - axis] - 1 - self.uv
        return replace(self, uv=np.where(np.arange(2) == axis, opposite, self.uv))


@dataclass(frozen=True)
class Edges(Pixels):
    """Points of an outline, with its unit normals, (n, 2)."""

    outward: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))

    def mirrored(self, axis: int, shape: tuple[int, int]) -> Self:
        outward = np.where(np.arange(2) == axis, -self.outward, self.outward)
        return replace(super().mirrored(axis, shape), outward=outward)


@dataclass(frozen=True)
class Rig:
    """A camera and the stage's positions as described, and their offsets from that description.

    `quarter_turns` says which way up an uncalibrated camera is mounted.
    """

    device: Camera | UncalibratedCamera
    positions: tuple[StagePosition, ...]
    offsets: np.ndarray
    quarter_turns: int = 0

    @classmethod
    def as_described(
        cls, device: Camera | UncalibratedCamera, positions: Sequence[StagePosition]
    ) -> "Rig":
        return cls(device, tuple(positions), np.zeros(ANGLES.start + len(positions)))

    @property
    def calibrated(self) -> bool:
        return isinstance(self.device, Camera)

    @property
    def turns(self) -> bool:
        """Whether the subject is seen from more than one side."""
        return len({position.angle_deg % 360 for position in self.positions}) > 1

    @property
    def spreads(self) -> np.ndarray:
        """The standard deviation of each offset before a scan is seen."""
        camera = CALIBRATED_SPREADS if self.calibrated else UNCALIBRATED_SPREADS
        return np.r_[camera, np.full(len(self.positions), ANGLE_SPREAD_RAD)]

    @cached_property
    def camera(self) -> Camera:
        """The described camera with its offsets."""
        described, offsets = self._described, self.offsets
        forward, side = self._forward_and_side
        nearer = 1 + offsets[NEARNESS]
        advance_mm = described.scanner_to_camera.translation_mm[2] * (1 - 1 / nearer)
        turn = rotation_about(offsets[TILT] * side) @ rotation_about(offsets[ROLL] * forward)
        shift_mm = advance_mm * turn @ forward + offsets[SIDEWAYS] * side
        focal_scale = (1 + offsets[ZOOM]) / nearer
        distortion = np.r_[described.distortion, np.zeros(5)][: max(5, len(described.distortion))]
        distortion[0] += offsets[DISTORTION]
        moved = Rigid("scanner", "scanner", turn, shift_mm)
        return replace(
            described,
            matrix=described.matrix * [focal_scale, focal_scale, 1],
            distortion=distortion,
            scanner_to_camera=described.scanner_to_camera @ moved.inverse(),
        )

    def rays(self, pixels: Pixels) -> tuple[np.ndarray, np.ndarray]:
        """Origins and unit directions in the stage frame, each (n, 3)."""
        turns, shifts = (part[pixels.views] for part in self._stage_to_scanner)
        origins = np.einsum("nji,nj->ni", turns, self.camera.position_mm - shifts)
        return origins, np.einsum("nji,nj->ni", turns, self.camera.rays(pixels.uv))

    def project(self, points_mm: np.ndarray, views: np.ndarray) -> np.ndarray:
        """Points of the stage frame, (..., 3), to their pixels in the views (...)."""
        turns, shifts = (part[views] for part in self._stage_to_scanner)
        return self.camera.project(np.einsum("...ij,...j->...i", turns, points_mm) + shifts)

    def ray_jacobian(
        self, points_mm: np.ndarray, axes: np.ndarray, views: np.ndarray
    ) -> np.ndarray:
        """How far each offset moves lines of sight along `axes`, (n, k, offsets).

        `points_mm`, (n, 3), lie on the lines. They and `axes`, (n, k, 3), are in the stage frame.
        """
        turns, shifts = (part[views] for part in self._stage_to_scanner)
        points, axes = np.einsum("nij,nj->ni", turns, points_mm) + shifts, axes @ turns.mT
        to_camera, (forward, side) = self.camera.scanner_to_camera, self._forward_and_side
        seen = to_camera.apply(points)
        radial, depths = seen[:, :2] @ to_camera.rotation[:2], seen[:, 2:]
        distance_mm = self._described.scanner_to_camera.translation_mm[2]
        nearer = 1 + self.offsets[NEARNESS]
        arms = points - self.offsets[SIDEWAYS] * side
        moves = [
            -radial / (1 + self.offsets[ZOOM]),  # ZOOM
            radial / nearer * (1 - distance_mm / nearer / depths),  # NEARNESS
            np.broadcast_to(side, points.shape),  # SIDEWAYS
            arms @ np.cross(side, np.eye(3)),  # TILT: side × arm
            arms @ np.cross(forward, np.eye(3)),  # ROLL: forward × arm
            -radial * (radial**2).sum(1, keepdims=True) / depths**2,  # DISTORTION
            points @ np.cross(np.eye(3), UP),  # the view's own angle: point × up
        ]
        along = axes @ np.stack(moves, -1)
        own_angle = along[..., -1:] * np.eye(len(self.positions))[views, None]
        return np.concatenate([along[..., :-1], own_angle], -1)

    def first_guesses(self, pixels: Pixels) -> list["Rig"]:
        """Itself if calibrated. Else the camera each way up, with the axis amid `pixels`."""
        if self.calibrated or not self.turns:
            return [self]
        guesses = []
        for quarter_turns in (0, 2, 1, 3) if len(pixels) else ():
            rig = replace(self, quarter_turns=quarter_turns)
            slope = np.mean(rig.camera.rays(pixels.uv) @ rig._forward_and_side[1])
            step = np.zeros_like(self.offsets)
            step[SIDEWAYS] = -slope * np.linalg.norm(rig.camera.position_mm)
            guesses.append(rig.nudged(step))
        return guesses

    def nudged(self, step: np.ndarray) -> "Rig":
        offsets = self.offsets + step
        offsets[NEARNESS] = np.clip(offsets[NEARNESS], *NEARNESS_LIMITS)
        return replace(self, offsets=offsets)

    @cached_property
    def _described(self) -> Camera:
        device = self.device
        return device if isinstance(device, Camera) else device.placed(self.quarter_turns)

    @cached_property
    def _forward_and_side(self) -> tuple[np.ndarray, np.ndarray]:
        forward = self._described.scanner_to_camera.rotation[2]
        return forward, unit(np.cross(forward, UP))

    @cached_property
    def _stage_to_scanner(self) -> tuple[np.ndarray, np.ndarray]:
        angles = np.radians([p.angle_deg for p in self.positions]) + self.offsets[ANGLES]
        turns = np.array([rotation_about(angle * UP) for angle in angles])
        return turns, np.outer([position.lift_mm for position in self.positions], UP)
