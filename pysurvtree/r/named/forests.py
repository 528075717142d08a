"""randomForestSRC's `rfsrc` for survival and competing risks, and its predictions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data import settings
from pysurvtree.data.columns import is_missing
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.evaluate import evaluate_on_new_rows
from pysurvtree.data.formula.model import Formula, outcome_parts, variable_name
from pysurvtree.data.formula.syntax import symbols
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
    table = model.importance(method, random_state=as_seed(seed)).loc[names, model.causes_].rename_axis(None)
    return (
        table.iloc[:, 0]
        if len(model.causes_) == 1
        else Matrix(table.set_axis(cause_names(model.model_.schema), axis="columns"))
    )


def node_size(model: FittedForest) -> int:
    return model.growth.limits.min_samples_split // 2


def _outcome_frame(formula: Formula, data: pd.DataFrame) -> pd.DataFrame:
    """No columns, unless the data have the outcome."""
    parts = outcome_parts(formula.outcome)[1:3] if symbols(formula.outcome) <= set(data.columns) else ()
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
    """A random survival forest, or one for competing risks, with randomForestSRC's arguments and defaults.

    It also takes nodesize, nodedepth, splitrule, nsplit, bootstrap, samptype, samp, sampsize,
    na_action, cause and seed.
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
        **predictions(schema, grid, partial(model.curves, rows)),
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
    fields |= predictions(schema, grid, partial(model.curves, rows))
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
