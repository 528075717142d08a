"""The vector operations have two forms: a Python body, and the instructions that kernels run. They must agree."""

import inspect
import itertools
import operator

import numba
import numpy as np
import pytest
from numba.core import imputils
from numba.core.errors import TypingError
from numpy.testing import assert_array_equal

from pysurvtree.kernels.vectors import hints, lanes
from pysurvtree.kernels.vectors.hints import choose, count_bits, indices
from pysurvtree.kernels.vectors.lanes import (
    QUAD,
    WIDTH,
    aligned,
    broadcast,
    count_below,
    from_lane,
    if_above,
    lane_of,
    lane_table,
    load,
    load_quad,
    quad,
    quad_table,
    store,
    store_quad,
    where_at_least,
)

# The largest rank marks an unused lane. Kernels hold bins and rows as unsigned numbers.
NO_RANK = 2**31 - 1
EDGE_DOUBLES = [0.0, -0.0, 1.0, 5e-324, -1e308, np.inf, -np.inf, np.nan]
INDEX_TYPES = [np.int64, np.int32, np.uint32]
ARITHMETIC = [operator.add, operator.iadd, operator.sub, operator.isub, operator.mul, operator.imul]
TESTED = set()


def covers(*operations):
    TESTED.update(operations)
    return lambda test: test


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def doubles(rng, *shape):
    return np.where(rng.random(shape) < 0.3, rng.choice(EDGE_DOUBLES, shape), rng.normal(size=shape))


def ranks(rng, *shape):
    return np.where(rng.random(shape) < 0.3, NO_RANK, rng.integers(8, size=shape)).astype(np.int32)


def assert_forms_agree(function, cases):
    """Run the function compiled and as Python, and compare its result and all that it wrote."""
    compiled = numba.njit(function)
    for arguments in cases:
        outcomes = []
        for form in (compiled, function):
            copies = [one.copy() if isinstance(one, np.ndarray) else one for one in arguments]
            with np.errstate(all="ignore"):
                outcomes.append([form(*copies), *copies])
        for found, expected in zip(*outcomes, strict=True):
            # Unlike equality, the text tells -0.0 from 0.0.
            assert repr(np.asarray(found).tolist()) == repr(np.asarray(expected).tolist()), arguments


@covers(load, store)
@pytest.mark.parametrize("values", [doubles, ranks])
def test_rows_are_loaded_and_stored(rng, values):
    def copy_row(table, source, target):
        store(table, target, load(table, source))

    rows = itertools.product(INDEX_TYPES, range(4), range(4))
    assert_forms_agree(
        copy_row, [(values(rng, 4, WIDTH), kind(one), kind(other)) for kind, one, other in rows]
    )


@covers(load_quad, store_quad)
def test_quads_are_loaded_and_stored_at_any_offset(rng):
    def copy_quad(array, source, target):
        store_quad(array, target, load_quad(array, source))

    starts = itertools.product(INDEX_TYPES, range(9), range(9))
    assert_forms_agree(
        copy_quad, [(doubles(rng, 8 + QUAD), kind(one), kind(other)) for kind, one, other in starts]
    )


@covers(quad, lane_of, if_above, operator.truediv, operator.itruediv)
def test_quads_are_built_compared_and_divided(rng):
    def calculate(table, number, place):
        lanes = quad(number, place, 2.5, np.inf)
        store_quad(table, 1, if_above(load_quad(table, 0), lanes, load_quad(table, 1), number))
        store_quad(table, 2, if_above(place, load_quad(table, 2), 0.0, 1.0))
        lanes /= load_quad(table, 0)
        store_quad(table, 3, number / lanes)
        return lane_of(load_quad(table, 0), place)

    cases = itertools.product([*EDGE_DOUBLES, 0.3], [*range(QUAD), np.uint32(2)])
    assert_forms_agree(calculate, [(doubles(rng, 4, QUAD), *case) for case in cases])


@covers(count_bits)
def test_count_bits():
    assert_forms_agree(
        lambda word: count_bits(word), [(np.uint64(word),) for word in (0, 1, 0b1011, 2**63, 2**64 - 1)]
    )


@covers(broadcast)
def test_broadcast(rng):
    def fill(table, value):
        store(table, 0, broadcast(value))

    assert_forms_agree(fill, [(doubles(rng, 1, WIDTH), value) for value in [*EDGE_DOUBLES, rng.normal(), 3]])


