"""The treatment's effect in each node of a tree, and how far its limits must widen for the search."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Flags, Floats, Indices, Integers
from pysurvtree.data import resampling
from pysurvtree.data.columns import label, match_levels
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.observations import Observations
from pysurvtree.engine.growing import Grower
from pysurvtree.engine.hazard_ratios import LogRatios, log_ratios
from pysurvtree.engine.roles import Roles, require_complete
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError, listing
from pysurvtree.estimator.model import Settings
from pysurvtree.nonparametric.cluster_variance import critical_value, few_clusters
from pysurvtree.nonparametric.influence import incidence_influence
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.risks import first_event_curve, risk_and_error
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.pruning import PruningPath, pruning_path
from pysurvtree.tree.selection import learning_samples

N_RESAMPLES = 30
# In the alphabet "active" and "drug" come before these, and every benefit would get the wrong sign.
_NAMES_OF_CONTROLS = (
    *("placebo", "control", "sham", "none", "untreated", "no treatment", "obs", "observation"),
    *("standard", "standard care", "usual care"),
)


class Arms(NamedTuple):
    """The control, and then the treatment."""

    feature: int
    values: tuple[float, ...]  # as they are encoded
    labels: tuple[str, ...]

    @classmethod
    def of(cls, data: Dataset, chosen: Settings) -> Self:
        name = chosen["treatment"]
        if name is not None and (data.schema.formula or not isinstance(name, str)):
            raise InputError(
                "The setting treatment is the name of a column of X, and is only for fit. "
                "In a formula, write treatment(arm)."
            )
        feature = Roles.of(data.schema, name).treatment
        if feature is None:
            raise InputError(
                'Name the treatment: in a formula as in "Surv(time, status) ~ treatment(arm) + age", '
                'or for fit as in TreatmentTree(treatment="arm").'
            )
        require_complete(data, (feature,), "The treatment cannot have")
        predictor, values = (
            data.schema.encoding.predictors[feature],
            np.unique(data.values[:, feature]).tolist(),
        )
        labels = [predictor.levels[int(value)] if predictor.levels else label(value) for value in values]
        if len(values) != 2:
            raise InputError(
                f"The treatment {predictor.name!r} must have two arms, but these rows have {listing(labels)}. "
                f"{'Keep the rows of two arms, or merge some.' * (len(values) > 2)}".strip()
            )
        if data.rows.histories and data.rows.histories.predictors_change(data.values[:, [feature]]):
            raise InputError(
                f"The treatment {predictor.name!r} changes within subjects. Use the arm that was assigned."
            )
        arms = cls(feature, tuple(values), tuple(labels))
        is_control = [arm.strip().lower() in _NAMES_OF_CONTROLS for arm in labels]
        is_reversed = (
            is_control == [False, True]
            if chosen["control"] is None
            else arms.number("control", chosen["control"])
        )
        return cls(feature, arms.values[::-1], arms.labels[::-1]) if is_reversed else arms

    def number(self, argument: str, arm: object) -> int:
        codes, _ = match_levels(pd.Series([arm], dtype=object), list(self.labels))
        if codes[0] < 0:
            raise InputError(f"{argument} must be one of the arms {listing(self.labels)}, not {arm!r}.")
        return int(codes[0])

    def treated(self, values: Floats) -> Flags:
        column = values[:, self.feature]
        is_treated, is_control = (np.isclose(column, value, rtol=1e-6, atol=0) for value in self.values[::-1])
        if not (is_treated | is_control).all():
            raise InputError(
                f"The treatment is missing, or is not one of {listing(self.labels)}, in "
                f"{(~is_treated & ~is_control).sum():,} rows. Recode or leave out those rows, "
                "or for predict_risk name an arm with treatment=."
            )
        return np.asarray(is_treated)

    def as_strata(self, data: Dataset) -> Observations:
        """So that each arm gets a curve. Any real strata are pooled."""
        return replace(
            data.rows.pooled(), stratum=self.treated(data.values).astype(np.int32), strata=self.labels
        )


class Estimator(NamedTuple):
    """Of the treatment's log hazard ratio in some rows."""

    arms: Arms
    cause: int
    ties: str
    within_clusters: bool

    def __call__(self, data: Dataset) -> Floats:
        """The coefficient, its error and its degrees of freedom."""
        rows = data.rows
        if not len(rows):
            return np.full(3, np.nan)
        if self.within_clusters:
            stratum = np.unique(np.column_stack([rows.stratum, rows.cluster]), axis=0, return_inverse=True)[1]
            data = replace(
                data, rows=replace(rows, stratum=stratum.ravel().astype(np.int32), is_clustered=False)
            )
        column = self.arms.treated(data.values)[:, None].astype(float)
        return np.ravel(log_ratios(data, column, self.cause, of_incidence=False, ties=self.ties))

    def of_nodes(self, tree: Tree, data: Dataset) -> Floats:
        """3 x nodes."""
        return np.transpose([self(data.take(rows)) for rows in node_rows(tree, data.values)])


