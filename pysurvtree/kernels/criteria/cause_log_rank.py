"""The forest's statistic: a log-rank score and variance for each cause, combined into one number.

A node's rows are in order of time, so they serve as its steps: the row at `position` is step
`position` + 1, and the events of a time are all counted at the first row that has it.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Floats, Indices
from pysurvtree.kernels.compiler import inlined
from pysurvtree.kernels.criteria.interface import NullFit, null_fit, sum_on_the_left
from pysurvtree.kernels.hints import AHEAD, choose, fetch_soon, indices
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
    needs_spans: bool  # whether to fill `last` and the residuals, which a few ordinal cuts can do without


class _NodeRows(NamedTuple):
    """Per step."""

    time: Floats
    weight: Floats
    status: Codes
    tied: Indices  # the steps that have the time of the step before
    hazard: Floats  # of the cause in hand


class _Steps(NamedTuple):
    """Causes x steps. Scoring streams through these for every predictor, so they are few."""

    at_risk: Floats  # what leaves after a step is the difference to the next
    factor: Floats
    score_term: Floats
    last: Indices  # the last step at which the step's row is at risk
    least_variance: Floats  # per cause


class CauseLogRank(NamedTuple):
    """For one cause and without time weights, `survdiff` after moving the staying rows' times."""

    outcome: Outcome
    null: NullFit
    rule: CauseRule
    node: _NodeRows
    steps: _Steps
    entered: Indices  # all 0
    scratch: VarianceScratch
    lanes: Floats
    per_cut: Floats  # a cause's score and variance, and the running denominator

    def prepare(self, rows: Indices) -> bool:
        node, outcome, rule = self.node, self.outcome, self.rule
        total, previous_time, n_ties = 0.0, -np.inf, 0
        for position in range(len(rows)):
            row, coming = rows[position], rows[min(position + AHEAD, len(rows) - 1)]
            fetch_soon(outcome.time, coming)
            fetch_soon(outcome.weight, coming)
            fetch_soon(outcome.status, coming)
            time, weight = outcome.time[row], outcome.weight[row]
            node.time[position + 1], node.weight[position + 1] = time, weight
            node.status[position + 1] = outcome.status[row]
            node.tied[np.uint64(n_ties)] = position + 1
            n_ties += time == previous_time
            total += weight
            previous_time = time
        has_variance = False
        for index in range(len(rule.causes)):
            _tabulate_at_risk(rule, index, node, rows, total, self.steps)
            _tabulate_events(rule, index, node, rows, total, n_ties, self.steps)
            has_variance |= self.steps.least_variance[index] > 0
        for position in range(len(rows) * rule.needs_spans):
            residual = 0.0
            for index in range(len(rule.causes)):
                residual += rule.cause_weight[index] * self.steps.score_term[index, position + 1]
            self.null.expected[position], self.null.residual[position] = (
                0.0,
                residual / node.weight[position + 1],
            )
        return has_variance

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        rule, steps, n_rows = self.rule, self.steps, len(rows)
        by_lanes = stop - first <= WIDTH and len(rule.censoring_time) == 0
        denominator = self.per_cut[2]
        for cut in indices(first, stop):
            scores[cut] = denominator[cut] = 0.0
        left = spread(0.0)
        for position in range(n_rows * by_lanes):
            left += from_lane(bins[position] - first, self.node.weight[position + 1])
        for index in range(len(rule.causes)):
            least, weight = steps.least_variance[index], rule.cause_weight[index]
            if least == 0:
                continue
            if by_lanes:
                _by_lanes(steps, index, n_rows, bins, first, left, self.lanes)
                score_of, variance_of = self.lanes[0], self.lanes[1]
            else:
                spans = Spans(
                    self.entered,
                    steps.last[index, 1:],
                    self.node.weight[1:],
                    steps.at_risk[index],
                    steps.factor[index],
                )
                sum_on_the_left(steps.score_term[index, 1:], n_rows, bins, first, stop, self.per_cut[0])
                cut_variances(spans, n_rows, n_rows + 1, bins, first, stop, self.scratch, self.per_cut[1])
                score_of, variance_of = self.per_cut[0, first:], self.per_cut[1, first:]
            for offset, cut in enumerate(indices(first, stop)):
                score, variance = score_of[offset], variance_of[offset]
                if variance > least:
                    scores[cut] += weight * score * (1.0 if rule.sums_scores else score / variance)
                    denominator[cut] += weight * weight * variance
        if rule.sums_scores:
            for cut in indices(first, stop):
                scores[cut] = scores[cut] ** 2 / denominator[cut] if denominator[cut] > 0 else 0.0


