"""The tree that finds who benefits from a treatment."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.row_hashes import count_seen, row_hashes
from pysurvtree.data.times import read_times
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.estimator.base import FromModel
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree, arm_counts
from pysurvtree.tree.treatment_effects import risk_differences


class TreatmentTree(BaseTree[FittedTreatmentTree]):
    """A tree whose leaves differ in the effect of a treatment, and not merely in prognosis.

    Each split is the cut with the strongest interaction with the treatment. The large tree is then pruned, and its
    size chosen, as for `ClusteredSurvivalTree`. Each leaf has both arms' curves, and the treatment's hazard ratio with
    limits that allow for the search. It takes clusters, strata, case weights, start-stop rows, competing causes,
    `adjust()` and `offset()`.

    The effects are causal only if the treatment was assigned at random, to rows or to whole clusters. In observational
    data, every confounder must be in `adjust()` or allowed for by the weights. All predictors must have been measured
    before the treatment. [Who benefits](../treatment.md) explains the method and its limits.

    Parameters
    ----------
    criterion : str, default "auto"
        The test that the treatment's hazard ratio is the same on both sides of a cut.

        - "auto" is "interaction" for independent rows. With under 50 effective clusters that hold both arms, it
          is "stratified_interaction". With other clusters, or with sampling weights, it is "robust_interaction".
        - "interaction" is for independent rows.
        - "robust_interaction" has a cluster-robust variance.
        - "stratified_interaction" compares the arms within each cluster.
    treatment : str, optional
        For `fit`, the column of `X` that holds the treatment. A formula names it as `treatment(arm)`. It must have
        two values.
    control : label, optional
        The arm that the other is compared with. By default it is one with a name such as "placebo" or "control",
        and otherwise the lower number, false, or the first level.
    cause : label, optional
        Among competing causes, the one whose cause-specific hazard the treatment should change. The curves are
        then cumulative incidences.
    ties : {"efron", "breslow"}, default "efron"
        The approximation for tied event times.
    selection : {"bootstrap", "test_sample", "cross_validation", "none"}, default "bootstrap"
        How the size is chosen. This and the next six settings are those of `ClusteredSurvivalTree`.
    n_resamples : int, optional
        The number of bootstrap samples, by default 30, or of repeats of the cross-validation, by default 10.
    resample : {"auto", "cluster", "row"}, default "auto"
        What is drawn. "auto" draws clusters, but rows if "stratified_interaction" has under 10 effective clusters.
    optimism : {"size", "alpha"}, default "size"
        How a bootstrap tree is matched to each subtree.
    reversed_splits : {"count", "zero"}, default "count"
        What a split earns on held-out rows if its interaction there has the opposite sign.
    pruning : {"split_complexity", "segal"}, default "split_complexity"
        Which branch is pruned first.
    penalty : float or "log_n", default 4
        What is subtracted from a subtree's validated goodness for each split.
    max_leaves : int, optional
        The most leaves that the tree may have.
    standard_errors : float, default 0
        Take the smallest subtree whose score is within this many standard errors of the highest.
    cuts : dict, optional
        The only thresholds at which some numeric predictors may be split, as in `{"age": [50, 65]}`.
    cut_digits : int, optional
        The other numeric predictors are split only at numbers with this many significant digits. That also makes
        a fit on thousands of rows far faster.
    max_features : int or float or "sqrt", optional
        How many predictors are drawn at random and tried at a node. By default all are tried.
    max_depth : int or None, default 5
        The largest number of splits between the root and a leaf, or None for no limit.
    min_samples_split : int, default 40
        The number of rows that a node needs to be split.
    min_samples_leaf : int, default 20
        The number of rows that each child of a split needs.
    min_events : int, default 20
        The number of events that a node needs to be split.
    min_expected_events : float, optional
        The number of events that each child must be expected to have, by default 10. Whatever it is, each child
        needs as much information on the treatment as 10 events give when the arms are equal.
    min_clusters : int, optional
        The number of clusters that each child needs. By default it is 10 for "robust_interaction", and for
        "stratified_interaction" with under 50 effective clusters it is a fifth of those. Otherwise it is 1.
    n_cuts : int, optional
        An approximation for large data: only this many evenly spaced cut points of each predictor are tried. By
        default all are.
    unknown_levels : {"error", "missing"}, default "error"
        What happens at prediction to a level of a factor that the fit neither saw nor found among the column's
        categories. It is an error, or it is treated as a missing value.
    n_jobs : int or None, default -1
        The number of threads: -1 for all cores, and None for one. It never changes a result.
    progress : bool, optional
        Whether to show a progress bar. By default one is shown only on a terminal.
    random_state : int or numpy.random.Generator or numpy.random.RandomState, optional
        The seed of the resampling, and of the draws for `max_features`. The same number gives the same tree,
        whatever the order of the rows. By default each fit draws afresh.

    Attributes
    ----------
    criterion_ : str
        The criterion that was used, which is never "auto".
    widening_ : float
        The factor by which the leaves' limits are wider than ordinary ones, to allow for the search.
    nodes_ : pandas.DataFrame
        One row for each node, as for `ClusteredSurvivalTree`, with the treatment's `hazard_ratio` in place of `risk`.
    n_leaves_ : int
        The number of leaves of the chosen tree.
    pruning_path_ : pandas.DataFrame
        One row for each of the nested subtrees, as for `ClusteredSurvivalTree`.
    kink_ : int
        The number of leaves at the kink that `plot_pruning` marks.
    n_features_in_ : int
        The number of predictors, with the treatment.
    feature_names_in_ : ndarray of shape (n_predictors,)
        Their names. After a fit on an array, this attribute does not exist.
    feature_importances_ : ndarray of shape (n_predictors,)
        The result of `importance()` in their order, with negative values set to 0.

    References
    ----------
    Su, Zhou, Yan, Fan and Yang (2008). Interaction trees with censored survival data. *International Journal of
    Biostatistics* 4.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")  # the treated eye of each patient was chosen at random
    >>> tree = pst.TreatmentTree(random_state=1)
    >>> tree = tree.fit_formula("Surv(futime, status) ~ treatment(trt) + type + laser + cluster(id)", eyes)
    >>> tree.effects()[["rule", "hazard_ratio", "lower", "upper"]].round(2)
                  rule  hazard_ratio  lower  upper
    0  type = juvenile          0.66   0.45   0.96
    1     type = adult          0.28   0.16   0.46
    """

    _model_type = FittedTreatmentTree
    widening_ = FromModel[float]()

    def __init__(
        self,
        criterion: str = "auto",
        *,
        treatment: str | None = None,
        control: Any = None,
        cause: Any = None,
        ties: str = "efron",
        selection: str = "bootstrap",
        n_resamples: int | None = None,
        resample: str = "auto",
        optimism: str = "size",
        reversed_splits: str = "count",
        pruning: str = "split_complexity",
        penalty: float | str = 4,
        max_leaves: int | None = None,
        standard_errors: float = 0,
        cuts: Any = None,
        cut_digits: int | None = None,
        max_features: int | float | str | None = None,
        max_depth: int | None = 5,
        min_samples_split: int = 40,
        min_samples_leaf: int = 20,
        min_events: int = 20,
        min_expected_events: float | None = None,
        min_clusters: int | None = None,
        n_cuts: int | None = None,
        unknown_levels: str = "error",
        n_jobs: int | None = -1,
        progress: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def effects(self, data: Any = None, *, times: Any = None, conf_level: float = 0.95) -> pd.DataFrame:
        """Tabulate the treatment's effect in each leaf.

        On the rows of the fit, the leaves were searched for. Their hazard ratios are then likely to differ by more
        than they would in a new trial, and the limits are wider by `widening_` to allow for that. On new rows the
        leaves are fixed, and the limits are the ordinary ones.

        Parameters
        ----------
        data : data frame or dict, optional
            Rows of which none was in the fit, or else exactly the rows of the fit. By default they are those of
            the fit, which a model that was saved without them needs here only for `times`.
        times : float or array-like of shape (n_times,), optional
            Times by which to give both arms' risks too.
        conf_level : float, default 0.95
            The level of the confidence limits.

        Returns
        -------
        pandas.DataFrame
            A row for each leaf, with its `node` and `rule`, the names of the arms as `control` and `treated`, and
            their rows and events, as in `n_control` and `events_treated`. Then comes the `hazard_ratio` of the
            treatment against the control, with `lower` and `upper`. `std_error` is the ordinary one of its logarithm.
            With `times` there is a row for each leaf and `time`, which adds `risk_control`, `risk_treated` and their
            difference, the `benefit`, with `benefit_lower` and `benefit_upper`. Risks are not adjusted.
        """
        model, level = self.model_, settings.probability("conf_level", conf_level)
        settings.refuse_number_as_data(data, "times")
        effects, counts, factor, rows = model.effects, model.arm_counts, model.widening, None
        if data is not None:
            model.require_known_arms(data)
        if data is not None or times is not None:
            training = model.rows_from(self.rows_, data)
            rows = model.learning_rows(training) if training.digest == model.digest else training.data
            if training.digest != model.digest:
                _refuse_seen_rows(rows, self.rows_)
                effects, factor = model.estimator.of_nodes(model.tree, rows), 1.0
                counts = arm_counts(model.tree, rows, model.arms, model.prognosis)
        table = model.effect_table(effects, counts, factor, level).iloc[model.tree.leaves]
        table.insert(1, "rule", table["node"].map(self.rules()))
        table.insert(2, "control", model.arms.labels[0])
        table.insert(3, "treated", model.arms.labels[1])
        if rows is None or times is None:
            return table.reset_index(drop=True)
        times = _within_follow_up(times, rows.rows.y.time.max())
        by_arm, leaf_of_row = model.arms.as_strata(rows), model.tree.apply(rows.values)
        risks = [
            pd.DataFrame(
                risk_differences(
                    by_arm.take(leaf_of_row == leaf), model.estimator.cause, times, level, factor
                )
            ).assign(node=leaf + 1)
            for leaf in model.tree.leaves
        ]
        return table.merge(pd.concat(risks), on="node")

    def predict(self, X: Any) -> Floats:
        """Predict the treatment's hazard ratio for each row, which is that of its leaf.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. A data frame needs only the columns that the tree splits on.

        Returns
        -------
        ndarray of shape (n_rows,)
            The hazard ratio of the treatment against the control. Under 1, the treatment helps.
        """
        return self.model_.relative_risk[self.model_.leaves_of(X)]

    def predict_risk(self, X: Any, times: Any, cause: Any = None, *, treatment: Any = None) -> Floats:  # type: ignore[override]
        """Predict the probability of having had the event by each time, from the curve of a row's leaf and arm.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for.
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. Past the end of follow-up, a curve keeps its last value.
        cause : label, optional
            The cause whose events are predicted. By default it is that of the fit.
        treatment : label, optional
            The arm under which to predict for all the rows. By default each row's own arm is read from `X`.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            The probability for each row at each time. Any strata are pooled.
        """
        model = self.model_
        if treatment is None:
            return super().predict_risk(X, times, cause)
        model.warn_of_fixed_values()
        return model.risk_under(X, times, model.meant_cause(cause), model.arms.number("treatment", treatment))

    def predict_benefit(self, X: Any, times: Any) -> Floats:
        """Predict how much the treatment lowers the risk by each time.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_predictors)
            The rows to predict for. A data frame needs only the columns that the tree splits on.
        times : float or array-like of shape (n_times,)
            The times to predict for, in any order. They may not be past the end of follow-up.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            The risk under the control less that under the treatment, in each row's leaf. It is NaN if the follow-up
            of an arm ended sooner there. `effects` has the limits.
        """
        model = self.model_
        times = _within_follow_up(times, model.last_time)
        model.warn_of_fixed_values()
        return np.where(
            times <= model.follow_up_of(X)[:, None], model.curve_columns(X, times)["benefit"], np.nan
        )


def _within_follow_up(times: Any, last_time: float) -> Floats:
    if ((checked := read_times(times)) > last_time).any():
        raise InputError(
            f"The time {checked.max():g} is past the end of follow-up, {last_time:g}. Check its unit."
        )
    return checked


def _refuse_seen_rows(rows: Dataset, kept: Training | None) -> None:
    if kept is None:
        message = (
            "This tree was saved without its rows, so it cannot tell whether some of these were among them. "
            "If so, these ordinary limits are too narrow."
        )
        warnings.warn(message, PysurvtreeWarning, stacklevel=3)
    elif n_seen := count_seen(*(row_hashes(one.rows.y.time, one.values) for one in (rows, kept.data))):
        raise InputError(
            f"About {n_seen:,} of these {len(rows):,} rows were in the fit, so ordinary limits would be too narrow. "
            "Give only new rows, or leave out data."
        )