def node_rows(tree: Tree, values: Floats) -> Iterator[Integers]:
    leaf = tree.apply(values)
    return (np.flatnonzero((node <= leaf) & (leaf < end)) for node, end in enumerate(tree.branch_end))


def widening(model: FittedTree, grower: Grower, estimate: Estimator) -> float:
    """The factor by which the errors of leaves that were searched for exceed their standard errors.

    Each bootstrap tree is pruned to this tree's size. The data are the truth of its sample, so the error of a leaf's
    effect is the difference between the two. The factor is the root mean square of these, in standard errors.
    """
    data, learning, errors = grower.training.data, model.candidates.learning_rows, []
    is_learning = np.isin(np.arange(len(data)), learning)
    for path, sample in _bootstrap_trees(model, grower) if model.n_leaves > 1 else ():
        tree = path.tree.keeping(
            np.isin(np.arange(len(path.tree)), path.splits_by_strength()[: model.n_leaves - 1])
        )
        counts, leaf_of_row = np.bincount(sample, minlength=len(data)), tree.apply(data.values)
        drawn = replace(data, rows=replace(data.rows, weight=data.rows.weight * counts, is_weighted=True))
        for leaf in tree.leaves:
            truth, error, _ = estimate(data.take((leaf_of_row == leaf) & is_learning))
            errors.append((estimate(drawn.take((leaf_of_row == leaf) & (counts > 0)))[0] - truth) / error)
    known = [error for error in errors if np.isfinite(error)]
    return max(float(np.sqrt(np.mean(np.square(known)))), 1.0) if known else np.nan if errors else 1.0


def _bootstrap_trees(model: FittedTree, grower: Grower) -> list[tuple[PruningPath, Indices]]:
    """Those that chose the size, if they are enough, and else new ones."""
    candidates, seeds = model.candidates, resampling.seed_sequence(model.seed)
    if candidates.selection.method == "bootstrap" and len(candidates.resampled) >= N_RESAMPLES:
        return list(
            zip(candidates.resampled, learning_samples(grower, candidates.selection, seeds), strict=True)
        )
    learning = candidates.learning_rows
    units = np.unique(grower.training.units(grower.by_cluster)[learning], return_inverse=True)[1].astype(
        np.int32
    )
    task = partial(_bootstrap_tree, grower, learning, units, candidates.path.method)
    return list(model.workers.map(task, seeds.spawn(1 + N_RESAMPLES)[1:], "Bootstrap", grower.halt))


def _bootstrap_tree(
    grower: Grower, learning: Indices, units: Codes, pruning: str, seed: np.random.SeedSequence
) -> tuple[PruningPath, Indices]:
    generator = np.random.default_rng(seed)
    sample = learning[resampling.bootstrap_sample(units, generator)]
    return pruning_path(grower.grow(sample, generator), pruning), sample


def widened(effects: Floats, factor: float) -> LogRatios:
    """The root was not searched for."""
    coef, error, df = effects
    return LogRatios(coef, error * np.append(1.0, np.full(len(coef) - 1, factor)), df)


def risk_differences(
    by_arm: Observations, cause: int, times: Floats, level: float, factor: float
) -> dict[str, Floats]:
    """Both arms' risks in one leaf, and the benefit, whose error allows for clusters that span the arms."""
    first = by_arm.until_first_event()
    treated, rows = first.stratum == 1, first.pooled()
    risks, errors = np.full((2, 2, len(times)), np.nan)
    for arm in np.unique(first.stratum):
        risks[arm] = risk_and_error(first_event_curve(rows.take(treated == arm)), cause, times)[0]
    table, of_cause = RiskTable(rows), np.equal(rows.y.status, cause)
    scale = rows.weight if rows.needs_robust_errors else np.sqrt(rows.weight)
    for index, time in enumerate(times if len(rows) else ()):
        control, other = (
            incidence_influence(table, rows.weight * own, of_cause, 1.0 * (table.time <= time))[1] * own
            for own in (~treated, treated)
        )
        errors[0, index] = np.linalg.norm(np.bincount(rows.cluster, scale * (control - other)))
    benefit = risks[0] - risks[1]
    margin = (
        factor
        * critical_value(level, few_clusters(rows) if len(rows) else 0)
        * np.where(errors[0] > 0, errors[0], np.nan)
    )
    limits = {
        "benefit_lower": np.maximum(benefit - margin, -1),
        "benefit_upper": np.minimum(benefit + margin, 1),
    }
    return {"time": times, "risk_control": risks[0], "risk_treated": risks[1], "benefit": benefit, **limits}
