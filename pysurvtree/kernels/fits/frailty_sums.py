"""Two sums of the Cox model with gamma frailty: the slope of its profile, and the diagonal of its information."""

import math

from pysurvtree.arrays import Flags, Floats, Indices
from pysurvtree.kernels.compiler import helper, kernel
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


@helper
def sum_squared_shares(
    cluster: Indices,
    risk: Floats,
    fails: Flags,
    entered: Indices,
    last: Indices,
    by_entry: Indices,
    by_exit: Indices,
    curvature: Floats,
    total: Floats,
    work: Floats,
) -> None:
    """Write into `total`, per cluster, the sum over events of its squared share of the risk set.

    A row is at risk at the steps after `entered` up to `last`; `by_entry` and `by_exit` list the rows in
    order of those. `curvature` is that of `CoxFrailty`. A cluster's risk changes only when one of its rows
    enters or leaves, so its total is updated only then. The rows of `work` hold each cluster's risk in the
    risk set, its risk among the step's events, and the cumulative curvature that its total has counted.
    """
    at_risk, failing, counted = work[0], work[1], work[2]
    for group in range(len(total)):
        total[group] = at_risk[group] = failing[group] = counted[group] = 0.0
    cumulative = 0.0
    n_entered = n_exited = 0
    for step in range(len(curvature)):
        constant, linear, quadratic = curvature[step, 0], curvature[step, 1], curvature[step, 2]
        cumulative += constant
        start = n_exited
        while n_exited < len(by_exit) and last[by_exit[n_exited]] == step:
            failing[cluster[by_exit[n_exited]]] += risk[by_exit[n_exited]] * fails[by_exit[n_exited]]
            n_exited += 1
        for index in range(start, n_exited):
            group = cluster[by_exit[index]]
            total[group] += failing[group] * (failing[group] * quadratic - 2 * at_risk[group] * linear)
            failing[group] = 0.0
        for index in range(start, n_exited):
            row, group = by_exit[index], cluster[by_exit[index]]
            total[group] += at_risk[group] ** 2 * (cumulative - counted[group])
            at_risk[group], counted[group] = at_risk[group] - risk[row], cumulative
        while n_entered < len(by_entry) and entered[by_entry[n_entered]] == step:
            row, group = by_entry[n_entered], cluster[by_entry[n_entered]]
            total[group] += at_risk[group] ** 2 * (cumulative - counted[group])
            at_risk[group], counted[group] = at_risk[group] + risk[row], cumulative
            n_entered += 1