def cause_log_rank(outcome: Outcome, rows: Indices, rule: CauseRule) -> CauseLogRank:
    """The criterion, with room for any node of this sample."""
    n_causes, n_steps = len(rule.causes), len(rows) + 2
    n_spanned = n_steps * rule.needs_spans
    time, weight, hazard = np.empty((3, n_steps))
    at_risk, factor, score_term = per_step = np.empty((3, n_causes, n_steps))
    per_step[:, :, 0] = 0.0
    return CauseLogRank(
        outcome,
        null_fit(len(rows)),
        rule,
        _NodeRows(time, weight, np.empty(n_steps, np.int32), np.empty(n_steps, np.uint32), hazard),
        _Steps(at_risk, factor, score_term, np.empty((n_causes, n_spanned), np.uint32), np.empty(n_causes)),
        np.zeros(n_spanned, np.uint32),
        variance_scratch(n_spanned, n_spanned),
        lane_table(2),
        np.empty((3, n_steps + WIDTH)),
    )


@inlined
def _stays(rule: CauseRule, cause: int, status: int) -> bool:
    return rule.others_stay & (status != 0) & (status != cause)


@inlined
def _tabulate_at_risk(
    rule: CauseRule, index: int, node: _NodeRows, rows: Indices, total: float, steps: _Steps
) -> None:
    n_rows, cause, last = len(rows), rule.causes[index], steps.last[index]
    leaving = at_risk = steps.at_risk[index]
    for step in range(1, n_rows + 1):
        leaving[step] = node.weight[step] * (not _stays(rule, cause, node.status[step]))
    for step in range(1, n_rows * rule.needs_spans + 1):
        stays = _stays(rule, cause, node.status[step])
        last[step] = choose(stays, n_rows, step)
        if len(rule.censoring_time) and stays:
            last[step] = last_step_by(node.time, step, n_rows, rule.censoring_time[rows[step - 1]])
            leaving[last[step]] += node.weight[step]
    remaining = total
    for step in range(1, n_rows + 1):
        at_risk[step], remaining = remaining, remaining - leaving[step]
    at_risk[n_rows + 1] = remaining


@inlined
def _tabulate_events(
    rule: CauseRule, index: int, node: _NodeRows, rows: Indices, total: float, n_ties: int, steps: _Steps
) -> None:
    n_rows, cause, hazard = len(rows), rule.causes[index], node.hazard
    at_risk, factor, score_term = steps.at_risk[index], steps.factor[index], steps.score_term[index]
    for step in range(1, n_rows + 1):
        score_term[step] = hazard[step] = node.weight[step] * (node.status[step] == cause)
    for tie in range(n_ties - 1, -1, -1):
        hazard[node.tied[tie] - 1] += hazard[node.tied[tie]]
        hazard[node.tied[tie]] = 0.0
    for step in range(1, n_rows + 1):
        # `variance_factor` without its branch, so that this loop runs in vector instructions.
        failing, size = hazard[step], at_risk[step]
        hazard[step] = share = failing / size
        spread_factor = share * (size - failing) / (size * (size - min(1.0, failing)))
        factor[step] = spread_factor if size - failing > ZERO_VARIANCE * total else 0.0
    for step in range(1, n_rows + 1 if rule.time_weight.shape[1] else 0):
        time_weight = rule.time_weight[index, rows[step - 1]]
        score_term[step] *= time_weight
        hazard[step] *= time_weight
        factor[step] *= time_weight**2
    cumulative = scale = 0.0
    for step in range(1, n_rows + 1):
        cumulative += hazard[step]
        hazard[step] = cumulative
        scale += factor[step] * at_risk[step] ** 2
    steps.least_variance[index] = ZERO_VARIANCE * scale
    if len(rule.censoring_time):
        for step in range(1, n_rows + 1):
            score_term[step] -= node.weight[step] * hazard[steps.last[index, step]]
    else:
        for step in range(1, n_rows + 1):
            stays = 1.0 * _stays(rule, cause, node.status[step])
            score_term[step] -= node.weight[step] * (stays * cumulative + (1 - stays) * hazard[step])


@inlined
def _by_lanes(
    steps: _Steps, index: int, n_rows: int, bins: Indices, first: int, left: Floats, sums: Floats
) -> None:
    """`left` is each cut's whole weight on the left."""
    at_risk, factor, score_term = steps.at_risk[index], steps.factor[index], steps.score_term[index]
    score = variance = spread(0.0)
    for step in range(1, n_rows + 1):
        is_left = from_lane(bins[step - 1] - first, 1.0)
        score = score + is_left * score_term[step]
        variance = variance + left * factor[step] * (at_risk[step] - left)
        left = left - is_left * (at_risk[step] - at_risk[step + 1])
    store(sums, 0, score)
    store(sums, 1, variance)
