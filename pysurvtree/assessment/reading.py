"""The models, outcome, causes and times of an assessment, from the forms in which users give them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.assessment.tables import TREAT_ALL
from pysurvtree.data.columns import as_data_frame, as_numbers, label, require_same_order
from pysurvtree.data.formula.evaluate import evaluate, with_ids
from pysurvtree.data.formula.model import Formula, outcome_parts, require_frame
from pysurvtree.data.formula.syntax import Expression, Symbol, deparse, symbols
from pysurvtree.data.headers import has_column
from pysurvtree.data.observations import Observations
from pysurvtree.data.predictors import column_named
from pysurvtree.data.status import StatusCoding
from pysurvtree.data.surv import Surv, as_surv, cause_number, cause_numbers
from pysurvtree.data.times import read_times, rounded_down
from pysurvtree.errors import InputError, listing
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.estimator.model import FittedModel
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.tree.groups import PrognosticGroups

MOST_MODELS, MOST_TIMES = 20, 100
_ARGUMENTS = {
    "y": "y",
    "cluster": "cluster",
    "strata": "strata",
    "sample_weight": "weights",
    "weights": "weights",
}


def named_models(models: Any) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        if isinstance(models, list | tuple) and any(isinstance(one, SurvivalEstimator) for one in models):
            raise InputError('Give several models by name, as in {"cox": cox, "forest": forest}.')
        name = type(models).__name__ if isinstance(models, SurvivalEstimator) else "predictions"
        models = {models if isinstance(models, str) else name: models}
    named = {label(name): model for name, model in models.items()}
    if not 1 <= len(named) == len(models) <= MOST_MODELS or TREAT_ALL in named:
        raise InputError(
            f"There may be 1 to {MOST_MODELS} models, whose names differ and are not {TREAT_ALL!r}."
        )
    return named


def distinct_times(times: Any) -> Floats:
    checked = read_times(times)
    if not 1 <= len(checked) == len(set(checked)) <= MOST_TIMES:
        raise InputError(f"There may be 1 to {MOST_TIMES} times, which all differ.")
    return checked


def judged_times(rows: Observations, times: Any) -> Floats:
    """By default the horizon up to which enough rows remain, rounded down to two digits."""
    y = Surv.from_codes(rows.y.time, None, rows.y.status, replace(rows.y.coding, assumes_one_event=False))
    outcome = CensoredOutcome(y, rows.weight)
    return outcome.horizons(distinct_times(rounded_down(outcome.horizon, 2) if times is None else times))


def only_groups(models: Mapping[str, Any]) -> bool:
    return all(isinstance(model, PrognosticGroups) for model in models.values())


def unpacked(data: Any, **arguments: Any) -> tuple[Any, dict[str, Any]]:
    """The predictors, and the other arguments, of which `data` may hold some as a mapping or be the outcome."""
    if isinstance(data, Surv):
        data = {"y": data}
    if not isinstance(data, Mapping):
        return as_data_frame(data), arguments
    if not data.keys() <= {"X", *_ARGUMENTS} or "y" not in data:
        raise InputError(
            'data must be a data frame, or the arguments of fit, as in {"X": X, "y": y, "cluster": ids}.'
        )
    for key in data.keys() - {"X"}:
        if arguments.get(_ARGUMENTS[key]) is not None:
            raise InputError(f"{_ARGUMENTS[key]} is given both in data and beside it.")
        arguments[_ARGUMENTS[key]] = data[key]
    return as_data_frame(data.get("X")), arguments


@dataclass(frozen=True)
class Outcome:
    """Where the outcome, clusters and weights of an assessment came from, so that an audit can read them again."""

    formula: Formula | None  # without predictors; None if any of them was given as values
    coding: StatusCoding

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        cluster: Any,
        weights: Any,
        models: Sequence[tuple[Formula | None, StatusCoding | None]],
        takes_entry: bool = False,
    ) -> tuple[Self, Observations]:
        """What the user has not given comes from the models' formulas. False stands for no clusters or weights."""
        formulas = [formula for formula, _ in models if formula]
        own = Formula.read(y if "~" in y else f"{y} ~ 1", require_frame(X)) if isinstance(y, str) else None
        if own and (own.terms or own.strata):
            raise InputError(
                'y takes only the outcome and any cluster, as in "Surv(time, status) ~ cluster(id)".'
            )
        source = own
        if y is None:
            source = _common_outcome(formulas)
        if source:
            # The status means what it meant in the fit, even if these rows lack some of its values.
            codings = [coding for formula, coding in models if formula and formula.outcome == source.outcome]
            y = source.read_outcome(X, codings[0] if codings else None)
        else:
            y = as_surv(y, models[0][1] if models else None)
        # A model has already taken codes 1 and 2 for censored and event, so they are no longer in doubt.
        is_clear = any(y.coding == coding for _, coding in models)
        y, entry = y[:], y.entry if y.entry is not None and y.entry.any() else None
        y.entry, y.coding = entry, replace(y.coding, assumes_one_event=False) if is_clear else y.coding
        if cluster is None:
            named = [own.cluster] if own and own.cluster else [formula.cluster for formula in formulas]
            cluster = _common(named, "cluster", X)
        if weights is None:
            weights = _common([Symbol(one.weights) for one in formulas if one.weights], "weights", X)
        cluster, weights = (_as_expression(one) for one in (cluster, weights))
        require_same_order(X, y, cluster, weights)
        if X is not None and len(X) != len(y):
            raise InputError(f"The data have {len(X)} rows, but y has {len(y)}.")
        rows = Observations.read(
            y,
            evaluate(cluster, with_ids(require_frame(X), [cluster]))
            if isinstance(cluster, Expression)
            else cluster,
            None,
            column_named(require_frame(X), weights.name) if isinstance(weights, Symbol) else weights,
        )
        if (not takes_entry) if y.entry is not None else any(_enters_late(one, X) for one in formulas):
            raise InputError(
                "Some of these rows enter after time 0. Censoring weights are not valid then, and neither is leaving "
                "out the entry times. Judge only the subjects who are followed from time 0, each as one row with the "
                'time of its first event, as in y="Surv(time, status)". Or use score, which allows for entry times.'
            )
        y.require_clear_causes()
        rows.require_events()
        if not (source and isinstance(cluster, Expression | None) and isinstance(weights, Symbol | None)):
            return cls(None, y.coding), rows
        formula = replace(source, cluster=cluster, weights=weights.name if weights else None)
        return cls(formula.without_predictors(), y.coding), rows


