"""The fields of the results of `rfsrc` and `predict`."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Flags, Floats
from pysurvtree.data import settings
from pysurvtree.data.dataset import Schema
from pysurvtree.data.surv import Surv
from pysurvtree.errors import InputError
from pysurvtree.forest.neighbours import with_values
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.r.forest_object import (
    by_cause,
    cause_names,
    family,
    leaf_counts,
    out_of_bag_predictions,
    predictions,
)
from pysurvtree.r.named.conventions import as_seed
from pysurvtree.r.named.forests.imputation import imputed_by_outcome
from pysurvtree.r.named.forests.scoring import IMPORTANCE_BLOCK, Grown, Scorer, importance_from
from pysurvtree.r.values import Matrix

CLASS = "pysurvtree_rfsrc"


def classes(schema: Schema, kind: str) -> tuple[str, ...]:
    """The original's come first, so that other packages and users' own methods treat the result as one of its."""
    return "rfsrc", kind, family(schema), CLASS


def named_by_cause(schema: Schema, values: Floats, names: list[str]) -> Any:
    return (
        pd.Series(values[:, 0], names)
        if values.shape[1] == 1
        else Matrix(pd.DataFrame(values, names, cause_names(schema)))
    )


def event_info(y: Surv, grid: Floats, known: Flags | None = None) -> dict[str, Any]:
    """`y` is that of the `known` rows. Causes that are not numbers are counted from 1."""
    are_numbers = not any(isinstance(cause, str) for cause in y.causes)
    codes = np.array(y.causes if are_numbers else range(1, len(y.causes) + 1), float)
    known = np.ones(len(y), bool) if known is None else known
    time, status, entry = np.full((3, len(known)), np.nan)
    entry[known] = np.nan if y.entry is None else y.entry
    time[known], status[known] = y.time, np.append(0.0, codes)[y.status]
    return {
        "event": status[known][y.event],
        "event.type": codes,
        "cens": status,
        "time.interest": grid,
        "time": time,
        "start.time": None if y.entry is None else entry,
        "r.dim": 2.0,
    }


def curve_fields(grown: Grown, values: Floats) -> dict[str, Any]:
    def curves(times: Floats, hazard: bool) -> Floats:
        return grown.ensemble.curves(values, times, grown.model.workers, hazard=hazard, out_of_bag=False)

    grown.model.warn_of_fixed_values()
    return predictions(grown.model.schema, grown.grid, curves)


def own_curve_fields(grown: Grown) -> dict[str, Any]:
    """Of the rows of the fit, from all trees and out of bag."""
    bag = grown.bag
    fields = curve_fields(grown, bag.data.in_users_order(bag.values))
    if has_out_of_bag(bag):
        fields |= out_of_bag_predictions(bag, grown.grid)
    return fields


def has_out_of_bag(bag: OutOfBag) -> bool:
    return any(len(member.rows_out_of_bag(0, len(bag.values))) for member in bag.ensemble.members)


def error_fields(
    scorer: Scorer, method: str | None, block_size: Any, seed: Any, groups: dict[str, list[int]] | None = None
) -> dict[str, Any]:
    """`groups` are the sets of predictors whose importance is wanted, by default each alone."""
    grown, schema = scorer.grown, scorer.grown.model.schema
    block = scorer.block_size(block_size, IMPORTANCE_BLOCK if method else scorer.n_trees)
    path = np.full((len(grown.model.ensemble.members), len(schema.coding.causes)), np.nan)
    path[: scorer.n_trees] = scorer.error_path(block)
    fields = {"block.size": block, "err.rate": by_cause(schema, path)}
    if method:
        groups = groups or {name: [feature] for feature, name in enumerate(schema.encoding.names)}
        errors = scorer.block_errors(block, method, list(groups.values()), as_seed(seed))
        fields["err.block.rate"] = by_cause(schema, errors[:, 0])
        fields["importance"] = named_by_cause(schema, importance_from(errors), list(groups))
    return fields


def imputed_fields(
    schema: Schema, xvar: pd.DataFrame, yvar: pd.DataFrame, before: Floats, after: Floats
) -> dict[str, Any]:
    rows = np.flatnonzero(np.isnan(before).any(axis=1))
    # As in the original, a column of integers gets whole numbers.
    is_whole = [pd.api.types.is_integer_dtype(kind) for kind in xvar.dtypes]
    filled = with_values(xvar, schema.encoding.predictors, before, np.where(is_whole, after.round(), after))
    return {
        "imputed.indv": rows + 1,
        "imputed.data": pd.concat([yvar.iloc[rows], filled.iloc[rows]], axis="columns"),
    }


def own_imputed_fields(grown: Grown, xvar: pd.DataFrame, yvar: pd.DataFrame) -> dict[str, Any]:
    if not np.isnan(values := grown.bag.data.in_users_order(grown.bag.values)).any():
        return {}
    return imputed_fields(grown.model.schema, xvar, yvar, values, imputed_by_outcome(grown.estimator, values))


def is_scored(perf_type: Any, method: str | None) -> bool:
    is_wanted = settings.one_of("perf_type", perf_type or "default", ("default", "none")) == "default"
    if method and not is_wanted:
        raise InputError("importance is a change in the error, so it cannot go with perf_type='none'.")
    return is_wanted


def description(grown: Grown) -> dict[str, Any]:
    schema, members = grown.model.schema, grown.model.ensemble.members
    return {
        "family": family(schema),
        "ntree": len(members),
        "xvar.names": schema.encoding.names,
        "leaf.count": leaf_counts(grown.model),
        "time.interest": grown.grid,
    }
