"""Whether predicted risks are the observed ones: overall, by a line, and along a smooth curve."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.stats import qmc

from pysurvtree.arrays import Floats
from pysurvtree.assessment.sample import Estimate, Target
from pysurvtree.data.formula.bases import natural_spline

KNOT_SHARES = np.array([0.05, 0.35, 0.65, 0.95])
DISTANCES = ("ici", "e50", "e90")
_DISTANCE_SHARES = (0.5, 0.9)
_MOST_ITERATIONS = 100
_CONVERGED_STEP = 1e-9
_N_DRAWS, _N_POINTS = 1024, 100


def observed_over_expected(target: Target, risk: Floats) -> Estimate:
    observed, expected = target.observed, target.sample.mean(risk)
    if not (expected.value > 0 and observed.value > 0):
        return target.sample.none
    ratio = observed.value / expected.value
    return Estimate(ratio, (observed.influence - ratio * expected.influence) / expected.value)


def intercept_and_slope(target: Target, risk: Floats) -> tuple[Estimate, Estimate]:
    """Of the pseudo-values on log(−log(1 − risk)), with that link. A risk of 0 or 1 has no bearing on either."""
    is_inside = (risk > 0) & (risk < 1)
    if not (target.is_case & is_inside).any():
        return target.sample.none, target.sample.none
    linked, ones = np.log(-np.log1p(-np.where(is_inside, risk, 0.5))), np.ones((1, len(risk)))
    weight = target.sample.weight * is_inside
    intercept = _least_squares(target, weight, ones, linked, np.zeros(1))
    if np.ptp(linked[is_inside]) < 1e-9:
        return intercept, target.sample.none
    centre = weight @ linked / weight.sum()
    start = np.array([centre + np.nan_to_num(intercept.value), 1.0])
    return intercept, _least_squares(target, weight, np.vstack([ones, linked - centre]), 0.0, start)


def _least_squares(
    target: Target, weight: Floats, columns: Floats, offset: Floats | float, coef: Floats
) -> Estimate:
    """The last coefficient of the fit whose mean is 1 − exp(−exp(offset + coef @ columns)). NaN if it has none."""

    def at(coef: Floats) -> tuple[float, Floats, Floats, Floats]:
        hazard = np.exp(np.minimum(offset + coef @ columns, 50.0))
        survival = np.exp(-hazard)
        residual = target.pseudo_values - 1 + survival
        return float((weight * residual) @ residual), residual, hazard, hazard * survival

    squares, residual, hazard, slope = at(coef)
    for _ in range(_MOST_ITERATIONS):
        curvature = (columns * (weight * slope * (slope - residual * (1 - hazard)))) @ columns.T
        is_convex = np.linalg.eigvalsh(curvature)[0] > 1e-12 * weight.sum()
        if not is_convex:
            curvature = (columns * (weight * slope**2)) @ columns.T
        step = np.linalg.pinv(curvature) @ (columns @ (weight * slope * residual))
        if np.abs(step).max() < _CONVERGED_STEP:
            if not is_convex:
                break
            influence = np.linalg.inv(curvature)[-1] @ columns * slope * residual * (weight > 0)
            return Estimate(float((coef + step)[-1]), influence)
        step /= max(np.abs(step).max(), 1.0)
        while (trial := at(coef + step))[0] > squares * (1 + 1e-12):
            step /= 2
        coef, (squares, residual, hazard, slope) = coef + step, trial
    return target.sample.none


class Distances(NamedTuple):
    """The mean, the median and the 90% point of a calibration curve's distance from the diagonal."""

    estimate: Floats
    variance: Floats
    lower: Floats
    upper: Floats


