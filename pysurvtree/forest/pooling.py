"""Forests for rows that enter late, which pool their leaves' risk sets before they estimate a hazard.

A small leaf has nobody at risk at most times, so the mean of the leaves' own curves would miss most of the hazard.
Here a leaf holds its counts over its size: its events, and the changes in its rows at risk. A prediction divides the
trees' total of the first by that of the second. Each leaf also has one further row that is always at risk, and
has the hazard of all the rows times the pooled leaves' observed over expected events.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pysurvtree.arrays import Floats, Indices, Integers
from pysurvtree.data.observations import Observations
from pysurvtree.data.resampling import all_rows
from pysurvtree.engine.borrowing import MIN_AT_RISK, PRIOR_EVENTS, filled_size, weight_of_one_row
from pysurvtree.engine.training import Training
from pysurvtree.engine.workers import Workers
from pysurvtree.forest.ensemble import Ensemble, Member
from pysurvtree.kernels.prediction.descent import sort_into_leaves
from pysurvtree.kernels.prediction.leaves import Jumps, add_leaf_values
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room
from pysurvtree.nonparametric.cause_curve import events_by_cause
from pysurvtree.nonparametric.risk_table import RiskTable
from pysurvtree.nonparametric.steps import step_values

_BLOCK_CELLS = 2**22
# The counts of all events, and of the subjects' first events, each with their own risk sets.
ALL, FIRST = range(2)


def enters_late(rows: Observations) -> bool:
    return rows.y.entry is not None and bool(RiskTable(rows).first.any())


@dataclass(frozen=True)
class PooledEnsemble(Ensemble):
    """In a member's jumps, each time has a slot per cause and one more for the change in the rows at risk.

    `hazard` counts all rows, and `incidence` those up to their subject's first event. A member's `years_lost` is its
    leaves' observed over expected events, by which rows are ranked.
    """

    overall: Floats  # (ALL, FIRST) x causes x event times: the hazard of all the rows
    # Per tree, nodes x (one row's share, then for ALL and FIRST each cause's O and E).
    totals: tuple[Floats, ...]

    @classmethod
    def of(
        cls, grown: Ensemble, training: Training, samples: Callable[[int], Indices], workers: Workers
    ) -> Self:
        rows = training.data.rows
        rows = replace(rows, weight=rows.weight / weight_of_one_row(rows))
        table, n_causes = RiskTable(rows), grown.n_causes
        is_first = rows.is_until_first_event
        overall = np.array([_overall_hazard(rows.take(kept), table.time) for kept in (slice(None), is_first)])
        is_cause = rows.y.status[:, None] == np.arange(1, n_causes + 1)
        per_row = [np.ones((len(rows), 1))]
        for hazard, counted in zip(overall, (np.ones((1, 1), np.bool_), is_first[:, None]), strict=True):
            per_row += [
                1.0 * (is_cause & counted),
                np.column_stack([*map(table.over_follow_up, hazard)]) * counted,
            ]
        weighted = np.hstack(per_row) * rows.weight[:, None]
        width = n_causes + 1
        slots = np.array(
            [
                (table.stop - 1) * width + rows.y.status - 1,
                table.first * width + n_causes,
                table.stop * width + n_causes,
            ]
        )
        ever = table.first < table.stop
        signs = np.array([rows.y.event, ever, -1 * (ever & (table.stop < table.n_steps))]) * rows.weight

        def pooled(number: int) -> tuple[Member, Floats]:
            member = grown.members[number]
            own, leaves = sort_into_leaves(member.nodes, training.data.values, samples(number))
            n_nodes = len(member.nodes.feature)
            sums = np.column_stack([np.bincount(leaves, column, n_nodes) for column in weighted[own].T])
            share = 1 / np.where(sums[:, 0] > 0, sums[:, 0], np.inf)
            used, n_slots = signs[:, own] != 0, table.n_steps * width
            cells, place = np.unique(
                (leaves.astype(np.int64) * n_slots + slots[:, own])[used], return_inverse=True
            )
            changes = signs[:, own] * share[leaves]
            jumps = Jumps(
                np.searchsorted(cells, np.arange(n_nodes + 1) * n_slots).astype(np.uint32),
                (cells % n_slots).astype(np.uint32),
                np.bincount(place, (changes * is_first[own])[used]).astype(float),
                np.bincount(place, changes[used]).astype(float),
            )
            observed, expected = sums[:, 1:width], sums[:, width : width + n_causes]
            ratios = (observed + PRIOR_EVENTS) / (expected + PRIOR_EVENTS)
            sums[:, 0] = 1.0
            return replace(member, jumps=jumps, years_lost=ratios), sums * share[:, None]

        members, totals = zip(
            *workers.map(pooled, range(len(grown.members)), "Pooling", batch=25, local=True), strict=True
        )
        return cls(members, grown.event_times, grown.last_time, n_causes, overall, totals)

    def only(self, numbers: Sequence[int] | Integers) -> Self:
        return replace(super().only(numbers), totals=tuple(self.totals[number] for number in numbers))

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
        """Incidence is that of a first event, while the hazard counts every event."""
        shape = (self.n_causes if by_cause else 1, len(times))
        require_room((len(values), *shape), FEWER_ROWS_OR_TIMES)

        def at_times(jumps: Floats) -> Floats:
            steps = jumps if hazard else incidence_jumps(jumps)
            curves = step_values(self.event_times[: jumps.shape[2]], steps.cumsum(axis=2), times, 0.0)
            curves = curves if by_cause else curves.sum(axis=1, keepdims=True)
            # NaN marks a row that every tree has seen, also before the first event.
            return (curves if hazard else np.minimum(curves, 1.0)) + 0 * jumps[:, :1, :1]

        return self.from_hazards(
            values, times.max(initial=0.0), ALL if hazard else FIRST, at_times, shape, workers, out_of_bag
        )

    def years_lost(self, values: Floats, tau: float | None, workers: Workers, *, out_of_bag: bool) -> Floats:
        end = self.last_time if tau is None else tau

        def integral(jumps: Floats) -> Floats:
            return incidence_jumps(jumps) @ np.maximum(end - self.event_times[: jumps.shape[2]], 0.0)

        return self.from_hazards(values, end, FIRST, integral, (self.n_causes,), workers, out_of_bag)

    def hazard_steps(self, values: Floats, grid: Floats, workers: Workers) -> Floats:
        def on_grid(jumps: Floats) -> Floats:
            total = jumps.sum(axis=1, keepdims=True)
            steps = jumps / np.where(total > 0, total, 1.0) * -np.log1p(-np.minimum(total, 1 - 1e-16))
            return np.diff(
                step_values(self.event_times[: jumps.shape[2]], steps.cumsum(axis=2), grid, 0.0), prepend=0.0
            )

        return self.from_hazards(
            values, grid.max(initial=0.0), FIRST, on_grid, (self.n_causes, len(grid)), workers, False
        )

    def leaf_risks(self, tau: float | None, has_entry: bool) -> list[Floats]:
        return [member.years_lost for member in self.members]

    def mean_incidence_jumps(self, values: Floats, shares: Floats) -> Floats:
        total = np.zeros((self.n_causes, len(self.event_times)))
        for rows in np.array_split(all_rows(len(values)), 1 + len(values) * total.size // _BLOCK_CELLS):
            jumps = self.from_hazards(
                values[rows], np.inf, FIRST, incidence_jumps, total.shape, Workers(1, False), False
            )
            total += np.tensordot(shares[rows], jumps, 1)
        return total

    def from_hazards(
        self,
        values: Floats,
        until: float,
        kind: int,
        summarise: Callable[[Floats], Floats],
        shape: tuple[int, ...],
        workers: Workers,
        out_of_bag: bool,
    ) -> Floats:
        """Rows x `shape`: a summary of the rows x causes x event times of their hazards, up to a time."""
        width = self.n_causes + 1
        n_steps = max(int(np.searchsorted(self.event_times, until, side="right")), 1)
        n_totals, overall = self.totals[0].shape[1], self.overall[kind, :, :n_steps]
        cell_of_slot = (
            n_totals + np.minimum(np.arange(len(self.event_times) * width), n_steps * width)
        ).astype(np.uint32)

        def add(tree: int, leaves: Indices, targets: Indices, sums: Floats) -> None:
            self.members[tree].add_jumps(kind == ALL, cell_of_slot, leaves, targets, sums)
            add_leaf_values(self.totals[tree], leaves, targets, sums)

        def finish(means: Floats) -> Floats:
            one_row = means[:, :1, None]
            counts = means[:, n_totals:-1].reshape(len(means), n_steps, width).swapaxes(1, 2)
            observed, expected = np.split(
                means[:, 1:n_totals].reshape(len(means), 2, -1)[:, kind, :, None], 2, axis=1
            )
            rates = (observed + PRIOR_EVENTS * one_row) / (expected + PRIOR_EVENTS * one_row) * overall
            all_causes, all_rates = overall.sum(axis=0), rates.sum(axis=1, keepdims=True)
            power = all_rates / np.where(all_causes > 0, all_causes, 1.0)
            borrowed = (
                rates
                / np.where(all_rates > 0, all_rates, 1.0)
                * (1 - np.maximum(1 - all_causes, 0.0) ** power)
            )
            at_risk = np.maximum(counts[:, -1:].cumsum(axis=2), counts[:, :-1].sum(axis=1, keepdims=True))
            return summarise((counts[:, :-1] + one_row * borrowed) / (at_risk + one_row))

        return self._mean(values, n_totals + n_steps * width + 1, add, finish, shape, workers, out_of_bag)


def incidence_jumps(hazards: Floats) -> Floats:
    """Aalen and Johansen's, from rows x causes x times."""
    survival = np.cumprod(np.maximum(1 - hazards.sum(axis=1, keepdims=True), 0.0), axis=2)
    return np.asarray(hazards * np.concatenate([np.ones((len(hazards), 1, 1)), survival[:, :, :-1]], axis=2))


def _overall_hazard(rows: Observations, times: Floats) -> Floats:
    table, hazard = RiskTable(rows), np.zeros((len(rows.y.causes), len(times)))
    hazard[:, np.searchsorted(times, table.time)] = events_by_cause(rows, table) / filled_size(
        rows, table, MIN_AT_RISK
    )
    return hazard
