"""What the R package calls. Arguments and results cross in R's own serialisation, so NA and factors survive."""

import io
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree import r
from pysurvtree.data.files.r_data import read_r_objects
from pysurvtree.errors import InputError
from pysurvtree.r.named.conventions import Result
from pysurvtree.r.values import serialise
from pysurvtree.storage.models import load, to_bytes

# These hold a value per row or column, even if there is only one.
_VECTORS = (
    "ftime",
    "fstatus",
    "group",
    "strata",
    "cengroup",
    "times",
    "time",
    "est",
    "var",
    "weights_data",
    "weights_test",
)


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(str(key), item) for key, item in value.items()}
    if isinstance(value, pd.DataFrame):
        return value.rename(columns=str).set_axis(range(1, len(value) + 1))
    if np.ma.is_masked(value):
        value = np.array(value.tolist(), dtype=object)
    if isinstance(value, np.ndarray | pd.Categorical) and value.shape == (1,) and name not in _VECTORS:
        (value,) = value.tolist()
        return int(value) if isinstance(value, float) and value.is_integer() else value
    return np.asarray(value) if isinstance(value, np.ndarray) else value


def _tabulated(times: Any, values: Any, at: Any) -> Any:
    """An R function of time, from its values at the failure times. Ours may have been merged with a neighbour."""
    times = np.atleast_1d(times)
    return np.asarray(values).reshape(len(times), -1)[np.minimum(np.searchsorted(times, at), len(times) - 1)]


def _call(function: str, serialised: bytes, model: bytes | None) -> Any:
    given = _plain("", read_r_objects(io.BytesIO(serialised), is_rds=True))
    arguments = {name.replace(".", "_"): value for name, value in given.items()}
    if "object" in arguments:
        fit = arguments["object"]
        arguments["object"] = Result(
            fit, *np.atleast_1d(fit.pop("classes")), model=model and load(io.BytesIO(model))
        )
    if "tf" in arguments:
        arguments["tf"] = partial(_tabulated, arguments["tf"]["time"], arguments["tf"]["values"])
    if isinstance(sizes := arguments.get("sampsize"), dict):
        arguments["sampsize"] = lambda n_rows: float(np.atleast_1d(sizes["by_rows"])[n_rows - 1])
    return getattr(r, function)(**arguments)


def call(function: str, serialised: bytearray, model: bytearray | None = None) -> dict[str, Any]:
    """Run an R-named function. The answer has its `value` and any forest's `model`, or an `error`."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        try:
            result = _call(function, bytes(serialised), None if model is None else bytes(model))
            forest = getattr(result["rf"] if function == "tune" else result, "model", None)
            is_forest = function in ("rfsrc", "tune")
            answer = {
                "value": bytearray(serialise(result)),
                "model": bytearray(to_bytes(forest.model_, forest.rows_, True))
                if forest and is_forest
                else None,
            }
        except InputError as error:
            return {"error": str(error)}
    return answer | {"warnings": list(dict.fromkeys(str(warning.message) for warning in caught))}
