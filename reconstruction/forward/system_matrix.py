"""The system matrix as its two factors: how each view lights a node, and each patch sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from fmtct.reconstruction.forward.readings import Readings
from fmtct.reconstruction.mesh.tetrahedra import Mesh
from fmtct.reconstruction.noise.whitening import Whitening
from fmtct.reconstruction.solvers.compress import FOCUSED_RANK, RANK, compress
from fmtct.reconstruction.solvers.system import System


def field_products(
    fields: np.ndarray,
    adjoints: np.ndarray,
    weights: np.ndarray | sparse.sparray,
    readings: Readings,
) -> np.ndarray:
    """Σₙ weights[n, k] · fields[n, view] · adjoints[n, patch], for each reading and each k.

    Each column of weights costs one dense product, over the nodes that it touches.
    """
    columns = sparse.csc_array(weights)
    scale = np.abs(columns.data).max(initial=1e-300)  # the products must fit single precision
    values = (columns.data / scale).astype(np.float32)
    pairs = readings.view * adjoints.shape[1] + readings.patch
    products = np.empty((columns.shape[1], len(pairs)), np.float32)
    for product, (start, stop) in zip(products, pairwise(columns.indptr), strict=True):
        nodes = columns.indices[start:stop]
        table = (fields[nodes] * values[start:stop, None]).T @ adjoints[nodes]
        table.take(pairs, out=product, mode="clip")
    products *= np.float32(scale)
    return products.T


@dataclass(frozen=True)
class SystemMatrix:
    """From amounts (yield × volume) at the nodes to readings.

    Entry (r, n) is `gains[r] * lasers[n, view[r]] * patches[n, patch[r]]`.
    """

    lasers: np.ndarray  # (nodes, views)
    patches: np.ndarray  # (nodes, patches)
    gains: np.ndarray  # (readings,)
    readings: Readings

    def at(self, nodes: np.ndarray) -> "SystemMatrix":
        """Some of the columns."""
        return replace(self, lasers=self.lasers[nodes], patches=self.patches[nodes])

    def pooled(self, pools: sparse.csr_array, volumes_mm3: np.ndarray) -> "SystemMatrix":
        """For amounts that are summed over pools of nodes, (pools, nodes), and even within each."""
        means = pools * volumes_mm3 / np.maximum(pools @ volumes_mm3, 1e-9)[:, None]
        means = sparse.csr_array(means, dtype=np.float32)
        return replace(self, lasers=means @ self.lasers, patches=means @ self.patches)

    def dense(self) -> np.ndarray:
        """(readings, nodes)."""
        view, patch = self.readings.view, self.readings.patch
        return (self.lasers[:, view] * self.patches[:, patch] * self.gains.astype("f4")).T

    def flux(self, amounts: np.ndarray) -> np.ndarray:
        """What amounts send through each patch in each view, (patches, views), before the gains."""
        return self.patches.T @ (self.lasers * amounts[:, None].astype(np.float32))

    def signals(self, amounts: np.ndarray | sparse.sparray) -> np.ndarray:
        """The readings (readings, k) of amounts (nodes, k)."""
        products = field_products(self.lasers, self.patches, amounts, self.readings)
        return products * self.gains[:, None].astype(np.float32)

    def correlate(self, weights: np.ndarray) -> np.ndarray:
        """The transpose's product with one weight for each reading."""
        seen = self.patches @ self._table(self.gains * weights)
        return np.einsum("nv,nv->n", self.lasers, seen, dtype=float)

    def column_norms(self, weights: np.ndarray) -> np.ndarray:
        """Each column's length, with its rows weighted."""
        # Squares of raw fields would leave the range of single precision.
        lasers, patches = (each.max(axis=0, initial=1e-30) for each in (self.lasers, self.patches))
        scales = self.gains * weights * lasers[self.readings.view] * patches[self.readings.patch]
        seen = (self.patches / patches) ** 2 @ self._table(scales**2)
        return np.sqrt(np.einsum("nv,nv->n", (self.lasers / lasers) ** 2, seen, dtype=float))

    def system(
        self,
        whitening: Whitening,
        data: np.ndarray,
        mesh: Mesh,
        seed: int = 0,
        focus_mm: Sequence[np.ndarray] = (),
    ) -> System:
        """The compressed problem for a solver, in nodal yield."""
        volumes_mm3 = mesh.node_volumes_mm3
        return compress(
            self.operator(whitening, volumes_mm3),
            whitening(data).astype(float),
            self.column_norms(whitening.weights) * volumes_mm3,
            nodes_mm=mesh.nodes_mm,
            volumes_mm3=volumes_mm3,
            edges=mesh.edges,
            focus_mm=focus_mm,
            rank=FOCUSED_RANK if focus_mm else RANK,
            seed=seed,
        )

    def operator(self, whitening: Whitening, volumes_mm3: np.ndarray) -> LinearOperator:
        """From nodal yield to whitened readings. The matrix exists one view at a time."""
        lit = self.lasers * volumes_mm3[:, None].astype(np.float32)

        def block(view: int, rows: slice, nodes: np.ndarray | slice) -> np.ndarray:
            columns = self.patches[nodes].take(self.readings.patch[rows], axis=1)
            columns *= lit[nodes, view, None]
            return columns

        def forward(yields: np.ndarray) -> np.ndarray:
            nodes = np.flatnonzero(yields.any(axis=1))
            used = yields[nodes].astype(np.float32)
            signals = np.vstack(
                [block(view, rows, nodes).T @ used for view, rows in self.readings.runs]
            )
            return whitening(self.gains[:, None] * signals)

        def backward(whitened: np.ndarray) -> np.ndarray:
            weights = (self.gains[:, None] * whitening.transposed(whitened)).astype(np.float32)
            total = np.zeros((len(lit), weights.shape[1]), np.float32)
            for view, rows in self.readings.runs:
                total += block(view, rows, slice(None)) @ weights[rows]
            return total

        shape = whitening.rows, len(lit)
        return LinearOperator(
            shape, lambda x: forward(x.reshape(-1, 1)), matmat=forward, rmatmat=backward, dtype="f4"
        )

    def _table(self, values: np.ndarray) -> np.ndarray:
        table = np.zeros((self.patches.shape[1], self.lasers.shape[1]), np.float32)
        table[self.readings.patch, self.readings.view] = values
        return table
