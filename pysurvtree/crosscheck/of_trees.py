"""The audit of a single tree."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

import pysurvtree as pst
from pysurvtree.crosscheck.inputs import Inputs, ModelData, check_rows_of_fit
from pysurvtree.crosscheck.model_audit import N_PREDICTED_ROWS
from pysurvtree.crosscheck.of_effects import check_effects
from pysurvtree.crosscheck.of_groups import check_default_groups, check_groups
from pysurvtree.crosscheck.of_growth import (
    check_large_tree,
    check_pruning,
    check_settings,
    is_exact,
    searched_names,
    tries_all_predictors,
    write_tree_rows,
)
from pysurvtree.crosscheck.of_selection import check_selection
from pysurvtree.crosscheck.references import References
from pysurvtree.crosscheck.script import Script
from pysurvtree.crosscheck.split_calls import SplitCalls
from pysurvtree.crosscheck.split_tables import condition_code
from pysurvtree.engine.roles import is_adjusted
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import holding
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.r.code import literal
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree
from pysurvtree.tree.groups import PrognosticGroups


def audit_groups(script: Script, groups: PrognosticGroups, data: ModelData) -> None:
    """With their tree, of which they are the last step."""
    model = groups.model_
    if model.digest != model.tree.digest or model.formed_on_test_sample:
        raise InputError(
            "These groups were formed on other rows than those that grew their tree, which an audit cannot follow. "
            "Audit the tree, or the groups of amalgamate() without data."
        )
    audit_tree(script, holding(getattr(pst, model.tree.name)(), model.tree, groups.rows_), data, groups)


def audit_tree(
    script: Script, tree: BaseTree[Any], data: ModelData, groups: PrognosticGroups | None = None
) -> None:
    model, inputs = tree.model_, data.inputs
    references = References(inputs, data.dataset.rows)
    calls = SplitCalls.of(model, references)
    script.sources += ["trees", "rivals", "splits", "growth", "selection"]
    write_tree_rows(script, model, data)
    check_settings(script, model, references, calls)
    script.section("Data")
    learning = _select_learning_rows(script, model, data, calls.criterion.within_clusters)
    check_rows_of_fit(script, model, data)
    script.code(f"null_model <- function(node) {calls.null_model}")
    script.code(f"split_statistic <- function(node, null) {calls.statistic or 'NA'}")
    if calls.rough:
        script.code(f"rough_statistic <- function(node) {calls.rough}")
    script.code("members[[1]] <- seq_len(NROW(d))")
    _check_rows(script, model, inputs, model.tree.apply(data.dataset.values[learning]))
    if isinstance(model, FittedTreatmentTree):
        check_effects(script, tree, references, data, learning)
    else:
        _check_leaves(script, model, references)
        _check_predictions(script, tree, references, data, learning)
        if groups is None:
            check_default_groups(script, model, tree.rows_, references, data, learning)
        else:
            check_groups(script, groups.model_, references, data, learning, with_curves=True)
    # The rival cuts get what the other checks leave of the budget, so their statements are written last.
    later = replace(script, statements=[])
    check_pruning(later, model, references)
    check_selection(later, model, calls, data)
    check_large_tree(later, model, references, calls)
    script.planned_fits = later.planned_fits
    _check_splits(script, model, inputs, calls)
    script.statements += later.statements
    script.leave_out("Importance", "It rests on random samples that R cannot redraw.")


def _select_learning_rows(
    script: Script, model: FittedTree, data: ModelData, within_clusters: bool
) -> np.ndarray:
    used = np.flatnonzero(data.dataset.rows.weight)
    n_fitted, learning = model.growth.n_rows, model.candidates.learning_rows
    if len(learning) == n_fitted or len(used) != n_fitted:
        return used
    # The kernels' order of the rows follows from the data alone, so it finds the held-out ones again.
    source = Training.of_fit(data.dataset.with_positive_weight(), model.digest, within_clusters).source
    rows = np.sort(used[source[learning]])
    script.code(f"all_rows <- d\nd <- d[d$row %in% {literal(rows + 1)}, ]")
    return rows


def _check_rows(script: Script, model: FittedTree, inputs: Inputs, leaf_of_row: np.ndarray) -> None:
    """Each node's rows, selected in R by the printed condition."""
    script.section("Rows of the nodes")
    tree, wording = model.tree, model.wording
    applied = np.bincount(leaf_of_row, minlength=len(tree))
    for node in model.nodes.to_dict("records"):
        number = node["node"]
        rows = f"members[[{number}]]"
        if number > 1:
            condition = wording.branch(number - 1)
            selected = f"length(select({number}, {node['parent']}, {condition_code(condition, inputs)}))"
            script.check(f"Node {number}, {condition}: rows", node["n"], selected, "count")
        script.check(f"Node {number}: events", node["events"], f"sum(d$event[{rows}])", "count")
        if node["is_leaf"] and number > 1:
            rule = " & ".join(condition_code(part, inputs) for part in wording.conditions(number - 1))
            script.check(
                f"Node {number}: rows by its whole rule",
                node["n"],
                f"length(which(with(d, {rule})))",
                "count",
            )
            script.check(f"Node {number}: rows by apply()", applied[number - 1], f"length({rows})", "count")


