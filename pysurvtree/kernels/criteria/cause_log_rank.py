"""The forest's statistic: a log-rank score and variance for each cause, combined into one number.

A node's rows are in order of time, so they serve as its steps: the row at `position` is step
`position` + 1, and the events of a time are all counted at the first row that has it.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Floats, Indices
from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.criteria.interface import NullFit, null_fit, sum_on_the_left
from pysurvtree.kernels.hypergeometric import (
    ZERO_VARIANCE,
    Spans,
    VarianceScratch,
    cut_variances,
    variance_scratch,
)
from pysurvtree.kernels.lanes import WIDTH, from_lane, lane_table, spread, store
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.risk_sets import last_step_by


class CauseRule(NamedTuple):
    """The settings of the statistic."""

    causes: Codes  # those with a positive weight
    cause_weight: Floats
    sums_scores: bool  # (Σ w U)² / Σ w² V, and not Σ w U² / V
    others_stay: bool  # a row with another cause's event stays at risk
    censoring_time: Floats  # per row, until when it then stays; empty for ever
    time_weight: Floats  # causes x rows, at each row's time; without columns if there are none
    needs_spans: bool  # whether `_tabulate_spans` is needed, which few cuts can do without


class _NodeRows(NamedTuple):
    """Per step."""

    time: Floats
    weight: Floats
    status: Codes
    bins: Floats


class _Steps(NamedTuple):
    """Causes x steps. Time weights are multiplied in."""

    leaving: Floats  # the weight that is no longer at risk after the step
    at_risk: Floats
    events: Floats  # the row's own
    hazard: Floats
    factor: Floats
    least_variance: Floats  # per cause


class _Spans(NamedTuple):
    entered: Indices
    last: Indices  # causes x rows
    score_term: Floats  # causes x rows
    scratch: VarianceScratch


class CauseLogRank(NamedTuple):
    """For one cause and without time weights, `survdiff` after moving the staying rows' times."""

    outcome: Outcome
    null: NullFit
    rule: CauseRule
    node: _NodeRows
    steps: _Steps
    spans: _Spans
    lanes: Floats
    per_cut: Floats  # a cause's score and variance, and the running denominator

    def prepare(self, rows: Indices) -> bool:
        node, outcome = self.node, self.outcome
        total = 0.0
        for position in range(len(rows)):
            row = rows[position]
            node.time[position + 1], node.status[position + 1] = outcome.time[row], outcome.status[row]
            node.weight[position + 1] = outcome.weight[row]
            total += outcome.weight[row]
        node.time[len(rows) + 1] = np.inf
        has_variance = False
        for index in range(len(self.rule.causes)):
            _tabulate_leaving(self.rule, index, node, rows, self.steps.leaving[index], self.spans.last[index])
            _tabulate_steps(self.rule, index, node, rows, total, self.steps)
            has_variance |= self.steps.least_variance[index] > 0
        if self.rule.needs_spans:
            _tabulate_spans(self.rule, node, len(rows), self.steps, self.spans, self.null, self.per_cut[0])
        return has_variance

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        rule = self.rule
        by_lanes = stop - first <= WIDTH and len(rule.censoring_time) == 0
        denominator = self.per_cut[2]
        for cut in range(first, stop):
            scores[cut] = denominator[cut] = 0.0
        left = _weight_on_the_left(self.node, bins, len(rows), first) if by_lanes else spread(0.0)
        for index in range(len(rule.causes)):
            least, weight = self.steps.least_variance[index], rule.cause_weight[index]
            if least == 0:
                continue
            if by_lanes:
                _by_lanes(self.node, self.steps, index, len(rows), left, self.lanes)
                sums, offset = self.lanes, first
            else:
                _by_spans(self.node, self.steps, self.spans, index, len(rows), bins, first, stop, self.per_cut)
                sums, offset = self.per_cut, 0
            for cut in range(first, stop):
                score, variance = sums[0, cut - offset], sums[1, cut - offset]
                if variance > least:
                    scores[cut] += weight * score * (1.0 if rule.sums_scores else score / variance)
                    denominator[cut] += weight * weight * variance
        if rule.sums_scores:
            for cut in range(first, stop):
                scores[cut] = scores[cut] ** 2 / denominator[cut] if denominator[cut] > 0 else 0.0


def cause_log_rank(outcome: Outcome, rows: Indices, rule: CauseRule) -> CauseLogRank:
    """The criterion, with room for any node of this sample."""
    n_causes, n_steps = len(rule.causes), len(rows) + 2
    n_spanned = len(rows) * rule.needs_spans
    time, weight, bins = np.zeros((3, n_steps))
    time[0] = -np.inf
    leaving, at_risk, events, hazard, factor = np.zeros((5, n_causes, n_steps))
    return CauseLogRank(
        outcome,
        null_fit(len(rows)),
        rule,
        _NodeRows(time, weight, np.empty(n_steps, np.int32), bins),
        _Steps(leaving, at_risk, events, hazard, factor, np.empty(n_causes)),
        _Spans(
            np.zeros(n_spanned, np.uint32),
            np.empty((n_causes, n_spanned), np.uint32),
            np.empty((n_causes, n_spanned)),
            variance_scratch(n_spanned, n_spanned + 1),
        ),
        lane_table(2),
        np.empty((3, n_steps + WIDTH)),
    )


