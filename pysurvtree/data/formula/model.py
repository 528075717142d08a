"""A whole model formula: the outcome, the predictors, the cluster and the strata."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeGuard

import numpy as np
import pandas as pd

from pysurvtree.data.columns import as_column, as_data_frame, combine_levels, require_same_order
from pysurvtree.data.formula.bases import is_basis
from pysurvtree.data.formula.evaluate import (
    TRUTH_LETTERS,
    constants,
    evaluate,
    evaluate_on_new_rows,
    with_ids,
)
from pysurvtree.data.formula.learning import learnt
from pysurvtree.data.formula.syntax import (
    Call,
    Constant,
    Expression,
    Symbol,
    deparse,
    parse,
    refuse_deep_nesting,
    symbols,
    walk,
)
from pysurvtree.data.formula.terms import TermReader
from pysurvtree.data.headers import header_name
from pysurvtree.data.observations import Observations
from pysurvtree.data.predictors import column_named, respelt
from pysurvtree.data.status import Infer, StatusCoding
from pysurvtree.data.surv import Surv
from pysurvtree.errors import InputError, listing, suggestion

_EXAMPLE = "Surv(time, status) ~ age + sex + cluster(id)"
_SPECIALS = ("cluster", "frailty", "strata")
_TREE_ROLES = ("adjust", "treatment")

Terms = tuple[tuple[Expression, ...], ...]


def variable_name(variable: Expression) -> str:
    """What a predictor is called in results."""
    return variable.name if isinstance(variable, Symbol) else deparse(variable)


@dataclass(frozen=True)
class Formula:
    """A formula whose `.` has been expanded on the data that it was first used with."""

    text: str
    outcome: Call
    terms: Terms
    cluster: Expression | None
    has_frailty: bool  # the cluster was written as frailty(id)
    strata: tuple[Expression, ...]
    weights: str | None  # the column, if the weights were one
    # Each variable that depends on the data of the fit, beside its form with what it learnt from them.
    learnt: tuple[tuple[Expression, Expression], ...]
    from_dot: tuple[str, ...] = ()  # the predictors that only `.` brought in
    # What stood in adjust() and treatment() is among the `terms`, so a regression takes it as any other.
    adjusted: Terms = ()
    treatment: Expression | None = None
    only_in_roles: Terms = ()

    @classmethod
    def read(cls, text: str, data: pd.DataFrame, weights: Any = None, not_predictor: Any = None) -> Self:
        data = require_frame(data)
        if not isinstance(text, str):
            raise InputError(f"The formula must be text, such as {_EXAMPLE!r}.")
        match None if text.lstrip().startswith("~") else parse(text):
            case Call("~", (Call("Surv") as outcome, right)):
                refuse_deep_nesting(max(depth for _, depth in walk(outcome)))
            case _:
                raise InputError(
                    f"The formula must have Surv(...) on the left of one '~', as in {_EXAMPLE!r}."
                )
        if isinstance(right, Call) and right.function == "|":
            right = Call("+", (right.arguments[0], Call("cluster", right.arguments[1:])))
        # All names are looked up, as a misspelt one after '-' would leave in the very column that was meant to go.
        data = respelt(data, sorted((symbols(outcome) | symbols(right)) - {".", *TRUTH_LETTERS}))
        weight_column = _column_behind(weights, data)
        others = filter(None, (weight_column, _column_behind(not_predictor, data)))
        taken = {*symbols(outcome), *(header_name(name, data.columns) for name in others)}
        taken.update(*(_role_columns(part) for part, _ in walk(right) if _is_special(part)))
        taken.update(*(symbols(part) for part, _ in walk(right) if _has_tree_role(part)))
        columns = [str(name) for name in data.columns]
        reader = TermReader([Symbol(name) for name in columns if name not in taken])
        terms = reader.terms(right)
        used = {variable for term in terms for variable in term}
        specials = [_checked_special(part, term) for term in terms for part in term if _is_special(part)]
        clusters = [special for special in specials if special.function != "strata"]
        strata = [part for special in specials if special.function == "strata" for part in special.arguments]
        if len({cluster.arguments for cluster in clusters}) > 1:
            raise InputError(
                "The formula names more than one cluster. Keep one cluster(), frailty() or '| id'."
            )
        terms = [term for term in terms if len(term) > 1 or not _is_special(term[0])]
        in_roles = {role: _terms_in_role(terms, role) for role in _TREE_ROLES}
        if len(in_roles["treatment"]) > 1:
            raise InputError("The formula names more than one treatment. Keep one treatment().")
        free = [term for term in terms if not _has_tree_role(term[0])]
        only_in_roles = [term for own in in_roles.values() for term in own if term not in free]
        terms = sorted(dict.fromkeys([*free, *only_in_roles]), key=len)
        if offsets := [part for term in terms if len(term) > 1 for part in term if is_offset(part)]:
            raise InputError(f"{deparse(offsets[0])} cannot be part of an interaction. Add it with '+'.")
        if shapes := [part for part in strata if is_basis(part) or is_offset(part)]:
            raise InputError(f"{deparse(shapes[0])} cannot make strata. Use a factor, or cut().")
        variables = dict.fromkeys([*(variable for term in terms for variable in term), *strata])
        return cls(
            " ".join(text.split()),
            outcome,
            tuple(terms),
            clusters[0].arguments[0] if clusters else None,
            any(cluster.function == "frailty" for cluster in clusters),
            tuple(dict.fromkeys(strata)),
            weight_column,
            tuple((one, form) for one in variables if (form := learnt(one, data)) != one),
            tuple(name.name for name in reader.dot if name in used and name not in reader.written_out),
            in_roles["adjust"],
            in_roles["treatment"][0][0] if in_roles["treatment"] else None,
            tuple(only_in_roles),
        )

    @property
    def variables(self) -> list[Expression]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def split_terms(self) -> Terms:
        """Those that a tree may split on."""
        return tuple(term for term in self.terms if term not in self.only_in_roles and not is_offset(term[0]))

    @property
    def known_terms(self) -> Terms:
        """Those that a tree adjusts for."""
        return tuple(term for term in self.terms if term in self.adjusted or is_offset(term[0]))

    def without_predictors(self) -> "Formula":
        """The outcome, the cluster and the weights."""
        text = deparse(self.outcome) + (
            "" if self.cluster is None else f" ~ cluster({deparse(self.cluster)})"
        )
        return Formula(text, self.outcome, (), self.cluster, False, (), self.weights, ())

    def as_learnt(self, variable: Expression) -> Expression:
        """A variable with the knots, centres or breaks of the fit as constants."""
        return next((form for written, form in self.learnt if written == variable), variable)

    @cached_property
    def names(self) -> set[str]:
        """The columns that the formula names. T and F are not listed, as they are never matched to t and f."""
        parts = [self.outcome, *self.variables, *self.strata, *filter(None, [self.cluster])]
        return set().union(*map(symbols, parts)) - TRUTH_LETTERS.keys()

    def _respelt(self, data: pd.DataFrame, parts: Iterable[Expression]) -> pd.DataFrame:
        needed = set().union(*map(symbols, parts)) & self.names
        return respelt(require_frame(data), sorted(needed), beside=self.names)

    def _evaluated(self, variables: Sequence[Expression], data: pd.DataFrame, fitting: bool) -> pd.DataFrame:
        data = self._respelt(data, variables)
        columns = {variable_name(one): _cells(self.value_of(one, data, fitting)) for one in variables}
        return pd.DataFrame(columns, index=data.index, copy=False)

    def value_of(self, variable: Expression, data: pd.DataFrame, fitting: bool = False) -> pd.Series:
        """A spline's is that of its predictor, which the model matrix expands."""
        form = self.as_learnt(variable)
        if is_strata(variable):
            parts = self._evaluated(variable.arguments, with_ids(data, variable.arguments), fitting=False)
            return combine_levels(parts, with_names=has_names(form))
        if is_basis(form) or is_offset(form):
            form = Call("as.numeric", form.arguments)
        return evaluate(form, data) if fitting else evaluate_on_new_rows(form, data)

    def columns(self, data: pd.DataFrame) -> list[str]:
        """The names of the columns that it reads, those of the outcome first."""
        parts = (*outcome_parts(self.outcome)[:3], *self.variables, self.cluster, *self.strata)
        names = dict.fromkeys(name for part in parts if part for name in sorted(symbols(part)))
        return [name for name in names if name in data.columns or name not in TRUTH_LETTERS]

    def predictors(
        self, data: pd.DataFrame, variables: Sequence[Expression] | None = None, *, fitting: bool = False
    ) -> pd.DataFrame:
        """One column per variable of the right side, or for just these."""
        return self._evaluated(self.variables if variables is None else variables, data, fitting)

    def strata_of(self, data: pd.DataFrame) -> pd.DataFrame | None:
        """One column per variable of the strata."""
        if not self.strata:
            return None
        return self._evaluated(
            self.strata, with_ids(self._respelt(data, self.strata), self.strata), fitting=False
        )

    def read_outcome(self, data: pd.DataFrame, coding: StatusCoding | None) -> Surv:
        return _read_outcome(self.outcome, self._respelt(data, [self.outcome]), coding)

    def observations(
        self, data: pd.DataFrame, weights: Any = None, coding: StatusCoding | None = None
    ) -> Observations:
        """The outcome, clusters, strata and weights of these rows."""
        data = self._respelt(data, filter(None, [self.outcome, self.cluster]))
        if weights is None or isinstance(weights, str):
            weights = None if self.weights is None else column_named(data, self.weights)
        cluster = None if self.cluster is None else evaluate(self.cluster, with_ids(data, [self.cluster]))
        return Observations.read(self.read_outcome(data, coding), cluster, self.strata_of(data), weights)


