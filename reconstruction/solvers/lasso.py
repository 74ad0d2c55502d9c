"""The L1 problem: minimise ½‖Dc - Φ‖² + λ Σc over c ≥ 0, for the unit atoms D."""

from collections.abc import Callable

import numpy as np

from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.noise import noise_threshold
from fmtct.reconstruction.solvers.system import Solution, System

MAX_ROUNDS = 100
CANDIDATES = 50  # nodes that may join the support in one round
TOLERANCE = 1e-3  # on the optimality conditions, over λ

Minimiser = Callable[[np.ndarray, np.ndarray, np.ndarray, float], np.ndarray]
"""From G, b, a start and a tolerance on `violation`, the c ≥ 0 that minimises ½cᵀGc - bᵀc."""


def solve_lasso(system: System, dictionary: Dictionary, minimise: Minimiser) -> Solution:
    """Minimise over a working set, until no node in the body violates optimality."""
    lam = noise_threshold(system, dictionary)
    c, residual = np.zeros(len(dictionary.atoms)), system.data
    objective = [system.misfit(residual)]
    for _ in range(MAX_ROUNDS):
        slope = lam - dictionary.correlate(residual)
        if violation(c, slope).max() < TOLERANCE * lam:
            break
        working = np.union1d(np.flatnonzero(c), np.argsort(slope)[:CANDIDATES])
        columns = dictionary.columns(working)
        c[working] = minimise(
            columns.T @ columns, columns.T @ system.data - lam, c[working], TOLERANCE * lam / 2
        )
        residual = system.data - columns @ c[working]
        objective.append(system.misfit(residual) + lam * float(c.sum()))
    return Solution(c * dictionary.yield_per_coefficient, objective)


def violation(c: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Of optimality: the slope must be zero where c is positive, and not negative elsewhere."""
    return np.abs(np.where(c > 0, slope, np.minimum(slope, 0)))
