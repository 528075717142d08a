"""Audits of the regression models."""

from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.crosscheck import of_diagnostics
from pysurvtree.crosscheck.inputs import ModelData
from pysurvtree.crosscheck.model_audit import MOST_CLUSTERS_IN_FULL, TOO_MANY_FRAILTIES, ModelAudit
from pysurvtree.crosscheck.script import Script
from pysurvtree.data.columns import label
from pysurvtree.estimator.base import holding
from pysurvtree.nonparametric.effective_clusters import ENOUGH_FOR_LIMITS, effective_clusters
from pysurvtree.r.code import literal
from pysurvtree.regression.cause_specific_cox import CauseSpecificCox
from pysurvtree.regression.cox import CoxModel
from pysurvtree.regression.exponential_frailty import ExponentialFrailty
from pysurvtree.regression.fine_gray import FineGray
from pysurvtree.regression.gamma_frailty import GammaFrailtyCox


def audit_cox(script: Script, estimator: CoxModel, data: ModelData) -> None:
    _check_cox(script, estimator, data)
    if len(estimator.model_.causes) > 1:
        script.leave_out(
            "cause_specific_incidence", "It combines several fits. CauseSpecificCox has its audit."
        )


def audit_cause_specific(script: Script, estimator: CauseSpecificCox, data: ModelData) -> None:
    script.code("causes <- list()")
    for number, (cause, model) in enumerate(estimator.models_.items(), 1):
        script.heading = f"Cause {label(cause)}: "
        audit = _check_cox(script, model, data)
        script.code(f"causes[[{number}]] <- list(fit = cox_fit, d = d)")
    script.heading, chosen = "", estimator.model_.settings
    if not audit.has_own_rows:
        return
    if audit.n_cells > of_diagnostics.MOST_CELLS:
        script.leave_out(
            "The incidence and its limits", f"{of_diagnostics.TOO_MANY_CELLS} Each cause's hazard is checked."
        )
        return
    whole = holding(estimator, estimator.model_, audit.estimator.rows_)
    options = ", ".join(map(literal, (chosen["ties"], chosen["product_limit"], model.model_.is_robust)))
    reference = f"own_cause_specific(causes, x, {{row}}, at, {options})"

    def errors(X: Any, times: Floats, **strata: Any) -> Floats:
        return whole.predict_table(X, times, **strata)["std_error"].to_numpy().reshape(len(X), -1, len(times))

    audit.predictions("Incidence", whole.predict_cif, f"{reference}$incidence")
    audit.predictions("Error of the incidence", errors, f"{reference}$error", may_be_unknown=True)


def _check_cox(script: Script, estimator: CoxModel, data: ModelData) -> ModelAudit:
    """Leaves R's fit in `cox_fit`."""
    model, audit = estimator.model_, ModelAudit(script, estimator, data, "iterative")
    ties, is_robust = model.settings["ties"], model.is_robust and bool(model.coef_names)
    options = audit.cox_options
    script.refit(audit.references.cox(audit.terms, "d", ties, options))
    influence = 'rowsum(as.matrix(residuals(fit, "dfbeta", weighted = TRUE)), d$id)'
    adjusted = f"own_adjusted_errors(d, x, d$event - fit$residuals, {influence}, fit$naive.var, blocks_of(d))"
    audit.coefficients("coef(fit)", "fit$var", adjusted)
    if is_robust:
        audit.covariance("Naive covariance", model.naive_covariance, "fit$naive.var")
    audit.likelihoods("range(fit$loglik)")
    audit.aic("max(fit$loglik)", "length(coef(fit))")
    of_diagnostics.check_terms(audit, "coef(fit)", "fit$var")
    fields = {"likelihood ratio": "2 * diff(fit$loglik)", "score": "fit$score", "robust score": "fit$rscore"}
    if audit.offset:
        at_zero = audit.references.cox(audit.terms, "d", ties, "iter.max = 0, robust = FALSE, x = TRUE")
        fields["robust score"] = f"own_robust_score({at_zero}, d)"
    # R's tests drop a column whose variance is tiny beside another's. They do not depend on the units.
    variances = np.diag(model.naive_covariance)
    is_lopsided = bool(model.coef_names) and variances.max() > 1e10 * variances.min()
    if is_lopsided:
        script.refit(audit.references.cox(f"scale(x){audit.offset}", "d", ties, options))
    for test in model.tests.index:
        if test in fields:
            audit.test(test, fields[test])
        else:
            audit.test(test, "fit$wald.test", "own_singular_wald(coef(fit), fit$var, fit$naive.var)")
    if is_lopsided or audit.main_effects != audit.terms:
        script.refit(audit.references.cox(audit.main_effects, "d", ties, options))
    audit.baseline("baseline_of(fit, d)")
    script.code("cox_fit <- fit")
    audit.predictions(
        "Cumulative hazard", estimator.predict_cumulative_hazard, "predicted_hazard(fit, d, {row}, at)"
    )
    if audit.has_own_rows:
        if len(model.causes) == 1:
            of_diagnostics.check_survival_errors(audit, ties)
        of_diagnostics.check_residuals(audit, ("martingale", "deviance", "score", "dfbeta", "schoenfeld"))
        if is_lopsided:
            script.refit(audit.references.cox(audit.term_matrices("scale(x)"), "d", ties, options))
        if model.coef_names:
            of_diagnostics.check_proportionality(audit, ties, "scale(x)" if is_lopsided else "x")
        of_diagnostics.check_anova(audit, ties)
    if model.first_baseline and len(model.causes) == 1:
        script.prepare("Keeping R's estimates", "estimated <- modifyList(cox_fit, list(theta = 0))")
        audit.survival_at_fixed_effects(ties)
    return audit


