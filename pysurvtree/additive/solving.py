"""Fitting one cause's coefficients and penalties."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pysurvtree.additive.likelihood import Curvature, Likelihood, Position, Ridge
from pysurvtree.additive.penalties import VARIANCES, DesignEffects, Evidence, Layout
from pysurvtree.arrays import Flags, Floats
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.sampling_weights import rescaled

MOST_SMOOTH_TERMS = 40
_MOST_UPDATES, _MOST_STEPS, _MOST_HALVINGS = 30, 200, 40
# These are root mean squares of changes in the log hazards.
_SETTLED, _STALE = 5e-3, 0.15
_LONGEST_STEP = 3.0


class Solver:
    """Newton's method, which keeps its curvature for as long as that serves.

    With any positive penalties the objective is strictly concave and has a finite peak, and no step lowers it.
    """

    def __init__(
        self, table: RiskTable, matrix: Floats, layout: Layout, coef: Floats, variance: Floats
    ) -> None:
        self.likelihood, self.layout, self.variance = Likelihood(table, matrix), layout, variance
        self.position = self.likelihood.at(coef)
        self.design_effect, self.cluster_df = np.ones(len(layout.size)), np.inf
        self.refresh()

    def refresh(self) -> None:
        self._curvature: Curvature = self.likelihood.curvature(self.position)
        self._curved_at = self.position
        self._factorise()

    def _factorise(self) -> None:
        self.ridge: Ridge = self._curvature.under(self.variance[self.layout.block_of_column])

    def _distance(self, position: Position) -> float:
        change, weight = self.position.linear - position.linear, self.likelihood.table.weight
        return float(np.sqrt(weight @ change**2 / weight.sum()))

    def _objective(self, position: Position) -> float:
        return position.loglik - float(np.sum((position.coef / self.ridge.root) ** 2)) / 2

    def _newton_step(self) -> Floats:
        return self.ridge.solve(
            self.likelihood.score(self.position) - self.position.coef / self.ridge.root**2
        )

    def _advance(self) -> float:
        """Take a step, and return its length."""
        start, step = self.position, self._newton_step()
        least = self._objective(start) - 1e-12 * (1 + abs(start.loglik))
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1.0)
        for _ in range(_MOST_HALVINGS):
            with np.errstate(all="ignore"):
                trial = self.likelihood.at(start.coef + step)
                is_better = least <= self._objective(trial) < np.inf and np.isfinite(trial.residuals).all()
            if is_better:
                self.position = trial
                break
            step /= 2
        return self._distance(start)

    def update_design_effects(self, effects: DesignEffects) -> None:
        used = self.ridge.degrees_of_freedom * self.position.coef.any()
        self.design_effect, self.cluster_df = effects.at(
            self.position, self.likelihood.matrix, self.layout, used
        )

    def learn_penalties(self, effects: DesignEffects, left_out: Floats, tolerance: float = _SETTLED) -> None:
        """Alternate between the penalties and the coefficients. `left_out` is as for `Evidence.variances`."""
        layout = self.layout
        self.update_design_effects(effects)
        share, last = np.ones(len(layout.size)), np.zeros(len(layout.size))
        for update in range(_MOST_UPDATES):
            peak = self.position.coef + self._newton_step()
            evidence = Evidence.from_fit(layout, self.ridge, peak, self.design_effect)
            wanted = evidence.variances(layout.is_smooth, left_out) * layout.spread / self.design_effect
            change = np.log(wanted / self.variance)
            # Predictors that stand in for each other would take turns, so a block that turns back goes more slowly.
            share, last = np.where(change * last < 0, share * 0.6, np.minimum(share * 1.2, 1.0)), change
            self.variance = self.variance * np.exp(share * change)
            if self._distance(self._curved_at) > _STALE:
                self.refresh()
            else:
                self._factorise()
            moved = self._advance()
            self.update_design_effects(effects)
            if moved < tolerance and update > 1:
                return

    def converge(self, tolerance: float) -> None:
        last = np.inf
        for _ in range(_MOST_STEPS):
            if (moved := self._advance()) < tolerance:
                return
            if moved > last / 3:
                self.refresh()
            last = moved


@dataclass(frozen=True)
class Solution:
    """For all the columns. Those of smooth terms that were left out have the coefficient 0 and an infinite penalty."""

    solver: Solver | None  # None if there was nothing to fit
    layout: Layout
    is_fitted: Flags  # of each block
    weight_scale: float  # by which sampling weights were multiplied
    effects: DesignEffects

    @cached_property
    def columns(self) -> Flags:
        return self.is_fitted[self.layout.block_of_column]

    @property
    def coef(self) -> Floats:
        return _placed(self.solver.position.coef if self.solver else 0.0, self.columns)

    @property
    def penalties(self) -> Floats:
        """Of each block, for the weights as they were given."""
        with np.errstate(divide="ignore"):
            return 1 / _placed(
                self.solver.variance * self.weight_scale if self.solver else 0.0, self.is_fitted
            )


def _placed(values: Floats | float, places: Flags) -> Floats:
    whole = np.zeros(len(places))
    whole[places] = values
    return whole


def solve(
    rows: Observations, cause: int, matrix: Floats, layout: Layout, variance: Floats | None, tolerance: float
) -> Solution:
    """`variance` holds each block's inverse penalty, or is None to learn them."""
    fails, everything = rows.y.status == cause, np.ones(len(layout.size), np.bool_)
    if not (fails.any() and len(everything)):
        return Solution(None, layout, ~everything, 1.0, DesignEffects(rows))
    scaled = rescaled(rows, fails)
    table, zeros, scale = (
        RiskTable(scaled, fails),
        np.zeros(matrix.shape[1]),
        scaled.weight[0] / rows.weight[0],
    )
    effects, left_out = DesignEffects(scaled), np.empty((0, len(VARIANCES)))
    if variance is not None:
        solver, kept = Solver(table, matrix, layout, zeros, variance / scale), everything
    else:
        kept = everything if layout.is_smooth.sum() <= MOST_SMOOTH_TERMS else ~layout.is_smooth
        start = layout.spread * np.where(layout.is_smooth, 0.1, 1.0) * min(0.03, 1 / len(kept))
        solver = _solver_of(table, matrix, layout, kept, zeros, start)
        if not kept.all():
            solver.learn_penalties(effects, left_out, 10 * _SETTLED)
            start[kept], coef = solver.variance, _placed(solver.position.coef, kept[layout.block_of_column])
            kept, left_out = _most_curved(solver.position, matrix, layout, effects)
            solver = _solver_of(table, matrix, layout, kept, coef, start)
        solver.learn_penalties(effects, left_out)
    solver.converge(tolerance)
    return Solution(solver, layout, kept, float(scale), effects)


