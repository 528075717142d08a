"""What the regression models share: complete rows, a model matrix, and a summary."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Flags, Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.design import Design
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.data.predictors import Predictor
from pysurvtree.data.surv import Surv, cause_number
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.metrics.harrell import harrell_concordance
from pysurvtree.metrics.pairs import rows_with_predictions
from pysurvtree.nonparametric.sampling_weights import rescaled
from pysurvtree.regression.small_samples import AdjustedErrors
from pysurvtree.regression.summary import Summary, coefficient_table


@dataclass(frozen=True)
class Problem:
    """Complete rows, with sampling weights rescaled, and their model matrix."""

    rows: Observations
    columns: Floats
    names: list[str]
    values: Floats  # the encoded predictors
    predictors: tuple[Predictor, ...]

    def groupings(self) -> Iterator[Codes]:
        """For each predictor that is a category or has two values, the rows' groups from 0."""
        for column, predictor in zip(self.values.T, self.predictors, strict=True):
            if predictor.levels is not None or np.isin(column, [column.min(), column.max()]).all():
                yield np.unique(column, return_inverse=True)[1].astype(np.int32)

    def events_of(self, cause: Any) -> Flags:
        """Which rows fail of a cause. None stands for the outcome's only kind of event."""
        y = self.rows.y
        if cause is None:
            y.require_one_event_type()
            return y.event
        fails = np.equal(y.status, y.cause_number(cause))
        if not fails.any():
            raise InputError(f"The rows that can be used have no event of the cause {cause!r}.")
        return fails


class Regression(SurvivalEstimator):
    """The base of the regression models."""

    coef_: Floats
    covariance_: Floats
    adjusted_errors_: AdjustedErrors | None  # None unless R's errors would be too small
    follow_up_: Floats  # the last observed time in each stratum

    def _estimate(self, problem: Problem, has_frailty_term: bool) -> None:
        """Set `coef_`, `covariance_` and the model's own results."""
        raise NotImplementedError

    def _describe(self) -> tuple[str, dict[str, Floats], list[str]]:
        """The summary's title, its covariances by the name of their errors, and its closing lines."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, cluster: Any = None, strata: Any = None, sample_weight: Any = None) -> Self:
        """Fit with each column of `X` as a main effect."""
        self._forget_fit()
        return self._fit(Dataset.from_arrays(X, y, cluster, strata, sample_weight))

    def fit_formula(self, formula: str, data: pd.DataFrame, weights: Any = None) -> Self:
        """Fit from an R formula. `weights` is a column's name, or one value per row."""
        self._forget_fit()
        return self._fit(Dataset.from_formula(formula, data, weights))

    def _fit(self, given: Dataset) -> Self:
        weighted = given.with_positive_weight()
        data = _complete_rows(weighted)
        data.rows.require_events()
        design = Design.learn(data)
        formula = given.schema.formula
        self.design_, self.coef_names_ = design, design.names
        y, cause = data.rows.y, getattr(self, "cause", None)
        rows = rescaled(data.rows, y.event if cause is None else np.equal(y.status, y.cause_number(cause)))
        problem = Problem(
            rows, design.matrix(data.values), design.names, data.values, data.schema.encoding.predictors
        )
        self.adjusted_errors_ = None
        self._estimate(problem, bool(formula and formula.has_frailty))
        self.follow_up_ = np.zeros(max(len(rows.strata), 1))
        np.maximum.at(self.follow_up_, rows.stratum * bool(rows.strata), rows.y.time)
        self.counts_ = Counts.of(
            data.rows,
            data.values,
            with_weight_zero=len(given) - len(weighted),
            with_missing_predictors=len(weighted) - len(data),
        )
        self._keep_schema(given.schema)
        return self

    def _matrix(self, X: Any) -> Floats:
        self._require_fitted()
        values = self.schema_.values(X)
        self.design_.refuse_unfitted_levels(values, self.schema_.encoding.predictors)
        return self.design_.matrix(values)

    def predict(self, X: Any) -> Floats:
        """Each row's linear predictor, not centred. Higher is worse. NaN where a predictor is missing."""
        return self._matrix(X) @ self.coef_

    def _chosen_cause(self, own: Any, asked: Any) -> Any:
        """For a model of one cause."""
        causes = self.schema_.coding.causes
        if asked is not None and cause_number(causes, asked) != cause_number(causes, own):
            raise InputError(f"The model predicts the cause {own!r}, not {asked!r}.")
        return own

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Harrell's concordance of `predict`, within strata."""
        risk, rows = self._scored_rows(X, y, sample_weight, strata)
        return harrell_concordance(self._own_events(rows.y), risk, strata=rows.stratum, weights=rows.weight)

    def _ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        return self.predict(X)

    def _risk(self, X: Any, times: Any, cause: int) -> Floats:
        return 1 - self.predict_survival(X, times)  # type: ignore[no-any-return]

    def _own_events(self, y: Surv) -> Surv:
        return y

    def _scored_rows(self, X: Any, y: Any, weights: Any, strata: Any) -> tuple[Floats, Observations]:
        """The linear predictors and outcomes of the rows that have all their predictors."""
        risk = self.predict(X)
        stratum = self.schema_.stratum_numbers(X, strata, len(risk))
        rows = Observations.read(self.schema_.outcome(X, y, weights), None, None, weights)
        known = rows_with_predictions(risk, len(rows))
        return risk[known], replace(rows, stratum=stratum).take(known)

    def summary(self, conf_level: float = 0.95) -> Summary:
        """Coefficients, errors, tests and hazard ratios with their limits."""
        self._require_fitted()
        title, covariances, notes = self._describe()
        level = settings.probability("conf_level", conf_level)
        formula = [f"Formula: {self.schema_.formula.text}"] if self.schema_.formula else []
        with np.errstate(invalid="ignore"):  # R's sparse variance of a frailty model can be negative
            errors = {name: np.sqrt(np.diag(covariance)) for name, covariance in covariances.items()}
        adjusted = self.adjusted_errors_
        if adjusted:
            errors["adjusted_se"], notes = adjusted.std_error, [adjusted.note, *notes]
        basis = f"z, p_value and the {100 * level:g}% limits of the hazard ratio use {list(errors)[-1]}."
        return Summary(
            "\n".join([title, *formula, str(self.counts_)]),
            coefficient_table(self.coef_names_, self.coef_, errors, level, adjusted.df if adjusted else None),
            (*([basis] if self.coef_names_ else []), *notes),
        )

    def __str__(self) -> str:
        return repr(self.summary()) if self.__sklearn_is_fitted__() else repr(self)


def _complete_rows(data: Dataset) -> Dataset:
    missing = np.isnan(data.values)
    incomplete = missing.any(axis=1)
    if not incomplete.any():
        return data
    names = listing(data.schema.encoding.names[index] for index in np.flatnonzero(missing.any(axis=0)))
    if incomplete.all():
        raise InputError(
            f"Every row has a missing value in {names}. Leave out the predictors that are mostly missing."
        )
    message = f"{incomplete.sum():,} of {len(data):,} rows were left out for missing values in {names}."
    warnings.warn(message, PysurvtreeWarning, stacklevel=4)
    return data.take(~incomplete)
