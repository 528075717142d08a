"""The audit of a single tree."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pysurvtree.crosscheck.inputs import Inputs, ModelData, check_counts
from pysurvtree.crosscheck.of_models import MOST_CLUSTERS_IN_FULL, N_PREDICTED_ROWS
from pysurvtree.crosscheck.references import FAULTY_FRAILTY, NO_FRACTIONAL_WEIGHTS, References
from pysurvtree.crosscheck.script import Script
from pysurvtree.data.dataset import Dataset
from pysurvtree.engine.training import Training
from pysurvtree.kernels.growing.search import ALL_CUTS
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.r.code import literal
from pysurvtree.tree.amalgamation import MOST_LEAVES, amalgamate
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.prognosis import Incidence
from pysurvtree.tree.rules import Condition

_LEVEL = 0.05


@dataclass(frozen=True)
class _Criterion:
    """R code. `statistic` sees the rows as `node` and their fit without a split as `null`."""

    statistic: str | None
    null_model: str
    kind: str = "closed form"
    scale: str = "1e-3"
    why_none: str = NO_FRACTIONAL_WEIGHTS
    rough: str | None = None  # a quicker statistic, for rivals that are far behind


def _criterion(model: BaseTree, references: References) -> _Criterion:
    settings, prognosis, inputs = model.get_params(), model.fitted_.prognosis, references.inputs
    if isinstance(prognosis, Incidence):
        null = "own_fine_gray_null(node)"
        effect = " / own_cut_design_effect(node, null$expected)" * references.rows.is_clustered
        if model.criterion_ == "gray":
            test = references.gray("z", "node", prognosis.causes, prognosis.rho)
            return _Criterion(test and test + effect, null)
        fit = f"with({references.copies('node')}, crr(time, status, z, failcode = {prognosis.causes[0]}, gtol = 1e-12, maxiter = 100, variance = FALSE))"
        return _Criterion(
            f"likelihood_ratio({fit if references.has_whole_weights else 'own_fine_gray(node, cbind(node$z))'}){effect}",
            null,
            "iterative",
        )
    if model.criterion_ == "exp_frailty":
        score = f"own_exp_frailty_score(node, null, full = {literal(settings['information'] == 'full')})"
        return _Criterion(score, "own_exp_frailty_null(node)", "exponential frailty")
    if model.criterion_ in ("logrank", "stratified_logrank"):
        within = model.criterion_ != "logrank"
        null = references.cox("strata(id)" if within else "1", "node", "breslow", "robust = FALSE")
        return _Criterion(references.logrank("z", "node", within), f"cox_null({null}, node)")
    ties = settings["ties"]
    if model.criterion_ == "frailty_score":
        return _Criterion(
            "own_frailty_score(node, null)", f"own_frailty_null(node, {literal(ties)})", "frailty score"
        )
    null = f"cox_null({references.cox('1', 'node', ties, 'robust = FALSE')}, node)"
    if model.criterion_ == "robust_logrank":
        return _Criterion(references.robust_logrank("z", "node", ties), null)
    if model.criterion_ == "robust_wald":
        return _Criterion(f"wald({references.cox('z + cluster(id)', 'node', ties)})", null, "iterative")
    fit = f"converged_frailty({inputs.outcome} ~ z{inputs.strata_term}, node, {literal(ties)}"
    if not references.rows.is_weighted:
        return _Criterion(
            f"wald({fit}))",
            null,
            "gamma frailty",
            "1",
            rough=f"wald({fit.replace('converged', 'rough', 1)}))",
        )
    if references.frailty_is_faulty(ties):
        return _Criterion(None, null, why_none=FAULTY_FRAILTY)
    if references.rows.n_clusters > MOST_CLUSTERS_IN_FULL:
        too_many = f"With weights the reference needs R's full frailty block, which is too slow beyond {MOST_CLUSTERS_IN_FULL} clusters."
        return _Criterion(None, null, why_none=too_many)
    return _Criterion(f"own_sparse_wald({fit}, sparse = FALSE))", null, "gamma frailty", "1")


def _bound(name: str, text: str) -> str:
    return text if float(text).is_integer() else f"near({name}, {text})"


def _condition_code(condition: Condition, inputs: Inputs) -> str:
    name = inputs.names[condition.name]
    if not condition.known:
        return f"is.na({name})"
    if condition.levels:
        code = f"{name} %in% {literal(condition.levels)}"
    else:
        bounds = [
            f"{name} {sign} {_bound(name, text)}"
            for sign, text in ((">", condition.above), ("<=", condition.up_to))
            if text
        ]
        code = " & ".join(bounds) or f"!is.na({name})"
    return f"({code} | is.na({name}))" if condition.missing else code


def audit_tree(script: Script, model: BaseTree, data: ModelData) -> None:
    fitted, inputs = model.fitted_, data.inputs
    references = References(inputs, data.dataset.rows)
    criterion = _criterion(model, references)
    script.sources += ["trees", "rivals", *["own_frailty_score"] * (model.criterion_ == "frailty_score")]
    inputs.write_rows(script, data.dataset.rows, list(fitted.prognosis.causes) or [1])
    learning = _select_learning_rows(script, model, data)
    check_counts(script, model.counts_)
    script.code(f"null_model <- function(node) {criterion.null_model}")
    script.code(f"split_statistic <- function(node, null) {criterion.statistic or 'NA'}")
    if criterion.rough:
        script.code(f"rough_statistic <- function(node) {criterion.rough}")
    script.code("members[[1]] <- seq_len(NROW(d))")
    _check_rows(script, model, inputs, fitted.tree.apply(data.dataset.values[learning]))
    _check_leaves(script, model, references)
    _check_predictions(script, model, references, data, learning)
    _check_pruning(script, model)
    _check_groups(script, model, references, fitted.learning or data.dataset.take(learning))
    _check_splits(script, model, inputs, criterion)
    script.leave_out("Importance", "It rests on random samples that R cannot redraw.")


def _select_learning_rows(script: Script, model: BaseTree, data: ModelData) -> np.ndarray:
    used = np.flatnonzero(data.dataset.rows.weight)
    n_fitted, learning = model.growth_.n_rows, model.candidates_.learning_rows
    if len(learning) == n_fitted or len(used) != n_fitted:
        return used
    # The kernels' order of the rows follows from the data alone, so it finds the held-out ones again.
    source = Training.prepare(
        data.dataset.with_positive_weight(), model.criterion_ == "stratified_logrank"
    ).source
    rows = np.sort(used[source[learning]])
    script.code(f"d <- d[d$row %in% {literal(rows + 1)}, ]")
    return rows


def _check_rows(script: Script, model: BaseTree, inputs: Inputs, leaf_of_row: np.ndarray) -> None:
    """Each node's rows, selected in R by the printed condition."""
    script.section("Rows of the nodes")
    tree, wording = model.fitted_.tree, model.fitted_.wording
    applied = np.bincount(leaf_of_row, minlength=len(tree))
    for node in model.nodes_.to_dict("records"):
        number = node["node"]
        rows = f"members[[{number}]]"
        if number > 1:
            condition = wording.branch(number - 1)
            selected = f"length(select({number}, {node['parent']}, {_condition_code(condition, inputs)}))"
            script.check(f"Node {number}, {condition}: rows", node["n"], selected, "count")
        script.check(f"Node {number}: events", node["events"], f"sum(d$event[{rows}])", "count")
        if node["is_leaf"] and number > 1:
            rule = " & ".join(_condition_code(part, inputs) for part in wording.conditions(number - 1))
            script.check(
                f"Node {number}: rows by its whole rule",
                node["n"],
                f"length(which(with(d, {rule})))",
                "count",
            )
            script.check(f"Node {number}: rows by apply()", applied[number - 1], f"length({rows})", "count")


