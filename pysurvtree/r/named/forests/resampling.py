"""randomForestSRC's `subsample` and `holdout.vimp`, which grow further forests to judge the predictors."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data import settings
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.estimator.base import holding
from pysurvtree.forest.fitting import fit_forest
from pysurvtree.r.named.conventions import Result, as_seed, refuse_others
from pysurvtree.r.named.forests.concordance import UnoWeights
from pysurvtree.r.named.forests.fields import named_by_cause
from pysurvtree.r.named.forests.growing import GROWING, HARMLESS, Study, grow, rounded, take_growing
from pysurvtree.r.named.forests.scoring import Grown, Scorer, importance_from, importance_method

# The original's share is 1/e up to this many rows, and then falls with their square root.
_FULL_SHARE_UP_TO = 1000
_HOLDOUT_TREES = 1000


def _subsample_rows(grown: Grown, share: float, stratify: bool, generator: np.random.Generator) -> Integers:
    """Whole clusters, or else the same share of each kind of outcome."""
    training = grown.bag.training
    by_outcome = stratify and training.n_clusters == len(training)
    strata = np.zeros(training.n_clusters, np.int64)
    if by_outcome:
        strata[training.cluster] = training.data.rows.y.status
    members = (np.flatnonzero(strata == stratum) for stratum in np.unique(strata))
    drawn = [generator.choice(own, max(round(share * len(own)), 1), replace=False) for own in members]
    return np.flatnonzero(np.isin(training.cluster, np.concatenate(drawn)))


def _grown_on(grown: Grown, rows: Integers, seed: int) -> Grown | None:
    model, part = grown.model, grown.bag.training.data.take(rows)
    if not part.rows.y.event.any():
        return None
    share = model.sampler.n_drawn / model.sampler.n_clusters
    forest = holding(
        grown.estimator,
        *fit_forest({**model.settings, "max_samples": share, "random_state": seed}, part, None, None),
    )
    y = part.rows.y
    return Grown(forest, grown.grid, grown.weights and UnoWeights.of(y.time, y.status, False))


def subsample(
    object: Result,
    B: int,
    block_size: int,
    importance: Any,
    stratify: bool,
    performance: bool,
    performance_only: bool,
    joint: bool,
    seed: int,
    subratio: float | None = None,
    xvar_names: Any = None,
) -> Result:
    """`vmp` has the forest's own figures, and `vmpS` those of each subsample, as `labels` x causes."""
    grown, method = Grown.of(object), importance_method(importance) or "anti"
    model, n_clusters, names = grown.model, grown.bag.training.n_clusters, grown.model.schema.encoding.names
    if model.sampler.counts is not None or grown.bag.within_clusters:
        raise InputError(
            "subsample needs a forest without samp and case_wt, and any clusters must be at least 10."
        )
    default = math.sqrt(min(_FULL_SHARE_UP_TO / n_clusters, 1)) / math.e
    share = default if subratio is None else settings.probability("subratio", subratio)
    together = [*map(model.place_of, names if xvar_names is None else np.atleast_1d(xvar_names).tolist())]
    passes = {} if performance_only else {tuple(names): [[feature] for feature in range(len(names))]}
    passes |= {("joint",): [together]} if joint and not performance_only else {}
    labels = [label for own in passes for label in own] + ["err"] * (performance or performance_only)
    generator = np.random.default_rng(as_seed(seed))

    def figures(forest: Grown | None) -> Floats:
        if forest is None:
            return np.full((len(labels), len(model.causes)), np.nan)
        scorer = Scorer(forest)
        block = scorer.block_size(block_size, 1)
        found = [importance_from(scorer.block_errors(block, method, groups)) for groups in passes.values()]
        return np.vstack(found + ([scorer.error] if performance or performance_only else []))

    # The forest itself has warned of its data, and a subsample may well be too small to split.
    with warnings.catch_warnings(action="ignore", category=PysurvtreeWarning):
        subsamples = [
            figures(
                _grown_on(
                    grown, _subsample_rows(grown, share, stratify, generator), int(generator.integers(2**31))
                )
            )
            for _ in range(settings.whole_number("B", B, 1))
        ]
    if not performance_only and not np.nan_to_num(np.array(subsamples)[:, : len(names)]).any():
        raise InputError(
            "No forest on a subsample has a split, so every error would be zero. Raise subratio, or lower nodesize."
        )
    return Result({"labels": labels, "vmp": figures(grown), "vmpS": tuple(subsamples), "subratio": share})


def holdout_vimp(
    formula: str,
    data: pd.DataFrame,
    ntree: Any = None,
    block_size: int = 10,
    vtry: Any = 1,
    ntime: Any = 50,
    na_action: str = "na.omit",
    use_uno: Any = True,
    **others: Any,
) -> Result:
    """Blocks of trees are grown on the same samples with and without each predictor."""
    growing: dict[str, Any] = {"seed": int(np.random.default_rng().integers(2**31))} | take_growing(others)
    refuse_others("holdout_vimp", others, [*holdout_vimp.__annotations__, *GROWING], HARMLESS)
    study, block = Study.read(formula, data, na_action), settings.whole_number("block_size", block_size, 1)
    names, schema = study.data.schema.encoding.names, study.data.schema
    groups = _held_out(vtry, names)
    total = (
        _HOLDOUT_TREES * len(groups)
        if ntree is None
        else rounded("ntree", ntree(len(names)) if callable(ntree) else ntree)
    )
    if (n_blocks := total // (len(groups) * block)) < 1:
        raise InputError(
            f"ntree must be at least {len(groups) * block:,}, to hold each predictor out of one block."
        )
    chances = np.array(growing.pop("xvar_wt", np.ones(len(names))), float)
    baseline = Grown.new(grow(study, n_blocks * block, xvar_wt=chances, **growing), ntime, use_uno)

    def errors(forest: Grown) -> Floats:
        return Scorer(forest).block_errors(block)[:, 0]

    def without(features: list[int]) -> Grown:
        if not (weights := np.where(np.isin(np.arange(len(names)), features), 0.0, chances)).any():
            raise InputError("holdout_vimp needs a predictor that is not held out.")
        return replace(baseline, estimator=grow(study, n_blocks * block, xvar_wt=weights, **growing))

    with_all, held_out = (
        errors(baseline),
        {name: errors(without(features)) for name, features in groups.items()},
    )
    importance = importance_from(np.stack([with_all, *held_out.values()], axis=1))
    return Result(
        {
            "baseline": dict.fromkeys(groups, _causes_by_blocks(with_all)),
            "holdout": {name: _causes_by_blocks(own) for name, own in held_out.items()},
            "importance": named_by_cause(schema, importance, list(groups)),
        }
    )


def _causes_by_blocks(errors: Floats) -> Floats:
    return errors[:, 0] if errors.shape[1] == 1 else errors.T


def _held_out(vtry: Any, names: list[str]) -> dict[str, list[int]]:
    if not isinstance(vtry, Mapping):
        if np.ndim(vtry) or vtry != 1:
            raise InputError(
                "vtry must be 1, or a list with the numbers of the predictors in xvar, and joint."
            )
        vtry = {"xvar": range(1, len(names) + 1)}
    numbers = np.atleast_1d(vtry.get("xvar", 0))
    if not np.isin(numbers, np.arange(1, len(names) + 1)).all():
        raise InputError(f"xvar in vtry must have numbers of predictors, from 1 to {len(names)}.")
    places = [int(number) - 1 for number in numbers]
    return {"joint": places} if vtry.get("joint") else {names[place]: [place] for place in places}
