"""Splines and polynomials, which give one numeric predictor several columns of a model matrix."""

import warnings
from collections.abc import Callable
from typing import TypeGuard

import numpy as np
from scipy.interpolate import BSpline

from pysurvtree.arrays import Floats
from pysurvtree.data.formula.evaluate import constants
from pysurvtree.data.formula.syntax import Call, Expression, deparse, symbols
from pysurvtree.errors import PysurvtreeWarning


def _b_splines(knots: Floats, boundary: Floats, degree: int) -> BSpline:
    everyone = np.sort(np.concatenate([np.repeat(boundary, degree + 1), knots]))
    return BSpline(everyone, np.eye(len(everyone) - degree - 1)[:, 1:], degree)


def natural_spline(x: Floats, knots: Floats, boundary: Floats) -> Floats:
    """Cubic B-splines, combined so that they have no curvature at the boundary, and straight beyond it."""
    splines = _b_splines(knots, boundary, 3)
    without_curvature = np.linalg.qr(splines(boundary, 2).T, mode="complete")[0][:, 2:]
    natural, inside = BSpline(splines.t, splines.c @ without_curvature, 3), np.clip(x, *boundary)
    columns, beyond = natural(inside), np.flatnonzero(x != inside)
    columns[beyond] += natural(inside[beyond], 1) * (x - inside)[beyond, None]
    return np.asarray(columns)


def _ns(x: Floats, learnt: dict[str, Floats]) -> Floats:
    return natural_spline(x, learnt["knots"], learnt["Boundary.knots"])


def _bs(x: Floats, learnt: dict[str, Floats]) -> Floats:
    return np.asarray(_b_splines(learnt["knots"], learnt["Boundary.knots"], int(learnt["degree"][0]))(x))


def _rcs(x: Floats, learnt: dict[str, Floats]) -> Floats:
    """Truncated cubes, in the units of x."""
    knots = learnt["parms"]
    cubes = np.maximum(x[:, None] - knots, 0.0) ** 3 / np.ptp(knots) ** 2
    to_last = (knots[-2] - knots[:-2]) / (knots[-1] - knots[-2])
    return np.column_stack([x, cubes[:, :-2] - cubes[:, [-2]] * (1 + to_last) + cubes[:, [-1]] * to_last])


def _poly(x: Floats, learnt: dict[str, Floats]) -> Floats:
    degree = int(learnt["degree"][0])
    if "alpha" not in learnt:
        return x[:, None] ** np.arange(1, degree + 1)
    alpha, squares, columns = learnt["alpha"], learnt["norm2"], [np.zeros(len(x)), np.ones(len(x))]
    for power in range(degree):
        columns.append((x - alpha[power]) * columns[-1] - squares[power + 1] / squares[power] * columns[-2])
    return np.column_stack(columns[2:]) / np.sqrt(squares[2:])


BASES: dict[str, Callable[[Floats, dict[str, Floats]], Floats]] = {
    "ns": _ns,
    "bs": _bs,
    "rcs": _rcs,
    "poly": _poly,
}


def is_basis(expression: Expression) -> TypeGuard[Call]:
    return isinstance(expression, Call) and expression.function in BASES


def learnt_numbers(call: Call) -> dict[str, Floats]:
    """The knots or coefficients in a call that `learning.learnt` made, by R's names."""
    found = dict(call.keywords)
    if isinstance(coefs := found.pop("coefs", None), Call):
        found.update(coefs.keywords)
    return {name: np.array(constants(value), float) for name, value in found.items()}


def basis_columns(call: Call, x: Floats) -> Floats:
    """Rows x columns, with NaN where x is missing."""
    learnt = learnt_numbers(call)
    if (
        call.function == "bs"
        and ((x < learnt["Boundary.knots"][0]) | (x > learnt["Boundary.knots"][1])).any()
    ):
        message = (
            f"Some values of {deparse(call.arguments[0])} are beyond the boundary knots of bs(), where its "
            "polynomials can run wild. ns() goes on in a straight line."
        )
        warnings.warn(message, PysurvtreeWarning, stacklevel=2)
    return BASES[call.function](x, learnt)


def column_suffixes(call: Call) -> list[str]:
    """What R adds to the term's name for each of its columns."""
    n_columns = BASES[call.function](np.empty(0), learnt_numbers(call)).shape[1]
    if call.function == "rcs":
        return [min(symbols(call), default="") + "'" * index for index in range(n_columns)]
    return [str(number) for number in range(1, n_columns + 1)] if n_columns > 1 else [""]
