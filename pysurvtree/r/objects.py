"""Curves and tests as the objects of R's survival and cmprsk, and the fields that models share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import label
from pysurvtree.data.formula.evaluate import constants
from pysurvtree.data.formula.syntax import Call, Expression, deparse
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.estimator.model import FittedModel
from pysurvtree.nonparametric.cause_curve import CauseCurve
from pysurvtree.nonparametric.chi_square import ChiSquareTest
from pysurvtree.nonparametric.cluster_variance import robust_variance
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier, SurvivalCurve
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.steps import step_values
from pysurvtree.r.values import Environment, Value, call, classed
from pysurvtree.regression.fine_gray import FittedFineGray


def survfit(result: KaplanMeier) -> Value:
    curves = {None if group is None else f"group={label(group)}": one for group, one in result.curves.items()}
    fit = survfit_of(curves, result.counts, result.conf_level, result.conf_type)
    errors = np.concatenate(
        [_hazard_errors(result.curves[group], rows) for group, rows in result.rows.items()]
    )
    return replace(fit, data=fit.data | {"std.chaz": errors, "call": _call_with_test(result)})


def _hazard_errors(curve: SurvivalCurve, rows: Observations) -> Floats:
    """Of Nelson and Aalen's estimate."""
    table = RiskTable(rows)
    variance = (
        robust_variance(rows, table, 1 / table.at_risk)
        if rows.needs_robust_errors
        else np.cumsum(table.events / table.at_risk**2)
    )
    return step_values(table.time, np.sqrt(variance), curve.time, 0.0)


def _call_for_survminer(outcome: Call, group: Any) -> Call:
    """survminer needs a formula and data, and evaluates the formula for `pval = TRUE`.

    This one names no variable, so neither the user's data nor the workspace can stand in for the curves' rows.
    """
    return call("kaplan_meier", formula=call("~", outcome, group), data=call("data.frame"))


def _call_with_test(result: KaplanMeier) -> Call:
    """The rows of the test are read off the curves, so they reveal no more."""
    counts = result.counts
    if counts.n_clusters or counts.is_weighted or counts.has_entry or not result.groups:
        return _call_without_test("For a test, use logrank_test.")
    blocks = [
        np.repeat(np.broadcast_arrays(curve.time, status, number), copies.astype(int), axis=1)
        for number, curve in enumerate(result.curves.values())
        for status, copies in enumerate((curve.n_censor, curve.n_event))
    ]
    columns = np.hstack(blocks).T
    outcome = classed(columns[:, :2], "Surv", dimnames=(None, ["time", "status"]), type="right")
    rows = Environment({"outcome": outcome, "group": columns[:, 2]})
    return _call_for_survminer(call("get", "outcome", rows), call("get", "group", rows))


def _call_without_test(advice: str) -> Call:
    return _call_for_survminer(call("stop", advice), call("c", "group"))


def survfit_of(
    curves: Mapping[Any, SurvivalCurve],
    counts: Counts,
    level: float = 0.95,
    kind: str = "log",
    with_censoring: bool = True,
) -> Value:
    """The curves are named by their strata, or None. Without the censoring times, the numbers at risk are unknown."""
    is_robust = bool(counts.n_clusters or counts.has_sampling_weights)
    parts = [_survfit_columns(curve, level, kind, with_censoring, is_robust) for curve in curves.values()]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    sizes = Value(np.array([len(part["time"]) for part in parts]), {"names": list(curves)})
    n_rows = np.array([curve.n_rows for curve in curves.values()])
    fields = {
        "n": n_rows,
        # R prints this in place of the largest number at risk.
        **({} if with_censoring else {"n.id": n_rows}),
        **columns,
        **({} if None in curves else {"strata": sizes}),
        "type": "counting" if counts.has_entry else "right",
        "logse": not is_robust,
        "conf.int": float(level),
        "conf.type": kind,
        "t0": 0.0,
        "call": _call_without_test("A leaf has no test."),
    }
    return classed(fields, "survfit")


