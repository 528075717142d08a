"""What the form in a tree's report needs to send a patient down the tree. `templates/form.js` reads it."""

import base64
import decimal
import hashlib
from importlib.resources import files
from typing import Any

import numpy as np

from pysurvtree.arrays import Floats
from pysurvtree.data.columns import label
from pysurvtree.data.formula.syntax import Call, Constant, Expression, Symbol, symbols
from pysurvtree.kernels.nodes import reach
from pysurvtree.tree.fitted import FittedTree

# What the page can compute, so that it asks for bili and not for log(bili). By the numbers of arguments.
_FUNCTIONS = {
    **dict.fromkeys(["I", "(", "log", "log2", "log10", "log1p", "exp", "sqrt", "abs"], (1,)),
    **dict.fromkeys(["*", "/", "^"], (2,)),
    **dict.fromkeys(["+", "-"], (1, 2)),
}
_MOST_CODES = 5


def script() -> dict[str, str]:
    """The page may run this one script, by its hash, and so no text of the user's can ever run."""
    source = files(__package__).joinpath("templates", "form.js").read_text(encoding="ascii")
    return {"source": source, "sha256": base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}


def _steps(expression: Expression) -> Any:
    """A number, "x" for the column, or a function with its arguments. None if the page cannot compute it."""
    match expression:
        case Symbol():
            return "x"
        case Constant(float(number)) if np.isfinite(number):
            return number
        case Call(function, arguments, ()) if len(arguments) in _FUNCTIONS.get(function, ()):
            parts = [*map(_steps, arguments)]
            return None if None in parts else [function, *parts]
    return None


def _codes(column: Floats) -> Floats | None:
    """The values of a number that is really a category, such as a stage."""
    values, counts = np.unique(column, return_counts=True)
    is_coded = len(values) <= 2 or (
        len(values) <= _MOST_CODES and not (values % 1).any() and counts.min() > 1
    )
    return values if is_coded else None


def _range(column: Floats) -> list[float]:
    """Rounded outwards to one digit, so that the ends are no patient's values."""
    ends = zip((column.min(), column.max()), (decimal.ROUND_FLOOR, decimal.ROUND_CEILING), strict=True)
    return [float(decimal.Context(1, rounding).create_decimal(repr(float(end)))) for end, rounding in ends]


def _question(model: FittedTree, feature: int, column: Floats) -> dict[str, Any]:
    """How the form asks for a predictor, whose known values in the fit are `column`."""
    schema = model.schema
    predictor, variable = schema.encoding.predictors[feature], schema.variables[feature]
    if predictor.levels:
        match variable:
            case Call("factor" | "ordered" | "as.factor", (Symbol(name),), ()):
                return {"name": name, "choices": predictor.levels}
        return {"name": predictor.name, "choices": predictor.levels}
    is_computed = schema.formula and not isinstance(variable, Symbol) and len(symbols(variable)) == 1
    if schema.formula and is_computed and (steps := _steps(schema.formula.as_learnt(variable))):
        return {"name": next(iter(symbols(variable))), "steps": steps}
    if (codes := _codes(column)) is not None:
        return {"name": predictor.name, "choices": [*map(label, codes)], "codes": codes}
    hint = "In the study, half were from {:.4g} to {:.4g}.".format(*np.quantile(column, [0.25, 0.75]))
    return {"name": predictor.name, "hint": hint}


def form_of(model: FittedTree, outcomes: dict[int, dict[str, Any]], values: Floats) -> dict[str, Any]:
    """`outcomes` are what to show for each leaf, and `values` are the rows of the fit."""
    tree = model.tree
    fields: dict[tuple[str, Any], dict[str, Any]] = {}
    nodes: list[dict[str, Any]] = []
    for node, feature in enumerate(tree.nodes.feature.tolist()):
        if not tree.is_split[node]:
            nodes.append(outcomes[node])
            continue
        column, up_to = values[~np.isnan(values[:, feature]), feature], reach(tree.nodes.threshold[node])
        question = _question(model, feature, column)
        # Terms that are computed from one column share its field.
        key = (question["name"], feature if "choices" in question else None)
        field = fields.setdefault(key, {"choices": None, "hint": "", "may_be_missing": False})
        field |= {name: question[name] for name in question.keys() & {"name", "choices", "hint"}}
        field["may_be_missing"] |= model.wording.had_missing[feature]
        split = {
            "field": list(fields).index(key),
            "missing_left": tree.nodes.missing_left[node],
            "right": tree.nodes.right[node],
        }
        if "codes" in question:
            split["choices_left"] = question["codes"] <= up_to
        elif "choices" in question:
            split["choices_left"] = tree.levels_left(node, len(question["choices"]))
        else:
            split |= {"steps": question.get("steps", "x"), "up_to": up_to, "range": _range(column)}
        nodes.append(split)
    return {"fields": list(fields.values()), "nodes": nodes}
