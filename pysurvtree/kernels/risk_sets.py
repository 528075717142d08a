"""The risk sets of one node, on that node's own event times."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Floats, Indices
from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.outcome import Outcome


class RiskSets(NamedTuple):
    """A node's event times as consecutive steps, stratum after stratum.

    Each stratum opens with a step that has no event. A row is at risk at the steps after `entered`,
    up to and including `last`.

    Efron's rule splits a step's d tied events into d terms, here called parts. In part k, counted from 0, the
    share k / d of the failing rows has left the risk set: that is the `downweight`. Breslow's rule has one part.
    """

    entered: Indices  # per row
    last: Indices
    time: Floats  # per step, like the arrays below
    n_failing: Codes  # rows that fail at the step: 0 marks the opening of a stratum
    events: Floats  # their weight
    at_risk: Floats  # the weight of the risk set


def risk_sets(outcome: Outcome, rows: Indices) -> RiskSets:
    """Allocate the arrays for the risk sets of any node of this sample."""
    stratum = outcome.stratum[rows]
    n_steps = int(np.count_nonzero(outcome.status[rows]) + np.count_nonzero(stratum[1:] != stratum[:-1])) + 1
    return RiskSets(
        np.empty(len(rows), np.uint32),
        np.empty(len(rows), np.uint32),
        np.empty(n_steps),
        np.empty(n_steps, np.int32),
        np.empty(n_steps),
        np.empty(n_steps),
    )


@inlined
def count_parts(sets: RiskSets, step: int, efron: bool) -> int:
    return int(sets.n_failing[step] if efron else min(sets.n_failing[step], 1))


@inlined
def _open_step(sets: RiskSets, step: int, time: float) -> None:
    sets.time[step] = time
    sets.n_failing[step] = 0
    sets.events[step] = 0.0
    sets.at_risk[step] = 0.0


@inlined
def last_step_by(step_times: Floats, low: int, high: int, time: float) -> int:
    """The last of the steps `low` to `high` that is not later than `time`; `low` if none is."""
    while low < high:
        middle = (low + high + 1) >> 1
        if step_times[middle] <= time:
            low = middle
        else:
            high = middle - 1
    return low


@helper
def build_risk_sets(outcome: Outcome, rows: Indices, sets: RiskSets) -> int:
    """Fill `sets` for a node, and return its number of steps."""
    step = opening = -1
    for position in range(len(rows)):
        row = rows[position]
        weight = outcome.weight[row]
        if position == 0 or outcome.stratum[row] != outcome.stratum[rows[position - 1]]:
            step += 1
            opening = step
            _open_step(sets, step, -np.inf)
        if outcome.status[row] > 0:
            if outcome.time[row] != sets.time[step]:
                step += 1
                _open_step(sets, step, outcome.time[row])
            sets.n_failing[step] += 1
            sets.events[step] += weight
        entered = (
            last_step_by(sets.time, opening, step, outcome.entry[row]) if len(outcome.entry) else opening
        )
        sets.entered[position] = entered
        sets.last[position] = step
        if entered < step:
            sets.at_risk[step] += weight
            sets.at_risk[entered] -= weight
    running = 0.0
    for index in range(step, -1, -1):
        running = running + sets.at_risk[index] if sets.n_failing[index] else 0.0
        sets.at_risk[index] = running
    return step + 1