@covers(from_lane)
def test_from_lane_with_bins_before_in_and_after_the_block(rng):
    def fill(table, first, value):
        store(table, 0, from_lane(first, value))

    firsts = [-NO_RANK, *range(-2, WIDTH + 2), NO_RANK, np.uint32(5)]
    cases = itertools.product(firsts, [*EDGE_DOUBLES, rng.normal()])
    assert_forms_agree(fill, [(doubles(rng, 1, WIDTH), *case) for case in cases])


@covers(where_at_least, count_below)
def test_comparisons_of_ranks(rng):
    def compare(table, bound, value):
        store(table, 1, where_at_least(load(table, 0), bound, value))
        return count_below(load(table, 0), bound)

    tables = [
        *ranks(rng, 5, 2, WIDTH),
        np.zeros((2, WIDTH), np.int32),
        np.full((2, WIDTH), NO_RANK, np.int32),
    ]
    bounds = [-1, *(kind(bound) for kind in INDEX_TYPES for bound in (*range(9), NO_RANK - 1, NO_RANK))]
    assert_forms_agree(compare, itertools.product(tables, bounds, (0, 1, 7)))


@covers(*ARITHMETIC)
@pytest.mark.parametrize("operation", ARITHMETIC)
@pytest.mark.parametrize("kind", ["doubles", "ranks", "quads"])
def test_arithmetic_is_that_of_numpy(rng, operation, kind):
    read, write, step = (load_quad, store_quad, QUAD) if kind == "quads" else (load, store, 1)

    def calculate(array, number):
        write(array, 2 * step, operation(read(array, 0), read(array, step)))
        write(array, 3 * step, operation(read(array, 0), number))
        write(array, 4 * step, operation(number, read(array, 0)))

    values, numbers = (ranks, [0, 1, -3, 7]) if kind == "ranks" else (doubles, [*EDGE_DOUBLES, rng.normal()])
    shape = (5 * QUAD,) if kind == "quads" else (5, WIDTH)
    assert_forms_agree(calculate, [(values(rng, *shape), number) for number in numbers * 5])


@pytest.mark.parametrize(
    "misuse",
    [
        lambda table, ranks: store(table, 0, load(ranks, 0)),
        lambda table, ranks: store(table, 0, load(table, 0) + load_quad(table[0], 0)),
        lambda table, ranks: store(table, 0, load(table[:, ::2], 0)),
        lambda table, ranks: store_quad(table[0], 0, load(table, 0)),
    ],
)
def test_lanes_of_the_wrong_kind_do_not_compile(misuse):
    with pytest.raises(TypingError):
        numba.njit(misuse)(lane_table(1), np.zeros((1, WIDTH), np.int32))


@covers(aligned, lane_table, quad_table)
def test_tables_start_at_a_cache_line():
    for size in range(1, 40):
        flat, table = aligned(size), lane_table(size)
        assert (flat.shape, table.shape) == ((size,), (size, WIDTH))
        assert quad_table(2, size).shape == (2, size, QUAD)
        assert quad_table(size).ctypes.data % 64 == flat.ctypes.data % 64 == table.ctypes.data % 64 == 0


@covers(choose)
def test_choose():
    numbers = [-1, 2**40, np.int32(-7), np.uint32(2**32 - 1)]
    cases = itertools.product((True, False), numbers, numbers[1:])
    assert_forms_agree(lambda condition, one, other: choose(condition, one, other), cases)


@covers(indices)
def test_indices_are_a_range_without_negative_numbers():
    listed = numba.njit(lambda first, stop: list(indices(first, stop)))
    for first, stop in itertools.product(range(-2, 4), repeat=2):
        assert_array_equal(listed(first, stop), [index for index in range(first, stop) if index >= 0])


def test_every_operation_has_a_case():
    modules = {lanes.__name__: lanes, hints.__name__: hints}
    defined = {
        function
        for module in modules.values()
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ in modules and not name.startswith("_")
    }
    # Operators have no function of their own, so they are found by the instructions registered for them.
    registered = {
        operation for emit, operation, _ in imputils.builtin_registry.functions if emit.__module__ in modules
    }
    assert defined | registered == TESTED
