"""What the tree grower asks of a split statistic.

A criterion is a named tuple of its data and scratch arrays, with the two methods of `Criterion`.
The grower is compiled once per tuple type, so a run compiles only the criterion that it uses.

Every search reaches a criterion in one form, a series of nested cuts: the row at `position` goes left
at cut `k` when `bins[position] <= k`. Thresholds, category subsets and missing values are all turned
into that form by the search. One given split is the series with bins 0 and 1 and the single cut 0.

A criterion that can bound its statistic has the two methods of `BoundedCriterion` too. The search then scores
only the cuts that could win.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper, inlined, tuple_method
from pysurvtree.kernels.outcome import Outcome
from pysurvtree.kernels.vectors.hints import indices
from pysurvtree.kernels.vectors.quads import cell_of

# A ceiling must be this share under the best. That is far more than rounding, and than the tolerance for ties, so all
# cuts that could tie are scored, and the order of the visits cannot decide between them.
MARGIN = 1e-6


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

        A cut that has no statistic gets 0. A slow criterion returns early if `outcome.halt` is set.
        """


class Contest(NamedTuple):
    """The cuts of a series that could still be the node's best."""

    live: Indices  # those cuts, in ascending order
    leader: int  # the one with the highest ceiling; -1 in the first round, when all are live and unbounded
    n_cuts: int  # of the whole series
    to_beat: float
    ceiling: Floats  # per cut: its statistic is at most this
    scores: Floats  # per cut: its statistic once it is settled, and 0 until then


class BoundedCriterion(Criterion, Protocol):
    def exhaustive_up_to(self) -> int:
        """Return the number of cuts up to which scoring them all is faster than bounding them."""

    def bound(self, rows: Indices, bins: Indices, contest: Contest) -> None:
        """Lower the ceilings of live cuts, and `settle` some: at least one, unless it is the first round."""


def _any_number(criterion: Criterion) -> int:
    return 2**62


def _no_bound(criterion: Criterion, rows: Indices, bins: Indices, contest: Contest) -> None:
    pass


# Kernels call a criterion's methods through these. They are inlined, because a call would copy every
# array's header, which costs as much as a small node does.
prepare_node: Callable[[Criterion, Indices], bool] = tuple_method("prepare", forceinline=True)
score_cuts: Callable[[Criterion, Indices, Indices, int, int, Floats], None]
score_cuts = tuple_method("score", forceinline=True)
exhaustive_up_to: Callable[[Criterion], int] = tuple_method("exhaustive_up_to", _any_number, forceinline=True)
bound_cuts: Callable[[Criterion, Indices, Indices, Contest], None]
bound_cuts = tuple_method("bound", _no_bound, forceinline=True)


@inlined
def settle(contest: Contest, cut: int, statistic: float) -> None:
    """Enter a live cut's exact statistic, which takes it out of the next round."""
    contest.scores[cut], contest.ceiling[cut] = statistic, 0.0


@inlined
def lower_ceiling(contest: Contest, cut: int, bound: float) -> None:
    """A bound that is NaN changes nothing."""
    contest.ceiling[cut] = bound if bound < contest.ceiling[cut] else contest.ceiling[cut]


@inlined
def live_range(contest: Contest) -> tuple[int, int]:
    return np.int64(contest.live[0]), np.int64(contest.live[len(contest.live) - 1]) + 1  # type: ignore[return-value]


@helper
def sum_on_the_left(values: Floats, n_rows: int, bins: Indices, first: int, stop: int, sums: Floats) -> None:
    """For each cut from `first` up to `stop`, the sum of a row value over the left child."""
    for cut in indices(first, stop):
        sums[cut] = 0.0
    for position in range(n_rows):
        # A factor costs less than a branch that cannot be predicted.
        sums[cell_of(bins[position], first, stop - 1)] += values[position] * (bins[position] < stop)
    running = 0.0
    for cut in indices(first, stop):
        sums[cut] = running = running + sums[cut]