def _as_expression(given: Any) -> Any:
    return None if given is False else Symbol(given) if isinstance(given, str) else given


def _common_outcome(formulas: Sequence[Formula]) -> Formula:
    outcomes = list(dict.fromkeys(deparse(formula.outcome) for formula in formulas))
    if len(outcomes) != 1:
        reason = (
            f"The models have the outcomes {listing(outcomes)}"
            if outcomes
            else "No formula names the outcome"
        )
        raise InputError(
            f'{reason}. Give the one to judge them on, as in y="Surv(time, status)" (--outcome).'
        )
    return formulas[0]


def _common(named: Iterable[Expression | None], argument: str, X: Any) -> Expression | None:
    distinct = list(dict.fromkeys(filter(None, named)))
    if len(distinct) > 1:
        raise InputError(
            f"The models differ in their {argument}: {listing(map(deparse, distinct))}. Give {argument}=."
        )
    for name in (name for one in distinct for name in symbols(one)):
        if not (isinstance(X, pd.DataFrame) and has_column(name, X.columns)):
            raise InputError(
                f"A model was fitted with the {argument} {name!r}, and these data have no such column. Name theirs "
                f"with {argument}=, or give {argument}=False (--no-{argument}) if they have none."
            )
    return distinct[0] if distinct else None


def _enters_late(formula: Formula, X: Any) -> bool:
    """By the formula's entry time, if these data have it, whatever outcome they are judged on."""
    entry = outcome_parts(formula.outcome)[0]
    if entry is None or not all(has_column(name, getattr(X, "columns", ())) for name in symbols(entry)):
        return False
    return bool((as_numbers(evaluate(entry, X), "The entry time") > 0).any())


def chosen_causes(y: Surv, cause: Any, own: Iterable[Any]) -> list[int]:
    """By default the cause that the models were fitted for, which are their `own`, and else all."""
    if cause is not None or len(y.causes) == 1:
        return cause_numbers(y.causes, cause)
    numbers = {cause_number(y.causes, one) for one in own if one is not None}
    if len(numbers) > 1:
        raise InputError(
            "The models were fitted for different causes. Assess those of each cause by themselves."
        )
    return sorted(numbers) or list(range(1, len(y.causes) + 1))


def predicted(
    model: FittedModel, X: Any, coding: StatusCoding, causes: list[Any], strata: Any, times: Floats
) -> Floats:
    """Causes x times x rows. `causes` are labels of the outcome that is judged, which has this `coding`."""
    schema = model.schema
    if len(schema.coding.causes) == 1 and len(causes) > 1:
        raise InputError(
            "A model predicts one kind of event, and the outcome has several. Name it with cause=."
        )
    if len(schema.coding.causes) > 1 and causes[0] is True:
        raise InputError(
            "A model predicts competing causes, and a status that is true or false would take the others for "
            'censoring. Give the outcome with all its causes, as in y="Surv(time, status)".'
        )
    # A status that is true or false does not name its cause, and a single kind of event needs no name.
    if schema.coding.is_logical or len(schema.coding.causes) == len(coding.causes) == 1:
        causes = [None]
    elif unknown := [one for one in causes if label(one) not in map(label, schema.coding.causes)]:
        raise InputError(
            f"A model knows the causes {listing(schema.coding.causes)}, and the outcome has {listing(unknown)}. "
            "Recode the status to the labels of the fit."
        )
    strata = strata if schema.strata and schema.formula is None else None
    return np.array([model.risk(X, times, model.meant_cause(cause), strata).T for cause in causes])