def _check_splits(script: Script, model: BaseTree, inputs: Inputs, criterion: _Criterion) -> None:
    limits, splits = model.growth_.limits, model.nodes_[~model.nodes_["is_leaf"]].to_dict("records")
    if not splits:
        return
    if criterion.statistic is None:
        script.section("Splits")
        script.cannot_run("Split statistics", criterion.why_none)
        return
    everyone = [inputs.names[name] for name in model.schema_.encoding.names]
    is_exact = limits.n_cuts == ALL_CUTS and model.get_params().get("shortlist") is None
    tries_all = limits.max_features == len(everyone)
    script.planned_fits += 2 * len(splits)
    if not is_exact:
        script.leave_out(
            "Rival cuts",
            "With n_cuts or shortlist the search is an approximation, and need not find the best.",
        )
    elif not tries_all:
        script.leave_out("Rival cuts on other predictors", "With max_features, each node tried a random few.")
    tried = [everyone if tries_all else [inputs.names[split["feature"]]] for split in splits]
    script.section("Splits")
    script.code(
        f"limits <- {literal({'rows': limits.min_samples_leaf, 'expected': limits.min_expected_events, 'clusters': limits.min_clusters})}"
    )
    if is_exact:
        script.code(
            f"tried <- {f'rep(list({literal(everyone)}), {len(splits)})' if tries_all else f'as.list({literal([names[0] for names in tried])})'}"
        )
        needs = f"mapply(function(...) nrow(rivals_of(...)$cuts), {literal([split['node'] for split in splits])}, tried)"
        # A frailty fit takes some ten Cox fits.
        spare = max(script.budget - script.planned_fits, 0) // (
            10 if model.criterion_ == "gamma_frailty" else 1
        )
        script.prepare("Listing the rival cuts", f"allowances <- share_out({needs}, {spare})")
        script.planned_fits += spare
    for index, split in enumerate(splits, 1):
        number, name = split["node"], inputs.names[split["feature"]]
        script.section(f"Split of node {number}, on {split['feature']}")
        script.prepare("The node's model without a split", f"enter({number})")
        script.refit(criterion.statistic)
        script.check("Split statistic", split["statistic"], "fit", criterion.kind, scale=criterion.scale)
        if split["left_levels"] is not None:
            goes_left = f"{name} %in% {literal(split['left_levels'])}"
        else:
            goes_left = f"{name} <= near({name}, {literal(split['threshold'])})"
            if math.isfinite(split["threshold"]):
                script.check(
                    "Threshold",
                    split["threshold"],
                    f"with(node, max({name}[z == 1], na.rm = TRUE))",
                    "closed form",
                    scale="0",
                )
        sides = f"ifelse(is.na({name}), {literal(bool(split['missing_left']))}, {goes_left})"
        script.check(
            "Rows on which nodes_ and the printed rule differ", 0, f"with(node, sum({sides} != z))", "count"
        )
        script.check(
            "Children are within the limits",
            1,
            "within_limits(nested_family(node$z), node, null$expected)",
            "count",
        )
        if is_exact:
            rival = (
                f"best_rival({number}, tried[[{index}]], allowances[{index}], {literal(split['statistic'])})"
            )
            script.check(
                "No rival cut is better",
                split["statistic"],
                rival,
                criterion.kind,
                scale=criterion.scale,
                at_most="TRUE",
                shown=literal(criterion.statistic),
            )
    script.leave_out(
        "That no leaf could have been split",
        "Leaves come from pruning and from the limits, and have no statistic.",
    )


