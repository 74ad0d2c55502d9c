"""Orthogonal matching pursuit, with coefficients that cannot be negative."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers.active_set import nonnegative_fit
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.noise import noise_threshold
from fmtct.reconstruction.solvers.system import Solution, System

MAX_STEPS = 200
PATIENCE = 10  # neighbouring atoms are so alike that it takes several steps to undo a poor choice


def solve(system: System, settings: Settings) -> Solution:
    """Keep the step with the least misfit, where each atom is charged what a node must gain."""
    dictionary = Dictionary.of(system, settings.device)
    charge = noise_threshold(system, dictionary) ** 2 / 2
    c, costs = np.zeros(len(dictionary.atoms)), [system.misfit(system.data)]

    def rate(residual: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return dictionary.correlate_beyond(residual, np.linalg.qr(dictionary.columns(chosen))[0])

    steps = pursue(rate, dictionary.columns, system.data)
    for chosen, values, residual in islice(steps, MAX_STEPS):
        costs.append(system.misfit(residual) + charge * len(chosen))
        if costs[-1] < min(costs[:-1]):
            c[:] = np.bincount(chosen, values, len(c))
        elif len(costs) > np.argmin(costs) + PATIENCE:
            break
    return Solution(c * dictionary.yield_per_coefficient, costs[: np.argmin(costs) + 1])


def pursue(
    rate: Callable[[np.ndarray, np.ndarray], np.ndarray],
    columns: Callable[[np.ndarray], np.ndarray],
    signal: np.ndarray,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Add the best atom and refit, without end. Yields the atoms, coefficients and residual.

    rate     from the residual and the indices of the atoms chosen so far, a score for every atom.
    columns  from k indices, those atoms, (rows, k).
    """
    chosen, residual = np.empty(0, int), signal
    while True:
        chosen = np.union1d(chosen, rate(residual, chosen).argmax())
        atoms = columns(chosen)
        coefficients = nonnegative_fit(atoms, signal)[0]
        residual = signal - atoms @ coefficients
        chosen = chosen[coefficients > 0]
        yield chosen, coefficients[coefficients > 0], residual
