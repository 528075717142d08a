"""The fewest and shortest rules for a set of leaves.

The tree's cuts divide each predictor into cells: intervals or levels, and one for missing values. A rule is a set of
cells for each predictor. Each leaf's rule is widened as far as it takes in no part of any other group's leaf, and then
the rules that add nothing are dropped. So the rules of a group may overlap, but they describe exactly its leaves.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import compress
from operator import or_

import numpy as np

from pysurvtree.tree.rules import Condition, Wording

Rule = dict[int, int]  # by predictor, a bit for each cell that passes. One that is not named passes whole


class _Cells:
    """Those of one predictor. The highest bit is for missing values, if the learning rows had any."""

    def __init__(self, wording: Wording, feature: int) -> None:
        nodes = wording.tree.nodes
        self.wording, self.feature, self.predictor = wording, feature, wording.predictors[feature]
        shown = {
            nodes.threshold[node]: text
            for node, text in wording.thresholds.items()
            if nodes.feature[node] == feature
        }
        self.thresholds = sorted(filter(np.isfinite, shown))
        self.texts = [None, *map(shown.get, self.thresholds), None]
        self.size = len(self.predictor.levels or self.texts[1:])
        self.known, self.missing = (1 << self.size) - 1, wording.had_missing[feature] << self.size
        self.whole = self.known | self.missing

    def left_of(self, node: int) -> int:
        tree = self.wording.tree
        if self.predictor.levels is None:
            passes = np.append(self.thresholds, np.inf) <= tree.nodes.threshold[node]
        else:
            passes = tree.levels_left(node, self.size)
        return sum(1 << int(cell) for cell in np.flatnonzero(passes)) | self.missing * bool(
            tree.nodes.missing_left[node]
        )

    def span(self, cells: int) -> int:
        """With the cells between these, since a rule gives a number one interval."""
        known = cells & self.known
        if self.predictor.levels is not None or not known:
            return cells
        return cells | (1 << known.bit_length()) - (known & -known)

    def widened(self, cells: int, free: int) -> int:
        if self.predictor.levels is not None or free == self.whole:
            return free
        known = cells & self.known
        while (wider := (known | known << 1 | known >> 1) & free & self.known) != known:
            known = wider
        return known | free & self.missing

    def condition(self, cells: int) -> Condition:
        known, missing = cells & self.known, bool(cells & self.missing)
        if self.predictor.levels is not None:
            levels = tuple(compress(self.predictor.levels, (known >> cell & 1 for cell in range(self.size))))
            return Condition(self.predictor.name, bool(known), missing, levels=levels)
        if not known:
            return Condition(self.predictor.name, False, missing)
        above, up_to = self.texts[(known & -known).bit_length() - 1], self.texts[known.bit_length()]
        return self.wording.interval(self.feature, missing, above, up_to)

    def length(self, cells: int) -> int:
        """How many things a reader must check."""
        one = self.condition(cells)
        return len(one.levels) + bool(one.above) + bool(one.up_to) + one.missing


class GroupRules:
    def __init__(self, wording: Wording) -> None:
        tree = wording.tree
        self.cells = {
            int(one): _Cells(wording, int(one)) for one in np.unique(tree.nodes.feature[tree.is_split])
        }
        rules: dict[int, Rule] = {0: {}}
        for node in np.flatnonzero(tree.is_split).tolist():
            rule, cells = rules.pop(node), self.cells[tree.nodes.feature[node]]
            arriving, left = rule.get(cells.feature, cells.whole), cells.left_of(node)
            rules[node + 1] = rule | {cells.feature: arriving & left}
            rules[int(tree.nodes.right[node])] = rule | {cells.feature: arriving & ~left}
        self.of_leaf = rules

    def of(self, leaves: Sequence[int]) -> list[list[Condition]]:
        """A row is in one of the leaves if it meets all the conditions of any of these rules."""
        others = [rule for leaf, rule in self.of_leaf.items() if leaf not in leaves]
        wide = {leaf: self._widened(self.of_leaf[leaf], others) for leaf in leaves}
        inside = {
            leaf: {one for one in leaves if self._holds(rule, self.of_leaf[one])}
            for leaf, rule in wide.items()
        }
        uncovered, kept = set(leaves), {}
        while uncovered:
            leaf = max(leaves, key=lambda one: (len(inside[one] & uncovered), -len(wide[one])))
            kept[min(inside[leaf] & uncovered)] = self._conditions(wide[leaf], inside[leaf] & uncovered)
            uncovered -= inside[leaf]
        return [kept[leaf] for leaf in sorted(kept)]

    def _widened(self, rule: Rule, others: list[Rule]) -> Rule:
        """Whole conditions go first, and those that stay are then loosened."""
        rule = dict(rule)
        for may_loosen in (False, True):
            for feature in list(rule)[::-1]:
                cells = self.cells[feature]
                in_the_way = (
                    other.get(feature, cells.whole)
                    for other in others
                    if all(own & other.get(one, own) for one, own in rule.items() if one != feature)
                )
                free = cells.whole & ~reduce(or_, in_the_way, 0)
                if free == cells.whole:
                    del rule[feature]
                elif may_loosen:
                    rule[feature] = cells.widened(rule[feature], free)
        return rule

    def _holds(self, rule: Rule, inner: Rule) -> bool:
        return all(not inner.get(one, self.cells[one].whole) & ~cells for one, cells in rule.items())

    def _conditions(self, rule: Rule, leaves: set[int]) -> list[Condition]:
        """No looser than these leaves need, unless that is shorter."""
        conditions = []
        for feature, wide in rule.items():
            cells = self.cells[feature]
            needed = cells.span(reduce(or_, (self.of_leaf[leaf].get(feature, wide) for leaf in leaves)))
            conditions.append(cells.condition(min(needed, wide, key=cells.length)))
        return conditions
