"""The trunk's own coordinates, from skin, spine, ribs and lungs.

They follow a bent or rolled animal, and a mirrored CT. A *place* is a triple of

- side: -1 on the right flank, 1 on the left;
- front: 0 in the spine, 1 on the belly;
- level: mm tailwards of the dome of the diaphragm, in an animal of the prior's proportions.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from fmtct.core.volume import Volume
from fmtct.registration.anatomy.filters import (
    blurred,
    distance_mm,
    grown,
    halved,
    indices_of,
    on_halved_grid,
)

CELL_MM = 0.8
LEVELS_MM = np.arange(-12, 32.1, CELL_MM)  # tailwards of the lungs' centre
ACROSS_MM = np.arange(-24, 24.1, CELL_MM)
BELLY_WALL_MM = 0.6
USUAL_GIRTH_MM = 8.8  # radius of a disc as large as the section through the diaphragm's dome
USUAL_LAST_RIB = 9.0  # the level at which the ribs end
KIDNEYS_LEVEL = 14.0
ORGAN_LEVELS = (-12.0, 27.0)  # between which there can be soft organs
HEART_FRONT = 0.55  # where the diaphragm's dome is measured
GIRTH_POWER = 0.6  # a fat animal has a wider girth but no longer organs, so only part of it counts
RIB_WEIGHT = 0.5  # how far the abdomen's organs follow the last ribs, against the diaphragm


@dataclass(frozen=True)
class Visible:
    """What a plain CT shows, on one grid of about 0.4 mm."""

    depth: Volume  # under the skin, in mm
    bone: np.ndarray
    lung: np.ndarray
    soft: np.ndarray  # neither of those, nor fat or gas

    def points_mm(self, mask: np.ndarray) -> np.ndarray:
        return self.depth.position_mm(indices_of(mask))

    @cached_property
    def in_cavity_mm(self) -> np.ndarray:
        """The depth within the body cavity. It begins at the bones nearby, or else in the belly."""
        faint = 0.004  # the density of bone at which the two count alike
        at_bone_mm = blurred(self.bone * self.depth.values, 3.0)
        wall_mm = (at_bone_mm + faint * BELLY_WALL_MM) / (blurred(self.bone, 3.0) + faint)
        return self.depth.values - wall_mm


@dataclass(frozen=True)
class Frame:
    """Turns points of the CT into places, and back. Its tables have a row for each of LEVELS_MM."""

    centre_mm: np.ndarray  # of the lungs
    axes: np.ndarray  # rows: two across the body, and tailwards
    spine_mm: np.ndarray  # (levels, 2), across the body
    ventral: np.ndarray  # (levels, 2), unit
    extents_mm: np.ndarray  # (levels, 3): from the spine to either flank, and to the belly
    dome: np.ndarray  # the diaphragm's level, as a quadric in side and front
    dome_mm: float = 0.0  # its level under the heart
    size: float = 1.0  # of the animal, against the prior's
    abdomen: float = 1.0  # the same, for lengths tailwards of the dome
    left: float = 1.0  # -1 where the axes are left-handed

    def place(self, points_mm: np.ndarray) -> np.ndarray:
        """The places, (n, 3), of points in the CT frame."""
        local = (points_mm - self.centre_mm) @ self.axes.T
        x, y, ventral_x, ventral_y, low, high, belly = self._section(local[:, 2])
        x, y, below_mm = local[:, 0] - x, local[:, 1] - y, local[:, 2] - self.dome_mm
        side = (2 * (x * ventral_y - y * ventral_x) - low - high) / (high - low)
        front = (x * ventral_x + y * ventral_y) / belly
        return np.column_stack([self.left * side, front, below_mm / self._scale(below_mm)])

    def position_mm(self, places: np.ndarray) -> np.ndarray:
        """The inverse of `place`."""
        level = self._level_mm(places)
        x, y, ventral_x, ventral_y, low, high, belly = self._section(level)
        side = (self.left * places[:, 0] * (high - low) + low + high) / 2
        front = places[:, 1] * belly
        x, y = x + side * ventral_y + front * ventral_x, y - side * ventral_x + front * ventral_y
        return np.column_stack([x, y, level]) @ self.axes + self.centre_mm

    def basis(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The position of one place, and unit columns, (3, 3), along which its numbers rise."""
        steps = np.diag([0.1, 0.1, 3.0])
        directions = (self.position_mm(place + steps) - self.position_mm(place - steps)).T
        return self.position_mm(place[None])[0], directions / np.linalg.norm(directions, axis=0)

    def under_diaphragm_mm(self, places: np.ndarray) -> np.ndarray:
        return self._level_mm(places) - _dome_terms(places * (self.left, 1, 1)) @ self.dome

    def trunk(self, depth: Volume) -> np.ndarray:
        """A mask of the body between the levels where there can be soft organs."""
        cells = depth.values > 0
        along_mm = (depth.position_mm(indices_of(cells)) - self.centre_mm) @ self.axes[2]
        low, high = self._level_mm(np.outer(ORGAN_LEVELS, (0, 0, 1)))
        cells[cells] = (along_mm > low) & (along_mm < high)
        return cells

    def _scale(self, levels: np.ndarray) -> np.ndarray:
        return np.where(levels > 0, self.abdomen, self.size)

    def _level_mm(self, places: np.ndarray) -> np.ndarray:
        return places[:, 2] * self._scale(places[:, 2]) + self.dome_mm

    def _section(self, levels_mm: np.ndarray) -> list[np.ndarray]:
        tables = np.column_stack([self.spine_mm, self.ventral, self.extents_mm]).T
        return [np.interp(levels_mm, LEVELS_MM, table) for table in tables]


