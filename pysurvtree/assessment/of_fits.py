"""The assessment that a tree's or forest's report leads with, from the rows of its own fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.assessment.crossed import cross_assess
from pysurvtree.assessment.external import out_of_bag
from pysurvtree.assessment.predictions import Predictions
from pysurvtree.assessment.reading import Outcome, distinct_times
from pysurvtree.assessment.result import Assessment, read_thresholds
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Observations
from pysurvtree.data.surv import Surv
from pysurvtree.data.times import rounded_down
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import holding
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.tree.base import BaseTree

_N_FOLDS, _N_REPEATS = 5, 2


def report_times(rows: Observations, times: Any) -> Floats:
    """By default the horizon up to which enough rows remain, rounded down to two digits."""
    if rows.y.entry is not None:
        raise InputError(
            "Risks cannot be judged on rows with entry times, where censoring weights are not valid."
        )
    y = Surv.from_codes(rows.y.time, None, rows.y.status, replace(rows.y.coding, assumes_one_event=False))
    outcome = CensoredOutcome(y, rows.weight)
    usual = rounded_down(outcome.horizon, 2)
    return outcome.horizons(distinct_times(usual if times is None else times))


def of_forest(bag: OutOfBag, times: Any) -> Assessment:
    times, rows = report_times(bag.rows, times), bag.rows.take(bag.is_scored)
    causes = list(range(1, len(rows.y.causes) + 1))
    risks, group = out_of_bag(bag, np.flatnonzero(bag.is_scored), causes, times)
    predictions = Predictions.of(rows, causes, times, {"forest": risks}, [group])
    return Assessment.of(
        predictions, Outcome(None, rows.y.coding), "Assessment out of bag", 0.95, read_thresholds(None)
    )


def of_tree(tree: BaseTree[Any], data: Dataset, times: Any) -> Assessment:
    """The rows are no longer the user's columns, so the tree is refitted on its predictors, without the formula."""
    model, rows = tree.model_, data.rows
    arguments = {
        "X": _predictors(data),
        "y": rows.y,
        "cluster": rows.cluster if rows.is_clustered else None,
        "strata": np.array(rows.strata)[rows.stratum] if rows.strata else None,
        "sample_weight": rows.weight if rows.is_weighted else None,
    }
    return cross_assess(
        {"tree": holding(tree, replace(model, schema=replace(model.schema, formula=None)), None)},
        None,
        arguments,
        report_times(rows, times),
        [model.causes[number - 1] for number in model.prognosis.causes] or None,
        n_folds=min(_N_FOLDS, rows.n_clusters),
        n_repeats=_N_REPEATS,
        random_state=model.settings["random_state"],
        n_jobs=model.settings["n_jobs"],
        progress=model.settings["progress"],
    )


def _predictors(data: Dataset) -> pd.DataFrame:
    columns = {
        f"x{index}": column
        if one.levels is None
        else pd.Categorical.from_codes(
            np.nan_to_num(column, nan=-1).astype(int), pd.Index(one.levels), one.ordered
        )
        for index, (one, column) in enumerate(
            zip(data.schema.encoding.predictors, data.values.T, strict=True)
        )
    }
    return pd.DataFrame(columns)
