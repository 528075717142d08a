"""What each node of an exported tree holds: its counts, and in a leaf the curves that Python predicts from."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.nonparametric.cause_curve import CauseCurve
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.r.objects import cuminc_curves, survfit_of
from pysurvtree.r.values import classed
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree
from pysurvtree.tree.prognosis import Curve


def curve_types(fitted: FittedTree) -> list[str]:
    """What `predict_tree.R` can be asked for."""
    return ["cif"] if fitted.prognosis.causes else ["survival", *["mean.events"] * bool(fitted.mean_curves)]


def value_types(fitted: FittedTree) -> list[str]:
    """The same for the values that need no time."""
    return ["group"] * bool(fitted.grouping) + ["hazard.ratio"] * (not fitted.is_prognostic)


def node_info(fitted: FittedTree, node: int, with_rows: bool) -> dict[str, Any]:
    """partykit prints `prediction` and `n`, and predicts `prediction` or, as "prob", `distribution`."""
    risk, strata = fitted.relative_risk[node], fitted.schema.strata
    info = {
        "prediction": risk if fitted.prognosis.causes else np.nan,
        "n": fitted.n[node],
        "rows": fitted.n[node],
        "events": fitted.events[node],
        "risk": risk,
    }
    if isinstance(fitted, FittedTreatmentTree):
        effect = fitted.node_effects.iloc[node]
        info |= {"hazard.ratio": risk, "lower": effect["lower"], "upper": effect["upper"]}
    if fitted.tree.is_split[node]:
        return info | {"statistic": fitted.tree.nodes.statistic[node], "distribution": np.empty(0)}
    if fitted.grouping:
        info["group"] = fitted.grouping.of_node[node]
    curves: Any = fitted.curves[node]
    numbers = range(max(len(strata), 1))
    info["curves"] = {
        name: tuple(_steps(own[number]) if number in own else None for number in numbers)
        for name, own in zip(curve_types(fitted), (curves, fitted.mean_curves.get(node, {})), strict=False)
    }
    named = {strata[number] if strata else None: curve for number, curve in sorted(curves.items())}
    if fitted.prognosis.causes:
        return info | {"distribution": classed(cuminc_curves(named, fitted.schema.coding.causes), "cuminc")}
    # As in partykit, a median that is not reached is infinite.
    medians = [np.fmin(curves[number].median, np.inf) if number in curves else np.nan for number in numbers]
    if strata:
        info["n"] = np.array([curves[number].n_rows if number in curves else 0 for number in numbers])
    return info | {
        "prediction": pd.Series(medians, strata) if strata else medians[0],
        "distribution": survfit_of(named, fitted.counts, with_censoring=with_rows) if named else np.nan,
    }


def _steps(curve: Curve) -> dict[str, Any]:
    """Times x causes, at the times of the steps alone."""
    if isinstance(curve, SurvivalCurve):
        steps = np.diff(curve.survival, prepend=1.0) != 0
        estimate, error, end = curve.survival[steps, None], curve.std_error[steps, None], curve.time[-1]
        return {"time": curve.time[steps], "estimate": estimate, "std.err": error, "end": end}
    assert isinstance(curve, CauseCurve)
    error = np.sqrt(curve.variance.T)
    return {"time": curve.time, "estimate": curve.estimate.T, "std.err": error, "end": curve.last_time}
