"""The forest's statistic: a log-rank score and variance for each cause, combined into one number.

A node's rows are in order of time. For each cause, those that leave its risk set at their own time serve as
its steps, numbered from 1. The events of a time are all counted at the first step that has it.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.criteria.chords import choose_knots
from pysurvtree.kernels.criteria.few_cuts import MOST_CUTS, FewCuts, few_cuts, left_variances, sum_left
from pysurvtree.kernels.criteria.hypergeometric import (
    ZERO_SURVIVORS,
    ZERO_VARIANCE,
    Spans,
    VarianceScratch,
    cut_variances,
    least_variances,
    variance_scratch,
)
from pysurvtree.kernels.criteria.interface import (
    MARGIN,
    Contest,
    NullFit,
    live_range,
    lower_ceiling,
    settle,
    sum_on_the_left,
)
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.risk_sets import last_step_by
from pysurvtree.kernels.vectors.hints import choose, indices
from pysurvtree.kernels.vectors.lanes import QUAD, WIDTH, aligned

_TIME, _WEIGHT, _HAZARD = range(3)
_EXIT_WEIGHT, _AT_RISK, _FACTOR, _LINEAR = range(4)
_EXIT_ROW, _ENTERED, _LAST = range(3)
_SCORE, _VARIANCE, _NUMERATOR, _DENOMINATOR = range(4)
_STATUS_BITS = 32
_LEAST_ROWS_TO_STOP_EARLY = 64


class CauseRule(NamedTuple):
    """The settings of the statistic, and the rows in the compact form that it reads at every node."""

    causes: Codes  # those with a positive weight
    is_cause: Floats  # causes x statuses. A comparison would become a branch that cannot be predicted
    cause_weight: Floats
    sums_scores: bool  # (Σ w U)² / Σ w² V, and not Σ w U² / V
    others_stay: bool  # a row with another cause's event stays at risk
    censoring_time: Floats  # per row, until when it stays; empty if it stays for ever
    time_weight: Floats  # causes x rows, at each row's time; without columns if there are none
    orders_levels: bool  # whether the search needs the rows' residuals
    is_weighted: bool
    exits: Integers  # from `packed_exits`


class CauseLogRank(NamedTuple):
    """For one cause and without time weights, `survdiff` after moving the staying rows' times.

    After each step one row leaves the risk set: _EXIT_ROW is its position, and _EXIT_WEIGHT its weight. _FACTOR is
    the step's `variance_factor`, and _LINEAR is that times the weight _AT_RISK.
    """

    outcome: Outcome
    null: NullFit
    rule: CauseRule
    exits: Integers  # of the node's rows
    row_values: Floats  # in quads: each row's weight, and then its weighted residual for each cause
    work: Floats  # _TIME and _HAZARD per step of the cause in hand, and _WEIGHT per row
    tied: Indices  # that cause's steps whose time equals that of the step before
    steps: Floats  # causes x (_EXIT_WEIGHT, _AT_RISK, _FACTOR, _LINEAR) x steps
    spans: Indices  # causes x (_EXIT_ROW per step, _ENTERED and _LAST per row)
    n_steps: Integers  # per cause
    least_variance: Floats  # per cause: a variance up to this is rounding error
    precision: Floats  # per cause, what its squared score counts for in a guess at the statistic
    total_weight: Floats  # one element
    best: Floats  # one element: the node's highest statistic so far
    few: FewCuts
    scratch: VarianceScratch
    per_cut: Floats  # one cause's _SCORE and _VARIANCE, and the _NUMERATOR and _DENOMINATOR over all causes

    def prepare(self, rows: Indices) -> bool:
        rule, weight = self.rule, self.work[_WEIGHT]
        for position in range(len(rows)):
            self.exits[position] = rule.exits[rows[position]]
        total = float(len(rows))
        if rule.is_weighted:
            total = 0.0
            for position in range(len(rows)):
                self.row_values[0, position * QUAD] = weight[position] = self.outcome.weight[rows[position]]
                total += weight[position]
        has_variance, self.best[0], self.total_weight[0] = False, 0.0, total
        for index in range(len(rule.causes)):
            n_ties = _list_steps(self, index, len(rows), total)
            if _has_spans(self):
                _add_spans(self, index, rows)
            _tabulate_hazard(self, index, rows, total, n_ties)
            _fill_residuals(self, index, rows)
            has_variance |= self.least_variance[index] > 0
        for position in range(len(rows) * rule.orders_levels):
            residual = 0.0
            for index in range(len(rule.causes)):
                residual += rule.cause_weight[index] * self.row_values[_residuals(index)][position]
            self.null.residual[position] = residual / weight[position]
        return has_variance

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        """Of a few cuts, those that cannot beat the node's best so far may get an upper bound that cannot either."""
        are_few, share = stop - first <= MOST_CUTS and not _has_spans(self), 1.0
        if are_few:
            sum_left(self.few, self.row_values, len(rows), bins, first)
            if len(rows) >= _LEAST_ROWS_TO_STOP_EARLY and self.best[0] > 0:
                share = _share_to_rule_out(self, stop - first)
        while True:
            _combine_causes(self, len(rows), bins, first, stop, are_few, share, scores)
            highest = 0.0
            for cut in indices(first, stop):
                highest = max(highest, scores[cut])
            if share == 1 or highest < self.best[0] * (1 - MARGIN):
                break
            share = 1.0
        self.best[0] = max(self.best[0], highest)

    def exhaustive_up_to(self) -> int:
        return WIDTH

    def bound(self, rows: Indices, bins: Indices, contest: Contest) -> None:
        rule, (first, stop), knots = self.rule, live_range(contest), choose_knots(contest)
        score_of, variance_of = self.per_cut[_SCORE], self.per_cut[_VARIANCE]
        numerator, denominator, floor = self.per_cut[_NUMERATOR], self.per_cut[_DENOMINATOR], np.inf
        for cut in contest.live:
            numerator[cut] = denominator[cut] = 0.0
        for index in range(len(rule.causes)):
            least, weight = self.least_variance[index], rule.cause_weight[index]
            if least == 0:
                continue
            sum_on_the_left(self.row_values[_residuals(index)], len(rows), bins, first, stop, score_of)
            n_steps = self.n_steps[index] + 1
            least_variances(
                _spans(self, index), len(rows), n_steps, bins, first, stop, knots, self.scratch, variance_of
            )
            for knot in knots:
                score_of[knot] *= variance_of[knot] > 0
            for cut in contest.live:
                score, variance = score_of[cut], variance_of[cut]
                numerator[cut] += weight * score * (1.0 if rule.sums_scores else score / max(variance, least))
                denominator[cut] += weight * weight * variance
            floor = min(floor, weight * weight * least)
        for cut in contest.live:
            if rule.sums_scores:
                numerator[cut] = numerator[cut] ** 2 / max(denominator[cut], floor)
            lower_ceiling(contest, cut, numerator[cut])
        for knot in knots:
            settle(contest, knot, numerator[knot])


