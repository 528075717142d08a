"""Trees as objects of partykit.

A `constparty` estimates each leaf's curve again from rows, and knows nothing of clusters, strata or borrowed hazard. So
a tree becomes a `simpleparty`, which holds its predictions and needs no rows.
"""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.model import variable_name
from pysurvtree.data.formula.syntax import Call, Symbol
from pysurvtree.data.predictors import Predictor
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError
from pysurvtree.r.leaves import curve_types, node_info, value_types
from pysurvtree.r.recipes import caution, predictors_recipe, source, strata_recipe
from pysurvtree.r.thresholds import thresholds_for_r
from pysurvtree.r.values import Value, call, classed
from pysurvtree.tree.amalgamation import FittedGroups, with_groups
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree

# R's objects nest by these, and so does the code that writes them.
_MOST_LEVELS_OF_SPLITS, _MOST_PREDICTORS = 50, 200


def party_order(fitted: FittedTree, lower_risk_left: bool) -> Integers:
    """Our nodes, from 0, in the order of partykit's ids."""
    order, pending = [], [0]
    while pending:
        order.append(node := pending.pop())
        if fitted.tree.is_split[node]:
            pending += _children(fitted, node, lower_risk_left)[::-1]
    return np.array(order)


def _children(fitted: FittedTree, node: int, lower_risk_left: bool) -> list[int]:
    children = [node + 1, int(fitted.tree.nodes.right[node])]
    return sorted(children, key=fitted.relative_risk.__getitem__) if lower_risk_left else children


def party(
    fitted: FittedTree,
    training: Training | None,
    with_rows: bool = False,
    lower_risk_left: bool = False,
    as_in_mst: bool = False,
) -> Value:
    """With `as_in_mst` it is a `constparty`, as R scripts expect, if that gives the leaves' curves again."""
    schema = fitted.schema
    tree, predictors = fitted.tree, schema.encoding.predictors
    used = np.unique(tree.nodes.feature[tree.is_split]).tolist()
    if tree.depth.max() > _MOST_LEVELS_OF_SPLITS or len(used) > _MOST_PREDICTORS:
        raise InputError(
            f"A tree for R may have {_MOST_LEVELS_OF_SPLITS} levels of splits on {_MOST_PREDICTORS} predictors. "
            "Prune it first."
        )
    ids = np.argsort(party_order(fitted, lower_risk_left)) + 1
    rows = _in_users_order(fitted, training)
    if with_rows and rows is None:
        raise InputError("This tree was saved without its rows, so they cannot be exported.")
    (thresholds,) = thresholds_for_r(schema, [tree], rows.values if rows else None)
    rows = rows if with_rows else None
    borrows = any(curve.borrows for curves in fitted.curves.values() for curve in curves.values())
    is_constant = as_in_mst and not (borrows or schema.strata)
    values = rows.values if rows else np.empty((0, len(predictors)))
    data = {predictors[index].name: _column(predictors[index], values[:, index]) for index in used}

    def node_of(node: int) -> Value:
        split, kids = None, None
        if tree.is_split[node]:
            children = _children(fitted, node, lower_risk_left)
            variable = used.index(tree.nodes.feature[node]) + 1
            split = _split(fitted, node, variable, thresholds[node], children[0] != node + 1)
            kids = tuple(map(node_of, children))
        return _node(ids[node], split, kids, node_info(fitted, node, with_rows))

    fields = {
        "node": node_of(0),
        "data": _frame(data, len(values)),
        "fitted": _fitted(fitted, rows, ids) if rows else None,
        "terms": _terms(fitted, used),
        "names": None,
        "info": {
            "types": curve_types(fitted),
            "values": np.array(value_types(fitted), dtype=object),
            "causes": np.array(fitted.causes, dtype=object) if fitted.prognosis.causes else None,
            "strata": np.array(schema.strata, dtype=object),
            "strata.recipe": strata_recipe(fitted),
            "caution": caution(fitted),
            "predict.source": source("predict_tree"),
            "plot.source": source("plot_tree"),
            "risk.source": source("tree_risk"),
        },
    }
    if not (used or is_constant):
        fields |= _under_a_root(node_of(0), len(values))
    own_class = "competing_party" if fitted.prognosis.causes else "survival_party"
    return classed(fields, own_class, "constparty" if is_constant else "simpleparty", "party")


def tree_party(model: FittedTree, training: Training | None, with_rows: bool = False) -> Value:
    return party(with_groups(model, training), training, with_rows)


def treatment_party(model: FittedTreatmentTree, training: Training | None, with_rows: bool = False) -> Value:
    """In R the arms stand in the place of strata, so each leaf has a curve for both."""
    formula, names = model.schema.formula, model.arms.labels
    if formula and formula.treatment:
        names = tuple(f"{variable_name(formula.treatment)}={arm}" for arm in names)
        formula = replace(formula, strata=(formula.treatment,))
    return party(
        replace(model, schema=replace(model.schema, formula=formula, strata=names)), training, with_rows
    )


def groups_party(model: FittedGroups, training: Training | None, with_rows: bool = False) -> Value:
    """The tree, in which each leaf has its group's curve."""
    if with_rows and model.digest != model.tree.digest:
        raise InputError(
            "These groups were formed on other rows than their tree, so they are exported without rows."
        )
    return party(model.as_tree, training if model.digest == model.tree.digest else None, with_rows)


