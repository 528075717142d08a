"""Regression models, to and from the saved form."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Schema
from pysurvtree.data.design import Coding, Design
from pysurvtree.regression.baseline import Baseline
from pysurvtree.regression.small_samples import AdjustedErrors
from pysurvtree.regression.summary import corrected_p_values, tabulate_tests
from pysurvtree.storage.parts import Saved, checked, require

_WITH_TESTS = ("naive_covariance", "null_log_likelihood", "n_events", "tests", "baseline", "first_baseline")
# Beside these, every model has its design, coefficients, covariance and log-likelihood.
RESULTS = {
    "CoxModel": (*_WITH_TESTS, "is_robust"),
    "FineGray": (*_WITH_TESTS, "columns", "factors", "centre", "score_by_time"),
    "GammaFrailtyCox": (
        "frailty_variance",
        "log_likelihood_without_frailty",
        "exact_covariance",
        "sparse_covariance",
        "frailties",
        "baseline",
        "first_baseline",
    ),
    "ExponentialFrailty": ("frailty_variance", "intercept"),
}
_BASELINES = ("baseline", "first_baseline")
_SHARED = ("coef", "coef_names", "covariance", "log_likelihood", "follow_up", "adjusted_errors")


def save_regression(model: Any, kind: str, with_rows: bool) -> Saved:
    saved = {name: getattr(model, f"{name}_") for name in (*_SHARED, *RESULTS[kind])}
    saved["design"] = [[vars(coding) for coding in term] for term in model.design_.terms]
    saved["adjusted_errors"] = model.adjusted_errors_ and vars(model.adjusted_errors_)
    if "tests" in saved:
        saved["corrected_p_values"] = list(corrected_p_values(saved["tests"]).items())
        saved["tests"] = [[name, statistic, df] for name, statistic, df, *_ in saved["tests"].itertuples()]
    saved |= {name: vars(saved[name]) for name in _BASELINES if saved.get(name)}
    if "frailties" in saved:
        clusters = [one if isinstance(one, int | float) else label(one) for one in saved["frailties"].index]
        saved |= {"frailties": saved["frailties"].to_numpy(), "clusters": clusters if with_rows else None}
    return saved


def restore_regression(model: Any, kind: str, saved: Saved, schema: Schema) -> None:
    results = {name: saved[name] for name in (*_SHARED, *RESULTS[kind])}
    terms = (
        tuple(Coding(int(one["feature"]), tuple(one["names"]), one["contrasts"]) for one in term)
        for term in saved["design"]
    )
    model.design_ = Design(tuple(terms))
    n_coef = len(saved["coef_names"])
    n_columns = sum(math.prod(len(one.names) for one in term) for term in model.design_.terms)
    for coding in (coding for term in model.design_.terms for coding in term):
        levels = schema.encoding.predictors[coding.feature].levels
        if levels is None:
            require(coding.contrasts is None and len(coding.names) == 1, "the terms")
        else:
            checked(coding.contrasts, np.float64, len(levels), max(len(coding.names), 1))
    require(all(model.design_.terms) and n_columns <= n_coef, "the terms")
    if kind == "FineGray":
        require(
            set(saved["columns"]) == set(range(n_columns)) and len(saved["columns"]) == n_coef, "the terms"
        )
        require(all(type(column) is int for column in saved["columns"]), "the terms")
        checked(saved["centre"], np.float64, n_coef)
        # Effects that are constant in time have one row of factors for all times.
        n_times = len(saved["baseline"]["time"]) if model.time_varying else 1
        checked(saved["factors"], np.float64, n_times, n_coef)
    require(n_columns == n_coef or (kind == "FineGray" and model.time_varying), "the terms")
    if "intercept" in saved:
        checked(saved["intercept"], np.float64, max(len(schema.strata), 1))
    checked(saved["coef"], np.float64, n_coef)
    for name in results:
        if name.endswith("covariance"):
            checked(saved[name], np.float64, n_coef, n_coef)
    checked(saved["follow_up"], np.float64, max(len(schema.strata), 1))
    if adjusted := saved["adjusted_errors"]:
        errors, df = (checked(adjusted[name], np.float64, n_coef) for name in ("std_error", "df"))
        results["adjusted_errors"] = AdjustedErrors(errors, df, str(adjusted["note"]))
    if "tests" in results:
        results["tests"] = tabulate_tests(
            {name: (statistic, df) for name, statistic, df in saved["tests"]},
            dict(saved["corrected_p_values"]),
        )
    for name in filter(results.get, _BASELINES):
        results[name] = baseline = Baseline(**saved[name])
        for array in (baseline.time, baseline.jump, baseline.centre):
            checked(array, np.float64, *baseline.stratum.shape)
    if "frailties" in results:
        clusters = pd.Index(saved["clusters"] or [None] * len(saved["frailties"]), name="cluster")
        results["frailties"] = pd.Series(saved["frailties"], clusters, name="frailty")
    if "frailty_variance" in results:
        results["frailty_variance"] = float(saved["frailty_variance"])
    for name, value in results.items():
        setattr(model, f"{name}_", value)
