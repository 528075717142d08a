"""A fitted blend."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.arrays import Codes, Floats
from pysurvtree.blend.held_out import HeldOut, mixed
from pysurvtree.data.paths import Paths
from pysurvtree.engine.incidence_model import IncidenceModel
from pysurvtree.engine.partitioning import NO_ROWS, workers_of
from pysurvtree.engine.workers import Workers
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import TAKE_EFFECT_AT_ONCE
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.out_of_bag import OutOfBagSummary

MEMBERS = ("forest", "additive", "blend")


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedBlend(IncidenceModel):
    name = "CompetingRisksBlend"
    grown: FittedForest
    solved: FittedAdditive
    additive_weight: float
    # Those of the additive model and of the blend. As for a forest, they wait until they are wanted.
    scores: tuple[OutOfBagSummary, OutOfBagSummary] | None = None

    def _with_current_settings(self, member: Any) -> Any:
        """Some settings take effect without a new fit."""
        shared = {name: self.settings[name] for name in TAKE_EFFECT_AT_ONCE if name in member.settings}
        return replace(member, settings={**member.settings, **shared})

    @property
    def forest(self) -> FittedForest:
        return cast(FittedForest, self._with_current_settings(self.grown))

    @property
    def additive(self) -> FittedAdditive:
        return cast(FittedAdditive, self._with_current_settings(self.solved))

    @property
    def last_time(self) -> float:
        return self.grown.last_time

    @property
    def cause_weights(self) -> Floats:
        return self.grown.cause_weights

    @property
    def workers(self) -> Workers:
        return workers_of(self.settings)

    def rows_from(self, kept: HeldOut | None) -> HeldOut:
        if kept is None:
            raise InputError(NO_ROWS)
        kept.workers = kept.forest.workers = self.workers
        return kept

    def summaries(self, kept: HeldOut | None) -> dict[str, OutOfBagSummary]:
        """By the `MEMBERS`."""
        if self.scores is None:
            held = self.rows_from(kept)
            found = (self.forest.summary(held.forest), held.additive_summary, held.summary)
        else:
            found = (self.forest.summary(None), *self.scores)
        return dict(zip(MEMBERS, found, strict=True))

    def score_table(self, kept: HeldOut | None) -> pd.DataFrame:
        summaries = self.summaries(kept)
        if summaries["blend"].scores is None:
            raise InputError(summaries["blend"].problem)
        weights = dict(zip(MEMBERS, (1 - self.additive_weight, self.additive_weight, 1.0), strict=True))
        tables = {
            name: one.scores.assign(weight=weights[name])
            for name, one in summaries.items()
            if one.scores is not None
        }
        table = pd.concat(tables, names=["member"]).swaplevel()
        table = table.loc[[(cause, member) for cause in self.causes for member in MEMBERS]]
        if "integrated_brier" not in table:
            return table[["weight", "events", "concordance"]]
        null = table["null_integrated_brier"]
        table["ipa"] = 1 - table["integrated_brier"] / null.where(null > 0)
        return table[["weight", "events", "concordance", "integrated_brier", "ipa"]]

    def values(self, X: Any) -> Floats:
        return self.forest.values(X)

    def _mixed(self, predict: Callable[[IncidenceModel], Floats]) -> Floats:
        return np.asarray(mixed(predict(self.forest), predict(self.additive), self.additive_weight))

    def incidence_of(self, values: Floats, times: Floats, by_cause: bool = True) -> Floats:
        return np.minimum(self._mixed(lambda member: member.incidence_of(values, times, by_cause)), 1.0)

    def time_lost_of(self, values: Floats, tau: float | None) -> Floats:
        return self._mixed(lambda member: member.time_lost_of(values, self.last_time if tau is None else tau))

    def rankings_of(self, values: Floats, tau: float | None) -> Floats:
        return self._mixed(lambda member: member.rankings_of(values, tau))

    def mean_predictions(
        self, values: Floats, shares: Floats, times: Floats, tau: float
    ) -> tuple[Floats, Floats]:
        incidence, time_lost = self.forest.mean_predictions(values, shares, times, tau)
        hazards, linear = self.solved.hazards, self.solved.linear_of(values)
        return (
            mixed(incidence, np.tensordot(shares, hazards.incidence(linear, times), 1), self.additive_weight),
            mixed(time_lost, shares @ hazards.time_lost(linear, tau), self.additive_weight),
        )

    def shapley_values(self, rows: Any, values: Floats, time: float, cause: int) -> tuple[float, Floats]:
        forest = self.forest.shapley_values(self.rows_from(rows).forest, values, time, cause)
        additive = self.additive.shapley_values(None, values, time, cause)
        return mixed(forest[0], additive[0], self.additive_weight), mixed(
            forest[1], additive[1], self.additive_weight
        )

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        forest, additive = (member.along(paths, X, times, stratum) for member in (self.forest, self.additive))
        curves = forest.columns[2:]
        forest[curves] = mixed(forest[curves].to_numpy(), additive[curves].to_numpy(), self.additive_weight)
        return forest