def _node(number: int, split: Value | None, kids: tuple[Value, ...] | None, info: dict[str, Any]) -> Value:
    return classed(
        {"id": number, "split": split, "kids": kids, "surrogates": None, "info": info}, "partynode"
    )


def _under_a_root(leaf: Value, n_rows: int) -> dict[str, Any]:
    """A `simpleparty` cannot give the curve of its root. So a lone leaf hangs from another root, and stays node 1."""
    everyone = classed(np.ones(n_rows, np.int32), "factor", levels=["the whole sample", ""])
    split = {"varid": 1, "breaks": None, "index": np.ma.array([1, 1], mask=[False, True]), "right": True}
    info = {"prediction": np.nan, "n": leaf.data["info"]["rows"], "distribution": np.empty(0)}
    return {
        "node": _node(2, classed(split | {"prob": None, "info": None}, "partysplit"), (leaf,), info),
        "data": _frame({"rows": everyone}, n_rows),
        "names": ["1", "1"],
    }


def _in_users_order(fitted: FittedTree, training: Training | None) -> Dataset | None:
    learning = fitted.candidates.learning_rows
    return None if training is None else training.data.take(learning[np.argsort(training.source[learning])])


def _frame(columns: dict[str, Any], n_rows: int) -> Value:
    return Value(columns, {"row.names": np.arange(1, n_rows + 1), "class": "data.frame"})


def _column(predictor: Predictor, values: Floats) -> Any:
    """A missing category is a level, as `party_columns.R` makes it."""
    if predictor.levels is None:
        return values
    codes = np.nan_to_num(values, nan=len(predictor.levels)).astype(np.int32) + 1
    return classed(codes, "factor", levels=np.array([*predictor.levels, None], dtype=object))


def _shown_formula(fitted: FittedTree, names: list[str]) -> Call:
    """R prints this. It names the causes that the ratios are of, and the strata in the order of a leaf's lines."""
    schema = fitted.schema
    outcome = schema.formula.outcome if schema.formula else call("Surv", Symbol("y"))
    if causes := [label(fitted.causes[number - 1]) for number in fitted.prognosis.causes]:
        outcome = replace(outcome, keywords=(*outcome.keywords, ("cause", causes)))  # type: ignore[arg-type]
    summands: list[Any] = [*map(Symbol, names), *[call("strata", *schema.strata)] * bool(schema.strata)]
    return call("~", outcome, reduce(partial(call, "+"), summands or [1.0]))


def _terms(fitted: FittedTree, used: list[int]) -> Value:
    names = [fitted.schema.encoding.names[index] for index in used]
    formula = _shown_formula(fitted, names)
    outcome = formula.arguments[0]
    reader = call("eval", call("parse", text=source("party_columns"), **{"keep.source": False}))
    columns = call("do.call", reader, call("list", call("environment"), predictors_recipe(fitted, used)))
    factors = Value(
        np.eye(len(names) + 1, len(names), -1, np.int32), {"dimnames": (["(response)", *names], names)}
    )
    return classed(
        formula,
        "terms",
        "formula",
        variables=call("list", outcome, *map(Symbol, names)),
        predvars=call("c", call("list", outcome), columns),
        factors=factors if names else np.empty(0, np.int32),
        order=np.ones(len(names), np.int32),
        intercept=1,
        response=1,
        **{"term.labels": np.array(names, dtype=object)},
    )


def _split(fitted: FittedTree, node: int, variable: int, threshold: float, is_flipped: bool) -> Value:
    nodes = fitted.tree.nodes
    levels = fitted.schema.encoding.predictors[nodes.feature[node]].levels
    had_missing = fitted.wording.had_missing[nodes.feature[node]]
    missing_first = bool(nodes.missing_left[node]) != is_flipped
    index = np.array([2, 1]) if is_flipped else None
    if levels is not None:
        first = np.append(fitted.tree.levels_left(node, len(levels)) != is_flipped, missing_first)
        index = np.ma.array(2 - first, mask=[False] * len(levels) + [not had_missing])
    fields = {
        "varid": variable,
        "breaks": float(threshold) if levels is None else None,
        "index": index,
        "right": True,
        "prob": np.array([missing_first, not missing_first], float),
        "info": None,
    }
    return classed(fields, "partysplit")


def _fitted(fitted: FittedTree, rows: Dataset, ids: Integers) -> Value:
    """Each row's leaf and outcome. A row that follows its subject's first event has no weight in a curve."""
    y, histories = rows.rows.y, rows.rows.histories
    # partykit cannot draw start-stop rows that all start at zero.
    has_entry = y.entry is not None and bool(y.entry.any())
    columns = {"start": y.entry, "stop": y.time} if has_entry else {"time": y.time}
    competes = len(y.causes) > 1
    response = classed(
        np.column_stack([*columns.values(), y.status]).astype(float),  # type: ignore[list-item]
        "Surv",
        dimnames=(None, [*columns, "status"]),
        type="m" * competes + ("counting" if has_entry else "right"),
        states=np.array(y.causes, dtype=object) if competes else None,
    )
    weights = rows.rows.weight * (~histories.after_event if histories else 1.0)
    leaves = ids[fitted.tree.apply(rows.values)]
    return _frame({"(fitted)": leaves, "(response)": response, "(weights)": weights}, len(rows))
