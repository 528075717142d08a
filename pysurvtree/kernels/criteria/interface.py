"""What the tree grower asks of a split statistic.

A criterion is a named tuple of its data and scratch arrays, with the two methods of `Criterion`.
The grower is compiled once per tuple type, so a run compiles only the criterion that it uses.

Every search reaches a criterion in one form, a series of nested cuts: the row at `position` goes left
at cut `k` when `bins[position] <= k`. Thresholds, category subsets and missing values are all turned
into that form by the search. One given split is the series with bins 0 and 1 and the single cut 0.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper, tuple_method
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.vectors.hints import indices


class NullFit(NamedTuple):
    """Each row of the prepared node under the node's model without a split, before case weights."""

    expected: Floats  # events expected of the row
    residual: Floats  # observed less expected: higher is worse


def null_fit(n_rows: int) -> NullFit:
    """Allocate the arrays for the null fit of a node of up to `n_rows` rows."""
    return NullFit(np.empty(n_rows), np.empty(n_rows))


class Criterion(Protocol):
    """A two-sample statistic, computed from one node's rows alone."""

    @property
    def outcome(self) -> Outcome:
        """The rows that nodes refer to."""

    @property
    def null(self) -> NullFit:
        """Filled by `prepare`."""

    def prepare(self, rows: Indices) -> bool:
        """Do the work that all splits of a node share. Return False if no split of it can be scored."""

    def score(self, rows: Indices, bins: Indices, first: int, stop: int, scores: Floats) -> None:
        """Write the statistic of the cuts from `first` up to `stop` into `scores`, at the cut's index.

        A cut that has no statistic gets 0. When several cuts are scored, one that cannot be the node's best
        may get 0 too.
        """


# Kernels call a criterion's methods through these two. They are inlined, because a call would copy every
# array's header, which costs as much as a small node does.
prepare_node: Callable[[Criterion, Indices], bool] = tuple_method("prepare", forceinline=True)
score_cuts: Callable[[Criterion, Indices, Indices, int, int, Floats], None]
score_cuts = tuple_method("score", forceinline=True)


@helper
def sum_on_the_left(values: Floats, n_rows: int, bins: Indices, first: int, stop: int, sums: Floats) -> None:
    """For each cut from `first` up to `stop`, the sum of a row value over the left child."""
    for cut in indices(first, stop):
        sums[cut] = 0.0
    for position in range(n_rows):
        if bins[position] < stop:
            sums[max(bins[position], first)] += values[position]
    for cut in indices(first + 1, stop):
        sums[cut] += sums[cut - 1]
