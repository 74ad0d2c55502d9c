"""Sparse Bayesian learning with a Laplace prior: Gaussians whose variances γ are exponential.

Each step changes the one variance that raises the evidence most. Their rate is learnt with them.
"""

import numpy as np

from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.noise import noise_threshold
from fmtct.reconstruction.solvers.system import Solution, System

MAX_STEPS = 200
TOLERANCE = 1e-3  # on a step's gain in log evidence


def solve(system: System, settings: Settings) -> Solution:
    dictionary = Dictionary.of(system, settings.device)
    # This is the unit of the data, so that a node needs that much to be added.
    noise = noise_threshold(system, dictionary)
    gamma, c = np.zeros((2, len(dictionary.atoms)))
    objective = []
    for _ in range(MAX_STEPS):
        support = np.flatnonzero(gamma)
        columns = dictionary.columns(support)
        covariance = np.linalg.inv(columns.T @ columns + np.diag(1 / gamma[support]))
        c[:] = 0
        c[support] = covariance @ (columns.T @ system.data) / noise
        residual = system.data / noise - columns @ c[support]
        objective.append(system.misfit(noise * residual))
        # s = dᵀC⁻¹d and q = dᵀC⁻¹Φ for each atom d, where C is the data's covariance without it
        s = np.maximum(1 - dictionary.energy_along(columns @ np.linalg.cholesky(covariance)), 1e-6)
        q = dictionary.correlate(residual)
        s[support] = 1 / covariance.diagonal() - 1 / gamma[support]
        q[support] = c[support] / covariance.diagonal()
        rate = 2 * len(support) / gamma.sum() if len(support) else 0.0
        q = np.maximum(q, 0)  # a node that wants a negative yield is worth nothing
        # `log_evidence` is greatest where u = 1 + γs solves rate·u² + su - q² = 0.
        best = np.maximum(2 * q**2 / (s + np.sqrt(s**2 + 4 * rate * q**2)) - 1, 0) / s
        gains = log_evidence(best, s, q, rate) - log_evidence(gamma, s, q, rate)
        if gains.max() < TOLERANCE:
            break
        gamma[gains.argmax()] = best[gains.argmax()]
    return Solution(noise * np.maximum(c, 0) * dictionary.yield_per_coefficient, objective)


def log_evidence(gamma: np.ndarray, s: np.ndarray, q: np.ndarray, rate: float) -> np.ndarray:
    """The part that depends on one node's variance, for each node."""
    return (q**2 * gamma / (1 + gamma * s) - np.log1p(gamma * s) - rate * gamma) / 2
