"""The search for a node's best split: candidate cuts, size limits and ties, for every criterion.

A predictor's groups of rows are lined up in one or more orders, and each order is cut at every place:

- a numeric or ordinal predictor has one order, or two when missing values may go to either side;
- up to `ALL_SUBSETS_UP_TO` categories are lined up so that every subset starts exactly one order;
- more categories are lined up by their mean residual, and then treated as ordinal.

With random cuts, few categories are shuffled in place of the full set of orders. With distinct cuts, any number of
categories are instead divided by tosses of a coin.

Of equal splits, the first in this sequence wins. Bounds only spare the scoring of cuts that are clearly worse.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Flags, Floats, Indices
from pysurvtree.kernels.compiler import helper, inlined
from pysurvtree.kernels.criteria.few_cuts import MOST_CUTS
from pysurvtree.kernels.criteria.interface import Criterion, exhaustive_up_to, score_cuts
from pysurvtree.kernels.growing.bounding import score_contenders
from pysurvtree.kernels.growing.grouping import (
    Groups,
    Predictors,
    gather_codes,
    group_between_random_cuts,
    group_by_value,
    groups,
    most_groups,
)
from pysurvtree.kernels.vectors.hints import indices
from pysurvtree.kernels.vectors.random import RandomState, random_below

ALL_SUBSETS_UP_TO = 10
# Statistics this close are equal, and the first found wins. Rounding must not decide between them.
TIE_TOLERANCE = 1e-9
_LEAST_STATISTIC = 1e-12
_GATHERED_AT_ONCE = 8
ALL_CUTS = 2**40
LEFT, RIGHT, UNSEEN = 0, 1, 2
_RESIDUAL, _WEIGHT = range(2)
_LOWEST, _HIGHEST = range(2)


class Limits(NamedTuple):
    """When a node may split. Rows, events and clusters are counted once, however often they were drawn."""

    max_depth: int
    max_features: int
    min_samples_split: int
    min_events: int
    last_counted_status: int  # `min_events` counts the rows with a status from 1 to this
    min_samples_leaf: int
    min_expected_events: float
    min_clusters: int
    n_cuts: int  # per order of the groups; ALL_CUTS for an exact search
    random_cuts: bool  # whether a limited number of cuts is drawn at random, not spaced evenly


class Split(NamedTuple):
    """The best split so far, in arrays of one element because kernels change it in place."""

    statistic: Floats
    feature: Codes
    largest_left: Codes  # the code that gives the threshold; `n_values` if all known values go left
    side: Codes  # of each level of a nominal predictor
    missing_side: Codes


class Search(NamedTuple):
    """Scratch space, and the result."""

    gathered: Indices  # the codes of a few predictors x the node's rows
    gathered_features: Codes  # those predictors
    groups: Groups
    order: Indices  # the groups in their current order
    rank: Indices  # each group's place in that order
    bins: Indices  # per row, as a criterion takes them
    scores: Floats  # per cut
    ceilings: Floats  # per cut, for `score_contenders`
    live: Indices
    totals: Floats  # per level, its weighted _RESIDUAL and its _WEIGHT
    cluster_bins: Codes  # per cluster, its _LOWEST and its _HIGHEST bin; -1 between uses
    cluster_counts: Codes  # per bin, for how many clusters it is the _LOWEST and the _HIGHEST
    is_matched: Flags  # per group, for `_line_up_chain`
    kept_cuts: Indices  # the cuts that `_thin` kept
    has_repeats: Flags  # whether the sample has drawn a row twice
    cuts_at_rows: bool  # whether a few random cuts are the values of random rows, which needs no sorting
    tosses_levels: bool  # whether a random cut of a nominal predictor gives each level a random side
    random: RandomState
    best: Split


def search_space(
    predictors: Predictors, n_rows: int, n_clusters: int, limits: Limits, distinct_cuts: bool
) -> Search:
    """Allocate the arrays to search any node of a sample of `n_rows` rows."""
    n_levels = int(predictors.n_values[predictors.nominal].max(initial=0)) + 1
    n_groups = most_groups(n_rows)
    counts_clusters = limits.min_clusters > 1
    return Search(
        np.empty((min(limits.max_features, _GATHERED_AT_ONCE), n_rows), np.uint32),
        np.empty(min(limits.max_features, _GATHERED_AT_ONCE), np.int32),
        groups(n_rows, int(predictors.n_values.max())),
        np.empty(n_groups, np.uint32),
        np.empty(n_groups, np.uint32),
        np.empty(n_rows, np.uint32),
        np.empty(n_groups),
        np.empty(n_groups),
        np.empty(n_groups, np.uint32),
        np.empty((n_levels, 2)),
        np.full((n_clusters * counts_clusters, 2), -1, np.int32),
        np.empty((n_groups * counts_clusters, 2), np.int32),
        np.empty(ALL_SUBSETS_UP_TO + 1, np.bool_),
        np.empty(min(limits.n_cuts, n_groups), np.uint32),
        np.empty(1, np.bool_),
        limits.random_cuts and limits.n_cuts <= MOST_CUTS and not distinct_cuts,
        distinct_cuts and limits.n_cuts < ALL_CUTS,
        np.empty(1, np.uint64),
        Split(
            np.empty(1),
            np.empty(1, np.int32),
            np.empty(1, np.int32),
            np.empty(n_levels, np.int32),
            np.empty(1, np.int32),
        ),
    )


@inlined
def search_predictors(
    criterion: Criterion,
    predictors: Predictors,
    features: Codes,
    rows: Indices,
    limits: Limits,
    search: Search,
) -> bool:
    """Leave the best split of the prepared node in `search.best`. Return False if there is none."""
    search.best.statistic[0] = _LEAST_STATISTIC
    for start in range(0, len(features), len(search.gathered)):
        some = features[start : start + len(search.gathered)]
        gather_codes(predictors, some, rows, search.gathered)
        for index in range(len(search.gathered)):
            search.gathered_features[index] = some[index] if index < len(some) else -1
        for index in range(len(some)):
            if criterion.outcome.halt[0]:
                return False
            _search_predictor(
                criterion, predictors, some[index], search.gathered[index], rows, limits, search
            )
    return bool(search.best.statistic[0] > _LEAST_STATISTIC)


@inlined
def gather_best(predictors: Predictors, rows: Indices, search: Search) -> int:
    """Return the row of `search.gathered` with the best split's predictor, which is often still there."""
    for index in range(len(search.gathered)):
        if search.gathered_features[index] == search.best.feature[0]:
            return index
    gather_codes(predictors, search.best.feature, rows, search.gathered)
    return 0


