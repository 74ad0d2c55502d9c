import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from fmtct.reconstruction.solvers.bayesian_search import choose_batch, sampled_utility
from fmtct.reconstruction.solvers.gaussian_process import Posterior, Prior, fit

POINTS, ELSEWHERE = np.random.default_rng(0).uniform(-2, 2, (2, 25, 3))
VALUES = np.sin(POINTS[:, 0]) + POINTS[:, 1] * POINTS[:, 2] / 4
LENGTHS = np.array([0.8, 1.1, 1.5])


def kernel(a, b):
    return np.exp(-np.sum(((a[:, None] - b) / LENGTHS) ** 2, axis=2) / 2)


def posterior(inducing):
    return Posterior(Prior(inducing, LENGTHS, 0.05), POINTS, VALUES)


def test_is_the_exact_process_when_all_points_are_inducing():
    covariance, across = kernel(POINTS, POINTS) + 0.05 * np.eye(25), kernel(ELSEWHERE, POINTS)
    process, scale = posterior(POINTS), VALUES @ np.linalg.solve(covariance, VALUES) / 25
    mean = across @ np.linalg.solve(covariance, VALUES)
    np.testing.assert_allclose(process.mean(ELSEWHERE), mean, atol=1e-6)
    left = kernel(ELSEWHERE, ELSEWHERE) - across @ np.linalg.solve(covariance, across.T)
    np.testing.assert_allclose(process.covariance(ELSEWHERE), scale * left, atol=1e-6)
    likelihood = multivariate_normal(cov=scale * covariance).logpdf(VALUES)
    assert process.negative_log_likelihood()[0] == pytest.approx(-likelihood)


def test_likelihood_is_that_of_equation_9_at_its_best_scale():
    z = ELSEWHERE[:6]
    process, q = posterior(z), kernel(POINTS, z) @ np.linalg.solve(kernel(z, z), kernel(z, POINTS))
    covariance = process.signal_variance * (q + np.diag(1 - np.diag(q) + 0.05))
    lower, best, higher = (
        multivariate_normal(cov=k * covariance).logpdf(VALUES) for k in (0.99, 1, 1.01)
    )
    assert process.negative_log_likelihood()[0] == pytest.approx(-best)
    assert best > max(lower, higher)


def test_gradient_matches_finite_differences():
    process = posterior(ELSEWHERE[:6])
    prior = process.prior
    differences = approx_fprime(
        prior.packed(),
        lambda v: Posterior(prior.unpacked(v), POINTS, VALUES).negative_log_likelihood()[0],
    )
    np.testing.assert_allclose(process.negative_log_likelihood()[1], differences, atol=1e-4)


def test_fitting_moves_the_pseudo_inputs_and_raises_the_likelihood():
    before = posterior(ELSEWHERE[:6])
    after = fit(before.prior, POINTS, VALUES, evaluations=30)
    assert after.negative_log_likelihood()[0] < before.negative_log_likelihood()[0] - 5
    assert np.abs(after.prior.inducing - before.prior.inducing).max() > 0.1


def test_acquisition_of_one_point_is_the_confidence_bound():
    process = posterior(POINTS[:8])
    sampled = sampled_utility(process, ELSEWHERE, 40_000, np.random.default_rng(0)).mean(axis=0)
    bound = np.sqrt(process.covariance(ELSEWHERE).diagonal()) - process.mean(ELSEWHERE)
    np.testing.assert_allclose(sampled, bound, atol=0.02)


def test_a_batch_holds_no_point_twice():
    assert len(set(choose_batch(posterior(POINTS), ELSEWHERE, 6, np.random.default_rng(0)))) == 6
