"""A NIRFAST fluorescence mesh and its data, as a linear problem in the normalised Born ratio."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fmtct.core.errors import InputError, naming
from fmtct.io.matrices.arrays import MAX_VALUES
from fmtct.io.matrices.problem import Problem
from fmtct.io.meshes.files import read_mesh
from fmtct.io.meshes.mesh_file import COARSEN, MAX_COORDINATE, check_solid
from fmtct.io.meshes.nirfast import read_table
from fmtct.reconstruction.forward.fibres import NodalOptics, born_matrix, check_on_mesh, under_skin
from fmtct.reconstruction.mesh.tetrahedra import Mesh


def read_study(paths: Sequence[Path]) -> Problem:
    """The problem of one .paa file and one mesh. The only one in the folder need not be named."""
    elements, measurements = _find(paths, ".elem"), _find(paths, ".paa")
    stored = read_mesh(elements)
    mesh = stored.of_one_tissue()
    with naming(elements):
        check_solid(mesh)
    part, nodes = elements.with_suffix, len(mesh.nodes_mm)
    excitation, emission, index = _read_optics(part(".param"), nodes)
    links, ratios = _read_ratios(measurements, part(".link"))
    if len(ratios) * nodes > MAX_VALUES:
        cause = f"the matrix would have over {MAX_VALUES:,} values"
        raise InputError(cause, COARSEN, measurements)
    # A beam acts as a point one free path under the skin, and a detector lies on it.
    sources_mm, source = _read_fibres(part(".source"), links[0], mesh, excitation.free_path_mm)
    detectors_mm, detector = _read_fibres(part(".meas"), links[1], mesh, np.zeros(nodes))
    pairs = np.array([source, detector])
    matrix = born_matrix(mesh, excitation, emission, index, (sources_mm, detectors_mm), pairs)
    even_glow, filter_leak = matrix.sum(axis=1), np.ones(len(ratios))
    background = np.column_stack([even_glow, filter_leak])
    return Problem(matrix, ratios, noise=ratios, background=background, mesh=stored)


def _find(paths: Sequence[Path], suffix: str) -> Path:
    is_data = suffix == ".paa"
    named = [
        path for path in paths if not path.is_dir() and (path.suffix.lower() == ".paa") == is_data
    ]
    folders = {path if path.is_dir() else path.parent for path in paths}
    found = {path if is_data else path.with_suffix(suffix) for path in named}
    found = found or {file for folder in folders for file in folder.glob(f"[!.]*{suffix}")}
    if len(found) != 1:
        remedy = "Name a .mat or .npz file, or one NIRFAST mesh and its .paa file"
        raise InputError(f"there are {len(found)} {suffix} files, not one", remedy, paths[0])
    return found.pop()


def _read_optics(path: Path, nodes: int) -> tuple[NodalOptics, NodalOptics, float]:
    table = read_table(path)
    if table.words not in ([], ["fluor"]) or table.rows.shape != (nodes, 8):
        cause = f"it does not hold 8 values for each of {nodes} nodes"
        raise InputError(cause, "Use a mesh of type 'fluor'", path)
    values = table.rows.T[:5]  # μa and κ at excitation, n, then μa and κ at emission
    index = np.median(values[2])
    if not ((values > 0) & (values < 100)).all() or not 1 <= index <= 2:
        remedy = "Give μa in 1/mm, κ in mm, and n from 1 to 2"
        raise InputError("an optical property is out of range", remedy, path)
    return NodalOptics(*values[:2]), NodalOptics(*values[3:]), index


def _read_ratios(path: Path, link_path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The fibres' numbers, (2, pairs), and fluorescence over excitation, for the active pairs."""
    columns = read_table(path).columns("source", "det", "active", "xamplitude", "flamplitude")
    links, active, amplitudes = columns[:2], columns[2] != 0, columns[3:]
    if link_path.exists() and (listed := read_table(link_path)).words:
        listed_links = listed.columns("source", "detector", "active")
        if not np.array_equal(listed_links[:2], links):
            cause = f"the pairs differ from those of {link_path.name}"
            raise InputError(cause, "Give this mesh's whole data", path)
        active &= listed_links[2] != 0
    active &= ~np.isnan(amplitudes).any(axis=0)  # NIRFAST's older way to leave a pair out
    amplitudes = amplitudes[:, active]
    if not active.any() or not ((amplitudes > 0) & np.isfinite(amplitudes)).all():
        cause = "no pair is active, or an amplitude is not positive"
        raise InputError(cause, "Set `active` to 0 for bad pairs", path)
    return links[:, active], amplitudes[1] / amplitudes[0]


def _read_fibres(
    path: Path, wanted: np.ndarray, mesh: Mesh, depths_mm: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where the wanted fibres act, (fibres, 3), and which of them each wanted number is."""
    table = read_table(path)
    numbers, *coordinates = table.columns("num", "x", "y", "z")
    if "distributed" in table.words or ("fwhm" in table.words and table.columns("fwhm").any()):
        remedy = "Remove 'distributed', and set `fwhm` to 0"
        raise InputError("only point sources are modelled", remedy, path)
    used, which = np.unique(wanted, return_inverse=True)
    rows = dict(zip(numbers, np.transpose(coordinates), strict=True))
    if len(rows) < len(numbers) or not all(number in rows for number in used):
        cause = "a fibre of the data is missing here, or listed twice"
        raise InputError(cause, "List each fibre once", path)
    fibres_mm = np.array([rows[number] for number in used])
    with naming(path):
        if not (np.abs(fibres_mm) < MAX_COORDINATE).all():
            raise InputError("a coordinate is not a finite number", "Correct it")
        check_on_mesh(mesh, fibres_mm)
    return fibres_mm if "fixed" in table.words else under_skin(mesh, fibres_mm, depths_mm), which
