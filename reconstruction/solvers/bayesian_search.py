"""Batch Bayesian optimisation in a trust region, on a sparse Gaussian process."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fmtct.reconstruction.solvers.gaussian_process import Posterior, Prior, fit

BATCH = 6  # points chosen together, q
FIRST_POINTS = 4  # for each dimension, chosen at random
SAMPLES = 64  # of the Monte Carlo acquisition
CLOUDS, CLOUD_POINTS, CLOUD_KEPT = 5, 200, 20  # of candidates for the acquisition
FIT_EVALUATIONS = 10  # few, as each fit of the surrogate starts from the last
FIRST_LENGTH, FIRST_NOISE_SHARE = 3.0, 1e-4  # the objective is smooth across the region, and exact
# Of the trust region, after a batch that found a better point and one that did not.
GROW, SHRINK = 1.3, 0.55


def search(
    objective: Callable[[np.ndarray], float],
    start: np.ndarray,
    reach: float,
    budget: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise with `budget` evaluations, from the box `start ± reach`, (dimensions,).

    Gives every point that was tried, (budget, dimensions), and the objective there, (budget,).
    """
    dimensions = len(start)
    # Enough to draw any quadratic valley.
    inducing = (dimensions + 1) * (dimensions + 2) // 2 + dimensions
    first = rng.uniform(-1, 1, (FIRST_POINTS * dimensions, dimensions))
    points = np.vstack([np.zeros(dimensions), first])
    values = np.array([objective(start + reach * point) for point in points])
    prior, size = Prior(points, np.full(dimensions, FIRST_LENGTH), FIRST_NOISE_SHARE), 1.0
    while len(points) < budget:
        best = points[values.argmin()]
        local = (points - best) / size  # the trust region is [-1, 1]ᵈ
        near = np.argsort(np.sum(local**2, axis=1))[: 2 * inducing]
        scores = (values[near] - values[near].mean()) / (values[near].std() or 1)
        prior = replace(prior, inducing=local[rng.permutation(near)[:inducing]])
        surrogate = fit(prior, local[near], scores, FIT_EVALUATIONS)
        prior = surrogate.prior
        candidates = promising_points(surrogate, rng)
        chosen = choose_batch(surrogate, candidates, min(BATCH, budget - len(points)), rng)
        batch = best + size * candidates[chosen]
        found = [objective(start + reach * point) for point in batch]
        size = min(size * GROW, 1.0) if min(found) < values.min() else size * SHRINK
        points, values = np.vstack([points, batch]), np.append(values, found)
    return start + reach * points, values


def promising_points(surrogate: Posterior, rng: np.random.Generator) -> np.ndarray:
    """Candidates in [-1, 1]ᵈ: spread over it, then ever closer round the surrogate's minimum."""
    shape = (CLOUD_POINTS, len(surrogate.prior.lengths))
    clouds = [rng.uniform(-1, 1, shape) * rng.uniform(0, 1, (CLOUD_POINTS, 1))]
    for _ in range(CLOUDS - 1):
        lowest = clouds[-1][np.argsort(surrogate.mean(clouds[-1]))[:CLOUD_KEPT]]
        mixtures = rng.standard_normal((CLOUD_POINTS, CLOUD_KEPT)) / np.sqrt(CLOUD_KEPT)
        clouds.append(np.clip(lowest[0] + mixtures @ (lowest - lowest[0]), -1, 1))
    return np.vstack([cloud[:CLOUD_KEPT] for cloud in clouds])


def choose_batch(
    surrogate: Posterior, candidates: np.ndarray, count: int, rng: np.random.Generator
) -> list[int]:
    """Maximise the batch's expected largest utility (the paper's CLSF), a point at a time."""
    utility = sampled_utility(surrogate, candidates, SAMPLES, rng)
    chosen: list[int] = []
    for _ in range(count):
        so_far = utility[:, chosen].max(axis=1, keepdims=True, initial=-np.inf)
        acquisition = np.maximum(utility, so_far).mean(axis=0)
        acquisition[chosen] = -np.inf
        chosen.append(int(acquisition.argmax()))
    return chosen


def sampled_utility(
    surrogate: Posterior, points: np.ndarray, samples: int, rng: np.random.Generator
) -> np.ndarray:
    """-μ + √(π/2)|δ| for joint draws δ, (samples, points). For one point, its mean is -μ + σ."""
    variances, directions = np.linalg.eigh(surrogate.covariance(points))
    draws = rng.standard_normal((samples, len(points))) * np.sqrt(np.maximum(variances, 0))
    deviations = draws @ directions.T
    return np.sqrt(np.pi / 2) * np.abs(deviations) - surrogate.mean(points)
