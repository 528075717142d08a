"""The audit of a forest: a sample of its trees from their in-bag counts, and its out-of-bag scores."""

from dataclasses import replace

import numpy as np

from pysurvtree.arrays import Integers
from pysurvtree.crosscheck.inputs import PREDICTOR_PREFIX, ModelData, check_rows_of_fit
from pysurvtree.crosscheck.model_audit import N_PREDICTED_ROWS
from pysurvtree.crosscheck.references import References
from pysurvtree.crosscheck.script import Script
from pysurvtree.crosscheck.split_tables import splits_code
from pysurvtree.data.columns import label
from pysurvtree.engine.structure import Tree
from pysurvtree.engine.training import Training
from pysurvtree.estimator.base import holding
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.out_of_bag import OutOfBag, OutOfBagSummary
from pysurvtree.forest.pooling import PooledEnsemble
from pysurvtree.forest.rule import weights_over_time
from pysurvtree.r.code import literal

FOREST_PACKAGES = ("prodlim", "pec", "riskRegression")
_N_TREES = 3
# R's concordance compares all pairs of rows, and every leaf of the sampled trees needs its own curves.
MOST_SCORED_ROWS = 20_000


def audit_forest(script: Script, forest: CompetingRisksForest, data: ModelData) -> None:
    model, inputs, n_causes = forest.model_, data.inputs, len(forest.causes_)
    script.sources += ["splits", "forests"]
    script.packages += FOREST_PACKAGES
    inputs.write_rows(script, data.dataset.rows, list(range(1, n_causes + 1)))
    check_rows_of_fit(script, model, data)
    given = data.dataset.with_positive_weight()
    if len(given) != model.growth.n_rows:
        script.cannot_run("Trees and out-of-bag scores", "The in-bag counts are for another number of rows.")
        return
    if (
        forest.rows_
        and not data.difference
        and np.isnan(forest.rows_.values).sum() < np.isnan(given.values).sum()
    ):
        script.cannot_run("Trees and out-of-bag scores", "With nimpute, they were grown on imputed values.")
        return
    bag, n_trees = forest.rows_ or model.with_rows(data.dataset, None), len(model.ensemble.members)
    # The kernels' order of the rows follows from the data alone, so this finds each row's place in it.
    place = np.argsort(Training.of_fit(given, model.digest).source)
    generator = np.random.default_rng(script.seed)
    sampled = np.sort(generator.permutation(n_trees)[:_N_TREES])
    times = data.spread_times
    script.code(f"at <- {literal(times)}\ntotals <- matrix(0, NROW(d), {1 + n_causes * len(times)})")
    statistic = _statistic(script, model, References(inputs, given.rows))
    is_small = len(given) <= MOST_SCORED_ROWS
    is_pooled = isinstance(model.ensemble, PooledEnsemble)
    script.code("audited <- list()")
    for number in sampled:
        script.section(f"Tree {number}")
        sample = model.sample(int(number), bag.data)
        script.code(f"inbag <- {literal(np.bincount(sample, minlength=len(given))[place])}")
        if given.rows.is_clustered:
            script.check(
                "Clusters both in and out of bag",
                0,
                "length(intersect(d$id[inbag > 0], d$id[inbag == 0]))",
                "count",
            )
        _check_tree(script, _only(forest, bag, [number]), data, statistic, generator)
        if is_pooled:
            script.code("audited <- c(audited, list(list(members = members, inbag = inbag)))")
        elif is_small:
            script.prepare("Out-of-bag curves", f"totals <- add_out_of_bag(totals, splits, {n_causes}, at)")
    script.leave_out(
        "The other trees, and which cuts were tried",
        f"{len(sampled)} of {n_trees} trees are audited. Predictors and cuts are drawn at random.",
    )
    script.leave_out("Importance and minimal depth", "R's reference packages have no counterpart.")
    script.section("Out of bag")
    if not is_small:
        script.leave_out(
            "Out-of-bag curves and scores", f"R would be too slow beyond {MOST_SCORED_ROWS:,} rows."
        )
        return
    curves = _only(forest, bag, sampled).oob_cif(times)[bag.data.source][place]
    if is_pooled:
        for row in generator.permutation(np.flatnonzero(~np.isnan(curves[:, 0, 0])))[:N_PREDICTED_ROWS]:
            leaves = f"lapply(Filter(function(tree) tree$inbag[{row + 1}] == 0, audited), function(tree) leaf_of({row + 1}, tree$members, tree$inbag))"
            script.refit(_pooled(leaves, model, "at", True))
            script.check(
                "Incidence of a sampled row from the audited trees", curves[row], "fit", individual="TRUE"
            )
    else:
        script.check(
            "Incidence from the audited trees", curves, "totals[, -1] / totals[, 1]", individual="TRUE"
        )
    check_scores(script, model.summary(bag), bag, place)


