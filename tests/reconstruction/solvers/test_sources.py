from dataclasses import replace

import numpy as np
import pytest

from fmtct.reconstruction.solvers.sources import pick_sources, source_clusters
from fmtct.reconstruction.solvers.system import Solution
from tests.reconstruction.phantom import lattice, phantom_system

NODES = lattice(6)[0]


def spikes(*places_and_amounts):
    each = [amount * (place == NODES).all(axis=1) for place, amount in places_and_amounts]
    return Solution(np.sum(each, axis=0, dtype=float))


def test_spikes_of_one_body_are_one_source_at_their_centre_of_mass():
    solution = spikes(((0, 0, 0), 0.25), ((2, 0, 0), 0.75))
    (source,) = pick_sources(phantom_system([(1.5, 0, 0)]), solution)
    assert (*source.centre_mm, source.amount, source.volume_mm3) == pytest.approx((1.5, 0, 0, 1, 1))


def test_a_source_twenty_times_fainter_is_kept_and_comes_second():
    system = phantom_system([(-3, 0, -3), (3, 0, 3)], [0.05, 1])
    sources = pick_sources(system, spikes(((-3, 0, -3), 0.05), ((3, 0, 3), 1)))
    assert [source.amount for source in sources] == [1, 0.05]


def test_a_spike_that_the_data_do_not_need_is_no_source_however_large():
    solution = spikes(((2, 0, 0), 1), ((-4, 0, 5), 3))
    (cluster,) = source_clusters(phantom_system([(2, 0, 0)]), solution)
    assert NODES[cluster.nodes].tolist() == [[2, 0, 0]]


def test_a_spike_that_only_mends_a_misplaced_source_is_part_of_it():
    solution = spikes(((0, 0, 0), 0.8), ((4, 0, 0), 0.2))
    (source,) = pick_sources(phantom_system([(0.8, 0, 0)]), solution)
    assert source.centre_mm == pytest.approx((0.8, 0, 0))


def test_a_smooth_map_is_one_source_with_all_its_dye():
    smooth = np.exp(-np.sum(NODES**2, axis=1) / 8)
    system = phantom_system([])
    system = replace(system, data=system.data + system.matrix @ smooth)
    (source,) = pick_sources(system, Solution(smooth))
    assert source.amount == pytest.approx(smooth.sum())
    assert source.volume_mm3 == pytest.approx(4 / 3 * np.pi * (8 * np.log(2)) ** 1.5, rel=0.1)


def test_noise_has_no_source_whatever_the_yield():
    solution = Solution(np.random.default_rng(0).exponential(size=len(NODES)))
    assert pick_sources(phantom_system([]), solution) == []
