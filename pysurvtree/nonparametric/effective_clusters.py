"""How many clusters a robust variance really rests on."""

import numpy as np

from pysurvtree.arrays import Flags
from pysurvtree.data.observations import Observations
from pysurvtree.nonparametric.risk_table import RiskTable

# The effective clusters that each use needs. `validation/defaults` has the evidence.
ENOUGH_TO_RESAMPLE = 10  # for samples of whole clusters to vary, and for one left out to be like the others
ENOUGH_FOR_A_TEST = 20  # for a robust score test to keep most of its power
ENOUGH_FOR_LIMITS = 30  # for robust limits to cover
ENOUGH_FOR_A_TREE = 50  # for the robust criterion to find the splits that the frailty score finds


def effective_clusters(rows: Observations, counted: Flags | None = None) -> float:
    """(Σ size)² / Σ size², over the clusters of the `counted` rows, or else of those at risk at some event.

    That is the number of equal clusters that would be as informative. A subject counts once, however many rows it has.
    """
    if counted is None:
        table = RiskTable(rows)
        counted = table.first < table.stop
    weight = rows.weight * counted / rows.weight.max(initial=np.finfo(float).tiny)
    if rows.histories:
        subject = rows.histories.subject
        weight = weight / np.maximum(np.bincount(subject, counted), 1)[subject]
    sizes = np.bincount(rows.cluster, weight)
    # Rounded, so that equal clusters are a whole number at any scale of the weights.
    return round(float(sizes.sum() ** 2 / (sizes @ sizes)), 9) if sizes.any() else 0.0
