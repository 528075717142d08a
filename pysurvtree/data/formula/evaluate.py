"""The value of an R expression on a data frame, with R's rules for missing values."""

import inspect
import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import (
    as_numbers,
    factorise,
    is_category,
    is_logical,
    is_missing,
    is_number,
    label,
    match_levels,
    refuse_respellings,
    refuse_rows,
    with_timestamps,
)
from pysurvtree.data.formula.syntax import (
    Call,
    Constant,
    Expression,
    Symbol,
    deparse,
    refuse_deep_nesting,
    walk,
)
from pysurvtree.data.numerals import as_measured, as_spelt, has_numerals
from pysurvtree.data.predictors import column_named
from pysurvtree.errors import InputError, listing, suggestion

TRUTH_LETTERS = {"T": True, "F": False}  # unless the data have such a column
_LONGEST_SEQUENCE = 100_000
_COMPARISONS = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge,
}  # fmt: skip
# Each takes floats, and its arguments have R's names.
_NUMERIC: dict[str, Callable[..., Any]] = {
    "+": lambda x, y=0.0: x + y,
    "-": lambda x, y=None: -x if y is None else x - y,
    "*": lambda x, y: x * y,
    "/": lambda x, y: x / y,
    # NumPy can round the powers of x and -x differently, and a tree would split on that.
    "^": lambda x, y: np.abs(x) ** y * np.sign(x) ** y,
    "%%": lambda x, y: x % y,
    "%/%": lambda x, y: x // y,
    "log": lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
    "log2": lambda x: np.log2(x),
    "log10": lambda x: np.log10(x),
    "log1p": lambda x: np.log1p(x),
    "exp": lambda x: np.exp(x),
    "sqrt": lambda x: np.sqrt(x),
    "abs": lambda x: np.abs(x),
    "floor": lambda x: np.floor(x),
    "ceiling": lambda x: np.ceil(x),
    "pmin": lambda x, *others: reduce(np.minimum, others, x),
    "pmax": lambda x, *others: reduce(np.maximum, others, x),
    "as.numeric": lambda x: x,
    "as.integer": lambda x: np.trunc(x),
}


def evaluate(expression: Expression, data: pd.DataFrame) -> pd.Series:
    """One value per row of `data`."""
    refuse_deep_nesting(max(depth for _, depth in walk(expression)))
    return _Evaluator(data, fitting=True).column(expression)


def evaluate_on_new_rows(expression: Expression, data: pd.DataFrame) -> pd.Series:
    """`evaluate` without the checks for misspelt levels, which a few new rows may simply lack."""
    evaluator = _Evaluator(data, fitting=False)
    if isinstance(expression, Call) and (name := id_name(expression)):
        column = evaluator.column(Symbol(name))
        if is_number(column):
            # The levels stay numbers, so that 1.1 is not taken for a model's text "1.1" when it also knows "1.10".
            codes, levels = factorise(column)
            return pd.Series(pd.Categorical.from_codes(codes, pd.Index(levels)), data.index)
    return evaluator.column(expression)


def id_name(expression: Expression) -> str | None:
    """The column whose values `id` or `factor(id)` takes as they are."""
    match expression:
        case Symbol(name) | Call("factor" | "as.factor", (Symbol(name),), ()) if name not in TRUTH_LETTERS:
            return name
    return None


def with_ids(data: pd.DataFrame, expressions: Iterable[Expression]) -> pd.DataFrame:
    """The data in which a cluster, stratum or subject has its file's spelling."""
    columns = [column_named(data, name) for name in filter(None, map(id_name, expressions))]
    texts = {str(column.name): as_spelt(column) for column in columns if has_numerals(column)}
    return data.assign(**texts) if texts else data


def require_known_functions(expression: Expression, others: Iterable[str]) -> None:
    """For an expression that did not come through a fit, and so has not been evaluated."""
    known = {*_NUMERIC, *_Evaluator(pd.DataFrame(), fitting=False).functions, "c", ":", "Surv", *others}
    for part, depth in walk(expression):
        refuse_deep_nesting(depth)
        if isinstance(part, Call) and part.function not in known:
            raise InputError(f"{part.function} is not supported in a formula.")


def constants(expression: Expression) -> list[Any]:
    """The values of a literal such as `2`, `-1`, `"a"`, `1:3` or `c(1, 2)`."""
    match expression:
        case Constant(value):
            return [value]
        case Symbol(name) if name in TRUTH_LETTERS:
            return [TRUTH_LETTERS[name]]
        case Call("c" | "(", arguments, ()):
            return [value for argument in arguments for value in constants(argument)]
        case Call("-", (Constant(float(value)),)):
            return [-value]
        case Call(":", (start, end)):
            match constants(start), constants(end):
                case [float(low)], [float(high)] if abs(high - low) <= _LONGEST_SEQUENCE:
                    step = 1 if high >= low else -1
                    return [low + step * index for index in range(int(abs(high - low)) + 1)]
    raise InputError(f'{deparse(expression)} must be a constant, such as 2, "a", 1:3 or c(1, 2).')


