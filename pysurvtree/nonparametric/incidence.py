"""Curves for competing causes: cumulative incidence and cause-specific cumulative hazard."""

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
from pysurvtree.nonparametric.cluster_variance import (
    cluster_covariances,
    critical_value,
    few_clusters,
    few_clusters_note,
    pointwise_limits,
)
from pysurvtree.nonparametric.kaplan_meier import (
    counts_at_entries,
    counts_at_exits,
    counts_with_groups,
    first_events_by_group,
    split_by_group,
)
from pysurvtree.nonparametric.risk_table import RiskTable, count_variance
from pysurvtree.nonparametric.steps import step_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class CauseCurve:
    """One group's curves, causes x event times. Counts are weighted."""

    time: Floats
    n_risk: Floats
    n_event: Floats
    estimate: Floats
    variance: Floats
    last_time: float
    is_probability: bool
    exits: Floats  # four rows: each time of any exit, and the weight that is at risk, fails and is censored
    entries: Floats  # two rows: each time of entry, and the weight that enters
    n_clusters: float  # the effective number if that is small, and else infinite
    borrows: bool = False  # whether thin risk sets were filled up with the hazard of a larger set of rows

    def at(self, times: Floats) -> Floats:
        return step_values(self.time, self.estimate, times, 0.0)

    def band(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Pointwise limits: on the log-log scale for an incidence, and the log scale for a hazard."""
        inside = (self.estimate > 0) & ((self.estimate < 1 - 1e-12) | (not self.is_probability))
        margin = critical_value(level, self.n_clusters) * np.sqrt(self.variance)
        scale = "log-log" if self.is_probability else "log"
        return pointwise_limits(np.where(inside, self.estimate, np.nan), margin, scale)


def events_by_cause(rows: Observations, table: RiskTable) -> Floats:
    """Causes x steps."""
    causes = range(1, len(rows.y.causes) + 1)
    return np.array([table.sum_failing(rows.weight * (rows.y.status == cause)) for cause in causes])


def _aalen_johansen(rows: Observations, table: RiskTable) -> tuple[Floats, Floats, Floats]:
    """The events by cause, the survival, and the incidence of each cause."""
    events = events_by_cause(rows, table)
    surviving = 1 - table.events / table.at_risk
    survival = np.cumprod(np.where(surviving > 1e-11, surviving, 0.0), dtype=float)
    return events, survival, np.cumsum(np.append(1.0, survival)[:-1] / table.at_risk * events, axis=1)


def observed_incidence(rows: Observations, times: Floats) -> Floats:
    """Causes x times, for the subjects' first events."""
    rows = rows.until_first_event()
    table = RiskTable(rows)
    return step_values(table.time, _aalen_johansen(rows, table)[2], times, 0.0)


def incidence_curve(rows: Observations) -> CauseCurve:
    """The Aalen-Johansen estimate, for rows of one stratum and positive weight."""
    table = RiskTable(rows)
    events, survival, incidence = _aalen_johansen(rows, table)
    variance_of = _robust_incidence_variance if rows.needs_robust_errors else _aalen_variance
    variance = np.maximum(variance_of(rows, table, events, survival, incidence), 0)
    return _curve(rows, table, events, incidence, variance, is_probability=True)


def _aalen_variance(
    rows: Observations, table: RiskTable, events: Floats, survival: Floats, incidence: Floats
) -> Floats:
    jump_size = np.append(1.0, survival)[:-1] / table.at_risk
    # An event at s moves the incidence at t by [is of this cause] - (F(t) - F(s)) / S(s) times its jump.
    inverse = np.divide(1.0, survival, out=np.zeros(len(survival)), where=survival > 0)
    variance = np.zeros(events.shape)
    for direct, counts in ((1.0, events), (0.0, table.events - events)):
        # As in cuminc, one event needs no correction for ties, even if it is of the last row at risk.
        of_jump = jump_size**2 * np.where(counts <= 1, counts, count_variance(counts, table.at_risk))
        fixed = direct + incidence * inverse
        variance += np.cumsum(fixed**2 * of_jump, axis=1) - 2 * incidence * np.cumsum(
            fixed * inverse * of_jump, axis=1
        )
        variance += incidence**2 * np.cumsum(inverse**2 * of_jump, axis=1)
    return variance


def _robust_incidence_variance(
    rows: Observations, table: RiskTable, events: Floats, survival: Floats, incidence: Floats
) -> Floats:
    """The influence at t is one process less F(t) times another, which is that of the log of survival."""
    jump_size = np.append(1.0, survival)[:-1] / table.at_risk
    log_jump = np.divide(jump_size, survival, out=np.zeros(len(survival)), where=survival > 0)
    hazard = table.events / table.at_risk
    of_survival = table.at_failure(log_jump), hazard * log_jump
    variance = np.empty(events.shape)
    for index, (own_events, curve) in enumerate(zip(events, incidence, strict=True)):
        jump = table.at_failure(jump_size) * (rows.y.status == index + 1) + table.at_failure(curve * log_jump)
        expected = jump_size * own_events / table.at_risk + curve * log_jump * hazard
        (direct, cross), (_, indirect) = cluster_covariances(rows, table, [(jump, expected), of_survival])
        variance[index] = direct - 2 * curve * cross + curve**2 * indirect
    return variance


def hazard_curve(rows: Observations) -> CauseCurve:
    table = RiskTable(rows)
    events = events_by_cause(rows, table)
    variance = np.cumsum(events / table.at_risk**2, axis=1)
    for index, own_events in enumerate(events if rows.needs_robust_errors else ()):
        jump = table.at_failure(1 / table.at_risk) * (rows.y.status == index + 1)
        variance[index] = cluster_covariances(rows, table, [(jump, own_events / table.at_risk**2)])[0, 0]
    hazard = np.cumsum(events / table.at_risk, axis=1)
    return _curve(rows, table, events, hazard, np.maximum(variance, 0), is_probability=False)


def _curve(
    rows: Observations,
    table: RiskTable,
    events: Floats,
    estimate: Floats,
    variance: Floats,
    is_probability: bool,
) -> CauseCurve:
    return CauseCurve(
        table.time,
        table.at_risk,
        events,
        estimate,
        variance,
        float(rows.y.time.max()),
        is_probability,
        counts_at_exits(rows),
        counts_at_entries(rows),
        few_clusters(rows),
    )


@dataclass(frozen=True, repr=False)
class CauseCurves:
    """The result of `cumulative_incidence` or `nelson_aalen`. Without groups, the one key is None."""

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
        """The estimate at any times: causes x times, or groups x causes x times."""
        values = np.array([curve.at(read_times(times)) for curve in self.curves.values()])
        return values if self.groups else values.reshape(values.shape[1:])

    def variance_at(self, times: Any) -> Floats:
        """The variance of `at`."""
        values = np.array(
            [step_values(c.time, c.variance, read_times(times), 0.0) for c in self.curves.values()]
        )
        return values if self.groups else values.reshape(values.shape[1:])

    def to_frame(self) -> pd.DataFrame:
        """One row per group, cause and event time, with counts, the estimate, its variance and its limits."""
        frames = []
        for group, curve in self.curves.items():
            lower, upper = curve.band(self.conf_level)
            by_cause = {
                "n_event": curve.n_event,
                "estimate": curve.estimate,
                "variance": curve.variance,
                "lower": lower,
                "upper": upper,
            }
            for index, cause in enumerate(self.causes):
                shared = {
                    **({"group": group} if self.groups else {}),
                    "cause": cause,
                    "time": curve.time,
                    "n_risk": curve.n_risk,
                }
                frames.append(
                    pd.DataFrame(shared | {name: values[index] for name, values in by_cause.items()})
                )
        return pd.concat(frames, ignore_index=True)

    def to_lifelines(self, cause: Any = None) -> Any:
        """One cause's curve and limits as a lifelines fitter, or with groups a dict of them."""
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
        """Draw the curves of all causes, or of one."""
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
    """The result of `mean_cumulative`. There is one kind of event, so arrays have no axis of causes."""

    names_causes = False

    def at(self, times: Any) -> Floats:
        """The mean number of events by any times: one value per time, or groups x times."""
        return super().at(times)[..., 0, :]

    def variance_at(self, times: Any) -> Floats:
        """The variance of `at`."""
        return super().variance_at(times)[..., 0, :]

    def to_frame(self) -> pd.DataFrame:
        """One row per group and event time, with counts, the estimate, its error and its limits."""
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
    """The Aalen-Johansen incidence of each cause, with the variance of R's `cmprsk::cuminc`.

    With clusters or fractional weights the variance is the robust one of `survfit`. If start-stop rows show that
    events recur, only each subject's first one counts.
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
    """The cumulative hazard of each cause, with Aalen's variance. Clusters or fractional weights make it robust."""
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

    It equals the cumulative hazard of R's `survfit`, with its cluster-robust error.

    Parameters
    ----------
    y : Surv
        Start-stop rows, with one kind of event.
    group : array-like, optional
        Each group gets its own curve.
    cluster : array-like
        Each row's subject, or a larger unit such as its centre.
    weights : array-like, optional
        Case weights.
    conf_level : float, default 0.95
        The level of the limits, which are on the log scale.

    Returns
    -------
    MeanCumulative
        It has `at(times)`, `variance_at(times)`, `to_frame()` and `plot()`.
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
