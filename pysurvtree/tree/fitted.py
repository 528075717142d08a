"""A fitted tree: the chosen subtree, what its learning rows say about each node, and the other subtrees."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.fingerprint import Fingerprint
from pysurvtree.data.observations import Observations
from pysurvtree.data.times import read_times
from pysurvtree.engine.borrowing import Hierarchy
from pysurvtree.engine.growing import Grower, SplitRule
from pysurvtree.engine.partitioning import NO_ROWS, FittedPartition, takes_unknown_as_missing
from pysurvtree.engine.roles import Roles, is_adjusted
from pysurvtree.engine.scope import Scope
from pysurvtree.engine.structure import Tree
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.estimator.model import Settings
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.nonparametric.risks import known_until
from pysurvtree.tree.criteria import Criterion, criterion_named
from pysurvtree.tree.prognosis import Curves, MeanCurves, Prognosis
from pysurvtree.tree.rules import Wording
from pysurvtree.tree.selection import Candidates


class Grouping(NamedTuple):
    """A tree's prognostic groups, and the arguments of `amalgamate` that gave them."""

    of_node: Integers  # from 1 for a leaf, and 0 for a split
    n_groups: int | None
    level: float


def relative_risk(observed: Floats, expected: Floats) -> Floats:
    """Observed over expected events; 1 for rows that were never at risk at an event."""
    return np.divide(observed, expected, out=np.ones(len(observed)), where=expected > 0)


def node_risks(tree: Tree, learning: Dataset, prognosis: Prognosis) -> Floats:
    """Each node's O/E."""
    leaf_of_row, rows = tree.apply(learning.values), learning.rows
    observed, expected = (
        tree.branch_sums(np.bincount(leaf_of_row, rows.weight * events, len(tree)))
        for events in (prognosis.is_event(rows), prognosis.expected(learning))
    )
    return relative_risk(observed, expected)


def node_counts(tree: Tree, learning: Dataset, prognosis: Prognosis) -> dict[str, Any]:
    """The fields that every kind of tree derives from its subtree in the same way."""
    leaf_of_row = tree.apply(learning.values)
    n, events = (
        tree.branch_sums(np.bincount(leaf_of_row, counted, len(tree))).astype(np.int64)
        for counted in (None, prognosis.is_event(learning.rows))
    )
    wording = Wording.of(tree, learning.schema.encoding.predictors, learning.values)
    return {"tree": tree, "n": n, "events": events, "wording": wording}


