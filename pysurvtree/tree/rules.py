"""Splits and paths in words."""

import decimal
from dataclasses import dataclass

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.predictors import Predictor
from pysurvtree.tree.structure import Tree

_DIGITS_ALWAYS_SHOWN = 6


@dataclass(frozen=True)
class Wording:
    """Puts the conditions of a tree into words."""

    tree: Tree
    predictors: tuple[Predictor, ...]
    had_missing: tuple[bool, ...]  # per predictor; only then do rules mention missing values
    thresholds: dict[int, str]  # per numeric split

    @classmethod
    def of(cls, tree: Tree, predictors: tuple[Predictor, ...], values: Floats) -> "Wording":
        thresholds = {
            int(node): _shown_threshold(tree.nodes.threshold[node], values[:, tree.nodes.feature[node]])
            for node in np.flatnonzero(tree.is_split)
            if predictors[tree.nodes.feature[node]].levels is None
        }
        return cls(tree, predictors, tuple(bool(np.isnan(column).any()) for column in values.T), thresholds)

    def branch(self, node: int) -> str:
        """The condition that leads from a node's parent to it."""
        name, condition = self.branch_parts(node)
        return f"{name} {condition}"

    def branch_parts(self, node: int) -> tuple[str, str]:
        """`branch` as the predictor's name and the rest."""
        path = self.tree.path_to(node)
        feature = int(self.tree.nodes.feature[path[-1][0]])
        return self.predictors[feature].name, self._condition(feature, path, only_last_bound=True)

    def rule(self, node: int) -> str:
        """All the conditions on the way to a node, one per predictor."""
        path = self.tree.path_to(node)
        features = dict.fromkeys(int(self.tree.nodes.feature[split]) for split, _ in path)
        parts = [f"{self.predictors[feature].name} {self._condition(feature, path)}" for feature in features]
        bracketed = [
            f"({part})" if part.endswith(" or missing") and len(parts) > 1 else part for part in parts
        ]
        return " and ".join(bracketed) or "all rows"

    def _condition(self, feature: int, path: list[tuple[int, bool]], only_last_bound: bool = False) -> str:
        nodes, levels = self.tree.nodes, self.predictors[feature].levels
        steps = [(split, left) for split, left in path if nodes.feature[split] == feature]
        takes_missing = self.had_missing[feature] and all(
            nodes.missing_left[split] == left for split, left in steps
        )
        if levels is None:
            known = self._interval(steps[-1:] if only_last_bound else steps)
        else:
            passes = np.all(
                [self.tree.levels_left(split, len(levels)) == left for split, left in steps], axis=0
            )
            names = [level for level, kept in zip(levels, passes, strict=True) if kept]
            known = (
                None if not names else f"= {names[0]}" if len(names) == 1 else f"in {{{', '.join(names)}}}"
            )
        if known is None:
            return "is missing"
        return f"{known} or missing" if takes_missing else known

    def _interval(self, steps: list[tuple[int, bool]]) -> str | None:
        """The numbers that pass all these splits; None if only missing values do."""
        bound: dict[bool, str] = {}
        for split, left in steps:
            if np.isfinite(self.tree.nodes.threshold[split]):
                bound[left] = self.thresholds[split]  # a later split always cuts closer
            elif not left:
                return None
        if len(bound) == 2:
            return f"in ({bound[False]}, {bound[True]}]"
        return f"<= {bound[True]}" if True in bound else f"> {bound[False]}" if bound else "is not missing"


def _shown_threshold(threshold: float, column: Floats) -> str:
    """The threshold, rounded up only as far as leaves every learning row on its side."""
    if not np.isfinite(threshold):
        return "inf"
    exact = decimal.Decimal(repr(float(threshold) + 0.0))
    next_value = column[column > threshold].min(initial=np.inf)
    for digits in range(_DIGITS_ALWAYS_SHOWN, 18):
        shown = float(decimal.Context(digits, decimal.ROUND_CEILING).plus(exact))
        if shown < next_value:
            break
    return repr(shown).removesuffix(".0")
