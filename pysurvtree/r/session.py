"""Running R code on Python values. This is the only module that uses rpy2."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.errors import MissingSoftwareError


def require_r(packages: Iterable[str]) -> None:
    """Start R, or say what to install."""
    packages = list(packages)
    try:
        from rpy2 import robjects  # noqa: F401
    except Exception as error:  # without R, or with too old a one, rpy2 raises errors of many kinds
        from_conda = " ".join(f"r-{package.lower()}" for package in packages)
        raise MissingSoftwareError(
            f"This needs R and rpy2, which could not be started ({type(error).__name__}: {error}). "
            f"Run 'conda install -c conda-forge r-base rpy2 {from_conda}'. Or install R, then "
            f"'pip install rpy2', and in R run {_install_call(packages)}."
        ) from None
    code = "packages[!vapply(packages, requireNamespace, TRUE, quietly = TRUE)]"
    if missing := run_r(code, attach=False, packages=packages):
        raise MissingSoftwareError(f"R lacks packages that this needs. In R, run {_install_call(missing)}.")


def _install_call(packages: list[str]) -> str:
    return "install.packages(c({}))".format(", ".join(f'"{package}"' for package in packages))


def _to_r(value: Any) -> Any:
    """Columns are converted here, because rpy2's converters lose integer NA and the order of levels."""
    from rpy2 import rinterface, robjects

    if callable(value):

        def call() -> Any:
            value()
            return rinterface.BoolSexpVector([True])

        return rinterface.rternalize(call)
    if isinstance(value, pd.DataFrame):
        columns = robjects.ListVector({str(name): _to_r(column) for name, column in value.items()})
        return robjects.r("function(x) data.frame(x, check.names = FALSE)")(columns)
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return robjects.r("array")(_to_r(value.ravel("F")), _to_r(value.shape))
    column = pd.Series(value)
    if isinstance(column.dtype, pd.CategoricalDtype):
        make = robjects.r("function(x, levels, ordered) factor(levels[x], levels, ordered = ordered)")
        codes = column.cat.codes.astype(float).where(column.notna()) + 1
        return make(_to_r(codes), _to_r(column.cat.categories.astype(str)), bool(column.cat.ordered))
    if column.dtype.kind == "O":
        return robjects.StrVector([robjects.NA_Character if pd.isna(text) else text for text in column])
    numbers = robjects.FloatVector(column.to_numpy(float, na_value=np.nan))
    numbers = robjects.r("function(x) replace(x, is.na(x), NA)")(numbers)
    return robjects.r("as.logical")(numbers) if column.dtype.kind == "b" else numbers


def _from_r(value: Any) -> Any:
    from rpy2 import robjects

    if isinstance(value, robjects.ListVector):
        return {name: _from_r(item) for name, item in value.items()}
    if isinstance(value, robjects.StrVector):
        return list(value)
    if not isinstance(value, robjects.Vector):
        return None
    numbers = np.array(robjects.r("as.double")(value))
    shape = robjects.r("dim")(value)
    if shape is not robjects.NULL and len(shape):
        return numbers.reshape(tuple(shape), order="F")
    return numbers[0] if len(numbers) == 1 else numbers


def unserialise(content: bytes) -> Any:
    """The rpy2 object that these bytes describe."""
    from rpy2 import rinterface, robjects
    from rpy2.rinterface_lib import openrlib

    with openrlib.rlock, robjects.default_converter.context():
        return robjects.r("unserialize")(rinterface.ByteSexpVector.from_memoryview(memoryview(content)))


def run_r(code: str, /, *, attach: bool = True, **values: Any) -> Any:
    """The value of R code that sees the keyword arguments as variables; with `attach`, also survival's.

    A named list comes back as a dict, text as a list, and numbers as a float or an array. Any thread may call it.
    """
    from rpy2 import robjects
    from rpy2.rinterface_lib import openrlib

    with openrlib.rlock, robjects.default_converter.context():
        library = "suppressMessages(library(survival)); " * attach
        function = robjects.r(f"{library}function({', '.join(values)}) {{\n{code}\n}}")
        return _from_r(function(*map(_to_r, values.values())))
