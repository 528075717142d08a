"""Fine and Gray's regression on the cumulative incidence of one cause."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.paths import Paths
from pysurvtree.data.predictors import column_named
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import FromModel
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.metrics.by_cause import CauseConcordances, usual_horizon
from pysurvtree.metrics.pairs import share_concordant
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.steps import step_values
from pysurvtree.nonparametric.subdistribution import GeskusTable, SubdistributionTable
from pysurvtree.regression.baseline import Baseline, capped_exp
from pysurvtree.regression.fine_gray_likelihood import (
    FineGrayLikelihood,
    SubdistributionLikelihood,
    TimeVaryingLikelihood,
)
from pysurvtree.regression.newton import Point, inverse
from pysurvtree.regression.partial_likelihood import cluster_sums
from pysurvtree.regression.problem import Problem, RegressionRows
from pysurvtree.regression.proportional import FittedProportionalHazards, ProportionalHazards
from pysurvtree.regression.residuals import AtEstimate
from pysurvtree.regression.scaling import Scaled
from pysurvtree.regression.small_samples import adjusted_errors, cluster_shortage, standardised_form
from pysurvtree.regression.summary import describe_tests, tabulate_tests
from pysurvtree.regression.time_effects import TimeFunction, time_effects

_BLOCK_CELLS = 2**20


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedFineGray(FittedProportionalHazards):
    name = "FineGray"
    ratio_name = "Subdistribution hazard ratio"
    residual_kinds = ("schoenfeld", "scaled_schoenfeld")
    naive_covariance: Floats
    null_log_likelihood: float
    tests: pd.DataFrame
    n_events: int  # of its cause
    score: Floats
    score_by_time: (
        Floats | None
    )  # None from a file without rows, as it gives away the predictors of those who failed
    columns: list[int]  # each coefficient's column of the model matrix
    factors: Floats  # event times x coefficients, or one row of ones if no effect varies in time
    centre: Floats  # of each coefficient's column

    @property
    def varies_in_time(self) -> bool:
        return bool(self.settings["time_varying"])

    @property
    def cause_label(self) -> str:
        return label(self.causes[0] if self.settings["cause"] is None else self.settings["cause"])

    @property
    def has_valid_likelihood(self) -> bool:
        return False

    def at_estimate(self, rows: RegressionRows) -> AtEstimate:
        if self.varies_in_time:
            raise InputError("With effects that vary in time, the residuals are those of score_by_time_.")
        problem = Problem.of(self.settings, rows, self.design)
        return AtEstimate(problem, self.coef, risk_sets(problem), efron=False)

    def describe(self) -> tuple[str, dict[str, Floats], list[str]]:
        return (
            f"Fine-Gray model for the incidence of cause {self.cause_label} ({self.n_events:,} events)",
            {"naive_se": self.naive_covariance, "robust_se": self.covariance},
            [
                f"Pseudo-log-likelihood: {self.log_likelihood:.4f}",
                *describe_tests(self.tests),
                "Of the two, only the Wald test has a valid p-value.",
            ],
        )

    def linear_predictor(self, X: Any) -> Floats:
        if self.varies_in_time:
            raise InputError(
                "With effects that vary in time, no one number orders the rows. Use predict_cif."
            )
        return super().linear_predictor(X)

    def baseline_jumps(self) -> Floats:
        shift = self.factors @ (self.centre * self.coef) if self.varies_in_time else 0.0
        return replace(self.baseline, centre=self.baseline.centre + shift).at_zero()

    def cumulative_hazard(self, X: Any, times: Any, strata: Any, of_first_event: bool = False) -> Floats:
        if not self.varies_in_time:
            return super().cumulative_hazard(X, times, strata)
        values, times = self.values(X), read_times(times)
        terms = (self.design.matrix(values)[:, self.columns] - self.centre) * self.coef
        terms = np.column_stack([terms, self.design.offset(values)])
        factors = np.column_stack([self.factors, np.ones(len(self.factors))])
        self.schema.stratum_numbers(X, strata, len(terms))
        require_room((3, len(terms), len(times)), FEWER_ROWS_OR_TIMES)
        baseline = self.baseline
        blocks = np.array_split(terms, 1 + len(terms) * len(baseline.time) // _BLOCK_CELLS)
        jumps = (capped_exp(block @ factors.T - baseline.centre) * baseline.jump for block in blocks)
        hazard = np.concatenate([step_values(baseline.time, one.cumsum(axis=1), times, 0.0) for one in jumps])
        return np.where(np.isnan(terms).any(axis=1, keepdims=True), np.nan, hazard)

    def risk(self, X: Any, times: Any, cause: Any, strata: Any = None) -> Floats:
        return -np.expm1(-self.cumulative_hazard(X, times, strata))

    def ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        if self.varies_in_time:
            return self.cumulative_hazard(X, [self.baseline.time[-1] if tau is None else tau], None)[:, 0]
        return self.linear_predictor(X)

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        raise InputError(
            "A Fine-Gray model predicts from values that are fixed. Use CauseSpecificCox for a path."
        )

    def row_columns(self, X: Any) -> dict[str, Any]:
        return {} if self.varies_in_time else super().row_columns(X)

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        return {f"incidence_{self.cause_label}": self.risk(X, times, None)}


class FineGray(ProportionalHazards[FittedFineGray]):
    """Fine and Gray's regression model for the cumulative incidence of one cause among competing ones.

    A row with the predictors x has the cumulative incidence

        F(t | x) = 1 − exp(−Λ₀(t) exp(x′β)),

    where Λ₀ is left unspecified. All hazards here are subdistribution hazards: a row that has had a competing
    event stays at risk, with a weight from the Kaplan-Meier curve of censoring. The fit equals R's
    `cmprsk::crr`, run to convergence.

    With strata or entry times, which `crr` does not take, the fit equals `survival::finegray` followed by
    `coxph` with `ties = "breslow"` and robust errors. Each stratum then has its own Λ₀ and its own curves of
    censoring and entry, and the variance takes those curves as known. A subject has one row, so predictors
    cannot change in time.

    With few clusters the sandwich variance is too small, so the summary's tests and limits then use Bell and
    McCaffrey's correction.

    Parameters
    ----------
    cause : label, optional
        The cause whose incidence is modelled. It may be left out if there is only one.
    time_varying : dict, optional
        Effects that change with time. It maps a coefficient's name to a function of an array of times, or to
        a list of such functions. Each adds that column times the function to the model, as the arguments
        `cov2` and `tf` of `crr` do. So `{"age": numpy.log}` adds age × log(time), under the name
        "age:f(time)". No one number then orders the rows, so `predict` is refused. By default all effects are
        constant. It cannot be combined with strata or entry times.

    Attributes
    ----------
    coef_ : ndarray of shape (n_coef,)
        The log subdistribution hazard ratios, β. The terms that `time_varying` adds come last.
    coef_names_ : list of str
        The coefficients' names.
    covariance_ : ndarray of shape (n_coef, n_coef)
        The sandwich covariance of `crr`, which allows for the estimation of the censoring curve. With
        clusters, the rows' influences are summed within them.
    naive_covariance_ : ndarray of shape (n_coef, n_coef)
        The inverse of the information matrix.
    adjusted_errors_ : AdjustedErrors or None
        The `std_error` and `df` that the summary's tests and limits use in place of the sandwich, if there
        are fewer than 30 effective clusters, or if a level of a predictor occurs in fewer than 10. Otherwise
        it is None. Without clusters each row counts as one, but rows with frequency weights get no
        adjustment.
    log_likelihood_ : float
        The log pseudo-likelihood at `coef_`.
    null_log_likelihood_ : float
        The log pseudo-likelihood when all coefficients are zero.
    tests_ : pandas.DataFrame
        The tests that all coefficients are zero, in the rows "pseudo-likelihood ratio" and "robust Wald",
        with the columns `statistic`, `df` and `p_value`. Only the Wald test has a valid p-value. If that is
        corrected for few clusters, the column `uncorrected_p_value` has the one from χ².
    score_by_time_ : ndarray of shape (n_event_times, n_coef)
        The contribution to the score at each distinct time of an event of the cause, which `crr` calls `res`.
        A trend in a column speaks against proportional hazards. A file holds it only if it is saved with rows.
    aic_ : float
        Akaike's criterion, from the pseudo-likelihood.
    follow_up_ : ndarray of shape (n_strata,)
        The last observed time in each stratum, past which the data say nothing. Without strata it has one
        value.
    n_features_in_ : int
        The number of predictors, before factors and interactions are expanded into columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The predictors' names. A model that was fitted on an array does not have this attribute.

    References
    ----------
    Fine and Gray (1999), *JASA* 94.

    Bell and McCaffrey (2002). Bias reduction in standard errors for linear regression with multi-stage
    samples. *Survey Methodology* 28.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> model = pst.FineGray(cause=2).fit_formula("Surv(time, status) ~ age + log(bili)", pbc)
    >>> model.summary().table[["coef", "robust_se", "hazard_ratio"]].round(3)
                coef  robust_se  hazard_ratio
    term
    age        0.049      0.009         1.050
    log(bili)  0.949      0.092         2.584
    >>> model.predict_cif(pbc[:2], times=[1000, 2000]).round(3)
    array([[0.753, 0.95 ],
           [0.102, 0.206]])
    """

    naive_covariance_ = FromModel[Floats]()
    null_log_likelihood_ = FromModel[float]()
    tests_ = FromModel[pd.DataFrame]()

    def __init__(
        self,
        cause: Any = None,
        *,
        time_varying: Mapping[str, TimeFunction | list[TimeFunction]] | None = None,
    ) -> None:
        self.cause = cause
        self.time_varying = time_varying

    @property
    def score_by_time_(self) -> Floats:
        if self.model_.score_by_time is None:
            raise InputError(
                "This model was saved without its rows, and so without these residuals. Save it with rows=True."
            )
        return self.model_.score_by_time

    def fit(
        self,
        X: Any,
        y: Any,
        cluster: Any = None,
        strata: Any = None,
        sample_weight: Any = None,
        *,
        censoring_group: Any = None,
    ) -> Self:
        """Fit the model with each column of `X` as a main effect.

        Rows with a missing predictor are left out, with a warning. An infinite coefficient, a collinear
        column or a failure to converge raises `FitError`.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The predictors. Text, logical and categorical columns are factors, and get R's default contrasts.
        y : Surv
            The outcome, which may have entry times. A structured array in scikit-survival's layout is
            accepted too.
        cluster : array-like of shape (n_rows,), optional
            Each row's cluster, for a cluster-robust variance. By default the rows are independent.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum. Every stratum has its own baseline hazard and censoring curve.
        sample_weight : array-like of shape (n_rows,), optional
            Case weights. Whole numbers are counts. If any is fractional, they are all sampling weights.
        censoring_group : array-like of shape (n_rows,), optional
            Groups whose censoring distributions differ. Each group gets its own censoring curve, as with the
            `cengroup` of `crr`. There may be up to 100. By default all rows share one curve.

        Returns
        -------
        Self
            The estimator, now fitted.
        """
        chosen = self._start_fit()
        given = Dataset.from_arrays(X, y, cluster, strata, sample_weight, censoring_group=censoring_group)
        return self._fit(chosen, given, X, censoring_group)

    def fit_formula(
        self, formula: str, data: pd.DataFrame, weights: Any = None, *, censoring_group: Any = None
    ) -> Self:
        """Fit the model from an R formula.

        Rows with a missing predictor are left out, with a warning. An infinite coefficient, a collinear
        column or a failure to converge raises `FitError`.

        Parameters
        ----------
        formula : str
            A formula such as `"Surv(time, status) ~ trt * sex + log(age) + strata(centre) + cluster(id)"`,
            without `frailty()`.
        data : pandas.DataFrame
            The columns that the formula names.
        weights : str or array-like of shape (n_rows,), optional
            Case weights, as a column's name or one value per row. Whole numbers are counts. If any is
            fractional, they are all sampling weights.
        censoring_group : str or array-like of shape (n_rows,), optional
            Groups whose censoring distributions differ, as a column's name or one value per row. Each group
            gets its own censoring curve, as with the `cengroup` of `crr`. There may be up to 100. By default
            all rows share one curve.

        Returns
        -------
        Self
            The estimator, now fitted.
        """
        chosen = self._start_fit()
        given = Dataset.from_formula(formula, data, weights, censoring_group=censoring_group)
        groups = column_named(data, censoring_group) if isinstance(censoring_group, str) else censoring_group
        return self._fit(chosen, given, data, groups)

    def _null_and_estimate(self, likelihood: Any, names: list[str], to_coef: Floats) -> tuple[Point, Point]:
        null, peak = likelihood.fit(names)
        return null, peak

    def _estimate(self, problem: Problem) -> FittedFineGray:
        rows = problem.rows
        if problem.has_frailty_term:
            raise InputError("FineGray has no frailty. Write cluster(...) for robust errors.")
        table, offset = risk_sets(problem), problem.offset
        names, columns, factors = time_effects(self.time_varying, problem.names, table.time)
        spread = np.abs(factors).max(axis=0)
        of_row, of_step = table.blocks()
        scaled = Scaled.of(problem.columns, of_row, mix_columns=not self.time_varying)
        likelihood, to_coef = SubdistributionLikelihood(table, scaled.matrix, offset), scaled.to_coef
        if not isinstance(table, SubdistributionTable):
            if self.time_varying:
                raise InputError("FineGray takes time_varying only without strata and entry times.")
        elif not self.time_varying:
            likelihood = FineGrayLikelihood(table, scaled.matrix, offset, rows.y.time)
        else:
            likelihood = TimeVaryingLikelihood(
                table, scaled.matrix[:, columns], offset, rows.y.time, factors / spread
            )
            to_coef = np.diag(np.diag(to_coef)[columns] / spread)
        null, peak = self._null_and_estimate(likelihood, names, to_coef)
        naive, residuals = inverse(peak.information), likelihood.influence(peak.parameters)
        # Whole weights count rows, each with its own influence. Otherwise a row or a cluster is one draw.
        influence = naive @ cluster_sums(
            residuals if rows.needs_robust_errors else residuals / np.sqrt(rows.weight), rows
        )
        covariance = influence @ influence.T
        coef, centre = to_coef @ peak.parameters, scaled.centres[of_step[0], columns]
        robust, model_based = map(replace(scaled, to_coef=to_coef).on_data_scale, (covariance, naive))
        tests = {
            "pseudo-likelihood ratio": (2 * (peak.loglik - null.loglik), len(names)),
            "robust Wald": standardised_form(peak.parameters, covariance, naive),
        }
        p_values, adjusted = {}, None
        if names and (shortage := cluster_shortage(rows, of_row >= 0, problem.groupings())):
            expected = likelihood.expected(peak.parameters)
            adjusted = adjusted_errors(
                shortage, rows, scaled, expected, to_coef @ influence, model_based, columns
            )
            p_values["robust Wald"] = adjusted.wald_p_value(*tests["robust Wald"], robust)
        score_by_time = likelihood.score_by_time(peak.parameters) @ np.linalg.inv(to_coef)
        jumps, shift = likelihood.jumps(peak.parameters)
        shift = shift + (0.0 if self.time_varying else (scaled.centres @ coef)[of_step])
        return FittedFineGray(
            **problem.shared_fields(names),
            coef=coef,
            covariance=robust,
            naive_covariance=model_based,
            adjusted_errors=adjusted,
            log_likelihood=peak.loglik,
            null_log_likelihood=null.loglik,
            tests=tabulate_tests(tests if names else {}, p_values),
            n_events=int(table.fails.sum()),
            score=score_by_time.sum(axis=0),
            score_by_time=score_by_time,
            columns=columns,
            factors=factors,
            centre=centre,
            baseline=Baseline(table.time, table.stratum.astype(np.int32), jumps, shift),
        )

    def predict_cif(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Predict the cumulative incidence of the model's one cause, as R's `predict` does for a `crr` fit.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict for. The columns of a data frame are matched to those of the fit by name.
        times : float or array-like of shape (n_times,)
            The times to predict for. Durations are counted in days.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if the strata were given to `fit`. Those that a formula names are read from
            `X`.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            The probability of an event of the cause by each time, which is NaN for a row with a missing
            predictor.
        """
        return self.predict_risk(X, times, strata=strata)

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Estimate Wolbers' concordance for the model's cause.

        Late in follow-up a few rows would carry huge censoring weights, so events count only up to a horizon.
        That is the median follow-up of these rows, moved if necessary to be no later than the 90th percentile
        of their times and no earlier than their median event time.

        Rows are ordered by `predict` or, if effects vary in time, by their incidence at the horizon. Rows
        with a missing predictor are left out. With strata, only rows of one stratum are paired. Censoring
        weights are not valid with entry times, so the concordance is then Harrell's for the cause's hazard.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The rows to judge the model on. The columns of a data frame are matched to those of the fit by
            name.
        y : Surv
            The outcome of those rows.
        sample_weight : array-like of shape (n_rows,), optional
            Case weights. They also weight the censoring curve.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if the strata were given to `fit`. Those that a formula names are read from
            `X`.

        Returns
        -------
        float
            The concordance: 1 for a perfect order, and about 0.5 for a random one.
        """
        model, cause = self.model_, self.model_.meant_cause(None)
        tau = usual_horizon(model.schema.outcome(X, y, sample_weight), sample_weight)
        risk, rows = self._scored_rows(model.ranking(X, tau, cause), X, y, sample_weight, strata)
        group = rows.stratum if model.schema.strata else None
        pairs = CauseConcordances(rows.y, rows.weight, usual_horizon(rows.y, rows.weight), group).pairs
        return share_concordant(*pairs(risk, rows.y.cause_number(cause)))


def risk_sets(problem: Problem) -> RiskTable:
    """Those of `crr` if it could fit the model, and else those of `finegray`."""
    rows = problem.rows
    fails = problem.events_of(rows.y.causes[rows.y.cause_number(problem.settings["cause"]) - 1])
    if rows.histories:
        raise InputError(
            "FineGray takes one row for each subject, with any delayed entry, and these rows are pieces of subjects' "
            "follow-up. No predictor is known after a competing event, so use CauseSpecificCox."
        )
    kind = GeskusTable if rows.strata or rows.y.entry is not None else SubdistributionTable
    return kind(rows, fails, problem.censoring_group)