def find_frame(visible: Visible, reverse: bool = False) -> Frame:
    """The frame of a trunk that shows bone and lung. Its left and right may be swapped.

    `reverse` turns it head to tail, against the evidence.
    """
    lungs = visible.points_mm(visible.lung)
    centre = lungs.mean(axis=0)
    axes = _axes(visible, centre) * (-1 if reverse else 1)
    bones = visible.points_mm(visible.bone)
    body = (visible.points_mm(visible.depth.values > 0) - centre) @ axes.T
    frame = Frame(centre, axes, *_sections(body, (bones - centre) @ axes.T), dome=np.zeros(5))
    dome = _dome(frame.place(lungs))
    dome_mm = float(_dome_terms(np.array([[0, HEART_FRONT]]))[0] @ dome)
    area_mm2 = np.sum(np.abs(body[:, 2] - dome_mm) < 2) * visible.depth.voxel_mm3 / 4
    size = float(np.clip(np.sqrt(area_mm2 / np.pi) / USUAL_GIRTH_MM, 0.6, 1.6) ** GIRTH_POWER)
    frame = replace(frame, dome=dome, dome_mm=dome_mm, size=size, abdomen=size)
    shift = RIB_WEIGHT * (_last_rib(frame.place(bones)) - USUAL_LAST_RIB)
    return replace(frame, abdomen=size * (1 + shift / KIDNEYS_LEVEL))


def _last_rib(bone_places: np.ndarray) -> float:
    """The level at which bone on the flanks ends, within the range that a mouse can have."""
    side, front, level = bone_places.T
    on_flank = level[(np.abs(side) > 0.45) & (front < 0.6)]
    counts, edges = np.histogram(on_flank, np.arange(3.0, 14.5))
    # Noise leaves specks of bone, but far fewer to the mm than ribs do beside the lungs.
    specks = 0.02 * np.count_nonzero(np.abs(on_flank + 1) < 2)
    gaps = np.flatnonzero(np.convolve(counts, (1, 1), "valid") <= specks)
    return float(edges[gaps[0]] if len(gaps) else edges[-2])


def _axes(visible: Visible, centre_mm: np.ndarray) -> np.ndarray:
    """Two directions across the body, and the tailward one, as rows.

    The body runs along the direction that its skin's normals avoid. The tail is on the side of the
    abdomen, which is the only place near the lungs with much room between bones.
    """
    depth = on_halved_grid(visible.depth, halved(visible.depth.values))
    offsets = depth.position_mm(np.moveaxis(np.indices(depth.values.shape), 0, -1)) - centre_mm
    hard = halved(grown(visible.bone | visible.lung))
    room = np.minimum(distance_mm(hard, depth.spacing_mm), depth.values)
    weights = np.maximum(room, 0) ** 4 * np.exp(-(offsets**2).sum(axis=-1) / (2 * 4.5**2))
    abdomen = np.tensordot(weights, offsets, 3) / weights.sum()
    near = (np.abs(depth.values - 1) < 1) & (np.linalg.norm(offsets - abdomen, axis=-1) < 20)
    slopes = np.gradient(depth.values, *depth.spacing_mm)
    normals = np.stack([slope[near] for slope in slopes], axis=-1)
    along, *across = np.linalg.eigh(normals.T @ normals)[1].T
    return np.array([*across, along * np.sign(along @ abdomen)])


