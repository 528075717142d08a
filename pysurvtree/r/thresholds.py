"""Thresholds that part rows alike in R, whose logarithms and powers can differ from ours in the last digits."""

from collections.abc import Sequence

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.dataset import Schema
from pysurvtree.data.formula.syntax import Call, Expression, walk
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError
from pysurvtree.kernels.nodes import reach
from pysurvtree.r.recipes import variables_of

_INEXACT_FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "^")
_LAST_DIGITS = 1e-14


def thresholds_for_r(schema: Schema, trees: Sequence[Tree], values: Floats | None) -> list[Floats]:
    """A threshold is a row's own value, so it is raised past the rounding. `values` are the fit's rows, if known."""
    thresholds = [reach(tree.nodes.threshold) for tree in trees]
    for index, variable in enumerate(variables_of(schema)):
        # A sum can be far smaller than its terms, but keeps their errors.
        if schema.encoding.predictors[index].levels is not None or not _sums_inexact_terms(variable):
            continue
        if values is not None and _rounding_decides(trees, values, index):
            raise InputError(
                f"A split on {schema.encoding.names[index]} parts rows whose values differ only by rounding, so R "
                "could send them to other leaves. Compute it as a rounded column of the data, and fit again."
            )
        for tree, own in zip(trees, thresholds, strict=True):
            own[tree.nodes.feature == index] += _LAST_DIGITS
    return thresholds


def _sums_inexact_terms(variable: Expression) -> bool:
    calls = [part for part, _ in walk(variable) if isinstance(part, Call)]
    sums = [part for part in calls if part.function in ("+", "-") and len(part.arguments) == 2]
    return any(
        isinstance(part, Call) and part.function in _INEXACT_FUNCTIONS
        for one in sums
        for part, _ in walk(one)
    )


def _rounding_decides(trees: Sequence[Tree], values: Floats, index: int) -> bool:
    """Whether a row lies so little above a threshold on its way that it could be under the raised one in R."""
    seen = np.unique(values[:, index])
    close = seen[1:][np.diff(seen) <= 2 * _LAST_DIGITS]
    rows = np.ascontiguousarray(values[np.isin(values[:, index], close)])
    lowered = rows.copy()
    lowered[:, index] -= 2 * _LAST_DIGITS
    return bool(len(rows)) and any((tree.apply(rows) != tree.apply(lowered)).any() for tree in trees)
