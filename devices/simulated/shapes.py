"""Solids as signed distances in mm, negative inside, and how they are painted on a grid."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from fmtct.configs.phantoms import Tissue
from fmtct.core.volume import Volume

Axes = Sequence[np.ndarray]
"""x, y and z: the three rulers of a grid, or arrays that broadcast together."""

SOFT_VOXEL_MM = 0.5
FINE_VOXEL_MM = 0.2  # for bones and beads
RIM_MM = 0.8  # how far outside a solid its distance is kept


@dataclass(frozen=True)
class Body:
    """Muscle within `skin`. Later organs cover earlier ones."""

    skin: Volume
    organs: Sequence[tuple[Tissue, Volume]]
    field_mm: np.ndarray  # the box that the CT shows, (2, 3)

    def painted(self, axes: Axes, values: Mapping[Tissue, float], edge_mm: float) -> np.ndarray:
        """Each tissue's value on a grid. They go on past the skin."""
        layers = [(solid, values[tissue]) for tissue, solid in self.organs]
        return paint(axes, values["muscle"], layers, edge_mm)


def rulers(box_mm: ArrayLike, voxel_mm: float) -> list[np.ndarray]:
    """The voxel centres of a grid that fills a box, (2, 3)."""
    low, high = np.asarray(box_mm, float)
    counts = np.rint((high - low) / voxel_mm).astype(int)
    return [low[axis] + (np.arange(counts[axis]) + 0.5) * voxel_mm for axis in range(3)]


def rulers_of(volume: Volume) -> list[np.ndarray]:
    grid = zip(volume.origin_mm, volume.spacing_mm, volume.values.shape, strict=True)
    return [start + step * np.arange(count) for start, step, count in grid]


def shape_of(axes: Axes) -> list[int]:
    return [len(axis) for axis in axes]


def on_rulers(values: np.ndarray, axes: Axes) -> Volume:
    first, second = (np.array([axis[n] for axis in axes]) for n in (0, 1))
    return Volume(values, second - first, first)


def voxel_centres(volume: Volume) -> np.ndarray:
    """(voxels, 3), in the order of the flattened values."""
    return volume.position_mm(np.indices(volume.values.shape).reshape(3, -1).T)


def coordinates(axes: Axes) -> Axes:
    return np.meshgrid(*(axis.astype(np.float32) for axis in axes), indexing="ij", sparse=True)


def ellipsoid(at: Axes, centre_mm: ArrayLike, radii_mm: ArrayLike) -> np.ndarray:
    """Exact for a sphere, or else to first order near the surface. Two axes give an ellipse.

    distance = k (k - 1) / |x / r²|, with k = |x / r|, for x from the centre and radii r
    """
    centre, radii = np.asarray(centre_mm, np.float32), np.asarray(radii_mm, np.float32)
    scaled = [(axis - middle) / r for axis, middle, r in zip(at, centre, radii, strict=True)]
    level = np.sqrt(sum(part**2 for part in scaled) + 1e-12)
    slope_squared = sum((part / r) ** 2 for part, r in zip(scaled, radii, strict=True))
    return level * (level - 1) / np.sqrt(slope_squared + 1e-12 / radii.min() ** 2)


def blend(a: np.ndarray, b: np.ndarray, fillet_mm: float) -> np.ndarray:
    """The union of two solids, with the crease between them filled."""
    return np.minimum(a, b) - np.maximum(fillet_mm - np.abs(a - b), 0) ** 2 / (4 * fillet_mm)


def clip_to(a: np.ndarray, b: np.ndarray, fillet_mm: float) -> np.ndarray:
    """What two solids share, with its edge rounded."""
    return -blend(-a, -b, fillet_mm)


def bead(centre_mm: ArrayLike, radii_mm: ArrayLike) -> Volume:
    reach = np.add(radii_mm, RIM_MM)
    axes = rulers([centre_mm - reach, centre_mm + reach], min(reach.min() / 12, FINE_VOXEL_MM))
    return on_rulers(ellipsoid(coordinates(axes), centre_mm, radii_mm), axes)


