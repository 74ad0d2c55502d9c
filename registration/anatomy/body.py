"""Which voxels are the subject, or each of several animals."""

from dataclasses import dataclass

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.volume import Volume
from fmtct.registration.anatomy.checks import VOLUMES_MM3
from fmtct.registration.anatomy.filters import (
    Parts,
    distance_mm,
    doubled,
    grown,
    halved,
    indices_of,
    largest_part,
    near_edge,
    opened,
    parts_at,
    shrunk,
)
from fmtct.registration.anatomy.grey import AIR, Grey
from fmtct.registration.anatomy.holder import EMPTY, find_holder
from fmtct.registration.anatomy.levels import no_subject
from fmtct.registration.anatomy.lungs import find_chests
from fmtct.registration.anatomy.skeleton import MIN_SKELETON_MM3, bone_and_dense

MIN_BODY_MM3 = 100.0
MAX_CAVITY_MM3 = 1500.0  # of gas within the body
FOAM = 0.35  # foam and gauze hold a smaller share of matter than this
MAX_FLAP_MM3 = 60.0  # a thin piece larger than this is bedding, tape or tail
LEAST_ANIMAL, WHOLE_ANIMAL = 0.25, 0.8  # of the largest one's volume
NARROW = 0.7  # the widest bridge between two animals, as a share of their thickness
COLUMN_MM = 8.0  # animals this close in x stand above one another


@dataclass(frozen=True)
class Subjects:
    """What a CT holds. The masks are on its halved grid."""

    grey: Grey  # in the reading that showed them
    bodies: list[np.ndarray]  # rough, in order along +x and then +y
    holder: np.ndarray
    has_lungs: bool  # of a mouse's size, within ribs

    @property
    def centres_mm(self) -> np.ndarray:
        """Of the bodies, (n, 3)."""
        return _centres_mm(self.grey.coarse, self.bodies)


def find_subjects(grey: Grey, animals: bool) -> Subjects:
    """The one phantom, or every animal.

    A large holder may have set the grey scale. So if no lungs show, the histogram's other peaks
    are tried as soft tissue.
    """
    readings = []
    for level in (0, *grey.other_levels):
        try:
            reading = grey.levelled(AIR, level, halved(grey.seen)) if level else grey
            readings.append(_subjects(reading, animals))
        except InputError:
            continue
        if readings[-1].has_lungs or not animals:
            return readings[-1]
    if not readings:
        raise no_subject()
    return readings[0]


def occupancy(grey: np.ndarray, rough: np.ndarray, holder: np.ndarray) -> np.ndarray:
    """How much of each voxel is subject. The CT decides only near the rough outline.

    `rough` and `holder` are masks on the halved grid of `grey`.
    """
    # `zones` is 2 well inside the outline, 1 near it, and 0 beyond it or in the holder, and
    # share = clip(max(min(matter, 2 zones), 2 zones - 3), 0, 1), worked in place.
    reach = grown(rough) & ~holder
    zones = doubled(reach + shrunk(rough).astype(np.float32), grey.shape)
    share = grey / np.float32(-AIR)
    share += 1
    zones *= 2
    np.minimum(share, zones, out=share)
    zones -= 3
    return np.maximum(share, zones, out=share).clip(0, 1, out=share)


def _subjects(grey: Grey, animals: bool) -> Subjects:
    coarse, seen = grey.coarse, halved(grey.seen)
    matter = coarse.holding(np.clip(1 - coarse.values / np.float32(AIR), 0, 1))
    solid = _filled(matter, seen)
    bone = dense = np.zeros_like(solid)
    if animals:
        bone, dense = bone_and_dense(coarse, solid, seen)
    holder = find_holder(matter, solid, seen, bone, dense)
    if holder.any():
        solid = _filled(matter.holding(matter.values * ~holder), seen) & ~holder
    bulk = opened(np.pad(solid, 1), 3)[1:-1, 1:-1, 1:-1]
    if bulk.sum() * coarse.voxel_mm3 < MIN_BODY_MM3:
        raise no_subject()
    near = grown(bulk)
    flaps = Parts(solid & ~near)
    kept = flaps.sizes * coarse.voxel_mm3 < MAX_FLAP_MM3
    kept &= flaps.count(grown(holder)) == 0  # or it is what is left of a wall
    solid &= near | flaps.mask(kept)
    chests = find_chests(coarse, shrunk(solid, 2)) if animals else []
    bodies = _bodies(coarse, solid, seen, bone, chests)
    # On a dense holder's grey scale, all flesh is as dark as lung.
    has_lungs = any(chest.sum() * coarse.voxel_mm3 < VOLUMES_MM3["lung"][1] for chest in chests)
    return Subjects(grey, _in_order(coarse, bodies), holder, has_lungs)


