"""The reports on a tree and on a forest."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.assessment import of_fits
from pysurvtree.assessment.result import Assessment
from pysurvtree.display.assessment_report import assessment_values
from pysurvtree.display.corners import corners
from pysurvtree.display.findings import Findings, of_any_fit
from pysurvtree.display.importance_plot import plot_importance
from pysurvtree.display.pages import as_plain
from pysurvtree.errors import InputError
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.nonparametric.cause_curve import hazard_curve, observed_incidence
from pysurvtree.nonparametric.cause_curves import CauseCurves
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.tree.amalgamation import PrognosticGroups
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.fitted import FittedTree

_N_TIMES = 20


def _group_curves(groups: PrognosticGroups) -> list[dict[str, Any]]:
    curves = []
    for group, by_stratum in groups.curves.items():
        for stratum, curve in by_stratum.items():
            time = (
                curve.time[corners(1.0, curve.survival)] if isinstance(curve, SurvivalCurve) else curve.time
            )
            values = curve.at(time)
            estimate: dict[str, Any] = (
                {"incidence": dict(zip(groups.schema.coding.causes, values, strict=True))}
                if values.ndim > 1
                else {"survival": values}
            )
            name = groups.strata[stratum] if groups.strata else None
            curves.append({"group": group, "stratum": name, "time": time, **estimate})
            if mean := groups.mean_curves.get(group, {}).get(stratum):
                curves[-1] |= {"mean_events_time": mean.time, "mean_events": mean.estimate[0]}
    return curves


def tree_findings(model: FittedTree, estimator: BaseTree[Any], data: Any, times: Any) -> Findings:
    tree = estimator if data is None else estimator.prune(model.n_leaves, data)
    groups, training = tree.amalgamate(), model.rows_from(tree.rows_, None)
    validation, drawings = _validated(partial(of_fits.of_tree, tree, training.data, times), times is not None)
    values = of_any_fit(model, model.growth.description, str(tree), model.learning_rows(training)) | {
        **validation,
        "causes": [model.causes[number - 1] for number in model.prognosis.causes],
        "nodes": tree.nodes_.assign(rule=tree.nodes_["node"].map(tree.rules())),
        "pruning_path": tree.pruning_path_,
        "groups": groups.table.assign(rules=pd.Series(groups.conditions)),
        "pairwise": groups.pairwise,
        "curves": _group_curves(groups),
    }
    return _with_importance(
        "tree", values, drawings | {"tree": tree.plot, "groups": groups.plot}, tree.importance
    )


def forest_findings(model: FittedForest, forest: CompetingRisksForest, data: Any, times: Any) -> Findings:
    bag, printed = model.rows_from(forest.rows_, data), model.summary(forest.rows_)
    validation, drawings = _validated(partial(of_fits.of_forest, bag, times), times is not None)
    times = np.linspace(0, bag.ensemble.last_time, _N_TIMES + 1)
    predicted = bag.curves(times)[bag.is_scored]
    spread = np.quantile(predicted, [0.1, 0.5, 0.9], axis=0).swapaxes(0, 1)
    depth, horizon = forest.minimal_depth(), bag.summary.horizon
    values: dict[str, Any] = of_any_fit(model, model.growth.description, str(forest), bag.training.data) | {
        **validation,
        "n_trees": len(bag.ensemble.members),
        "horizon": horizon,
        "concordance_horizon": printed.concordance_horizon,
        "within_clusters": printed.within_clusters,
        "scores": forest.oob_scores(),
        "curves": [
            {
                "cause": cause,
                "time": times,
                "observed": observed,
                "predicted_10": low,
                "predicted_50": middle,
                "predicted_90": high,
            }
            for cause, observed, (low, middle, high) in zip(
                model.causes, observed_incidence(bag.rows, times), spread, strict=True
            )
        ],
        "minimal_depth": {"threshold": depth.threshold, "depth": depth.depth.to_dict()},
    }
    drawings["curves"] = lambda: forest.plot(data=data)
    if bag.rows.has_recurrences:
        mean = hazard_curve(bag.rows)
        for curve, observed in zip(values["curves"], mean.at(times), strict=True):
            curve["mean_events"] = observed
        drawings["means"] = CauseCurves(
            "Mean number of events", tuple(model.causes), {None: mean}, 0.95, model.counts, {None: bag.rows}
        ).plot
    return _with_importance("forest", values, drawings, lambda: forest.importance(data=data))


def _with_importance(
    template: str,
    values: dict[str, Any],
    drawings: dict[str, Any],
    importance: Callable[[], pd.Series | pd.DataFrame],
) -> Findings:
    try:
        table = importance()
    except InputError as error:
        return Findings(
            template, as_plain(values | {"importance": None, "why_no_importance": str(error)}), drawings
        )
    return Findings(
        template,
        as_plain(values | {"importance": pd.DataFrame(table)}),
        drawings | {"importance": lambda: plot_importance(table)},
    )


def _validated(assess: Callable[[], Assessment], is_asked_for: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values and the drawings. Unless the user chose the times, a report without them says why."""
    try:
        result = assess()
    except InputError as error:
        if is_asked_for:
            raise
        return {"validation": None, "why_no_validation": str(error)}, {}
    return {"validation": assessment_values(result)}, {"calibration": partial(result.plot, "calibration")}
