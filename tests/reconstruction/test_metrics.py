from dataclasses import astuple

import numpy as np
import pytest

from fmtct.reconstruction.metrics import Match, Overlap, match_sources, node_dice, overlap

NO_OTHERS = np.empty((0, 3))


def ball(centre, radius):
    return lambda points: (np.linalg.norm(points - centre, axis=-1) <= radius).astype(float)


def test_pairing_is_one_to_one_and_makes_the_most_pairs():
    matches = match_sources([(0, 0, 0), (2, 0, 0)], [(1.9, 0, 0), (4.5, 0, 0)])
    assert matches == [Match(0, 1.9), Match(1, 2.5)]
    assert match_sources([(0, 0, 0), (1, 0, 0)], [(1, 0, 0)]) == [None, Match(0, 0.0)]


def test_nothing_near_is_no_match():
    assert match_sources([(0, 0, 0)], [(0, 3.1, 0)]) == [None]
    assert match_sources([(0, 0, 0)], []) == [None]
    assert match_sources([], [(0, 0, 0)]) == []


def test_shifted_ball_has_the_overlap_of_a_lens():
    found = overlap(ball((0.5, 0, 0), 1), np.zeros(3), np.ones(3), NO_OTHERS)
    lens = 1 - 3 * 0.5 / 4 + 0.5**3 / 16
    assert astuple(found) == pytest.approx((lens, 2 * (1 - lens), 1), abs=0.02)


def test_volume_ratio_is_true_over_reconstructed():
    found = overlap(ball(0, 2), np.zeros(3), np.ones(3), NO_OTHERS)
    assert found.volume_ratio == pytest.approx(1 / 8, rel=0.03)


def test_a_brighter_neighbour_does_not_count():
    def pair(points):
        return ball(0, 1.001)(points) + 10 * ball((3, 0, 0), 1)(points)

    assert overlap(pair, np.zeros(3), np.ones(3), np.array([[3.0, 0, 0]])).dice > 0.99


def test_an_empty_map():
    assert overlap(ball(50, 1), np.zeros(3), np.ones(3), NO_OTHERS) == Overlap(0, 1, np.inf)


def test_dice_on_nodes_counts_them_and_leaves_a_neighbour_its_own():
    nodes = np.c_[np.arange(-3.0, 6), np.zeros((9, 2))]  # -1, 0 and 1 lie within the target
    values = np.array([0, 0, 0.4, 1, 0.6, 0, 9, 9, 0])
    assert node_dice(nodes, values, np.zeros(3), np.ones(3), np.array([[4.0, 0, 0]])) == 0.8
    assert node_dice(nodes, 0 * values, np.zeros(3), np.ones(3), NO_OTHERS) == 0
