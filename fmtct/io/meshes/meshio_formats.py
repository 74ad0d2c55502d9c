"""Meshes through meshio, but for the files on which it would hang or silently go wrong."""

import io
import re
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import meshio
import numpy as np

from fmtct.core.errors import InputError
from fmtct.io.meshes.mesh_file import EXPORT_AGAIN, MeshFile
from fmtct.io.reading import read_start

MESHIO_SUFFIXES = tuple(meshio.extension_to_filetypes)
_TETGEN, _NASTRAN, _ABAQUS = (".node", ".ele"), (".nas", ".bdf", ".fem"), ".inp"
_ROW = re.compile(rb"^ *\d", re.MULTILINE)
_GMSH_ENTITIES = re.compile(rb"^\$Entities\b.*?^\$EndEntities\s", re.MULTILINE | re.DOTALL)
_KEYWORD = re.compile(rb"^\*([^*,\n][^,\n]*)", re.MULTILINE)


def read_with_meshio(path: Path) -> MeshFile:
    if not path.name.lower().endswith(MESHIO_SUFFIXES):
        remedy = "Export it as .mphtxt, .vtu, .msh, .inp or .nas"
        raise InputError("its suffix names no mesh format", remedy)
    start = read_start(path, 1024)
    if start.startswith(b"MeshData"):
        remedy = "Write it with toastMesh.WriteVtk, or save its nodes and elements in a .mat file"
        raise InputError("it is a mesh of Toast, which fmtct does not read", remedy)
    _check_it_ends(path)
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            read = _read_gmsh(path) if b"$MeshFormat" in start else meshio.read(path)
    # meshio prints and exits on some bad files, and raises anything on others.
    except (Exception, SystemExit) as error:
        detail = "" if isinstance(error, SystemExit) else f" ({str(error)[:120]})"
        remedy = "Export it as .vtu or .vtk, or from Gmsh with -format msh22"
        raise InputError(f"meshio cannot read it{detail}", remedy) from error
    solids = [block for block in read.cells if block.dim == 3]
    if others := [block.type for block in solids if not block.type.startswith("tetra")]:
        raise InputError(f"the mesh has elements of type {others[0]}", "Convert them to tetrahedra")
    if path.suffix.lower() == _ABAQUS and solids:
        _check_abaqus(path.read_bytes(), len(read.points), [block.data for block in solids])
    corners = [np.empty((0, 4)), *(block.data[:, :4] for block in solids)]
    return MeshFile.checked(read.points, np.vstack(corners))


def _read_gmsh(path: Path) -> meshio.Mesh:
    """Without the geometry, on which meshio fails in version 4.2, or if only some is in groups."""
    with TemporaryDirectory() as folder:  # its reader needs a real file
        copy = Path(folder, "mesh.msh")
        copy.write_bytes(_GMSH_ENTITIES.sub(b"", path.read_bytes(), count=1))
        return meshio.gmsh.read(copy)


def _check_it_ends(path: Path) -> None:
    """On these, meshio would wait for ever for another line."""
    tetgen_files = map(path.with_suffix, _TETGEN) if path.suffix in _TETGEN else ()
    if not all(_ROW.search(file.read_bytes()) for file in tetgen_files):
        raise InputError("its .node or .ele file holds no numbers", EXPORT_AGAIN)
    nastran = path.suffix.lower() in _NASTRAN
    if nastran and b"\nENDDATA" not in path.read_bytes().rpartition(b"BEGIN BULK")[2]:
        raise InputError("it is cut short: it has no ENDDATA", EXPORT_AGAIN)


def _check_abaqus(content: bytes, node_count: int, elements: list[np.ndarray]) -> None:
    """The format has no counts and no last line, so a cut shows only in what it leaves behind."""
    keywords = [keyword.strip().upper() for keyword in _KEYWORD.findall(content)]
    if keywords.count(b"NODE") > 1:  # meshio would put every element on the last table's nodes
        remedy = "Export the body alone, as one part"
        raise InputError("it has more than one table of nodes", remedy)
    used = np.unique(np.concatenate([block.ravel() for block in elements]))
    if keywords[-1:] == [b"ELEMENT"] and (len(used) < node_count or not content.endswith(b"\n")):
        cause = "it seems cut short: it ends within a line, or with nodes left unused"
        raise InputError(cause, "Export it again. If it is whole, add *END as its last line")
