"""Time ABAL against a dense transcription of the same iteration: python benchmarks/dense_abal.py

The transcription keeps every reading and node, and forms both of the paper's inverses in each
round. It takes minutes. The exit status is 1 if the two disagree, or ours is not 50 times faster.
"""

import sys
import time

import numpy as np
from scipy.sparse.linalg import aslinearoperator
from scipy.spatial.distance import cdist

from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers import abal
from fmtct.reconstruction.solvers.compress import RANK, compress
from fmtct.reconstruction.solvers.noise import NODE_SHARE

SOURCE_MM = np.array([-5.0, -4.0, 11.0])
HELD = 1e12  # the penalty that keeps a node at zero in a round where it is no candidate


def dense_abal(matrix: np.ndarray, data: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(matrix, axis=0)
    a, (m, n) = matrix / norms, matrix.shape
    gram = a.T @ a

    def error(residual: np.ndarray) -> float:
        """RANK rows' worth of the noise lies in A's range, which is all that ours sees."""
        return residual @ residual - max(m - RANK, 0)

    v, gamma, residual, reweighting, rising, turns = np.zeros(n), np.zeros(n), data, False, True, 0
    lam = NODE_SHARE * 2 * np.log(n)
    for _ in range(abal.MAX_ROUNDS):
        alpha = np.sum(a * (np.linalg.inv(lam * np.eye(m) + (a * gamma) @ a.T) @ a), axis=0)  # (15)
        g = np.sqrt(alpha)  # (20)
        free = (v > 0) | np.isin(np.arange(n), np.argsort(-(a.T @ residual) / g)[: abal.CANDIDATES])
        mu = np.where(free, abal.penalty(lam, data), HELD)
        inverse, target = np.linalg.inv(gram + np.diag(mu)), a.T @ data
        d = -np.minimum(a.T @ residual, lam * g) / mu
        for _ in range(abal.ADMM_STEPS):  # (23)
            x = inverse @ (target + mu * (v + d))
            v = free * np.maximum(x - d - lam * g / mu, 0)
            d = d - (x - v)
        previous, residual = residual, data - a @ v
        last, lam = lam, abal.adapt(lam, error(residual), error(previous), min(m, RANK))  # (25)
        if turns >= abal.TURNS:
            break
        reweighting |= np.linalg.norm(residual - previous) < abal.SETTLED * np.sqrt(last)
        if reweighting:
            gamma = v / g  # (16)
            turns += rising != (lam > last)
        rising = lam > last
    return v / norms


def our_abal(matrix: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Compression included."""
    operator = aslinearoperator(matrix.astype(np.float32))
    system = compress(operator, data, np.linalg.norm(matrix, axis=0))
    return abal.solve(system, Settings()).nodal_yield


def cylinder(readings: int, nodes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes, whitened matrix and data for the paper's cylinder in endless muscle, at 5% noise."""
    rng = np.random.default_rng(0)

    def around_axis(radii_mm: np.ndarray) -> np.ndarray:
        angles = rng.uniform(0, 2 * np.pi, len(radii_mm))
        heights_mm = rng.uniform(0, 30, len(radii_mm))
        return np.c_[radii_mm * np.cos(angles), radii_mm * np.sin(angles), heights_mm]

    skin_mm = around_axis(np.full(readings, 11.0))
    nodes_mm = around_axis(10 * np.sqrt(rng.uniform(size=nodes)))
    distances = cdist(skin_mm, np.vstack([nodes_mm, SOURCE_MM]))
    light = np.exp(-0.13 * distances) / distances
    whitened = light / (0.05 * light[:, -1:])
    return nodes_mm, whitened[:, :-1], whitened[:, -1] + rng.standard_normal(readings)


def main() -> int:
    nodes_mm, matrix, data = cylinder(readings=1500, nodes=4600)
    seconds, centres = [], []
    for solver in our_abal, dense_abal:
        start = time.process_time()
        nodal_yield = solver(matrix, data)
        seconds.append(time.process_time() - start)
        centres.append(np.average(nodes_mm, axis=0, weights=nodal_yield))
        miss_mm = np.linalg.norm(centres[-1] - SOURCE_MM)
        print(f"{solver.__name__:11}{seconds[-1]:8.2f} CPU s, {miss_mm:.3f} mm off")
    ratio, apart_mm = seconds[1] / seconds[0], np.linalg.norm(centres[0] - centres[1])
    print(f"{ratio:.0f} times faster; the two centres are {apart_mm:.3f} mm apart")
    return int(ratio < 50 or apart_mm > 0.1)


if __name__ == "__main__":
    sys.exit(main())
