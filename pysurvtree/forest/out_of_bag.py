"""A forest's predictions for rows from the trees that have not seen their cluster, and the error of those."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Flags, Floats, Indices, Integers
from pysurvtree.errors import InputError
from pysurvtree.forest.ensemble import Ensemble, Member
from pysurvtree.kernels.leaves import add_leaf_values
from pysurvtree.kernels.nodes import find_leaves
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.metrics.scores import mean_over_time, squared_errors, wolbers_pairs
from pysurvtree.nonparametric.incidence import incidence_curve
from pysurvtree.tree.training import Training
from pysurvtree.tree.workers import Workers

_N_DEFAULT_TIMES = 20
# Late in follow-up, a few rows carry huge censoring weights.
_DEFAULT_HORIZON = 0.9
_MOST_CHECKPOINTS = 25


@dataclass(frozen=True)
class OutOfBagSummary:
    """The scores at the default times, or why there are none."""

    scores: pd.DataFrame | None
    n_rows: int = 0
    horizon: float = 0.0
    problem: str = ""


class OutOfBag:
    """Arrays are in the order of the training rows. A row that every tree has seen gets NaN."""

    def __init__(self, ensemble: Ensemble, training: Training, workers: Workers) -> None:
        self.ensemble, self.training, self.workers = ensemble, training, workers
        self.values, self.rows = training.data.values, training.data.rows

    def leaves(self, member: Member) -> tuple[Indices, Indices]:
        """A tree's out-of-bag rows, and their leaves."""
        rows = member.rows_out_of_bag(0, len(self.values))
        return rows, find_leaves(member.nodes, self.values, rows)

    @cached_property
    def years_lost(self) -> Floats:
        return self.ensemble.years_lost(self.values, None, self.workers, out_of_bag=True)

    @cached_property
    def is_scored(self) -> Flags:
        is_scored = np.logical_not(np.isnan(self.years_lost[:, 0]))
        if not self.rows.y.event[is_scored].any():
            raise InputError(
                "No row with an event is ever out of bag. Lower max_samples, or grow more trees."
            )
        return is_scored

    @cached_property
    def outcome(self) -> CensoredOutcome:
        """Of the scored rows."""
        return self._outcome_of(self.is_scored)

    def _outcome_of(self, rows: Flags) -> CensoredOutcome:
        return CensoredOutcome(self.rows.y[rows], self.rows.weight[rows])

    def concordances(self, years_lost: Floats, outcome: CensoredOutcome | None = None) -> Floats:
        """Per cause, for values of the scored rows. NaN for a cause without a pair to compare."""
        counts = np.array(
            [
                wolbers_pairs(outcome or self.outcome, risk, cause)
                for cause, risk in enumerate(years_lost.T, 1)
            ]
        )
        return np.asarray(
            np.divide(counts[:, 0], counts[:, 1], out=np.full(len(counts), np.nan), where=counts[:, 1] > 0)
        )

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
        times = self.default_times if times is None else self.outcome.horizons(times)
        incidence = self.ensemble.curves(self.values, times, self.workers, hazard=False, out_of_bag=True)
        null = incidence_curve(self.rows).at(times)

        def integrated(predicted: Floats, cause: int) -> float:
            return mean_over_time(squared_errors(self.outcome, predicted, times, cause + 1), times)

        causes = range(self.ensemble.n_causes)
        return pd.DataFrame(
            {
                "events": np.bincount(self.outcome.y.status, minlength=len(causes) + 1)[1:],
                "concordance": self.concordances(self.years_lost[self.is_scored]),
                "null_concordance": 0.5,
                "integrated_brier": [integrated(incidence[self.is_scored, cause], cause) for cause in causes],
                "null_integrated_brier": [integrated(null[cause][None], cause) for cause in causes],
            },
            index=pd.Index(self.rows.y.causes, name="cause"),
        )

    @cached_property
    def summary(self) -> OutOfBagSummary:
        try:
            return OutOfBagSummary(
                self.scores(None), int(self.is_scored.sum()), float(self.default_times[-1])
            )
        except InputError as error:
            return OutOfBagSummary(None, problem=str(error))

    def error_path(self, sizes: Integers | None = None) -> pd.DataFrame:
        members = self.ensemble.members
        if sizes is None:
            sizes = (
                np.geomspace(min(5, len(members)), len(members), _MOST_CHECKPOINTS).round().astype(np.int64)
            )
        totals, n_trees = np.zeros(self.years_lost.shape), np.zeros(len(self.values))
        errors = {}
        for size, member in enumerate(members, 1):
            rows, leaves = self.leaves(member)
            add_leaf_values(member.years_lost, leaves, rows, totals)
            n_trees[rows] += 1
            if size in sizes and n_trees.any():
                seen = n_trees > 0
                errors[size] = 1 - self.concordances(
                    totals[seen] / n_trees[seen, None], self._outcome_of(seen)
                )
        return pd.DataFrame(
            list(errors.values()),
            pd.Index(list(errors), name="n_trees"),
            pd.Index(self.rows.y.causes, name="cause"),
        )
