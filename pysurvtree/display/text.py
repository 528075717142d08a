"""Fitted models and prognostic groups as plain text."""

from typing import Any

import numpy as np

from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.assessment.groups import GroupAssessment
from pysurvtree.assessment.result import Assessment
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.data.columns import label
from pysurvtree.data.formula.syntax import deparse
from pysurvtree.display.assessment_text import assessment_text, group_assessment_text, ratio_text
from pysurvtree.display.blend_text import additive_parts, blend_parts
from pysurvtree.display.forest_text import forest_parts
from pysurvtree.display.words import counted
from pysurvtree.engine.scope import cut_points
from pysurvtree.estimator.door import Adapters, adapter_for
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.kernels.growing.search import ALL_CUTS
from pysurvtree.regression.cause_specific_cox import FittedCauseSpecificCox
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree


def _heading(model: FittedTree) -> list[str]:
    formula, n_cuts = model.schema.formula, model.growth.limits.n_cuts
    approximation = "" if n_cuts == ALL_CUTS else f", at most {counted(n_cuts, 'cut')} per predictor"
    return [
        f"{model.name}: {model.growth.description}{approximation}",
        *([f"Criterion: {model.criterion}, since {model.growth.reason}"] if model.growth.reason else []),
        *([f"Formula: {formula.text}"] if formula else []),
        str(model.counts),
        *_cut_lines(model),
        *_size_lines(model),
        "",
    ]


def treatment_text(model: FittedTreatmentTree, rows: object) -> str:
    effects, (control, treated) = model.node_effects, model.arms.labels
    ratios = [f"HR {ratio_text(*row)}" for row in effects[["hazard_ratio", "lower", "upper"]].to_numpy()]
    name = model.schema.encoding.names[model.arms.feature]
    searched = (
        f"The leaves were searched for, so their hazard ratios are likely to differ less in a new trial. "
        f"To allow for that, their standard errors are multiplied by {model.widening:.2f}."
    )
    terms = known_terms_text(model)
    lines = [
        *_heading(model),
        *_node_lines(model, ratios),
        "",
        f"* marks a leaf. HR is the hazard ratio of {name} = {treated} against {control}, with 95% limits"
        f"{f', adjusted for {terms}' * bool(terms)}.",
        *[searched] * (model.n_leaves > 1),
        assumption(model),
    ]
    return "\n".join(lines)


def ratio_name(model: FittedTree) -> str:
    """Of the hazard ratios of a treatment, or of groups."""
    of_cause = "subdistribution " if model.is_prognostic else "cause-specific "
    return (
        f"{'adjusted ' * bool(known_terms_text(model))}{of_cause * bool(model.prognosis.causes)}hazard ratio"
    )


def assumption(model: FittedTreatmentTree) -> str:
    means = ["the adjustment"] * bool(known_terms_text(model)) + [
        "the weights"
    ] * model.counts.has_sampling_weights
    unless = f", or if all confounding is removed by {' and '.join(means)}" * bool(means)
    return f"The effects are causal only if the treatment was assigned at random{unless}."


def tree_text(model: FittedTree, rows: object) -> str:
    """The heading and one line per node."""
    ratios = [f"O/E {ratio:.2f}" for ratio in model.relative_risk]
    lines = [
        *_heading(model),
        *_node_lines(model, np.where(model.tree.is_split, "", ratios).tolist()),
        "",
        "* marks a leaf. O/E is its observed over its expected events.",
        *adjustment_lines(model),
        *(
            ["The tree counts only the events of the causes in its first line."]
            if model.prognosis.causes
            else []
        ),
    ]
    return "\n".join(lines)


def known_terms_text(model: FittedTree) -> str:
    terms = model.schema.formula.known_terms if model.schema.formula else ()
    return ", ".join(":".join(map(deparse, term)) for term in terms)


def adjustment_lines(model: FittedTree) -> list[str]:
    names = known_terms_text(model)
    return [
        f"The splits and O/E are adjusted for {names}. Curves and risks are as observed, and not adjusted."
    ] * bool(names)


def _cut_lines(model: FittedTree) -> list[str]:
    cuts, digits = model.settings["cuts"] or {}, model.settings["cut_digits"]
    parts = [f"{name} at {', '.join(map(label, cut_points(name, given)))}" for name, given in cuts.items()]
    if digits:
        parts.append(f"{'others ' * bool(cuts)}at numbers with {counted(digits, 'significant digit')}")
    return [f"Cuts: {'; '.join(parts)}"] * bool(parts)


