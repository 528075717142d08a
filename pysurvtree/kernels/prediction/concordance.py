"""Weighted counts of ordered pairs, in O(n log n)."""

from pysurvtree.arrays import Flags, Floats, Integers
from pysurvtree.kernels.compiler import inlined, kernel


@inlined
def _weight_below(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank &= rank - 1
    return total


@kernel
def sweep_pairs(is_case: Flags, rank: Integers, weight: Floats, tree: Floats) -> tuple[float, float]:
    """Go through a list in which each entry either joins a pool or, as a case, meets all who are in it.

    A negative weight leaves the pool. Returns the weight of the pairs in which the case has the higher
    rank, with ties as half, and that of all pairs. `tree` holds zeros, one more than there are ranks.
    """
    concordant = pairs = pool = 0.0
    for index in range(len(rank)):
        if is_case[index]:
            below = _weight_below(tree, rank[index]) + _weight_below(tree, rank[index] + 1)
            concordant += weight[index] * below / 2
            pairs += weight[index] * pool
        else:
            pool += weight[index]
            node = rank[index] + 1
            while node < len(tree):
                tree[node] += weight[index]
                node += node & -node
    return concordant, pairs