def _cells(column: pd.Series) -> Any:
    """Without the index. pandas would scan a wrapped array of numbers for missing values, one column after another."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def require_frame(data: Any) -> pd.DataFrame:
    data = as_data_frame(data)
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"A model with a formula takes a data frame, not {type(data).__name__}. "
            "pysurvtree.read_table(path) reads one from a file."
        )
    return data


def _is_special(expression: Expression) -> TypeGuard[Call]:
    return isinstance(expression, Call) and expression.function in _SPECIALS


def _has_tree_role(expression: Expression) -> TypeGuard[Call]:
    return isinstance(expression, Call) and expression.function in _TREE_ROLES


def _terms_in_role(terms: list[tuple[Expression, ...]], role: str) -> Terms:
    """Without the call. `TermReader` has put each variable of adjust() in a call of its own."""
    found = []
    for term in terms:
        calls = [part for part in term if _has_tree_role(part) and part.function == role]
        inner = tuple(argument for call in calls for argument in call.arguments)
        if calls and (len(calls) < len(term) or (role == "treatment" and len(term) > 1)):
            raise InputError(f"{role}() cannot be part of an interaction. Add it with '+'.")
        is_plain = len(inner) == len(calls) and not any(call.keywords for call in calls)
        is_special = any(_is_special(one) or _has_tree_role(one) for one in inner)
        if role == "treatment" and calls:
            is_special = is_special or is_basis(inner[0]) or is_offset(inner[0]) if inner else True
        if not is_plain or is_special:
            example = "adjust(age + sex)" if role == "adjust" else "treatment(arm)"
            raise InputError(
                f"{deparse(calls[0])} is not supported. It takes predictors alone, as in {example}."
            )
        found += [inner] * bool(calls)
    return tuple(found)


def is_strata(expression: Expression) -> TypeGuard[Call]:
    return isinstance(expression, Call) and expression.function == "strata"


def has_names(strata: Expression) -> bool:
    """Whether the levels of `strata()` in an interaction have their variables' names, by its learnt form."""
    return is_strata(strata) and strata.keywords != (("shortlabel", Constant(True)),)


