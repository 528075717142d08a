"""Trees as partykit's `constparty`."""

import warnings
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data.dataset import Dataset, Schema
from pysurvtree.data.formula.syntax import Call, Expression, Symbol, walk
from pysurvtree.data.predictors import Predictor
from pysurvtree.engine.training import Training
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.kernels.nodes import Nodes
from pysurvtree.nonparametric.cause_curve import CauseCurve
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.r.objects import cuminc_curves
from pysurvtree.r.values import Value, call, classed
from pysurvtree.tree.fitted import FittedTree

# R's objects nest by these, and so does the code that writes them.
_MOST_LEVELS_OF_SPLITS, _MOST_PREDICTORS = 50, 200
_INEXACT_FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "^")
_LAST_DIGITS = 1e-15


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
    fitted: FittedTree, training: Training | None, with_rows: bool = False, lower_risk_left: bool = False
) -> Value:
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
    if any(curve.borrows for curves in fitted.curves.values() for curve in curves.values()):
        if with_rows:
            message = "With its rows, this tree has plain Kaplan-Meier curves in R. Without them it has ours."
            warnings.warn(message, PysurvtreeWarning, stacklevel=4)
        rows = rows if with_rows else None
    values = rows.values if rows and with_rows else np.empty((0, len(predictors)))
    data = _frame(
        {predictors[index].name: _column(predictors[index], values[:, index]) for index in used}, len(values)
    )

    def node_of(node: int) -> Value:
        split, kids = None, None
        if tree.is_split[node]:
            children = _children(fitted, node, lower_risk_left)
            split = _split(fitted, node, used.index(tree.nodes.feature[node]) + 1, children[0] != node + 1)
            kids = tuple(map(node_of, children))
        return classed(
            {"id": ids[node], "split": split, "kids": kids, "surrogates": None, "info": _info(fitted, node)},
            "partynode",
        )

    fields = {
        "node": node_of(0),
        "data": data,
        "fitted": _fitted(fitted, rows, ids),
        "terms": _terms(schema, used),
        "names": None,
        "info": None,
    }
    own_class = "competing_party" if fitted.prognosis.causes else "survival_party"
    return classed(fields, own_class, "constparty", "party")


def _in_users_order(fitted: FittedTree, training: Training | None) -> Dataset | None:
    learning = fitted.candidates.learning_rows
    return None if training is None else training.data.take(learning[np.argsort(training.source[learning])])


def _frame(columns: dict[str, Any], n_rows: int) -> Value:
    return Value(columns, {"row.names": np.arange(1, n_rows + 1), "class": "data.frame"})


# partykit's predict drops rows with NA in silence when it builds a model frame. So the terms turn a missing
# number into -Inf, which lies in none of its intervals, and a missing category into a level that has no side.
# Both then go where `prob` says.
def _column(predictor: Predictor, values: Floats) -> Any:
    if predictor.levels is None:
        return values
    codes = np.nan_to_num(values, nan=len(predictor.levels)).astype(np.int32) + 1
    return classed(codes, "factor", levels=np.array([*predictor.levels, None], dtype=object))


def _completed(predictor: Predictor, variable: Expression) -> Call:
    if predictor.levels is None:
        return call("pmax", variable, -np.inf, **{"na.rm": True})
    return call("addNA", variable, ifany=True)


def _as_we_read_it(predictor: Predictor, variable: Expression) -> Call:
    """Numbers, or our labels. A factor counts by its labels, and R spells 100000 as 1e+05."""
    number, text = call("as.numeric", call("as.vector", variable)), call("as.character", variable)
    if predictor.levels is None:
        return number
    numbers = pd.to_numeric(pd.Series(predictor.levels, dtype=object), errors="coerce")
    if numbers.empty or numbers.isna().any() or not numbers.is_unique:
        return text
    place = call("match", call("signif", number, 15.0), call("signif", numbers.to_numpy(float), 15.0))
    return call(
        "ifelse", call("is.na", place), text, call("[", np.array(predictor.levels, dtype=object), place)
    )


def _qualified(expression: Expression) -> Expression:
    """The terms see only R's base package, which lacks relevel. The order of levels does not matter here."""
    if not isinstance(expression, Call):
        return expression
    arguments = tuple(map(_qualified, expression.arguments))
    if expression.function == "relevel":
        return call("as.factor", arguments[0] if arguments else _qualified(dict(expression.keywords)["x"]))
    return Call(
        expression.function,
        arguments,
        tuple((name, _qualified(value)) for name, value in expression.keywords),
    )


def _variables(schema: Schema) -> list[Expression]:
    return schema.formula.variables if schema.formula else [*map(Symbol, schema.encoding.names)]


def variable_calls(schema: Schema) -> list[Expression]:
    """For each predictor, R code that computes it from a data frame."""
    return [*map(_as_we_read_it, schema.encoding.predictors, map(_qualified, _variables(schema)))]


