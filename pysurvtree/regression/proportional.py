"""What the models with an unspecified baseline hazard share."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.nonparametric.steps import read_times
from pysurvtree.regression.base import Regression
from pysurvtree.regression.partial_likelihood import Baseline


class ProportionalHazards(Regression):
    """The base of the Cox, frailty and Fine-Gray models."""

    baseline_: Baseline

    def predict_cumulative_hazard(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Rows x times."""
        linear = self.predict(X)
        return self.baseline_.cumulative_hazard(
            linear, self.schema_.stratum_numbers(X, strata, len(linear)), read_times(times)
        )

    def baseline_hazard(self) -> pd.DataFrame:
        """The cumulative hazard at each event time when all predictors are zero, as `basehaz(centered = FALSE)`."""
        self._require_fitted()
        baseline, labels = self.baseline_, self.schema_.strata
        hazard = pd.Series(baseline.jump).groupby(baseline.stratum).cumsum() * np.exp(-baseline.centre)
        strata = {"stratum": [labels[number] for number in baseline.stratum]} if labels else {}
        return pd.DataFrame({**strata, "time": baseline.time, "cumulative_hazard": hazard})
