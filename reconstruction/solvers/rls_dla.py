"""Recursive least squares dictionary learning: the yield is a few learnt patterns.

One scan is too little to learn from. So the training signals are those of patches of dye where the
L1 solution puts it. Each learnt atom is kept with the pattern of yield that gives it.
"""

from functools import partial
from itertools import islice

import numpy as np

from fmtct.reconstruction.inputs import Settings
from fmtct.reconstruction.solvers import ivtcg
from fmtct.reconstruction.solvers.active_set import weighted_lasso
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.lasso import solve_lasso
from fmtct.reconstruction.solvers.noise import noise_threshold
from fmtct.reconstruction.solvers.omp import pursue
from fmtct.reconstruction.solvers.system import Solution, System

PATCH_NODES = 20  # at most
LEAST_LIKENESS = 0.8  # the cosine between two nodes' signals
ATOMS = 80  # besides one for each node of the L1 solution
TRAINING_SIGNALS = 1500
SPARSITY = 3  # atoms in the code of a training signal
MEMORY = 0.995  # the forgetting factor at the first signal; it rises to 1


def solve(system: System, settings: Settings) -> Solution:
    dictionary, rng = Dictionary.of(system, settings.device), np.random.default_rng(settings.seed)
    pilot = solve_lasso(system, dictionary, ivtcg.minimise)
    seeds = np.flatnonzero(pilot.nodal_yield)
    if not len(seeds):
        return pilot
    likeness = np.column_stack([dictionary.correlate(atom) for atom in dictionary.columns(seeds).T])
    region = np.union1d(seeds, np.nonzero(most_alike(likeness, PATCH_NODES))[0])
    columns = dictionary.columns(region)
    start = np.column_stack([region[:, None] == seeds, patches(columns, ATOMS, rng)])
    patterns = np.maximum(learn(columns, start, patches(columns, TRAINING_SIGNALS, rng)), 0)
    lam = noise_threshold(system, dictionary)
    c = np.zeros(len(dictionary.atoms))
    code = weighted_lasso(columns @ patterns, system.data, lam * patterns.sum(axis=0))
    c[region] = patterns @ code
    residual = system.data - columns @ c[region]
    objective = [system.misfit(system.data), system.misfit(residual) + lam * float(c.sum())]
    return Solution(c * dictionary.yield_per_coefficient, objective)


def patches(columns: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Random patches, (nodes, count): a node and those whose signals are most like its own."""
    likeness = (columns.T @ columns)[:, rng.integers(columns.shape[1], size=count)]
    inside = most_alike(likeness, rng.integers(1, PATCH_NODES + 1, count))
    return inside / np.linalg.norm(columns @ inside, axis=0)


def most_alike(likeness: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """A mask of the highest `counts` in each column, if alike enough to be neighbours."""
    ranks = np.argsort(np.argsort(-likeness, axis=0), axis=0)
    return (ranks < counts) & (likeness > LEAST_LIKENESS)


def learn(columns: np.ndarray, patterns: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Code each patch's signal sparsely, then update the patterns' least-squares fit to all.

    `columns` are (rows, nodes), `patterns` (nodes, atoms), and `training` (nodes, patches).
    """
    patterns, atoms = patterns.copy(), columns @ patterns
    inverse = np.eye(patterns.shape[1])  # of the codes' summed outer products

    def rate(residual: np.ndarray, _: np.ndarray) -> np.ndarray:
        return residual @ atoms / np.sqrt(np.einsum("ij,ij->j", atoms, atoms))

    forgetting = np.linspace(MEMORY, 1, training.shape[1])
    for patch, signal, kept in zip(training.T, training.T @ columns.T, forgetting, strict=True):
        steps = pursue(rate, partial(atoms.take, axis=1), signal)
        *_, (chosen, code, residual) = islice(steps, SPARSITY)
        inverse /= kept
        direction = inverse[:, chosen] @ code
        gain = direction / (1 + code @ direction[chosen])
        patterns += np.outer(patch - patterns[:, chosen] @ code, gain)
        atoms += np.outer(residual, gain)
        inverse -= np.outer(direction, gain)
    return patterns
