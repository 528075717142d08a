"""The assessment that the report on a forest or a blend leads with, from the rows of its own fit."""

from typing import Any

import numpy as np

from pysurvtree.assessment.external import out_of_bag
from pysurvtree.assessment.predictions import Predictions
from pysurvtree.assessment.reading import Outcome, judged_times
from pysurvtree.assessment.result import Assessment, read_thresholds
from pysurvtree.errors import InputError
from pysurvtree.forest.out_of_bag import OutOfBag


def of_forest(bag: OutOfBag, times: Any, name: str) -> Assessment:
    if bag.rows.y.entry is not None:
        raise InputError(
            "Risks cannot be judged on rows with entry times, where censoring weights are not valid."
        )
    times, rows = judged_times(bag.rows, times), bag.rows.take(bag.is_scored)
    causes = list(range(1, len(rows.y.causes) + 1))
    risks, group = out_of_bag(bag, np.flatnonzero(bag.is_scored), causes, times)
    predictions = Predictions.of(rows, causes, times, {name: risks}, [group])
    return Assessment.of(
        predictions, Outcome(None, rows.y.coding), f"Assessment {bag.source}", 0.95, read_thresholds(None)
    )
