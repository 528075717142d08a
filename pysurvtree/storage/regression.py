"""Regression models, to and from the saved form."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data.columns import label
from pysurvtree.data.design import Coding, Design
from pysurvtree.regression.baseline import Baseline
from pysurvtree.regression.cox import FittedCox
from pysurvtree.regression.exponential_frailty import FittedExponentialFrailty
from pysurvtree.regression.fine_gray import FittedFineGray
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.gamma_frailty import FittedGammaFrailty
from pysurvtree.regression.small_samples import AdjustedErrors
from pysurvtree.regression.summary import corrected_p_values, tabulate_tests
from pysurvtree.storage.fields import (
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Field,
    Saved,
    Sizes,
    array,
    doubles,
    optional,
    record,
    require,
    sequence,
)

_TERMS = sequence(
    sequence(record(Coding, feature=INTEGER, names=sequence(TEXT), contrasts=optional(doubles(-1, -1))))
)
_COVARIANCE = doubles("coef", "coef")
_SHARED = {
    "design": Field(
        lambda saved, sizes: Design(_TERMS.read(saved, sizes)), lambda design: _TERMS.write(design.terms)
    ),
    "coef_names": sequence(TEXT, list),
    "coef": doubles("coef"),
    "covariance": _COVARIANCE,
    "adjusted_errors": optional(
        record(AdjustedErrors, std_error=doubles("coef"), df=doubles("coef"), note=TEXT)
    ),
    "log_likelihood": NUMBER,
    "follow_up": doubles("strata"),
}
_BASELINE = record(
    Baseline,
    time=doubles("steps"),
    stratum=array(np.int32, "steps"),
    jump=doubles("steps"),
    centre=doubles("steps"),
)
_PROPORTIONAL = _SHARED | {"baseline": _BASELINE, "first_baseline": optional(_BASELINE)}


def _read_tests(saved: list[list[Any]], sizes: Sizes) -> pd.DataFrame:
    return tabulate_tests(
        {str(name): (statistic, df) for name, statistic, df, _ in saved},
        {name: p_value for name, _, _, p_value in saved if p_value is not None},
    )


def _write_tests(tests: pd.DataFrame) -> list[list[Any]]:
    """Each test's name, statistic and degrees of freedom, and its p-value if that is not the chi-square's."""
    corrected = corrected_p_values(tests)
    return [[name, statistic, df, corrected.get(name)] for name, statistic, df, *_ in tests.itertuples()]


_WITH_TESTS = _PROPORTIONAL | {
    "naive_covariance": _COVARIANCE,
    "null_log_likelihood": NUMBER,
    "n_events": INTEGER,
    "tests": Field(_read_tests, _write_tests),
}
_FIELDS: dict[type, Field] = {
    FittedCox: record(dict, **_WITH_TESTS, is_robust=FLAG),
    FittedFineGray: record(
        dict,
        **_WITH_TESTS,
        columns=sequence(INTEGER, list),
        factors=doubles(-1, "coef"),
        centre=doubles("coef"),
        score=doubles("coef"),
        score_by_time=optional(doubles(-1, "coef")),
    ),
    FittedGammaFrailty: record(
        dict,
        **_PROPORTIONAL,
        frailty_variance=NUMBER,
        frailties=doubles(-1),
        log_likelihood_without_frailty=NUMBER,
        exact_covariance=_COVARIANCE,
        sparse_covariance=_COVARIANCE,
    ),
    FittedExponentialFrailty: record(dict, **_SHARED, frailty_variance=NUMBER, intercept=doubles("strata")),
}


def save_regression(model: FittedRegression, clusters: list[Any] | None, with_rows: bool) -> Saved:
    labels = (
        [one if isinstance(one, int | float) else label(one) for one in clusters]
        if with_rows and clusters
        else None
    )
    if isinstance(model, FittedFineGray) and not with_rows:
        model = replace(model, score_by_time=None)
    if isinstance(model, FittedGammaFrailty) and not labels:
        # In the order of the clusters, they would be as good as labelled.
        model = replace(model, frailties=np.sort(model.frailties))
    return {**_FIELDS[type(model)].write(model), "clusters": labels}


def read_regression(
    kind: type[FittedRegression], saved: Saved, shared: dict[str, Any]
) -> tuple[FittedRegression, Any]:
    schema, n_coef = shared["schema"], len(saved["coef_names"])
    model = kind(
        **shared, **_FIELDS[kind].read(saved, {"coef": n_coef, "strata": max(len(schema.strata), 1)})
    )
    for coding in (coding for term in model.design.terms for coding in term):
        levels = schema.encoding.predictors[coding.feature].levels
        if levels is None:
            require(coding.contrasts is None and len(coding.names) == 1, "the terms")
        else:
            doubles(len(levels), max(len(coding.names), 1)).read(coding.contrasts, {})
    n_columns = sum(math.prod(len(one.names) for one in term) for term in model.design.terms)
    require(all(model.design.terms) and n_columns <= n_coef, "the terms")
    if isinstance(model, FittedFineGray):
        require(set(model.columns) == set(range(n_columns)) and len(model.columns) == n_coef, "the terms")
        # Effects that are constant in time have one row of factors for all times.
        require(len(model.factors) == (len(model.baseline.time) if model.varies_in_time else 1), "the terms")
    require(n_columns == n_coef or (isinstance(model, FittedFineGray) and model.varies_in_time), "the terms")
    return model, saved["clusters"]
