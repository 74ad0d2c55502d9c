"""How far the data can be trusted. Solvers take their parameters from here."""

import numpy as np

from fmtct.reconstruction.solvers.active_set import nonnegative_fit
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.system import System

NODE_SHARE = 1 / 3  # of the chance gain: a source between nodes needs several, of little gain each
MAX_ROUNDS = 20
CANDIDATES = 50  # nodes that may join the fit in one round
STALLED = 0.98  # a round that leaves this share of the misfit is the last


def chance_gain(system: System, misfit: float) -> float:
    """The squared misfit that the best of all nodes could remove, though it held no dye.

    That is 2σ² ln(nodes), the square of the universal threshold, taken for 100 nodes at least. σ²
    is the noise's, or the squared `misfit` per row if that is larger: errors of the light model are
    smooth, so they gather in the rows that compression keeps.
    """
    rows, nodes = system.matrix.shape
    return 2 * float(np.log(max(nodes, 100))) * max(1.0, misfit / rows)


def node_gain(system: System, misfit: float) -> float:
    """The squared misfit that a node must remove to hold dye."""
    return NODE_SHARE * chance_gain(system, misfit)


def noise_threshold(system: System, dictionary: Dictionary) -> float:
    """The L1 weight: the product with the residual that a unit atom must reach to hold dye."""
    return float(np.sqrt(node_gain(system, least_misfit(system, dictionary))))


def least_misfit(system: System, dictionary: Dictionary) -> float:
    """The squared residual that no yield can explain, or one as small as the noise's."""
    support, residual = np.empty(0, int), system.data
    for _ in range(MAX_ROUNDS):
        working = np.union1d(support, np.argsort(-dictionary.correlate(residual))[:CANDIDATES])
        columns, before = dictionary.columns(working), residual @ residual
        c = nonnegative_fit(columns, system.data)[0]
        support, residual = working[c > 0], system.data - columns @ c
        if not len(residual) < residual @ residual < STALLED * before:
            break
    return float(residual @ residual)
