"""One solver on a bare problem, whose noise level and units are not known."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.linalg import orth
from scipy.sparse.linalg import aslinearoperator

from fmtct.core.errors import InputError
from fmtct.io.matrices.problem import Problem
from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.mesh.tetrahedra import Mesh
from fmtct.reconstruction.outputs import Source
from fmtct.reconstruction.solvers import run_solver
from fmtct.reconstruction.solvers.compress import RANK, compress
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.omp import MAX_STEPS, pursue
from fmtct.reconstruction.solvers.sources import pick_sources
from fmtct.reconstruction.solvers.system import Solution, System
from fmtct.reconstruction.uptake.blobs import FILLING, Blob

MIN_SHARE_KEPT = 0.999  # of the usual column's squared length, by compression
LEAST_NOISE = 1e-3  # as a share of the data's root mean square


@dataclass(frozen=True)
class Solved:
    nodal_yield: np.ndarray
    predicted: np.ndarray  # (readings,), with the fitted background
    noise: np.ndarray  # (readings,), the standard deviations that the solver worked with
    objective: list[float]
    sources: list[Source] | None  # None without a mesh


class WhitenedProblem:
    """A problem whitened, freed of its background and compressed, at the level of its noise.

    A yield that solves `system` is in units of `yield_unit`.
    """

    def __init__(self, problem: Problem, seed: int) -> None:
        if not problem.data.any() or not problem.matrix.any():
            raise InputError("the matrix or the data are all zero", "Check what was saved")
        self._problem, self.mesh = problem, _checked_mesh(problem)
        noise = np.ones(len(problem.data)) if problem.noise is None else problem.noise.astype(float)
        noise = noise * np.sqrt(np.mean((problem.data / noise) ** 2))  # the data's mean square is 1
        self._background = _background_basis(problem, noise)
        # Solvers work in single precision, so the matrix's own unit stays out of it.
        unit = max(problem.matrix.max(), -float(problem.matrix.min())) / noise.min()
        self._matrix = np.empty(problem.matrix.shape, np.float32)
        np.divide(problem.matrix, unit * noise[:, None], out=self._matrix)
        data = self._foreground(problem.data / noise)
        system = _compressed(self._foreground(self._matrix), data, seed)
        level = _noise_level(system)
        data, unexplained = system.data / level, system.unexplained / level**2
        system = replace(system, data=data, unexplained=unexplained)
        if mesh := self.mesh:
            volumes_mm3, edges = mesh.node_volumes_mm3, mesh.edges
            system = replace(system, nodes_mm=mesh.nodes_mm, volumes_mm3=volumes_mm3, edges=edges)
        self.system, self.noise, self.yield_unit = system, noise * level, float(level / unit)

    def sources(self, solution: Solution) -> list[Source] | None:
        """None without a mesh."""
        if self.mesh is None:
            return None
        found = pick_sources(self.system, solution)
        return [replace(source, amount=source.amount * self.yield_unit) for source in found]

    def solved(self, solution: Solution) -> Solved:
        """In the problem's own units, with the balls shared out among the nodes."""
        x = solution.nodal_yield
        if self.mesh and solution.balls:
            x = x + _on_nodes(solution.balls, self.mesh)
        data = self._problem.data
        residual = self._foreground(data / self.noise - self._matrix @ x.astype(np.float32))
        predicted, sources = data - residual * self.noise, self.sources(solution)
        return Solved(x * self.yield_unit, predicted, self.noise, solution.objective, sources)

    def _foreground(self, values: np.ndarray) -> np.ndarray:
        background = self._background.astype(values.dtype)
        return values - background @ (background.T @ values)


def solve_problem(problem: Problem, settings: Settings) -> Solved:
    whitened = WhitenedProblem(problem, settings.seed)
    return whitened.solved(run_solver(whitened.system, settings))


def _background_basis(problem: Problem, noise: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the whitened background."""
    if problem.background is None:
        return np.zeros((len(noise), 0))
    patterns = problem.background / noise[:, None]
    return orth(patterns / np.linalg.norm(patterns, axis=0).clip(min=1e-300))


def _on_nodes(balls: list[Blob], mesh: Mesh) -> np.ndarray:
    """A yield with each ball's amount and centre."""
    from fmtct.reconstruction.mesh.locating import Locator  # a bare matrix needs no numba

    points_mm = np.vstack([ball.centre_mm + FILLING @ ball.stretch_mm for ball in balls])
    amounts = np.repeat([ball.amount / len(FILLING) for ball in balls], len(FILLING))
    return amounts @ Locator(mesh).weights(points_mm) / mesh.node_volumes_mm3


def _compressed(matrix: np.ndarray, data: np.ndarray, seed: int) -> System:
    """In as few rows as keep the columns whole. Diffuse light needs few, other matrices all."""
    lengths, rank = System(matrix, data, len(data)).column_norms, RANK
    while True:
        system = compress(aslinearoperator(matrix), data, lengths, rank=rank, seed=seed)
        kept = (system.column_norms[lengths > 0] / lengths[lengths > 0]) ** 2
        if rank >= len(data) or np.median(kept) > MIN_SHARE_KEPT:
            return system
        rank *= 3


def _noise_level(system: System) -> float:
    """The RMS of what a greedy fit leaves, at the step past which it gains no more than chance."""
    dictionary = Dictionary.of(system, "cpu")
    pursuit = pursue(lambda rest, _: dictionary.correlate(rest), dictionary.columns, system.data)
    steps = islice(pursuit, min(system.readings // 2, MAX_STEPS))
    fits = [(0, system.data), *((len(chosen), residual) for chosen, _, residual in steps)]
    spare = np.array([system.readings - used for used, _ in fits])
    variances = [2 * system.misfit(residual) for _, residual in fits] / spare
    variances = np.maximum(variances, LEAST_NOISE**2)
    # The best of all columns takes 2 ln(columns) variances out of pure noise.
    costs = np.log(variances) - 2 * np.log(len(dictionary.atoms)) * np.log(spare)
    return float(np.sqrt(variances[costs.argmin()]))


def _checked_mesh(problem: Problem) -> Mesh | None:
    if problem.mesh is None:
        return None
    mesh, columns = problem.mesh.of_one_tissue(), problem.matrix.shape[1]
    nodes, corners = len(mesh.nodes_mm), np.count_nonzero(mesh.node_volumes_mm3)
    if not columns == nodes == corners:
        cause = f"the matrix has {columns} columns, and the mesh {nodes} nodes ({corners} corners)"
        raise InputError(cause, "Give the mesh of linear elements that the matrix was made on")
    return mesh
