"""The checks that the audits of all regression models share."""

from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.crosscheck.inputs import ModelData, check_rows_of_fit
from pysurvtree.crosscheck.references import References
from pysurvtree.crosscheck.script import Script
from pysurvtree.data.formula.model import is_offset, is_strata, variable_name
from pysurvtree.data.formula.syntax import Expression, Symbol
from pysurvtree.data.surv import cause_number
from pysurvtree.estimator.base import holding
from pysurvtree.r.code import literal
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.problem import RegressionRows

N_PREDICTED_ROWS = 5
# R's fit with a full frailty block costs the square of this per row.
MOST_CLUSTERS_IN_FULL = 500
TOO_MANY_FRAILTIES = f"It needs a fit with a full frailty block, which is too slow in R beyond {MOST_CLUSTERS_IN_FULL} clusters."


class ModelAudit:
    """The checks that all models share."""

    def __init__(self, script: Script, estimator: Any, data: ModelData, tolerance: str) -> None:
        model: FittedRegression = estimator.model_
        self.script, self.estimator, self.model, self.data = script, estimator, model, data
        script.tolerance = tolerance
        inputs, formula = data.inputs, model.schema.formula
        self.references = References(inputs, data.dataset.rows)
        self.cause = cause_number(model.schema.coding.causes, model.meant_cause(None))
        if "diagnostics" not in script.sources:
            script.sources.append("diagnostics")
        inputs.write_rows(script, data.dataset.rows, [self.cause], complete=True)
        self._write_terms(
            formula.terms if formula else [(Symbol(name),) for name in model.schema.encoding.names]
        )
        check_rows_of_fit(script, model, data)
        # What is computed from the rows is checked only on those of the fit. On others the audit has failed already.
        self.has_own_rows = not data.difference and model.counts.describe(
            data.dataset.rows.take(data.is_usable)
        )
        if self.has_own_rows:
            groups = dict(data.columns).get("censoring_group") if model.schema.extra_columns else None
            self.estimator = holding(estimator, model, RegressionRows.of(data.dataset, data.X, groups))
        script.section("Estimates")

    def _write_terms(self, terms: Sequence[tuple[Expression, ...]]) -> None:
        """Make the model matrix `x`, and the right sides of R's formulas: `terms` and `main_effects`."""
        script = self.script

        def joined(variables: Iterable[Expression], sign: str) -> str:
            return sign.join(self.data.inputs.alias(variable_name(variable)) for variable in variables)

        offsets = [term[0] for term in terms if is_offset(term[0])]
        terms, self.offset = (
            [term for term in terms if not is_offset(term[0])],
            " + offset(shift)" * bool(offsets),
        )
        if offsets:
            script.prepare("The offset", f"d$shift <- with(d, {joined(offsets, ' + ')})")
        strata = list(dict.fromkeys(part for term in terms for part in term if is_strata(part)))
        right = " + ".join(joined(term, ":") for term in (*zip(strata), *terms)) or "1"
        # R orders an interaction's columns by where each variable first appears, even if it is then removed.
        order: TopologicalSorter[Expression] = TopologicalSorter()
        for earlier, later in (pair for term in terms for pair in pairwise(term)):
            order.add(later, earlier)
        if first := joined(order.static_order(), " + "):
            right = f"{first} - ({first}) + {right}"
        script.prepare(
            "The model matrix", f"x <- predictor_matrix(~ {right}, d{f', {len(strata)}' * bool(strata)})"
        )
        self.terms = self.main_effects = right + self.offset
        if first:
            # With interactions, R puts a frailty's columns before them, and draws no curve without their main effects.
            self.main_effects = self.term_matrices("x")
            self.terms = self.main_effects if strata else self.terms

    def term_matrices(self, columns: str) -> str:
        """Put each term's part of these columns into `d`, and give the right side that names them."""
        n_terms = len(self.model.design.terms)
        each = f"for (k in 1:{n_terms}) d[[paste0('term', k)]] <- {columns}[, attr(x, 'assign') == k, drop = FALSE]"
        self.script.prepare("Each term as a matrix", each)
        return " + ".join(f"term{number}" for number in range(1, n_terms + 1)) + self.offset

    @property
    def n_cells(self) -> int:
        y = self.data.dataset.rows.y
        return len(y) * len(np.unique(y.time[y.event]))

    @property
    def cox_options(self) -> str:
        is_robust = self.estimator.model_.is_robust and bool(self.model.coef_names)
        return f"{'cluster = id' if is_robust else 'robust = FALSE'}, model = TRUE, x = TRUE, control = tight"

    def aic(self, log_likelihood: str, n_parameters: str) -> None:
        self.script.check("AIC", self.estimator.aic_, f"2 * ({n_parameters} - {log_likelihood})")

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
                script.leave_out("Adjusted errors, p-values and limits", TOO_MANY_FRAILTIES)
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

    def predictions(self, name: str, predict: Any, reference: str, may_be_unknown: bool = False) -> None:
        """`reference` is R code in which {row} is a row's place in `d`, and `at` the times.

        If predictions `may_be_unknown`, as past follow-up, only the known ones are compared.
        """
        usable = np.flatnonzero(self.data.is_usable)
        rows = np.random.default_rng(self.script.seed).permutation(usable)[:N_PREDICTED_ROWS]
        times = self.data.spread_times
        strata = {} if self.data.strata is None else {"strata": self.data.strata.iloc[rows]}
        self.script.section("Predictions")
        self.script.code(f"at <- {literal(times)}\nsampled <- match({literal(rows + 1)}, d$row)")
        for number, curve in enumerate(predict(self.data.X.iloc[rows], times, **strata), 1):
            known = ~np.isnan(np.ravel(curve, "F")) | (not may_be_unknown)
            if not known.any():
                continue
            self.script.check(
                f"{name} of sampled row {number}",
                np.ravel(curve, "F")[known],
                reference.format(row=f"sampled[{number}]")
                + f"[{literal(np.flatnonzero(known) + 1)}]" * (not known.all()),
                individual="TRUE",
            )

    def survival_at_fixed_effects(self, ties: str) -> None:
        """From R's fit `estimated`, with the baseline of the first events if the model has one."""
        kept = "!d$after" if self.estimator.model_.first_baseline else "TRUE"
        self.script.refit(f"held_fixed(estimated, x, d, {literal(ties)}, {kept})")
        linear = "c(x %*% as.numeric(coef(estimated))[seq_len(ncol(x))]) + shift_of(d)"
        hazard = f"predicted_hazard(fit, transform(d, linear = {linear}), {{row}}, at)"
        self.predictions(
            "Survival", self.estimator.predict_survival, f"marginal_survival({hazard}, estimated$theta)"
        )
