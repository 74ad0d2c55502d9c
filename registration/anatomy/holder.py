"""Beds, troughs, tubes, rods and cones: whatever holds the subject, of any shape or grey value.

No grey value tells plastic from skin. But a holder reaches far from trunk and skeleton, and meets
the skin in a crease. So its surface is followed from where it runs free up to the creases, and
behind that surface a wall is taken away, as thick as the holder is nearby.
"""

from itertools import product

import numpy as np
from scipy import ndimage

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.filters import (
    Parts,
    blurred,
    box_round,
    distance_mm,
    grown,
    halved,
    indices_of,
    largest_part,
    opened,
    parts_at,
    repeated,
    shrunk,
)
from fmtct.registration.anatomy.rods import find_rods
from fmtct.registration.anatomy.walls import in_line, walls

CORE_SHARE, MAX_CORE_MM = 0.6, 6.5  # the trunk is what holds a ball this large, of its largest
FLESH_CELLS = 10  # round a bone, or past the trunk's balls
BELLY_MM = 8.0  # no ball of the trunk has its centre further from a bone
MIN_PART_MM3 = 20.0
# How long a piece must be to be a holder's: if it is thin, and if it is as thick as a tumour.
THIN_PART_MM, THICK_PART_MM = 14.0, 30.0
THICK_CELLS = 5  # the radius of a ball that fits in what is thick
# The share of matter round a point just off the surface: 0.16 over a plane, 0.5 in a corner.
CREASES, RIDGE = (0.33, 0.27, 0.22), 0.14
MIN_FREE = 0.02  # of a surface. Fewer free cells are a holder's blur on the skin
OFF_SURFACE_MM = 0.8
# A surface is skin if it has more than these shares of all the surface over bones, or the trunk.
MAX_ON_BONE, MAX_ON_TRUNK = 0.3, 0.65
# The greatest share of matter in air, in a gap too narrow to resolve, and in a sliver of bed.
EMPTY, GAP, GRAZED_BED = 0.2, 0.66, 0.85


def find_holder(
    matter: Volume, solid: np.ndarray, seen: np.ndarray, bone: np.ndarray, dense: np.ndarray
) -> np.ndarray:
    """A mask of the holder where it touches a subject. All the arrays share a grid of 0.4 mm.

    Args:
        matter: How much of each cell is not air.
        solid: Where there is matter, with its cavities filled.
        seen: False in padding.
        bone: The skeleton, if there is one.
        dense: Matter that by its grey value is not flesh, and is not bone either.
    """
    own = (trunk := _trunk(matter, solid, bone)) | bone
    solid = parts_at(solid, own)
    for _ in range(FLESH_CELLS):
        own = grown(own) & solid
    free = _long_pieces(solid & (dense | ~own), solid & ~dense, matter.spacing_mm)
    if free.any() or bone.any():
        box = box_round(own, 15)
        masks = solid[box], seen[box], bone[box], trunk[box], free[box]
        free[box] |= _near_subject(matter.part(box), *masks)
    return free if seen.all() else free | _grazed(matter.values, seen)


