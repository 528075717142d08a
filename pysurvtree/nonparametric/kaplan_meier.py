"""Kaplan-Meier curves, with Greenwood's or cluster-robust errors."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import (
    as_column,
    as_data_frame,
    combine_levels,
    complete_levels,
    label,
    require_same_order,
)
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.data.times import read_time, read_times
from pysurvtree.errors import InputError, listing
from pysurvtree.estimator import door
from pysurvtree.estimator.figure_options import FigureOptions
from pysurvtree.nonparametric.cluster_variance import (
    critical_value,
    few_clusters,
    few_clusters_note,
    pointwise_limits,
    robust_variance,
)
from pysurvtree.nonparametric.curve_tables import ON_LEVEL, quantiles, stacked, time_lost, values_at
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.steps import step_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CONF_TYPES = ("log", "log-log", "plain")


@dataclass(frozen=True)
class SurvivalCurve:
    """One group's survival curve, as `KaplanMeier.curves` holds it.

    Attributes
    ----------
    time : ndarray of shape (n_times,)
        The times at which a row fails or is censored, ascending.
    n_risk, n_event, n_censor : ndarray of shape (n_times,)
        The weighted numbers that are at risk, fail and are censored at each time.
    survival : ndarray of shape (n_times,)
        The chance of surviving past each time.
    std_error : ndarray of shape (n_times,)
        The standard error of `survival`. It is NaN once the survival is zero.
    median : float
        The first time at which the curve is at or below one half. If it rests at one half before falling
        further, this is the middle of that stretch. It is NaN if the curve stays above one half.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> y = pst.Surv(eyes["futime"], eyes["status"])
    >>> untreated = pst.kaplan_meier(y, eyes["trt"]).curves[0]
    >>> round(untreated.median, 1)
    43.7
    """

    time: Floats
    n_risk: Floats
    n_event: Floats
    n_censor: Floats
    survival: Floats
    std_error: Floats  # of the survival; NaN once that is zero
    entries: Floats  # two rows: each time of entry, and the weight that enters
    n_rows: int
    n_clusters: float  # the effective number if that is small, and else infinite
    borrows: bool = False  # whether thin risk sets were filled up with the hazard of a larger set of rows

    def at(self, times: Floats) -> Floats:
        return step_values(self.time, self.survival, times, 1.0)

    def band(self, level: float = 0.95, kind: str = "log") -> tuple[Floats, Floats]:
        """Pointwise confidence limits, as `survfit` computes them unless the clusters are few."""
        margin = critical_value(level, self.n_clusters) * self.std_error
        lower, upper = pointwise_limits(np.where(self.survival > 0, self.survival, np.nan), margin, kind)
        return np.maximum(lower, 0), np.minimum(upper, 1)

    def to_lifelines(self, label: str | None = None, level: float = 0.95, kind: str = "log") -> Any:
        """A fitted `KaplanMeierFitter` with this curve and its limits, for lifelines' plots and tables."""
        return door.make("lifelines fitter", self, label, level, kind)

    @property
    def median(self) -> float:
        """The first time below one half, or the middle of a stretch at one half. NaN if not reached."""
        at_or_below = np.flatnonzero(self.survival < 0.5 + ON_LEVEL)
        below = np.flatnonzero(self.survival < 0.5 - ON_LEVEL)
        if len(at_or_below) == 0:
            return float("nan")
        return float(self.time[at_or_below[0]] + self.time[below[0] if len(below) else at_or_below[0]]) / 2


def survival_curve(rows: Observations) -> SurvivalCurve:
    """The curve of rows that have positive weights and share one stratum."""
    table = RiskTable(rows)
    survivors = table.at_risk - table.events
    alive = survivors > 1e-11 * table.at_risk
    survival = np.cumprod(np.where(alive, survivors / table.at_risk, 0.0), dtype=float)
    log_jump = np.divide(1.0, survivors, out=np.zeros(table.n_steps), where=alive)
    greenwood = np.cumsum(table.events / table.at_risk * log_jump)
    variance = robust_variance(rows, table, log_jump) if rows.needs_robust_errors else greenwood
    std_error = np.where(survival > 0, survival * np.sqrt(variance), np.nan)
    time, n_risk, n_event, n_censor = counts_at_exits(rows)
    return SurvivalCurve(
        time,
        n_risk,
        n_event,
        n_censor,
        step_values(table.time, survival, time, 1.0),
        step_values(table.time, std_error, time, 0.0),
        counts_at_entries(rows),
        len(rows),
        few_clusters(rows),
    )


