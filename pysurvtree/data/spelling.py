"""Reading another file's numerals in the way that a fitted model read its own."""

import pandas as pd

from pysurvtree.data.columns import label, levels_within
from pysurvtree.data.dataset import Schema
from pysurvtree.data.formula.evaluate import id_name
from pysurvtree.data.formula.model import variable_name
from pysurvtree.data.numerals import as_measured, as_spelt, numbers_spelt


def known_by_spelling(schema: Schema) -> set[str]:
    """The columns with a level such as 1.10 or 007, which a number cannot stand for."""
    levels = {predictor.name: [*(predictor.levels or ())] for predictor in schema.encoding.predictors}
    if formula := schema.formula:
        for variable in filter(id_name, formula.variables):
            levels[str(id_name(variable))] = levels.pop(variable_name(variable))
        for variable in filter(id_name, formula.strata):
            levels.setdefault(str(id_name(variable)), []).extend(
                levels_within(schema.strata, variable_name(variable))
            )
    return {
        name
        for name, labels in levels.items()
        if any(text != label(number) for text, number in numbers_spelt(labels).items())
    }


def spelt_as_in_fit(table: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Numerals as text where the model knows them by their spelling, and as numbers elsewhere."""
    spelt = {name.lower() for name in known_by_spelling(schema)}
    columns = [
        as_spelt(column) if str(name).lower() in spelt else as_measured(column)
        for name, column in table.items()
    ]
    return pd.concat(columns, axis="columns")
