"""What the form in a tree's report needs to send a patient down the tree. `templates/form.js` reads it."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

import numpy as np

from pysurvtree.data.formula.model import variable_name
from pysurvtree.data.formula.syntax import Call, Constant, Expression, Symbol, symbols
from pysurvtree.kernels.nodes import reach
from pysurvtree.tree.fitted import FittedTree

# What the page can compute, so that it asks for bili and not for log(bili). By the numbers of arguments.
_FUNCTIONS = {
    **dict.fromkeys(["I", "(", "log", "log2", "log10", "log1p", "exp", "sqrt", "abs"], (1,)),
    **dict.fromkeys(["*", "/", "^"], (2,)),
    **dict.fromkeys(["+", "-"], (1, 2)),
}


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


def form_of(model: FittedTree, outcomes: dict[int, dict[str, Any]], hints: dict[str, str]) -> dict[str, Any]:
    """`outcomes` are what to show for each leaf, and `hints` what to show beside a field, by its name."""
    tree, schema, wording = model.tree, model.schema, model.wording
    fields: dict[tuple[str, bool], dict[str, Any]] = {}
    nodes: list[dict[str, Any]] = []
    for node, feature in enumerate(tree.nodes.feature.tolist()):
        if not tree.is_split[node]:
            nodes.append(outcomes[node])
            continue
        predictor, variable = schema.encoding.predictors[feature], schema.variables[feature]
        choices = predictor.levels or (("0", "1") if wording.is_indicator[feature] else None)
        steps = None
        if schema.formula and not choices and len(symbols(variable)) == 1:
            steps = _steps(schema.formula.as_learnt(variable))
        is_factor = isinstance(variable, Call) and variable.function in ("factor", "ordered", "as.factor")
        name = (
            variable_name(variable.arguments[0])
            if is_factor and len(variable.arguments) == 1 and not variable.keywords
            else predictor.name
        )
        name = next(iter(symbols(variable))) if steps else name
        key = (predictor.name if choices else name, bool(choices))
        field = fields.setdefault(
            key, {"name": name, "choices": choices, "may_be_missing": False, "hint": hints.get(name, "")}
        )
        field["may_be_missing"] |= wording.had_missing[feature]
        nodes.append(
            {
                "field": list(fields).index(key),
                "steps": steps or "x",
                "choices_left": tree.levels_left(node, len(choices)) if choices else None,
                "up_to": None if choices else reach(tree.nodes.threshold[node]),
                "missing_left": tree.nodes.missing_left[node],
                "right": tree.nodes.right[node],
            }
        )
    return {"fields": list(fields.values()), "nodes": nodes}
