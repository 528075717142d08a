"""The trees of a forest, and the means of their leaves' curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pysurvtree.arrays import Floats, Indices, Integers
from pysurvtree.data.resampling import all_rows
from pysurvtree.engine.growing import Grower
from pysurvtree.engine.training import Training
from pysurvtree.engine.workers import Workers
from pysurvtree.forest.sampling import Sampler
from pysurvtree.kernels.growing.grow import Workspace
from pysurvtree.kernels.nodes import Nodes
from pysurvtree.kernels.prediction.descent import sort_into_leaves
from pysurvtree.kernels.prediction.leaves import (
    CENSORED,
    Jumps,
    add_jumps,
    add_leaf_values,
    integrate_jumps,
    leaf_jumps,
)
from pysurvtree.kernels.vectors.random import clear_bits
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room

# Rows are predicted in blocks of at most this many cells, so that the running sums stay in the cache.
_BLOCK_CELLS = 2**20
_LEAST_BLOCK_ROWS = 1024
# Handing a task to a worker costs as much as growing a small tree, so those go in batches of this many rows.
_BATCH_ROWS = 20_000


@dataclass(frozen=True)
class Member:
    """One tree."""

    nodes: Nodes
    jumps: Jumps
    years_lost: Floats  # nodes x causes, up to the last observed time
    out_of_bag: NDArray[np.uint8]  # a bit per training row

    def rows_out_of_bag(self, start: int, stop: int) -> Indices:
        """The training rows in this range that the tree has not seen. `start` is a multiple of 8."""
        bits = np.unpackbits(self.out_of_bag[start // 8 :], count=stop - start)
        return np.flatnonzero(bits.view(np.bool_)).astype(np.uint32) + np.uint32(start)

    def add_jumps(
        self, hazard: bool, cell_of_slot: Indices, leaves: Indices, targets: Indices, totals: Floats
    ) -> None:
        """Add each leaf's jumps of the hazard, or else of the incidence, to its target's row of `totals`."""
        sizes = self.jumps.hazard if hazard else self.jumps.incidence
        add_jumps(self.jumps.start, self.jumps.slot, sizes, cell_of_slot, leaves, targets, totals)


@dataclass(frozen=True)
class Ensemble:
    """Predicts from encoded predictors. Out of bag, those are the training rows, in their order."""

    members: tuple[Member, ...]
    event_times: Floats
    last_time: float
    n_causes: int

    @classmethod
    def grow(
        cls,
        grower: Grower,
        sampler: Sampler,
        seeds: Sequence[np.random.SeedSequence],
        workers: Workers,
        title: str,
        grown: tuple[Member, ...] = (),
    ) -> Self:
        """`grown` are the trees of the first seeds, if they are there already."""
        curves = LeafCurves(grower.training)
        task = _MemberGrower(grower, sampler, curves)
        members = workers.map(
            task,
            list(enumerate(seeds))[len(grown) :],
            title,
            grower.halt,
            batch=-(-_BATCH_ROWS // len(grower.training)),
        )
        return cls((*grown, *members), curves.event_times, curves.last_time, curves.n_causes)

    def curves(
        self,
        values: Floats,
        times: Floats,
        workers: Workers,
        *,
        hazard: bool,
        out_of_bag: bool,
        by_cause: bool = True,
    ) -> Floats:
        """Rows x causes x times of incidence or of cumulative hazard; with one "cause" for their sum."""
        n_kept = self.n_causes if by_cause else 1
        require_room((len(values), n_kept, len(times)), FEWER_ROWS_OR_TIMES)
        ascending, place = np.unique(times, return_inverse=True)
        # A jump counts from the first requested time that is not before it. Later ones fall in a spare cell.
        width = len(ascending) + 1
        cells = np.searchsorted(ascending, self.event_times)[:, None] + width * by_cause * np.arange(
            self.n_causes
        )
        cell_of_slot = cells.astype(np.uint32).ravel()

        def add(tree: int, leaves: Indices, targets: Indices, totals: Floats) -> None:
            self.members[tree].add_jumps(hazard, cell_of_slot, leaves, targets, totals)

        def finish(means: Floats) -> Floats:
            curves = means.reshape(len(means), n_kept, width).cumsum(axis=2)[:, :, place]
            return curves if hazard else np.minimum(curves, 1.0)

        return self._mean(values, n_kept * width, add, finish, (n_kept, len(times)), workers, out_of_bag)

    def years_lost(self, values: Floats, tau: float | None, workers: Workers, *, out_of_bag: bool) -> Floats:
        """Rows x causes: the integral of the incidence up to `tau`."""
        return self.leaf_means(self.leaf_risks(tau, has_entry=False), values, workers, out_of_bag=out_of_bag)

    def hazard_steps(self, values: Floats, grid: Floats, workers: Workers) -> Floats:
        """Rows x causes x times: what a first event takes from the log of survival since the grid's previous time."""
        return np.diff(self.curves(values, grid, workers, hazard=True, out_of_bag=False), prepend=0.0)

    def only(self, numbers: Sequence[int] | Integers) -> Self:
        """With some of the trees."""
        return replace(self, members=tuple(self.members[number] for number in numbers))

    def unseen_by_all(self, n_rows: int) -> Self:
        """For other rows than those of the fit, all of which are out of bag for every tree."""
        everyone = np.full(-(-n_rows // 8), 255, np.uint8)
        return replace(self, members=tuple(replace(member, out_of_bag=everyone) for member in self.members))

    def mean_incidence_jumps(self, values: Floats, shares: Floats) -> Floats:
        """Causes x event times. A weighted mean over rows needs only each leaf's share of them."""
        jumps, everyone = np.zeros(len(self.event_times) * self.n_causes), all_rows(len(values))
        for member in self.members:
            rows, leaves = sort_into_leaves(member.nodes, values, everyone)
            per_leaf = np.bincount(leaves, shares[rows] / len(self.members), len(member.nodes.feature))
            sizes = member.jumps.incidence * np.repeat(per_leaf, np.diff(member.jumps.start))
            jumps += np.bincount(member.jumps.slot, sizes, len(jumps))
        return jumps.reshape(-1, self.n_causes).T

    def leaf_risks(self, tau: float | None, has_entry: bool) -> list[Floats]:
        """Per tree, nodes x causes of the area under the incidence or, with entry times, under the hazard."""
        if tau is None and not has_entry:
            return [member.years_lost for member in self.members]
        time_left = np.maximum((self.last_time if tau is None else tau) - self.event_times, 0.0)
        return self.leaf_sums(time_left, hazard=has_entry)

    def leaf_sums(self, per_time: Floats, *, hazard: bool) -> list[Floats]:
        """Per tree, nodes x causes: the jumps of the hazard or incidence, summed with a weight for each event time."""
        return [_integrated(member.jumps, per_time, self.n_causes, hazard) for member in self.members]

    def leaf_means(
        self, per_node: list[Floats], values: Floats, workers: Workers, *, out_of_bag: bool
    ) -> Floats:
        """Rows x causes: the mean over the trees of a value of each row's leaf."""

        def add(tree: int, leaves: Indices, targets: Indices, totals: Floats) -> None:
            add_leaf_values(per_node[tree], leaves, targets, totals)

        return self._mean(values, self.n_causes, add, np.asarray, (self.n_causes,), workers, out_of_bag)

    def _mean(
        self,
        values: Floats,
        n_cells: int,
        add: Callable[[int, Indices, Indices, Floats], None],
        finish: Callable[[Floats], Floats],
        shape: tuple[int, ...],
        workers: Workers,
        out_of_bag: bool,
    ) -> Floats:
        """Workers share out the rows, so each row's sum runs over the trees in one order."""

        def block_mean(start: int) -> Floats:
            stop = min(start + size, len(values))
            totals, n_trees = np.zeros((stop - start, n_cells)), np.zeros(stop - start)
            targets = all_rows(stop - start)
            for tree, member in enumerate(self.members):
                if out_of_bag:
                    targets = member.rows_out_of_bag(start, stop) - np.uint32(start)
                    n_trees[targets] += 1
                rows, leaves = sort_into_leaves(member.nodes, values[start:stop], targets)
                add(tree, leaves, rows, totals)
            totals /= np.where(n_trees > 0, n_trees, np.nan)[:, None] if out_of_bag else len(self.members)
            return finish(totals)

        per_worker = max(-(-len(values) // workers.n_threads), _LEAST_BLOCK_ROWS)
        size = -(-min(per_worker, max(_BLOCK_CELLS // n_cells, 1), _BLOCK_CELLS // 8) // 8) * 8
        result = np.empty((len(values), *shape))
        starts = range(0, len(values), size)
        blocks = workers.map(block_mean, starts, "Predicting", unit="block", local=True)
        for start, block in zip(starts, blocks, strict=True):
            result[start : start + size] = block
        return result


def _integrated(jumps: Jumps, time_left: Floats, n_causes: int, hazard: bool = False) -> Floats:
    areas = np.zeros((len(jumps.start) - 1, n_causes))
    integrate_jumps(jumps.start, jumps.slot, jumps.hazard if hazard else jumps.incidence, time_left, areas)
    return areas


class LeafCurves:
    """Estimates the curves of a tree's leaves from a sample of these rows."""

    def __init__(self, training: Training) -> None:
        self.training, y = training, training.data.rows.y
        self.event_times, self.last_time, self.n_causes = (
            np.unique(y.time[y.event]),
            float(y.time.max()),
            len(y.causes),
        )
        slots = np.searchsorted(self.event_times, y.time) * self.n_causes + y.status - 1
        self._slot_of_row = np.where(y.event, slots, CENSORED).astype(np.uint32)
        self._time_left = self.last_time - self.event_times

    def member(self, nodes: Nodes, rows: Indices, row_starts: Indices) -> Member:
        """The sample's `rows` are listed leaf by leaf, and those of each node begin at `row_starts`."""
        jumps = leaf_jumps(nodes, self.training.outcome(), self._slot_of_row, rows, row_starts, self.n_causes)
        unseen = np.full(-(-len(self.training) // 8), 255, np.uint8)
        clear_bits(unseen, rows)
        return Member(nodes, jumps, _integrated(jumps, self._time_left, self.n_causes), unseen)


@dataclass(frozen=True)
class _MemberGrower:
    grower: Grower
    sampler: Sampler
    curves: LeafCurves
    idle: list[Workspace] = field(default_factory=list)  # at most one per thread

    def __call__(self, tree: tuple[int, np.random.SeedSequence]) -> Member:
        generator, training = np.random.default_rng(tree[1]), self.grower.training
        sample = self.sampler.draw(tree[0], training.cluster, generator)
        try:
            workspace = self.idle.pop()
        except IndexError:
            workspace = None
        if workspace is None or workspace.n_rows < len(sample):
            workspace = self.grower.workspace(sample)
        nodes, rows, row_starts = workspace.grow(sample, generator.bit_generator.random_raw(1))
        self.idle.append(workspace)
        return self.curves.member(nodes, rows, row_starts)
