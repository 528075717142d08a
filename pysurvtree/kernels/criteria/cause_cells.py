"""A node's weights by kind of exit and step, for the criteria of competing risks."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.interface import NullFit, null_fit
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.risk_sets import RiskSets, build_risk_sets, risk_sets

# The kinds of exit where one cause is chosen. Kind 0 is censoring.
CAUSE, COMPETING = 1, 2


class CauseCells(NamedTuple):
    """The weights of a node. Its steps are the times of events of any cause.

    Exits of kind 0 are censorings, the chosen causes follow, and the last kind is all other causes.
    """

    outcome: Outcome  # its status is the kind
    null: NullFit
    sets: RiskSets
    exits: Floats  # kinds x steps
    uncensored: Floats  # per step, the censoring curve G(t-)
    extended_at_risk: Floats  # per step, Fine and Gray's risk set for the chosen causes together
    hazard: Floats  # per step, their cumulative subdistribution hazard
    later: Floats  # per step, the sum of that hazard's later jumps, each times G(t-)
    n_steps: Integers  # one element


def cause_cells(outcome: Outcome, rows: Indices, causes: list[int]) -> CauseCells:
    """Allocate the arrays for any node of this sample. The chosen causes become the kinds from 1."""
    kind = np.full(max(outcome.status.max(), *causes) + 1, len(causes) + 1, np.int32)
    kind[[0, *causes]] = np.arange(len(causes) + 1)
    outcome = outcome._replace(status=kind[outcome.status])
    sets = risk_sets(outcome, rows)
    n_steps = len(sets.time)
    exits, (uncensored, at_risk, hazard, later) = np.empty((len(causes) + 2, n_steps)), np.empty((4, n_steps))
    return CauseCells(
        outcome, null_fit(len(rows)), sets, exits, uncensored, at_risk, hazard, later, np.zeros(1, np.int64)
    )


@helper
def prepare_cells(cells: CauseCells, rows: Indices) -> bool:
    """Count the node, and fit Fine and Gray's model without predictors. Return False without a chosen event."""
    outcome, sets, other = cells.outcome, cells.sets, len(cells.exits) - 1
    cells.n_steps[0] = n_steps = build_risk_sets(outcome, rows, sets)
    exits = cells.exits
    for step in range(n_steps):
        for kind in range(other + 1):
            exits[kind, step] = 0.0
    for position in range(len(rows)):
        exits[outcome.status[rows[position]], sets.last[position]] += outcome.weight[rows[position]]
    _tabulate_censoring(cells, rows)
    hazard, later = cells.hazard, cells.later
    competing = cumulative = chosen = 0.0
    for step in range(n_steps):
        if sets.n_failing[step] == 0:
            competing = cumulative = later[step] = 0.0
        else:
            cells.extended_at_risk[step] = sets.at_risk[step] + cells.uncensored[step] * competing
            competing += exits[other, step] / cells.uncensored[step]
            jump = 0.0
            for kind in range(1, other):
                jump += exits[kind, step] / cells.extended_at_risk[step]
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
