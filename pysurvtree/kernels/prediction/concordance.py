"""Weighted counts of ordered pairs, in O(n log n)."""

from pysurvtree.arrays import Floats, Integers
from pysurvtree.kernels.compiler import inlined, kernel


@inlined
def _weight_below(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank &= rank - 1
    return total


@kernel
def sweep_pairs(order: Integers, rank: Integers, weight: Floats, tree: Floats, found: Floats) -> None:
    """Go through cases and controls in an order in which each case is compared with all the controls before it.

    `rank` has the cases and then the controls, and `weight` only the controls. One with a negative weight leaves.
    The two rows of `found` get each case's weight of controls with a lower rank, with ties as half, and that of
    all its controls. `tree` is work space for a Fenwick tree of the controls' weights by rank: zeros, one more
    than there are ranks.
    """
    n_cases, controls = found.shape[1], 0.0
    for index in order:
        if index < n_cases:
            found[0, index] = (_weight_below(tree, rank[index]) + _weight_below(tree, rank[index] + 1)) / 2
            found[1, index] = controls
        else:
            own, node = weight[index - n_cases], rank[index] + 1
            controls += own
            while node < len(tree):
                tree[node] += own
                node += node & -node
