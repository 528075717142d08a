"""Honest estimates of how good each subtree is, from which its size is chosen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from pysurvtree.arrays import Floats, Indices
from pysurvtree.data import resampling, settings
from pysurvtree.engine.growing import Grower
from pysurvtree.engine.structure import Tree
from pysurvtree.engine.training import Training
from pysurvtree.engine.workers import Workers
from pysurvtree.errors import InputError
from pysurvtree.estimator.model import Settings
from pysurvtree.kernels.growing.search import TIE_TOLERANCE
from pysurvtree.tree.pruning import METHODS as PRUNING_METHODS
from pysurvtree.tree.pruning import PruningPath, pruning_path

METHODS = ("bootstrap", "test_sample", "cross_validation", "none")
_DEFAULT_RESAMPLES = {"bootstrap": 30, "cross_validation": 10}
# With more folds, too few rows reach a fold's deep splits to score them.
N_FOLDS = 3


@dataclass(frozen=True)
class Selection:
    """The settings of size selection, checked."""

    method: str
    n_resamples: int
    optimism: str
    counts_reversed: bool
    pruning: str
    penalty: float | str | None  # None for the default
    max_leaves: int | None
    standard_errors: float

    @classmethod
    def read(cls, chosen: Settings, has_test: bool) -> "Selection":
        method = settings.one_of("selection", chosen["selection"], METHODS)
        optimism = settings.one_of("optimism", chosen["optimism"], ("size", "alpha"))
        n_resamples, penalty = chosen["n_resamples"], chosen["penalty"]
        reason = f"with selection={method!r}"
        if has_test and method != "test_sample":
            raise InputError(f"test= has no effect {reason}. Set selection='test_sample'.")
        if method != "bootstrap":
            settings.refuse_unused("optimism", optimism, "size", reason)
        if method not in ("test_sample", "cross_validation"):
            settings.refuse_unused("reversed_splits", chosen["reversed_splits"], "count", reason)
        if method not in _DEFAULT_RESAMPLES:
            settings.refuse_unused("n_resamples", n_resamples, None, reason)
        if method == "none" and penalty is not None:
            settings.refuse_unused("penalty", penalty, 4, reason)
        if method == "none":
            settings.refuse_unused("standard_errors", chosen["standard_errors"], 0, reason)
        if isinstance(penalty, str) and penalty != "log_n":
            raise InputError(f"penalty must be a number or 'log_n', not {penalty!r}.")
        return cls(
            method,
            _DEFAULT_RESAMPLES.get(method, 0)
            if n_resamples is None
            else settings.whole_number("n_resamples", n_resamples, 1),
            optimism,
            settings.one_of("reversed_splits", chosen["reversed_splits"], ("count", "zero")) == "count",
            settings.one_of("pruning", chosen["pruning"], PRUNING_METHODS),
            penalty if penalty in (None, "log_n") else settings.number("penalty", penalty, 0),
            None
            if chosen["max_leaves"] is None
            else settings.whole_number("max_leaves", chosen["max_leaves"], 1),
            settings.number("standard_errors", chosen["standard_errors"], 0),
        )

    def penalty_for(self, df: int, n_rows: int) -> float:
        if self.penalty is None:
            return 4.0 if df == 1 else float(special.chdtri(df, 0.05))
        return df * float(np.log(n_rows)) if isinstance(self.penalty, str) else self.penalty


@dataclass(frozen=True)
class Candidates:
    """The subtrees of the tree grown on the learning rows, with their honest figures."""

    path: PruningPath
    learning_rows: Indices
    validated: Floats  # NaN without selection
    splits_charged: Floats  # the number of splits that the penalty applies to
    penalty: float
    description: str
    selection: Selection
    df: int  # of each split's statistic
    resampled: tuple[PruningPath, ...] = ()  # the trees of the bootstrap samples or folds

    @property
    def scores(self) -> Floats:
        return self.validated - self.penalty * self.splits_charged

    @property
    def std_error(self) -> Floats:
        """Of the validated G, as a noncentral chi-square with that mean. The folds are so many samples."""
        df = self.df * self.splits_charged
        n_samples = N_FOLDS if self.selection.method == "cross_validation" else 1
        return np.asarray(np.sqrt((2 * df + 4 * np.maximum(self.validated - df, 0)) / n_samples))

    def smallest_within(self, n_errors: float) -> int:
        """The smallest subtree whose score is so many errors from the highest that `max_leaves` allows."""
        allowed = self.path.n_splits < (self.selection.max_leaves or np.inf)
        if np.isnan(self.scores).any():
            return int(np.argmax(allowed))
        scores = np.where(allowed, self.scores, -np.inf)
        peak = np.flatnonzero(scores >= scores.max() - TIE_TOLERANCE)[-1]
        return int(np.flatnonzero(scores >= scores[peak] - n_errors * self.std_error[peak])[-1])

    @property
    def best(self) -> int:
        """The subtree that the settings choose."""
        return self.smallest_within(self.selection.standard_errors)

    def to_frame(self) -> pd.DataFrame:
        path = self.path
        return pd.DataFrame(
            {
                "n_leaves": path.n_splits + 1,
                "alpha": path.alpha,
                "G": path.totals(path.tree.nodes.statistic),
                "G_validated": self.validated,
                "score": self.scores,
                "std_error": self.std_error,
            }
        )


def find_candidates(
    grower: Grower,
    selection: Selection,
    test: Training | None,
    seeds: np.random.SeedSequence,
    workers: Workers,
) -> Candidates:
    """Grow the large tree, prune it, and estimate each subtree's goodness on rows that it has not seen."""
    if grower.rule.df > 1 and not selection.counts_reversed:
        raise InputError("A composite statistic has no direction, so reversed_splits must be 'count'.")
    generator, *generators = _generators(selection, seeds)
    n_rows = len(grower.training)
    units = "clusters" if grower.by_cluster and grower.training.data.rows.is_clustered else "rows"
    learning, judge, judged_rows = resampling.all_rows(n_rows), grower, resampling.all_rows(n_rows)
    if test is not None:
        judge, judged_rows = replace(grower, training=test), resampling.all_rows(len(test))
    elif selection.method == "test_sample":
        judged_rows = _folds(grower, generator)[0]
        learning = resampling.rows_outside(judged_rows, n_rows)
    if selection.method == "test_sample" and not judge.training.data.rows.y.event[judged_rows].any():
        raise InputError(
            "The test sample has no events, so it cannot judge a split. Use selection='bootstrap'."
        )
    (tree,) = workers.map(partial(grower.grow, learning), [generator], "Growing the tree", grower.halt)
    path = pruning_path(tree, selection.pruning)
    charged = path.n_splits.astype(float)
    resampled: tuple[PruningPath, ...] = ()
    if selection.method == "none":
        validated, description = np.full(len(charged), np.nan), "none"
    elif selection.method == "test_sample":
        validated = path.totals(held_out_statistics(selection, tree, grower, learning, judge, judged_rows))
        description = f"a test sample of {len(judged_rows):,} rows"
    elif selection.method == "bootstrap":
        task = partial(_optimism, grower, path, selection.optimism)
        optimism, resampled = zip(*workers.map(task, generators, "Bootstrap", grower.halt), strict=True)
        mean = np.mean(optimism, axis=0)
        if selection.optimism == "size":
            per_split = np.minimum(mean, _optimism_cap(grower, path)) if grower.rule.caps_optimism else mean
            mean = np.append(0.0, np.cumsum(per_split))[path.n_splits]
        validated = path.totals(tree.nodes.statistic) - mean
        description = (
            f"{selection.n_resamples} bootstrap samples of {units}, optimism by {selection.optimism}"
        )
    else:
        held_out = [
            pair for own in generators for pair in zip(_folds(grower, own), own.spawn(N_FOLDS), strict=True)
        ]
        of_fold = partial(_held_out_figures, grower, selection, path)
        figures, resampled = zip(
            *workers.map(of_fold, held_out, "Cross-validation", grower.halt), strict=True
        )
        validated, charged = np.mean(figures, axis=0)
        description = f"{selection.n_resamples} repeats of {N_FOLDS}-fold cross-validation by {units}"
    description += "" if selection.counts_reversed else ", without reversed splits"
    penalty = selection.penalty_for(grower.rule.df, len(judged_rows))
    return Candidates(
        path, learning, validated, charged, penalty, description, selection, grower.rule.df, resampled
    )


