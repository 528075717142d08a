"""The interface of a fitted model, which is all that prediction, the scorers and the outputs know of a fit."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data.dataset import Schema
from pysurvtree.data.observations import Counts
from pysurvtree.data.paths import Paths
from pysurvtree.errors import FixedValuesWarning, InputError

Settings = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedModel:
    """Arrays, and the settings that they were fitted with. It holds no rows and no estimator."""

    name: ClassVar[str]  # of the estimator, by which a saved file also names it
    settings: Settings
    schema: Schema
    counts: Counts

    @property
    def causes(self) -> list[Any]:
        return list(self.schema.coding.causes)

    def meant_cause(self, cause: Any) -> Any:
        """The label of the cause that a user means, who may have left it out."""
        return cause

    def risk(self, X: Any, times: Any, cause: Any, strata: Any = None) -> Floats:
        """Rows x times: the chance of an event of the cause, which `meant_cause` gave."""
        raise NotImplementedError

    def ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        """One value per row that orders them by their risk of a cause up to `tau`."""
        raise NotImplementedError

    def ranking_at(self, X: Any, times: Any, cause: Any) -> Floats:
        """Rows x times of values that order the rows at each time."""
        return self.risk(X, times, cause)

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        """The table of `predict_path`, if the model takes start-stop rows."""
        raise NotImplementedError

    def row_columns(self, X: Any) -> dict[str, Any]:
        """What the predict command writes for each row, by the column's name."""
        raise NotImplementedError

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        """The same for each row and time."""
        raise NotImplementedError

    def follow_up_of(self, X: Any) -> Floats:
        """Per row, the last time at which the fit had rows like it."""
        raise NotImplementedError

    def warn_of_fixed_values(self) -> None:
        if self.counts.predictors_change:
            message = (
                "The predictors change in time, but each of these curves holds its row's values fixed from time 0. "
                "That is not a patient's prognosis: predict_path follows a subject's rows."
            )
            warnings.warn(message, FixedValuesWarning, stacklevel=3)


@dataclass(frozen=True, repr=False)
class UnsavedFunction:
    """Stands for a function among a loaded model's settings, since no code is saved, until the user gives it back."""

    given_back: Callable[[Any], Any] | None = None

    def __call__(self, times: Any) -> Any:
        if self.given_back is None:
            raise InputError(
                "A saved model holds no functions. Set time_varying or time_weights again before refitting."
            )
        return self.given_back(times)

    def __repr__(self) -> str:
        return repr(self.given_back) if self.given_back else "<a function that was not saved>"