def counts_at_entries(rows: Observations) -> Floats:
    time, place = np.unique(
        np.zeros(len(rows)) if rows.y.entry is None else rows.y.entry, return_inverse=True
    )
    return np.array([time, np.bincount(place, rows.weight)])


def counts_at_exits(rows: Observations) -> Floats:
    """The distinct exit times, and at each the weight that is at risk, fails and is censored."""
    time, n_risk, place = numbers_at_risk(rows)
    return np.array(
        [time, n_risk, *(np.bincount(place, rows.weight * which) for which in (rows.y.event, ~rows.y.event))]
    )


def numbers_at_risk(rows: Observations) -> tuple[Floats, Floats, Any]:
    """The distinct exit times, the weight at risk at each, and each row's place among them."""
    time, place = np.unique(rows.y.time, return_inverse=True)
    leaving = np.bincount(place, rows.weight).astype(float)
    if rows.y.entry is not None:
        first_at_risk = np.searchsorted(time, rows.y.entry, side="right")
        leaving -= np.bincount(first_at_risk, rows.weight, len(time) + 1)[1:]
    return time, np.cumsum(leaving[::-1])[::-1], place


@dataclass(frozen=True, repr=False)
class KaplanMeier:
    """The survival curves that `kaplan_meier` returns.

    Printing them shows each group's size, events and median.

    Attributes
    ----------
    curves : dict of SurvivalCurve
        The curve of each group. Without groups, the one key is None.
    groups : list or None
        The groups' labels, in the order of the arrays, or None without groups.
    conf_level : float
        The level of the confidence limits.
    conf_type : str
        The scale of the confidence limits.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> y = pst.Surv(eyes["futime"], eyes["status"])
    >>> curves = pst.kaplan_meier(y, eyes["type"])
    >>> curves.groups
    ['juvenile', 'adult']
    >>> curves.to_frame()[["group", "time", "n_risk", "survival", "lower", "upper"]].head(3).round(3)
          group  time  n_risk  survival  lower  upper
    0  juvenile  0.30   228.0     0.996  0.987    1.0
    1  juvenile  0.83   227.0     0.991  0.979    1.0
    2  juvenile  1.43   226.0     0.987  0.972    1.0
    """

    curves: dict[Any, SurvivalCurve]
    conf_level: float
    conf_type: str
    counts: Counts
    rows: dict[Any, Observations]  # of each curve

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
        ndarray of shape (n_times,) or (n_groups, n_times)
            The chance of surviving past each time.
        """
        values = np.array([curve.at(read_times(times)) for curve in self.curves.values()])
        return values if self.groups else values.reshape(-1)

    def table(self, times: Any) -> pd.DataFrame:
        """Tabulate the curves at some times, with their limits and the numbers at risk.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times, in any order. Durations are counted in days.

        Returns
        -------
        pandas.DataFrame
            One row for each group and time. The columns are `group` (if there are groups), `time`, `n_risk`,
            `cumulative_events`, and the survival as `estimate`, with `std_error`, `lower` and `upper`. Those four
            are NaN past the end of a group's follow-up.
        """
        times, tables = read_times(times), {}
        for (group, curve), rows in zip(self.curves.items(), self.rows.values(), strict=True):
            limits = np.where(curve.survival < 1, curve.band(self.conf_level, self.conf_type), 1.0)
            lower, upper = step_values(curve.time, limits, times, 1.0)
            errors = step_values(curve.time, curve.std_error, times, 0.0)
            values = {"estimate": curve.at(times), "std_error": errors, "lower": lower, "upper": upper}
            tables[group] = values_at(rows, rows.y.event, times, values, curve.survival[-1] == 0)
        return stacked(tables, "group")

    def quantile(self, probabilities: Any = (0.25, 0.5, 0.75)) -> pd.DataFrame:
        """Find the times by which some shares have had the event, as R's `quantile` does for a `survfit`.

        The limits are the times at which the curve's own limits reach that level. If a curve rests on the level,
        the time is the middle of that stretch.

        Parameters
        ----------
        probabilities : float or array-like of shape (n_probabilities,), default (0.25, 0.5, 0.75)
            The shares that have had the event, so 0.5 gives the median.

        Returns
        -------
        pandas.DataFrame
            One row for each group and `probability`, with the time as `estimate`, and `lower` and `upper`. A time
            that is not reached is NaN.
        """
        tables = {}
        for group, curve in self.curves.items():
            lower, upper = curve.band(self.conf_level, self.conf_type)
            risks = 1 - curve.survival, 1 - lower, 1 - upper
            tables[group] = quantiles(curve.time, curve.time[-1], risks, probabilities)
        return stacked(tables, "group")

    def restricted_mean(self, tau: float) -> pd.DataFrame:
        """Estimate the mean time free of the event up to `tau`, which is the area under the curve.

        It equals the `rmean` of R's `summary` of a `survfit`. With clusters or sampling weights its error is
        robust, which R's is not.

        Parameters
        ----------
        tau : float
            The time up to which the mean is taken. It may not be past the end of any group's follow-up.

        Returns
        -------
        pandas.DataFrame
            One row for each group, with `tau`, `estimate`, `std_error`, `lower` and `upper`.
            With groups, each after the first also has its `difference` from the first, with
            `difference_lower`, `difference_upper` and a `p_value`, which allow for clusters that span groups.
        """
        return time_lost(self.rows, 1, read_time("tau", tau), self.conf_level, as_survival=True)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the curves, as `summary(fit, censored = TRUE)` does in R.

        Returns
        -------
        pandas.DataFrame
            One row for each group and time of an event or a censoring. The columns are `group` (if there are
            groups), `time`, `n_risk`, `n_event`, `n_censor`, `survival`, `std_error`, `lower` and `upper`.
        """
        frames = []
        for group, curve in self.curves.items():
            lower, upper = curve.band(self.conf_level, self.conf_type)
            name = {"group": group} if self.groups else {}
            columns = {field: values for field, values in vars(curve).items() if np.ndim(values) == 1}
            frames.append(pd.DataFrame({**name, **columns, "lower": lower, "upper": upper}))
        return pd.concat(frames, ignore_index=True)

    def to_lifelines(self) -> Any:
        """Put the curves and their limits into lifelines' fitters, for its plots and at-risk tables.

        Returns
        -------
        lifelines.KaplanMeierFitter or dict
            A fitted fitter, or with groups a dict that has one for each group.
        """
        fitters = {
            group: curve.to_lifelines(
                None if group is None else label(group), self.conf_level, self.conf_type
            )
            for group, curve in self.curves.items()
        }
        return fitters.get(None, fitters)

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw the curves, with their limits, the numbers at risk and the log-rank test.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        **options : dict, optional
            The [options of every figure](../figures.md#options), such as `bands`, `at_risk`, `censoring_marks`,
            `time_unit` and `max_time`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return door.axes(self, ax, FigureOptions.read(options))

    def __repr__(self) -> str:
        table = pd.DataFrame(
            [(c.n_event.sum() + c.n_censor.sum(), c.n_event.sum(), c.median) for c in self.curves.values()],
            columns=["n", "events", "median"],
            index=self.groups or ["all"],
        )
        shown = table.to_string(float_format="{:.6g}".format, na_rep="not reached")
        limits = few_clusters_note([curve.n_clusters for curve in self.curves.values()])
        return f"Kaplan-Meier estimate\n{self.counts}{limits}\n\n{shown}"


def read_groups(given: Observations, group: Any) -> tuple[Codes, list[Any]]:
    """Each row's group number, and the groups' labels."""
    group = group_column(group)
    require_same_order(given.y, group)
    return complete_levels(group, "The group", len(given))


def group_column(group: Any) -> Any:
    """Several columns, as a data frame or a list, become one of their combinations."""
    if isinstance(group, list | tuple) and group and all(np.ndim(column) == 1 for column in group):
        require_same_order(*group)
        columns = [as_column(column, "A group column", len(group[0])) for column in group]
        names = [f"group{number}" if one.name is None else one.name for number, one in enumerate(columns, 1)]
        group = pd.concat([one.set_axis(columns[0].index) for one in columns], axis="columns").set_axis(
            names, axis=1
        )
    group = as_data_frame(group)
    if not isinstance(group, pd.DataFrame) or not group.shape[1]:
        return group
    return combine_levels(group, "group") if group.shape[1] > 1 else group.iloc[:, 0]


def split_by_group(given: Observations, group: Any) -> dict[Any, Observations]:
    """Each group's rows of positive weight; without groups, all of them under None."""
    if group is None:
        return {None: given.take(given.weight > 0)}
    codes, levels = read_groups(given, group)
    used = np.flatnonzero(given.weight > 0)
    members = pd.Series(used).groupby(codes[used])
    return {levels[codes[rows.iloc[0]]]: given.take(rows.to_numpy()) for _, rows in members}


def first_events_by_group(given: Observations, group: Any) -> dict[Any, Observations]:
    """`split_by_group`, without the rows that follow their subject's first event."""
    groups = {level: rows.until_first_event() for level, rows in split_by_group(given, group).items()}
    if empty := [level for level, rows in groups.items() if not len(rows)]:
        raise InputError(
            f"Every row of the group {listing(empty)} follows an event of its subject, so there is no curve for a "
            "first event. Use mean_cumulative, or the gaps between events as times."
        )
    return groups


def counts_with_groups(given: Observations, group: Any) -> Counts:
    used = given.weight > 0
    codes = None if group is None else read_groups(given, group)[0][used, None].astype(float)
    return Counts.of(given.take(used), codes, with_weight_zero=int((~used).sum()))


def kaplan_meier(
    y: Any,
    group: Any = None,
    *,
    cluster: Any = None,
    weights: Any = None,
    conf_level: float = 0.95,
    conf_type: str = "log",
) -> KaplanMeier:
    """Estimate the survival function by Kaplan and Meier's method.

    With d(s) events among the Y(s) rows at risk at time s, the estimate is

        S(t) = ∏ (1 − d(s) / Y(s)), over the event times s ≤ t.

    It equals `survival::survfit(y ~ group)`, with Greenwood's standard errors, or with the robust ones if there
    are clusters or fractional weights. If start-stop rows show that events recur, it differs from `survfit`:
    only each subject's first event counts. `mean_cumulative` counts them all.

    Parameters
    ----------
    y : Surv
        The outcome, with one kind of event. It may have entry times.
    group : array-like of shape (n_rows,) or data frame, optional
        Each row's group. Each group gets its own curve.
        With several columns, each combination that occurs is a group.
    cluster : array-like of shape (n_rows,), optional
        Each row's cluster. With clusters the standard errors are robust, and with under 30 effective clusters
        the limits use Student's t and are wider than R's.
    weights : array-like of shape (n_rows,), optional
        Case weights. Whole numbers count copies of a row. If any is fractional they are sampling weights, and
        the standard errors are robust.
    conf_level : float, default 0.95
        The level of the pointwise confidence limits.
    conf_type : {"log", "log-log", "plain"}, default "log"
        The scale on which the limits are symmetric, as `conf.type` in R.

    Returns
    -------
    KaplanMeier
        The curves, with their standard errors and limits.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> y = pst.Surv(eyes["futime"], eyes["status"])
    >>> curves = pst.kaplan_meier(y, eyes["trt"], cluster=eyes["id"])
    >>> curves.at([12, 48]).round(3)
    array([[0.783, 0.472],
           [0.886, 0.709]])
    """
    settings.probability("conf_level", conf_level)
    settings.one_of("conf_type", conf_type, CONF_TYPES)
    given = Observations.read(y, cluster, None, weights)
    given.y.require_one_event_type()
    given.require_clusters()
    groups = first_events_by_group(given, group)
    curves = {level: survival_curve(rows) for level, rows in groups.items()}
    return KaplanMeier(curves, conf_level, conf_type, counts_with_groups(given, group), groups)
