"""The linear problem A·x = Φ, as other programs save and load it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fmtct.core.errors import InputError, naming
from fmtct.io.matrices.arrays import StoredArray, list_arrays, write_arrays
from fmtct.io.meshes.mesh_file import MeshFile

# The name that fmtct writes comes first. Letter case does not matter.
MATRIX_NAMES = ("A", "W", "J", "matrix")
DATA_NAMES = ("Phi", "b", "y", "data")
NOISE_NAMES = ("noise",)
BACKGROUND_NAMES = ("background",)
NODE_NAMES = ("nodes", "node", "nodes_mm")
ELEMENT_NAMES = ("elements", "elem", "tetrahedra")


@dataclass(frozen=True)
class Problem:
    """`matrix @ x + background @ c = data`, for the yield x ≥ 0 and nuisance coefficients c."""

    matrix: np.ndarray  # (readings, nodes)
    data: np.ndarray  # (readings,)
    noise: np.ndarray | None = None  # (readings,), standard deviations up to a common factor
    background: np.ndarray | None = None  # (readings, terms)
    mesh: MeshFile | None = None


def read_problem(
    paths: Sequence[Path], matrix_name: str | None = None, data_name: str | None = None
) -> Problem:
    """The problem that one or more .mat or .npz files hold together.

    The names pick the matrix and the data where neither the usual names nor the shapes do.
    """
    arrays = [array for path in paths for array in list_arrays(path)]
    with naming(paths[0]):
        matrix, data = _matrix_and_data(arrays, matrix_name, data_name)
        others = [array for array in arrays if array not in (matrix, data)]
        readings = matrix.shape[0]
        noise, background = (
            _per_reading(others, names, readings) for names in (NOISE_NAMES, BACKGROUND_NAMES)
        )
        if noise is not None and (noise.shape[1] > 1 or noise.min() <= 0):
            cause = "`noise` is not one positive number for each reading"
            raise InputError(cause, "Give standard deviations")
        noise = None if noise is None else noise.ravel()
        values = data.read().ravel().astype(float)
        return Problem(matrix.read(), values, noise, background, _mesh(others))


def write_problem(path: Path, problem: Problem, **extras: np.ndarray) -> None:
    """Write what `read_problem` reads. Nodes count from 1 in .mat, and from 0 in .npz."""
    arrays = {
        MATRIX_NAMES[0]: problem.matrix,
        DATA_NAMES[0]: problem.data,
        NOISE_NAMES[0]: problem.noise,
        BACKGROUND_NAMES[0]: problem.background,
    }
    if problem.mesh:
        first = int(path.suffix.lower() == ".mat")
        arrays |= {
            NODE_NAMES[0]: problem.mesh.nodes_mm,
            ELEMENT_NAMES[0]: problem.mesh.tetrahedra + first,
        }
    present = {name: values for name, values in arrays.items() if values is not None}
    write_arrays(path, present | extras)


def _matrix_and_data(
    arrays: list[StoredArray], matrix_name: str | None, data_name: str | None
) -> tuple[StoredArray, StoredArray]:
    """By the names given, else by the usual names, else the only pair whose shapes fit."""

    def candidates(given: str | None, usual: Sequence[str], dimensions: int) -> list[StoredArray]:
        shaped = [
            array
            for array in arrays
            if len(array.shape) <= 2 and sum(size > 1 for size in array.shape) == dimensions
        ]
        if given:
            return [array for array in shaped if array.name == given]
        return _named(shaped, usual) or shaped

    matrices = candidates(matrix_name, MATRIX_NAMES, 2)
    vectors = candidates(data_name, DATA_NAMES, 1)
    pairs = [
        (matrix, data)
        for matrix in matrices
        for data in vectors
        if matrix.shape[0] == math.prod(data.shape)
    ]
    if len(pairs) != 1:
        cause = "more than one matrix and data vector fit"
        cause = cause if pairs else "no matrix has one row for each data value"
        found = ", ".join(map(str, arrays[:20])) or "no array of numbers"
        remedy = "Save A (readings × nodes) and Phi (readings), or pick with --matrix and --data"
        raise InputError(f"{cause}. Found: {found}", remedy)
    return pairs[0]


def _named(arrays: list[StoredArray], names: Sequence[str]) -> list[StoredArray]:
    return [array for array in arrays if array.name.lower() in map(str.lower, names)]


def _optional(arrays: list[StoredArray], names: Sequence[str]) -> np.ndarray | None:
    found = _named(arrays, names)
    if len(found) > 1:
        raise InputError(f"both {found[0]} and {found[1]} could be meant", "Keep one of them")
    return found[0].read() if found else None


def _per_reading(
    arrays: list[StoredArray], names: Sequence[str], readings: int
) -> np.ndarray | None:
    """(readings, columns). A single number holds for all readings."""
    values = _optional(arrays, names)
    if values is None:
        return None
    if values.size not in (1, readings) and values.shape[:-1] != (readings,):
        cause = f"`{names[0]}` does not have one row for each of {readings} readings"
        raise InputError(cause, "Correct or remove it")
    if values.size == 1:
        return np.full((readings, 1), values.item(), float)
    return values.reshape(readings, -1)


def _mesh(arrays: list[StoredArray]) -> MeshFile | None:
    nodes, elements = _optional(arrays, NODE_NAMES), _optional(arrays, ELEMENT_NAMES)
    if nodes is None or elements is None:
        return None
    # A further column holds labels, as iso2mesh saves them.
    if nodes.shape[1:] not in ((3,), (4,)) or elements.shape[1:] not in ((4,), (5,)):
        raise InputError("the mesh is not of tetrahedra", "Save nodes (n × 3) and elements (m × 4)")
    corners = elements[:, :4].astype(float)
    if corners.min() > 0 and corners.max() < len(nodes):
        cause = "the elements could count their nodes from 0 or from 1"
        raise InputError(cause, "Remove the nodes that none uses")
    return MeshFile.checked(nodes[:, :3], corners - (corners.min() > 0))
