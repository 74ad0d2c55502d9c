"""A procedural mouse from the neck to the rump. The CT shows only its middle 40 mm.

The numbers are its anatomy, in mm along the axes u, v and w of `trunk.py`.
"""

import numpy as np

from fmtct.configs.phantoms import Phantom, Tissue
from fmtct.core.loader import Vector
from fmtct.devices.simulated.randomness import random_field, random_stream, random_waves
from fmtct.devices.simulated.shapes import (
    SOFT_VOXEL_MM,
    Axes,
    Body,
    balls,
    blend,
    clip_to,
    coordinates,
    ellipsoid,
    on_rulers,
    resample,
    rulers,
    trimmed,
)
from fmtct.devices.simulated.skeleton import skeleton
from fmtct.devices.simulated.trunk import Posture, Tube, skin_and_cavity
from fmtct.registration.geometry.transforms import unit

GRID_MM = np.array([[-20.0, -17.0, -35.0], [20.0, 17.0, 35.0]])
FIELD_MM = np.array([[-17.6, -14.0, -20.0], [17.6, 14.0, 20.0]])
HALF_LENGTH_MM = 28.0
COVER_MM = 0.3  # the least soft tissue over a bone
RIB_CLEARANCE_MM = 0.45
SKIN_LAYER_MM = 0.4
FAT_DEPTH_MM = 1.4  # to which the fat under the skin reaches

Solids = dict[Tissue, np.ndarray]  # later ones cover earlier ones


def mouse_body(phantom: Phantom, seed: int) -> Body:
    axes, rng = rulers(GRID_MM, SOFT_VOXEL_MM), random_stream(seed, "anatomy")
    posture, (outline, cavity) = Posture.random(rng), skin_and_cavity(rng)
    at = posture.straightened(coordinates(axes))
    skin = on_rulers(_skin(at, outline, rng), axes)
    strayed = _strayed(at, phantom.organ_stray_mm, random_stream(seed, "stray"))
    solids = _organs(at, strayed, cavity, rng)
    if phantom.soft_tissues:
        soft = _soft_tissues(axes, at, skin.values, cavity, random_stream(seed, "soft tissues"))
        solids = soft | solids
    organs = [(tissue, trimmed(on_rulers(solid, axes))) for tissue, solid in solids.items()]
    bones = skeleton(cavity, rng)
    centres, radii = posture.to_ct(bones[:, :3]), bones[:, 3]
    covered = skin.sample(centres) < -radii - COVER_MM
    return Body(skin, [*organs, ("bone", balls(centres[covered], radii[covered]))], FIELD_MM)


def _lump(at: Axes, centre_mm: Vector, radii_mm: Vector, rng: np.random.Generator) -> np.ndarray:
    """An ellipsoid near its usual place and size."""
    centre = centre_mm + rng.uniform(-1, 1, 3) * (0.5, 0.5, 1)
    return ellipsoid(at, centre, radii_mm * rng.uniform(0.9, 1.1, 3))


def _skin(at: Axes, outline: Tube, rng: np.random.Generator) -> np.ndarray:
    skin = clip_to(outline.distance(at), np.abs(at[2]) - HALF_LENGTH_MM, 5)
    for side in (1, -1):
        upper_arm = _lump(at, (8.0 * side, -3.0, 17.5), (2.6, 3.2, 5.0), rng)
        thigh = _lump(at, (9.0 * side, -2.5, -22.0), (3.8, 5.0, 4.8), rng)
        skin = blend(blend(skin, upper_arm, 2.5), thigh, 2.5)
    skin += 0.5 * random_waves(at, 14, rng)
    # Blends and ripples spoil the distance, so near the skin it is divided by its own slope.
    slope = np.sqrt(sum(part**2 for part in np.gradient(skin, SOFT_VOXEL_MM)))
    return skin / np.where(np.abs(skin) < 3, np.clip(slope, 0.7, 1.4), 1)


