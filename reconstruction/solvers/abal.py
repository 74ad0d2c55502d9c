"""ABAL: sparse Bayesian learning as reweighted L1, each round solved by an augmented Lagrangian.

Equation numbers are those of Yang et al., J. Opt. Soc. Am. A 43, 204. docs/methods/solvers.md
lists the departures.
"""

from collections.abc import Callable

import numpy as np

from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers.active_set import weighted_lasso
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.noise import least_misfit, node_gain
from fmtct.reconstruction.solvers.refinement import refine
from fmtct.reconstruction.solvers.system import Solution, System

MAX_ROUNDS = 100
ADMM_STEPS = 150  # in each round
CANDIDATES = 80  # nodes that may join the support in one round
MU_SCALE = 25.0  # see `penalty`
BETA = 0.15  # of equation 25
SETTLED = 0.3  # the change of the predicted data in a round, over √λ
TURNS = 4  # λ has found its level once it has turned round so often
FINE_ROUNDS = 4  # of reweighting, on the finer atoms


def solve(system: System, settings: Settings) -> Solution:
    """On the nodes. Then, if it is known where they lie, on finer atoms round each source."""
    nodal = learn(system, Dictionary.of(system, settings.device), adapt)
    return nodal if system.nodes_mm is None else refine(system, nodal, learn_finely)


def adapt(lam: float, error: float, last_error: float, least_error: float) -> float:
    """Equation 25. The error has settled only if it is also near the least that it can be."""
    changing = abs(error - last_error) > BETA * last_error
    return lam * (0.9 if changing or error > (1 + BETA) * least_error else 1.1)


def learn(
    system: System,
    dictionary: Dictionary,
    rule: Callable[[float, float, float, float], float],
    first_lambda: float | None = None,
) -> Solution:
    """Algorithm 1, with a `rule` such as `adapt` for equation 25. λ₀ is the noise's by default."""
    x, gamma = np.zeros((2, len(dictionary.atoms)))
    least = max(least_misfit(system, dictionary), len(system.data))
    lam = first_lambda or node_gain(system, least)
    residual, reweighting, rising, turns = system.data, False, True, 0
    objective = [system.misfit(residual)]
    for _ in range(MAX_ROUNDS):
        weights = reweight(dictionary, gamma, lam)
        scores = dictionary.correlate(residual) / weights  # above λ where a zero would rise
        candidates = np.argpartition(-scores, min(CANDIDATES, len(x) - 1))[:CANDIDATES]
        working = np.union1d(np.flatnonzero(x), candidates)
        columns, mu = dictionary.columns(working), penalty(lam, system.data)
        x[working] = weighted_l1(columns, system.data, lam * weights[working], mu, x[working])
        previous, residual = residual, system.data - columns @ x[working]
        objective.append(system.misfit(residual))
        last, lam = lam, rule(lam, residual @ residual, previous @ previous, least)  # (24), (25)
        if turns >= TURNS or (lam > last and not x.any()):
            break
        # Reweighting sooner would fuse close sources for good.
        reweighting |= np.linalg.norm(residual - previous) < SETTLED * np.sqrt(last)
        if reweighting:
            gamma = x / weights  # (16)
            turns += rising != (lam > last)
        rising = lam > last
    return Solution(x * dictionary.yield_per_coefficient, objective)


def learn_finely(system: System, priors: np.ndarray) -> np.ndarray:
    """Equations 14 to 16 for a few atoms, which are too alike for ADMM to tell apart.

    λ is back at the noise's, so that amounts are not shrunk. An atom in use has weight × x = 1,
    so raising its λ by half its prior's χ² adds just that to the objective.
    """
    dictionary, gamma = Dictionary.of(system, "cpu"), np.zeros(len(priors))
    columns, lam = dictionary.atoms.T.astype(float), node_gain(system, 0)
    for _ in range(FINE_ROUNDS):
        weights = reweight(dictionary, gamma, lam)
        x = weighted_lasso(columns, system.data, (lam + priors / 2) * weights)
        gamma = x / weights
    return x * dictionary.yield_per_coefficient


def reweight(dictionary: Dictionary, gamma: np.ndarray, lam: float) -> np.ndarray:
    """√diag(Aᵀ(λI + AΓAᵀ)⁻¹A), equations 15 and 20, by Woodbury: Γ is zero off the support."""
    support = np.flatnonzero(gamma)
    scaled = dictionary.columns(support) * np.sqrt(gamma[support])
    directions, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
    explained = dictionary.energy_along(directions * (lengths / np.sqrt(lengths**2 + lam)))
    return np.sqrt(np.maximum(1 - explained, 1e-6) / lam)  # single precision resolves no less


def penalty(lam: float, data: np.ndarray) -> float:
    """μ. The steps converge best when it follows the ratio of the threshold, √λ, to ‖Φ‖."""
    return MU_SCALE * float(np.sqrt(lam / (lam + data @ data)))


def weighted_l1(
    columns: np.ndarray, data: np.ndarray, weights: np.ndarray, mu: float, start: np.ndarray
) -> np.ndarray:
    """Minimise ½‖Ax - Φ‖² + weightsᵀx over x ≥ 0 by equation 23, with G in the threshold."""
    # x = (AᵀA + μI)⁻¹(AᵀΦ + μ(v + d)),  v = (x - d - weights/μ)₊,  d = d - (x - v)
    inverse = np.linalg.inv(columns.T @ columns / mu + np.eye(len(weights)))
    fitted, thresholds = inverse @ (columns.T @ data) / mu, weights / mu
    v, d = start, -np.minimum(columns.T @ (data - columns @ start) / mu, thresholds)
    for _ in range(ADMM_STEPS):
        shifted = fitted + inverse @ (v + d) - d
        v = np.maximum(shifted - thresholds, 0)
        d = v - shifted
    return v
