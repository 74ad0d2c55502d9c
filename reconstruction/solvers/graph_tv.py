"""Total variation on the mesh's graph: minimise ½‖Ax - Φ‖² + Σ pⱼxⱼ + Σ wᵢⱼ|xᵢ - xⱼ| over x ≥ 0.

A yield is a stack of plateaus, and its variation is the sum of their rims. So this is an L1 problem
over plateaus, and the one that would help most is a minimum cut. Adding those solves it exactly.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers.active_set import weighted_lasso
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.noise import noise_threshold
from fmtct.reconstruction.solvers.sources import components
from fmtct.reconstruction.solvers.system import Solution, System

MAX_ROUNDS = 150
RIM_SHARE = 0.1  # what a lone node pays for its rim, over what it pays for itself
TOLERANCE = 2e-3  # by which a plateau's gain may exceed its penalty, over that penalty
FULL_CAPACITY = 2**29  # of an edge: SciPy's maximum flow counts in 32-bit integers


def solve(system: System, settings: Settings) -> Solution:
    edges = system.geometry("graph-tv")[2]
    dictionary = Dictionary.of(system, settings.device)
    norms, (node_penalties, edge_penalties) = dictionary.norms, term_weights(system, dictionary)
    plateaus = np.zeros((0, len(norms)), bool)
    signals, penalties, heights = np.zeros((len(system.data), 0)), np.zeros(0), np.zeros(0)
    residual, objective = system.data, [system.misfit(system.data)]
    for _ in range(MAX_ROUNDS):
        gains = norms * dictionary.correlate(residual) / (1 + TOLERANCE) - node_penalties
        new = best_plateaus(gains, edges, edge_penalties)
        if not new:
            break
        plateaus = np.vstack([plateaus, new])
        signals = np.column_stack([signals, *(dictionary.combine(norms * mask) for mask in new)])
        rims = [edge_penalties @ (mask[edges[:, 0]] != mask[edges[:, 1]]) for mask in new]
        penalties = np.append(penalties, new @ node_penalties + rims)
        costs = weighted_lasso(signals / penalties, system.data, np.ones(len(penalties)))
        heights = costs / penalties
        used = heights > 0
        plateaus, signals = plateaus[used], signals[:, used]
        penalties, heights = penalties[used], heights[used]
        residual = system.data - signals @ heights
        objective.append(system.misfit(residual) + float(penalties @ heights))
    return Solution(heights @ plateaus, objective)


def term_weights(system: System, dictionary: Dictionary) -> tuple[np.ndarray, np.ndarray]:
    """p for each node, the L1 weight, and w for each edge. Both follow the columns' lengths."""
    edges = system.geometry("graph-tv")[2]
    lone = noise_threshold(system, dictionary) * dictionary.norms
    degrees = np.bincount(edges.ravel(), minlength=len(lone))
    return lone, RIM_SHARE * (lone[edges] / degrees[edges]).mean(axis=1)


def best_plateaus(
    gains: np.ndarray, edges: np.ndarray, edge_penalties: np.ndarray
) -> list[np.ndarray]:
    """Masks of the connected parts of the set whose gains most exceed its rim's penalty."""
    count, total = len(gains), gains[gains > 0].sum()
    if total == 0:
        return []
    source, sink, nodes = count, count + 1, np.arange(count)
    tails = np.concatenate([edges[:, 0], edges[:, 1], np.where(gains > 0, source, nodes)])
    heads = np.concatenate([edges[:, 1], edges[:, 0], np.where(gains > 0, nodes, sink)])
    shares = np.minimum(np.concatenate([edge_penalties, edge_penalties, np.abs(gains)]) / total, 1)
    capacities = (FULL_CAPACITY * shares).astype(np.int32)
    capacity = csr_array((capacities, (tails, heads)), (count + 2, count + 2))
    spare = (capacity - maximum_flow(capacity, source, sink).flow) > 0
    inside = np.isin(nodes, breadth_first_order(spare, source, return_predecessors=False))
    within = edges[inside[edges].all(axis=1)]
    parts = components(within[:, 0], within[:, 1], count)
    return [parts == part for part in np.unique(parts[inside])]
