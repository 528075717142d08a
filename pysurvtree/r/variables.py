"""The variables of a regression as R's model frame holds them, each with the recipe that reads it from new rows."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.design import Coding
from pysurvtree.data.formula.bases import column_suffixes, learnt_numbers
from pysurvtree.data.formula.model import has_names, is_strata, outcome_parts, variable_name
from pysurvtree.data.formula.syntax import Call, Constant, Expression, Symbol, parse, symbols, walk
from pysurvtree.data.surv import cause_number
from pysurvtree.r.code import as_r_deparses
from pysurvtree.r.recipes import variables_recipe
from pysurvtree.r.values import Value, classed
from pysurvtree.regression.fitted import FittedRegression

_TRUTHS = ("FALSE", "TRUE")


@dataclass(frozen=True)
class Variable:
    written: Expression
    data_class: str  # as in `dataClasses`
    recipe: dict[str, Any]  # for `model_variable.R`
    column: Any  # of the fit's rows, if they are given
    levels: list[str] | None = None
    contrasts: str | None = None

    @property
    def name(self) -> str:
        """In the model frame."""
        return self.written.name if isinstance(self.written, Symbol) else self.label

    @property
    def label(self) -> str:
        """In a term."""
        return as_r_deparses(self.written)


def role_column(model: FittedRegression, name: str) -> Symbol:
    """What R calls the times, strata and so on that were given as arrays."""
    taken = set().union(*map(symbols, model.schema.variables))
    while name in taken:
        name += "."
    return Symbol(name)


def factor(codes: Any, levels: list[str], ordered: bool = False) -> Value:
    kinds = ["ordered"] * ordered + ["factor"]
    return classed(codes.astype(np.int32) + 1, *kinds, levels=np.array(levels, dtype=object))


def response(model: FittedRegression, data: Dataset | None) -> Variable:
    """The other causes count as censoring, and the formula says so."""
    formula, coding = model.schema.formula, model.schema.coding
    names = ("start", "stop", "status") if model.counts.has_entry else ("time", "status")
    written = formula.outcome if formula else Call("Surv", tuple(role_column(model, name) for name in names))
    entry, time, status, censored = outcome_parts(written)
    times = [time] if entry is None else [entry, time]
    number = (
        1 if model.settings.get("cause") is None else cause_number(coding.causes, model.settings["cause"])
    )
    cause = coding.causes[number - 1]
    if censored or len(coding.causes) > 1 or isinstance(cause, str) or cause > 1 + coding.assumes_one_event:
        is_operation = isinstance(status, Call) and not status.function[0].isalpha()
        code = Constant(cause if isinstance(cause, str | bool) else float(cause))
        written = Call("Surv", (*times, Call("==", (Call("(", (status,)) if is_operation else status, code))))
    codes = [label(code) for code in (coding.censored, *coding.causes) if code is not None]
    recipe = variables_recipe(model, [*times, status], [*[None] * len(times), codes])
    column = None
    if data:
        y = data.rows.y
        matrix = np.column_stack([*[y.entry] * (entry is not None), y.time, y.status == number])  # type: ignore[list-item]
        column = classed(matrix, "Surv", dimnames=(None, list(names)), type="counting" if entry else "right")
    return Variable(
        written, f"nmatrix.{len(names)}", recipe | {"kind": "Surv", "event": label(cause)}, column
    )


def predictor(
    model: FittedRegression, feature: int, coding: Coding | None, values: Floats | None
) -> Variable:
    """`coding` is any of its own, and None for an offset."""
    written, own = model.schema.variables[feature], model.schema.encoding.predictors[feature]
    if coding and coding.basis:
        suffixes = column_suffixes(coding.basis)
        recipe = {"kind": coding.basis.function, "learnt": learnt_numbers(coding.basis), "suffixes": suffixes}
        matrix = None if values is None else Value(coding.columns(values), {"dimnames": (None, suffixes)})
        return Variable(
            written, f"nmatrix.{len(suffixes)}", variables_recipe(model, [written], [None]) | recipe, matrix
        )
    column = None if values is None else values[:, feature]
    if coding is None or coding.contrasts is None or own.levels is None:
        return Variable(
            written, "numeric", variables_recipe(model, [written], [None]) | {"kind": "numeric"}, column
        )
    is_used = ~np.isnan(coding.contrasts[:, 0])
    levels = [level for level, used in zip(own.levels, is_used, strict=True) if used]
    kind = "ordered" if own.ordered else "logical" if own.levels == _TRUTHS else "factor"
    recipe = variables_recipe(model, [written], [levels]) | {"kind": kind}
    if kind == "logical":
        return Variable(
            written, kind, recipe, None if column is None else column > 0, None, "contr.treatment"
        )
    codes = (
        None if column is None else factor((np.cumsum(is_used) - 1)[column.astype(int)], levels, own.ordered)
    )
    return Variable(written, kind, recipe, codes, levels, "contr.poly" if own.ordered else "contr.treatment")


def strata(model: FittedRegression, data: Dataset | None) -> list[Variable]:
    """One for each strata() of the formula. Without rows, only those in interactions need their levels."""
    schema, formula = model.schema, model.schema.formula
    if not schema.strata:
        return []
    if formula:
        written = [part for part, _ in walk(parse(formula.text)) if is_strata(part)][::-1]
        calls = [one for one in dict.fromkeys(written) if {*one.arguments} <= {*formula.strata}]
        parts = formula.strata
        pattern = ", ".join(f"{re.escape(variable_name(part))}=(.*?)" for part in parts)
    else:
        parts, pattern = (role_column(model, "stratum"),), "(.*)"
        calls = [Call("strata", parts)]
    # Strata x parts, for the strata that have rows.
    used = np.unique(data.rows.stratum) if data else np.flatnonzero(model.follow_up)
    table = np.array(
        [re.findall(rf"\A{pattern}\Z", schema.strata[number], re.DOTALL)[0] for number in used], object
    )
    table = table.reshape(len(used), len(parts))
    of_row = np.searchsorted(used, data.rows.stratum) if data else None
    return [
        _stratum(
            model,
            one,
            table[:, [parts.index(part) for part in one.arguments]],
            of_row,
            _names_clusters(model, one, data),
        )
        for one in calls
    ]


def _names_clusters(model: FittedRegression, written: Call, data: Dataset | None) -> bool:
    formula = model.schema.formula
    if formula:
        return formula.cluster is not None and symbols(formula.cluster) <= symbols(written)
    return bool(data and {*model.schema.strata} == {*map(label, data.rows.cluster_labels)})


def _stratum(model: FittedRegression, written: Call, table: Any, of_row: Any, is_private: bool) -> Variable:
    """`table` has the levels of its parts in each of the model's strata."""
    formula, parts = model.schema.formula, list(written.arguments)
    keys = list(dict.fromkeys(map(tuple, table)))
    # R names the parts unless all are factors or text, which is known only of strata in an interaction.
    is_named = any(
        all(re.fullmatch(r"-?[\d.]+(e[-+]\d+)?|TRUE|FALSE", level) for level in own) for own in table.T
    )
    interacts = written in model.schema.variables
    if formula and interacts:
        is_named = has_names(formula.as_learnt(written))
        order = model.schema.encoding.predictors[model.schema.variables.index(written)].levels or ()
        names = [f"{variable_name(part)}=" * is_named for part in parts]
        keys.sort(key=lambda key: order.index(", ".join(map(str.__add__, names, key))))
    place = {key: number for number, key in enumerate(keys)}
    codes = None if of_row is None else np.array([place[tuple(key)] for key in table])[of_row]
    columns = [list(own) for own in zip(*keys, strict=True)]
    if not interacts and codes is None:
        recipe = variables_recipe(model, parts, [[]] * len(parts))
        return Variable(written, "factor", recipe | {"kind": "any strata", "as.text": True}, None)
    if is_private and not interacts:
        levels = [f"cluster {number}" for number in range(1, len(keys) + 1)]
        refusal = (
            "The strata are the clusters, whose identifiers are not exported. Predict for new rows in Python."
        )
        return Variable(written, "factor", {"refusal": refusal}, factor(codes, levels), levels)
    shown = [
        # R pads the levels of all parts but the first.
        [f"{as_r_deparses(part)}={level.ljust(max(map(len, own)) if index else 0)}" for level in own]
        if is_named
        else own
        for index, (part, own) in enumerate(zip(parts, columns, strict=True))
    ]
    levels = [*map(", ".join, zip(*shown, strict=True))]
    recipe = variables_recipe(model, parts, [list(dict.fromkeys(own)) for own in columns])
    recipe |= {
        "kind": "strata",
        "keys": tuple(np.array(own, object) for own in columns),
        "labels": np.array(levels, object),
    }
    column = None if codes is None else factor(codes, levels)
    return Variable(written, "factor", recipe, column, levels, "contr.treatment" if interacts else None)


def cluster(model: FittedRegression) -> Expression:
    formula = model.schema.formula
    return formula.cluster if formula and formula.cluster else role_column(model, "cluster")


def cluster_numbers(data: Dataset) -> Floats:
    """From 1, in the place of the identifiers."""
    return np.array(np.unique(data.rows.cluster, return_inverse=True)[1] + 1, float)


def frailty(model: FittedRegression, data: Dataset) -> Variable:
    refusal = "The clusters' identifiers are not exported, so the frailties of new rows are unknown."
    column = classed(cluster_numbers(data), "coxph.penalty", sparse=True, diag=True)
    return Variable(Call("frailty", (cluster(model),)), "numeric", {"refusal": refusal}, column)
