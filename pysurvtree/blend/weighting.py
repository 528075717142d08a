"""The additive model's weight in a blend, from held-out predictions.

The loss is quadratic in the weight. Its minimum and that minimum's standard error make a likelihood, and the weight is
its posterior mean under a prior on [0, 1] that favours one half. So a small study gets nearly equal weights.
"""

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.blend.held_out import Folds
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.nonparametric.effective_clusters import effective_clusters
from pysurvtree.nonparametric.risk_table import RiskTable

EQUAL = 0.5
PRIOR_SHAPE = 3.0  # both parameters of a beta distribution
_GRID = (np.arange(2000) + 0.5) / 2000
_N_INTERVALS = 10


def learn_weight(bag: OutOfBag, folds: Folds, cause_weights: Floats) -> float:
    is_scored = bag.is_scored
    slope, curvature = (_of_hazards if bag.has_entry else _of_brier_score)(bag, folds, cause_weights)
    rows = bag.rows.take(is_scored)
    total, df = rows.weight @ curvature, effective_clusters(rows) - 1
    if not (total > 1e-20 * rows.weight.sum() and df > 0):
        return EQUAL
    shift = rows.weight @ slope / total
    residuals = slope - shift * curvature
    if rows.needs_robust_errors:
        squares = float(np.sum(np.bincount(rows.cluster, rows.weight * residuals) ** 2))
    else:
        squares, df = float(rows.weight @ residuals**2), rows.weight.sum() - 1
    variance = squares / total**2 * (df + 1) / df + 1e-12
    log_posterior = (PRIOR_SHAPE - 1) * np.log(_GRID * (1 - _GRID)) - (df + 1) / 2 * np.log1p(
        (_GRID - EQUAL - shift) ** 2 / (variance * df)
    )
    return float(np.average(_GRID, weights=np.exp(log_posterior - log_posterior.max())))


def _of_brier_score(bag: OutOfBag, folds: Folds, cause_weights: Floats) -> tuple[Floats, Floats]:
    """Per scored row and unit of weight, half of the loss's downward slope at equal weights, and half its curvature."""
    times, outcome = bag.default_times[:-1], bag.outcome
    forest, additive = bag.curves(times)[bag.is_scored], folds.curves(times, False)[bag.is_scored]
    is_cause = outcome.y.status[:, None] == np.arange(1, len(cause_weights) + 1)
    slope, curvature = np.zeros((2, len(forest)))
    for place, time in enumerate(times):
        gap, counted = additive[:, :, place] - forest[:, :, place], outcome.weights_at(time) / outcome.weight
        error = (is_cause & (outcome.y.time <= time)[:, None]) - forest[:, :, place] - EQUAL * gap
        slope += counted * ((error * gap) @ cause_weights)
        curvature += counted * (gap**2 @ cause_weights)
    return slope, curvature


def _of_hazards(bag: OutOfBag, folds: Folds, cause_weights: Floats) -> tuple[Floats, Floats]:
    """The same for the Poisson likelihood of first events in some intervals, which needs no censoring weights."""
    rows, y = bag.rows, bag.rows.y
    is_first = rows.is_until_first_event
    ends = np.unique(
        np.quantile(y.time[y.event & is_first], np.linspace(0, 0.95, _N_INTERVALS + 1)[1:], method="higher")
    )
    forest, additive = (_interval_hazards(curves) for curves in (bag.curves(ends), folds.curves(ends, False)))
    table = RiskTable(rows)
    interval, events = np.searchsorted(ends, table.time), table.sum_failing(rows.weight * is_first)
    overall = events / np.maximum(table.sum_at_risk(rows.weight * is_first), 1e-300)
    is_cause = y.status[:, None] == np.arange(1, len(cause_weights) + 1)
    slope, curvature = np.zeros((2, len(rows)))
    for place in range(len(ends)):
        own = overall * (interval == place)
        exposure = table.over_follow_up(own / own.sum())[:, None]
        gap, mean = additive[:, :, place] - forest[:, :, place], (additive + forest)[:, :, place] / 2
        observed = is_cause & (np.searchsorted(ends, y.time) == place)[:, None]
        slope += (gap * (observed / (mean + 1e-12) - exposure)) @ cause_weights
        curvature += (gap**2 * exposure / (mean + 1e-12)) @ cause_weights
    return (slope * is_first)[bag.is_scored], (curvature * is_first)[bag.is_scored]


def _interval_hazards(incidence: Floats) -> Floats:
    """Rows x causes x intervals, from the incidence at their ends."""
    gained = np.diff(incidence, prepend=0.0).clip(0)
    total = -np.diff(np.log(np.maximum(1 - incidence.sum(axis=1, keepdims=True), 1e-12)), prepend=0.0)
    return np.asarray(total.clip(0) * gained / (gained.sum(axis=1, keepdims=True) + 1e-300))
