"""randomForestSRC's `impute`.

With an outcome the trees are our survival trees. Without one they predict the columns themselves, which is
regression, and are scikit-learn's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.formula.model import Formula, require_frame
from pysurvtree.data.formula.syntax import Symbol, deparse
from pysurvtree.data.predictors import Encoding, Predictor, column_named
from pysurvtree.errors import InputError
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.forest.neighbours import imputed, imputed_by_forest, leaves_of, with_values
from pysurvtree.r.named.conventions import as_seed, refuse_others
from pysurvtree.r.named.forests.growing import GROWING, HARMLESS, Study, grow, rounded, take_growing

_REGRESSION_NODE_SIZE, _SWEEP_TREES = 5, 500
_MOST_FORESTS = 10  # in a round, unless the user sets their number


def imputed_by_outcome(forest: CompetingRisksForest, values: Floats, so_far: Floats | None = None) -> Floats:
    """`so_far` has the values of an earlier round."""
    model, weights = forest.model_, np.ones(len(values))
    if so_far is not None and so_far is not values:
        return imputed(values, model.schema.encoding.predictors, leaves_of(model.ensemble, so_far).T)
    generator = np.random.default_rng(model.seeds(None))
    return imputed_by_forest(model.ensemble, values, model.schema.encoding.predictors, weights, generator)


@dataclass(frozen=True)
class _Regressions:
    """Imputes columns from the leaves of forests that predict them."""

    values: Floats
    predictors: Sequence[Predictor]
    generator: np.random.Generator
    is_random: bool
    n_jobs: int

    @property
    def incomplete(self) -> Integers:
        """The columns that can be imputed, those with the fewest gaps first."""
        gaps = np.isnan(self.values).sum(axis=0)
        order = np.argsort(gaps, kind="stable")
        return np.asarray(order[(gaps[order] > 0) & (gaps[order] < len(self.values))])

    def _numbers(self, filled: Floats, columns: Integers) -> Floats:
        """Each with a variance of 1, which a factor's indicators share."""
        parts = []
        for column in columns.tolist():
            x = np.nan_to_num(filled[:, column, None])
            x = (x == np.unique(x)).astype(float) if self.predictors[column].is_nominal else x
            parts.append((x - x.mean(axis=0)) / (np.sqrt(x.var(axis=0).sum()) or 1.0))
        return np.hstack(parts)

    def step(self, filled: Floats, targets: Integers, n_trees: int, nodesize: int) -> Floats:
        """Impute the targets anew from the other columns."""
        everyone = np.arange(len(self.predictors))
        others = np.setdiff1d(everyone, targets)
        X, y = (
            self._numbers(filled, others if len(others) else everyone),
            self._numbers(filled, targets),
        )
        known = ~np.isnan(self.values[:, targets]).all(axis=1)
        forest = (ExtraTreesRegressor if self.is_random else RandomForestRegressor)(
            n_trees,
            min_samples_split=2 * nodesize,
            max_features=1 if self.is_random else 1 / 3,
            n_jobs=self.n_jobs,
            random_state=int(self.generator.integers(2**31)),
        ).fit(X[known], y[known, 0] if y.shape[1] == 1 else y[known])
        result, predictors = filled.copy(), [self.predictors[target] for target in targets.tolist()]
        result[:, targets] = imputed(self.values[:, targets], predictors, forest.apply(X).T)
        return result

    def miss_forest(self, share: float, max_iter: int, eps: float, n_trees: int, nodesize: int) -> Floats:
        """Stekhoven and Bühlmann's: impute groups of columns in turn, until the changes stop shrinking."""
        size = round(share) if share >= 1 else max(round(share * len(self.predictors)), 1)
        filled, last_change = imputed(self.values, self.predictors, ()), np.inf
        for _ in range(max_iter):
            before, columns = (
                filled,
                self.incomplete if size == 1 else self.generator.permutation(self.incomplete),
            )
            for targets in np.array_split(columns, math.ceil(len(columns) / size)):
                filled = self.step(filled, targets, n_trees, nodesize)
            both = self._numbers(np.vstack([before, filled]), columns)
            change = math.sqrt(
                np.sum(np.subtract(*np.split(both, 2)) ** 2) / np.isnan(self.values[:, columns]).sum()
            )
            if change > last_change - eps:
                return before if change > last_change else filled
            last_change = change
        return filled

    def sweep(self, filled: Floats) -> Floats:
        for target in self.incomplete:
            filled = self.step(filled, np.array([target]), _SWEEP_TREES, _REGRESSION_NODE_SIZE)
        return filled


def _plain_columns(formula: Formula, data: pd.DataFrame) -> list[str]:
    for variable in formula.variables:
        if not isinstance(variable, Symbol):
            raise InputError(
                f"impute fills in columns, and {deparse(variable)} is none. Name the column itself."
            )
    return [str(column_named(data, name).name) for name in formula.predictors(data).columns]


def impute(
    data: pd.DataFrame,
    formula: str | None = None,
    ntree: int = 100,
    nodesize: int = 1,
    nimpute: int = 2,
    mf_q: float | None = None,
    max_iter: int = 10,
    eps: float = 0.01,
    full_sweep: bool = False,
    **others: Any,
) -> pd.DataFrame:
    """The columns that had gaps, with those filled in."""
    data, n_rounds = require_frame(data), settings.whole_number("nimpute", nimpute, 1)
    n_trees, nodesize = settings.whole_number("ntree", ntree, 1), rounded("nodesize", nodesize)
    study = None if formula is None or mf_q is not None else Study.read(formula, data, "na.impute")
    growing: dict[str, Any] = (
        take_growing(others)
        if study
        else {name: others.pop(name) for name in ("splitrule", "seed", "n_jobs") if name in others}
    )
    refuse_others("impute", others, [*impute.__annotations__, *GROWING], HARMLESS, fast=False, nsplit=10)
    frame = data[_plain_columns(study.formula, data)] if study else data
    encoding = study.data.schema.encoding if study else Encoding.learn(frame)
    filled = values = encoding.encode(frame)
    if not study and "splitrule" in growing:
        settings.one_of("splitrule", growing["splitrule"], ("random",))
    generator, is_random = (
        np.random.default_rng(as_seed(growing.get("seed"))),
        growing.get("splitrule") == "random",
    )
    regressions = _Regressions(values, encoding.predictors, generator, is_random, growing.get("n_jobs", -1))
    if not len(regressions.incomplete):
        return frame.iloc[:, :0]
    if study:
        for _ in range(n_rounds):
            filled = imputed_by_outcome(
                grow(study.with_values(filled[study.kept]), n_trees, nodesize=nodesize, **growing),
                values,
                filled,
            )
    elif mf_q is None:
        at_a_time = math.ceil(len(regressions.incomplete) / _MOST_FORESTS)
        filled = regressions.miss_forest(at_a_time, n_rounds, 0.0, n_trees, nodesize)
    else:
        rounds = settings.whole_number("max_iter", max_iter, 1)
        filled = regressions.miss_forest(
            settings.number("mf_q", mf_q, 0), rounds, settings.number("eps", eps, 0), n_trees, nodesize
        )
    filled = regressions.sweep(filled) if full_sweep else filled
    return with_values(frame, encoding.predictors, values, filled).iloc[:, np.sort(regressions.incomplete)]
