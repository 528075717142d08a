"""Prognostic groups, as users hold them."""

from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from pysurvtree.arrays import Integers
from pysurvtree.engine.training import Training
from pysurvtree.estimator import door
from pysurvtree.estimator.base import FromModel, SurvivalEstimator
from pysurvtree.estimator.figure_options import FigureOptions
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.prognosis import Curves, MeanCurves

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pysurvtree.display.findings import Findings


class PrognosticGroups(SurvivalEstimator[FittedGroups, Training]):
    """Groups of leaves with a similar prognosis, as a tree's `amalgamate` returns them.

    They are numbered from 1 for the best prognosis, by their ratio of observed to expected events, and `len`
    gives their number. The groups were formed to differ on these very rows, so they differ less in new ones, and
    the p-values are optimistic. `pysurvtree.assess` gives honest figures, from new data or by cross-fitting. A
    statistic is corrected for few clusters or few expected events as in `logrank_test` and `gray_test`, and
    `uncorrected_statistic` is R's.

    The groups are a model of their own, which predicts each row's group and that group's curve. They can be saved,
    exported to R and audited, as their tree can.

    Attributes
    ----------
    table : pandas.DataFrame
        One row for each group, indexed by its number. It has the node numbers of its `leaves`, and unweighted
        counts of its rows `n`, its `clusters` if there are any, and its `events`. The other columns use the
        weights: `event_share` is the events per row, `event_rate` the events per unit of follow-up time, and
        `risk` the ratio of observed to expected events.
    pairwise : pandas.DataFrame
        One row for each pair of groups, `group` and `versus`, with the χ² `statistic` that compares them, its
        `optimistic_p_value`, and the `uncorrected_statistic`.
    merges : pandas.DataFrame
        One row for each step that formed the groups, in order. It has the `leaves` that were merged
        `with_leaves`, the `statistic` between them, the `critical_value` that it did not exceed, which is NaN
        with `n_groups`, and the `uncorrected_statistic`.
    conditions : dict of list of str
        The rules of each group. A row is in the group if any of them holds. They are as short as they can be made,
        and so may overlap.
    curves : dict of dict
        The curve of each group in each stratum: a `SurvivalCurve`, or for competing risks a `CauseCurve`. The
        first key is the group's number. The second is the stratum's position in `strata`, or 0 without strata.
    mean_curves : dict of dict
        The mean number of events, as a `CauseCurve` under the same keys. It is empty unless events recur.
    strata : tuple of str
        The names of the strata, if there are any.
    corrections : tuple of str
        The reasons why some statistics in `pairwise` are not R's. It is empty if all are.
    holds_values_fixed : bool
        Whether subjects move between groups or strata in time. A curve then describes someone who stays in one.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")  # one eye of each patient was treated
    >>> tree = pst.ClusteredSurvivalTree(random_state=1)
    >>> tree = tree.fit_formula("Surv(futime, status) ~ trt + age + risk + cluster(id)", eyes)
    >>> groups = tree.amalgamate()
    >>> groups.table[["leaves", "n", "events", "risk"]].round(2)
           leaves    n  events  risk
    group
    1      [3, 5]  293      92  0.74
    2         [4]  101      63  2.01
    >>> groups.rules()
    {1: '(risk <= 9) or (trt = 1)', 2: 'trt = 0 and risk > 9'}
    """

    table = FromModel[pd.DataFrame]()
    pairwise = FromModel[pd.DataFrame]()
    merges = FromModel[pd.DataFrame]()
    conditions = FromModel[dict[int, list[str]]]()
    curves = FromModel[Curves]()
    mean_curves = FromModel[MeanCurves]()
    strata = FromModel[tuple[str, ...]]()
    corrections = FromModel[tuple[str, ...]]()
    holds_values_fixed = FromModel[bool]()

    def __init__(self, n_groups: int | None = None, level: float = 0.05) -> None:
        self._keep_parameters(locals())

    def __len__(self) -> int:
        return len(self.table)

    def rules(self) -> dict[int, str]:
        """Put the definition of each group into words.

        Returns
        -------
        dict of str
            The rule of each group, by its number. If it has several, they are joined by "or".
        """
        return {
            group: " or ".join(f"({rule})" if len(rules) > 1 else rule for rule in rules)
            for group, rules in self.conditions.items()
        }

    def predict(self, X: Any) -> Integers:
        """Find the group that each row belongs to.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. A data frame needs only the columns that the tree splits on.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of each row's group, from 1 for the best prognosis.
        """
        return self.model_.tree.groups_of(X)

    def plot(self, *, pool_strata: bool | None = None, data: Any = None, **options: Any) -> "Figure":
        """Draw the groups' curves, with a panel for each stratum and each of the tree's causes.

        If events recur, each stratum has one panel for their mean number and one for the first event.

        Parameters
        ----------
        pool_strata : bool, optional
            Whether to draw one curve for all the strata of a group. By default they are pooled if there are over 6.
        data : data frame or dict, optional
            The rows that formed the groups, if those were saved without them. The numbers at risk, the marks of
            censoring and pooled strata need them.
        **options : dict, optional
            The [options of every figure](../figures.md#options), such as `time_unit`, `max_time` and `bands`.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        return door.figure(self.model_, self.rows_, data, pool_strata, FigureOptions.read(options))

    def plot_tree(
        self,
        layout: str = "auto",
        *,
        time: Any = None,
        pool_strata: bool | None = None,
        data: Any = None,
        **options: Any,
    ) -> "Figure":
        """Draw the tree, with each leaf's number among these groups.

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
        tree = self.model_.tree
        rows = self.rows_ if self.model_.digest == tree.digest else None
        return door.figure(tree, rows, data, layout, time, pool_strata, FigureOptions.read(options))

    def report(
        self,
        data: Any = None,
        *,
        times: Any = None,
        time_unit: str | None = None,
        counting: str | None = None,
    ) -> "Findings":
        """Gather the groups for a page that a clinician can read, with a form that finds a patient's group.

        It is the tree's own `report`, for these groups in place of the default ones. It leads with their
        cross-fitted risks, which take ten more fits.

        Parameters
        ----------
        data : data frame or dict, optional
            The rows of the fit, if the groups were saved without them.
        times : float or array-like of shape (n_times,), optional
            The times by which the risks are given. By default there is one, the horizon up to which enough rows
            remain, rounded down to two digits.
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

    def __repr__(self) -> str:
        return str(self) if self.__sklearn_is_fitted__() else "PrognosticGroups()"
