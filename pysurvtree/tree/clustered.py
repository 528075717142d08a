"""The survival tree for clustered failure times."""

from typing import Any

from pysurvtree.arrays import Floats
from pysurvtree.data.dataset import Dataset
from pysurvtree.metrics.harrell import harrell_concordance
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.criteria import SplitRule, clustered_rule
from pysurvtree.tree.prognosis import Prognosis, SingleEvent


class ClusteredSurvivalTree(BaseTree):
    """A survival tree whose splits allow for correlation between the rows of a cluster.

    Parameters
    ----------
    criterion : "robust_logrank", "robust_wald", "exp_frailty", "gamma_frailty", "logrank" or "stratified_logrank"
    ties : "efron" or "breslow", for the robust criteria and `gamma_frailty`.
    information : "reduced" or "full". The second also projects the frailty's variance out of the
        information of `exp_frailty`, as MST does, and is unstable in small nodes.
    selection : "bootstrap", "test_sample", "cross_validation" or "none", which keeps the large tree.
    n_resamples : bootstrap samples (30), or repeats of 3-fold cross-validation (10).
    resample : draw by "cluster" or by "row".
    optimism : match bootstrap trees to a candidate by "size" or by the penalty "alpha".
    reversed_splits : on held-out rows, a split whose effect has the other sign earns its statistic
        ("count"), as published, or nothing ("zero").
    pruning : "split_complexity" or "segal".
    penalty : what each split must earn: a number, or "log_n".
    max_features : predictors tried at a node: None for all, "sqrt", a number or a share.
    max_depth, min_samples_split, min_events : limits on a node that splits.
    min_samples_leaf, min_expected_events, min_clusters : limits on each child. None takes the
        criterion's default.
    n_cuts : an approximation for large data: try only this many evenly spaced cuts of a predictor.
    shortlist : an approximation for the Wald criteria: fit the model only at this many cuts of a
        predictor, the best by the robust score test.
    unknown_levels : a level that the fit did not see is an "error", or is treated as "missing".
    n_jobs : threads; -1 for all cores. It never changes a result.
    progress : show a progress bar; None shows it on a terminal.
    random_state : the seed of the resampling.

    Attributes
    ----------
    nodes_ : a data frame of the nodes in preorder.
    n_leaves_ : the size of the chosen tree.
    pruning_path_ : a data frame of the subtrees, from the largest to the root.
    kink_ : the size at the kink of `plot_pruning`.
    """

    ties: str
    information: str
    shortlist: int | None

    def __init__(
        self,
        criterion: str = "robust_logrank",
        *,
        ties: str = "efron",
        information: str = "reduced",
        selection: str = "bootstrap",
        n_resamples: int | None = None,
        resample: str = "cluster",
        optimism: str = "size",
        reversed_splits: str = "count",
        pruning: str = "split_complexity",
        penalty: float | str = 4,
        max_features: int | float | str | None = None,
        max_depth: int | None = 10,
        min_samples_split: int = 20,
        min_samples_leaf: int = 7,
        min_events: int = 3,
        min_expected_events: float | None = None,
        min_clusters: int | None = None,
        n_cuts: int | None = None,
        shortlist: int | None = None,
        unknown_levels: str = "error",
        n_jobs: int | None = -1,
        progress: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _method(self, data: Dataset) -> tuple[SplitRule, Prognosis]:
        data.rows.y.require_one_event_type()
        rule = clustered_rule(self.criterion, self.ties, self.information, self.shortlist, data)
        return rule, SingleEvent(self.ties == "efron")

    def predict_survival(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Rows x times: the Kaplan-Meier curve of each row's leaf, in the row's stratum."""
        return self._predict_curves(X, times, strata, SurvivalCurve.at)

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Harrell's concordance of `predict`, within strata."""
        risk = self.predict(X)
        stratum = self.schema_.stratum_numbers(X, strata, len(risk))
        return harrell_concordance(y, risk, strata=stratum, weights=sample_weight)
