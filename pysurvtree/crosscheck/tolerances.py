"""How close a figure must come to its reference, and why."""

from typing import NamedTuple


class Tolerance(NamedTuple):
    value: float
    reason: str


TOLERANCES = {
    "count": Tolerance(0.0, "Counts and choices must be equal."),
    "closed form": Tolerance(
        1e-8, "Both sides sum the same terms in different orders, so only rounding differs."
    ),
    "iterative": Tolerance(
        1e-7, "Both sides stop Newton's method near the same peak. R is run tighter than its default."
    ),
    "exponential frailty": Tolerance(
        1e-6, "The frailty's variance is a root of a sum in which large terms cancel."
    ),
    "frailty score": Tolerance(
        1e-6,
        "The frailty's variance is a root of the likelihood's slope, at frailties that are themselves iterated.",
    ),
    "adjusted score": Tolerance(
        1e-5,
        "The score is taken at a fitted model, in which a coefficient may still be drifting to infinity.",
    ),
    "gamma frailty": Tolerance(
        1e-5, "R's variance of the frailty is the peak of a flat likelihood, found from its values alone."
    ),
}
DEFINITION = (
    "A difference is relative to the reference. Near zero it is relative to a floor: a coefficient's standard "
    "error, the product of two errors for a covariance, 1 for a frailty's variance and a Wald statistic with "
    "gamma frailty, and 0.001 otherwise. Counts differ absolutely."
)
