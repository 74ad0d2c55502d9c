"""Diffuse light has few degrees of freedom, so 200 rows can stand for thousands of readings."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import qr
from scipy.sparse.linalg import LinearOperator
from scipy.spatial.distance import cdist

from fmtct.reconstruction.solvers.system import System

RANK = 200
FOCUSED_RANK = 400  # rows, once sources are known: with half, a radius varies by 15% with the seed
NODES_PER_ROW = 10  # neighbours are alike, so a sample of the columns has the range of all
FOCUS_MM, FOCUS_WEIGHT = 4.0, 10.0  # nodes this near to a focus count so many times more


def compress(
    operator: LinearOperator,
    data: np.ndarray,
    column_norms: np.ndarray,
    *,
    nodes_mm: np.ndarray | None = None,
    volumes_mm3: np.ndarray | None = None,
    edges: np.ndarray | None = None,
    focus_mm: Sequence[np.ndarray] = (),
    rank: int = RANK,
    seed: int = 0,
) -> System:
    """Project a whitened problem, (readings, nodes), onto random mixtures of its columns.

    This is a randomised range finder. Its basis is orthonormal, so the noise stays white.

    column_norms  (nodes,), roughly. Columns are mixed at unit length, so that deep nodes count.
    focus_mm      where dye is suspected. The rows keep the differences that place a source there.
    """
    readings, nodes = operator.shape
    if readings <= rank:
        basis = np.eye(readings, dtype=operator.dtype)
    else:
        rng = np.random.default_rng(seed)
        seen = np.flatnonzero(column_norms > np.finfo(np.float32).eps ** 2 * column_norms.max())
        weights = np.zeros(nodes)
        weights[rng.permutation(seen)[: NODES_PER_ROW * rank]] = 1
        if nodes_mm is not None and len(focus_mm):
            weights[seen[cdist(nodes_mm[seen], focus_mm).min(axis=1) < FOCUS_MM]] = FOCUS_WEIGHT
        mixed = np.flatnonzero(weights)
        mixtures = np.zeros((nodes, rank), np.float32)
        mixtures[mixed] = rng.standard_normal((len(mixed), rank), dtype=np.float32)
        mixtures[mixed] *= (weights[mixed] / column_norms[mixed])[:, None]
        basis = qr(operator.matmat(mixtures), mode="economic", overwrite_a=True)[0]
    projected = basis.T @ data.astype(float)
    unexplained = float(np.sum((data - basis @ projected) ** 2))
    return System(
        operator.rmatmat(basis).T, projected, readings, unexplained, nodes_mm, volumes_mm3, edges
    )
