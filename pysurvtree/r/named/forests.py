"""randomForestSRC's `rfsrc` for survival and competing risks, and its predictions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import is_missing
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.evaluate import evaluate_on_new_rows
from pysurvtree.data.formula.model import Formula, outcome_parts, variable_name
from pysurvtree.data.formula.syntax import symbols
from pysurvtree.data.headers import has_column
from pysurvtree.errors import InputError
from pysurvtree.estimator.base import holding, settings_of
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.fitting import fit_forest
from pysurvtree.metrics.by_cause import CauseConcordances, usual_horizon
from pysurvtree.r.forest_object import (
    DEFAULT_N_TIMES,
    cause_names,
    description,
    error_rates,
    out_of_bag_predictions,
    predictions,
    time_grid,
)
from pysurvtree.r.named.conventions import Result, as_seed, refuse_others, warn_of_omitted
from pysurvtree.r.values import Matrix

_IMPORTANCE = {
    True: "anti",
    "anti": "anti",
    "permute": "permutation",
    "random": "random",
    False: None,
    "none": None,
}
# Outputs that we do not have, at the value that asks for none.
NO_EXTRAS: dict[str, Any] = dict.fromkeys(
    (
        "proximity",
        "distance",
        "forest_wt",
        "case_depth",
        "var_used",
        "split_depth",
        "statistics",
        "membership",
    ),
    False,
)
HARMLESS = ("forest", "save_memory", "do_trace", "terminal_qualts", "terminal_quants")
CLASS = "pysurvtree_rfsrc"


def importance_method(importance: Any) -> str | None:
    if np.ndim(importance) or importance not in _IMPORTANCE:
        raise InputError(
            f"importance must be true, false, 'none', 'anti', 'permute' or 'random', not {importance!r}."
        )
    return _IMPORTANCE[importance]


def importance_field(model: CompetingRisksForest, method: str, names: list[str], seed: Any = None) -> Any:
    table = model.importance(method, random_state=as_seed(seed)).loc[names].iloc[:, :-1].rename_axis(None)
    return (
        table.iloc[:, 0]
        if len(model.causes_) == 1
        else Matrix(table.set_axis(cause_names(model.model_.schema), axis="columns"))
    )


def node_size(model: FittedForest) -> int:
    return model.growth.limits.min_samples_split // 2


def _outcome_frame(formula: Formula, data: pd.DataFrame) -> pd.DataFrame:
    """No columns, unless the data have the outcome."""
    has_outcome = all(has_column(name, data.columns) for name in symbols(formula.outcome))
    parts = outcome_parts(formula.outcome)[1:3] if has_outcome else ()
    return pd.DataFrame({variable_name(part): evaluate_on_new_rows(part, data) for part in parts}, data.index)


def _kept(formula: Formula, data: pd.DataFrame, na_action: str, needs_outcome: bool) -> pd.DataFrame:
    tables = [_outcome_frame(formula, data)] * needs_outcome
    if settings.one_of("na_action", na_action, ("na.omit", "na.impute")) == "na.omit":
        tables.append(formula.predictors(data))
    complete = np.ones(len(data), np.bool_)
    for table in tables:
        for _, column in table.items():
            complete &= ~is_missing(column)
    warn_of_omitted(complete, "With na.impute, rows with missing predictors stay." * (na_action == "na.omit"))
    return data[complete]


def _sampling(bootstrap: str, samptype: str, samp: Any, sampsize: Any, n_rows: int) -> dict[str, Any]:
    settings.one_of("samptype", samptype, ("swor", "swr"))
    if (settings.one_of("bootstrap", bootstrap, ("by.root", "none", "by.user")) == "by.user") != (
        samp is not None
    ):
        raise InputError("samp goes with bootstrap='by.user'.")
    if bootstrap != "by.root":
        settings.refuse_unused("sampsize", sampsize, None, f"with bootstrap={bootstrap!r}")
        settings.refuse_unused("samptype", samptype, "swor", f"with bootstrap={bootstrap!r}")
        return {"max_samples": 1.0} if bootstrap == "none" else {}
    size = sampsize(n_rows) if callable(sampsize) else sampsize
    return {
        "bootstrap": samptype == "swr",
        "max_samples": None if size is None else round(settings.number("sampsize", size, 1)),
    }


def grow(
    formula: str,
    data: pd.DataFrame,
    ntree: int = 500,
    mtry: int | None = None,
    nodesize: int | None = None,
    nodedepth: int | None = None,
    splitrule: str | None = None,
    nsplit: int | None = None,
    bootstrap: str = "by.root",
    samptype: str = "swor",
    samp: Any = None,
    sampsize: Any = None,
    na_action: str = "na.omit",
    cause: Any = None,
    seed: int | None = None,
    n_jobs: int = -1,
) -> tuple[CompetingRisksForest, pd.DataFrame]:
    """The native forest that does what randomForestSRC does, and the rows that it was given."""
    parsed = Formula.read(formula, data)
    rows = _kept(parsed, data, na_action, True)
    rule = settings.one_of("splitrule", splitrule or "logrankCR", ("logrank", "logrankCR"))
    model = CompetingRisksForest(
        ntree,
        criterion="logrank" if rule == "logrank" else "modified_gray",
        combine="sum",
        cause_weights=cause if cause is None or np.ndim(cause) else {cause: 1},
        max_features="sqrt"
        if mtry is None
        else min(max(round(settings.number("mtry", mtry, 0)), 1), len(parsed.variables)),
        min_samples_split=2 * settings.whole_number("nodesize", 15 if nodesize is None else nodesize, 1),
        min_samples_leaf=1,
        max_depth=nodedepth,
        n_cuts=10 if nsplit is None else nsplit or None,
        n_jobs=n_jobs,
        random_state=as_seed(seed),
        **_sampling(bootstrap, samptype, samp, sampsize, len(rows)),
    )
    given = Dataset.from_formula(formula, rows, None, as_in_r=True)
    return holding(
        model, *fit_forest(settings_of(model), given, None if samp is None else np.transpose(samp), None)
    ), rows


def _curves(model: FittedForest, rows: Any, times: Floats, hazard: bool) -> Floats:
    return (model.cumulative_hazard if hazard else model.curves)(rows, times)


def rfsrc(
    formula: str,
    data: pd.DataFrame,
    ntree: int = 500,
    mtry: int | None = None,
    *,
    importance: Any = False,
    block_size: int | None = None,
    ntime: Any = DEFAULT_N_TIMES,
    **others: Any,
) -> Result:
    """Grow a random survival forest, or one for competing risks, with the arguments of `randomForestSRC::rfsrc`.

    The forest is a `CompetingRisksForest` with randomForestSRC's defaults. Its random numbers differ from the
    original's, and its error rate is one minus Wolbers' concordance, which can be far from the original's.
    [Migration from R](../migration.md#from-randomforestsrc) lists all the differences.

    Parameters
    ----------
    formula : str
        A formula such as `"Surv(time, status) ~ ."`. If it has `cluster(id)`, whole clusters are sampled.
    data : pandas.DataFrame
        The columns that the formula names.
    ntree : int, default 500
        The number of trees.
    mtry : int, optional
        The number of predictors that are drawn at random and tried at each node. By default it is the square
        root of their number, rounded up.
    importance : bool or str, default False
        Whether to compute the predictors' importance, and by which method of `vimp`: "anti", "permute" or
        "random". True means "anti", and "none" means False.
    block_size : int, optional
        The error rate is computed after every so many trees, and after the last. By default that is every 10
        trees with `importance`, and otherwise only after the last.
    ntime : int or array-like of shape (n_times,), default 150
        The times at which curves are reported. A number takes at most that many event times, evenly spaced by
        rank, and 0 or None takes all. Several times are each replaced by the last event time up to it. The
        trees are always grown on the exact times.
    **others : dict, optional
        These further arguments are accepted, and are shown with their defaults:

        - `nodesize=15`: a node needs twice this many rows to be split.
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
        - `cause=None`: the cause that the splits are chosen for, or a list with a weight for each cause. By
          default all count equally.
        - `seed=None`: the seed of the random numbers, whose sign is ignored.
        - `n_jobs=-1`: the number of threads, where -1 means one for each core.

        `forest`, `save_memory`, `do_trace`, `terminal_qualts` and `terminal_quants` cannot change the result,
        and are ignored. So is `perf_type`, if it is None, "none" or "default". `nimpute` must be 1, and
        `proximity`, `distance`, `forest_wt`, `case_depth`, `var_used`, `split_depth`, `statistics` and
        `membership` must be False. Any other argument is an error.

    Returns
    -------
    Result
        A list with these fields, whose attribute `model` is the fitted `CompetingRisksForest`:

        - `time.interest`, the times at which the curves are given.
        - With one kind of event, `survival` and the cumulative hazard `chf`, as rows × times. `predicted` is
          each row's sum of `chf` over the times.
        - With competing risks, the cumulative incidence `cif` and the cause-specific cumulative hazard `chf`,
          as rows × times × causes. `predicted` is the integral of `cif` over the times, as rows × causes.
        - The same predictions from out-of-bag trees only, under names that end in `.oob`, if any row is out
          of bag.
        - `err.rate`, the out-of-bag error by the number of trees, with a column for each cause if there are
          several. It is NaN where it was not computed.
        - `importance`, if it was asked for: a series by predictor, or a data frame of predictors × causes.
        - `xvar` and `yvar`, data frames of the predictors and the outcome, with their names in `xvar.names`
          and `yvar.names`.
        - `n` and `ndead`, the numbers of rows and of events, and `leaf.count`, the number of leaves of each
          tree.
        - `family`, `ntree`, `mtry`, `nodesize`, `splitrule`, `nsplit`, `sampling` and `call`, which say what
          was grown.

    References
    ----------
    Ishwaran, Gerds, Kogalur, Moore, Gange and Lau (2014). Random survival forests for competing risks.
    *Biostatistics* 15.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> fit = pst.r.rfsrc("Surv(time, status) ~ age + bili + albumin", pbc, ntree=50, seed=1)
    >>> fit.cif_oob.shape  # rows x times x causes
    (418, 150, 2)
    >>> fit.err_rate[-1].round(2)
    array([0.3, 0.2])
    """
    growing = {name: others.pop(name) for name in grow.__annotations__ if name in others}
    if others.get("perf_type") in ("none", "default"):
        others.pop("perf_type")
    known = [*grow.__annotations__, *rfsrc.__annotations__]
    refuse_others("rfsrc", others, known, HARMLESS, nimpute=1, perf_type=None, **NO_EXTRAS)
    method = importance_method(importance)
    forest, rows = grow(formula, data, ntree, mtry, **growing)
    model, bag = forest.model_, forest.model_.rows_from(forest.rows_)
    schema, parsed = model.schema, model.schema.formula
    assert parsed is not None
    grid, xvar, yvar = (
        time_grid(model.ensemble.event_times, ntime),
        parsed.predictors(rows),
        _outcome_frame(parsed, rows),
    )
    fields = description(model, bag, grid) | {
        "nodesize": node_size(model),
        "sampling": str(model.sampler),
        "yvar": yvar,
        "yvar.names": list(yvar.columns),
        "xvar": xvar,
        **predictions(schema, grid, partial(_curves, model, rows)),
    }
    model.warn_of_fixed_values()
    if bag.summary.scores is not None:
        fields |= out_of_bag_predictions(bag, grid)
        if block_size is not None or method:
            step = settings.whole_number("block_size", 10 if block_size is None else block_size, 1)
            path = bag.error_path(np.append(np.arange(step, ntree, step), ntree))
            fields["err.rate"] = error_rates(schema, ntree, path)
    if method:
        fields["importance"] = importance_field(forest, method, schema.encoding.names)
    return Result(fields, CLASS, model=forest)


def predict_rfsrc(
    fit: Result,
    newdata: pd.DataFrame | None = None,
    na_action: str = "na.omit",
    times: Any = None,
    **others: Any,
) -> Result:
    """Predictions for new rows on `time.interest`, or at exact `times`, with their error if they have an outcome."""
    if importance_method(others.pop("importance", False)):
        raise InputError("predict does not support importance on new rows. Use vimp.")
    refuse_others(
        "predict",
        others,
        predict_rfsrc.__annotations__,
        (*HARMLESS, "seed", "block_size", "perf_type"),
        outcome="train",
        **NO_EXTRAS,
    )
    if newdata is None:
        settings.refuse_unused("times", times is not None, False, "without newdata")
        return fit
    model: FittedForest = fit.model.model_
    assert model.schema.formula is not None
    schema, grid = (
        model.schema,
        np.atleast_1d(fit["time.interest"] if times is None else times).astype(float),
    )
    rows = _kept(model.schema.formula, newdata, na_action, False)
    fields = description(model, fit.model.rows_, grid) | {
        "n": len(rows),
        "xvar": model.schema.formula.predictors(rows),
        "err.rate": None,
    }
    fields |= predictions(schema, grid, partial(_curves, model, rows))
    model.warn_of_fixed_values()
    yvar = _outcome_frame(model.schema.formula, rows)
    for name in ("ndead", "nodesize"):
        del fields[name]
    scored = rows[yvar.notna().all(axis="columns").to_numpy()]
    if yvar.size and len(scored) and times is None:
        y = schema.read(scored).rows.y
        tau = usual_horizon(y, None)
        errors = 1 - CauseConcordances(y, None, tau)(model.rankings(scored, tau))
        fields |= {
            "yvar": yvar,
            "ndead": int(y.event.sum()),
            "err.rate": error_rates(
                schema, len(model.ensemble.members), pd.DataFrame([errors], [len(model.ensemble.members)])
            ),
        }
    return Result(fields, f"{CLASS}_prediction", CLASS)
