"""`cross_assess`: the whole of each model's fitting, repeated without each fold of the clusters."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.assessment.overlap import cluster_hashes, row_hashes
from pysurvtree.assessment.predictions import Predictions, Risks, with_steps
from pysurvtree.assessment.reading import (
    Outcome,
    chosen_causes,
    distinct_times,
    named_models,
    predicted,
    unpacked,
)
from pysurvtree.assessment.result import Assessment, read_thresholds
from pysurvtree.data import settings
from pysurvtree.data.columns import as_column
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.model import require_frame
from pysurvtree.data.observations import Observations
from pysurvtree.data.resampling import seed_sequence
from pysurvtree.data.status import StatusCoding
from pysurvtree.engine.workers import Workers
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.estimator.base import SurvivalEstimator, holding
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.tuning import AUTO
from pysurvtree.memory import require_room
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.tree.fitted import FittedTree

_USUAL_FOLDS = 10
_TUNED = ("min_samples_leaf", "max_features")


def cross_assess(
    models: Any,
    formula: Any,
    data: Any,
    times: Any,
    cause: Any = None,
    *,
    y: Any = None,
    cluster: Any = None,
    weights: Any = None,
    n_folds: int | None = None,
    n_repeats: int = 5,
    thresholds: Any = None,
    conf_level: float = 0.95,
    random_state: Any = None,
    n_jobs: int | None = -1,
    progress: bool | None = None,
) -> Assessment:
    """Judge models as `assess` does, by repeated cross-validation of whole clusters.

    The clusters are dealt into folds with about equal numbers of events. Each fold is predicted by a model that was
    fitted without it, from the start: knots, tuning, pruning and the choice of a tree's size are all done again. All
    the models get the same folds. The AUC and the concordance compare only rows of one fold.

    The limits treat each fold's model as fixed, and allow for the clusters and for the random split. They do not
    allow for any choices that you made on these data before the call.

    Parameters
    ----------
    models : estimator or dict
        An estimator, or a mapping from names to several. They need not be fitted, and are not changed. For one that
        is, the settings of its fit are used. If it came from `prune` or `tune`, that step is repeated too.
    formula : str or dict or None
        The formula of all the models, or a mapping from their names to their formulas. With None, fitted models keep
        their own, or `data` holds the arguments of `fit`.
    data : pandas.DataFrame or dict
        The rows. Without a formula, it maps the arguments of `fit` to their values, as in
        `{"X": X, "y": y, "cluster": ids}`.
    times : float or array-like of shape (n_times,)
        The times by which the risks are predicted. They may not be past the end of follow-up.
    cause : label or list, optional
        The cause whose events are predicted. By default it is the one that the models are for, and otherwise every
        cause is judged. An estimator that needs a cause and has none is given this one.
    y : str or Surv, optional
        The outcome on which the models are judged, such as `"Surv(time, status)"`. By default it is the one in the
        formulas.
    cluster : str or array-like of shape (n_rows,), optional
        The clusters that are held out whole, such as centres, as a column's name or as values. By default they are
        those that a formula names. Each of a formula's clusters must lie within one of them.
    weights : str or array-like of shape (n_rows,), optional
        Case weights for the fits and the scores. By default they are the column that a model was fitted with, if any.
    n_folds : int, optional
        The number of folds. By default it is 10, or the number of clusters if that is less.
    n_repeats : int, default 5
        How often the clusters are dealt anew. If each fold is one cluster, once is enough, and is all that is done.
    thresholds : array-like of shape (n_thresholds,), optional
        The risks above which one would treat, for the net benefit. By default they are 0.01, 0.02, …, 0.99.
    conf_level : float, default 0.95
        The level of the confidence limits.
    random_state : int or numpy.random.Generator, optional
        The seed of the folds, and of each model that has no seed of its own. With it the result is the same for any
        order of the rows and any number of workers.
    n_jobs : int, default -1
        The number of fits that run at once; -1 for all cores. Under joblib's Dask backend they run on the cluster.
    progress : bool, optional
        Whether to show a progress bar. By default it is shown only in a terminal.

    Returns
    -------
    Assessment
        The `scores`, the `contrasts` between models, the `calibration` curves and the `net_benefit`, with a
        `plot` and a `report`.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> formula = "Surv(futime, status) ~ trt + risk + cluster(id)"
    >>> result = pst.cross_assess(pst.CoxModel(), formula, eyes, times=36, random_state=1)
    >>> result.scores.set_index("measure")[["estimate", "lower", "upper"]][:4].round(2)
                 estimate  lower  upper
    measure
    auc              0.64   0.57   0.70
    concordance      0.62   0.57   0.67
    brier            0.22   0.20   0.24
    ipa              0.04  -0.01   0.09
    """
    models, times = named_models(models), distinct_times(times)
    level, thresholds = settings.probability("conf_level", conf_level), read_thresholds(thresholds)
    workers, seeds = Workers(n_jobs, progress), seed_sequence(random_state)
    X, given = unpacked(data, y=y, cluster=cluster, weights=weights, strata=None)
    if isinstance(formula, Mapping) and formula.keys() != models.keys():
        raise InputError(f"formula must have one entry for each of the models, {listing(models)}.")
    recipes = {
        name: Recipe.of(name, model, formula[name] if isinstance(formula, Mapping) else formula, X, given)
        for name, model in models.items()
    }
    schemas = [(recipe.data.schema.formula, recipe.data.schema.coding) for recipe in recipes.values()]
    outcome, rows = Outcome.read(X, given["y"], given["cluster"], given["weights"], schemas)
    causes = chosen_causes(rows.y, cause, (recipe.cause for recipe in recipes.values()))
    CensoredOutcome(rows.y, rows.weight).horizons(times)
    labels = [rows.y.causes[number - 1] for number in causes]
    recipes = {name: recipe.for_causes(labels) for name, recipe in recipes.items()}
    for recipe in recipes.values():
        recipe.require_whole_clusters(rows)
    splits = _splits(
        rows, next(iter(recipes.values())).data.values, causes, times.max(), n_folds, n_repeats, seeds
    )
    all_times = with_steps(times)
    require_room(
        (2, len(recipes), len(splits), len(causes), len(all_times), len(rows)), "Use fewer repeats or times."
    )
    risks = {
        name: Risks(
            all_times,
            np.empty((len(splits), len(causes), len(all_times), len(rows))),
            type(one.estimator).__name__,
        )
        for name, one in recipes.items()
    }
    n_folds = int(splits[0].max()) + 1
    fits = [
        (name, repeat, fold) for repeat in range(len(splits)) for fold in range(n_folds) for name in recipes
    ]
    task = _Folds(
        recipes,
        X,
        given,
        splits,
        all_times,
        rows.y.coding,
        labels,
        int(seeds.spawn(1)[0].generate_state(1)[0]),
    )
    # Each fit would repeat the warnings about the data, with its own counts.
    with warnings.catch_warnings(action="ignore", category=PysurvtreeWarning):
        failures = []
        for (name, repeat, fold), found in zip(
            fits, workers.map(task, fits, "Cross-validating", unit="fit"), strict=True
        ):
            if isinstance(found, InputError):
                failures.append((name, found))
            else:
                risks[name].values[repeat][..., splits[repeat] == fold] = found
        if failures:
            task.explain(*failures[0])
    repeats = "once" if len(splits) == 1 else f"{len(splits)} times"
    method = f"Cross-validation of {'whole clusters' if rows.is_clustered else 'rows'} in {n_folds} folds, {repeats}"
    result = Assessment.of(
        Predictions.of(rows, causes, times, risks, list(splits)), outcome, method, level, thresholds
    )
    no_pairs = (
        "The AUC and the concordance compare rows of one fold, and each fold is one row. Use fewer folds."
    )
    return replace(result, notes=(no_pairs,) * (n_folds == len(rows)))


@dataclass(frozen=True)
class Recipe:
    """All that it takes to make a model again."""

    estimator: SurvivalEstimator[Any, Any]  # not fitted
    formula: str | None
    data: Dataset
    weights: Any  # a column's name, values, or None
    extras: dict[str, str]  # further arguments of the fit, as columns' names
    n_leaves: int | None  # if the user pruned it
    grid: dict[str, list[Any]]  # if the user tuned it

    @classmethod
    def of(cls, name: str, estimator: Any, formula: Any, X: Any, given: dict[str, Any]) -> Self:
        if not isinstance(estimator, SurvivalEstimator):
            raise InputError(
                f"{name!r} must be an estimator such as CoxModel(), not {type(estimator).__name__}. Predictions "
                "cannot be refitted, so give those to assess."
            )
        model = estimator.model_ if estimator.__sklearn_is_fitted__() else None
        own = model.schema.formula if model else None
        formula, weights = formula or (own and own.text), given["weights"]
        extras = dict(model.schema.extra_columns) if model else {}
        unnamed = [*(key for key, column in extras.items() if column is None)]
        if weights is None and model and model.schema.is_weighted:
            weights = own and own.weights
            unnamed += ["weights"] * (weights is None)
        if unnamed:
            raise InputError(
                f"{name!r} was given {listing(unnamed)} as values. Fit it with the name of a column."
            )
        weights = None if weights is False else weights
        if formula:
            data = Dataset.from_formula(formula, require_frame(X), weights, extras.get("censoring_time"))
        elif given["y"] is None or isinstance(given["y"], str):
            raise InputError(
                f'{name!r} has no formula. Give one, or give data as {{"X": X, "y": y, "cluster": ids}}.'
            )
        else:
            data = Dataset.from_arrays(X, given["y"], given["cluster"], given["strata"], weights)
        by_hand = isinstance(model, FittedTree) and model.is_pruned_by_hand
        is_tuned = isinstance(model, FittedForest) and AUTO not in (model.settings[key] for key in _TUNED)
        tried = model.tuning if isinstance(model, FittedForest) and is_tuned else None
        return cls(
            clone(holding(estimator, model, None) if model else estimator),
            formula,
            data,
            weights,
            extras,
            model.n_leaves if isinstance(model, FittedTree) and by_hand else None,
            {} if tried is None else {key: tried[key].unique().tolist() for key in _TUNED},
        )

    @property
    def cause(self) -> Any:
        own = self.estimator.get_params().get("cause")
        return own if np.ndim(own) == 0 else own[0] if len(own) == 1 else None

    def for_causes(self, judged: list[Any]) -> Self:
        """An estimator that needs a cause and was given none gets the one that is judged."""
        lacks_cause = (
            self.estimator.get_params().get("cause", "") is None and len(self.data.rows.y.causes) > 1
        )
        if not (lacks_cause and len(judged) == 1):
            return self
        return replace(self, estimator=clone(self.estimator).set_params(cause=judged[0]))

    def require_whole_clusters(self, rows: Observations) -> None:
        own = self.data.rows
        if (
            own.is_clustered
            and len(pd.unique(own.cluster.astype(np.int64) * len(rows) + rows.cluster)) > own.n_clusters
        ):
            raise InputError(
                "Folds must not part a formula's clusters. Leave out cluster=, or name a larger unit."
            )

    def fitted(self, X: Any, given: dict[str, Any], rows: Integers, seed: int) -> SurvivalEstimator[Any, Any]:
        estimator: Any = clone(self.estimator)
        known = estimator.get_params()
        # The folds are the work that is shared out. A rare level may be in the held-out rows alone.
        changes = {"n_jobs": 1, "progress": False, "unknown_levels": "missing"}
        if not isinstance(known.get("random_state"), int | np.integer):
            changes["random_state"] = seed
        estimator.set_params(**{name: value for name, value in changes.items() if name in known})
        weights = self.weights if isinstance(self.weights, str) else _take(self.weights, rows)
        if self.formula:
            estimator.fit_formula(self.formula, _take(X, rows), weights, **self.extras)
        else:
            cluster, strata = (_take(given[name], rows) for name in ("cluster", "strata"))
            estimator.fit(_take(X, rows), self.data.rows.y[rows], cluster, strata, weights)
        if self.n_leaves:
            sizes = estimator.pruning_path_["n_leaves"]
            return estimator.prune(int(sizes[sizes <= self.n_leaves].max()))  # type: ignore[no-any-return]
        return estimator.tune(**self.grid) if self.grid else estimator  # type: ignore[no-any-return]


def _take(values: Any, rows: Integers) -> Any:
    if values is None:
        return None
    if np.ndim(values) == 1:
        return as_column(values, "A column").iloc[rows]
    return values.iloc[rows] if isinstance(values, pd.DataFrame) else np.asarray(values)[rows]


@dataclass
class _Folds:
    """Predicts one fold by one model. It holds the data, so that a worker receives them once."""

    recipes: dict[str, Recipe]
    X: Any
    given: dict[str, Any]
    splits: list[Codes]
    times: Floats
    coding: StatusCoding
    causes: list[Any]
    seed: int
    has_failed: bool = False

    def __call__(self, fit: tuple[str, int, int]) -> Floats | InputError | float:
        """An error is returned, and later fits are skipped, so that none is still running when it is raised."""
        name, repeat, fold = fit
        if self.has_failed:
            return np.nan
        held_out, kept = (np.flatnonzero((self.splits[repeat] == fold) == side) for side in (True, False))
        seed = int(np.random.SeedSequence([self.seed, repeat, fold]).generate_state(1)[0])
        try:
            return self._predicted(name, kept, held_out, seed)
        except InputError as error:
            self.has_failed = True
            return error

    def _predicted(self, name: str, kept: Integers, held_out: Integers, seed: int) -> Floats:
        model = self.recipes[name].fitted(self.X, self.given, kept, seed).model_
        X, strata = _take(self.X, held_out), _take(self.given["strata"], held_out)
        return predicted(model, X, self.coding, self.causes, strata, self.times)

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
    values: Floats,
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
    by_contents = np.argsort(
        cluster_hashes(row_hashes(rows.y.time, rows.y.status, rows.weight, values), rows), kind="stable"
    )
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
