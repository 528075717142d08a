"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]
Codes = NDArray[np.int32]
# Unsigned, because numba then skips the wrap-around test for negative indices in hot loops.
Indices = NDArray[np.uint32]

_CACHED_CELLS = 2**15


def transposed(matrix: NDArray[Any]) -> NDArray[Any]:
    """A transposed copy in row order, made in pieces that fit the cache, which is several times faster."""
    result = np.empty(matrix.shape[::-1], matrix.dtype)
    source, target = (matrix, result.T) if len(matrix) > len(result) else (matrix.T, result)
    step = max(_CACHED_CELLS // max(source.shape[1], 1), 64)
    for start in range(0, len(source), step):
        target[start : start + step] = source[start : start + step]
    return result
