"""A fitted forest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats, Indices, Integers
from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.headers import has_column, header_name
from pysurvtree.data.paths import Paths
from pysurvtree.data.surv import cause_number
from pysurvtree.data.times import read_times
from pysurvtree.engine.partitioning import NO_ROWS, FittedPartition
from pysurvtree.errors import InputError, suggestion
from pysurvtree.forest.ensemble import Ensemble
from pysurvtree.forest.out_of_bag import OutOfBag, OutOfBagSummary
from pysurvtree.forest.rows import ForestRows
from pysurvtree.forest.rule import read_cause_weights
from pysurvtree.forest.sampling import Sampler
from pysurvtree.forest.tuning import Choice


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedForest(FittedPartition):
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

    def summary(self, kept: OutOfBag | None) -> OutOfBagSummary:
        """Saved scores stand, so that a loaded forest prints what it printed when it was saved."""
        return self.scores or self.rows_from(kept).summary

    def sample(self, tree: int, rows: ForestRows) -> Indices:
        return self.sampler.redraw(self.entropy, rows.training.cluster, tree)

    def place_of(self, predictor: str) -> int:
        names = self.schema.encoding.names
        if not has_column(str(predictor), names):
            raise InputError(
                f"The forest has no predictor {predictor!r}. {suggestion(str(predictor), names)}"
            )
        return names.index(header_name(str(predictor), names))

    def curves(self, X: Any, times: Any, hazard: bool = False, by_cause: bool = True) -> Floats:
        values, times = self.values(X), read_times(times)
        return self.ensemble.curves(
            values, times, self.workers, hazard=hazard, out_of_bag=False, by_cause=by_cause
        )

    def survival(self, X: Any, times: Any) -> Floats:
        return complement(self.curves(X, times, by_cause=False))

    def time_lost(self, X: Any, tau: float | None) -> Floats:
        return self.ensemble.years_lost(self.values(X), tau, self.workers, out_of_bag=False)

    def rankings(self, X: Any, tau: float | None) -> Floats:
        """Rows x causes."""
        values, risks = self.values(X), self.ensemble.leaf_risks(tau, self.counts.has_entry)
        return self.ensemble.leaf_means(risks, values, self.workers, out_of_bag=False)

    def ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        return self.rankings(X, tau)[:, cause_number(self.schema.coding.causes, cause) - 1]

    def risk(self, X: Any, times: Any, cause: Any, strata: Any = None) -> Floats:
        if strata is not None:
            raise InputError("A forest has no strata, so it takes no strata=.")
        place = cause_number(self.schema.coding.causes, cause) - 1
        return self.curves(X, times)[:, place]

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        values, ensemble = self.values(X), self.ensemble

        def hazards(rows: Integers, grid: Floats) -> Floats:
            return ensemble.hazard_steps(values[rows], grid, self.workers)

        jump_times = ensemble.event_times if ensemble.n_causes > 1 else np.empty(0)
        return paths.predict(
            times, hazards, self.schema.coding.causes, jump_times, lambda hazard: np.exp(-hazard)
        )

    def row_columns(self, X: Any) -> dict[str, Any]:
        return {"risk": self.time_lost(X, None) @ self.cause_weights}

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        incidence = self.curves(X, times)
        columns = {
            f"incidence_{label(cause)}": incidence[:, place] for place, cause in enumerate(self.causes)
        }
        columns["survival"] = self.survival(X, times)
        if self.counts.has_recurrences and len(self.causes) == 1:
            columns["mean_events"] = self.curves(X, times, hazard=True)[:, 0]
        return columns

    def follow_up_of(self, X: Any) -> Floats:
        return np.full(len(X), self.last_time)


def complement(incidence: Floats) -> Floats:
    return np.subtract(1.0, incidence[:, 0], out=incidence[:, 0])
