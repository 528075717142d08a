"""Predicted against observed incidence."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.observations import Observations
from pysurvtree.data.times import read_time
from pysurvtree.estimator import door
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.metrics.scores import read_incidence, require_probabilities
from pysurvtree.nonparametric.cause_curve import incidence_curve
from pysurvtree.nonparametric.steps import step_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Calibration:
    """Predicted against observed incidence, as `calibration` returns it.

    Attributes
    ----------
    table : pandas.DataFrame
        One row for each group, from the lowest predictions to the highest. It has the number of rows `n`, the
        mean `predicted` incidence, the `observed` incidence, and its 95% limits `lower` and `upper`. A group
        whose follow-up ends in censoring before `time` has no observed value.
    time : float
        The time of the predictions.
    cause : label
        The cause.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> trial, others = pbc[:312], pbc[312:]
    >>> model = pst.FineGray(cause=2).fit_formula("Surv(time, status) ~ age + log(bili)", trial)
    >>> y = pst.Surv(others["time"], others["status"])
    >>> result = pst.metrics.calibration(y, model.predict_risk(others, 2000), 2000, cause=2, n_groups=3)
    >>> result.plot().get_xlabel()
    'Predicted incidence'
    """

    table: pd.DataFrame
    time: float
    cause: Any

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each group's observed incidence and its limits against its mean prediction.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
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
    """Compare predicted with observed incidence at one time.

    The rows are divided into groups at the quantiles of their predictions. Each group's mean prediction is set
    against its Aalen-Johansen estimate, which is that of `cumulative_incidence`.

    Parameters
    ----------
    y : Surv
        The outcome, without entry times.
    cif : array-like of shape (n_rows,), (n_rows, 1) or (n_rows, n_causes, 1)
        The predicted incidence at `time`, as `predict_risk` or `predict_cif` returns it.
    time : float
        The time of the predictions. It may not be past the end of follow-up.
    cause : label, optional
        The cause whose events are predicted. It may be left out if there is only one.
    n_groups : int, default 10
        The number of groups. Tied predictions stay together, so there can be fewer.
    cluster : array-like of shape (n_rows,), optional
        Each row's cluster. With clusters the limits are robust.
    weights : array-like of shape (n_rows,), optional
        Case weights, for the means and the observed incidence but not for the quantiles. If any is fractional,
        the limits are robust.

    Returns
    -------
    Calibration
        The table of the groups, which can be plotted.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> trial, others = pbc[:312], pbc[312:]
    >>> model = pst.FineGray(cause=2).fit_formula("Surv(time, status) ~ age + log(bili)", trial)
    >>> y = pst.Surv(others["time"], others["status"])
    >>> cif = model.predict_risk(others, 2000)
    >>> pst.metrics.calibration(y, cif, 2000, cause=2, n_groups=3).table.round(2)
            n  predicted  observed  lower  upper
    group
    1      36       0.10      0.03   0.00   0.13
    2      35       0.23      0.21   0.09   0.37
    3      35       0.63      0.69   0.47   0.83
    """
    outcome = CensoredOutcome(y, weights)
    rows_in_clusters = Observations.read(outcome.y, cluster, None, weights)
    time = read_time("time", time)
    outcome.horizons(time)
    number = outcome.y.cause_number(cause)
    predicted = read_incidence(outcome, cif, 1, number)[:, 0]
    require_probabilities(predicted)
    table = risk_groups(
        rows_in_clusters, predicted, time, number, settings.whole_number("n_groups", n_groups, 1)
    )
    return Calibration(table, float(time), outcome.y.causes[number - 1])


def risk_groups(
    given: Observations, predicted: Floats, time: float, number: int, n_groups: int, level: float = 0.95
) -> pd.DataFrame:
    used, at = given.weight > 0, np.array([time])
    shares = np.linspace(0, 1, n_groups + 1)[1:-1]
    group = np.searchsorted(np.quantile(predicted[used], shares), predicted)
    table = []
    for members in (used & (group == index) for index in np.unique(group[used])):
        rows = given.take(members)
        curve = incidence_curve(rows)
        is_known = curve.last_time >= time or rows.y.event[rows.y.time == curve.last_time].all()
        observed = [
            step_values(curve.time, values[number - 1], at, start)[0]
            for values, start in zip((curve.estimate, *curve.band(level)), (0.0, np.nan, np.nan), strict=True)
        ]
        mean = np.average(predicted[members], weights=rows.weight)
        table.append((len(rows), mean, *(observed if is_known else [np.nan] * 3)))
    return pd.DataFrame(
        table,
        pd.RangeIndex(1, len(table) + 1, name="group"),
        ["n", "predicted", "observed", "lower", "upper"],
    )