def cause_log_rank(outcome: Outcome, rows: Indices, rule: CauseRule) -> CauseLogRank:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    n_causes, n_steps = len(rule.causes), len(rows) + 2
    n_quads = n_causes // QUAD + 1
    row_values, work = aligned(n_quads * n_steps * QUAD), np.empty((3, n_steps))
    steps, spans = np.empty((n_causes, 4, n_steps)), np.empty((n_causes, 3, n_steps), np.uint32)
    row_values[:] = work[_WEIGHT] = 1.0
    steps[:, :, 0] = work[_HAZARD, 0] = spans[:, _ENTERED] = 0
    return CauseLogRank(
        outcome,
        NullFit(np.zeros(len(rows)), np.empty(len(rows))),
        rule,
        np.empty(len(rows), np.int64),
        row_values.reshape(n_quads, -1),
        work,
        np.empty(n_steps, np.uint32),
        steps,
        spans,
        np.empty(n_causes, np.int64),
        np.empty(n_causes),
        np.empty(n_causes),
        np.empty(1),
        np.empty(1),
        few_cuts(len(rows), n_quads),
        variance_scratch(n_steps, n_steps),
        np.empty((4, n_steps + WIDTH)),
    )


def packed_exits(time: Floats, status: Codes) -> Integers:
    """Each row's rank among the ascending times, and its status, in one number that a node fetches at once."""
    return np.cumsum(np.diff(time, prepend=0.0) > 0, dtype=np.int64) << _STATUS_BITS | status


@inlined
def _status(packed: int) -> np.uint32:
    return np.uint32(packed)


@inlined
def _has_spans(criterion: CauseLogRank) -> bool:
    """Whether some rows join the risk set late, or leave it at another time than their own."""
    return len(criterion.outcome.entry) + len(criterion.rule.censoring_time) > 0


@inlined
def _spans(criterion: CauseLogRank, index: int) -> Spans:
    steps, spans = criterion.steps[index], criterion.spans[index]
    return Spans(spans[_ENTERED], spans[_LAST], criterion.work[_WEIGHT], steps[_AT_RISK], steps[_FACTOR])


