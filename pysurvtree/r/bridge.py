"""What the R package calls. Arguments and results cross in R's own serialisation, so NA and factors survive."""

import io
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree import r
from pysurvtree.data.files.r_data import Frames, read_r
from pysurvtree.data.files.r_format import LIST, Node
from pysurvtree.data.files.r_vectors import NotReadable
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


def _argument(name: str, node: Node, reader: Frames) -> Any:
    if reader.is_frame(node):
        frame = reader.frame(node)
        return frame.set_axis(range(1, len(frame) + 1))
    if node.kind == LIST:
        names = reader.words(node, "names")
        items = [
            _argument(names[place] if names else "", item, reader) for place, item in enumerate(node.value)
        ]
        return dict(zip(names, items, strict=True)) if names else items
    try:
        shape = reader.shape(node)
        value = reader.values(node).reshape(shape, order="F") if shape else reader.column(node).array
    except NotReadable as problem:
        raise InputError(f"The argument {name} {problem}") from None
    if not isinstance(value, pd.Categorical):
        value = _array(value)
    if value.shape == (1,) and name not in _VECTORS:
        (value,) = value.tolist()
        return int(value) if isinstance(value, float) and value.is_integer() else value
    return value


def _array(values: Any) -> np.ndarray:
    """Integers and truth values have None for NA."""
    if isinstance(values, pd.arrays.IntegerArray | pd.arrays.BooleanArray):
        return np.array([None if value is pd.NA else value for value in values.tolist()], dtype=object)
    return np.array(values.tolist(), dtype=object) if np.ma.is_masked(values) else np.asarray(values)


def _tabulated(times: Any, values: Any, at: Any) -> Any:
    """An R function of time, from its values at the failure times. Ours may have been merged with a neighbour."""
    times = np.atleast_1d(times)
    return np.asarray(values).reshape(len(times), -1)[np.minimum(np.searchsorted(times, at), len(times) - 1)]


def _call(function: str, serialised: bytes, model: bytes | None) -> Any:
    given = _argument("", *read_r(serialised))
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
