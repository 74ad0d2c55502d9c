"""The tissues that a plain CT shows: bone, lung and fat."""

import numpy as np

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.filters import (
    blurred,
    box_round,
    doubled_box,
    grown,
    halved,
    on_halved_grid,
    opened,
    repeated,
    shrunk,
)
from fmtct.registration.anatomy.grey import AIRY
from fmtct.registration.anatomy.lungs import RIB, whole_lungs
from fmtct.registration.anatomy.model import LABELS

# Grey values, with air at -1000 and soft tissue at 0.
FAT = -80.0  # the seeds of fat are darker, and shading is not
BONE_EDGE = (300.0, 600.0)  # the range of the threshold for bone
MIN_FAT_SHARE = 0.005  # of the body
VESSEL_VOXELS = 2  # the radius of the widest vessel that counts as lung
VESSEL_SHARE = 0.33  # of the lungs' level, which blur takes such a vessel past


def visible_tissues(grey: Volume, noise: float, depth_mm: np.ndarray, animal: bool) -> np.ndarray:
    """Labels of muscle, bone, lung and fat wherever the depth under the skin is positive.

    Args:
        grey: The CT without its beads.
        noise: Its standard deviation in soft tissue.
        depth_mm: Under the skin, on the same grid.
        animal: False for a phantom, which has no fat, and needs no ribs round its lungs.
    """
    smooth = blurred(grey.values, 0.9)
    # Undo some of the blur that thins ribs and the edges of the lungs, as far as noise allows.
    sharp = grey.values - smooth
    sharp *= np.float32(np.interp(noise, (20, 120), (1.5, 0)))
    sharp += grey.values
    bone = _bone(sharp, (depth_mm > 0.15) & (smooth > RIB))
    labels = (depth_mm > 0) * np.uint8(LABELS["muscle"])
    lung, level = whole_lungs(on_halved_grid(grey, halved(smooth)), halved(depth_mm) > 0.6, animal)
    if animal:
        labels[_fat(smooth, noise, depth_mm, lung)] = LABELS["fat"]
    if lung.any():
        box = box_round(lung, 3)
        fine = doubled_box(box)
        within = repeated(grown(lung[box]), labels[fine].shape) & (depth_mm[fine] > 0.3)
        aerated = within & (sharp[fine] < level / 2)
        # A vessel is a blur of blood and air. What is as dense as tissue lies between lobes.
        vessels = shrunk(grown(aerated, VESSEL_VOXELS), VESSEL_VOXELS)
        labels[fine][aerated | (vessels & (smooth[fine] < VESSEL_SHARE * level))] = LABELS["lung"]
    labels[bone] = LABELS["bone"]
    return labels


def _bone(sharp: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """Everything brighter than half of the bone's own level."""
    bright = possible & (sharp > BONE_EDGE[0])
    core = shrunk(bright)
    if not core.any():
        return core
    return bright & (sharp > np.clip(np.median(sharp[core]) / 2, *BONE_EDGE))


def _fat(smooth: np.ndarray, noise: float, depth_mm: np.ndarray, lung: np.ndarray) -> np.ndarray:
    """Pads that are darker than shading or noise, and than the blur of gas, lung and skin."""
    coarse, body = halved(smooth), halved(depth_mm) > 0.5
    plain = body & ~grown(lung | grown(body & (coarse < AIRY)))
    pads = opened(plain & (coarse < min(FAT, -noise)))
    if pads.sum() <= MIN_FAT_SHARE * body.sum():
        return np.zeros(smooth.shape, bool)
    edge = np.median(coarse[pads]) / 2
    return repeated(grown(pads) & plain, smooth.shape) & (smooth < edge) & (depth_mm > 0.4)