def _pooled(leaves: str, model: FittedForest, at: str, first_events: bool) -> str:
    return f"own_pooled({leaves}, {len(model.causes)}, {at}, {literal(first_events)}, {literal(model.counts.has_sampling_weights)})"


def _only(forest: CompetingRisksForest, bag: OutOfBag, numbers: list[int] | Integers) -> CompetingRisksForest:
    """The estimator with some of its trees, so that the audit goes through the methods that users call."""
    ensemble = forest.model_.ensemble.only(numbers)
    return holding(
        forest, replace(forest.model_, ensemble=ensemble), OutOfBag(ensemble, bag.data, bag.workers)
    )


def _statistic(script: Script, model: FittedForest, references: References) -> str:
    rows = f"for_cause(node, cause, {literal(model.settings['criterion'] == 'modified_gray')})"
    if model.settings["time_weights"] is not None:
        distinct = np.unique(references.rows.y.time[references.rows.weight > 0])
        weights = weights_over_time(model.settings["time_weights"], distinct, len(model.causes))
        script.code(f"time_weights <- matrix({literal(weights)}, {len(weights)})")
        script.leave_out("The function of time weights", "It is Python code, so R is given its values.")
        test = f"own_logrank({rows}, node$z, emphasis = function(times) time_weights[cause, match(times, sort(unique(d$time)))])"
    elif references.has_whole_weights and references.rows.y.entry is None:
        test = f"survdiff(Surv(time, event) ~ z, {references.copies(rows)})"
    else:
        test = f"own_logrank({rows}, node$z)"
    return f"combine_causes(node, {literal(model.cause_weights)}, {literal(model.chosen['combine'])}, function(cause) {test})"