def _sections(
    body_mm: np.ndarray, bone_mm: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The spine, the ventral direction and the extents at each level, from points on the axes."""
    body, bone = _counts(body_mm), _counts(bone_mm)
    areas = body.sum(axis=(1, 2))
    whole = np.flatnonzero(areas > 0.3 * areas.max())
    plane = np.stack(np.meshgrid(ACROSS_MM, ACROSS_MM, indexing="ij"), axis=-1)
    middle = np.tensordot(body[whole], plane, 2) / areas[whole, None]
    density = ndimage.gaussian_filter(bone[whole], (2, 1.3, 1.3))
    spine = []
    for section, (i, j) in zip(density, _brightest_path(np.sqrt(density)), strict=True):
        weights = section**2 * np.exp(-((plane - plane[i, j]) ** 2).sum(axis=-1) / 8) + 1e-12
        spine.append(np.tensordot(weights, plane, 2) / weights.sum())
    spine_mm = ndimage.gaussian_filter1d(spine, 2, axis=0, mode="nearest")
    ventral = ndimage.gaussian_filter1d(middle - spine_mm, 8, axis=0, mode="nearest")
    ventral /= np.linalg.norm(ventral, axis=1, keepdims=True)
    extents = []
    for section, origin, (x, y) in zip(body[whole], spine_mm, ventral, strict=True):
        # An ellipse's radii from its moments, which hardly notice a limb or a fold of skin.
        local = (plane - origin) @ np.array([[y, x], [-x, y]])
        mean = np.tensordot(section, local, 2) / section.sum()
        radii = 2 * np.sqrt(np.tensordot(section, (local - mean) ** 2, 2) / section.sum())
        extents.append([mean[0] - radii[0], *(mean + radii)])
    nearest = np.abs(np.arange(len(LEVELS_MM))[:, None] - whole).argmin(axis=1)
    extents_mm = ndimage.gaussian_filter1d(extents, 2, axis=0, mode="nearest")
    return spine_mm[nearest], ventral[nearest], extents_mm[nearest]


def _counts(points_mm: np.ndarray) -> np.ndarray:
    """How many points lie in each cell: (levels, across, across)."""
    shape = (len(LEVELS_MM), len(ACROSS_MM), len(ACROSS_MM))
    first_mm = LEVELS_MM[0], ACROSS_MM[0], ACROSS_MM[0]
    cells = np.rint((points_mm[:, [2, 0, 1]] - first_mm) / CELL_MM).astype(int)
    cells = cells[((cells >= 0) & (cells < shape)).all(axis=1)]
    counts = np.bincount(np.ravel_multi_index(cells.T, shape), minlength=np.prod(shape))
    return blurred(counts.reshape(shape), 0.5)


def _brightest_path(sections: np.ndarray) -> list[tuple[int, int]]:
    """One cell of each section, each next to the last, with the greatest sum."""
    best = sections.copy()
    for level in range(1, len(best)):
        best[level] += ndimage.maximum_filter(best[level - 1], 3)
    path, allowed = [], np.ones(best.shape[1:], bool)
    for totals in best[::-1]:
        i, j = divmod(int(np.where(allowed, totals, -1).argmax()), len(ACROSS_MM))
        allowed[:] = False
        allowed[max(i - 1, 0) : i + 2, max(j - 1, 0) : j + 2] = True
        path.append((i, j))
    return path[::-1]


def _dome(lung_places: np.ndarray) -> np.ndarray:
    """A quadric through the lungs' tailward face, but for where the heart comes between."""
    # The face is the last point in each column of lung, a fourteenth wide in side and front.
    _, column = np.unique(np.rint(lung_places[:, :2] * 14) @ (1, 1000), return_inverse=True)
    order = np.lexsort((lung_places[:, 2], column))
    face = lung_places[order[np.r_[np.diff(column[order]) > 0, True]]]
    terms, weights = _dome_terms(face), np.ones(len(face))
    ridge = np.diag([0, 0.02, 0.02, 0.02, 0.05])
    for _ in range(10):  # reweighted least squares: points short of the dome lose their weight
        normal = (terms.T * weights) @ terms + ridge
        dome = np.linalg.solve(normal, terms.T @ (weights * face[:, 2]))
        weights = 1 / (1 + (np.maximum(terms @ dome - face[:, 2], 0) / 0.5) ** 2)
    return dome


def _dome_terms(places: np.ndarray) -> np.ndarray:
    side, front = np.clip(places[:, 0], -0.9, 0.9), np.clip(places[:, 1], -0.1, 0.8) - 0.5
    return np.column_stack([np.ones_like(side), side, front, side**2, front**2])
