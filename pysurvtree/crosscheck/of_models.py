"""Audits of the regression models."""

from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.crosscheck.inputs import ModelData, check_rows_of_fit
from pysurvtree.crosscheck.references import References
from pysurvtree.crosscheck.script import Script
from pysurvtree.data.formula.model import variable_name
from pysurvtree.data.surv import cause_number
from pysurvtree.nonparametric.effective_clusters import ENOUGH_FOR_LIMITS, effective_clusters
from pysurvtree.r.code import literal
from pysurvtree.regression.cox import CoxModel
from pysurvtree.regression.exponential_frailty import ExponentialFrailty
from pysurvtree.regression.fine_gray import FineGray
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.gamma_frailty import GammaFrailtyCox

N_PREDICTED_ROWS = 5
# R's fit with a full frailty block costs the square of this per row.
MOST_CLUSTERS_IN_FULL = 500
_TOO_MANY_FRAILTIES = f"It needs a fit with a full frailty block, which is too slow in R beyond {MOST_CLUSTERS_IN_FULL} clusters."


class _ModelAudit:
    """The checks that all models share."""

    def __init__(self, script: Script, estimator: Any, data: ModelData, tolerance: str) -> None:
        model: FittedRegression = estimator.model_
        self.script, self.estimator, self.model, self.data = script, estimator, model, data
        script.tolerance = tolerance
        inputs, formula = data.inputs, model.schema.formula
        self.references = References(inputs, data.dataset.rows)
        terms = (
            [[name] for name in model.schema.encoding.names]
            if formula is None
            else [[*map(variable_name, term)] for term in formula.terms]
        )
        self.terms = " + ".join(":".join(inputs.alias(name) for name in term) for term in terms) or "1"
        self.cause = cause_number(model.schema.coding.causes, model.meant_cause(None))
        inputs.write_rows(script, data.dataset.rows, [self.cause], complete=True)
        script.prepare("The model matrix", f"x <- predictor_matrix(~ {self.terms}, d)")
        # With interactions, R puts a frailty's columns before them, and draws no curve without their main effects.
        self.main_effects = self.terms
        if any(len(term) > 1 for term in terms):
            self.main_effects = "design"
            script.prepare("The model matrix as one term", "d$design <- x")
        check_rows_of_fit(script, model, data)
        script.section("Estimates")

    def coefficients(self, coef: str, covariance: str, adjusted: str = "") -> None:
        """What the summary prints. `adjusted` gives the adjusted errors with their degrees of freedom."""
        if not self.model.coef_names:
            return
        script, table = self.script, self.estimator.summary().table
        errors = f"sqrt(diag({covariance}))"
        script.check("Number of coefficients", len(table), f"length({coef})", "count")
        with np.errstate(invalid="ignore"):  # R's sparse variance of a frailty model can be negative
            our_errors = np.sqrt(np.diag(self.model.covariance))
        for index, name in enumerate(table.index):
            error = f"{errors}[{index + 1}]"
            script.check(
                f"Coefficient of {name}", self.model.coef[index], f"{coef}[{index + 1}]", scale=error
            )
            script.check(f"Standard error of {name}", our_errors[index], error, scale="0")
        self.covariance("Covariance", self.model.covariance, covariance)
        df = "Inf"
        if ours := self.model.adjusted_errors:
            if not adjusted:
                script.leave_out("Adjusted errors, p-values and limits", _TOO_MANY_FRAILTIES)
                return
            script.code(f"adjusted <- attempt({adjusted})")
            errors, df = 'adjusted["error", ]', 'adjusted["df", ]'
            shown = literal(f"adjusted <- {adjusted}")
            script.check("Adjusted errors", ours.std_error, errors, scale="0", shown=shown)
            if not np.isinf(ours.df).all():
                script.check("Their degrees of freedom", ours.df, df, shown=shown)
        script.check(
            "P-values", table["p_value"].to_numpy(), f"2 * pt(-abs({coef} / {errors}), {df})", scale="1"
        )
        with np.errstate(divide="ignore"):
            limits = np.log(table[["lower", "upper"]].to_numpy())
        if np.isfinite(limits).all():
            script.check(
                "Logs of the 95% limits",
                limits,
                f"{coef} + outer({errors} * qt(0.975, {df}), c(-1, 1))",
                scale=f"pmax({errors}, 1e-7)",
            )

    def likelihoods(self, reference: str) -> None:
        ours = [self.estimator.null_log_likelihood_, self.model.log_likelihood]
        self.script.check("Log-likelihoods without and with predictors", ours, reference)

    def baseline(self, reference: str) -> None:
        ours = self.estimator.baseline_hazard()["cumulative_hazard"].to_numpy()
        self.script.check("Baseline hazard", ours, reference, scale="0")

    def test(self, test: str, statistic: str, if_singular: str = "") -> None:
        """A row of `tests_`: its statistic and its p-value."""
        row = self.estimator.tests_.loc[test]
        is_singular = row["df"] < len(self.model.coef)
        self.script.check(
            f"Test: {test}", row["statistic"], if_singular if is_singular and if_singular else statistic
        )
        if is_singular:
            self.script.leave_out(
                f"The p-value of the {test} test", "Its covariance is singular, which R ignores."
            )
            return
        reference = f"pchisq({statistic}, ncol(fit$var), lower.tail = FALSE)"
        uncorrected = row.get("uncorrected_p_value", row["p_value"])
        self.script.check(f"P-value: {test}", uncorrected, reference, scale="1")
        if uncorrected != row["p_value"]:
            self.script.leave_out(
                f"The corrected p-value of the {test} test", "R has no counterpart. Its own is checked."
            )

    def covariance(self, name: str, ours: Floats, reference: str) -> None:
        if ours.size:
            self.script.check(name, ours, reference, scale=f"error_products({reference})")

    def predictions(self, name: str, predict: Any, reference: str) -> None:
        """`reference` is R code in which {row} is a row's place in `d`, and `at` the times."""
        usable = np.flatnonzero(self.data.is_usable)
        rows = np.random.default_rng(self.script.seed).permutation(usable)[:N_PREDICTED_ROWS]
        times = self.data.spread_times
        strata = {} if self.data.strata is None else {"strata": self.data.strata.iloc[rows]}
        self.script.section("Predictions")
        self.script.code(f"at <- {literal(times)}\nsampled <- match({literal(rows + 1)}, d$row)")
        for number, curve in enumerate(predict(self.data.X.iloc[rows], times, **strata), 1):
            self.script.check(
                f"{name} of sampled row {number}",
                curve,
                reference.format(row=f"sampled[{number}]"),
                individual="TRUE",
            )

    def survival_at_fixed_effects(self, ties: str) -> None:
        """From R's fit `estimated`, with the baseline of the first events if the model has one."""
        kept = "!d$after" if self.estimator.model_.first_baseline else "TRUE"
        self.script.refit(f"held_fixed(estimated, x, d, {literal(ties)}, {kept})")
        linear = "c(x %*% as.numeric(coef(estimated))[seq_len(ncol(x))])"
        hazard = f"predicted_hazard(fit, transform(d, linear = {linear}), {{row}}, at)"
        self.predictions(
            "Survival", self.estimator.predict_survival, f"marginal_survival({hazard}, estimated$theta)"
        )


