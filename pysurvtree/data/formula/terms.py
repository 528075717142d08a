"""The algebra of a formula's right side: from `a * b - c` to a list of terms."""

from pysurvtree.data.formula.syntax import (
    Call,
    Constant,
    Expression,
    Symbol,
    deparse,
    refuse_deep_nesting,
    walk,
)
from pysurvtree.errors import InputError

MOST_TERMS = 100_000

Term = frozenset[Expression]  # the variables that interact; one for a main effect


class TermReader:
    """Expands a right side, in which `.` stands for `dot`."""

    def __init__(self, dot: list[Symbol]) -> None:
        self.dot = dot
        self.variables: dict[Expression, None] = {}  # in order of appearance, removed ones included
        self.written_out: set[Expression] = set()

    def terms(self, expression: Expression) -> list[tuple[Expression, ...]]:
        """The terms in R's order: main effects first, then interactions by their size."""
        found = sorted(self.expand(expression, 0), key=len)
        place = {variable: index for index, variable in enumerate(self.variables)}
        return [tuple(sorted(term, key=place.__getitem__)) for term in found]

    def expand(self, expression: Expression, depth: int) -> list[Term]:
        refuse_deep_nesting(depth)
        # A long sum leans to the left. Walking down it in a loop keeps the recursion shallow.
        steps = []
        while (
            isinstance(expression, Call)
            and expression.function in ("+", "-")
            and len(expression.arguments) == 2
        ):
            steps.append((expression.function, expression.arguments[1]))
            expression = expression.arguments[0]
        terms = dict.fromkeys(self.product(expression, depth))
        for sign, operand in reversed(steps):
            if sign == "-" and operand == Constant(1.0):
                _refuse_no_intercept()
            for term in self.expand(operand, depth + 1):
                if sign == "+":
                    terms[term] = None
                else:
                    terms.pop(term, None)
        return list(terms)

    def product(self, expression: Expression, depth: int) -> list[Term]:
        match expression:
            case Constant(1.0):
                return []
            case Constant(0.0) | Call("-", (Constant(1.0),)):
                _refuse_no_intercept()
            case Constant():
                raise InputError(
                    f"{deparse(expression)} is a constant, not a predictor. Write arithmetic inside I(), "
                    "and put a column's name in back-quotes, not in quotes."
                )
            case Symbol("."):
                return [self.variable(column) for column in self.dot]
            case Call("(" | "+", (inner,)):
                return self.expand(inner, depth + 1)
            case Call("-", (inner,)):
                self.expand(inner, depth + 1)
                return []
            case Call("^", (base, Constant(float(power)))) if power >= 1 and power.is_integer():
                terms = factors = self.expand(base, depth + 1)
                for _ in range(min(int(power), len(factors)) - 1):
                    terms = _interact(factors, terms)
                return terms
            case Call(":" | "*" | "/" | "%in%" as sign, (first, second)):
                left, right = self.expand(first, depth + 1), self.expand(second, depth + 1)
                if sign == "/":
                    return left + _interact([frozenset().union(*left)], right)
                if sign == "%in%":
                    return _interact(left, [frozenset().union(*right)])
                return (left + right if sign == "*" else []) + _interact(left, right)
            case Call("adjust", parts, ()) if parts:
                inner_terms = [term for part in parts for term in self.expand(part, depth + 1)]
                marked = {
                    one: Call("adjust", (one,))
                    for one in self.variables
                    if any(one in t for t in inner_terms)
                }
                self.variables |= dict.fromkeys(marked.values())
                return [frozenset(map(marked.__getitem__, term)) for term in inner_terms]
            case Call("^" | "~" | "|"):
                raise InputError(
                    f"{deparse(expression)} is not a term. Write arithmetic and logic inside I()."
                )
        found = self.variable(expression)
        self.written_out |= found
        return [found]

    def variable(self, expression: Expression) -> Term:
        refuse_deep_nesting(max(depth for _, depth in walk(expression)))
        self.variables[expression] = None
        return frozenset({expression})


def _interact(left: list[Term], right: list[Term]) -> list[Term]:
    if len(left) * len(right) > MOST_TERMS:
        raise InputError(
            f"The formula expands to more than the limit of {MOST_TERMS:,} terms. Use fewer interactions."
        )
    return list(dict.fromkeys(one | other for one in left for other in right))


def _refuse_no_intercept() -> None:
    raise InputError("A survival model always has a baseline hazard. Remove '- 1' or '+ 0' from the formula.")
