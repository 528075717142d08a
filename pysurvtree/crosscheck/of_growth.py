"""The audit of a tree's growth: its settings, the large tree, and the subtrees that pruning gives."""

from typing import Any

import numpy as np

from pysurvtree.crosscheck.inputs import Inputs, ModelData
from pysurvtree.crosscheck.references import References
from pysurvtree.crosscheck.script import Script
from pysurvtree.crosscheck.split_calls import SplitCalls
from pysurvtree.crosscheck.split_tables import splits_code
from pysurvtree.data.formula.model import is_offset, variable_name
from pysurvtree.data.formula.syntax import Expression
from pysurvtree.data.surv import cause_numbers
from pysurvtree.engine.growing import features_per_node
from pysurvtree.engine.scope import cut_points
from pysurvtree.r.code import literal
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree

_SETTINGS_IN_R = (
    "criterion",
    "max_depth",
    "min_samples_split",
    "min_events",
    "min_samples_leaf",
    "min_expected_events",
    "min_clusters",
    "pruning",
    "resample",
    "optimism",
    "reversed_splits",
    "penalty",
    "max_leaves",
    "standard_errors",
)
_COUNTED_LIMITS = ("max_depth", "min_samples_split", "min_events", "min_samples_leaf", "min_clusters")


def is_exact(model: FittedTree) -> bool:
    """Whether the settings ask for all the cuts of a predictor."""
    return model.settings["n_cuts"] is None and model.settings.get("shortlist") is None


def searched_names(model: FittedTree, inputs: Inputs) -> list[str]:
    """The predictors that the tree may split on, by their names in R."""
    return [inputs.alias(name) for name in model.split_names]


def tries_all_predictors(model: FittedTree) -> bool:
    n_predictors = len(model.split_names)
    return features_per_node(model.settings["max_features"], n_predictors) == n_predictors


def write_tree_rows(script: Script, model: FittedTree, data: ModelData) -> None:
    """Make `d`, with any offset as `shift` and any treatment as `arm`, and the function that gives the columns of adjust()."""
    inputs, formula = data.inputs, model.schema.formula
    known = formula.known_terms if formula else ()

    def names(term: tuple[Expression, ...]) -> list[str]:
        return [inputs.alias(variable_name(variable)) for variable in term]

    if offsets := [names(term)[0] for term in known if is_offset(term[0])]:
        for part in filter(None, (data, data.test)):
            part.inputs.derived["shift"] = lambda code: " + ".join(map(code.__getitem__, offsets))
    if isinstance(model, FittedTreatmentTree):
        arms, predictor = model.arms, model.schema.encoding.predictors[model.arms.feature]
        treated = f" == {literal(arms.labels[1])}" if predictor.levels else f" == {literal(arms.values[1])}"
        for part in filter(None, (data, data.test)):
            part.inputs.derived["arm"] = lambda code: f"1 * ({code[inputs.alias(predictor.name)]}{treated})"
    inputs.write_rows(script, data.dataset.rows, list(model.prognosis.causes) or [1])
    if terms := [":".join(names(term)) for term in known if not is_offset(term[0])]:
        matrix = f"predictor_matrix(~ {' + '.join(terms)}, d)"
        script.prepare("The terms of adjust()", f"spreads <- pmax(apply({matrix}, 2, sd), 1e-300)")
        script.code(f"known_of <- function(d) scale({matrix}, scale = spreads)")
    script.sources += ["adjusted"] * (model.facts.tolerance == "adjusted score")


def check_settings(script: Script, model: FittedTree, references: References, calls: SplitCalls) -> None:
    """R derives its `rules` from the settings that the report shows, and from all the rows that the fit was given."""
    chosen: dict[str, Any] = {name: model.settings[name] for name in _SETTINGS_IN_R}
    limits, causes = model.growth.limits, model.prognosis.causes
    if model.schema.fingerprint is None:
        # A file of format 1 is from before these defaults depended on the data.
        resample = "cluster" if model.growth.by_cluster else "row"
        chosen |= {"min_clusters": limits.min_clusters, "resample": resample}
    facts = ("min_expected_events", "min_clusters", "allows_for_clusters", "caps_optimism")
    criterion = {name: getattr(calls.criterion, name) for name in facts} | {
        "n_causes": len(causes) * model.is_prognostic
    }
    criterion["of_treatment"] = not model.is_prognostic
    script.section("Settings")
    script.code(f"settings <- {literal(chosen)}\nkind <- {references.kind}")
    script.prepare("Applying the settings", f"rules <- own_rules(d, settings, {literal(criterion)}, kind)")
    inputs, digits = references.inputs, literal(model.settings["cut_digits"])
    cuts = {
        inputs.alias(name): cut_points(name, given) for name, given in (model.settings["cuts"] or {}).items()
    }
    allowed = f"own_thresholds(d, {literal(searched_names(model, inputs))}, {literal(cuts)}, {digits})"
    script.prepare("Listing the allowed thresholds", f"thresholds <- {allowed}")
    shown = literal("rules <- own_rules(d, settings, criterion, kind)")
    is_criterion = f"rules$criterion == {literal(model.criterion)}"
    script.check(f"They lead to the criterion {model.criterion}", 1, is_criterion, "count", shown=shown)
    for name in ("min_expected_events", "min_clusters"):
        script.check(f"They lead to this {name}", getattr(limits, name), f"rules${name}", shown=shown)
    if causes:
        wanted = cause_numbers(model.schema.coding.causes, model.settings["cause"])
        script.check("They name the causes that the tree compares", causes, literal(wanted), "count")


