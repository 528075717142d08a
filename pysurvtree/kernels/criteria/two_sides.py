"""Gray's quantities on both sides of four cuts at once. Every array here ends in a quad with one lane for each cut."""

from typing import NamedTuple

from pysurvtree.arrays import Floats, Indices
from pysurvtree.kernels.compiler import helper
from pysurvtree.kernels.criteria.cause_cells import CauseCells
from pysurvtree.kernels.fits.two_sample import ZERO_WEIGHT
from pysurvtree.kernels.vectors.lanes import QUAD, Lanes, if_above, load_quad, quad_table, store_quad
from pysurvtree.kernels.vectors.quads import add_to_quad, clear_quads, counting_from, in_all_lanes

LEFT, RIGHT, BOTH = range(3)


class TwoSides(NamedTuple):
    """The last three are for one cause. Where a side has nobody at risk, `time_weight` is 0, and others may be NaN."""

    exits: Floats  # sides x kinds x steps
    at_risk: Floats  # sides x steps
    survival: Floats  # sides x steps: free of events after the step
    size: Floats  # sides x steps: Gray's h, the number at risk over the survival before the step
    one_minus_cif: Floats  # 3 x steps: 1 - the incidence before the step, on each side and pooled
    time_weight: Floats  # per step, the pooled 1 - incidence, to the power rho
    left_share: Floats  # per step, of the adjusted risk set


def two_sides(cells: CauseCells) -> TwoSides:
    n_kinds, n_steps = cells.exits.shape
    return TwoSides._make(
        [
            quad_table(2, n_kinds, n_steps),
            *quad_table(3, 2, n_steps),
            quad_table(3, n_steps),
            *quad_table(2, n_steps),
        ]
    )


@helper
def tabulate_sides(cells: CauseCells, rows: Indices, bins: Indices, first: int, sides: TwoSides) -> None:
    """Fill the exits, risk sets, survival and sizes of the four cuts from `first`."""
    n_steps, cuts, left_exits = cells.n_steps[0], counting_from(first), sides.exits[LEFT]
    for kind in range(len(left_exits)):
        clear_quads(left_exits[kind], 0, n_steps)
    for position in range(len(rows)):
        left = if_above(bins[position], cuts, 0.0, cells.outcome.weight[rows[position]])
        add_to_quad(left_exits[cells.outcome.status[rows[position]]], cells.sets.last[position], left)
    on_left = on_right = in_all_lanes(0.0)
    for step in range(n_steps - 1, -1, -1):
        left_events = right_events = in_all_lanes(0.0)
        for kind in range(len(left_exits) - 1, -1, -1):
            if kind == 0:  # `survival` holds the events of any cause for now
                store_quad(sides.survival[LEFT], step, left_events)
                store_quad(sides.survival[RIGHT], step, right_events)
            left, both = load_quad(left_exits[kind], step), cells.exits[kind, step]
            right = if_above(both - left, ZERO_WEIGHT * both, both - left, 0.0)
            store_quad(sides.exits[RIGHT, kind], step, right)
            left_events, right_events = left_events + left, right_events + right
        on_left, on_right = on_left + left_events, on_right + right_events
        if cells.sets.n_failing[step] == 0:
            on_left = on_right = in_all_lanes(0.0)
        store_quad(sides.at_risk[LEFT], step, on_left)
        store_quad(sides.at_risk[RIGHT], step, on_right)
    for side in range(2):
        event_free, survival = in_all_lanes(1.0), sides.survival[side]
        for step in range(n_steps):
            at_risk, events = load_quad(sides.at_risk[side], step), load_quad(survival, step)
            store_quad(sides.size[side], step, if_above(at_risk, 0.0, at_risk / event_free, 0.0))
            surviving = if_above(at_risk - events, at_risk * ZERO_WEIGHT, 1 - events / at_risk, 0.0)
            event_free = event_free * if_above(events, 0.0, surviving, 1.0)
            if cells.sets.n_failing[step] == 0:
                event_free = in_all_lanes(1.0)
            store_quad(survival, step, event_free)


@helper
def gray_score(cells: CauseCells, sides: TwoSides, kind: int, rho: float) -> Lanes:
    """Return the left side's score for one cause, and fill that cause's part of `sides`."""
    score = in_all_lanes(0.0)
    left = right = pooled = in_all_lanes(1.0)
    for step in range(cells.n_steps[0]):
        if cells.sets.n_failing[step] == 0:
            left = right = pooled = in_all_lanes(1.0)
        store_quad(sides.one_minus_cif[LEFT], step, left)
        store_quad(sides.one_minus_cif[RIGHT], step, right)
        store_quad(sides.one_minus_cif[BOTH], step, pooled)
        left_size, right_size = load_quad(sides.size[LEFT], step), load_quad(sides.size[RIGHT], step)
        events, left_events = cells.exits[kind, step], load_quad(sides.exits[LEFT, kind], step)
        is_compared = if_above(left_size, 0.0, if_above(right_size, 0.0, 1.0, 0.0), 0.0)
        store_quad(sides.time_weight, step, is_compared)
        for lane in range(QUAD if rho else 0):
            if sides.time_weight[step, lane]:
                sides.time_weight[step, lane] = sides.one_minus_cif[BOTH, step, lane] ** rho
        share = left_size * left / (left_size * left + right_size * right)
        store_quad(sides.left_share, step, share)
        term = load_quad(sides.time_weight, step) * (left_events - share * events)
        score += if_above(is_compared, 0.0, term, 0.0)
        left = left - if_above(is_compared, 0.0, left_events / left_size, 0.0)
        right = right - if_above(
            is_compared, 0.0, load_quad(sides.exits[RIGHT, kind], step) / right_size, 0.0
        )
        pooled = pooled - if_above(is_compared, 0.0, events / (left_size + right_size), 0.0)
    return score
