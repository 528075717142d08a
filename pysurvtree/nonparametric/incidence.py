"""Curves for competing causes: cumulative incidence and cause-specific cumulative hazard."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.data.surv import cause_number
from pysurvtree.nonparametric.kaplan_meier import counts_at_entries, counts_at_exits, split_by_group
from pysurvtree.nonparametric.risk_table import RiskTable, count_variance
from pysurvtree.nonparametric.steps import read_times, step_values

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

    def at(self, times: Floats) -> Floats:
        return step_values(self.time, self.estimate, times, 0.0)

    def band(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Pointwise limits: on the log-log scale for an incidence, and the log scale for a hazard."""
        inside = (self.estimate > 0) & ((self.estimate < 1 - 1e-12) | (not self.is_probability))
        estimate = np.where(inside, self.estimate, np.nan)
        reach = special.ndtri((1 + level) / 2) * np.sqrt(self.variance) / estimate
        if not self.is_probability:
            return estimate * np.exp(-reach), estimate * np.exp(reach)
        power = np.exp(np.minimum(reach / -np.log(estimate), 50))
        return estimate**power, estimate ** (1 / power)


def events_by_cause(rows: Observations, table: RiskTable) -> Floats:
    """Causes x steps."""
    causes = range(1, len(rows.y.causes) + 1)
    return np.array([table.sum_failing(rows.weight * (rows.y.status == cause)) for cause in causes])


def incidence_curve(rows: Observations) -> CauseCurve:
    """The Aalen-Johansen estimate with Aalen's variance, for rows of one stratum and positive weight."""
    table = RiskTable(rows)
    events = events_by_cause(rows, table)
    surviving = 1 - table.events / table.at_risk
    survival = np.cumprod(np.where(surviving > 1e-11, surviving, 0.0))
    per_event = np.append(1.0, survival)[:-1] / table.at_risk
    incidence = np.cumsum(per_event * events, axis=1)
    # An event at s moves the incidence at t by [is of this cause] - (F(t) - F(s)) / S(s) times its jump.
    inverse = np.divide(1.0, survival, out=np.zeros(len(survival)), where=survival > 0)
    variance = np.zeros(events.shape)
    for direct, counts in ((1.0, events), (0.0, table.events - events)):
        # As in cuminc, one event needs no correction for ties, even if it is of the last row at risk.
        spread = per_event**2 * np.where(counts <= 1, counts, count_variance(counts, table.at_risk))
        fixed = direct + incidence * inverse
        variance += np.cumsum(fixed**2 * spread, axis=1) - 2 * incidence * np.cumsum(
            fixed * inverse * spread, axis=1
        )
        variance += incidence**2 * np.cumsum(inverse**2 * spread, axis=1)
    return CauseCurve(
        table.time,
        table.at_risk,
        events,
        incidence,
        np.maximum(variance, 0),
        float(rows.y.time.max()),
        True,
        counts_at_exits(rows),
        counts_at_entries(rows),
    )


def hazard_curve(rows: Observations) -> CauseCurve:
    table = RiskTable(rows)
    events = events_by_cause(rows, table)
    hazard, variance = np.cumsum(events / table.at_risk, axis=1), np.cumsum(events / table.at_risk**2, axis=1)
    return CauseCurve(
        table.time,
        table.at_risk,
        events,
        hazard,
        variance,
        float(rows.y.time.max()),
        False,
        counts_at_exits(rows),
        counts_at_entries(rows),
    )


@dataclass(frozen=True, repr=False)
class CauseCurves:
    """The result of `cumulative_incidence` or `nelson_aalen`. Without groups, the one key is None."""

    quantity: str
    causes: tuple[Any, ...]
    curves: dict[Any, CauseCurve]
    conf_level: float
    counts: Counts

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
        from pysurvtree.display.for_lifelines import cause_fitter

        index = cause_number(self.causes, cause) - 1
        fitters = {
            group: cause_fitter(
                curve, index, label(self.causes[index] if group is None else group), self.conf_level
            )
            for group, curve in self.curves.items()
        }
        return fitters.get(None, fitters)

    def plot(self, ax: "Axes | None" = None, *, cause: Any = None, bands: bool = True) -> "Axes":
        """Draw the curves of all causes, or of one."""
        from pysurvtree.display.curves import plot_cause_curves

        return plot_cause_curves(self, ax, cause, bands)

    def __repr__(self) -> str:
        times = np.linspace(0, min(curve.last_time for curve in self.curves.values()), 5)[1:]
        times = np.array([float(f"{time:.3g}") for time in times])
        names = [
            ("" if group is None else f"{label(group)}, ") + f"cause {label(cause)}"
            for group in self.curves
            for cause in self.causes
        ]
        table = pd.DataFrame(
            self.at(times).reshape(len(names), -1), names, pd.Index(map(label, times), name="time")
        )
        return f"{self.quantity}\n{self.counts}\n\n{table.to_string(float_format='{:.4f}'.format)}"


def _estimate(
    quantity: str,
    curve_of: Callable[[Observations], CauseCurve],
    y: Any,
    group: Any,
    weights: Any,
    conf_level: float,
) -> CauseCurves:
    settings.probability("conf_level", conf_level)
    given = Observations.read(y, None, None, weights)
    given.y.require_clear_causes()
    given.require_events()
    used = given.take(given.weight > 0)
    curves = {level: curve_of(rows) for level, rows in split_by_group(given, group).items()}
    return CauseCurves(
        quantity, given.y.causes, curves, conf_level, Counts.of(used, with_weight_zero=len(given) - len(used))
    )


def cumulative_incidence(
    y: Any, group: Any = None, *, weights: Any = None, conf_level: float = 0.95
) -> CauseCurves:
    """The Aalen-Johansen incidence of each cause, with the variance of R's `cmprsk::cuminc`."""
    return _estimate("Cumulative incidence", incidence_curve, y, group, weights, conf_level)


def nelson_aalen(y: Any, group: Any = None, *, weights: Any = None, conf_level: float = 0.95) -> CauseCurves:
    """The cumulative hazard of each cause, with Aalen's variance."""
    return _estimate("Cumulative hazard", hazard_curve, y, group, weights, conf_level)
