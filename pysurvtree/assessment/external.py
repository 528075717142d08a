"""`assess`: fitted models, or anyone's predictions, on rows that they have not seen."""

import copy
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.assessment.cross_fitting import cross_fit
from pysurvtree.assessment.groups import GroupAssessment, Grouped, as_read_by, grouped, has_groups
from pysurvtree.assessment.overlap import Overlap
from pysurvtree.assessment.predictions import Predictions, Risks, with_steps
from pysurvtree.assessment.reading import (
    Outcome,
    chosen_causes,
    judged_times,
    named_models,
    only_groups,
    predicted,
    unpacked,
)
from pysurvtree.assessment.result import Assessment, read_thresholds
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.blend.held_out import HeldOut
from pysurvtree.data import settings
from pysurvtree.data.columns import as_data_frame, as_numbers, require_same_order
from pysurvtree.data.formula.model import require_frame
from pysurvtree.data.incidence_array import IncidenceArray
from pysurvtree.data.observations import Observations
from pysurvtree.data.predictors import column_named
from pysurvtree.data.surv import cause_number
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree

_ON_OWN_ROWS = (HeldOut.source, OutOfBag.source)
_GROSS_RATIO = 4
_UNCHECKED = (
    "{name!r} was saved without its rows, so it cannot tell whether some of these were among them. If so, it looks "
    "better here than it is."
)
_USE_CROSS_ASSESS = (
    "Give rows that it has not seen, or use cross_assess (--cross-validate), which refits it in folds."
)


