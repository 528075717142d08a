"""Regression models as `coxph` objects of R's survival, and `crr` objects of cmprsk."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data.columns import label
from pysurvtree.data.formula.syntax import Symbol, deparse
from pysurvtree.errors import InputError
from pysurvtree.nonparametric.chi_square import quadratic_form
from pysurvtree.r import variables
from pysurvtree.r.cox_rows import CoxRows
from pysurvtree.r.model_terms import ModelTerms, in_order_of_r
from pysurvtree.r.objects import call_of, crr_fields, predvars
from pysurvtree.r.values import Value, call, classed
from pysurvtree.regression.cause_specific_cox import FittedCauseSpecificCox
from pysurvtree.regression.cox import FittedCox
from pysurvtree.regression.exponential_frailty import FittedExponentialFrailty
from pysurvtree.regression.fine_gray import FittedFineGray
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.gamma_frailty import FittedGammaFrailty
from pysurvtree.regression.problem import KeptRows, RegressionRows
from pysurvtree.regression.summary import corrected_p_values

_NEEDS_ROWS = "This needs the rows of the fit. Export the model with rows=True."
_WEIGHTED_ANOVA = "R's anova of one model ignores case weights. Give it two models, or use anova in Python."
_FRAILTY_RISK = "riskRegression ignores the strata and offsets of a frailty model. Predict in Python."
_NOT_COX = "This would treat {} as a Cox model, which it is not. Compute it in Python."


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


def _estimates(
    model: FittedRegression, terms: ModelTerms, own: dict[str, Any], **facts: Any
) -> dict[str, Any]:
    """`own` fills in what not every model has. A test that it lacks is NA, and `facts` are shown in the call."""
    errors, formula = np.sqrt(np.diag(model.covariance)), model.schema.formula
    fields = {
        "coefficients": pd.Series(model.coef, terms.column_names),
        "var": model.covariance,
        "loglik": np.array([np.nan, model.log_likelihood]),
        "score": np.nan,
        "wald.test": own.get("wald.test")
        or quadratic_form(model.coef / errors, model.covariance / np.outer(errors, errors), 0.0)[0],
        "n": model.counts.n_rows,
        "nevent": float(model.counts.n_events),
        "method": model.settings.get("ties"),
        # The formula is text, and the call names no data, so R can neither fit it again nor seek them.
        "call": call(model.name, formula=formula.text if formula else deparse(terms.formula), **facts),
        "predvars": predvars(model),
        **own,
    }
    if not model.coef_names:
        fields |= {"coefficients": None, "var": None, "loglik": model.log_likelihood}
    return fields


def _left_out(model: FittedRegression, places: Any = None) -> Value | None:
    """The rows' numbers, or as many NA."""
    if not (count := sum(model.counts.left_out.values())):
        return None
    if places is None:
        return classed(np.ma.array(np.zeros(count, np.int32), mask=True), "omit")
    return classed(np.setdiff1d(np.arange(model.counts.n_rows + count), places) + 1, "omit")


def _coxph(fields: dict[str, Any]) -> Value:
    kept = {name: value for name, value in fields.items() if value is not None}
    special = ["coxph.penal"] if "frail" in kept else [] if "coefficients" in kept else ["coxph.null"]
    return classed(kept, *special, "coxph")


def _without_rows(model: FittedRegression, own: dict[str, Any], rows: CoxRows | None, **facts: Any) -> Value:
    """Only what sums over the rows is taken from them."""
    terms, facts = ModelTerms(model, None), facts | _named_cause(model)
    is_cox = isinstance(model, FittedCox | FittedGammaFrailty)
    refusal = _NEEDS_ROWS if is_cox else _NOT_COX.format(model.name)
    guards = {"without.rows": refusal, "lacks.means": is_cox and not rows}
    means = rows.means if rows else np.zeros(len(model.coef))
    return _coxph(
        _estimates(model, terms, own, **facts)
        | facts
        | terms.fields(guards, {})
        | {
            "means": pd.Series(means, terms.column_names),
            "concordance": rows.concordance if rows else pd.Series(np.nan, ["concordance", "std"]),
            "na.action": _left_out(model),
            # R returns these two as they are, and calls nothing that could stop it.
            "linear.predictors": refusal,
            "residuals": refusal,
        }
    )


