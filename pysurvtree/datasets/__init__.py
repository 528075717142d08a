"""Public data sets and simulators."""

from pysurvtree.datasets.bundled import NAMES, load, source
from pysurvtree.datasets.clustered import simulate_clustered, simulate_clustered_times

__all__ = ["NAMES", "load", "simulate_clustered", "simulate_clustered_times", "source"]
