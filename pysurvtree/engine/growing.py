"""Growing trees on samples of one data set, and scoring them on other samples."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from pysurvtree.arrays import Codes, Flags, Floats, Indices
from pysurvtree.data.dataset import Dataset
from pysurvtree.engine.scope import Scope
from pysurvtree.engine.structure import Tree
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError
from pysurvtree.kernels.criteria.interface import Criterion
from pysurvtree.kernels.growing.grouping import Predictors
from pysurvtree.kernels.growing.grow import Draws, Workspace
from pysurvtree.kernels.growing.rescore import rescore
from pysurvtree.kernels.growing.search import Limits
from pysurvtree.kernels.nodes import LEAF
from pysurvtree.kernels.outcome import Covariates


@dataclass(frozen=True)
class SplitRule:
    """A criterion with its options set."""

    description: str
    build: Callable[..., Criterion]  # takes the outcome, the sample and any covariates
    within_clusters: bool = False
    min_expected_events: float = 0.0
    min_clusters: int = 1
    df: int = 1
    is_robust: bool = False  # the variance comes from the clusters' residuals
    allows_for_clusters: bool = False  # by a model, so that rows may be resampled where clusters are few
    caps_optimism: bool = False
    causes: tuple[int, ...] = ()  # whose incidence it compares
    covariates: Callable[[Dataset], Covariates] | None = None  # of the model in which splits are tested


@dataclass(frozen=True)
class Grower:
    """A data set with a rule and limits."""

    training: Training
    rule: SplitRule
    limits: Limits
    by_cluster: bool = True  # whether samples are drawn by cluster, not by row
    scope: Scope | None = None  # None for every value of every predictor
    draws: Draws = field(default_factory=Draws)
    halt: Flags = field(default_factory=lambda: np.zeros(1, np.bool_), init=False)

    @cached_property
    def predictors(self) -> Predictors:
        """As the search sees them."""
        return self.scope.narrow(self.training.predictors) if self.scope else self.training.predictors

    @property
    def features(self) -> Codes:
        """Their places among the data's predictors."""
        return np.array(self.scope.features if self.scope else range(len(self.predictors.nominal)), np.int32)

    def grow(self, rows: Indices, generator: np.random.Generator) -> Tree:
        nodes = self.workspace(rows).grow(rows, generator.bit_generator.random_raw(1))[0]
        return Tree(
            nodes._replace(feature=np.where(nodes.feature == LEAF, LEAF, self.features[nodes.feature]))
        )

    def workspace(self, rows: Indices) -> Workspace:
        """For this sample. The forest's criterion also serves any other that is no longer."""
        return Workspace(self.criterion(rows), self.predictors, len(rows), self.limits, self.draws)

    def criterion(self, rows: Indices) -> Criterion:
        outcome = self.training.outcome(self.by_cluster, self.rule.causes)
        return self.rule.build(outcome._replace(halt=self.halt), rows, *self._covariates)

    @cached_property
    def _covariates(self) -> list[Covariates]:
        return [self.rule.covariates(self.training.data)] if self.rule.covariates else []

    def rescore(self, tree: Tree, rows: Indices, values: Floats | None = None) -> Floats:
        """Each split's statistic on these rows; `values` stands in for their predictors."""
        return np.abs(self.signed_statistics(tree, rows, values))

    def signed_statistics(self, tree: Tree, rows: Indices, values: Floats | None = None) -> Floats:
        """`rescore`, negative where the left child fares better."""
        values = self.training.data.values if values is None else values
        return rescore(tree.nodes, self.criterion(rows), values, rows)


@dataclass(frozen=True)
class Growth:
    """What a fitted model remembers of its `Grower` when the rows are gone."""

    description: str
    limits: Limits
    n_rows: int
    by_cluster: bool
    reason: str  # for the criterion, if the data chose it

    @classmethod
    def of(cls, grower: Grower, reason: str = "") -> "Growth":
        return cls(grower.rule.description, grower.limits, len(grower.training), grower.by_cluster, reason)


def features_per_node(max_features: Any, n_features: int) -> int:
    """How many predictors a node tries."""
    if max_features is None:
        return n_features
    if max_features == "sqrt":
        return math.ceil(math.sqrt(n_features))
    if isinstance(max_features, Integral):
        if not isinstance(max_features, bool) and 1 <= int(max_features) <= n_features:
            return int(max_features)
    elif isinstance(max_features, Real) and 0 < float(max_features) <= 1:
        return max(1, int(float(max_features) * n_features))
    raise InputError(
        f"max_features must be None, 'sqrt', a share up to 1.0, or a whole number from 1 to the {n_features} "
        f"predictors, not {max_features!r}."
    )
