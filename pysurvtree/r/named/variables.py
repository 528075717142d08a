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
    """Estimate the importance of a forest's predictors, with the arguments of `randomForestSRC::vimp`.

    A predictor's importance is the rise in the out-of-bag error, one minus the concordance, when the
    predictor is turned into noise. It is computed from the whole forest, whereas the original averages over
    blocks of trees.

    Parameters
    ----------
    object : Result
        The result of `rfsrc`.
    xvar_names : str or list of str, optional
        The predictors to report. By default all are reported.
    importance : {"anti", "permute", "random"}, default "anti"
        Where a row goes at a split on the predictor: to the child that it does not belong to, where another
        row's value would send it, or to a random child.
    seed : int, optional
        The seed of the random choices. Its sign is ignored. By default it comes from the forest's seed.
    **others : dict, optional
        `joint=False` and `block_size=10` are accepted only at these values. `forest`, `save_memory`,
        `do_trace`, `terminal_qualts` and `terminal_quants` are ignored. Any other argument is an error.

    Returns
    -------
    Result
        Its field `importance` is a series by predictor or, with competing risks, a data frame of predictors ×
        causes. The other fields describe the forest: `call`, `family`, `n`, `ndead`, `ntree`, `mtry`,
        `nodesize`, `splitrule`, `nsplit`, `xvar.names`, `leaf.count`, `time.interest` and `err.rate`.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> fit = pst.r.rfsrc("Surv(time, status) ~ age + bili + albumin", pbc, ntree=50, seed=1)
    >>> pst.r.vimp(fit, seed=1).importance.round(2)
             event.1  event.2
    age         0.20     0.19
    bili        0.21     0.46
    albumin     0.01     0.07
    """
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
    """Compute the minimal depth of a forest's predictors, in the manner of `randomForestSRC::max.subtree`.

    Useful predictors tend to split near the root. A predictor's minimal depth is the depth of its first
    split, averaged over the trees. The root has depth 0, and a tree that does not use the predictor
    contributes its own depth. The threshold is the mean minimal depth of a predictor that is chosen by chance
    alone, in trees of the forest's average shape.

    Parameters
    ----------
    object : Result
        The result of `rfsrc`.
    max_order : int, default 1
        The highest order of depth. Only the first, which is the minimal depth, is supported.
    **others : dict, optional
        `sub_order=False` and `conservative=False` are accepted only at these values. Any other argument is an
        error.

    Returns
    -------
    Result
        Its field `order` is a data frame with a row for each predictor, whose one column `depth` is the
        minimal depth. `threshold` is the threshold, and `topvars` is an array with the names of the
        predictors below it.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> fit = pst.r.rfsrc("Surv(time, status) ~ age + bili + albumin", pbc, ntree=50, seed=1)
    >>> depths = pst.r.max_subtree(fit)
    >>> depths.order.round(1)
             depth
    age        1.7
    bili       0.3
    albumin    1.0
    >>> depths.topvars.tolist()
    ['bili', 'albumin']
    """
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
    """Select predictors by their minimal depth, with the arguments of `randomForestSRC::var.select`.

    A predictor is selected if its first split is on average nearer the root than chance would put it. Give
    either a forest, or a formula and data from which one is grown. randomForestSRC removed the original in
    version 3.4.

    Parameters
    ----------
    formula : str or Result, optional
        A formula such as `"Surv(time, status) ~ ."`. A result of `rfsrc` in this place is taken as `object`.
    data : pandas.DataFrame, optional
        The columns that the formula names.
    object : Result, optional
        The result of `rfsrc`, whose forest is then used as it is.
    cause : label, optional
        The cause whose importance is reported, by default the first. If it is given and a forest is grown,
        the splits are chosen for this cause.
    **others : dict, optional
        If a forest is grown, these arguments are accepted, and are shown with their defaults:

        - `ntree=1000`: the number of trees.
        - `mtry`: the number of predictors that are tried at each node, by default a third of them, rounded
          up.
        - `nodesize=2`: a node needs twice this many rows to be split.
        - `nodedepth=None`: the largest depth of a tree, or no limit.
        - `splitrule="logrankCR"`: the modified Gray statistic, which compares cumulative incidences, or
          "logrank", which compares cause-specific hazards.
        - `nsplit=10`: the number of random cut points that are tried for a predictor, or 0 for all.
        - `bootstrap="by.root"`: each tree gets a random sample. With "none" it gets all rows, and with
          "by.user" those in `samp`.
        - `samptype="swor"`: samples are drawn without replacement, or with it for "swr".
        - `samp=None`: an array of rows × trees, which says how often each row is in each tree's sample.
        - `sampsize=None`: the size of a sample, or a function that computes it from the number of rows. By
          default it is 63.2% of the rows without replacement, and their full number with it. With clusters,
          it counts clusters.
        - `na_action="na.omit"`: rows with a missing value are left out, with a warning. With "na.impute",
          rows with missing predictors stay, and each split learns where to send them.
        - `seed=None`: the seed of the random numbers, whose sign is ignored.
        - `n_jobs=-1`: the number of threads, where -1 means one for each core.

        `method="md"`, `conservative="medium"` and `refit=False` are accepted only at these values. `verbose`,
        `forest`, `save_memory`, `do_trace`, `terminal_qualts` and `terminal_quants` are ignored, and so are
        `seed` and `n_jobs` if a forest is given. Any other argument is an error.

    Returns
    -------
    Result
        A list with these fields:

        - `topvars`, an array with the names of the selected predictors, and `modelsize`, their number.
        - `varselect`, a data frame of all the predictors in order of their minimal `depth`, with their "anti"
          importance `vimp`.
        - `err.rate`, an array with the forest's out-of-bag error for each cause.
        - `md.obj`, the result of `max_subtree`.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> fit = pst.r.rfsrc("Surv(time, status) ~ age + bili + albumin", pbc, ntree=50, seed=1)
    >>> pst.r.var_select(fit, cause=2).topvars.tolist()
    ['bili', 'albumin']
    """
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
    """Choose a forest's `nodesize` and `mtry` by its out-of-bag error, with the arguments of `randomForestSRC::tune`.

    A trial forest is grown for each node size in `nodesize_try` and each of up to three values of `mtry`.
    With p predictors, those are `mtry_start`, √p rounded up, and p, whereas the original searches for `mtry`
    in steps.

    To be quick, the trial forests by default try one cut point per predictor, and sample only min(0.632 n,
    max(150, n^0.75)) of the n rows. Node sizes above half of that number are skipped, except for the
    smallest.

    Parameters
    ----------
    formula : str
        A formula such as `"Surv(time, status) ~ ."`. If it has `cluster(id)`, whole clusters are sampled.
    data : pandas.DataFrame
        The columns that the formula names.
    **others : dict, optional
        These arguments set the search, and are shown with their defaults. The spellings `mtryStart`,
        `nodesizeTry`, `ntreeTry` and `doBest` are accepted too.

        - `mtry_start`: one of the values of `mtry` to try, by default (p + 2)/2, rounded.
        - `nodesize_try`: the node sizes to try, by default 1 to 9, and then 10 to 100 in steps of 5.
        - `ntree_try=100`: the number of trees in a trial forest.
        - `do_best=True`: whether to grow a forest of 500 trees with the best pair.

        These apply to all the forests:

        - `nodedepth=None`: the largest depth of a tree, or no limit.
        - `splitrule="logrankCR"`: the modified Gray statistic, which compares cumulative incidences, or
          "logrank", which compares cause-specific hazards.
        - `nsplit`: the number of random cut points that are tried for a predictor, or 0 for all. By default
          it is 1 in the trial forests and 10 in the final one.
        - `samptype="swor"`: samples are drawn without replacement, or with it for "swr".
        - `sampsize`: the size of a tree's sample, or a function that computes it from the number of rows. By
          default the trial forests use the size above, and the final one 63.2% of the rows, or their full
          number with replacement.
        - `na_action="na.omit"`: rows with a missing value are left out, with a warning. With "na.impute",
          rows with missing predictors stay, and each split learns where to send them.
        - `cause=None`: the cause that the splits are chosen for, or a list with a weight for each cause. By
          default all count equally.
        - `seed=None`: the seed that all the forests share, whose sign is ignored. By default it is drawn at
          random.
        - `n_jobs=-1`: the number of threads, where -1 means one for each core.

        `method="grid"` is accepted only at that value. `trace`, `forest`, `save_memory`, `do_trace`,
        `terminal_qualts` and `terminal_quants` are ignored.

    Returns
    -------
    Result
        A list with these fields:

        - `results`, a data frame with a row for each trial forest, and the columns `nodesize`, `mtry` and
          `err`. The error is one minus the out-of-bag concordance, averaged over the causes.
        - `optimal`, a series with the `nodesize` and `mtry` that have the lowest error.
        - `rf`, the result of `rfsrc` with that pair, or None if `do_best` is false.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> formula = "Surv(time, status) ~ age + bili + albumin"
    >>> found = pst.r.tune(formula, pbc, nodesize_try=[5, 15], ntree_try=20, do_best=False, seed=1)
    >>> found.results.round(2)
       nodesize  mtry   err
    0         5     2  0.26
    1         5     3  0.26
    2        15     2  0.25
    3        15     3  0.27
    >>> found.optimal.to_dict()
    {'nodesize': 15, 'mtry': 2}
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
