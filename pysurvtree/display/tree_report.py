"""The reports on a tree, on its groups, and on a treatment tree."""

from functools import partial
from typing import Any

import pandas as pd

import pysurvtree as pst
from pysurvtree.assessment.cross_fitting import cross_fit
from pysurvtree.assessment.reading import judged_times
from pysurvtree.assessment.result import Assessment, read_thresholds
from pysurvtree.data.dataset import Dataset
from pysurvtree.display.assessment_report import assessment_values
from pysurvtree.display.corners import corners
from pysurvtree.display.findings import Findings, of_any_fit, with_importance
from pysurvtree.display.form import form_of
from pysurvtree.display.tree_words import GroupWords, TreatmentWords
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import SurvivalEstimator, holding
from pysurvtree.estimator.figure_options import FigureOptions
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.tree.amalgamation import LEVEL, FittedGroups, amalgamate
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree
from pysurvtree.tree.groups import PrognosticGroups
from pysurvtree.tree.treatment import TreatmentTree

_VALIDATED = {"validated_groups": "groups", "trend": "trend", "membership": "membership"}


def _own_rows(model: FittedTree, estimator: BaseTree[Any], data: Any) -> Training:
    training = model.rows_from(estimator.rows_, data)
    model.require_same_rows(training)
    return training


def tree_findings(
    model: FittedTree, estimator: BaseTree[Any], data: Any, times: Any, options: FigureOptions
) -> Findings:
    training = _own_rows(model, estimator, data)
    groups = amalgamate(model, training, True, *(model.grouping[1:] if model.grouping else (None, LEVEL)))
    return _findings(groups, training, holding(estimator, groups.tree, training), times, options)


def groups_findings(
    model: FittedGroups, groups: PrognosticGroups, data: Any, times: Any, options: FigureOptions
) -> Findings:
    training = model.rows_from(groups.rows_, data)
    return _findings(model, training, holding(groups, model, training), times, options)


def _findings(
    model: FittedGroups,
    training: Training,
    subject: SurvivalEstimator[Any, Any],
    times: Any,
    options: FigureOptions,
) -> Findings:
    """`subject` is the tree or its groups, whose own predictions are then scored."""
    unit, noun, labels = options.time_unit, options.counting or "rows", _labels(options)
    groups, rows = holding(PrognosticGroups(), model, training), model.formed_on(training)
    tree = holding(
        getattr(pst, model.tree.name)(), model.tree, training if model.digest == model.tree.digest else None
    )
    times, result, why_not = judged_times(training.data.rows, times), None, ""
    try:
        name = "groups" if subject.model_ is model else "tree"
        result = cross_fit(name, subject, times, None, 0.95, read_thresholds(None))
    except InputError as error:
        why_not = str(error)
    judged = result.of_groups if isinstance(result, Assessment) else result
    words, text = GroupWords(model, judged, why_not, unit, noun), str(tree)
    values = _of_tree(model.tree, tree, text if name == "tree" else f"{text}\n\n{groups}", rows) | {
        "in_words": words.whole(),
        "validation": assessment_values(result) if isinstance(result, Assessment) else None,
        **{key: getattr(judged, table, None) for key, table in _VALIDATED.items()},
        "groups": model.table.assign(rules=pd.Series(model.conditions)),
        "pairwise": model.pairwise,
        "curves": _group_curves(model),
    }
    if values["validation"] is None:
        values["why_no_validation"] = why_not or "With entry times, only the groups can be judged."
    outcomes = {group: words.outcome(group) for group in model.table.index}
    of_leaves = {leaf: outcomes[model.grouping.of_node[leaf]] for leaf in model.tree.tree.leaves}
    values["form"] = form_of(model.tree, of_leaves, rows.values)
    time = times.max() if tree.rows_ or not model.tree.schema.strata else None
    drawings = {
        "tree": partial(tree.plot, "compact", time=time, **labels),
        "groups": partial(groups.plot, **labels),
    }
    if judged and len(groups) > 1:
        drawings["validated"] = partial(judged.plot, **labels)
    if isinstance(result, Assessment):
        drawings["calibration"] = partial(result.plot, "calibration")
    return with_importance("tree", values, drawings, tree.importance)


def treatment_findings(
    model: FittedTreatmentTree, estimator: TreatmentTree, data: Any, times: Any, options: FigureOptions
) -> Findings:
    unit, noun, labels = options.time_unit, options.counting or "rows", _labels(options)
    training = _own_rows(model, estimator, data)
    tree, times = holding(estimator, model, training), judged_times(training.data.rows, times)
    words = TreatmentWords(model, tree.effects(times=times), times, unit, noun)
    values = _of_tree(model, tree, str(tree), model.learning_rows(training))
    values |= {"in_words": words.whole(), "effects": words.effects, "widening": model.widening}
    outcomes = {leaf: words.outcome(place) for place, leaf in enumerate(model.tree.leaves)}
    values["form"] = form_of(model, outcomes, model.learning_rows(training).values)
    return with_importance("treatment", values, {"tree": partial(tree.plot, **labels)}, tree.importance)


def _of_tree(model: FittedTree, tree: BaseTree[Any], text: str, rows: Dataset) -> dict[str, Any]:
    return of_any_fit(model, model.growth.description, text, rows) | {
        "causes": [model.causes[number - 1] for number in model.prognosis.causes],
        "nodes": tree.nodes_.assign(rule=tree.nodes_["node"].map(tree.rules())),
        "pruning_path": tree.pruning_path_,
    }


def _labels(options: FigureOptions) -> dict[str, Any]:
    return {"time_unit": options.time_unit, "counting": options.counting}


def _group_curves(groups: FittedGroups) -> list[dict[str, Any]]:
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