@inlined
def _search_predictor(
    criterion: Criterion,
    predictors: Predictors,
    feature: int,
    codes: Indices,
    rows: Indices,
    limits: Limits,
    search: Search,
) -> None:
    """Replace `search.best` if a split on this predictor beats it."""
    n_values = predictors.n_values[feature]
    if search.cuts_at_rows and not predictors.nominal[feature]:
        n_groups = group_between_random_cuts(
            codes, n_values, rows, search.has_repeats[0], limits.n_cuts, search.random, search.groups
        )
    else:
        n_groups = group_by_value(codes, n_values, rows, criterion.null.expected, search.groups)
    if n_groups < 2:
        return
    has_missing = search.groups.code[n_groups - 1] == n_values
    by_subsets = predictors.nominal[feature] and n_groups - has_missing <= ALL_SUBSETS_UP_TO
    for group in range(n_groups):
        search.order[group] = group
    n_orders = 1 << (n_groups - 1) if by_subsets else 1 + has_missing
    by_shuffling = by_subsets and limits.random_cuts and n_orders - 1 > limits.n_cuts
    by_tosses = search.tosses_levels and predictors.nominal[feature] and (by_shuffling or not by_subsets)
    if by_tosses:
        n_orders = limits.n_cuts
    elif by_shuffling:
        n_orders = (limits.n_cuts + n_groups - 2) // (n_groups - 1)
    elif predictors.nominal[feature] and not by_subsets:
        _line_up_by_residual(criterion, rows, n_groups, n_groups - has_missing, search)
    for attempt in range(n_orders):
        first, stop = 0, n_groups - 1
        if by_tosses:
            stop = _line_up_by_tosses(n_groups, search)
            first = stop - 1
        elif by_shuffling:
            for place in range(1, n_groups):
                other = random_below(search.random, place + 1)
                search.order[place], search.order[other] = search.order[other], search.order[place]
        elif by_subsets:
            first, stop = _line_up_chain(attempt, n_groups, search)
        elif attempt == 1:
            for place in range(n_groups - 1, 0, -1):
                search.order[place] = search.order[place - 1]
            search.order[0] = n_groups - 1
            first = 1  # the missing values alone were tried when they came last
        if criterion.outcome.halt[0]:
            return
        cut = _best_cut(criterion, rows, n_groups, first, stop, limits, search) if first < stop else -1
        if cut >= 0:
            _record(predictors, feature, n_groups, cut, search)


