"""Each convex solver against the conditions of its minimum, worked out here in double precision."""

import numpy as np
import pytest
from hypothesis import given, strategies
from scipy import sparse
from scipy.optimize import linprog, nnls

from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers import SOLVERS, abal, elastic_net, graph_tv
from fmtct.reconstruction.solvers.active_set import weighted_lasso
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.noise import noise_threshold
from tests.reconstruction.phantom import phantom_system


@pytest.fixture(scope="module")
def system():
    return phantom_system([(1.3, -1.4, 1.6), (-1, 0.5, -2)], radius=4, rank=60, noise=0.1)


@pytest.fixture(scope="module")
def dictionary(system):
    return Dictionary.of(system, "cpu")


def pull(system, x):
    """Minus the misfit's gradient."""
    matrix = system.matrix.astype(float)
    return matrix.T @ (system.data - matrix @ x)


def assert_stationary(x, slope, tolerance):
    assert x.min() >= 0
    assert slope.min() > -tolerance
    assert np.abs(slope[x > 0]).max(initial=0) < tolerance


@pytest.mark.parametrize("name", ["fista", "ivtcg"])
def test_l1(name, system, dictionary):
    x, lam = SOLVERS[name](system, Settings()).nodal_yield, noise_threshold(system, dictionary)
    assert_stationary(x, lam - pull(system, x) / dictionary.norms, 2e-3 * lam)


def test_pursuit_leaves_a_residual_orthogonal_to_its_atoms(system, dictionary):
    x = SOLVERS["omp"](system, Settings()).nodal_yield
    assert np.abs(pull(system, x) / dictionary.norms)[x > 0].max() < 1e-3


@pytest.mark.parametrize(
    ("name", "share"), [("tikhonov", 0), ("elastic-net", elastic_net.L1_SHARE)]
)
def test_quadratic_penalty(name, share, system, dictionary):
    x = SOLVERS[name](system, Settings()).nodal_yield
    excess = pull(system, x) / dictionary.norms - share * noise_threshold(system, dictionary)
    rho = excess @ x / (x @ x)
    assert rho > 0
    assert_stationary(x, rho * x - excess, 0.02 * excess.max())


def test_tikhonov_is_a_stacked_least_squares_fit(system, dictionary):
    rho = 50 * np.median(dictionary.norms)
    stacked = np.vstack([system.matrix, np.diag(np.sqrt(rho * dictionary.norms))])
    exact = nnls(stacked, np.append(system.data, np.zeros(len(dictionary.norms))))[0]
    found = elastic_net.minimise(dictionary, system.data, 0.0, rho, system.data)[0]
    np.testing.assert_allclose(found, exact, atol=2e-3 * exact.max())


def test_total_variation(system, dictionary):
    """If R(tx) = tR(x), then g is a subgradient where gᵀx = R(x), and gᵀz ≤ R(z) for all z."""
    x = SOLVERS["graph-tv"](system, Settings()).nodal_yield
    g, (p, w) = pull(system, x), graph_tv.term_weights(system, dictionary)
    nodes, jumps = sparse.eye_array(len(x), format="csr"), sparse.eye_array(len(w))
    difference = nodes[system.edges[:, 0]] - nodes[system.edges[:, 1]]
    assert g @ x == pytest.approx(p @ x + w @ np.abs(difference @ x), rel=graph_tv.TOLERANCE)
    above = sparse.block_array([[difference, -jumps], [-difference, -jumps]])
    costs = np.append(p - g / (1 + 2 * graph_tv.TOLERANCE), w)
    best = linprog(costs, above, np.zeros(2 * len(w)), bounds=(0, 1))
    assert best.fun == pytest.approx(0, abs=1e-6 * p.max())


@given(strategies.integers(0, 2**32 - 1), strategies.integers(1, 12))
def test_weighted_lasso_with_more_columns_than_rows(seed, count):
    rng = np.random.default_rng(seed)
    columns, data = rng.normal(size=(6, count)), 100 * rng.normal(size=6)
    penalties = rng.uniform(1, 50, count)
    t = weighted_lasso(columns, data, penalties)
    assert_stationary(t, penalties - columns.T @ (data - columns @ t), 1e-6)


def test_abals_inner_problem():
    rng = np.random.default_rng(0)
    columns, data, penalties = rng.normal(size=(40, 15)), rng.normal(size=40), rng.uniform(1, 4, 15)
    x = abal.weighted_l1(columns, data, penalties, 30.0, np.zeros(15))
    assert x.any()
    assert_stationary(x, penalties - columns.T @ (data - columns @ x), 1e-6)
