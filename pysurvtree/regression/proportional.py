"""What the models with an unspecified baseline hazard share."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data.paths import Paths
from pysurvtree.data.times import read_times
from pysurvtree.regression.base import Regression
from pysurvtree.regression.baseline import Baseline, capped_exp


class ProportionalHazards(Regression):
    """The base of the Cox, frailty and Fine-Gray models."""

    baseline_: Baseline

    def predict_cumulative_hazard(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Rows x times."""
        linear = self.predict(X)
        return self.baseline_.cumulative_hazard(
            linear, self.schema_.stratum_numbers(X, strata, len(linear)), read_times(times)
        )

    def _along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        linear = self.predict(X)

        def hazards(rows: Integers, grid: Floats) -> Floats:
            numbers, place = np.unique(stratum[rows], return_inverse=True)
            jumps = np.array([self.baseline_.log_jumps(number, grid) for number in numbers])
            return capped_exp(linear[rows, None] + jumps[place])[:, None]

        return paths.predict(times, hazards, (True,), np.empty(0), self._survival_of)

    def _survival_of(self, cumulative_hazard: Floats) -> Floats:
        return np.exp(-cumulative_hazard)

    def baseline_hazard(self) -> pd.DataFrame:
        """The cumulative hazard at each event time when all predictors are zero, as `basehaz(centered = FALSE)`."""
        self._require_fitted()
        baseline, labels = self.baseline_, self.schema_.strata
        hazard = pd.Series(baseline.at_zero()).groupby(baseline.stratum).cumsum()
        strata = {"stratum": [labels[number] for number in baseline.stratum]} if labels else {}
        return pd.DataFrame({**strata, "time": baseline.time, "cumulative_hazard": hazard})