def _survfit_columns(
    curve: SurvivalCurve, level: float, kind: str, with_censoring: bool, is_robust: bool
) -> dict[str, Floats]:
    survival, unknown = curve.survival, np.full(len(curve.time), np.nan)
    before = np.append(1.0, survival[:-1])
    with np.errstate(divide="ignore", invalid="ignore"):
        # R keeps the error of the log of survival, unless it is robust.
        errors = np.where(survival > 0, curve.std_error / survival, np.inf)
        hazard = np.nan_to_num(1 - survival / before) if curve.borrows else curve.n_event / curve.n_risk
    lower, upper = curve.band(level, kind)
    columns = {
        "time": curve.time,
        "n.risk": curve.n_risk if with_censoring else unknown,
        "n.event": curve.n_event,
        "n.censor": curve.n_censor if with_censoring else unknown,
        "surv": survival,
        "std.err": curve.std_error if is_robust else errors,
        "cumhaz": np.cumsum(hazard),
        # A robust error would need the curve's rows.
        "std.chaz": unknown if is_robust or curve.borrows else np.sqrt(np.cumsum(hazard / curve.n_risk)),
        "lower": lower,
        "upper": upper,
    }
    kept = (survival != before) | (curve.n_event > 0) | (curve.time == curve.time[-1]) | with_censoring
    return {name: values[kept] for name, values in columns.items()}


def cuminc_curves(curves: dict[Any, CauseCurve], causes: tuple[Any, ...]) -> dict[str, dict[str, Any]]:
    """Named by group and cause. Each lists both corners of every step."""
    named = {}
    for index, cause in enumerate(causes):
        for group, curve in curves.items():
            steps = curve.n_event[index] > 0
            named[f"{1 if group is None else label(group)} {label(cause)}"] = {
                "time": np.concatenate([[0.0], np.repeat(curve.time[steps], 2), [curve.last_time]]),
                "est": np.repeat(np.append(0.0, curve.estimate[index, steps]), 2),
                "var": np.repeat(np.append(0.0, curve.variance[index, steps]), 2),
            }
    return named


def htest(test: ChiSquareTest) -> Value:
    fields = {
        "statistic": pd.Series({"X-squared": test.statistic}),
        "parameter": pd.Series({"df": test.df}),
        "p.value": test.p_value,
        "method": f"{test.method}, corrected: {test.correction}" if test.correction else test.method,
        "data.name": str(test.counts).splitlines()[0].removeprefix("Data: "),
        "table": test.table.reset_index(),
    }
    return classed(fields, "htest")


def call_of(model: FittedModel, **facts: Any) -> Call:
    """What R prints as the call. The formula is text, so that R never evaluates it."""
    formula = model.schema.formula
    return call(model.name, *([formula.text] if formula else []), **facts)


def predvars(model: FittedModel) -> dict[str, Any] | None:
    """The terms that learnt from the data, as the calls that give their columns for new rows."""
    learnt = model.schema.formula.learnt if model.schema.formula else ()
    return {deparse(written): with_vectors(form) for written, form in learnt} or None


def with_vectors(part: Expression) -> Any:
    if not isinstance(part, Call):
        return part
    if part.function == "c":
        return np.array(constants(part))
    keywords = tuple((name, with_vectors(value)) for name, value in part.keywords)
    return Call(part.function, tuple(map(with_vectors, part.arguments)), keywords)


def crr_fields(model: FittedFineGray) -> dict[str, Any]:
    # The columns whose factor is 1 at every time come first, and are crr's cov1.
    n_fixed = int(np.cumprod((model.factors == 1).all(axis=0)).sum())
    return {
        "coef": pd.Series(model.coef, model.coef_names),
        "loglik": model.log_likelihood,
        "score": model.score,
        "inf": np.linalg.inv(model.naive_covariance),
        "var": model.covariance,
        "res": model.score_by_time,
        "uftime": model.baseline.time,
        "bfitj": model.baseline_jumps(),
        "tfs": model.factors[:, n_fixed:] if model.varies_in_time else np.zeros((1, 1)),
        "converged": True,
        "call": call_of(model),
        "n": model.counts.n_rows,
        "n.missing": float(model.counts.left_out.get("with missing predictors", 0)),
        "loglik.null": model.null_log_likelihood,
        "invinf": model.naive_covariance,
    }
