"""Regression with a constant hazard and a gamma frailty shared within clusters."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data.paths import Paths
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import FromModel
from pysurvtree.kernels.fits.exp_frailty_fit import GRID_END, MOST_STRATA
from pysurvtree.kernels.fits.gamma_mixture import mixture_loglik, shape_derivatives
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.regression.base import Regression
from pysurvtree.regression.baseline import capped_exp
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.frailty_errors import frailty_errors
from pysurvtree.regression.newton import Point, inverse, maximise, refuse_collinear
from pysurvtree.regression.problem import Problem
from pysurvtree.regression.scaling import Scaled
from pysurvtree.regression.variance_search import best_variance


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedExponentialFrailty(FittedRegression):
    name = "ExponentialFrailty"
    intercept: Floats
    frailty_variance: float

    @property
    def n_parameters(self) -> int:
        return len(self.coef) + int(np.isfinite(self.intercept).sum()) + 1

    def describe(self) -> tuple[str, dict[str, Floats], list[str]]:
        labels = [f" ({stratum})" for stratum in self.schema.strata] or [""]
        notes = [
            f"Intercept{label}: {value:.6g}" for label, value in zip(labels, self.intercept, strict=True)
        ]
        notes += [
            f"Frailty variance: {self.frailty_variance:.6g}",
            f"Log-likelihood: {self.log_likelihood:.4f}",
        ]
        return "Exponential model with gamma frailty", {"se": self.covariance}, notes

    def survival(self, X: Any, times: Any, strata: Any, marginal: bool = True) -> Floats:
        linear, times = self.linear_predictor(X), read_times(times)
        require_room((3, len(linear), len(times)), FEWER_ROWS_OR_TIMES)
        rate = capped_exp(linear + self.intercept[self.schema.stratum_numbers(X, strata, len(linear))])
        return survival_from_hazard(np.outer(rate, times), self.frailty_variance if marginal else 0.0)

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        rate = capped_exp(self.linear_predictor(X) + self.intercept[stratum])

        def hazards(rows: Integers, grid: Floats) -> Floats:
            return np.outer(rate[rows], np.diff(grid, prepend=0.0))[:, None]

        survival_of = partial(survival_from_hazard, frailty_variance=self.frailty_variance)
        return paths.predict(times, hazards, (True,), np.empty(0), survival_of)


class ExponentialFrailty(Regression[FittedExponentialFrailty]):
    """A regression model with a constant hazard, and a gamma frailty that the rows of a cluster share.

    A row with the predictors x has the hazard

        λ(x, w) = w exp(α + x′β),

    where its cluster's frailty w has a gamma distribution with mean 1 and variance θ, and each stratum has
    its own intercept α. All the parameters maximise the likelihood with the frailties integrated out. R's
    survival package has no such model, but when θ is estimated as 0, the fit is that of
    `survreg(dist = "exponential")`, whose coefficients have the opposite sign.

    The model has no settings. It needs clusters, and takes one kind of event and up to 100 strata. A case
    weight that is a whole number equals that many copies of the row in its cluster.

    Attributes
    ----------
    coef_ : ndarray of shape (n_coef,)
        The log hazard ratios within a cluster, β.
    coef_names_ : list of str
        The coefficients' names, as R writes them.
    covariance_ : ndarray of shape (n_coef, n_coef)
        The covariance of the coefficients. It allows for the estimation of θ, unless that estimate is 0.
    adjusted_errors_ : AdjustedErrors or None
        The `std_error` and `df` that the summary's tests and limits use where the model's own errors will not
        do: with sampling weights, with recurrent events in subjects inside larger clusters, or with θ
        estimated from fewer than 30 effective clusters. Otherwise it is None.
    intercept_ : ndarray of shape (n_strata,)
        Each stratum's α, the log of its event rate when all predictors are zero. Without strata it has one
        value.
    frailty_variance_ : float
        The estimate of the frailty's variance θ, which can be 0.
    log_likelihood_ : float
        The log-likelihood at its maximum.
    aic_ : float
        Akaike's criterion, which counts the intercepts and the frailty variance too. It cannot be compared with
        that of a Cox model.
    follow_up_ : ndarray of shape (n_strata,)
        The last observed time in each stratum, past which the data say nothing. Without strata it has one
        value.
    n_features_in_ : int
        The number of predictors, before factors and interactions are expanded into columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The predictors' names. A model that was fitted on an array does not have this attribute.

    References
    ----------
    Fan, Nunn and Su (2009). Multivariate exponential survival trees and their application to tooth prognosis.
    *Computational Statistics and Data Analysis* 53.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> model = pst.ExponentialFrailty().fit_formula("Surv(futime, status) ~ trt + frailty(id)", eyes)
    >>> model.summary().table[["coef", "se", "hazard_ratio"]].round(3)
           coef     se  hazard_ratio
    term
    trt  -0.988  0.179         0.372
    >>> round(model.frailty_variance_, 2)
    1.15
    """

    intercept_ = FromModel[Floats]()
    frailty_variance_ = FromModel[float]()

    def _estimate(self, problem: Problem) -> FittedExponentialFrailty:
        rows = problem.rows
        rows.y.require_one_event_type()
        if not rows.is_clustered:
            raise InputError(
                "A frailty model needs clusters. Add cluster(id) to the formula, or pass cluster=."
            )
        if len(rows.strata) > MOST_STRATA:
            raise InputError(
                f"This model takes up to {MOST_STRATA} strata, not {len(rows.strata):,}. Merge strata."
            )
        scaled = Scaled.of(problem.columns, np.unique(rows.stratum, return_inverse=True)[1].astype(np.int64))
        likelihood = _Likelihood(problem, scaled.matrix)
        variance = best_variance(likelihood.profile, GRID_END)
        log_likelihood, n_strata = likelihood.profile(variance)[0], likelihood.n_strata
        coef = scaled.to_coef @ likelihood.parameters[n_strata:]
        covariance = scaled.on_data_scale(likelihood.covariance(variance)[n_strata:, n_strata:])
        hazard, of_cluster, _ = likelihood.hazards(likelihood.parameters)
        adjusted = frailty_errors(
            rows,
            scaled,
            covariance,
            partial(likelihood.influences, variance, scaled.to_coef),
            hazard / rows.weight,
            likelihood.frailties(variance, of_cluster)[np.unique(rows.cluster)],
            variance,
        )
        intercept = np.full(max(len(rows.strata), 1), np.nan)
        intercept[np.unique(rows.stratum)] = likelihood.parameters[:n_strata] - scaled.centres @ coef
        return FittedExponentialFrailty(
            **problem.shared_fields(),
            coef=coef,
            covariance=covariance,
            adjusted_errors=adjusted,
            log_likelihood=log_likelihood,
            intercept=intercept,
            frailty_variance=variance,
        )

    def predict_survival(self, X: Any, times: Any, strata: Any = None, *, marginal: bool = True) -> Floats:
        """Predict the survival probability of each row at each time.

        The frailty of a new cluster is unknown, so by default the curve is averaged over its distribution.
        With Λ(t) = t exp(α + x′β), that gives

            S(t) = (1 + θ Λ(t))^(−1/θ).

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict for. The columns of a data frame are matched to those of the fit by name.
        times : float or array-like of shape (n_times,)
            The times to predict for. Durations are counted in days.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if the strata were given to `fit`. Those that a formula names are read from
            `X`.
        marginal : bool, default True
            Whether to average over the frailty. If not, the curve is exp(−Λ(t)), that of a cluster whose
            frailty is 1.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            The probability of no event by each time, which is NaN for a row with a missing predictor.
        """
        self.model_.warn_of_fixed_values()
        return self.model_.survival(X, times, strata, marginal)


def survival_from_hazard(cumulative: Floats, frailty_variance: float) -> Floats:
    """Survival averaged over a gamma frailty that multiplies this cumulative hazard."""
    if frailty_variance == 0:
        return np.exp(-cumulative)
    return np.exp(-np.log1p(frailty_variance * cumulative) / frailty_variance)


class _Likelihood:
    """The likelihood with the frailties integrated out. It remembers its last fit as the next start."""

    def __init__(self, problem: Problem, matrix: Floats) -> None:
        rows, y = problem.rows, problem.rows.y
        used, stratum = np.unique(rows.stratum, return_inverse=True)
        self.n_strata = len(used)
        self.names = [
            f"the stratum {rows.strata[index]}" if rows.strata else "the intercept" for index in used
        ]
        self.names += problem.names
        self.events = rows.weight * y.event
        self.exposure = rows.weight * (y.time if y.entry is None else y.time - y.entry)
        self.exposure *= np.exp(problem.offset)
        self.of_offset = float(self.events @ problem.offset)
        self.matrix = np.hstack(
            [np.eye(self.n_strata)[stratum], matrix * (self.exposure + self.events > 0)[:, None]]
        )
        if not self.exposure.any():
            raise InputError("All times are zero, so no rate can be estimated.")
        self.by_cluster = sparse.csr_array((np.ones(len(rows)), (rows.cluster, np.arange(len(rows)))))
        self.cluster = rows.cluster
        self.cluster_events = np.bincount(rows.cluster, self.events).astype(float)
        self.parameters = np.zeros(self.matrix.shape[1])
        self.parameters[: self.n_strata] = np.log(self.events.sum() / self.exposure.sum())
        refuse_collinear(self.evaluate(0.0, self.parameters).information, self.names, self.events.sum())

    def hazards(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """Per row, per cluster, and the latter's derivative."""
        hazard = self.exposure * np.exp(self.matrix @ parameters)
        of_cluster, slope = (
            np.asarray(self.by_cluster @ part) for part in (hazard, hazard[:, None] * self.matrix)
        )
        return hazard, of_cluster, slope

    def frailties(self, variance: float, of_cluster: Floats) -> Floats:
        return np.asarray((1 + variance * self.cluster_events) / (1 + variance * of_cluster))

    def evaluate(self, variance: float, parameters: Floats) -> Point:
        hazard, of_cluster, slope = self.hazards(parameters)
        frailty = self.frailties(variance, of_cluster)
        expected = hazard * frailty[self.cluster]
        spread = frailty * variance / (1 + variance * of_cluster)
        return Point(
            parameters,
            float(self.events @ self.matrix @ parameters)
            + self.of_offset
            + mixture_loglik(self.cluster_events, of_cluster, variance),
            (self.events - expected) @ self.matrix,
            (self.matrix.T * expected) @ self.matrix - (slope.T * spread) @ slope,
        )

    def profile(self, variance: float) -> tuple[float, float]:
        evaluate = partial(self.evaluate, variance)
        point = maximise(evaluate, evaluate(self.parameters), self.names)
        self.parameters = point.parameters
        return point.loglik, variance_slope(self.cluster_events, self.hazards(point.parameters)[1], variance)

    def influences(self, variance: float, to_coef: Floats) -> tuple[Floats, Floats]:
        """The rows' influence on the coefficients, and their inverse information with the log frailties."""
        hazard, of_cluster, slope = self.hazards(self.parameters)
        residual = self.events - hazard * self.frailties(variance, of_cluster)[self.cluster]
        directions = to_coef @ inverse(self.evaluate(variance, self.parameters).information)[self.n_strata :]
        shift = -directions @ slope.T * variance / (1 + variance * of_cluster)
        influence = (directions @ self.matrix.T + shift[:, self.cluster]) * residual
        return influence, shift[:, np.unique(self.cluster)]

    def covariance(self, variance: float) -> Floats:
        information = self.evaluate(variance, self.parameters).information
        if variance > 0:
            _, of_cluster, slope = self.hazards(self.parameters)
            cross = (of_cluster - self.cluster_events) / (1 / variance + of_cluster) ** 2 @ slope
            information += (
                np.outer(cross, cross) / shape_derivatives(self.cluster_events, of_cluster, 1 / variance)[1]
            )
        return inverse(information)


def variance_slope(events: Floats, hazard: Floats, variance: float) -> float:
    """The derivative, in the frailty variance, of the clusters' integrated likelihood."""
    if variance == 0:
        return float(((events - hazard) ** 2 - events).sum() / 2)
    return -shape_derivatives(events, hazard, 1 / variance)[0] / variance**2
