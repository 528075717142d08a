"""Merging leaves with like prognosis into a few ranked groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Codes, Floats, Indices, Integers
from pysurvtree.data import resampling
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Counts
from pysurvtree.data.paths import Paths
from pysurvtree.engine.borrowing import Hierarchy
from pysurvtree.engine.partitioning import NO_ROWS, FittedPartition
from pysurvtree.engine.roles import is_adjusted
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError, listing
from pysurvtree.kernels.growing.rescore import split_statistic
from pysurvtree.kernels.growing.search import TIE_TOLERANCE
from pysurvtree.nonparametric.chi_square import Comparison
from pysurvtree.tree.fitted import FittedTree, Grouping, has_all_times, relative_risk
from pysurvtree.tree.group_rules import GroupRules
from pysurvtree.tree.prognosis import Curves, MeanCurves, Prognosis
from pysurvtree.tree.rules import Condition, rule_text

MOST_LEAVES = 300
# Up to this size, a tree's default groups take no longer than its fit, and are formed wherever they are of use.
MOST_LEAVES_UNASKED = 50
LEVEL = 0.05

Leaves = tuple[int, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedGroups(FittedPartition):
    """Its `schema`, `counts` and `digest` are of the rows that formed the groups, which need not be the tree's."""

    name = "PrognosticGroups"

    tree: FittedTree  # with its `grouping`
    on_learning_rows: bool  # whether a test sample among the rows was left out
    last_time: float
    table: pd.DataFrame
    pairwise: pd.DataFrame
    merges: pd.DataFrame
    curves: Curves  # by group, then stratum
    mean_curves: MeanCurves  # the same for the mean number of events; empty unless they recur
    corrections: tuple[str, ...]  # why some pairwise statistics are not R's
    holds_values_fixed: bool  # whether subjects move between groups or strata in time

    @property
    def grouping(self) -> Grouping:
        assert self.tree.grouping is not None
        return self.tree.grouping

    @property
    def prognosis(self) -> Prognosis:
        return self.tree.prognosis

    @property
    def strata(self) -> tuple[str, ...]:
        return self.schema.strata

    @property
    def formed_on_test_sample(self) -> bool:
        """Whether rows that the tree held out helped to form the groups."""
        return not self.on_learning_rows and len(self.tree.candidates.learning_rows) < self.tree.growth.n_rows

    @property
    def test_name(self) -> str:
        return self.growth.description if is_adjusted(self.schema) else self.prognosis.test_name

    @cached_property
    def rule_parts(self) -> dict[int, list[list[Condition]]]:
        rules, of_node = GroupRules(self.tree.wording), self.grouping.of_node
        return {group: rules.of(np.flatnonzero(of_node == group).tolist()) for group in self.table.index}

    @property
    def conditions(self) -> dict[int, list[str]]:
        """A row is in the group if any of them holds."""
        return {group: [*map(rule_text, rules)] for group, rules in self.rule_parts.items()}

    @cached_property
    def as_tree(self) -> FittedTree:
        """The tree in which each leaf has its group's curves and O/E."""
        tree, of_node = self.tree, self.grouping.of_node

        def by_leaf(curves: Any) -> Any:
            return {leaf: curves.get(of_node[leaf], {}) for leaf in tree.tree.leaves.tolist() if curves}

        return replace(
            tree,
            schema=self.schema,
            counts=replace(tree.counts, predictors_change=self.holds_values_fixed),
            last_time=self.last_time,
            relative_risk=np.where(of_node, self.table["risk"].to_numpy()[of_node - 1], tree.relative_risk),
            curves=by_leaf(self.curves),
            mean_curves=by_leaf(self.mean_curves),
        )

    @property
    def unknown_as_missing(self) -> bool:
        return self.tree.unknown_as_missing

    @property
    def spare_features(self) -> set[int]:
        return self.tree.spare_features

    def meant_cause(self, cause: Any) -> Any:
        return self.tree.meant_cause(cause)

    def risk(self, X: Any, times: Any, cause: Any, strata: Any = None) -> Floats:
        return self.as_tree.risk(X, times, cause, strata)

    def ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        return self.as_tree.ranking(X, tau, cause)

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        return self.as_tree.along(paths, X, times, stratum)

    def row_columns(self, X: Any) -> dict[str, Any]:
        return self.as_tree.row_columns(X)

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        return self.as_tree.curve_columns(X, times)

    def follow_up_of(self, X: Any) -> Floats:
        return self.as_tree.follow_up_of(X)

    def rows_from(self, kept: Training | None, data: Any) -> Training:
        """The rows that formed the groups: those that were kept, or the same ones in `data`."""
        if kept is None and data is None:
            raise InputError(NO_ROWS)
        training = self.tree.rows_from(kept, data)
        self.require_same_rows(training)
        return training

    def formed_on(self, training: Training) -> Dataset:
        return self.tree.learning_rows(training) if self.on_learning_rows else training.data

    def with_all_times(self, kept: Training | None, data: Any, pools_strata: bool) -> Self:
        """With the times of entry and censoring in its curves, which a file without rows lacks."""
        if data is None and not pools_strata and has_all_times(self.curves):
            return self
        formed = self.formed_on(self.rows_from(kept, data))
        rows, sets = self.tree.curve_rows(formed, pools_strata), Hierarchy.flat(self.tree.groups_of(formed))
        return replace(
            self,
            schema=replace(self.schema, strata=rows.strata),
            curves=self.prognosis.curves(rows, sets),
            mean_curves=self.prognosis.mean_curves(rows, sets),
        )


