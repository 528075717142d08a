"""The concordance of every cause of one outcome, as models of competing risks report it."""

from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.data.surv import Surv, cause_number
from pysurvtree.errors import InputError
from pysurvtree.metrics.censoring import CensoredOutcome
from pysurvtree.metrics.harrell import harrell_pairs
from pysurvtree.metrics.pairs import read_risk, share_concordant
from pysurvtree.metrics.scores import wolbers_pairs
from pysurvtree.nonparametric.risk_table import RiskTable


class CauseConcordances:
    """Wolbers' concordance; or, since its weights are not valid with entry times, Harrell's for each hazard."""

    def __init__(self, y: Surv, weights: Any) -> None:
        y.require_clear_causes()
        self._censored = CensoredOutcome(y, weights) if y.entry is None else None
        self._rows = self._censored.rows if self._censored else Observations.read(y, None, None, weights)

    def _pairs(self, risk: Floats, cause: int) -> Floats:
        if self._censored is None:
            return harrell_pairs(RiskTable(self._rows, self._rows.y.status == cause), self._rows.weight, risk)
        return wolbers_pairs(self._censored, risk, cause)

    def __call__(self, risks: Floats) -> Floats:
        """From rows x causes. NaN for a cause without a pair to compare."""
        concordant, pairs = np.transpose([self._pairs(risk, cause) for cause, risk in enumerate(risks.T, 1)])
        return np.asarray(concordant / np.where(pairs > 0, pairs, np.nan))


def mean_concordance(
    y: Surv, risks: Floats, causes: tuple[Any, ...], cause_weights: Floats, weights: Any
) -> float:
    """The weighted mean over those of a model's causes that have pairs to compare in these rows."""
    if len(risks) != len(y):
        raise InputError(f"X has {len(risks)} rows, but y has {len(y)}.")
    concordances = CauseConcordances(y, weights)
    places = [
        0 if len(causes) == len(y.causes) == 1 else cause_number(causes, cause) - 1 for cause in y.causes
    ]
    found = concordances(np.column_stack([read_risk(risks[:, place], len(y)) for place in places]))
    shares = cause_weights[places] * ~np.isnan(found)
    return share_concordant(np.array([np.nansum(found * shares), shares.sum()]))