def assess(
    models: Any,
    data: Any = None,
    times: Any = None,
    cause: Any = None,
    *,
    y: Any = None,
    cluster: Any = None,
    weights: Any = None,
    strata: Any = None,
    thresholds: Any = None,
    conf_level: float = 0.95,
) -> Assessment | GroupAssessment:
    """Judge predicted risks on new data: their discrimination, calibration and use for decisions, with limits.

    For independent rows, the AUC and the Brier score, with their errors and contrasts, equal those of
    `riskRegression::Score`, if that is given the cause as 1 and all others as 2. With clusters, every error is
    cluster-robust. Censoring must not depend on the predictors. [Assessing predictions](../assessment.md) explains
    each measure.

    A model looks too good on the rows that it was fitted on. So if `data` are those of a forest, its out-of-bag
    predictions are judged. Any other model is refused on them, and on data that share rows with them:
    use `cross_assess`. Without `data`, a tree or its groups is cross-fitted on its own rows: the whole procedure is
    repeated without each of 10 folds of the clusters.

    Rows that some model has no prediction for are left out for all, with a warning.

    Parameters
    ----------
    models : estimator or predictions or dict
        A fitted model, or a mapping from names to several. Predictions from anywhere may stand for a model: the
        probabilities of the event as an array of rows × times, or the names of such columns of `data`.
    data : pandas.DataFrame or dict, optional
        The new rows. For a model that was fitted without a formula, it may also map the arguments of `fit` to
        their values, as in `{"X": X, "y": y, "cluster": ids}`.
    times : float or array-like of shape (n_times,), optional
        The times by which the risks are predicted. They may not be past the end of follow-up. By default there is
        one, the horizon up to which enough rows remain, rounded down to two digits. Predictions that are given as
        numbers need their times.
    cause : label or list, optional
        The cause whose events are predicted. By default it is the one that the models were fitted for, and
        otherwise every cause is judged.
    y : str or Surv, optional
        The outcome, as text such as `"Surv(time, status)"` or as values. By default it is the one in the models'
        formulas. It may have no entry times.
    cluster : str or array-like of shape (n_rows,) or False, optional
        The rows' clusters, as a column's name or as values. By default they are those that a formula names.
        False says that these rows are independent.
    weights : str or array-like of shape (n_rows,) or False, optional
        Case weights, in the same forms. By default they are the column that a model was fitted with, if any.
    strata : array-like of shape (n_rows,), optional
        Each row's stratum, for a model whose strata were given to `fit`.
    thresholds : array-like of shape (n_thresholds,), optional
        The risks above which one would treat, for the net benefit. By default they are 0.01, 0.02, …, 0.99.
    conf_level : float, default 0.95
        The level of the confidence limits.

    Returns
    -------
    Assessment
        The `scores`, the `contrasts` between models, the `calibration` curves and the `net_benefit`, with a
        `plot` and a `report`. For a tree or its groups, `groups` has each group's risk and hazard ratio.
    GroupAssessment
        Only the groups' figures, if all the models are prognostic groups and the rows have entry times.

    References
    ----------
    van Geloven and others (2022). Validation of prediction models in the presence of competing risks: a guide
    through modern methods. *BMJ* 377.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> trial, others = pbc[:312], pbc[312:]
    >>> model = pst.CauseSpecificCox().fit_formula("Surv(time, status) ~ age + log(bili)", trial)
    >>> result = pst.assess(model, others, times=2000, cause=2)
    >>> result.scores.set_index("measure")[["estimate", "lower", "upper"]][:7].round(2)
                           estimate  lower  upper
    measure
    auc                        0.85   0.75   0.94
    concordance                0.79   0.71   0.86
    brier                      0.15   0.10   0.20
    ipa                        0.32   0.12   0.52
    observed_expected          1.01   0.78   1.32
    calibration_intercept      0.15  -0.34   0.63
    calibration_slope          1.08   0.13   2.03
    """
    models = named_models(models)
    level, thresholds = settings.probability("conf_level", conf_level), read_thresholds(thresholds)
    X, given = unpacked(data, y=y, cluster=cluster, weights=weights, strata=strata)
    fits = [model.model_ for model in models.values() if isinstance(model, SurvivalEstimator)]
    if times is None and len(fits) < len(models):
        raise InputError("Say with times= by which times the given risks are predicted.")
    if (
        data is None
        and y is None
        and len(models) == 1
        and fits
        and isinstance(fits[0], FittedTree | FittedGroups)
    ):
        if unused := [name for name, value in given.items() if value is not None]:
            raise InputError(
                f"Without data, the rows of the fit are used as they are. Leave out {listing(unused)}."
            )
        ((name, model),) = models.items()
        return cross_fit(name, model, times, cause, level, thresholds)
    if fits and X is None:
        raise InputError(
            "A model predicts from the rows' predictors. Give them as data, and the outcome as y=."
        )
    if given["strata"] is not None and not any(fit.schema.strata and not fit.schema.formula for fit in fits):
        raise InputError("strata= is only for a model whose strata were given to fit.")
    schemas = [(fit.schema.formula, fit.schema.coding) for fit in fits]
    outcome, rows = Outcome.read(
        X, given["y"], given["cluster"], given["weights"], schemas, only_groups(models)
    )
    causes = chosen_causes(rows.y, cause, (fit.meant_cause(None) for fit in fits))
    times, risks, group, notes = judged_times(rows, times), {}, None, []
    sources: dict[str, Callable[[], Grouped]] = {}
    labels = [rows.y.causes[number - 1] for number in causes]
    for name, model in models.items():
        if not isinstance(model, SurvivalEstimator):
            risks[name] = Risks(
                times, _given_risks(name, model, X, rows, causes, len(times))[None], "as given"
            )
        elif (places := _places_in_forest(name, overlap := Overlap(model, X, rows))) is not None:
            risks[name], held_out = out_of_bag(model.model_.rows_from(model.rows_), places, causes, times)
            group = held_out if group is None else group
        else:
            # Copied, since the user may change them before the curves over time are wanted.
            predict = partial(
                predicted, model.model_, copy.copy(X), rows.y.coding, labels, copy.copy(given["strata"])
            )
            risks[name] = _new_risks(name, model.model_, predict, times)
            if has_groups(model.model_, model.rows_):
                read = as_read_by(model.model_, X, rows, given["strata"])
                sources[name] = partial(grouped, model.model_, model.rows_, read)
            notes += [_UNCHECKED.format(name=name)] * (overlap.fitted is None)
    own = [source for source in _ON_OWN_ROWS if any(one.source == source for one in risks.values())]
    method = f"Assessment {own[0] if own else 'on new rows'}"
    method = "Assessment on the given rows" if notes or not fits else method
    of_groups = GroupAssessment(sources, rows, causes, times, outcome, method, level)
    if rows.y.entry is not None:
        return of_groups
    predictions = Predictions.of(rows, causes, times, risks, [group])
    result = Assessment.of(predictions, outcome, method, level, thresholds)
    for slip in (slips := list(_likely_slips(result))):
        warnings.warn(slip, PysurvtreeWarning, stacklevel=2)
    return replace(result, notes=(*notes, *slips), of_groups=of_groups)


def _likely_slips(result: Assessment) -> Iterator[str]:
    """Predictions so bad that they, or the outcome, were probably given wrongly."""
    order = np.argsort(result.predictions.times)
    for name, risks in result.predictions.risks.items():
        scores = result.scores[result.scores["model"] == name]
        areas, ratios = (scores[scores["measure"] == measure] for measure in ("auc", "observed_expected"))
        if risks.source in _ON_OWN_ROWS:
            continue
        if (areas["upper"] < 0.5).any():
            yield (
                f"The risks of {name!r} run the wrong way: the AUC is clearly under 0.5. Check that they are of the "
                "event and not of survival, and that the status and the cause mean what they did in the fit."
            )
        has_events = result.observed["events"].to_numpy() > 0
        is_zero = ratios["estimate"].isna().to_numpy() & has_events
        if (
            is_zero.any()
            or (ratios["lower"] > _GROSS_RATIO).any()
            or (ratios["upper"] < 1 / _GROSS_RATIO).any()
        ):
            yield (
                f"The risks of {name!r} differ from the observed ones by a factor of over {_GROSS_RATIO}. "
                "Check that the times and the predictors have the units of the fit."
            )
        if (np.diff(risks.values[0][:, order].mean(axis=2)) < -1e-9).any():
            yield f"The mean risk of {name!r} falls with time. Check that its columns are in the order of the times."


