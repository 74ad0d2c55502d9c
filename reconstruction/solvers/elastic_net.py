"""The elastic net: minimise ½‖Ax - Φ‖² + Σ ‖aⱼ‖ (λxⱼ + ½ρxⱼ²) over x ≥ 0.

Weighting by the column's length ‖aⱼ‖ keeps dye from being drawn to the skin, or into the dark.
"""

import numpy as np

from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.noise import chance_gain, noise_threshold
from fmtct.reconstruction.solvers.system import Solution, System

L1_SHARE = 0.5  # of the threshold of the sparse methods, which would shrink faint, wide uptake
MAX_STAGES = 20
STAGE_FACTOR = 3.0  # by which ρ falls
MAX_NEWTON_STEPS = 50
ARMIJO = 1e-4  # the share of the decrease that its slope promises, which a step must reach
TOLERANCE = 1e-3  # on the length of the dual gradient, over that of the residual


def solve(system: System, settings: Settings) -> Solution:
    dictionary = Dictionary.of(system, settings.device)
    return relax(system, dictionary, L1_SHARE * noise_threshold(system, dictionary))


def relax(system: System, dictionary: Dictionary, lam: float) -> Solution:
    """Lower ρ in stages, until the fit is at the noise or a stage gains no more than chance."""
    norms, residual = dictionary.norms, system.data
    x, objective = np.zeros(len(norms)), [system.misfit(residual)]
    uphill = np.maximum(dictionary.correlate(residual) - lam, 0)
    if not uphill.any():
        return Solution(x, objective)
    # At this ρ, both terms curve alike.
    rho = np.sum(dictionary.combine(norms * uphill) ** 2) / (norms @ uphill**2)
    for stage in range(MAX_STAGES):
        before = residual @ residual
        x, residual = minimise(dictionary, system.data, lam, rho, residual)
        objective.append(system.misfit(residual) + float(norms @ (lam * x + rho / 2 * x**2)))
        misfit = residual @ residual
        stalled = stage > 0 and before - misfit < chance_gain(system, misfit)
        if misfit < len(residual) or stalled:
            break
        rho /= STAGE_FACTOR
    return Solution(x, objective)


def minimise(
    dictionary: Dictionary, data: np.ndarray, lam: float, rho: float, residual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The yield x and its residual r for one ρ, by Newton's method from a first `residual`.

    It minimises the dual, ½‖r‖² - Φᵀr + Σ ‖aⱼ‖ (Dᵀr - λ)₊² / 2ρ for the unit atoms D, as that has
    only one unknown for each row. Then x = (Dᵀr - λ)₊ / ρ.
    """
    norms = dictionary.norms

    def dual(residual: np.ndarray, excess: np.ndarray) -> float:
        return residual @ (residual / 2 - data) + norms @ np.maximum(excess, 0) ** 2 / (2 * rho)

    excess = dictionary.correlate(residual) - lam
    for _ in range(MAX_NEWTON_STEPS):
        gradient = residual - data + dictionary.combine(norms * np.maximum(excess, 0) / rho)
        if np.linalg.norm(gradient) < TOLERANCE * np.linalg.norm(residual):
            break
        hessian = np.eye(len(data)) + dictionary.outer_sum(norms * (excess > 0) / rho)
        step = -np.linalg.solve(hessian, gradient)
        change, start = dictionary.correlate(step), dual(residual, excess)
        while dual(residual + step, excess + change) > start + ARMIJO * (gradient @ step):
            step, change = step / 2, change / 2
        residual, excess = residual + step, excess + change
    return np.maximum(excess, 0) / rho, residual
