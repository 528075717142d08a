"""The rows of an assessment in R, and the audit of its groups. R is given each row's group, and recomputes the rest."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.assessment.groups import CROSS_FIT_VARIANCE, GroupAssessment, Grouped
from pysurvtree.assessment.reading import Outcome
from pysurvtree.crosscheck.inputs import Inputs, ModelData, check_counts, from_arguments
from pysurvtree.crosscheck.script import Script
from pysurvtree.data.columns import label, rows_where
from pysurvtree.data.dataset import Schema
from pysurvtree.data.observations import Observations
from pysurvtree.data.predictors import Encoding
from pysurvtree.data.row_hashes import cluster_hashes, row_hashes
from pysurvtree.engine.roles import KnownTerms
from pysurvtree.r.code import literal


def _read(outcome: Outcome, given: Observations, data: Any) -> tuple[Inputs, Observations]:
    formula, coding = outcome.formula, outcome.coding
    if formula:
        schema = Schema(formula, Encoding((), True), coding, (), given.is_clustered, given.is_weighted)
        read = ModelData.read(schema, data, {})
        return read.inputs, read.dataset.rows
    if isinstance(data, Mapping):
        data = {
            {"sample_weight": "weights"}.get(key, key): data[key] for key in data.keys() - {"X", "strata"}
        }
    has = {"cluster": given.is_clustered, "weights": given.is_weighted}
    inputs = from_arguments(data, {name for name in has if has[name]})
    return inputs, Observations.read(data["y"], data.get("cluster"), None, data.get("weights"))


def _cluster_contents(rows: Observations) -> Floats:
    """The same for a cluster however it is numbered."""
    totals = cluster_hashes(row_hashes(rows.y.time, rows.y.status), rows)
    return (totals >> np.uint64(24))[rows.cluster] * float(rows.is_clustered)


def _places(rows: Observations, given: Observations) -> Integers | None:
    """Where each of the assessment's rows is among these. Rows that agree in all four columns can stand for each other."""
    columns = [
        np.array([one.y.time, one.y.status, one.weight, _cluster_contents(one)]) for one in (rows, given)
    ]
    own, theirs = (np.lexsort(one) for one in columns)
    is_same = len(own) == len(theirs) and np.allclose(
        columns[0][:, own], columns[1][:, theirs], rtol=1e-12, atol=0
    )
    return own[np.argsort(theirs)] if is_same else None


def write_judged_rows(
    script: Script, outcome: Outcome, given: Observations, causes: list[int], data: Any
) -> tuple[Inputs, Integers | None]:
    """Make `d`. Also returns the place of each of the assessment's rows among these, or None if they differ."""
    inputs, rows = _read(outcome, given, data)
    script.tolerance = "iterative"
    inputs.write_rows(script, rows if given.y.entry is not None else replace(rows, histories=None), causes)
    used = np.arange(len(rows)) if len(rows) == len(given) else np.flatnonzero(rows.weight)
    places = _places(rows.take(used), given)
    how = "The outcome, clusters and weights, row by row"
    script.compared("Same data as the assessment", how, "They differ." * (places is None))
    return inputs, None if places is None else used[places]


def audit_judged_groups(script: Script, result: GroupAssessment, data: Any) -> Inputs:
    inputs, places = write_judged_rows(script, result.outcome, result.rows, result.causes, data)
    if places is not None:
        check_counts(script, result.counts)
        check_judged_groups(script, result, places)
    return inputs


def check_judged_groups(script: Script, result: GroupAssessment, places: Integers) -> None:
    if not result.sources:
        return
    script.sources.append("judged_groups")
    script.leave_out(
        "Which group each row is in", "R is given that. The audit of the groups checks their rules."
    )
    script.code(
        f"kind <- {literal({'robust': result.rows.needs_robust_errors, 'n_causes': len(result.rows.y.causes)})}"
    )
    for name, one in result.by_model.items():
        known = KnownTerms.of(one.data)
        script.section(f"Groups of {name}")
        script.code(f"g <- d[match({literal(places[result.rows.weight > 0] + 1)}, d$row), ]")
        script.code(f"g$s <- {literal(one.data.rows.stratum + 1 if one.data.rows.strata else 1)}")
        script.code(f"g$shift <- {literal(known.offset if known.offset.any() else 0)}")
        script.code(f"known <- matrix(as.numeric({literal(known.matrix)}), nrow(g))")
        script.code(f"member <- matrix({literal(one.judged.T)}, nrow(g))")
        script.code(f"inflation <- {1 if one.held_out is None else CROSS_FIT_VARIANCE}")
        for cause in result.causes:
            _check_cause(script, result, name, one, cause)


def _check_cause(script: Script, result: GroupAssessment, name: str, one: Grouped, cause: int) -> None:
    keys = {"model": name, "cause": result.rows.y.causes[cause - 1]}
    table, about = (
        rows_where(result.groups, **keys),
        f"Cause {label(keys['cause'])}: " * (len(result.causes) > 1),
    )
    few = (
        "Limits of groups that rest on few clusters",
        "They use the corrections of curves and regressions.",
    )
    for number, own in table.groupby("group"):
        curves: list[Any] = [repeat.get(cast(int, number)) for repeat in result.curves[name]]
        if not (known := own[own["risk"].notna()]).size or not all(curves):
            continue
        script.refit(
            f"group_risk(g, member == {number}, {cause}, {literal(known['time'].to_numpy())}, {result.conf_level})"
        )
        script.check(f"{about}Group {number}: risk", known["risk"].to_numpy(), "fit[, 1]")
        if any(np.isfinite(curve.n_clusters) for curve in curves):
            script.leave_out(*few)
        elif result.rows.y.entry is None or len(result.rows.y.causes) == 1:
            limits = known[["risk_lower", "risk_upper"]].to_numpy()
            script.check(f"{about}Group {number}: limits of the risk", limits, "fit[, 2:3]")
    first = table.drop_duplicates("group").query("hazard_ratio > 0")
    ratios = first[["hazard_ratio", "hazard_ratio_lower", "hazard_ratio_upper"]].to_numpy(float)[1:]
    trend = rows_where(result.trend, **keys)[["hazard_ratio", "lower", "upper"]].dropna(subset="hazard_ratio")
    for what, found, levels in (
        ("Hazard ratios", ratios, first["group"].tolist()),
        ("Trend", trend.to_numpy(float), None),
    ):
        if not len(found):
            continue
        if len(result.rows.y.causes) > 1 and (one.data.rows.strata or result.rows.y.entry is not None):
            script.leave_out(
                "Groups' Fine-Gray ratios with strata or entry times",
                "FineGray's own audit checks such fits.",
            )
            continue
        script.refit(f"group_ratios(g, member, {literal(levels)}, {cause}, {result.conf_level})")
        script.check(about + what, found[:, 0], "fit[, 1]")
        if result.has_few_clusters(name, cause, is_trend=levels is None):
            script.leave_out(*few)
        else:
            script.check(f"{about}{what}: limits", found[:, 1:], "fit[, 2:3]")
