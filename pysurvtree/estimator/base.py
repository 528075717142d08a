"""What all estimators share as scikit-learn estimators of a survival outcome."""

import warnings
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data.dataset import Schema
from pysurvtree.data.observations import Counts
from pysurvtree.data.paths import Paths
from pysurvtree.data.surv import cause_number
from pysurvtree.data.times import read_times
from pysurvtree.errors import FixedValuesWarning, InputError


class SurvivalEstimator(BaseEstimator):  # type: ignore[misc]
    """The base of all estimators."""

    schema_: Schema
    counts_: Counts

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def predict_risk(self, X: Any, times: Any, cause: Any = None) -> Floats:
        """Predict the chance of the event by each time.

        Parameters
        ----------
        X : data frame or array
            The rows to predict for.
        times : array-like
            Numbers, or durations, which count in days.
        cause : label, optional
            It may be left out if there is only one, or the model is for one.

        Returns
        -------
        numpy.ndarray
            Rows x times.
        """
        self._require_fitted()
        return self._risk(X, times, cause_number(self.schema_.coding.causes, self._own_cause(cause)))

    def _own_cause(self, cause: Any) -> Any:
        """The cause that a user means."""
        return cause

    def _risk(self, X: Any, times: Any, cause: int) -> Floats:
        raise NotImplementedError

    def _ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        """One value per row that orders them by their risk of a cause up to `tau`."""
        raise NotImplementedError

    def _ranking_at(self, X: Any, times: Any, cause: Any) -> Floats:
        return self.predict_risk(X, times, cause)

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

        Each row's values hold from its start to its stop, and those of a subject's last row from then on. A subject
        is taken to be free of the event at its first start, and not to be at risk between its rows.

        Parameters
        ----------
        X : data frame or array
            The rows. They need no status.
        times : array-like
            The times to predict for.
        start, stop, subject : array-like or str, optional
            By default, the formula's start, stop and cluster.
        strata : array-like, optional
            For a model that was fitted with strata and without a formula.

        Returns
        -------
        pandas.DataFrame
            A row per subject and time, with `survival` and, if causes compete, the incidence of each.
        """
        self._require_fitted()
        if not self.counts_.has_entry:
            raise InputError(
                "A path needs a model that was fitted on start-stop rows, Surv(start, stop, status)."
            )
        paths = Paths.read(self.schema_, X, start, stop, subject)
        return self._along(
            paths, X, read_times(times), self.schema_.stratum_numbers(X, strata, len(paths.start))
        )

    def _along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        raise NotImplementedError

    def _warn_of_fixed_values(self) -> None:
        if self.counts_.predictors_change:
            message = (
                "The predictors change in time, but each of these curves holds its row's values fixed from time 0. "
                "That is not a patient's prognosis: predict_path follows a subject's rows."
            )
            warnings.warn(message, FixedValuesWarning, stacklevel=3)

    def save(self, path: str | PathLike[str], *, rows: bool = False) -> None:
        """Write the fitted model to a file that `pysurvtree.load` reads.

        It holds no predictor rows and no cluster ids, unless `rows` is true.
        """
        from pysurvtree.storage.models import save

        save(self, path, rows)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In Jupyter, a fitted model shows its results in place of scikit-learn's diagram of its settings."""
        if not self.__sklearn_is_fitted__():
            return dict(super()._repr_mimebundle_(**options))
        return {"text/plain": str(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        from pysurvtree.display.notebook import as_html

        return as_html(self) if self.__sklearn_is_fitted__() else str(super()._repr_html_())

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if value is not self})

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit or fit_formula first."
            )

    def _forget_fit(self) -> None:
        """Make sure that a fit which fails does not leave the last one's results to be mistaken for its own."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("__")]:
            delattr(self, name)

    def _keep_schema(self, schema: Schema) -> None:
        self.schema_ = schema
        self.n_features_in_ = len(schema.encoding.predictors)
        if schema.encoding.by_name:
            self.feature_names_in_ = np.array(schema.encoding.names, dtype=object)
