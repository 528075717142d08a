"""A chosen tree together with what its learning rows say about each node."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.observations import Observations
from pysurvtree.engine.borrowing import Hierarchy
from pysurvtree.engine.structure import Tree
from pysurvtree.tree.prognosis import Curves, MeanCurves, Prognosis
from pysurvtree.tree.rules import Wording


def relative_risk(observed: Floats, expected: Floats) -> Floats:
    """Observed over expected events; 1 for rows that were never at risk at an event."""
    return np.divide(observed, expected, out=np.ones(len(observed)), where=expected > 0)


@dataclass
class FittedTree:
    """Node numbers are from 0 here, and from 1 wherever users see them."""

    tree: Tree
    schema: Schema
    prognosis: Prognosis
    n: Integers
    events: Integers
    risk: Floats
    last_time: float
    learning: Dataset | None  # None after loading, which sets `wording` and the curves itself

    @classmethod
    def of(cls, tree: Tree, learning: Dataset, prognosis: Prognosis) -> "FittedTree":
        leaf_of_row, rows = tree.apply(learning.values), learning.rows

        def per_node(values: Floats | None) -> Floats:
            return tree.branch_sums(np.bincount(leaf_of_row, values, len(tree)))

        is_event = prognosis.is_event(rows).astype(float)
        risk = relative_risk(
            per_node(rows.weight * is_event), per_node(rows.weight * prognosis.expected(rows))
        )
        n, events = per_node(None).astype(np.int64), per_node(is_event).astype(np.int64)
        return cls(tree, learning.schema, prognosis, n, events, risk, float(rows.y.time.max()), learning)

    @cached_property
    def wording(self) -> Wording:
        assert self.learning is not None
        return Wording.of(self.tree, self.schema.encoding.predictors, self.learning.values)

    @cached_property
    def curves(self) -> Curves:
        """By leaf, then by the strata that it has rows of."""
        return self.prognosis.curves(*self._rows_in_nodes())

    @cached_property
    def mean_curves(self) -> MeanCurves:
        """The same for the mean number of events. Empty unless they recur."""
        return self.prognosis.mean_curves(*self._rows_in_nodes())

    def _rows_in_nodes(self) -> tuple[Observations, Hierarchy]:
        assert self.learning is not None
        tree = self.tree
        return self.learning.rows, Hierarchy(tree.parent, tree.branch_end, tree.apply(self.learning.values))

    def to_frame(self) -> pd.DataFrame:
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
                left_levels[node] = [
                    level for level, left in zip(predictor.levels, goes_left, strict=True) if left
                ]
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
                "risk": self.risk,
                "is_leaf": ~tree.is_split,
            }
        )
