"""Cumulative incidence from one Cox model per cause."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import label
from pysurvtree.data.incidence_array import labelled
from pysurvtree.data.surv import cause_number
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.nonparametric.steps import step_values
from pysurvtree.regression.cox import CoxModel, FittedCox

_BLOCK_CELLS = 2**20
_NO_SURVIVORS = 7.0  # a log hazard


def cause_specific_incidence(models: Sequence[CoxModel], X: Any, times: Any, strata: Any = None) -> Floats:
    """Rows x causes x times of incidence, from one `CoxModel(cause=...)` per cause, in the models' order.

    It equals `survfit` of a multi-state `coxph`: over a step, the hazards act as constant rates. The result
    remembers its causes, so the metrics find a cause by its label.
    """
    fits = _one_fit_per_cause(models)
    fits[0].warn_of_fixed_values()
    times = read_times(times)
    risks = np.array([model.linear_predictor(X) for model in fits])
    require_room((risks.shape[1], len(models), len(times)), FEWER_ROWS_OR_TIMES)
    if strata is not None and not any(model.schema.strata for model in fits):
        raise InputError("The models were fitted without strata, so they take no strata=.")
    numbers = [
        model.schema.stratum_numbers(X, strata if model.schema.strata else None, risks.shape[1])
        for model in fits
    ]
    combinations, combination_of_row = np.unique(np.array(numbers).T, axis=0, return_inverse=True)
    incidence = np.empty((risks.shape[1], len(models), len(times)))
    for index, combination in enumerate(combinations):
        baselines = list(zip((model.survival_baseline for model in fits), combination, strict=True))
        grid = np.unique(np.concatenate([one.time[one.steps_of(number)] for one, number in baselines]))
        grid = grid[grid <= times.max(initial=0)]
        jumps = np.array([one.log_jumps(number, grid) for one, number in baselines])
        members = np.flatnonzero(combination_of_row.ravel() == index)
        for rows in np.array_split(members, 1 + len(members) * jumps.size // _BLOCK_CELLS):
            logs = risks.T[rows, :, None] + jumps
            # Hazards that leave no survivor are lowered alike, which keeps the causes' shares.
            hazard = np.exp(logs - np.maximum(logs.max(axis=1, keepdims=True) - _NO_SURVIVORS, 0.0))
            total = hazard.sum(axis=1, keepdims=True)
            leaving = np.exp(total - total.cumsum(axis=2)) * -np.expm1(-total)
            incidence[rows] = step_values(
                grid, (hazard * leaving / np.where(total > 0, total, 1)).cumsum(axis=2), times, 0.0
            )
    incidence[np.isnan(risks).any(axis=0)] = np.nan
    causes = fits[0].schema.coding.causes
    return labelled(incidence, [causes[cause_number(causes, model.settings["cause"]) - 1] for model in fits])


def _one_fit_per_cause(models: Sequence[CoxModel]) -> list[FittedCox]:
    if not models or not all(
        isinstance(model, CoxModel) and model.__sklearn_is_fitted__() for model in models
    ):
        raise InputError("models must be a list of fitted CoxModel(cause=...), one for each cause.")
    fits = [model.model_ for model in models]
    causes = sorted(map(label, fits[0].causes))
    if sorted(label(model.settings["cause"]) for model in fits) != causes:
        raise InputError(
            f"Incidence depends on every cause's hazard. Give one CoxModel(cause=...) for each of {', '.join(causes)}."
        )
    return fits
