"""Fits as R objects, in a file or in a live session. One serialised description serves both."""

import gzip
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from pysurvtree.additive.fitted import FittedAdditive
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.data.files.replacing import refuse_replacing_data
from pysurvtree.data.writing import write_atomically
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.estimator.door import Adapters, adapter_for
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.nonparametric.cause_curves import CauseCurves
from pysurvtree.nonparametric.chi_square import ChiSquareTest
from pysurvtree.nonparametric.kaplan_meier import KaplanMeier
from pysurvtree.r import objects, regressions
from pysurvtree.r.blend_object import additive_list, blend_list
from pysurvtree.r.forest_object import forest_list
from pysurvtree.r.named.mst import Party
from pysurvtree.r.parties import groups_party, treatment_party, tree_party
from pysurvtree.r.session import require_r, unserialise
from pysurvtree.r.values import Described, classed, serialise
from pysurvtree.regression.cause_specific_cox import FittedCauseSpecificCox
from pysurvtree.regression.cox import FittedCox
from pysurvtree.regression.exponential_frailty import FittedExponentialFrailty
from pysurvtree.regression.fine_gray import FittedFineGray
from pysurvtree.regression.gamma_frailty import FittedGammaFrailty
from pysurvtree.regression.summary import Summary
from pysurvtree.storage.patient_data import refuse_forest_without_rows
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree

_PREDICTOR = ("pysurvtree_export", "list")
# Each takes the model and the rows that its estimator kept.
_OF_MODELS: Adapters = {
    FittedTree: tree_party,
    FittedTreatmentTree: treatment_party,
    FittedGroups: groups_party,
    FittedForest: lambda *fit: classed(forest_list(*fit), *_PREDICTOR),
    FittedAdditive: lambda *fit: classed(additive_list(*fit), *_PREDICTOR),
    FittedBlend: lambda *fit: classed(blend_list(*fit), *_PREDICTOR),
    FittedCox: regressions.cox,
    FittedCauseSpecificCox: regressions.cause_specific,
    FittedGammaFrailty: regressions.gamma_frailty,
    FittedExponentialFrailty: regressions.exponential_frailty,
    FittedFineGray: regressions.crr,
}

# These have more to give with `rows=True`.
_WITH_ROWS: Adapters = {
    FittedTree: partial(tree_party, with_rows=True),
    FittedTreatmentTree: partial(treatment_party, with_rows=True),
    FittedGroups: partial(groups_party, with_rows=True),
    FittedCox: partial(regressions.cox, with_rows=True),
    FittedCauseSpecificCox: partial(regressions.cause_specific, with_rows=True),
    FittedGammaFrailty: partial(regressions.gamma_frailty, with_rows=True),
    FittedFineGray: partial(regressions.crr, with_rows=True),
}
_FIELDS_OF_ROWS = ("xvar", "yvar", "predicted", "res")
# Any other thing becomes a table, which may hold anything.
_KNOWN_TO_LACK_ROWS = (SurvivalEstimator, KaplanMeier, CauseCurves, ChiSquareTest, Summary)


def describe(thing: Any, with_rows: bool) -> Any:
    if with_rows and not _can_take_rows(thing):
        raise InputError(
            "rows=True applies to trees, forests, blends, and Cox, gamma frailty and Fine-Gray models. Leave it out."
        )
    match thing:
        case SurvivalEstimator():
            adapters = {**_OF_MODELS, **_WITH_ROWS} if with_rows else _OF_MODELS
            return adapter_for(thing.model_, adapters, "R object")(thing.model_, thing.rows_)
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


def _can_take_rows(thing: Any) -> bool:
    if isinstance(thing, SurvivalEstimator):
        return isinstance(thing.model_, (FittedForest, FittedBlend, *_WITH_ROWS))
    return isinstance(thing, Described)


def _has_rows_as_in_r(thing: Any) -> bool:
    """Of the result of a function with R's name, whose fields are those of the original."""
    if isinstance(thing, Mapping):
        return any(name in _FIELDS_OF_ROWS or _has_rows_as_in_r(field) for name, field in thing.items())
    return isinstance(thing, Party)


