"""Stable sorting of small integers, at a cost that depends on the node's size alone."""

from typing import NamedTuple

import numpy as np

from pysurvtree.arrays import Indices
from pysurvtree.kernels.compiler import helper

_WIDEST_DIGIT = 16


class Sorter(NamedTuple):
    """Scratch space for `sort_positions`, which leaves its result in `order`."""

    order: Indices
    spare: Indices  # the passes alternate between this and `order`
    starts: Indices  # where the positions with each digit go next


def sorter(n_rows: int) -> Sorter:
    """Allocate the arrays to sort up to `n_rows` keys."""
    n_digits = min(4 * n_rows + 8, 1 << _WIDEST_DIGIT)
    return Sorter(np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32), np.empty(n_digits + 1, np.uint32))


@helper
def _bit_length(value: int) -> int:
    bits = 0
    while value >> bits:
        bits += 1
    return bits


@helper
def sort_positions(keys: Indices, n_rows: int, scratch: Sorter) -> None:
    """Order positions 0 to `n_rows` by their key, with a radix that suits the number of rows."""
    used_bits = 1
    for position in range(n_rows):
        used_bits |= keys[position]
    key_bits = _bit_length(used_bits)
    widest = min(_bit_length(n_rows) + 1, _WIDEST_DIGIT)
    n_passes = (key_bits + widest - 1) // widest
    digit_bits = (key_bits + n_passes - 1) // n_passes
    mask = (1 << digit_bits) - 1
    starts = scratch.starts
    source, target = (scratch.spare, scratch.order) if n_passes % 2 else (scratch.order, scratch.spare)
    for position in range(n_rows):
        source[position] = position
    for shift in range(0, n_passes * digit_bits, digit_bits):
        for digit in range(mask + 2):
            starts[digit] = 0
        for position in range(n_rows):
            starts[((keys[position] >> shift) & mask) + 1] += 1
        for digit in range(mask):
            starts[digit + 1] += starts[digit]
        for index in range(n_rows):
            position = source[index]
            digit = (keys[position] >> shift) & mask
            target[starts[digit]] = position
            starts[digit] += 1
        source, target = target, source
