"""A node's weights by side, kind of exit and step, for the criteria of competing risks."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.interface import NullFit, null_fit
from pysurvtree.kernels.fits.two_sample import ZERO_WEIGHT
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.risk_sets import RiskSets, build_risk_sets, risk_sets
from pysurvtree.kernels.vectors.sorting import Sorter, sort_positions, sorter

LEFT, RIGHT, BOTH = range(3)
# The kinds of exit where one cause is chosen. Kind 0 is censoring.
CAUSE, COMPETING = 1, 2


class CauseCells(NamedTuple):
    """The weights of a node. Its steps are the times of events of any cause.

    Exits of kind 0 are censorings, the chosen causes follow, and the last kind is all other causes.
    """

    outcome: Outcome  # its status is the kind
    null: NullFit
    sets: RiskSets
    sorter: Sorter
    exits: Floats  # sides x steps x kinds
    at_risk: Floats  # sides x steps
    uncensored: Floats  # per step, the censoring curve G(t-)
    extended_at_risk: Floats  # per step, Fine and Gray's risk set for the chosen causes together
    hazard: Floats  # per step, their cumulative subdistribution hazard
    later: Floats  # per step, the sum of that hazard's later jumps, each times G(t-)
    n_steps: Integers  # one element
    n_moved: Integers  # one element: how many rows have moved to the left so far


def cause_cells(outcome: Outcome, rows: Indices, causes: list[int]) -> CauseCells:
    """Allocate the arrays for any node of this sample. The chosen causes become the kinds from 1."""
    kind = np.full(max(outcome.status.max(), *causes) + 1, len(causes) + 1, np.int32)
    kind[[0, *causes]] = np.arange(len(causes) + 1)
    outcome = outcome._replace(status=kind[outcome.status])
    sets = risk_sets(outcome, rows)
    n_steps = len(sets.time)
    exits, at_risk = np.empty((3, n_steps, len(causes) + 2)), np.empty((2, n_steps))
    per_step, counts = np.empty((4, n_steps)), np.zeros((2, 1), np.int64)
    return CauseCells(
        outcome, null_fit(len(rows)), sets, sorter(len(rows)), exits, at_risk, *per_step, *counts
    )


@helper
def prepare_cells(cells: CauseCells, rows: Indices) -> bool:
    """Count the node, and fit Fine and Gray's model without predictors. Return False without a chosen event."""
    outcome, sets, other = cells.outcome, cells.sets, cells.exits.shape[2] - 1
    cells.n_steps[0] = n_steps = build_risk_sets(outcome, rows, sets)
    exits = cells.exits[BOTH]
    for step in range(n_steps):
        for kind in range(other + 1):
            exits[step, kind] = 0.0
    for position in range(len(rows)):
        exits[sets.last[position], outcome.status[rows[position]]] += outcome.weight[rows[position]]
    _tabulate_censoring(cells, rows)
    hazard, later = cells.hazard, cells.later
    competing = cumulative = chosen = 0.0
    for step in range(n_steps):
        if sets.n_failing[step] == 0:
            competing = cumulative = later[step] = 0.0
        else:
            cells.extended_at_risk[step] = sets.at_risk[step] + cells.uncensored[step] * competing
            competing += exits[step, other] / cells.uncensored[step]
            jump = (sets.events[step] - exits[step, other]) / cells.extended_at_risk[step]
            cumulative += jump
            later[step] = jump * cells.uncensored[step]
        hazard[step] = cumulative
    after = 0.0
    for step in range(n_steps - 1, -1, -1):
        later[step], after = after, after + later[step] if sets.n_failing[step] else 0.0
    for position in range(len(rows)):
        step, kind = sets.last[position], outcome.status[rows[position]]
        expected = hazard[step] + (later[step] / cells.uncensored[step] if kind == other else 0.0)
        cells.null.expected[position], cells.null.residual[position] = expected, (0 < kind < other) - expected
        chosen += 0 < kind < other
    return chosen > 0


@helper
def _tabulate_censoring(cells: CauseCells, rows: Indices) -> None:
    """Fill `uncensored` with the Kaplan-Meier curve of censoring, stratum by stratum."""
    outcome, sets = cells.outcome, cells.sets
    start = 0
    while start < len(rows):
        end, remaining = start, 0.0
        while end < len(rows) and outcome.stratum[rows[end]] == outcome.stratum[rows[start]]:
            remaining += outcome.weight[rows[end]]
            end += 1
        curve = 1.0
        while start < end:
            first, time, leaving, censored = start, outcome.time[rows[start]], 0.0, 0.0
            while start < end and outcome.time[rows[start]] == time:
                leaving += outcome.weight[rows[start]]
                censored += outcome.weight[rows[start]] * (outcome.status[rows[start]] == 0)
                start += 1
            before, curve = curve, curve * (1 - censored / remaining)
            remaining -= leaving
            if outcome.status[rows[first]] > 0:
                # As in crr, those censored at time zero count before it.
                cells.uncensored[sets.last[first]] = before if time > 0 else curve


@helper
def start_cuts(cells: CauseCells, n_rows: int, bins: Indices) -> None:
    """Put every row on the right."""
    sort_positions(bins, n_rows, cells.sorter)
    cells.n_moved[0] = 0
    for step in range(cells.n_steps[0]):
        for kind in range(cells.exits.shape[2]):
            cells.exits[LEFT, step, kind] = 0.0


@helper
def move_to_cut(cells: CauseCells, rows: Indices, bins: Indices, cut: int) -> None:
    """Bring both sides' exits and risk sets to a cut, which is not before the last one."""
    exits, order, moved = cells.exits, cells.sorter.order, cells.n_moved[0]
    while moved < len(rows) and bins[order[moved]] <= cut:
        row = rows[order[moved]]
        exits[LEFT, cells.sets.last[order[moved]], cells.outcome.status[row]] += cells.outcome.weight[row]
        moved += 1
    cells.n_moved[0] = moved
    on_left = on_right = 0.0
    for step in range(cells.n_steps[0] - 1, -1, -1):
        for kind in range(exits.shape[2]):
            right = exits[BOTH, step, kind] - exits[LEFT, step, kind]
            exits[RIGHT, step, kind] = right = right if right > ZERO_WEIGHT * exits[BOTH, step, kind] else 0.0
            on_left, on_right = on_left + exits[LEFT, step, kind], on_right + right
        if cells.sets.n_failing[step] == 0:
            on_left = on_right = 0.0
        cells.at_risk[LEFT, step], cells.at_risk[RIGHT, step] = on_left, on_right


@helper
def tabulate_sizes(cells: CauseCells, survival: Floats, size: Floats) -> None:
    """Fill, per side and step, the event-free survival S(t) and Gray's h(t) = Y(t) / S(t-), here called the size."""
    for side in (LEFT, RIGHT):
        event_free = 1.0
        for step in range(cells.n_steps[0]):
            at_risk, events = cells.at_risk[side, step], 0.0
            for kind in range(1, cells.exits.shape[2]):
                events += cells.exits[side, step, kind]
            size[side, step] = at_risk / event_free if at_risk > 0 else 0.0
            if cells.sets.n_failing[step] == 0:
                event_free = 1.0
            elif events > 0:
                event_free *= 1 - events / at_risk if at_risk - events > ZERO_WEIGHT * at_risk else 0.0
            survival[side, step] = event_free