def _with_rows(rows: CoxRows, own: dict[str, Any], **facts: Any) -> Value:
    model, data, formula = rows.model, rows.kept.data, rows.model.schema.formula
    is_penalised = bool(own.get("theta"))
    terms, facts = ModelTerms(model, data, is_penalised), facts | _named_cause(model)
    roles: dict[str, Any] = {}
    if data.rows.is_weighted:
        name = formula.weights if formula else None
        roles["weights"] = Symbol(name) if name else variables.role_column(model, "weights")
    if data.rows.is_clustered and not rows.peak:
        roles["cluster"] = variables.cluster(model)
    # anova refits without the weights. Unless the matrix and the frame are kept, it asks `model_variable.R` for them.
    stops_anova = (rows.rows.weight != 1).any() and not rows.is_robust and len(terms.sizes) > 1
    refusals = {"anova": _WEIGHTED_ANOVA} if stops_anova else {}
    refusals |= {"predictRisk": _FRAILTY_RISK} if is_penalised and (terms.strata or terms.offsets) else {}
    guards: dict[str, Any] = {"lacks.means": False, "refusals": refusals or None}
    guards |= {"columns": tuple(one.column for one in terms.variables)} if stops_anova else {}
    fields = _estimates(model, terms, own, **facts, **roles) | facts
    fields |= terms.fields(guards, {roles["weights"].name: rows.rows.weight} if stops_anova else {})
    fields |= rows.fields(terms, fields) | rows.on_scale_of_weights(fields)
    fields |= rows.penalised_fields(terms) if is_penalised else {}
    fields |= {"model": None} if stops_anova else {}
    # survival's methods for a frailty go wrong with a kept matrix. The strata are kept only beside it.
    fields |= {"x": None, "strata": None} if stops_anova or is_penalised else {}
    return _coxph(
        fields
        | {
            "means": pd.Series(rows.means, terms.column_names) if model.coef_names or is_penalised else None,
            "concordance": rows.concordance,
            "na.action": _left_out(model, rows.kept.places),
        }
    )


def _cox_like(
    model: FittedCox | FittedGammaFrailty,
    kept: KeptRows | None,
    with_rows: bool,
    own: dict[str, Any],
    **facts: Any,
) -> Value:
    _refuse_adjusted_errors(model)
    rows = CoxRows(model, kept) if isinstance(kept, RegressionRows) else None
    if not with_rows:
        return _without_rows(model, own, rows, **facts)
    if rows is None:
        raise InputError(
            "This model was saved without its rows, so they cannot be exported. Save it with rows=True."
        )
    if rows.peak:
        own = own | {"loglik": np.array([rows.loglik(rows.problem.offset), model.log_likelihood])}
    return _with_rows(rows, own, **facts)


def cox(model: FittedCox, kept: KeptRows | None, with_rows: bool = False) -> Value:
    model = in_order_of_r(model) if model.schema.strata else model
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
    return _cox_like(model, kept, with_rows, own)


def cause_specific(
    model: FittedCauseSpecificCox, kept: KeptRows | None, with_rows: bool = False
) -> dict[str, Value]:
    return {
        label(cause): cox(own, kept, with_rows) for cause, own in zip(model.causes, model.models, strict=True)
    }


def gamma_frailty(model: FittedGammaFrailty, kept: KeptRows | None, with_rows: bool = False) -> Value:
    own: dict[str, Any] = {"theta": model.frailty_variance}
    fixed = {} if model.settings["theta"] is None else own.copy()
    if not with_rows:
        # anova compares only models of one method. It would not count an estimated variance as a parameter.
        own["method"] = (
            f"{model.settings['ties']}, integrated over a frailty of {'fixed' if fixed else 'estimated'} variance"
        )
    return _cox_like(in_order_of_r(model), kept, with_rows, own, **fixed)


def exponential_frailty(model: FittedExponentialFrailty, kept: object) -> Value:
    _refuse_adjusted_errors(model)
    model = in_order_of_r(model) if model.schema.strata else model
    return _without_rows(
        model, {"intercept": model.intercept, "theta": model.frailty_variance, "method": "exponential"}, None
    )


def crr(model: FittedFineGray, rows: object, with_rows: bool = False) -> Value:
    _refuse_adjusted_errors(model)
    if model.schema.strata or model.counts.has_entry:
        if with_rows:
            raise InputError("With strata or entry times, the export is a coxph object, which holds no rows.")
        model = in_order_of_r(model) if model.schema.strata else model
        own: dict[str, Any] = {
            "loglik": np.array([model.null_log_likelihood, model.log_likelihood]),
            "nevent": float(model.n_events),
        }
        # anova refuses a model that has a robust score test, and this likelihood has no valid ratio test.
        own |= {"naive.var": model.naive_covariance, "rscore": np.nan, "method": "breslow"}
        return _without_rows(model, own, None)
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
