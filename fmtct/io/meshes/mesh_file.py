"""A mesh that came from outside, and what it must be to be used."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fmtct.core.errors import InputError
from fmtct.reconstruction.mesh.tetrahedra import Mesh

MAX_FILE_MB = 300
MAX_NODES = 2_000_000
MAX_COORDINATE = 1e9
FLAT_BELOW = 1e-12  # of the largest element's volume
EXPORT_AGAIN, COARSEN = "Export the mesh again", "Use a coarser mesh"


@dataclass(frozen=True)
class MeshFile:
    """A mesh as stored. A quadratic element keeps its corners; its other nodes stay, unused."""

    nodes_mm: np.ndarray  # (nodes, 3)
    tetrahedra: np.ndarray  # (elements, 4), counted from 0

    @classmethod
    def checked(cls, nodes_mm: np.ndarray, tetrahedra: np.ndarray) -> "MeshFile":
        """Refuse what is no mesh, and keep each element once."""
        if not tetrahedra.size:
            remedy = "Give a volume mesh, not a surface or a geometry"
            raise InputError("the mesh has no tetrahedra", remedy)
        if len(nodes_mm) > MAX_NODES:
            raise InputError(f"the mesh has more than {MAX_NODES:,} nodes", COARSEN)
        if nodes_mm.shape[1:] != (3,) or not (np.abs(nodes_mm) < MAX_COORDINATE).all():
            raise InputError("not every node is a point in three dimensions", EXPORT_AGAIN)
        within = (tetrahedra >= 0) & (tetrahedra < len(nodes_mm))
        if not (within & (tetrahedra == tetrahedra.round())).all():
            raise InputError("an element names a node that the mesh does not have", EXPORT_AGAIN)
        return cls(nodes_mm.astype(float), _distinct(tetrahedra.astype(np.int64)))

    def of_one_tissue(self) -> Mesh:
        return Mesh(self.nodes_mm, self.tetrahedra, np.ones((len(self.tetrahedra), 1)))


def _distinct(tetrahedra: np.ndarray) -> np.ndarray:
    """Each element once, in order. Gmsh 2 and Abaqus list one for each group that it is in."""
    corners = np.sort(tetrahedra, axis=1)
    order = np.lexsort(corners.T)
    repeats = order[1:][~np.diff(corners[order], axis=0).any(axis=1)]
    return np.delete(tetrahedra, repeats, axis=0)


def check_solid(mesh: Mesh) -> None:
    """Refuse a mesh that light cannot be modelled on."""
    volumes_mm3 = mesh.element_volumes_mm3
    if flat := np.count_nonzero(volumes_mm3 <= FLAT_BELOW * volumes_mm3.max()):
        remedy = "Repair the mesh in the program that made it"
        raise InputError(f"{flat} of the elements have no volume", remedy)
    links = coo_array((np.ones(len(mesh.edges)), mesh.edges.T), (len(mesh.nodes_mm),) * 2)
    if (pieces := connected_components(links, directed=False)[0]) > 1:
        cause = f"the mesh falls into {pieces} pieces, and light cannot pass between them"
        raise InputError(cause, "Mesh the body as one, so that organs share nodes with the rest")
