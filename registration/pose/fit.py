"""The pose that fits all the evidence best, by reweighted Gauss-Newton steps from a rough one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from fmtct.registration.geometry.rig import ANGLES
from fmtct.registration.geometry.transforms import nudge_jacobian
from fmtct.registration.pose.evidence import Evidence
from fmtct.registration.pose.gaps import Gaps, Pose, all_gaps
from fmtct.registration.pose.posture import Posture

RIGID_SETTLED_MM, ELASTIC_SETTLED_MM = 0.003, 0.02  # a smaller step ends the fit
FINE_TOLERANCE_MM = 0.05  # below the noise, so that the weights are final
OUTLIER_SIGMAS = 3.5  # a gap of this size has a quarter of the weight
CLICK_REACH_MM = 1.0  # or a false edge could bend the body away from a good click
# Standard deviations of the priors.
SWELLING_SPREAD_MM, OFF_AXIS_SPREAD_MM, GIVEN_POSE_SPREAD_MM = 0.1, 10.0, 0.3
FIRST_SAG_MM, LEAST_SAG_MM = 1.5, 0.02  # of the modes: at the start, and once learned
LEAST_FAMILY_SHARE = 0.25  # of the largest family of modes: a body that moves does so in all ways
# Standard deviations that no residual can talk down, since a fit to few points leaves almost none:
# of one sight in a frame, and of its target's place in the CT.
LEAST_NOISE_PX = {"clicks": 0.5, "markers": 0.08, "silhouettes": 0.2}
LEAST_TARGET_MM = {"clicks": 0.15, "markers": 0.015, "silhouettes": 0.1}
# The unknowns: a turn and a shift (`Rigid.nudged`), the swelling, the rig's offsets, the modes.
RIGID, SWELLING, RIG = slice(0, 6), 6, 7


@dataclass(frozen=True)
class Fit:
    """A pose, its gaps, and the inverse covariance of its unknowns."""

    pose: Pose
    gaps: dict[str, Gaps]
    information: np.ndarray

    @property
    def rig_errors(self) -> np.ndarray:
        """The standard error of each of the rig's offsets."""
        return np.sqrt(np.linalg.inv(self.information).diagonal())[_rig_columns(self.pose)]

    @property
    def body_covariance(self) -> np.ndarray:
        """Of the turn about the body's centre, the shift, and then the modes' amplitudes.

        Moving the camera together with the subject changes nothing in the CT frame. So the rig is
        held still, and the distance of a subject that is seen from one side is left out. The rig
        has as many unknowns as a rigid pose, whose covariance is doubled for them.
        """
        pose = self.pose
        free = np.delete(np.arange(len(self.information)), _rig_columns(pose))
        kept = np.delete(np.eye(len(free)), SWELLING, 0)
        if not pose.rig.turns:
            forward = pose.lines_of_sight(np.r_[0])
            kept[3:6, 3:6] -= forward.T @ forward
        covariance = kept @ np.linalg.solve(self.information[np.ix_(free, free)], kept.T)
        return covariance if len(pose.amplitudes) else 2 * covariance


def refine(
    evidence: Evidence, start: Pose, max_steps: int, tolerance_mm: float, elastic: bool = False
) -> Fit:
    """The best pose near `start`. Gaps lose weight beyond a tolerance that shrinks to the noise.

    An `elastic` fit bends the body too, and learns how much it sags.
    """
    pose = replace(start, amplitudes=np.zeros(len(evidence.modes))) if elastic else start
    rig = _rig_columns(pose)
    sag_mm = np.full(len(pose.amplitudes), min(FIRST_SAG_MM, tolerance_mm / 2))
    settled_mm = ELASTIC_SETTLED_MM if elastic else RIGID_SETTLED_MM
    for left in reversed(range(max_steps)):
        gaps = all_gaps(evidence, pose)
        normal = _prior_equations(evidence, pose, sag_mm)
        for kind, own in gaps.items():
            if len(own):
                normal += _normal_equations(evidence, pose, kind, own, tolerance_mm)
        information = normal[:-1, :-1]
        root = linalg.cholesky(information, check_finite=False)
        step = linalg.cho_solve((root, False), -normal[:-1, -1])
        flexing = step[rig.stop :]
        moved_mm = np.linalg.norm(step[:3]) * evidence.radius_mm + np.linalg.norm(step[3:6])
        moved_mm += np.linalg.norm(flexing * evidence.modes.sizes) if elastic else 0
        if not left or (tolerance_mm < FINE_TOLERANCE_MM and moved_mm < settled_mm):
            break
        amplitudes, posture = pose.amplitudes + flexing, pose.posture
        if elastic:
            posture = Posture.of_shifts(evidence.modes.shifts_mm(amplitudes), evidence.body_mm)
        if elastic and tolerance_mm < FIRST_SAG_MM:
            # The modes come last, so their covariance needs only the factor's last block.
            variances = (linalg.lapack.dtrtri(root[rig.stop :, rig.stop :])[0] ** 2).sum(1)
            sag_mm = _learned_sag_mm(evidence.modes.families, amplitudes, variances, sag_mm)
        pose = Pose(
            pose.ct_to_stage.nudged(step[RIGID], evidence.centre_mm),
            pose.rig.nudged(step[rig]),
            pose.swelling_mm + step[SWELLING],
            amplitudes,
            posture,
        )
        tolerance_mm = min(tolerance_mm / 1.4, max(moved_mm, tolerance_mm / (2 if elastic else 4)))
    return Fit(pose, gaps, information)


