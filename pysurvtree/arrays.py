"""Names for the array types that the package passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]
Codes = NDArray[np.int32]
# Unsigned, because numba then skips the wrap-around test for negative indices in hot loops.
Indices = NDArray[np.uint32]
