"""Our curves inside lifelines' fitters, for its plots and at-risk tables. lifelines estimates nothing here."""

from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.surv import cause_number
from pysurvtree.errors import MissingSoftwareError
from pysurvtree.estimator.door import Adapters
from pysurvtree.nonparametric.incidence import CauseCurve
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.nonparametric.steps import step_values
from pysurvtree.tree.fitted import FittedTree


def require_lifelines() -> None:
    if find_spec("lifelines") is None:
        raise MissingSoftwareError("This needs lifelines. Run 'pip install lifelines'.")


def _fitter(
    kind: str,
    exits: Floats,
    entries: Floats,
    label: str | None,
    level: float,
    *arguments: Any,
    **options: Any,
) -> Any:
    """Fitted to two stand-in rows, so that it has all its attributes, and then given our counts."""
    require_lifelines()
    import lifelines

    fitter = getattr(lifelines, kind)(alpha=1 - level, **options).fit(
        [1.0, 2.0], [1, 1], *arguments, label=label
    )
    time, _, observed, censored = exits
    table = pd.concat(
        [
            pd.DataFrame({"observed": observed, "censored": censored}, time),
            pd.DataFrame({"entrance": entries[1]}, entries[0]),
        ],
        axis="columns",
    )
    table = table.sort_index().fillna(0.0).rename_axis("event_at")
    table.insert(0, "removed", table["observed"] + table["censored"])
    table["at_risk"] = table["entrance"].cumsum() - table["removed"].cumsum() + table["removed"]
    fitter.event_table = table if (table % 1).any(axis=None) else table.astype(int)
    fitter.timeline = np.union1d(table.index[:1], time)
    counts = np.concatenate([observed, censored])
    fitter.durations, fitter.event_observed, fitter.weights = (
        values[counts > 0] for values in (np.tile(time, 2), np.repeat([1, 0], len(time)), counts)
    )
    return fitter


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
    setattr(fitter, estimate_name, pd.DataFrame(on_timeline(estimate), index, [fitter._label]))
    names = [f"{fitter._label}_{side}_{1 - fitter.alpha:g}" for side in ("lower", "upper")]
    setattr(fitter, limits_name, pd.DataFrame(np.column_stack([*map(on_timeline, limits)]), index, names))


def survival_fitter(curve: SurvivalCurve, label: str | None, level: float, kind: str) -> Any:
    fitter = _fitter(
        "KaplanMeierFitter",
        np.array([curve.time, curve.n_risk, curve.n_event, curve.n_censor]),
        curve.entries,
        label,
        level,
    )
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
    greenwood = np.nan_to_num(curve.std_error / np.where(curve.survival > 0, curve.survival, np.nan)) ** 2
    fitter._cumulative_sq_ = pd.Series(
        step_values(curve.time, greenwood, fitter.timeline, 0.0), fitter.timeline
    )
    fitter._median = np.nan_to_num(curve.median, nan=np.inf)
    return fitter


def cause_fitter(curve: CauseCurve, index: int, label: str, level: float) -> Any:
    """Its table counts the events of every cause, as lifelines' own does."""
    lower, upper = (limits[index] for limits in curve.band(level))
    if curve.is_probability:
        name = "cumulative_density_"
        fitter = _fitter(
            "AalenJohansenFitter", curve.exits, curve.entries, label, level, 1, calculate_variance=False
        )
        fitter._calc_var = True
    else:
        name = "cumulative_hazard_"
        fitter = _fitter("NelsonAalenFitter", curve.exits, curve.entries, label, level)
        fitter._cumulative_sq = pd.Series(
            step_values(curve.time, curve.variance[index], fitter.timeline, 0.0), fitter.timeline
        )
    _fill(fitter, name, "confidence_interval_", curve.estimate[index], (lower, upper), curve.time, 0.0)
    setattr(fitter, f"confidence_interval_{name}", fitter.confidence_interval_)
    return fitter


def leaf_fitters(fitted: FittedTree, cause: Any) -> dict[Any, Any]:
    chosen, strata = fitted.prognosis.causes, fitted.schema.strata
    number = (
        chosen[0] if cause is None and len(chosen) == 1 else cause_number(fitted.schema.coding.causes, cause)
    )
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
