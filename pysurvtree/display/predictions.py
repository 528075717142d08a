"""A model's predictions as one table, and a table as CSV that is safe to open in a spreadsheet."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Flags, Floats
from pysurvtree.data.columns import label
from pysurvtree.data.numerals import Numeral
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.estimator.base import SurvivalEstimator
from pysurvtree.estimator.model import FittedModel


def prediction_table(model: FittedModel, data: pd.DataFrame, times: list[float]) -> pd.DataFrame:
    """One row per row of `data`: its leaf and risk, and its survival or incidence at each time."""
    columns, curves = model.row_columns(data), model.curve_columns(data, times) if times else {}
    if not columns and not times:
        raise InputError("With effects that vary in time, a model predicts only at given --times.")
    is_known = _within_follow_up(np.array(times), model.follow_up_of(data)[:, None])
    columns |= {
        f"{name}_at_{label(time)}": at_time
        for name, curve in curves.items()
        for time, at_time in zip(times, np.where(is_known, curve, np.nan).T, strict=True)
    }
    if times and model.counts.predictors_change:
        model.warn_of_fixed_values()
        columns["assuming"] = "values held fixed"
    return pd.DataFrame(columns, data.index)


def path_table(
    estimator: SurvivalEstimator[Any, Any], data: pd.DataFrame, times: list[float], subject: Any
) -> pd.DataFrame:
    """One row per subject and time, along the subject's start-stop rows."""
    if not times:
        raise InputError("A path is predicted at given --times.")
    table = estimator.predict_path(data, times, subject=subject)
    is_known = _within_follow_up(table["time"].to_numpy(), estimator.model_.follow_up_of(data).max())
    table.loc[~is_known, table.columns[2:]] = np.nan
    return pd.DataFrame(table)


def _within_follow_up(times: Floats, ends: Any) -> Flags:
    is_known = np.asarray(times <= ends)
    if not is_known.all():
        late = np.unique(np.broadcast_to(times, is_known.shape)[~is_known])
        where = " in some rows' leaves or strata" * bool(np.ptp(ends) > 0)
        message = (
            f"Follow-up had ended{where} by the time {', '.join(map(label, late))}, so those cells are empty."
        )
        warnings.warn(message, PysurvtreeWarning, stacklevel=2)
    return is_known


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. After an apostrophe it is text."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula and not isinstance(cell, Numeral) else cell


def as_csv(table: pd.DataFrame) -> str:
    texts = {
        str(name): column.astype(object).map(_inert)
        for name, column in table.items()
        if column.dtype.kind == "O"
    }
    return table.assign(**texts).rename(columns=_inert).to_csv(index=False, lineterminator="\n")
