"""The survival tree for clustered failure times."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.paths import Paths
from pysurvtree.data.surv import cause_number
from pysurvtree.engine.growing import SplitRule
from pysurvtree.errors import InputError
from pysurvtree.estimator.model import Settings
from pysurvtree.metrics.harrell import harrell_concordance
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.prognosis import Prognosis, SingleEvent
from pysurvtree.tree.split_rules import choose_criterion, clustered_rule


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedClusteredTree(FittedTree):
    name = "ClusteredSurvivalTree"

    @staticmethod
    def choose_criterion(given: str, data: Dataset) -> tuple[str, str]:
        return choose_criterion(given, data)

    @staticmethod
    def method(criterion: str, chosen: Settings, data: Dataset) -> tuple[SplitRule, Prognosis]:
        data.rows.y.require_one_event_type()
        if data.rows.y.entry is None:
            settings.refuse_unused("min_at_risk", chosen["min_at_risk"], 10, "without entry times")
        rule = clustered_rule(criterion, chosen, data)
        return rule, SingleEvent(
            chosen["ties"] == "efron", settings.whole_number("min_at_risk", chosen["min_at_risk"], 0)
        )

    def survival(self, X: Any, times: Any, strata: Any) -> Floats:
        return self.curves_at(X, times, strata, SurvivalCurve.at)

    def mean_events(self, X: Any, times: Any, strata: Any) -> Floats:
        if not self.mean_curves:
            raise InputError(
                "No subject has an event after its first in the rows of the fit. Use predict_survival."
            )
        return self.curves_at(X, times, strata, lambda curve, at: curve.at(at)[0], self.mean_curves)

    def risk(self, X: Any, times: Any, cause: Any, strata: Any = None) -> Floats:
        cause_number(self.schema.coding.causes, cause)
        return 1 - self.survival(X, times, strata)

    def ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        return self.relative_risk[self.leaves_of(X)]

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        leaves = self.leaves_of(X)

        def steps(curve: SurvivalCurve, grid: Floats) -> Floats:
            # Once the curve is at zero, whoever arrives in the leaf later has no better chance.
            survival = curve.at(grid)
            logs = np.log(np.maximum(survival, np.finfo(float).tiny))
            return np.where(survival > 0, -np.diff(logs, prepend=0.0), -logs)[None]

        def hazards(rows: Integers, grid: Floats) -> Floats:
            return self._of_leaves(leaves[rows], stratum[rows], grid, steps, self.curves)

        return paths.predict(times, hazards, (True,), np.empty(0), lambda hazard: np.exp(-hazard))

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        means = {"mean_events": self.mean_events(X, times, None)} if self.mean_curves else {}
        return {"survival": self.survival(X, times, None)} | means


class ClusteredSurvivalTree(BaseTree[FittedClusteredTree]):
    """A survival tree whose splits allow for correlation between the rows of a cluster.

    Parameters
    ----------
    criterion : "auto" is "robust_logrank", or with under 50 effective clusters "frailty_score". The others are
        "robust_wald", "exp_frailty", "gamma_frailty", "logrank" and "stratified_logrank".
    ties : "efron" or "breslow", for the robust criteria, `frailty_score` and `gamma_frailty`.
    information : "reduced" or "full". The second also projects the frailty's variance out of the
        information of `exp_frailty`, as MST does, and is unstable in small nodes.
    selection : "bootstrap", "test_sample", "cross_validation" or "none", which keeps the large tree.
    n_resamples : bootstrap samples (30), or repeats of 3-fold cross-validation (10).
    resample : draw by "cluster" or by "row". "auto" is by cluster, unless there are under 10 effective ones.
    optimism : match bootstrap trees to a candidate by "size" or by the penalty "alpha".
    reversed_splits : on held-out rows, a split whose effect has the other sign earns its statistic
        ("count"), as published, or nothing ("zero").
    pruning : "split_complexity" or "segal".
    penalty : what each split must earn: a number, or "log_n".
    max_features : predictors tried at a node: None for all, "sqrt", a number or a share.
    max_depth, min_samples_split, min_events : limits on a node that splits.
    min_samples_leaf, min_expected_events, min_clusters : limits on each child. None takes the
        criterion's default.
    min_at_risk : with entry times, a leaf with fewer rows at risk borrows hazard from its ancestors. With 0, its
        curve is the plain Kaplan-Meier estimate.
    n_cuts : an approximation for large data: try only this many evenly spaced cuts of a predictor.
    shortlist : an approximation for the Wald criteria: fit the model only at this many cuts of a
        predictor, the best by the robust score test.
    unknown_levels : a level that the fit did not see is an "error", or is treated as "missing".
    n_jobs : threads; -1 for all cores. It never changes a result.
    progress : show a progress bar; None shows it on a terminal.
    random_state : the seed of the resampling.

    Attributes
    ----------
    criterion_ : the criterion that was used.
    nodes_ : a data frame of the nodes in preorder.
    n_leaves_ : the size of the chosen tree.
    pruning_path_ : a data frame of the subtrees, from the largest to the root.
    kink_ : the size at the kink of `plot_pruning`.
    """

    _model_type = FittedClusteredTree

    def __init__(
        self,
        criterion: str = "auto",
        *,
        ties: str = "efron",
        information: str = "reduced",
        selection: str = "bootstrap",
        n_resamples: int | None = None,
        resample: str = "auto",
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
        min_at_risk: int = 10,
        n_cuts: int | None = None,
        shortlist: int | None = None,
        unknown_levels: str = "error",
        n_jobs: int | None = -1,
        progress: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict_survival(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Rows x times: the curve of each row's leaf, in the row's stratum. If events recur, it is for the first."""
        self.model_.warn_of_fixed_values()
        return self.model_.survival(X, times, strata)

    def predict_mean_events(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Rows x times: the mean number of recurrent events in each row's leaf, as `mean_cumulative` estimates it."""
        self.model_.warn_of_fixed_values()
        return self.model_.mean_events(X, times, strata)

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Harrell's concordance of `predict`, within strata."""
        risk = self.predict(X)
        stratum = self.model_.schema.stratum_numbers(X, strata, len(risk))
        return harrell_concordance(
            self.model_.schema.outcome(X, y, sample_weight), risk, strata=stratum, weights=sample_weight
        )