@inlined
def _tabulate_leaving(rule: CauseRule, index: int, node: _NodeRows, rows: Indices, leaving: Floats, last: Indices) -> None:
    n_rows, cause = len(rows), rule.causes[index]
    for step in range(1, n_rows + 1):
        stays = rule.others_stay & (node.status[step] != 0) & (node.status[step] != cause)
        leaving[step] = node.weight[step] * (not stays)
    if rule.needs_spans:
        for step in range(n_rows, 0, -1):
            last[step - 1] = step if leaving[step] > 0 else n_rows
            if leaving[step] == 0 and len(rule.censoring_time):
                last[step - 1] = last_step_by(node.time, step, n_rows, rule.censoring_time[rows[step - 1]])
                leaving[last[step - 1]] += node.weight[step]


@inlined
def _tabulate_steps(rule: CauseRule, index: int, node: _NodeRows, rows: Indices, total: float, steps: _Steps) -> None:
    n_rows, cause = len(rows), rule.causes[index]
    leaving, at_risk, events = steps.leaving[index], steps.at_risk[index], steps.events[index]
    hazard, factor = steps.hazard[index], steps.factor[index]
    remaining = total
    for step in range(1, n_rows + 1):
        at_risk[step] = remaining
        remaining -= leaving[step]
    # Tied events are gathered backwards, so that `hazard` holds their weight at the first of them.
    tied = 0.0
    for step in range(n_rows, 0, -1):
        events[step] = node.weight[step] * (node.status[step] == cause)
        tied += events[step]
        is_first = node.time[step] != node.time[step - 1]
        hazard[step], tied = (tied, 0.0) if is_first else (0.0, tied)
    for step in range(1, n_rows + 1):
        # `variance_factor` without its branch, so that this loop runs in vector instructions.
        failing, size = hazard[step], at_risk[step]
        share = failing / size
        spread_factor = share * (size - failing) / (size * (size - min(1.0, failing)))
        hazard[step] = share
        factor[step] = spread_factor if size - failing > ZERO_VARIANCE * total else 0.0
    if rule.time_weight.shape[1]:
        for step in range(1, n_rows + 1):
            time_weight = rule.time_weight[index, rows[step - 1]]
            events[step] *= time_weight
            hazard[step] *= time_weight
            factor[step] *= time_weight**2
    scale = 0.0
    for step in range(1, n_rows + 1):
        scale += factor[step] * at_risk[step] ** 2
    steps.least_variance[index] = ZERO_VARIANCE * scale


@helper
def _tabulate_spans(
    rule: CauseRule, node: _NodeRows, n_rows: int, steps: _Steps, spans: _Spans, null: NullFit, cumulative: Floats
) -> None:
    """Each row's share of each cause's score, and its residual summed over the causes."""
    for position in range(n_rows):
        null.expected[position] = null.residual[position] = 0.0
    for index in range(len(rule.causes)):
        cumulative[0] = 0.0
        for step in range(1, n_rows + 1):
            cumulative[step] = cumulative[step - 1] + steps.hazard[index, step]
        for position in range(n_rows):
            weight = node.weight[position + 1]
            residual = steps.events[index, position + 1] / weight - cumulative[spans.last[index, position]]
            spans.score_term[index, position] = weight * residual
            null.residual[position] += rule.cause_weight[index] * residual


@inlined
def _weight_on_the_left(node: _NodeRows, bins: Indices, n_rows: int, first: int) -> Floats:
    left = spread(0.0)
    for position in range(n_rows):
        node.bins[position + 1] = bins[position] - first
        left += from_lane(node.bins[position + 1], node.weight[position + 1])
    return left


@inlined
def _by_lanes(node: _NodeRows, steps: _Steps, index: int, n_rows: int, left: Floats, sums: Floats) -> None:
    leaving, at_risk, events = steps.leaving[index], steps.at_risk[index], steps.events[index]
    hazard, factor = steps.hazard[index], steps.factor[index]
    observed = expected = variance = spread(0.0)
    for step in range(1, n_rows + 1):
        is_left = from_lane(node.bins[step], 1.0)
        observed = observed + is_left * events[step]
        expected = expected + left * hazard[step]
        variance = variance + left * factor[step] * (at_risk[step] - left)
        left = left - is_left * leaving[step]
    store(sums, 0, observed - expected)
    store(sums, 1, variance)


@helper
def _by_spans(
    node: _NodeRows, steps: _Steps, spans: _Spans, index: int, n_rows: int, bins: Indices, first: int, stop: int, sums: Floats
) -> None:
    of_cause = Spans(spans.entered, spans.last[index], node.weight[1:], steps.at_risk[index], steps.factor[index])
    cut_variances(of_cause, n_rows, n_rows + 1, bins, first, stop, spans.scratch, sums[1])
    sum_on_the_left(spans.score_term[index], n_rows, bins, first, stop, sums[0])
