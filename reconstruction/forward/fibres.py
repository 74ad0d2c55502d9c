"""Light between fibres that touch the skin, by diffusion with known optics."""

from dataclasses import dataclass

import numpy as np

from fmtct.core.errors import InputError
from fmtct.reconstruction.forward.diffusion import Diffusion
from fmtct.reconstruction.forward.slabs import SlabSolver
from fmtct.reconstruction.mesh.locating import Locator
from fmtct.reconstruction.mesh.tetrahedra import Mesh

MAX_GAP_MM = 5.0  # between a fibre and the mesh


@dataclass(frozen=True)
class NodalOptics:
    """At one wavelength, on the nodes."""

    mua: np.ndarray
    diffusion_mm: np.ndarray

    @property
    def free_path_mm(self) -> np.ndarray:
        return 3 * self.diffusion_mm


def under_skin(mesh: Mesh, fibres_mm: np.ndarray, depths_mm: np.ndarray) -> np.ndarray:
    """Move each fibre, (fibres, 3), onto the surface and then inward by the nodal depth there."""
    centres_mm = mesh.nodes_mm[mesh.surface].mean(axis=1)
    moved = []
    for fibre_mm in fibres_mm:
        nearest = np.linalg.norm(centres_mm - fibre_mm, axis=1).argmin()
        triangle, inward = mesh.surface[nearest], mesh.surface_vectors_mm2[nearest]
        element = mesh.tetrahedra[np.isin(mesh.tetrahedra, triangle).sum(axis=1).argmax()]
        into_element_mm = mesh.nodes_mm[element].mean(axis=0) - centres_mm[nearest]
        inward = inward * np.sign(inward @ into_element_mm) / np.linalg.norm(inward)
        depth_mm = inward @ (fibre_mm - centres_mm[nearest])
        moved.append(fibre_mm + inward * (depths_mm[triangle].mean() - depth_mm))
    return np.array(moved)


def check_on_mesh(mesh: Mesh, fibres_mm: np.ndarray) -> None:
    gaps_mm = np.linalg.norm(Locator(mesh).weights(fibres_mm) @ mesh.nodes_mm - fibres_mm, axis=1)
    if gaps_mm.max() > MAX_GAP_MM:
        cause = f"a fibre is {gaps_mm.max():.3g} mm off the mesh"
        raise InputError(cause, "Give both in one frame, in millimetres")


def born_matrix(
    mesh: Mesh,
    excitation: NodalOptics,
    emission: NodalOptics,
    refractive_index: float,
    fibres_mm: tuple[np.ndarray, np.ndarray],
    pairs: np.ndarray,
) -> np.ndarray:
    """From nodal yield to the Born ratio, (pairs, nodes), in which a fibre's coupling cancels.

    `fibres_mm` holds the point sources and the detectors, and `pairs`, (2, pairs), an index into
    each.
    """
    diffusion = Diffusion(mesh, refractive_index)
    sources, detectors = (Locator(mesh).weights(points_mm) for points_mm in fibres_mm)

    def solver(optics: NodalOptics) -> SlabSolver:
        in_elements_mm = optics.diffusion_mm[mesh.tetrahedra].mean(axis=1)
        return diffusion.solver(optics.mua, in_elements_mm, np.float64)

    lit, seen = solver(excitation).solve(sources.T), solver(emission).solve(detectors.T)
    source, detector = pairs
    transmitted = (detectors @ lit)[detector, source]
    return lit.T[source] * seen.T[detector] * mesh.node_volumes_mm3 / transmitted[:, None]
