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
    """Count the pairs in a list whose entries either join the controls or, as cases, are compared with them all.

    An entry with a negative weight leaves the controls. Returns the weight of the pairs in which the case has
    the higher rank, with ties as half, and that of all pairs. `tree` is work space for a Fenwick tree of the
    controls' weights by rank: zeros, one more than there are ranks.
    """
    concordant = pairs = controls = 0.0
    for index in range(len(rank)):
        if is_case[index]:
            below = _weight_below(tree, rank[index]) + _weight_below(tree, rank[index] + 1)
            concordant += weight[index] * below / 2
            pairs += weight[index] * controls
        else:
            controls += weight[index]
            node = rank[index] + 1
            while node < len(tree):
                tree[node] += weight[index]
                node += node & -node
    return concordant, pairs