def learning_samples(
    grower: Grower, selection: Selection, seeds: np.random.SeedSequence
) -> Iterator[Indices]:
    """The samples on which `find_candidates` grows its resampled trees, in their order."""
    for generator in _generators(selection, seeds)[1:]:
        if selection.method == "bootstrap":
            yield _bootstrap_sample(grower, generator)
        else:
            yield from (
                resampling.rows_outside(fold, len(grower.training)) for fold in _folds(grower, generator)
            )


def _generators(selection: Selection, seeds: np.random.SeedSequence) -> list[np.random.Generator]:
    """That of the large tree, and one for each bootstrap sample or repeat."""
    return [np.random.default_rng(seed) for seed in seeds.spawn(1 + selection.n_resamples)]


def _bootstrap_sample(grower: Grower, generator: np.random.Generator) -> Indices:
    return resampling.bootstrap_sample(grower.training.units(grower.by_cluster), generator)


def _folds(grower: Grower, generator: np.random.Generator) -> list[Indices]:
    units = grower.training.units(grower.by_cluster)
    if units.max() + 1 < N_FOLDS:
        raise InputError(
            f"Holding out a third of the clusters needs at least {N_FOLDS}. Use selection='none'."
        )
    return resampling.folds(units, N_FOLDS, generator)


