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
    FittedProportionalHazards,
    ProportionalHazards,
    first_event_baseline,
)
from pysurvtree.regression.scaling import Scaled
from pysurvtree.regression.variance_search import best_variance

_LOOK_FOR_PEAKS_UNTIL = 4.0


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedGammaFrailty(FittedProportionalHazards):
    name = "GammaFrailtyCox"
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

    def describe(self) -> tuple[str, dict[str, Floats], list[str]]:
        errors = [("exact_se", self.exact_covariance), ("sparse_se", self.sparse_covariance)]
        kind = (
            "fixed"
            if self.settings["theta"] is not None
            else "estimated"
            if self.frailty_variance
            else "estimated at the boundary"
        )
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


class GammaFrailtyCox(ProportionalHazards[FittedGammaFrailty]):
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
            frailties, pd.Index(self.rows_ or [None] * len(frailties), name="cluster"), name="frailty"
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
        log_likelihood = likelihood.profile(theta)[0]
        parameters, log_frailty = np.split(likelihood.parameters, [len(problem.names)])
        coef, frailty = scaled.to_coef @ parameters, np.exp(log_frailty, dtype=float)
        exact, sparse = map(scaled.on_data_scale, likelihood.covariances(theta))
        sparse = sparse if len(used) > MOST_EXACT_CLUSTERS else exact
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
        self.rows_ = [rows.cluster_labels[number] for number in used]
        linear = problem.columns @ coef + log_frailty[cluster]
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
            baseline=Baseline.of(likelihood.hazard_fit(), (scaled.centres @ coef)[of_step]),
            first_baseline=first_event_baseline(rows, table.fails, linear, efron)
            if rows.recurs_within_clusters
            else None,
        )

    def predict_survival(self, X: Any, times: Any, strata: Any = None, *, marginal: bool = True) -> Floats:
        """Rows x times, averaged over the frailty of a new cluster; with `marginal=False`, at frailty 1."""
        hazard = self.model_.cumulative_hazard(X, times, strata, of_first_event=True)
        self.model_.warn_of_fixed_values()
        return survival_from_hazard(hazard, self.frailty_variance_ if marginal else 0.0)
