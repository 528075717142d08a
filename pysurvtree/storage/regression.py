"""Regression models, to and from the saved form."""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Schema
from pysurvtree.data.design import Coding, Design
from pysurvtree.data.formula.bases import column_suffixes
from pysurvtree.regression.baseline import Baseline
from pysurvtree.regression.cause_specific_cox import FittedCauseSpecificCox, settings_for_cause
from pysurvtree.regression.cox import FittedCox
from pysurvtree.regression.exponential_frailty import FittedExponentialFrailty
from pysurvtree.regression.fine_gray import FittedFineGray
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.gamma_frailty import FittedGammaFrailty
from pysurvtree.regression.problem import KeptRows, OnlyClusters, RegressionRows
from pysurvtree.regression.small_samples import AdjustedErrors
from pysurvtree.regression.summary import corrected_p_values, tabulate_tests
from pysurvtree.storage import parts
from pysurvtree.storage.fields import (
    ANY,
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
    plain,
    record,
    require,
    sequence,
)

_CODING = record(
    Coding,
    feature=INTEGER,
    names=sequence(TEXT),
    contrasts=optional(doubles(-1, -1)),
    basis=optional(parts.EXPRESSION),
)
_COVARIANCE = doubles("coef", "coef")
_LABELS = sequence(Field(ANY.read, lambda one: one if isinstance(one, int | float) else label(one)), list)
_ABOUT_ROWS = record(
    dict,
    labels=Field(lambda saved, sizes: pd.Index(saved), lambda index: _LABELS.write(index.tolist())),
    censoring_group=array(np.int32, "rows"),
    typical=plain(dict),
    left_out=plain(dict),
)
_SHARED = {
    "design": record(Design, terms=sequence(sequence(_CODING)), offsets=sequence(INTEGER)),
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


def _save_rows(rows: KeptRows | None, with_rows: bool) -> Saved | None:
    if not (rows and with_rows):
        return None
    if isinstance(rows, OnlyClusters):
        return {"clusters": _LABELS.write(rows.clusters)}
    # Numbers stay numbers, as they label the frailties.
    labels = {"cluster_labels": _LABELS.write(rows.data.rows.cluster_labels)}
    return {**parts.save_rows(rows.data), **labels, **_ABOUT_ROWS.write(rows)}


def _read_rows(saved: Saved | None, schema: Schema) -> KeptRows | None:
    if saved is None:
        return None
    if "clusters" in saved:
        return OnlyClusters(_LABELS.read(saved["clusters"], {}))
    data, labels = parts.read_rows(saved, schema), _LABELS.read(saved["cluster_labels"], {})
    data = replace(data, rows=replace(data.rows, cluster_labels=labels))
    rows = RegressionRows(data, **_ABOUT_ROWS.read(saved, {"rows": len(data)}))
    require(
        len(rows.labels) == len(data) and (not labels or data.rows.cluster.max() < len(labels)), "the rows"
    )
    return rows


def save_regression(model: FittedRegression, rows: KeptRows | None, with_rows: bool) -> Saved:
    if isinstance(model, FittedFineGray) and not with_rows:
        model = replace(model, score_by_time=None)
    if isinstance(model, FittedGammaFrailty) and not (with_rows and rows):
        # In the order of the clusters, they would be as good as labelled.
        model = replace(model, frailties=np.sort(model.frailties))
    return {**_FIELDS[type(model)].write(model), "rows": _save_rows(rows, with_rows)}


def save_cause_specific(model: FittedCauseSpecificCox, rows: RegressionRows | None, with_rows: bool) -> Saved:
    return {
        "models": [save_regression(one, None, False) for one in model.models],
        "rows": _save_rows(rows, with_rows),
    }


def read_cause_specific(
    kind: type[FittedCauseSpecificCox], saved: Saved, shared: dict[str, Any]
) -> tuple[FittedCauseSpecificCox, Any]:
    models = tuple(
        read_regression(FittedCox, one, shared | {"settings": settings_for_cause(shared["settings"], cause)})[
            0
        ]
        for cause, one in zip(shared["schema"].coding.causes, saved["models"], strict=True)
    )
    return kind(**shared, models=cast(tuple[FittedCox, ...], models)), _read_rows(
        saved["rows"], shared["schema"]
    )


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
            n_columns = len(column_suffixes(coding.basis)) if coding.basis else 1
            require(coding.contrasts is None and len(coding.names) == n_columns, "the terms")
        else:
            doubles(len(levels), max(len(coding.names), 1)).read(coding.contrasts, {})
    n_columns = sum(math.prod(len(one.names) for one in term) for term in model.design.terms)
    require(set(model.design.offsets) <= set(range(len(schema.encoding.predictors))), "the offsets")
    require(all(model.design.terms) and n_columns <= n_coef, "the terms")
    if isinstance(model, FittedFineGray):
        require(set(model.columns) == set(range(n_columns)) and len(model.columns) == n_coef, "the terms")
        # Effects that are constant in time have one row of factors for all times.
        require(len(model.factors) == (len(model.baseline.time) if model.varies_in_time else 1), "the terms")
    require(n_columns == n_coef or (isinstance(model, FittedFineGray) and model.varies_in_time), "the terms")
    return model, _read_rows(saved["rows"], schema)
