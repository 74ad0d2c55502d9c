"""How well a reconstruction agrees with sources whose place is known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fmtct.reconstruction.inputs import Field

MATCH_MM = 3.0  # a source that is farther from the truth is another
GRID_STEP_MM = 0.1
GRID_MARGIN_MM, PEAK_MARGIN_MM = 5.0, 2.0  # beyond a target: for its region, and for its peak
MAX_GRID_POINTS = 161  # along one axis


@dataclass(frozen=True)
class Match:
    source: int
    error_mm: float  # the localisation error, LE


@dataclass(frozen=True)
class Overlap:
    dice: float
    nmse: float  # of the yield map, scaled to the true amount
    volume_ratio: float  # true over reconstructed


def match_sources(
    true_centres_mm: Sequence | np.ndarray,
    source_centres_mm: Sequence | np.ndarray,
    within_mm: float = MATCH_MM,
) -> list[Match | None]:
    """For each true centre, its source or None: the most pairs, then the least error."""
    distances = cdist(np.reshape(true_centres_mm, (-1, 3)), np.reshape(source_centres_mm, (-1, 3)))
    near = distances <= within_mm
    matches: list[Match | None] = [None] * len(distances)
    costs = np.where(near, distances, distances.sum() + 1)
    for true, source in zip(*linear_sum_assignment(costs), strict=True):
        if near[true, source]:
            matches[true] = Match(int(source), float(distances[true, source]))
    return matches


def overlap(
    yield_at: Field, centre_mm: np.ndarray, radii_mm: np.ndarray, others_mm: np.ndarray
) -> Overlap:
    """Compare a yield map with a uniform ellipsoid, where that is nearer than `others_mm`, (n, 3).

    The reconstructed region is the connected part above half of the highest yield within
    `PEAK_MARGIN_MM` of the ellipsoid.
    """
    reach = radii_mm.max() + GRID_MARGIN_MM
    count = min(2 * round(reach / GRID_STEP_MM) + 1, MAX_GRID_POINTS)
    axis = np.linspace(-reach, reach, count, dtype=np.float32)
    offsets = np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), axis=-1)
    values = yield_at(centre_mm + offsets)
    for step in others_mm - centre_mm:
        values = np.where(offsets @ step > step @ step / 2, 0, values)
    true = np.linalg.norm(offsets / radii_mm, axis=-1) <= 1
    close = np.where(np.linalg.norm(offsets, axis=-1) < radii_mm.max() + PEAK_MARGIN_MM, values, 0)
    if close.max() <= 0:
        return Overlap(dice=0.0, nmse=1.0, volume_ratio=np.inf)
    parts = ndimage.label(values >= close.max() / 2)[0]
    found = parts == parts.flat[close.argmax()]
    return Overlap(
        dice=float(2 * np.sum(true & found) / (true.sum() + found.sum())),
        nmse=float(np.sum((values * (true.sum() / values.sum()) - true) ** 2) / true.sum()),
        volume_ratio=float(true.sum() / found.sum()),
    )


def node_dice(
    nodes_mm: np.ndarray,
    nodal_yield: np.ndarray,
    centre_mm: np.ndarray,
    radii_mm: np.ndarray,
    others_mm: np.ndarray,
) -> float:
    """Dice by counting nodes: those in the ellipsoid, against those near it above half maximum.

    An ellipsoid that holds no node has its nearest.
    """
    levels = np.linalg.norm((nodes_mm - centre_mm) / radii_mm, axis=1)
    true = levels <= max(1, levels.min())
    distances_mm = cdist(nodes_mm, np.vstack([centre_mm, others_mm]))
    beyond_mm = np.where(distances_mm.argmin(axis=1), np.inf, distances_mm[:, 0] - radii_mm.max())
    peak = nodal_yield[beyond_mm < PEAK_MARGIN_MM].max(initial=0)
    found = (beyond_mm < GRID_MARGIN_MM) & (nodal_yield >= peak / 2) & (peak > 0)
    return float(2 * np.sum(true & found) / (true.sum() + found.sum()))
