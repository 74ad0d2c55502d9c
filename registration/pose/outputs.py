"""What a registration gives."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from fmtct.core.volume import Volume
from fmtct.registration.geometry.camera import Camera
from fmtct.registration.geometry.transforms import Rigid, StagePosition, nudge_jacobian
from fmtct.registration.pose.posture import Posture, sample_vectors


@dataclass(frozen=True)
class LandmarkResidual:
    """A landmark in one view: where it was seen, and where the pose puts it."""

    name: str
    view: int
    seen_px: np.ndarray  # (u, v)
    predicted_px: np.ndarray
    residual_px: float
    clicked: bool  # false for a marker that was found in the white-light frame
    rejected: bool


@dataclass(frozen=True)
class Check:
    """A verdict on the geometry. A check that fails is no verdict but an `InputError`."""

    name: str
    status: Literal["ok", "warn", "not checked"]
    message: str


@dataclass(frozen=True)
class Correction:
    """What a scan showed to be off in the scanner's description: the fitted less the stated."""

    name: str
    value: float
    unit: str
    standard_error: float


@dataclass(frozen=True)
class Registration:
    """The subject's pose and posture, and how far to trust them.

    camera      as corrected, or as fitted where it was not `calibrated`.
    evidence    which of "ct_to_stage", "clicks", "markers" and "silhouettes" the pose rests on.
    covariance  (6, 6), of a turn (radians) about `pivot_mm` and a shift (mm), in the CT frame.
    motion_mm   how far the subject moved between the frames and the CT, RMS; 0 if nothing shows.
    angle_offsets_deg   for each stage position, the fitted angle less the stated one.
    posture_covariance  on a coarse grid, (i, j, k, 3, 3) in mm²: of pose and posture together.
    unresolved_mm       the standard deviation of the motion that the fit could not follow.
    absent_holder       true round the parts of the CT's holder that the camera did not see.
    stray_views         the views, as the manifest counts them, that disagree with the rest.
    """

    ct_to_stage: Rigid
    camera: Camera
    calibrated: bool
    evidence: tuple[str, ...]
    pivot_mm: np.ndarray
    covariance: np.ndarray
    motion_mm: float
    landmarks: tuple[LandmarkResidual, ...]
    checks: tuple[Check, ...]
    posture: Posture = field(default_factory=Posture)
    corrections: tuple[Correction, ...] = ()
    angle_offsets_deg: dict[StagePosition, float] = field(default_factory=dict)
    posture_covariance: Volume | None = None
    unresolved_mm: float = 0.0
    absent_holder: Volume | None = None
    stray_views: tuple[int, ...] = ()

    def ct_to_scanner(self, position: StagePosition) -> Rigid:
        """From the seen body to the scanner, at a stage position as the scan states it."""
        angle_deg = position.angle_deg + self.angle_offsets_deg.get(position, 0.0)
        return replace(position, angle_deg=angle_deg).stage_to_scanner @ self.ct_to_stage

    def covariance_at(self, point_mm: np.ndarray) -> np.ndarray:
        """What pose and posture add to the covariance of a position in the CT, (3, 3) in mm²."""
        if grid := self.posture_covariance:
            rows = (grid.holding(grid.values[..., row, :]) for row in range(3))
            fitted = np.array([sample_vectors(row, point_mm) for row in rows])
        else:
            jacobian = nudge_jacobian(point_mm, np.eye(3), self.pivot_mm)
            fitted = jacobian @ self.covariance @ jacobian.T
        return fitted + self.unresolved_mm**2 * np.eye(3)