def _filled(matter: Volume, seen: np.ndarray) -> np.ndarray:
    """What is solid, with lungs, windpipe and gas, even where the edge of the CT cuts them."""
    air = (matter.values < EMPTY) & seen
    spaces = Parts(opened(air))  # a narrow way in, such as the windpipe, is closed
    # Gas that the CT cuts lies on one face of the grid. The air outside runs from face to face.
    faces = [np.take(spaces.numbers, end, axis).ravel() for axis in range(3) for end in (0, -1)]
    touched = sum(np.bincount(face, minlength=len(spaces.sizes)) > 0 for face in faces)
    at_padding = spaces.count(grown(~seen)) > 0
    wide = spaces.sizes * matter.voxel_mm3 > MAX_CAVITY_MM3
    outside = spaces.mask((spaces.sizes > 0) & (wide | (touched > 1) | at_padding))
    # Foam is outside too, and so is narrow air between the skin and the CT's edge.
    gaps = opened(matter.values < FOAM) | (air & near_edge(seen, 3))
    outside = parts_at(outside | gaps, outside)
    thin = matter.values < 0.5
    for _ in range(3):
        outside = grown(outside) & thin
    return ~outside & seen


def _bodies(
    grid: Volume, solid: np.ndarray, seen: np.ndarray, bone: np.ndarray, chests: list[np.ndarray]
) -> list[np.ndarray]:
    """Each part that holds a skeleton, or with none the largest."""
    parts = Parts(solid)
    bony = np.flatnonzero(parts.count(bone & solid) * grid.voxel_mm3 > MIN_SKELETON_MM3)
    if not len(bony):
        return [largest_part(solid)]
    bodies = [one for number in bony for one in _parted(grid, parts.numbers == number, chests)]
    volumes = [np.count_nonzero(body) for body in bodies]
    # A box round one animal may cut a slice off its neighbour, which is mostly cut face.
    edge = near_edge(seen, 1)
    return [
        body
        for body, volume in zip(bodies, volumes, strict=True)
        if volume > LEAST_ANIMAL * max(volumes)
        and (volume > WHOLE_ANIMAL * max(volumes) or np.sum(body & edge) < volume ** (2 / 3))
    ]


def _parted(grid: Volume, part: np.ndarray, chests: list[np.ndarray]) -> list[np.ndarray]:
    """Animals that touch are parted where the bridge between their chests is narrowest."""
    within = [chest for chest in chests if (chest & part).any()]
    if len(within) < 2:
        return [part]
    from skimage.segmentation import watershed  # slow to import

    seeds = sum(number * chest for number, chest in enumerate(within, start=1))
    depth_mm = distance_mm(~part, grid.spacing_mm)
    owners = watershed(-depth_mm, seeds, mask=part)
    bodies = [owners == number + 1 for number in range(len(within))]
    bridge_mm = depth_mm[part & (grown(owners) > owners)].max()
    # A neck is nearly as thick as the head.
    return bodies if all(bridge_mm < NARROW * depth_mm[b].max() for b in bodies) else [part]


def _in_order(grid: Volume, bodies: list[np.ndarray]) -> list[np.ndarray]:
    x, y, z = _centres_mm(grid, bodies).T
    return [bodies[index] for index in np.lexsort((z, _columns(y), _columns(x)))]


def _columns(positions_mm: np.ndarray) -> np.ndarray:
    """Ranks, which positions that are nearly the same share."""
    ranked = np.sort(positions_mm)
    return np.searchsorted(ranked[1:][np.diff(ranked) > COLUMN_MM], positions_mm, side="right")


def _centres_mm(grid: Volume, bodies: list[np.ndarray]) -> np.ndarray:
    return np.array([grid.position_mm(2 * indices_of(halved(b)).mean(axis=0)) for b in bodies])
