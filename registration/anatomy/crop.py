"""The part of the subject to model."""

import numpy as np

from fmtct.core.errors import InputError
from fmtct.registration.anatomy.filters import box_round, indices_of
from fmtct.registration.anatomy.model import Anatomy

LIT_MARGIN_MM = 15.0  # light that has gone this far past the last lit skin no longer comes back
LIMB_MM = 6.0  # of a limb that is kept
TRUNK_DEPTH = 0.45  # of the greatest depth under the skin: no limb is this thick


def cropped_mm(anatomy: Anatomy, corners_mm: np.ndarray) -> np.ndarray:
    """The bounds, (2, 3), of the voxels between two opposite corners that the user gave."""
    labels = anatomy.labels.part(anatomy.labels.box(*np.sort(corners_mm, axis=0)))
    if min(labels.values.shape) < 5 or not labels.values.any():
        low, high = anatomy.labels.part(box_round(anatomy.labels.values > 0)).bounds_mm.round(1)
        remedy = f"Give corners in the CT frame, within {low.tolist()} to {high.tolist()}"
        raise InputError("ct.crop_mm holds none of the subject", remedy)
    return labels.bounds_mm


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
