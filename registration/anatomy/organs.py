"""The soft organs: hung on spine, ribs and lungs, and refined by whatever contrast the CT has."""

from dataclasses import dataclass, field, replace

import numpy as np

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.checks import frame_fault, volume_fault
from fmtct.registration.anatomy.compact import fit_heart, fit_kidneys, with_sides
from fmtct.registration.anatomy.filters import (
    box_round,
    doubled,
    doubled_box,
    grown,
    halved,
    near_edge,
    on_halved_grid,
)
from fmtct.registration.anatomy.frame import Frame, Visible, find_frame
from fmtct.registration.anatomy.grey import AIRY
from fmtct.registration.anatomy.mixture import SoftGrey, organ_shares
from fmtct.registration.anatomy.model import LABELS, Atlas
from fmtct.registration.anatomy.prior import ORGANS, prior_odds

LEAST_ODDS = -6.0  # below these log odds no contrast makes a voxel an organ
PAST_LUNGS_CELLS = 15  # how much of the belly the CT must show
# Of an organ with no contrast. Those that are fitted have their own.
UNSEEN_SPREADS_MM = {"heart": 0.6, "liver": 1.0, "stomach": 1.8, "kidney": 1.3}
LEAST_SPREAD_MM = 0.4  # no organ is quite the shape that was fitted


@dataclass(frozen=True)
class Tissues:
    """Labels, with `Anatomy.spreads_mm`, and why they are not a mouse's, if they are not."""

    labels: np.ndarray
    spreads_mm: dict[str, float] = field(default_factory=dict)
    fault: str | None = None


def with_organs(
    labels: np.ndarray, grey: Volume, depth_mm: np.ndarray, seen: np.ndarray, atlas: Atlas | None
) -> Tissues:
    """Draw the soft organs into the muscle, either way up, until they pass the checks.

    Args:
        labels: Of the tissues that the CT shows.
        grey: The CT without its beads. All four arrays share its grid.
        depth_mm: Under the skin.
        seen: False in the CT's padding.
        atlas: Takes the place of the built-in prior.
    """
    coarse, muscle = halved(labels), (labels == LABELS["muscle"]) & (grey.values > AIRY)
    depth = on_halved_grid(grey, halved(depth_mm))
    visible = Visible(depth, coarse == LABELS["bone"], coarse == LABELS["lung"], halved(muscle))
    edge = near_edge(halved(seen), 2)
    if not visible.lung.any():
        return Tissues(labels, fault=volume_fault(grey.holding(labels), edge))
    tissue = SoftGrey.of(grey, muscle)
    failed = []
    for reverse in (False, True):
        frame = find_frame(visible, reverse)
        found = Tissues(labels, fault=frame_fault(visible, frame))
        if not found.fault:
            found = _placed(labels, muscle, visible, frame, tissue, atlas)
            found = replace(found, fault=volume_fault(grey.holding(found.labels), edge))
        if not found.fault:
            return found
        failed.append(found)
    placed = [found for found in failed if found.spreads_mm]
    # Where the CT ends within the chest or just past it, there is too little to hang organs on.
    ends = near_edge(np.ones_like(edge), 1) & visible.soft
    if not placed and (ends & grown(visible.lung, PAST_LUNGS_CELLS)).any():
        return Tissues(labels)
    return (placed or failed)[0]


def _placed(
    labels: np.ndarray,
    muscle: np.ndarray,
    visible: Visible,
    frame: Frame,
    tissue: SoftGrey,
    atlas: Atlas | None,
) -> Tissues:
    heart = fit_heart(visible, frame)
    frame = with_sides(frame, visible, heart, tissue)
    cells = frame.trunk(visible.depth)
    if atlas:
        from fmtct.registration.anatomy.atlas import atlas_odds  # SimpleITK is slow to import

        odds, fitted_mm = atlas_odds(atlas, visible, frame, cells), {}
    else:
        kidneys = fit_kidneys(visible, frame, heart, tissue)
        odds = prior_odds(visible, frame, heart, kidneys, cells)
        fitted_mm = {"heart": heart.spread_mm, "kidney": max(one.spread_mm for one in kidneys)}
    possible = odds.max(axis=0) > LEAST_ODDS
    cells[cells] = possible
    box = box_round(cells, 2)
    shares, contrasts = organ_shares(
        odds[:, possible], cells[box], tissue.grey.values[box], tissue.weight[box]
    )
    spreads_mm = {
        name: UNSEEN_SPREADS_MM[name] / np.hypot(1, contrast)
        for name, contrast in zip(ORGANS, contrasts, strict=True)
    } | fitted_mm
    labels, fine = labels.copy(), doubled_box(box)
    _draw(shares, labels[fine], muscle[fine])
    widened_mm = {name: float(np.hypot(mm, LEAST_SPREAD_MM)) for name, mm in spreads_mm.items()}
    return Tissues(labels, widened_mm)


def _draw(shares: np.ndarray, labels: np.ndarray, muscle: np.ndarray) -> None:
    """Give each voxel of muscle its likeliest organ. `shares` are on the halved grid."""
    best = doubled(1 - shares.sum(axis=0), labels.shape)
    for name, coarse in zip(ORGANS, shares, strict=True):
        if (likely := coarse > 0.2).any():
            box = box_round(likely, 2)
            fine = doubled_box(box)
            share = doubled(coarse[box], labels[fine].shape)
            labels[fine][muscle[fine] & (share > best[fine])] = LABELS[name]
            np.maximum(best[fine], share, out=best[fine])