def lobed(centre_mm: ArrayLike, radius_mm: float, rng: np.random.Generator) -> Volume:
    """Four balls grown together, with the volume of one ball of this radius."""
    reach = 1.8 * radius_mm + RIM_MM
    axes = rulers([np.subtract(centre_mm, reach), np.add(centre_mm, reach)], FINE_VOXEL_MM)
    offsets = rng.standard_normal((4, 3))
    offsets -= offsets.mean(axis=0)
    offsets *= 0.7 * radius_mm / np.linalg.norm(offsets, axis=1).max()
    lobes = [
        ellipsoid(coordinates(axes), centre_mm + offset, [radius_mm * rng.uniform(0.55, 0.8)] * 3)
        for offset in offsets
    ]
    distance = reduce(partial(blend, fillet_mm=radius_mm / 5), lobes)
    filled = 4 / 3 * np.pi * radius_mm**3 / FINE_VOXEL_MM**3 / distance.size
    return on_rulers(distance - np.quantile(distance, filled), axes)


def balls(centres_mm: np.ndarray, radii_mm: np.ndarray) -> Volume:
    """The union of many small spheres: centres (n, 3), radii (n,)."""
    reach = radii_mm[:, None] + RIM_MM / 2
    lows, highs = centres_mm - reach, centres_mm + reach
    axes = rulers([lows.min(axis=0), highs.max(axis=0)], FINE_VOXEL_MM)
    distance = np.full(shape_of(axes), RIM_MM / 2, np.float32)
    for centre, radius, low, high in zip(centres_mm, radii_mm, lows, highs, strict=True):
        box = _window(axes, low, high)
        x, y, z = np.ix_(*(axes[n][box[n]] - centre[n] for n in range(3)))
        distance[box] = np.minimum(distance[box], np.sqrt(x**2 + y**2 + z**2) - radius)
    return on_rulers(distance, axes)


def trimmed(solid: Volume, rim_mm: float = RIM_MM) -> Volume:
    """Cut to the box that holds the solid and a rim."""
    [box] = ndimage.find_objects((solid.values < rim_mm).view(np.uint8))
    part = solid.part(box)
    return part.holding(np.ascontiguousarray(part.values))


def resample(volume: Volume, axes: Axes) -> np.ndarray:
    """Trilinear values on another grid. Past the edge, the edge goes on."""
    values = volume.values
    for axis in (2, 1, 0):
        last = values.shape[axis] - 1
        index = np.clip((axes[axis] - volume.origin_mm[axis]) / volume.spacing_mm[axis], 0, last)
        below = np.minimum(index.astype(int), last - 1)
        share = (index - below).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        values = values.take(below, axis) * (1 - share) + values.take(below + 1, axis) * share
    return values


def coverage(distance_mm: np.ndarray, edge_mm: float) -> np.ndarray:
    """1 inside and 0 outside, with a ramp `edge_mm` wide between them."""
    return np.clip(0.5 - distance_mm / edge_mm, 0, 1) if edge_mm else distance_mm < 0


def paint(
    axes: Axes, background: ArrayLike, layers: Iterable[tuple[Volume, float]], edge_mm: float
) -> np.ndarray:
    """Give each solid its value, in order."""
    canvas = np.full(shape_of(axes), background, np.float32)
    for solid, value in layers:
        box = _window(axes, *solid.bounds_mm)
        distance = resample(solid, [axis[span] for axis, span in zip(axes, box, strict=True)])
        canvas[box] += coverage(distance, edge_mm) * (value - canvas[box])
    return canvas


def _window(axes: Axes, low_mm: np.ndarray, high_mm: np.ndarray) -> tuple[slice, ...]:
    return tuple(slice(*axes[n].searchsorted((low_mm[n], high_mm[n]))) for n in range(3))
