"""cmprsk's `crr`, `cuminc` and `timepoints`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import as_column, as_numbers, is_missing, label
from pysurvtree.data.surv import Surv
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError
from pysurvtree.nonparametric.gray import gray_test
from pysurvtree.nonparametric.incidence import cumulative_incidence
from pysurvtree.nonparametric.steps import step_values
from pysurvtree.r.named.conventions import Result, refuse_others, subset_rows, warn_of_omitted
from pysurvtree.r.objects import crr_fields, cuminc_curves
from pysurvtree.r.values import Matrix
from pysurvtree.regression.fine_gray import FineGray
from pysurvtree.regression.time_effects import VaryingColumns


def _usable(columns: dict[str, Any], subset: Any, na_action: str) -> pd.DataFrame:
    """The chosen, complete rows of the columns that were given."""
    n_rows = len(as_column(columns["ftime"], "ftime"))
    frame = pd.DataFrame(
        {
            name: as_column(values, name, n_rows).array
            for name, values in columns.items()
            if values is not None
        }
    )
    frame = frame.set_axis(range(1, n_rows + 1)).iloc[subset_rows(subset, n_rows)]
    complete = ~np.any([is_missing(column) for _, column in frame.items()], axis=0)
    if na_action not in ("na.omit", "na.fail") or (na_action == "na.fail" and not complete.all()):
        raise InputError(f"na_action is {na_action!r}, and only 'na.omit' can deal with missing values.")
    warn_of_omitted(complete)
    return frame.loc[np.asarray(complete)]


def _covariates(given: Any, name: str) -> dict[str, Floats]:
    if given is None:
        return {}
    frame = pd.DataFrame(given)
    names = [
        column if isinstance(column, str) and column else f"{name}{number}"
        for number, column in enumerate(frame.columns, 1)
    ]
    if len(set(names)) < len(names):
        names = [f"{column}.{number}" for number, column in enumerate(names, 1)]
    if any(isinstance(kind, pd.CategoricalDtype) for kind in frame.dtypes):
        raise InputError(
            f"{name} holds a factor. Expand it with model.matrix(), or use FineGray with a formula."
        )
    return {
        column: as_numbers(values, f"{name}'s column {column}")
        for column, (_, values) in zip(names, frame.items(), strict=True)
    }


def crr(
    ftime: Any,
    fstatus: Any,
    cov1: Any = None,
    cov2: Any = None,
    tf: Callable[[Floats], Any] | None = None,
    cengroup: Any = None,
    failcode: Any = 1,
    cencode: Any = 0,
    subset: Any = None,
    na_action: str = "na.omit",
    **others: Any,
) -> Result:
    """Fine and Gray's regression. It always converges, so `gtol`, `maxiter` and `init` change nothing."""
    refuse_others("crr", others, crr.__annotations__, ("gtol", "maxiter", "init", "variance"))
    if others.get("maxiter") == 0:
        raise InputError("crr does not support maxiter = 0, which evaluates the model at init.")
    if (cov2 is None) != (tf is None) or (cov1 is None and cov2 is None):
        raise InputError("crr needs cov1, or cov2 together with tf, or both.")
    varying = {
        f"{name}*tf{number}": values
        for number, (name, values) in enumerate(_covariates(cov2, "cov2").items(), 1)
    }
    covariates = _covariates(cov1, "cov1") | varying
    columns = {"ftime": ftime, "fstatus": fstatus, "cengroup": cengroup}
    rows = _usable(
        columns | {f"cov {name}": values for name, values in covariates.items()}, subset, na_action
    )
    settings: Any = VaryingColumns(tf, len(varying)) if tf and varying else None
    model = FineGray(failcode, time_varying=settings).fit(
        rows[[f"cov {name}" for name in covariates]].set_axis(list(covariates), axis="columns"),
        Surv(rows["ftime"], rows["fstatus"], censored=cencode),
        censoring_group=rows.get("cengroup"),
    )
    n_missing = len(subset_rows(subset, np.size(ftime))) - len(rows)
    return Result(
        crr_fields(model.model_) | {"n.missing": float(n_missing)}, "pysurvtree_crr", "crr", model=model
    )


def predict_crr(fit: Result, cov1: Any = None, cov2: Any = None, **others: Any) -> Floats:
    """The failure times in the first column, and each row's incidence in the others."""
    refuse_others("predict", others, ("cov1", "cov2"))
    coef, factors = np.asarray(fit["coef"], dtype=float).ravel(), np.asarray(fit["tfs"], dtype=float)
    times, jumps = np.ravel(fit["uftime"]), np.ravel(fit["bfitj"])
    n_varying = factors.shape[1] if factors.any() else 0
    parts = []
    for name, given, own in zip(
        ("cov1", "cov2"), (cov1, cov2), np.split(coef, [len(coef) - n_varying]), strict=True
    ):
        values = np.asarray([] if given is None else given, dtype=float)
        values = values.reshape(-1, 1) if len(own) == 1 and values.ndim < 2 else np.atleast_2d(values)
        if values.shape[1] != len(own):
            raise InputError(f"{name} must have {len(own)} columns, as in the fit, not {values.shape[1]}.")
        parts.append(values * own)
    linear = parts[0].sum(axis=1) + (factors @ parts[1].T if n_varying else 0.0)
    return np.column_stack([times, -np.expm1(-np.cumsum(np.exp(linear) * jumps[:, None], axis=0))])


def cuminc(
    ftime: Any,
    fstatus: Any,
    group: Any = None,
    strata: Any = None,
    rho: float = 0,
    cencode: Any = 0,
    subset: Any = None,
    na_action: str = "na.omit",
    **others: Any,
) -> Result:
    """Cumulative incidence, in curves named like "1 1" by group and cause, with Gray's `Tests`."""
    refuse_others("cuminc", others, cuminc.__annotations__)
    rows = _usable({"ftime": ftime, "fstatus": fstatus, "group": group, "strata": strata}, subset, na_action)
    y = Surv(rows["ftime"], rows["fstatus"], censored=cencode)
    result = cumulative_incidence(y, rows.get("group"))
    fields: dict[str, Any] = {
        name: Result(curve) for name, curve in cuminc_curves(result.curves, y.causes).items()
    }
    if len(result.curves) > 1:
        tests = [gray_test(y, rows["group"], cause, rho, strata=rows.get("strata")) for cause in y.causes]
        table = [(test.statistic, test.p_value, test.df) for test in tests]
        fields["Tests"] = Matrix(pd.DataFrame(table, [*map(label, y.causes)], ["stat", "pv", "df"]))
    return Result(fields, "pysurvtree_cuminc", "cuminc")


def timepoints(w: Any, times: Any) -> Result:
    """`est` and `var` of `cuminc`'s curves at the sorted times; missing past a group's follow-up."""
    at, curves = np.unique(read_times(times)), {name: curve for name, curve in w.items() if name != "Tests"}

    def table(field: str) -> Matrix:
        values = [
            np.where(at > curve["time"][-1], np.nan, step_values(curve["time"], curve[field], at, 0.0))
            for curve in curves.values()
        ]
        return Matrix(pd.DataFrame(values, list(curves), at))

    return Result({"est": table("est"), "var": table("var")})
