"""The audit of the choice of a tree's size."""

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.crosscheck.inputs import FINGERPRINT, ModelData
from pysurvtree.crosscheck.of_growth import searched_names
from pysurvtree.crosscheck.script import Script
from pysurvtree.crosscheck.split_calls import SplitCalls
from pysurvtree.crosscheck.split_tables import shape_of, splits_code
from pysurvtree.data import resampling
from pysurvtree.engine.growing import Grower
from pysurvtree.engine.training import Training
from pysurvtree.r.code import literal
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.pruning import PruningPath
from pysurvtree.tree.selection import N_FOLDS, Selection, held_out_statistics, learning_samples

_N_TREES = 3
_FIGURES = "G_validated, from which the size was chosen"


def check_selection(script: Script, model: FittedTree, calls: SplitCalls, data: ModelData) -> None:
    """Follows `check_pruning`. R's `validated` and `charged` replace ours as far as R can recompute them."""
    selection, table = Selection.read(model.settings, has_test=False), model.pruning_path
    chosen = table["n_leaves"][model.candidates.best]
    script.section("The choice of size")
    if selection.method == "none":
        largest = "max(path$n_leaves[allowed_sizes(path)])"
        script.check("Without selection, the largest tree allowed is chosen", chosen, largest, "count")
        return
    script.code("validated <- NULL\ncharged <- path$n_leaves - 1\njudged <- d")
    has_own_test = selection.method == "test_sample" and model.counts.n_rows == model.growth.n_rows
    if why := _why_not_replayed(model, calls, data, has_own_test and data.test is None):
        script.leave_out(_FIGURES, why)
        candidates = model.candidates
        script.code(
            f"validated <- {literal(candidates.validated)}\ncharged <- {literal(candidates.splits_charged)}"
        )
        script.code(f"penalty <- {literal(candidates.penalty)}")
    else:
        grower = model.grower(
            Training.of_fit(data.dataset.with_positive_weight(), model.digest, model.within_clusters)
        )
        if selection.method == "test_sample":
            _check_test_sample(script, model, selection, calls, grower, data.test)
        else:
            _check_resamples(script, model, selection, calls, grower, data)
        script.section("The choice of size")
        script.check(
            "G_validated of the subtrees", table["G_validated"].to_numpy(), "fit", scale="max(path$G, 1)"
        )
        script.code("validated <- fit")
        penalty = f"own_penalty(settings$penalty, {grower.rule.df}, nrow(judged))"
        script.check("Penalty", model.candidates.penalty, penalty)
        script.code(f"penalty <- attempt({penalty})")
    scores = "validated - penalty * charged"
    script.check("Scores of the subtrees", table["score"].to_numpy(), scores, scale="max(path$G, 1)")
    n_samples = N_FOLDS if selection.method == "cross_validation" else 1
    errors = f"own_std_error(validated, {model.candidates.df} * charged, {n_samples})"
    script.check("Their standard errors", table["std_error"].to_numpy(), errors, scale="max(path$G, 1)")
    script.check("The size with the best score", chosen, f"own_choice(path, {scores}, {errors})", "count")


def _why_not_replayed(model: FittedTree, calls: SplitCalls, data: ModelData, lacks_test: bool) -> str:
    if model.seed is None and not model.is_cut_by_test:
        return "A file of format 1 does not record how its samples were drawn."
    if data.difference:
        return "The samples were drawn from other data."
    if lacks_test:
        return "It rests on a test sample that the audit was not given. Pass that as test=."
    return calls.why_none


