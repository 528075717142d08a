"""How the forest chooses its splits, from its settings."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.surv import cause_number
from pysurvtree.engine.growing import SplitRule
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError, listing, suggestion
from pysurvtree.estimator.model import Settings
from pysurvtree.kernels.criteria.cause_log_rank import CauseRule, cause_log_rank, packed_exits
from pysurvtree.kernels.growing.grow import Draws
from pysurvtree.kernels.growing.search import ALL_SUBSETS_UP_TO

_DESCRIPTIONS = {"modified_gray": "modified Gray", "logrank": "cause-specific log-rank"}


def read_cause_weights(given: Any, causes: tuple[Any, ...]) -> Floats:
    """One weight per cause, from a list in their order or a mapping in which causes left out get 0."""
    weights = np.ones(len(causes))
    if isinstance(given, Mapping):
        weights[:] = 0
        for cause, weight in given.items():
            weights[cause_number(causes, cause) - 1] = settings.number("A cause's weight", weight, 0)
    elif given is not None:
        if np.shape(given) != (len(causes),):
            raise InputError(f"cause_weights needs one weight for each of the causes {listing(causes)}.")
        weights[:] = [settings.number("A cause's weight", weight, 0) for weight in given]
    if not weights.any():
        raise InputError("cause_weights are all zero. Give at least one cause a positive weight.")
    return weights


def read_draws(chosen: Settings, names: list[str]) -> Draws:
    for name in ("count_repeats", "distinct_cuts"):
        if not isinstance(chosen[name], bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {chosen[name]!r}.")
    weights = _read_feature_weights(chosen["feature_weights"], names)
    return Draws(weights, bool(chosen["count_repeats"]), bool(chosen["distinct_cuts"]))


def _read_feature_weights(given: Any, names: list[str]) -> Floats:
    if given is None:
        return np.empty(0)
    if isinstance(given, Mapping):
        for name in given.keys() - set(names):
            raise InputError(
                f"feature_weights names {name!r}, which is no predictor. {suggestion(str(name), names)}"
            )
        given = [given.get(name, 1) for name in names]
    if np.shape(given) != (len(names),) or (isinstance(given, pd.Series) and list(given.index) != names):
        raise InputError(
            f"feature_weights needs one weight for each of the predictors {listing(names)}, in that order."
        )
    weights = np.array([settings.number("A predictor's weight", weight, 0) for weight in given])
    if not weights.any():
        raise InputError("feature_weights are all zero. Give at least one predictor a positive weight.")
    return np.asarray(weights / weights.max())


def forest_rule(
    chosen: Settings, cause_weights: Floats, censoring_time: Floats | None, training: Training
) -> SplitRule:
    """`censoring_time` is in the order of the training rows."""
    criterion = settings.one_of("criterion", chosen["criterion"], _DESCRIPTIONS)
    combine = settings.one_of("combine", chosen["combine"], ("chi2", "sum"))
    if censoring_time is not None and training.data.rows.y.entry is not None:
        raise InputError("censoring_time serves the modified Gray rule, which is not valid with entry times.")
    if censoring_time is not None and criterion != "modified_gray":
        raise InputError(f"censoring_time has no effect with criterion={criterion!r}. Leave it out.")
    if training.data.rows.y.entry is not None and criterion == "modified_gray" and len(cause_weights) > 1:
        raise InputError(
            "The modified Gray rule is not valid with entry times: a competing event before entry is never seen. "
            "Use criterion='logrank'."
        )
    used = np.flatnonzero(cause_weights)
    predictors, rows = training.predictors, training.data.rows
    has_many_levels = bool((predictors.n_values[predictors.nominal] > ALL_SUBSETS_UP_TO).any())
    rule = CauseRule(
        used.astype(np.int32) + 1,
        np.eye(len(cause_weights) + 1)[used + 1],
        cause_weights[used],
        combine == "sum",
        criterion == "modified_gray",
        np.empty(0) if censoring_time is None else censoring_time,
        weights_over_time(chosen["time_weights"], rows.y.time, len(cause_weights))[used],
        has_many_levels,
        rows.is_weighted,
        packed_exits(rows.y.time, rows.y.status),
    )
    description = _DESCRIPTIONS[criterion] + (f", causes combined by {combine}" if len(used) > 1 else "")
    return SplitRule(description, partial(cause_log_rank, rule=rule))


def weights_over_time(function: Any, times: Floats, n_causes: int) -> Floats:
    if function is None:
        return np.empty((n_causes, 0))
    if not callable(function):
        raise InputError("time_weights must be a function of an array of times, such as lambda t: t <= 60.")
    distinct, place = np.unique(times, return_inverse=True)
    weights = np.asarray(function(distinct), dtype=float)
    if (
        weights.shape not in (distinct.shape, (n_causes, len(distinct)))
        or not (np.isfinite(weights) & (weights >= 0)).all()
    ):
        raise InputError(
            "time_weights must return a finite weight from 0 for each time, or causes x times of them."
        )
    return np.ascontiguousarray(np.broadcast_to(weights, (n_causes, len(distinct)))[:, place])
