"""Two sums of the Cox model with gamma frailty: the slope of its profile, and the diagonal of its information."""

import math

from pysurvtree.arrays import Flags, Floats, Indices
from pysurvtree.kernels.compiler import kernel
from pysurvtree.kernels.fits.gamma_mixture import log_ratio_less_excess, shape_derivatives, slope_at_zero

# Up to this many clusters, R's frailty() uses the whole information matrix.
MOST_EXACT_CLUSTERS = 5


@kernel
def profile_slope(counts: Floats, events: Floats, hazard: Floats, theta: float) -> float:
    """The derivative in θ of R's integrated likelihood, at the penalised fit for this θ.

    Per cluster, `events` is weighted and `hazard` leaves out the frailty. R's correction term takes
    the plain `counts` of events, whatever the weights.
    """
    if theta == 0:
        return slope_at_zero(counts, events, hazard)
    total, shape = 0.0, 1 / theta
    for cluster in range(len(counts)):
        total += log_ratio_less_excess(
            shape + events[cluster], shape + hazard[cluster], events[cluster] - hazard[cluster]
        )
    return -(total + shape_derivatives(counts, counts, shape)[0]) * math.pow(shape, 2)


@kernel
def sum_squared_shares(
    cluster: Indices,
    risk: Floats,
    fails: Flags,
    entered: Indices,
    last: Indices,
    by_entry: Indices,
    by_exit: Indices,
    curvature: Floats,
    sums: Floats,
) -> None:
    """Per cluster, the sum over events of its squared share of the risk set, into `sums[0]`.

    A row is at risk at the steps after `entered` up to `last`; `by_entry` and `by_exit` list the rows in
    order of those. `curvature[step, k]` is the sum over the step's parts of events * faded^k / at risk².
    `sums` is 4 x clusters of zeros. A cluster's risk changes only when one of its rows enters or leaves.
    """
    total, held, failing, since = sums[0], sums[1], sums[2], sums[3]
    elapsed = 0.0
    n_entered = n_left = 0
    for step in range(len(curvature)):
        elapsed += curvature[step, 0]
        start = n_left
        while n_left < len(by_exit) and last[by_exit[n_left]] == step:
            failing[cluster[by_exit[n_left]]] += risk[by_exit[n_left]] * fails[by_exit[n_left]]
            n_left += 1
        for index in range(start, n_left):
            own = cluster[by_exit[index]]
            total[own] += failing[own] * (
                failing[own] * curvature[step, 2] - 2 * held[own] * curvature[step, 1]
            )
            failing[own] = 0.0
        for index in range(start, n_left):
            row, own = by_exit[index], cluster[by_exit[index]]
            total[own] += held[own] ** 2 * (elapsed - since[own])
            held[own], since[own] = held[own] - risk[row], elapsed
        while n_entered < len(by_entry) and entered[by_entry[n_entered]] == step:
            row, own = by_entry[n_entered], cluster[by_entry[n_entered]]
            total[own] += held[own] ** 2 * (elapsed - since[own])
            held[own], since[own] = held[own] + risk[row], elapsed
            n_entered += 1
