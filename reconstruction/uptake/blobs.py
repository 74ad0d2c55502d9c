"""Sources as blobs, uniform ellipsoids anywhere between the nodes, and their light."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fmtct.reconstruction.forward.system_matrix import SystemMatrix
from fmtct.reconstruction.mesh.interpolation import smooth_weights
from fmtct.reconstruction.mesh.tetrahedra import Mesh

if TYPE_CHECKING:  # solvers use blobs, and need no numba
    from fmtct.reconstruction.mesh.locating import Locator

NEIGHBOURS = 32  # on a lattice, they reach two spacings far

# The centre and an icosahedron integrate polynomials of degree 5 exactly over the unit ball.
_GOLDEN = (1 + np.sqrt(5)) / 2
_CORNERS = np.array(
    [np.roll([0, a, b * _GOLDEN], turn) for a in (-1, 1) for b in (-1, 1) for turn in range(3)]
)
_POINTS = np.vstack([np.zeros(3), _CORNERS * np.sqrt(5 / 7 / (1 + _GOLDEN**2))])
SHARES = np.array([0.16] + 12 * [0.07])
_CUBE = np.mgrid[-1:1:13j, -1:1:13j, -1:1:13j].reshape(3, -1).T
FILLING = _CUBE[np.linalg.norm(_CUBE, axis=1) <= 1]

# An orthonormal basis of the symmetric matrices with no trace: changes of shape that keep the
# volume.
_STRAINS = np.array(
    [np.diag([1, -1, 0]) / np.sqrt(2), np.diag([1, 1, -2]) / np.sqrt(6)]
    + [
        np.roll([[0, 1, 0], [1, 0, 0], [0, 0, 0]], (turn, turn), (0, 1)) / np.sqrt(2)
        for turn in range(3)
    ]
)


@dataclass(frozen=True)
class Blob:
    amount: float  # yield × volume
    # The centre in mm, the log of the radius in mm, then 5 strains unless it is a sphere.
    geometry: np.ndarray

    @classmethod
    def sphere(cls, amount: float, centre_mm: np.ndarray, radius_mm: float) -> "Blob":
        return cls(amount, np.append(centre_mm, np.log(radius_mm)))

    @property
    def centre_mm(self) -> np.ndarray:
        return self.geometry[:3]

    @property
    def radius_mm(self) -> float:
        """Of the sphere with the same volume."""
        return float(np.exp(self.geometry[3]))

    @property
    def is_sphere(self) -> bool:
        return len(self.geometry) == 4

    @property
    def stretch_mm(self) -> np.ndarray:
        """The symmetric matrix that takes the unit ball to the blob."""
        return _stretches(self.geometry[None])[0]

    def distance_mm(self, other: "Blob") -> float:
        return float(np.linalg.norm(self.centre_mm - other.centre_mm))

    def at(self, centre_mm: np.ndarray) -> "Blob":
        return replace(self, geometry=np.append(centre_mm, self.geometry[3:]))

    def free_in_shape(self) -> "Blob":
        return replace(self, geometry=np.pad(self.geometry, (0, 9 - len(self.geometry))))


def sample_points(geometries: np.ndarray) -> np.ndarray:
    """For geometries (k, 4 or 9), the quadrature points (k, 13, 3), whose weights are `SHARES`."""
    return geometries[:, None, :3] + _POINTS @ _stretches(geometries)


def _stretches(geometries: np.ndarray) -> np.ndarray:
    strains = geometries[:, 4:]
    logs, axes = np.linalg.eigh(np.tensordot(strains, _STRAINS[: strains.shape[1]], 1))
    return axes * np.exp(logs + geometries[:, 3:4])[:, None] @ axes.mT


class BlobLight:
    """The system matrix between the nodes. Fields fall exponentially: logs are interpolated."""

    def __init__(self, matrix: SystemMatrix, mesh: Mesh, locator: "Locator") -> None:
        self.matrix, self.mesh = matrix, mesh
        self._tree = locator.tree

    def _fields(self, points_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both fields, (k, n, views or patches), at k near copies of n points, (k, n, 3)."""
        distances_mm, near = self._tree.query(points_mm[0], min(NEIGHBOURS, self._tree.n))
        spacings_mm = distances_mm[:, -1, None, None] / 2
        offsets = (self.mesh.nodes_mm[near] - points_mm[:, :, None]) / spacings_mm
        weights = smooth_weights(offsets.reshape(-1, *offsets.shape[2:]))
        weights = weights.reshape(offsets.shape[:3]).swapaxes(0, 1)
        nodes, where = np.unique(near, return_inverse=True)

        def between(fields: np.ndarray) -> np.ndarray:
            local = fields[nodes].astype(float)
            highest = local.max(axis=0, initial=1e-30)
            logs = np.log(np.maximum(local, 1e-6 * highest))
            return np.exp(np.minimum(weights @ logs[where], np.log(10 * highest))).swapaxes(0, 1)

        return between(self.matrix.lasers), between(self.matrix.patches)

    def signals(self, geometries: np.ndarray) -> np.ndarray:
        """The readings (readings, k) of a unit amount, in k geometries near the first."""
        lasers, patches = self._fields(sample_points(geometries))
        flux = (lasers * SHARES[:, None]).mT @ patches
        readings = self.matrix.readings
        return (flux[:, readings.view, readings.patch] * self.matrix.gains).T

    def nodal_amounts(self, blobs: list[Blob]) -> np.ndarray:
        """Each blob's amount, shared among the nodes that are nearest to its parts."""
        amounts = np.zeros(len(self.mesh.nodes_mm))
        for blob in blobs:
            nodes = self._tree.query(blob.centre_mm + FILLING @ blob.stretch_mm)[1]
            np.add.at(amounts, nodes, blob.amount / len(FILLING))
        return amounts

    def each(self, blobs: list[Blob]) -> np.ndarray:
        """The readings (readings, blobs) of each blob."""
        columns = [blob.amount * self.signals(blob.geometry[None]) for blob in blobs]
        return np.hstack([np.zeros((len(self.matrix.gains), 0)), *columns])
