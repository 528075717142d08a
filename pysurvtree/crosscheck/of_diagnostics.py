"""Audits of what a regression computes from its rows: residuals, tests of its terms, and limits of predictions."""

from typing import Any

import numpy as np
from scipy import stats

from pysurvtree.arrays import Floats
from pysurvtree.crosscheck.model_audit import ModelAudit
from pysurvtree.errors import InputError
from pysurvtree.r.code import literal
from pysurvtree.regression.comparison import anova

# The reference functions hold rows x event times.
MOST_CELLS = 5_000_000
_MOST_TERMS_REFITTED = 20
TOO_MANY_CELLS = f"The reference takes up to {MOST_CELLS:,} rows times event times."


def _moments(residuals: Any, time: Floats) -> Floats:
    columns = np.asarray(residuals).reshape(len(time), -1)
    return np.append(np.linalg.norm(columns, axis=0), stats.rankdata(time) @ columns / len(time))


def check_residuals(audit: ModelAudit, kinds: tuple[str, ...], fit: str = "fit") -> None:
    """By two sums of each column, so that no row's residual enters the script."""
    script, time = audit.script, audit.data.dataset.rows.y.time[audit.data.is_usable]
    script.section("Residuals")
    for kind in kinds if len(audit.model.coef) else {"martingale", "deviance"}.intersection(kinds):
        ours = audit.estimator.residuals(kind)
        if kind == "schoenfeld":
            reference = f"moments(residuals({fit}, 'schoenfeld', weighted = FALSE), d$time[d$event][order(d$s[d$event], d$time[d$event])])"
            found = _moments(ours, ours.index.to_numpy())
        else:
            reference, found = f"moments(residuals({fit}, {literal(kind)}), d$time)", _moments(ours, time)
        script.check(
            f"Sums of the {kind} residuals",
            found,
            reference,
            scale=f"pmax(rep(head({reference}, {len(found) // 2}), 2), 1e-3)",
        )


def check_proportionality(audit: ModelAudit, ties: str, columns: str = "x") -> None:
    """R's fit must have the model's own terms, with these columns."""
    script, what = audit.script, "The test of proportional hazards"
    script.section("Proportional hazards")
    try:
        table = audit.estimator.test_proportionality().table
    except InputError as error:
        script.leave_out(what, str(error))
        return
    if table["df"].iloc[-1] < len(audit.model.coef):
        script.leave_out(what, "The data cannot show every term's trend, and R's test then fails.")
        return
    script.code("tested <- fit")
    script.refit("cox.zph(tested)")
    is_robust = "robust_statistic" in table
    script.check("Statistics", table["statistic"].to_numpy(), "fit$table[, 1]", scale="1")
    in_r = table["uncorrected_p_value" if is_robust else "p_value"].to_numpy()
    script.check("R's p-values" if is_robust else "P-values", in_r, "fit$table[, 3]", scale="1")
    if is_robust and (audit.n_cells * len(audit.model.coef) > MOST_CELLS or audit.model.name != "CoxModel"):
        script.leave_out(
            "The robust test of proportional hazards", f"{TOO_MANY_CELLS} It also takes no frailty."
        )
    elif is_robust:
        reference = f"own_robust_trends(tested, fit, d, {columns}, attr(x, 'assign'), {literal(ties)})"
        script.check("Robust statistics", table["robust_statistic"].to_numpy(), reference, scale="1")


def check_terms(audit: ModelAudit, coef: str, covariance: str) -> None:
    model = audit.model
    if model.adjusted_errors:
        audit.script.leave_out(
            "The tests of whole terms", "They follow from the adjusted errors, which are checked."
        )
    elif len(model.coef) == len(model.design.names) > 0:
        reference = f"wald_by_term({coef}, {covariance}, attr(x, 'assign'))"
        audit.script.check(
            "Wald statistics of the terms",
            audit.estimator.test_terms()["statistic"].to_numpy(),
            reference,
            scale="1",
        )


def check_anova(audit: ModelAudit, ties: str) -> None:
    """Of a Cox model, whose terms are added one by one."""
    script, n_terms = audit.script, len(audit.model.design.terms)
    if not 1 <= n_terms <= _MOST_TERMS_REFITTED:
        if n_terms:
            script.leave_out("anova", f"It is checked for up to {_MOST_TERMS_REFITTED} terms.")
        return
    script.section("Terms in their order")
    table = anova(audit.estimator)
    for number, (name, row) in enumerate(table.iloc[1:].iterrows(), 1):
        script.prepare("The first terms", f"d$first <- x[, attr(x, 'assign') <= {number}, drop = FALSE]")
        script.refit(audit.references.cox(f"first{audit.offset}", "d", ties, audit.cox_options))
        script.check(f"Log-likelihood up to {name}", row["log_likelihood"], "fit$loglik[2]")
        if row["test"] == "Wald" and not audit.model.adjusted_errors and np.isfinite(row["p_value"]):
            reference = (
                "tail(wald_by_term(coef(fit), fit$var, head(attr(x, 'assign'), length(coef(fit)))), 1)"
            )
            script.check(f"Wald statistic of adding {name}", row["statistic"], reference, scale="1")


def check_survival_errors(audit: ModelAudit, ties: str) -> None:
    """As errors of the cumulative hazard, on which the limits rest."""
    is_robust = audit.estimator.model_.is_robust
    if audit.estimator.model_.first_baseline and not is_robust:
        audit.script.leave_out(
            "The limits of predictions", "survfit has none for the first of recurrent events."
        )
        return
    if is_robust and audit.n_cells > MOST_CELLS:
        audit.script.leave_out("The robust limits of predictions", TOO_MANY_CELLS)
        return

    def errors(X: Any, times: Floats, **strata: Any) -> Any:
        table = audit.estimator.predict_table(X, times, **strata)
        return (
            (table["std_error"] / table["estimate"].where(table["estimate"] > 1e-300))
            .to_numpy()
            .reshape(len(X), -1)
        )

    own = f"own_hazard_error(fit, d, x, {{row}}, at, {literal(ties)})"
    audit.predictions(
        "Error of the log of survival",
        errors,
        own if is_robust else "hazard_error(fit, d, {row}, at)",
        may_be_unknown=True,
    )
