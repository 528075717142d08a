"""What all estimators share as scikit-learn estimators of a survival outcome."""

from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from pysurvtree.data.dataset import Schema


class SurvivalEstimator(BaseEstimator):  # type: ignore[misc]
    """The base of all estimators."""

    schema_: Schema

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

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