def _check_leaves(script: Script, model: BaseTree, references: References) -> None:
    fitted, strata = model.fitted_, model.schema_.strata
    script.section("Leaves")
    null = (
        "own_fine_gray_null(d)"
        if fitted.prognosis.causes
        else f"cox_null({references.cox('1', 'd', 'breslow', 'robust = FALSE')}, d)"
    )
    script.refit(null)
    script.check(
        "Observed over expected events of all nodes",
        model.nodes_["risk"].to_numpy(),
        "sapply(members, observed_over_expected, fit$expected)",
        "closed form",
    )
    for leaf, curves in (*fitted.curves.items(), *fitted.mean_curves.items()):
        for stratum, curve in curves.items():
            # Strata go by number, since their labels can be the clusters' ids.
            name = f"Node {leaf + 1}{f', stratum {stratum + 1}' if strata else ''}: "
            rows = f"subset(rows_of({leaf + 1}), s == {stratum + 1})" if strata else f"rows_of({leaf + 1})"
            if curve.borrows:
                is_first = isinstance(curve, SurvivalCurve)
                script.refit(_borrowed(model, references, leaf, stratum, is_first))
                what, field = ("survival", "surv") if is_first else ("mean number of events", "cumhaz")
                script.check(name + what, curve.at(curve.time), f"fit${field}", "closed form")
                script.leave_out(
                    "Errors of the curves that borrow hazard", "They are an approximation of ours."
                )
            elif isinstance(curve, SurvivalCurve):
                references.check_survival(script, name, curve, rows)
            elif curve.is_probability or len(curve.time) == 0:
                references.check_incidence(script, name, curve, rows)
            else:
                references.check_hazard(script, name, curve, rows)