def _size_lines(model: FittedTree) -> list[str]:
    candidates, sizes = model.candidates, model.pruning_path["n_leaves"]
    selection = candidates.selection
    chosen = f"chosen by {candidates.description}, penalty {candidates.penalty:.4g}"
    if selection.method == "none":
        chosen = "not pruned" if model.n_leaves == sizes[0] else "the largest subtree allowed"
    if selection.max_leaves:
        chosen += f", at most {counted(selection.max_leaves, 'leaf', 'leaves')}"
    if selection.standard_errors:
        errors = f"{selection.standard_errors:g} standard error{'s' * (selection.standard_errors != 1)}"
        chosen += f", the smallest within {errors} of the best"
    if model.is_pruned_by_hand:
        chosen = "set with prune()"
    if candidates.path.method == "segal":
        chosen += f"; Segal's pruning, with its kink at {counted(model.kink, 'leaf', 'leaves')}"
    lines = [f"Size: {counted(model.n_leaves, 'leaf', 'leaves')} of {sizes[0]:,} grown, {chosen}"]
    if selection.method != "none" and model.n_leaves > 1:
        smallest = sizes[candidates.smallest_within(1)]
        found = f"{counted(smallest, 'leaf', 'leaves')}, which prune({smallest}) gives"
        lines.append(
            f"Smallest tree about as good (within one standard error of the best): "
            f"{'this one' if smallest == model.n_leaves else found}"
        )
    return lines


def _node_lines(fitted: FittedTree, figures: list[str]) -> list[str]:
    tree = fitted.tree
    lines = []
    for node in range(len(tree)):
        turns = [left for _, left in tree.path_to(node)]
        indent = "".join("|   " if left else "    " for left in turns[:-1])
        branch = f"{indent}{'|' if turns[-1] else '`'}-- " if turns else ""
        condition = str(fitted.wording.branch(node)) if turns else "all rows"
        figure = (
            ", ".join(filter(None, [figures[node], f"split statistic {tree.nodes.statistic[node]:.2f}"]))
            if tree.is_split[node]
            else f"{figures[node]} *"
        )
        size = f"{counted(fitted.n[node], 'row')}, {counted(fitted.events[node], 'event')}"
        lines.append(f"{branch}[{node + 1}] {' '.join(condition.splitlines())}: {size}, {figure}")
    return lines


def groups_text(groups: FittedGroups, rows: object) -> str:
    """The groups' sizes, rules and pairwise statistics."""
    table = groups.table.drop(columns="leaves").rename(columns={"risk": "O/E"}).reset_index()
    formats = {"event_share": "{:.1%}".format, "event_rate": "{:.3g}".format, "O/E": "{:.2f}".format}
    lines = [
        f"{counted(len(table), 'prognostic group')}{', from best to worst' if len(table) > 1 else ''}",
        table.to_string(index=False, formatters=formats),
        "event_rate is per unit of follow-up time.",
        *adjustment_lines(groups.tree),
    ]
    for (group, rules), leaves in zip(groups.conditions.items(), groups.table["leaves"], strict=True):
        lines += [
            "",
            f"Group {group} ({'node' if len(leaves) == 1 else 'nodes'} {', '.join(map(label, leaves))})",
        ]
        lines += [f"  {'or' if index else '  '} {rule}" for index, rule in enumerate(rules)]
    if len(table) > 1:
        pairwise = groups.pairwise.iloc[:, : 5 if groups.corrections else 4]
        formatters: list[Any] = [str, str, "{:.2f}".format, "{:.2g}".format, "{:.2f}".format][
            : pairwise.shape[1]
        ]
        lines += [
            "",
            f"Pairwise {groups.test_name} statistics.",
            "The p-values are optimistic: these rows also formed the groups. assess gives honest figures.",
            pairwise.to_string(index=False, formatters=formatters),
            *(
                f"Some differ from R's, which is uncorrected_statistic: {reason}."
                for reason in groups.corrections
            ),
        ]
    return "\n".join(lines)


def regression_text(model: FittedRegression | FittedCauseSpecificCox, rows: object) -> str:
    return repr(model.summary())


# Each gives a heading, a table if there is one, and a note on it.
WITH_A_TABLE: Adapters = {
    FittedForest: forest_parts,
    FittedAdditive: additive_parts,
    FittedBlend: blend_parts,
}


def _with_table(model: object, rows: object) -> str:
    heading, table, note = adapter_for(model, WITH_A_TABLE, "text")(model, rows)
    if table is None:
        return str(heading)
    return "\n".join(
        [heading, table.reset_index().to_string(index=False, float_format="{:.4f}".format), note]
    )


ADAPTERS: Adapters = {
    FittedTree: tree_text,
    FittedTreatmentTree: treatment_text,
    **dict.fromkeys(WITH_A_TABLE, _with_table),
    FittedRegression: regression_text,
    FittedCauseSpecificCox: regression_text,
    FittedGroups: groups_text,
    Assessment: assessment_text,
    GroupAssessment: group_assessment_text,
}
