"""COMSOL's text mesh, `.mphtxt`.

Without its comments, the file is numbers and strings, each string led by its length. It lists its
objects' tags, and each object starts with `0 0 1` and its class. A Mesh holds its points, then one
block for each type of element.
"""

import re
from pathlib import Path

import numpy as np

from fmtct.core.errors import InputError
from fmtct.io.meshes.mesh_file import MeshFile

_COMMENT = re.compile(r"#.*")
_OBJECT_COUNT = re.compile(r"\s*0\s+1\s+(\d{1,6})\s")
_CLASS = re.compile(r"\b0 +0 +1\s+\d\d? +([A-Z]\w*)")
_ELEMENT_TYPE = re.compile(r"\s\d +([a-z]{3,5}2?)\s")
_NODES_PER_TETRAHEDRON = {"tet": 4, "tet2": 10}
_OTHER_SOLIDS = {"pyr", "prism", "hex"}


def read_comsol(path: Path) -> list[MeshFile]:
    """Each of the file's mesh objects. A file that is cut short raises `ValueError`."""
    text = _COMMENT.sub("", path.read_text(encoding="utf-8-sig", errors="replace"))
    header = _OBJECT_COUNT.match(text)
    if not header:
        raise InputError("it is not in COMSOL's text format", "Export the mesh as .mphtxt")
    _, *objects = _CLASS.split(text)
    if "Mesh" not in objects[::2]:
        raise InputError("it holds no mesh", "Export the mesh, not the geometry")
    if len(objects) != 2 * int(header[1]):
        raise ValueError(f"it announces {header[1]} objects and holds {len(objects) // 2}")
    pairs = zip(objects[::2], objects[1::2], strict=True)
    return [_mesh(body) for kind, body in pairs if kind == "Mesh"]


def _mesh(text: str) -> MeshFile:
    head, *blocks = _ELEMENT_TYPE.split(text)
    numbers = np.fromstring(head, sep=" ")
    version, dimensions, points, first_index = numbers[:4]
    if dimensions != 3:
        raise InputError(f"the mesh has {dimensions:g} dimensions", "Export a 3D mesh")
    if len(numbers) != 3 * points + 5 or len(blocks) != 2 * numbers[-1]:
        lacking = f"the {points:g} points or the elements that it announces"
        raise ValueError(f"a mesh of version {version:g} lacks {lacking}")
    tetrahedra = [np.empty((0, 4))]
    for name, block in zip(blocks[::2], blocks[1::2], strict=True):
        if name.removesuffix("2") in _OTHER_SOLIDS:
            remedy = "Convert them to tetrahedra in COMSOL"
            raise InputError(f"the mesh has elements of type {name}", remedy)
        if name in _NODES_PER_TETRAHEDRON:
            tetrahedra.append(_corners(np.fromstring(block, sep=" "), _NODES_PER_TETRAHEDRON[name]))
    return MeshFile.checked(numbers[4:-1].reshape(-1, 3), np.vstack(tetrahedra) - first_index)


def _corners(numbers: np.ndarray, width: int) -> np.ndarray:
    """The block holds the elements' width and count, their nodes (corners first) and domains."""
    stated_width, count = numbers[:2]
    if stated_width != width or not 0 <= count * width < len(numbers):
        raise ValueError(f"it lacks the {count:g} tetrahedra that it announces")
    elements, domains = np.split(numbers[2:], [int(count) * width])
    # Older versions put the elements' parameters before the domains, and a count of 0 after them.
    if len(domains) > 2 and len(domains) != domains[0] + 1:
        domains = domains[2 + int(domains[0] * domains[1]) : -1]
    if not len(domains) or domains[0] not in (0, count) or len(domains) != domains[0] + 1:
        raise ValueError("the tetrahedra and their domains differ in number")
    return elements.reshape(-1, width)[:, :4]
