"""A forest's predictions for rows from the trees that have not seen their cluster, and the error of those."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Flags, Floats, Indices, Integers
from pysurvtree.engine.workers import Workers
from pysurvtree.errors import InputError
from pysurvtree.forest.ensemble import Ensemble
from pysurvtree.forest.rows import ForestRows
from pysurvtree.kernels.prediction.descent import sort_into_leaves
from pysurvtree.kernels.prediction.leaves import add_leaf_values
from pysurvtree.metrics.by_cause import CauseConcordances, usual_horizon
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.metrics.pairs import twins_of
from pysurvtree.metrics.scores import mean_over_time, squared_errors
from pysurvtree.nonparametric.cause_curve import observed_incidence
from pysurvtree.nonparametric.effective_clusters import ENOUGH_TO_RESAMPLE, effective_clusters

_N_DEFAULT_TIMES = 20
# Late in follow-up, a few rows carry huge censoring weights.
_DEFAULT_HORIZON = 0.9
_MOST_CHECKPOINTS = 25


class NothingOutOfBagError(InputError):
    """No score can be computed."""


@dataclass(frozen=True)
class OutOfBagSummary:
    """The scores at the default times, or why there are none."""

    scores: pd.DataFrame | None
    n_rows: int = 0
    horizon: float = 0.0
    problem: str = ""
    concordance_horizon: float | None = None  # None for the end of follow-up
    within_clusters: bool = False


class OutOfBag:
    """A forest's trees with the rows of their fit.

    Arrays are in the order of the training rows. A row that every tree has seen gets NaN.
    """

    source = "out of bag"

    def __init__(self, ensemble: Ensemble, data: ForestRows, workers: Workers) -> None:
        self.ensemble, self.data, self.workers = ensemble, data, workers
        self.training = data.training
        self.values = data.training.data.values
        self.rows = data.training.data.rows

    def curves(self, times: Floats, hazard: bool = False, by_cause: bool = True) -> Floats:
        """Rows x causes x times of incidence, or of cumulative hazard."""
        return self.ensemble.curves(
            self.values, times, self.workers, hazard=hazard, out_of_bag=True, by_cause=by_cause
        )

    def leaves(self, tree: int) -> tuple[Indices, Indices]:
        """A tree's out-of-bag rows leaf by leaf, and their leaves."""
        member = self.ensemble.members[tree]
        return sort_into_leaves(member.nodes, self.values, member.rows_out_of_bag(0, len(self.values)))

    @property
    def is_out_of_bag(self) -> Flags:
        """Rows x trees."""
        bits = np.column_stack([member.out_of_bag for member in self.ensemble.members])
        return np.unpackbits(bits, axis=0, count=len(self.values)).view(np.bool_)

    @property
    def has_entry(self) -> bool:
        return self.rows.y.entry is not None

    @cached_property
    def leaf_risks(self) -> list[Floats]:
        """What concordance ranks."""
        return self.ensemble.leaf_risks(self.concordance_horizon, self.has_entry)

    @cached_property
    def concordance_horizon(self) -> float | None:
        return usual_horizon(self.rows.y, self.rows.weight)

    @cached_property
    def within_clusters(self) -> bool:
        """Whether the clusters are so few that rows are only compared within them.

        A cluster with a high hazard is predicted by trees that lack it, and so as low. Pairs across clusters would
        count that against the forest.
        """
        histories = self.rows.histories
        if not self.rows.is_clustered or (histories and histories.are_clusters):
            return False
        return (
            effective_clusters(self.rows) < ENOUGH_TO_RESAMPLE
            and self.training.n_clusters <= len(self.rows) / 2
        )

    @property
    def pairing_group(self) -> Codes | None:
        return self.rows.cluster if self.within_clusters else None

    @cached_property
    def twins(self) -> Codes | None:
        return twins_of(self.values, self.pairing_group)

    def _concordances_among(self, rows: Flags) -> CauseConcordances:
        group = None if self.pairing_group is None else self.pairing_group[rows]
        twins = None if self.twins is None else self.twins[rows]
        return CauseConcordances(
            self.rows.y[rows], self.rows.weight[rows], self.concordance_horizon, group, twins
        )

    def _without_predictors(self, times: Floats) -> Floats:
        """Rows, or one for all, x causes x times. With few clusters it must not have seen a row's own either."""
        null = observed_incidence(self.rows, times)[None]
        if not self.within_clusters:
            return null
        cluster, null = self.training.cluster, np.repeat(null, self.training.n_clusters, axis=0)
        for number in np.flatnonzero(np.bincount(cluster) >= len(cluster) / 100):
            null[number] = observed_incidence(self.rows.take(cluster != number), times)
        return null[cluster[self.is_scored]]

    @cached_property
    def risks(self) -> Floats:
        return self.ensemble.leaf_means(self.leaf_risks, self.values, self.workers, out_of_bag=True)

    @cached_property
    def is_scored(self) -> Flags:
        is_scored = np.logical_not(np.isnan(self.risks[:, 0]))
        if not self.rows.y.event[is_scored].any():
            raise NothingOutOfBagError(
                "No row with an event is ever out of bag. Lower max_samples, or grow more trees."
            )
        return is_scored

    @cached_property
    def outcome(self) -> CensoredOutcome:
        """Of the scored rows."""
        return CensoredOutcome(self.rows.y[self.is_scored], self.rows.weight[self.is_scored])

    @cached_property
    def concordances(self) -> CauseConcordances:
        """Takes risks of the scored rows."""
        return self._concordances_among(self.is_scored)

    @property
    def default_times(self) -> Floats:
        horizon = np.quantile(self.outcome.y.time, _DEFAULT_HORIZON) or self.outcome.y.time.max()
        times, observed = np.linspace(0, horizon, _N_DEFAULT_TIMES + 1), self.outcome.times
        # A time that misses an observed one by rounding alone would leave out that time's events.
        next_observed = observed[
            np.minimum(np.searchsorted(observed, times * (1 - 1e-12)), len(observed) - 1)
        ]
        return np.where(np.isclose(next_observed, times, rtol=1e-12, atol=0), next_observed, times)

    def scores(self, times: Any) -> pd.DataFrame:
        causes, status = self.rows.y.causes, self.rows.y.status[self.is_scored]
        columns = {
            "events": np.bincount(status, minlength=len(causes) + 1)[1:],
            "concordance": self.concordances(self.risks[self.is_scored]),
            "null_concordance": 0.5,
        }
        brier = {} if self.has_entry and times is None else self.brier_scores(times)
        return pd.DataFrame(columns | brier, pd.Index(causes, name="cause"))

    def brier_scores(self, times: Any) -> dict[str, list[float]]:
        times = self.default_times if times is None else self.outcome.horizons(times)
        incidence = self.curves(times)
        null = self._without_predictors(times)

        def integrated(predicted: Floats, cause: int) -> float:
            return mean_over_time(squared_errors(self.outcome, predicted, times, cause + 1), times)

        causes = range(self.ensemble.n_causes)
        return {
            "integrated_brier": [integrated(incidence[self.is_scored, cause], cause) for cause in causes],
            "null_integrated_brier": [integrated(null[:, cause], cause) for cause in causes],
        }

    @cached_property
    def summary(self) -> OutOfBagSummary:
        try:
            return OutOfBagSummary(
                self.scores(None),
                int(self.is_scored.sum()),
                0.0 if self.has_entry else float(self.default_times[-1]),
                concordance_horizon=self.concordance_horizon,
                within_clusters=self.within_clusters,
            )
        except InputError as error:
            return OutOfBagSummary(None, problem=str(error))

    def error_path(self, sizes: Integers | None = None) -> pd.DataFrame:
        members = self.ensemble.members
        if sizes is None:
            sizes = (
                np.geomspace(min(5, len(members)), len(members), _MOST_CHECKPOINTS).round().astype(np.int64)
            )
        totals, n_trees = np.zeros(self.risks.shape), np.zeros(len(self.values))
        errors = {}
        for size, per_node in enumerate(self.leaf_risks, 1):
            rows, leaves = self.leaves(size - 1)
            add_leaf_values(per_node, leaves, rows, totals)
            n_trees[rows] += 1
            if size in sizes and n_trees.any():
                seen = n_trees > 0
                errors[size] = 1 - self._concordances_among(seen)(totals[seen] / n_trees[seen, None])
        return pd.DataFrame(
            list(errors.values()),
            pd.Index(list(errors), name="n_trees"),
            pd.Index(self.rows.y.causes, name="cause"),
        )
