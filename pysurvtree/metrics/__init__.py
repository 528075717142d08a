"""How well predictions fit the outcome."""

from pysurvtree.metrics.harrell import harrell_concordance

__all__ = ["harrell_concordance"]
