"""What the single-tree estimators share: fitting, pruning, grouping and showing a tree."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.observations import Counts
from pysurvtree.data.resampling import seed_sequence
from pysurvtree.data.times import read_times
from pysurvtree.engine.growing import Grower, Growth, SplitRule, features_per_node
from pysurvtree.engine.partitioning import NO_ROWS, PartitioningEstimator
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.kernels.growing.search import Limits
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.tree.amalgamation import PrognosticGroups, amalgamate
from pysurvtree.tree.criteria import refuse_hopeless, resamples_clusters
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.importance import split_importance
from pysurvtree.tree.prognosis import Prognosis
from pysurvtree.tree.selection import Candidates, Selection, find_candidates
from pysurvtree.tree.stability import Stability, stability

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from pysurvtree.display.findings import Findings


class BaseTree(PartitioningEstimator):
    """The base of the single trees."""

    selection: str
    n_resamples: int | None
    resample: str
    optimism: str
    reversed_splits: str
    pruning: str
    penalty: float | str | None
    criterion: str
    min_events: int
    min_expected_events: float | None
    min_clusters: int | None
    training_: Training | None
    candidates_: Candidates
    criterion_: str

    def _choose_criterion(self, data: Dataset) -> tuple[str, str]:
        """The criterion to use, and why if the data chose it."""
        return self.criterion, ""

    def _method(self, data: Dataset) -> tuple[SplitRule, Prognosis]:
        """Check the settings that belong to this kind of tree against the data."""
        raise NotImplementedError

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
        self._forget_fit()
        return self._fit(Dataset.from_arrays(X, y, cluster, strata, sample_weight), test)

    def fit_formula(
        self, formula: str, data: pd.DataFrame, weights: Any = None, *, test: pd.DataFrame | None = None
    ) -> Self:
        """Fit from an R formula. `weights` is a column's name, or one value per row."""
        self._forget_fit()
        return self._fit(Dataset.from_formula(formula, data, weights), test)

    def _fit(self, given: Dataset, test: Any) -> Self:
        selection = Selection.read(
            self.selection,
            self.n_resamples,
            self.optimism,
            self.reversed_splits,
            self.pruning,
            self.penalty,
            test is not None,
        )
        seeds, workers = seed_sequence(self.random_state), self._workers
        self._check_input(given)
        used = given.with_positive_weight()
        self.criterion_, reason = self._choose_criterion(used)
        rule, prognosis = self._method(used)
        limits = self._limits(
            given,
            self.min_events,
            rule.min_expected_events if self.min_expected_events is None else self.min_expected_events,
            rule.min_clusters if self.min_clusters is None else self.min_clusters,
            rule.df,
        )
        if self.criterion != "auto":
            penalty = 0.0 if selection.method == "none" else selection.penalty_for(rule.df, len(used))
            refuse_hopeless(self.criterion, rule, used.rows, penalty, limits.min_clusters)
        training = Training.prepare(used, rule.within_clusters)
        if test is not None:
            test = Training.prepare(self._other_rows(given.schema, test), rule.within_clusters)
        grower = Grower(training, rule, limits, resamples_clusters(self.resample, rule, used.rows))
        candidates = find_candidates(grower, selection, test, seeds, workers)
        if len(candidates.path.tree) == 1 and limits.max_depth > 0:
            warnings.warn(_no_split_message(limits), PysurvtreeWarning, stacklevel=3)
        held_out = len(training) - len(candidates.learning_rows)
        learning = training.data.take(candidates.learning_rows) if held_out else training.data
        self.training_, self.growth_, self.candidates_ = training, Growth.of(grower, reason), candidates
        self.counts_ = Counts.of(
            learning.rows,
            learning.values,
            with_weight_zero=len(given) - len(training),
            for_the_test_sample=held_out,
        )
        self._choose(FittedTree.of(candidates.path.subtree(candidates.best), learning, prognosis))
        self._keep_schema(given.schema)
        return self

    @property
    def _training(self) -> Training | None:
        return self.training_

    def _grower(self, data: Any = None) -> Grower:
        """For the rows of the fit, or for `data`."""
        self._require_fitted()
        if data is not None:
            return self._grower_for(self._other_rows(self.schema_, data))
        if self.training_ is None:
            raise InputError(NO_ROWS)
        return self._grower_for(self.training_.data, self.training_)

    def _grower_for(self, data: Dataset, training: Training | None = None) -> Grower:
        rule = self._method(data)[0]
        training = training or Training.prepare(data, rule.within_clusters)
        return Grower(training, rule, self.growth_.limits, self.growth_.by_cluster)

    def _other_rows(self, schema: Schema, data: Any) -> Dataset:
        other = schema.read(data, self._unknown_as_missing).with_positive_weight()
        other.rows.require_events()
        self._method(other)
        return other

    def _choose(self, fitted: FittedTree) -> None:
        self.fitted_, self.nodes_, self.n_leaves_ = fitted, fitted.to_frame(), len(fitted.tree.leaves)
        self.pruning_path_, self.kink_ = self.candidates_.to_frame(), self.candidates_.path.kink

    def prune(self, n_leaves: int, data: Any = None) -> Self:
        """A copy that uses the subtree of this size from `pruning_path_`, larger or smaller than this one.

        A model that was saved without its rows needs them as `data`.
        """
        self._require_fitted()
        sizes = self.pruning_path_["n_leaves"].tolist()
        if settings.whole_number("n_leaves", n_leaves, 1) not in sizes:
            nearest = sorted(sorted(sizes, key=lambda size: abs(size - n_leaves))[:6])
            raise InputError(
                f"No subtree on the pruning path has {n_leaves} leaves. The nearest have {listing(nearest)}."
            )
        pruned, learning = copy.copy(self), self.fitted_.learning
        if data is not None or learning is None:
            pruned.training_ = training = self._grower(data).training
            self._require_same_rows(training)
            learning = training.data.take(self.candidates_.learning_rows)
        subtree = self.candidates_.path.subtree(sizes.index(n_leaves))
        pruned._choose(FittedTree.of(subtree, learning, self.fitted_.prognosis))
        return pruned

    def apply(self, X: Any) -> Integers:
        """The leaf of each row, as its `node` in `nodes_`."""
        values = self._values(X)
        return self.fitted_.tree.apply(values) + 1

    def predict(self, X: Any) -> Floats:
        """The risk of each row's leaf: its observed over its expected events. Higher is worse."""
        leaves = self.apply(X)
        return self.fitted_.risk[leaves - 1]

    def _predict_curves(
        self, X: Any, times: Any, strata: Any, value_of: Callable[[Any, Floats], Floats], curves: Any = None
    ) -> Floats:
        """For each row, its leaf's curve in its stratum at these times."""
        leaves, times = self.apply(X) - 1, read_times(times)
        stratum = self.schema_.stratum_numbers(X, strata, len(leaves))
        return self._of_leaves(leaves, stratum, times, value_of, curves or self.fitted_.curves)

    def _of_leaves(
        self,
        leaves: Integers,
        stratum: Codes,
        times: Floats,
        value_of: Callable[[Any, Floats], Floats],
        curves: Any,
    ) -> Floats:
        cells, cell_of_row = np.unique(np.column_stack([leaves, stratum]), axis=0, return_inverse=True)
        any_curve = next(curve for by_stratum in curves.values() for curve in by_stratum.values())
        shape = value_of(any_curve, times).shape
        require_room((len(leaves) + len(cells), *shape), FEWER_ROWS_OR_TIMES)
        values = np.full((len(cells), *shape), np.nan)
        unseen = []
        for index, (leaf, number) in enumerate(cells):
            if number in curves[leaf]:
                values[index] = value_of(curves[leaf][number], times)
            else:
                unseen.append(
                    f"node {leaf + 1}"
                    + (f" with {self.schema_.strata[number]}" if self.schema_.strata else "")
                )
        if unseen:
            message = f"No learning row is in {listing(unseen)}, so rows there have no curve and get NaN."
            warnings.warn(message, PysurvtreeWarning, stacklevel=4)
        return values[cell_of_row.ravel()]

    def rules(self) -> dict[int, str]:
        """Each leaf's conditions in words, by its node number."""
        self._require_fitted()
        return {int(leaf) + 1: self.fitted_.wording.rule(int(leaf)) for leaf in self.fitted_.tree.leaves}

    def amalgamate(self, data: Any = None, *, level: float = 0.05) -> PrognosticGroups:
        """Merge leaves with like prognosis into ranked groups, on the learning rows or on `data`."""
        self._require_fitted()
        rows = self.fitted_.learning if data is None else self._other_rows(self.schema_, data)
        if rows is None:
            raise InputError(NO_ROWS)
        return amalgamate(self.fitted_, rows, settings.probability("level", level), self._unknown_as_missing)

    def importance(
        self, data: Any = None, *, n_trees: int = 200, max_features: Any = "sqrt", random_state: Any = None
    ) -> pd.Series:
        """Goodness-of-split importance, from unpruned bootstrap trees that try `max_features` per node.

        Without a `random_state` of its own, it uses the estimator's.
        """
        grower = self._grower(data)
        limits = grower.limits._replace(max_features=features_per_node(max_features, self.n_features_in_))
        return split_importance(
            replace(grower, limits=limits),
            settings.whole_number("n_trees", n_trees, 1),
            seed_sequence(self.random_state if random_state is None else random_state),
            self._workers,
        )

    @property
    def feature_importances_(self) -> Floats:
        """For scikit-learn's selectors: `importance` in the order of the predictors, and never negative."""
        return np.maximum(self.importance()[self.schema_.encoding.names].to_numpy(), 0.0)

    def stability(self) -> Stability:
        """How often the resampled trees of size selection, pruned to this size, choose each predictor and cut."""
        self._require_fitted()
        return stability(self.fitted_.tree, self.candidates_.resampled, self.schema_.encoding.predictors)

    def to_lifelines(self, cause: Any = None) -> dict[Any, Any]:
        """Each leaf's curve as a lifelines fitter, by its node, or by node and stratum."""
        from pysurvtree.display.for_lifelines import leaf_fitters

        self._require_fitted()
        return leaf_fitters(self.fitted_, cause)

    def plot(self) -> "Figure":
        """Draw the tree, with a curve in each leaf."""
        from pysurvtree.display.tree_plot import plot_tree

        self._require_fitted()
        return plot_tree(self.fitted_, self.counts_.predictors_change)

    def plot_selection(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each subtree's penalised goodness against its size."""
        from pysurvtree.display.selection_plot import plot_selection

        self._require_fitted()
        return plot_selection(self.candidates_, self.n_leaves_, ax)

    def plot_pruning(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each subtree's weakest link against its size, with the kink marked."""
        from pysurvtree.display.selection_plot import plot_pruning

        self._require_fitted()
        return plot_pruning(self.candidates_.path, ax)

    def report(self, data: Any = None) -> "Findings":
        """The results for a clinician's page or a script: it has `to_html(path)` and `to_json(path)`."""
        from pysurvtree.display.findings import tree_findings

        return tree_findings(self, data)

    def __str__(self) -> str:
        from pysurvtree.display.text import tree_text

        return tree_text(self) if self.__sklearn_is_fitted__() else repr(self)


def _no_split_message(limits: Limits) -> str:
    names = ("min_samples_split", "min_samples_leaf", "min_events", "min_expected_events", "min_clusters")
    shown = ", ".join(f"{name}={getattr(limits, name):g}" for name in names)
    return f"The tree did not split: no cut with a statistic is within the limits ({shown})."
