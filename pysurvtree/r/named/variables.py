"""randomForestSRC's tools for choosing predictors and settings."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data import settings
from pysurvtree.data.formula.model import Formula
from pysurvtree.data.surv import cause_number
from pysurvtree.errors import InputError
from pysurvtree.r.forest_object import description, final_errors
from pysurvtree.r.named.conventions import Result, refuse_others
from pysurvtree.r.named.forests import (
    CLASS,
    HARMLESS,
    grow,
    importance_field,
    importance_method,
    node_size,
    rfsrc,
)
from pysurvtree.r.values import Matrix

_NODE_SIZES = (*range(1, 10), *range(10, 101, 5))
# randomForestSRC has used both spellings.
_OTHER_SPELLINGS = {
    "mtryStart": "mtry_start",
    "nodesizeTry": "nodesize_try",
    "ntreeTry": "ntree_try",
    "doBest": "do_best",
}


def vimp(
    object: Result, xvar_names: Any = None, importance: Any = "anti", seed: int | None = None, **others: Any
) -> Result:
    """The forest's description with `importance`: the rise in out-of-bag error when a predictor is noise."""
    refuse_others("vimp", others, vimp.__annotations__, HARMLESS, joint=False, block_size=10)
    forest, model = object.model, object.model.model_
    known = model.schema.encoding.names
    asked = known if xvar_names is None else np.atleast_1d(xvar_names).tolist()
    names = [known[model.place_of(name)] for name in asked]
    method = importance_method(importance)
    if method is None:
        raise InputError("vimp needs importance to be 'anti', 'permute' or 'random'.")
    fields = description(model, forest.rows_, np.atleast_1d(object["time.interest"])) | {
        "nodesize": node_size(model)
    }
    return Result(fields | {"importance": importance_field(forest, method, names, seed)}, CLASS, model=forest)


def max_subtree(object: Result, max_order: int = 1, **others: Any) -> Result:
    """Minimal depth, in the one column of `order`, with its `threshold` and the `topvars` below it."""
    refuse_others(
        "max_subtree", others | {"max_order": max_order}, (), max_order=1, sub_order=False, conservative=False
    )
    depth, names = object.model.minimal_depth(), object.model.model_.schema.encoding.names
    top = np.array([name for name in names if name in depth.selected], dtype=np.str_)
    return Result(
        {
            "order": Matrix(depth.depth[names].rename_axis(None).to_frame("depth")),
            "threshold": depth.threshold,
            "topvars": top,
        }
    )


def var_select(
    formula: Any = None,
    data: pd.DataFrame | None = None,
    object: Result | None = None,
    cause: Any = None,
    **others: Any,
) -> Result:
    """Selection by minimal depth, from a forest, or from a formula and data with `rfsrc`'s settings."""
    object = formula if isinstance(formula, Result) else object
    growing = {name: others.pop(name) for name in grow.__annotations__ if name in others and object is None}
    refuse_others(
        "var_select",
        others,
        grow.__annotations__,
        ("verbose", "n_jobs", "seed", *HARMLESS),
        method="md",
        conservative="medium",
        refit=False,
    )
    if object is None:
        if formula is None or data is None:
            raise InputError("var_select needs a forest, or a formula and data.")
        defaults: dict[str, Any] = {
            "ntree": 1000,
            "nodesize": 2,
            "mtry": math.ceil(len(Formula.read(formula, data).variables) / 3),
        }
        object = Result({}, model=grow(formula, data, cause=cause, **defaults | growing)[0])
    model, depth = object.model, object.model.minimal_depth()
    chosen = model.causes_[0 if cause is None else cause_number(tuple(model.causes_), cause) - 1]
    table = pd.DataFrame(
        {"depth": depth.depth, "vimp": model.importance("anti")[chosen][depth.depth.index]}
    ).rename_axis(None)
    return Result(
        {
            "err.rate": final_errors(model.model_, model.rows_).to_numpy().ravel(),
            "modelsize": len(depth.selected),
            "topvars": np.array(depth.selected, dtype=np.str_),
            "varselect": table,
            "md.obj": max_subtree(object),
        }
    )


def tune(formula: str, data: pd.DataFrame, **others: Any) -> Result:
    """The out-of-bag error for each `nodesize_try`, with `mtry_start`, √p and p predictors per node.

    `ntree_try` trees are grown for each, and with `do_best` the best pair is refitted as `rf`.
    """
    others = {_OTHER_SPELLINGS.get(name, name): value for name, value in others.items()}
    n_predictors = len(Formula.read(formula, data).variables)
    start = settings.number("mtry_start", others.pop("mtry_start", (n_predictors + 2) / 2), 0)
    sizes, n_trees, do_best = (
        np.atleast_1d(others.pop("nodesize_try", _NODE_SIZES)),
        others.pop("ntree_try", 100),
        others.pop("do_best", True),
    )
    growing = {
        name: others.pop(name)
        for name in grow.__annotations__
        if name in others and name not in ("ntree", "mtry", "nodesize")
    }
    refuse_others("tune", others, _OTHER_SPELLINGS.values(), ("trace", *HARMLESS), method="grid")
    growing.setdefault("seed", int(np.random.default_rng().integers(2**31)))
    quick: dict[str, Any] = {
        "nsplit": 1,
        "sampsize": lambda n_rows: min(0.632 * n_rows, max(150, n_rows**0.75)),
    }
    tried = sorted({math.ceil(n_predictors**0.5), min(max(round(start), 1), n_predictors), n_predictors})

    def error(mtry: int, size: int) -> Any:
        forest = grow(formula, data, n_trees, mtry, size, **quick | growing)[0]
        return final_errors(forest.model_, forest.rows_).mean(axis=None)

    rows = [
        (
            size,
            mtry,
            error(mtry, int(size)),
        )
        for size in sizes
        if size == sizes.min() or 2 * size <= quick["sampsize"](len(data))
        for mtry in tried
    ]
    results = pd.DataFrame(rows, columns=["nodesize", "mtry", "err"])
    optimal = results.iloc[int(results["err"].argmin()), :2].astype(int)
    chosen: dict[str, Any] = {name: int(optimal[name]) for name in ("nodesize", "mtry")}
    best = rfsrc(formula, data, **chosen | growing) if do_best else None
    return Result({"results": Matrix(results), "optimal": optimal, "rf": best})
