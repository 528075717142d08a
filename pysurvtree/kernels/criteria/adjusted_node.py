"""A node's Cox model of known predictors, with or without a gamma frailty, against which its splits are tested.

Only the linear predictor is needed, and not the coefficients. So each Newton step makes the columns orthonormal in the
inner product of the information, Q. That drops a column which is constant in the node or repeats others, and also a
direction whose coefficient is infinite, once its information has gone.
"""

import math
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.frailty_score import ZERO_INFORMATION
from pysurvtree.kernels.criteria.gamma_frailty import FIRST_THETA, LEAST_START, prepare_frailty_rows
from pysurvtree.kernels.criteria.robust_log_rank import RobustLogRank, robust_log_rank
from pysurvtree.kernels.fits.cox_frailty_fit import (
    CoxFrailty,
    cox_frailty,
    evaluate,
    fit_theta,
    information_for,
    row_product,
)
from pysurvtree.kernels.outcome import Covariates, Outcome

THETA, EVENTS = range(2)
_MOST_ITERATIONS = 200
_CONVERGED = 1e-14  # the score test of the columns themselves
# Past this range of the linear predictor, the columns foretell every event, and the risks would soon overflow.
_WIDEST_RANGE = 300.0


class AdjustedNode(NamedTuple):
    """After `fit_adjusted`, `node.null` and `fit` are those of the adjusted model."""

    node: RobustLogRank  # for its risk sets, its clusters and its projection
    fit: CoxFrailty
    covariates: Covariates
    has_frailty: bool
    linear: Floats  # per row, without the frailty
    martingale: Floats  # per row, the weighted residual
    basis: Floats  # columns x rows: orthonormal under Q, with zeros for a dropped column
    products: Floats  # Q times the basis
    step: Floats  # per row, Newton's change of the linear predictor
    state: Floats  # the node's THETA and its expected EVENTS


def adjusted_node(
    outcome: Outcome, rows: Indices, covariates: Covariates, efron: bool, has_frailty: bool
) -> AdjustedNode:
    """Allocate the arrays for any node of this sample."""
    node, n_rows = robust_log_rank(outcome, rows, efron), len(rows)
    return AdjustedNode(
        node,
        cox_frailty(node.sets, node.clusters.of_row, len(outcome.entry) > 0),
        covariates,
        has_frailty,
        np.empty(n_rows),
        np.empty(n_rows),
        np.empty((len(covariates.columns), n_rows)),
        np.empty((len(covariates.columns), n_rows)),
        np.empty(n_rows),
        np.zeros(2),
    )


@helper
def fit_adjusted(model: AdjustedNode, rows: Indices) -> bool:
    """Return False if the node has no events, or its model has no fit."""
    fit = model.fit
    if not prepare_frailty_rows(model.node, fit, rows, True):
        return False
    _keep_tied_rows_at_risk(model, rows)
    for position in range(len(rows)):
        model.linear[position] = model.covariates.offset[rows[position]]
    fit.events[fit.n_clusters[0]] = model.state[THETA] = 0.0
    # The frailty's variance is climbed from the fit without it, in turn with the coefficients.
    with_frailty, start, bend = False, FIRST_THETA, np.nan
    for _ in range(_MOST_ITERATIONS):
        if model.node.outcome.halt[0] or not _set_base(model, len(rows)):
            return False
        if with_frailty:
            model.state[THETA], bend = fit_theta(fit, start, bend)
            start = max(model.state[THETA], LEAST_START)
        if np.isnan(model.state[THETA]):
            return False
        if model.state[THETA] == 0:
            for index in range(fit.n_clusters[0] + 1):
                fit.parameters[index] = 0.0
            evaluate(fit, np.inf)
        _record_residuals(model, len(rows))
        if _take_step(model, rows) < _CONVERGED:
            if with_frailty or not model.has_frailty or fit.n_clusters[0] == 1:
                return True
            with_frailty = True
    return False


@helper
def _keep_tied_rows_at_risk(model: AdjustedNode, rows: Indices) -> None:
    """Rows are sorted with any event first. One of another cause is censored here, and may precede a tied event."""
    sets, fit = model.node.sets, model.fit
    for position in range(len(rows)):
        step, time = sets.last[position] + 1, model.node.outcome.time[rows[position]]
        if step < fit.n_steps[0] and sets.time[step] == time:
            sets.last[position], fit.rows.slot[position] = step, 2 * step + 1


@helper
def _set_base(model: AdjustedNode, n_rows: int) -> bool:
    lowest, highest = np.inf, -np.inf
    for position in range(n_rows):
        lowest, highest = min(lowest, model.linear[position]), max(highest, model.linear[position])
    for position in range(n_rows):
        model.fit.rows.base[position] = math.exp(model.linear[position] - (lowest + highest) / 2)
        model.fit.rows.left[position] = 0.0
    return highest - lowest < _WIDEST_RANGE


@helper
def _record_residuals(model: AdjustedNode, n_rows: int) -> None:
    rows, null = model.fit.rows, model.node.null
    model.state[EVENTS] = 0.0
    for position in range(n_rows):
        null.expected[position] = rows.expected[position] / rows.weight[position]
        null.residual[position] = rows.fails[position] - null.expected[position]
        model.martingale[position] = rows.weight[position] * null.residual[position]
        model.state[EVENTS] += rows.expected[position]


@helper
def inner(one: Floats, other: Floats, size: int) -> float:
    total = 0.0
    for index in range(size):
        total += one[index] * other[index]
    return total


@helper
def add_multiple(target: Floats, factor: float, values: Floats, size: int) -> None:
    for index in range(size):
        target[index] += factor * values[index]


@helper
def _take_step(model: AdjustedNode, rows: Indices) -> float:
    """Renew the basis, move `linear` towards the peak, and return the columns' score test before the move."""
    fit, n_rows, statistic = model.fit, len(rows), 0.0
    for position in range(n_rows):
        model.step[position] = 0.0
    for index in range(len(model.basis)):
        column, product, given = model.basis[index], model.products[index], model.covariates.columns[index]
        for position in range(n_rows):
            column[position] = given[rows[position]] - given[rows[0]]
        for earlier in range(index):
            overlap = inner(column, model.products[earlier], n_rows)
            add_multiple(column, -overlap, model.basis[earlier], n_rows)
        information = information_for(fit, model.state[THETA], column)
        scale = 1 / math.sqrt(information) if information > ZERO_INFORMATION * model.state[EVENTS] else 0.0
        for position in range(n_rows):
            product[position] = scale * row_product(fit, fit.vector, position)
            column[position] *= scale
        score = inner(column, model.martingale, n_rows)
        add_multiple(model.step, score, column, n_rows)
        statistic += score * score
    lowest, highest = 0.0, 1e-300
    for position in range(n_rows):
        lowest, highest = min(lowest, model.step[position]), max(highest, model.step[position])
    # The curvature changes by a factor of exp(highest - lowest) at most, so this length raises the likelihood.
    add_multiple(model.linear, math.log1p(highest - lowest) / (highest - lowest), model.step, n_rows)
    return statistic
