"""Tetrahedral meshes."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse

from fmtct.reconstruction.mesh.interpolation import sparse_rows

CORNER_PAIRS = np.array(list(combinations(range(4), 2)))
CUT_COSINE = 0.99  # the normal of a cut lies within 8° of an axis
# Four points that integrate quadratics exactly over a tetrahedron.
_SAMPLES = 0.1381966 + 0.4472136 * np.eye(4)
_FACES = np.array(list(combinations(range(4), 3)))


@dataclass(frozen=True)
class Mesh:
    """Linear tetrahedra. Each may hold several tissues, so organs need no surfaces."""

    nodes_mm: np.ndarray  # (nodes, 3)
    tetrahedra: np.ndarray  # (elements, 4), counted from 0
    tissue_fractions: np.ndarray  # (elements, tissues), rows sum to 1

    @cached_property
    def element_volumes_mm3(self) -> np.ndarray:
        return np.abs(signed_volumes_mm3(self.nodes_mm, self.tetrahedra))

    @cached_property
    def node_volumes_mm3(self) -> np.ndarray:
        """Each node's share of the body."""
        return self.share_out(self.tetrahedra, self.element_volumes_mm3)

    @cached_property
    def node_fractions(self) -> np.ndarray:
        """Tissue fractions of each node's share, (nodes, tissues)."""
        return self._node_means @ self.tissue_fractions

    @cached_property
    def fraction_gradients(self) -> np.ndarray:
        """Of `node_fractions` in 1/mm, (nodes, tissues, 3): least squares along the edges."""
        slopes = [along @ self.node_fractions for along in self._gradient]
        return np.stack(slopes, axis=-1)

    @cached_property
    def _node_means(self) -> sparse.csr_array:
        """From values in the elements to their means round each node."""
        shares = self.element_volumes_mm3[:, None] / 4 / self.node_volumes_mm3[self.tetrahedra]
        return sparse_rows(shares, self.tetrahedra, len(self.nodes_mm)).T

    @cached_property
    def _gradient(self) -> list[sparse.csr_array]:
        """For each axis, the matrix from nodal values to their slopes: (Σ e·eᵀ)⁻¹ Σ e·Δvalue."""
        start, end = np.concatenate([self.edges, self.edges[:, ::-1]]).T
        steps_mm, nodes = self.nodes_mm[end] - self.nodes_mm[start], len(self.nodes_mm)
        sums = sparse.csr_array((np.ones(len(start)), (start, np.arange(len(start)))))
        products = (steps_mm[:, :, None] * steps_mm[:, None]).reshape(-1, 9)
        moments = (sums @ products).reshape(-1, 3, 3)
        inverses = np.linalg.inv(moments + 0.05 * self.spacing_mm**2 * np.eye(3))
        weights = np.vecdot(inverses[start], steps_mm[:, None])
        ahead = [sparse.csr_array((each, (start, end)), (nodes, nodes)) for each in weights.T]
        return [matrix - sparse.diags_array(matrix.sum(axis=1)) for matrix in ahead]

    @cached_property
    def samples_mm(self) -> np.ndarray:
        """The points (4, elements, 3) at which the elements' tissues are looked up."""
        return np.tensordot(_SAMPLES, self.nodes_mm[self.tetrahedra.T], 1)

    def filled(self, rows: np.ndarray, tissues: int) -> "Mesh":
        """The same elements, with the tissues that `rows` has at `samples_mm`.

        What has been worked out of their geometry is kept.
        """
        elements = np.arange(rows.shape[1])
        fractions = np.zeros((len(elements), tissues), np.float32)
        for sample in rows:
            fractions[elements, sample] += 1 / len(rows)
        mesh = replace(self, tissue_fractions=fractions)
        of_tissues = {"tissue_fractions", "node_fractions", "fraction_gradients"}
        vars(mesh).update({key: vars(self)[key] for key in vars(self).keys() - of_tissues})
        return mesh

    @cached_property
    def spacing_mm(self) -> float:
        """Edge of the cube that a usual inner node stands for."""
        return float(np.cbrt(np.median(self.node_volumes_mm3)))

    @cached_property
    def edges(self) -> np.ndarray:
        """(edges, 2), the lower node first."""
        corners = np.sort(self.tetrahedra.astype(np.int64), axis=1)
        low, high = corners[:, CORNER_PAIRS].reshape(-1, 2).T
        keys = np.sort(low * len(self.nodes_mm) + high)
        return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(self.nodes_mm)))

    @cached_property
    def surface(self) -> np.ndarray:
        """The triangles that belong to one element only, (triangles, 3)."""
        faces = np.sort(self.tetrahedra.astype(np.int64), axis=1)[:, _FACES].reshape(-1, 3)
        keys = np.asarray(np.ravel_multi_index(tuple(faces.T), (len(self.nodes_mm),) * 3))
        order = np.argsort(keys)
        differs = np.diff(keys[order], prepend=-1, append=-1) != 0
        return faces[order[differs[:-1] & differs[1:]]]

    @cached_property
    def surface_vectors_mm2(self) -> np.ndarray:
        """Each surface triangle's area times its normal, which may point in or out."""
        a, b, c = np.moveaxis(self.nodes_mm[self.surface], 1, 0)
        return np.cross(b - a, c - a) / 2

    @property
    def square_to_an_axis(self) -> np.ndarray:
        """For each surface triangle, whether it lies as a cut through the body would."""
        vectors = self.surface_vectors_mm2
        return np.abs(vectors).max(axis=1) > CUT_COSINE * np.linalg.norm(vectors, axis=1)

    def share_out(self, cells: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Split each cell's amount evenly among its nodes, and total it for each node."""
        corners = cells.shape[1]
        return np.bincount(cells.ravel(), np.repeat(amounts / corners, corners), len(self.nodes_mm))


def signed_volumes_mm3(nodes_mm: np.ndarray, tetrahedra: np.ndarray) -> np.ndarray:
    a, b, c, d = nodes_mm[tetrahedra.T]
    return np.einsum("ij,ij->i", np.cross(b - a, c - a), d - a) / 6
