"""The survival tree for competing risks."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.incidence_array import labelled
from pysurvtree.data.surv import cause_number, cause_numbers
from pysurvtree.data.times import read_time
from pysurvtree.engine.growing import SplitRule
from pysurvtree.estimator.base import FromModel
from pysurvtree.estimator.model import Settings
from pysurvtree.metrics.by_cause import mean_concordance
from pysurvtree.nonparametric.incidence import CauseCurve
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.prognosis import Incidence, Prognosis
from pysurvtree.tree.split_rules import competing_rule


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedCompetingTree(FittedTree):
    name = "CompetingRisksTree"

    @staticmethod
    def method(criterion: str, chosen: Settings, data: Dataset) -> tuple[SplitRule, Prognosis]:
        y = data.rows.y
        y.require_clear_causes()
        causes, rho = cause_numbers(y.causes, chosen["cause"]), settings.number("rho", chosen["rho"])
        return competing_rule(criterion, chosen, causes, rho, data), Incidence(tuple(causes), rho)

    def meant_cause(self, cause: Any) -> Any:
        own = self.prognosis.causes
        return self.causes[own[0] - 1] if cause is None and len(own) == 1 else cause

    def incidence(self, X: Any, times: Any, strata: Any) -> Floats:
        return self.curves_at(X, times, strata, CauseCurve.at)

    def time_lost(self, X: Any, tau: float | None, strata: Any = None) -> Floats:
        horizon = self.last_time if tau is None else read_time("tau", tau)

        def area(curve: CauseCurve, end: Floats) -> Floats:
            return np.diff(curve.estimate, prepend=0.0) @ np.maximum(end - curve.time, 0)

        return self.curves_at(X, horizon, strata, area)

    def risk(self, X: Any, times: Any, cause: Any, strata: Any = None) -> Floats:
        return self.incidence(X, times, strata)[:, cause_number(self.schema.coding.causes, cause) - 1]

    def ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        return self.time_lost(X, tau)[:, cause_number(self.schema.coding.causes, cause) - 1]

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        incidence = self.incidence(X, times, None)
        return {f"incidence_{label(cause)}": incidence[:, place] for place, cause in enumerate(self.causes)}


class CompetingRisksTree(BaseTree[FittedCompetingTree]):
    """A tree that separates rows by their cumulative incidence of one cause, or of several.

    Parameters
    ----------
    criterion : "fine_gray", the likelihood ratio of Fine and Gray's model, or "gray", Gray's test.
    cause : a cause's label. With "gray", a list of them grows the composite-event tree.
    rho : for "gray"; a positive value stresses early differences.
    penalty : what each split must earn. None is 4 for one cause, and for several the 95% point of
        chi-square on that many degrees of freedom.

    The other parameters and the attributes are those of `ClusteredSurvivalTree`. Events are counted
    for the chosen causes. With clusters, each statistic is divided by its cut's design effect.
    """

    _model_type = FittedCompetingTree
    causes_ = FromModel[list[Any]]()

    def __init__(
        self,
        criterion: str = "fine_gray",
        *,
        cause: Any = None,
        rho: float = 0.0,
        selection: str = "bootstrap",
        n_resamples: int | None = None,
        resample: str = "auto",
        optimism: str = "size",
        reversed_splits: str = "count",
        pruning: str = "split_complexity",
        penalty: float | str | None = None,
        max_features: int | float | str | None = None,
        max_depth: int | None = 10,
        min_samples_split: int = 20,
        min_samples_leaf: int = 7,
        min_events: int = 3,
        min_expected_events: float | None = None,
        min_clusters: int | None = None,
        n_cuts: int | None = None,
        unknown_levels: str = "error",
        n_jobs: int | None = -1,
        progress: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict_cif(self, X: Any, times: Any, strata: Any = None) -> Floats:
        """Rows x causes x times: the Aalen-Johansen curves of each row's leaf, in the row's stratum."""
        return labelled(self.model_.incidence(X, times, strata), self.causes_)

    def predict_mortality(self, X: Any, tau: float | None = None, strata: Any = None) -> Floats:
        """Rows x causes of time lost: the incidence integrated to `tau`, by default the last observed time."""
        return self.model_.time_lost(X, tau, strata)

    def score(self, X: Any, y: Any, sample_weight: Any = None, strata: Any = None) -> float:
        """Wolbers' concordance of the time lost while enough rows remain, averaged over the tree's causes."""
        risks_by, causes = partial(self.predict_mortality, X, strata=strata), tuple(self.causes_)
        is_chosen = np.isin(np.arange(1, len(causes) + 1), self.model_.prognosis.causes)
        return mean_concordance(
            self.model_.schema.outcome(X, y, sample_weight),
            risks_by,
            causes,
            is_chosen.astype(float),
            sample_weight,
        )