def amalgamate(
    fitted: FittedTree, training: Training, on_learning_rows: bool, n_groups: int | None, level: float
) -> FittedGroups:
    """Merge the two groups that differ least, until `n_groups` are left or else all pairs differ at `level`."""
    tree, prognosis = fitted.tree, fitted.prognosis
    if len(tree.leaves) > MOST_LEAVES:
        raise InputError(
            f"Amalgamation takes up to {MOST_LEAVES} leaves, not {len(tree.leaves):,}. "
            "Prune the tree first, with prune() or --leaves, or fit it with a higher penalty."
        )
    if n_groups and n_groups > len(tree.leaves):
        raise InputError(
            f"{n_groups} groups need as many leaves, and this tree has {len(tree.leaves)}. "
            "Ask for fewer groups, or choose a larger tree with prune() or --leaves."
        )
    used = fitted.candidates.learning_rows if on_learning_rows else resampling.all_rows(len(training))
    data = training.data.take(used)
    leaf_of_row = tree.apply(data.values)
    members = {int(leaf): np.flatnonzero(leaf_of_row == leaf) for leaf in tree.leaves}
    empty = [leaf + 1 for leaf, found in members.items() if len(found) == 0]
    if empty:
        raise InputError(
            f"No row of these data reaches node {listing(empty)}. Use more rows or a smaller tree."
        )

    def rows_of(leaves: Leaves) -> Integers:
        return np.concatenate([members[leaf] for leaf in leaves])

    test = _test_of(fitted, training)

    def compare(first: Leaves, second: Leaves) -> Comparison:
        both = rows_of(first + second)
        return test(used[both], np.arange(len(both)) < len(rows_of(first)))

    groups, comparisons, merges = _merge_leaves([(leaf,) for leaf in members], compare, n_groups, level)
    table = _describe(fitted, data, [rows_of(leaves) for leaves in groups])
    ranking = np.argsort(table["risk"].to_numpy(), kind="stable")
    ranked = {number: groups[index] for number, index in enumerate(ranking, 1)}
    table = table.iloc[ranking].set_index(pd.Index(list(ranked), name="group"))
    table.insert(0, "leaves", pd.Series({number: _node_numbers(leaves) for number, leaves in ranked.items()}))
    group_of_leaf = np.zeros(len(tree), np.int64)
    for number, leaves in ranked.items():
        group_of_leaf[list(leaves)] = number
    pairs = [
        (one, other, comparisons[frozenset((ranked[one], ranked[other]))])
        for one, other in combinations(ranked, 2)
    ]
    rows, sets = data.rows, Hierarchy.flat(group_of_leaf[leaf_of_row])
    holds_values_fixed = rows.change_within_subjects(group_of_leaf[leaf_of_row].astype(float))
    return FittedGroups(
        settings={"level": level, "n_groups": n_groups},
        schema=replace(data.schema, strata=rows.strata),
        counts=replace(
            fitted.counts if on_learning_rows else Counts.of(rows), predictors_change=holds_values_fixed
        ),
        growth=replace(fitted.growth, n_rows=len(training)),
        digest=training.digest,
        tree=replace(fitted, grouping=Grouping(group_of_leaf, n_groups, level)),
        on_learning_rows=on_learning_rows,
        last_time=float(rows.y.time.max()),
        table=table,
        pairwise=pd.DataFrame(
            [
                (one, other, found.chi_square, found.p_value, found.uncorrected.statistic)
                for one, other, found in pairs
            ],
            columns=["group", "versus", "statistic", "optimistic_p_value", "uncorrected_statistic"],
        ),
        merges=merges,
        curves=prognosis.curves(rows, sets),
        mean_curves=prognosis.mean_curves(rows, sets),
        corrections=tuple(
            dict.fromkeys(
                reason for _, _, found in pairs if found.correction for reason in found.correction.split("; ")
            )
        ),
        holds_values_fixed=holds_values_fixed,
    )


