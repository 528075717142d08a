"""Kaplan-Meier curves, with Greenwood's or cluster-robust errors."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import complete_levels, label, require_same_order
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.steps import read_times, step_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CONF_TYPES = ("log", "log-log", "plain")
# A curve this close to one half is on it, as in R.
_ON_THE_MEDIAN = float(np.sqrt(np.finfo(float).eps))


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

    def at(self, times: Floats) -> Floats:
        return step_values(self.time, self.survival, times, 1.0)

    def band(self, level: float = 0.95, kind: str = "log") -> tuple[Floats, Floats]:
        """Pointwise confidence limits, as `survfit` computes them."""
        survival = np.where(self.survival > 0, self.survival, np.nan)
        reach = special.ndtri((1 + level) / 2) * self.std_error
        if kind == "plain":
            return np.maximum(survival - reach, 0), np.minimum(survival + reach, 1)
        if kind == "log":
            return survival * np.exp(-reach / survival), np.minimum(survival * np.exp(reach / survival), 1)
        power = np.exp(reach / survival / -np.log(np.where(survival < 1, survival, np.nan)))
        return survival**power, survival ** (1 / power)

    def to_lifelines(self, label: str | None = None, level: float = 0.95, kind: str = "log") -> Any:
        """A fitted `KaplanMeierFitter` with this curve and its limits, for lifelines' plots and tables."""
        from pysurvtree.display.for_lifelines import survival_fitter

        return survival_fitter(self, label, level, kind)

    def rows_behind(self) -> pd.DataFrame:
        """Weighted rows that give this curve again. Those who entered first are taken to leave first."""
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
        reached = np.flatnonzero(self.survival < 0.5 + _ON_THE_MEDIAN)
        below = np.flatnonzero(self.survival < 0.5 - _ON_THE_MEDIAN)
        if len(reached) == 0:
            return float("nan")
        return float(self.time[reached[0]] + self.time[below[0] if len(below) else reached[0]]) / 2


def survival_curve(rows: Observations) -> SurvivalCurve:
    """The curve of rows that have positive weights and share one stratum."""
    table = RiskTable(rows)
    survivors = table.at_risk - table.events
    alive = survivors > 1e-11 * table.at_risk
    survival = np.cumprod(np.where(alive, survivors / table.at_risk, 0.0), dtype=float)
    per_survivor = np.divide(1.0, survivors, out=np.zeros(table.n_steps), where=alive)
    greenwood = table.events / table.at_risk * per_survivor
    variance = (
        _robust_variance(rows, table, per_survivor, greenwood)
        if rows.needs_robust_errors
        else np.cumsum(greenwood)
    )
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
        leaving -= np.bincount(np.searchsorted(time, rows.y.entry, side="right"), rows.weight, len(time) + 1)[
            1:
        ]
    return time, np.cumsum(leaving[::-1])[::-1], place


def _robust_variance(rows: Observations, table: RiskTable, per_survivor: Floats, greenwood: Floats) -> Floats:
    """The infinitesimal jackknife for log survival, without a table of clusters by times.

    A cluster's influence is F - R * A(t), where A is Greenwood's sum. F and R change only when one of
    its rows enters or leaves, so the sums of F², F R and R² over clusters give the variance.
    """
    running = np.append(0.0, np.cumsum(greenwood))
    ever = table.first < table.stop
    weight, first, stop = rows.weight[ever], table.first[ever], table.stop[ever]
    on_exit = weight * (table.at_failure(per_survivor)[ever] - running[stop])
    changes = pd.DataFrame(
        {
            "cluster": np.tile(rows.cluster[ever], 2),
            "step": np.concatenate([first, stop - 1]),
            "F": np.concatenate([weight * running[first], on_exit]),
            "R": np.concatenate([weight, -weight]),
        }
    ).sort_values("step", kind="stable")
    after = changes.groupby("cluster")[["F", "R"]].cumsum()
    before = after - changes[["F", "R"]]

    def total(one: str, other: str) -> Floats:
        change = after[one] * after[other] - before[one] * before[other]
        return np.cumsum(np.bincount(changes["step"], change, table.n_steps), dtype=float)

    sums = running[1:]
    return np.asarray(
        np.maximum(total("F", "F") - 2 * sums * total("F", "R") + sums**2 * total("R", "R"), 0.0)
    )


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
        from pysurvtree.display.curves import plot_kaplan_meier

        return plot_kaplan_meier(self, ax, bands)

    def __repr__(self) -> str:
        table = pd.DataFrame(
            [(c.n_event.sum() + c.n_censor.sum(), c.n_event.sum(), c.median) for c in self.curves.values()],
            columns=["n", "events", "median"],
            index=self.groups or ["all"],
        )
        shown = table.to_string(float_format="{:.6g}".format, na_rep="not reached")
        return f"Kaplan-Meier estimate\n{self.counts}\n\n{shown}"


def split_by_group(given: Observations, group: Any) -> dict[Any, Observations]:
    """Each group's rows of positive weight; without groups, all of them under None."""
    if group is None:
        return {None: given.take(given.weight > 0)}
    require_same_order(given.y, group)
    codes, levels = complete_levels(group, "The group", len(given))
    used = np.flatnonzero(given.weight > 0)
    members = pd.Series(used).groupby(codes[used])
    return {levels[codes[rows.iloc[0]]]: given.take(rows.to_numpy()) for _, rows in members}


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
    the confidence limits: "log", "log-log" or "plain".
    """
    settings.probability("conf_level", conf_level)
    settings.one_of("conf_type", conf_type, _CONF_TYPES)
    given = Observations.read(y, cluster, None, weights)
    given.y.require_one_event_type()
    given.require_clusters()
    used = given.take(given.weight > 0)
    curves = {level: survival_curve(rows) for level, rows in split_by_group(given, group).items()}
    return KaplanMeier(
        curves, conf_level, conf_type, Counts.of(used, with_weight_zero=len(given) - len(used))
    )