def is_offset(expression: Expression) -> TypeGuard[Call]:
    return isinstance(expression, Call) and expression.function == "offset"


def _checked_special(call: Call, term: tuple[Expression, ...]) -> Call:
    if len(term) > 1 and (call.function != "strata" or all(map(_is_special, term))):
        raise InputError(f"{deparse(call)} cannot be part of an interaction. Add it with '+'.")
    if call.function == "strata":
        is_plain = bool(call.arguments)
    else:
        # In `x | id - age` or `x | centre/id`, arithmetic would quietly make other clusters.
        is_plain = len(call.arguments) == 1 and not (
            isinstance(call.arguments[0], Call) and not call.arguments[0].function[0].isalpha()
        )
    if call.keywords or not is_plain:
        raise InputError(
            f"{deparse(call)} is not supported. Write {call.function}(column) with no other arguments, "
            "and if you use '| column', put it last."
        )
    return call


def _role_columns(special: Call) -> set[str]:
    """The columns that `.` leaves out. In `strata(age > 50)`, age still varies, so it stays as in R."""
    if special.function != "strata":
        return symbols(special)
    parts = [
        part.arguments[0]
        if isinstance(part, Call) and part.function.endswith("factor") and part.arguments
        else part
        for part in special.arguments
    ]
    return {part.name for part in parts if isinstance(part, Symbol)}


