"""The rows on which predictions are judged, and the errors of what is estimated from them.

A row's influence on an estimate is the derivative in that row's weight. The influences add up to zero.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Codes, Flags, Floats, Integers
from pysurvtree.data.observations import Observations
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.nonparametric.cluster_variance import few_clusters
from pysurvtree.nonparametric.influence import incidence_influence
from pysurvtree.nonparametric.risk_table import RiskTable

# Cases, and controls. With fewer, their spread is all but unknown, and limits would be far too narrow.
_LEAST_FOR_LIMITS = 5


class Estimate(NamedTuple):
    value: float
    influence: Floats  # of each row


class Sample(CensoredOutcome):
    """Rows of positive weight without entry times. All is faster if they are sorted by time."""

    def __init__(self, rows: Observations) -> None:
        super().__init__(rows.y, rows.weight)
        self.rows, self.total, self.few_clusters = rows, float(rows.weight.sum()), few_clusters(rows)
        self.table = RiskTable(rows)
        self.none = Estimate(np.nan, np.zeros(len(rows)))
        n_draws = rows.n_clusters if rows.needs_robust_errors else self.total
        # As for the variance of a mean. With few clusters, the critical value has this factor.
        factor = n_draws / max(n_draws - 1, 1) if np.isinf(self.few_clusters) else 1.0
        # Whole weights count rows, each with its own influence. Otherwise a row or a cluster is one draw.
        self._scale = np.sqrt(factor) * (rows.weight if rows.needs_robust_errors else np.sqrt(rows.weight))

    def draws(self, influence: Floats) -> Floats:
        """Independent parts of an estimate's error, whose squares add up to its variance."""
        scaled = influence * self._scale
        return np.bincount(self.rows.cluster, scaled).astype(float) if self.rows.is_clustered else scaled

    def mean(self, values: Floats) -> Estimate:
        mean = float(self.weight @ values) / self.total
        return Estimate(mean, (values - mean) / self.total)

    def through_censoring(self, *sums: tuple[Floats, Integers]) -> Floats:
        """Each row's influence through G on sums of terms that each have a factor 1 / G.

        A sum is its terms and, for each, how many of the first `times` that factor has seen.
        """
        by_count = np.sum([np.bincount(seen, terms, len(self.times) + 1) for terms, seen in sums], axis=0)
        per_row = np.cumsum(by_count[:0:-1])[::-1] / self.at_risk
        expected = np.cumsum(per_row * self.censored / self.at_risk)
        return np.asarray(~self.y.event * per_row[self.place] - expected[self.place])

    def quantiles(self, values: Floats, shares: Floats) -> Floats:
        """The least values at which the share of the weight reaches these."""
        if self.rows.is_weighted:
            order = np.argsort(values)
            ascending, running = values[order], np.cumsum(self.weight[order])
        else:
            ascending, running = np.sort(values), np.arange(1.0, len(values) + 1)
        return np.asarray(ascending[np.searchsorted(running, shares * running[-1] * (1 - 1e-12))])


class Target:
    """What is predicted: an event of one cause by one time."""

    def __init__(self, sample: Sample, cause: int, time: float) -> None:
        self.sample, self.cause, self.time = sample, cause, time
        self.is_case: Flags = (sample.y.status == cause) & (sample.y.time <= time)
        self.weight = sample.weights_at(time)
        self._is_counted = (sample.table.time <= time).astype(float)
        sizes = [
            np.sum((self.weight > 0) * side * (1.0 if sample.rows.has_sampling_weights else sample.weight))
            for side in (self.is_case, ~self.is_case)
        ]
        self.has_limits = bool(min(sizes) >= _LEAST_FOR_LIMITS)
        self.times_seen = np.minimum(sample.place, np.searchsorted(sample.times, time))

    def risk_among(self, members: Flags | bool = True) -> Estimate:
        """The Aalen-Johansen estimate. NaN if the follow-up of these rows ends in censoring before the time."""
        sample = self.sample
        weight, y = sample.weight * members, sample.y
        last_time = y.time.max(where=weight > 0, initial=0.0)
        if last_time < self.time and weight[(y.time == last_time) & ~y.event].any():
            return sample.none
        risk, influence = incidence_influence(sample.table, weight, self.is_case, self._is_counted)
        return Estimate(risk, influence * members)

    @cached_property
    def observed(self) -> Estimate:
        return self.risk_among()

    @cached_property
    def pseudo_values(self) -> Floats:
        """Stand-ins for each row's outcome, 0 or 1, that censoring does not bias."""
        return self.observed.value + self.sample.total * self.observed.influence

    def without_predictors(self, group: Codes | None) -> Floats:
        """The same risk for all. If whole groups were held out from the models, they are from this too."""
        sample = self.sample
        null = np.full(len(self.weight), self.observed.value)
        sizes = np.zeros(0) if group is None else np.bincount(group)
        for number in np.flatnonzero(sizes >= len(null) / 100):
            weight = sample.weight * (group != number)
            null[group == number] = incidence_influence(sample.table, weight, self.is_case, self._is_counted)[
                0
            ]
        return null

    def through_censoring(self, terms: Floats) -> Floats:
        """For a sum of terms that each have their row's `weight`."""
        return self.sample.through_censoring((terms, self.times_seen))
