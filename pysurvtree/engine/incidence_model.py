"""What the forest, the additive model and their blend share as fitted models: curves for every cause."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import label
from pysurvtree.data.headers import has_column, header_name
from pysurvtree.data.surv import cause_number
from pysurvtree.data.times import read_time, read_times
from pysurvtree.engine.explanation import Explanation
from pysurvtree.engine.partitioning import takes_unknown_as_missing
from pysurvtree.errors import InputError, suggestion
from pysurvtree.estimator.model import FittedModel


@dataclass(frozen=True, kw_only=True, eq=False)
class IncidenceModel(FittedModel):
    """A subclass predicts from encoded predictors, `values`."""

    @property
    def last_time(self) -> float:
        raise NotImplementedError

    @property
    def cause_weights(self) -> Floats:
        return np.ones(len(self.causes))

    @property
    def unknown_as_missing(self) -> bool:
        return takes_unknown_as_missing(self.settings)

    def values(self, X: Any) -> Floats:
        return self.schema.values(X, self.unknown_as_missing)

    def incidence_of(self, values: Floats, times: Floats, by_cause: bool = True) -> Floats:
        """Rows x causes x times, or with one "cause" for their sum."""
        raise NotImplementedError

    def time_lost_of(self, values: Floats, tau: float | None) -> Floats:
        """Rows x causes."""
        raise NotImplementedError

    def rankings_of(self, values: Floats, tau: float | None) -> Floats:
        """Rows x causes: the time lost or, with entry times, a measure of the hazard."""
        raise NotImplementedError

    def shapley_values(self, rows: Any, values: Floats, time: float, cause: int) -> tuple[float, Floats]:
        """The base value and rows x predictors. `rows` are those that the estimator kept, and `cause` is from 0."""
        raise NotImplementedError

    def curves(self, X: Any, times: Any) -> Floats:
        return self.incidence_of(self.values(X), read_times(times))

    def survival(self, X: Any, times: Any) -> Floats:
        return complement(self.incidence_of(self.values(X), read_times(times), by_cause=False))

    def time_lost(self, X: Any, tau: float | None) -> Floats:
        return self.time_lost_of(self.values(X), tau)

    def rankings(self, X: Any, tau: float | None) -> Floats:
        return self.rankings_of(self.values(X), tau)

    def place_of_cause(self, cause: Any) -> int:
        return cause_number(self.schema.coding.causes, cause) - 1

    def place_of(self, predictor: str) -> int:
        names = self.schema.encoding.names
        if not has_column(str(predictor), names):
            raise InputError(f"The model has no predictor {predictor!r}. {suggestion(str(predictor), names)}")
        return names.index(header_name(str(predictor), names))

    def ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        return self.rankings(X, tau)[:, self.place_of_cause(cause)]

    def risk(self, X: Any, times: Any, cause: Any, strata: Any = None) -> Floats:
        if strata is not None:
            raise InputError(f"{self.name} has no strata, so it takes no strata=.")
        place = self.place_of_cause(cause)
        return self.curves(X, times)[:, place]

    def explain(self, rows: Any, X: Any, time: Any, cause: Any) -> Explanation:
        values, time, place = self.values(X), read_time("time", time), self.place_of_cause(cause)
        if time > self.last_time:
            raise InputError(
                f"The time {time:g} is past the end of follow-up, {self.last_time:g}. Check its unit."
            )
        base, parts = self.shapley_values(rows, values, time, place)
        encoding = self.schema.encoding
        return Explanation(
            pd.DataFrame(parts, X.index if isinstance(X, pd.DataFrame) else None, encoding.names),
            base,
            self.incidence_of(values, np.array([time]))[:, place, 0],
            time,
            self.causes[place],
            self.schema.values(X, self.unknown_as_missing),
            encoding.predictors,
        )

    def row_columns(self, X: Any) -> dict[str, Any]:
        return {"risk": self.time_lost(X, None) @ self.cause_weights}

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        incidence = self.curves(X, times)
        columns = {
            f"incidence_{label(cause)}": incidence[:, place] for place, cause in enumerate(self.causes)
        }
        return columns | {"survival": self.survival(X, times)}

    def follow_up_of(self, X: Any) -> Floats:
        return np.full(len(X), self.last_time)


def complement(incidence: Floats) -> Floats:
    return np.subtract(1.0, incidence[:, 0], out=incidence[:, 0])
