"""cmprsk's `crr`, `cuminc` and `timepoints`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import as_column, as_numbers, is_missing, label
from pysurvtree.data.surv import Surv
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.nonparametric.gray import NotComparableError, gray_test
from pysurvtree.nonparametric.incidence import cumulative_incidence
from pysurvtree.nonparametric.steps import step_values
from pysurvtree.r.named.conventions import Result, n_undecided, refuse_others, subset_rows, warn_of_omitted
from pysurvtree.r.objects import crr_fields, cuminc_curves
from pysurvtree.r.values import Matrix
from pysurvtree.regression.fine_gray import FineGray
from pysurvtree.regression.newton import Point
from pysurvtree.regression.time_effects import VaryingColumns


def _usable(columns: dict[str, Any], subset: Any, na_action: str) -> tuple[pd.DataFrame, int]:
    """The chosen, complete rows of the columns that were given, and how many were not complete."""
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
    complete = np.append(complete, np.zeros(n_undecided(subset), bool))
    if na_action not in ("na.omit", "na.fail") or (na_action == "na.fail" and not complete.all()):
        raise InputError(f"na_action is {na_action!r}, and only 'na.omit' can deal with missing values.")
    warn_of_omitted(complete)
    return frame.loc[complete[: len(frame)]], int(np.sum(~complete))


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
    return {
        column: _as_covariate(values, f"{name}'s column {column}")
        for column, (_, values) in zip(names, frame.items(), strict=True)
    }


def _as_covariate(values: pd.Series, what: str) -> Floats:
    """cmprsk reads a factor's labels as numbers, which is the model that was meant only if there are two."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.cat.remove_unused_categories()
        labels = pd.to_numeric(values.cat.categories.to_series(), errors="coerce")
        if len(labels) > 2 or labels.isna().any():
            raise InputError(
                f"{what} is a factor. Expand it with model.matrix(), or use FineGray with a formula."
            )
        values = pd.to_numeric(values.astype(object))
    return as_numbers(values, what)


class _AtGivenCoefficients(FineGray):
    given: Floats

    def _null_and_estimate(self, likelihood: Any, names: list[str], to_coef: Floats) -> tuple[Point, Point]:
        point = likelihood.evaluate(np.linalg.solve(to_coef, self.given))
        if np.linalg.matrix_rank(point.information) < len(names):
            raise InputError(
                "The information at init is singular, as it is with a constant or redundant column."
            )
        return likelihood.evaluate(np.zeros(len(names))), point


