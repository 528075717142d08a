"""What the single-tree estimators share: fitting, pruning, grouping and showing a tree."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.engine.growing import features_per_node
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError, listing
from pysurvtree.estimator import door
from pysurvtree.estimator.base import FromModel, SurvivalEstimator, holding
from pysurvtree.tree.amalgamation import PrognosticGroups, amalgamate
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitting import fit_tree
from pysurvtree.tree.importance import split_importance
from pysurvtree.tree.stability import Stability, stability

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from pysurvtree.display.findings import Findings

Model = TypeVar("Model", bound=FittedTree)


class BaseTree(SurvivalEstimator[Model, Training]):
    """The base of the single trees."""

    _model_type: type[Model]
    criterion_ = FromModel[str]()
    nodes_ = FromModel[pd.DataFrame]()
    n_leaves_ = FromModel[int]()
    pruning_path_ = FromModel[pd.DataFrame]()
    kink_ = FromModel[int]()

    def fit(
        self,
        X: Any,
        y: Any,
        cluster: Any = None,
        strata: Any = None,
        sample_weight: Any = None,
        *,
        test: Any = None,
    ) -> Self:
        """Grow, prune and select a tree. `test` maps these arguments' names to those of a test sample."""
        chosen = self._start_fit()
        given = Dataset.from_arrays(X, y, cluster, strata, sample_weight)
        self.model_, self.rows_ = fit_tree(self._model_type, chosen, given, test)
        return self

    def fit_formula(
        self, formula: str, data: pd.DataFrame, weights: Any = None, *, test: pd.DataFrame | None = None
    ) -> Self:
        """Fit from an R formula. `weights` is a column's name, or one value per row."""
        chosen = self._start_fit()
        given = Dataset.from_formula(formula, data, weights)
        self.model_, self.rows_ = fit_tree(self._model_type, chosen, given, test)
        return self

    def prune(self, n_leaves: int, data: Any = None) -> Self:
        """A copy that uses the subtree of this size from `pruning_path_`, larger or smaller than this one.

        A model that was saved without its rows needs them as `data`.
        """
        sizes = self.pruning_path_["n_leaves"].tolist()
        if settings.whole_number("n_leaves", n_leaves, 1) not in sizes:
            nearest = sorted(sorted(sizes, key=lambda size: abs(size - n_leaves))[:6])
            raise InputError(
                f"No subtree on the pruning path has {n_leaves} leaves. The nearest have {listing(nearest)}."
            )
        training = self.model_.rows_from(self.rows_, data)
        self.model_.require_same_rows(training)
        return holding(self, self.model_.with_subtree(sizes.index(n_leaves), training), training)

    def apply(self, X: Any) -> Integers:
        """The leaf of each row, as its `node` in `nodes_`."""
        return self.model_.leaves_of(X) + 1

    def predict(self, X: Any) -> Floats:
        """The risk of each row's leaf: its observed over its expected events. Higher is worse."""
        return self.model_.relative_risk[self.model_.leaves_of(X)]

    def rules(self) -> dict[int, str]:
        """Each leaf's conditions in words, by its node number."""
        return {int(leaf) + 1: self.model_.wording.rule(int(leaf)) for leaf in self.model_.tree.leaves}

    def amalgamate(self, data: Any = None, *, level: float = 0.05) -> PrognosticGroups:
        """Merge leaves with like prognosis into ranked groups, on the learning rows or on `data`."""
        training = self.model_.rows_from(self.rows_, data)
        rows = (
            self.model_.learning_rows(training)
            if data is None
            else training.data.take(np.argsort(training.source))
        )
        return amalgamate(self.model_, rows, settings.probability("level", level))

    def importance(
        self, data: Any = None, *, n_trees: int = 200, max_features: Any = "sqrt", random_state: Any = None
    ) -> pd.Series:
        """Goodness-of-split importance, from unpruned bootstrap trees that try `max_features` per node.

        Without a `random_state` of its own, it uses that of the fit.
        """
        grower = self.model_.grower(self.model_.rows_from(self.rows_, data))
        limits = grower.limits._replace(max_features=features_per_node(max_features, self.n_features_in_))
        return split_importance(
            replace(grower, limits=limits),
            settings.whole_number("n_trees", n_trees, 1),
            self.model_.seeds(random_state),
            self.model_.workers,
        )

    @property
    def feature_importances_(self) -> Floats:
        """For scikit-learn's selectors: `importance` in the order of the predictors, and never negative."""
        return np.maximum(self.importance()[self.model_.schema.encoding.names].to_numpy(), 0.0)

    def stability(self) -> Stability:
        """How often the resampled trees of size selection, pruned to this size, choose each predictor and cut."""
        return stability(
            self.model_.tree, self.model_.candidates.resampled, self.model_.schema.encoding.predictors
        )

    def to_lifelines(self, cause: Any = None) -> dict[Any, Any]:
        """Each leaf's curve as a lifelines fitter, by its node, or by node and stratum."""
        return dict(door.make("lifelines fitter", self.model_, cause))

    def plot(self) -> "Figure":
        """Draw the tree, with a curve in each leaf."""
        return door.figure(self.model_)

    def plot_selection(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each subtree's penalised goodness against its size."""
        return door.axes(self.model_.candidates, self.n_leaves_, ax)

    def plot_pruning(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each subtree's weakest link against its size, with the kink marked."""
        return door.axes(self.model_.candidates.path, ax)

    def report(self, data: Any = None) -> "Findings":
        """The results for a clinician's page or a script: it has `to_html(path)` and `to_json(path)`."""
        return cast("Findings", door.make("report", self.model_, self, data))
