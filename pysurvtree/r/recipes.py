"""How an exported model reads new rows in R: the formula's variables, and the code that evaluates them."""

from importlib.resources import files
from typing import Any

import numpy as np

from pysurvtree.data.columns import levels_within
from pysurvtree.data.dataset import Schema
from pysurvtree.data.formula.bases import is_basis
from pysurvtree.data.formula.evaluate import constants
from pysurvtree.data.formula.model import is_offset, variable_name
from pysurvtree.data.formula.syntax import Call, Expression, symbols
from pysurvtree.engine.incidence_model import IncidenceModel
from pysurvtree.engine.partitioning import FittedPartition
from pysurvtree.estimator.model import FittedModel


def source(name: str) -> str:
    """Code whose value is the function in that file of `R`. It sees `read_rows` and R's base package alone."""
    reader, function = (
        files(__package__).joinpath("R", f"{file}.R").read_text(encoding="ascii")
        for file in ("read_rows", name)
    )
    helper = f"read_rows <-\n{reader}" if "read_rows(" in function else ""
    return f"local({{\n{helper}{function}}}, new.env(parent = baseenv()))\n"


def variables_of(schema: Schema) -> list[Expression]:
    formula = schema.formula
    return [*map(formula.as_learnt, schema.variables)] if formula else schema.variables


def _with_lists(expression: Expression) -> Any:
    """`c(1, "a")` and `1:3` become lists, whose items keep their types."""
    if not isinstance(expression, Call):
        return expression
    if expression.function in ("c", ":"):
        return tuple(np.nan if value is None else value for value in constants(expression))
    return Call(
        expression.function,
        tuple(map(_with_lists, expression.arguments)),
        tuple((name, _with_lists(value)) for name, value in expression.keywords),
    )


def _recipe(
    schema: Schema, names: list[str], variables: list[Expression], levels: list[Any], unknown_as_missing: bool
) -> dict[str, Any]:
    formula = schema.formula
    others = [formula.outcome, *formula.strata, *filter(None, [formula.cluster])] if formula else []
    columns = set().union(*map(symbols, [*variables_of(schema), *others]))
    return {
        "names": np.array(names, dtype=object),
        "variables": tuple(map(_with_lists, variables)),
        "levels": tuple(levels),
        "columns": np.array(sorted(columns), dtype=object),
        "unknown.as.missing": unknown_as_missing,
    }


def predictors_recipe(model: FittedPartition | IncidenceModel, used: list[int]) -> dict[str, Any]:
    """What `read_rows` needs to compute these predictors."""
    predictors, variables = model.schema.encoding.predictors, variables_of(model.schema)
    levels = [predictors[index].levels for index in used]
    return _recipe(
        model.schema,
        [predictors[index].name for index in used],
        [variables[index] for index in used],
        [None if own is None else np.array(own, dtype=object) for own in levels],
        model.unknown_as_missing,
    )


def variables_recipe(model: FittedModel, variables: list[Expression], levels: list[Any]) -> dict[str, Any]:
    """The same for any expressions, each with its levels or None. An unknown level is an error."""
    formula = model.schema.formula
    forms = [formula.as_learnt(one) if formula else one for one in variables]
    # The inside of a spline or an offset is a number, which is read as any other.
    forms = [form.arguments[0] if is_basis(form) or is_offset(form) else form for form in forms]
    levels = [None if own is None else np.array(own, dtype=object) for own in levels]
    return _recipe(model.schema, [*map(variable_name, variables)], forms, levels, False)


def strata_recipe(model: FittedPartition | IncidenceModel) -> dict[str, Any] | None:
    """The same for the variables of the strata, if a formula names any. They are read as text."""
    formula = model.schema.formula
    if not (formula and formula.strata):
        return None
    names = [*map(variable_name, formula.strata)]
    levels = [np.array(levels_within(model.schema.strata, name), dtype=object) for name in names]
    forms = [*map(formula.as_learnt, formula.strata)]
    return _recipe(model.schema, names, forms, levels, model.unknown_as_missing) | {"as.text": True}


def caution(model: FittedPartition | IncidenceModel) -> str | None:
    """What R warns of with each prediction of a curve, as Python does."""
    message = (
        "The predictors change in time, but each of these curves holds its row's values fixed from time 0. "
        "That is not a patient's prognosis."
    )
    return message if model.counts.predictors_change else None