def _grazed(matter: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Where a round field of view grazes the bed, it shows only as a dim band from the air."""
    unseen = ~seen
    for axis, end in product(range(3), (0, -1)):
        face = np.moveaxis(unseen, axis, 0)[end]
        face |= face.mean() > 0.5  # here the field of view just touches the grid's edge
    air, rim = matter < EMPTY, seen & grown(unseen, 4)
    gap = parts_at(rim & (matter < GAP), air) & ~grown(air, 2)
    return grown(gap, 5) & rim & (matter < GRAZED_BED) & ~grown(air)


def _trunk(grid: Volume, solid: np.ndarray, bone: np.ndarray) -> np.ndarray:
    """What large balls can fill, near the skeleton if there is one."""
    spacing_mm = 2 * grid.spacing_mm
    depth_mm = distance_mm(np.pad(~halved(solid), 1, constant_values=True), spacing_mm)
    depth_mm = depth_mm[1:-1, 1:-1, 1:-1]
    if bone.any():
        depth_mm *= grown(halved(grown(bone)), round(BELLY_MM / spacing_mm.mean()))
    radius_mm = min(CORE_SHARE * depth_mm.max(), MAX_CORE_MM)
    core = depth_mm >= radius_mm
    core = core if bone.any() else largest_part(core)
    balls = distance_mm(core, spacing_mm) < radius_mm + spacing_mm.max()
    return solid & repeated(balls, solid.shape)


def _long_pieces(rest: np.ndarray, solid: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """The pieces of the `rest` of the `solid` that are too long to be a tumour or a haunch."""
    if np.count_nonzero(rest) * spacing_mm.prod() < MIN_PART_MM3:
        return np.zeros_like(rest)
    pieces = Parts(rest)
    thick = pieces.count(opened(solid, THICK_CELLS)) > pieces.sizes / 3
    long = pieces.lengths_mm(spacing_mm) > np.where(thick, THICK_PART_MM, THIN_PART_MM)
    return pieces.mask(long & (pieces.sizes * spacing_mm.prod() > MIN_PART_MM3))


def _near_subject(
    matter: Volume,
    solid: np.ndarray,
    seen: np.ndarray,
    bone: np.ndarray,
    trunk: np.ndarray,
    free: np.ndarray,
) -> np.ndarray:
    """The holder where it is not `free`: behind the surface that leads on from there, and rods."""
    cells = indices_of(solid & grown(~solid & seen))
    feet_mm, inward = _on_surface(matter.holding(np.where(shrunk(solid), 1, matter.values)), cells)
    crowd = matter.holding(blurred(solid | (~seen & grown(solid, 4)), 2.0))
    crowding = crowd.sample(feet_mm - OFF_SURFACE_MM * inward)
    grid, holder = matter.holding(solid), np.zeros_like(solid)
    if free.any():
        on_holder, doubtful = _followed(cells, crowding, free, grown(bone, 3), trunk)
        if doubtful.any():  # the rest stays: plastic in the body harms less than a slice off it
            on_holder |= in_line(feet_mm, inward, on_holder, doubtful)
        surface = np.zeros_like(solid)
        surface[tuple(cells[on_holder].T)] = True
        holder = walls(grid, surface, feet_mm[on_holder], inward[on_holder], free, bone)
    if bone.any():  # a phantom's own edges may be straight
        ridge, known = crowding < RIDGE, free | holder
        holder |= find_rods(grid, cells[ridge], feet_mm[ridge], inward[ridge], known) & ~bone
    return holder


def _on_surface(matter: Volume, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest point of the half level to each cell, (n, 3), and the normal into the matter."""
    last, steps = np.subtract(matter.values.shape, 1), np.eye(3, dtype=int)
    smooth = blurred(matter.values, 1.0)
    ahead, behind = (np.clip(cells[:, None] + side * steps, 0, last).T for side in (1, -1))
    slopes = (smooth[tuple(ahead)] - smooth[tuple(behind)]).T
    inward = slopes / (np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-6)
    # A blurred edge rises from 0 to 1 over about 1.3 cells.
    depth_mm = (matter.values[tuple(cells.T)] - 0.5) * 1.3 * matter.spacing_mm.mean()
    return matter.position_mm(cells) - inward * depth_mm[:, None], inward


def _followed(
    cells: np.ndarray,
    crowding: np.ndarray,
    free: np.ndarray,
    over_bone: np.ndarray,
    trunk: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Which cells of the surface are joined to the free holder without a crease between.

    Where that leads on to the skin, fainter creases count too. The second mask is of the surface
    that even those do not part from the skin.
    """
    at = tuple(cells.T)
    on_holder = free[at]
    for crease in CREASES:
        smooth = np.zeros_like(free)
        smooth[at] = crowding < crease
        numbers = ndimage.label(smooth, np.ones((3, 3, 3)))[0][at]
        reached = np.bincount(numbers, free[at] & smooth[at]) > MIN_FREE * np.bincount(numbers)
        skin = np.bincount(numbers, over_bone[at]) > MAX_ON_BONE * over_bone[at].sum()
        skin |= np.bincount(numbers, trunk[at]) > MAX_ON_TRUNK * trunk[at].sum()
        on_holder |= (reached & ~skin)[numbers]
        if not (reached & skin).any():
            break
    return on_holder, (reached & skin)[numbers]
