"""What the regression models share: complete rows, a standardised model matrix, and a summary."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Flags, Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.design import Design
from pysurvtree.data.estimator import SurvivalEstimator
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.metrics.harrell import harrell_concordance
from pysurvtree.regression.summary import Summary, coefficient_table


@dataclass(frozen=True)
class Problem:
    """Complete rows with a model matrix whose columns have mean 0 and variance 1."""

    rows: Observations
    matrix: Floats
    names: list[str]
    centre: Floats
    scale: Floats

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

    def on_data_scale(self, covariance: Floats) -> Floats:
        return covariance / np.outer(self.scale, self.scale)


class Regression(SurvivalEstimator):
    """The base of the regression models."""

    coef_: Floats
    covariance_: Floats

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
        matrix = design.matrix(data.values)
        centre, scale = matrix.mean(axis=0), np.where(np.ptp(matrix, axis=0) > 0, matrix.std(axis=0), np.inf)
        matrix -= centre
        matrix /= scale
        formula = given.schema.formula
        self.design_, self.coef_names_ = design, design.names
        self._estimate(
            Problem(data.rows, matrix, design.names, centre, scale), bool(formula and formula.has_frailty)
        )
        self.counts_ = Counts.of(
            data.rows,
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

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Harrell's concordance of `predict`, within strata."""
        risk = self.predict(X)
        stratum = self.schema_.stratum_numbers(X, strata, len(risk))
        return harrell_concordance(y, risk, strata=stratum, weights=sample_weight)

    def summary(self, conf_level: float = 0.95) -> Summary:
        """Coefficients, errors, tests and hazard ratios with their limits."""
        self._require_fitted()
        title, covariances, notes = self._describe()
        level = settings.probability("conf_level", conf_level)
        formula = [f"Formula: {self.schema_.formula.text}"] if self.schema_.formula else []
        basis = f"z, p_value and the {100 * level:g}% limits of the hazard ratio use {list(covariances)[-1]}."
        return Summary(
            "\n".join([title, *formula, str(self.counts_)]),
            coefficient_table(self.coef_names_, self.coef_, covariances, level),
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
