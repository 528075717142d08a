"""The test that a treatment's hazard ratio is the same on both sides of a cut.

The node's Cox model has one effect of the treatment. Each side then gets its own risk sets, so that a difference in
prognosis, of whatever shape, cannot pass for one in benefit. With a side's score U and information I for the
treatment, U / I is Newton's step towards that side's own effect. The statistic is the squared difference of the two
steps over its variance. It is not linear in the cut, so every cut takes a pass over the node's events.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Floats, Indices
from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.criteria.adjusted_node import AdjustedNode, adjusted_node, fit_adjusted, inner
from pysurvtree.kernels.criteria.interface import NullFit
from pysurvtree.kernels.fits.cox_frailty_fit import CoxFrailty
from pysurvtree.kernels.outcome import Covariates, Outcome
from pysurvtree.kernels.vectors.hints import indices
from pysurvtree.kernels.vectors.sorting import Sorter, sort_positions, sorter

# What 10 events give if the arms are equal. With less on a side, the statistic is far from its chi-square law.
LEAST_INFORMATION = 2.5
_LEFT, _RIGHT = range(2)


class _Sides(NamedTuple):
    """Arrays of sides x steps or slots x arms, but for `n_failing`. Slots are those of `FrailtyRows`."""

    risk: Floats  # per slot, of the rows that leave at it, less those that enter
    events: Floats  # per step, weighted
    n_failing: Codes  # sides x steps
    expected: Floats  # per slot, what a unit of risk is expected to add to the score
    treated_share: Floats  # sides x steps: of the risk at the step's events


class Interaction(NamedTuple):
    outcome: Outcome
    null: NullFit
    model: AdjustedNode
    is_robust: bool
    arm: Indices  # per row of the node: 1 if treated
    sides: _Sides
    by_bin: Sorter
    totals: Floats  # per cluster

    def prepare(self, rows: Indices) -> bool:
        model = self.model
        if not fit_adjusted(model, rows):
            return False
        treated = everyone = 0.0
        for position in range(len(rows)):
            self.arm[position] = model.covariates.treated[rows[position]]
            treated += self.arm[position] * model.fit.rows.weight[position]
            everyone += model.fit.rows.weight[position]
        # The search lines many categories up by this residual, which is higher where the treatment does worse.
        for position in range(len(rows)):
            self.null.residual[position] *= self.arm[position] - treated / everyone
        return 0 < treated < everyone

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        fit, sides, efron = self.model.fit, self.sides, self.model.node.efron
        _clear(sides, fit.n_steps[0])
        for position in range(len(rows)):
            _enter(fit, sides, position, self.arm[position], _RIGHT, 1)
        sort_positions(bins, len(rows), self.by_bin)
        n_moved = 0
        for cut in indices(first, stop):
            if self.outcome.halt[0]:
                return
            while n_moved < len(rows) and bins[self.by_bin.order[n_moved]] <= cut:
                position = self.by_bin.order[n_moved]
                _enter(fit, sides, position, self.arm[position], _RIGHT, -1)
                _enter(fit, sides, position, self.arm[position], _LEFT, 1)
                n_moved += 1
            left_score, on_left = _score_of_side(fit, sides, _LEFT, efron, self.is_robust)
            right_score, on_right = _score_of_side(fit, sides, _RIGHT, efron, self.is_robust)
            scores[cut] = 0.0
            if min(on_left, on_right) < LEAST_INFORMATION:
                continue
            variance = 1 / on_left + 1 / on_right
            if self.is_robust:
                variance = _robust_variance(
                    fit, sides, self.arm, bins, cut, 1 / on_left, -1 / on_right, self.totals
                )
            if variance > 0:
                scores[cut] = (left_score / on_left - right_score / on_right) ** 2 / variance


def interaction(
    outcome: Outcome, rows: Indices, covariates: Covariates, efron: bool, is_robust: bool, cause: int
) -> Interaction:
    """Build the criterion for the hazard of one cause, with work arrays large enough for any node of this sample."""
    outcome = outcome._replace(status=np.equal(outcome.status, cause).astype(np.int32))
    model, n_rows = adjusted_node(outcome, rows, covariates, efron, False), len(rows)
    n_steps = len(model.node.sets.time)
    sides = _Sides(
        np.empty((2, 2 * n_steps, 2)),
        np.empty((2, n_steps, 2)),
        np.empty((2, n_steps), np.int32),
        np.empty((2, 2 * n_steps, 2)),
        np.empty((2, n_steps)),
    )
    arm = np.empty(n_rows, np.uint32)
    return Interaction(
        outcome, model.node.null, model, is_robust, arm, sides, sorter(n_rows), np.empty(n_rows)
    )


@helper
def _clear(sides: _Sides, n_steps: int) -> None:
    for side in range(2):
        for step in range(n_steps):
            sides.n_failing[side, step] = 0
            for arm in range(2):
                sides.risk[side, 2 * step, arm] = sides.risk[side, 2 * step + 1, arm] = 0.0
                sides.events[side, step, arm] = 0.0


@inlined
def _enter(fit: CoxFrailty, sides: _Sides, position: int, arm: int, side: int, sign: int) -> None:
    """Add a row to a side, or with the sign -1 take it off."""
    rows, step = fit.rows, fit.sets.last[position]
    sides.risk[side, rows.slot[position], arm] += sign * rows.risk[position]
    if fit.has_entry:
        sides.risk[side, 2 * fit.sets.entered[position] + 1, arm] -= sign * rows.risk[position]
    if rows.fails[position]:
        sides.events[side, step, arm] += sign * rows.weight[position]
        sides.n_failing[side, step] += sign


@inlined
def _score_of_side(
    fit: CoxFrailty, sides: _Sides, side: int, efron: bool, is_robust: bool
) -> tuple[float, float]:
    """Return the score and the information for the treatment. For the robust test, also fill the last two tables."""
    risk, events, expected = sides.risk[side], sides.events[side], sides.expected[side]
    controls = treated = score = information = 0.0
    for step in range(fit.n_steps[0] - 1, -1, -1):
        failing, surviving = 2 * step, 2 * step + 1
        controls += risk[failing, 0] + risk[surviving, 0]
        treated += risk[failing, 1] + risk[surviving, 1]
        if fit.n_parts[step] == 0:
            controls = treated = 0.0
        n_parts = sides.n_failing[side, step] if efron else min(sides.n_failing[side, step], 1)
        hazard = of_treated = missed = missed_of_treated = mean_share = 0.0
        if n_parts:
            per_part = 1 / n_parts
            weight = (events[step, 0] + events[step, 1]) * per_part
            for part in range(n_parts):
                downweight = part * per_part
                remaining = treated - downweight * risk[failing, 1]
                inverse = 1 / (remaining + controls - downweight * risk[failing, 0])
                share, jump = remaining * inverse, weight * inverse
                information += weight * share * (1 - share)
                mean_share += share * per_part
                hazard, of_treated = hazard + jump, of_treated + jump * share
                missed += downweight * jump
                missed_of_treated += downweight * jump * share
            score += events[step, 1] - weight * n_parts * mean_share
        if is_robust:
            sides.treated_share[side, step] = mean_share
            for arm in range(2):
                expected[surviving, arm] = arm * hazard - of_treated
                expected[failing, arm] = arm * (hazard - missed) - (of_treated - missed_of_treated)
    return score, information


@helper
def _robust_variance(
    fit: CoxFrailty,
    sides: _Sides,
    arm_of: Indices,
    bins: Indices,
    cut: int,
    left_factor: float,
    right_factor: float,
    totals: Floats,
) -> float:
    """Return the sum of squares of the clusters' totals of the score residuals, each times its side's factor."""
    rows, expected = fit.rows, sides.expected
    for side in range(2):
        controls = treated = 0.0
        for step in range(fit.n_steps[0]):
            if fit.n_parts[step] == 0:
                controls = treated = 0.0
            expected[side, 2 * step, 0] += controls
            expected[side, 2 * step, 1] += treated
            expected[side, 2 * step + 1, 0] = controls = controls + expected[side, 2 * step + 1, 0]
            expected[side, 2 * step + 1, 1] = treated = treated + expected[side, 2 * step + 1, 1]
    for cluster in range(fit.n_clusters[0]):
        totals[cluster] = 0.0
    for position in range(fit.n_rows[0]):
        side, arm = int(bins[position] > cut), arm_of[position]
        of_risk = expected[side, rows.slot[position], arm]
        if fit.has_entry:
            of_risk -= expected[side, 2 * fit.sets.entered[position] + 1, arm]
        of_event = rows.fails[position] * (arm - sides.treated_share[side, fit.sets.last[position]])
        residual = rows.weight[position] * of_event - rows.risk[position] * of_risk
        totals[rows.cluster[position]] += residual * (right_factor if side else left_factor)
    return inner(totals, totals, fit.n_clusters[0])
