"""Making a model again from some of the rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

import pysurvtree as pst
from pysurvtree.arrays import Integers
from pysurvtree.assessment.groups import has_groups
from pysurvtree.data.columns import as_column
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.model import require_frame
from pysurvtree.data.observations import Observations
from pysurvtree.errors import InputError, listing
from pysurvtree.estimator.base import SurvivalEstimator, holding, settings_of
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.tuning import AUTO
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitting import fit_tree
from pysurvtree.tree.groups import PrognosticGroups

_TUNED = ("min_samples_leaf", "max_features")


@dataclass(frozen=True)
class Recipe:
    """All that it takes to make a model again."""

    estimator: SurvivalEstimator[Any, Any]  # not fitted
    formula: str | None
    data: Dataset
    weights: Any  # a column's name, values, or None
    extras: dict[str, str]  # further arguments of the fit, as columns' names
    n_leaves: int | None  # if the user pruned it
    grid: dict[str, list[Any]]  # if the user tuned it
    original: tuple[Any, Any]  # the fitted model that is judged, if there is one, and its rows

    @property
    def source(self) -> str:
        return (
            FittedGroups.name if isinstance(self.original[0], FittedGroups) else type(self.estimator).__name__
        )

    @classmethod
    def of(cls, name: str, estimator: Any, formula: Any, X: Any, given: dict[str, Any]) -> Self:
        if not isinstance(estimator, SurvivalEstimator):
            raise InputError(
                f"{name!r} must be an estimator such as CoxModel(), not {type(estimator).__name__}. Predictions "
                "cannot be refitted, so give those to assess."
            )
        model = estimator.model_ if estimator.__sklearn_is_fitted__() else None
        original = (model, estimator.rows_)
        if isinstance(model, FittedGroups):
            if model.digest != model.tree.digest:
                raise InputError(
                    f"{name!r} was formed on other rows than its tree, which folds cannot repeat. Use new data."
                )
            model = model.tree
            estimator = getattr(pst, model.name)()
        elif isinstance(estimator, PrognosticGroups):
            raise InputError(f"{name!r} has no tree. Give the result of a fitted tree's amalgamate().")
        own = model.schema.formula if model else None
        if formula and own and formula != own.text and has_groups(*original):
            if isinstance(original[0], FittedGroups):
                raise InputError(f"{name!r} belongs to its tree's formula. Give None for the formula.")
            original = (None, None)
        formula, weights = formula or (own and own.text), given["weights"]
        extras = dict(model.schema.extra_columns) if model else {}
        unnamed = [*(key for key, column in extras.items() if column is None)]
        if weights is None and model and model.schema.is_weighted and not isinstance(X, Dataset):
            weights = own and own.weights
            unnamed += ["weights"] * (weights is None)
        if unnamed:
            raise InputError(
                f"{name!r} was given {listing(unnamed)} as values. Fit it with the name of a column."
            )
        weights = None if weights is False else weights
        if isinstance(X, Dataset):
            data = X
        elif formula:
            data = Dataset.from_formula(formula, require_frame(X), weights, extras.get("censoring_time"))
        elif given["y"] is None or isinstance(given["y"], str):
            raise InputError(
                f'{name!r} has no formula. Give one, or give data as {{"X": X, "y": y, "cluster": ids}}.'
            )
        else:
            data = Dataset.from_arrays(X, given["y"], given["cluster"], given["strata"], weights)
        by_hand = isinstance(model, FittedTree) and model.is_pruned_by_hand
        is_tuned = isinstance(model, FittedForest) and AUTO not in (model.settings[key] for key in _TUNED)
        tried = model.tuning if isinstance(model, FittedForest) and is_tuned else None
        return cls(
            clone(holding(estimator, model, None) if model else estimator),
            formula,
            data,
            weights,
            extras,
            model.n_leaves if isinstance(model, FittedTree) and by_hand else None,
            {} if tried is None else {key: tried[key].unique().tolist() for key in _TUNED},
            original,
        )

    @property
    def _tree_type(self) -> type[FittedTree]:
        model = self.original[0]
        return type(model.tree if isinstance(model, FittedGroups) else model)

    @property
    def cause(self) -> Any:
        own = self.estimator.get_params().get("cause")
        return own if np.ndim(own) == 0 else own[0] if len(own) == 1 else None

    def for_causes(self, judged: list[Any]) -> Self:
        """An estimator that needs a cause and was given none gets the one that is judged."""
        lacks_cause = (
            self.estimator.get_params().get("cause", "") is None and len(self.data.rows.y.causes) > 1
        )
        if not (lacks_cause and len(judged) == 1):
            return self
        return replace(self, estimator=clone(self.estimator).set_params(cause=judged[0]))

    def require_whole_clusters(self, rows: Observations) -> None:
        own = self.data.rows
        if (
            own.is_clustered
            and len(pd.unique(own.cluster.astype(np.int64) * len(rows) + rows.cluster)) > own.n_clusters
        ):
            raise InputError(
                "Folds must not part a formula's clusters. Leave out cluster=, or name a larger unit."
            )

    def fitted(self, X: Any, given: dict[str, Any], rows: Integers, seed: int) -> SurvivalEstimator[Any, Any]:
        estimator: Any = clone(self.estimator)
        known = estimator.get_params()
        # The folds are the work that is shared out. A rare level may be in the held-out rows alone.
        changes = {"n_jobs": 1, "progress": False, "unknown_levels": "missing"}
        if not isinstance(known.get("random_state"), int | np.integer):
            changes["random_state"] = seed
        estimator.set_params(**{name: value for name, value in changes.items() if name in known})
        weights = self.weights if isinstance(self.weights, str) else take(self.weights, rows)
        if isinstance(X, Dataset):
            estimator = holding(
                estimator, *fit_tree(self._tree_type, settings_of(estimator), X.take(rows), None)
            )
        elif self.formula:
            estimator.fit_formula(self.formula, take(X, rows), weights, **self.extras)
        else:
            cluster, strata = (take(given[name], rows) for name in ("cluster", "strata"))
            estimator.fit(take(X, rows), self.data.rows.y[rows], cluster, strata, weights)
        if self.n_leaves:
            sizes = estimator.pruning_path_["n_leaves"]
            return estimator.prune(int(sizes[sizes <= self.n_leaves].max()))  # type: ignore[no-any-return]
        return estimator.tune(**self.grid) if self.grid else estimator  # type: ignore[no-any-return]


def take(values: Any, rows: Integers) -> Any:
    if values is None:
        return None
    if isinstance(values, Dataset):
        return values.take(rows)
    if np.ndim(values) == 1:
        return as_column(values, "A column").iloc[rows]
    return values.iloc[rows] if isinstance(values, pd.DataFrame) else np.asarray(values)[rows]
