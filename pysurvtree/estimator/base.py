"""What all estimators share: settings, one fitted model, and perhaps the rows of its fit."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import label
from pysurvtree.data.paths import Paths
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError
from pysurvtree.estimator import door
from pysurvtree.estimator.model import FittedModel, Settings, UnsavedFunction

Model = TypeVar("Model", bound=FittedModel)
Rows = TypeVar("Rows")
Value = TypeVar("Value")
Estimator = TypeVar("Estimator", bound="SurvivalEstimator[Any, Any]")

# These play no part in what a fit finds, and users must be able to change them on a model that they cannot refit.
TAKE_EFFECT_AT_ONCE = ("n_jobs", "progress", "unknown_levels")


class FromModel(Generic[Value]):
    """An estimator's read-only attribute such as `coef_`, which is its fitted model's `coef`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name.removesuffix("_")

    def __get__(self, estimator: Any, owner: type | None = None) -> Value:
        value: Any = self if estimator is None else getattr(estimator.model_, self.name)
        return copy.copy(value) if isinstance(value, dict | list) else value  # type: ignore[return-value]

    def __set__(self, estimator: Any, value: Value) -> None:
        raise AttributeError(f"{self.name}_ is a result of the fit, and cannot be set.")


class SurvivalEstimator(BaseEstimator, Generic[Model, Rows]):  # type: ignore[misc]
    """The base of all estimators. Only `fit` reads the settings, and all else reads `model_`."""

    rows_: Rows | None = None  # None if the model was loaded without them

    @cached_property
    def model_(self) -> Model:
        # A fit puts its model in the place of this error.
        raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or fit_formula first.")

    @property
    def n_features_in_(self) -> int:
        return len(self.model_.schema.encoding.predictors)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.model_.schema.encoding.by_name:
            raise AttributeError("The model was fitted on an array, whose columns have no names.")
        return np.array(self.model_.schema.encoding.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if self.__sklearn_is_fitted__() and name in (fitted := self.model_.settings):
            if name in TAKE_EFFECT_AT_ONCE:
                self.model_ = replace(self.model_, settings={**fitted, name: value})
            elif isinstance(fitted[name], UnsavedFunction) and callable(value):
                self.model_ = replace(self.model_, settings={**fitted, name: UnsavedFunction(value)})

    def predict_risk(self, X: Any, times: Any, cause: Any = None, *, strata: Any = None) -> Floats:
        """Predict the probability of having had the event by each time.

        Every estimator has this method, so that their predictions can be compared. With
        one kind of event it gives one minus the survival probability, and with competing risks the cumulative
        incidence of `cause`. If events recur, it is the probability of a first event.

        If the predictors changed in time in the fit, each row's values are held fixed from time 0, with a
        `FixedValuesWarning`. `predict_path` follows their changes instead.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. After `fit_formula`, it is a data frame with the columns that the
            predictors are computed from.
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Durations are counted in days. The data say nothing past the
            end of follow-up, where a curve keeps its last value.
        cause : label, optional
            The cause whose events are predicted. It may be left out if there is only one, or if the model was
            fitted for one.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if `fit` was given strata. After `fit_formula` they are read from `X`.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            The probability for each row at each time.
        """
        self._refuse_unknowable_cause(cause)
        risk = self.model_.risk(X, times, self.model_.meant_cause(cause), strata)
        self.model_.warn_of_fixed_values()
        return risk

    def _refuse_unknowable_cause(self, cause: Any) -> None:
        if self.model_.schema.coding.is_logical and cause is not None and label(cause) != label(True):
            raise InputError(
                f"The model's status was true or false, so it cannot tell whether its event is the cause {cause!r}. "
                "Leave out cause."
            )

    def predict_path(
        self,
        X: Any,
        times: Any,
        *,
        start: Any = None,
        stop: Any = None,
        subject: Any = None,
        strata: Any = None,
    ) -> pd.DataFrame:
        """Predict for subjects whose predictors change in time, along their start-stop rows.

        Each row's values hold from its start to its stop, and those of a subject's last row from then on. A
        subject is taken to be free of the event at its first start, and not to be at risk between its rows. The
        result is the prognosis of someone whose predictors take that course, and not a forecast of the course
        itself.

        The model must have been fitted on start-stop rows, which `CompetingRisksTree` and `FineGray` do not
        take.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The subjects' rows. They need no status, and those of one subject may not overlap in time.
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Durations are counted in days.
        start : array-like of shape (n_rows,) or str, optional
            The time at which each row starts. After `fit` it must be given as values. After `fit_formula` it
            may also be the name of a column of `X`, and by default it is the formula's start.
        stop : array-like of shape (n_rows,) or str, optional
            The time at which each row stops, given in the same way. By default it is the formula's stop.
        subject : array-like of shape (n_rows,) or str, optional
            The subject that each row belongs to, given in the same way. By default it is the formula's cluster.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if `fit` was given strata. After `fit_formula` they are read from `X`.

        Returns
        -------
        pandas.DataFrame
            One row for each subject and time, with the columns `subject`, `time` and `survival`. If causes
            compete, each also has a column with its cumulative incidence, such as `incidence_death`.
        """
        model = self.model_
        if not model.counts.has_entry:
            raise InputError(
                "A path needs a model that was fitted on start-stop rows, Surv(start, stop, status)."
            )
        paths = Paths.read(model.schema, X, start, stop, subject)
        return model.along(
            paths, X, read_times(times), model.schema.stratum_numbers(X, strata, len(paths.start))
        )

    def save(self, path: str | PathLike[str], *, rows: bool = False) -> None:
        """Write the fitted model to a file that `pysurvtree.load` reads.

        The loaded model predicts exactly as this one does. So that the file can be shared, it holds no rows of
        predictors and no cluster ids, unless `rows` is true. It does hold the names of levels and strata, and
        curves with the times of events. Functions among the settings are not saved, and must be set again
        before a refit.

        A forest or a blend is patient data, because small leaves give back their rows. So it raises `InputError` unless
        `rows` is true.

        Parameters
        ----------
        path : str or os.PathLike
            The file to write. An existing file is replaced.
        rows : bool, default False
            Whether to save the rows of the fit too. The file is then readable by its owner alone. Without the
            rows, methods that need them, such as `prune`, `importance` and `residuals`, take them as `data`.
        """
        door.make("saved file", self.model_, self.rows_, rows, path)

    def __str__(self) -> str:
        return door.text(self.model_, self.rows_) if self.__sklearn_is_fitted__() else repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In Jupyter, a fitted model shows its results in place of scikit-learn's diagram of its settings."""
        if not self.__sklearn_is_fitted__():
            return dict(super()._repr_mimebundle_(**options))
        return {"text/plain": str(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        if not self.__sklearn_is_fitted__():
            return str(super()._repr_html_())
        return str(door.make("notebook view", self.model_, self.rows_))

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if value is not self})

    def _start_fit(self) -> Settings:
        """The settings to fit with. A fit that fails must not leave the last one to be mistaken for its own."""
        for name in ("model_", "rows_"):
            self.__dict__.pop(name, None)
        return settings_of(self)


def settings_of(estimator: SurvivalEstimator[Any, Any]) -> Settings:
    """A copy that later changes cannot reach, of the parameters of our class, whatever a user's subclass adds."""
    ours = next(kind for kind in type(estimator).__mro__ if kind.__module__.startswith("pysurvtree."))
    given = {name: getattr(estimator, name) for name in sorted(inspect.signature(ours).parameters)}
    return {name: _copied(value) for name, value in given.items()}


def _copied(setting: Any) -> Any:
    if isinstance(setting, Mapping):
        return {key: _copied(value) for key, value in setting.items()}
    return copy.copy(setting) if isinstance(setting, list | set | np.ndarray | pd.Series) else setting


def holding(estimator: Estimator, model: FittedModel, rows: Any) -> Estimator:
    """A copy of an estimator with this fit and its settings."""
    fitted = copy.copy(estimator)
    vars(fitted).update(model.settings, model_=model, rows_=rows)
    return fitted
