"""What the fitted regression models share: coefficients, a linear predictor and a summary."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.design import Design
from pysurvtree.data.surv import cause_number
from pysurvtree.errors import InputError
from pysurvtree.estimator.model import FittedModel
from pysurvtree.regression.problem import KeptRows, RegressionRows, rows_of_fit
from pysurvtree.regression.small_samples import AdjustedErrors
from pysurvtree.regression.summary import Summary, coefficient_table


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedRegression(FittedModel):
    ratio_name: ClassVar[str] = "Hazard ratio"
    design: Design
    coef_names: list[str]
    coef: Floats
    covariance: Floats
    adjusted_errors: AdjustedErrors | None  # None unless R's errors would be too small
    log_likelihood: float
    follow_up: Floats  # the last observed time in each stratum

    @property
    def last_time(self) -> float:
        return float(self.follow_up.max())

    @property
    def varies_in_time(self) -> bool:
        return False

    @property
    def n_parameters(self) -> int:
        return len(self.coef)

    @property
    def has_valid_likelihood(self) -> bool:
        """Whether a likelihood ratio test holds its level."""
        return self.adjusted_errors is None

    @property
    def aic(self) -> float:
        return 2 * (self.n_parameters - self.log_likelihood)

    @property
    def term_columns(self) -> dict[str, slice]:
        """Each term's coefficients."""
        terms = self.design.term_columns(self.schema.encoding.names)
        added = range(len(self.design.names), len(self.coef))
        return terms | {self.coef_names[index]: slice(index, index + 1) for index in added}

    def rows_from(self, kept: KeptRows | None, data: Any) -> RegressionRows:
        return rows_of_fit(self, kept, data)

    def describe(self) -> tuple[str, dict[str, Floats], list[str]]:
        """The summary's title, its covariances by the name of their errors, and its closing lines."""
        raise NotImplementedError

    def survival(self, X: Any, times: Any, strata: Any) -> Floats:
        raise NotImplementedError

    def values(self, X: Any) -> Floats:
        values = self.schema.values(X)
        self.design.refuse_unfitted_levels(values, self.schema.encoding.predictors)
        return values

    def linear_predictor(self, X: Any) -> Floats:
        values = self.values(X)
        return self.design.matrix(values) @ self.coef + self.design.offset(values)

    def meant_cause(self, cause: Any) -> Any:
        causes, own = self.schema.coding.causes, self.settings.get("cause")
        if cause is not None and cause_number(causes, cause) != cause_number(causes, own):
            raise InputError(f"The model predicts the cause {own!r}, not {cause!r}.")
        return own

    def risk(self, X: Any, times: Any, cause: Any, strata: Any = None) -> Floats:
        return 1 - self.survival(X, times, strata)

    def ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        return self.linear_predictor(X)

    def row_columns(self, X: Any) -> dict[str, Any]:
        return {"linear_predictor": self.linear_predictor(X)}

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        return {"survival": self.survival(X, times, None)}

    def follow_up_of(self, X: Any) -> Floats:
        return self.follow_up[self.schema.stratum_numbers(X, None, len(X))]

    def summary(self, level: float = 0.95) -> Summary:
        title, covariances, notes = self.describe()
        formula = [f"Formula: {self.schema.formula.text}"] if self.schema.formula else []
        with np.errstate(invalid="ignore"):  # R's sparse variance of a frailty model can be negative
            errors = {name: np.sqrt(np.diag(covariance)) for name, covariance in covariances.items()}
        adjusted = self.adjusted_errors
        if adjusted:
            errors["adjusted_se"], notes = adjusted.std_error, [adjusted.note, *notes]
        basis = f"z, p_value and the {100 * level:g}% limits of the hazard ratio use {list(errors)[-1]}."
        return Summary(
            "\n".join([title, *formula, str(self.counts)]),
            coefficient_table(self.coef_names, self.coef, errors, level, adjusted.df if adjusted else None),
            (*([basis] if self.coef_names else []), *notes),
        )
