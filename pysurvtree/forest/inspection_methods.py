"""The forest's methods that show what it has learnt about the predictors and the rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.engine.incidence_estimator import read_tau
from pysurvtree.errors import InputError
from pysurvtree.forest import neighbours
from pysurvtree.forest.dependence import PartialDependence, partial_dependence
from pysurvtree.forest.importance import ALL_CAUSES, noise_importance
from pysurvtree.forest.minimal_depth import MinimalDepth, minimal_depth
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.forest.out_of_bag_methods import OutOfBagMethods
from pysurvtree.forest.selection import DEFAULT_LEVEL, p_values
from pysurvtree.forest.subsampling import importance_limits

if TYPE_CHECKING:
    pass


class InspectionMethods(OutOfBagMethods):
    def importance(
        self,
        method: str = "random",
        *,
        groups: Mapping[str, Any] | None = None,
        new_data: Any = None,
        data: Any = None,
        random_state: Any = None,
    ) -> pd.DataFrame:
        """Measure the importance of each predictor by the rise in the out-of-bag error when it is turned into noise.

        The error is one minus the concordance of `oob_scores`. The trees are not grown again, but do not use
        the predictor's values when they predict. `importance_limits` adds confidence intervals.

        Parameters
        ----------
        method : {"random", "anti", "permutation"}, default "random"
            Where a row goes at a split on the predictor: to a child chosen at random, to the child that it does
            not belong to, or where another row's value would send it. With "permutation", a predictor that is
            constant within clusters is permuted between whole clusters.
        groups : dict, optional
            Sets of predictors that turn into noise together, such as `{"liver": ["bili", "albumin"]}`. The table
            then has a row for each set. Correlated predictors can matter together although none does alone.
        new_data : data frame or dict, optional
            Other rows with their outcomes, on which the error is measured in place of the out-of-bag rows: a data
            frame after `fit_formula`, and a dict of the arguments after `fit`. The horizon is then theirs.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.
        random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
            The seed of the noise. By default it is the `random_state` of the fit.

        Returns
        -------
        pandas.DataFrame
            One row for each predictor, indexed by its name, with the most important first. Each cause has a
            column under its label, and the last column, `"all causes"`, is their mean, weighted by their events.
            A value near or below 0 means that the forest does as well without the predictor.
            `pysurvtree.plot_importance` draws the table.
        """
        model = self.model_
        if new_data is None:
            return self._importance(self._out_of_bag(data), method, random_state, groups)
        settings.refuse_unused("data", data is not None, False, "beside new_data")
        given = model.schema.read(new_data, model.unknown_as_missing)
        given.rows.require_events()
        return self._importance(model.on_new_rows(given), method, random_state, groups)

    def _importance(self, bag: OutOfBag, method: str, random_state: Any, groups: Any = None) -> pd.DataFrame:
        if groups is not None:
            if not (isinstance(groups, Mapping) and groups and all(map(np.size, groups.values()))):
                raise InputError('groups must name sets of predictors, as in {"liver": ["bili", "albumin"]}.')
            groups = {
                name: [*map(self.model_.place_of, np.atleast_1d(own).tolist())]
                for name, own in groups.items()
            }
        return noise_importance(bag, method, self.model_.seeds(random_state).spawn(1)[0], groups)

    @property
    def feature_importances_(self) -> Floats:
        """The mean `importance()` in the order of the predictors and at least 0, for scikit-learn's selectors."""
        return np.maximum(
            self.importance().loc[self.model_.schema.encoding.names, ALL_CAUSES].to_numpy(), 0.0
        )

    def minimal_depth(self) -> MinimalDepth:
        """Find how near the root the trees first split on each predictor.

        Strong predictors tend to be split on early, so a low depth marks an important one. The measure uses
        only the shape of the trees, and is the same for all causes.

        Returns
        -------
        MinimalDepth
            Each predictor's mean depth of first split, and the threshold that a predictor of pure noise is
            expected to have.
        """
        return minimal_depth(neighbours.trees_of(self.model_.ensemble), self.model_.schema.encoding.names)

    def select_variables(
        self, cause: Any = None, *, method: str = "random", level: float = DEFAULT_LEVEL, data: Any = None
    ) -> list[str]:
        """Select the predictors that are more important than noise of their kind.

        They are those that `selection_table` marks as selected, and the arguments are as there.

        Parameters
        ----------
        cause : label, optional
            The cause whose importance counts. By default it is the mean over all causes.
        method : {"random", "anti", "permutation"}, default "random"
            The kind of `importance`.
        level : float, default 0.03
            The share of the noise predictors that may be selected.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them.

        Returns
        -------
        list of str
            The names of the selected predictors, from the strongest evidence to the weakest.
        """
        table = self.selection_table(cause, method=method, level=level, data=data)
        return list(table.index[table["selected"]])

    def selection_table(
        self, cause: Any = None, *, method: str = "random", level: float = DEFAULT_LEVEL, data: Any = None
    ) -> pd.DataFrame:
        """Compare each predictor's importance with that of permuted copies, which are known to be noise.

        Further forests with these settings are grown on the predictors together with the copies, ten at most at the
        default level. A predictor is compared with copies that offer about as many cuts, and that vary between
        clusters as it does. The `random_state` of the fit is used.

        The comparison is with noise that is independent of everything. So a predictor that only stands in for a
        correlated one can be selected too.

        Parameters
        ----------
        cause : label, optional
            The cause whose importance counts. By default it is the mean over all causes.
        method : {"random", "anti", "permutation"}, default "random"
            The kind of `importance`.
        level : float, default 0.03
            The share of the noise predictors that may be selected, from 0.001. A lower one needs more forests.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them.

        Returns
        -------
        pandas.DataFrame
            One row for each predictor, lowest `p_value` first. That is the share of the copies that are at least as
            important, and it is not adjusted for the number of predictors. It and the `importance` are medians over
            the further forests. A predictor is `selected` if its p-value is at most `level`, and its importance is
            positive.
        """
        column = ALL_CAUSES if cause is None else self.causes_[self.model_.place_of_cause(cause)]
        level = settings.number("level", settings.probability("level", level), 0.001)
        return p_values(
            self.model_, self._out_of_bag(data), column, method, level, self.model_.seeds(None).spawn(3)[2]
        )

    def importance_limits(
        self,
        method: str = "random",
        *,
        n_subsamples: int = 50,
        share: float = 0.2,
        conf_level: float = 0.95,
        data: Any = None,
        random_state: Any = None,
    ) -> pd.DataFrame:
        """Estimate the importance of each predictor with its standard error and confidence limits.

        Further forests with the same settings are grown on subsamples of the clusters, or of the rows if there
        are no clusters. The spread of their importance gives the variance, by the delete-d jackknife. The
        limits use the normal distribution, or with under 30 effective clusters Student's t. A forest is refused
        if it has under 10 effective clusters, or was fitted with `inbag`.

        Parameters
        ----------
        method : {"random", "anti", "permutation"}, default "random"
            Where a row goes at a split on the predictor: to a child chosen at random, to the child that it does
            not belong to, or where another row's value would send it.
        n_subsamples : int, default 50
            The number of further forests, at least 2.
        share : float, default 0.2
            The share of the clusters in each subsample.
        conf_level : float, default 0.95
            The level of the confidence limits.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.
        random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
            The seed of the noise and of the further forests. By default it is the `random_state` of the fit.

        Returns
        -------
        pandas.DataFrame
            One row for each `predictor` and `cause`, which form the index, with `"all causes"` among the
            causes. It has the `importance`, its `std_error`, and the limits `lower` and `upper`. The last three
            are NaN for a cause that has too few events in over a tenth of the subsamples.
            `pysurvtree.plot_importance` draws the table.

        References
        ----------
        Ishwaran and Lu (2019). Standard errors and confidence intervals for variable importance in random
        forest regression, classification, and survival. *Statistics in Medicine* 38.
        """
        bag = self._out_of_bag(data)
        estimate = self._importance(bag, method, random_state)
        seeds = self.model_.seeds(random_state).spawn(2)[1]
        return importance_limits(
            self.model_,
            bag,
            estimate,
            method,
            settings.probability("share", share),
            settings.probability("conf_level", conf_level),
            seeds.spawn(settings.whole_number("n_subsamples", n_subsamples, 2)),
        )

    def partial_dependence(
        self,
        predictor: str,
        times: Any = None,
        *,
        tau: float | None = None,
        values: Any = None,
        data: Any = None,
    ) -> PartialDependence:
        """Show how the predictions depend on one predictor, on average over the others.

        All rows are given the same value of the predictor, and their predictions are averaged. This is repeated
        for each of `values`. The other predictors keep their values, even those that were computed from the
        same column.

        Parameters
        ----------
        predictor : str
            The name of the predictor. After `fit_formula` it is the term, such as `"log(bili)"`.
        times : float or array-like of shape (n_times,), optional
            The times at which the cumulative incidence is wanted. By default only the time lost is computed.
        tau : float, optional
            The time up to which time lost is counted. By default it is the last observed time in the fit.
        values : array-like of shape (n_values,), optional
            The values to give the predictor. By default they are the levels or distinct values that the rows
            have. If a numeric predictor has more than 20, they are up to 20 quantiles from 2.5% to 97.5%.
        data : data frame or array-like of shape (n_rows, n_predictors), optional
            The predictors of the rows to average over, with equal weights. They need no outcome. By default the
            mean is over the rows of the fit, with their weights, so a model that was saved without its rows
            needs this argument.

        Returns
        -------
        PartialDependence
            The mean time lost to each cause, and its mean incidence at `times`, for each value.
        """
        own = self._out_of_bag(None).training.data if data is None else None
        return partial_dependence(self.model_, own, data, predictor, times, read_tau(tau), values)

    def proximity(self, X: Any = None, *, data: Any = None) -> Floats:
        """Measure how alike rows are, by the share of the trees in which they fall in the same leaf.

        One minus the proximity is a dissimilarity for clustering or scaling, which weighs each predictor by its
        use in predicting the outcome.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors), optional
            The rows to compare, by all trees. By default they are the rows of the fit, and each pair is compared
            only by the trees for which both are out of bag, since the others were grown to part their outcomes.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them. It may not be given together with `X`.

        Returns
        -------
        ndarray of shape (n_rows, n_rows)
            The proximities, from 0 to 1. A pair that is never out of bag together gets NaN.
        """
        model = self.model_
        if X is not None:
            settings.refuse_unused("data", data is not None, False, "beside X")
            return neighbours.proximity(neighbours.leaves_of(model.ensemble, model.values(X)))
        bag = self._out_of_bag(data)
        found = neighbours.proximity(neighbours.leaves_of(model.ensemble, bag.values), bag.is_out_of_bag)
        return bag.data.in_users_order(bag.data.in_users_order(found).T)

    def impute(self, X: Any, *, data: Any = None, random_state: Any = None) -> pd.DataFrame:
        """Fill in missing predictors from the rows of the fit that fall in the same leaves.

        A number becomes their mean, and a factor their most frequent level. The forest itself needs no
        imputation. A model that is fitted to the result treats the filled values as known, so its standard errors
        are too small, and its scores on these rows too good: the trees were grown on their outcomes.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to fill in. They may be those of the fit or others, and need no outcome.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them.
        random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
            The seed of the way that a row takes at a split on a predictor that it lacks. By default it is the
            `random_state` of the fit.

        Returns
        -------
        pandas.DataFrame
            A column for each predictor. After `fit_formula` those are the terms, such as `log(bili)`.
        """
        return self.model_.impute(
            X, self._out_of_bag(data), np.random.default_rng(self.model_.seeds(random_state))
        )