def check_pruning(script: Script, model: FittedTree, references: References) -> None:
    """Leaves the large tree's rows in `members`, and its subtrees in `path`."""
    large, table = model.candidates.path.tree, model.pruning_path
    script.section("Pruning")
    script.code(splits_code("large", large, references.inputs, statistic=large.nodes.statistic))
    script.refit("own_pruning(large, settings$pruning)")
    script.check("Sizes of the subtrees", table["n_leaves"].to_numpy(), "fit$n_leaves", "count")
    for column in ("alpha", "G"):
        script.check(f"{column} of the subtrees", table[column].to_numpy(), f"fit${column}")
    script.code("path <- fit\nprinted <- members\nnull_fits <- list()")
    script.prepare("Sending the rows down the large tree", "members <- route(large)")
    subtree = f"nodes_of_subtree(large, fit, {model.n_leaves})"
    script.check(
        "This tree has the rows of the subtree of its size",
        1,
        f"identical(printed, members[{subtree}])",
        "count",
    )
    if model.n_leaves > 1:
        script.check(
            "This tree has the statistics of the subtree of its size",
            model.nodes["statistic"].dropna().to_numpy(),
            f"large$statistic[fit$kept >= match({model.n_leaves}, fit$n_leaves)]",
        )


def check_large_tree(script: Script, model: FittedTree, references: References, calls: SplitCalls) -> None:
    script.section("The large tree")
    script.refit("broken_limits(large, members)")
    for name in _COUNTED_LIMITS:
        script.check(f"Splits that break {name}", 0, f'fit[["{name}"]]', "count")
    if calls.statistic is None:
        return
    everyone = ""
    if is_exact(model) and tries_all_predictors(model):
        everyone = literal(searched_names(model, references.inputs))
        _check_unsplit_leaves(script, model, calls, everyone)
    else:
        script.leave_out(
            "That the large tree took the best cuts, and left no allowed split",
            "With n_cuts, shortlist or max_features, a node tries only some of its cuts.",
        )
    _check_pruned_splits(script, model, calls, everyone)


def _check_unsplit_leaves(script: Script, model: FittedTree, calls: SplitCalls, everyone: str) -> None:
    if model.is_cut_by_test:
        script.leave_out(
            "Whether a leaf had an allowed split",
            "MST also makes a leaf of a node whose split the test sample cannot score.",
        )
        return
    script.planned_fits += len(model.candidates.path.tree.leaves)
    script.check(
        "No leaf had an allowed split",
        0,
        f"best_in_leaves(large, {everyone})",
        shown=calls.shown,
        **calls.accuracy,
    )


def _check_pruned_splits(script: Script, model: FittedTree, calls: SplitCalls, everyone: str) -> None:
    """`everyone` is R code for the predictors, or empty if the search did not try all their cuts."""
    path = model.candidates.path
    pruned = path.splits_by_strength()[model.n_leaves - 1 :]
    if len(pruned) == 0:
        return
    allowance = max(script.budget // (8 * calls.criterion.r_cost), 1)
    nodes = script.some_of(pruned, allowance)
    script.planned_fits += len(nodes) * (1 + calls.criterion.r_cost)
    script.check(
        f"Statistics of {len(nodes)} of the {len(pruned)} splits that were pruned away",
        path.tree.nodes.statistic[nodes],
        f"statistics_on(large, d, {literal(nodes + 1)})",
        shown=calls.shown,
        **calls.accuracy,
    )
    script.check(
        "Their children are within the limits",
        np.ones(len(nodes)),
        f"sapply({literal(nodes + 1)}, children_within_limits)",
        "count",
    )
    if everyone:
        # They get what the tree's own splits did not need of the budget, which only R knows.
        spare = f"max({script.budget} - audit$fits, 0) %/% {calls.criterion.r_cost}"
        script.check(
            "No rival cut is better than theirs",
            path.tree.nodes.statistic[nodes],
            f"best_rivals({literal(nodes + 1)}, {everyone}, {spare}, large$statistic)",
            at_most="TRUE",
            shown=calls.shown,
            **calls.accuracy,
        )
