from dataclasses import replace

import numpy as np
import pytest

from benchmarks.abal_lambda import RULES, outcome, phantom
from benchmarks.dense_abal import cylinder, dense_abal, our_abal
from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.metrics import match_sources
from fmtct.reconstruction.solvers import abal
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.sources import pick_sources
from fmtct.reconstruction.solvers.system import System
from tests.reconstruction.phantom import phantom_system

ONE = [(2.3, -1.4, 0.6)]


def errors_mm(system, centres):
    sources = pick_sources(system, abal.solve(system, Settings()))
    assert len(sources) == len(centres)
    matches = match_sources(centres, [source.centre_mm for source in sources])
    return [match.error_mm for match in matches]


def test_weights_are_those_of_equation_15():
    dictionary = Dictionary.of(phantom_system([], radius=4, rank=60), "cpu")
    a, gamma = dictionary.atoms.T.astype(float), np.zeros(len(dictionary.atoms))
    gamma[[40, 200, 201]] = 500, 90, 2000
    alpha = np.diag(a.T @ np.linalg.inv(15 * np.eye(len(a)) + a @ np.diag(gamma) @ a.T) @ a)
    np.testing.assert_allclose(abal.reweight(dictionary, gamma, 15), np.sqrt(alpha), rtol=1e-3)


def test_lambda_follows_equation_25():
    assert abal.adapt(10, error=50, last_error=100, least_error=50) == pytest.approx(9)
    assert abal.adapt(10, error=99, last_error=100, least_error=99) == pytest.approx(11)
    assert abal.adapt(10, error=99, last_error=100, least_error=50) == pytest.approx(9)


def test_equation_25_recovers_from_a_start_at_which_a_fixed_lambda_fails():
    case = phantom(0)
    assert outcome(*case, abal.adapt, 1e4)[1] < 1 < outcome(*case, RULES["fixed"], 1e4)[1]


def test_equation_25_prunes_the_nodes_that_a_fixed_lambda_keeps(monkeypatch):
    system = replace(phantom(0)[1], nodes_mm=None)
    adapted = np.count_nonzero(abal.solve(system, Settings()).nodal_yield)
    monkeypatch.setattr(abal, "adapt", RULES["fixed"])
    assert adapted < np.count_nonzero(abal.solve(system, Settings()).nodal_yield)


def test_dye_that_is_not_in_a_ball_stays_on_the_nodes():
    rod = phantom_system([(0, 0, z) for z in (-1.4, 1.4)], noise=0.003, size=0.3)
    assert not abal.solve(rod, Settings()).balls


def test_agrees_with_the_dense_transcription():
    nodes_mm, matrix, data = cylinder(readings=350, nodes=500)
    ours, dense = (
        np.average(nodes_mm, axis=0, weights=solve(matrix, data))
        for solve in (our_abal, dense_abal)
    )
    assert np.linalg.norm(ours - dense) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_two_sources_4_mm_apart_stay_two(seed):
    centres = [(-1, 2.2, -1.7), (-1, 2.2, 2.3)]
    assert max(errors_mm(phantom_system(centres, seed=seed), centres)) < 0.46


def test_a_quarter_noise():
    assert errors_mm(phantom_system(ONE, noise=0.25), ONE)[0] < 0.38


def test_wrong_optics_make_no_second_source():
    assert errors_mm(phantom_system(ONE, noise=0.01, true_decay_per_mm=0.3), ONE)[0] < 0.5


def test_a_handful_of_readings_is_not_all_taken_for_noise():
    system = System(np.eye(3), np.array([0, 500.0, 0]), readings=3)
    assert abal.solve(system, Settings()).nodal_yield == pytest.approx([0, 500, 0], rel=0.01)
