"""Running R code on Python values, for benchmarks and tests."""

from typing import Any

import numpy as np
import pandas as pd


def _to_r(value: Any) -> Any:
    """Columns are converted by hand, because rpy2's converters lose integer NA and the order of levels."""
    from rpy2 import robjects

    if isinstance(value, pd.DataFrame):
        columns = robjects.ListVector({str(name): _to_r(column) for name, column in value.items()})
        return robjects.r("function(x) data.frame(x, check.names = FALSE)")(columns)
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return robjects.r["array"](_to_r(value.ravel("F")), _to_r(value.shape))
    column = pd.Series(value)
    if isinstance(column.dtype, pd.CategoricalDtype):
        make = robjects.r("function(x, levels, ordered) factor(levels[x], levels, ordered = ordered)")
        codes = column.cat.codes.astype(float).where(column.notna()) + 1
        return make(_to_r(codes), _to_r(column.cat.categories.astype(str)), bool(column.cat.ordered))
    if column.dtype.kind == "O":
        return robjects.StrVector([robjects.NA_Character if pd.isna(text) else text for text in column])
    numbers = robjects.FloatVector(column.to_numpy(float, na_value=np.nan))
    numbers = robjects.r("function(x) replace(x, is.na(x), NA)")(numbers)
    return robjects.r["as.logical"](numbers) if column.dtype.kind == "b" else numbers


def _from_r(value: Any) -> Any:
    from rpy2 import robjects

    if isinstance(value, robjects.ListVector):
        return {name: _from_r(item) for name, item in value.items()}
    if isinstance(value, robjects.StrVector):
        return list(value)
    if not isinstance(value, robjects.Vector):
        return None
    numbers = np.array(robjects.r["as.double"](value))
    shape = robjects.r["dim"](value)
    if shape is not robjects.NULL and len(shape):
        return numbers.reshape(tuple(shape), order="F")
    return numbers[0] if len(numbers) == 1 else numbers


def run_r(code: str, **values: Any) -> Any:
    """The value of R code that sees the keyword arguments as variables, with survival attached.

    A named list comes back as a dict, text as a list, and numbers as a float or an array.
    """
    from rpy2 import robjects

    function = robjects.r(
        f"suppressMessages(library(survival)); function({', '.join(values)}) {{\n{code}\n}}"
    )
    return _from_r(function(*map(_to_r, values.values())))