def audit_gamma_frailty(script: Script, estimator: GammaFrailtyCox, data: ModelData) -> None:
    model, audit = estimator.model_, ModelAudit(script, estimator, data, "gamma frailty")
    ties, theta = model.settings["ties"], model.settings["theta"]
    rows, n_clusters = data.dataset.rows, len(model.frailties)

    def call(theta: str, sparse: bool) -> str:
        if audit.references.frailty_is_faulty(ties):
            return f"own_gamma_frailty(d, x, {literal(ties)}, {theta})"
        formula = f"{data.inputs.outcome} ~ {audit.main_effects}{data.inputs.strata_term}"
        return (
            f"converged_frailty({formula}, d, {literal(ties)}, theta = {theta}, sparse = {literal(sparse)})"
        )

    # R's sparse fit can fail with few clusters, and its variance is faulty with weights. The full fit then stands in.
    by_sparse = effective_clusters(rows) >= ENOUGH_FOR_LIMITS and not rows.is_weighted
    can_in_full = n_clusters <= MOST_CLUSTERS_IN_FULL
    script.refit(call(literal(theta), by_sparse or not can_in_full))
    script.check("Frailty variance", model.frailty_variance, "fit$theta", scale="1")
    script.check("Integrated log-likelihood", model.log_likelihood, "fit$integrated")
    audit.aic("fit$integrated", "ncol(x)" + " + 1" * (theta is None))
    # R numbers the clusters as they appear.
    used = np.unique(rows.cluster[data.is_usable])
    order = (
        np.argsort(np.unique(rows.cluster, return_index=True)[1][used])
        if len(used) == n_clusters
        else slice(None)
    )
    ours, frailties = model.frailties[order], "exp(log_frailties(fit, d))"
    if estimator.rows_ is None:  # a file without rows does not say whose they are
        ours, frailties = np.sort(ours), f"sort({frailties})"
    script.check("Frailties", ours, frailties, individual="TRUE")
    own = f"seq_len({len(model.coef)})"
    block = f"fit$var[{own}, {own}, drop = FALSE]"
    covariances = {"sparse": block} if by_sparse else {}

    # R's sparse fit has no inverse information for the frailties, so their robust errors take a fit of their own.
    in_full = call("estimated$theta", False)
    adjusted = (
        f"own_gamma_frailty_errors({in_full}, d, x, {literal(ties)}, {literal(theta is None)})" * can_in_full
    )

    def check_covariances() -> None:
        for variance, reference in covariances.items():
            if variance == model.variance_used:
                audit.coefficients(f"coef(fit)[{own}]", reference, adjusted)
            else:
                ours = {"exact": model.exact_covariance, "sparse": model.sparse_covariance}[variance]
                audit.covariance(f"The {variance} covariance", ours, reference)

    script.prepare("Keeping R's estimates", "estimated <- fit")
    check_covariances()
    if can_in_full:
        if by_sparse:
            script.refit(in_full)
        covariances = {"exact": block} | (
            {} if by_sparse else {"sparse": f"own_sparse_variance(fit, {len(model.coef)})"}
        )
        check_covariances()
    else:
        if model.variance_used in covariances:
            script.leave_out("The exact covariance", TOO_MANY_FRAILTIES)
        else:
            script.check("Coefficients", model.coef, f"coef(fit)[{own}]")
            script.cannot_run("Covariance", TOO_MANY_FRAILTIES)
    script.refit(f"held_fixed(estimated, x, d, {literal(ties)})")
    audit.baseline("baseline_of(fit, d)")
    audit.survival_at_fixed_effects(ties)
    if audit.has_own_rows and model.coef_names:
        script.prepare(
            "The frailties as an offset",
            "d$known <- shift_of(d) + log_frailties(estimated, d)[as.integer(factor(d$id))]",
        )
        held = (
            "init = coef(estimated)[seq_len(ncol(x))], iter.max = 0, robust = FALSE, model = TRUE, x = TRUE"
        )
        script.refit(
            audit.references.cox(
                f"{audit.main_effects.removesuffix(audit.offset)} + offset(known)", "d", ties, held
            )
        )
        of_diagnostics.check_residuals(audit, ("martingale", "deviance", "schoenfeld"))
        of_diagnostics.check_proportionality(audit, ties)


