"""Trees, groups and forests as plain text."""

from typing import Any

from pysurvtree.data.columns import label
from pysurvtree.estimator.door import Adapters
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.forest.out_of_bag import OutOfBagSummary
from pysurvtree.kernels.growing.search import ALL_CUTS
from pysurvtree.tree.amalgamation import PrognosticGroups
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.fitted import FittedTree


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def tree_text(model: BaseTree) -> str:
    """The heading and one line per node."""
    candidates, formula = model.candidates_, model.schema_.formula
    sizes = model.pruning_path_["n_leaves"]
    chosen = f"chosen by {candidates.description}, penalty {candidates.penalty:.4g}"
    if model.n_leaves_ != sizes[candidates.best]:
        chosen = "set with prune()"
    elif model.selection == "none":
        chosen = "not pruned"
    n_cuts = model.growth_.limits.n_cuts
    approximation = "" if n_cuts == ALL_CUTS else f", at most {counted(n_cuts, 'cut')} per predictor"
    if candidates.path.method == "segal":
        chosen += f"; Segal's pruning, with its kink at {counted(model.kink_, 'leaf', 'leaves')}"
    lines = [
        f"{type(model).__name__}: {model.growth_.description}{approximation}",
        *([f"Criterion: {model.criterion_}, since {model.growth_.reason}"] if model.growth_.reason else []),
        *([f"Formula: {formula.text}"] if formula else []),
        str(model.counts_),
        f"Size: {counted(model.n_leaves_, 'leaf', 'leaves')} of {sizes[0]:,} grown, {chosen}",
        "",
        *_node_lines(model.fitted_),
        "",
        "* marks a leaf. O/E is its observed over its expected events.",
        *(["Events in the tree are those of its causes."] if model.fitted_.prognosis.causes else []),
    ]
    return "\n".join(lines)


def _node_lines(fitted: FittedTree) -> list[str]:
    tree = fitted.tree
    lines = []
    for node in range(len(tree)):
        turns = [left for _, left in tree.path_to(node)]
        indent = "".join("|   " if left else "    " for left in turns[:-1])
        branch = f"{indent}{'|' if turns[-1] else '`'}-- " if turns else ""
        condition = str(fitted.wording.branch(node)) if turns else "all rows"
        figure = (
            f"split statistic {tree.nodes.statistic[node]:.2f}"
            if tree.is_split[node]
            else f"O/E {fitted.risk[node]:.2f} *"
        )
        size = f"{counted(fitted.n[node], 'row')}, {counted(fitted.events[node], 'event')}"
        lines.append(f"{branch}[{node + 1}] {' '.join(condition.splitlines())}: {size}, {figure}")
    return lines


def groups_text(groups: PrognosticGroups) -> str:
    """The groups' sizes, rules and pairwise statistics."""
    table = groups.table.drop(columns="leaves").rename(columns={"risk": "O/E"}).reset_index()
    formats = {"event_share": "{:.1%}".format, "event_rate": "{:.3g}".format, "O/E": "{:.2f}".format}
    lines = [
        f"{counted(len(groups), 'prognostic group')}{', from best to worst' if len(groups) > 1 else ''}",
        table.to_string(index=False, formatters=formats),
        "event_rate is per unit of follow-up time.",
    ]
    for (group, rules), leaves in zip(groups.conditions.items(), groups.table["leaves"], strict=True):
        lines += [
            "",
            f"Group {group} ({'node' if len(leaves) == 1 else 'nodes'} {', '.join(map(label, leaves))})",
        ]
        lines += [f"  {'or' if index else '  '} {rule}" for index, rule in enumerate(rules)]
    if len(groups) > 1:
        pairwise = groups.pairwise.iloc[:, : 5 if groups.corrections else 4]
        formatters: list[Any] = [str, str, "{:.2f}".format, "{:.2g}".format, "{:.2f}".format][
            : pairwise.shape[1]
        ]
        lines += [
            "",
            f"Pairwise {groups.prognosis.test_name} statistics.",
            "The p-values are optimistic: these rows also formed the groups.",
            pairwise.to_string(index=False, formatters=formatters),
            *(
                f"Some differ from R's, which is uncorrected_statistic: {reason}."
                for reason in groups.corrections
            ),
        ]
    return "\n".join(lines)


def forest_text(model: CompetingRisksForest) -> str:
    """The settings and the out-of-bag scores."""
    bag = model._out_of_bag_summary
    limits, formula = model.growth_.limits, model.schema_.formula
    cuts = "all cuts" if limits.n_cuts == ALL_CUTS else counted(limits.n_cuts, "random cut")
    lines = [
        f"CompetingRisksForest: {counted(len(model.ensemble_.members), 'tree')}, {model.growth_.description}",
        *([f"Formula: {formula.text}"] if formula else []),
        str(model.counts_),
        f"Each tree: {model.sampler_}; leaves of at least {counted(limits.min_samples_leaf, 'row')}",
        f"Each node: {counted(limits.max_features, 'predictor')}, {cuts}",
        *(
            [f"These settings are the best of {n_tried} tried, so the scores below are slightly optimistic."]
            if (n_tried := len(getattr(model, "tuning_", ()))) > 1
            else []
        ),
        "",
    ]
    if bag.scores is None:
        return "\n".join([*lines, f"There are no out-of-bag scores. {bag.problem}"])
    lines += [
        f"Out of bag, on {counted(bag.n_rows, 'row')}",
        bag.scores.reset_index().to_string(index=False, float_format="{:.4f}".format),
        _how_scored(bag, model.counts_.has_entry),
    ]
    return "\n".join(lines)


def _how_scored(bag: OutOfBagSummary, has_entry: bool) -> str:
    few = " The clusters are few, so concordance pairs only rows of the same one." * bag.within_clusters
    if has_entry:
        return f"With entry times, concordance is Harrell's for each cause's hazard, and there is no Brier score.{few}"
    end = (
        "the end of follow-up"
        if bag.concordance_horizon is None
        else f"the horizon {bag.concordance_horizon:.4g}"
    )
    return (
        f"Concordance is up to {end}. The Brier score is averaged over the times 0 to {bag.horizon:.4g}.{few}"
    )


ADAPTERS: Adapters = {PrognosticGroups: groups_text}
