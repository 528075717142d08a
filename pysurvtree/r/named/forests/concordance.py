"""randomForestSRC's prediction error: one minus a concordance with Uno's weights, by its rules."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data.surv import Surv
from pysurvtree.errors import InputError
from pysurvtree.kernels.prediction.concordance import uno_discordances
from pysurvtree.metrics.by_cause import CauseConcordances

# The largest weights of events are dropped until the effective number of the rest is this many, and this share.
_LEAST_EVENTS, _LEAST_SHARE = 20, 0.2
_DROPPED = float(np.finfo(float).eps)
# Sums of the same leaves' values in another order differ by rounding, and are still ties.
_SAME_RISK = 1e-11
SHIFTED = "shifted"


@dataclass(frozen=True)
class UnoWeights:
    """One over the squared chance of being uncensored just before a time.

    As in the original, an event of any cause but the first counts as censoring in that chance.
    """

    time: Floats
    uncensored: Floats
    least: float  # below this chance a row's weight is dropped
    is_shifted: bool

    @classmethod
    def of(cls, time: Floats, status: Codes, is_shifted: bool) -> Self:
        times, place = np.unique(time, return_inverse=True)
        censored = np.bincount(place, status != 1)
        at_risk = len(time) - np.cumsum(np.bincount(place)) + censored
        curve = np.cumprod(1 - censored / np.maximum(at_risk, 1))
        chances = np.sort(cls(times, curve, 0.0, is_shifted).chances(time)[status > 0])[::-1]
        effective = np.cumsum(chances**-2) ** 2 / np.cumsum(chances**-4)
        enough = np.flatnonzero(effective >= max(_LEAST_EVENTS, math.ceil(_LEAST_SHARE * len(chances))))
        return cls(times, curve, float(chances[enough[-1] if len(enough) else -1]), is_shifted)

    @classmethod
    def from_field(cls, field: Mapping[str, Any], is_shifted: bool) -> Self:
        return cls(np.atleast_1d(field["time"]), np.atleast_1d(field["G"]), field["gmin"], is_shifted)

    def chances(self, time: Floats) -> Floats:
        step = np.searchsorted(self.time, time)
        found = np.append(1.0, self.uncensored)[step]
        # randomForestSRC 3.6 skips the rows of the earliest time, so that each later row gets another's chance.
        return np.where(step > 0, np.resize(found[step > 0], len(found)), 1.0) if self.is_shifted else found

    def __call__(self, time: Floats) -> Floats:
        chances = self.chances(time)
        return np.where(chances >= self.least, np.maximum(chances, self.least) ** -2, _DROPPED)

    def field(self, time: Floats) -> dict[str, Any]:
        fit = {"time": self.time, "G": self.uncensored, "gmin": self.least, "eps_keep": _DROPPED}
        return {"weight": self(time), "Ghat_minus": self.chances(time), "fit": fit}


def discordances(
    time: Floats, status: Codes, weight: Floats | None, risks: Floats, slack: float = 0.0
) -> Floats:
    """Sets x causes, from sets x rows x causes of risks, in which NaN leaves a row out.

    Without weights, a cause's events are not compared with those of other causes. Risks that differ by under the
    share `slack` of the largest are tied.
    """
    order = np.argsort(time, kind="stable")
    starts, status = (
        np.append(np.unique(time[order], return_index=True)[1], len(time)),
        status[order].astype(np.int32),
    )
    weights, errors = np.ones(len(time)) if weight is None else weight[order], np.empty(risks.shape[::-2])
    for cause, found in enumerate(errors, 1):
        ranks = _ranks(risks[:, order, cause - 1], slack)
        if weight is None:
            ranks[:, (status != 0) & (status != cause)] = -1
        uno_discordances(
            starts, status, cause, weights, ranks, np.empty(len(time) + 1), np.zeros(len(time)), found
        )
    return errors.T


def _ranks(risks: Floats, slack: float) -> Integers:
    order = np.argsort(risks, axis=1)
    ascending = np.take_along_axis(risks, order, axis=1)
    least_step = slack and slack * np.fmax.reduce(np.abs(ascending), axis=1, keepdims=True, initial=0.0)
    ranks = np.empty(risks.shape, np.int64)
    steps = np.diff(ascending, axis=1, prepend=ascending[:, :1]) > least_step
    np.put_along_axis(ranks, order, np.where(np.isnan(ascending), -1, steps.cumsum(axis=1)), axis=1)
    return ranks


def errors_of(y: Surv, weight: Floats | None, risks: Floats) -> Floats:
    """A forest's `discordances`. The original has no entry times, so with them the concordance is Harrell's."""
    if y.entry is None:
        return discordances(y.time, y.status, weight, risks, _SAME_RISK)
    errors = np.full((len(risks), len(y.causes)), np.nan)
    for found, own in zip(errors, risks, strict=True):
        if y.event[known := ~np.isnan(own[:, 0])].any():
            found[:] = 1 - CauseConcordances(y[known], None, None)(own[known])
    return errors


def get_cindex(time: Any, censoring: Any, predicted: Any, weight: Any = None) -> Floats:
    """The error of each cause. Rows with a missing value are left out, as rows that are never out of bag must be."""
    time, status = np.atleast_1d(time).astype(float), np.atleast_1d(censoring).astype(float)
    risks = np.atleast_1d(predicted).astype(float)
    risks, weights = (
        risks.reshape(len(risks), -1),
        np.ones(len(time)) if weight is None else np.atleast_1d(weight).astype(float),
    )
    if not len(time) == len(status) == len(risks) == len(weights):
        raise InputError("time, censoring, predicted and weight must each have a value for every row.")
    known = ~np.isnan(time + status + weights)
    if (weights[known] < 0).any():
        raise InputError("weight must not be negative.")
    if not np.isin(status[known], np.arange(risks.shape[1] + 1)).all():
        raise InputError(
            "censoring must be 0, or the number of a cause, and predicted needs a column for each cause."
        )
    used = None if weight is None else weights[known]
    return np.asarray(discordances(time[known], status[known].astype(np.int32), used, risks[None, known])[0])
