"""The curves in a forest's leaves, as their jumps, and sums of them over trees."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Floats, Indices
from pysurvtree.kernels.compiler import inlined, kernel
from pysurvtree.kernels.nodes import LEAF, Nodes
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.risk_sets import last_step_by

CENSORED = 2**32 - 1


class Jumps(NamedTuple):
    """One entry per leaf, event time and cause. A node's entries run from `start[node]` to `start[node + 1]`."""

    start: Indices
    slot: Indices  # index of the time among the forest's event times * number of causes + index of the cause
    incidence: Floats
    hazard: Floats


def leaf_jumps(
    nodes: Nodes, outcome: Outcome, slot_of_row: Indices, rows: Indices, row_starts: Indices, n_causes: int
) -> Jumps:
    """The Aalen-Johansen and Nelson-Aalen jumps of a grown tree.

    Its rows are listed leaf by leaf in order of time. Each has a slot, or `CENSORED`.
    """
    weights, at_risk, incidence, hazard = np.empty((4, len(rows)))
    start, slots, slot = np.empty(len(row_starts) + 1, np.uint32), np.empty_like(rows), np.empty_like(rows)
    _gather(rows, slot_of_row, outcome.weight, slots, weights, at_risk)
    if len(outcome.entry):
        _remove_late_entries(
            nodes.feature, row_starts, outcome.time[rows], outcome.entry[rows], weights, at_risk
        )
    _fill_jumps(nodes.feature, slots, weights, row_starts, n_causes, at_risk, start, slot, incidence, hazard)
    used = slice(start[-1])
    return Jumps(start, slot[used].copy(), incidence[used].copy(), hazard[used].copy())


@kernel
def _gather(
    rows: Indices, slot_of_row: Indices, weight: Floats, slots: Indices, weights: Floats, joining: Floats
) -> None:
    for position, row in enumerate(rows):
        slots[position] = slot_of_row[row]
        weights[position] = joining[position] = weight[row]


@inlined
def _end_of(row_starts: Indices, node: int, n_rows: int) -> int:
    return int(row_starts[node + 1]) if node + 1 < len(row_starts) else n_rows


@kernel
def _remove_late_entries(
    feature: Codes, row_starts: Indices, time: Floats, entry: Floats, weights: Floats, joining: Floats
) -> None:
    """Going back in time, a row leaves the risk set at the last time that is not after its entry."""
    for node in range(len(row_starts)):
        start, end = int(row_starts[node]), _end_of(row_starts, node, len(time))
        for position in range(start, end if feature[node] == LEAF else start):
            before_entry = last_step_by(time, start - 1, end - 1, entry[position])
            if before_entry >= start:
                joining[before_entry] -= weights[position]


@kernel
def _fill_jumps(
    feature: Codes,
    slots: Indices,
    weights: Floats,
    row_starts: Indices,
    n_causes: int,
    at_risk: Floats,
    first_jump: Indices,
    slot_of_jump: Indices,
    incidence: Floats,
    hazard: Floats,
) -> None:
    """Fill the arrays of `Jumps`. `at_risk` comes in as the risk set's change at each row, going back in time."""
    count = 0
    for node in range(len(row_starts)):
        first_jump[node] = count
        if feature[node] != LEAF:
            continue
        start, end = int(row_starts[node]), _end_of(row_starts, node, len(slots))
        for position in range(end - 2, start - 1, -1):
            at_risk[position] += at_risk[position + 1]
        survival = before = size = 1.0
        time, first_of_time = -1, count
        for position in range(start, end):
            slot = slots[position]
            if slot == CENSORED:
                continue
            if slot // n_causes != time:
                time, size, before, first_of_time = slot // n_causes, at_risk[position], survival, count
            entry = first_of_time
            while entry < count and slot_of_jump[entry] != slot:
                entry += 1
            if entry == count:
                slot_of_jump[entry], incidence[entry], hazard[entry] = slot, 0.0, 0.0
                count += 1
            share = weights[position] / size
            hazard[entry] += share
            incidence[entry] += before * share
            survival = max(survival - before * share, 0.0)
    first_jump[len(row_starts)] = count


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
def integrate_jumps(start: Indices, slot: Indices, sizes: Floats, time_left: Floats, areas: Floats) -> None:
    """Add to `areas`, nodes x causes, each jump times the time left after it."""
    n_causes = np.uint32(areas.shape[1])
    for node in range(len(areas)):
        for entry in range(start[node], start[node + 1]):
            areas[node, slot[entry] % n_causes] += sizes[entry] * time_left[slot[entry] // n_causes]


@kernel
def add_leaf_values(per_node: Floats, leaves: Indices, targets: Indices, totals: Floats) -> None:
    """Add each leaf's row of `per_node` to its target row of `totals`."""
    for index in range(len(leaves)):
        for column in range(per_node.shape[1]):
            totals[targets[index], column] += per_node[leaves[index], column]