def audit_exponential_frailty(script: Script, estimator: ExponentialFrailty, data: ModelData) -> None:
    model, audit = estimator.model_, ModelAudit(script, estimator, data, "exponential frailty")
    intercepts = model.intercept[~np.isnan(model.intercept)]
    rates = f"1:{len(intercepts)}"
    script.refit("own_exp_frailty(d, x)")
    audit.coefficients(
        f"fit$coef[-({rates})]",
        f"fit$var[-({rates}), -({rates}), drop = FALSE]",
        "own_exp_frailty_errors(fit, d, x)"
        * (len(np.unique(data.dataset.rows.cluster)) <= MOST_CLUSTERS_IN_FULL),
    )
    script.check("Intercepts", intercepts, f"fit$coef[{rates}]", scale="1")
    script.check("Frailty variance", model.frailty_variance, "fit$variance", scale="1")
    script.check("Log-likelihood", model.log_likelihood, "fit$loglik")
    audit.aic("fit$loglik", "length(fit$coef) + 1")
    rate = "exp(sum(cbind(stratum_indicators(d), x)[{row}, ] * fit$coef) + shift_of(d)[{row}])"
    audit.predictions("Survival", estimator.predict_survival, f"marginal_survival({rate} * at, fit$variance)")


def audit_fine_gray(script: Script, estimator: FineGray, data: ModelData) -> None:
    model, audit = estimator.model_, ModelAudit(script, estimator, data, "iterative")
    rows = data.dataset.rows
    if rows.strata or rows.y.entry is not None:
        _check_expanded_fine_gray(audit)
        return
    if not model.coef_names:
        script.refit("own_fine_gray(d, cbind(0 * d$time))")  # crr needs a predictor
        script.check("Log-likelihood", model.log_likelihood, "fit$loglik")
        audit.baseline("cumsum(fit$bfitj)")
        return
    script.code(f"columns <- {literal(np.add(model.columns, 1))}")
    if model.varies_in_time:
        script.code(f"factors <- matrix({literal(model.factors)}, {len(model.factors)})")
        script.leave_out(
            "The functions of time", "They are Python code, so R is given their values at the event times."
        )
    factors = "factors" if model.varies_in_time else "NULL"
    own_fit = f"own_fine_gray(d, x[, columns, drop = FALSE], {factors}, {literal(rows.needs_robust_errors)})"
    if is_own := rows.needs_robust_errors or bool(audit.offset):
        script.refit(own_fit)
    else:
        copies = "rep(seq_len(nrow(d)), d$w)" if rows.is_weighted else ""
        covariates = f"x[{copies}, , drop = FALSE]"
        if model.varies_in_time:
            # The columns of crr's cov2 need have no constant effect.
            is_fixed = np.logical_and.accumulate((model.factors == 1).all(axis=0))
            script.code(f"is_fixed <- {literal(is_fixed)}")
            parts = [f"cov1 = x[{copies}, columns[is_fixed], drop = FALSE]"] * bool(is_fixed.any())
            parts += [
                f"cov2 = x[{copies}, columns[!is_fixed], drop = FALSE], tf = function(times) factors[, !is_fixed, drop = FALSE]"
            ] * (not is_fixed.all())
            covariates = ", ".join(parts)
        script.refit(
            f"converged_crr(d$time[{copies}], d$status[{copies}], {covariates}"
            f"{f', cengroup = d$g[{copies}]' * ('g' in data.inputs.roles)}, failcode = {audit.cause})".replace(
                "[]", ""
            )
        )
    _check_fine_gray_estimates(audit, "fit" if is_own else own_fit)
    audit.baseline("cumsum(fit$bfitj)")
    incidence = f"predicted_incidence(fit, x[{{row}}, columns], at, {factors}, shift_of(d)[{{row}}])"
    audit.predictions("Incidence", estimator.predict_cif, incidence)
    if audit.has_own_rows and not model.varies_in_time:
        residuals = audit.estimator.residuals("schoenfeld")
        failing = rows.take(data.is_usable & (rows.y.status == audit.cause))
        weights = failing.weight[np.argsort(failing.y.time, kind="stable")]
        by_time = residuals.mul(weights / weights.mean(), axis="index").groupby(level="time").sum()
        script.section("Residuals")
        script.check(
            "Schoenfeld residuals, summed at each time and squared",
            (by_time**2).sum().to_numpy(),
            "colSums((fit$res / mean(d$w[d$event]))^2)",
        )


