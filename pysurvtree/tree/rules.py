"""Splits and paths in words."""

import decimal
from dataclasses import dataclass
from itertools import compress

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.predictors import Predictor
from pysurvtree.engine.structure import Tree
from pysurvtree.kernels.nodes import reach

_DIGITS_ALWAYS_SHOWN = 6


@dataclass(frozen=True)
class Condition:
    """What a printed rule asks of one predictor. Bounds are as printed."""

    name: str
    known: bool  # whether any value that is not missing passes
    missing: bool
    above: str | None = None
    up_to: str | None = None
    levels: tuple[str, ...] = ()

    @property
    def predicate(self) -> str:
        """The words after the name."""
        if not self.known:
            return "is missing"
        if self.levels:
            words = f"= {self.levels[0]}" if len(self.levels) == 1 else f"in {{{', '.join(self.levels)}}}"
        elif self.above and self.up_to:
            words = f"in ({self.above}, {self.up_to}]"
        else:
            words = (
                f"<= {self.up_to}" if self.up_to else f"> {self.above}" if self.above else "is not missing"
            )
        return f"{words} or missing" if self.missing else words

    def __str__(self) -> str:
        return f"{self.name} {self.predicate}"

    @property
    def in_words(self) -> str:
        """For a reader who may not know the signs."""
        bounds = [
            f"{words} {bound}" for words, bound in (("over", self.above), ("at most", self.up_to)) if bound
        ]
        if len(bounds) == 2:
            bounds = [f"over {self.above} but at most {self.up_to}"]
        choices = [*self.levels, *bounds] or ["known"] * self.known
        return f"{self.name} is {' or '.join([*choices, *['not known'] * self.missing])}"


def rule_text(parts: list[Condition]) -> str:
    texts = [f"({part})" if part.known and part.missing and len(parts) > 1 else str(part) for part in parts]
    return " and ".join(texts) or "all rows"


@dataclass(frozen=True)
class Wording:
    """Puts the conditions of a tree into words."""

    tree: Tree
    predictors: tuple[Predictor, ...]
    had_missing: tuple[bool, ...]  # per predictor; only then do rules mention missing values
    is_indicator: tuple[bool, ...]  # per predictor: whether its values are 0 and 1
    thresholds: dict[int, str]  # per numeric split

    @classmethod
    def of(cls, tree: Tree, predictors: tuple[Predictor, ...], values: Floats) -> "Wording":
        thresholds = {
            int(node): _shown_threshold(tree.nodes.threshold[node], values[:, tree.nodes.feature[node]])
            for node in np.flatnonzero(tree.is_split)
            if predictors[tree.nodes.feature[node]].levels is None
        }
        is_missing = np.isnan(values)
        is_indicator = ((values == 0) | (values == 1) | is_missing).all(axis=0)
        flags = (tuple(map(bool, np.ravel(one))) for one in (is_missing.any(axis=0), is_indicator))
        return cls(tree, predictors, next(flags), next(flags), thresholds)

    def branch(self, node: int) -> Condition:
        """The condition that leads from a node's parent to it."""
        path = self.tree.path_to(node)
        return self._condition(int(self.tree.nodes.feature[path[-1][0]]), path, only_last_bound=True)

    def conditions(self, node: int) -> list[Condition]:
        """All the conditions on the way to a node, one per predictor."""
        path = self.tree.path_to(node)
        features = dict.fromkeys(int(self.tree.nodes.feature[split]) for split, _ in path)
        return [self._condition(feature, path) for feature in features]

    def rule(self, node: int) -> str:
        """`conditions` in words."""
        return rule_text(self.conditions(node))

    def interval(self, feature: int, missing: bool, above: str | None, up_to: str | None) -> Condition:
        name = self.predictors[feature].name
        if self.is_indicator[feature] and (above or up_to):
            return Condition(name, True, missing, levels=("1" if above else "0",))
        return Condition(name, True, missing, above, up_to)

    def _condition(
        self, feature: int, path: list[tuple[int, bool]], only_last_bound: bool = False
    ) -> Condition:
        nodes, predictor = self.tree.nodes, self.predictors[feature]
        steps = [(split, left) for split, left in path if nodes.feature[split] == feature]
        missing = self.had_missing[feature] and all(
            nodes.missing_left[split] == left for split, left in steps
        )
        if predictor.levels is not None:
            passes = np.all(
                [self.tree.levels_left(split, len(predictor.levels)) == left for split, left in steps], axis=0
            )
            levels = tuple(compress(predictor.levels, passes))
            return Condition(predictor.name, bool(levels), missing, levels=levels)
        bound: dict[bool, str] = {}
        for split, left in steps[-1:] if only_last_bound else steps:
            if np.isfinite(nodes.threshold[split]):
                bound[left] = self.thresholds[split]  # a later split always cuts closer
            elif not left:
                return Condition(predictor.name, False, missing)
        return self.interval(feature, missing, bound.get(False), bound.get(True))


def _shown_threshold(threshold: float, column: Floats) -> str:
    """The threshold, rounded up only as far as leaves every learning row on its side."""
    if not np.isfinite(threshold):
        return "inf"
    exact = decimal.Decimal(repr(float(threshold) + 0.0))
    next_value = column[column > reach(threshold)].min(initial=np.inf)
    for digits in range(_DIGITS_ALWAYS_SHOWN, 18):
        shown = float(decimal.Context(digits, decimal.ROUND_CEILING).plus(exact))
        if reach(shown) < next_value:
            break
    return repr(shown).removesuffix(".0")
