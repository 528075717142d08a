"""Growing a whole tree in one call that does not hold the GIL."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper, kernel
from pysurvtree.kernels.criteria.interface import Criterion, prepare_node, score_cuts
from pysurvtree.kernels.growing.grouping import Predictors
from pysurvtree.kernels.growing.search import (
    LEFT,
    RIGHT,
    UNSEEN,
    Limits,
    Search,
    Split,
    gather_best,
    search_predictors,
    search_space,
)
from pysurvtree.kernels.nodes import LEAF, Nodes, empty_nodes, partition
from pysurvtree.kernels.outcome import is_repeat
from pysurvtree.kernels.vectors.hints import choose
from pysurvtree.kernels.vectors.lanes import WIDTH
from pysurvtree.kernels.vectors.random import RandomState, random_below, random_share

# The stack of pending nodes holds each one's range of rows, its depth, and its parent if it is a right child.
_START, _END, _DEPTH, _RIGHT_OF = range(4)


class Draws(NamedTuple):
    """How a forest's random draws count."""

    feature_weights: Floats = np.empty(0)  # empty for equal chances
    counts_repeats: bool = False  # whether a row drawn twice counts twice towards `min_samples_split`
    distinct_cuts: bool = False  # whether random cuts are always drawn among the distinct values


class Workspace:
    """The work arrays to grow trees one after another. For a small tree, making them costs as much as its growth."""

    def __init__(
        self, criterion: Criterion, predictors: Predictors, n_rows: int, limits: Limits, draws: Draws
    ) -> None:
        n_splits = min(n_rows // limits.min_samples_leaf, 2 ** min(limits.max_depth, 62))
        self.n_rows = n_rows
        self.search = search_space(
            predictors, n_rows, criterion.outcome.n_clusters, limits, draws.distinct_cuts
        )
        self.nodes = empty_nodes(2 * n_splits + 1, n_splits * (len(self.search.best.side) - 1))
        self.starts = np.empty(len(self.nodes.feature), np.uint32)
        pending = np.empty((min(limits.max_depth, n_splits) + 2, 4), np.int64)
        features = np.empty(np.count_nonzero(draws.feature_weights) or len(predictors.nominal), np.int32)
        self.fixed = (
            criterion,
            predictors,
            limits,
            draws,
            self.search,
            pending,
            features,
            self.nodes,
            self.starts,
        )

    def grow(self, rows: Indices, random: RandomState) -> tuple[Nodes, Indices, Indices]:
        """Returns the tree, the sample's rows leaf by leaf, and where each node's rows start among them."""
        rows, self.search.random[:] = rows.copy(), random
        n_nodes, n_level_flags = _grow(rows, *self.fixed)
        used = (
            array[: n_level_flags if array is self.nodes.level_left else n_nodes].copy()
            for array in self.nodes
        )
        return Nodes._make(used), rows, self.starts[:n_nodes].copy()


@kernel
def _grow(
    rows: Indices,
    criterion: Criterion,
    predictors: Predictors,
    limits: Limits,
    draws: Draws,
    search: Search,
    pending: Integers,
    features: Codes,
    nodes: Nodes,
    starts: Indices,
) -> tuple[int, int]:
    n_listed = 0
    for feature in range(len(predictors.nominal)):
        if len(draws.feature_weights) == 0 or draws.feature_weights[feature] > 0:
            features[n_listed] = feature
            n_listed += 1
    search.has_repeats[0] = False
    for position in range(len(rows)):
        search.has_repeats[0] |= is_repeat(rows, position)
    n_nodes = n_level_flags = 0
    _push(pending, 0, 0, len(rows), 0, -1)
    n_pending = 1
    while n_pending:
        n_pending -= 1
        start, end, depth = pending[n_pending, _START], pending[n_pending, _END], pending[n_pending, _DEPTH]
        node = n_nodes
        n_nodes += 1
        starts[node] = start
        if pending[n_pending, _RIGHT_OF] >= 0:
            nodes.right[pending[n_pending, _RIGHT_OF]] = node
        nodes.feature[node] = nodes.right[node] = nodes.level_start[node] = LEAF
        nodes.threshold[node] = np.nan
        nodes.missing_left[node] = False
        nodes.statistic[node] = 0.0
        members = rows[start:end]
        if depth >= limits.max_depth or not _may_split(
            criterion.outcome.status, members, limits, draws.counts_repeats
        ):
            continue
        if not prepare_node(criterion, members):
            continue
        n_tried, is_found = 0, False
        # In a forest, an unlucky draw must not end a branch, so further predictors are drawn until one splits.
        while not is_found and n_tried < (len(features) if limits.random_cuts else 1):
            first, n_tried = n_tried, min(n_tried + limits.max_features, len(features))
            for index in range(first, n_tried if limits.max_features < len(features) else 0):
                drawn = index + _draw_feature(features[index:], draws.feature_weights, search.random)
                features[index], features[drawn] = features[drawn], features[index]
            is_found = search_predictors(
                criterion, predictors, features[first:n_tried], members, limits, search
            )
        if not is_found:
            continue
        codes = search.gathered[gather_best(predictors, members, search)]
        n_level_flags += _write_split(
            predictors,
            search.best,
            codes,
            members,
            search.has_repeats[0],
            search.bins,
            nodes,
            node,
            n_level_flags,
        )
        nodes.statistic[node] = search.best.statistic[0]
        if limits.n_cuts > WIDTH:
            # Running sums over many cuts gather rounding error, so the winner is scored again on its own.
            score_cuts(criterion, members, search.bins, 0, 1, nodes.statistic[node:])
        middle = start + partition(members, search.bins, search.order)
        _push(pending, n_pending, middle, end, depth + 1, node)
        _push(pending, n_pending + 1, start, middle, depth + 1, -1)
        n_pending += 2
    return n_nodes, n_level_flags


@helper
def _push(pending: Integers, slot: int, start: int, end: int, depth: int, right_of: int) -> None:
    pending[slot, _START], pending[slot, _END] = start, end
    pending[slot, _DEPTH], pending[slot, _RIGHT_OF] = depth, right_of


@helper
def _draw_feature(features: Codes, weights: Floats, random: RandomState) -> int:
    """A place in `features`."""
    if len(weights) == 0:
        return random_below(random, len(features))
    total = 0.0
    for feature in features:
        total += weights[feature]
    rest = random_share(random) * total
    for place in range(len(features)):
        rest -= weights[features[place]]
        if rest < 0:
            return place
    return len(features) - 1


@helper
def _may_split(status: Codes, rows: Indices, limits: Limits, counts_repeats: bool) -> bool:
    if len(rows) < limits.min_samples_split:
        return False
    least_rows = max(0 if counts_repeats else limits.min_samples_split, 2 * limits.min_samples_leaf)
    n_rows = n_events = 0
    for position in range(len(rows)):
        if not is_repeat(rows, position):
            n_rows += 1
            n_events += 0 < status[rows[position]] <= limits.last_counted_status
            if n_rows >= least_rows and n_events >= limits.min_events:
                return True
    return False


@helper
def _write_split(
    predictors: Predictors,
    split: Split,
    codes: Indices,
    rows: Indices,
    has_repeats: bool,
    sides: Indices,
    nodes: Nodes,
    node: int,
    level_start: int,
) -> int:
    """Enter the split in the tree and each row's side in `sides`. Return how many level flags it used."""
    feature = split.feature[0]
    missing, nominal = predictors.n_values[feature], predictors.nominal[feature]
    largest_left, missing_side = split.largest_left[0], split.missing_side[0]
    n_right = 0
    if nominal:
        for position in range(len(rows)):
            sides[position] = choose(codes[position] == missing, missing_side, split.side[codes[position]])
            n_right += sides[position]
    else:
        for position in range(len(rows)):
            sides[position] = (
                missing_side if codes[position] == missing else np.int32(codes[position] > largest_left)
            )
            n_right += sides[position]
    right_less_left = 2 * n_right - len(rows)
    for position in range(len(rows) * has_repeats):
        right_less_left -= choose(is_repeat(rows, position), 2 * sides[position] - 1, 0)
    # Levels and missing values that the node does not have go to the larger child.
    unseen_left = right_less_left <= 0
    nodes.feature[node] = feature
    nodes.missing_left[node] = unseen_left if missing_side == UNSEEN else missing_side == LEFT
    if not nominal:
        code = split.largest_left[0]
        nodes.threshold[node] = (
            np.inf if code == missing else predictors.values[predictors.value_start[feature] + code]
        )
        return 0
    nodes.level_start[node] = level_start
    for level in range(missing):
        side = split.side[level]
        nodes.level_left[level_start + level] = unseen_left if side == UNSEEN else side != RIGHT
    return int(missing)
