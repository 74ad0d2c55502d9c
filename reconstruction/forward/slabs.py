"""A direct solver for long bodies: in slabs the matrix is block tridiagonal, with dense blocks."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import get_lapack_funcs
from scipy.sparse.csgraph import reverse_cuthill_mckee


def slab_order(pattern: sparse.csr_array, nodes_mm: np.ndarray) -> tuple[np.ndarray, list[slice]]:
    """An order of the nodes, and runs of it that touch only their neighbours: the cheapest one."""
    orders = [
        *np.argsort(nodes_mm.T, kind="stable"),
        reverse_cuthill_mckee(pattern, symmetric_mode=True),
    ]
    choices = [(order, _slabs(pattern, order)) for order in orders]
    return min(choices, key=lambda choice: sum((slab.stop - slab.start) ** 3 for slab in choice[1]))


def _slabs(pattern: sparse.csr_array, order: np.ndarray) -> list[slice]:
    rank = np.argsort(order)
    last_neighbour = np.maximum.reduceat(rank[pattern.indices], pattern.indptr[:-1])
    reach = np.maximum.accumulate(last_neighbour[order]) + 1
    ends = [0, 1]
    while ends[-1] < len(order):
        ends.append(max(int(reach[ends[-1] - 1]), ends[-1] + 1))
    return [slice(start, stop) for start, stop in pairwise(ends)]


class SlabSolver:
    """The inverse of a symmetric positive definite matrix, in the matrix's own precision."""

    def __init__(self, matrix: sparse.csr_array, order: np.ndarray, slabs: list[slice]) -> None:
        matrix = matrix[order][:, order]
        self._order, self._slabs, self._dtype = order, slabs, matrix.dtype
        self._couplings = [matrix[slab, before] for before, slab in pairwise(slabs)]
        self._inverses = [invert_positive(matrix[slabs[0], slabs[0]].toarray())]
        for slab, coupling in zip(slabs[1:], self._couplings, strict=True):
            # Schur's complement of all the slabs before.
            block = matrix[slab, slab].toarray() - coupling @ (coupling @ self._inverses[-1]).T
            self._inverses.append(invert_positive(block))

    def solve(self, loads: np.ndarray | sparse.sparray) -> np.ndarray:
        """The fields (nodes, k) of loads (nodes, k)."""
        if sparse.issparse(loads):
            fields = sparse.csr_array(loads, dtype=self._dtype)[self._order].toarray()
        else:
            fields = loads[self._order].astype(self._dtype, copy=False)
        steps = list(
            zip(pairwise(self._slabs), self._couplings, pairwise(self._inverses), strict=True)
        )
        fields[self._slabs[0]] = self._inverses[0] @ fields[self._slabs[0]]
        for (before, slab), coupling, (_, inverse) in steps:
            fields[slab] = inverse @ (fields[slab] - coupling @ fields[before])
        for (slab, after), coupling, (inverse, _) in reversed(steps):
            fields[slab] -= inverse @ (coupling.T @ fields[after])
        return fields[np.argsort(self._order)]


def invert_positive(block: np.ndarray) -> np.ndarray:
    """By Cholesky's factor. It overwrites `block`."""
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (block,))
    factor, failed = factorise(block.T, overwrite_a=True, clean=True)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    half = invert(factor, overwrite_c=True)[0]
    half[np.diag_indices_from(half)] /= 2
    return half + half.T
