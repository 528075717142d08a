"""Cox's model with a gamma frailty shared within clusters."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.errors import InputError
from pysurvtree.kernels.fits.frailty_sums import MOST_EXACT_CLUSTERS
from pysurvtree.nonparametric.effective_clusters import ENOUGH_FOR_LIMITS, effective_clusters
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.regression.base import Problem
from pysurvtree.regression.baseline import Baseline
from pysurvtree.regression.exponential_frailty import survival_from_hazard
from pysurvtree.regression.frailty_errors import frailty_errors
from pysurvtree.regression.partial_likelihood import PartialLikelihood
from pysurvtree.regression.penalised_likelihood import PenalisedLikelihood
from pysurvtree.regression.proportional import ProportionalHazards
from pysurvtree.regression.scaling import Scaled
from pysurvtree.regression.variance_search import best_variance

_LOOK_FOR_PEAKS_UNTIL = 4.0


class GammaFrailtyCox(ProportionalHazards):
    """R's `coxph(y ~ x + frailty(id))`, run to convergence.

    Parameters
    ----------
    ties : "efron" or "breslow".
    theta : the frailty's variance, or None to estimate it.
    variance : "sparse" is R's default, which above five clusters keeps only the diagonal of the
        frailties' information. "exact" is R's `sparse = FALSE`. Both treat theta as known. "auto" is
        "sparse" from 30 effective clusters on, and else "exact".

    Attributes
    ----------
    coef_, coef_names_, covariance_ : the log hazard ratios within a cluster.
    sparse_covariance_, exact_covariance_ : both variances.
    adjusted_errors_ : with few clusters, sampling weights, or recurrences inside larger clusters, the `std_error` and
        `df` that the summary's tests and limits use; else None.
    frailty_variance_ : theta; 0 at the boundary, where this is Cox's model.
    frailties_ : each cluster's predicted frailty, the exp of R's `frail`.
    log_likelihood_ : the integrated likelihood, R's `c.loglik`.
    """

    def __init__(self, ties: str = "efron", *, theta: float | None = None, variance: str = "auto") -> None:
        self.ties = ties
        self.theta = theta
        self.variance = variance

    def _estimate(self, problem: Problem, has_frailty_term: bool) -> None:
        rows = problem.rows
        efron = settings.one_of("ties", self.ties, ("efron", "breslow")) == "efron"
        settings.one_of("variance", self.variance, ("auto", "sparse", "exact"))
        fixed = None if self.theta is None else settings.number("theta", self.theta, 0)
        if not rows.is_clustered:
            raise InputError(
                "A frailty model needs clusters. Add frailty(id) to the formula, or pass cluster=."
            )
        table = RiskTable(rows, problem.events_of(None))
        of_row, of_step = table.blocks()
        scaled = Scaled.of(problem.columns, of_row)
        used, cluster = np.unique(rows.cluster, return_inverse=True)
        likelihood = PenalisedLikelihood(
            PartialLikelihood(table, scaled.matrix, efron),
            cluster.astype(np.int32),
            problem.names,
            rows.has_sampling_weights,
        )
        theta = best_variance(likelihood.profile, _LOOK_FOR_PEAKS_UNTIL) if fixed is None else fixed
        self.frailty_variance_, self.log_likelihood_ = theta, likelihood.profile(theta)[0]
        self.log_likelihood_without_frailty_ = likelihood.without_frailty.loglik
        coef, log_frailty = np.split(likelihood.parameters, [len(problem.names)])
        self.coef_ = scaled.to_coef @ coef
        self.frailties_ = pd.Series(
            np.exp(log_frailty),
            pd.Index([rows.cluster_labels[number] for number in used], name="cluster"),
            name="frailty",
        )
        self.exact_covariance_, sparse = map(scaled.on_data_scale, likelihood.covariances(theta))
        self.sparse_covariance_ = sparse if len(used) > MOST_EXACT_CLUSTERS else self.exact_covariance_
        # With few clusters, the sparse variance of a predictor that belongs to whole clusters can even be negative.
        is_sparse = self.variance == "sparse" or (
            self.variance == "auto" and effective_clusters(rows) >= ENOUGH_FOR_LIMITS
        )
        self.covariance_ = self.sparse_covariance_ if is_sparse else self.exact_covariance_
        frailty = np.exp(log_frailty, dtype=float)
        self.adjusted_errors_ = frailty_errors(
            rows,
            scaled,
            self.exact_covariance_,
            partial(likelihood.influences, theta, scaled.to_coef),
            likelihood.hazard_fit().expected / frailty[cluster],
            frailty,
            theta,
            is_estimated=fixed is None,
        )
        self.baseline_ = Baseline.of(likelihood.hazard_fit(), (scaled.centres @ self.coef_)[of_step])
        if rows.recurs_within_clusters:
            self._fit_first_baseline(
                rows, table.fails, problem.columns @ self.coef_ + log_frailty[cluster], efron
            )

    @property
    def _variance_used(self) -> str:
        if self.variance != "auto":
            return self.variance
        return "sparse" if np.array_equal(self.covariance_, self.sparse_covariance_) else "exact"

    def _describe(self) -> tuple[str, dict[str, Floats], list[str]]:
        errors = [("exact_se", self.exact_covariance_), ("sparse_se", self.sparse_covariance_)]
        kind = (
            "fixed"
            if self.theta is not None
            else "estimated"
            if self.frailty_variance_
            else "estimated at the boundary"
        )
        notes = [
            f"Frailty variance: {self.frailty_variance_:.6g}, {kind}",
            f"Integrated log-likelihood: {self.log_likelihood_:.4f}",
        ]
        if self.counts_.is_weighted and not self.counts_.has_sampling_weights:
            notes.append(
                "As in R, the frailty's likelihood counts events without weights, so weights are not copies."
            )
        if self.theta is None and self.frailty_variance_:
            ratio = 2 * (self.log_likelihood_ - self.log_likelihood_without_frailty_)
            notes.append(
                f"Likelihood ratio against no frailty: {ratio:.4g}, p = {special.chdtrc(1, ratio) / 2:.3g} (one-sided)"
            )
        return (
            f"Cox model with gamma frailty, {self.ties.title()} ties",
            dict(errors if self._variance_used == "sparse" else errors[::-1]),
            notes,
        )

    def predict_survival(self, X: Any, times: Any, strata: Any = None, *, marginal: bool = True) -> Floats:
        """Rows x times, averaged over the frailty of a new cluster; with `marginal=False`, at frailty 1."""
        self._require_fitted()
        hazard = self._hazard_from(self._survival_baseline, X, times, strata)
        self._warn_of_fixed_values()
        return survival_from_hazard(hazard, self.frailty_variance_ if marginal else 0.0)

    def _survival_of(self, cumulative_hazard: Floats) -> Floats:
        return survival_from_hazard(cumulative_hazard, self.frailty_variance_)
