"""Merging leaves with like prognosis into a few ranked groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.engine.borrowing import Hierarchy
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError, listing
from pysurvtree.estimator import door
from pysurvtree.kernels.growing.search import TIE_TOLERANCE
from pysurvtree.nonparametric.chi_square import Comparison
from pysurvtree.tree.fitted import FittedTree, relative_risk
from pysurvtree.tree.prognosis import Curves, MeanCurves, Prognosis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_LEAVES = 300

Leaves = tuple[int, ...]


@dataclass(frozen=True, repr=False)
class PrognosticGroups:
    """Groups of leaves, numbered from 1 for the best prognosis.

    `table` describes the groups, `pairwise` compares them, and `merges` lists the steps that made them.
    The p-values are optimistic: the groups were formed to differ on these very rows. A statistic is corrected
    for few clusters or expected events as in `logrank_test`, and `uncorrected_statistic` is R's.
    """

    table: pd.DataFrame
    pairwise: pd.DataFrame
    merges: pd.DataFrame
    conditions: dict[int, list[str]]  # a row is in the group if any of them holds
    curves: Curves  # by group, then stratum
    mean_curves: MeanCurves  # the same for the mean number of events; empty unless they recur
    corrections: tuple[str, ...]  # why some pairwise statistics are not R's
    holds_values_fixed: bool  # whether subjects move between groups or strata in time
    prognosis: Prognosis
    _tree: Tree
    _group_of_leaf: Integers
    schema: Schema
    _unknown_as_missing: bool

    def __len__(self) -> int:
        return len(self.table)

    @property
    def strata(self) -> tuple[str, ...]:
        return self.schema.strata

    def rules(self) -> dict[int, str]:
        """Each group's definition in words."""
        return {
            group: " or ".join(f"({rule})" if len(rules) > 1 else rule for rule in rules)
            for group, rules in self.conditions.items()
        }

    def predict(self, X: Any) -> Integers:
        """The group of each row."""
        return self._group_of_leaf[
            self._tree.apply(self.schema.values(X, self._unknown_as_missing, for_thresholds=True))
        ]

    def plot(self, *, bands: bool = True) -> "Figure":
        """Draw the groups' curves, with a panel per stratum and cause."""
        return door.figure(self, bands)

    def __repr__(self) -> str:
        return door.text(self)


def amalgamate(fitted: FittedTree, data: Dataset, level: float) -> PrognosticGroups:
    """Merge the two groups that differ least, until all pairs differ at `level` over the number of pairs."""
    tree, prognosis, rows = fitted.tree, fitted.prognosis, data.rows
    if len(tree.leaves) > MOST_LEAVES:
        raise InputError(
            f"Amalgamation takes up to {MOST_LEAVES} leaves, not {len(tree.leaves):,}. Prune the tree first."
        )
    leaf_of_row = tree.apply(data.values)
    members = {int(leaf): np.flatnonzero(leaf_of_row == leaf) for leaf in tree.leaves}
    empty = [leaf + 1 for leaf, found in members.items() if len(found) == 0]
    if empty:
        raise InputError(
            f"No row of these data reaches node {listing(empty)}. Use more rows or a smaller tree."
        )

    def rows_of(leaves: Leaves) -> Integers:
        return np.concatenate([members[leaf] for leaf in leaves])

    def compare(first: Leaves, second: Leaves) -> Comparison:
        both = rows_of(first + second)
        return prognosis.compare(rows.take(both), np.arange(len(both)) < len(rows_of(first)))

    groups, comparisons, merges = _merge_leaves([(leaf,) for leaf in members], compare, level)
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
    sets = Hierarchy.flat(group_of_leaf[leaf_of_row])
    return PrognosticGroups(
        table,
        pd.DataFrame(
            [
                (one, other, test.equivalent, test.p_value, test.uncorrected.statistic)
                for one, other, test in pairs
            ],
            columns=["group", "versus", "statistic", "optimistic_p_value", "uncorrected_statistic"],
        ),
        pd.DataFrame(
            merges, columns=["leaves", "with_leaves", "statistic", "critical_value", "uncorrected_statistic"]
        ),
        {
            number: [fitted.wording.rule(node) for node in _branches(tree, leaves)]
            for number, leaves in ranked.items()
        },
        prognosis.curves(rows, sets),
        prognosis.mean_curves(rows, sets),
        tuple(
            dict.fromkeys(
                reason for _, _, test in pairs if test.correction for reason in test.correction.split("; ")
            )
        ),
        rows.change_within_subjects(group_of_leaf[leaf_of_row].astype(float)),
        prognosis,
        tree,
        group_of_leaf,
        replace(data.schema, strata=rows.strata),
        fitted.unknown_as_missing,
    )


def _node_numbers(leaves: Leaves) -> list[int]:
    return [leaf + 1 for leaf in leaves]


def _merge_leaves(
    groups: list[Leaves], compare: Callable[[Leaves, Leaves], Comparison], level: float
) -> tuple[
    list[Leaves], dict[frozenset[Leaves], Comparison], list[tuple[list[int], list[int], float, float, float]]
]:
    comparisons = {frozenset(pair): compare(*pair) for pair in combinations(groups, 2)}
    merges = []
    while comparisons:
        least = min(test.equivalent for test in comparisons.values())
        closest = next(pair for pair, test in comparisons.items() if test.equivalent <= least + TIE_TOLERANCE)
        critical_value = float(special.chdtri(comparisons[closest].df, level / len(comparisons)))
        if least > critical_value:
            break
        first, second = sorted(closest)
        merges.append(
            (
                _node_numbers(first),
                _node_numbers(second),
                least,
                critical_value,
                comparisons[closest].uncorrected.statistic,
            )
        )
        merged = tuple(sorted(first + second))
        groups = [group for group in groups if group not in closest]
        comparisons = {pair: found for pair, found in comparisons.items() if not pair & closest}
        comparisons.update({frozenset((group, merged)): compare(group, merged) for group in groups})
        groups.append(merged)
    return sorted(groups), comparisons, merges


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
            "risk": relative_risk(observed, weighted(fitted.prognosis.expected(rows))),
        }
    )


def _branches(tree: Tree, leaves: Leaves) -> list[int]:
    """The fewest nodes whose branches hold exactly these leaves."""
    outsiders = ~tree.is_split
    outsiders[list(leaves)] = False
    is_pure = tree.branch_sums(outsiders) == 0
    return [int(node) for node in np.flatnonzero(is_pure) if node == 0 or not is_pure[tree.parent[node]]]
