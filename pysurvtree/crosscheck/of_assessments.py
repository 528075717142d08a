"""The audit of an assessment. R is given the predictions, and recomputes all that is made of them."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.assessment.calibration import DISTANCES
from pysurvtree.assessment.result import Assessment
from pysurvtree.assessment.tables import MEASURES
from pysurvtree.crosscheck.inputs import Inputs, check_counts
from pysurvtree.crosscheck.of_judged_groups import check_judged_groups, write_judged_rows
from pysurvtree.crosscheck.script import Script
from pysurvtree.data.columns import rows_where
from pysurvtree.display.assessment_text import MEASURE_NAMES, target_name
from pysurvtree.r.code import literal

MOST_PAIRS = 10**8
_SCALES = {"observed_expected": "log", "concordance": "logit"}
_SHARES = ("auc", "brier")


def audit_assessment(script: Script, result: Assessment, data: Any) -> Inputs:
    predictions, rows = result.predictions, result.predictions.given
    script.sources.append("own_assessment")
    inputs, places = write_judged_rows(script, result.outcome, rows, predictions.causes, data)
    if places is None:
        return inputs
    check_judged_groups(script, result.of_groups, places)
    script.code(f"d <- d[match({literal(places[predictions.source] + 1)}, d$row), ]\nd$entry <- NULL")
    check_counts(script, predictions.counts)
    script.leave_out(
        "The predictions", "R is given them, and any folds. A model's own audit checks how it predicts."
    )
    script.leave_out(
        "The limits of ICI, E50, E90 and the calibration curve",
        "A simulation study checks those of the first three.",
    )
    groups = [np.zeros(len(predictions.source)) if group is None else group for group in predictions.groups]
    script.code(f"groups <- matrix({literal(np.transpose(groups))}, ncol = {len(groups)})")
    script.code(f"is_robust <- {literal(rows.needs_robust_errors)}")
    for index, cause in enumerate(predictions.causes):
        for step, time in enumerate(predictions.times):
            script.section(target_name(result, rows.y.causes[cause - 1], time))
            script.code(
                f"cause <- {cause}\nat <- attempt(meant(d$time, {literal(time)}))\nrisks <- twins <- list()"
            )
            for number, risks in enumerate(predictions.risks.values(), 1):
                script.code(
                    f"risks[[{number}]] <- matrix({literal(risks.values[:, index, step].T)}, ncol = {len(groups)})"
                )
                script.code(
                    f"twins[[{number}]] <- {'d$row' if risks.twins is None else literal(risks.twins)}"
                )
            _Target(script, result, rows.y.causes[cause - 1], time).check()
    return inputs


class _Target:
    """The checks of one cause and time."""

    def __init__(self, script: Script, result: Assessment, cause: Any, time: float) -> None:
        self.script, self.result, self.cause, self.time = script, result, cause, time
        self.models = {name: number for number, name in enumerate(result.predictions.risks, 1)}

    def own(self, table: pd.DataFrame, **keys: Any) -> pd.DataFrame:
        return rows_where(table, cause=self.cause, time=self.time, **keys)

    def check(self) -> None:
        result, observed = self.result, self.own(self.result.observed).iloc[0]
        self.script.check("Observed risk", observed["risk"], "observed_risk(d, cause, at)$value")
        n_pairs = observed["events"] * len(result.predictions.source) * len(result.predictions.groups)
        for measure in MEASURES[: -len(DISTANCES)]:
            if measure in ("auc", "concordance") and n_pairs > MOST_PAIRS:
                why = (
                    f"It takes up to {MOST_PAIRS:,} pairs. For independent rows, Score still checks the AUC."
                )
                self.script.leave_out("The audit's own AUC and concordance", why)
                continue
            self.measure(MEASURE_NAMES[measure][0], measure, result.scores, result.contrasts, measure=measure)
        for threshold in np.unique(np.quantile(result.thresholds, [0.1, 0.3], method="nearest")):
            tables = result.net_benefit, result.net_benefit_contrasts
            self.measure(f"Net benefit at {threshold:g}", threshold, *tables, threshold=threshold)
        for name, number in self.models.items():
            curve, scores = self.own(result.calibration, model=name), self.own(result.scores, model=name)
            call = f"rowMeans(apply(risks[[{number}]], 2, own_calibration_curve, d = d, cause = cause, t = at, points = points))"
            self.script.code(f"points <- {literal(curve['predicted'].to_numpy())}")
            self.script.refit(call)
            self.script.check(
                f"{name}: calibration curve",
                curve["observed"].to_numpy(),
                "pmin(pmax(head(fit, -3), 0), 1)",
                scale="1",
            )
            self.script.check(f"{name}: ICI, E50 and E90", scores["estimate"].to_numpy()[-3:], "tail(fit, 3)")
        self.against_score()

    def measure(
        self, title: str, which: Any, scores: pd.DataFrame, contrasts: pd.DataFrame, **keys: Any
    ) -> None:
        script, known = self.script, {}
        script.code("found <- list()")
        for name, number in self.models.items():
            row = self.own(scores, model=name, **keys).iloc[0]
            if np.isnan(row["estimate"]):
                script.leave_out(f"{title} of {name}", "These rows do not give it at every time.")
                continue
            call, known[name] = (
                f"own_repeats({literal(which)}, d, risks[[{number}]], cause, at, groups, twins[[{number}]])",
                number,
            )
            script.refit(f"own_summary(d, found[[{number}]] <- {call}, is_robust)")
            script.check(f"{name}: {title} and its error", [row["estimate"], row["std_error"]], "c(fit)")
            if row["std_error"] > 1e-9 and not np.isnan(row["lower"]):
                limits = f"head(own_inference(d, fit, is_robust, {self.result.conf_level}, {literal(_SCALES.get(which, 'identity'))}), 2)"
                script.check(
                    f"{name}: {title}, limits",
                    [row["lower"], row["upper"]],
                    f"pmin(pmax({limits}, 0), 1)" if which in _SHARES else limits,
                    scale="fit[2]",
                )
        for (versus, earlier), (name, later) in combinations(known.items(), 2):
            row = self.own(contrasts, model=name, versus=versus, **keys).iloc[0]
            script.refit(f"own_summary(d, found[[{later}]], is_robust, found[[{earlier}]])")
            script.check(
                f"{name} against {versus}: {title} and its error",
                [row["estimate"], row["std_error"]],
                "c(fit)",
            )
            if row["std_error"] > 1e-9 and not np.isnan(row["lower"]):
                inference = f"own_inference(d, fit, is_robust, {self.result.conf_level})"
                script.check(
                    f"{name} against {versus}: {title}, limits and p-value",
                    row[["lower", "upper", "p_value"]].tolist(),
                    inference,
                    scale="c(fit[2], fit[2], 1)",
                )

    def against_score(self) -> None:
        predictions, script = self.result.predictions, self.script
        rows, has_twins = (
            predictions.sample.rows,
            any(one.twins is not None for one in predictions.risks.values()),
        )
        if rows.is_clustered or rows.is_weighted or predictions.groups[0] is not None or has_twins:
            return
        if self.own(self.result.scores, measure="auc")["estimate"].isna().any():
            return
        if "riskRegression" not in script.packages:
            script.packages += ["prodlim", "riskRegression"]
        # With more than two causes, Score's error of the AUC is not that of the same outcome with the others merged.
        merged = "with(censored_later(d, at), data.frame(time, status = ifelse(status == cause, 1, 2 * (status > 0))))"
        options = "times = at, cause = 1, null.model = FALSE, contrasts = FALSE, conservative = FALSE"
        script.refit(f"Score(risks, Hist(time, status) ~ 1, {merged}, {options})")
        for measure, name in (("auc", "AUC"), ("brier", "Brier")):
            ours = self.own(self.result.scores, measure=measure)[["estimate", "std_error"]].to_numpy()
            script.check(
                f"{MEASURE_NAMES[measure][0]} and its error, by Score",
                ours,
                f"with(fit${name}$score, c({name}, se))",
            )