def _column_behind(values: Any, data: pd.DataFrame) -> str | None:
    """The column that weights name or were taken from, so that `.` leaves it out."""
    if values is None or isinstance(values, str):
        return values
    given = as_column(values, "A column of weights or times", len(data))
    require_same_order(values, data)
    equal = [str(name) for name, column in data.items() if pd.Index(given).equals(pd.Index(column))]
    if given.name in equal:
        return str(given.name)
    if len(equal) > 1:
        raise InputError(
            f"The values given equal the columns {listing(equal)}. Pass the column's name instead."
        )
    return equal[0] if equal else None


def outcome_parts(call: Call) -> tuple[Expression | None, Expression, Expression, Expression | None]:
    """The entry time, the time, the status and `censored=` of a call of Surv."""
    named = dict(call.keywords)
    censored = named.pop("censored", None)
    kind = named.pop("type", None)
    free = [name for name in ("time", "time2", "event") if name not in named]
    named.update(zip(free, call.arguments, strict=False))
    has_entry = len(named) == 3
    known_kinds = (None, Constant("counting" if has_entry else "right"), Constant("mstate"))
    if (
        len(call.arguments) > len(free)
        or "time" not in named
        or named.keys() - {"time", "time2", "event"}
        or kind not in known_kinds
    ):
        raise InputError(
            f"{deparse(call)} is not supported. Write Surv(time, status) or Surv(start, stop, status), "
            "with censored= if need be. Times must be exact or right-censored."
        )
    status = named.get("event") or named.get("time2") or Constant(True)
    return named["time"] if has_entry else None, named["time2" if has_entry else "time"], status, censored


def _read_outcome(call: Call, data: pd.DataFrame, coding: StatusCoding | None) -> Surv:
    entry, time, status, censored = outcome_parts(call)
    for part in (entry, time):
        if isinstance(part, Symbol) and part.name in TRUTH_LETTERS and part.name not in data.columns:
            raise InputError(
                f"The data have no column {part.name!r}. {suggestion(part.name, map(str, data.columns))}"
            )
    censored_values = [Infer.INFER] if censored is None else constants(censored)
    if len(censored_values) != 1:
        raise InputError("censored= takes one value. For several, write the status as !(status %in% c(...)).")
    return Surv(
        evaluate(time, data),
        evaluate(status, data),
        entry=None if entry is None else evaluate(entry, data),
        censored=coding or censored_values[0],
    )