def _logical(values: Any, missing: Any, index: pd.Index) -> pd.Series:
    return pd.Series(pd.arrays.BooleanArray(np.asarray(values, bool), np.asarray(missing, bool)), index=index)


def _as_timestamps(column: pd.Series) -> pd.Series:
    """pandas leaves Python's own dates as objects, and its nanoseconds reach only the year 2262."""
    return column.dt.as_unit("us") if column.dtype.kind == "M" else with_timestamps(column)


class _Evaluator:
    def __init__(self, data: pd.DataFrame, fitting: bool) -> None:
        self.data = data
        self.fitting = fitting
        self.functions: dict[str, Callable[..., pd.Series]] = {
            "(": lambda x: self.column(x),
            "I": lambda x: self.column(x),
            "!": lambda x: ~self.truth(x),
            "&": lambda x, y: self.truth(x) & self.truth(y),
            "|": lambda x, y: self.truth(x) | self.truth(y),
            "is.na": lambda x: pd.Series(is_missing(self.column(x)), index=data.index),
            "%in%": self.is_in,
            "ifelse": self.if_else,
            "factor": self.factor,
            "as.factor": lambda x: self.factor(x),
            "ordered": partial(self.factor, ordered=Constant(True)),
            "relevel": self.relevel,
            "cut": self.cut,
            **{sign: partial(self.compare, sign) for sign in _COMPARISONS},
        }

    def column(self, expression: Expression) -> pd.Series:
        if isinstance(expression, Symbol):
            if expression.name in TRUTH_LETTERS and expression.name not in self.data.columns:
                return self.column(Constant(TRUTH_LETTERS[expression.name]))
            return as_measured(column_named(self.data, expression.name))
        if isinstance(expression, Constant):
            return pd.Series(expression.value, index=self.data.index)
        function = _NUMERIC.get(expression.function) or self.functions.get(expression.function)
        if function is None:
            known = sorted(name for name in (*_NUMERIC, *self.functions) if name[0].isalpha())
            raise InputError(
                f"{deparse(expression)} is not supported in a formula. Compute it as a column of the data. "
                + suggestion(expression.function, known)
            )
        try:
            inspect.signature(function).bind(*expression.arguments, **dict(expression.keywords))
        except TypeError as error:
            raise InputError(f"{deparse(expression)} has the wrong arguments: {error}.") from None
        if expression.function in _NUMERIC:
            return self.arithmetic(function, expression)
        return function(*expression.arguments, **dict(expression.keywords))

    def numbers(self, expression: Expression) -> Floats:
        column = self.column(expression)
        if is_category(column):
            raise InputError(f"{deparse(expression)} is a factor, so it cannot be used as a number.")
        return as_numbers(column, deparse(expression))

    def truth(self, expression: Expression) -> pd.Series:
        values = self.numbers(expression)
        return _logical(values != 0, np.isnan(values), self.data.index)

    def arithmetic(self, function: Callable[..., Any], call: Call) -> pd.Series:
        if call.function == "-" and len(call.arguments) == 2:
            end, start = (_as_timestamps(self.column(argument)) for argument in call.arguments)
            if end.dtype.kind == start.dtype.kind == "M":
                if (end.dt.tz is None) != (start.dt.tz is None):
                    raise InputError(
                        f"In {deparse(call)}, only one of the dates has a time zone. Give both one, or neither."
                    )
                return pd.Series((end - start).to_numpy() / np.timedelta64(1, "D"), index=end.index)
            # A column of dates has no type if it is empty in all the rows.
            if "M" in (end.dtype.kind, start.dtype.kind) and (
                is_missing(end).all() or is_missing(start).all()
            ):
                return pd.Series(np.nan, index=end.index)
            # Where one column was read as dates, the fault lies in the other.
            if end.dtype.kind == "M":
                self.numbers(call.arguments[1])
        arguments = [self.numbers(argument) for argument in call.arguments]
        keywords = {name: self.numbers(value) for name, value in call.keywords}
        with np.errstate(all="ignore"):
            result = pd.Series(function(*arguments, **keywords), index=self.data.index)
        was_missing = np.isnan([*arguments, *keywords.values()]).any(axis=0)
        refuse_rows(result, result.isna().to_numpy() & ~was_missing, f"{deparse(call)} is undefined")
        return result

    def compare(self, sign: str, x: Expression, y: Expression) -> pd.Series:
        left, right = self.column(x), self.column(y)
        missing = is_missing(left) | is_missing(right)
        holds = _COMPARISONS[sign]
        if all(is_number(side) or is_logical(side) for side in (left, right)):
            return _logical(holds(self.numbers(x), self.numbers(y)), missing, self.data.index)
        for side, other in ((x, y), (y, x)):
            if isinstance(other, Constant):
                self.require_levels(side, [other.value])
        ordered = [side for side in (left, right) if is_category(side) and side.cat.ordered]
        if sign in ("==", "!="):
            levels = list(
                dict.fromkeys(label(level) for side in (left, right) for level in factorise(side)[1])
            )
        elif ordered:
            levels = [label(level) for level in ordered[0].cat.categories]
        else:
            # Text has no order, so this raises the error that names the word among the numbers.
            return _logical(holds(self.numbers(x), self.numbers(y)), missing, self.data.index)
        left_codes, left_unknown = match_levels(left, levels)
        right_codes, right_unknown = match_levels(right, levels)
        if left_unknown or right_unknown:
            raise InputError(
                f"{listing(left_unknown + right_unknown)} has no place in the order {listing(levels)}."
            )
        return _logical(holds(left_codes, right_codes), missing, self.data.index)

    def require_levels(self, x: Expression, wanted: list[Any]) -> None:
        """Refuse a comparison that a misspelt or unreadable value would silently make false."""
        if not self.fitting or isinstance(x, Constant):
            return
        column = self.column(x)
        if is_number(column) and not any(isinstance(value, str) for value in wanted):
            return
        if not is_category(column) and all(isinstance(value, float) for value in wanted):
            self.numbers(x)
            return
        levels = [label(level) for level in factorise(column)[1]]
        refuse_respellings(column, levels, deparse(x))
        for value in wanted:
            if value == value and label(value) not in levels:
                raise InputError(
                    f"{deparse(x)} never has the value {label(value)!r}. {suggestion(label(value), levels)}"
                )

    def is_in(self, x: Expression, table: Expression) -> pd.Series:
        column, wanted = self.column(x), constants(table)
        self.require_levels(x, wanted)
        if is_logical(column):
            wanted = [value == 1 if value in (0, 1) else value for value in wanted]
        found = match_levels(column, [label(value) for value in wanted])[0] >= 0
        # R answers FALSE for a missing value, unless the table holds NA.
        return pd.Series(
            found | (is_missing(column) & any(value != value for value in wanted)), index=column.index
        )

    def if_else(self, test: Expression, yes: Expression, no: Expression) -> pd.Series:
        truth = self.numbers(test)
        choices = [self.column(choice).to_numpy(object, na_value=np.nan) for choice in (yes, no)]
        chosen = np.where(truth != 0, choices[0], choices[1])
        chosen[np.isnan(truth)] = np.nan
        return pd.Series(chosen, index=self.data.index).infer_objects()

    def factor(
        self,
        x: Expression,
        levels: Expression | None = None,
        labels: Expression | None = None,
        *,
        ordered: Expression | None = None,
    ) -> pd.Series:
        column = self.column(x)
        if levels is not None:
            names = [label(level) for level in constants(levels)]
        elif labels is None:
            codes, found = factorise(column)
            names = [label(found[code]) for code in np.unique(codes[codes >= 0])]
        else:
            raise InputError(
                f"factor({deparse(x)}) needs levels= beside labels=, so that new rows get the same labels."
            )
        codes, unknown = match_levels(column, names)
        if unknown:
            raise InputError(
                f"{deparse(x)} holds {listing(unknown)}, which levels= does not list. Add it there."
            )
        shown = names if labels is None else [label(text) for text in constants(labels)]
        if len(set(shown)) != len(names):
            raise InputError(f"factor({deparse(x)}) needs one distinct label for each distinct level.")
        is_ordered = (
            is_category(column) and column.cat.ordered if ordered is None else constants(ordered) == [True]
        )
        return pd.Series(
            pd.Categorical.from_codes(codes, pd.Index(shown), ordered=is_ordered), index=column.index
        )

    def cut(self, x: Expression, **learnt: Expression) -> pd.Series:
        """In the form that `learning` gives it, with every argument a constant."""
        if learnt.keys() != {"breaks", "labels", "right", "include.lowest", "ordered_result"}:
            raise InputError(
                "cut() makes predictors and strata. Compute anything else as a column of the data."
            )
        breaks, labels = np.array(constants(learnt["breaks"])), [*map(label, constants(learnt["labels"]))]
        right, has_end, ordered = (
            constants(learnt[name]) == [True] for name in ("right", "include.lowest", "ordered_result")
        )
        values = self.numbers(x)
        codes = np.searchsorted(breaks, values, side="left" if right else "right") - 1
        if has_end:
            codes[values == breaks[0]], codes[values == breaks[-1]] = 0, len(labels) - 1
        refuse_rows(
            pd.Series(values, self.data.index),
            ((codes < 0) | (codes >= len(labels))) & ~np.isnan(values),
            f"{deparse(x)} is outside the intervals of cut(), from {labels[0]} to {labels[-1]},",
            "Widen them with -Inf and Inf, or add include.lowest = TRUE.",
        )
        codes[np.isnan(values)] = -1
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels), ordered), self.data.index)

    def relevel(self, x: Expression, ref: Expression) -> pd.Series:
        column = self.factor(x)
        levels = list(column.cat.categories)
        match constants(ref):
            case [str(first)] if not column.cat.ordered:
                self.require_levels(x, [first])
                return column.cat.set_categories([first, *(level for level in levels if level != first)])
        raise InputError(
            f'relevel takes an unordered factor and a level in quotes, as in ref = "{levels[0]}".'
        )
