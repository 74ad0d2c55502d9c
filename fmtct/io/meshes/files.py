"""Tetrahedral meshes from other programs: COMSOL, NIRFAST, and all that meshio reads."""

from pathlib import Path
from typing import Any

import numpy as np

from fmtct.core.errors import InputError, naming
from fmtct.core.paths import require_file
from fmtct.io.foreign import refuse_foreign
from fmtct.io.meshes.comsol import read_comsol
from fmtct.io.meshes.mesh_file import COARSEN, MAX_FILE_MB, MeshFile, check_solid
from fmtct.io.meshes.meshio_formats import MESHIO_SUFFIXES, read_with_meshio
from fmtct.io.meshes.nirfast import read_nirfast_mesh
from fmtct.io.reading import reading
from fmtct.reconstruction.inputs import Body
from fmtct.reconstruction.mesh.meshing import with_tissues
from fmtct.reconstruction.mesh.tetrahedra import Mesh, signed_volumes_mm3

MESH_SUFFIXES = (".mphtxt", ".elem", *MESHIO_SUFFIXES)
SKIN_TOLERANCE_MM = 0.6
MAX_SHARE_OUTSIDE, MAX_SHARE_BURIED = 0.05, 0.02  # of the mesh's surface
MIN_SHARE_ON_SKIN = 1 / 3  # the rest may be the cuts at its ends


def read_mesh(path: Path) -> MeshFile:
    """The mesh in a file. Several objects become one mesh."""
    return _joined(_read_objects(path))


def describe_mesh(path: Path) -> dict[str, Any]:
    """Its size and bounds. No format states a unit, so those are in the file's own."""
    objects = _read_objects(path)
    whole = _joined(objects)
    bounds = [whole.nodes_mm.min(axis=0).tolist(), whole.nodes_mm.max(axis=0).tolist()]
    parts = {"objects": list(map(_size, objects))} if len(objects) > 1 else {}
    return _size(whole) | {"bounds": bounds} | parts


def mesh_in_body(path: Path, body: Body, tissue_count: int) -> Mesh:
    """A user's mesh, filled with the body's tissues. It must be in mm, in the CT frame."""
    mesh = _welded(read_mesh(path)).of_one_tissue()
    with naming(path):
        check_solid(mesh)
        _check_on_skin(mesh, body)
    tetrahedra = mesh.tetrahedra.copy()
    inverted = signed_volumes_mm3(mesh.nodes_mm, tetrahedra) < 0
    tetrahedra[inverted, :2] = tetrahedra[inverted, 1::-1]
    return with_tissues(mesh.nodes_mm, tetrahedra, body, tissue_count)


def _read_objects(path: Path) -> list[MeshFile]:
    refuse_foreign(path)
    require_file(path, MAX_FILE_MB, COARSEN)
    suffix = path.suffix.lower()
    with reading(path, "a mesh"):
        if suffix == ".mphtxt":
            return read_comsol(path)
        tetgen = path.with_suffix(".ele").exists()
        if suffix == ".elem" or (suffix == ".node" and not tetgen):
            return [read_nirfast_mesh(path)]
        return [read_with_meshio(path)]


def _size(mesh: MeshFile) -> dict[str, Any]:
    return {"nodes": len(mesh.nodes_mm), "tetrahedra": len(mesh.tetrahedra)}


def _joined(objects: list[MeshFile]) -> MeshFile:
    starts = np.cumsum([0, *(len(mesh.nodes_mm) for mesh in objects[:-1])])
    tetrahedra = [mesh.tetrahedra + start for mesh, start in zip(objects, starts, strict=True)]
    return MeshFile(np.vstack([mesh.nodes_mm for mesh in objects]), np.vstack(tetrahedra))


def _welded(mesh: MeshFile) -> MeshFile:
    """Only the elements' corners, with those that coincide made one."""
    used, corners = np.unique(mesh.tetrahedra, return_inverse=True)
    _, first, merged = np.unique(
        mesh.nodes_mm[used].round(7), axis=0, return_index=True, return_inverse=True
    )
    return MeshFile.checked(mesh.nodes_mm[used[first]], merged.ravel()[corners].reshape(-1, 4))


def _check_on_skin(mesh: Mesh, body: Body) -> None:
    areas = np.linalg.norm(mesh.surface_vectors_mm2, axis=1)
    distances_mm = body.skin_distance_mm(mesh.nodes_mm)[mesh.surface].mean(axis=1)
    outside = np.average(distances_mm > SKIN_TOLERANCE_MM, weights=areas)
    on_skin = np.average(np.abs(distances_mm) <= SKIN_TOLERANCE_MM, weights=areas)
    if outside > MAX_SHARE_OUTSIDE or on_skin < MIN_SHARE_ON_SKIN:
        raise InputError(
            f"the mesh does not fit the CT: {on_skin:.0%} of its surface is on the skin and "
            f"{outside:.0%} outside it. It spans {_span(mesh.nodes_mm)}, and the body "
            f"{_span(body.bounds_mm)}",
            "Export it in millimetres, in the CT's own frame (LPS)",
        )
    cut = mesh.square_to_an_axis
    buried = np.average((distances_mm < -2 * SKIN_TOLERANCE_MM) & ~cut, weights=areas)
    if buried > MAX_SHARE_BURIED:
        remedy = "Fill its holes and seams, and cut its ends square to an axis of the CT"
        cause = f"{buried:.0%} of the mesh's surface lies inside the body, where light would escape"
        raise InputError(cause, remedy)


def _span(points_mm: np.ndarray) -> str:
    corners = points_mm.min(axis=0), points_mm.max(axis=0)
    return " to ".join("({:.3g}, {:.3g}, {:.3g})".format(*corner) for corner in corners)