def with_groups(model: FittedTree, kept: Training | None) -> FittedTree:
    """With the groups that it has already, or else the default ones if its rows and its size allow."""
    if model.grouping or kept is None or not model.is_prognostic or model.n_leaves > MOST_LEAVES_UNASKED:
        return model
    return amalgamate(model, kept, True, None, LEVEL).tree


def _test_of(fitted: FittedTree, training: Training) -> Callable[[Indices, Any], Comparison]:
    """Of some rows, of which the flagged ones are the first set. An adjusted tree uses its own criterion."""
    if not is_adjusted(fitted.schema):
        return lambda rows, in_first: fitted.prognosis.compare(training.data.rows.take(rows), in_first)
    grower = fitted.grower(training)

    def adjusted(rows: Indices, in_first: Any) -> Comparison:
        order = np.argsort(rows)
        return Comparison.of(split_statistic(grower.criterion(rows[order]), rows[order], in_first[order]), 1)

    return adjusted


def _node_numbers(leaves: Leaves) -> list[int]:
    return [leaf + 1 for leaf in leaves]


def _merge_leaves(
    groups: list[Leaves], compare: Callable[[Leaves, Leaves], Comparison], n_groups: int | None, level: float
) -> tuple[list[Leaves], dict[frozenset[Leaves], Comparison], pd.DataFrame]:
    comparisons = {frozenset(pair): compare(*pair) for pair in combinations(groups, 2)}
    merges = []
    while comparisons:
        least = min(test.chi_square for test in comparisons.values())
        closest = next(pair for pair, test in comparisons.items() if test.chi_square <= least + TIE_TOLERANCE)
        critical_value = float(special.chdtri(comparisons[closest].df, level / len(comparisons)))
        if len(groups) == n_groups or (least > critical_value and not n_groups):
            break
        first, second = sorted(closest)
        uncorrected = comparisons[closest].uncorrected.statistic
        merges.append(
            (
                _node_numbers(first),
                _node_numbers(second),
                least,
                np.nan if n_groups else critical_value,
                uncorrected,
            )
        )
        merged = tuple(sorted(first + second))
        groups = [group for group in groups if group not in closest]
        comparisons = {pair: found for pair, found in comparisons.items() if not pair & closest}
        comparisons.update({frozenset((group, merged)): compare(group, merged) for group in groups})
        groups.append(merged)
    columns = ["leaves", "with_leaves", "statistic", "critical_value", "uncorrected_statistic"]
    return sorted(groups), comparisons, pd.DataFrame(merges, columns=columns)


def _describe(fitted: FittedTree, data: Dataset, members: list[Integers]) -> pd.DataFrame:
    rows, y = data.rows, data.rows.y
    is_event = fitted.prognosis.is_event(rows)

    def weighted(values: Any) -> Floats:
        return np.array([rows.weight[found] @ values[found] for found in members], dtype=float)

    observed, follow_up = weighted(is_event), weighted(y.time if y.entry is None else y.time - y.entry)
    clusters = (
        {"clusters": [len(np.unique(rows.cluster[found])) for found in members]} if rows.is_clustered else {}
    )
    return pd.DataFrame(
        {
            "n": [len(found) for found in members],
            **clusters,
            "events": [int(is_event[found].sum()) for found in members],
            "event_share": observed / weighted(np.ones(len(rows))),
            "event_rate": np.divide(
                observed, follow_up, out=np.full(len(members), np.nan), where=follow_up > 0
            ),
            "risk": relative_risk(observed, weighted(fitted.prognosis.expected(data))),
        }
    )
