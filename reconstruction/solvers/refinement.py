"""Atoms finer than the mesh: balls of several widths, on a grid that closes in on each source."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from fmtct.reconstruction.solvers.balls import Balls
from fmtct.reconstruction.solvers.sources import ECHO_MM, source_clusters
from fmtct.reconstruction.solvers.system import Solution, System
from fmtct.reconstruction.uptake.blob_fit import LOG_RADIUS
from fmtct.reconstruction.uptake.blobs import Blob

# The atoms round a source: its centre (mm) and log radius, each moved by -1, 0 or 1 steps. All
# levels together reach 1.2 mm and a factor of 4, and the last has steps of 0.04 mm and 5%.
GRID = np.array(list(product((-1, 0, 1), repeat=4))) * (0.5, 0.5, 0.5, 0.6)
SHRINK, LEVELS = 0.6, 6
MISFIT_RATIO = 2.0  # if balls leave this much more than the nodes did, the dye is not in balls


def refine(
    system: System, nodal: Solution, solve: Callable[[System, np.ndarray], np.ndarray]
) -> Solution:
    """Put a ball in place of each source's nodes: the mean of the atoms that `solve` chooses.

    `solve` gets a system of those atoms and the remaining nodes, and each one's prior as a χ².
    """
    if not (clusters := source_clusters(system, nodal)):
        return nodal
    geometries = np.array([[*cluster.centre_mm, LOG_RADIUS] for cluster in clusters])
    nodes_mm, support = system.geometry("refining")[0], np.flatnonzero(nodal.nodal_yield)
    others = support[cdist(nodes_mm[support], geometries[:, :3]).min(axis=1) > ECHO_MM]
    balls = Balls(system)
    for level in range(LEVELS):
        atoms = geometries[:, None] + GRID * SHRINK**level
        signals, priors = balls.columns(atoms.reshape(-1, 4))
        finer = System(np.c_[signals, system.matrix[:, others]], system.data, system.readings)
        found = solve(finer, np.pad(priors, (0, len(others))))
        amounts = found[: len(priors)].reshape(len(geometries), -1)
        if not (kept := amounts.any(axis=1)).any():
            return nodal
        totals = amounts[kept].sum(axis=1)
        # Each source's new geometry is the mean of its atoms', weighted by their amounts.
        geometries = np.einsum("sa,sag->sg", amounts[kept], atoms[kept]) / totals[:, None]
    before = system.matrix[:, support] @ nodal.nodal_yield[support] - system.data
    after = finer.matrix @ found - system.data
    if after @ after > MISFIT_RATIO * max(before @ before, len(before)):
        return nodal
    rest = np.bincount(others, found[len(priors) :], len(nodes_mm)).astype(float)
    return Solution(rest, nodal.objective, list(map(Blob, totals, balls.as_seen(geometries))))
