"""Our curves inside lifelines' fitters, for its plots and at-risk tables. lifelines estimates nothing here."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.surv import cause_number
from pysurvtree.errors import MissingSoftwareError
from pysurvtree.estimator.door import Adapters
from pysurvtree.nonparametric.cause_curve import CauseCurve
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.nonparametric.steps import step_values
from pysurvtree.tree.fitted import FittedTree


def require_lifelines() -> None:
    if find_spec("lifelines") is None:
        raise MissingSoftwareError("This needs lifelines. Run 'pip install lifelines'.")


def _lifelines() -> Any:
    require_lifelines()
    return import_module("lifelines")


def _set_counts(fitter: Any, exits: Floats, entries: Floats) -> None:
    """The fitter has been fitted to stand-in rows, so that it has all its attributes. These replace its counts."""
    (time, _, observed, censored), (entry_time, entering) = exits, entries
    leaving = pd.DataFrame({"observed": observed, "censored": censored}, time)
    table = pd.concat([leaving, pd.DataFrame({"entrance": entering}, entry_time)], axis="columns")
    table = table.sort_index().fillna(0.0).rename_axis("event_at")
    table.insert(0, "removed", table["observed"] + table["censored"])
    table["at_risk"] = table["entrance"].cumsum() - table["removed"].cumsum() + table["removed"]
    fitter.event_table = table if (table % 1).any(axis=None) else table.astype(int)
    fitter.timeline = np.union1d(table.index[:1], time)
    counts = np.concatenate([observed, censored])
    fitter.durations, fitter.event_observed, fitter.weights = (
        values[counts > 0] for values in (np.tile(time, 2), np.repeat([1, 0], len(time)), counts)
    )


def _fill(
    fitter: Any,
    estimate_name: str,
    limits_name: str,
    estimate: Floats,
    limits: tuple[Floats, Floats],
    time: Floats,
    start: float,
) -> None:
    def on_timeline(values: Floats) -> Floats:
        return step_values(time, np.where(np.isnan(values), estimate, values), fitter.timeline, start)

    index = pd.Index(fitter.timeline, name="timeline")
    setattr(fitter, estimate_name, pd.DataFrame(on_timeline(estimate), index, [fitter.label]))
    names = [f"{fitter.label}_{side}_{1 - fitter.alpha:g}" for side in ("lower", "upper")]
    setattr(fitter, limits_name, pd.DataFrame(np.column_stack([*map(on_timeline, limits)]), index, names))


def _variance_series(fitter: Any, time: Floats, variance: Floats) -> pd.Series:
    return pd.Series(step_values(time, variance, fitter.timeline, 0.0), fitter.timeline)


def survival_fitter(curve: SurvivalCurve, label: str | None, level: float, kind: str) -> Any:
    # The median is read-only, so the one stand-in row fails at ours, or is censored if ours is not reached.
    stand_in = [np.nan_to_num(curve.median)], [not np.isnan(curve.median)]
    fitter = _lifelines().KaplanMeierFitter(alpha=1 - level).fit(*stand_in, label=label)
    _set_counts(fitter, np.array([curve.time, curve.n_risk, curve.n_event, curve.n_censor]), curve.entries)
    lower, upper = curve.band(level, kind)
    _fill(
        fitter, "survival_function_", "confidence_interval_", curve.survival, (lower, upper), curve.time, 1.0
    )
    _fill(
        fitter,
        "cumulative_density_",
        "confidence_interval_cumulative_density_",
        1 - curve.survival,
        (1 - upper, 1 - lower),
        curve.time,
        0.0,
    )
    fitter.confidence_interval_survival_function_ = fitter.confidence_interval_
    log_variance = np.nan_to_num(curve.std_error / np.where(curve.survival > 0, curve.survival, np.nan)) ** 2
    # survival_difference_at_fixed_point_in_time_test reads the variance here, and no public name sets it.
    fitter._cumulative_sq_ = _variance_series(fitter, curve.time, log_variance)
    return fitter


def cause_fitter(curve: CauseCurve, index: int, label: str, level: float) -> Any:
    """Its table counts the events of every cause, as lifelines' own does."""
    lower, upper = (limits[index] for limits in curve.band(level))
    if curve.is_probability:
        name = "cumulative_density_"
        fitter = _lifelines().AalenJohansenFitter(alpha=1 - level).fit([1, 2], [1, 0], 1, label=label)
        _set_counts(fitter, curve.exits, curve.entries)
        fitter.variance_ = _variance_series(fitter, curve.time, curve.variance[index])
    else:
        name = "cumulative_hazard_"
        fitter = _lifelines().NelsonAalenFitter(alpha=1 - level).fit([1], label=label)
        _set_counts(fitter, curve.exits, curve.entries)
        # plot_hazard and smoothed_hazard_confidence_intervals_ read the variance here, and no public name sets it.
        fitter._cumulative_sq = _variance_series(fitter, curve.time, curve.variance[index])  # noqa: SLF001
    _fill(fitter, name, "confidence_interval_", curve.estimate[index], (lower, upper), curve.time, 0.0)
    setattr(fitter, f"confidence_interval_{name}", fitter.confidence_interval_)
    return fitter


def leaf_fitters(fitted: FittedTree, cause: Any) -> dict[Any, Any]:
    strata = fitted.curve_names
    number = cause_number(fitted.schema.coding.causes, fitted.meant_cause(cause))
    fitters = {}
    for leaf, curves in fitted.curves.items():
        for stratum, curve in curves.items():
            label = f"Node {leaf + 1}" + (f", {strata[stratum]}" if strata else "")
            fitter = (
                curve.to_lifelines(label)
                if isinstance(curve, SurvivalCurve)
                else cause_fitter(curve, number - 1, label, 0.95)
            )
            fitters[(leaf + 1, strata[stratum]) if strata else leaf + 1] = fitter
    return fitters


ADAPTERS: Adapters = {SurvivalCurve: survival_fitter, CauseCurve: cause_fitter, FittedTree: leaf_fitters}
