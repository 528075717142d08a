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
    """Groups of leaves with a similar prognosis, as a tree's `amalgamate` returns them.

    They are numbered from 1 for the best prognosis, by their ratio of observed to expected events, and `len`
    gives their number. The groups were formed to differ on these very rows, so the p-values are optimistic. A
    statistic is corrected for few clusters or few expected events as in `logrank_test` and `gray_test`, and
    `uncorrected_statistic` is R's.

    Attributes
    ----------
    table : pandas.DataFrame
        One row for each group, indexed by its number. It has the node numbers of its `leaves`, and unweighted
        counts of its rows `n`, its `clusters` if there are any, and its `events`. The other columns use the
        weights: `event_share` is the events per row, `event_rate` the events per unit of follow-up time, and
        `risk` the ratio of observed to expected events.
    pairwise : pandas.DataFrame
        One row for each pair of groups, `group` and `versus`, with the χ² `statistic` that compares them, its
        `optimistic_p_value`, and the `uncorrected_statistic`.
    merges : pandas.DataFrame
        One row for each step that formed the groups, in order. It has the `leaves` that were merged
        `with_leaves`, the `statistic` between them, the `critical_value` that it did not exceed, and the
        `uncorrected_statistic`.
    conditions : dict of list of str
        The rules of each group. A row is in the group if any of them holds.
    curves : dict of dict
        The curve of each group in each stratum: a `SurvivalCurve`, or for competing risks a `CauseCurve`. The
        first key is the group's number. The second is the stratum's position in `strata`, or 0 without strata.
    mean_curves : dict of dict
        The mean number of events, as a `CauseCurve` under the same keys. It is empty unless events recur.
    strata : tuple of str
        The names of the strata, if there are any.
    corrections : tuple of str
        The reasons why some statistics in `pairwise` are not R's. It is empty if all are.
    holds_values_fixed : bool
        Whether subjects move between groups or strata in time. A curve then describes someone who stays in one.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")  # one eye of each patient was treated
    >>> tree = pst.ClusteredSurvivalTree(random_state=1)
    >>> tree = tree.fit_formula("Surv(futime, status) ~ trt + age + risk + cluster(id)", eyes)
    >>> groups = tree.amalgamate()
    >>> groups.table[["leaves", "n", "events", "risk"]].round(2)
           leaves    n  events  risk
    group
    1      [3, 5]  293      92  0.74
    2         [4]  101      63  2.01
    >>> groups.rules()
    {1: '(trt = 0 and risk <= 9) or (trt = 1)', 2: 'trt = 0 and risk > 9'}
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
        """Put the definition of each group into words.

        Returns
        -------
        dict of str
            The rule of each group, by its number. The rules of different branches are joined by "or".
        """
        return {
            group: " or ".join(f"({rule})" if len(rules) > 1 else rule for rule in rules)
            for group, rules in self.conditions.items()
        }

    def predict(self, X: Any) -> Integers:
        """Find the group that each row belongs to.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. After `fit_formula`, it is a data frame with the columns that the
            predictors are computed from.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of each row's group, from 1 for the best prognosis.
        """
        return self._group_of_leaf[
            self._tree.apply(self.schema.values(X, self._unknown_as_missing, for_thresholds=True))
        ]

    def plot(self, *, bands: bool = True) -> "Figure":
        """Draw the groups' curves, with a panel for each stratum and each of the tree's causes.

        If events recur, each stratum has one panel for their mean number and one for the first event.

        Parameters
        ----------
        bands : bool, default True
            Whether to shade the pointwise 95% confidence limits.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        return door.figure(self, bands)

    def __repr__(self) -> str:
        return door.text(self)


def amalgamate(fitted: FittedTree, data: Dataset, level: float) -> PrognosticGroups:
    """Merge the two groups that differ least, until all pairs differ at `level` over the number of pairs."""
    tree, prognosis, rows = fitted.tree, fitted.prognosis, data.rows
    if len(tree.leaves) > MOST_LEAVES:
        raise InputError(
            f"Amalgamation takes up to {MOST_LEAVES} leaves, not {len(tree.leaves):,}. "
            "Prune the tree first, with prune() or --leaves, or fit it with a higher penalty."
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
                (one, other, test.chi_square, test.p_value, test.uncorrected.statistic)
                for one, other, test in pairs
            ],
            columns=["group", "versus", "statistic", "optimistic_p_value", "uncorrected_statistic"],
        ),
        merges,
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
) -> tuple[list[Leaves], dict[frozenset[Leaves], Comparison], pd.DataFrame]:
    comparisons = {frozenset(pair): compare(*pair) for pair in combinations(groups, 2)}
    merges = []
    while comparisons:
        least = min(test.chi_square for test in comparisons.values())
        closest = next(pair for pair, test in comparisons.items() if test.chi_square <= least + TIE_TOLERANCE)
        critical_value = float(special.chdtri(comparisons[closest].df, level / len(comparisons)))
        if least > critical_value:
            break
        first, second = sorted(closest)
        uncorrected = comparisons[closest].uncorrected.statistic
        merges.append((_node_numbers(first), _node_numbers(second), least, critical_value, uncorrected))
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


def _branches(tree: Tree, leaves: Leaves) -> list[int]:
    """The fewest nodes whose branches hold exactly these leaves."""
    outsiders = ~tree.is_split
    outsiders[list(leaves)] = False
    is_pure = tree.branch_sums(outsiders) == 0
    return [int(node) for node in np.flatnonzero(is_pure) if node == 0 or not is_pure[tree.parent[node]]]
