"""The curves of each group and cause as one result, with its tables and its plot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import label
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.data.surv import cause_number
from pysurvtree.data.times import read_time, read_times, rounded_down
from pysurvtree.errors import InputError
from pysurvtree.estimator import door
from pysurvtree.estimator.figure_options import FigureOptions
from pysurvtree.nonparametric.cause_curve import (
    CauseCurve,
)
from pysurvtree.nonparametric.cluster_variance import (
    few_clusters_note,
)
from pysurvtree.nonparametric.curve_tables import quantiles, stacked, time_lost, values_at
from pysurvtree.nonparametric.steps import step_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class CauseCurves:
    """The curves that `cumulative_incidence` and `nelson_aalen` return.

    Printing them shows the estimates at four times.

    Attributes
    ----------
    quantity : str
        "Cumulative incidence" or "Cumulative hazard".
    causes : tuple
        The causes' labels, in the order of the arrays.
    curves : dict of CauseCurve
        The curves of each group. Without groups, the one key is None.
    groups : list or None
        The groups' labels, in the order of the arrays, or None without groups.
    conf_level : float
        The level of the confidence limits.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")  # status 1 is a transplant, and 2 is death
    >>> y = pst.Surv(pbc["time"], pbc["status"])
    >>> incidence = pst.cumulative_incidence(y, pbc["sex"])
    >>> incidence.groups
    ['m', 'f']
    >>> incidence.at([1000, 2000, 3000]).shape
    (2, 2, 3)
    >>> ax = incidence.plot(cause=2)
    """

    quantity: str
    causes: tuple[Any, ...]
    curves: dict[Any, CauseCurve]
    conf_level: float
    counts: Counts
    rows: dict[Any, Observations]  # of each curve
    names_causes = True

    @property
    def groups(self) -> list[Any] | None:
        return None if None in self.curves else list(self.curves)

    def at(self, times: Any) -> Floats:
        """Evaluate the curves at any times.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times, in any order. Past the end of follow-up a curve keeps its last value.

        Returns
        -------
        ndarray of shape (n_causes, n_times) or (n_groups, n_causes, n_times)
            The estimate for each cause.
        """
        values = np.array([curve.at(read_times(times)) for curve in self.curves.values()])
        return values if self.groups else values.reshape(values.shape[1:])

    def variance_at(self, times: Any) -> Floats:
        """Evaluate the variance of the curves at any times.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times, in any order. Past the end of follow-up a curve keeps its last value.

        Returns
        -------
        ndarray of shape (n_causes, n_times) or (n_groups, n_causes, n_times)
            The variance of each value of `at(times)`.
        """
        values = np.array(
            [step_values(c.time, c.variance, read_times(times), 0.0) for c in self.curves.values()]
        )
        return values if self.groups else values.reshape(values.shape[1:])

    def _by_group_and_cause(self, table_of: Callable[[Any, int], pd.DataFrame]) -> pd.DataFrame:
        causes = list(enumerate(self.causes if self.names_causes else [None]))
        tables = {
            group: stacked({cause: table_of(group, index) for index, cause in causes}, "cause")
            for group in self.curves
        }
        return stacked(tables, "group")

    def _require_incidence(self, method: str) -> None:
        if not all(curve.is_probability for curve in self.curves.values()):
            raise InputError(f"{method} needs probabilities. Use cumulative_incidence or kaplan_meier.")

    def table(self, times: Any) -> pd.DataFrame:
        """Tabulate the curves at some times, with their limits and the numbers at risk.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times, in any order. Durations are counted in days.

        Returns
        -------
        pandas.DataFrame
            One row for each group, cause and time. The columns are `group` (if there are groups), `cause` (except
            for `mean_cumulative`), `time`, `n_risk`, the `cumulative_events` of that cause, `estimate`,
            `std_error`, `lower` and `upper`. The last four are NaN past the end of a group's follow-up.
        """
        times = read_times(times)

        def table_of(group: Any, index: int) -> pd.DataFrame:
            curve, rows = self.curves[group], self.rows[group]
            limits = np.where(curve.estimate > 0, curve.band(self.conf_level), 0.0)[:, index]
            steps = np.array([curve.estimate[index], np.sqrt(curve.variance[index]), *limits])
            names = ("estimate", "std_error", "lower", "upper")
            values = dict(zip(names, step_values(curve.time, steps, times, 0.0), strict=True))
            has_ended = curve.is_probability and curve.estimate[:, -1:].sum() > 1 - 1e-9
            return values_at(rows, np.equal(rows.y.status, index + 1), times, values, has_ended)

        return self._by_group_and_cause(table_of)

    def quantile(self, probabilities: Any = (0.25, 0.5, 0.75)) -> pd.DataFrame:
        """Find the times at which each cause's cumulative incidence reaches some levels.

        The limits are the times at which the curve's own limits reach that level. If a curve rests on the level,
        the time is the middle of that stretch.

        Parameters
        ----------
        probabilities : float or array-like of shape (n_probabilities,), default (0.25, 0.5, 0.75)
            The shares that have had the event, so 0.5 gives the median.

        Returns
        -------
        pandas.DataFrame
            One row for each group, `cause` and `probability`, with the time as `estimate`, and `lower` and `upper`.
            A time that is not reached is NaN.
        """
        self._require_incidence("quantile")

        def table_of(group: Any, index: int) -> pd.DataFrame:
            curve = self.curves[group]
            lower, upper = curve.band(self.conf_level)
            risks = curve.estimate[index], upper[index], lower[index]
            return quantiles(curve.time, curve.last_time, risks, probabilities)

        return self._by_group_and_cause(table_of)

    def time_lost(self, tau: float) -> pd.DataFrame:
        """Estimate the mean time lost to each cause up to `tau`, which is the area under its incidence.

        It equals the `rmean` of that state in R's `summary` of a multi-state `survfit`. Its error comes from each
        row's influence, summed within clusters.

        Parameters
        ----------
        tau : float
            The time up to which the mean is taken. It may not be past the end of any group's follow-up.

        Returns
        -------
        pandas.DataFrame
            One row for each `cause` and group, with `tau`, `estimate`, `std_error`, `lower` and `upper`.
            With groups, each after the first also has its `difference` from the first, with
            `difference_lower`, `difference_upper` and a `p_value`, which allow for clusters that span groups.
        """
        self._require_incidence("time_lost")
        tau, causes = read_time("tau", tau), enumerate(self.causes, 1)
        return stacked(
            {cause: time_lost(self.rows, number, tau, self.conf_level) for number, cause in causes}, "cause"
        )

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the curves.

        Returns
        -------
        pandas.DataFrame
            One row for each group, cause and time of an event of any cause. The columns are `group` (if there
            are groups), `cause`, `time`, `n_risk`, `n_event`, `estimate`, `variance`, `lower` and `upper`.
        """
        frames = []
        for group, curve in self.curves.items():
            lower, upper = curve.band(self.conf_level)
            for index, cause in enumerate(self.causes):
                columns = {
                    **({"group": group} if self.groups else {}),
                    "cause": cause,
                    "time": curve.time,
                    "n_risk": curve.n_risk,
                    "n_event": curve.n_event[index],
                    "estimate": curve.estimate[index],
                    "variance": curve.variance[index],
                    "lower": lower[index],
                    "upper": upper[index],
                }
                frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def to_lifelines(self, cause: Any = None) -> Any:
        """Put one cause's curves and limits into lifelines' fitters, for its plots and at-risk tables.

        Parameters
        ----------
        cause : label, optional
            The cause. It may be left out if there is only one.

        Returns
        -------
        fitter or dict
            A fitted `AalenJohansenFitter` for an incidence, and otherwise a `NelsonAalenFitter`. With groups, a
            dict has one for each group.
        """
        index = cause_number(self.causes, cause) - 1
        fitters = {
            group: door.make(
                "lifelines fitter",
                curve,
                index,
                label(self.causes[index] if group is None else group),
                self.conf_level,
            )
            for group, curve in self.curves.items()
        }
        return fitters.get(None, fitters)

    def plot(self, ax: "Axes | None" = None, *, cause: Any = None, **options: Any) -> "Axes":
        """Draw the curves, with their limits, the numbers at risk and the test of the groups.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        cause : label, optional
            The one cause to draw. By default all are drawn.
        **options : dict, optional
            The [options of every figure](../figures.md#options), such as `bands`, `at_risk`, `censoring_marks`,
            `time_unit` and `max_time`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return door.axes(self, ax, cause, FigureOptions.read(options))

    def __repr__(self) -> str:
        times = np.linspace(0, min(curve.last_time for curve in self.curves.values()), 5)[1:]
        times = np.array([rounded_down(time, 3) for time in times])
        names = [
            ", ".join(
                [*([] if group is None else [label(group)]), *([f"cause {label(cause)}"] * self.names_causes)]
            )
            or "all"
            for group in self.curves
            for cause in self.causes
        ]
        table = pd.DataFrame(
            self.at(times).reshape(len(names), -1), names, pd.Index(map(label, times), name="time")
        )
        limits = few_clusters_note([curve.n_clusters for curve in self.curves.values()])
        return f"{self.quantity}\n{self.counts}{limits}\n\n{table.to_string(float_format='{:.4f}'.format)}"


class MeanCumulative(CauseCurves):
    """The curves that `mean_cumulative` returns.

    There is one kind of event, so `at` and `variance_at` have no axis of causes.

    Attributes
    ----------
    curves : dict of CauseCurve
        The curves of each group. Without groups, the one key is None.
    groups : list or None
        The groups' labels, in the order of the arrays, or None without groups.
    conf_level : float
        The level of the confidence limits.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> cgd = pst.datasets.load("cgd")
    >>> y = pst.Surv(cgd["tstop"], cgd["status"], entry=cgd["tstart"])
    >>> infections = pst.mean_cumulative(y, cluster=cgd["id"])
    >>> infections.to_frame()[["time", "n_risk", "estimate", "std_error"]].tail(2).round(3)
         time  n_risk  estimate  std_error
    68  370.0    12.0     0.908      0.174
    69  373.0    11.0     1.090      0.193
    >>> ax = infections.plot()
    """

    names_causes = False

    def at(self, times: Any) -> Floats:
        """Evaluate the curves at any times.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times, in any order. Past the end of follow-up a curve keeps its last value.

        Returns
        -------
        ndarray of shape (n_times,) or (n_groups, n_times)
            The mean number of events by each time.
        """
        return super().at(times)[..., 0, :]

    def variance_at(self, times: Any) -> Floats:
        """Evaluate the robust variance of the curves at any times.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times, in any order. Past the end of follow-up a curve keeps its last value.

        Returns
        -------
        ndarray of shape (n_times,) or (n_groups, n_times)
            The variance of each value of `at(times)`.
        """
        return super().variance_at(times)[..., 0, :]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the curves.

        Returns
        -------
        pandas.DataFrame
            One row for each group and event time. The columns are `group` (if there are groups), `time`,
            `n_risk`, `n_event`, `estimate`, `variance`, `std_error`, `lower` and `upper`.
        """
        table = super().to_frame().drop(columns="cause")
        table.insert(table.shape[1] - 2, "std_error", np.sqrt(table["variance"]))
        return table
