"""Cross-validating a tree or its groups on the rows that it kept."""

from dataclasses import replace
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.assessment.folds import Plan, cross_validate
from pysurvtree.assessment.groups import GroupAssessment
from pysurvtree.assessment.reading import Outcome, chosen_causes, judged_times
from pysurvtree.assessment.recipe import Recipe
from pysurvtree.assessment.result import Assessment
from pysurvtree.data.resampling import seed_sequence
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree

N_FOLDS, N_REPEATS = 10, 1
_NO_ARGUMENTS = dict.fromkeys(["y", "cluster", "weights", "strata"])


def cross_fit(
    name: str,
    estimator: SurvivalEstimator[Any, Any],
    times: Any,
    cause: Any,
    level: float,
    thresholds: Floats,
) -> Assessment | GroupAssessment:
    """The rows are no longer the user's columns, so any knots and breaks of the formula stay as they are."""
    model = estimator.model_
    tree: FittedTree = model.tree if isinstance(model, FittedGroups) else model
    if estimator.rows_ is None:
        raise InputError(
            f"{name!r} was saved without its rows. Give new data, or give its own rows to cross_assess."
        )
    data = estimator.rows_.data.take(np.argsort(estimator.rows_.source))
    y = data.rows.y[:]
    y.coding = replace(y.coding, assumes_one_event=False)
    y.entry = y.entry if y.entry is not None and y.entry.any() else None
    rows = replace(data.rows.pooled(), y=y)
    rows = replace(rows, cluster=np.unique(rows.cluster, return_inverse=True)[1].astype(np.int32))
    causes = chosen_causes(
        y, cause or [tree.causes[number - 1] for number in tree.prognosis.causes] or None, ()
    )
    seed = tree.settings["random_state"]
    seeds = seed_sequence(seed if isinstance(seed, int | np.integer) else tree.seed)
    plan = Plan(min(N_FOLDS, rows.n_clusters), N_REPEATS, seeds, tree.workers, level, thresholds)
    formula = tree.schema.formula
    is_named = formula and (formula.weights or not rows.is_weighted)
    outcome = Outcome(formula.without_predictors() if formula and is_named else None, y.coding)
    recipes = {name: Recipe.of(name, estimator, None, data, _NO_ARGUMENTS)}
    return cross_validate(
        recipes, data, _NO_ARGUMENTS, outcome, rows, causes, judged_times(rows, times), plan
    )