def noise_mm(kind: str, gaps: Gaps, pixel_mm: float) -> float:
    """The standard deviation of one component of a gap."""
    return max(gaps.scatter_mm, LEAST_NOISE_PX[kind] * pixel_mm)


def _learned_sag_mm(
    families: np.ndarray, amplitudes: np.ndarray, variances: np.ndarray, sag_mm: np.ndarray
) -> np.ndarray:
    """MacKay's update of the prior's width s in each family: s² ← Σ a² / Σ (1 - var(a) / s²)."""
    measured = np.maximum(np.bincount(families, 1 - variances / sag_mm**2), 1)
    sizes_mm = np.sqrt(np.bincount(families, amplitudes**2) / measured)
    return np.maximum(sizes_mm, max(LEAST_FAMILY_SHARE * sizes_mm.max(), LEAST_SAG_MM))[families]


def _rig_columns(pose: Pose) -> slice:
    return slice(RIG, RIG + len(pose.rig.offsets))


def _normal_equations(
    evidence: Evidence, pose: Pose, kind: str, gaps: Gaps, tolerance_mm: float
) -> np.ndarray:
    """[J, r]ᵀ C⁻¹ [J, r] for one kind of gaps r, with the Jacobian J."""
    to_stage, elastic = pose.ct_to_stage, len(pose.amplitudes) > 0
    columns = [
        -nudge_jacobian(gaps.nearest_mm[:, None], gaps.axes, evidence.centre_mm),
        np.full((*gaps.components_mm.shape, 1), -float(kind == "silhouettes")),
        pose.rig.ray_jacobian(
            to_stage.apply(gaps.nearest_mm), to_stage.turn(gaps.axes), gaps.pixels.views
        ),
        *([-evidence.modes.along(gaps.ct_mm, gaps.axes)] if elastic else []),
        gaps.components_mm[..., None],
    ]
    # What a rigid fit leaves counts as noise. What an elastic fit leaves is for it to close.
    least_mm = max(tolerance_mm / OUTLIER_SIGMAS, 0 if elastic else gaps.scatter_mm)
    target_mm = max(LEAST_TARGET_MM["clicks" if evidence.is_by_hand(kind) else kind], least_mm)
    sight_mm = max(noise_mm(kind, gaps, pose.rig.device.pixel_mm), least_mm)
    limit_mm = OUTLIER_SIGMAS * max(sight_mm, target_mm)
    if elastic and kind == "clicks":
        limit_mm = max(limit_mm, CLICK_REACH_MM)
    weights = (~gaps.hidden / (1 + (gaps.lengths_mm / limit_mm) ** 2) / sight_mm)[:, None, None]
    rows = np.concatenate(columns, -1)
    rows *= weights
    rows = rows.reshape(-1, rows.shape[-1])

    # Every sight of a target shares that target's error in the CT. With Z the gaps' Jacobian for
    # those errors, C⁻¹ = I - Z (Zᵀ Z + I / target_mm²)⁻¹ Zᵀ, in which each target is a 3 × 3 block.
    axes = (gaps.axes * weights).reshape(-1, 3)
    targets = np.unique(gaps.targets, return_inverse=True)[1].repeat(gaps.axes.shape[1])
    places = (3 * targets[:, None] + np.arange(3)).ravel()
    shared = sparse.csc_array(
        (axes.ravel(), places, np.arange(len(axes) + 1) * 3),
        shape=(3 * targets.max() + 3, len(axes)),
    )
    roots = np.linalg.cholesky((shared @ axes).reshape(-1, 3, 3) + np.eye(3) / target_mm**2)
    sums = (shared @ rows).reshape(len(roots), 3, -1)
    absorbed = (np.linalg.inv(roots) @ sums).reshape(-1, rows.shape[-1])
    return rows.T @ rows - absorbed.T @ absorbed


def _prior_equations(evidence: Evidence, pose: Pose, sag_mm: np.ndarray) -> np.ndarray:
    """As `_normal_equations`, for what is believed before the frames are seen."""
    rig_spreads = pose.rig.spreads
    # An angle's prior is Student's t with 3 degrees of freedom, since one may be mistyped.
    rig_spreads[ANGLES] = np.sqrt(3 * rig_spreads[ANGLES] ** 2 + pose.rig.offsets[ANGLES] ** 2) / 2
    spreads = np.r_[np.full(3, 1.0), np.full(3, 100.0), SWELLING_SPREAD_MM, rig_spreads, sag_mm]
    strayed = np.r_[np.zeros(6), pose.swelling_mm, pose.rig.offsets, pose.amplitudes]
    if evidence.given_pose:
        spreads[RIGID] = GIVEN_POSE_SPREAD_MM / evidence.levers_mm
        strayed[RIGID] = evidence.given_pose.step_to(pose.ct_to_stage, evidence.centre_mm)
    near_axis = np.zeros((2, len(spreads) + 1))  # [J, r] of the body's centre in the stage's x, y
    near_axis[:, 3:6] = pose.ct_to_stage.rotation[:2]
    near_axis[:, -1] = pose.ct_to_stage.apply(evidence.centre_mm)[:2]
    normal = near_axis.T @ near_axis / OFF_AXIS_SPREAD_MM**2
    normal[:-1, :-1] += np.diag(spreads**-2)
    normal[:-1, -1] += strayed / spreads**2
    return normal
