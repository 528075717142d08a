"""Predicted against observed incidence."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pysurvtree.data import settings
from pysurvtree.data.observations import Observations
from pysurvtree.data.times import read_time
from pysurvtree.estimator import door
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.metrics.scores import read_incidence, require_probabilities
from pysurvtree.nonparametric.incidence import incidence_curve
from pysurvtree.nonparametric.steps import step_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Calibration:
    """`table` has, for each group of like predictions, their mean and the observed incidence with 95% limits."""

    table: pd.DataFrame
    time: float
    cause: Any

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return door.axes(self, ax)

    def __repr__(self) -> str:
        return f"Calibration for cause {self.cause} at time {self.time:g}\n{self.table.round(4).to_string()}"


def calibration(
    y: Any,
    cif: Any,
    time: float,
    cause: Any = None,
    *,
    n_groups: int = 10,
    cluster: Any = None,
    weights: Any = None,
) -> Calibration:
    """Compare predictions at one time with the Aalen-Johansen estimate, within their quantile groups.

    A group whose follow-up ends in censoring before `time` has no observed value. With `cluster` or
    fractional weights, the limits are robust.
    """
    outcome = CensoredOutcome(y, weights)
    rows_in_clusters = Observations.read(outcome.y, cluster, None, weights)
    time = read_time("time", time)
    at, number = outcome.horizons(time), outcome.y.cause_number(cause)
    predicted = read_incidence(outcome, cif, 1, number)[:, 0]
    require_probabilities(predicted)
    used = outcome.weight > 0
    shares = np.linspace(0, 1, settings.whole_number("n_groups", n_groups, 1) + 1)[1:-1]
    group = np.searchsorted(np.quantile(predicted[used], shares), predicted)
    table = []
    for members in (used & (group == index) for index in np.unique(group[used])):
        rows = rows_in_clusters.take(members)
        curve = incidence_curve(rows)
        is_known = curve.last_time >= time or rows.y.event[rows.y.time == curve.last_time].all()
        observed = [
            step_values(curve.time, values[number - 1], at, start)[0]
            for values, start in zip((curve.estimate, *curve.band()), (0.0, np.nan, np.nan), strict=True)
        ]
        table.append(
            (
                len(rows),
                np.average(predicted[members], weights=rows.weight),
                *(observed if is_known else [np.nan] * 3),
            )
        )
    frame = pd.DataFrame(
        table,
        pd.RangeIndex(1, len(table) + 1, name="group"),
        ["n", "predicted", "observed", "lower", "upper"],
    )
    return Calibration(frame, float(time), outcome.y.causes[number - 1])
