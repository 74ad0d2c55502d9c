"""The subject's pose and posture, from whatever the scan holds (docs/methods/registration.md)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.anatomy.model import Anatomy
from fmtct.registration.geometry.camera import Camera, UncalibratedCamera
from fmtct.registration.geometry.rig import ANGLES
from fmtct.registration.geometry.transforms import Rigid, nudge_jacobian
from fmtct.registration.pose import checks
from fmtct.registration.pose.diagnosis import WRONG_CLICK, diagnose
from fmtct.registration.pose.evidence import LEAST_CLICKS, Evidence, gather
from fmtct.registration.pose.holder import absent_holder
from fmtct.registration.pose.inputs import Click, StageView
from fmtct.registration.pose.motion import between_views_mm
from fmtct.registration.pose.outputs import Registration
from fmtct.registration.pose.settle import settle
from fmtct.registration.pose.verdict import stray_views

# From a given pose. Below the first it is kept, and below the second its calibration has drifted.
GIVEN_POSE_MM, SLID_MM, SLID_TOO_FAR_MM = 0.1, 0.3, 3.0
TOO_LOOSE_MM = 5.0  # uncertainty of the pose, RMS over the body
LIT_EDGE_MM = 0.1  # how far lighting alone moves an outline from the skin
# Organs also slide in ways that leave the skin still: by this share of a posture, and this much.
INNER_SHARE, INNER_MM = 0.15, 0.05


def register(
    anatomy: Anatomy,
    camera: Camera | UncalibratedCamera,
    views: Sequence[StageView],
    ct_points: Mapping[str, np.ndarray] | None = None,
    clicks: Sequence[Click] = (),
    given_pose: Rigid | None = None,
    straight_sided: bool = False,
) -> Registration:
    """Fit the pose, the posture and the scanner's offsets to clicks, markers and outlines.

    anatomy     as the CT shows it.
    camera      as the scan describes it.
    views       any number of which may share a stage position.
    ct_points   the landmarks in the CT, each (3,), by the names that `clicks` use.
    given_pose  a calibrated pose. It is kept unless the frames show the subject elsewhere.
    straight_sided  as a phantom may be. A mouse is not, so there a straight edge is a holder's.

    Raises `InputError` if the pose is ambiguous, or if the frames contradict the scan.
    """
    gathered = gather(anatomy, camera, views, ct_points or {}, clicks, given_pose, straight_sided)
    evidence, choice, dropped = settle(gathered)
    fit, kinds = choice.fit, tuple(kind for kind, gaps in choice.fit.gaps.items() if gaps)
    pose, covariance, slid_mm = fit.pose, fit.body_covariance, 0.0
    if given_pose:
        slips = pose.ct_to_stage.apply(evidence.body_mm) - given_pose.apply(evidence.body_mm)
        apart_mm = float(np.sqrt((slips**2).sum(1).mean()))
        if apart_mm > SLID_TOO_FAR_MM:
            raise diagnose(evidence, f"the subject is {apart_mm:.1f} mm from ct_to_stage")
        slid_mm = apart_mm if apart_mm > SLID_MM else 0.0
        if apart_mm < GIVEN_POSE_MM and pose.posture.is_rigid:
            pose, kinds = replace(pose, ct_to_stage=given_pose), ("ct_to_stage",)
            # A turn moves a point along two axes and a shift along three, which share the error.
            covariance = np.diag(evidence.levers_mm**-2) * GIVEN_POSE_MM**2 / 5

    landmarks = tuple(checks.landmark_residuals(evidence, fit))
    if kinds == ("clicks",) and sum(not click.rejected for click in landmarks) < LEAST_CLICKS:
        raise InputError(*WRONG_CLICK)
    rigid_mm = _spread_mm(evidence, covariance[:6, :6])
    if rigid_mm > TOO_LOOSE_MM:
        raise InputError(
            f"the pose is ambiguous: the frames fix it only to {rigid_mm:.0f} mm",
            "Give more landmarks, spread over the subject, or white-light frames",
        )

    strays = stray_views(fit)
    restless_mm = between_views_mm(evidence, fit, strays)
    verdicts = (
        checks.pose_check(fit, choice.symmetric, rigid_mm, dropped),
        *checks.click_checks(landmarks, camera.pixel_mm),
        checks.motion_check(evidence, fit, slid_mm, restless_mm, _spread_mm(evidence, covariance)),
    )
    sag_mm, swollen_mm = pose.posture.rms_mm, max(abs(pose.swelling_mm) - LIT_EDGE_MM, 0)
    inner_mm = np.hypot(INNER_SHARE * sag_mm, INNER_MM) if sag_mm else 0.0
    angles_deg = np.degrees(pose.rig.offsets[ANGLES]).tolist()
    stray_positions = [pose.rig.positions[place] for place in strays]
    return Registration(
        pose.ct_to_stage,
        pose.rig.camera,
        pose.rig.calibrated,
        kinds,
        evidence.centre_mm,
        covariance[:6, :6],
        motion_mm=float(np.linalg.norm([sag_mm, slid_mm, restless_mm])),
        landmarks=landmarks,
        checks=verdicts,
        posture=pose.posture,
        corrections=tuple(checks.corrections(evidence, fit)),
        angle_offsets_deg=dict(zip(pose.rig.positions, angles_deg, strict=True)),
        posture_covariance=_posture_covariance(evidence, covariance) if sag_mm else None,
        unresolved_mm=float(np.linalg.norm([inner_mm, restless_mm, swollen_mm])),
        absent_holder=absent_holder(evidence, pose),
        stray_views=tuple(view.index for view in views if view.position in stray_positions),
    )


def _covariances(evidence: Evidence, points_mm: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Of where CT points, (n, 3), were seen, (n, 3, 3), from `Fit.body_covariance`."""
    axes = np.broadcast_to(np.eye(3), (len(points_mm), 3, 3))
    jacobian = nudge_jacobian(points_mm[:, None], axes, evidence.centre_mm)
    if len(covariance) > 6:
        jacobian = np.concatenate([jacobian, evidence.modes.along(points_mm, axes)], -1)
    spread = jacobian.reshape(-1, len(covariance)) @ covariance
    return spread.reshape(jacobian.shape) @ jacobian.mT


def _spread_mm(evidence: Evidence, covariance: np.ndarray) -> float:
    """A place's uncertainty, RMS over the body."""
    covariances = _covariances(evidence, evidence.body_mm[::3], covariance)
    return float(np.sqrt(np.einsum("nii->n", covariances).mean()))


def _posture_covariance(evidence: Evidence, covariance: np.ndarray) -> Volume:
    fine = evidence.modes.grid
    shape = np.array(fine.values.shape[:3]) // 2 + 1
    grid = Volume(np.empty(shape), 2 * fine.spacing_mm, fine.origin_mm)
    nodes = grid.position_mm(np.indices(shape).reshape(3, -1).T)
    return grid.holding(_covariances(evidence, nodes, covariance).reshape(*shape, 3, 3))
