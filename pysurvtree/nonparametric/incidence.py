"""Cumulative incidence, cumulative hazard and the mean number of events by group, as users ask for them."""

from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.data.surv import cause_number
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError
from pysurvtree.estimator import door
from pysurvtree.nonparametric.cause_curve import (
    CauseCurve,
    hazard_curve,
    incidence_curve,
)
from pysurvtree.nonparametric.cluster_variance import (
    few_clusters_note,
)
from pysurvtree.nonparametric.kaplan_meier import (
    counts_with_groups,
    first_events_by_group,
    split_by_group,
)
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

    def plot(self, ax: "Axes | None" = None, *, cause: Any = None, bands: bool = True) -> "Axes":
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        cause : label, optional
            The one cause to draw. By default all are drawn.
        bands : bool, default True
            Whether to shade the pointwise confidence limits.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return door.axes(self, ax, cause, bands)

    def __repr__(self) -> str:
        times = np.linspace(0, min(curve.last_time for curve in self.curves.values()), 5)[1:]
        # Rounded down, so that none is past the end of follow-up.
        times = np.array([float(Context(3, ROUND_FLOOR).create_decimal(f"{time:.15g}")) for time in times])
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


def _read(y: Any, cluster: Any, weights: Any, conf_level: float) -> Observations:
    settings.probability("conf_level", conf_level)
    given = Observations.read(y, cluster, None, weights)
    given.require_events()
    return given


def cumulative_incidence(
    y: Any, group: Any = None, *, cluster: Any = None, weights: Any = None, conf_level: float = 0.95
) -> CauseCurves:
    """Estimate the cumulative incidence of each cause by Aalen and Johansen's method.

    With dⱼ(s) events of cause j among the Y(s) rows at risk at time s, and S the Kaplan-Meier curve of all
    causes together, the estimate is

        Fⱼ(t) = Σ S(s−) dⱼ(s) / Y(s), over the event times s ≤ t.

    The estimate and its variance equal those of `cmprsk::cuminc(time, status, group)`. With clusters or
    fractional weights the variance is the robust one of `survival::survfit`. If start-stop rows show that
    events recur, only each subject's first event counts.

    Parameters
    ----------
    y : Surv
        The outcome, with one or more causes. It may have entry times.
    group : array-like of shape (n_rows,), optional
        Each row's group. Each group gets its own curve.
    cluster : array-like of shape (n_rows,), optional
        Each row's cluster. With clusters the standard errors are robust, and with under 30 effective clusters
        the limits use Student's t and are wider than R's.
    weights : array-like of shape (n_rows,), optional
        Case weights. Whole numbers count copies of a row. If any is fractional they are sampling weights, and
        the standard errors are robust.
    conf_level : float, default 0.95
        The level of the pointwise confidence limits, which are on the log-log scale.

    Returns
    -------
    CauseCurves
        The incidence of each cause, with its variance and limits.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")  # status 1 is a transplant, and 2 is death
    >>> y = pst.Surv(pbc["time"], pbc["status"])
    >>> incidence = pst.cumulative_incidence(y)
    >>> incidence.causes
    (1, 2)
    >>> incidence.at([1000, 3000]).round(3)
    array([[0.017, 0.07 ],
           [0.182, 0.415]])
    """
    given = _read(y, cluster, weights, conf_level)
    given.y.require_clear_causes()
    curves = {level: incidence_curve(rows) for level, rows in first_events_by_group(given, group).items()}
    return CauseCurves(
        "Cumulative incidence", given.y.causes, curves, conf_level, counts_with_groups(given, group)
    )


def nelson_aalen(
    y: Any, group: Any = None, *, cluster: Any = None, weights: Any = None, conf_level: float = 0.95
) -> CauseCurves:
    """Estimate the cumulative hazard of each cause by Nelson and Aalen's method.

    With dⱼ(s) events of cause j among the Y(s) rows at risk at time s, the estimate is

        Hⱼ(t) = Σ dⱼ(s) / Y(s), over the event times s ≤ t.

    It equals `cumhaz` of `survival::survfit(Surv(time, status == j) ~ group)`. The variance is Σ dⱼ(s) / Y(s)²,
    or the robust one if there are clusters or fractional weights.

    Parameters
    ----------
    y : Surv
        The outcome, with one or more causes. It may have entry times.
    group : array-like of shape (n_rows,), optional
        Each row's group. Each group gets its own curve.
    cluster : array-like of shape (n_rows,), optional
        Each row's cluster. With clusters the standard errors are robust, and with under 30 effective clusters
        the limits use Student's t and are wider than R's.
    weights : array-like of shape (n_rows,), optional
        Case weights. Whole numbers count copies of a row. If any is fractional they are sampling weights, and
        the standard errors are robust.
    conf_level : float, default 0.95
        The level of the pointwise confidence limits, which are on the log scale.

    Returns
    -------
    CauseCurves
        The cumulative hazard of each cause, with its variance and limits.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")  # status 1 is a transplant, and 2 is death
    >>> y = pst.Surv(pbc["time"], pbc["status"])
    >>> pst.nelson_aalen(y).at([1000, 3000]).round(3)
    array([[0.019, 0.099],
           [0.202, 0.563]])
    """
    given = _read(y, cluster, weights, conf_level)
    given.y.require_clear_causes()
    given.warn_of_unnamed_subjects()
    curves = {level: hazard_curve(rows) for level, rows in split_by_group(given, group).items()}
    return CauseCurves(
        "Cumulative hazard", given.y.causes, curves, conf_level, counts_with_groups(given, group)
    )


def mean_cumulative(
    y: Any, group: Any = None, *, cluster: Any = None, weights: Any = None, conf_level: float = 0.95
) -> MeanCumulative:
    """Estimate the mean number of recurrent events per subject by each time.

    This is the Nelson-Aalen estimate over all events. It equals `cumhaz` of
    `survival::survfit(y ~ group, cluster = id)`, with its robust standard error. A death ends follow-up as a
    censoring does, so this is the mean that there would be if nobody died.

    Parameters
    ----------
    y : Surv
        Start-stop rows, with one kind of event.
    group : array-like of shape (n_rows,), optional
        Each row's group. Each group gets its own curve.
    cluster : array-like of shape (n_rows,)
        Each row's subject, or a larger unit such as its centre. It must be given. With under 30 effective
        clusters the limits use Student's t and are wider than R's.
    weights : array-like of shape (n_rows,), optional
        Case weights. Whole numbers count copies of a row. If any is fractional they are sampling weights, of
        which only the ratios matter.
    conf_level : float, default 0.95
        The level of the pointwise confidence limits, which are on the log scale.

    Returns
    -------
    MeanCumulative
        The mean number of events, with its variance and limits.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> cgd = pst.datasets.load("cgd")
    >>> y = pst.Surv(cgd["tstop"], cgd["status"], entry=cgd["tstart"])
    >>> pst.mean_cumulative(y, cgd["treat"], cluster=cgd["id"]).at([100, 300]).round(3)
    array([[0.247, 0.893],
           [0.032, 0.279]])
    """
    given = _read(y, cluster, weights, conf_level)
    given.y.require_one_event_type()
    if given.y.entry is None:
        raise InputError("mean_cumulative needs start-stop rows, as in Surv(stop, status, entry=start).")
    if cluster is None:
        raise InputError(
            "A subject's events are not independent, so mean_cumulative needs the subjects as cluster=."
        )
    curves = {level: hazard_curve(rows) for level, rows in split_by_group(given, group).items()}
    return MeanCumulative(
        "Mean number of events", given.y.causes, curves, conf_level, counts_with_groups(given, group)
    )
