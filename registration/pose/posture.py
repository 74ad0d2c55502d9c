"""How the body that the camera saw differs in shape from the body in the CT."""

from dataclasses import dataclass, field

import numpy as np

from fmtct.core.kernels import kernel
from fmtct.core.volume import Volume
from fmtct.registration.geometry.rays import Shifts, cell_of, in_voxels_of, trilinear, vector_at

INVERSION_STEPS = 7  # each shrinks the error by the strain, which is a few tenths at most


def _no_shifts() -> Volume:
    return Volume(np.zeros((2, 2, 2, 3)), np.ones(3), np.zeros(3))


@dataclass(frozen=True)
class Posture:
    """A smooth deformation within the CT's axes. The rigid pose applies after `to_seen`.

    shifts_mm   on a coarse grid, (i, j, k, 3): where each point of the CT was seen, less where it
                is in the CT. `returns_mm` undoes them, on the same grid in the seen body.
    rms_mm      the shifts' size over the body. It is 0 for a still subject.
    """

    shifts_mm: Volume = field(default_factory=_no_shifts)
    returns_mm: Volume = field(default_factory=_no_shifts)
    rms_mm: float = 0.0

    @classmethod
    def of_shifts(cls, shifts_mm: Volume, body_mm: np.ndarray) -> "Posture":
        """From the shifts alone. `body_mm`, (n, 3), are points spread through the body."""
        nodes = shifts_mm.position_mm(np.moveaxis(np.indices(shifts_mm.values.shape[:3]), 0, -1))
        returns = -shifts_mm.values
        for _ in range(INVERSION_STEPS):
            returns = -sample_vectors(shifts_mm, nodes + returns)
        rms_mm = np.sqrt((sample_vectors(shifts_mm, body_mm) ** 2).sum(1).mean())
        return cls(shifts_mm, shifts_mm.holding(returns), float(rms_mm))

    @property
    def is_rigid(self) -> bool:
        return not self.rms_mm

    def to_seen(self, points_mm: np.ndarray) -> np.ndarray:
        """Points of the CT, (..., 3), to their places in the seen body."""
        return points_mm if self.is_rigid else points_mm + sample_vectors(self.shifts_mm, points_mm)

    def to_ct(self, points_mm: np.ndarray) -> np.ndarray:
        """Points of the seen body, (..., 3), to their places in the CT."""
        if self.is_rigid:
            return points_mm
        return points_mm + sample_vectors(self.returns_mm, points_mm)

    def strain(self, body_mm: np.ndarray) -> tuple[float, float]:
        """The mean change of volume at CT points, (n, 3), and the RMS norm of Green's strain."""
        steps = body_mm[:, None] + np.eye(3) / 2
        stretches = self.to_seen(steps) - self.to_seen(steps - np.eye(3))
        green = (stretches @ stretches.mT - np.eye(3)) / 2
        swollen = np.linalg.det(stretches).mean() - 1
        return float(swollen), float(np.sqrt((green**2).sum((1, 2)).mean()))

    def seen_normals(self, seen_mm: np.ndarray, ct_normals: np.ndarray) -> np.ndarray:
        """Normals of a surface in the CT, (n, 3), as seen at these points. They are not unit."""
        if self.is_rigid:
            return ct_normals
        steps = seen_mm[:, None] + np.eye(3) / 2
        return np.vecdot(self.to_ct(steps) - self.to_ct(steps - np.eye(3)), ct_normals[:, None])

    def warped(self, volume: Volume) -> Volume:
        """A volume of the CT as it was seen, on the same grid. Only floats are interpolated."""
        if self.is_rigid:
            return volume
        values = np.ascontiguousarray(volume.values)
        seen = np.empty_like(values)
        _warp(values, in_voxels_of(self.returns_mm, volume), values.dtype.kind == "f", seen)
        return volume.holding(seen)


def sample_vectors(vectors: Volume, points_mm: np.ndarray) -> np.ndarray:
    """Trilinear values of a grid of vectors at points (..., 3). Past the edge, the edge goes on."""
    cells = np.ascontiguousarray((points_mm - vectors.origin_mm) / vectors.spacing_mm, float)
    _replace_by_vectors(np.ascontiguousarray(vectors.values, float), cells.reshape(-1, 3))
    return cells


@kernel()
def _replace_by_vectors(vectors: np.ndarray, cells: np.ndarray) -> None:
    for point in range(len(cells)):
        u, v, w = vector_at(vectors, cells[point, 0], cells[point, 1], cells[point, 2])
        cells[point, 0], cells[point, 1], cells[point, 2] = u, v, w


@kernel()
def _warp(values: np.ndarray, shifts: Shifts, interpolate: bool, seen: np.ndarray) -> None:
    """The shifts are interpolated in x and y once for each column of voxels."""
    returns, first_cell, cells_per_voxel = shifts
    column = np.empty((returns.shape[2], 3))
    for i in range(values.shape[0]):
        p0, p1, a = cell_of(first_cell[0] + i * cells_per_voxel[0], returns.shape[0])
        for j in range(values.shape[1]):
            q0, q1, b = cell_of(first_cell[1] + j * cells_per_voxel[1], returns.shape[1])
            for r in range(len(column)):
                for axis in range(3):
                    low = (1 - b) * returns[p0, q0, r, axis] + b * returns[p0, q1, r, axis]
                    high = (1 - b) * returns[p1, q0, r, axis] + b * returns[p1, q1, r, axis]
                    column[r, axis] = (1 - a) * low + a * high
            for k in range(values.shape[2]):
                r0, r1, c = cell_of(first_cell[2] + k * cells_per_voxel[2], len(column))
                x = i + (1 - c) * column[r0, 0] + c * column[r1, 0]
                y = j + (1 - c) * column[r0, 1] + c * column[r1, 1]
                z = k + (1 - c) * column[r0, 2] + c * column[r1, 2]
                if interpolate:
                    seen[i, j, k] = trilinear(values, x, y, z)
                else:
                    seen[i, j, k] = values[
                        min(max(int(x + 0.5), 0), values.shape[0] - 1),
                        min(max(int(y + 0.5), 0), values.shape[1] - 1),
                        min(max(int(z + 0.5), 0), values.shape[2] - 1),
                    ]
