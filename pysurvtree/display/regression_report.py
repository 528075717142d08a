"""The report on a regression model."""

from functools import partial
from typing import Any

import pandas as pd

from pysurvtree.data.columns import label
from pysurvtree.display.assessment_text import p_value_text
from pysurvtree.display.findings import Findings, of_any_fit
from pysurvtree.display.pages import as_plain
from pysurvtree.display.regression_plots import ratio_rows
from pysurvtree.errors import InputError
from pysurvtree.regression.base import Regression
from pysurvtree.regression.cause_specific_cox import CauseSpecificCox, FittedCauseSpecificCox
from pysurvtree.regression.effects import curved_columns, effect
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.problem import RegressionRows, rows_of_fit
from pysurvtree.regression.proportional import Cox


def regression_findings(
    model: FittedRegression, estimator: Regression[Any], data: Any, level: float
) -> Findings:
    return _findings(model, estimator, {f"{model.ratio_name}s": estimator}, data, level)


def cause_specific_findings(
    model: FittedCauseSpecificCox, estimator: CauseSpecificCox, data: Any, level: float
) -> Findings:
    parts = {
        f"Cause {label(cause)}, {one.model_.n_events:,} events": one
        for cause, one in estimator.models_.items()
    }
    return _findings(model, estimator, parts, data, level)


def _findings(
    model: FittedRegression | FittedCauseSpecificCox,
    estimator: Any,
    parts: dict[str, Any],
    data: Any,
    level: float,
) -> Findings:
    rows, summary = rows_of_fit(model, estimator.rows_, data), model.summary(level)
    drawings: dict[str, Any] = {}
    values = of_any_fit(model, summary.heading.splitlines()[0], repr(summary), rows.data)
    values |= {"log_likelihood": model.log_likelihood, "aic": model.aic, "conf_level": level, "parts": []}
    for number, (title, part) in enumerate(parts.items()):
        found, own_drawings = _part(part, rows, data, number, level)
        values["parts"].append({"title": title, **found})
        drawings |= own_drawings
    return Findings("regression", as_plain(values), drawings)


def _test_rows(tests: pd.DataFrame) -> list[list[Any]]:
    statistics = tests.get("robust_statistic", tests["statistic"])
    columns = zip(tests.index, statistics, tests["df"], tests["p_value"], strict=True)
    return [[name, f"{statistic:.2f}", df, p_value_text(p_value)] for name, statistic, df, p_value in columns]


def _part(
    estimator: Regression[Any], rows: RegressionRows, data: Any, number: int, level: float
) -> tuple[dict[str, Any], dict[str, Any]]:
    model, terms = estimator.model_, estimator.test_terms()
    effects = {
        name: effect(model, rows, name, None, None, None, level)
        for name in (() if model.varies_in_time else curved_columns(model, rows))
    }
    values = {
        "ratio_name": model.ratio_name,
        "coefficients": model.summary(level).table,
        "ratios": [[row["name"], row["text"], row["p_value"]] for row in ratio_rows(model, level)],
        "note": model.adjusted_errors and model.adjusted_errors.note,
        "has_interactions": any(len(term) > 1 for term in model.design.terms),
        "terms": terms,
        "term_rows": _test_rows(terms),
        "effects": {name: one.table for name, one in effects.items()},
        "proportionality": None,
        "why_no_proportionality": None,
    }
    drawings: dict[str, Any] = {f"ratios {number}": partial(estimator.plot, conf_level=level)} | {
        f"effect {number} {name}": one.plot for name, one in effects.items()
    }
    if isinstance(estimator, Cox) and len(model.coef):
        try:
            test = estimator.test_proportionality(data=data)
        except InputError as error:
            return values | {"why_no_proportionality": str(error)}, drawings
        values |= {"proportionality": test.table, "proportionality_rows": _test_rows(test.table)}
        drawings[f"proportionality {number}"] = partial(test.plot, residuals=False)
    return values, drawings