def _check_splits(script: Script, model: FittedTree, inputs: Inputs, calls: SplitCalls) -> None:
    splits = model.nodes[~model.nodes["is_leaf"]].to_dict("records")
    if not splits:
        return
    if calls.statistic is None:
        script.section("Splits")
        script.cannot_run("Split statistics", calls.why_none)
        return
    everyone = searched_names(model, inputs)
    has_rivals, tries_all = is_exact(model), tries_all_predictors(model)
    script.planned_fits += 2 * len(splits)
    if not has_rivals:
        script.leave_out(
            "Rival cuts",
            "With n_cuts or shortlist the search is an approximation, and need not find the best.",
        )
    elif not tries_all:
        script.leave_out("Rival cuts on other predictors", "With max_features, each node tried a random few.")
    tried = [everyone if tries_all else [inputs.alias(split["feature"])] for split in splits]
    script.section("Splits")
    if has_rivals:
        script.code(
            f"tried <- {f'rep(list({literal(everyone)}), {len(splits)})' if tries_all else f'as.list({literal([names[0] for names in tried])})'}"
        )
        needs = f"mapply(function(...) nrow(rivals_of(...)$cuts), {literal([split['node'] for split in splits])}, tried)"
        spare = script.spare_fits // calls.criterion.r_cost
        script.prepare("Listing the rival cuts", f"allowances <- share_out({needs}, {spare})")
        script.planned_fits += spare
    for index, split in enumerate(splits, 1):
        number, name = split["node"], inputs.alias(split["feature"])
        script.section(f"Split of node {number}, on {split['feature']}")
        script.prepare("The node's model without a split", f"enter({number})")
        script.refit(calls.statistic)
        script.check("Split statistic", split["statistic"], "fit", **calls.accuracy)
        if split["left_levels"] is not None:
            goes_left = f"{name} %in% {literal(split['left_levels'])}"
        else:
            goes_left = f"{name} <= near({literal(split['threshold'])})"
            if math.isfinite(split["threshold"]):
                script.check(
                    "Threshold",
                    split["threshold"],
                    f"max(as_searched(node[node$z == 1, ])${name}, na.rm = TRUE)",
                    scale="0",
                )
        sides = f"ifelse(is.na({name}), {literal(bool(split['missing_left']))}, {goes_left})"
        script.check(
            "Rows on which nodes_ and the printed rule differ", 0, f"with(node, sum({sides} != z))", "count"
        )
        script.check(
            "Children are within the limits",
            1,
            f"children_within_limits({number})",
            "count",
        )
        if has_rivals:
            rival = (
                f"best_rival({number}, tried[[{index}]], allowances[{index}], {literal(split['statistic'])})"
            )
            script.check(
                "No rival cut is better",
                split["statistic"],
                rival,
                at_most="TRUE",
                shown=calls.shown,
                **calls.accuracy,
            )