def _check_test_sample(
    script: Script,
    model: FittedTree,
    selection: Selection,
    calls: SplitCalls,
    grower: Grower,
    test: ModelData | None,
) -> None:
    path, learning = model.candidates.path, model.candidates.learning_rows
    script.section("The test sample")
    if test is None:
        judge, judged = grower, resampling.rows_outside(learning, len(grower.training))
        script.code("judged <- all_rows[!all_rows$row %in% d$row, ]")
        is_third = "holds_out_a_third(draws_of(1 * (all_rows$row %in% d$row), all_rows))"
        script.check("It is a third of the clusters or rows, each taken whole", 1, is_third, "count")
    else:
        assert model.test_fingerprint is not None
        script.compared(
            "These are the test data of the fit", FINGERPRINT, model.test_fingerprint.difference(test.columns)
        )
        causes, inputs = list(model.prognosis.causes) or [1], test.inputs
        script.code(inputs.digest.check("Digest of its columns", "test_data"))
        rows = inputs.rows_code(
            script, test.dataset.rows, causes, unknown_as_missing=model.unknown_as_missing
        )
        script.prepare("Reading its columns", f"judged <- (function(data) {rows})(test_data)")
        judge = model.grower(Training.prepare(test.dataset.with_positive_weight(), model.within_clusters))
        judged = resampling.all_rows(len(judge.training))
    earned = held_out_statistics(selection, path.tree, grower, learning, judge, judged)
    script.code(f"large$earned <- {literal(earned)}")
    if model.is_cut_by_test:
        eventless = "sum(!vapply(route(large, judged), function(rows) any(judged$event[rows]), TRUE))"
        script.check("Nodes of the large tree without an event in it", 0, eventless, "count")
    nodes = script.some_of(path.splits_by_strength(), max(script.budget // (4 * calls.criterion.r_cost), 1))
    if len(nodes):
        script.planned_fits += len(nodes) * calls.criterion.r_cost
        script.check(
            f"Statistics of {len(nodes)} of the {path.n_splits[0]} splits on it",
            earned[nodes],
            f"earned_on(large, d, judged, {literal(nodes + 1)})",
            shown=calls.shown,
            **calls.accuracy,
        )
    script.refit("path$totals(large$earned)")


def _check_resamples(
    script: Script,
    model: FittedTree,
    selection: Selection,
    calls: SplitCalls,
    grower: Grower,
    data: ModelData,
) -> None:
    resampled, is_bootstrap = model.candidates.resampled, selection.method == "bootstrap"
    n_rows, n_wanted = len(grower.training), selection.n_resamples * (1 if is_bootstrap else N_FOLDS)
    # A tree without splits has no statistic to check, so those come last.
    shuffled = np.random.default_rng(script.seed).permutation(len(resampled))
    audited = sorted(shuffled, key=lambda number: len(resampled[number].tree) == 1)[:_N_TREES]
    given = model.settings["random_state"]
    seed = given if isinstance(given, int | np.integer) else model.seed
    script.code("resampled <- list()")
    samples = learning_samples(grower, selection, resampling.seed_sequence(seed))
    for number, (path, sample) in enumerate(zip(resampled, samples, strict=False)):
        judged = resampling.all_rows(n_rows) if is_bootstrap else resampling.rows_outside(sample, n_rows)
        tree = path.tree
        earned = held_out_statistics(selection, tree, grower, sample, grower, judged)
        per_node = {"statistic": tree.nodes.statistic, "earned": earned}
        if number in audited:
            script.section(f"Resampled tree {number + 1}")
            script.code(
                f"{splits_code('tree', tree, data.inputs, **per_node)}\nresampled[[{number + 1}]] <- tree"
            )
            counts = np.bincount(grower.training.source[sample], minlength=n_rows)  # in the order of the data
            _check_resampled_tree(script, path, earned, calls, counts, is_bootstrap)
        else:
            script.code(f"resampled[[{number + 1}]] <- {literal(shape_of(tree) | per_node)}")
    script.section("The choice of size")
    script.check("Resampled trees", len(resampled), literal(n_wanted), "count")
    script.leave_out(
        "The statistics of the other resampled trees, and the rival cuts of all",
        f"R recomputes statistics in {len(audited)} of the {len(resampled)} trees, and takes ours for the rest.",
    )
    if is_bootstrap:
        everyone = searched_names(model, data.inputs)
        script.refit(f"path$G - own_optimism(large, path, resampled, {literal(everyone)})")
    else:
        script.prepare(
            "Averaging over the folds", "charged <- own_cross_validation(path, resampled)$n_splits"
        )
        script.refit("own_cross_validation(path, resampled)$G")


def _check_resampled_tree(
    script: Script, path: PruningPath, earned: Floats, calls: SplitCalls, counts: Integers, is_bootstrap: bool
) -> None:
    script.code(f"counts <- {literal(counts)}")
    what, test = (
        ("is a bootstrap sample of", "is_bootstrap_sample")
        if is_bootstrap
        else ("leaves out a third of", "holds_out_a_third")
    )
    script.check(
        f"Its sample {what} the clusters or rows, each taken whole",
        1,
        f"{test}(draws_of(counts, d))",
        "count",
    )
    if len(path.tree) == 1:
        return
    members = "lapply(route(tree), function(rows) rows[counts[rows] > 0])"
    script.check(
        "Splits that break a limit on depth, rows, events or clusters",
        0,
        f"sum(broken_limits(tree, {members}))",
        "count",
    )
    cost = 2 * calls.criterion.r_cost
    nodes = script.some_of(path.splits_by_strength(), max(script.budget // (4 * _N_TREES * cost), 1))
    script.planned_fits += cost * len(nodes)
    some, numbers = f"{len(nodes)} of its {path.n_splits[0]} splits", literal(nodes + 1)
    other = "the data" if is_bootstrap else "the rows left out"
    on_other = (
        f"statistics_on(tree, d, {numbers})"
        if is_bootstrap
        else f"earned_on(tree, d[counts > 0, ], d[counts == 0, ], {numbers})"
    )
    for name, ours, reference in (
        (
            f"Statistics of {some} on its sample",
            path.tree.nodes.statistic,
            f"statistics_on(tree, sample_rows(counts), {numbers})",
        ),
        (f"Their statistics on {other}", earned, on_other),
    ):
        script.check(name, ours[nodes], reference, shown=calls.shown, **calls.accuracy)
