"""What ABAL's adaptive λ buys against a fixed one, from several starts.

    python -m benchmarks.abal_lambda

Each simulated phantom holds a bright source and one a fifth as bright, and its optics are 10% off.
"""

import numpy as np

from benchmarks.measure import print_table
from fmtct.reconstruction.metrics import match_sources
from fmtct.reconstruction.solvers import abal
from fmtct.reconstruction.solvers.dictionary import Dictionary
from fmtct.reconstruction.solvers.sources import pick_sources
from tests.reconstruction.phantom import phantom_system

STARTS = 0.1, 1, 10, 100, 1000, 10000  # in noise variances
PHANTOMS = 8
RULES = {
    "fixed": lambda lam, *errors: lam,
    "as printed": lambda lam, error, last, least: abal.adapt(lam, error, last, np.inf),
    "ours": abal.adapt,
}


def phantom(seed):
    centres = np.random.default_rng(seed).uniform(-1.5, 1.5, (2, 3)) + np.outer((-3, 3), (0, 0, 1))
    system = phantom_system(centres, [1, 0.2], noise=0.05, true_decay_per_mm=0.275, seed=seed)
    return centres, system


def outcome(centres, system, rule, start):
    """The number of nodes that hold dye, and the worse error in mm; infinite for a wrong count."""
    solution = abal.learn(system, Dictionary.of(system, "cpu"), rule, start)
    found = [source.centre_mm for source in pick_sources(system, solution)]
    nodes = np.count_nonzero(solution.nodal_yield)
    if len(found) != len(centres):
        return nodes, np.inf
    return nodes, max(match.error_mm for match in match_sources(centres, found, np.inf))


def cell(phantoms, rule, start):
    nodes, errors_mm = np.transpose([outcome(*each, rule, start) for each in phantoms])
    return f"{np.sum(errors_mm < 1)} ({np.median(nodes):.0f})"


def main():
    phantoms = [phantom(seed) for seed in range(PHANTOMS)]
    print(f"Phantoms of {PHANTOMS} with both sources within 1 mm (median nodes that hold dye)\n")
    rows = [[name, *(cell(phantoms, rule, s) for s in STARTS)] for name, rule in RULES.items()]
    print_table(["λ₀", *map(str, STARTS)], rows)


if __name__ == "__main__":
    main()
