"""The scale of sampling weights at which a model's own variance is about right."""

from dataclasses import replace

import numpy as np

from pysurvtree.arrays import Flags
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.risk_table import RiskTable


def rescaled(rows: Observations, fails: Flags) -> Observations:
    """With Σ w² r² = Σ w r², where r is a row's martingale residual without predictors or strata.

    The two sides are the robust and the model-based variance of the score of a predictor without an effect. Rows
    without an event count too, since in a case-cohort study they carry all the weight.
    """
    if not (rows.has_sampling_weights and fails.any()):
        return rows
    weight = rows.weight / rows.weight[fails].max()
    pooled = replace(rows, weight=weight, stratum=np.zeros_like(rows.stratum))
    # If all rows fail at once, no residual is left, and the events decide.
    squares = (fails - RiskTable(pooled, fails).expected_events()) ** 2 + 1e-12 * fails
    return replace(rows, weight=weight * ((weight @ squares) / (weight**2 @ squares)))