def audit_cox(script: Script, estimator: CoxModel, data: ModelData) -> None:
    model, audit = estimator.model_, _ModelAudit(script, estimator, data, "iterative")
    ties, is_robust = model.settings["ties"], model.is_robust and bool(model.coef_names)
    options = f"{'cluster = id' if is_robust else 'robust = FALSE'}, model = TRUE, control = tight"
    script.refit(audit.references.cox(audit.terms, "d", ties, options))
    influence = 'rowsum(as.matrix(residuals(fit, "dfbeta", weighted = TRUE)), d$id)'
    adjusted = f"own_adjusted_errors(d, x, d$event - fit$residuals, {influence}, fit$naive.var, blocks_of(d))"
    audit.coefficients("coef(fit)", "fit$var", adjusted)
    if is_robust:
        audit.covariance("Naive covariance", model.naive_covariance, "fit$naive.var")
    audit.likelihoods("range(fit$loglik)")
    fields = {"likelihood ratio": "2 * diff(fit$loglik)", "score": "fit$score", "robust score": "fit$rscore"}
    # R's tests drop a column whose variance is tiny beside another's. They do not depend on the units.
    variances = np.diag(model.naive_covariance)
    is_lopsided = bool(model.coef_names) and variances.max() > 1e10 * variances.min()
    if is_lopsided:
        script.refit(audit.references.cox("scale(x)", "d", ties, options))
    for test in model.tests.index:
        if test in fields:
            audit.test(test, fields[test])
        else:
            audit.test(test, "fit$wald.test", "own_singular_wald(coef(fit), fit$var, fit$naive.var)")
    if is_lopsided or audit.main_effects != audit.terms:
        script.refit(audit.references.cox(audit.main_effects, "d", ties, options))
    audit.baseline("baseline_of(fit, d)")
    if len(model.schema.coding.causes) > 1:
        script.leave_out(
            "cause_specific_incidence", "It combines several fits, and this is the audit of one."
        )
    audit.predictions(
        "Cumulative hazard", estimator.predict_cumulative_hazard, "predicted_hazard(fit, d, {row}, at)"
    )
    if model.first_baseline and len(model.schema.coding.causes) == 1:
        script.prepare("Keeping R's estimates", "estimated <- modifyList(fit, list(theta = 0))")
        audit.survival_at_fixed_effects(ties)


