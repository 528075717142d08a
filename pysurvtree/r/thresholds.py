"""Thresholds that part rows alike in R, whose logarithms and powers can differ from ours in the last digits."""

from collections.abc import Sequence

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.dataset import Schema
from pysurvtree.data.formula.syntax import Call, Expression, walk
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError
from pysurvtree.r.recipes import variables_of

_INEXACT_FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "^")
_LAST_DIGITS = 1e-14


def thresholds_for_r(schema: Schema, trees: Sequence[Tree], values: Floats | None) -> list[Floats]:
    """A threshold is a row's own value, so it is raised past the rounding. `values` are the fit's rows, if known."""
    thresholds = [tree.nodes.threshold.copy() for tree in trees]
    for index, least_size in _inexact_predictors(schema).items():
        if values is not None and _rounding_decides(trees, values, index, least_size):
            raise InputError(
                f"A split on {schema.encoding.names[index]} parts rows whose values differ only by rounding, so R "
                "could send them to other leaves. Compute it as a rounded column of the data, or write a square as "
                "I(x * x), and fit again."
            )
        for tree, own in zip(trees, thresholds, strict=True):
            splits = (tree.nodes.feature == index) & np.isfinite(own)
            own[splits] += _rounding(own[splits], least_size)
    return thresholds


def _inexact_predictors(schema: Schema) -> dict[int, float]:
    """By their places, each with the least size to which its rounding is relative."""
    found = {}
    for index, variable in enumerate(variables_of(schema)):
        functions = {part.function for part, _ in walk(variable) if isinstance(part, Call)}
        if functions.intersection(_INEXACT_FUNCTIONS) and schema.encoding.predictors[index].levels is None:
            # A sum can be far smaller than its terms, but keeps their errors.
            found[index] = float(_sums_inexact_terms(variable))
    return found


def _sums_inexact_terms(variable: Expression) -> bool:
    calls = [part for part, _ in walk(variable) if isinstance(part, Call)]
    sums = [part for part in calls if part.function in ("+", "-") and len(part.arguments) == 2]
    return any(
        isinstance(part, Call) and part.function in _INEXACT_FUNCTIONS
        for one in sums
        for part, _ in walk(one)
    )


def _rounding(values: Floats, least_size: float) -> Floats:
    return _LAST_DIGITS * np.maximum(np.abs(values), least_size)


def _rounding_decides(trees: Sequence[Tree], values: Floats, index: int, least_size: float) -> bool:
    """Whether a row lies so little above a threshold on its way that it could be under the raised one in R."""
    seen = np.unique(values[:, index])
    close = seen[1:][np.diff(seen) <= 2 * _rounding(seen[1:], least_size)]
    rows = np.ascontiguousarray(values[np.isin(values[:, index], close)])
    lowered = rows.copy()
    lowered[:, index] -= 2 * _rounding(rows[:, index], least_size)
    return bool(len(rows)) and any((tree.apply(rows) != tree.apply(lowered)).any() for tree in trees)
