"""The diffusion equation, -∇·D∇Φ + μa·Φ = q, with Robin boundaries, on linear tetrahedra.

Absorption and the boundary term are lumped on the nodes. That keeps second order, and keeps fields
positive where they fall by many decades.
"""

import numpy as np
import skfem
from scipy import sparse
from skfem.models.poisson import laplace

from fmtct.reconstruction.forward.boundary import robin_factor
from fmtct.reconstruction.forward.slabs import SlabSolver, slab_order
from fmtct.reconstruction.inputs import Field
from fmtct.reconstruction.mesh.tetrahedra import CORNER_PAIRS, Mesh

ANISOTROPY = 0.8  # soft tissue lies between this and 0.95; at a given μs′ it matters little
# How fast light thins out along a trunk without being absorbed: about one over its radius.
SPREADING_PER_MM = 0.1


def diffusion_coefficient_mm(
    mua: np.ndarray, musp: np.ndarray, transport: bool = False
) -> np.ndarray:
    """The textbook 1 / 3(μa + μs′), or with `transport` what gives transport's rate of decay."""
    share = 1 - 0.8 * (musp + mua) / (musp * (1 + ANISOTROPY) + mua) if transport else 1
    return 1 / (3 * (musp + share * mua))


class Diffusion:
    """What depends on the mesh alone: new optics then cost a product and a factorisation.

    Surface triangles that lie under the skin, square to an axis, are cuts. There the body goes on:
    light leaves as it would into more of the same tissue. Without `skin_distance_mm`, all the
    surface is skin.
    """

    def __init__(
        self, mesh: Mesh, refractive_index: float, skin_distance_mm: Field | None = None
    ) -> None:
        self.mesh = mesh
        areas_mm2 = np.linalg.norm(mesh.surface_vectors_mm2, axis=1)
        cut = np.zeros(len(areas_mm2), bool)
        if skin_distance_mm is not None:
            depths_mm = -skin_distance_mm(mesh.nodes_mm[mesh.surface].mean(axis=1))
            cut = mesh.square_to_an_axis & (depths_mm > 0.3 * mesh.spacing_mm)
        self.skin_areas_mm2 = mesh.share_out(mesh.surface, areas_mm2 * ~cut)
        self.cut_areas_mm2 = mesh.share_out(mesh.surface, areas_mm2 * cut)
        self.flux_per_fluence = 1 / (2 * robin_factor(refractive_index))
        self._conductances, self._differences = _edge_network(mesh)
        links = sparse.csr_array(abs(self._differences.T) @ abs(self._differences))
        self._slabs = slab_order(links, mesh.nodes_mm)

    def stiffness(self, diffusion_mm: np.ndarray) -> sparse.csr_array:
        """The matrix of -∇·D∇, for D in each element."""
        conductances = sparse.diags_array(self._conductances @ diffusion_mm)
        return sparse.csr_array(self._differences.T @ conductances @ self._differences)

    def divergence(self, diffusion_mm: np.ndarray, fields: np.ndarray) -> np.ndarray:
        """`stiffness(diffusion_mm) @ fields`, without the matrix."""
        flows = (self._conductances @ diffusion_mm)[:, None] * (self._differences @ fields)
        return self._differences.T @ flows

    def losses_mm2(self, mua: np.ndarray, diffusion_mm: np.ndarray) -> np.ndarray:
        """Each node's loss at unit fluence: absorbed, through the skin, and through the cuts."""
        typical_mm = np.median(diffusion_mm)
        onward = np.sqrt(mua * typical_mm) + typical_mm * SPREADING_PER_MM
        absorbed = mua * self.mesh.node_volumes_mm3
        return absorbed + self.flux_per_fluence * self.skin_areas_mm2 + onward * self.cut_areas_mm2

    def solver(
        self, mua: np.ndarray, diffusion_mm: np.ndarray, dtype: type = np.float32
    ) -> SlabSolver:
        """From power on the nodes to fluence, for μa on the nodes and D in the elements."""
        losses = sparse.diags_array(self.losses_mm2(mua, diffusion_mm))
        return SlabSolver((self.stiffness(diffusion_mm) + losses).astype(dtype), *self._slabs)


def _edge_network(mesh: Mesh) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Conductances (edges, elements) for unit D, and the differences (edges, nodes) they take."""
    elements = skfem.MeshTet(*map(np.ascontiguousarray, (mesh.nodes_mm.T, mesh.tetrahedra.T)))
    # Gradients are constant, so one point is exact.
    centroid = (np.full((3, 1), 1 / 4), np.array([1 / 6]))
    basis = skfem.CellBasis(
        elements, skfem.ElementTetP1(), quadrature=centroid, disable_doflocs=True
    )
    local = laplace.elemental(basis).tolocal()
    first, second = CORNER_PAIRS.T
    conductances = -local[:, first, second]
    # On the lattice, the diagonals conduct nothing.
    element, pair = np.nonzero(np.abs(conductances) > 1e-9 * mesh.spacing_mm)
    ends = np.sort(basis.element_dofs[CORNER_PAIRS[pair].T, element], axis=0)
    nodes = len(mesh.nodes_mm)
    keys, edge = np.unique(ends[0].astype(np.int64) * nodes + ends[1], return_inverse=True)
    identity = sparse.eye_array(nodes, format="csr")
    entries = conductances[element, pair], (edge, element)
    differences = identity[keys // nodes] - identity[keys % nodes]
    return sparse.csr_array(entries, shape=(len(keys), len(local))), differences
