"""Public data sets and simulators."""

from pysurvtree.datasets.bundled import NAMES, load, source
from pysurvtree.datasets.clustered import simulate_clustered, simulate_clustered_times
from pysurvtree.datasets.competing import simulate_competing, true_incidence

__all__ = [
    "NAMES",
    "load",
    "simulate_clustered",
    "simulate_clustered_times",
    "simulate_competing",
    "source",
    "true_incidence",
]
