"""Cox's model with a gamma frailty shared within clusters."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import FromModel
from pysurvtree.kernels.fits.frailty_sums import MOST_EXACT_CLUSTERS
from pysurvtree.nonparametric.effective_clusters import ENOUGH_FOR_LIMITS, effective_clusters
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.regression.baseline import Baseline
from pysurvtree.regression.exponential_frailty import survival_from_hazard
from pysurvtree.regression.frailty_errors import frailty_errors
from pysurvtree.regression.partial_likelihood import PartialLikelihood
from pysurvtree.regression.penalised_likelihood import PenalisedLikelihood
from pysurvtree.regression.problem import Problem
from pysurvtree.regression.proportional import (
    Cox,
    FittedProportionalHazards,
    first_event_baseline,
)
from pysurvtree.regression.scaling import Scaled
from pysurvtree.regression.variance_search import best_variance

_LOOK_FOR_PEAKS_UNTIL = 4.0


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedGammaFrailty(FittedProportionalHazards):
    name = "GammaFrailtyCox"
    residual_kinds = ("martingale", "deviance", "schoenfeld", "scaled_schoenfeld")
    frailty_variance: float
    frailties: Floats  # the clusters' labels count as rows, so the estimator keeps them
    log_likelihood_without_frailty: float
    exact_covariance: Floats
    sparse_covariance: Floats

    @property
    def variance_used(self) -> str:
        if self.settings["variance"] != "auto":
            return str(self.settings["variance"])
        return "sparse" if np.array_equal(self.covariance, self.sparse_covariance) else "exact"

    @property
    def n_parameters(self) -> int:
        return len(self.coef) + (self.settings["theta"] is None)

    @property
    def tests_are_robust(self) -> bool:
        return self.counts.has_sampling_weights

    def log_frailties(self, problem: Problem) -> Floats:
        likelihood = self.at_peak(problem)[0]
        return likelihood.parameters[likelihood.n_coef :][likelihood.cluster]

    def at_peak(self, problem: Problem) -> tuple[PenalisedLikelihood, Scaled]:
        """The frailties are found again, since a file without rows does not say whose they are."""
        likelihood, scaled = _likelihood(problem, self.settings["ties"] == "efron")
        likelihood.profile(self.frailty_variance)
        return likelihood, scaled

    def describe(self) -> tuple[str, dict[str, Floats], list[str]]:
        errors = [("exact_se", self.exact_covariance), ("sparse_se", self.sparse_covariance)]
        if self.settings["theta"] is not None:
            kind = "fixed"
        else:
            kind = "estimated" if self.frailty_variance else "estimated at the boundary"
        notes = [
            f"Frailty variance: {self.frailty_variance:.6g}, {kind}",
            f"Integrated log-likelihood: {self.log_likelihood:.4f}",
        ]
        if self.counts.is_weighted and not self.counts.has_sampling_weights:
            notes.append(
                "As in R, the frailty's likelihood counts events without weights, so weights are not copies."
            )
        if self.settings["theta"] is None and self.frailty_variance:
            ratio = 2 * (self.log_likelihood - self.log_likelihood_without_frailty)
            notes.append(
                f"Likelihood ratio against no frailty: {ratio:.4g}, p = {special.chdtrc(1, ratio) / 2:.3g} (one-sided)"
            )
        return (
            f"Cox model with gamma frailty, {self.settings['ties'].title()} ties",
            dict(errors if self.variance_used == "sparse" else errors[::-1]),
            notes,
        )

    def survival_of(self, cumulative_hazard: Floats) -> Floats:
        return survival_from_hazard(cumulative_hazard, self.frailty_variance)


def _likelihood(problem: Problem, efron: bool) -> tuple[PenalisedLikelihood, Scaled]:
    rows = problem.rows
    table = RiskTable(rows, problem.events_of(None))
    scaled, cluster = (
        Scaled.of(problem.columns, table.blocks()[0]),
        np.unique(rows.cluster, return_inverse=True)[1],
    )
    cox = PartialLikelihood(table, scaled.matrix, efron, problem.offset)
    return PenalisedLikelihood(
        cox, cluster.astype(np.int32), problem.names, rows.has_sampling_weights
    ), scaled


class GammaFrailtyCox(Cox[FittedGammaFrailty]):
    """Cox's model with a gamma frailty that the rows of a cluster share.

    A row with the predictors x has the hazard

        λ(t | x, w) = w λ₀(t) exp(x′β),

    where its cluster's frailty w has a gamma distribution with mean 1 and variance θ, and each stratum's
    baseline hazard λ₀ is left unspecified. The coefficients therefore compare rows of equal frailty, such as
    those of one cluster. They maximise a penalised partial likelihood, and θ maximises the likelihood with
    the frailties integrated out. The model needs clusters, and takes only one kind of event.

    The fit equals R's `coxph(y ~ x + frailty(id))`, run to convergence. R's default settings stop earlier, so
    the figures that it prints can differ in the fourth digit. As in R, the likelihood for θ counts events
    without their frequency weights, so a weight of 2 is not the same as two copies of a row.

    Parameters
    ----------
    ties : {"efron", "breslow"}, default "efron"
        The approximation to the partial likelihood at tied event times.
    theta : float, optional
        A fixed value for the frailty's variance θ. By default it is estimated.
    variance : {"auto", "sparse", "exact"}, default "auto"
        How the covariance of the coefficients is computed. "sparse" is R's default, which with more than five
        clusters keeps only the diagonal of the frailties' information matrix. "exact" keeps all of it, as R
        does with `sparse = FALSE`. Both treat θ as known. With few clusters the sparse variance can be far
        off, so "auto" takes "exact" below 30 effective clusters, and "sparse" from 30 on.

    Attributes
    ----------
    coef_ : ndarray of shape (n_coef,)
        The log hazard ratios within a cluster, β.
    coef_names_ : list of str
        The coefficients' names, as R writes them.
    covariance_ : ndarray of shape (n_coef, n_coef)
        The covariance of the coefficients, of the kind that `variance` chooses.
    sparse_covariance_ : ndarray of shape (n_coef, n_coef)
        The sparse covariance, whichever kind was chosen.
    exact_covariance_ : ndarray of shape (n_coef, n_coef)
        The exact covariance, whichever kind was chosen.
    adjusted_errors_ : AdjustedErrors or None
        The `std_error` and `df` that the summary's tests and limits use where the model's own errors will not
        do: with sampling weights, with recurrent events in subjects inside larger clusters, or with θ
        estimated from fewer than 30 effective clusters. Otherwise it is None.
    frailty_variance_ : float
        The frailty's variance θ. Its estimate can be 0, and the model is then Cox's.
    frailties_ : pandas.Series
        Each cluster's predicted frailty, which is the exponential of R's `frail`. The index holds the
        clusters' labels. A file that is saved without rows has no labels, and holds the frailties in ascending
        order.
    log_likelihood_ : float
        The log-likelihood with the frailties integrated out, which R calls `c.loglik`.
    aic_ : float
        Akaike's criterion, from the integrated likelihood, with an estimated frailty variance as one parameter.
        So it can be compared with a `CoxModel`'s. R's `AIC` of a frailty model is another quantity.
    follow_up_ : ndarray of shape (n_strata,)
        The last observed time in each stratum, past which the data say nothing. Without strata it has one
        value.
    n_features_in_ : int
        The number of predictors, before factors and interactions are expanded into columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The predictors' names. A model that was fitted on an array does not have this attribute.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> rats = pst.datasets.load("rats")
    >>> model = pst.GammaFrailtyCox().fit_formula("Surv(time, status) ~ rx + frailty(litter)", rats)
    >>> model.summary().table[["coef", "sparse_se", "hazard_ratio"]].round(3)
           coef  sparse_se  hazard_ratio
    term
    rx    0.727      0.318         2.069
    >>> round(model.frailty_variance_, 2)
    2.02
    """

    sparse_covariance_ = FromModel[Floats]()
    exact_covariance_ = FromModel[Floats]()
    frailty_variance_ = FromModel[float]()

    def __init__(self, ties: str = "efron", *, theta: float | None = None, variance: str = "auto") -> None:
        self.ties = ties
        self.theta = theta
        self.variance = variance

    @property
    def frailties_(self) -> pd.Series:
        frailties = self.model_.frailties
        return pd.Series(
            frailties,
            pd.Index(self.rows_.clusters if self.rows_ else [None] * len(frailties), name="cluster"),
            name="frailty",
        )

    def _estimate(self, problem: Problem) -> FittedGammaFrailty:
        rows = problem.rows
        efron = settings.one_of("ties", self.ties, ("efron", "breslow")) == "efron"
        settings.one_of("variance", self.variance, ("auto", "sparse", "exact"))
        fixed = None if self.theta is None else settings.number("theta", self.theta, 0)
        if not rows.is_clustered:
            raise InputError(
                "A frailty model needs clusters. Add frailty(id) to the formula, or pass cluster=."
            )
        likelihood, scaled = _likelihood(problem, efron)
        table, cluster = likelihood.cox.table, likelihood.cluster
        theta = best_variance(likelihood.profile, _LOOK_FOR_PEAKS_UNTIL) if fixed is None else fixed
        log_likelihood = likelihood.profile(theta)[0]
        parameters, log_frailty = np.split(likelihood.parameters, [len(problem.names)])
        coef, frailty = scaled.to_coef @ parameters, np.exp(log_frailty, dtype=float)
        exact, sparse = map(scaled.on_data_scale, likelihood.covariances(theta))
        sparse = sparse if len(frailty) > MOST_EXACT_CLUSTERS else exact
        # With few clusters, the sparse variance of a predictor that belongs to whole clusters can even be negative.
        is_sparse = self.variance == "sparse" or (
            self.variance == "auto" and effective_clusters(rows) >= ENOUGH_FOR_LIMITS
        )
        adjusted = frailty_errors(
            rows,
            scaled,
            exact,
            partial(likelihood.influences, theta, scaled.to_coef),
            likelihood.hazard_fit().expected / frailty[cluster],
            frailty,
            theta,
            is_estimated=fixed is None,
        )
        linear = problem.linear(coef) + log_frailty[cluster]
        return FittedGammaFrailty(
            **problem.shared_fields(),
            coef=coef,
            covariance=sparse if is_sparse else exact,
            exact_covariance=exact,
            sparse_covariance=sparse,
            adjusted_errors=adjusted,
            frailty_variance=theta,
            frailties=frailty,
            log_likelihood=log_likelihood,
            log_likelihood_without_frailty=likelihood.without_frailty.loglik,
            baseline=Baseline.of(likelihood.hazard_fit(), (scaled.centres @ coef)[table.blocks()[1]]),
            first_baseline=first_event_baseline(rows, table.fails, linear, efron)
            if rows.recurs_within_clusters
            else None,
        )

    def predict_survival(self, X: Any, times: Any, strata: Any = None, *, marginal: bool = True) -> Floats:
        """Predict the survival probability of each row at each time.

        The frailty of a new cluster is unknown, so by default the curve is averaged over its distribution.
        With Λ the row's cumulative hazard at a frailty of 1, that gives

            S(t) = (1 + θ Λ(t))^(−1/θ).

        If events recur in subjects inside larger clusters, the baseline hazard in Λ is that of first events.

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
        hazard = self.model_.cumulative_hazard(X, times, strata, of_first_event=True)
        self.model_.warn_of_fixed_values()
        return survival_from_hazard(hazard, self.frailty_variance_ if marginal else 0.0)
