"""Small operations on quads, and on tables that hold a quad in each row."""

from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.kernels.compiler import inlined
from pysurvtree.kernels.vectors.lanes import Lanes, if_above, lane_of, load_quad, quad, store_quad

_TINIEST = 1e-300


@inlined
def in_all_lanes(value: float) -> Lanes:
    return quad(value, value, value, value)


@inlined
def counting_from(first: int) -> Lanes:
    return quad(first, first + 1, first + 2, first + 3)


@inlined
def total(lanes: Lanes) -> float:
    return (lane_of(lanes, 0) + lane_of(lanes, 2)) + (lane_of(lanes, 1) + lane_of(lanes, 3))


@inlined
def clear_quads(table: Floats, first: int, stop: int) -> None:
    for row in range(first, stop):
        store_quad(table, row, in_all_lanes(0.0))


@inlined
def add_to_quad(table: Floats, row: Any, lanes: Lanes) -> None:
    store_quad(table, row, load_quad(table, row) + lanes)


@inlined
def cell_of(place: int, first: int, stop: int) -> np.uint32:
    """Where a bin's rows count for the cuts from `first` up to `stop`. Those that never go left fall in cell `stop`."""
    return np.uint32(min(max(place, first), stop))


@inlined
def unless_zero(weight: Lanes, lanes: Lanes) -> Lanes:
    """The lanes, with 0 wherever the weight is 0, even in place of NaN. Where the weight is NaN they are kept."""
    return if_above(_TINIEST, weight * weight, 0.0, lanes)