@helper
def _line_up_by_tosses(n_groups: int, search: Search) -> int:
    """Put a random subset of the groups first, neither none nor all, and return its size."""
    n_left = 0
    while not 0 < n_left < n_groups:
        n_left = 0
        for group in range(n_groups):
            goes_left = random_below(search.random, 2)
            search.order[n_left if goes_left else n_groups - 1 - group + n_left] = group
            n_left += goes_left
    return n_left


@helper
def _line_up_chain(subset: int, n_groups: int, search: Search) -> tuple[int, int]:
    """Line the groups up along the chain of subsets that starts at this one, and return its cuts.

    Read the subset's bits as brackets, 0 opening and 1 closing. Subsets with the same matched pairs form
    a chain, which grows by the unmatched places in turn (Greene and Kleitman, 1976). The last group
    always stays on the right, so no split is tried twice.
    """
    n_free = n_groups - 1
    n_members = 0
    for group in range(n_free):
        search.is_matched[group] = False
        if subset >> group & 1:
            partner = group - 1
            while partner >= 0 and search.is_matched[partner]:
                partner -= 1
            if partner < 0:
                return 0, 0
            search.is_matched[group] = search.is_matched[partner] = True
            n_members += 1
    member, unmatched, excluded = 0, n_members, n_free - n_members
    for group in range(n_free):
        if subset >> group & 1:
            search.order[member] = group
            member += 1
        elif search.is_matched[group]:
            search.order[excluded] = group
            excluded += 1
        else:
            search.order[unmatched] = group
            unmatched += 1
    return max(n_members - 1, 0), unmatched


@helper
def _line_up_by_residual(
    criterion: Criterion, rows: Indices, n_groups: int, n_levels: int, search: Search
) -> None:
    """Sort the levels by their mean residual. Insertion keeps the order of those that differ only by rounding."""
    totals, order = search.totals, search.order
    for group in range(n_groups):
        totals[group, _RESIDUAL] = totals[group, _WEIGHT] = 0.0
    for position in range(len(rows)):
        weight = criterion.outcome.weight[rows[position]]
        totals[search.groups.of_row[position], _RESIDUAL] += weight * criterion.null.residual[position]
        totals[search.groups.of_row[position], _WEIGHT] += weight
    for group in range(n_levels):
        totals[group, _RESIDUAL] /= totals[group, _WEIGHT]
        place = group
        while place > 0 and totals[order[place - 1], _RESIDUAL] > totals[group, _RESIDUAL] + TIE_TOLERANCE:
            order[place] = order[place - 1]
            place -= 1
        order[place] = group


@inlined
def _groups_needed(search: Search, start: int, direction: int, n_groups: int, limits: Limits) -> int:
    """How many groups, from one end of the order, make a child that is large enough."""
    n_rows, expected = 0, 0.0
    for taken in range(n_groups):
        group = search.order[start + direction * taken]
        n_rows += search.groups.n_rows[group]
        expected += search.groups.expected[group]
        if n_rows >= limits.min_samples_leaf and expected >= limits.min_expected_events - TIE_TOLERANCE:
            return taken + 1
    return n_groups


@helper
def _cuts_with_enough_clusters(
    cluster_of: Codes, rows: Indices, bins: Indices, n_groups: int, least: int, search: Search
) -> tuple[int, int]:
    """Return the range of the cuts that leave rows of at least `least` clusters on each side."""
    extremes, counts = search.cluster_bins, search.cluster_counts
    for place in range(n_groups):
        counts[place, _LOWEST] = counts[place, _HIGHEST] = 0
    for position in range(len(rows)):
        cluster, place = cluster_of[rows[position]], bins[position]
        lowest = extremes[cluster, _LOWEST]
        extremes[cluster, _LOWEST] = place if lowest < 0 else min(lowest, place)
        extremes[cluster, _HIGHEST] = max(extremes[cluster, _HIGHEST], place)
    for position in range(len(rows)):
        cluster = cluster_of[rows[position]]
        if extremes[cluster, _LOWEST] >= 0:
            counts[extremes[cluster, _LOWEST], _LOWEST] += 1
            counts[extremes[cluster, _HIGHEST], _HIGHEST] += 1
            extremes[cluster, _LOWEST] = extremes[cluster, _HIGHEST] = -1
    first, on_left = 0, counts[0, _LOWEST]
    while on_left < least and first < n_groups - 1:
        first += 1
        on_left += counts[first, _LOWEST]
    stop, on_right = n_groups - 1, counts[n_groups - 1, _HIGHEST]
    while on_right < least and stop > 0:
        stop -= 1
        on_right += counts[stop, _HIGHEST]
    return first, stop


