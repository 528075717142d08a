"""What the trees of prognosis have beyond any tree: a risk for each leaf, and groups of leaves."""

from typing import Any

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.estimator.base import holding
from pysurvtree.tree.amalgamation import LEVEL, amalgamate
from pysurvtree.tree.base import BaseTree, Model
from pysurvtree.tree.groups import PrognosticGroups


class PrognosticTree(BaseTree[Model]):
    """The base of the trees whose leaves differ in prognosis."""

    def predict(self, X: Any) -> Floats:
        """Predict a risk score for each row, the ratio of observed to expected events in its leaf.

        The expected events are those that the leaf's learning rows would have if all rows had the same
        prognosis. For probabilities, use `predict_risk`.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. After `fit_formula`, it is a data frame with the columns that the
            predictors are computed from.

        Returns
        -------
        ndarray of shape (n_rows,)
            Each row's ratio, which the printed tree calls O/E. Higher is worse.
        """
        return self.model_.relative_risk[self.model_.leaves_of(X)]

    def amalgamate(
        self, data: Any = None, *, n_groups: int | None = None, level: float = 0.05
    ) -> PrognosticGroups:
        """Merge leaves with a similar prognosis into a few ranked groups.

        Leaves on different branches were never compared while the tree grew, and may hardly differ. So the two
        groups with the smallest statistic between them are merged, again and again, until all pairs differ
        significantly, or until `n_groups` are left. They are compared by the robust log-rank test, or for competing
        risks by Gray's test or its composite. A tree with `adjust()` or `offset()` uses its own criterion. The tree
        may have up to 300 leaves.

        Parameters
        ----------
        data : data frame or dict, optional
            The rows on which the groups are formed and described: a data frame after `fit_formula`, and a dict
            of the arguments after `fit`. Every leaf must get some of them. By default they are the learning
            rows, so a model that was saved without its rows needs this argument.
        n_groups : int, optional
            The number of groups, which may be up to that of the leaves. By default the tests decide.
        level : float, default 0.05
            The significance level, which is divided by the number of pairs of groups at each step. A lower
            level tends to give fewer groups. It has no effect with `n_groups`.

        Returns
        -------
        PrognosticGroups
            The groups, numbered from the best prognosis to the worst.
        """
        settings.refuse_number_as_data(data, "n_groups")
        if n_groups is not None:
            n_groups = settings.whole_number("n_groups", n_groups, 1)
            settings.refuse_unused("level", level, LEVEL, "with n_groups")
        rows, level = self.model_.rows_from(self.rows_, data), settings.probability("level", level)
        return holding(PrognosticGroups(), amalgamate(self.model_, rows, data is None, n_groups, level), rows)