class CalibrationCurve:
    """The least-squares fit of the pseudo-values on a natural spline of the predicted risk.

    Up to four distinct risks are themselves the knots, so that each gets its own mean.
    """

    def __init__(self, target: Target, risk: Floats) -> None:
        sample = self.sample = target.sample
        shares = np.append(KNOT_SHARES, (np.arange(_N_POINTS) + 0.5) / _N_POINTS)
        knots, self._points = np.split(sample.quantiles(risk, shares), [len(KNOT_SHARES)])
        self.knots = np.unique(knots)
        if len(np.unique(self._points)) <= len(knots) and len(distinct := np.unique(risk)) <= len(knots):
            self.knots = distinct
        elif len(self.knots) == 1:
            self.knots = np.array([risk.min(), risk.max()])
        basis, gap = self._basis(risk), target.pseudo_values - risk
        weighted = basis * sample.weight
        solver = np.linalg.pinv(weighted @ basis.T, hermitian=True)
        self.coef = solver @ (weighted @ gap)
        self._distance = self.coef @ basis
        draws = np.array([sample.draws(column * (gap - self._distance)) for column in basis])
        self.covariance = solver @ (draws @ draws.T) @ solver

    def _basis(self, risk: Floats) -> Floats:
        spline = natural_spline(risk, self.knots[1:-1], self.knots[[0, -1]]).T if len(self.knots) > 1 else ()
        return np.array([np.ones(len(risk)), *spline])

    def at(self, risk: Floats) -> tuple[Floats, Floats]:
        """The observed risk at these predictions, and its variance."""
        basis = self._basis(risk)
        return risk + self.coef @ basis, np.maximum(((self.covariance @ basis) * basis).sum(axis=0), 0.0)

    def distances(self, critical: float, level: float) -> Distances:
        """Noise alone keeps a curve off the diagonal, so the estimates are too high and symmetric limits would be too.

        The limits are the least and greatest distances of the curves within `critical` errors of the estimate. The
        lower one is 0 if noise around the diagonal would give the estimate, in a test at this level.
        """
        size, basis = np.abs(self._distance), self._basis(self._points)
        estimate, of_risks = self._summaries_of_rows(size)
        variances, axes = np.linalg.eigh(self.covariance)
        draws, shape = _normal_draws()[:, : len(axes)], self.coef @ basis
        noise = draws @ (axes * np.sqrt(np.maximum(variances, 0.0))) @ axes.T @ basis
        variance, observed = _summaries(shape + noise).var(axis=0) + of_risks, _summaries(shape[None])[0]
        if not (np.isfinite(critical) and noise.any()):
            return Distances(estimate, variance, *np.full((2, len(estimate)), np.nan))
        on_edge = (
            _summaries(shape + critical * noise / np.linalg.norm(draws, axis=1, keepdims=True)) - observed
        )
        below, above = (
            np.sqrt(side**2 + critical**2 * of_risks) for side in (on_edge.min(axis=0), on_edge.max(axis=0))
        )
        by_chance = np.quantile(_summaries(noise), level, axis=0) * critical / special.ndtri((1 + level) / 2)
        return Distances(
            estimate, variance, np.maximum(estimate - below, 0.0) * (observed > by_chance), estimate + above
        )

    def _summaries_of_rows(self, size: Floats) -> tuple[Floats, Floats]:
        """The estimates, and the variance that they would have with a known curve, as other rows have other risks."""
        sample, shares = self.sample, np.array(_DISTANCE_SHARES)
        mean, quantiles = sample.mean(size), sample.quantiles(size, shares)
        errors = [
            np.linalg.norm(sample.draws(sample.mean(1.0 * (size <= one)).influence)) for one in quantiles
        ]
        # Woodruff's method: the quantiles at two errors from each share are about four errors apart.
        low, high = sample.quantiles(size, (shares + np.outer([-2, 2], errors)).clip(0, 1))
        of_mean = np.linalg.norm(sample.draws(mean.influence))
        return np.append(mean.value, quantiles), np.append(of_mean, (high - low) / 4) ** 2


def _summaries(curves: Floats) -> Floats:
    """Curves x `DISTANCES`, from their distances at equally likely risks."""
    ascending = np.sort(np.abs(curves), axis=1)
    return np.column_stack(
        [ascending.mean(axis=1), *(ascending[:, int(share * _N_POINTS)] for share in _DISTANCE_SHARES)]
    )


@cache
def _normal_draws() -> Floats:
    """Evenly spread and always the same, so that the limits need no seed."""
    return np.asarray(
        special.ndtri(qmc.Sobol(len(KNOT_SHARES), scramble=False).random(_N_DRAWS) + 0.5 / _N_DRAWS)
    )
