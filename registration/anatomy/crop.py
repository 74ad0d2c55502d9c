"""The part of the subject to model."""

from dataclasses import replace

import numpy as np

from fmtct.core.errors import InputError
from fmtct.registration.anatomy.filters import box_round, indices_of
from fmtct.registration.anatomy.model import Anatomy

LIT_MARGIN_MM = 15.0  # light that has gone this far past the last lit skin no longer comes back
LIMB_MM = 6.0  # of a limb that is kept
TRUNK_DEPTH = 0.45  # of the greatest depth under the skin: no limb is this thick


def cropped(anatomy: Anatomy, corners_mm: np.ndarray) -> Anatomy:
    """The anatomy between two opposite corners, (2, 3). The new faces are cuts, not skin."""
    box = anatomy.labels.box(np.min(corners_mm, axis=0), np.max(corners_mm, axis=0))
    labels = anatomy.labels.part(box)
    if min(labels.values.shape) < 5 or not labels.values.any():
        low, high = anatomy.labels.part(box_round(anatomy.labels.values > 0)).bounds_mm.round(1)
        remedy = f"Give corners in the CT frame, within {low.tolist()} to {high.tolist()}"
        raise InputError("ct.crop_mm holds none of the subject", remedy)
    present = np.bincount(labels.values.ravel(), minlength=max(anatomy.tissues) + 1)
    return replace(
        anatomy,
        skin_distance=anatomy.skin_distance.part(box),
        labels=labels,
        clutter=anatomy.clutter.part(box),
        tissues={number: name for number, name in anatomy.tissues.items() if present[number]},
    )


def lit_trunk_mm(anatomy: Anatomy, lit_points_mm: np.ndarray) -> np.ndarray:
    """Corners, (2, 3), of the trunk round the lit points, (n, 3). With none, of the whole grid."""
    labels = anatomy.labels
    if not len(lit_points_mm):
        return labels.bounds_mm
    body = labels.position_mm(3 * indices_of(labels.values[::3, ::3, ::3] > 0))
    axis = np.abs(np.linalg.eigh(np.cov(body.T))[1][:, -1]).argmax()
    low = lit_points_mm[:, axis].min() - LIT_MARGIN_MM
    high = lit_points_mm[:, axis].max() + LIT_MARGIN_MM
    within = (body[:, axis] >= low) & (body[:, axis] <= high)
    depth_mm = -anatomy.skin_distance.sample(body[within], order=0)
    core_mm = TRUNK_DEPTH * depth_mm.max()
    kept = np.vstack([body[within][depth_mm >= core_mm], lit_points_mm])
    corners = np.array([kept.min(axis=0) - core_mm - LIMB_MM, kept.max(axis=0) + core_mm + LIMB_MM])
    corners[:, axis] = low, high
    return np.clip(corners, *labels.bounds_mm)
