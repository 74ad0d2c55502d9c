"""A voxel grid in the CT frame."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

SAMPLES_AT_ONCE = 2**14  # so that each step's arrays stay in the processor's cache
ROUNDING_VOXELS = 1e-6  # a centre on a box's face lies inside it


@dataclass(frozen=True)
class Volume:
    """A grid whose axes are the CT frame's own x, y and z (LPS).

    `values[i, j, k]` lies at `origin_mm + (i, j, k) * spacing_mm`.
    """

    values: np.ndarray
    spacing_mm: np.ndarray
    origin_mm: np.ndarray

    @property
    def bounds_mm(self) -> np.ndarray:
        """Centres of the first and the last voxel, (2, 3)."""
        return self.position_mm(np.array([(0, 0, 0), np.subtract(self.values.shape, 1)]))

    @property
    def voxel_mm3(self) -> float:
        return float(np.prod(self.spacing_mm))

    def holding(self, values: np.ndarray) -> "Volume":
        """Other values on the same grid."""
        return Volume(values, self.spacing_mm, self.origin_mm)

    def box(self, low_mm: np.ndarray, high_mm: np.ndarray) -> tuple[slice, ...]:
        """Slices of the voxels whose centres lie between two corners."""
        low, high = (np.array([low_mm, high_mm]) - self.origin_mm) / self.spacing_mm
        first, last = np.ceil(low - ROUNDING_VOXELS), np.floor(high + ROUNDING_VOXELS)
        return tuple(map(slice, *np.clip([first, last + 1], 0, self.values.shape).astype(int)))

    def part(self, box: tuple[slice, ...]) -> "Volume":
        """The voxels of a `box`, in their own place."""
        first = np.array([side.start for side in box])
        return Volume(self.values[box], self.spacing_mm, self.position_mm(first))

    def patch(self, centre_mm: np.ndarray, reach_mm: float) -> tuple[tuple[slice, ...], np.ndarray]:
        """Slices of a cube round a point, and the positions of its voxels, (i, j, k, 3)."""
        box = self.box(centre_mm - reach_mm, centre_mm + reach_mm)
        return box, self.position_mm(np.moveaxis(np.mgrid[box], 0, -1))

    def on_grid_of(self, other: "Volume") -> np.ndarray:
        """The nearest value at each voxel of another volume, and 0 past the edge."""
        first = (other.origin_mm - self.origin_mm) / self.spacing_mm
        step = other.spacing_mm / self.spacing_mm
        along = [first[a] + step[a] * np.arange(other.values.shape[a]) for a in range(3)]
        nearest = np.ix_(*(np.rint(indices).astype(int) for indices in along))
        i, j, k = (nearest[axis].clip(0, self.values.shape[axis] - 1) for axis in range(3))
        return self.values[i, j, k] * ((i == nearest[0]) & (j == nearest[1]) & (k == nearest[2]))

    def position_mm(self, indices: np.ndarray) -> np.ndarray:
        """Of voxels (..., 3), whose indices need not be whole."""
        return self.origin_mm + indices * self.spacing_mm

    def sample(self, points_mm: np.ndarray, order: int = 1) -> np.ndarray:
        """Values at points, (..., 3): nearest for order 0, trilinear for 1. The edge goes on."""
        points, last = np.reshape(points_mm, (-1, 3)), np.subtract(self.values.shape, 1)[:, None]
        found = np.empty(len(points), self.values.dtype)
        for start in range(0, len(points), SAMPLES_AT_ONCE):
            some = slice(start, start + SAMPLES_AT_ONCE)
            indices = np.array(points[some].T, float, order="C")
            indices -= self.origin_mm[:, None]
            indices /= self.spacing_mm[:, None]
            if order:
                ndimage.map_coordinates(self.values, indices, found[some], order, mode="nearest")
            else:
                nearest = np.fmin(np.fmax(indices + 0.5, 0), last).astype(np.intp)
                found[some] = self.values[tuple(nearest)]
        return found.reshape(np.shape(points_mm)[:-1])
