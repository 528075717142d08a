"""Cox models, Kaplan-Meier curves and log-rank tests on the bundled data, against lifelines."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import pysurvtree as pst
from pysurvtree.crosscheck.report import COLUMNS
from pysurvtree.crosscheck.tolerances import TOLERANCES

# Each: the time, the status, and numeric predictors, of which the first also makes the groups.
_STUDIES = {
    "retinopathy": ("futime", "status", ["trt", "age", "risk"]),
    "bladder": ("stop", "event", ["rx", "number", "size"]),
    "kidney": ("time", "status", ["sex", "age"]),
    "mgus2": ("futime", "death", ["pstat", "age", "dxyr"]),
}
_TIGHT = {"precision": 1e-12, "r_precision": 1e-15}


def _figures(name: str) -> Iterator[tuple[str, Any, Any, str, str]]:
    """What is compared, our values, those of lifelines, its call, and the kind of tolerance."""
    import lifelines

    time, status, predictors = _STUDIES[name]
    data = pst.datasets.load(name)[[time, status, *predictors]]
    y, group = pst.Surv(data[time], data[status]), data[predictors[0]]
    ours = pst.CoxModel().fit(data[predictors], y)
    theirs = lifelines.CoxPHFitter().fit(data, time, status, fit_options=_TIGHT)
    call = f"CoxPHFitter().fit(d, {time!r}, {status!r})"
    yield "Cox coefficients", ours.coef_, theirs.params_, f"{call}.params_", "iterative"
    yield (
        "Cox standard errors",
        np.diag(ours.covariance_) ** 0.5,
        theirs.standard_errors_,
        f"{call}.standard_errors_",
        "iterative",
    )
    yield (
        "Cox log-likelihood",
        ours.log_likelihood_,
        theirs.log_likelihood_,
        f"{call}.log_likelihood_",
        "iterative",
    )
    curve = lifelines.KaplanMeierFitter().fit(data[time], data[status]).survival_function_
    yield (
        "Kaplan-Meier curve",
        pst.kaplan_meier(y).at(curve.index),
        curve,
        "KaplanMeierFitter().fit(time, status).survival_function_",
        "closed form",
    )
    test = lifelines.statistics.multivariate_logrank_test(data[time], group, data[status])
    yield (
        "Log-rank statistic",
        pst.logrank_test(y, group).statistic,
        test.test_statistic,
        "multivariate_logrank_test(time, group, status)",
        "closed form",
    )


def compare_with_lifelines() -> pd.DataFrame:
    """Rows for a report's table."""
    rows = []
    for name in _STUDIES:
        for check, ours, theirs, call, kind in _figures(name):
            ours, theirs, tolerance = np.ravel(ours), np.ravel(theirs), TOLERANCES[kind].value
            differences = np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1e-3)
            worst = int(np.argmax(differences))
            status = "passed" if differences[worst] <= tolerance else "failed"
            note = f"the worst of {len(ours)} values" * (len(ours) > 1)
            rows.append(
                (
                    f"{name}: against lifelines",
                    check,
                    status,
                    ours[worst],
                    theirs[worst],
                    differences[worst],
                    tolerance,
                    kind,
                    "lifelines",
                    call,
                    note,
                )
            )
    return pd.DataFrame(rows, columns=list(COLUMNS))
