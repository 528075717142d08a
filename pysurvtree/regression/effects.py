"""The hazard ratio of one numeric column across its range, through all the terms that it enters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.columns import as_column, as_numbers, label
from pysurvtree.data.design import Design
from pysurvtree.data.formula.evaluate import TRUTH_LETTERS, id_name
from pysurvtree.data.formula.syntax import symbols
from pysurvtree.data.headers import has_column, header_name
from pysurvtree.errors import InputError, listing, suggestion
from pysurvtree.estimator import door
from pysurvtree.regression.contrasts import hazard_ratios
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.regression.problem import TYPICAL_SHARES, RegressionRows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_N_VALUES = 100


@dataclass(frozen=True, repr=False)
class Effect:
    """The hazard ratio of a numeric column across its range, as a regression's `effect` returns it.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each `value` of the column, with the `log_hazard_ratio` and its `std_error`, and the
        `hazard_ratio` with its limits `lower` and `upper`.
    predictor : str
        The column's name.
    reference : float
        The value against which the others are compared.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> model = pst.CoxModel(cause=2).fit_formula("Surv(time, status) ~ ns(bili, 3) + age", pbc)
    >>> model.effect("bili").plot().get_xlabel()
    'bili'
    """

    table: pd.DataFrame
    predictor: str
    reference: float
    ratio_name: str
    conf_level: float
    at: dict[str, Any]

    @property
    def comparison(self) -> str:
        others = "".join(f", at {name} = {label(value)}" for name, value in self.at.items())
        return f"against {self.predictor} = {self.reference:.4g}{others}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the hazard ratio and its limits against the column's value.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return door.axes(self, ax)

    def __repr__(self) -> str:
        shown = self.table.to_string(index=False, float_format="{:.4g}".format, max_rows=20)
        return f"{self.ratio_name} {self.comparison}, with {100 * self.conf_level:g}% limits\n\n{shown}"


def _terms_of(model: FittedRegression, name: str) -> tuple[Design, set[int], set[str]]:
    """The terms and offsets that a column enters, their predictors, and the other columns that those need."""
    columns = [symbols(variable) for variable in model.schema.variables]
    design = Design(
        tuple(term for term in model.design.terms if any(name in columns[one.feature] for one in term)),
        tuple(feature for feature in model.design.offsets if name in columns[feature]),
    )
    features = {*design.offsets, *(coding.feature for term in design.terms for coding in term)}
    return design, features, set().union(*(columns[feature] for feature in features)) - {name, *TRUTH_LETTERS}


def curved_columns(model: FittedRegression, rows: RegressionRows) -> list[str]:
    """The numeric columns whose effect is more than one coefficient, and does not depend on another column."""
    found = {name: _terms_of(model, name) for name in rows.typical}
    return [
        name
        for name, (design, features, others) in found.items()
        if len(design.names) > 1
        and not others
        and all(model.schema.encoding.predictors[feature].levels is None for feature in features)
    ]


def _typical(model: FittedRegression, rows: RegressionRows | None, name: str) -> Floats:
    if rows is None:
        raise InputError("This model was saved without its rows, so give both values= and reference=.")
    if name in rows.typical:
        return rows.typical[name]
    predictors = [one.name if one.levels is None else None for one in model.schema.encoding.predictors]
    if name not in predictors:
        raise InputError(f"{name!r} is not a numeric column. A factor's hazard ratios are in the summary.")
    return np.asarray(
        np.quantile(rows.data.values[:, predictors.index(name)], TYPICAL_SHARES, method="nearest")
    )


def effect(
    model: FittedRegression,
    rows: RegressionRows | None,
    predictor: str,
    values: Any,
    reference: Any,
    at: Mapping[str, Any] | None,
    level: float,
) -> Effect:
    if model.varies_in_time:
        raise InputError("With effects that vary in time, no one hazard ratio holds. Use predict_cif.")
    variables, formula = model.schema.variables, model.schema.formula
    known = sorted(set().union(*map(symbols, variables)))
    if not has_column(str(predictor), known):
        raise InputError(
            f"The model's terms use no column {predictor!r}. {suggestion(str(predictor), known)}"
        )
    name, at = header_name(str(predictor), known), dict(at or {})
    design, features, others = _terms_of(model, name)
    if others and (unknown := at.keys() - others):
        raise InputError(
            f"The effect of {name!r} does not depend on {listing(sorted(unknown))}, so leave that out of at=."
        )
    if others != at.keys():
        raise InputError(
            f"The effect of {name!r} depends on {listing(sorted(others))}, so give at= one value of each."
            if others
            else f"The effect of {name!r} depends on no other column, so leave out at=."
        )
    if any(
        id_name(one) == name and own.levels
        for one, own in zip(variables, model.schema.encoding.predictors, strict=True)
    ):
        raise InputError(f"{name!r} is a factor in this model, so its hazard ratios are in the summary.")
    if values is None or reference is None:
        low, middle, high = _typical(model, rows, name)
        reference = middle if reference is None else reference
        values = np.union1d(np.linspace(low, high, _N_VALUES), [middle]) if values is None else values
    reference = settings.number("reference", reference)
    values = as_numbers(as_column(np.atleast_1d(values), "values"), "values")
    frame = pd.DataFrame({name: np.append(reference, values), **at})
    encoded = np.zeros((len(frame), len(variables)))
    for feature in features:
        column = formula.value_of(variables[feature], frame) if formula else frame[name]
        encoded[:, feature] = model.schema.encoding.predictors[feature].encode(column, False)
    design.refuse_unfitted_levels(encoded, model.schema.encoding.predictors)
    matrix, offset = design.matrix(encoded), design.offset(encoded)
    contrasts = np.zeros((len(values), len(model.coef)))
    contrasts[:, model.design.columns_of(design)] = matrix[1:] - matrix[0]
    table = pd.DataFrame({"value": values, **hazard_ratios(model, contrasts, offset[1:] - offset[0], level)})
    return Effect(table, name, reference, model.ratio_name, level, at)
