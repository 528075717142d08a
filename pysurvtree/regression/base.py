"""What the regression estimators share."""

from dataclasses import replace
from typing import Any, Self, TypeVar

import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Observations
from pysurvtree.estimator.base import FromModel, SurvivalEstimator
from pysurvtree.estimator.model import Settings
from pysurvtree.metrics.harrell import harrell_concordance
from pysurvtree.metrics.pairs import rows_with_predictions
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.problem import Problem
from pysurvtree.regression.small_samples import AdjustedErrors
from pysurvtree.regression.summary import Summary

Model = TypeVar("Model", bound=FittedRegression)


class Regression(SurvivalEstimator[Model, list[Any]]):
    """The base of the regression models. Of its rows, a model keeps at most the clusters' labels."""

    coef_ = FromModel[Floats]()
    coef_names_ = FromModel[list[str]]()
    covariance_ = FromModel[Floats]()
    adjusted_errors_ = FromModel[AdjustedErrors | None]()
    log_likelihood_ = FromModel[float]()
    follow_up_ = FromModel[Floats]()

    def _estimate(self, problem: Problem) -> Model:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, cluster: Any = None, strata: Any = None, sample_weight: Any = None) -> Self:
        """Fit with each column of `X` as a main effect."""
        return self._fit(self._start_fit(), Dataset.from_arrays(X, y, cluster, strata, sample_weight))

    def fit_formula(self, formula: str, data: pd.DataFrame, weights: Any = None) -> Self:
        """Fit from an R formula. `weights` is a column's name, or one value per row."""
        return self._fit(self._start_fit(), Dataset.from_formula(formula, data, weights))

    def _fit(self, chosen: Settings, given: Dataset) -> Self:
        self.model_ = self._estimate(Problem.of(chosen, given))
        return self

    def predict(self, X: Any) -> Floats:
        """Each row's linear predictor, not centred. Higher is worse. NaN where a predictor is missing."""
        return self.model_.linear_predictor(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Harrell's concordance of `predict`, within strata."""
        risk, rows = self._scored_rows(self.predict(X), X, y, sample_weight, strata)
        cause = self.model_.meant_cause(None)
        own_events = rows.y if cause is None else rows.y.only(rows.y.cause_number(cause))
        return harrell_concordance(own_events, risk, strata=rows.stratum, weights=rows.weight)

    def _scored_rows(
        self, risk: Floats, X: Any, y: Any, weights: Any, strata: Any
    ) -> tuple[Floats, Observations]:
        """The predictions and outcomes of the rows that have all their predictors."""
        stratum = self.model_.schema.stratum_numbers(X, strata, len(risk))
        rows = Observations.read(self.model_.schema.outcome(X, y, weights), None, None, weights)
        known = rows_with_predictions(risk, len(rows))
        return risk[known], replace(rows, stratum=stratum).take(known)

    def summary(self, conf_level: float = 0.95) -> Summary:
        """Coefficients, errors, tests and hazard ratios with their limits."""
        return self.model_.summary(settings.probability("conf_level", conf_level))
