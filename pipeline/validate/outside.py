"""Solutions that another program computed on an export."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fmtct.core.errors import InputError, naming
from fmtct.core.volume import Volume
from fmtct.io.matrices.arrays import list_arrays
from fmtct.io.matrices.problem import read_problem
from fmtct.io.scan.folder import Scan
from fmtct.pipeline.exchange.export import FORMAT_NAME, SCAN_NAME, scan_digest
from fmtct.pipeline.exchange.matrix_problem import WhitenedProblem
from fmtct.pipeline.validate.scores import Answer
from fmtct.reconstruction.solvers.system import Solution, checked_solution
from fmtct.reconstruction.uptake.yield_map import add_nodes

VOXEL_MM = 0.25  # of the map on which a solution is scored
CAVEAT = (
    "Solutions from outside rest on the export's matrix, which was refined round the sources that "
    "auto found. Each of fmtct's methods had to refine its own."
)


@dataclass(frozen=True)
class OutsideSolution:
    name: str
    answer: Answer
    seconds: float | None


def read_solutions(files: Sequence[Path], export: Path, scan: Scan) -> list[OutsideSolution]:
    """Each file holds `x`, a yield for each column of the export's A, and may hold `seconds`."""
    stored = {array.name: array for array in list_arrays(export)}
    if not {FORMAT_NAME, "nodes", "elements"} <= stored.keys():
        cause = "fmtct export did not write this, or its mesh was removed"
        raise InputError(cause, "Give the export that was solved", export)
    # An export of release 0.1.0 does not name its scan.
    if SCAN_NAME in stored and not np.array_equal(stored[SCAN_NAME].read().flat, scan_digest(scan)):
        cause = "this is the export of another scan, or the scan has changed since"
        raise InputError(cause, "Give the scan that was exported", export)
    with naming(export):
        problem = WhitenedProblem(read_problem([export]), seed=0)
    return [_solution(file, problem) for file in files]


def _solution(file: Path, problem: WhitenedProblem) -> OutsideSolution:
    arrays, mesh = {array.name.lower(): array for array in list_arrays(file)}, problem.mesh
    if "x" not in arrays:
        raise InputError("there is no array `x`", "Save the yield on the nodes as x", file)
    assert mesh
    with naming(file):
        x = checked_solution(arrays["x"].read(), len(mesh.nodes_mm), "the solver").nodal_yield
    low_mm = mesh.nodes_mm.min(axis=0) - mesh.spacing_mm
    counts = (np.ptp(mesh.nodes_mm, axis=0) + 2 * mesh.spacing_mm) / VOXEL_MM + 2
    yields = Volume(np.zeros(counts.astype(int), np.float32), np.full(3, VOXEL_MM), low_mm)
    add_nodes(yields, mesh.nodes_mm, x * mesh.node_volumes_mm3, mesh.spacing_mm)  # as in a run
    sources = problem.sources(Solution(x / problem.yield_unit)) or []
    centres_mm, amounts = [s.centre_mm for s in sources], [s.amount for s in sources]
    seconds = float(arrays["seconds"].read().sum()) if "seconds" in arrays else None
    answer = Answer(centres_mm, amounts, yields, mesh.nodes_mm, x)
    return OutsideSolution(file.stem, answer, seconds)
