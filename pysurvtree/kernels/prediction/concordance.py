"""Weighted counts of ordered pairs, in O(n log n)."""

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.kernels.compiler import inlined, kernel


@inlined
def _weight_below(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank &= rank - 1
    return total


@inlined
def _add_weight(tree: Floats, rank: int, weight: float) -> None:
    node = rank + 1
    while node < len(tree):
        tree[node] += weight
        node += node & -node


@inlined
def _weight_beaten(tree: Floats, rank: int) -> float:
    """Ties count half."""
    return (_weight_below(tree, rank) + _weight_below(tree, rank + 1)) / 2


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
            found[0, index] = _weight_beaten(tree, rank[index])
            found[1, index] = controls
        else:
            controls += weight[index - n_cases]
            _add_weight(tree, rank[index], weight[index - n_cases])


@kernel
def uno_discordances(
    starts: Integers,
    status: Codes,
    cause: int,
    weight: Floats,
    ranks: Integers,
    tree: Floats,
    n_equal: Floats,
    errors: Floats,
) -> None:
    """One minus a concordance with randomForestSRC's rules for pairs, for each row of `ranks`.

    The columns are in order of time, and those of one time begin at `starts`. One of rank -1 is left out. A case is
    paired with those who outlast it at its own `weight`, and with earlier competing events at the geometric mean of
    both. Two cases of one time count at their mean weight: in full if their ranks are equal, and else half.
    `tree` and `n_equal` are work space by rank, and the second starts as zeros.
    """
    for index in range(len(ranks)):
        rank, concordant, pairs, controls = ranks[index], 0.0, 0.0, 0.0
        for node in range(len(tree)):
            tree[node] = 0.0
        for step in range(len(starts) - 2, -1, -1):
            n_cases = 0
            for row in range(starts[step], starts[step + 1]):
                if rank[row] >= 0 and status[row] == 0:
                    _add_weight(tree, rank[row], 1.0)
                    controls += 1
                elif rank[row] >= 0 and status[row] == cause:
                    n_equal[rank[row]] += 1
                    n_cases += 1
            for row in range(starts[step], starts[step + 1]):
                if rank[row] >= 0 and status[row] == cause:
                    tied = (n_cases + n_equal[rank[row]] - 2) / 4
                    concordant += weight[row] * (_weight_beaten(tree, rank[row]) + tied)
                    pairs += weight[row] * (controls + (n_cases - 1) / 2)
            for row in range(starts[step], starts[step + 1]):
                if rank[row] >= 0 and status[row] != 0:
                    _add_weight(tree, rank[row], 1.0)
                    controls += 1
                    n_equal[rank[row]] = 0.0
        for node in range(len(tree)):
            tree[node] = controls = 0.0
        for step in range(len(starts) - 1):
            for row in range(starts[step], starts[step + 1]):
                if rank[row] >= 0 and status[row] != 0 and status[row] != cause:
                    _add_weight(tree, rank[row], weight[row] ** 0.5)
                    controls += weight[row] ** 0.5
            for row in range(starts[step], starts[step + 1] if controls else 0):
                if rank[row] >= 0 and status[row] == cause:
                    concordant += weight[row] ** 0.5 * _weight_beaten(tree, rank[row])
                    pairs += weight[row] ** 0.5 * controls
        errors[index] = 1 - concordant / pairs
