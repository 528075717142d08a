"""The concordance of every cause of one outcome, as models of competing risks report it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data.observations import Observations
from pysurvtree.data.surv import Surv, cause_number
from pysurvtree.errors import InputError
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.metrics.harrell import harrell_pairs
from pysurvtree.metrics.pairs import read_risk, share_concordant, with_twins_tied
from pysurvtree.metrics.scores import wolbers_pairs
from pysurvtree.nonparametric.risk_table import RiskTable


def usual_horizon(y: Surv, weights: Any) -> float | None:
    """Where concordance stops by default. With entry times there are no censoring weights, and it need not."""
    return CensoredOutcome(y, weights).horizon if y.entry is None else None


class CauseConcordances:
    """Wolbers' concordance up to `tau`. Its weights are not valid with entry times, so then it is Harrell's.

    With `group`, only rows of one group are paired. Pairs of `twins` count as ties.
    """

    def __init__(
        self, y: Surv, weights: Any, tau: float | None, group: Codes | None = None, twins: Codes | None = None
    ) -> None:
        y.require_clear_causes()
        self._censored = CensoredOutcome(y, weights) if y.entry is None else None
        self._rows = self._censored.rows if self._censored else Observations.read(y, None, None, weights)
        self._tau, self._group = np.inf if tau is None else tau, group
        self._twins = twins

    def pairs(self, risk: Floats, cause: int) -> Floats:
        if self._censored is None:
            table = RiskTable(self._rows, self._rows.y.status == cause)
            count = partial(harrell_pairs, table, self._rows.weight, risk)
        else:
            count = partial(wolbers_pairs, self._censored, risk, cause, self._tau)
        return with_twins_tied(count, self._group, self._twins)

    def __call__(self, risks: Floats) -> Floats:
        """From rows x causes. NaN for a cause without a pair to compare."""
        return np.array([self.of_cause(risk, cause) for cause, risk in enumerate(risks.T, 1)])

    def of_cause(self, risk: Floats, cause: int) -> float:
        concordant, pairs = self.pairs(risk, cause)
        # Rows that join the controls and leave it again can leave rounding error behind.
        return float(concordant / pairs) if pairs > 1e-9 * self._rows.weight.mean() ** 2 else np.nan


def mean_concordance(
    y: Surv,
    risks_by: Callable[[float | None], Floats],
    causes: tuple[Any, ...],
    cause_weights: Floats,
    weights: Any,
) -> float:
    """The weighted mean over those of a model's causes that have pairs to compare in these rows.

    `risks_by` gives rows x causes of risks up to a horizon.
    """
    tau = usual_horizon(y, weights)
    risks = risks_by(tau)
    if len(risks) != len(y):
        raise InputError(f"X has {len(risks)} rows, but y has {len(y)}.")
    places = [
        0 if len(causes) == len(y.causes) == 1 else cause_number(causes, cause) - 1 for cause in y.causes
    ]
    found = CauseConcordances(y, weights, tau)(
        np.column_stack([read_risk(risks[:, place], y) for place in places])
    )
    shares = cause_weights[places] * ~np.isnan(found)
    return share_concordant(np.nansum(found * shares), shares.sum())
