"""The parts of a formula that depend on the data of the fit: knots, centres, scales and breaks.

Each such call is rewritten with what it has learnt as constants, as R does in `predvars`. New rows are then read
exactly as the rows of the fit were. Unlike in R, that also holds for a call inside another.
"""

import inspect
from collections.abc import Callable
from functools import reduce
from typing import Any, cast

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import is_logical, is_number, refuse_rows
from pysurvtree.data.formula.bases import is_basis
from pysurvtree.data.formula.evaluate import TRUTH_LETTERS, constants, evaluate
from pysurvtree.data.formula.syntax import Call, Constant, Expression, deparse, symbols
from pysurvtree.errors import InputError

MOST_KNOTS = 100
MOST_INTERVALS = 2_000
_MOST_DEGREE = 20
_HEAVY_TIE = 0.05  # rms gives an extreme value with this share of the rows a knot beside it
_YES, _NO = Constant(True), Constant(False)
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
}
_SUMMARIES: dict[str, Callable[..., Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": lambda x: np.std(x, ddof=1),
    "min": np.min,
    "max": np.max,
    "range": lambda x: [np.min(x), np.max(x)],
}
LEARNING_FUNCTIONS = {"ns", "bs", "rcs", "poly", "scale", "cut", "quantile", "seq", *_SUMMARIES}


def learnt(variable: Expression, data: pd.DataFrame) -> Expression:
    """A variable of a formula in a form that needs only one row at a time."""
    learner = _Learner(data)
    match variable:
        case Call("strata", arguments):
            parts = tuple(map(learner.rewritten, arguments))
            # R names the levels of strata with their variables, unless all of these are factors or text.
            columns = [evaluate(part, data) for part in parts]
            is_short = not any(is_number(column) or is_logical(column) for column in columns)
            return Call("strata", parts, (("shortlabel", Constant(is_short)),))
        case Call("offset", (inner,), ()):
            return Call("offset", (learner.rewritten(inner),))
    return cast(Call, learner.apply(variable)) if is_basis(variable) else learner.rewritten(variable)


def _vector(values: Any) -> Call:
    return Call("c", tuple(Constant(value if isinstance(value, str) else float(value)) for value in values))


def _call(function: str, x: Expression, **keywords: Expression) -> Call:
    names = {"boundary": "Boundary.knots", "include_lowest": "include.lowest"}
    return Call(function, (x,), tuple((names.get(name, name), value) for name, value in keywords.items()))


def _flag(expression: Expression) -> bool:
    if constants(expression) not in ([True], [False]):
        raise InputError(f"{deparse(expression)} must be TRUE or FALSE.")
    return bool(constants(expression)[0])


class _Learner:
    """The methods with the names of R's functions take their arguments, in R's order."""

    def __init__(self, data: pd.DataFrame) -> None:
        self.data = data

    def rewritten(self, expression: Expression) -> Expression:
        if not isinstance(expression, Call):
            return expression
        if is_basis(expression) or expression.function == "offset":
            raise InputError(f"{deparse(expression)} must be a whole term, with one predictor inside it.")
        if expression.function in ("scale", "cut"):
            return cast(Call, self.apply(expression))
        if expression.function in LEARNING_FUNCTIONS:
            values = self.numbers(expression)
            return Call("(", (Constant(float(values[0])),)) if len(values) == 1 else _vector(values)
        return Call(
            expression.function,
            tuple(map(self.rewritten, expression.arguments)),
            tuple((name, self.rewritten(value)) for name, value in expression.keywords),
        )

    def apply(self, call: Call) -> Any:
        method = getattr(self, "summary" if call.function in _SUMMARIES else call.function)
        keywords = {name.replace(".", "_").lower(): value for name, value in call.keywords}
        try:
            inspect.signature(method).bind(call, *call.arguments, **keywords)
        except TypeError as error:
            raise InputError(f"{deparse(call)} has the wrong arguments: {error}.") from None
        return method(call, *call.arguments, **keywords)

    def predictor(self, call: Call, x: Expression, least_distinct: int) -> tuple[Expression, Floats]:
        """The expression for new rows, and its known values. As in R, rows that lack other predictors count."""
        inner = self.rewritten(x)
        column = evaluate(Call("as.numeric", (inner,)), self.data)
        refuse_rows(column, np.isinf(column.to_numpy()), f"{deparse(x)} is infinite")
        values = column.dropna().to_numpy()
        if (n_distinct := len(np.unique(values))) < least_distinct:
            raise InputError(
                f"{deparse(call)} needs at least {least_distinct} different values, and has {n_distinct}."
            )
        return inner, values

    def numbers(self, expression: Expression) -> Floats:
        """The value of an argument such as `c(40, 60)`, `0:4/4` or `quantile(age, c(0.1, 0.9))`."""
        match expression:
            case Call("c" | "(", arguments, ()):
                return np.concatenate([np.empty(0), *map(self.numbers, arguments)])
            case Call(sign, (first, second)) if sign in _ARITHMETIC:
                left, right = self.numbers(first), self.numbers(second)
                if len(left) == len(right) or 1 in (len(left), len(right)):
                    with np.errstate(all="ignore"):
                        return np.asarray(_ARITHMETIC[sign](left, right))
            case Call("-", (inner,)):
                return -self.numbers(inner)
            case Call(function) if function in (*_SUMMARIES, "quantile", "seq"):
                return np.atleast_1d(self.apply(expression))
        values = constants(expression)
        if not all(isinstance(value, float) for value in values):
            raise InputError(f"{deparse(expression)} must be numbers.")
        return np.array(values)

    def count(self, call: Call, name: str, expression: Expression, least: int, most: int) -> int:
        values = self.numbers(expression)
        if len(values) != 1 or not least <= values[0] <= most or values[0] % 1:
            raise InputError(f"In {deparse(call)}, {name} must be a whole number from {least} to {most}.")
        return int(values[0])

    def complete(self, call: Call, x: Expression, na_rm: Expression) -> Floats:
        values = self.predictor(call, x, 1 + (call.function == "sd"))[1]
        if len(values) < len(self.data) and not _flag(na_rm):
            raise InputError(f"{deparse(x)} has missing values. Add na.rm = TRUE to {deparse(call)}.")
        return values

    def summary(self, call: Call, x: Expression, *, na_rm: Expression = _NO) -> Any:
        return _SUMMARIES[call.function](self.complete(call, x, na_rm))

    def quantile(
        self, call: Call, x: Expression, probs: Expression | None = None, na_rm: Expression = _NO
    ) -> Floats:
        shares = np.linspace(0, 1, 5) if probs is None else self.numbers(probs)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise InputError(f"In {deparse(call)}, the probabilities must be from 0 to 1.")
        return _quantiles(self.complete(call, x, na_rm), shares)

    def seq(self, call: Call, start: Expression, to: Expression, by: Expression | None = None) -> Floats:
        parts = np.concatenate([self.numbers(part) for part in (start, to, by or Constant(1.0))])
        with np.errstate(all="ignore"):
            n_steps = (parts[1] - parts[0]) / parts[2] if len(parts) == 3 else -1
        if not 0 <= n_steps <= MOST_INTERVALS:
            raise InputError(f"{deparse(call)} must reach its end in at most {MOST_INTERVALS:,} steps.")
        return np.asarray(parts[0] + parts[2] * np.arange(int(n_steps + 1e-10) + 1))

    def scale(
        self, call: Call, x: Expression, center: Expression = _YES, scale: Expression = _YES
    ) -> Expression:
        inner, values = self.predictor(call, x, 2)

        def setting(given: Expression, found: float, neutral: float) -> float:
            if deparse(given) in ("TRUE", "FALSE", *TRUTH_LETTERS):
                return found if _flag(given) else neutral
            if len(numbers := self.numbers(given)) != 1 or not np.isfinite(numbers[0]):
                raise InputError(f"In {deparse(call)}, {deparse(given)} must be TRUE, FALSE or one number.")
            return float(numbers[0])

        middle = setting(center, float(values.mean()), 0.0)
        unit = setting(scale, float(np.sqrt(np.sum((values - middle) ** 2) / (len(values) - 1))), 1.0)
        centred = Call("(", (Call("-", (Call("(", (inner,)), Constant(middle))),))
        return Call("(", (Call("/", (centred, Constant(unit))),))

    def cut(
        self,
        call: Call,
        x: Expression,
        breaks: Expression,
        labels: Expression | None = None,
        include_lowest: Expression = _NO,
        right: Expression = _YES,
        dig_lab: Expression | None = None,
        ordered_result: Expression = _NO,
    ) -> Call:
        is_count = len(points := np.sort(self.numbers(breaks))) == 1
        inner, values = self.predictor(call, x, 1 + is_count)
        if is_count:
            n_intervals = self.count(call, "the number of intervals", breaks, 2, MOST_INTERVALS)
            points = np.linspace(values.min(), values.max(), n_intervals + 1)
            points[[0, -1]] += np.ptp(values) / 1000 * np.array([-1, 1])
        if not 2 <= len(points) <= MOST_INTERVALS + 1 or not (points[1:] > points[:-1]).all():
            raise InputError(f"{deparse(call)} needs 2 to {MOST_INTERVALS + 1:,} breaks that all differ.")
        if labels is None:
            digits = 3 if dig_lab is None else self.count(call, "dig.lab", dig_lab, 1, 17)
            names = _interval_labels(points, digits, _flag(right), _flag(include_lowest))
        elif len(set(names := constants(labels))) != len(names) or len(names) != len(points) - 1:
            raise InputError(f"{deparse(call)} needs one distinct label for each of its intervals.")
        options = {"include_lowest": include_lowest, "right": right, "ordered_result": ordered_result}
        flags = {name: Constant(_flag(value)) for name, value in options.items()}
        exact = _call("cut", inner, breaks=_vector(points), labels=_vector(names), **flags)
        if not (is_count or symbols(breaks)):
            return exact
        # Breaks that come from these rows must hold them all, and their outer intervals take any later ones too.
        evaluate(exact, self.data)
        points[[0, -1]] = -np.inf, np.inf
        return _call("cut", inner, breaks=_vector(points), labels=_vector(names), **flags)

    def spline(
        self,
        call: Call,
        x: Expression,
        least_df: int,
        given: tuple[Expression | None, Expression | None, Expression | None],
        intercept: Expression,
    ) -> tuple[Expression, dict[str, Expression]]:
        """`given` are the call's df, knots and boundary knots."""
        df, knots, ends = (None if part == Constant(None) else part for part in given)
        if _flag(intercept):
            raise InputError(f"The baseline hazard is the intercept, so {deparse(call)} cannot have one.")
        if df is not None and knots is not None:
            raise InputError(f"Give {deparse(call)} either df or knots.")
        inner, values = self.predictor(call, x, 2)
        boundary = np.array([values.min(), values.max()]) if ends is None else np.sort(self.numbers(ends))
        values = values[(values >= boundary[0]) & (values <= boundary[-1])] if len(boundary) else values[:0]
        if len(boundary) != 2 or not 0 < np.ptp(boundary) < np.inf or not len(values):
            raise InputError(
                f"{deparse(call)} needs two boundary knots with some of the values between them."
            )
        if knots is None:
            n_knots = 0 if df is None else self.count(call, "df", df, least_df, MOST_KNOTS) - least_df
            inside = _off_boundary(_quantiles(values, np.linspace(0, 1, n_knots + 2)[1:-1]), boundary)
        else:
            inside = np.sort(self.numbers(knots))
        if len(inside) > MOST_KNOTS or not ((inside > boundary[0]) & (inside < boundary[1])).all():
            raise InputError(
                f"{deparse(call)} needs at most {MOST_KNOTS} knots, all strictly between {boundary[0]:g} and "
                f"{boundary[1]:g}. If most of the values are at one end, choose them with knots=."
            )
        return inner, {"knots": _vector(inside), "boundary": _vector(boundary)}

    def ns(
        self,
        call: Call,
        x: Expression,
        df: Expression | None = None,
        knots: Expression | None = None,
        intercept: Expression = _NO,
        boundary_knots: Expression | None = None,
    ) -> Call:
        inner, found = self.spline(call, x, 1, (df, knots, boundary_knots), intercept)
        return _call("ns", inner, **found)

    def bs(
        self,
        call: Call,
        x: Expression,
        df: Expression | None = None,
        knots: Expression | None = None,
        degree: Expression | None = None,
        intercept: Expression = _NO,
        boundary_knots: Expression | None = None,
    ) -> Call:
        power = 3 if degree is None else self.count(call, "degree", degree, 1, _MOST_DEGREE)
        inner, found = self.spline(call, x, power, (df, knots, boundary_knots), intercept)
        return _call("bs", inner, **found, degree=Constant(float(power)))

    def rcs(self, call: Call, x: Expression, parms: Expression | None = None) -> Call:
        knots = np.array([5.0]) if parms is None else self.numbers(parms)
        inner, values = self.predictor(call, x, 5 if len(knots) == 1 else 2)
        if len(knots) == 1:
            n_knots = 5 if parms is None else self.count(call, "the number of knots", parms, 3, MOST_KNOTS)
            knots = _knots_of_rms(values, n_knots)
        if not 3 <= len(knots := np.unique(knots)) <= MOST_KNOTS or not np.isfinite(knots).all():
            raise InputError(
                f"{deparse(call)} needs 3 to {MOST_KNOTS} different knots. If many values are tied, choose them, "
                f"as in rcs({deparse(x)}, c(1, 3, 10))."
            )
        return _call("rcs", inner, parms=_vector(knots))

    def poly(
        self, call: Call, x: Expression, degree: Expression | None = None, *, raw: Expression = _NO
    ) -> Call:
        power = 1 if degree is None else self.count(call, "the degree", degree, 1, _MOST_DEGREE)
        inner, values = self.predictor(call, x, power + 1)
        if _flag(raw):
            return _call("poly", inner, degree=Constant(float(power)), raw=_YES)
        centre = values.mean()
        basis, triangle = np.linalg.qr(np.vander(values - centre, power + 1, increasing=True))
        coefs = {
            "alpha": _vector((centre + (values - centre) @ basis**2)[:-1]),
            "norm2": _vector([1.0, *np.diag(triangle) ** 2]),
        }
        return _call(
            "poly", inner, degree=Constant(float(power)), coefs=Call("list", (), tuple(coefs.items()))
        )


def _quantiles(values: Floats, shares: Floats) -> Floats:
    return np.asarray(np.quantile(values, shares), dtype=float)


def _off_boundary(knots: Floats, boundary: Floats) -> Floats:
    """As in R, a knot on the boundary moves an eighth of the way to the nearest other."""

    def moved(knots: Floats, end: float) -> Floats:
        others = knots[knots != end]
        nearest = others[np.argmin(np.abs(others - end))] if len(others) else end
        return np.where(knots == end, end + (nearest - end) / 8, knots)

    return reduce(moved, boundary, knots)


def _knots_of_rms(values: Floats, n_knots: int) -> Floats:
    """Harrell's quantiles, with his rules for small samples and for ties. None where he has no rule."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) - 2 <= n_knots:
        return distinct[1:-1]
    outer = 0.1 if n_knots == 3 else 0.05 if n_knots <= 6 else 0.025
    is_heavy = counts / len(values) >= _HEAVY_TIE
    first, last = (
        distinct[[place]][: int(is_heavy[end] and not is_heavy[1:-1].any())]
        for end, place in ((0, 1), (-1, -2))
    )
    rest = np.sort(values[(values > first.max(initial=-np.inf)) & (values < last.min(initial=np.inf))])
    n_free = n_knots - len(first) - len(last)
    knots = _quantiles(rest, np.linspace(outer if n_free > 2 else 0.5, 1 - outer, n_free))
    if len(np.unique(knots)) < min(n_free, 3):
        return np.empty(0)
    if len(rest) < 100 and n_free > 1:
        knots[0], knots[-1] = knots[0] if len(first) else rest[4], knots[-1] if len(last) else rest[-5]
    return np.concatenate([first, knots, last])


def _interval_labels(points: Floats, digits: int, right: bool, include_lowest: bool) -> list[str]:
    """With as many digits as it takes to tell the breaks apart."""
    infinity = " Inf" if points[0] == -np.inf else "Inf"  # R pads it to the width of -Inf
    for shown in range(digits, 18):
        texts = [
            {np.inf: infinity, -np.inf: "-Inf"}.get(point) or f"{point + 0.0:.{shown}g}" for point in points
        ]
        if len(set(texts)) == len(texts):
            break
    opening, closing = (["(["[not right]] * (len(points) - 1), ["])"[not right]] * (len(points) - 1))
    if include_lowest:
        opening[0], closing[-1] = "[", "]"
    return [
        f"{one}{low},{high}{other}"
        for one, low, high, other in zip(opening, texts, texts[1:], closing, strict=False)
    ]