def leaf_curves(tree: Tree, values: Floats, rows: Observations, prognosis: Prognosis) -> dict[str, Any]:
    sets = Hierarchy(tree.parent, tree.branch_end, tree.apply(values))
    return {"curves": prognosis.curves(rows, sets), "mean_curves": prognosis.mean_curves(rows, sets)}


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedTree(FittedPartition):
    """Node numbers are from 0 here, and from 1 wherever users see them."""

    criterion: str  # never "auto"
    candidates: Candidates
    seed: int | None  # from which its samples were drawn; None without selection, and in a file of format 1
    test_fingerprint: Fingerprint | None  # of a test sample that the user gave
    prognosis: Prognosis
    last_time: float
    tree: Tree
    n: Integers
    events: Integers
    relative_risk: Floats
    wording: Wording
    curves: Curves  # by leaf, then by the strata that it has rows of
    mean_curves: MeanCurves  # the same for the mean number of events; empty unless they recur
    grouping: Grouping | None = None  # a fit has none until they are needed, but a saved file keeps them
    is_prognostic: ClassVar[bool] = True  # whether its leaves differ in prognosis, and so can form groups

    @property
    def is_cut_by_test(self) -> bool:
        """Whether it was grown without selection, and lost the splits that a test sample cannot score, as in `MST`."""
        return self.seed is None and self.test_fingerprint is not None

    @staticmethod
    def choose_criterion(chosen: Settings, data: Dataset) -> tuple[str, str]:
        """The criterion to use, and why if the data chose it."""
        return chosen["criterion"], ""

    @staticmethod
    def method(criterion: str, chosen: Settings, data: Dataset) -> tuple[SplitRule, Prognosis]:
        """Check the settings that belong to this kind of tree against the data."""
        raise NotImplementedError

    @staticmethod
    def facts_of(criterion: str, prognosis: Prognosis, schema: Schema) -> Criterion:
        """The criterion's row in the table."""
        return criterion_named(criterion, len(prognosis.causes), is_adjusted(schema))

    @classmethod
    def describe(
        cls, tree: Tree, learning: Dataset, prognosis: Prognosis, criterion: str, chosen: Settings
    ) -> dict[str, Any]:
        """The fields that depend on the subtree."""
        curves = leaf_curves(tree, learning.values, learning.rows, prognosis)
        return (
            node_counts(tree, learning, prognosis)
            | curves
            | {"relative_risk": node_risks(tree, learning, prognosis)}
        )

    def completed(self, training: Training) -> Self:
        """With any fields that also depend on how the subtree was found."""
        return self

    @property
    def curve_names(self) -> tuple[str, ...]:
        """Of a leaf's curves, if it has several."""
        return self.schema.strata

    def curve_rows(self, data: Dataset, pools_strata: bool) -> Observations:
        """The rows, with a stratum for each of a leaf's curves."""
        return data.rows.pooled() if pools_strata else data.rows

    @property
    def n_leaves(self) -> int:
        return len(self.tree.leaves)

    @property
    def kink(self) -> int:
        return self.candidates.path.kink

    @property
    def is_pruned_by_hand(self) -> bool:
        return bool(self.n_leaves != self.pruning_path["n_leaves"][self.candidates.best])

    @cached_property
    def pruning_path(self) -> pd.DataFrame:
        return self.candidates.to_frame()

    @property
    def roles(self) -> Roles:
        return Roles.of(self.schema, self.settings.get("treatment"))

    @property
    def split_names(self) -> list[str]:
        """Of the predictors that it may split on."""
        return [self.schema.encoding.names[feature] for feature in self.roles.split]

    @property
    def facts(self) -> Criterion:
        return self.facts_of(self.criterion, self.prognosis, self.schema)

    @property
    def within_clusters(self) -> bool:
        """Whether the criterion gives each cluster its own risk sets."""
        return self.facts.within_clusters

    def read(self, data: Any) -> Dataset:
        return other_rows(type(self), self.criterion, self.settings, self.schema, data)

    def rows_from(self, kept: Training | None, data: Any) -> Training:
        """The rows of the fit, or those of `data` if it is given."""
        if data is not None:
            return Training.of_fit(self.read(data), self.digest, self.within_clusters)
        if kept is None:
            raise InputError(NO_ROWS)
        return kept

    def learning_rows(self, training: Training) -> Dataset:
        """The rows of the fit without any test sample."""
        return training.data.take(self.candidates.learning_rows)

    def grower(self, training: Training) -> Grower:
        rule = self.method(self.criterion, self.settings, training.data)[0]
        scope = scope_of(self.settings, training.data)
        return Grower(training, rule, self.growth.limits, self.growth.by_cluster, scope)

    def with_subtree(self, index: int, training: Training) -> Self:
        """With another subtree of the pruning path."""
        subtree, learning = self.candidates.path.subtree(index), self.learning_rows(training)
        fields = self.describe(subtree, learning, self.prognosis, self.criterion, self.settings)
        return replace(self, grouping=None, **fields).completed(training)

    def with_all_times(self, kept: Training | None, data: Any, pools_strata: bool = False) -> Self:
        """With the times of entry and censoring in its curves, which a file without rows lacks."""
        if data is None and not pools_strata and has_all_times(self.curves):
            return self
        training = self.rows_from(kept, data)
        self.require_same_rows(training)
        learning = self.learning_rows(training)
        curves = leaf_curves(
            self.tree, learning.values, self.curve_rows(learning, pools_strata), self.prognosis
        )
        return replace(
            self, schema=replace(self.schema, strata=()) if pools_strata else self.schema, **curves
        )

    def leaves_of(self, X: Any) -> Integers:
        values = self.values(X)
        leaves = self.tree.apply(values)
        if not (isinstance(X, Dataset) or self.unknown_as_missing):
            self.warn_of_new_gaps(values, leaves)
        return leaves

    def warn_of_new_gaps(self, values: Floats, leaves: Integers) -> None:
        """The fit could not learn where to send a missing value of a predictor that it always had."""
        tree, is_guessed, names = self.tree, np.zeros(len(leaves), np.bool_), []
        has_new_gaps = np.isnan(values).any(axis=0) & ~np.array(self.wording.had_missing)
        for node in np.flatnonzero(tree.is_split & has_new_gaps[tree.nodes.feature]):
            feature = tree.nodes.feature[node]
            here = (node < leaves) & (leaves < tree.branch_end[node]) & np.isnan(values[:, feature])
            is_guessed |= here
            names += [self.schema.encoding.names[feature]] * bool(here.any())
        if names:
            message = (
                f"{is_guessed.sum():,} of {len(leaves):,} rows lack {listing(dict.fromkeys(names))}, which no row of "
                "the fit did. They were sent to the larger side of each such split, so their leaves are a guess."
            )
            warnings.warn(message, PysurvtreeWarning, stacklevel=4)

    def groups_of(self, X: Any) -> Integers:
        assert self.grouping is not None
        return self.grouping.of_node[self.leaves_of(X)]

    @property
    def spare_features(self) -> set[int]:
        return set(range(len(self.schema.encoding.predictors))) - set(self.tree.nodes.feature.tolist())

    def curves_at(
        self, X: Any, times: Any, strata: Any, value_of: Callable[[Any, Floats], Floats], curves: Any = None
    ) -> Floats:
        """For each row, its leaf's curve in its stratum at these times."""
        leaves, times = self.leaves_of(X), read_times(times)
        stratum = self.schema.stratum_numbers(X, strata, len(leaves))
        return self._of_leaves(leaves, stratum, times, value_of, curves or self.curves)

    def _of_leaves(
        self,
        leaves: Integers,
        stratum: Codes,
        times: Floats,
        value_of: Callable[[Any, Floats], Floats],
        curves: Any,
    ) -> Floats:
        cells, cell_of_row = np.unique(np.column_stack([leaves, stratum]), axis=0, return_inverse=True)
        any_curve = next(curve for by_stratum in curves.values() for curve in by_stratum.values())
        shape = value_of(any_curve, times).shape
        require_room((len(leaves) + len(cells), *shape), FEWER_ROWS_OR_TIMES)
        values = np.full((len(cells), *shape), np.nan)
        unseen = []
        for index, (leaf, number) in enumerate(cells):
            if number in curves[leaf]:
                values[index] = value_of(curves[leaf][number], times)
            else:
                unseen.append(
                    f"node {leaf + 1}" + (f" with {self.curve_names[number]}" if self.curve_names else "")
                )
        if unseen:
            message = f"No learning row is in {listing(unseen)}, so rows there have no curve and get NaN."
            warnings.warn(message, PysurvtreeWarning, stacklevel=5)
        return values[cell_of_row.ravel()]

    def row_columns(self, X: Any) -> dict[str, Any]:
        leaves = self.leaves_of(X)
        groups = {"group": self.grouping.of_node[leaves]} if self.grouping else {}
        return {"node": leaves + 1, "risk": self.relative_risk[leaves], **groups}

    def follow_up_of(self, X: Any) -> Floats:
        ends = {
            (leaf, stratum): min(known_until(curve), self.last_time)
            for leaf, curves in self.curves.items()
            for stratum, curve in curves.items()
        }
        cells = zip(self.leaves_of(X), self.schema.stratum_numbers(X, None, len(X)), strict=True)
        return np.array([ends.get(cell, self.last_time) for cell in cells])

    @cached_property
    def nodes(self) -> pd.DataFrame:
        tree, nodes = self.tree, self.tree.nodes
        predictors = self.schema.encoding.predictors
        feature: list[str | None] = [None] * len(tree)
        left_levels: list[list[str] | None] = [None] * len(tree)
        threshold = nodes.threshold.copy()
        for node in np.flatnonzero(tree.is_split):
            predictor = predictors[nodes.feature[node]]
            feature[node] = predictor.name
            if predictor.levels is not None:
                goes_left = tree.levels_left(int(node), len(predictor.levels))
                left_levels[node] = list(compress(predictor.levels, goes_left))
                threshold[node] = np.nan
        return pd.DataFrame(
            {
                "node": np.arange(1, len(tree) + 1),
                "parent": pd.Series(tree.parent + 1, dtype="Int64").mask(tree.parent < 0),
                "depth": tree.depth,
                "feature": pd.Series(feature, dtype=object),
                "threshold": threshold,
                "left_levels": pd.Series(left_levels, dtype=object),
                "missing_left": pd.Series(nodes.missing_left, dtype="boolean").where(tree.is_split),
                "statistic": np.where(tree.is_split, nodes.statistic, np.nan),
                "n": self.n,
                "events": self.events,
                "risk": self.relative_risk,
                "is_leaf": ~tree.is_split,
            }
        )


def has_all_times(curves: Curves) -> bool:
    return any(one.entries.size for own in curves.values() for one in own.values())


def scope_of(chosen: Settings, data: Dataset) -> Scope:
    features = Roles.of(data.schema, chosen.get("treatment")).split
    return Scope.read(features, chosen["cuts"], chosen["cut_digits"], data)


def other_rows(
    kind: type[FittedTree], criterion: str, chosen: Settings, schema: Schema, data: Any
) -> Dataset:
    """Rows for a tree to be judged or regrown on, which must suit its criterion as the rows of the fit did."""
    other = schema.read(data, takes_unknown_as_missing(chosen)).with_positive_weight()
    other.rows.require_events()
    kind.method(criterion, chosen, other)
    return other