def _borrowed(model: BaseTree, references: References, leaf: int, stratum: int, first_events: bool) -> str:
    path = [*(node + 1 for node, _ in model.fitted_.tree.path_to(leaf)), leaf + 1]
    settings = (
        first_events,
        vars(model.fitted_.prognosis)["min_at_risk"],
        references.rows.has_sampling_weights,
    )
    return f"own_borrowed({literal(path)}, {stratum + 1}, {', '.join(map(literal, settings))})"


def _check_predictions(
    script: Script, model: Any, references: References, data: ModelData, learning: np.ndarray
) -> None:
    rows, times = (
        np.random.default_rng(script.seed).permutation(learning)[:N_PREDICTED_ROWS],
        data.spread_times,
    )
    causes = model.schema_.coding.causes if model.fitted_.prognosis.causes else ()
    predict = model.predict_cif if causes else model.predict_survival
    curves = predict(data.X.iloc[rows], times, None if data.strata is None else data.strata.iloc[rows])
    script.section("Predictions")
    script.code(f"at <- {literal(times)}")
    for number, (row, curve) in enumerate(zip(rows, curves, strict=True), 1):
        script.code(f"leaf <- attempt(leaf_mates({row + 1}))")
        if causes:
            script.refit(f"leaf_curves(leaf, {len(causes)}, at)")
            script.check(f"Incidence of sampled row {number}", curve, "fit", "closed form")
        else:
            leaf, stratum = (
                int(model.fitted_.tree.apply(data.dataset.values[[row]])[0]),
                int(data.dataset.rows.stratum[row]),
            )
            own = model.fitted_.curves[leaf].get(stratum)
            plain = f"survfit({data.inputs.outcome} ~ 1, leaf, weights = w, se.fit = FALSE)"
            script.refit(_borrowed(model, references, leaf, stratum, True) if own and own.borrows else plain)
            script.check(
                f"Survival of sampled row {number}",
                curve,
                "step_values(fit$time, fit$surv, at, 1)",
                "closed form",
            )


def _check_pruning(script: Script, model: BaseTree) -> None:
    candidates, table = model.candidates_, model.pruning_path_
    large = candidates.path.tree
    script.section("Pruning")
    script.code(f"large <- {literal({'statistic': large.nodes.statistic, 'last': large.branch_end})}")
    script.refit(
        f"own_pruning(large$statistic, large$last, {'max' if candidates.path.method == 'segal' else 'mean'})"
    )
    script.check("Sizes of the subtrees", table["n_leaves"].to_numpy(), "fit$n_leaves", "count")
    for column in ("alpha", "G"):
        script.check(f"{column} of the subtrees", table[column].to_numpy(), f"fit${column}", "closed form")
    if model.n_leaves_ > 1:
        statistics = model.nodes_["statistic"].dropna().to_numpy()
        script.check(
            "This tree is the subtree of its size",
            statistics,
            f"large$statistic[fit$splits[[match({model.n_leaves_}, fit$n_leaves)]]]",
            "closed form",
        )
    if model.n_leaves_ < len(large.leaves):
        script.leave_out(
            "Statistics of the splits that were pruned away",
            f"The pruning sequence is recomputed from ours. To audit them all, validate prune({len(large.leaves)}).",
        )
    if not table["G_validated"].isna().any():
        script.leave_out(
            "G_validated, from which the size was chosen",
            "It rests on resampled or held-out rows, which the audit does not replay.",
        )


