"""The score test for a split in an exponential model with gamma frailty.

The model is fitted once per node. Moving a row to the left then changes one cluster's sums, so all the
cuts of a predictor cost one pass over its rows.
"""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Floats, Indices, Integers
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.interface import NullFit, null_fit
from pysurvtree.kernels.fits.exp_frailty_fit import FrailtyFit, fit_frailty, frailty_fit
from pysurvtree.kernels.outcome import NodeClusters, Outcome, node_clusters, number_clusters
from pysurvtree.kernels.vectors.linear_algebra import whiten
from pysurvtree.kernels.vectors.sorting import Sorter, sort_positions, sorter

# The information is a difference of sums. Below this share of the first, it is rounding error.
_ZERO_INFORMATION = 1e-10


class _PerCluster(NamedTuple):
    frailty: Floats  # posterior mean
    frailty_variance: Floats  # posterior variance
    frailty_slope: Floats  # the derivative of the posterior mean in the shape
    left_hazard: Floats  # the cumulative hazard of the rows that are on the left so far


class ExpFrailty(NamedTuple):
    """The statistic U² / I, with the rates projected out of I, and with `full` the frailty's shape too."""

    outcome: Outcome
    null: NullFit
    full: bool
    clusters: NodeClusters
    fit: FrailtyFit
    per_cluster: _PerCluster
    stratum: Codes  # per row, among the node's strata with events; -1 in the others
    hazard: Floats  # per row, weighted, before the frailty
    score_term: Floats  # per row, the weighted residual
    sorter: Sorter
    n_nuisance: Integers  # how many parameters are projected out of the information

    def prepare(self, rows: Indices) -> bool:
        fit, outcome = self.fit, self.outcome
        fit.n_clusters[0] = n_clusters = number_clusters(outcome, rows, self.clusters)
        fit.n_strata[0] = n_strata = _total_by_stratum(self, rows, n_clusters)
        variance = fit_frailty(fit) if n_strata else np.nan
        if np.isnan(variance):
            return False
        # At the boundary the shape is infinite, and in that limit projecting it out changes nothing.
        self.n_nuisance[0] = n_strata + (self.full and variance > 0)
        for cluster in range(n_clusters):
            events, hazard = fit.cluster_events[cluster], fit.hazard[cluster]
            scale = variance / (1 + variance * hazard)
            self.per_cluster.frailty[cluster] = (1 + variance * events) / (1 + variance * hazard)
            self.per_cluster.frailty_variance[cluster] = self.per_cluster.frailty[cluster] * scale
            self.per_cluster.frailty_slope[cluster] = (hazard - events) * scale**2
        for position in range(len(rows)):
            row, stratum = rows[position], self.stratum[position]
            hazard = fit.rate[stratum] * _follow_up(outcome, row) if stratum >= 0 else 0.0
            expected = hazard * self.per_cluster.frailty[self.clusters.of_row[position]]
            self.null.expected[position] = expected
            self.null.residual[position] = (outcome.status[row] > 0) - expected
            self.hazard[position] = outcome.weight[row] * hazard
            self.score_term[position] = outcome.weight[row] * self.null.residual[position]
        return True

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        fit, per_cluster = self.fit, self.per_cluster
        n_clusters, n_strata, n_nuisance = fit.n_clusters[0], fit.n_strata[0], self.n_nuisance[0]
        cross = fit.right_side  # the information between the split and each nuisance parameter
        for cluster in range(n_clusters):
            per_cluster.left_hazard[cluster] = 0.0
        for parameter in range(n_strata + 1):
            cross[parameter] = 0.0
        sort_positions(bins, len(rows), self.sorter)
        score = expected = shared = 0.0
        index = 0
        for cut in range(first, stop):
            while index < len(rows) and bins[self.sorter.order[index]] <= cut:
                position = self.sorter.order[index]
                index += 1
                if self.stratum[position] < 0:
                    continue
                cluster, hazard = self.clusters.of_row[position], self.hazard[position]
                covariance = hazard * per_cluster.frailty_variance[cluster]
                score += self.score_term[position]
                expected += hazard * per_cluster.frailty[cluster]
                shared += covariance * (2 * per_cluster.left_hazard[cluster] + hazard)
                per_cluster.left_hazard[cluster] += hazard
                cross[self.stratum[position]] += hazard * per_cluster.frailty[cluster]
                for stratum in range(n_strata):
                    cross[stratum] -= covariance * fit.rate[stratum] * fit.exposure[cluster, stratum]
                cross[n_strata] += hazard * per_cluster.frailty_slope[cluster]
            information = expected - shared - whiten(fit.information, n_nuisance, cross, fit.solution)
            scores[cut] = score * score / information if information > _ZERO_INFORMATION * expected else 0.0


def exp_frailty(outcome: Outcome, rows: Indices, full: bool) -> ExpFrailty:
    """Build the criterion, with work arrays large enough for any node of this sample."""
    n_rows = len(rows)
    clusters = node_clusters(outcome, rows)
    n_clusters = min(n_rows, len(clusters.number_by_label))
    return ExpFrailty(
        outcome,
        null_fit(n_rows),
        full,
        clusters,
        frailty_fit(n_clusters, int(outcome.stratum[-1]) + 1),
        _PerCluster(*np.empty((4, n_clusters))),
        np.empty(n_rows, np.int32),
        np.empty(n_rows),
        np.empty(n_rows),
        sorter(n_rows),
        np.zeros(1, np.int64),
    )


@helper
def _follow_up(outcome: Outcome, row: int) -> float:
    return float(outcome.time[row] - outcome.entry[row] if len(outcome.entry) else outcome.time[row])


@helper
def _total_by_stratum(criterion: ExpFrailty, rows: Indices, n_clusters: int) -> int:
    """Sum events and follow-up, and return the number of strata with events.

    A stratum without events has the rate zero, and one without follow-up an infinite rate. Neither
    says anything about a split.
    """
    fit, outcome = criterion.fit, criterion.outcome
    for cluster in range(n_clusters):
        fit.cluster_events[cluster] = 0.0
    n_strata = start = 0
    while start < len(rows):
        end = start
        events = follow_up = 0.0
        while end < len(rows) and outcome.stratum[rows[end]] == outcome.stratum[rows[start]]:
            events += outcome.weight[rows[end]] * (outcome.status[rows[end]] > 0)
            follow_up += _follow_up(outcome, rows[end])
            end += 1
        informative = events > 0 and follow_up > 0
        for position in range(start, end):
            criterion.stratum[position] = n_strata if informative else -1
        if informative:
            fit.stratum_events[n_strata] = events
            for cluster in range(n_clusters):
                fit.exposure[cluster, n_strata] = 0.0
            for position in range(start, end):
                row, cluster = rows[position], criterion.clusters.of_row[position]
                fit.exposure[cluster, n_strata] += outcome.weight[row] * _follow_up(outcome, row)
                fit.cluster_events[cluster] += outcome.weight[row] * (outcome.status[row] > 0)
            n_strata += 1
        start = end
    return n_strata
