"""Predictions for held-out rows, as the tables of an assessment take them."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pysurvtree.arrays import Codes, Flags, Floats, Integers
from pysurvtree.assessment.sample import Sample
from pysurvtree.data.observations import Counts, Observations
from pysurvtree.errors import InputError, PysurvtreeWarning, listing

_N_STEPS = 10
_ROUNDING = 1e-9


class Risks(NamedTuple):
    """One model's."""

    times: Floats  # those that the user asked for, and then any others for the curves over time
    values: Floats  # repeats x causes x times x rows
    source: str  # how they were made, in words
    twins: Codes | None = None  # rows that the model cannot tell apart, though their risks differ
    # Gives causes x times x all the user's rows, so that the curves over time cost nothing until they are wanted.
    predict: Callable[[Floats], Floats] | None = None


def with_steps(times: Floats) -> Floats:
    """These times, and then even steps up to the last."""
    steps = np.linspace(0, times.max(), _N_STEPS + 1)[1:]
    return np.append(times, steps[~np.isclose(steps[:, None], times).any(axis=1)])


@dataclass(frozen=True)
class Predictions:
    """The rows that every model has predictions for, sorted by time."""

    sample: Sample
    counts: Counts
    given: Observations  # all rows, in the user's order
    source: Integers  # each row's place among those
    causes: list[int]
    times: Floats
    risks: dict[str, Risks]
    groups: list[Codes | None]  # for each repeat, the sets of rows that were held out together

    @classmethod
    def of(
        cls,
        given: Observations,
        causes: list[int],
        times: Floats,
        risks: Mapping[str, Risks],
        groups: list[Codes | None],
    ) -> Self:
        """From predictions in the user's order."""
        has_weight = given.weight > 0
        used = np.flatnonzero(_rows_with_risks(risks, has_weight))
        source = used[np.argsort(given.y.time[used], kind="stable")]
        rows = given.take(source)
        rows.require_events()
        sample = Sample(rows)
        sample.horizons(times)
        left_out = {
            "with_weight_zero": int((~has_weight).sum()),
            "without_a_prediction": int(has_weight.sum()) - len(used),
        }
        return cls(
            sample,
            Counts.of(rows, **left_out),
            given,
            source,
            causes,
            times,
            {name: _probabilities(name, one, source) for name, one in risks.items()},
            [None if group is None else group[source] for group in groups],
        )

    def over_time(self) -> Self:
        """With the even steps, for the models that can predict for them."""
        times = with_steps(self.times)
        risks = {
            name: one._replace(times=times, values=one.predict(times)[None, ..., self.source])
            if one.predict
            else one
            for name, one in self.risks.items()
        }
        return replace(self, risks=risks)


def _rows_with_risks(risks: Mapping[str, Risks], among: Flags) -> Flags:
    lacking = {name: np.isnan(one.values).any(axis=(0, 1, 2)) & among for name, one in risks.items()}
    is_lacking = np.any(list(lacking.values()), axis=0)
    names = listing(name for name, rows in lacking.items() if rows.any())
    if is_lacking[among].all():
        raise InputError(
            f"No row has a prediction from {names}, so none can be judged. Check for missing predictors."
        )
    if is_lacking.any():
        message = (
            f"{is_lacking.sum():,} of {among.sum():,} rows have no prediction from {names}, as when a predictor is "
            "missing. They were left out of the assessment of every model."
        )
        warnings.warn(message, PysurvtreeWarning, stacklevel=4)
    return np.asarray(among & ~is_lacking)


def _probabilities(name: str, risks: Risks, rows: Integers) -> Risks:
    values = risks.values.take(rows, axis=3)
    if values.min() < -_ROUNDING or values.max() > 1 + _ROUNDING:
        raise InputError(
            f"The predictions of {name!r} run from {values.min():.4g} to {values.max():.4g}, but must be "
            "probabilities of the event, from 0 to 1, as predict_risk gives. For a risk score, use metrics.auc."
        )
    twins = None if risks.twins is None else risks.twins[rows]
    return risks._replace(values=values.clip(0, 1, out=values), twins=twins)
