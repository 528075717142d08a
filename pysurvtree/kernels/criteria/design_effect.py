"""A statistic for independent rows, divided by each cut's design effect under clustering.

With a frailty of variance θ, a score's variance grows by θ times the sum, over pairs of rows in one cluster, of
e e' (z - p)(z' - p). Here e is a row's expected events, z marks the left child, and p is its share of all that are
expected. θ is estimated by moments. A cut within clusters keeps its statistic, and one between them loses much of it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.interface import (
    Contest,
    Criterion,
    NullFit,
    bound_cuts,
    exhaustive_up_to,
    live_range,
    prepare_node,
    score_cuts,
)
from pysurvtree.kernels.outcome import NodeClusters, Outcome, node_clusters, number_clusters
from pysurvtree.kernels.vectors.hints import indices
from pysurvtree.kernels.vectors.sorting import Sorter, sort_positions, sorter

_THETA, _EVENTS, _PAIRS, _N_CLUSTERS = range(4)


class _Sums(NamedTuple):
    cluster: Indices  # per row
    expected: Floats  # per row, weighted
    cluster_expected: Floats
    running: (
        Floats  # per cluster: residuals while the node is prepared, and then the events expected on the left
    )
    sorter: Sorter


class DesignAdjusted(NamedTuple):
    """The inner criterion over the design effect, which is 1 without clusters."""

    outcome: Outcome
    null: NullFit
    inner: Criterion
    is_clustered: bool
    clusters: NodeClusters
    sums: _Sums
    effect: Floats  # per cut
    state: Floats  # the node's _THETA, expected _EVENTS, sum of e e' over _PAIRS, and _N_CLUSTERS

    def prepare(self, rows: Indices) -> bool:
        self.state[_THETA] = 0.0
        if not prepare_node(self.inner, rows):
            return False
        n_clusters = number_clusters(self.outcome, rows, self.clusters) if self.is_clustered else 0
        sums = self.sums
        for cluster in range(n_clusters):
            sums.cluster_expected[cluster] = sums.running[cluster] = 0.0
        events = pairs = products = 0.0
        for position in range(len(rows) * self.is_clustered):
            cluster, weight = self.clusters.of_row[position], self.outcome.weight[rows[position]]
            expected, residual = weight * self.null.expected[position], weight * self.null.residual[position]
            events += expected
            pairs += 2 * expected * sums.cluster_expected[cluster]
            products += 2 * residual * sums.running[cluster]
            sums.expected[position] = expected
            sums.cluster_expected[cluster] += expected
            sums.running[cluster] += residual
        self.state[_THETA] = products / pairs if products > 0 and pairs > 0 else 0.0
        self.state[_EVENTS], self.state[_PAIRS], self.state[_N_CLUSTERS] = events, pairs, n_clusters
        return True

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        score_cuts(self.inner, rows, bins, first, stop, scores)
        if self.state[_THETA] > 0:
            _tabulate_effects(self.sums, self.state, len(rows), bins, first, stop, self.effect)
            for cut in indices(first, stop):
                scores[cut] /= self.effect[cut]

    def exhaustive_up_to(self) -> int:
        return exhaustive_up_to(self.inner)

    def bound(self, rows: Indices, bins: Indices, contest: Contest) -> None:
        (first, stop), has_effect = live_range(contest), self.state[_THETA] > 0
        if has_effect and contest.leader < 0:
            _tabulate_effects(self.sums, self.state, len(rows), bins, first, stop, self.effect)
        adjusted = contest.live[: len(contest.live) * has_effect]
        for cut in adjusted:
            contest.ceiling[cut] *= self.effect[cut]
        bound_cuts(self.inner, rows, bins, contest)
        for cut in adjusted:
            contest.ceiling[cut] /= self.effect[cut]
            contest.scores[cut] /= self.effect[cut]


def design_adjusted(
    outcome: Outcome, rows: Indices, build: Callable[[Outcome, Indices], Criterion], is_clustered: bool
) -> DesignAdjusted:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    inner, clusters = build(outcome, rows), node_clusters(outcome, rows)
    return DesignAdjusted(
        inner.outcome,
        inner.null,
        inner,
        is_clustered,
        clusters,
        _Sums(
            clusters.of_row, np.empty(len(rows)), np.empty(len(rows)), np.empty(len(rows)), sorter(len(rows))
        ),
        np.empty(len(rows)),
        np.zeros(4),
    )


@helper
def _tabulate_effects(
    sums: _Sums, state: Floats, n_rows: int, bins: Indices, first: int, stop: int, effect: Floats
) -> None:
    for number in range(int(state[_N_CLUSTERS])):
        sums.running[number] = 0.0
    sort_positions(bins, n_rows, sums.sorter)
    # Sums of e e' over the pairs with both rows on the left, and with the first there.
    both = one = on_left = 0.0
    index = 0
    for cut in indices(first, stop):
        while index < n_rows and bins[sums.sorter.order[index]] <= cut:
            position = sums.sorter.order[index]
            cluster, expected = sums.cluster[position], sums.expected[position]
            both += 2 * expected * sums.running[cluster]
            one += expected * (sums.cluster_expected[cluster] - expected)
            sums.running[cluster] += expected
            on_left += expected
            index += 1
        share = on_left / state[_EVENTS]
        shared = both - 2 * share * one + share * share * state[_PAIRS]
        is_inflated = shared > 0 and 0 < share < 1
        effect[cut] = 1 + state[_THETA] * shared / (on_left * (1 - share)) if is_inflated else 1.0
