"""Curves, tests and regression models as the objects of R's survival and cmprsk."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import label
from pysurvtree.data.formula.evaluate import constants
from pysurvtree.data.formula.syntax import Call, Expression, deparse
from pysurvtree.errors import InputError
from pysurvtree.estimator.model import FittedModel
from pysurvtree.nonparametric.cause_curve import CauseCurve
from pysurvtree.nonparametric.chi_square import ChiSquareTest, quadratic_form
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier, SurvivalCurve
from pysurvtree.r.values import Value, call, classed
from pysurvtree.regression.cause_specific_cox import FittedCauseSpecificCox
from pysurvtree.regression.cox import FittedCox
from pysurvtree.regression.exponential_frailty import FittedExponentialFrailty
from pysurvtree.regression.fine_gray import FittedFineGray
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.gamma_frailty import FittedGammaFrailty
from pysurvtree.regression.summary import corrected_p_values


def survfit(result: KaplanMeier) -> Value:
    curves = {None if group is None else f"group={label(group)}": one for group, one in result.curves.items()}
    return survfit_of(curves, result.counts.has_entry, result.conf_level, result.conf_type)


def survfit_of(
    curves: Mapping[Any, SurvivalCurve],
    has_entry: bool,
    level: float = 0.95,
    kind: str = "log",
    with_censoring: bool = True,
) -> Value:
    """The curves are named by their strata, or None. Without the censoring times, the numbers at risk are unknown."""
    parts = [_survfit_columns(curve, level, kind, with_censoring) for curve in curves.values()]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    sizes = Value(np.array([len(part["time"]) for part in parts]), {"names": list(curves)})
    n_rows = np.array([curve.n_rows for curve in curves.values()])
    fields = {
        "n": n_rows,
        # R prints this in place of the largest number at risk.
        **({} if with_censoring else {"n.id": n_rows}),
        **columns,
        **({} if None in curves else {"strata": sizes}),
        "type": "counting" if has_entry else "right",
        "logse": True,
        "conf.int": float(level),
        "conf.type": kind,
        "t0": 0.0,
        "call": call("kaplan_meier"),
    }
    return classed(fields, "survfit")


def _survfit_columns(
    curve: SurvivalCurve, level: float, kind: str, with_censoring: bool
) -> dict[str, Floats]:
    survival, unknown = curve.survival, np.full(len(curve.time), np.nan)
    before = np.append(1.0, survival[:-1])
    with np.errstate(divide="ignore", invalid="ignore"):
        # R keeps the error of the log of survival.
        errors = np.where(survival > 0, curve.std_error / survival, np.inf)
        hazard = np.nan_to_num(1 - survival / before) if curve.borrows else curve.n_event / curve.n_risk
    lower, upper = curve.band(level, kind)
    columns = {
        "time": curve.time,
        "n.risk": curve.n_risk if with_censoring else unknown,
        "n.event": curve.n_event,
        "n.censor": curve.n_censor if with_censoring else unknown,
        "surv": survival,
        "std.err": errors,
        "cumhaz": np.cumsum(hazard),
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
    return {deparse(written): _with_vectors(form) for written, form in learnt} or None


def _with_vectors(part: Expression) -> Any:
    if not isinstance(part, Call):
        return part
    if part.function == "c":
        return np.array(constants(part))
    keywords = tuple((name, _with_vectors(value)) for name, value in part.keywords)
    return Call(part.function, tuple(map(_with_vectors, part.arguments)), keywords)


def _refuse_adjusted_errors(model: FittedRegression) -> None:
    """R computes its tests and limits from a covariance and the normal law, and no covariance gives ours."""
    if model.adjusted_errors:
        raise InputError(
            "R would print wrong p-values and intervals for this model, because it cannot use the adjusted errors. "
            f"{model.adjusted_errors.note.splitlines()[0]} Export model.summary(), which is a table of the right "
            "ones. For predictions, export a data frame of those that Python makes."
        )


def _named_cause(model: FittedRegression) -> dict[str, str]:
    cause = model.settings.get("cause")
    return {} if cause is None else {"cause": label(cause)}


def _coxph(model: FittedRegression, own: dict[str, Any], **facts: Any) -> Value:
    """`own` fills in what not every model has. A test that it lacks is NA, and `facts` are shown in the call."""
    _refuse_adjusted_errors(model)
    facts |= _named_cause(model)
    errors = np.sqrt(np.diag(model.covariance))
    fields = {
        "coefficients": pd.Series(model.coef, model.coef_names),
        "var": model.covariance,
        "loglik": np.array([np.nan, model.log_likelihood]),
        "score": np.nan,
        "wald.test": own.get("wald.test")
        or quadratic_form(model.coef / errors, model.covariance / np.outer(errors, errors), 0.0)[0],
        "n": model.counts.n_rows,
        "nevent": float(model.counts.n_events),
        "method": model.settings.get("ties"),
        "call": call_of(model, **facts),
        "predvars": predvars(model),
        **own,
        **facts,
    }
    if not model.coef_names:
        fields |= {"coefficients": None, "var": None, "loglik": model.log_likelihood}
    kept = {name: value for name, value in fields.items() if value is not None}
    return classed(kept, *["coxph.null"] * (not model.coef_names), "coxph")


def cox(model: FittedCox, rows: object) -> Value:
    own: dict[str, Any] = {
        "loglik": np.array([model.null_log_likelihood, model.log_likelihood]),
        "nevent": float(model.n_events),
    }
    if model.coef_names:
        # R would give a test a p-value of its own, from as many degrees of freedom as there are coefficients.
        is_as_in_r = ~model.tests.index.isin(corrected_p_values(model.tests)) & (
            model.tests["df"] == len(model.coef)
        )
        tests = model.tests["statistic"].where(is_as_in_r)
        own |= {"score": tests["score"], "wald.test": tests.iloc[-1]}
        own |= (
            {"naive.var": model.naive_covariance, "rscore": tests["robust score"]} if model.is_robust else {}
        )
    return _coxph(model, own)


def cause_specific(model: FittedCauseSpecificCox, rows: object) -> dict[str, Value]:
    return {label(cause): cox(own, None) for cause, own in zip(model.causes, model.models, strict=True)}


def gamma_frailty(model: FittedGammaFrailty, rows: object) -> Value:
    fixed = {} if model.settings["theta"] is None else {"theta": model.frailty_variance}
    return _coxph(model, {"theta": model.frailty_variance}, **fixed)


def exponential_frailty(model: FittedExponentialFrailty, rows: object) -> Value:
    return _coxph(model, {"intercept": model.intercept, "theta": model.frailty_variance})


def crr(model: FittedFineGray, rows: object, with_rows: bool = False) -> Value:
    _refuse_adjusted_errors(model)
    if model.schema.strata or model.counts.has_entry:
        if with_rows:
            raise InputError("With strata or entry times, the export is a coxph object, which holds no rows.")
        own = {
            "loglik": np.array([model.null_log_likelihood, model.log_likelihood]),
            "nevent": float(model.n_events),
        }
        return _coxph(model, own | {"naive.var": model.naive_covariance, "method": "breslow"})
    fields, cause = crr_fields(model), _named_cause(model)
    if not ((fields["bfitj"] >= np.finfo(float).tiny) & (fields["bfitj"] <= 1 / np.finfo(float).tiny)).all():
        raise InputError(
            "cmprsk predicts from the hazard at predictors of zero, which here is too far from the data for R's "
            "numbers. Centre the predictors, as in I(year - 2000), and fit again. Or export model.summary()."
        )
    # cmprsk's print omits the call, but shows the attributes of the coefficients.
    fields |= {"coef": Value(fields["coef"], cause), "call": call_of(model, **cause)}
    fields |= {"predvars": terms} if (terms := predvars(model)) else {}
    if with_rows and model.score_by_time is None:
        raise InputError(
            "This model was saved without its rows, so it has no residuals to export. Leave out rows=True."
        )
    # A residual is the predictors of the row that failed at that time, less a smooth mean.
    return classed({name: value for name, value in fields.items() if with_rows or name != "res"}, "crr")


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
