"""The trees of a forest, and the means of their leaves' curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import joblib
import numpy as np
from numpy.typing import NDArray

from pysurvtree.arrays import Floats, Indices
from pysurvtree.data.resampling import all_rows
from pysurvtree.forest.sampling import Sampler
from pysurvtree.kernels.leaves import CENSORED, Jumps, add_jumps, add_leaf_values, integrate_jumps, leaf_jumps
from pysurvtree.kernels.nodes import Nodes, find_leaves
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.tree.growing import Grower
from pysurvtree.tree.workers import Workers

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


@dataclass(frozen=True)
class Ensemble:
    """Predicts from encoded predictors. Out of bag, those are the training rows, in their order."""

    members: tuple[Member, ...]
    event_times: Floats
    last_time: float
    n_causes: int

    @classmethod
    def grow(
        cls, grower: Grower, sampler: Sampler, seeds: Sequence[np.random.SeedSequence], workers: Workers
    ) -> Self:
        y = grower.training.data.rows.y
        event_times, last_time, n_causes = np.unique(y.time[y.event]), float(y.time.max()), len(y.causes)
        slots = np.searchsorted(event_times, y.time) * n_causes + y.status - 1
        slot_of_row = np.where(y.event, slots, CENSORED).astype(np.uint32)
        task = partial(_grow_member, grower, sampler, slot_of_row, last_time - event_times, n_causes)
        members = workers.map(
            task, list(enumerate(seeds)), "Growing the forest", grower.halt, batch=-(-_BATCH_ROWS // len(y))
        )
        return cls(tuple(members), event_times, last_time, n_causes)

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
            jumps = self.members[tree].jumps
            add_jumps(
                jumps.start,
                jumps.slot,
                jumps.hazard if hazard else jumps.incidence,
                cell_of_slot,
                leaves,
                targets,
                totals,
            )

        def finish(means: Floats) -> Floats:
            curves = means.reshape(len(means), n_kept, width).cumsum(axis=2)[:, :, place]
            return curves if hazard else np.minimum(curves, 1.0)

        return self._mean(
            values,
            n_kept * width,
            add,
            finish,
            np.empty((len(values), n_kept, len(times))),
            workers,
            out_of_bag,
        )

    def years_lost(self, values: Floats, tau: float | None, workers: Workers, *, out_of_bag: bool) -> Floats:
        """Rows x causes: the integral of the incidence up to `tau`."""
        per_node = [member.years_lost for member in self.members]
        if tau is not None:
            time_left = np.maximum(tau - self.event_times, 0.0)
            per_node = [_integrated(member.jumps, time_left, self.n_causes) for member in self.members]

        def add(tree: int, leaves: Indices, targets: Indices, totals: Floats) -> None:
            add_leaf_values(per_node[tree], leaves, targets, totals)

        return self._mean(
            values,
            self.n_causes,
            add,
            np.asarray,
            np.empty((len(values), self.n_causes)),
            workers,
            out_of_bag,
        )

    def _mean(
        self,
        values: Floats,
        n_cells: int,
        add: Callable[[int, Indices, Indices, Floats], None],
        finish: Callable[[Floats], Floats],
        result: Floats,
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
                add(tree, find_leaves(member.nodes, values[start:stop], targets), targets, totals)
            totals /= np.where(n_trees > 0, n_trees, np.nan)[:, None] if out_of_bag else len(self.members)
            return finish(totals)

        per_worker = max(-(-len(values) // joblib.effective_n_jobs(workers.n_jobs)), _LEAST_BLOCK_ROWS)
        size = -(-min(per_worker, max(_BLOCK_CELLS // n_cells, 1), _BLOCK_CELLS // 8) // 8) * 8
        starts = range(0, len(values), size)
        blocks = workers.map(block_mean, starts, "Predicting", np.zeros(1, np.bool_), unit="block")
        for start, block in zip(starts, blocks, strict=True):
            result[start : start + size] = block
        return result


def _integrated(jumps: Jumps, time_left: Floats, n_causes: int) -> Floats:
    years_lost = np.zeros((len(jumps.start) - 1, n_causes))
    integrate_jumps(jumps, time_left, years_lost)
    return years_lost


def _grow_member(
    grower: Grower,
    sampler: Sampler,
    slot_of_row: Indices,
    time_left: Floats,
    n_causes: int,
    tree: tuple[int, np.random.SeedSequence],
) -> Member:
    generator = np.random.default_rng(tree[1])
    sample = sampler.draw(tree[0], grower.training.cluster, generator)
    nodes, rows, row_starts = grower.grow_with_rows(sample, generator)
    observations = grower.training.data.rows
    weights = observations.weight.take(rows) if observations.is_weighted else np.ones(len(rows))
    jumps = leaf_jumps(nodes, slot_of_row.take(rows), weights, row_starts, n_causes)
    unseen = np.ones(len(slot_of_row), np.bool_)
    unseen[sample] = False
    return Member(nodes, jumps, _integrated(jumps, time_left, n_causes), np.packbits(unseen))