def _null_of_all(model: FittedTree, references: References) -> str:
    if is_adjusted(model.schema):
        return f"adjusted_null(d, {literal(model.settings['ties'])})"
    return "own_fine_gray_null(d)" if model.prognosis.causes else references.null_model


def _check_leaves(script: Script, model: FittedTree, references: References) -> None:
    strata = model.schema.strata
    script.section("Leaves")
    script.refit(_null_of_all(model, references))
    script.check(
        "Observed over expected events of all nodes",
        model.nodes["risk"].to_numpy(),
        "sapply(members, observed_over_expected, fit$expected)",
    )
    for leaf, curves in (*model.curves.items(), *model.mean_curves.items()):
        for stratum, curve in curves.items():
            # Strata go by number, since their labels can be the clusters' ids.
            name = f"Node {leaf + 1}{f', stratum {stratum + 1}' if strata else ''}: "
            rows = f"subset(rows_of({leaf + 1}), s == {stratum + 1})" if strata else f"rows_of({leaf + 1})"
            if curve.borrows:
                is_first = isinstance(curve, SurvivalCurve)
                script.refit(_borrowed(model, references, leaf, stratum, is_first))
                what, field = ("survival", "surv") if is_first else ("mean number of events", "cumhaz")
                # A tree from a file without rows has only some of the times.
                some = f"step_values(fit$time, fit$surv, {literal(curve.time * (1 + 1e-15))}, 1)"
                is_whole = curve.entries.size or not is_first
                script.check(name + what, curve.at(curve.time), f"fit${field}" if is_whole else some)
                script.leave_out(
                    "Errors of the curves that borrow hazard", "They are an approximation of ours."
                )
            else:
                references.check_curve(script, name, curve, rows)


def _borrowed(model: FittedTree, references: References, leaf: int, stratum: int, first_events: bool) -> str:
    path = [*(node + 1 for node, _ in model.tree.path_to(leaf)), leaf + 1]
    settings = (first_events, model.settings["min_at_risk"], references.rows.has_sampling_weights)
    return f"own_borrowed({literal(path)}, {stratum + 1}, {', '.join(map(literal, settings))})"


def _check_predictions(
    script: Script, tree: Any, references: References, data: ModelData, learning: np.ndarray
) -> None:
    model: FittedTree = tree.model_
    rows = np.random.default_rng(script.seed).permutation(learning)[:N_PREDICTED_ROWS]
    times = data.spread_times
    causes = model.schema.coding.causes if model.prognosis.causes else ()
    predict = tree.predict_cif if causes else tree.predict_survival
    curves = predict(data.X.iloc[rows], times, None if data.strata is None else data.strata.iloc[rows])
    script.section("Predictions")
    script.code(f"at <- {literal(times)}")
    for number, (row, curve) in enumerate(zip(rows, curves, strict=True), 1):
        script.code(f"leaf <- attempt(leaf_mates({row + 1}))")
        if causes:
            script.refit(f"leaf_curves(leaf, {len(causes)}, at)")
            script.check(f"Incidence of sampled row {number}", curve, "fit", individual="TRUE")
        else:
            leaf = int(model.tree.apply(data.dataset.values[[row]])[0])
            stratum = int(data.dataset.rows.stratum[row])
            own = model.curves[leaf].get(stratum)
            plain = f"survfit({data.inputs.outcome} ~ 1, leaf, weights = w, se.fit = FALSE)"
            script.refit(_borrowed(model, references, leaf, stratum, True) if own and own.borrows else plain)
            script.check(
                f"Survival of sampled row {number}",
                curve,
                "step_values(fit$time, fit$surv, at, 1)",
                individual="TRUE",
            )
