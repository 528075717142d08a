"""The one maximiser of the regression models' likelihoods, and its diagnoses."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from pysurvtree.arrays import Floats
from pysurvtree.errors import FitError, listing

_MOST_ITERATIONS = 100
_MOST_HALVINGS = 40
# Parameters are on the scale of standardised columns, so these are changes in the log hazard.
_CONVERGED_STEP = 1e-12
_LONGEST_STEP = 5.0
_DRIFTING_STEP = 1e-3
_FLAT_GAIN = 1e-13
_COLLINEAR = 1e-11


@dataclass(frozen=True)
class Point:
    """A log-likelihood with its derivatives at some parameters."""

    parameters: Floats
    loglik: float
    score: Floats
    information: Floats

    def step(self) -> Floats:
        """Newton's step. Raises `LinAlgError` unless the information is positive definite."""
        return np.asarray(linalg.cho_solve(linalg.cho_factor(self.information), self.score), dtype=float)


def inverse(information: Floats) -> Floats:
    return np.asarray(np.linalg.inv(information), dtype=float)


def maximise(evaluate: Callable[[Floats], Point], start: Point, names: list[str]) -> Point:
    """Maximise a concave log-likelihood by Newton's method with step halving.

    Raises a `FitError` that names the predictors if a coefficient is infinite or the steps do not converge.
    """
    point, step = start, np.ones(len(start.parameters))
    for _ in range(_MOST_ITERATIONS):
        try:
            step = point.step()
        except np.linalg.LinAlgError:
            raise _infinite(names, step) from None
        longest = np.abs(step).max(initial=0.0)
        # Near a finite peak the steps shrink with the gains. Towards infinity they keep their length.
        is_flat = step @ point.score < _FLAT_GAIN * (100 + abs(point.loglik))
        if is_flat and longest < _CONVERGED_STEP:
            return point
        if is_flat and longest > _DRIFTING_STEP and _curvature_has_vanished(point, start, step):
            raise _infinite(names, step)
        length = min(1.0, max(_LONGEST_STEP, np.abs(point.parameters).max()) / longest)
        for _ in range(_MOST_HALVINGS):
            with np.errstate(all="ignore"):
                trial = evaluate(point.parameters + length * step)
            is_no_worse = trial.loglik >= point.loglik - 1e-12 * abs(point.loglik)
            if is_no_worse and np.isfinite(trial.information).all():
                break
            length /= 2
        else:
            break
        if longest < 1e-6 and is_flat:
            return trial
        point = trial
    raise FitError(
        f"The fit did not converge for {_still_moving(names, step)}. Remove or rescale those predictors."
    )


def _curvature_has_vanished(point: Point, start: Point, step: Floats) -> bool:
    """Whether the curvature along the step has all but gone since the start."""
    of_coefficients = step[: len(start.information)]
    return bool(step @ point.score < 1e-6 * (of_coefficients @ start.information @ of_coefficients))


def _still_moving(names: list[str], step: Floats) -> str:
    """List the predictors that the step changes by at least a hundredth of its largest change."""
    sizes = np.abs(step[: len(names)])
    return listing(
        name for name, size in zip(names, sizes, strict=True) if size >= 0.01 * sizes.max(initial=0.0)
    )


def _infinite(names: list[str], step: Floats) -> FitError:
    return FitError(
        f"The coefficient of {_still_moving(names, step)} is infinite: the likelihood keeps rising with it, as when "
        "a category has no events. Merge categories, or remove the predictor."
    )


def refuse_collinear(information: Floats, names: list[str], scale: float) -> None:
    """Name the columns that add nothing to those before them. `scale` is a typical diagonal element."""
    remainder = information.copy()
    redundant = []
    for index, name in enumerate(names):
        pivot = remainder[index, index]
        if pivot <= _COLLINEAR * max(scale, information[index, index]):
            redundant.append(name)
        else:
            remainder[index:, index:] -= np.outer(remainder[index:, index], remainder[index, index:]) / pivot
    if redundant:
        raise FitError(
            f"No coefficient can be estimated for {listing(redundant)}: among the rows at risk it is constant "
            "within strata, or collinear with earlier predictors. Remove it."
        )
