"""Tests between nested regression models."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, special
from sklearn.base import clone

from pysurvtree.arrays import Floats
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import holding
from pysurvtree.regression.base import Regression
from pysurvtree.regression.contrasts import wald_test
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.problem import RegressionRows

_Fit = tuple[FittedRegression, RegressionRows]
_ROUNDING = 1e-7


def anova(*models: Any, data: Any = None) -> pd.DataFrame:
    """Test whether each regression model fits better than the smaller one before it.

    With one model, its terms are added one by one in the order of its formula. For Cox models of independent rows,
    the result is the likelihood ratio test of R's `anova`. A model with robust or adjusted errors has no valid
    likelihood ratio, and R refuses it. Here it gets the Wald test that the larger model reduces to the smaller. So
    does every `FineGray`.

    The models must be nested, though not by name: `age` is within `ns(age, 3)`, and that pair tests whether the
    effect is linear. They must have the same kind, settings, rows, strata and offsets. To compare other models, use
    their `aic_` or `cross_assess`.

    Parameters
    ----------
    *models : regression models
        Fitted models, from the smallest to the largest, such as `CoxModel` or `FineGray`. For a
        `CauseSpecificCox`, pass one of its `models_`.
    data : pandas.DataFrame or dict, optional
        The rows of the fits. They are needed only for models that were saved without them.

    Returns
    -------
    pandas.DataFrame
        A row for each model, or for each added term, with its `log_likelihood` and `aic`. From the second row
        on, `statistic`, `df` and `p_value` compare it with the row above, and `test` names the test.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> linear = pst.CoxModel(cause=2).fit_formula("Surv(time, status) ~ age + bili", pbc)
    >>> curved = pst.CoxModel(cause=2).fit_formula("Surv(time, status) ~ age + ns(bili, 3)", pbc)
    >>> pst.anova(linear, curved)[["aic", "statistic", "df"]].round(1)
                          aic  statistic   df
    model
    age + bili         1624.8        NaN  NaN
    age + ns(bili, 3)  1565.9       62.9  2.0
    """
    if not models or not all(isinstance(model, Regression) for model in models):
        raise InputError(
            "anova takes fitted regression models, such as CoxModel. For a CauseSpecificCox, pass one of its models_."
        )
    fits = [(model.model_, model.model_.rows_from(model.rows_, data)) for model in models]
    if len(fits) > 1:
        index = pd.Index([_name(model, number) for number, (model, _) in enumerate(fits, 1)], name="model")
    else:
        fits = _term_by_term(models[0], fits[0][1])
        index = pd.Index(["NULL", *fits[-1][0].term_columns], name="term")
    tests = [{}, *(_compare(*pair) for pair in pairwise(fits))]
    table = [
        {"log_likelihood": model.log_likelihood, "aic": model.aic, **test}
        for (model, _), test in zip(fits, tests, strict=True)
    ]
    return pd.DataFrame(table, index, ["log_likelihood", "aic", "statistic", "df", "p_value", "test"])


def _name(model: FittedRegression, number: int) -> str:
    return model.schema.formula.text.partition("~")[2].strip() if model.schema.formula else f"model {number}"


def _term_by_term(estimator: Regression[Any], rows: RegressionRows) -> list[_Fit]:
    model = estimator.model_
    if model.varies_in_time:
        raise InputError("With effects that vary in time, give anova both of the models to compare.")
    designs = [replace(model.design, terms=model.design.terms[:n]) for n in range(len(model.design.terms))]
    as_fitted = holding(estimator, model, None)
    return [
        *((clone(as_fitted).fit_rows(model.settings, rows, one).model_, rows) for one in designs),
        (model, rows),
    ]


def _compare(smaller: _Fit, larger: _Fit) -> dict[str, Any]:
    _require_alike(smaller, larger)
    contrasts, model = _constraints(smaller, larger), larger[0]
    if not model.has_valid_likelihood:
        return wald_test(model, contrasts) | {"test": "Wald"}
    statistic, df = 2 * (model.log_likelihood - smaller[0].log_likelihood), len(contrasts)
    p_value = special.chdtrc(df, max(statistic, 0.0))
    return {"statistic": statistic, "df": df, "p_value": p_value, "test": "likelihood ratio"}


def _require_alike(smaller: _Fit, larger: _Fit) -> None:
    def facts(model: FittedRegression, used: RegressionRows) -> dict[str, Any]:
        rows = used.data.rows
        return {
            "kind": model.name,
            "settings": repr(
                {name: value for name, value in model.settings.items() if name != "time_varying"}
            ),
            "outcome": [rows.y.time, rows.y.status, *[rows.y.entry] * (rows.y.entry is not None)],
            "strata": rows.stratum,
            "clusters": rows.cluster,
            "weights": rows.weight,
            "censoring groups": used.censoring_group,
            "offsets": model.design.offset(used.data.values),
        }

    if (sizes := [len(used.data) for _, used in (smaller, larger)])[0] != sizes[1]:
        raise InputError(
            f"The models were fitted on {sizes[0]:,} and {sizes[1]:,} rows. Fit both on the rows that have all "
            "the predictors of the larger one."
        )
    for (name, one), other in zip(facts(*smaller).items(), facts(*larger).values(), strict=True):
        if not np.array_equal(one, other):
            raise InputError(
                f"The models differ in their {name}. anova needs fits on the same rows in the same order, which "
                "differ only in their terms. Compare others by cross_assess."
            )


def _constraints(smaller: _Fit, larger: _Fit) -> Floats:
    """The contrasts of the larger model's coefficients that are zero in the smaller."""
    if smaller[0].varies_in_time:
        raise InputError("Only the largest of the models may have effects that vary in time.")
    own, whole = (_within_strata(*fit) for fit in (smaller, larger))
    sizes, units = np.linalg.norm(whole, axis=0), np.ones(len(larger[0].coef))
    combinations = np.linalg.lstsq(whole / sizes, own)[0]
    left_over = np.linalg.norm(own - whole / sizes @ combinations, axis=0)
    if (left_over > _ROUNDING * np.linalg.norm(own, axis=0)).any() or own.shape[1] >= len(units):
        raise InputError(
            "Each model must be a special case of the next, with fewer coefficients. Give the smallest first, or "
            "compare models that are not nested by their aic_ or by cross_assess."
        )
    units[: len(sizes)] = sizes
    combinations = np.vstack([combinations, np.zeros((len(units) - len(sizes), own.shape[1]))])
    return np.asarray((linalg.null_space(combinations.T) if own.shape[1] else np.eye(len(units))).T * units)


def _within_strata(model: FittedRegression, used: RegressionRows) -> Floats:
    columns = pd.DataFrame(model.design.matrix(used.data.values))
    return (columns - columns.groupby(used.data.rows.stratum).transform("mean")).to_numpy(float)
