"""Harrell's concordance."""

from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.observations import Observations
from pysurvtree.metrics.pairs import count_pairs, read_risk, share_concordant
from pysurvtree.nonparametric.risk_table import RiskTable


def harrell_concordance(y: Any, risk: Any, *, strata: Any = None, weights: Any = None) -> float:
    """The share of pairs in which the row that fails first has the higher risk; equal risks count half.

    Equals `survival::concordance(y ~ risk + strata(s), reverse = TRUE)`. Entry times are allowed.
    """
    rows = Observations.read(y, None, strata, weights)
    rows.y.require_one_event_type()
    return share_concordant(
        *harrell_pairs(RiskTable(rows), rows.weight, read_risk(risk, rows.y, strata, weights))
    )


def harrell_pairs(table: RiskTable, weight: Floats, risk: Floats) -> Floats:
    """The weight of the concordant pairs, and of all pairs."""
    fails = table.fails
    # Going back in time, a row is a control from its last step on, unless it fails there, to its first.
    joins, leaves = -(table.stop - fails), -table.first
    controls = np.concatenate([joins, leaves]), np.tile(risk, 2), np.concatenate([weight, -weight])
    return count_pairs(1 - table.stop[fails], risk[fails], weight[fails], *controls)