@dataclass(frozen=True)
class CrrRows:
    """The arguments of `crr`, as those of `FineGray`."""

    X: pd.DataFrame
    y: Surv
    censoring_group: pd.Series | None
    settings: dict[str, Any]
    n_missing: int

    @classmethod
    def read(
        cls,
        ftime: Any,
        fstatus: Any,
        cov1: Any,
        cov2: Any,
        tf: Any,
        cengroup: Any,
        failcode: Any,
        cencode: Any,
        subset: Any,
        na_action: str,
    ) -> Self:
        if (cov2 is None) != (tf is None) or (cov1 is None and cov2 is None):
            raise InputError("crr needs cov1, or cov2 together with tf, or both.")
        varying = {
            f"{name}*tf{number}": values
            for number, (name, values) in enumerate(_covariates(cov2, "cov2").items(), 1)
        }
        covariates = _covariates(cov1, "cov1") | varying
        columns = {"ftime": ftime, "fstatus": fstatus, "cengroup": cengroup}
        rows, n_missing = _usable(
            columns | {f"cov {name}": values for name, values in covariates.items()}, subset, na_action
        )
        return cls(
            rows[[f"cov {name}" for name in covariates]].set_axis(list(covariates), axis="columns"),
            Surv(rows["ftime"], rows["fstatus"], censored=cencode),
            rows.get("cengroup"),
            {"cause": failcode, "time_varying": VaryingColumns(tf, len(varying)) if varying else None},
            n_missing,
        )

    def fitted(self, coefficients: Any = None) -> FineGray:
        model = FineGray(**self.settings)
        if coefficients is not None:
            model = _AtGivenCoefficients(**self.settings)
            model.given = as_numbers(pd.Series(np.ravel(coefficients)), "init")
        return model.fit(self.X, self.y, censoring_group=self.censoring_group)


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
    """Fit Fine and Gray's regression model for the cumulative incidence of a cause, as `cmprsk::crr` does.

    The fit is computed by `FineGray`. Unlike the original, it always runs to convergence, or else raises
    `FitError` with the name of the coefficient that cannot converge. It needs `cov1`, or `cov2` together with
    `tf`, or both.

    Parameters
    ----------
    ftime : array-like of shape (n_rows,)
        Each row's time of failure or censoring.
    fstatus : array-like of shape (n_rows,)
        The code of each row's cause of failure, or `cencode` if it was censored.
    cov1 : array-like of shape (n_rows, n_fixed), optional
        The numeric predictors whose effects are constant. A factor must first be expanded into indicators.
    cov2 : array-like of shape (n_rows, n_varying), optional
        The numeric predictors that are multiplied by functions of time.
    tf : callable, optional
        Those functions. Given an array of times, it returns an array with a row for each time and a column
        for each column of `cov2`.
    cengroup : array-like of shape (n_rows,), optional
        Groups that each get their own censoring curve. By default all rows share one.
    failcode : label, default 1
        The code in `fstatus` of the cause whose incidence is modelled.
    cencode : label, default 0
        The code in `fstatus` that means censoring. A code that never occurs is an error, except for 0 with
        numbered causes.
    subset : array-like of shape (n_rows,) or list of int, optional
        The rows to use, as in R: true or false for each row, or row numbers that count from 1. Negative
        numbers leave rows out. By default all rows are used.
    na_action : {"na.omit", "na.fail"}, default "na.omit"
        Whether rows with a missing value are left out with a warning, or are an error.
    **others : dict, optional
        The original's `gtol`, `maxiter`, `init` and `variance` are accepted. With `maxiter=0` the model is
        evaluated at the coefficients `init`, and the result has no `model`. Otherwise they change nothing.
        Any other argument is an error.

    Returns
    -------
    Result
        A list with these fields, whose attribute `model` is the fitted `FineGray`:

        - `coef`, a series of the coefficients, and `var`, their sandwich covariance.
        - `loglik` and `loglik.null`, the log pseudo-likelihood at the estimate and at zero.
        - `score` and `inf`, the score and the information matrix at the estimate, and `invinf`, the inverse
          of `inf`.
        - `uftime`, the distinct times of failures of the cause, and `bfitj`, the jumps of the baseline
          cumulative hazard at those times.
        - `res`, the contributions to the score, as an array of those times × coefficients.
        - `tfs`, the values of `tf` at those times, or a single zero without `tf`.
        - `n` and `n.missing`, the numbers of rows that were used and that were left out for missing values.
        - `converged`, which is true unless `maxiter` is 0, and `call`, which R prints as the call.

    References
    ----------
    Fine and Gray (1999), *JASA* 94.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> fit = pst.r.crr(pbc["time"], pbc["status"], pbc[["age", "bili"]], failcode=2)
    >>> fit.coef.round(3).to_dict()
    {'age': 0.047, 'bili': 0.138}
    """
    refuse_others("crr", others, crr.__annotations__, ("gtol", "maxiter", "init", "variance"))
    rows = CrrRows.read(ftime, fstatus, cov1, cov2, tf, cengroup, failcode, cencode, subset, na_action)
    is_at_init, init = others.get("maxiter") == 0, others.get("init")
    if init is not None and np.size(init) != rows.X.shape[1]:
        raise InputError(f"init needs a value for each of the {rows.X.shape[1]} coefficients.")
    model = rows.fitted((np.zeros(rows.X.shape[1]) if init is None else init) if is_at_init else None)
    fields = crr_fields(model.model_) | {"n.missing": float(rows.n_missing), "converged": not is_at_init}
    return Result(fields, "crr", model=None if is_at_init else model)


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


def cuminc_rows(
    ftime: Any, fstatus: Any, group: Any, strata: Any, cencode: Any, subset: Any, na_action: str
) -> tuple[Surv, pd.DataFrame]:
    """The outcome of the rows that `cuminc` uses, and a table with their `group` and `strata`."""
    rows, _ = _usable(
        {"ftime": ftime, "fstatus": fstatus, "group": group, "strata": strata}, subset, na_action
    )
    return Surv(rows["ftime"], rows["fstatus"], censored=cencode), rows


