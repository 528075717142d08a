"""Coefficients that are multiplied by a function of time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.errors import InputError, suggestion

TimeFunction = Callable[[Floats], Any]


@dataclass(frozen=True)
class VaryingColumns:
    """crr's `cov2` and `tf`: the last columns have an effect that varies in time, and no constant one."""

    function: TimeFunction
    n_columns: int

    def __call__(self, names: list[str], times: Floats) -> tuple[list[str], list[int], Floats]:
        factors = np.asarray(self.function(times), dtype=float).reshape(len(times), -1)
        if factors.shape[1] != self.n_columns or not np.isfinite(factors).all():
            raise InputError("tf must give a finite value for each failure time and each column of cov2.")
        constant = np.ones((len(times), len(names) - self.n_columns))
        return names, list(range(len(names))), np.hstack([constant, factors])


def time_effects(time_varying: Any, names: list[str], times: Floats) -> tuple[list[str], list[int], Floats]:
    """All coefficients' names, their columns of the model matrix, and their factors at each event time."""
    if isinstance(time_varying, VaryingColumns):
        return time_varying(names, times)
    if time_varying is not None and not isinstance(time_varying, Mapping):
        raise InputError("time_varying must map names to functions of time, as in {'age': numpy.log}.")
    if not time_varying:
        return names, list(range(len(names))), np.ones((1, len(names)))
    all_names, columns, factors = list(names), list(range(len(names))), [np.ones(len(times))] * len(names)
    for name, given in time_varying.items():
        if name not in names:
            raise InputError(
                f"time_varying names {name!r}, which is not a coefficient. {suggestion(str(name), names)}"
            )
        functions = list(given) if isinstance(given, list | tuple) else [given]
        for number, function in enumerate(functions, 1):
            with np.errstate(all="ignore"):
                values = np.asarray(function(times) if callable(function) else np.nan, dtype=float)
            if values.shape != times.shape or not np.isfinite(values).all() or not values.any():
                raise InputError(
                    f"time_varying for {name!r} must be a function that is finite at each event time, and not all zero."
                )
            all_names.append(f"{name}:f{number if len(functions) > 1 else ''}(time)")
            columns.append(names.index(name))
            factors.append(values)
    return all_names, columns, np.column_stack(factors)
