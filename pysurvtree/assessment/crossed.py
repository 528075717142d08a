"""`cross_assess`: the whole of each model's fitting, repeated without each fold of the clusters."""

from collections.abc import Mapping
from typing import Any

from pysurvtree.assessment.folds import Plan, cross_validate
from pysurvtree.assessment.groups import GroupAssessment
from pysurvtree.assessment.reading import (
    Outcome,
    chosen_causes,
    distinct_times,
    judged_times,
    named_models,
    only_groups,
    unpacked,
)
from pysurvtree.assessment.recipe import Recipe
from pysurvtree.assessment.result import Assessment, read_thresholds
from pysurvtree.data import settings
from pysurvtree.data.resampling import seed_sequence
from pysurvtree.engine.workers import Workers
from pysurvtree.errors import InputError, listing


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
) -> Assessment | GroupAssessment:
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
        is, the settings of its fit are used. If it came from `prune`, `tune` or `amalgamate`, that step is
        repeated too.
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
        `plot` and a `report`. For a fitted tree or its groups, `groups` has their cross-fitted risks.
    GroupAssessment
        Only the groups' figures, if all the models are prognostic groups and the rows have entry times.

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
    outcome, rows = Outcome.read(
        X, given["y"], given["cluster"], given["weights"], schemas, only_groups(models)
    )
    causes = chosen_causes(rows.y, cause, (recipe.cause for recipe in recipes.values()))
    judged_times(rows, times)
    labels = [rows.y.causes[number - 1] for number in causes]
    recipes = {name: recipe.for_causes(labels) for name, recipe in recipes.items()}
    for recipe in recipes.values():
        recipe.require_whole_clusters(rows)
    plan = Plan(n_folds, n_repeats, seeds, workers, level, thresholds)
    return cross_validate(recipes, X, given, outcome, rows, causes, times, plan)
