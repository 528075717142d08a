"""Writing R code. Users' text only ever enters it as a string constant in plain ASCII."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pysurvtree.data.formula.syntax import Call, Constant, Expression, Symbol, deparse

_RESERVED = {
    "if",
    "else",
    "repeat",
    "while",
    "function",
    "for",
    "in",
    "next",
    "break",
    "TRUE",
    "FALSE",
    "NULL",
    "Inf",
    "NaN",
    "NA",
    "NA_integer_",
    "NA_real_",
    "NA_character_",
    "NA_complex_",
}
_LONGEST_NAME = 40
_LINE_WIDTH = 110


def literal(value: Any) -> str:
    """A constant: None, a number, text, a list or array of these (by columns), or a mapping as a list."""
    if value is None:
        return "NULL"
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, str):
        return '"' + re.sub(r'[^ -~]|["\\]', _escaped, value) + '"'
    if isinstance(value, int | float | np.number):
        if math.isfinite(value):
            return repr(float(value)).removesuffix(".0")
        return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    if isinstance(value, Mapping):
        return f"list({', '.join(f'{name} = {literal(item)}' for name, item in value.items())})"
    items = [literal(item) for item in (value if isinstance(value, list | tuple) else np.ravel(value, "F"))]
    if len(items) == 1:
        return items[0]
    per_line = max(_LINE_WIDTH // (2 + max(map(len, items), default=0)), 1)
    lines = (", ".join(items[start : start + per_line]) for start in range(0, len(items), per_line))
    return "c({})".format(",\n  ".join(lines))


def _escaped(match: re.Match[str]) -> str:
    return "\\" + match[0] if match[0] in '"\\' else f"\\U{{{ord(match[0]) or 0xFFFD:x}}}"


class Names:
    """Gives each of the user's names a plain R name that resembles it, and that nothing else has."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {*_RESERVED, *taken}
        self.given: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        if name not in self.given:
            stem = "_".join(re.findall(r"[A-Za-z0-9.]+", name))[:_LONGEST_NAME]
            candidate = stem = stem if stem[:1].isalpha() else f"x{stem}"
            number = 0
            while candidate in self._taken:
                number += 1
                candidate = f"{stem}.{number}"
            self._taken.add(candidate)
            self.given[name] = candidate
        return self.given[name]


def expression_code(expression: Expression, columns: Mapping[str, str]) -> str:
    """A formula's expression as the user wrote it, so that R applies its own precedence and functions."""
    match expression:
        case Symbol(name):
            return columns.get(name) or literal(name == "T")
        case Constant(value):
            return literal(value)
        case Call(function, arguments, keywords):
            parts = [expression_code(argument, columns) for argument in arguments]
            if function == "(" or function[0].isalpha():
                parts += [f"{name} = {expression_code(value, columns)}" for name, value in keywords]
                return f"{function.strip('(')}({', '.join(parts)})"
            return f" {function} ".join(parts) if len(parts) == 2 else function + parts[0]


def as_r_deparses(expression: Expression) -> str:
    """R finds a variable in a model frame by this text. It differs from `deparse` in the spelling of constants."""
    match expression:
        case Symbol(name) if name in _RESERVED:
            return f"`{name}`"
        case Constant(float(value)) if math.isfinite(value):
            digits = f"{value:.14e}".split("e")
            scientific = f"{digits[0].rstrip('0').rstrip('.')}e{digits[1]}"
            fixed = np.format_float_positional(float(scientific), trim="-")
            return fixed if len(fixed) <= len(scientific) else scientific
        case Call(function, arguments, keywords):
            # `deparse` lays the call out, with a mark in the place of each argument.
            mark, parts = Symbol("\0"), [*arguments, *(value for _, value in keywords)]
            layout = Call(function, (mark,) * len(arguments), tuple((name, mark) for name, _ in keywords))
            first, *rest = deparse(layout).split(deparse(mark))
            return first + "".join(as_r_deparses(part) + text for part, text in zip(parts, rest, strict=True))
    return re.sub(r"[\n\r\t]", lambda match: repr(match[0])[1:-1], deparse(expression))