@inlined
def _residuals(index: int) -> tuple[int, slice]:
    """Where a cause's residuals are in `row_values`."""
    return (index + 1) // QUAD, slice((index + 1) % QUAD, None, QUAD)


@inlined
def _share_to_rule_out(criterion: CauseLogRank, n_cuts: int) -> float:
    """Guess what share of the steps will give the variances to rule out all these cuts; 1 if it is not worth a try.

    No step's term is negative, so the first steps bound a variance from below. It is about p (1 - p) times its scale.
    """
    rule, sums, highest = criterion.rule, criterion.few.left_sums, 0.0
    total = criterion.total_weight[0]
    for cut in range(n_cuts):
        rough = 0.0
        for index in range(len(rule.causes)):
            rough += sums[index + 1, cut] ** 2 * criterion.precision[index]
        highest = max(highest, rough / (sums[0, cut] * (total - sums[0, cut])))
    share = 0.02 + 1.25 * highest * total * total / criterion.best[0]
    return share if share < 0.75 else 1.0


@inlined
def _combine_causes(
    criterion: CauseLogRank,
    n_rows: int,
    bins: Indices,
    first: int,
    stop: int,
    are_few: bool,
    share: float,
    scores: Floats,
) -> None:
    """With a `share` of the steps under 1, the result is an upper bound."""
    rule, denominator, variance_of = (
        criterion.rule,
        criterion.per_cut[_DENOMINATOR],
        criterion.per_cut[_VARIANCE],
    )
    for cut in indices(first, stop):
        scores[cut] = denominator[cut] = 0.0
    for index in range(len(rule.causes)):
        least, weight = criterion.least_variance[index], rule.cause_weight[index]
        if least == 0:
            continue
        steps, n_steps = criterion.steps[index], criterion.n_steps[index]
        if are_few:
            score_of, exit_row = criterion.few.left_sums[index + 1], criterion.spans[index, _EXIT_ROW]
            n_summed = int(share * n_steps)
            left_variances(
                criterion.few,
                exit_row,
                steps[_EXIT_WEIGHT],
                steps[_FACTOR],
                steps[_LINEAR],
                n_summed,
                variance_of,
            )
            variances = variance_of[0:]
        else:
            sum_on_the_left(
                criterion.row_values[_residuals(index)], n_rows, bins, first, stop, criterion.per_cut[_SCORE]
            )
            cut_variances(
                _spans(criterion, index),
                n_rows,
                n_steps + 1,
                bins,
                first,
                stop,
                criterion.scratch.table,
                variance_of,
            )
            score_of, variances = criterion.per_cut[_SCORE, first:], variance_of[first:]
        for offset, cut in enumerate(indices(first, stop)):
            score, variance = score_of[offset], variances[offset]
            if variance > least:
                scores[cut] += weight * score * (1.0 if rule.sums_scores else score / variance)
                denominator[cut] += weight * weight * variance
            elif share < 1:
                scores[cut], denominator[cut] = np.inf, 1.0
    if rule.sums_scores:
        for cut in indices(first, stop):
            scores[cut] = scores[cut] ** 2 / denominator[cut] if denominator[cut] > 0 else 0.0


@inlined
def _list_steps(criterion: CauseLogRank, index: int, n_rows: int, total: float) -> int:
    """List one cause's steps with their risk sets and events, and return how many of them are ties.

    To avoid a branch, every row is written as the next step, and a row that stays at risk is then
    overwritten.
    """
    cause, others_leave, exits = criterion.rule.causes[index], not criterion.rule.others_stay, criterion.exits
    exit_row, last = criterion.spans[index, _EXIT_ROW], criterion.spans[index, _LAST]
    step = 1
    for position in range(n_rows):
        status = _status(exits[position])
        leaves = others_leave | (status == 0) | (status == cause)
        exit_row[np.uint64(step)], last[position] = position, choose(leaves, step, n_rows)
        step += leaves
    criterion.n_steps[index] = n_steps = step - 1
    exit_weight, at_risk = criterion.steps[index, _EXIT_WEIGHT], criterion.steps[index, _AT_RISK]
    weight, failing = criterion.work[_WEIGHT], criterion.work[_HAZARD]
    is_cause, remaining, previous_time, n_ties = criterion.rule.is_cause[index], total, -1, 0
    for step in range(1, n_steps + 1):
        position = exit_row[step]
        row_weight, time, status = weight[position], exits[position] >> _STATUS_BITS, _status(exits[position])
        exit_weight[step], failing[step] = row_weight, row_weight * is_cause[status]
        at_risk[step], remaining = remaining, remaining - row_weight
        criterion.tied[np.uint64(n_ties)] = step
        n_ties += time == previous_time
        previous_time = time
    return n_ties


