"""The part of R's expression grammar that model formulas use."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pysurvtree.errors import InputError

LONGEST_FORMULA = 100_000
DEEPEST_NESTING = 100

# Binding powers, as in R's ?Syntax.
_BINARY = {
    "~": 1, "|": 2, "&": 3, "==": 5, "!=": 5, "<": 5, ">": 5, "<=": 5, ">=": 5,
    "+": 6, "-": 6, "*": 7, "/": 7, "%in%": 8, "%%": 8, "%/%": 8, ":": 9, "^": 11,
}  # fmt: skip
_UNARY = {"!": 4, "-": 10, "+": 10}
_CONSTANTS = {"TRUE": True, "FALSE": False, "NULL": None, "NA": float("nan"), "Inf": float("inf")}
_NAME = r"(?:[^\W\d_]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)L?(?![\w.])
      | (?:(?:survival|base|stats|splines|rms)::)?(?P<name>{_NAME})
      | `(?P<quoted>(?:[^`\\]|\\.)+)`
      | "(?P<text>(?:[^"\\]|\\.)*)" | '(?P<single>(?:[^'\\]|\\.)*)'
      | (?P<sign>%in%|%%|%/%|==|!=|<=|>=|\*\*|[-~|&!<>+*/:^(),=])
    )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Symbol:
    name: str


@dataclass(frozen=True)
class Constant:
    value: float | str | bool | None


@dataclass(frozen=True)
class Call:
    """A function call or an operator. Parentheses are the function "("."""

    function: str
    arguments: tuple["Expression", ...]
    keywords: tuple[tuple[str, "Expression"], ...] = ()


Expression = Symbol | Constant | Call


def parse(text: str) -> Expression:
    """The tree of an R expression."""
    if len(text) > LONGEST_FORMULA:
        raise InputError(
            f"The formula is longer than the limit of {LONGEST_FORMULA:,} characters. Use '.' in it."
        )
    parser = _Parser(text.rstrip())
    expression = parser.expression(0, 0)
    parser.expect("end")
    return expression


def walk(expression: Expression) -> Iterator[tuple[Expression, int]]:
    """Every part of an expression, with its depth."""
    pending = [(expression, 0)]
    while pending:
        part, depth = pending.pop()
        yield part, depth
        if isinstance(part, Call):
            children = (*part.arguments, *(value for _, value in part.keywords))
            pending.extend((child, depth + 1) for child in children)


def symbols(expression: Expression) -> set[str]:
    """The column names that an expression uses."""
    return {part.name for part, _ in walk(expression) if isinstance(part, Symbol)}


def refuse_deep_nesting(depth: int) -> None:
    if depth > DEEPEST_NESTING:
        raise InputError(
            f"The formula nests deeper than the limit of {DEEPEST_NESTING}. Compute that term as a column."
        )


def deparse(expression: Expression) -> str:
    """The expression as R prints it."""
    if isinstance(expression, Symbol):
        name = expression.name
        return name if re.fullmatch(_NAME, name) and name not in _CONSTANTS else _quote(name, "`")
    if isinstance(expression, Constant):
        value = expression.value
        if isinstance(value, str):
            return _quote(value, '"')
        if value == -float("inf"):
            return "-Inf"
        named = [name for name, constant in _CONSTANTS.items() if repr(constant) == repr(value)]
        if named or value is None:
            return named[0]
        return f"{value:.15g}" if float(f"{value:.15g}") == value else repr(value)
    function, parts = expression.function, [deparse(argument) for argument in expression.arguments]
    if function in _BINARY and len(parts) == 2:
        return (function if function in ("^", ":", "/", "%%", "%/%") else f" {function} ").join(parts)
    if function in _UNARY:
        return function + parts[0]
    parts += [f"{name} = {deparse(value)}" for name, value in expression.keywords]
    return f"{'' if function == '(' else function}({', '.join(parts)})"


def _quote(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[tuple[str, str, int]] = []
        self.index = 0
        position = 0
        while position < len(text):
            match = _TOKEN.match(text, position)
            if match is None or match.lastgroup is None:
                if text[position] == "$":
                    raise self.error(position, "Name a column without its data frame, as age for d$age.")
                raise self.error(
                    position, "Put names with spaces or signs in back-quotes, as in `age group`."
                )
            kind, value = match.lastgroup, match[match.lastgroup]
            if kind == "sign":
                kind = "^" if value == "**" else value
            elif kind in ("quoted", "text", "single"):
                value = re.sub(r"\\(.)", r"\1", value)
            self.tokens.append((kind, value, position))
            position = match.end()
        self.tokens.append(("end", "", len(text)))

    def error(self, position: int, fix: str) -> InputError:
        rest = self.text[position:].strip()
        return InputError(f"The formula cannot be read at {repr(rest[:30]) if rest else 'its end'}. {fix}")

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[min(self.index + ahead, len(self.tokens) - 1)][0]

    def expect(self, kind: str) -> None:
        if self.peek() != kind:
            fixes = {
                "=": "Compare with '==', as in status == 1.",
                "name": "Join terms with '+', and put names with spaces in back-quotes, as in `age group`.",
            }
            expected = "Nothing more was expected." if kind == "end" else f"A {kind!r} was expected."
            raise self.error(self.tokens[self.index][2], fixes.get(self.peek(), expected))
        self.index += 1

    def expression(self, least_power: int, depth: int) -> Expression:
        refuse_deep_nesting(depth)
        left = self.operand(depth)
        while (power := _BINARY.get(operator := self.peek(), 0)) > least_power:
            self.index += 1
            left = Call(operator, (left, self.expression(power - (operator == "^"), depth + 1)))
        return left

    def operand(self, depth: int) -> Expression:
        kind, value, position = self.tokens[self.index]
        self.index += 1
        if kind == "number":
            return Constant(float(value))
        if kind in ("text", "single"):
            return Constant(value)
        if kind in _UNARY:
            return Call(kind, (self.expression(_UNARY[kind], depth + 1),))
        if kind == "(":
            inner = self.expression(0, depth + 1)
            self.expect(")")
            return Call("(", (inner,))
        if kind == "name" and self.peek() == "(":
            return self.call(value, depth)
        if kind == "name" and value in _CONSTANTS:
            return Constant(_CONSTANTS[value])
        if kind in ("name", "quoted"):
            return Symbol(value)
        raise self.error(position, "A column name, a number or '(' was expected.")

    def call(self, function: str, depth: int) -> Call:
        self.expect("(")
        arguments: list[Expression] = []
        keywords: list[tuple[str, Expression]] = []
        while self.peek() not in (")", "end"):
            if arguments or keywords:
                self.expect(",")
            if self.peek() == "name" and self.peek(1) == "=":
                self.index += 2
                keywords.append((self.tokens[self.index - 2][1], self.expression(0, depth + 1)))
            else:
                arguments.append(self.expression(0, depth + 1))
        self.expect(")")
        return Call(function, tuple(arguments), tuple(keywords))