def audit_gamma_frailty(script: Script, estimator: GammaFrailtyCox, data: ModelData) -> None:
    model, audit = estimator.model_, _ModelAudit(script, estimator, data, "gamma frailty")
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
            script.leave_out("The exact covariance", _TOO_MANY_FRAILTIES)
        else:
            script.check("Coefficients", model.coef, f"coef(fit)[{own}]")
            script.cannot_run("Covariance", _TOO_MANY_FRAILTIES)
    script.refit(f"held_fixed(estimated, x, d, {literal(ties)})")
    audit.baseline("baseline_of(fit, d)")
    audit.survival_at_fixed_effects(ties)


def audit_exponential_frailty(script: Script, estimator: ExponentialFrailty, data: ModelData) -> None:
    model, audit = estimator.model_, _ModelAudit(script, estimator, data, "exponential frailty")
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
    rate = "exp(sum(cbind(stratum_indicators(d), x)[{row}, ] * fit$coef))"
    audit.predictions("Survival", estimator.predict_survival, f"marginal_survival({rate} * at, fit$variance)")


def audit_fine_gray(script: Script, estimator: FineGray, data: ModelData) -> None:
    model, audit = estimator.model_, _ModelAudit(script, estimator, data, "iterative")
    rows = data.dataset.rows
    if not model.coef_names:
        script.refit("own_fine_gray(d, cbind(0 * d$time))")  # crr needs a predictor
        script.check("Log-likelihood", model.log_likelihood, "fit$loglik")
        audit.baseline("cumsum(fit$bfitj)")
        return
    script.code(f"columns <- {literal(np.add(model.columns, 1))}")
    n_fixed = len(model.design.names)
    if model.varies_in_time:
        script.code(f"factors <- matrix({literal(model.factors)}, {len(model.factors)})")
        script.leave_out(
            "The functions of time", "They are Python code, so R is given their values at the event times."
        )
    factors = "factors" if model.varies_in_time else "NULL"
    own_fit = f"own_fine_gray(d, x[, columns, drop = FALSE], {factors})"
    if rows.needs_robust_errors:
        script.refit(own_fit)
    else:
        copies = "rep(seq_len(nrow(d)), d$w)" if rows.is_weighted else ""
        varying = f", x[{copies}, columns[-(1:{n_fixed})], drop = FALSE], function(times) factors[, -(1:{n_fixed}), drop = FALSE]"
        script.refit(
            f"converged_crr(d$time[{copies}], d$status[{copies}], x[{copies}, , drop = FALSE]{varying * bool(model.varies_in_time)}"
            f"{f', cengroup = d$g[{copies}]' * ('g' in data.inputs.roles)}, failcode = {audit.cause})".replace(
                "[]", ""
            )
        )
    block = "ifelse(expected > 0, 1, NA)"
    audit.coefficients(
        "fit$coef",
        "fit$var",
        f"with({'fit' if rows.needs_robust_errors else own_fit}, own_adjusted_errors(d, x, expected, influence, invinf, {block}, columns))",
    )
    audit.covariance("Naive covariance", model.naive_covariance, "fit$invinf")
    audit.likelihoods("c(fit$loglik.null, fit$loglik)")
    ratio, wald = model.tests.index
    audit.test(ratio, "likelihood_ratio(fit)")
    audit.test(
        wald,
        "sum(fit$coef * solve(fit$var, fit$coef, tol = 0))",
        "own_singular_wald(fit$coef, fit$var, fit$invinf)",
    )
    audit.baseline("cumsum(fit$bfitj)")
    audit.predictions(
        "Incidence", estimator.predict_cif, f"predicted_incidence(fit, x[{{row}}, columns], at, {factors})"
    )
