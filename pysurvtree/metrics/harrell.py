"""Harrell's concordance."""

from typing import Any

import numpy as np

from pysurvtree.arrays import Codes, Floats
from pysurvtree.data.observations import Observations
from pysurvtree.metrics.pairs import Side, count_pairs, ranks, read_risk, share_concordant
from pysurvtree.nonparametric.risk_table import RiskTable


def harrell_concordance(y: Any, risk: Any, *, strata: Any = None, weights: Any = None) -> float:
    """Estimate Harrell's concordance of a risk score.

    Each row that fails is paired with the rows that are at risk then and do not fail at that time. The
    concordance is the share of these pairs in which the failing row has the higher score. Equal scores count
    one half.

    It equals `survival::concordance(y ~ risk + strata(s), reverse = TRUE)`.

    Parameters
    ----------
    y : Surv
        The outcome, with one kind of event. It may have entry times.
    risk : array-like of shape (n_rows,)
        Each row's risk score. A higher score predicts an earlier event.
    strata : array-like of shape (n_rows,), optional
        Each row's stratum. Only rows of one stratum are paired.
    weights : array-like of shape (n_rows,), optional
        Case weights. A pair counts with the product of its rows' weights.

    Returns
    -------
    float
        The concordance: 1 for a perfect order, and about 0.5 for a random one.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> y = pst.Surv(pbc["time"], pbc["status"] == 2)
    >>> round(pst.metrics.harrell_concordance(y, pbc["bili"]), 3)
    0.783
    """
    rows = Observations.read(y, None, strata, weights)
    rows.y.require_one_event_type()
    return share_concordant(
        *harrell_pairs(RiskTable(rows), rows.weight, read_risk(risk, rows.y, strata, weights))
    )


def harrell_pairs(table: RiskTable, weight: Floats, risk: Floats, group: Codes | None = None) -> Floats:
    """The weight of the concordant pairs, and of all pairs."""
    fails, everyone = table.fails, np.arange(len(risk))
    # Going back in time, a row is a control from its last step on, unless it fails there, to its first.
    joins, leaves = -(table.stop - fails), -table.first
    controls = Side(np.tile(everyone, 2), np.concatenate([joins, leaves]), np.concatenate([weight, -weight]))
    return count_pairs(
        Side(everyone[fails], 1 - table.stop[fails], weight[fails]), controls, ranks(risk), group
    )
