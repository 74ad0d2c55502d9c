"""Dense balls on the skin."""

import numpy as np
from scipy import ndimage

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.filters import Parts, grown
from fmtct.registration.anatomy.grey import AIR

DENSE, BARE = 700.0, -700.0  # a marker is brighter than the first, and air darker than the second
RADIUS_MM = (0.25, 1.6)
MIN_ROUNDNESS = 0.6  # its least second moment over its greatest
MIN_BARE = 0.2  # the share of its surroundings that must be air


def find_markers(grey: Volume) -> tuple[np.ndarray, np.ndarray]:
    """Centres, (n, 3), and radii, (n,), of the dense balls that touch air, as no bone does."""
    dense = grey.values > DENSE
    blobs = Parts(dense)
    radii = (blobs.sizes * grey.voxel_mm3 * 3 / (4 * np.pi)) ** (1 / 3)
    near_air = blobs.count(dense & grown(grey.values < BARE, 3)) > 0
    found = []
    for number, box in enumerate(ndimage.find_objects(blobs.numbers), start=1):
        if near_air[number] and RADIUS_MM[0] < radii[number] < RADIUS_MM[1] + 0.3:  # with its glare
            middle = grey.position_mm(np.array([(side.start + side.stop - 1) / 2 for side in box]))
            patch, points = grey.patch(middle, radii[number] + 0.8)
            if marker := _marker(grey.part(patch), points, blobs.numbers[patch] == number):
                found.append(marker)
    centres_mm = np.reshape([centre for centre, _ in found], (-1, 3))
    return centres_mm, np.array([radius for _, radius in found])


def _marker(
    grey: Volume, points_mm: np.ndarray, blob: np.ndarray
) -> tuple[np.ndarray, float] | None:
    if not blob.any() or blob[[0, -1]].any() or blob[:, [0, -1]].any() or blob[:, :, [0, -1]].any():
        return None  # long, or cut by the edge of the CT
    values = grey.values[blob]
    peak = np.percentile(values, 95)
    # Only the bright part counts, as the skin lifts one side of the faint rim.
    weights = np.clip(values - max(0.25 * peak, DENSE), 0, None)
    centre = np.average(points_mm[blob], axis=0, weights=weights)
    spread = np.linalg.eigvalsh(np.cov(points_mm[blob].T, aweights=weights, ddof=0))
    # A voxel counts from 3/8 of the way from air to the peak, and in full from 5/8.
    share = np.clip((values - AIR) / (peak - AIR) * 4 - 1.5, 0, 1)
    radius = float(share.sum() * grey.voxel_mm3 * 3 / (4 * np.pi)) ** (1 / 3)
    gap = np.linalg.norm(points_mm - centre, axis=-1) - radius
    bare = np.mean(grey.values[(gap > 0.25) & (gap < 0.6)] < BARE)
    is_ball = spread[0] > MIN_ROUNDNESS * spread[2] and RADIUS_MM[0] < radius < RADIUS_MM[1]
    return (centre, radius) if is_ball and bare > MIN_BARE else None
