"""The CT's anatomy as the camera saw it."""

from dataclasses import replace

import numpy as np

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.model import Anatomy
from fmtct.registration.pose.holder import holder_of
from fmtct.registration.pose.outputs import Registration
from fmtct.registration.pose.posture import Posture


def posed(anatomy: Anatomy, registration: Registration) -> Anatomy:
    """The anatomy in the seen posture, with only that holder which stood before the camera.

    Its grid is the CT's, widened where the body has spread.
    """
    posture, absent = registration.posture, registration.absent_holder
    if posture.is_rigid and not absent:
        return anatomy
    skin, clutter, holder = anatomy.skin_distance, anatomy.clutter, holder_of(anatomy)
    widths = _spread_voxels(anatomy, posture)

    def widened(values: np.ndarray) -> Volume:
        origin_mm = skin.position_mm(-widths[:, 0])
        return Volume(np.pad(values, widths, "edge"), skin.spacing_mm, origin_mm)

    on_body = posture.warped(widened(clutter.values & ~holder))
    if absent:
        holder &= ~absent.on_grid_of(clutter)
    return replace(
        anatomy,
        skin_distance=posture.warped(widened(skin.values)),
        labels=posture.warped(widened(anatomy.labels.values)),
        clutter=on_body.holding(on_body.values | np.pad(holder, widths)),
        markers_mm=posture.to_seen(anatomy.markers_mm),
    )


def _spread_voxels(anatomy: Anatomy, posture: Posture) -> np.ndarray:
    """How far the body's box has grown at each face, (3, 2). Nothing is known past a cut face."""
    skin, body = anatomy.skin_distance, anatomy.inside_points_mm(stride=5)
    seen = posture.to_seen(body)
    grown_mm = np.c_[body.min(0) - seen.min(0), seen.max(0) - body.max(0)]
    whole = [[skin.values.take(end, axis).min() > 0 for end in (0, -1)] for axis in range(3)]
    return np.ceil(np.maximum(grown_mm, 0) * whole / skin.spacing_mm[:, None]).astype(int)
