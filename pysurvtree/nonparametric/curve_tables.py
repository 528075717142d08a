"""What a paper reports of a curve: its values at some times, its quantiles, and the area under it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Flags, Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.observations import Observations
from pysurvtree.errors import InputError
from pysurvtree.nonparametric.cluster_variance import critical_value, few_clusters, two_sided_p_value
from pysurvtree.nonparametric.influence import incidence_influence
from pysurvtree.nonparametric.risk_table import RiskTable, ratio_or_zero

# A curve this close to a level is on it, as in R.
ON_LEVEL = float(np.sqrt(np.finfo(float).eps))


def stacked(tables: Mapping[Any, pd.DataFrame], name: str) -> pd.DataFrame:
    """One table with its parts' keys as a first column, unless the only key is None."""
    parts = [
        table if key is None else table.assign(**{name: key})[[name, *table]] for key, table in tables.items()
    ]
    return pd.concat(parts, ignore_index=True)


def _weight_up_to(values: Floats, weight: Floats, times: Floats, side: Any) -> Floats:
    order = np.argsort(values)
    return np.asarray(np.append(0.0, np.cumsum(weight[order]))[np.searchsorted(values[order], times, side)])


def values_at(
    rows: Observations, fails: Flags, times: Floats, values: dict[str, Floats], has_ended: bool
) -> pd.DataFrame:
    """Past follow-up the values are unknown, unless the curve `has_ended` because everyone has had an event."""
    y, weight = rows.y, rows.weight
    n_risk = _weight_up_to(-y.time, weight, -times, "right")
    if y.entry is not None:
        n_risk -= _weight_up_to(-y.entry, weight, -times, "right")
    counts = {
        "n_risk": n_risk.round(9),
        "cumulative_events": _weight_up_to(y.time, weight * fails, times, "right"),
    }
    is_known = has_ended | (times <= y.time.max())
    return pd.DataFrame(
        {"time": times, **counts, **{name: np.where(is_known, one, np.nan) for name, one in values.items()}}
    )


def quantiles(
    time: Floats, last_time: float, risks: tuple[Floats, Floats, Floats], shares: Any
) -> pd.DataFrame:
    """`risks` are the estimate and its upper and lower limit, which reach a share first and last."""

    def reached(risk: Floats, share: float) -> float:
        on_or_over, over = (time[risk > share + side * ON_LEVEL] for side in (-1, 1))
        # A curve that rests on the level has the middle of that stretch.
        return float(on_or_over[0] + np.append(over, last_time)[0]) / 2 if len(on_or_over) else np.nan

    wanted = [settings.probability("Each probability", share) for share in np.atleast_1d(shares).tolist()]
    found = [(share, *(reached(risk, share) for risk in risks)) for share in wanted]
    return pd.DataFrame(found, columns=["probability", "estimate", "lower", "upper"])


def time_lost(
    groups: Mapping[Any, Observations], cause: int, tau: float, level: float, as_survival: bool = False
) -> pd.DataFrame:
    """The area under each group's incidence, or its survival, with the difference from the first group's."""
    n_clusters = max(rows.cluster.max() for rows in groups.values()) + 1
    found = {}
    first: tuple[float, float, Floats, float] | None = None
    for group, rows in groups.items():
        area, variance, by_cluster = _area(group, rows, cause, tau, n_clusters, as_survival)
        error, few = np.sqrt(variance), few_clusters(rows)
        margin = critical_value(level, few) * error
        row = {"tau": tau, "estimate": area, "std_error": error}
        row |= {"lower": max(area - margin, 0.0), "upper": min(area + margin, tau)}
        if first:
            # A cluster can have rows in both groups.
            error = max(variance + first[1] - 2 * float(by_cluster @ first[2]), 0.0) ** 0.5
            row |= _difference(area - first[0], error, min(few, first[3]), level)
        first, found[group] = first or (area, variance, by_cluster, few), pd.DataFrame([row])
    return stacked(found, "group")


def _area(
    group: Any, rows: Observations, cause: int, tau: float, n_clusters: int, as_survival: bool
) -> tuple[float, float, Floats]:
    """The area, its variance, and each cluster's influence on the time lost."""
    table, last_time = RiskTable(rows), rows.y.time.max()
    if tau > last_time and not np.isclose(table.events, table.at_risk, rtol=1e-11).any():
        where = "" if group is None else f" in the group {label(group)}"
        raise InputError(
            f"tau={tau:g} is past the end of follow-up{where}, {last_time:g}. Use an earlier time."
        )
    time_left = np.maximum(tau - table.time, 0.0)
    lost, influence = incidence_influence(table, rows.weight, np.equal(rows.y.status, cause), time_left)
    weight = rows.weight if rows.needs_robust_errors else np.sqrt(rows.weight)
    by_cluster = np.bincount(rows.cluster, weight * influence, n_clusters).astype(float)
    variance = by_cluster @ by_cluster
    if as_survival and not rows.needs_robust_errors:
        # Greenwood's formula, which differs from the sum of squared influences only with entry times.
        spans = -np.diff(time_left, append=0.0) * np.cumprod(1 - table.events / table.at_risk)
        later = np.cumsum(spans[::-1])[::-1]
        variance = later**2 @ ratio_or_zero(table.events, table.at_risk * (table.at_risk - table.events))
    return tau - lost if as_survival else lost, float(variance), by_cluster


def _difference(difference: float, error: float, n_clusters: float, level: float) -> dict[str, float]:
    margin = critical_value(level, n_clusters) * error
    return {
        "difference": difference,
        "difference_lower": difference - margin,
        "difference_upper": difference + margin,
        "p_value": float(two_sided_p_value(np.array(difference), np.array(error), n_clusters)),
    }
