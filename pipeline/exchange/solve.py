"""One solver on another program's problem: a matrix and its data, or a NIRFAST study."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import meshio
import numpy as np
from threadpoolctl import threadpool_limits

from fmtct.core.atomic import replacing
from fmtct.core.errors import InputError, naming
from fmtct.core.paths import no_such_file
from fmtct.io.matrices.arrays import ARRAY_SUFFIXES, write_arrays
from fmtct.io.matrices.problem import Problem, read_problem
from fmtct.io.meshes.files import read_mesh
from fmtct.pipeline.exchange.matrix_problem import Solved, solve_problem
from fmtct.pipeline.results.folder import RESULT
from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers import find_solver, method_name
from fmtct.reconstruction.solvers.dictionary import backend

CONTENTS = (RESULT, "solution.mat", "solution.npz", "solution.vtu")


def solve_files(
    paths: Sequence[Path],
    out: Path,
    settings: Settings,
    mesh: Path | None = None,
    matrix_name: str | None = None,
    data_name: str | None = None,
) -> dict[str, Any]:
    """Solve the problem in the files into the folder `out`, and give its result.json."""
    if settings.method == "auto":
        raise InputError("'auto' needs a scan", "Choose a solver, such as abal")
    find_solver(settings.method)
    backend(settings.device)
    _check_destination(out, [*paths, *filter(None, [mesh])])
    with threadpool_limits(1, "blas"):  # as in a run
        problem = _read(paths, mesh, matrix_name, data_name)
        with naming(paths[0]):
            solved = solve_problem(problem, settings)
    result = _summary(problem, solved, settings) | {"inputs": [str(path) for path in paths]}
    vectors = {
        "x": solved.nodal_yield,
        "predicted": solved.predicted,
        "objective": np.array(solved.objective),
        "noise": solved.noise,
    }
    with replacing(out / RESULT) as draft:
        draft.write_text(json.dumps(result, indent=2))
        for name in ("solution.mat", "solution.npz"):
            write_arrays(out / name, vectors)
        _write_vtu(out / "solution.vtu", problem, solved)
    return result


def _read(
    paths: Sequence[Path], mesh: Path | None, matrix_name: str | None, data_name: str | None
) -> Problem:
    for path in paths:
        if not path.exists():
            raise no_such_file(path)
    if any(path.suffix.lower() in ARRAY_SUFFIXES for path in paths):
        problem = read_problem(paths, matrix_name, data_name)
        return replace(problem, mesh=read_mesh(mesh)) if mesh else problem
    if matrix_name or data_name:
        cause = "--matrix and --data name arrays in a .mat or .npz file"
        raise InputError(cause, "Leave them out", paths[0])
    from fmtct.io.matrices.nirfast_study import read_study  # only this needs the light model

    return read_study([*paths, *filter(None, [mesh])])


def _check_destination(out: Path, inputs: Sequence[Path]) -> None:
    taken = [out / name for name in CONTENTS if (out / name).exists()]
    try:
        ours = json.loads((out / RESULT).read_bytes())["command"] == "solve"
    except (OSError, ValueError, KeyError, TypeError):
        ours = False
    among_inputs = set(map(Path.resolve, taken)) & set(map(Path.resolve, inputs))
    if (taken and not ours) or among_inputs:
        cause = "this would be overwritten, and is no earlier solution"
        raise InputError(cause, "Choose another folder", taken[0])


def _summary(problem: Problem, solved: Solved, settings: Settings) -> dict[str, Any]:
    misfit = np.linalg.norm((problem.data - solved.predicted) / solved.noise)
    sources = [
        {"centre_mm": each.centre_mm.tolist(), "volume_mm3": each.volume_mm3, "amount": each.amount}
        for each in solved.sources or []
    ]
    return {
        "format": 1,
        "command": "solve",
        "method": method_name(settings.method),
        "seed": settings.seed,
        "readings": len(problem.data),
        "nodes": len(solved.nodal_yield),
        "relative_residual": float(misfit / np.linalg.norm(problem.data / solved.noise)),
        "sources": sources if problem.mesh else None,
    }


def _write_vtu(path: Path, problem: Problem, solved: Solved) -> None:
    if problem.mesh is None:
        path.unlink(missing_ok=True)  # an earlier solution's
        return
    cells, values = [("tetra", problem.mesh.tetrahedra)], {"yield": solved.nodal_yield}
    with replacing(path) as draft:
        meshio.write_points_cells(draft, problem.mesh.nodes_mm, cells, point_data=values)