def thresholds_for_r(schema: Schema, nodes: Nodes) -> Floats:
    """A threshold is a row's own value, which R's log or exp can put one last digit above ours."""
    is_rounded = [
        any(isinstance(part, Call) and part.function in _INEXACT_FUNCTIONS for part, _ in walk(variable))
        for variable in _variables(schema)
    ]
    slack = _LAST_DIGITS * np.abs(np.nan_to_num(nodes.threshold, posinf=0.0))
    return np.asarray(nodes.threshold + slack * np.array(is_rounded)[nodes.feature])


def _terms(schema: Schema, used: list[int]) -> Value:
    predictors, variables = [schema.encoding.predictors[index] for index in used], variable_calls(schema)
    names = [predictor.name for predictor in predictors]
    outcome = schema.formula.outcome if schema.formula else Symbol("y")
    summands: list[Any] = [*map(Symbol, names)] or [1.0]
    right = reduce(partial(call, "+"), summands)
    factors = Value(
        np.eye(len(names) + 1, len(names), -1, np.int32), {"dimnames": (["(response)", *names], names)}
    )
    return classed(
        call("~", outcome, right),
        "terms",
        "formula",
        variables=call("list", outcome, *map(Symbol, names)),
        predvars=call(
            "list",
            outcome,
            *(_completed(one, variables[index]) for one, index in zip(predictors, used, strict=True)),
        ),
        factors=factors if names else np.empty(0, np.int32),
        order=np.ones(len(names), np.int32),
        intercept=1,
        response=1,
        **{"term.labels": np.array(names, dtype=object)},
    )


def _split(fitted: FittedTree, node: int, variable: int, is_flipped: bool) -> Value:
    nodes = fitted.tree.nodes
    levels = fitted.schema.encoding.predictors[nodes.feature[node]].levels
    had_missing = fitted.wording.had_missing[nodes.feature[node]]
    missing_first = bool(nodes.missing_left[node]) != is_flipped
    breaks = float(thresholds_for_r(fitted.schema, nodes)[node])
    index = np.array([2, 1]) if is_flipped else None
    if levels is not None:
        first = np.append(fitted.tree.levels_left(node, len(levels)) != is_flipped, missing_first)
        index = np.ma.array(2 - first, mask=[False] * len(levels) + [not had_missing])
    fields = {
        "varid": variable,
        "breaks": breaks if levels is None else None,
        "index": index,
        "right": True,
        "prob": np.array([missing_first, not missing_first], float),
        "info": None,
    }
    return classed(fields, "partysplit")


def _info(fitted: FittedTree, node: int) -> dict[str, Any]:
    info = {"n": fitted.n[node], "events": fitted.events[node], "risk": fitted.relative_risk[node]}
    if fitted.tree.is_split[node]:
        return info | {"statistic": fitted.tree.nodes.statistic[node]}
    strata = fitted.schema.strata
    curves = {
        strata[number] if strata else None: curve
        for number, curve in fitted.curves[node].items()
        if isinstance(curve, CauseCurve)
    }
    if not curves:
        return info
    causes = fitted.schema.coding.causes
    return info | {
        "causes": np.array(causes, dtype=object),
        "incidence": classed(cuminc_curves(curves, causes), "cuminc"),
    }


def _outcomes(fitted: FittedTree, rows: Dataset | None) -> pd.DataFrame:
    """The rows from which partykit estimates each leaf's curve."""
    if rows is not None:
        y, histories = rows.rows.y, rows.rows.histories
        return pd.DataFrame(
            {
                "leaf": fitted.tree.apply(rows.values),
                "start": y.entry,
                "time": y.time,
                "status": y.status,
                "weight": rows.rows.weight * (~histories.after_event if histories else 1),
            }
        )
    if fitted.prognosis.causes:
        table = pd.DataFrame({"leaf": fitted.tree.leaves, "weight": fitted.n[fitted.tree.leaves]})
    else:
        table = pd.concat(
            curve.pseudo_rows().assign(leaf=leaf)
            for leaf, curves in fitted.curves.items()
            for curve in curves.values()
            if isinstance(curve, SurvivalCurve)
        )
    # These are not the data's rows. With one more than a divisor, R refuses to bind them to the data.
    while fitted.n[0] % len(table) == 0:
        table = pd.concat([table, table[:1].assign(weight=0.0)])
    return table


def _fitted(fitted: FittedTree, rows: Dataset | None, ids: Integers) -> Value:
    table = _outcomes(fitted, rows)
    leaves = table["leaf"].to_numpy()
    # partykit cannot draw start-stop rows that all start at zero.
    has_entry = fitted.counts.has_entry and bool(table["start"].any())
    # Without our R package, a competing-risks leaf shows its observed over expected events.
    response: Any = fitted.relative_risk[leaves]
    if not fitted.prognosis.causes:
        names = ["start", "stop", "status"] if has_entry else ["time", "status"]
        columns = table[["start"] * has_entry + ["time", "status"]].to_numpy(float)
        response = classed(columns, "Surv", dimnames=(None, names), type="counting" if has_entry else "right")
    return _frame(
        {"(fitted)": ids[leaves], "(response)": response, "(weights)": table["weight"].to_numpy(float)},
        len(table),
    )
