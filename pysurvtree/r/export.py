"""Fits as R objects, in a file or in a live session. One serialised description serves both."""

import gzip
from os import PathLike
from typing import Any

import pandas as pd

from pysurvtree.data.writing import write_atomically
from pysurvtree.errors import InputError
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.nonparametric.chi_square import ChiSquareTest
from pysurvtree.nonparametric.incidence import CauseCurves
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier
from pysurvtree.r import objects
from pysurvtree.r.forest_object import forest_list
from pysurvtree.r.parties import party
from pysurvtree.r.session import require_r, unserialise
from pysurvtree.r.values import classed, serialise
from pysurvtree.regression.base import Regression
from pysurvtree.regression.fine_gray import FineGray
from pysurvtree.tree.base import BaseTree


def describe(thing: Any, with_rows: bool) -> Any:
    if isinstance(thing, BaseTree | CompetingRisksForest | Regression):
        thing._require_fitted()
    if isinstance(thing, BaseTree):
        return party(thing, with_rows)
    if with_rows:
        raise InputError("rows=True applies to single trees. Export the data frame by itself.")
    match thing:
        case CompetingRisksForest():
            return forest_list(thing)
        case FineGray():
            return classed(objects.crr_fields(thing), "crr")
        case Regression():
            return objects.coxph(thing)
        case KaplanMeier():
            return objects.survfit(thing)
        case CauseCurves() if all(curve.is_probability for curve in thing.curves.values()):
            return classed(objects.cuminc_curves(thing.curves, thing.causes), "cuminc")
        case ChiSquareTest():
            return objects.htest(thing)
        case pd.DataFrame():
            return thing.reset_index() if any(thing.index.names) else thing
    if hasattr(thing, "described"):
        return thing
    table = thing.to_frame() if hasattr(thing, "to_frame") else getattr(thing, "table", None)
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"R has no counterpart of {type(thing).__name__}. Export a model, a curve, a test or a table."
        )
    return describe(table, False)


def write_rds(thing: Any, path: str | PathLike[str], *, rows: bool = False) -> None:
    """Write a model, curve, test or table for R's `readRDS`. This needs no R.

    A tree holds its predictors' rows only if `rows` is true.
    """
    write_atomically(path, gzip.compress(serialise(describe(thing, rows)), compresslevel=3, mtime=0))


def to_r(thing: Any, *, rows: bool = False) -> Any:
    """What `write_rds` would write, as an rpy2 object."""
    content = serialise(describe(thing, rows))
    require_r(["survival"])
    return unserialise(content)
