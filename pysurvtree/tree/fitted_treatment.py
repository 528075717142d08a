"""A fitted treatment tree, and its criterion."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.observations import Observations
from pysurvtree.data.paths import Paths
from pysurvtree.data.surv import cause_number
from pysurvtree.data.times import read_times
from pysurvtree.engine.borrowing import MIN_AT_RISK
from pysurvtree.engine.growing import SplitRule
from pysurvtree.engine.structure import Tree
from pysurvtree.engine.training import Training
from pysurvtree.errors import FitError, InputError
from pysurvtree.estimator.model import Settings
from pysurvtree.kernels.outcome import Covariates
from pysurvtree.nonparametric.cause_curve import CauseCurve
from pysurvtree.nonparametric.effective_clusters import ENOUGH_FOR_A_TREE, effective_clusters
from pysurvtree.nonparametric.risks import known_until
from pysurvtree.tree.criteria import TREATMENT_CRITERIA, Criterion
from pysurvtree.tree.fitted import FittedTree, leaf_curves, node_counts
from pysurvtree.tree.prognosis import Curve, Incidence, Prognosis, SingleEvent
from pysurvtree.tree.split_rules import TWO_LEVELS, covariates_of, events_share_clusters, rule_from
from pysurvtree.tree.treatment_effects import Arms, Estimator, node_rows, widened, widening


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedTreatmentTree(FittedTree):
    """Its curves are by leaf and then by arm, and its `relative_risk` is the treatment's hazard ratio."""

    name = "TreatmentTree"
    is_prognostic = False

    arms: Arms
    arm_counts: Integers  # nodes x arms x their rows and events
    effects: Floats  # 3 x nodes: the log hazard ratio, its standard error and its degrees of freedom
    widening: float  # of the limits, for the search

    @staticmethod
    def choose_criterion(chosen: Settings, data: Dataset) -> tuple[str, str]:
        rows, treated = data.rows, Arms.of(data, chosen).treated(data.values)
        if settings.one_of("criterion", chosen["criterion"], ("auto", *TREATMENT_CRITERIA)) != "auto":
            return chosen["criterion"], ""
        if rows.has_sampling_weights:
            return "robust_interaction", "the weights are sampling weights"
        if not events_share_clusters(rows):
            return "interaction", "no cluster can have several events" if rows.is_clustered else ""
        if (n_clusters := effective_clusters(rows)) >= ENOUGH_FOR_A_TREE:
            return (
                "robust_interaction",
                f"{n_clusters:,.0f} effective clusters are enough for a robust variance",
            )
        within: Floats = treated - pd.Series(treated).groupby(rows.cluster).transform("mean").to_numpy()
        if np.var(within) > np.var(treated) / 2:
            return (
                "stratified_interaction",
                f"there are only {n_clusters:.3g} effective clusters, and they hold both arms",
            )
        return "robust_interaction", "the treatment was given to whole clusters"

    @staticmethod
    def facts_of(criterion: str, prognosis: Prognosis, schema: Schema) -> Criterion:
        return TREATMENT_CRITERIA[criterion]

    @staticmethod
    def method(criterion: str, chosen: Settings, data: Dataset) -> tuple[SplitRule, Prognosis]:
        rows, facts, arms = data.rows, TREATMENT_CRITERIA[criterion], Arms.of(data, chosen)
        cause, competes = rows.y.cause_number(chosen["cause"]), len(rows.y.causes) > 1
        efron = settings.one_of("ties", chosen["ties"], ("efron", "breslow")) == "efron"
        if facts.within_clusters and not rows.is_clustered:
            raise InputError(
                f"criterion={criterion!r} needs clusters. Add cluster(id) to the formula, or pass cluster=."
            )
        if facts.within_clusters and rows.recurs_within_clusters:
            raise InputError(TWO_LEVELS)
        if competes and rows.has_recurrences:
            raise InputError(
                "With recurrent events, TreatmentTree takes one kind, as in Surv(start, stop, status == 1)."
            )
        rule = rule_from(criterion, facts, chosen, data, efron=efron, is_robust=facts.is_robust, cause=cause)
        about = f", for the hazard of cause {label(rows.y.causes[cause - 1])}" * competes
        rule = replace(
            rule,
            description=rule.description + about,
            covariates=partial(_covariates, arms),
            causes=(cause,) * competes,
        )
        return rule, Incidence((cause,), 0.0) if competes else SingleEvent(efron, MIN_AT_RISK)

    @classmethod
    def describe(
        cls, tree: Tree, learning: Dataset, prognosis: Prognosis, criterion: str, chosen: Settings
    ) -> dict[str, Any]:
        arms = Arms.of(learning, chosen)
        effects = _estimator(arms, prognosis, criterion, chosen).of_nodes(tree, learning)
        if np.isnan(effects[0, 0]):
            raise FitError(
                "The treatment's effect cannot be estimated. Each arm needs events, the arms must be compared within "
                "some stratum, and no adjusted predictor may foretell the arm or have a category without events."
            )
        return node_counts(tree, learning, prognosis) | {
            "relative_risk": np.exp(effects[0]),
            **leaf_curves(tree, learning.values, arms.as_strata(learning), prognosis),
            "arms": arms,
            "arm_counts": arm_counts(tree, learning, arms, prognosis),
            "effects": effects,
            "widening": np.nan,
        }

    def completed(self, training: Training) -> Self:
        return replace(self, widening=widening(self, self.grower(training), self.estimator))

    @property
    def estimator(self) -> Estimator:
        return _estimator(self.arms, self.prognosis, self.criterion, self.settings)

    @property
    def curve_names(self) -> tuple[str, ...]:
        return self.arms.labels

    def curve_rows(self, data: Dataset, pools_strata: bool) -> Observations:
        return self.arms.as_strata(data)

    def require_known_arms(self, data: Any) -> None:
        """Before the rows are read, which would take a third arm for an unknown level of a predictor."""
        X = data.get("X") if isinstance(data, Mapping) else data
        self.arms.treated(self.schema.values(X, unknown_as_missing=True))

    def effect_table(
        self, effects: Floats, counts: Integers, factor: float, level: float = 0.95
    ) -> pd.DataFrame:
        """For all the nodes."""
        lower, upper = widened(effects, factor).limits(level)
        sizes = {
            f"{what}_{arm}": counts[:, place, kind]
            for kind, what in enumerate(("n", "events"))
            for place, arm in enumerate(("control", "treated"))
        }
        ratios = {"hazard_ratio": np.exp(effects[0]), "lower": lower, "upper": upper, "std_error": effects[1]}
        return pd.DataFrame({"node": np.arange(1, len(lower) + 1), **sizes, **ratios})

    @cached_property
    def node_effects(self) -> pd.DataFrame:
        return self.effect_table(self.effects, self.arm_counts, self.widening)

    @cached_property
    def nodes(self) -> pd.DataFrame:
        return super().nodes.rename(columns={"risk": "hazard_ratio"})

    def meant_cause(self, cause: Any) -> Any:
        own = self.prognosis.causes
        return self.causes[own[0] - 1] if cause is None and own else cause

    def risk_under(self, X: Any, times: Any, cause: Any, arm: Codes | int) -> Floats:
        leaves, number = self.leaves_of(X), cause_number(self.schema.coding.causes, cause)

        def value(curve: Curve, at: Floats) -> Floats:
            return curve.at(at)[number - 1] if isinstance(curve, CauseCurve) else 1 - curve.at(at)

        return self._of_leaves(
            leaves, np.full(len(leaves), arm, np.int32), read_times(times), value, self.curves
        )

    def risk(self, X: Any, times: Any, cause: Any, strata: Any = None) -> Floats:
        """Under each row's own arm."""
        return self.risk_under(X, times, cause, self.arms.treated(self.values(X)).astype(np.int32))

    def ranking(self, X: Any, tau: float | None, cause: Any) -> Floats:
        return self.risk(X, self.last_time if tau is None else tau, cause)[:, 0]

    def along(self, paths: Paths, X: Any, times: Floats, stratum: Codes) -> pd.DataFrame:
        raise InputError("A TreatmentTree predicts no paths. Use predict_risk or predict_benefit.")

    def row_columns(self, X: Any) -> dict[str, Any]:
        table = self.node_effects.iloc[self.leaves_of(X)]
        effects = {name: table[name].to_numpy() for name in ("node", "hazard_ratio", "lower", "upper")}
        return effects | dict(zip(("control", "treated"), self.arms.labels, strict=True))

    def curve_columns(self, X: Any, times: Any) -> dict[str, Floats]:
        control, treated = (self.risk_under(X, times, self.meant_cause(None), arm) for arm in range(2))
        return {"risk_control": control, "risk_treated": treated, "benefit": control - treated}

    def follow_up_of(self, X: Any) -> Floats:
        ends = {
            leaf: min(self.last_time, *map(known_until, own.values())) for leaf, own in self.curves.items()
        }
        return np.array([ends[leaf] for leaf in self.leaves_of(X)])


def arm_counts(tree: Tree, data: Dataset, arms: Arms, prognosis: Prognosis) -> Integers:
    arm, is_event = arms.treated(data.values), prognosis.is_event(data.rows)
    return np.array(
        [
            [[np.sum(arm[rows] == one), np.sum(is_event[rows] & (arm[rows] == one))] for one in range(2)]
            for rows in node_rows(tree, data.values)
        ],
        np.int64,
    )


def _covariates(arms: Arms, data: Dataset) -> Covariates:
    return covariates_of(data, arms.treated(data.values))


def _estimator(arms: Arms, prognosis: Prognosis, criterion: str, chosen: Settings) -> Estimator:
    return Estimator(
        arms, (*prognosis.causes, 1)[0], chosen["ties"], TREATMENT_CRITERIA[criterion].within_clusters
    )
