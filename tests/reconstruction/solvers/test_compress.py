import numpy as np
import pytest
from scipy.sparse.linalg import aslinearoperator

from fmtct.reconstruction.solvers.compress import compress
from tests.reconstruction.phantom import lattice, phantom_problem


@pytest.mark.parametrize("rank", [150, 1000])
def test_keeps_the_misfit_of_a_yield(rank):
    matrix, data = phantom_problem([(1, 1, 0)], radius=4, noise=0.1)
    system = compress(aslinearoperator(matrix), data, np.linalg.norm(matrix, axis=0), rank=rank)
    x = np.random.default_rng(0).exponential(1 / matrix.shape[1], matrix.shape[1])
    assert system.matrix.shape[0] == min(rank, len(data))
    whole = np.sum((matrix @ x - data) ** 2) / 2
    assert system.misfit(system.matrix @ x - system.data) == pytest.approx(whole, rel=0.01)


def test_noise_stays_white():
    matrix, noise = phantom_problem([], radius=4)
    system = compress(aslinearoperator(matrix), noise, np.linalg.norm(matrix, axis=0), rank=200)
    assert system.data.var() == pytest.approx(1, abs=0.25)
    assert system.data @ system.data + system.unexplained == pytest.approx(noise @ noise)


def test_focus_keeps_what_tells_neighbours_apart():
    matrix, data = phantom_problem([(1, 1, 0)])
    nodes_mm = lattice(6)[0]
    here, beside = (np.all(nodes_mm == place, axis=1).argmax() for place in [(1, 1, 0), (1, 1, 1)])
    operator, norms = aslinearoperator(matrix), np.linalg.norm(matrix, axis=0)

    def lost(**focus):
        kept = compress(operator, data, norms, nodes_mm=nodes_mm, rank=60, **focus).matrix
        after, before = (np.sum((a[:, here] - a[:, beside]) ** 2) for a in (kept, matrix))
        return 1 - after / before

    assert lost(focus_mm=[np.array([1.0, 1.0, 0.0])]) < lost() / 5
