"""Dealing clusters into folds, and predicting each fold by models that were made without it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, cast

import numpy as np

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.assessment.groups import GroupAssessment, Grouped, as_read_by, grouped, has_groups
from pysurvtree.assessment.held_out_groups import ranked_groups
from pysurvtree.assessment.predictions import Predictions, Risks, with_steps
from pysurvtree.assessment.reading import (
    Outcome,
    predicted,
)
from pysurvtree.assessment.recipe import Recipe, take
from pysurvtree.assessment.result import Assessment
from pysurvtree.data import settings
from pysurvtree.data.observations import Observations
from pysurvtree.data.row_hashes import cluster_hashes, row_hashes
from pysurvtree.data.status import StatusCoding
from pysurvtree.engine.workers import Workers
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.memory import require_room
from pysurvtree.tree.amalgamation import FittedGroups, amalgamate

_USUAL_FOLDS = 10


@dataclass(frozen=True)
class Plan:
    """The settings of a cross-validation."""

    n_folds: Any
    n_repeats: Any
    seeds: np.random.SeedSequence
    workers: Workers
    conf_level: float
    thresholds: Floats


def cross_validate(
    recipes: dict[str, Recipe],
    X: Any,
    given: dict[str, Any],
    outcome: Outcome,
    rows: Observations,
    causes: list[int],
    times: Floats,
    plan: Plan,
) -> Assessment | GroupAssessment:
    """Rows with entry times give only the groups' figures."""
    has_scores, labels = rows.y.entry is None, [rows.y.causes[number - 1] for number in causes]
    hashes = row_hashes(rows.y.time, rows.y.status, rows.weight, next(iter(recipes.values())).data.values)
    splits = _splits(rows, hashes, causes, times.max(), plan.n_folds, plan.n_repeats, plan.seeds)
    all_times = with_steps(times) if has_scores else times[:0]
    shape = (len(splits), len(causes), len(all_times), len(rows))
    require_room((2, len(recipes), *shape), "Use fewer repeats or times.")
    risks = {name: Risks(all_times, np.empty(shape), one.source) for name, one in recipes.items()}
    judged = {
        name: grouped(*one.original, as_read_by(one.original[0], X, rows, given["strata"]))._replace(
            held_out=np.empty((len(splits), len(rows)), np.int64)
        )
        for name, one in recipes.items()
        if has_groups(*one.original)
    }
    n_folds = int(splits[0].max()) + 1
    fits = [
        (name, repeat, fold) for repeat in range(len(splits)) for fold in range(n_folds) for name in recipes
    ]
    seed = int(plan.seeds.spawn(1)[0].generate_state(1)[0])
    task = _Folds(
        recipes, judged, X, given, splits, _lots(rows, hashes, seed), all_times, rows.y.coding, labels, seed
    )
    # Each fit would repeat the warnings about the data, with its own counts.
    with warnings.catch_warnings(action="ignore", category=PysurvtreeWarning):
        failures = []
        for (name, repeat, fold), found in zip(
            fits, plan.workers.map(task, fits, "Cross-validating", unit="fit"), strict=True
        ):
            if isinstance(found, InputError):
                failures.append((name, found))
            elif found:
                risks[name].values[repeat][..., splits[repeat] == fold] = found[0]
                if found[1] is not None:
                    cast(Integers, judged[name].held_out)[repeat, splits[repeat] == fold] = found[1]
        if failures:
            task.explain(*failures[0])
    repeats = "once" if len(splits) == 1 else f"{len(splits)} times"
    method = f"Cross-validation of {'whole clusters' if rows.is_clustered else 'rows'} in {n_folds} folds, {repeats}"
    sources: dict[str, Callable[[], Grouped]] = {name: partial(Grouped, *one) for name, one in judged.items()}
    of_groups = GroupAssessment(sources, rows, causes, times, outcome, method, plan.conf_level)
    if not has_scores:
        return of_groups
    predictions = Predictions.of(rows, causes, times, risks, list(splits))
    result = Assessment.of(predictions, outcome, method, plan.conf_level, plan.thresholds)
    no_pairs = (
        "The AUC and the concordance compare rows of one fold, and each fold is one row. Use fewer folds."
    )
    return replace(result, notes=(no_pairs,) * (n_folds == len(rows)), of_groups=of_groups)


