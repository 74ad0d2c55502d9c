"""Gaps that agree with their neighbours: motion that a fit has left, which noise cannot explain."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from fmtct.registration.pose.evidence import Evidence
from fmtct.registration.pose.fit import Fit, noise_mm
from fmtct.registration.pose.gaps import Gaps

SHOWN_MM, SHOWN_PX = 0.09, 0.25  # smaller gaps are within the accuracy of the CT and the frames
HAND_PLACED_MM = 0.25  # how far a landmark in the CT may be from the point that was clicked
# How many gaps it takes to judge one place on the body, and one view.
LEAST_OF_PLACE, LEAST_OF_VIEW = {"clicks": 2, "markers": 1, "silhouettes": 5}, 3
DECISIVE_POINTS = 6
PLACE_QUANTILE = 0.9  # not the worst place: one marker may have slipped, or one fold be wrong
SHIFT_TOLERANCES_MM = (1.0, 0.5, 0.3, 0.2)


def shows_motion(evidence: Evidence, fit: Fit) -> bool:
    """Whether a part of the body is off in all the views that show it."""
    for kind, gaps, click_noise_mm, shown_mm in _telling_gaps(evidence, fit):
        by_place = _shared_gaps_mm(gaps, gaps.targets, LEAST_OF_PLACE[kind], click_noise_mm)
        if np.quantile(by_place, PLACE_QUANTILE, method="lower") > shown_mm:
            return True
        if len(np.unique(gaps.targets)) >= DECISIVE_POINTS:
            break  # an outline may be partly a holder's, and no body sags between so many points
    return False


def between_views_mm(evidence: Evidence, fit: Fit, left_out: np.ndarray) -> float:
    """How far the subject moved from view to view, other than those `left_out`. 0 if it did not."""
    # An outline may be partly a holder's, so it is asked only where there is nothing else.
    for kind, every_gap, click_noise_mm, shown_mm in _telling_gaps(evidence, fit):
        gaps = every_gap[~np.isin(every_gap.pixels.views, left_out)]
        if kind == "silhouettes":
            by_view = np.linalg.norm(shifted_outlines(gaps)[0], axis=1)
        else:
            by_view = _shared_gaps_mm(gaps, gaps.pixels.views, LEAST_OF_VIEW, click_noise_mm)
        if len(gaps) >= LEAST_OF_VIEW:
            largest = float(by_view.max())
            return 2 * largest * (largest > shown_mm)  # the fit stands midway between the places
    return 0.0


def shifted_outlines(gaps: Gaps) -> tuple[np.ndarray, np.ndarray]:
    """The shift of each view's outline, (views, 3), and the gaps that remain: those of shape."""
    normals, remaining = gaps.axes[:, 0], gaps.components_mm[:, 0]
    members = (np.unique(gaps.pixels.views)[:, None] == gaps.pixels.views).astype(float)
    for tolerance_mm in SHIFT_TOLERANCES_MM:
        weighted = normals.T * (members / (1 + (remaining / tolerance_mm) ** 2) ** 2)[:, None]
        shifts = np.linalg.solve(weighted @ normals + np.eye(3), weighted @ gaps.components_mm)
        remaining = gaps.components_mm[:, 0] - np.vecdot(members.T @ shifts[..., 0], normals)
    return shifts[..., 0], remaining


def _telling_gaps(evidence: Evidence, fit: Fit) -> Iterator[tuple[str, Gaps, float, float]]:
    """Each kind of gaps, the surest first, with its clicks' noise and the least motion it shows."""
    pixel_mm = fit.pose.rig.device.pixel_mm
    for kind in filter(fit.gaps.get, ("markers", "clicks", "silhouettes")):
        gaps = fit.gaps[kind]
        if evidence.is_by_hand(kind):
            noise = min(noise_mm("clicks", gaps, pixel_mm), pixel_mm)
            yield kind, gaps, noise, HAND_PLACED_MM
        else:
            yield kind, gaps, 0.0, max(SHOWN_MM, SHOWN_PX * pixel_mm)


def _shared_gaps_mm(gaps: Gaps, groups: np.ndarray, least: int, noise_mm: float) -> np.ndarray:
    """For each group of `least` gaps or more, the length of their median, less noise's share."""
    counts = np.bincount(groups)
    large = np.flatnonzero(counts >= least)
    if not len(large):
        return np.zeros(1)
    medians = [ndimage.median(part, groups + 1, large + 1) for part in gaps.vectors_mm.T]
    squares = np.square(medians).sum(0) - (3 * noise_mm) ** 2 / counts[large]
    return np.sqrt(np.maximum(squares, 0))