@helper
def _add_spans(criterion: CauseLogRank, index: int, rows: Indices) -> None:
    """Move the rows' spans to their entry and censoring times, and count the risk sets again."""
    outcome, until, n_steps = criterion.outcome, criterion.rule.censoring_time, criterion.n_steps[index]
    spans = criterion.spans[index]
    exit_row, entered, last = spans[_EXIT_ROW], spans[_ENTERED], spans[_LAST]
    time, weight, at_risk = criterion.work[_TIME], criterion.work[_WEIGHT], criterion.steps[index, _AT_RISK]
    for step in range(1, n_steps + 1):
        time[step], at_risk[step] = outcome.time[rows[exit_row[step]]], 0.0
    for position in range(len(rows)):
        if len(until) and last[position] > n_steps:
            last[position] = last_step_by(time, 0, n_steps, until[rows[position]])
        if len(outcome.entry):
            entered[position] = last_step_by(time, 0, n_steps, outcome.entry[rows[position]])
        at_risk[min(last[position], n_steps)] += weight[position]
        at_risk[entered[position]] -= weight[position]
    at_risk[0] = 0.0
    for step in range(n_steps - 1, 0, -1):
        at_risk[step] += at_risk[step + 1]


@inlined
def _tabulate_hazard(criterion: CauseLogRank, index: int, rows: Indices, total: float, n_ties: int) -> None:
    """Turn the failing weights in `work[_HAZARD]` into the cumulative hazard, and fill the variance's terms."""
    n_steps, hazard, steps = criterion.n_steps[index], criterion.work[_HAZARD], criterion.steps[index]
    at_risk, factor, linear = steps[_AT_RISK], steps[_FACTOR], steps[_LINEAR]
    time_weight = criterion.rule.time_weight
    for tie in range(n_ties - 1, -1, -1):
        step = criterion.tied[tie]
        hazard[step - 1], hazard[step] = hazard[step - 1] + hazard[step], 0.0
    for step in range(1, n_steps + 1):
        # `variance_factor` without its branch, so that this loop runs in vector instructions.
        failing, size = hazard[step], at_risk[step]
        hazard[step] = jump = failing / size
        term = jump * (size - failing) / (size * (size - min(1.0, failing)))
        factor[step] = term if size - failing > ZERO_SURVIVORS * total else 0.0
    for step in range(1, n_steps + 1 if time_weight.shape[1] else 0):
        weight_at_step = time_weight[index, rows[criterion.spans[index, _EXIT_ROW, step]]]
        hazard[step] *= weight_at_step
        factor[step] *= weight_at_step**2
    cumulative = scale = 0.0
    for step in range(1, n_steps + 1):
        hazard[step] = cumulative = cumulative + hazard[step]
        linear[step] = term = factor[step] * at_risk[step]
        scale += term * at_risk[step]
    criterion.least_variance[index] = ZERO_VARIANCE * scale
    criterion.precision[index] = (
        (1.0 if criterion.rule.sums_scores else criterion.rule.cause_weight[index]) / scale
        if scale > 0
        else 0.0
    )


@inlined
def _fill_residuals(criterion: CauseLogRank, index: int, rows: Indices) -> None:
    """Fill one cause's martingale residuals, with the case weights and the time weights."""
    rule, n_steps = criterion.rule, criterion.n_steps[index]
    residuals = criterion.row_values[_residuals(index)]
    entered, last = criterion.spans[index, _ENTERED], criterion.spans[index, _LAST]
    exits, is_cause = criterion.exits, rule.is_cause[index]
    weight, hazard = criterion.work[_WEIGHT], criterion.work[_HAZARD]
    for position in range(len(rows)):
        last[position] = step = min(last[position], np.uint32(n_steps))
        residuals[position] = weight[position] * (is_cause[_status(exits[position])] - hazard[step])
    for position in range(len(rows) if len(criterion.outcome.entry) else 0):
        residuals[position] += weight[position] * hazard[entered[position]]
    for position in range(len(rows) if rule.time_weight.shape[1] else 0):
        failing = weight[position] * is_cause[_status(exits[position])]
        residuals[position] += failing * (rule.time_weight[index, rows[position]] - 1)
