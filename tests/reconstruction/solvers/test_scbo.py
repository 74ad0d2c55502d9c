from dataclasses import replace

import numpy as np
import pytest

from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.metrics import match_sources
from fmtct.reconstruction.solvers import scbo
from fmtct.reconstruction.solvers.balls import Balls
from fmtct.reconstruction.solvers.bayesian_search import search
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.sources import pick_sources
from tests.reconstruction.phantom import phantom_system

PAIR = [(-1, 2.2, -1.7), (-1, 2.2, 2.3)]


def random_search(objective, start, reach, budget, rng):
    points = start + reach * np.vstack([0 * start, rng.uniform(-1, 1, (budget - 1, len(start)))])
    return points, np.array([objective(point) for point in points])


@pytest.fixture(scope="module")
def system():
    return phantom_system(PAIR)


@pytest.fixture(scope="module")
def solution(system):
    return scbo.solve(system, Settings())


def test_two_sources_4_mm_apart_stay_two(system, solution):
    sources = pick_sources(system, solution)
    assert len(sources) == 2
    matches = match_sources(PAIR, [source.centre_mm for source in sources])
    assert max(match.error_mm for match in matches) < 0.476


def test_reports_equation_5_of_its_balls(system, solution):
    objective = scbo.Objective(system, Dictionary.of(system, "cpu"))
    signals, priors = Balls(system).columns(np.array([ball.geometry for ball in solution.balls]))
    signals *= [ball.amount for ball in solution.balls]
    t = np.linalg.norm(signals, axis=0)
    volumes = [4 / 3 * np.pi * ball.radius_mm**3 for ball in solution.balls]
    penalty = objective.l1 * t.sum() + objective.l2 / 2 * np.sum(t**2 / volumes) + priors.sum() / 2
    misfit = system.misfit(signals.sum(axis=1) - system.data)
    assert solution.objective[-1] == pytest.approx(misfit + penalty, rel=1e-4)


def test_an_earlier_ball_that_the_data_no_longer_need_is_dropped(solution):
    one = replace(phantom_system(PAIR[:1]), previous=solution)
    (ball,) = scbo.solve(one, Settings()).balls
    assert ball.centre_mm == pytest.approx(PAIR[0], abs=0.15)


def test_beats_random_search_in_its_place(system, solution, monkeypatch):
    monkeypatch.setattr(scbo, "search", random_search)
    by_chance = scbo.solve(system, Settings())
    assert len(by_chance.objective) >= len(solution.objective)
    assert solution.objective[-1] < by_chance.objective[-1]


@pytest.mark.parametrize("seed", range(3))
def test_search_keeps_its_budget_and_goes_far_below_random_search(seed):
    def valley(point):
        return np.sum((np.cumsum(point - [1.0, -2.0, 0.5, 2.0]) * [1, 2, 3, 4]) ** 2)

    found, by_chance = (
        f(valley, np.zeros(4), 3.0, 100, np.random.default_rng(seed))[1]
        for f in (search, random_search)
    )
    assert len(found) == len(by_chance) == 100
    assert found.min() < by_chance.min() / 100


def test_the_seed_decides_the_search():
    def points(seed):
        rng = np.random.default_rng(seed)
        return search(lambda point: point @ point, np.ones(2), 2.0, 30, rng)[0]

    np.testing.assert_array_equal(points(1), points(1))
    assert not np.array_equal(points(1), points(2))
