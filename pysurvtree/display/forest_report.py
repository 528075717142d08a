"""The report on a forest."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pysurvtree.assessment import of_fits
from pysurvtree.assessment.result import Assessment
from pysurvtree.display.assessment_report import assessment_values
from pysurvtree.display.findings import Findings, of_any_fit, with_importance
from pysurvtree.errors import InputError
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.nonparametric.cause_curve import hazard_curve, observed_incidence
from pysurvtree.nonparametric.cause_curves import CauseCurves

_N_TIMES = 20


def forest_findings(model: FittedForest, forest: CompetingRisksForest, data: Any, times: Any) -> Findings:
    bag, printed = model.rows_from(forest.rows_, data), model.summary(forest.rows_)
    validation, drawings = validated(partial(of_fits.of_forest, bag, times, "forest"), times is not None)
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
    return with_importance("forest", values, drawings, lambda: forest.importance(data=data))


def validated(assess: Callable[[], Assessment], is_asked_for: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values and the drawings. Unless the user chose the times, a report without them says why."""
    try:
        result = assess()
    except InputError as error:
        if is_asked_for:
            raise
        return {"validation": None, "why_no_validation": str(error)}, {}
    return {"validation": assessment_values(result)}, {"calibration": partial(result.plot, "calibration")}