def _refuse_unasked_rows(thing: Any) -> None:
    if isinstance(thing, SurvivalEstimator):
        refuse_forest_without_rows(type(thing.model_), False)
    elif isinstance(thing, Described) and _has_rows_as_in_r(thing):
        raise InputError(
            "This result is patient data, because it holds values of each row, as the original does in R. "
            "To write it all the same, pass rows=True."
        )


def write_rds(thing: Any, path: str | PathLike[str], *, rows: bool = False) -> None:
    """Write a model, curve, test or table to a file for R's `readRDS`. This needs no R.

    Each becomes an object that R's own functions can work with:

    | In Python | In R |
    |---|---|
    | A tree | A `simpleparty` of partykit, with the source code of functions that predict and draw its curves |
    | A tree's groups | The same, in which each leaf has its group's number and curve |
    | A forest | A list with randomForestSRC's names, and the source code of a function that predicts |
    | `AdditiveCox` or a blend | A list, with the source code of a function that predicts |
    | `CoxModel` or a frailty model | A `coxph` object, which with `rows=True` is as complete as R's own fit |
    | `FineGray` | A `crr` object |
    | The result of `kaplan_meier` | A `survfit` object |
    | The result of `cumulative_incidence` | A `cuminc` object |
    | A test | An `htest` object |
    | A table, or another result that has one | A data frame |

    A forest or a blend is written only with `rows=True`, because small leaves give back their rows. A file
    that is written with `rows=True`, or that holds a data frame, is readable by its owner alone. A regression
    whose summary has an `adjusted_se` is refused, as R would print other p-values: export its `summary()`.
    [Exporting to R](../exporting.md) says what each object holds, and what can be done with it.

    Parameters
    ----------
    thing : estimator or curve or test or table
        A fitted estimator, a curve, a test, a data frame, a result that has a table, or the result of a
        function with R's name, such as `crr`.
    path : str or os.PathLike
        The file to write.
    rows : bool, default False
        Whether the result may hold the patients' rows. A tree then has each row's outcome, leaf and values of
        the predictors that it splits on. A Cox or gamma frailty model has the rows that R's `residuals`,
        `survfit` and `cox.zph` need, and a Fine-Gray model has its score residuals. A forest needs it,
        and so do the results of `MST`, `rfsrc`, `tune` and `crr`, which hold values of each row as in R.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> eyes = pst.datasets.load("retinopathy")
    >>> model = pst.CoxModel().fit_formula("Surv(futime, status) ~ trt + cluster(id)", eyes)
    >>> pst.r.write_rds(model, "cox.rds")  # in R: summary(readRDS("cox.rds"))
    """
    if not rows:
        _refuse_unasked_rows(thing)
    described = describe(thing, rows)
    # A table must be able to replace its own earlier file, which looks like any other data frame.
    if not (isinstance(described, pd.DataFrame) and Path(path).suffix.lower() == ".rds"):
        refuse_replacing_data(path)
    content = gzip.compress(serialise(described), compresslevel=3, mtime=0)
    write_atomically(path, content, private=rows or not isinstance(thing, _KNOWN_TO_LACK_ROWS))


def to_r(thing: Any, *, rows: bool = False) -> Any:
    """Turn a model, curve, test or table into an object in a running R session.

    The object is the one that `write_rds` would write. This needs rpy2, and R with the package survival.

    Parameters
    ----------
    thing : estimator or curve or test or table
        A fitted estimator, a curve, a test, a data frame, a result that has a table, or the result of a
        function with R's name, such as `crr`.
    rows : bool, default False
        Whether the result may hold the patients' rows. A tree then has each row's outcome, leaf and values of
        the predictors that it splits on. A Cox or gamma frailty model has the rows that R's `residuals`,
        `survfit` and `cox.zph` need, and a Fine-Gray model has its score residuals. A forest is the same
        with or without it.

    Returns
    -------
    rpy2 object
        The R object, such as a `simpleparty` for a tree or a `coxph` for a Cox model.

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
