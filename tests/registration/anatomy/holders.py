"""Holders of many shapes, pressed into a mouse that lies along z with its belly towards -y."""

import numpy as np
from scipy.special import ndtr

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.filters import grown, indices_of, largest_part

PRESSED_MM3 = 300.0  # of the mouse give way, so that the holder touches it over a broad patch


def plate(x, y, z, thickness=2.0):
    return np.abs(y + thickness / 2) - thickness / 2


def trough(x, y, z, radius=17.0, thickness=2.5):
    return np.maximum(plate(x, radius - np.hypot(x, y - radius), z, thickness), y - 10)


def tube(x, y, z):
    return plate(x, 17 - np.hypot(x, y - 17), z, 1.5)


def vee(x, y, z):
    return np.maximum(plate(x, (y + 1.5 - 0.45 * np.abs(x)) * 0.91, z, 3.0), np.abs(x) - 18)


def milled_block(x, y, z):
    block = np.maximum(np.abs(x) - 19, np.abs(y - 0.5) - 4.5)
    return np.maximum(block, 18 - np.hypot(x, y - 18))


def rods(x, y, z):
    return np.hypot(np.abs(x) - 5, y + 0.5) - 1.5


def slanting_rods(x, y, z):
    return np.hypot(np.abs(x - 0.06 * z) - 7, y - 0.03 * z) - 1.1


def rungs(x, y, z):
    rails = np.hypot(np.abs(x) - 17, y + 1) - 1.5
    return np.minimum(rails, np.maximum(np.hypot(z % 7 - 3.5, y + 1) - 1, np.abs(x) - 17))


def funnel(x, y, z):
    radius = 19 + 0.15 * z
    return np.maximum(plate(x, radius - np.hypot(x, y - radius), z, 1.5), y - 12)


def printed_trough(x, y, z):
    voids = np.maximum(np.abs(np.hypot(x, y - 17) - 18.5) - 0.5, np.abs(z % 3 - 1.5) - 0.9)
    return np.maximum(trough(x, y, z, thickness=3.0), -voids)


HOLDERS = {  # each a signed distance, with the belly at y = 0, and a grey value
    "plate": (plate, 40),
    "thin plate": (lambda x, y, z: plate(x, y, z, 0.8), 300),
    "slab": (lambda x, y, z: plate(x, y, z, 7.0), 120),
    "dense slab": (lambda x, y, z: plate(x, y, z, 7.0), 950),
    "foam": (lambda x, y, z: plate(x, y, z, 6.0), -750),
    "trough": (trough, 40),
    "printed trough": (printed_trough, 40),
    "tube": (tube, 120),
    "vee": (vee, 40),
    "milled block": (milled_block, 40),
    "rods": (rods, 450),
    "acrylic rods": (rods, 120),
    "slanting rods": (slanting_rods, 40),
    "rungs": (rungs, 40),
    "funnel": (funnel, 40),
}


def held(ct, truth, distance, grey):
    """The CT with the holder in it, and the true labels without what the holder has displaced."""
    margins = np.array([(20, 20), (45, 45), (0, 0)])
    labels = np.pad(truth.on_grid_of(ct), margins)
    grid = Volume(labels, ct.spacing_mm, ct.position_mm(-margins[:, 0]))
    body_mm = grid.position_mm(indices_of(labels > 0)[::101])
    origin_mm = body_mm.mean(axis=0)
    for origin_mm[1] in body_mm[:, 1].min() + np.arange(-8, 2.1, 0.2):
        if np.sum(distance(*(body_mm - origin_mm).T) < 0) * 101 * ct.voxel_mm3 > PRESSED_MM3:
            break
    axes = np.ix_(*map(np.linspace, *(grid.bounds_mm - origin_mm), labels.shape))
    share = ndtr(-distance(*(axis.astype(np.float32) for axis in axes)) / 0.12)
    body = largest_part((labels > 0) & (share < 0.5))
    noise = 30 * np.random.default_rng(0).standard_normal(labels.shape, np.float32)
    values = np.where(grown(body, 2), np.pad(ct.values, margins), noise - 1000)
    return grid.holding(values + share * (noise + grey - values)), grid.holding(labels * body)
