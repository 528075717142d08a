"""The forest's methods that predict and score the rows of its fit."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.incidence_array import labelled
from pysurvtree.data.times import read_times
from pysurvtree.engine.incidence_estimator import IncidenceEstimator, read_tau
from pysurvtree.engine.incidence_model import complement
from pysurvtree.errors import InputError
from pysurvtree.estimator import door
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.metrics.calibration import Calibration, calibration

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class OutOfBagMethods(IncidenceEstimator[FittedForest, OutOfBag]):
    def _out_of_bag(self, data: Any) -> OutOfBag:
        return self.model_.rows_from(self.rows_, data)

    def _oob_curves(self, times: Any, data: Any, hazard: bool = False, by_cause: bool = True) -> Floats:
        bag, times = self._out_of_bag(data), read_times(times)
        require_room(
            (2, bag.data.n_given, len(self.causes_) if by_cause else 1, len(times)), FEWER_ROWS_OR_TIMES
        )
        return bag.data.in_users_order(bag.curves(times, hazard, by_cause))

    def oob_cif(self, times: Any, data: Any = None) -> Floats:
        """Predict the cumulative incidence of every cause for the rows of the fit, out of bag.

        Each row is predicted only by the trees whose samples lack its cluster. The rows are in the order of the
        data of the fit, or of `data` if that is given. One that is in every tree's sample, or whose weight is
        zero, gets NaN.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Durations are counted in days.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        IncidenceArray of shape (n_rows, n_causes, n_times)
            The probability of an event of each cause by each time, with the causes in the order of `causes_`.
        """
        return labelled(self._oob_curves(times, data), self.causes_)

    def oob_cumulative_hazard(self, times: Any, data: Any = None) -> Floats:
        """Predict the cause-specific cumulative hazards for the rows of the fit, out of bag.

        Each row is predicted only by the trees whose samples lack its cluster. The rows are in the order of the
        data of the fit, or of `data` if that is given. One that is in every tree's sample, or whose weight is
        zero, gets NaN.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Durations are counted in days.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_causes, n_times)
            The cumulative hazards, with the causes in the order of `causes_`. If events recur, they are their
            mean numbers.
        """
        return self._oob_curves(times, data, hazard=True)

    def oob_survival(self, times: Any, data: Any = None) -> Floats:
        """Predict the probability of no event of any cause for the rows of the fit, out of bag.

        Each row is predicted only by the trees whose samples lack its cluster. The rows are in the order of the
        data of the fit, or of `data` if that is given. One that is in every tree's sample, or whose weight is
        zero, gets NaN.

        Parameters
        ----------
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Durations are counted in days.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            One minus the sum of the causes' cumulative incidences.
        """
        return complement(self._oob_curves(times, data, by_cause=False))

    def oob_mortality(self, tau: float | None = None, data: Any = None) -> Floats:
        """Predict the time lost to each cause for the rows of the fit, out of bag.

        Each row is predicted only by the trees whose samples lack its cluster. The rows are in the order of the
        data of the fit, or of `data` if that is given. One that is in every tree's sample, or whose weight is
        zero, gets NaN.

        Parameters
        ----------
        tau : float, optional
            The time up to which the incidence is integrated. By default it is the last observed time in the
            fit.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_causes)
            The cumulative incidence integrated up to `tau`, in the units of the data, with the causes in the
            order of `causes_`.
        """
        bag = self._out_of_bag(data)
        return bag.data.in_users_order(
            bag.ensemble.years_lost(bag.values, read_tau(tau), bag.workers, out_of_bag=True)
        )

    @property
    def oob_mortality_(self) -> Floats:
        """The result of `oob_mortality()`, the time lost out of bag by the last observed time."""
        return self.oob_mortality()

    @property
    def horizon_(self) -> float | None:
        """The time up to which the out-of-bag concordance counts events, or None with entry times."""
        return self.model_.summary(self.rows_).concordance_horizon

    def oob_scores(self, times: Any = None, data: Any = None) -> pd.DataFrame:
        """Estimate how well the forest predicts each cause, by the out-of-bag concordance and Brier score.

        The concordance is Wolbers', and counts events up to `horizon_`. With entry times it is Harrell's, and
        there is no Brier score, because censoring weights ignore delayed entry.

        Among few clusters, the one with the worst outcomes is predicted from better ones, and so seems to have
        the lowest risk. With under 10 effective clusters, the concordance therefore compares only rows of the
        same cluster, and the model without predictors also leaves out each row's own cluster.

        Parameters
        ----------
        times : array-like of shape (n_times,), optional
            The times over which the Brier score is averaged. By default they are 20 equal steps from 0 to the
            90th percentile of the observed times. They are refused with entry times.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`. With the default times they are not needed.

        Returns
        -------
        pandas.DataFrame
            One row for each cause, indexed by its label. It has the number of `events` among the scored rows,
            the `concordance`, for which higher is better, and the `integrated_brier` score, for which lower is
            better. `null_concordance` and `null_integrated_brier` are those of a model without predictors.
        """
        if times is not None or data is not None:
            return self._out_of_bag(data).scores(times)
        summary = self.model_.summary(self.rows_)
        if summary.scores is None:
            raise InputError(summary.problem)
        return summary.scores.copy()

    def oob_calibration(
        self, time: float, cause: Any = None, *, n_groups: int = 10, data: Any = None
    ) -> Calibration:
        """Compare the out-of-bag predictions of incidence with the observed incidence at one time.

        The rows are divided into groups at the quantiles of their predictions, as in `metrics.calibration`,
        with the clusters and weights of the fit. A forest with entry times is refused.

        Parameters
        ----------
        time : float
            The time of the predictions. It may not be past the end of follow-up.
        cause : label, optional
            The cause whose events are predicted. It may be left out if there is only one.
        n_groups : int, default 10
            The number of groups. Tied predictions stay together, so there can be fewer.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        Calibration
            The table of the groups, which can be plotted.
        """
        bag = self._out_of_bag(data)
        return calibration(
            bag.outcome.y,
            labelled(bag.curves(read_times(time))[bag.is_scored], self.causes_),
            time,
            cause,
            n_groups=n_groups,
            cluster=bag.rows.cluster[bag.is_scored] if bag.rows.is_clustered else None,
            weights=bag.outcome.weight,
        )

    def error_path(self, data: Any = None) -> pd.DataFrame:
        """Follow the out-of-bag error as trees are added, to see whether there are enough of them.

        Parameters
        ----------
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        pandas.DataFrame
            One minus the out-of-bag concordance, with a column for each cause. The index `n_trees` has up to 25
            numbers of trees, which are evenly spaced on a log scale and end with the whole forest.
        """
        return self._out_of_bag(data).error_path()

    def inbag_counts(self, tree: int, data: Any = None) -> Integers:
        """Count how often each row of the fit is in the sample of one tree.

        Parameters
        ----------
        tree : int
            The number of the tree, from 0.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The counts, in the order of the data of the fit, or of `data`.
            A row that is out of bag, or whose weight is zero,
            has 0.
        """
        rows, n_trees = self._out_of_bag(data).data, len(self.model_.ensemble.members)
        if settings.whole_number("tree", tree, 0) >= n_trees:
            raise InputError(f"tree must be below the number of trees, {n_trees}.")
        return np.bincount(rows.source[self.model_.sample(tree, rows)], minlength=rows.n_given)

    def plot_error(self, ax: "Axes | None" = None, *, data: Any = None) -> "Axes":
        """Draw `error_path`, the out-of-bag error of each cause against the number of trees.

        Once the curves are flat, more trees would gain little.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        data : data frame or dict, optional
            The rows of the fit, for a model that was saved without them: a data frame after `fit_formula`, and
            a dict of the arguments after `fit`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return door.axes(self._out_of_bag(data), ax)
