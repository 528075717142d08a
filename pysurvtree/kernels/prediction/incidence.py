"""Cumulative incidence under proportional cause-specific hazards, step by step."""

import math

from pysurvtree.arrays import Floats, Integers
from pysurvtree.kernels.compiler import kernel

NO_SURVIVORS = 7.0  # a log hazard


@kernel
def add_incidence(
    risks: Floats, jumps: Floats, worth: Floats, ends: Integers, hazards: Floats, incidence: Floats
) -> None:
    """Fill `incidence`, rows x ends x causes, with the sum of `worth` times the chance of an event in each step.

    `risks` are rows x causes and `jumps` steps x causes, as logarithms. `ends` are ascending numbers of steps. In a
    step the hazards are constant rates. `hazards` is work space, with a place for each cause.
    """
    n_causes = len(hazards)
    for row in range(len(risks)):
        survival, start = 1.0, 0
        for place, end in enumerate(ends):
            totals = incidence[row, place]
            for cause in range(n_causes):
                totals[cause] = incidence[row, place - 1, cause] if place else 0.0
            for step in range(start, end):
                # Hazards that leave no survivor are lowered alike, which keeps the causes' shares.
                excess = total = 0.0
                for cause in range(n_causes):
                    excess = max(excess, risks[row, cause] + jumps[step, cause] - NO_SURVIVORS)
                for cause in range(n_causes):
                    has_event = jumps[step, cause] > -math.inf
                    hazards[cause] = (
                        math.exp(risks[row, cause] + jumps[step, cause] - excess) if has_event else 0.0
                    )
                    total += hazards[cause]
                if total < 1e-3:  # five terms of the series leave only rounding
                    leaving = survival * (
                        1 - total * (1 / 2 - total * (1 / 6 - total * (1 / 24 - total * (1 / 120))))
                    )
                else:
                    leaving = survival * -math.expm1(-total) / total
                for cause in range(n_causes):
                    totals[cause] += worth[step] * leaving * hazards[cause]
                survival = max(survival - leaving * total, 0.0)
            start = end
