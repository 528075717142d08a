"""The scores of Gray's test in one stratum, and their covariance: Gray (1988), equations 2.5 and 2.10."""

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data.observations import Observations
from pysurvtree.kernels.criteria.gray import WHOLE_NUMBER_TOLERANCE
from pysurvtree.nonparametric.risk_table import RiskTable, count_variance, ratio_or_zero

_BLOCK_STEPS = 256


class _Running:
    """A running sum or product along the event times, which come block by block."""

    def __init__(self, operation: np.ufunc) -> None:
        self.operation, self.last = operation, np.array(operation.identity, float)

    def around(self, values: Floats) -> tuple[Floats, Floats]:
        """Its values before and after each step."""
        first = np.broadcast_to(self.last, (*values.shape[:-1], 1))
        running = self.operation.accumulate(np.concatenate([first, values], axis=-1), axis=-1)
        self.last = running[..., -1:]
        return running[..., :-1], running[..., 1:]


def stratum_scores(rows: Observations, group: Integers, cause: int, rho: float) -> tuple[Floats, Floats]:
    """Arrays are groups x the event times of a block.

    Each term of the covariance is the square of a sum over later times. Multiplied out, it is a sum over the pairs
    of times t <= u of x(t) y(u) (e - s(t))(e - s(u))', for each group with its indicator e, where s holds the groups'
    shares of the sizes. The sums over t run along with u, so a time costs only the square of the number of groups.
    """
    table, n_groups = RiskTable(rows), int(group.max()) + 1

    def by_group(weight: Floats, step: Integers) -> Floats:
        cells = np.bincount(group * (table.n_steps + 1) + step, weight, n_groups * (table.n_steps + 1))
        return np.asarray(cells, float).reshape(n_groups, -1)[:, 1:]

    all_at_risk = by_group(rows.weight, table.stop)[:, ::-1].cumsum(axis=1)[:, ::-1]
    all_events = by_group(rows.weight * (rows.y.status == cause), table.stop)
    all_others = by_group(rows.weight * (rows.y.event & (rows.y.status != cause)), table.stop)
    survivals, incidences, pooleds, weights = (_Running(one) for one in (np.multiply, np.add, np.add, np.add))
    score, half, earlier = np.zeros(n_groups), np.zeros((n_groups, n_groups)), np.zeros((n_groups, n_groups))
    for start in range(0, table.n_steps, _BLOCK_STEPS):
        at_risk, events, others = (
            cells[:, start : start + _BLOCK_STEPS] for cells in (all_at_risk, all_events, all_others)
        )
        surviving = 1 - ratio_or_zero(events + others, at_risk)
        survival_before, survival = survivals.around(np.where(surviving > 1e-11, surviving, 0.0))
        size = ratio_or_zero(at_risk, survival_before)  # the group's size without censoring
        total_size, total_events = size.sum(axis=0), events.sum(axis=0)
        pooled_before, pooled = pooleds.around(total_events / total_size)
        is_compared = np.count_nonzero(at_risk, axis=0) > 1
        event_free = np.where(is_compared, 1 - pooled_before, 1.0)  # 1 - F(t-), of this cause alone
        weighting = event_free**rho * is_compared
        risk_set = size * (1 - incidences.around(ratio_or_zero(events, size))[0])  # of the subdistribution
        score += (events - total_events * risk_set / risk_set.sum(axis=0)) @ weighting

        tie_factor = 1 - ratio_or_zero(
            np.maximum(total_events - 1, 0), np.maximum(total_size * survival_before - 1, 0)
        )
        is_whole = np.abs(total_events - np.rint(total_events)) <= WHOLE_NUMBER_TOLERANCE
        tie_factor = np.where(is_whole, tie_factor, np.maximum(tie_factor, 0.0))
        ratio, direct = ratio_or_zero(1 - pooled, survival), weighting * size
        of_events = tie_factor * ratio_or_zero(total_events, total_size * size)
        of_others = ratio**2 * ratio_or_zero(count_variance(others, at_risk), size**2)
        increment = direct * (total_events / (total_size * event_free))
        weight_before = weights.around(of_events * (1 - ratio) ** 2 + of_others)[0]
        on_diagonal = of_events * direct**2 + weight_before * increment**2
        opening = of_events * (1 - ratio) * direct + weight_before * increment
        half += _pairs(on_diagonal / 2, opening, increment, size / total_size, earlier)
    return score, half + half.T


def _pairs(same: Floats, x: Floats, y: Floats, share: Floats, earlier: Floats) -> Floats:
    """The sum over the pairs whose later time is in this block, with `same` in place of x y where the times are one.

    Column g of `earlier` is group g's sum of x (e - s) over the earlier blocks. This block is added to it.
    """
    total = earlier @ (np.diag(y.sum(axis=1)) - y @ share.T)
    both_own = (np.cumsum(x, axis=1) - x) * y + same
    first_shared = x * (np.cumsum(y[:, ::-1], axis=1)[:, ::-1] - y) + same
    both_shared = np.triu(x.T @ y, 1) + np.diag(same.sum(axis=0))
    total += (
        np.diag(both_own.sum(axis=1)) - share @ first_shared.T + (share @ both_shared - both_own) @ share.T
    )
    earlier += np.diag(x.sum(axis=1)) - share @ x.T
    return np.asarray(total)
