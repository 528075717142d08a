"""The curves in a forest's leaves, as their jumps, and sums of them over trees."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import kernel
from pysurvtree.kernels.nodes import LEAF, Nodes

CENSORED = 2**32 - 1


class Jumps(NamedTuple):
    """One entry per leaf, event time and cause. A node's run from `start[node]` to `start[node + 1]`."""

    start: Indices
    slot: Indices  # the time's place among the forest's event times * the number of causes + the cause's
    incidence: Floats
    hazard: Floats


def leaf_jumps(nodes: Nodes, slots: Indices, weights: Floats, row_starts: Indices, n_causes: int) -> Jumps:
    """The Aalen-Johansen and Nelson-Aalen jumps of a grown tree.

    Its rows are listed leaf by leaf in order of time, each with its weight and its slot or `CENSORED`.
    """
    jumps = Jumps(
        np.empty(len(row_starts) + 1, np.uint32), np.empty(len(slots), np.uint32), *np.empty((2, len(slots)))
    )
    _fill_jumps(nodes, slots, weights, row_starts, n_causes, np.empty(len(slots)), jumps)
    count = jumps.start[-1]
    return Jumps(
        jumps.start, jumps.slot[:count].copy(), jumps.incidence[:count].copy(), jumps.hazard[:count].copy()
    )


@kernel
def _fill_jumps(
    nodes: Nodes,
    slots: Indices,
    weights: Floats,
    row_starts: Indices,
    n_causes: int,
    at_risk: Floats,
    jumps: Jumps,
) -> None:
    count = 0
    for node in range(len(row_starts)):
        jumps.start[node] = count
        if nodes.feature[node] != LEAF:
            continue
        start = np.int64(row_starts[node])
        n_rows = (row_starts[node + 1] if node + 1 < len(row_starts) else len(slots)) - start
        running = 0.0
        for position in range(n_rows - 1, -1, -1):
            running += weights[start + position]
            at_risk[position] = running
        survival = before = size = 1.0
        time, first_of_time = -1, count
        for position in range(n_rows):
            slot = slots[start + position]
            if slot == CENSORED:
                continue
            if slot // n_causes != time:
                time, size, before, first_of_time = slot // n_causes, at_risk[position], survival, count
            entry = first_of_time
            while entry < count and jumps.slot[entry] != slot:
                entry += 1
            if entry == count:
                jumps.slot[entry], jumps.incidence[entry], jumps.hazard[entry] = slot, 0.0, 0.0
                count += 1
            hazard = weights[start + position] / size
            jumps.hazard[entry] += hazard
            jumps.incidence[entry] += before * hazard
            survival -= before * hazard
    jumps.start[len(row_starts)] = count


@kernel
def add_jumps(
    start: Indices,
    slot: Indices,
    sizes: Floats,
    cell_of_slot: Indices,
    leaves: Indices,
    targets: Indices,
    totals: Floats,
) -> None:
    """Add each leaf's jumps to its target row of `totals`, in the cells that their slots fall in."""
    for index in range(len(leaves)):
        total = totals[targets[index]]
        for entry in range(start[leaves[index]], start[leaves[index] + 1]):
            total[cell_of_slot[slot[entry]]] += sizes[entry]


@kernel
def integrate_jumps(jumps: Jumps, time_left: Floats, years_lost: Floats) -> None:
    """Add to `years_lost`, nodes x causes, each jump of incidence times the time left after it."""
    n_causes = np.uint32(years_lost.shape[1])
    for node in range(len(years_lost)):
        for entry in range(jumps.start[node], jumps.start[node + 1]):
            slot = jumps.slot[entry]
            years_lost[node, slot % n_causes] += jumps.incidence[entry] * time_left[slot // n_causes]


@kernel
def add_leaf_values(per_node: Floats, leaves: Indices, targets: Indices, totals: Floats) -> None:
    """Add each leaf's row of `per_node` to its target row of `totals`."""
    for index in range(len(leaves)):
        for column in range(per_node.shape[1]):
            totals[targets[index], column] += per_node[leaves[index], column]