def _check_tree(
    script: Script,
    forest: CompetingRisksForest,
    data: ModelData,
    statistic: str,
    generator: np.random.Generator,
) -> None:
    model = forest.model_
    tree, n_causes, times = Tree(model.ensemble.members[0].nodes), len(model.causes), data.spread_times
    script.code(splits_code("splits", tree, data.inputs))
    script.code("members <- NULL")
    script.prepare("Sending the rows down the tree", "members <- route(splits)")
    # A split takes a fit per cause, and a leaf three.
    allowance = max(script.budget // (4 * _N_TREES * n_causes), 1)
    splits = np.flatnonzero(tree.is_split)
    if len(splits) >= allowance:
        script.leave_out(
            "The other nodes of the audited trees",
            f"The budget reaches {allowance} of each tree's splits and leaves: the root, and others at random.",
        )
    for node in np.sort(np.append(splits[:1], generator.permutation(splits[1:]))[:allowance]):
        script.code(f"node <- attempt(in_bag({node + 1}))")
        script.check(f"Node {node + 1}: split statistic", tree.nodes.statistic[node], statistic)
        script.planned_fits += n_causes
    leaves, first_rows = np.unique(tree.apply(data.dataset.values), return_index=True)
    chosen = np.sort(generator.permutation(len(leaves))[:allowance])
    rows = data.X.iloc[first_rows[chosen]]
    figures = {
        "incidence": (forest.predict_cif(rows, times), "leaf_curves({}, at)"),
        "cumulative hazard": (forest.predict_cumulative_hazard(rows, times), 'leaf_curves({}, at, "cumhaz")'),
        "time lost": (forest.predict_mortality(rows), "time_lost({}, max(d$time))"),
    }
    for index, leaf in enumerate(leaves[chosen]):
        for name, (ours, call) in figures.items():
            own = f"list(rep(members[[{leaf + 1}]], inbag[members[[{leaf + 1}]]]))"
            pooled = _pooled(own, model, "at", name == "incidence")
            if name == "time lost":
                pooled = (
                    f"{_pooled(own, model, 'event_times(d)', True)} %*% diff(c(event_times(d), max(d$time)))"
                )
            is_pooled = isinstance(model.ensemble, PooledEnsemble)
            script.refit(pooled if is_pooled else call.format(f"in_bag({leaf + 1}), {n_causes}"))
            script.check(f"Node {leaf + 1}: {name}", ours[index], "fit")


def check_scores(script: Script, summary: OutOfBagSummary, bag: OutOfBag, place: Integers) -> None:
    """The scores that the summary prints, from the whole forest's out-of-bag predictions."""
    n_causes, scores, is_weighted = bag.ensemble.n_causes, summary.scores, bag.rows.is_weighted
    if scores is None:
        script.leave_out("Out-of-bag scores", summary.problem)
        return
    if summary.concordance_horizon != bag.concordance_horizon:
        script.leave_out(
            "Out-of-bag scores", "They come from a file of format 1, whose concordance has no horizon."
        )
        return
    is_scored = bag.is_scored[place]
    script.code(f"scored <- d[setdiff(seq_len(NROW(d)), {literal(np.flatnonzero(~is_scored) + 1)}), ]")
    group = "scored$id" if bag.within_clusters else "numeric(nrow(scored))"
    if bag.twins is not None:
        predictors = f"scored[startsWith(names(scored), {literal(PREDICTOR_PREFIX)})]"
        script.code(f"twins <- attempt(numbered(paste({group}, row_texts({predictors}, 52))))")
    if bag.has_entry:
        for index, (cause, concordance) in enumerate(scores["concordance"].items()):
            script.code(f"risk <- {literal(bag.risks[place][is_scored, index])}")
            outcome = f"Surv(scored$entry, scored$time, scored$status == {index + 1})"
            script.refit(
                f"concordance({outcome} ~ risk{' + strata(scored$id)' * bag.within_clusters}, weights = scored$w, reverse = TRUE, timefix = FALSE)$concordance"
                if bag.twins is None
                else f"own_harrell(scored, risk, {index + 1}, {group}, twins)"
            )
            script.check(f"Cause {label(cause)}: concordance", concordance, "fit")
        return
    times = bag.default_times
    incidence = bag.curves(times)[place][is_scored]
    script.code(f"at <- sapply({literal(times)}, meant, x = d$time)")
    script.code("tau <- attempt(own_horizon(d))")
    script.check(
        "The concordance's horizon", bag.concordance_horizon, "tau", shown=literal("tau <- own_horizon(d)")
    )
    for index, (cause, row) in enumerate(scores.iterrows()):
        number, name = index + 1, f"Cause {label(cause)}"
        script.code(f"lost <- {literal(bag.risks[place][is_scored, index])}")
        script.code(f"risk <- matrix({literal(incidence[:, index])}, ncol = length(at))")
        null = f"matrix(leaf_curves(d, {n_causes}, at)[{number}, ], nrow(scored), length(at), byrow = TRUE)"
        if bag.within_clusters:
            others = "d[d$id != id | sum(d$id == id) < nrow(d) / 100, ]"
            null = f"t(sapply(unique(scored$id), function(id) leaf_curves({others}, {n_causes}, at)[{number}, ]))[numbered(scored$id), ]"
        if not np.isnan(row["concordance"]):
            # For a single event, pec's result depends on the order of rows with tied times.
            by_pec = f"cindex(list(matrix(lost)), Hist(time, status) ~ 1, censored_later(scored, tau), eval.times = tau, cause = {number}, verbose = FALSE)$AppCindex[[1]]"
            # It also divides by zero if the last time has both an event and a censoring.
            last = bag.outcome.y.event[bag.outcome.y.time == bag.outcome.times[-1]]
            pec_fails = is_weighted or n_causes == 1 or bag.within_clusters or (last.any() and not last.all())
            script.refit(
                f"own_concordance(censored_later(scored, tau), lost, {number}, tau, {group}{', twins' * (bag.twins is not None)})"
                if pec_fails or bag.twins is not None
                else by_pec
            )
            script.check(f"{name}: concordance", row["concordance"], "fit")
        for column, what, risk in (
            ("integrated_brier", "", "risk"),
            ("null_integrated_brier", " of the null model", null),
        ):
            by_score = (
                f"Score(list({risk}), Hist(time, status) ~ 1, censored_later(scored, at)[c('time', 'status')], times = at, cause = {number}, "
                "metrics = 'brier', summary = 'ibs', null.model = FALSE, se.fit = FALSE)$Brier$score$IBS[length(at)]"
            )
            script.refit(
                f"own_integrated_brier(censored_later(scored, at), {risk}, at, {number})"
                if is_weighted or not row["events"]
                else by_score
            )
            script.check(f"{name}: integrated Brier score{what}", row[column], "fit")