def _check_expanded_fine_gray(audit: ModelAudit) -> None:
    script, rows, inputs = audit.script, audit.data.dataset.rows, audit.data.inputs
    outcome = inputs.outcome.replace("event", "factor(ifelse(event, 1, 2 * (status > 0)), 0:2)")
    long = f"finegray({outcome} ~ row{inputs.strata_term}, d, id = row, etype = '1')"
    # finegray also starts follow-up at 0, where it would lose an event.
    if rows.is_weighted or "g" in inputs.roles or not rows.y.time.all():
        long = "own_staying_rows(d)"
    script.code(f"columns <- seq_len({len(audit.model.coef)})")
    script.refit(f"expanded_fine_gray({long}, d, x, {literal(rows.needs_robust_errors)})")
    if audit.model.coef_names:
        _check_fine_gray_estimates(audit, "fit")
    else:
        script.check("Log-likelihood", audit.model.log_likelihood, "fit$loglik")
    audit.baseline("fit$baseline")
    rows_in_r = "data.frame(s = d$s, shift = shift_of(d), design = I(x))"
    audit.predictions(
        "Incidence",
        audit.estimator.predict_cif,
        f"-expm1(-predicted_hazard(fit$cox, {rows_in_r}, {{row}}, at))",
    )
    if audit.has_own_rows:
        of_diagnostics.check_residuals(audit, ("schoenfeld",), "fit$cox")


def _check_fine_gray_estimates(audit: ModelAudit, with_influence: str) -> None:
    model, block = audit.estimator.model_, "ifelse(expected > 0, d$s, NA)"
    adjusted = (
        f"with({with_influence}, own_adjusted_errors(d, x, expected, influence, invinf, {block}, columns))"
    )
    audit.coefficients("fit$coef", "fit$var", adjusted)
    of_diagnostics.check_terms(audit, "fit$coef", "fit$var")
    audit.aic("fit$loglik", "length(fit$coef)")
    audit.covariance("Naive covariance", model.naive_covariance, "fit$invinf")
    audit.likelihoods("c(fit$loglik.null, fit$loglik)")
    ratio, wald = model.tests.index
    audit.test(ratio, "likelihood_ratio(fit)")
    audit.test(
        wald,
        "sum(fit$coef * solve(fit$var, fit$coef, tol = 0))",
        "own_singular_wald(fit$coef, fit$var, fit$invinf)",
    )
