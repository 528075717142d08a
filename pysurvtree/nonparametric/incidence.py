"""Cumulative incidence, cumulative hazard and the mean number of events by group, as users ask for them."""

from typing import Any

from pysurvtree.data import settings
from pysurvtree.data.observations import Observations
from pysurvtree.errors import InputError
from pysurvtree.nonparametric.cause_curve import (
    hazard_curve,
    incidence_curve,
)
from pysurvtree.nonparametric.cause_curves import CauseCurves, MeanCumulative
from pysurvtree.nonparametric.kaplan_meier import (
    counts_with_groups,
    first_events_by_group,
    split_by_group,
)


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
    groups = first_events_by_group(given, group)
    curves = {level: incidence_curve(rows) for level, rows in groups.items()}
    return CauseCurves(
        "Cumulative incidence", given.y.causes, curves, conf_level, counts_with_groups(given, group), groups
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
    groups = split_by_group(given, group)
    curves = {level: hazard_curve(rows) for level, rows in groups.items()}
    return CauseCurves(
        "Cumulative hazard", given.y.causes, curves, conf_level, counts_with_groups(given, group), groups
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
    group : array-like of shape (n_rows,) or data frame, optional
        Each row's group. Each group gets its own curve.
        With several columns, each combination that occurs is a group.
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
    groups = split_by_group(given, group)
    curves = {level: hazard_curve(rows) for level, rows in groups.items()}
    return MeanCumulative(
        "Mean number of events", given.y.causes, curves, conf_level, counts_with_groups(given, group), groups
    )
