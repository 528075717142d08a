"""A statistic for independent rows, divided by each cut's design effect under clustering.

With a frailty of variance θ, a score's variance grows by θ times the sum, over pairs of rows in one cluster, of
e e' (z - p)(z' - p). Here e is a row's expected events, z marks the left child, and p is its share of all that are
expected. θ is estimated by moments. A cut within clusters keeps its statistic, and one between them loses much of it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.criteria.interface import Criterion, NullFit, prepare_node, score_cuts
from pysurvtree.kernels.outcome import NodeClusters, Outcome, node_clusters, number_clusters
from pysurvtree.kernels.vectors.hints import indices
from pysurvtree.kernels.vectors.sorting import Sorter, sort_positions, sorter

_THETA, _EVENTS, _PAIRS, _N_CLUSTERS = range(4)


class DesignAdjusted(NamedTuple):
    """The inner criterion over the design effect, which is 1 without clusters."""

    outcome: Outcome
    null: NullFit
    inner: Criterion
    is_clustered: bool
    clusters: NodeClusters
    cluster_expected: Floats
    cluster_sums: Floats  # residuals while the node is prepared, and then the events expected on the left
    sorter: Sorter
    state: Floats  # the node's _THETA, expected _EVENTS, sum of e e' over _PAIRS, and _N_CLUSTERS

    def prepare(self, rows: Indices) -> bool:
        self.state[_THETA] = 0.0
        if not prepare_node(self.inner, rows):
            return False
        n_clusters = number_clusters(self.outcome, rows, self.clusters) if self.is_clustered else 0
        for cluster in range(n_clusters):
            self.cluster_expected[cluster] = self.cluster_sums[cluster] = 0.0
        events = pairs = products = 0.0
        for position in range(len(rows) * self.is_clustered):
            cluster, weight = self.clusters.of_row[position], self.outcome.weight[rows[position]]
            expected, residual = weight * self.null.expected[position], weight * self.null.residual[position]
            events += expected
            pairs += 2 * expected * self.cluster_expected[cluster]
            products += 2 * residual * self.cluster_sums[cluster]
            self.cluster_expected[cluster] += expected
            self.cluster_sums[cluster] += residual
        self.state[_THETA] = products / pairs if products > 0 and pairs > 0 else 0.0
        self.state[_EVENTS], self.state[_PAIRS], self.state[_N_CLUSTERS] = events, pairs, n_clusters
        return True

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        score_cuts(self.inner, rows, bins, first, stop, scores)
        if self.state[_THETA] == 0:
            return
        for cluster in range(int(self.state[_N_CLUSTERS])):
            self.cluster_sums[cluster] = 0.0
        sort_positions(bins, len(rows), self.sorter)
        # Sums of e e' over the pairs with both rows on the left, and with the first there.
        both = one = on_left = 0.0
        index = 0
        for cut in indices(first, stop):
            while index < len(rows) and bins[self.sorter.order[index]] <= cut:
                position = self.sorter.order[index]
                cluster = self.clusters.of_row[position]
                expected = self.outcome.weight[rows[position]] * self.null.expected[position]
                both += 2 * expected * self.cluster_sums[cluster]
                one += expected * (self.cluster_expected[cluster] - expected)
                self.cluster_sums[cluster] += expected
                on_left += expected
                index += 1
            share = on_left / self.state[_EVENTS]
            shared = both - 2 * share * one + share * share * self.state[_PAIRS]
            if shared > 0 and 0 < share < 1:
                scores[cut] /= 1 + self.state[_THETA] * shared / (on_left * (1 - share))


def design_adjusted(
    outcome: Outcome, rows: Indices, build: Callable[[Outcome, Indices], Criterion], is_clustered: bool
) -> DesignAdjusted:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    inner = build(outcome, rows)
    return DesignAdjusted(
        inner.outcome,
        inner.null,
        inner,
        is_clustered,
        node_clusters(outcome, rows),
        np.empty(len(rows)),
        np.empty(len(rows)),
        sorter(len(rows)),
        np.zeros(4),
    )
