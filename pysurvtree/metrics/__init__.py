"""How well predictions fit the outcome."""

from pysurvtree.metrics.calibration import Calibration, calibration
from pysurvtree.metrics.harrell import harrell_concordance
from pysurvtree.metrics.scorers import auc_scorer, brier_scorer, concordance_scorer
from pysurvtree.metrics.scores import auc, brier_score, concordance, integrated_brier_score

__all__ = [
    "Calibration",
    "auc",
    "auc_scorer",
    "brier_score",
    "brier_scorer",
    "calibration",
    "concordance",
    "concordance_scorer",
    "harrell_concordance",
    "integrated_brier_score",
]
