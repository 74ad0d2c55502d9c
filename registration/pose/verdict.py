"""How well a fitted pose agrees with the evidence, and whether anything contradicts it."""

import numpy as np

from fmtct.registration.geometry.rays import skin_normals
from fmtct.registration.geometry.rig import ZOOM
from fmtct.registration.pose.evidence import LEAST_CLICKS, Evidence
from fmtct.registration.pose.fit import Fit
from fmtct.registration.pose.gaps import Pose
from fmtct.registration.pose.motion import shifted_outlines, shows_motion

# A gap of the first size is half a vote for its pose. One beyond the second speaks against it.
CLOSE_MM = {"clicks": 0.6, "markers": 0.3, "silhouettes": 0.15}
FAR_MM = {"clicks": 1.0, "markers": 0.7, "silhouettes": 0.3}
FAR_PX = {"clicks": 3.0, "markers": 1.0, "silhouettes": 1.0}
# The shares that must not be far. Pigment adds false edges, which points can outweigh.
CLICK_SHARE, OUTLINE_SHARE, OUTLINE_SHARE_WITH_POINTS = 0.6, 0.7, 0.5
FLAWLESS_SHARE = 0.9  # of the clicks and spots
MOST_SWELLING_MM = 0.75
MOST_SAG_MM = 3.5  # RMS. Beyond this lie only poses that are wrong
MOST_STRAIN = 0.45  # RMS. Simulated mice that sag by up to 3 mm, or are squashed, stay under 0.4
MOST_OUTLINE_SAG_MM = 1.2  # with no markers, a larger posture turns one mouse into another
# Breathing and the bladder change a mouse's volume, and a larger posture is known less well.
MOST_VOLUME_CHANGE, VOLUME_ERROR_PER_MM = 0.03, 0.02
# A posture is mostly squash, bend and twist. Two animals differ mostly in detail, and in volume.
MOST_DETAIL_SHARE, LEAST_DETAIL_MM, BREATH = 0.7, 0.4, 0.015
MOST_ZOOM = 4.0  # standard deviations
FACING_COSINE = 0.6
STRAY_SHARE = 0.35  # of a view's evidence: a view in which less fits is not where the scan says
LEAST_IN_VIEW = {"clicks": 2, "markers": 2, "silhouettes": 20}


def support(evidence: Evidence, fit: Fit, looseness: float = 1.0) -> np.ndarray:
    """For each kind of evidence, the share of it that speaks for a pose.

    `looseness` widens the tolerances, to rank rigid fits of a body that may have sagged. A
    posture counts against its pose, since enough bending makes any pose fit.
    """
    sizes = {"clicks": evidence.clicks, "markers": evidence.spots, "silhouettes": evidence.edges}
    shares = [
        (~gaps.hidden / (1 + (gaps.lengths_mm / CLOSE_MM[kind] / looseness) ** 2)).sum()
        / len(sizes[kind])
        for kind, gaps in fit.gaps.items()
    ]
    return np.array(shares) / (1 + (fit.pose.posture.rms_mm / (2 * MOST_SAG_MM)) ** 2)


def near_gaps(fit: Fit, kind: str) -> np.ndarray:
    """Which gaps of one kind are small enough for noise."""
    if kind not in fit.gaps:
        return np.empty(0, bool)
    return (fit.gaps[kind].lengths_mm < _far_mm(fit, kind)) & ~fit.gaps[kind].hidden


def near_points(fit: Fit) -> int:
    """How many clicks and spots lie on their points."""
    return int(near_gaps(fit, "clicks").sum() + near_gaps(fit, "markers").sum())


def outline_share(evidence: Evidence, fit: Fit) -> float:
    """How much of the outline that is anywhere near the skin lies on it."""
    on_skin = np.abs(shifted_outlines(fit.gaps["silhouettes"])[1]) < _far_mm(fit, "silhouettes")
    return float(on_skin.sum() / max(len(on_skin), len(evidence.edges) / 8))


