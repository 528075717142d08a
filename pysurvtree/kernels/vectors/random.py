"""Random draws and samples inside kernels, from a state that belongs to one tree."""

import numpy as np
from numpy.typing import NDArray

from pysurvtree.arrays import Codes, Flags, Indices
from pysurvtree.kernels.compiler import inlined, kernel

RandomState = NDArray[np.uint64]


@inlined
def random_share(state: RandomState) -> float:
    """A uniform number from 0 up to 1, by the SplitMix64 generator."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(bits >> np.uint64(11)) * 2.0**-53


@inlined
def random_below(state: RandomState, bound: int) -> int:
    """A uniform integer from 0 to `bound` - 1."""
    return int(random_share(state) * bound)


@kernel
def draw_clusters(state: RandomState, size: int, cluster: Codes, is_drawn: Flags, rows: Indices) -> int:
    """List the rows of a uniformly random set of `size` clusters (Knuth's selection sampling), and count them."""
    for index in range(len(is_drawn)):
        is_drawn[index] = drawn = random_below(state, len(is_drawn) - index) < size
        size -= drawn
    n_rows = 0
    for row in range(len(cluster)):
        rows[np.uint64(n_rows)] = row
        n_rows += is_drawn[np.uint32(cluster[row])]
    return n_rows


@kernel
def clear_bits(bits: NDArray[np.uint8], rows: Indices) -> None:
    """Set these rows' bits to zero, in an array that `numpy.packbits` made."""
    for row in rows:
        bits[row >> 3] &= ~(128 >> (row & 7))