def _optimism(
    grower: Grower, candidates: PruningPath, matching: str, generator: np.random.Generator
) -> tuple[Floats, PruningPath]:
    """How much better a bootstrap tree's counterpart of each candidate does on its own sample; and that tree.

    Matched by size, the figures are per split, from the strongest on.
    """
    tree = grower.grow(_bootstrap_sample(grower, generator), generator)
    excess = tree.nodes.statistic - grower.rescore(tree, resampling.all_rows(len(grower.training)))
    path = pruning_path(tree, candidates.method)
    if matching == "alpha":
        return path.totals(excess)[path.best_at(candidates.typical_alpha)], path
    # A split that this sample is too small to make has nothing to show for itself, so all of it is optimism.
    per_split = candidates.tree.nodes.statistic[candidates.splits_by_strength()]
    found = excess[path.splits_by_strength()][: len(per_split)]
    per_split[: len(found)] = found
    return per_split, path


def _optimism_cap(grower: Grower, candidates: PruningPath) -> Floats:
    """Per split, how far Bonferroni's correction for the predictors, and for its own one's cuts, moves the 5% point.

    The bootstrap charges every split for the search through all cuts of all predictors. That is too much for one on
    a treatment, say, which has a single cut.
    """
    predictors = grower.predictors
    has_missing = (predictors.codes == predictors.n_values).any(axis=0)
    n_groups = np.minimum(predictors.n_values + has_missing, 1000)
    n_cuts = np.where(
        predictors.nominal,
        2.0 ** (n_groups - 1) - 1,
        (predictors.n_values - 1) * (1 + has_missing) + has_missing,
    )
    features = candidates.tree.nodes.feature[candidates.splits_by_strength()]
    level = 0.05 / (len(n_cuts) * n_cuts[np.searchsorted(grower.features, features)])
    return np.asarray(special.chdtri(1, level) - special.chdtri(1, 0.05))


def held_out_statistics(
    selection: Selection, tree: Tree, grower: Grower, learning: Indices, judge: Grower, held_out: Indices
) -> Floats:
    """What each split earns on held-out rows."""
    statistics = judge.signed_statistics(tree, held_out)
    if selection.counts_reversed:
        return np.abs(statistics)
    return np.maximum(statistics * np.sign(grower.signed_statistics(tree, learning)), 0.0)


def _held_out_figures(
    grower: Grower, selection: Selection, candidates: PruningPath, fold: tuple[Indices, np.random.Generator]
) -> tuple[Floats, PruningPath]:
    """The held-out goodness and the splits of one fold tree's counterpart of each candidate; and that tree."""
    held_out, generator = fold
    learning = resampling.rows_outside(held_out, len(grower.training))
    tree = grower.grow(learning, generator)
    goodness = held_out_statistics(selection, tree, grower, learning, grower, held_out)
    path = pruning_path(tree, candidates.method)
    return np.array([path.totals(goodness), path.n_splits])[:, path.best_at(candidates.typical_alpha)], path
