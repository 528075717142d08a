"""Survival trees and forests for clustered failure times and competing risks, checked against R."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pysurvtree import datasets as datasets
    from pysurvtree import metrics as metrics
    from pysurvtree import r as r
    from pysurvtree.crosscheck.audit import validate as validate
    from pysurvtree.crosscheck.qualification import qualify as qualify
    from pysurvtree.data.files.reading import read_table as read_table
    from pysurvtree.data.surv import Surv as Surv
    from pysurvtree.display.importance_plot import plot_importance as plot_importance
    from pysurvtree.errors import FitError as FitError
    from pysurvtree.errors import FixedValuesWarning as FixedValuesWarning
    from pysurvtree.errors import InputError as InputError
    from pysurvtree.errors import PysurvtreeWarning as PysurvtreeWarning
    from pysurvtree.forest.estimator import CompetingRisksForest as CompetingRisksForest
    from pysurvtree.nonparametric.gray import gray_test as gray_test
    from pysurvtree.nonparametric.incidence import cumulative_incidence as cumulative_incidence
    from pysurvtree.nonparametric.incidence import mean_cumulative as mean_cumulative
    from pysurvtree.nonparametric.incidence import nelson_aalen as nelson_aalen
    from pysurvtree.nonparametric.kaplan_meier import kaplan_meier as kaplan_meier
    from pysurvtree.nonparametric.log_rank import logrank_test as logrank_test
    from pysurvtree.regression.cause_specific import cause_specific_incidence as cause_specific_incidence
    from pysurvtree.regression.cox import CoxModel as CoxModel
    from pysurvtree.regression.exponential_frailty import ExponentialFrailty as ExponentialFrailty
    from pysurvtree.regression.fine_gray import FineGray as FineGray
    from pysurvtree.regression.gamma_frailty import GammaFrailtyCox as GammaFrailtyCox
    from pysurvtree.storage.models import load as load
    from pysurvtree.tree.clustered import ClusteredSurvivalTree as ClusteredSurvivalTree
    from pysurvtree.tree.competing import CompetingRisksTree as CompetingRisksTree

# Names are imported on first use, so that `import pysurvtree` loads neither numba nor matplotlib.
_PACKAGES = ("datasets", "metrics", "r")
_HOMES = {
    "ClusteredSurvivalTree": "tree.clustered",
    "CompetingRisksForest": "forest.estimator",
    "CompetingRisksTree": "tree.competing",
    "CoxModel": "regression.cox",
    "ExponentialFrailty": "regression.exponential_frailty",
    "FineGray": "regression.fine_gray",
    "FitError": "errors",
    "FixedValuesWarning": "errors",
    "GammaFrailtyCox": "regression.gamma_frailty",
    "InputError": "errors",
    "PysurvtreeWarning": "errors",
    "Surv": "data.surv",
    "cause_specific_incidence": "regression.cause_specific",
    "cumulative_incidence": "nonparametric.incidence",
    "gray_test": "nonparametric.gray",
    "kaplan_meier": "nonparametric.kaplan_meier",
    "load": "storage.models",
    "logrank_test": "nonparametric.log_rank",
    "mean_cumulative": "nonparametric.incidence",
    "nelson_aalen": "nonparametric.incidence",
    "plot_importance": "display.importance_plot",
    "qualify": "crosscheck.qualification",
    "read_table": "data.files.reading",
    "validate": "crosscheck.audit",
}

__all__ = [*_PACKAGES, *_HOMES]
__version__ = version("pysurvtree")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"pysurvtree.{name}")
    if name in _HOMES:
        return getattr(import_module(f"pysurvtree.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pysurvtree' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
