"""Working with R: fits as R objects, and functions with the names and results of R's packages."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pysurvtree.r.export import to_r as to_r
    from pysurvtree.r.export import write_rds as write_rds
    from pysurvtree.r.named.cmprsk import crr as crr
    from pysurvtree.r.named.cmprsk import cuminc as cuminc
    from pysurvtree.r.named.cmprsk import timepoints as timepoints
    from pysurvtree.r.named.forests import rfsrc as rfsrc
    from pysurvtree.r.named.generics import predict as predict
    from pysurvtree.r.named.mst import MST as MST
    from pysurvtree.r.named.mst import getTree as getTree
    from pysurvtree.r.named.simulation import rmultime as rmultime
    from pysurvtree.r.named.variables import max_subtree as max_subtree
    from pysurvtree.r.named.variables import tune as tune
    from pysurvtree.r.named.variables import var_select as var_select
    from pysurvtree.r.named.variables import vimp as vimp

_NAMES = {
    "export": ("to_r", "write_rds"),
    "named.cmprsk": ("crr", "cuminc", "timepoints"),
    "named.forests": ("rfsrc",),
    "named.generics": ("predict",),
    "named.mst": ("MST", "getTree"),
    "named.simulation": ("rmultime",),
    "named.variables": ("max_subtree", "tune", "var_select", "vimp"),
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"pysurvtree.r.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pysurvtree.r' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