@inlined
def _best_cut(
    criterion: Criterion, rows: Indices, n_groups: int, first: int, stop: int, limits: Limits, search: Search
) -> int:
    """The cut of the current order that beats the best split so far, or -1."""
    first = max(first, _groups_needed(search, 0, 1, n_groups, limits) - 1)
    stop = min(stop, n_groups - _groups_needed(search, n_groups - 1, -1, n_groups, limits))
    if first >= stop:
        return -1
    in_order = True
    for place in range(n_groups):
        search.rank[search.order[place]] = place
        in_order &= search.order[place] == place
    bins = search.groups.of_row
    if not in_order:
        bins = search.bins
        for position in range(len(rows)):
            bins[position] = search.rank[search.groups.of_row[position]]
    if limits.min_clusters > 1:
        low, high = _cuts_with_enough_clusters(
            criterion.outcome.cluster, rows, bins, n_groups, limits.min_clusters, search
        )
        first, stop = max(first, low), min(stop, high)
        if first >= stop:
            return -1
    is_thinned = stop - first > limits.n_cuts
    if is_thinned:
        _thin(bins, len(rows), n_groups, first, stop, limits, search)
        bins, first, stop = search.bins, 0, limits.n_cuts
    if stop - first <= exhaustive_up_to(criterion):
        score_cuts(criterion, rows, bins, first, stop, search.scores)
    else:
        to_beat = search.best.statistic[0]
        score_contenders(
            criterion, rows, bins, first, stop, to_beat, search.live, search.ceilings, search.scores
        )
    best = -1
    for cut in indices(first, stop):
        if search.scores[cut] > search.best.statistic[0] * (1 + TIE_TOLERANCE):
            search.best.statistic[0] = search.scores[cut]
            best = cut
    return search.kept_cuts[best] if is_thinned and best >= 0 else best


@helper
def _thin(
    bins: Indices, n_rows: int, n_groups: int, first: int, stop: int, limits: Limits, search: Search
) -> None:
    """Keep `n_cuts` of the cuts in `search.kept_cuts`, and put the rows' bins among them in `search.bins`."""
    new_bin = search.groups.sorter.spare
    n_kept = 0
    for place in range(n_groups):
        new_bin[place] = n_kept
        if first <= place < stop and n_kept < limits.n_cuts:
            if limits.random_cuts:
                is_kept = random_below(search.random, stop - place) < limits.n_cuts - n_kept
            else:
                is_kept = place - first == (2 * n_kept + 1) * (stop - first) // (2 * limits.n_cuts)
            search.kept_cuts[n_kept] = place
            n_kept += is_kept
    for position in range(n_rows):
        search.bins[position] = new_bin[bins[position]]


@inlined
def _record(predictors: Predictors, feature: int, n_groups: int, cut: int, search: Search) -> None:
    """Write this cut of the current order into `search.best`."""
    best, codes, missing = search.best, search.groups.code, predictors.n_values[feature]
    best.feature[0] = feature
    has_missing = codes[n_groups - 1] == missing
    best.missing_side[0] = UNSEEN if not has_missing else LEFT if search.rank[n_groups - 1] <= cut else RIGHT
    if predictors.nominal[feature]:
        for level in range(missing):
            best.side[level] = UNSEEN
        for group in range(n_groups - has_missing):
            best.side[codes[group]] = LEFT if search.rank[group] <= cut else RIGHT
    else:
        only_missing_right = best.missing_side[0] == RIGHT and cut == n_groups - 2
        best.largest_left[0] = missing if only_missing_right else codes[search.order[cut]]