def _places_in_forest(name: str, overlap: Overlap) -> Integers | None:
    """Each row's place among a forest's own, or -1. None for new rows. Any other rows that it has seen are refused."""
    rows = overlap.rows
    if overlap.is_whole_fit:
        if (
            isinstance(overlap.model, FittedForest | FittedBlend)
            and (found := overlap.places_in_fit()) is not None
        ):
            places = np.full(len(rows), -1)
            places[overlap.is_usable] = found
            return places
        problem = f"These are the rows that {name!r} was fitted on"
    elif overlap.is_test_sample:
        problem = f"These are the rows by which the size of {name!r} was chosen"
    elif n_seen := overlap.n_seen:
        problem = f"About {n_seen:,} of these {len(rows):,} rows are among those that {name!r} was fitted on"
    else:
        return None
    cross_fits = " Without data, assess cross-fits it." * (
        isinstance(overlap.model, FittedTree | FittedGroups) and overlap.fitted is not None
    )
    raise InputError(f"{problem}, so it would look better than it is. {_USE_CROSS_ASSESS}{cross_fits}")


def out_of_bag(
    bag: OutOfBag, places: Integers, causes: list[int], times: Floats
) -> tuple[Risks, Codes | None]:
    """The risks of the rows at these places of a forest's own, and the groups within which they can be compared."""
    times = with_steps(times)
    values = bag.curves(times)[:, np.subtract(causes, 1)].transpose(1, 2, 0)[None][..., places]
    twins, group = (None if codes is None else codes[places] for codes in (bag.twins, bag.pairing_group))
    return Risks(times, values, bag.source, twins), group


def _new_risks(name: str, model: Any, predict: Callable[[Floats], Floats], times: Floats) -> Risks:
    values = predict(times)
    model.warn_of_fixed_values()
    if times.max() > model.last_time:
        message = (
            f"The follow-up of the rows that {name!r} was fitted on ended at {model.last_time:g}, so they say nothing "
            f"of the time {times.max():g}. Check that both data sets have one unit of time."
        )
        warnings.warn(message, PysurvtreeWarning, stacklevel=3)
    return Risks(times, values[None], model.name, predict=predict)


def _given_risks(
    name: str, given: Any, X: Any, rows: Observations, causes: list[int], n_times: int
) -> Floats:
    """Causes x times x rows."""
    labels = [rows.y.causes[cause - 1] for cause in causes]
    if isinstance(given, str) or (isinstance(given, list | tuple) and given and isinstance(given[0], str)):
        columns = [column_named(require_frame(X), column) for column in np.atleast_1d(given).tolist()]
        given = np.column_stack([as_numbers(column, f"The prediction {column.name!r}") for column in columns])
    given = as_data_frame(given)
    require_same_order(given, rows.y, X)
    if isinstance(given, IncidenceArray) and given.causes:
        places = (
            [0]
            if len(given.causes) == len(rows.y.causes) == 1
            else [cause_number(given.causes, one) - 1 for one in labels]
        )
        values = np.asarray(given)[:, places]
    elif len(causes) > 1:
        raise InputError(
            f"The outcome has the causes {listing(labels)}. Say with cause= which one {name!r} predicts."
        )
    else:
        try:
            is_pandas = isinstance(given, pd.DataFrame | pd.Series)
            values = given.to_numpy(float, na_value=np.nan) if is_pandas else np.asarray(given, float)
        except (TypeError, ValueError):
            raise InputError(
                f"{name!r} must be a fitted pysurvtree model or its predicted risks, not {type(given).__name__}. "
                "For another package's model, give the risks that it predicts."
            ) from None
        values = (
            values[:, None, None] if values.ndim == 1 else values[:, None] if values.ndim == 2 else values
        )
    if values.shape != (len(rows), len(causes), n_times):
        raise InputError(
            f"The predictions of {name!r} have the shape {np.shape(given)}, but must be {len(rows):,} rows × "
            f"{n_times} {'time' if n_times == 1 else 'times'}, for the one cause."
        )
    return np.asarray(values.transpose(1, 2, 0))
