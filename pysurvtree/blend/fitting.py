"""From settings and data to a fitted blend."""

from contextlib import suppress
from functools import partial
from typing import Any

from pysurvtree.additive.estimator import AdditiveCox
from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.additive.fitting import AUTO, Problem, check_settings, check_terms, learn_terms
from pysurvtree.additive.hazards import Hazards
from pysurvtree.arrays import Integers
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.blend.held_out import Folds, HeldOut, fold_of_rows
from pysurvtree.blend.weighting import EQUAL, learn_weight
from pysurvtree.data import settings
from pysurvtree.data.dataset import Dataset
from pysurvtree.engine.partitioning import workers_of
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import settings_of
from pysurvtree.estimator.model import Settings
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.forest.fitting import fit_forest
from pysurvtree.forest.out_of_bag import NothingOutOfBagError

_WHOLE = -1  # in place of a fold that is left out


def _of_member(defaults: Settings, chosen: Settings) -> Settings:
    return {name: chosen.get(name, default) for name, default in defaults.items()}


def _fit(
    problem: Problem, fold_of_row: Integers, n_with_weight_zero: int, fold: int
) -> FittedAdditive | Hazards:
    if fold == _WHOLE:
        return problem.fit(n_with_weight_zero)
    return problem.hazards_of(fold_of_row[problem.is_used] != fold)


def fit_blend(chosen: Settings, given: Dataset) -> tuple[FittedBlend, HeldOut]:
    for_additive = _of_member(settings_of(AdditiveCox()), chosen)
    for_forest = dict(_of_member(settings_of(CompetingRisksForest()), chosen))
    if settings.one_of("criterion", chosen["criterion"], (AUTO, "modified_gray", "logrank")) == AUTO:
        for_forest["criterion"] = "modified_gray" if given.rows.y.entry is None else "logrank"
    weight, n_folds = chosen["additive_weight"], settings.whole_number("n_folds", chosen["n_folds"], 2)
    if weight != AUTO and (isinstance(weight, str) or settings.number("additive_weight", weight, 0) > 1):
        raise InputError(f'additive_weight must be "auto" or a number from 0 to 1, not {weight!r}.')
    check_settings(for_additive)
    check_terms(given, FittedBlend.name)
    given.rows.require_events()
    # The terms come first, so that a problem that is too large is refused before a tree is grown.
    workers, used = workers_of(chosen), given.with_positive_weight()
    terms = learn_terms(for_additive, used, 1 + 4 * min(workers.n_threads, n_folds + 1))
    forest, bag = fit_forest(for_forest, given, None, None)
    if bag.training.n_clusters < 2:
        raise InputError("A blend needs at least two rows, to hold some out, and there is only 1 sample.")
    problem = Problem.of(for_additive, bag.training.data, terms)
    fold_of_row = fold_of_rows(bag.training.cluster, n_folds, forest.entropy)
    task = partial(_fit, problem, fold_of_row, len(given) - len(used))
    fits: list[Any] = list(
        workers.map(task, range(_WHOLE, fold_of_row.max() + 1), "Additive model", unit="fit")
    )
    folds = Folds(bag, terms, fold_of_row, tuple(fits[1:]))
    if weight == AUTO:
        weight = EQUAL
        with suppress(NothingOutOfBagError):
            weight = learn_weight(bag, folds, forest.cause_weights)
    model = FittedBlend(
        settings=chosen,
        schema=given.schema,
        counts=forest.counts,
        grown=forest,
        solved=fits[0],
        additive_weight=float(weight),
    )
    return model, HeldOut(bag, folds, model.additive_weight)
