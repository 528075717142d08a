"""The Cox model's partial likelihood with a gamma penalty on one log frailty per cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import linalg

from pysurvtree.arrays import Codes, Floats
from pysurvtree.errors import FitError
from pysurvtree.kernels.fits.frailty_sums import profile_slope
from pysurvtree.kernels.fits.gamma_mixture import mixture_loglik
from pysurvtree.nonparametric.hazard_fit import HazardFit
from pysurvtree.nonparametric.spans import RelativeRisks, Spans
from pysurvtree.regression.newton import Point, inverse, maximise
from pysurvtree.regression.partial_likelihood import PartialLikelihood

# A Newton step may be solved roughly, as the next one corrects it. A variance must be solved precisely.
_STEP_TOLERANCE, _VARIANCE_TOLERANCE = 1e-4, 1e-12


@dataclass(frozen=True)
class _JointPoint(Point):
    """A point whose parameters are the coefficients and then the log frailties.

    The full information is never formed, so `information` is that of the coefficients without a frailty.
    """

    solve: Callable[[Floats, float], Floats]

    def step(self) -> Floats:
        return self.solve(self.score, _STEP_TOLERANCE)


class PenalisedLikelihood:
    """The likelihood at any frailty variance θ. Each fit starts from the one before it.

    With a parameter per cluster, the information matrix would be large. It is never formed, because conjugate
    gradients need only its products with vectors.
    """

    def __init__(
        self, cox: PartialLikelihood, cluster: Codes, names: list[str], weighted_counts: bool
    ) -> None:
        """`weighted_counts` departs from R, whose unweighted counts of events bias θ under sampling weights."""
        self.cox, self.cluster, self.names = cox, cluster, names
        self.n_coef = len(names)
        self.without_frailty = cox.fit(names)[1]
        self.events = self.by_cluster(cox.events)
        self.counts = self.events if weighted_counts else self.by_cluster(cox.table.fails.astype(float))
        self.parameters = self._at_boundary = np.append(
            self.without_frailty.parameters, np.zeros(len(self.events))
        )
        self._cox_covariance = inverse(self.without_frailty.information)

    def by_cluster(self, per_row: Floats) -> Floats:
        return np.bincount(self.cluster, per_row).astype(float, copy=False)

    def linear(self, parameters: Floats) -> Floats:
        """Return each row's linear predictor, with its cluster's log frailty but without an offset."""
        return np.asarray(
            self.cox.matrix @ parameters[: self.n_coef] + parameters[self.n_coef :][self.cluster]
        )

    def by_parameter(self, per_row: Floats) -> Floats:
        """Multiply by the transposed design matrix, which has an indicator for each cluster after the predictors."""
        return np.append(per_row @ self.cox.matrix, self.by_cluster(per_row))

    def hazard_fit(self) -> HazardFit:
        return self.cox.hazard_fit(self.linear(self.parameters) + self.cox.offset)

    def evaluate(self, theta: float, parameters: Floats) -> Point:
        linear, log_frailty = self.linear(parameters) + self.cox.offset, parameters[self.n_coef :]
        fit = self.cox.hazard_fit(linear)
        score = self.by_parameter(self.cox.events - self.cox.table.weight * fit.expected)
        score[self.n_coef :] -= np.expm1(log_frailty) / theta
        loglik = self.cox.loglik(linear, fit) - float((np.expm1(log_frailty) - log_frailty).sum()) / theta
        solve = partial(self._solve, fit, np.exp(log_frailty) / theta)
        return _JointPoint(parameters, loglik, score, self.without_frailty.information, solve)

    def _multiply(self, fit: HazardFit, penalty: Floats, vector: Floats) -> Floats:
        """Return the information times a vector. `penalty` is what the penalty adds to the frailties' diagonal."""
        change = self.linear(vector)
        product = self.by_parameter(
            self.cox.table.weight * (fit.expected * change - fit.integral(fit.mean(change)))
        )
        product[self.n_coef :] += penalty * vector[self.n_coef :]
        return product

    def _solve(self, fit: HazardFit, penalty: Floats, right_side: Floats, tolerance: float) -> Floats:
        """Solve an equation in the information by preconditioned conjugate gradients."""
        diagonal = self.by_cluster(self.cox.table.weight * fit.expected) + penalty
        shape = (len(right_side), len(right_side))

        def precondition(vector: Floats) -> Floats:
            return np.append(self._cox_covariance @ vector[: self.n_coef], vector[self.n_coef :] / diagonal)

        matrix = linalg.LinearOperator(shape, matvec=partial(self._multiply, fit, penalty), dtype=np.float64)
        preconditioner = linalg.LinearOperator(shape, matvec=precondition, dtype=np.float64)
        solution, failure = linalg.cg(
            matrix, right_side, rtol=tolerance, atol=1e-14, maxiter=2000, M=preconditioner
        )
        if failure:
            raise FitError("The frailties did not converge. Fix theta, or use fewer predictors.")
        return np.asarray(solution, dtype=float)

    def profile(self, theta: float) -> tuple[float, float]:
        """Fit at this θ, and return R's integrated likelihood and its slope."""
        if theta == 0:
            self.parameters, loglik = self._at_boundary, self.without_frailty.loglik
        else:
            evaluate = partial(self.evaluate, theta)
            peak = maximise(evaluate, evaluate(self.parameters), self.names)
            self.parameters = peak.parameters
            loglik = peak.loglik + mixture_loglik(self.counts, self.counts, theta) + float(self.counts.sum())
        expected = self.by_cluster(self.cox.table.weight * self.hazard_fit().expected)
        return loglik, profile_slope(
            self.counts, self.events, expected * np.exp(-self.parameters[self.n_coef :]), theta
        )

    def covariances(self, theta: float) -> tuple[Floats, Floats]:
        """Return the coefficients' covariance at the last fit: exact, and with a diagonal block for the frailties."""
        if theta == 0 or self.n_coef == 0:
            return self._cox_covariance, self._cox_covariance
        fit, penalty = self.hazard_fit(), np.exp(self.parameters[self.n_coef :]) / theta
        units = np.eye(self.n_coef, len(self.parameters))
        exact = np.array(
            [self._solve(fit, penalty, unit, _VARIANCE_TOLERANCE)[: self.n_coef] for unit in units]
        )
        coef_block, cross, diagonal = self.sparse_information(fit, penalty)
        return (exact + exact.T) / 2, inverse(coef_block - (cross / diagonal) @ cross.T)

    def sparse_information(self, fit: HazardFit, penalty: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the coefficients' block, coefficients x frailties, and the diagonal of the frailties' block."""
        units = np.eye(self.n_coef, len(self.parameters))
        rows = np.array([self._multiply(fit, penalty, unit) for unit in units]).reshape(units.shape)
        diagonal = self.by_cluster(self.cox.table.weight * fit.expected) + penalty - self._squared_shares(fit)
        return rows[:, : self.n_coef], rows[:, self.n_coef :], diagonal

    def influences(self, theta: float, to_coef: Floats) -> tuple[Floats, Floats]:
        """The rows' influence on the last fit's coefficients, and their inverse information with the frailties."""
        fit, padded = self.hazard_fit(), np.zeros((self.n_coef, len(self.parameters)))
        padded[:, : self.n_coef] = to_coef if theta else to_coef @ self._cox_covariance
        if theta:
            penalty = np.exp(self.parameters[self.n_coef :]) / theta
            sizes = np.linalg.norm(to_coef, axis=1, keepdims=True)
            padded = sizes * [self._solve(fit, penalty, one, _VARIANCE_TOLERANCE) for one in padded / sizes]
        residuals = np.array([fit.score_residuals(self.linear(one)) for one in padded])
        return residuals * self.cox.table.weight, padded[:, self.n_coef :]

    def _squared_shares(self, fit: HazardFit) -> Floats:
        """Per cluster, the sum over events of its squared share of the risk set."""
        table, stride = self.cox.table, self.cox.table.n_steps + 1
        curvature = [fit.per_step(fit.jump / fit.at_risk * fit.parts.downweight**power) for power in range(3)]
        # A cluster's risk is constant over each interval between the steps at which its rows enter and leave.
        ends = self.cluster.astype(np.int64) * stride + np.array([table.first, table.stop])
        bounds = np.unique(ends)
        first, stop = np.searchsorted(bounds, ends)
        intervals = RelativeRisks(
            Spans(first, stop, len(bounds)), self.linear(self.parameters) + self.cox.offset
        )
        cluster_risk = intervals.sum_at_risk(table.weight)
        used = np.flatnonzero(cluster_risk)
        log_risk = np.log(np.where(cluster_risk > 0, cluster_risk, 1.0)) + intervals.shift
        steps = Spans(bounds[used] % stride, bounds[used + 1] % stride, table.n_steps)
        squares = RelativeRisks(steps, 2 * log_risk[used], 2 * fit.risks.shift).over_follow_up(curvature[0])
        # Under Efron's rule, the rows that fail at an interval's last step are downweighted there.
        failing = np.bincount(
            stop[table.fails] - 1, (table.weight * fit.risk_at_failure)[table.fails], len(cluster_risk)
        )[used]
        last = steps.stop - 1
        at_last = np.exp(log_risk[used] - fit.risks.shift[last])
        squares += failing * (failing * curvature[2][last] - 2 * at_last * curvature[1][last])
        return np.bincount(bounds[used] // stride, squares, len(self.events)).astype(float)
