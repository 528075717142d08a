"""The audit of a tree's prognostic groups. It follows that of the tree's nodes, whose rows are in `members`."""

from dataclasses import replace

import numpy as np

from pysurvtree.arrays import Integers
from pysurvtree.crosscheck.inputs import ModelData
from pysurvtree.crosscheck.references import References
from pysurvtree.crosscheck.script import Script
from pysurvtree.crosscheck.split_tables import condition_code
from pysurvtree.engine.roles import is_adjusted
from pysurvtree.engine.training import Training
from pysurvtree.r.code import literal
from pysurvtree.tree.amalgamation import LEVEL, MOST_LEAVES, FittedGroups, amalgamate
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.prognosis import Incidence


def check_default_groups(
    script: Script,
    model: FittedTree,
    kept: Training | None,
    references: References,
    data: ModelData,
    learning: Integers,
) -> None:
    if model.n_leaves > MOST_LEAVES:
        script.leave_out("Prognostic groups", f"Amalgamation takes up to {MOST_LEAVES} leaves.")
    elif model.n_leaves > 1:
        rows = kept or Training.prepare(data.dataset.take(learning), model.within_clusters)
        groups = amalgamate(
            model, rows, kept is not None, *(model.grouping[1:] if model.grouping else (None, LEVEL))
        )
        # Those that a saved tree holds are the ones that it predicts.
        check_groups(
            script,
            replace(groups, tree=model) if model.grouping else groups,
            references,
            data,
            learning,
            False,
        )


def _check_rules(script: Script, groups: FittedGroups, data: ModelData, learning: Integers) -> None:
    for group, rules in groups.rule_parts.items():
        code = " | ".join(
            f"({' & '.join(condition_code(one, data.inputs) for one in rule) or 'row > 0'})" for rule in rules
        )
        own = f"rows_of({literal(groups.table['leaves'][group])})$row"
        script.check(
            f"Group {group}: its rules select its rows", 1, f"setequal(subset(d, {code})$row, {own})", "count"
        )
    predicted = np.bincount(
        groups.tree.groups_of(data.dataset.take(learning)), minlength=len(groups.table) + 1
    )[1:]
    script.check("Rows of the groups by predict()", predicted, literal(groups.table["n"].to_numpy()), "count")


def check_groups(
    script: Script,
    groups: FittedGroups,
    references: References,
    data: ModelData,
    learning: Integers,
    with_curves: bool,
) -> None:
    model, prognosis = groups.tree, groups.prognosis
    script.section("Prognostic groups")
    if is_adjusted(model.schema):
        call = corrected = "split_statistic(pair, null_model(pair))"
    elif isinstance(prognosis, Incidence):
        call = references.gray("z", "pair", prognosis.causes, prognosis.rho)
        if references.rows.has_sampling_weights:
            call = f"{{ pair$w <- rescaled(pair, pair$status > 0); {call} }}"
        corrected = references.corrected_gray("pair", prognosis.causes, prognosis.rho)
    else:
        ties = model.settings["ties"]
        call = references.robust_logrank("z", "pair", ties)
        corrected = references.corrected_logrank("z", "pair", ties)
    leaves, tolerance = groups.table["leaves"], "adjusted score" * is_adjusted(model.schema)
    script.code(f"compare <- function(pair) if (any(pair$event)) or_zero({call}) else 0")
    script.code(f"corrected <- function(pair) {corrected}")
    for column, total in (("n", "nrow({})"), ("events", "sum({}$event)")):
        counted = ", ".join(total.format(f"rows_of({literal(members)})") for members in leaves)
        script.check(
            f"{'Rows' if column == 'n' else 'Events'} of the groups",
            groups.table[column].to_numpy(),
            f"c({counted})",
            "count",
        )
    _check_rules(script, groups, data, learning)
    for group, by_stratum in groups.curves.items() if with_curves else ():
        for stratum, curve in by_stratum.items():
            name = f"Group {group}{f', stratum {stratum + 1}' * bool(groups.strata)}: "
            references.check_curve(
                script, name, curve, f"subset(rows_of({literal(leaves[group])}), s == {stratum + 1})"
            )
    pairs = [
        (f"Merge {step}", merge["leaves"], merge["with_leaves"], merge)
        for step, merge in enumerate(groups.merges.to_dict("records"), 1)
    ]
    for row in groups.pairwise.to_dict("records"):
        one, other = row["group"], row["versus"]
        pairs.append((f"Group {one} against {other}", leaves[one], leaves[other], row))
    for name, first, second, found in pairs:
        pair = f"rows_of({literal(first + second)}, {literal(first)})"
        script.refit(f"compare({pair})")
        script.check(
            name,
            found["uncorrected_statistic"],
            "fit",
            tolerance,
            shown=literal(f"compare <- function(pair) {call}"),
        )
        if found["statistic"] != found["uncorrected_statistic"]:
            script.refit(f"corrected({pair})")
            script.check(
                f"{name}, corrected",
                found["statistic"],
                "fit",
                "iterative",
                shown=literal(f"corrected <- function(pair) {corrected}"),
            )
    n_comparisons = (model.n_leaves - 1) ** 2
    if n_comparisons > script.budget // 4:
        script.leave_out(
            "That each merge was of the closest pair",
            f"It takes up to {n_comparisons:,} fits, over a quarter of the budget.",
        )
        return
    script.planned_fits += n_comparisons
    group_of = {leaf: group for group, members in leaves.items() for leaf in members}
    rule = f"{literal(groups.grouping.level)}, {groups.grouping.n_groups or 0}"
    order = list(dict.fromkeys(group_of[leaf] for leaf in sorted(group_of)))
    script.check(
        "Each leaf's group",
        [order.index(group_of[leaf]) + 1 for leaf in sorted(group_of)],
        f"own_amalgamation({literal(sorted(group_of))}, corrected, {max(len(prognosis.causes), 1)}, {rule})",
        "count",
    )