def _solver_of(
    table: RiskTable, matrix: Floats, layout: Layout, kept: Flags, coef: Floats, variance: Floats
) -> Solver:
    columns = kept[layout.block_of_column]
    own = matrix if kept.all() else matrix.compress(columns, axis=1)
    return Solver(table, own, layout.only(kept), coef[columns], variance[kept])


def _most_curved(
    position: Position, matrix: Floats, layout: Layout, effects: DesignEffects
) -> tuple[Flags, Floats]:
    """The blocks to fit, by the smooth ones' scores after a linear fit, and the evidence of the others."""
    expected = position.fit.table.weight * position.fit.expected
    information = (
        np.einsum("r,rc,rc->c", expected, matrix, matrix) - (expected @ matrix) ** 2 / expected.sum()
    )
    design_effect = effects.at(position, matrix, layout, np.zeros(len(information)))[0]
    evidence = Evidence.from_scores(layout, position.residuals @ matrix, information.clip(0), design_effect)
    promise = evidence.variances(layout.is_smooth, evidence.loglik[:0]) * evidence.precision
    kept = ~layout.is_smooth
    kept[np.argsort(np.where(kept, np.inf, -promise), kind="stable")[:MOST_SMOOTH_TERMS]] = True
    return kept, evidence.loglik[~kept]
