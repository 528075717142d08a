"""Curves, tests and regression models as the objects of R's survival and cmprsk."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data.columns import label
from pysurvtree.data.formula.syntax import Call
from pysurvtree.nonparametric.chi_square import ChiSquareTest, quadratic_form
from pysurvtree.nonparametric.incidence import CauseCurve
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier
from pysurvtree.r.values import Value, call, classed
from pysurvtree.regression.base import Regression
from pysurvtree.regression.fine_gray import FineGray


def survfit(result: KaplanMeier) -> Value:
    table, curves = result.to_frame(), list(result.curves.values())
    with np.errstate(divide="ignore", invalid="ignore"):
        # R keeps the error of the log of survival.
        errors = np.where(table["survival"] > 0, table["std_error"] / table["survival"], np.inf)
    sizes = pd.Series(
        [len(curve.time) for curve in curves], [f"group={label(group)}" for group in result.curves]
    )
    fields = {
        "n": np.array([curve.n_rows for curve in curves]),
        **{
            name.replace("_", "."): table[name].to_numpy()
            for name in ("time", "n_risk", "n_event", "n_censor")
        },
        "surv": table["survival"].to_numpy(),
        "std.err": errors,
        "cumhaz": np.concatenate([np.cumsum(curve.n_event / curve.n_risk) for curve in curves]),
        **({"strata": Value(sizes.to_numpy(), {"names": list(sizes.index)})} if result.groups else {}),
        "type": "counting" if result.counts.has_entry else "right",
        "logse": True,
        "conf.int": float(result.conf_level),
        "conf.type": result.conf_type,
        "lower": table["lower"].to_numpy(),
        "upper": table["upper"].to_numpy(),
        "t0": 0.0,
        "call": call("kaplan_meier"),
    }
    return classed(fields, "survfit")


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
        "method": test.method,
        "data.name": str(test.counts).splitlines()[0].removeprefix("Data: "),
        "table": test.table.reset_index(),
    }
    return classed(fields, "htest")


def call_of(model: Any, **facts: Any) -> Call:
    """What R prints as the call. The formula is text, so that R never evaluates it."""
    formula = model.schema_.formula
    return call(type(model).__name__, *([formula.text] if formula else []), **facts)


def coxph(model: Regression) -> Value:
    """Tests that a frailty model does not have are NA."""
    results = vars(model)
    tests = results["tests_"]["statistic"] if "tests_" in results else pd.Series(dtype=float)
    frailty = {"theta": results["frailty_variance_"]} if "frailty_variance_" in results else {}
    errors = np.sqrt(np.diag(model.covariance_))
    fields = {
        "coefficients": pd.Series(model.coef_, model.coef_names_),
        "var": model.covariance_,
        "loglik": np.array([results.get("null_log_likelihood_", np.nan), results["log_likelihood_"]]),
        "score": tests.get("score", np.nan),
        "wald.test": tests.iloc[-1]
        if len(tests)
        else quadratic_form(model.coef_ / errors, model.covariance_ / np.outer(errors, errors), 0.0)[0],
        "n": model.counts_.n_rows,
        "nevent": float(results.get("n_events_", model.counts_.n_events)),
        "method": results.get("ties"),
        "call": call_of(model, **frailty),
        "intercept": results.get("intercept_"),
        **frailty,
    }
    if results.get("is_robust_") and model.coef_names_:
        fields |= {"naive.var": results["naive_covariance_"], "rscore": tests["robust score"]}
    if not model.coef_names_:
        fields |= {"coefficients": None, "var": None, "loglik": results["log_likelihood_"]}
    kept = {name: value for name, value in fields.items() if value is not None}
    return classed(kept, *["coxph.null"] * (not model.coef_names_), "coxph")


def crr_fields(model: FineGray) -> dict[str, Any]:
    # The columns whose factor is 1 at every time come first, and are crr's cov1.
    n_fixed = int(np.cumprod((model.factors_ == 1).all(axis=0)).sum())
    return {
        "coef": pd.Series(model.coef_, model.coef_names_),
        "loglik": model.log_likelihood_,
        "score": model.score_by_time_.sum(axis=0),
        "inf": np.linalg.inv(model.naive_covariance_),
        "var": model.covariance_,
        "res": model.score_by_time_,
        "uftime": model.baseline_.time,
        "bfitj": np.diff(model.baseline_hazard()["cumulative_hazard"], prepend=0.0),
        "tfs": model.factors_[:, n_fixed:] if model.time_varying else np.zeros((1, 1)),
        "converged": True,
        "call": call_of(model),
        "n": model.counts_.n_rows,
        "n.missing": float(model.counts_.left_out.get("with missing predictors", 0)),
        "loglik.null": model.null_log_likelihood_,
        "invinf": model.naive_covariance_,
    }
