"""Kaplan-Meier curves, with Greenwood's or cluster-robust errors."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import complete_levels, label, require_same_order
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError, listing
from pysurvtree.estimator import door
from pysurvtree.nonparametric.cluster_variance import (
    critical_value,
    few_clusters,
    few_clusters_note,
    pointwise_limits,
    robust_variance,
)
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.steps import step_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CONF_TYPES = ("log", "log-log", "plain")
# A curve this close to one half is on it, as in R.
_MEDIAN_TOLERANCE = float(np.sqrt(np.finfo(float).eps))


@dataclass(frozen=True)
class SurvivalCurve:
    """One curve, at every time at which a row fails or is censored. Counts are weighted."""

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

    def rows_behind(self) -> pd.DataFrame:
        """Weighted rows that give this curve again. Those who entered first are taken to leave first."""
        if self.borrows:
            shares = -np.diff(self.survival, prepend=1.0, append=0.0)
            time, status = np.append(self.time, self.time[-1]), np.append(np.ones(len(self.time), int), 0)
            table = pd.DataFrame(
                {"start": 0.0, "time": time, "status": status, "weight": shares * max(self.n_rows, 1)}
            )
            return table[shares > 0]
        left = np.cumsum(np.column_stack([self.n_event, self.n_censor]))
        entered = np.maximum.accumulate(self.n_risk + np.append(0.0, left[1:-1:2]))
        ends = np.unique(np.concatenate([[0.0], left, entered]))
        ends = ends[np.append(True, np.diff(ends) > 1e-12 * ends[-1])]
        middles = (ends[1:] + ends[:-1]) / 2
        exits = np.minimum(np.searchsorted(left, middles), len(left) - 1)
        start = np.append(0.0, self.time)[np.searchsorted(entered, middles)]
        return pd.DataFrame(
            {"start": start, "time": self.time[exits // 2], "status": 1 - exits % 2, "weight": np.diff(ends)}
        )

    @property
    def median(self) -> float:
        """The first time below one half, or the middle of a stretch at one half. NaN if not reached."""
        at_or_below = np.flatnonzero(self.survival < 0.5 + _MEDIAN_TOLERANCE)
        below = np.flatnonzero(self.survival < 0.5 - _MEDIAN_TOLERANCE)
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
    """The curves of `kaplan_meier`. Without groups, the one curve is stored under None."""

    curves: dict[Any, SurvivalCurve]
    conf_level: float
    conf_type: str
    counts: Counts

    @property
    def groups(self) -> list[Any] | None:
        return None if None in self.curves else list(self.curves)

    def at(self, times: Any) -> Floats:
        """Survival at any times: one value per time, or groups x times."""
        values = np.array([curve.at(read_times(times)) for curve in self.curves.values()])
        return values if self.groups else values.reshape(-1)

    def to_frame(self) -> pd.DataFrame:
        """One row per group and observed time, with counts, the estimate, its error and its limits."""
        frames = []
        for group, curve in self.curves.items():
            lower, upper = curve.band(self.conf_level, self.conf_type)
            name = {"group": group} if self.groups else {}
            columns = {field: values for field, values in vars(curve).items() if np.ndim(values) == 1}
            frames.append(pd.DataFrame({**name, **columns, "lower": lower, "upper": upper}))
        return pd.concat(frames, ignore_index=True)

    def to_lifelines(self) -> Any:
        """A lifelines fitter, or with groups a dict of them, that holds these curves and limits."""
        fitters = {
            group: curve.to_lifelines(
                None if group is None else label(group), self.conf_level, self.conf_type
            )
            for group, curve in self.curves.items()
        }
        return fitters.get(None, fitters)

    def plot(self, ax: "Axes | None" = None, *, bands: bool = True) -> "Axes":
        """Draw the curves with their confidence bands."""
        return door.axes(self, ax, bands)

    def __repr__(self) -> str:
        table = pd.DataFrame(
            [(c.n_event.sum() + c.n_censor.sum(), c.n_event.sum(), c.median) for c in self.curves.values()],
            columns=["n", "events", "median"],
            index=self.groups or ["all"],
        )
        shown = table.to_string(float_format="{:.6g}".format, na_rep="not reached")
        limits = few_clusters_note([curve.n_clusters for curve in self.curves.values()])
        return f"Kaplan-Meier estimate\n{self.counts}{limits}\n\n{shown}"


def split_by_group(given: Observations, group: Any) -> dict[Any, Observations]:
    """Each group's rows of positive weight; without groups, all of them under None."""
    if group is None:
        return {None: given.take(given.weight > 0)}
    require_same_order(given.y, group)
    codes, levels = complete_levels(group, "The group", len(given))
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
    codes = (
        None
        if group is None
        else complete_levels(group, "The group", len(given))[0][used, None].astype(float)
    )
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
    """Estimate survival, for each group if `group` is given, as R's `survfit` does.

    The errors are robust when there are clusters or fractional weights. `conf_type` is the scale of
    the confidence limits: "log", "log-log" or "plain". If start-stop rows show that events recur, this is the
    chance of being free of a first event, and `mean_cumulative` counts them all.
    """
    settings.probability("conf_level", conf_level)
    settings.one_of("conf_type", conf_type, _CONF_TYPES)
    given = Observations.read(y, cluster, None, weights)
    given.y.require_one_event_type()
    given.require_clusters()
    curves = {level: survival_curve(rows) for level, rows in first_events_by_group(given, group).items()}
    return KaplanMeier(curves, conf_level, conf_type, counts_with_groups(given, group))
