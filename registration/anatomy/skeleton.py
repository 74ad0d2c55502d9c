"""Bone, told from the dense parts of a holder."""

import numpy as np

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.filters import Parts, grown, opened, shrunk
from fmtct.registration.anatomy.grey import BONE

CARBON = 220.0  # carbon fibre passes this grey value, and no soft tissue does
THIN_BONE = 350.0  # smoothing dims a thin bone to this
MIN_SKELETON_MM3 = 100.0  # a trunk has 400 or more
MAX_BARE = 0.45  # the share of a skeleton's surface that may seem to touch air
MARKER_MM = 4.5  # the diagonal of the box round a marker and its glare
LONGEST_LIMB_MM = 28.0  # a limb's bones can lie barer than that


def bone_and_dense(grey: Volume, solid: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, ...]:
    """Masks of the skeleton, if there is one, and of long dense things that lie bare in the air.

    Args:
        grey: The smoothed CT, in cells of about 0.4 mm.
        solid: Where on that grid there is matter, with its cavities filled.
        seen: False in padding.
    """
    near_air = grown(~solid & seen, 2)

    def bare(mask: np.ndarray) -> np.ndarray:
        parts, rim = Parts(mask), mask & ~shrunk(mask)
        long = parts.lengths_mm(grey.spacing_mm) > LONGEST_LIMB_MM
        return parts.mask(long & (parts.count(rim & near_air) > MAX_BARE * parts.count(rim)))

    hard = solid & (grey.values > BONE)
    # A bone that rests on a dense bed joins it, but is thinner and lies under the skin.
    dense = bare(hard) & (near_air | opened(hard, 4))
    # The blur round a bone has the grey of carbon too, but is thin.
    dense |= bare(opened(solid & ~hard & (grey.values > CARBON)))
    dense = grown(dense) & solid
    bone = (hard | (solid & (grey.values > THIN_BONE) & ~near_air)) & ~dense
    bones = Parts(bone)
    bone = bones.mask(bones.lengths_mm(grey.spacing_mm) > MARKER_MM)
    return bone & (bone.sum() * grey.voxel_mm3 > MIN_SKELETON_MM3), dense
