"""R's values as Python's. They cross in R's own serialisation, so NA and factors survive."""

import io
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data.files.r_data import Frames, read_r
from pysurvtree.data.files.r_format import LIST, NULL, RAW, Node
from pysurvtree.data.files.r_vectors import NotReadable
from pysurvtree.errors import InputError
from pysurvtree.storage.models import load

# These hold a value per row or column, even if there is only one.
_VECTORS = (
    *("ftime", "fstatus", "group", "strata", "cengroup", "times", "time", "est", "var"),
    *("weights_data", "weights_test", "thresholds"),
)


def from_r(serialised: bytes) -> Any:
    """Raw bytes are a saved estimator, and a list with `at` and `values` is a function that R has tabulated."""
    return _value("", *read_r(serialised))


def with_underscores(given: dict[str, Any]) -> dict[str, Any]:
    """R's arguments under their Python names."""
    return {name.replace(".", "_"): value for name, value in given.items()}


def _value(name: str, node: Node, reader: Frames) -> Any:
    if node.kind == NULL:
        return None
    if node.kind == RAW:
        return _loaded(node.value.tobytes())
    if reader.is_frame(node):
        frame = reader.frame(node)
        return frame.set_axis(range(1, len(frame) + 1))
    if node.kind == LIST:
        names = reader.words(node, "names")
        items = [_value(names[place] if names else "", item, reader) for place, item in enumerate(node.value)]
        if names == ["at", "values"]:
            return partial(_tabulated, *items)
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


# A script calls on the same forest again and again.
@lru_cache(maxsize=2)
def _loaded(saved: bytes) -> Any:
    return load(io.BytesIO(saved))


def _array(values: Any) -> np.ndarray:
    """Integers and truth values have None for NA."""
    if isinstance(values, pd.arrays.IntegerArray | pd.arrays.BooleanArray):
        return np.array([None if value is pd.NA else value for value in values.tolist()], dtype=object)
    return np.array(values.tolist(), dtype=object) if np.ma.is_masked(values) else np.asarray(values)


def _tabulated(points: Any, values: Any, at: Any) -> Any:
    """The value at the next point, since one of our times may have been merged with a neighbour."""
    points = np.atleast_1d(points)
    return np.atleast_1d(values)[np.minimum(np.searchsorted(points, at), len(points) - 1)]
