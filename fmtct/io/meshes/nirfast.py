"""NIRFAST's text files, which share a name: .node, .elem, .param, .source, .meas and .link."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fmtct.core.errors import InputError
from fmtct.core.paths import no_such_file, require_file
from fmtct.io.meshes.mesh_file import COARSEN, MAX_FILE_MB, MeshFile

_TITLES = re.compile(r"(?:\s*[A-Za-z].*)*")
_SAVE_AGAIN = "Save it again from NIRFAST"


@dataclass(frozen=True)
class Table:
    """Rows of numbers under words. The last words name the columns, and the others are flags."""

    path: Path
    words: list[str]
    rows: np.ndarray

    def columns(self, *names: str) -> np.ndarray:
        """The named columns, (len(names), rows)."""
        titles = self.words[-self.rows.shape[1] :]
        missing = [name for name in names if name not in titles]
        if missing or len(titles) != self.rows.shape[1]:
            cause = f"it has no column '{missing[0]}'" if missing else "its titles do not fit"
            remedy = f"Give the columns {', '.join(names)}, each under its title"
            raise InputError(cause, remedy, self.path)
        return self.rows.T[[titles.index(name) for name in names]]


def read_table(path: Path) -> Table:
    if not path.is_file():
        raise no_such_file(path, "Keep all the files of a NIRFAST mesh in one folder")
    require_file(path, MAX_FILE_MB, COARSEN)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    titles = _TITLES.match(text).group()  # type: ignore[union-attr]
    numbers = text[len(titles) :].strip()
    if not numbers:
        raise InputError("it holds no numbers", _SAVE_AGAIN, path)
    try:
        rows = np.loadtxt(numbers.splitlines(), ndmin=2, comments=None)
        return Table(path, titles.lower().split(), rows)
    except ValueError as error:
        detail = str(error).split(";")[0][:120]
        cause = f"it is no table of numbers split by spaces or tabs: {detail}"
        raise InputError(cause, _SAVE_AGAIN, path) from error


def read_nirfast_mesh(path: Path) -> MeshFile:
    """Given any of its files. .node has a boundary flag and a point; .elem counts from 1."""
    nodes, elements = read_table(path.with_suffix(".node")), read_table(path.with_suffix(".elem"))
    for table in nodes, elements:
        if table.rows.shape[1] != 4:
            cause = f"its rows have {table.rows.shape[1]} numbers, not 4"
            raise InputError(cause, "Use a 3D volume mesh", table.path)
    mesh = MeshFile.checked(nodes.rows[:, 1:], elements.rows - 1)
    # The format states no counts. But lost elements leave nodes unused, or lay inner nodes bare.
    on_boundary = nodes.rows[:, 0] != 0
    laid_bare = on_boundary.any() and not on_boundary[mesh.of_one_tissue().surface].all()
    if laid_bare or not np.bincount(mesh.tetrahedra.ravel(), minlength=len(on_boundary)).all():
        cause = "the elements do not fill the mesh: the file may be cut short"
        raise InputError(cause, _SAVE_AGAIN, elements.path)
    return mesh