def _test_row(y: Surv, rows: pd.DataFrame, cause: Any, rho: float, n_groups: int) -> tuple[float, float, int]:
    """With a singular covariance cmprsk gives the statistic -1 and the p-value 1, which read as no difference."""

    def warn(problem: str) -> None:
        warnings.warn(f"Gray's test for cause {label(cause)} {problem}.", PysurvtreeWarning, stacklevel=4)

    try:
        test = gray_test(y, rows["group"], cause, rho, strata=rows.get("strata"))
    except NotComparableError:
        warn("is missing, because the groups are never at risk together at its events")
        return np.nan, np.nan, 0
    if test.uncorrected.df < n_groups - 1:
        warn(
            "has fewer degrees of freedom, because some groups are never at risk with the others at its events"
        )
    if test.correction:
        warn(f"has a p-value that is too small. It is {test.p_value:.2g} once corrected: {test.correction}")
    return test.uncorrected.statistic, test.uncorrected.p_value, test.uncorrected.df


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
    """Estimate the cumulative incidence of each cause by group, and compare the groups, as `cmprsk::cuminc` does.

    The curves are those of `cumulative_incidence`, and the tests those of `gray_test` without its correction for
    a group with few expected events. Where that would apply, a warning gives the corrected p-value.

    Parameters
    ----------
    ftime : array-like of shape (n_rows,)
        Each row's time of failure or censoring.
    fstatus : array-like of shape (n_rows,)
        The code of each row's cause of failure, or `cencode` if it was censored.
    group : array-like of shape (n_rows,), optional
        Each row's group. By default all rows form one group, which is named 1.
    strata : array-like of shape (n_rows,), optional
        Strata within which the tests compare the groups. They do not affect the curves.
    rho : float, default 0
        The power of the tests' weight function. A positive value gives early times more weight.
    cencode : label, default 0
        The code in `fstatus` that means censoring. A code that never occurs is an error, except for 0 with
        numbered causes.
    subset : array-like of shape (n_rows,) or list of int, optional
        The rows to use, as in R: true or false for each row, or row numbers that count from 1. Negative
        numbers leave rows out. By default all rows are used.
    na_action : {"na.omit", "na.fail"}, default "na.omit"
        Whether rows with a missing value are left out with a warning, or are an error.
    **others : dict, optional
        No further argument is supported, so any is an error that names it.

    Returns
    -------
    Result
        A field for each group and cause, with a name such as "1 2" for group 1 and cause 2. Each has the
        arrays `time`, `est` and `var`, which list both corners of every step of the curve, with the estimate
        and its variance. With several groups, the field `Tests` is a data frame of Gray's tests. It has a row
        for each cause, and the columns `stat`, `pv` and `df`.

    References
    ----------
    Gray (1988), *Annals of Statistics* 16.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> curves = pst.r.cuminc(pbc["time"], pbc["status"], pbc["sex"])
    >>> list(curves)
    ['m 1', 'f 1', 'm 2', 'f 2', 'Tests']
    >>> curves.Tests.round(3)
        stat     pv  df
    1  0.020  0.888   1
    2  2.533  0.111   1
    """
    refuse_others("cuminc", others, cuminc.__annotations__)
    y, rows = cuminc_rows(ftime, fstatus, group, strata, cencode, subset, na_action)
    result = cumulative_incidence(y, rows.get("group"))
    fields: dict[str, Any] = {
        name: Result(curve) for name, curve in cuminc_curves(result.curves, y.causes).items()
    }
    if len(result.curves) > 1:
        table = [_test_row(y, rows, cause, rho, len(result.curves)) for cause in y.causes]
        fields["Tests"] = Matrix(pd.DataFrame(table, [*map(label, y.causes)], ["stat", "pv", "df"]))
    return Result(fields, "cuminc")


def timepoints(w: Any, times: Any) -> Result:
    """Evaluate the curves of `cuminc` and their variances at given times, as `cmprsk::timepoints` does.

    Parameters
    ----------
    w : Result
        The result of `cuminc`.
    times : float or array-like of shape (n_times,)
        The times. They are sorted, and repeats are dropped.

    Returns
    -------
    Result
        The fields `est` and `var` are data frames of the estimates and their variances, with a row for each
        curve and a column for each time. A value is NaN past the end of its group's follow-up.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> curves = pst.r.cuminc(pbc["time"], pbc["status"], pbc["sex"])
    >>> pst.r.timepoints(curves, [1000, 2000]).est.round(3)
         1000.0  2000.0
    m 1   0.045   0.045
    f 1   0.013   0.045
    m 2   0.182   0.441
    f 2   0.182   0.285
    """
    at, curves = np.unique(read_times(times)), {name: curve for name, curve in w.items() if name != "Tests"}

    def table(field: str) -> Matrix:
        values = [
            np.where(at > curve["time"][-1], np.nan, step_values(curve["time"], curve[field], at, 0.0))
            for curve in curves.values()
        ]
        return Matrix(pd.DataFrame(values, list(curves), at))

    return Result({"est": table("est"), "var": table("var")})
