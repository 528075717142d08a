"""A fitted forest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats, Indices, Integers
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.paths import Paths
from pysurvtree.data.times import read_times
from pysurvtree.engine.incidence_model import IncidenceModel
from pysurvtree.engine.partitioning import NO_ROWS, FittedPartition
from pysurvtree.errors import InputError
from pysurvtree.forest.ensemble import Ensemble
from pysurvtree.forest.neighbours import imputed_by_forest, with_values
from pysurvtree.forest.out_of_bag import OutOfBag, OutOfBagSummary
from pysurvtree.forest.rows import ForestRows
from pysurvtree.forest.rule import read_cause_weights
from pysurvtree.forest.sampling import Sampler
from pysurvtree.forest.shapley import shapley_values
from pysurvtree.forest.tuning import Choice
from pysurvtree.nonparametric.steps import step_values


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedForest(FittedPartition, IncidenceModel):
    name = "CompetingRisksForest"
    ensemble: Ensemble
    sampler: Sampler
    entropy: Any  # from which each tree's seed follows
    chosen: Choice
    tuning: pd.DataFrame | None
    # Scoring out of bag would add a quarter to every fit, so it waits until someone asks or the rows are left behind.
    scores: OutOfBagSummary | None = None

    @property
    def cause_weights(self) -> Floats:
        return read_cause_weights(self.settings["cause_weights"], self.schema.coding.causes)

    @property
    def last_time(self) -> float:
        return self.ensemble.last_time

    def with_rows(self, given: Dataset, censoring_time: Any) -> OutOfBag:
        rows = ForestRows.read(given, censoring_time, self.digest)
        self.require_same_rows(rows.training)
        return OutOfBag(self.ensemble, rows, self.workers)

    def rows_from(self, kept: OutOfBag | None, data: Any = None) -> OutOfBag:
        """The rows of the fit: those that the estimator kept, or the same ones in `data`."""
        if data is not None:
            return self.with_rows(
                self.schema.read(data), self.schema.extra_values(data).get("censoring_time")
            )
        if kept is None:
            raise InputError(NO_ROWS)
        kept.workers = self.workers
        return kept

    def on_new_rows(self, given: Dataset) -> OutOfBag:
        """Rows that no tree has seen, to be scored as the fit's own are out of bag."""
        rows = ForestRows.read(given, None)
        bag = OutOfBag(self.ensemble.unseen_by_all(len(rows.training)), rows, self.workers)
        # Every tree predicts every cluster, so pairs across clusters are fair however few they are.
        bag.within_clusters = False
        return bag

    def summary(self, kept: OutOfBag | None) -> OutOfBagSummary:
        """Saved scores stand, so that a loaded forest prints what it printed when it was saved."""
        return self.scores or self.rows_from(kept).summary

    def sample(self, tree: int, rows: ForestRows) -> Indices:
        return self.sampler.redraw(self.entropy, rows.training.cluster, tree)

    def incidence_of(self, values: Floats, times: Floats, by_cause: bool = True) -> Floats:
        return self.ensemble.curves(
            values, times, self.workers, hazard=False, out_of_bag=False, by_cause=by_cause
        )

    def cumulative_hazard(self, X: Any, times: Any) -> Floats:
        return self.ensemble.curves(
            self.values(X), read_times(times), self.workers, hazard=True, out_of_bag=False
        )

    def time_lost_of(self, values: Floats, tau: float | None) -> Floats:
        return self.ensemble.years_lost(values, tau, self.workers, out_of_bag=False)

    def rankings_of(self, values: Floats, tau: float | None) -> Floats:
        risks = self.ensemble.leaf_risks(tau, self.counts.has_entry)
        return self.ensemble.leaf_means(risks, values, self.workers, out_of_bag=False)

    def mean_predictions(
        self, values: Floats, shares: Floats, times: Floats, tau: float
    ) -> tuple[Floats, Floats]:
        """The causes x times of incidence and the causes' time lost, averaged over rows with these shares."""
        jumps, event_times = self.ensemble.mean_incidence_jumps(values, shares), self.ensemble.event_times
        return step_values(event_times, jumps.cumsum(axis=1), times, 0.0), jumps @ np.maximum(
            tau - event_times, 0.0
        )

    def impute(self, X: Any, bag: OutOfBag, generator: np.random.Generator) -> pd.DataFrame:
        values, frame = self.values(X), self.schema.predictor_frame(X)
        return with_values(
            frame, self.schema.encoding.predictors, values, self.imputed_values(values, bag, generator)
        )

    def imputed_values(self, values: Floats, bag: OutOfBag, generator: np.random.Generator) -> Floats:
        predictors = self.schema.encoding.predictors
        # Rows of weight zero receive values and give none.
        weights = np.append(bag.rows.weight, np.zeros(len(values)))
        filled = imputed_by_forest(
            self.ensemble, np.vstack([bag.values, values]), predictors, weights, generator
        )
        return filled[len(bag.values) :]

    def shapley_values(self, rows: Any, values: Floats, time: float, cause: int) -> tuple[float, Floats]:
        return shapley_values(self.rows_from(rows), values, time, cause)

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        values, ensemble = self.values(X), self.ensemble

        def hazards(rows: Integers, grid: Floats) -> Floats:
            return ensemble.hazard_steps(values[rows], grid, self.workers)

        jump_times = ensemble.event_times if ensemble.n_causes > 1 else np.empty(0)
        return paths.predict(
            times, hazards, self.schema.coding.causes, jump_times, lambda hazard: np.exp(-hazard)
        )

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        columns = super().curve_columns(X, times)
        if self.counts.has_recurrences and len(self.causes) == 1:
            columns["mean_events"] = self.cumulative_hazard(X, times)[:, 0]
        return columns