def _check_groups(script: Script, model: BaseTree, references: References, rows: Dataset) -> None:
    if model.n_leaves_ == 1:
        return
    if model.n_leaves_ > MOST_LEAVES:
        script.leave_out("Prognostic groups", f"Amalgamation takes up to {MOST_LEAVES} leaves.")
        return
    groups, prognosis = amalgamate(model.fitted_, rows, _LEVEL, False), model.fitted_.prognosis
    script.section("Prognostic groups")
    if isinstance(prognosis, Incidence):
        call = references.gray("z", "pair", prognosis.causes, prognosis.rho)
        corrected = references.corrected_gray("pair", prognosis.causes, prognosis.rho)
    else:
        ties = model.get_params()["ties"]
        call, corrected = (
            references.robust_logrank("z", "pair", ties),
            references.corrected_logrank("z", "pair", ties),
        )
    if call is None:
        script.cannot_run("Statistics between groups", NO_FRACTIONAL_WEIGHTS)
        return
    leaves = groups.table["leaves"]
    script.code(f"compare <- function(pair) if (any(pair$event)) {call} else 0")
    script.code(f"corrected <- function(pair) {corrected}")
    for column, total in (("n", "nrow({})"), ("events", "sum({}$event)")):
        counted = ", ".join(total.format(f"rows_of({literal(members)})") for members in leaves)
        script.check(
            f"{'Rows' if column == 'n' else 'Events'} of the groups",
            groups.table[column].to_numpy(),
            f"c({counted})",
            "count",
        )
    pairs = [
        (f"Merge {step}", merge["leaves"], merge["with_leaves"], merge)
        for step, merge in enumerate(groups.merges.to_dict("records"), 1)
    ]
    pairs += [
        (
            f"Group {pair['group']} against {pair['versus']}",
            leaves[pair["group"]],
            leaves[pair["versus"]],
            pair,
        )
        for pair in groups.pairwise.to_dict("records")
    ]
    for name, first, second, found in pairs:
        pair = f"rows_of({literal(first + second)}, {literal(first)})"
        script.refit(f"compare({pair})")
        script.check(
            name,
            found["uncorrected_statistic"],
            "fit",
            "closed form",
            shown=literal(f"compare <- function(pair) {call}"),
        )
        if corrected and found["statistic"] != found["uncorrected_statistic"]:
            script.refit(f"corrected({pair})")
            script.check(
                f"{name}, corrected",
                found["statistic"],
                "fit",
                "iterative",
                shown=literal(f"corrected <- function(pair) {corrected}"),
            )
    if corrected is None:
        script.leave_out(
            "The corrected statistics between groups, and which were merged", NO_FRACTIONAL_WEIGHTS
        )
        return
    n_comparisons = (model.n_leaves_ - 1) ** 2
    if n_comparisons > script.budget // 4:
        script.leave_out(
            "That each merge was of the closest pair",
            f"It takes up to {n_comparisons:,} fits, over a quarter of the budget.",
        )
        return
    script.planned_fits += n_comparisons
    group_of = {leaf: group for group, members in leaves.items() for leaf in members}
    order = list(dict.fromkeys(group_of[leaf] for leaf in sorted(group_of)))
    script.check(
        "Each leaf's group",
        [order.index(group_of[leaf]) + 1 for leaf in sorted(group_of)],
        f"own_amalgamation({literal(sorted(group_of))}, corrected, {max(len(prognosis.causes), 1)}, {_LEVEL})",
        "count",
    )
