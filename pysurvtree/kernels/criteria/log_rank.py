"""The log-rank statistic for independent rows, within strata."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices, Integers
from pysurvtree.kernels.criteria.chords import choose_knots
from pysurvtree.kernels.criteria.hypergeometric import (
    Spans,
    VarianceScratch,
    cut_variances,
    least_variances,
    variance_factor,
    variance_scratch,
)
from pysurvtree.kernels.criteria.interface import (
    Contest,
    NullFit,
    live_range,
    lower_ceiling,
    null_fit,
    settle,
    sum_on_the_left,
)
from pysurvtree.kernels.outcome import Outcome, is_repeat
from pysurvtree.kernels.risk_sets import RiskSets, build_risk_sets, risk_sets
from pysurvtree.kernels.vectors.hints import indices
from pysurvtree.kernels.vectors.lanes import WIDTH


class LogRank(NamedTuple):
    """`survdiff(Surv(...) ~ z + strata(s))$chisq`."""

    outcome: Outcome
    null: NullFit
    copies_are_strata: bool  # the strata are clusters, and a cluster drawn twice counts as two strata
    sets: RiskSets
    spans: Spans
    scratch: VarianceScratch
    hazard: Floats  # per step, the Nelson-Aalen estimate
    score_term: Floats  # per row, the weighted martingale residual
    variances: Floats  # per cut
    cut_scores: Floats
    n_steps: Integers  # one element

    def prepare(self, rows: Indices) -> bool:
        sets = self.sets
        self.n_steps[0] = build_risk_sets(self.outcome, rows, sets)
        hazard = 0.0
        has_variance = False
        for step in range(self.n_steps[0]):
            hazard = hazard + sets.events[step] / sets.at_risk[step] if sets.n_failing[step] else 0.0
            self.hazard[step] = hazard
            self.spans.factor[step] = variance_factor(sets.events[step], sets.at_risk[step])
            has_variance |= self.spans.factor[step] > 0
        copies = 0
        for position in range(len(rows)):
            if self.copies_are_strata and self.outcome.status[rows[position]] > 0:
                copies = copies + 1 if is_repeat(rows, position) else 1
                step = sets.last[position]
                of_one_copy = variance_factor(sets.events[step] / copies, sets.at_risk[step] / copies)
                self.spans.factor[step] = of_one_copy / copies
            expected = self.hazard[sets.last[position]] - self.hazard[sets.entered[position]]
            self.null.expected[position] = expected
            self.null.residual[position] = (self.outcome.status[rows[position]] > 0) - expected
            self.spans.weight[position] = self.outcome.weight[rows[position]]
            self.score_term[position] = self.spans.weight[position] * self.null.residual[position]
        return has_variance

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        cut_variances(
            self.spans, len(rows), self.n_steps[0], bins, first, stop, self.scratch.table, self.variances
        )
        sum_on_the_left(self.score_term, len(rows), bins, first, stop, scores)
        for cut in indices(first, stop):
            scores[cut] = scores[cut] ** 2 / self.variances[cut] if self.variances[cut] > 0 else 0.0

    def exhaustive_up_to(self) -> int:
        return WIDTH

    def bound(self, rows: Indices, bins: Indices, contest: Contest) -> None:
        (first, stop), knots = live_range(contest), choose_knots(contest)
        least = least_variances(
            self.spans, len(rows), self.n_steps[0], bins, first, stop, knots, self.scratch, self.variances
        )
        if contest.leader < 0:
            sum_on_the_left(self.score_term, len(rows), bins, first, stop, self.cut_scores)
        for cut in contest.live:
            lower_ceiling(contest, cut, self.cut_scores[cut] ** 2 / max(self.variances[cut], least))
        for knot in knots:
            variance = self.variances[knot]
            settle(contest, knot, self.cut_scores[knot] ** 2 / variance if variance > 0 else 0.0)


def log_rank(outcome: Outcome, rows: Indices, within_clusters: bool) -> LogRank:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    n_rows = len(rows)
    sets = risk_sets(outcome, rows)
    n_steps = len(sets.time)
    return LogRank(
        outcome,
        null_fit(n_rows),
        within_clusters and outcome.copies_are_clusters,
        sets,
        Spans(sets.entered, sets.last, np.empty(n_rows), sets.at_risk, np.empty(n_steps)),
        variance_scratch(n_rows, n_steps),
        np.empty(n_steps),
        np.empty(n_rows),
        np.empty(n_rows),
        np.empty(n_rows),
        np.zeros(1, np.int64),
    )
