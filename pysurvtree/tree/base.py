"""What the single-tree estimators share: fitting, pruning and showing a tree."""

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
from pysurvtree.estimator.figure_options import FigureOptions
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
        """Grow a large tree, prune it and choose its size.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The predictors. Text, logical and categorical columns are factors. Rows with missing values are
            kept, and each split learns where to send them.
        y : Surv
            The outcome. A structured array in the layout of scikit-survival is accepted too.
        cluster : array-like of shape (n_rows,), optional
            Each row's cluster. By default the rows are independent. If subjects have several start-stop rows,
            name the subject here.
        strata : array-like of shape (n_rows,), optional
            Each row's stratum. Every stratum has its own risk sets, and its own curve in each leaf.
        sample_weight : array-like of shape (n_rows,), optional
            Case weights. Whole numbers are counts, and if any weight is fractional, all are sampling weights.
            Rows of weight zero are left out.
        test : dict, optional
            A test sample for `selection="test_sample"`, under the names of the arguments above, as in
            `{"X": X, "y": y, "cluster": ids}`. By default that method holds out a third of the data.

        Returns
        -------
        self
            The fitted tree.
        """
        chosen = self._start_fit()
        given = Dataset.from_arrays(X, y, cluster, strata, sample_weight)
        self.model_, self.rows_ = fit_tree(self._model_type, chosen, given, test)
        return self

    def fit_formula(
        self, formula: str, data: pd.DataFrame, weights: Any = None, *, test: pd.DataFrame | None = None
    ) -> Self:
        """Grow a large tree, prune it and choose its size, from an R formula and a data frame.

        Parameters
        ----------
        formula : str
            The outcome and the predictors, with any `cluster()` and `strata()` terms, as in
            `"Surv(time, status) ~ age + sex + cluster(id)"`. A tree finds interactions by itself, so
            interaction terms are refused.
        data : data frame
            The columns that the formula names.
        weights : str or array-like of shape (n_rows,), optional
            Case weights, as the name of a column or as one value for each row. Whole numbers are counts, and if
            any weight is fractional, all are sampling weights. Rows of weight zero are left out. Give a name if
            the weights will have to be read from another data frame, such as the `data` of a later call.
        test : data frame, optional
            A test sample for `selection="test_sample"`, with the same columns. By default that method holds out
            a third of the data.

        Returns
        -------
        self
            The fitted tree.
        """
        chosen = self._start_fit()
        given = Dataset.from_formula(formula, data, weights)
        self.model_, self.rows_ = fit_tree(self._model_type, chosen, given, test)
        return self

    def prune(self, n_leaves: int, data: Any = None) -> Self:
        """Make a copy of the fit that uses another subtree of `pruning_path_`.

        The subtree may be larger or smaller than the present one. For example, `tree.prune(tree.kink_)` takes
        the size at the kink of `plot_pruning`.

        Parameters
        ----------
        n_leaves : int
            The size of the subtree. Pruning can remove several leaves at once, so it must be one of the sizes
            in `pruning_path_`.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        estimator
            A fitted tree of the same class with that many leaves. This one is not changed.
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
        """Find the leaf that each row falls into.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. After `fit_formula`, it is a data frame with the columns that the
            predictors are computed from.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of each row's leaf, as in the column `node` of `nodes_`.
        """
        return self.model_.leaves_of(X) + 1

    def rules(self) -> dict[int, str]:
        """Put the conditions that define each leaf into words.

        A threshold with more than six digits is rounded up, but never so far that a learning row would change
        sides. `nodes_` has the exact thresholds.

        Returns
        -------
        dict of str
            The rule of each leaf, such as `"trt = 0 and risk > 9"`, by its node number.
        """
        return {int(leaf) + 1: self.model_.wording.rule(int(leaf)) for leaf in self.model_.tree.leaves}

    def importance(
        self, data: Any = None, *, n_trees: int = 200, max_features: Any = "sqrt", random_state: Any = None
    ) -> pd.Series:
        """Measure the importance of each predictor by the goodness of split that is lost without it.

        One tree shows only the predictors that won, and hides those that came close. So many unpruned trees are
        grown on bootstrap samples. Each tree's goodness of split G is computed on the rows left out of its
        sample, and again after a predictor has been permuted among them. The importance is the mean share of G
        that is lost. A predictor that is constant within clusters is permuted between whole clusters.

        Parameters
        ----------
        data : data frame or dict, optional
            The rows to draw the samples from: a data frame after `fit_formula`, and a dict of the arguments
            after `fit`. By default they are the rows of the fit, so a model that was saved without its rows
            needs this argument.
        n_trees : int, default 200
            The number of bootstrap trees.
        max_features : int or float or "sqrt" or None, default "sqrt"
            How many predictors those trees draw and try at a node: a number, a share of them, "sqrt" for the
            square root of their number, rounded up, or None for all.
        random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
            The seed of the samples and the permutations. By default it is the `random_state` of the fit.

        Returns
        -------
        pandas.Series
            The importance by the predictor's name, largest first. It is negative if permuting raised G on
            average. `pysurvtree.plot_importance` draws it.
        """
        grower = self.model_.grower(self.model_.rows_from(self.rows_, data))
        limits = grower.limits._replace(max_features=features_per_node(max_features, len(grower.features)))
        return split_importance(
            replace(grower, limits=limits),
            settings.whole_number("n_trees", n_trees, 1),
            self.model_.seeds(random_state),
            self.model_.workers,
        )

    @property
    def feature_importances_(self) -> Floats:
        """The result of `importance()` in the order of the predictors and at least 0, for scikit-learn's selectors."""
        shares = self.importance().reindex(self.model_.schema.encoding.names, fill_value=0.0)
        return np.maximum(shares.to_numpy(), 0.0)

    def stability(self) -> Stability:
        """Find how often resampled trees choose each predictor and cut point.

        This shows whether another sample would give the same splits. It takes the resampled trees that chose
        the size, and prunes each to as many splits as this tree has. So the tree must have a split, and
        `selection` must have been "bootstrap" or "cross_validation".

        Returns
        -------
        Stability
            The shares of those trees that use each predictor and each cut point.
        """
        return stability(self.model_)

    def to_lifelines(self, cause: Any = None, data: Any = None) -> dict[Any, Any]:
        """Put each leaf's curve and its 95% limits into a fitter of lifelines, for its plots and at-risk tables.

        Parameters
        ----------
        cause : label, optional
            For competing risks, the cause whose incidence is wanted. It may be left out if the tree was fitted
            for one.
        data : pandas.DataFrame or dict, optional
            The rows of the fit, as `prune` takes them. They are needed only if the tree was loaded from a file
            without rows, which lacks the times of censoring.

        Returns
        -------
        dict
            A `KaplanMeierFitter`, or for competing risks an `AalenJohansenFitter`, for each leaf. The key is
            the node number, or with strata the pair of the node number and the stratum.
        """
        return dict(door.make("lifelines fitter", self.model_.with_all_times(self.rows_, data), cause))

    def plot(
        self,
        layout: str = "auto",
        *,
        time: Any = None,
        pool_strata: bool | None = None,
        data: Any = None,
        **options: Any,
    ) -> "Figure":
        """Draw the tree, with a curve in each leaf or as a compact outline.

        The tree may have up to 100 leaves.

        Parameters
        ----------
        layout : {"auto", "curves", "compact"}, default "auto"
            "curves" has a curve in each leaf. "compact" has a line for each node, with each leaf's group and risk,
            and fits 30 leaves on a page. "auto" is compact for over 6 leaves, unless an option is for curves.
        time : float, optional
            The time by which the compact layout gives the risks. By default it is the horizon up to which enough
            rows remain, rounded down to two digits, or without the rows about half of the follow-up.
        pool_strata : bool, optional
            Whether a leaf gets one curve for all its strata. By default they are pooled if there are over 6, and
            in the compact layout.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them. The numbers at risk, the marks of
            censoring and pooled strata need them.
        **options : dict, optional
            The [options of every figure](../figures.md#options), such as `time_unit` and `max_time`. The compact
            layout takes only `time_unit` and `counting`.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        return door.figure(
            self.model_, self.rows_, data, layout, time, pool_strata, FigureOptions.read(options)
        )

    def plot_selection(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each subtree's penalised goodness of split against its number of leaves.

        One curve is for the learning rows, and the other, unless `selection` was "none", is the validated score
        that chose the size. A flat peak means that other sizes would do about as well. A vertical line marks
        the size of this tree.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return door.axes(self.model_.candidates, self.n_leaves_, ax)

    def plot_pruning(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the strength of each subtree's weakest branch against its number of leaves.

        The plot serves to choose a size by eye. A vertical line marks the kink, `kink_`, where the curve lies
        farthest below the straight line between its ends.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return door.axes(self.model_.candidates.path, ax)

    def report(
        self,
        data: Any = None,
        *,
        times: Any = None,
        time_unit: str | None = None,
        counting: str | None = None,
    ) -> "Findings":
        """Gather the results for a page that a clinician can read, or for a script.

        The report has the prognostic groups with their rules and curves, a form that finds a patient's group, the
        tree, and the importance of the predictors. That of a `TreatmentTree` has each leaf's effect in place of the
        groups. It holds no rows.
        [Reports](../reports.md#what-reports-and-plots-reveal) lists what it reveals.

        The report leads with the groups' cross-fitted risks. These take ten more fits of the whole procedure, as
        `assess` makes them when it is given no data.

        Parameters
        ----------
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.
        times : float or array-like of shape (n_times,), optional
            The times by which the risks are given and judged. By default there is one, the horizon up to which
            enough rows remain, rounded down to two digits.
        time_unit : str, optional
            The unit of the times, such as "months", for the page and its figures.
        counting : str, optional
            What the rows are, such as "patients" or "teeth".

        Returns
        -------
        Findings
            The results. Its `to_html(path)` writes a page that needs no other file, and its `to_json(path)`
            writes them for other programs.
        """
        labels = FigureOptions.read({"time_unit": time_unit, "counting": counting})
        return cast("Findings", door.make("report", self.model_, self, data, times, labels))