def _lots(rows: Observations, hashes: Any, seed: int) -> Integers:
    """A random place for each row, which is the same in any order of the rows, and for all of a subject's."""
    unit = (
        np.unique(rows.histories.subject, return_inverse=True)[1] if rows.histories else np.arange(len(rows))
    )
    totals = np.zeros(unit.max() + 1, np.uint64)
    np.add.at(totals, unit, hashes + cluster_hashes(hashes, rows)[rows.cluster])
    places = np.argsort(np.argsort(totals, kind="stable"))
    return np.asarray(np.random.default_rng(seed).permutation(len(totals))[places][unit])


@dataclass
class _Folds:
    """Predicts one fold by one model. It holds the data, so that a worker receives them once."""

    recipes: dict[str, Recipe]
    judged: dict[str, Grouped]  # of the models that have groups
    X: Any
    given: dict[str, Any]
    splits: list[Codes]
    lots: Integers
    times: Floats
    coding: StatusCoding
    causes: list[Any]
    seed: int
    has_failed: bool = False

    def __call__(self, fit: tuple[str, int, int]) -> tuple[Floats, Integers | None] | InputError | None:
        """An error is returned, and later fits are skipped, so that none is still running when it is raised."""
        name, repeat, fold = fit
        if self.has_failed:
            return None
        held_out, kept = (np.flatnonzero((self.splits[repeat] == fold) == side) for side in (True, False))
        seed = int(np.random.SeedSequence([self.seed, repeat, fold]).generate_state(1)[0])
        try:
            return self._predicted(name, kept, held_out, seed)
        except InputError as error:
            self.has_failed = True
            return error

    def _predicted(
        self, name: str, kept: Integers, held_out: Integers, seed: int
    ) -> tuple[Floats, Integers | None]:
        """The held-out rows' risks, and their groups if the model has any."""
        fitted, groups = self.recipes[name].fitted(self.X, self.given, kept, seed), None
        model = fitted.model_
        if judged := self.judged.get(name):
            training, (_, n_groups, level) = cast(Any, fitted.rows_), cast(Any, judged.tree.grouping)
            own = amalgamate(model, training, True, n_groups and min(n_groups, model.n_leaves), level)
            groups = ranked_groups(own.tree, training, self.X, judged.tree, judged.final, self.lots)[held_out]
            model = own if isinstance(judged.model, FittedGroups) else model
        X, strata = take(self.X, held_out), take(self.given["strata"], held_out)
        if not len(self.times):
            return np.empty((len(self.causes), 0, len(held_out))), groups
        return predicted(model, X, self.coding, self.causes, strata, self.times), groups

    def explain(self, name: str, error: InputError) -> NoReturn:
        """The folds are to blame only if all the rows can be fitted and predicted."""
        everyone = np.arange(len(self.splits[0]))
        try:
            self._predicted(name, everyone, everyone, self.seed)
        except InputError as on_all_rows:
            raise type(on_all_rows)(f"For {name!r}: {on_all_rows}") from None
        raise type(error)(
            f"Without one of the folds, {name!r} cannot be fitted or cannot predict it. A category, stratum or cause "
            f"may be too rare to be left out. {error}"
        )


def _splits(
    rows: Observations,
    hashes: Any,
    causes: list[int],
    time: float,
    n_folds: Any,
    n_repeats: Any,
    seeds: Any,
) -> list[Codes]:
    """For each repeat, every row's fold. Clusters with like numbers of events are dealt in turn."""
    n_repeats, n_units = settings.whole_number("n_repeats", n_repeats, 1), int(rows.cluster.max()) + 1
    n_folds = min(_USUAL_FOLDS, n_units) if n_folds is None else settings.whole_number("n_folds", n_folds, 2)
    if n_folds > n_units:
        raise InputError(
            f"There are only {n_units:,} {'clusters' if rows.is_clustered else 'rows'} for {n_folds:,} folds."
        )
    by_contents = np.argsort(cluster_hashes(hashes, rows), kind="stable")
    is_case = np.isin(rows.y.status, causes) & (rows.y.time <= time)
    events = [np.bincount(rows.cluster, counted)[by_contents] for counted in (rows.y.event, is_case)]
    generator, splits = np.random.default_rng(seeds), []
    for _ in range(1 if n_folds == n_units else n_repeats):
        dealt = by_contents[np.lexsort((generator.permutation(n_units), *events))]
        # Within each round the order is random too, or clusters with rare counts would always share their folds.
        rounds = generator.permuted(
            np.tile(np.arange(n_folds, dtype=np.int32), (-(-n_units // n_folds), 1)), axis=1
        )
        splits.append(rounds.ravel()[:n_units][np.argsort(dealt)][rows.cluster])
    return splits
