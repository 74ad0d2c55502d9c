"""The update rules of the two baselines that learn, against the direct calculation."""

import numpy as np

from fmtct.reconstruction.solvers import rls_dla, sbl_lcgl


def test_evidence_of_one_node_is_the_change_in_the_whole():
    rng = np.random.default_rng(0)
    others, atom, data = rng.normal(size=(8, 3)), rng.normal(size=8), rng.normal(size=8)
    without = np.eye(8) + others @ others.T

    def whole(gamma):
        covariance = without + gamma * np.outer(atom, atom)
        misfit = data @ np.linalg.solve(covariance, data)
        return -(np.linalg.slogdet(covariance)[1] + misfit + 0.3 * gamma) / 2

    s, q = atom @ np.linalg.solve(without, np.c_[atom, data])
    np.testing.assert_allclose(sbl_lcgl.log_evidence(2.5, s, q, 0.3), whole(2.5) - whole(0))


def test_dictionary_learning_recovers_the_patterns_behind_its_signals():
    rng = np.random.default_rng(0)
    true = np.linalg.qr(rng.normal(size=(20, 8)))[0]
    codes = rng.uniform(0.5, 1, (8, 600))
    codes *= rng.permuted(np.tile(np.arange(8)[:, None], 600), axis=0) < 3
    learnt = rls_dla.learn(np.eye(20), true + 0.1 * rng.normal(size=true.shape), true @ codes)
    assert np.min(np.sum(learnt * true, axis=0) / np.linalg.norm(learnt, axis=0)) > 0.98
