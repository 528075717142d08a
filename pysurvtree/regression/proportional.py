"""What the models with an unspecified baseline hazard share."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Flags, Floats, Integers
from pysurvtree.data.observations import Observations
from pysurvtree.data.paths import Paths
from pysurvtree.data.times import read_times
from pysurvtree.nonparametric.hazard_fit import HazardFit
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.regression.base import Regression
from pysurvtree.regression.baseline import Baseline, capped_exp


class ProportionalHazards(Regression):
    """The base of the Cox, frailty and Fine-Gray models."""

    baseline_: Baseline
    first_baseline_: Baseline | None = None  # of the first events, if the model does not explain who has more

    def _fit_first_baseline(self, rows: Observations, fails: Flags, linear: Floats, efron: bool) -> None:
        """The rate of all events is not the hazard of a first, because some subjects are more prone than others."""
        if rows.histories and rows.has_recurrences:
            is_first = ~rows.histories.after_event
            table = RiskTable(rows.take(is_first), fails[is_first])
            fit = HazardFit(table, table.tie_parts(efron), linear[is_first])
            self.first_baseline_ = Baseline.of(fit, np.zeros(table.n_steps))

    @property
    def _survival_baseline(self) -> Baseline:
        return self.first_baseline_ or self.baseline_

    def _hazard_from(self, baseline: Baseline, X: Any, times: Any, strata: Any) -> Floats:
        linear = self.predict(X)
        return baseline.cumulative_hazard(
            linear, self.schema_.stratum_numbers(X, strata, len(linear)), read_times(times)
        )

    def predict_cumulative_hazard(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Rows x times. If events recur, it is their mean number."""
        self._require_fitted()
        return self._hazard_from(self.baseline_, X, times, strata)

    def _along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        linear = self.predict(X)

        def hazards(rows: Integers, grid: Floats) -> Floats:
            numbers, place = np.unique(stratum[rows], return_inverse=True)
            jumps = np.array([self._survival_baseline.log_jumps(number, grid) for number in numbers])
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
