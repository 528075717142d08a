"""randomForestSRC's `predict` and `vimp`."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data import settings
from pysurvtree.data.columns import is_missing
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.model import Formula, require_frame
from pysurvtree.data.formula.syntax import symbols
from pysurvtree.data.headers import has_column
from pysurvtree.data.times import read_times
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.forest.neighbours import filled_at_random
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.r.named.conventions import Result, as_seed, is_complete, outcome_frame, refuse_others
from pysurvtree.r.named.forests import fields
from pysurvtree.r.named.forests.growing import HARMLESS, complete_rows, take_ignored
from pysurvtree.r.named.forests.leaves import OUTPUTS, Placed, take_outputs
from pysurvtree.r.named.forests.refilling import refilled
from pysurvtree.r.named.forests.scoring import Grown, Scorer, importance_method, outcome_in_users_order
from pysurvtree.r.objects import call_of

_OF_THE_FOREST = ("yvar.names", "splitrule")
_OF_IMPORTANCE = (
    *("call", "family", "n", "ndead", "ntree", "mtry", "nodesize", "splitrule", "nsplit", "xvar.names"),
    *("leaf.count", "time.interest", "err.rate", "err.block.rate", "importance"),
)


class _NewRows:
    """The rows that `na_action` keeps, with the values that go down the trees."""

    def __init__(self, grown: Grown, typical: Any, newdata: Any, na_action: str, seed: Any) -> None:
        self.schema = schema = grown.model.schema
        assert schema.formula is not None
        self.formula: Formula = schema.formula
        self.frame = require_frame(newdata)
        if settings.one_of("na_action", na_action, ("na.omit", "na.impute", "na.random")) == "na.omit":
            self.frame = self.frame[complete_rows(self.formula, self.frame)]
        if not len(self.frame):
            raise InputError("newdata has no rows to predict for.")
        self.xvar, self.yvar = self.formula.predictors(self.frame), outcome_frame(self.formula, self.frame)
        self.values = given = schema.values(self.frame, True, for_thresholds=True)
        self.fields: dict[str, Any] = {}
        if not np.isnan(given).any():
            return
        self._warn_of_unknown_levels()
        generator, rows = np.random.default_rng(grown.model.seeds(seed)), grown.estimator.rows_
        if na_action == "na.random":
            self.values = filled = filled_at_random(
                given, typical["quantiles"] if rows is None else rows.values, generator
            )
        elif rows is None:
            self.values = filled = np.where(np.isnan(given), typical["centres"], given)
        else:
            filled = replace(grown.model, ensemble=grown.ensemble).imputed_values(given, rows, generator)
            # A split knows where to send a missing value only if the fit had some.
            self.values = np.where(np.isnan(rows.values).any(axis=0), given, filled)
        self.fields = fields.imputed_fields(schema, self.xvar, self.yvar, given, filled)

    def _warn_of_unknown_levels(self) -> None:
        columns = zip(self.xvar.items(), self.values.T, strict=True)
        if names := [name for (name, column), x in columns if (np.isnan(x) & ~is_missing(column)).any()]:
            message = (
                f"The forest has not seen some levels of {listing(names)}, and treats them as missing values."
            )
            warnings.warn(message, PysurvtreeWarning, stacklevel=5)

    @property
    def has_outcome(self) -> Any:
        return is_complete(self.yvar) & bool(self.yvar.size)

    def with_outcome(self) -> Dataset:
        formula, known = self.formula, self.has_outcome
        if formula.cluster and not all(
            has_column(name, self.frame.columns) for name in symbols(formula.cluster)
        ):
            formula = replace(formula, cluster=None)
        return Dataset(
            self.schema,
            formula.observations(self.frame[known], coding=self.schema.coding),
            self.values[known],
        )


def predict_rfsrc(
    object: Result,
    newdata: pd.DataFrame | None = None,
    na_action: str = "na.omit",
    times: Any = None,
    *,
    importance: Any = False,
    get_tree: Any = None,
    block_size: int | None = None,
    outcome: str = "train",
    perf_type: str | None = None,
    xvar_names: Any = None,
    joint: bool = False,
    seed: int | None = None,
    **others: Any,
) -> Result:
    """Predictions on `time.interest`, or at exact `times`, with their error if the rows have an outcome."""
    asked, method, forest = take_outputs(others), importance_method(importance), object["forest"]
    take_ignored(others, "time_interest", "times")
    if others.get("type") != "response":
        take_ignored(others, "type", "the result's fields, such as predicted")
    known = [*predict_rfsrc.__annotations__, *OUTPUTS]
    refuse_others("predict", others, known, HARMLESS, type="response", ptn_count=0, marginal_xvar=None)
    is_scored = (
        fields.is_scored(perf_type or (None if method else forest["perf.type"]), method) and times is None
    )
    is_refilled = settings.one_of("outcome", outcome, ("train", "test")) == "test" and newdata is not None
    grown, values, bag = Grown.of(object, get_tree), None, None
    grown = grown if times is None else replace(grown, grid=read_times(times))
    if newdata is None:
        xvar, yvar, bag = forest.get("xvar"), forest.get("yvar"), grown.bag
        found = fields.own_curve_fields(grown) | fields.own_imputed_fields(grown, xvar, yvar)
        found["event.info"] = fields.event_info(outcome_in_users_order(bag), grown.grid)
    else:
        rows = _NewRows(grown, forest.get("typical"), newdata, na_action, as_seed(seed))
        xvar, yvar, found, known_rows = rows.xvar, rows.yvar, rows.fields, rows.has_outcome
        if is_refilled and not known_rows.all():
            raise InputError("outcome='test' needs the outcome of every row of newdata.")
        scored = rows.with_outcome() if known_rows.any() and (is_refilled or times is None) else None
        found |= {"event.info": fields.event_info(scored.rows.y, grown.grid, known_rows)} if scored else {}
        if scored and is_refilled:
            grown = refilled(grown, scored)
            found, bag = found | fields.own_curve_fields(grown), grown.bag
        else:
            found, values = found | fields.curve_fields(grown, rows.values), rows.values
            bag = replace(grown.model, ensemble=grown.ensemble).on_new_rows(scored) if scored else None
    found |= _error_fields(
        grown, bag if is_scored else None, method, block_size, seed, _groups(grown, xvar_names, joint)
    )
    found |= Placed(grown, values).fields(asked) if asked else {}
    if bag:
        found |= {"yvar": yvar, "ndead": int(bag.rows.y.event.sum())}
    described = {"call": call_of(grown.model), **fields.description(grown), "xvar": xvar}
    described["n"] = len(grown.bag.values if values is None else values)
    described |= {name: forest.get(name) for name in _OF_THE_FOREST} | {"forest": forest}
    described |= {"block.size": len(grown.ensemble.members), "perf.type": perf_type or forest["perf.type"]}
    return Result(described | found, *fields.classes(grown.model.schema, "predict"), model=object.model)


def _groups(grown: Grown, xvar_names: Any, joint: bool) -> dict[str, list[int]]:
    names = grown.model.schema.encoding.names
    places = [*map(grown.model.place_of, names if xvar_names is None else np.atleast_1d(xvar_names).tolist())]
    if not places:
        raise InputError("xvar_names must name at least one predictor.")
    return {"joint": places} if joint else {names[place]: [place] for place in places}


def _error_fields(
    grown: Grown,
    bag: OutOfBag | None,
    method: str | None,
    block_size: Any,
    seed: Any,
    groups: dict[str, list[int]],
) -> dict[str, Any]:
    if bag and fields.has_out_of_bag(bag):
        scorer = Scorer(grown, bag)
        weights = {} if scorer.weights is None else {"uno.weights": scorer.weights}
        return fields.error_fields(scorer, method, block_size, seed, groups) | weights
    if method:
        raise InputError("importance needs rows with an outcome that the trees have not seen, and no times.")
    return {}


def vimp(
    object: Result,
    xvar_names: Any = None,
    importance: Any = "anti",
    seed: int | None = None,
    *,
    block_size: int = 10,
    joint: bool = False,
    **others: Any,
) -> Result:
    """Estimate the importance of a forest's predictors, with the arguments of `randomForestSRC::vimp`.

    A predictor's importance is the rise in the out-of-bag error, one minus the concordance, when the
    predictor is turned into noise. As in the original, it is computed for each block of trees, and averaged.

    Parameters
    ----------
    object : Result
        The result of `rfsrc`.
    xvar_names : str or list of str, optional
        The predictors to report. By default all are reported.
    importance : {"anti", "permute", "random"}, default "anti"
        Where a row goes at a split on the predictor: to the child that it does not belong to, where another
        row's value would send it, or to a child that is drawn in proportion to its size.
    seed : int, optional
        The seed of the random choices. Its sign is ignored. By default it comes from the forest's seed.
    block_size : int, default 10
        The number of trees in a block.
    joint : bool, default False
        Whether the predictors turn into noise together, which gives one importance, named "joint".
    **others : dict, optional
        `newdata` and `na_action` give other rows to measure the error on, as in `predict`. `do_trace` is ignored.

    Returns
    -------
    Result
        Its field `importance` is a series by predictor or, with competing risks, a data frame of predictors ×
        causes. `err.rate` and `err.block.rate` are the errors of the first so many trees and of each block. The
        other fields describe the forest, as those of `rfsrc` do, and none has a value for each row.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> fit = pst.r.rfsrc("Surv(time, status) ~ age + bili + albumin", pbc, ntree=50, seed=1)
    >>> pst.r.vimp(fit, seed=1).importance.round(2)
             event.1  event.2
    age         0.15     0.20
    bili        0.01     0.33
    albumin    -0.01     0.11
    """
    refuse_others("vimp", others, vimp.__annotations__, (*HARMLESS, "newdata", "na_action"))
    if importance_method(importance) is None:
        raise InputError("vimp needs importance to be 'anti', 'permute' or 'random'.")
    found = predict_rfsrc(
        object,
        importance=importance,
        xvar_names=xvar_names,
        joint=joint,
        block_size=block_size,
        seed=seed,
        **others,
    )
    return object.with_fields(found).only(_OF_IMPORTANCE)
