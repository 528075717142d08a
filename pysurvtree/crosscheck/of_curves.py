"""Audits of curves and tests."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.crosscheck.inputs import Inputs, check_counts, from_arguments
from pysurvtree.crosscheck.references import References
from pysurvtree.crosscheck.script import Script
from pysurvtree.data.columns import label, rows_where
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.data.surv import cause_numbers
from pysurvtree.nonparametric.cause_curves import CauseCurves
from pysurvtree.nonparametric.chi_square import ChiSquareTest
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier
from pysurvtree.r.code import literal

_SHARES = [0.1, 0.25, 0.5, 0.75]


def _start(script: Script, data: Any, counts: Counts, groups: Any) -> References:
    has = {
        "group": groups is not None,
        "cluster": counts.n_clusters,
        "strata": counts.n_strata,
        "weights": counts.is_weighted,
    }
    inputs = from_arguments(data, {name for name in has if has[name]})
    rows = Observations.read(data["y"], data.get("cluster"), data.get("strata"), data.get("weights"))
    inputs.strata, inputs.groups = rows.strata, () if groups is None else tuple(map(label, groups))
    inputs.write_rows(script, rows, list(range(1, len(inputs.coding.causes) + 1)))
    check_counts(script, counts)
    return References(inputs, rows)


def _group_rows(script: Script, number: int, group: Any) -> str:
    script.section("Curve" if group is None else f"Group {label(group)}")
    return "d" if group is None else f"d[d$g %in% {number}, ]"


def _own(table: pd.DataFrame, **keys: Any) -> pd.DataFrame:
    """Without groups, a table has no such column."""
    return rows_where(table, **{name: value for name, value in keys.items() if name in table})


def _middle_time(groups: dict[Any, Observations]) -> float:
    """Within every group's follow-up, and between observed times, where no rounding can move it across a step."""
    end = min(rows.y.time.max() for rows in groups.values())
    times = np.unique(np.concatenate([rows.y.time[rows.y.time <= end] for rows in groups.values()]))
    return float(np.append(0.0, times)[len(times) * 3 // 4 :][:2].mean())


def _check_table(script: Script, row: pd.DataFrame, data: str, cause: int, estimate: str, tau: float) -> None:
    script.code(f"tau <- {literal(tau)}")
    counts = f"with(rows <- {data}, c(sum(given[entry_of(rows, -1) < tau & time >= tau]), sum(given[status == {cause} & time <= tau])))"
    ours = row[["n_risk", "cumulative_events", "estimate"]].to_numpy()
    script.check(f"Table at time {tau:g}: at risk, events and estimate", ours, f"c({counts}, {estimate})")


def _check_incidence_tables(
    script: Script, references: References, result: CauseCurves, group: Any, data: str
) -> None:
    tau, is_robust = _middle_time(result.rows), literal(references.rows.needs_robust_errors)
    table, quantiles, lost = result.table(tau), result.quantile(_SHARES), result.time_lost(tau)
    for number, cause in enumerate(result.causes, 1):
        keys, curve = (
            {"group": group, "cause": cause},
            f"leaf_curves(transform({data}, w = given), {len(result.causes)}, {{}})[{number}, ]",
        )
        _check_table(script, _own(table, **keys), data, number, curve.format("tau"), tau)
        times = f"sort(unique({data}$time))"
        script.check(
            f"Quantiles for {label(cause)}",
            _own(quantiles, **keys)["estimate"].to_numpy(),
            f"own_reached({times}, {curve.format(times)}, {literal(_SHARES)}, max({times}))",
        )
        script.check(
            f"Time lost to {label(cause)} and its error",
            _own(lost, **keys)[["estimate", "std_error"]].to_numpy(),
            f"own_time_lost({data}, {number}, tau, {is_robust})",
        )


def audit_survival(script: Script, result: KaplanMeier, data: Any) -> Inputs:
    references = _start(script, data, result.counts, result.groups)
    for number, (group, curve) in enumerate(result.curves.items(), 1):
        options = f", conf.int = {literal(result.conf_level)}, conf.type = {literal(result.conf_type)}"
        rows = _group_rows(script, number, group)
        references.check_survival(script, "Curve: ", curve, rows, options)
        n_clusters = f"own_effective_clusters({references.first_events(rows)}, TRUE)"
        for side, limits in zip(
            ("lower", "upper"), curve.band(result.conf_level, result.conf_type), strict=True
        ):
            inside = np.where(curve.survival < 1, limits, np.nan)
            in_r = (
                f"fit${side}"
                if np.isinf(curve.n_clusters)
                else f"own_limits(fit, {n_clusters}, {-1 if side == 'lower' else 1})"
            )
            script.check(
                f"Curve: {side} limit",
                inside,
                f"while_alive(fit, replace({in_r}, fit$surv == 1, NA))",
                scale="1",
            )
        script.check("Median", curve.median, 'summary(fit)$table[["median"]]')
        quantiles = _own(result.quantile(_SHARES), group=group)
        script.check(
            "Quantiles",
            quantiles["estimate"].to_numpy(),
            f"quantile(fit, {literal(_SHARES)}, conf.int = FALSE)",
        )
        if np.isinf(curve.n_clusters):
            reached = f"sapply(list(fit$lower, fit$upper), function(limit) own_reached(fit$time, 1 - while_alive(fit, limit), {literal(_SHARES)}, max(fit$time)))"
            script.check("Their limits", quantiles[["lower", "upper"]].to_numpy(), reached)
        tau, first = _middle_time(result.rows), references.first_events(rows)
        _check_table(
            script,
            _own(result.table(tau), group=group),
            first,
            1,
            "step_values(fit$time, fit$surv, tau, 1)",
            tau,
        )
        area = _own(result.restricted_mean(tau), group=group)[["estimate", "std_error"]].to_numpy()
        if references.rows.needs_robust_errors or tau < curve.time[0]:  # survfit refuses so early a time
            script.check(
                "Restricted mean and its error",
                area,
                f"c(tau, 0) + c(-1, 1) * own_time_lost({first}, 1, tau, TRUE)",
            )
        else:
            script.check(
                "Restricted mean and its error",
                area,
                'summary(fit, rmean = tau)$table[c("rmean", "se(rmean)")]',
            )
    return references.inputs


def audit_cause_curves(script: Script, result: CauseCurves, data: Any) -> Inputs:
    references = _start(script, data, result.counts, result.groups)
    for number, (group, curve) in enumerate(result.curves.items(), 1):
        rows = _group_rows(script, number, group)
        if curve.is_probability or len(curve.time) == 0:
            references.check_incidence(script, "Curve: ", curve, references.first_events(rows))
        else:
            references.check_hazard(script, "Curve: ", curve, rows)
        if curve.is_probability:
            _check_incidence_tables(script, references, result, group, references.first_events(rows))
    script.leave_out(
        "Confidence limits", "They follow from the estimate and its variance, and cmprsk prints none."
    )
    return references.inputs


def audit_test(script: Script, test: ChiSquareTest, data: Any) -> Inputs:
    references = _start(script, data, test.counts, test.table.index)
    script.section(test.method)
    script.check("Rows per group", test.table["n"].to_numpy(), "tabulate(d$g)", "count")
    if test.causes:
        causes = tuple(cause_numbers(references.inputs.coding.causes, list(test.causes)))
        two_groups = len(test.table) == 2
        corrected = (
            references.corrected_gray("transform(d, z = 2 - g)", causes, test.rho) if two_groups else None
        )
        call = references.gray("g", "d" if len(causes) == 1 else "transform(d, z = 2 - g)", causes, test.rho)
    else:
        call = (
            references.robust_logrank("factor(g)", "d", test.ties)
            if test.ties
            else references.logrank("g", "d")
        )
        corrected = references.corrected_logrank("g", "d", test.ties)
        null = f"{references.null_model}$expected"
        script.check("Observed events", test.table["observed"].to_numpy(), "rowsum(d$given * d$event, d$g)")
        script.check("Expected events", test.table["expected"].to_numpy(), f"rowsum(d$given * {null}, d$g)")
    script.refit(call)
    script.check(
        "Uncorrected statistic" if test.correction else "Statistic", test.uncorrected.statistic, "fit"
    )
    script.leave_out(
        "The degrees of freedom", "They are the rank of our covariance, which R's tests do not all give."
    )
    if test.correction and corrected is None:
        script.leave_out(
            "The corrected p-value", "For Gray's test, the audit has its own function for two groups only."
        )
        return references.inputs
    if test.correction and corrected:
        script.refit(corrected)
    script.check("P-value", test.p_value, f"pchisq(fit, {test.df}, lower.tail = FALSE)")
    return references.inputs