def _strayed(at: Axes, stray_mm: float, rng: np.random.Generator) -> list[Axes]:
    """Coordinates for the stomach, each kidney and the liver's lower edge.

    Each moves its organ by a third of `stray_mm` to all of it, mostly along the body, and all
    share a ripple that spoils their ellipsoids.
    """
    if not stray_mm:
        return [at] * 4
    rippled = [axis + stray_mm / 3 * random_waves(at, 16, rng) for axis in at]
    shifts = unit(rng.normal(0, (0.6, 0.6, 1), (4, 3))) * stray_mm * rng.uniform(1 / 3, 1, (4, 1))
    return [[axis - by for axis, by in zip(rippled, row, strict=True)] for row in shifts.tolist()]


def _organs(at: Axes, strayed: list[Axes], cavity: Tube, rng: np.random.Generator) -> Solids:
    u, v, w = at
    inside = cavity.distance(at) + RIB_CLEARANCE_MM
    above_diaphragm = 0.8 * (w - rng.uniform(8.5, 10) + 0.045 * u**2 + 0.05 * (v + 2) ** 2)
    chest = clip_to(inside, 0.1 - above_diaphragm, 0.8)
    abdomen = clip_to(inside, 0.1 + above_diaphragm, 0.8)

    # The heart's apex points left, and to the sternum.
    leaning = [u + 0.3 * (w - 13), v - 0.2 * (w - 13), w]
    heart = clip_to(_lump(leaning, (0.6, -3.0, 12.8), (3.2, 3.0, 4.4), rng), chest, 0.8)
    mediastinum = blend(heart, ellipsoid(at, (0, -2.5, 18), (2.2, 4.5, 5)), 1.5)
    _, middle, half_depth = cavity.section(w)
    aorta = ellipsoid([u, v - middle - half_depth], (0, 0), (1.3, 2.2))
    lungs = clip_to(clip_to(chest, w - 18.5, 1), 0.15 - np.minimum(mediastinum, aorta), 0.8)

    # The last rib starts at w = 0. The stomach lies under it, and the kidneys beside the first
    # three lumbar vertebrae.
    stomach = clip_to(_lump(strayed[0], (5.3, 1.2, -0.5), (4.2, 3.2, 3.4), rng), abdomen, 1)
    right_kidney = _lump(strayed[1], (-5.2, 2.9, -5.5), (3.1, 2.7, 5.1), rng)
    left_kidney = _lump(strayed[2], (5.4, 2.9, -8.7), (3.1, 2.7, 5.1), rng)
    kidneys = clip_to(np.minimum(right_kidney, left_kidney), inside - 1, 1)
    # The liver reaches farthest on the right, and at the belly.
    u, v, w = strayed[3]
    lower_edge = rng.uniform(-3, -0.5) + 0.15 * u + 0.2 * v - w
    neighbours = np.minimum(np.minimum(stomach, kidneys), aorta)
    liver = clip_to(clip_to(abdomen, lower_edge, 2.5), 0.2 - neighbours, 1)
    return {"lung": lungs, "heart": heart, "liver": liver, "stomach": stomach, "kidney": kidneys}


def _soft_tissues(
    axes: Axes, at: Axes, skin: np.ndarray, cavity: Tube, rng: np.random.Generator
) -> Solids:
    """Pads of fat under the skin, and loops of gut with pockets of gas in the belly's fat."""

    def patches(grain_mm: float, threshold: float) -> np.ndarray:
        """Where a random field passes a threshold. Its slope is about 1 / `grain_mm`."""
        return grain_mm * (threshold - resample(random_field(GRID_MM, grain_mm, rng), axes))

    _, v, w = at
    belly = np.maximum(cavity.distance(at) + RIB_CLEARANCE_MM, np.abs(w + 10) - 14)
    pads = np.maximum(-FAT_DEPTH_MM - skin, patches(3.0, 0.2))
    fat = np.minimum(np.maximum(pads, skin), np.maximum(belly, w + 5 + patches(3.0, 0)))
    gut = np.maximum(np.maximum(belly, v - 3), patches(1.3, -0.5))
    gas = np.maximum(gut + 0.3, patches(1.0, 1.8))
    # The skin's layer goes on into the air, since voxels that the surface cuts are read whole.
    return {"fat": fat, "gut": gut, "gas": gas, "skin": -SKIN_LAYER_MM - skin}
