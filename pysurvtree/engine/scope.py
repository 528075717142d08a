"""Where a tree may split: on which predictors, and at which of their thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.errors import InputError, suggestion
from pysurvtree.kernels.growing.grouping import Predictors
from pysurvtree.kernels.nodes import reach

MOST_DIGITS = 12


@dataclass(frozen=True)
class Scope:
    features: tuple[int, ...]
    thresholds: dict[int, Floats]  # ascending, for the features that may not be cut at every value

    @classmethod
    def read(cls, features: tuple[int, ...], cuts: Any, digits: Any, data: Dataset) -> Self:
        predictors = data.schema.encoding.predictors
        numeric = [feature for feature in features if predictors[feature].levels is None]
        thresholds = _given_cuts(cuts, features, data)
        if digits is not None:
            if settings.whole_number("cut_digits", digits, 1) > MOST_DIGITS:
                raise InputError(f"cut_digits may be up to {MOST_DIGITS}, not {digits}.")
            if not (free := [feature for feature in numeric if feature not in thresholds]):
                settings.refuse_unused(
                    "cut_digits", digits, None, "without a numeric predictor that is free to be cut"
                )
            thresholds |= {feature: _round_cuts(data.values[:, feature], digits) for feature in free}
        return cls(features, thresholds)

    def narrow(self, whole: Predictors) -> Predictors:
        """The search sees only the features, and the values between two thresholds as one, which is the upper."""
        if len(self.features) == len(whole.nominal) and not self.thresholds:
            return whole
        codes, values = whole.codes.take(self.features, axis=1), []
        for place, feature in enumerate(self.features):
            own = whole.values[whole.value_start[feature] :][: whole.n_values[feature]]
            if (allowed := self.thresholds.get(feature)) is not None:
                kept, rank = np.unique(np.searchsorted(reach(allowed), own), return_inverse=True)
                codes[:, place] = np.append(rank, len(kept))[codes[:, place]]
                own = np.append(allowed, np.inf)[kept]
            values.append(own)
        sizes = np.array([len(own) for own in values], np.int32)
        starts = np.cumsum(sizes, dtype=np.int64) - sizes
        return Predictors(codes, sizes, whole.nominal[list(self.features)], np.concatenate(values), starts)


def cut_points(name: str, given: Any) -> Floats:
    """One entry of the setting `cuts`, ascending."""
    numbers = np.ravel(np.array(list(given) if isinstance(given, set) else given, object))
    return np.unique([settings.number(f"Each cut of {name!r}", number) for number in numbers])


def _given_cuts(cuts: Any, features: tuple[int, ...], data: Dataset) -> dict[int, Floats]:
    if not isinstance(cuts, Mapping | None):
        raise InputError(
            'cuts must map the names of predictors to their thresholds, as in {"age": [50, 65]}.'
        )
    predictors, found = data.schema.encoding.predictors, {}
    by_name = {predictors[feature].name: feature for feature in features}
    for name, given in (cuts or {}).items():
        if name not in by_name:
            raise InputError(
                f"cuts names {name!r}, which is not a predictor that the tree may split on. "
                f"{suggestion(str(name), by_name)}"
            )
        if predictors[by_name[name]].levels is not None:
            raise InputError(
                f"cuts names {name!r}, which is a factor and has no thresholds. Merge its levels instead."
            )
        allowed, column = cut_points(name, given), data.values[:, by_name[name]]
        known = column[~np.isnan(column)]
        if len(known) and not _parts(allowed, known):
            raise InputError(
                f"No cut of {name!r} lies among its values, which run from {known.min():.3g} to {known.max():.3g}. "
                "Give the cuts on the scale of the predictor as the formula writes it."
            )
        found[by_name[name]] = allowed
    return found


def _parts(thresholds: Floats, values: Floats) -> bool:
    return bool(((values.min() <= reach(thresholds)) & (reach(thresholds) < values.max())).any())


def _round_cuts(column: Floats, digits: int) -> Floats:
    """The numbers with so many significant digits that lie next to a value, or with more if none parts the values."""
    values = np.unique(column[~np.isnan(column)])
    sizes = np.abs(values[values != 0])
    for tried in range(digits, MOST_DIGITS + 1):
        powers = np.maximum(np.floor(np.log10(sizes)) - tried + 1, -300)
        below = np.floor(values[values != 0] / 10.0**powers)
        near = np.unique(np.column_stack([np.append(below, below + 1), np.tile(powers, 2)]), axis=0)
        # Through text, so that each is the double that a reader would type.
        thresholds = np.unique([0.0, *(float(f"{whole:.0f}e{power:.0f}") for whole, power in near)]) + 0.0
        if len(values) < 2 or _parts(thresholds, values):
            return np.asarray(thresholds)
    return values