def misfit(evidence: Evidence, fit: Fit) -> str | None:
    """What in the frames contradicts a pose, if anything does."""
    pose, clicks, near = fit.pose, len(evidence.clicks), near_gaps(fit, "clicks").sum()
    # Any three clicks fit, so it takes a fourth or other evidence to confirm them.
    needed = 0 if evidence.given_pose or not clicks else LEAST_CLICKS - (len(fit.gaps) > 1)
    if near < max(CLICK_SHARE * clicks, needed):
        return f"only {near} of {clicks} clicks lie on their landmarks"
    if symptom := unlike_a_posture(evidence, fit):
        return symptom
    if is_off_scale(pose):
        return f"the subject's size in the frames is {pose.rig.offsets[ZOOM]:+.0%} off the CT's"
    if len(evidence.edges):
        share = outline_share(evidence, fit)
        has_points = near_points(fit) >= LEAST_CLICKS
        if share < (OUTLINE_SHARE_WITH_POINTS if has_points else OUTLINE_SHARE):
            return f"only {share:.0%} of the outline in the frames lies on the skin"
        if abs(pose.swelling_mm) > MOST_SWELLING_MM:
            return f"the outline in the frames is {abs(pose.swelling_mm):.1f} mm off the skin"
    if len(evidence.spots):
        # Spots may be moles and markers may not show, but not both at once in such numbers.
        due, near = _markers_due(evidence, pose), near_gaps(fit, "markers").sum()
        tested = min(due, len(evidence.spots))
        if tested >= max(3, due / 2) and near < tested / 2:
            return f"only {near} of {tested} markers show where they should in the frames"
    return None


def is_off_scale(pose: Pose) -> bool:
    """Whether the magnification is too far from the stated one to be merely corrected."""
    return bool(abs(pose.rig.offsets[ZOOM]) > MOST_ZOOM * pose.rig.spreads[ZOOM])


def is_flawless(evidence: Evidence, fit: Fit) -> bool:
    """Whether a rigid pose explains everything, so that no other explanation need be tried."""
    return (
        fit.pose.posture.is_rigid
        and near_points(fit) >= FLAWLESS_SHARE * (len(evidence.clicks) + len(evidence.spots))
        and not shows_motion(evidence, fit)
        and not misfit(evidence, fit)
    )


def stray_views(fit: Fit) -> np.ndarray:
    """The places of the views in which little fits, where most views do fit."""
    count = len(fit.pose.rig.positions)
    judged, fitting = np.zeros((2, count), bool)
    for kind, gaps in fit.gaps.items():
        tested = np.bincount(gaps.pixels.views, minlength=count)
        enough = tested >= LEAST_IN_VIEW[kind]
        near = np.bincount(gaps.pixels.views, near_gaps(fit, kind), count)
        judged |= enough
        fitting |= enough & (near > STRAY_SHARE * tested)
    stray = judged & ~fitting
    return np.flatnonzero(stray & (stray.sum() < fitting.sum()))


def unlike_a_posture(evidence: Evidence, fit: Fit) -> str | None:
    """How a deformation goes beyond what one body can do, if it does."""
    pose, has_points = fit.pose, near_points(fit) >= LEAST_CLICKS
    if not (sag_mm := pose.posture.rms_mm):
        return None
    swollen, strain = pose.posture.strain(evidence.body_mm)
    if sag_mm > (MOST_SAG_MM if has_points else MOST_OUTLINE_SAG_MM) or strain > MOST_STRAIN:
        return f"the body would have to deform by {sag_mm:.1f} mm, with strains of {strain:.0%}"
    if not has_points and pose.rig.calibrated:
        swollen += 3 * pose.rig.offsets[ZOOM]  # an outline cannot tell the two apart
    detail_mm = evidence.modes.detail_mm(pose.amplitudes)
    if detail_mm > max(MOST_DETAIL_SHARE * sag_mm, LEAST_DETAIL_MM) and abs(swollen) > BREATH:
        return f"the body's shape differs in detail, and its volume by {swollen:+.0%}"
    if abs(swollen) > MOST_VOLUME_CHANGE + VOLUME_ERROR_PER_MM * sag_mm:
        return f"the body's volume would have to change by {swollen:+.0%}"
    return None


def _far_mm(fit: Fit, kind: str) -> float:
    return max(FAR_MM[kind], FAR_PX[kind] * fit.pose.rig.device.pixel_mm)


def _markers_due(evidence: Evidence, pose: Pose) -> int:
    """How many markers squarely face the camera, in the frames that show any spot."""
    views, markers = np.unique(evidence.spots.views), evidence.markers_mm
    normals = skin_normals(evidence.anatomy.skin_distance, markers)
    facing = pose.lines_of_sight(views) @ normals.T < -FACING_COSINE
    pixels = pose.project(markers, views[:, None])
    return int((facing & ((pixels > 0) & (pixels < pose.rig.device.shape[::-1])).all(-1)).sum())
