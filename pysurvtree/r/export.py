"""Fits as R objects, in a file or in a live session. One serialised description serves both."""

import gzip
from os import PathLike
from typing import Any

import pandas as pd

from pysurvtree.data.writing import write_atomically
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.estimator.door import Adapters, adapter_for
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.nonparametric.chi_square import ChiSquareTest
from pysurvtree.nonparametric.incidence import CauseCurves
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier
from pysurvtree.r import objects
from pysurvtree.r.forest_object import forest_list
from pysurvtree.r.parties import party
from pysurvtree.r.session import require_r, unserialise
from pysurvtree.r.values import Described, classed, serialise
from pysurvtree.regression.cox import FittedCox
from pysurvtree.regression.exponential_frailty import FittedExponentialFrailty
from pysurvtree.regression.fine_gray import FittedFineGray
from pysurvtree.regression.gamma_frailty import FittedGammaFrailty
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.fitted import FittedTree

# Each takes the model and the rows that its estimator kept.
_OF_MODELS: Adapters = {
    FittedTree: party,
    FittedForest: forest_list,
    FittedCox: objects.cox,
    FittedGammaFrailty: objects.gamma_frailty,
    FittedExponentialFrailty: objects.exponential_frailty,
    FittedFineGray: objects.crr,
}


def describe(thing: Any, with_rows: bool) -> Any:
    if with_rows and isinstance(thing, BaseTree):
        return party(thing.model_, thing.rows_, with_rows=True)
    if with_rows:
        raise InputError("rows=True applies to single trees. Export the data frame by itself.")
    match thing:
        case SurvivalEstimator():
            return adapter_for(thing.model_, _OF_MODELS, "R object")(thing.model_, thing.rows_)
        case KaplanMeier():
            return objects.survfit(thing)
        case CauseCurves() if all(curve.is_probability for curve in thing.curves.values()):
            return classed(objects.cuminc_curves(thing.curves, thing.causes), "cuminc")
        case ChiSquareTest():
            return objects.htest(thing)
        case pd.DataFrame():
            return thing.reset_index() if any(thing.index.names) else thing
        case Described():
            return thing
        case object(to_frame=to_frame):
            return describe(to_frame(), False)
        case object(table=pd.DataFrame() as table):
            return describe(table, False)
    raise InputError(
        f"R has no counterpart of {type(thing).__name__}. Export a model, a curve, a test or a table."
    )


def write_rds(thing: Any, path: str | PathLike[str], *, rows: bool = False) -> None:
    """Write a model, curve, test or table to a file for R's `readRDS`. This needs no R.

    Each becomes an object that R's own functions can work with:

    | In Python | In R |
    |---|---|
    | A tree | A `constparty` of partykit |
    | A forest | A list with randomForestSRC's names, and the source code of a function that predicts from it
    |
    | `CoxModel` or a frailty model | A `coxph` object |
    | `FineGray` | A `crr` object |
    | The result of `kaplan_meier` | A `survfit` object |
    | The result of `cumulative_incidence` | A `cuminc` object |
    | A test | An `htest` object |
    | A table, or another result that has one | A data frame |

    By default an estimator's file holds no rows of predictors and no cluster identifiers. A tree does hold
    each row's outcome and leaf, and a forest each row's out-of-bag predictions. The results of `MST` and
    `rfsrc` hold their rows, as in R. [Exporting to R](../exporting.md) says what can be done with each
    object.

    Parameters
    ----------
    thing : estimator or curve or test or table
        A fitted estimator, a curve, a test, a data frame, a result that has a table, or the result of a
        function with R's name, such as `crr`.
    path : str or os.PathLike
        The file to write.
    rows : bool, default False
        Whether a tree also holds each row's values of the predictors that it splits on. It applies only to
        single trees.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> model = pst.CoxModel().fit_formula("Surv(futime, status) ~ trt + cluster(id)", eyes)
    >>> pst.r.write_rds(model, "cox.rds")  # in R: summary(readRDS("cox.rds"))
    """
    write_atomically(path, gzip.compress(serialise(describe(thing, rows)), compresslevel=3, mtime=0))


def to_r(thing: Any, *, rows: bool = False) -> Any:
    """Turn a model, curve, test or table into an object in a running R session.

    The object is the one that `write_rds` would write. This needs rpy2, and R with the package survival.

    Parameters
    ----------
    thing : estimator or curve or test or table
        A fitted estimator, a curve, a test, a data frame, a result that has a table, or the result of a
        function with R's name, such as `crr`.
    rows : bool, default False
        Whether a tree also holds each row's values of the predictors that it splits on. It applies only to
        single trees.

    Returns
    -------
    rpy2 object
        The R object, such as a `constparty` for a tree or a `coxph` for a Cox model.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> model = pst.CoxModel().fit_formula("Surv(futime, status) ~ trt + cluster(id)", eyes)
    >>> list(pst.r.to_r(model).rclass)
    ['coxph']
    """
    content = serialise(describe(thing, rows))
    require_r(["survival"])
    return unserialise(content)
