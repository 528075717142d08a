"""A model's predictions as one table, and a table as CSV that is safe to open in a spreadsheet."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data.columns import label
from pysurvtree.errors import InputError


def prediction_table(model: Any, data: pd.DataFrame, times: list[float]) -> pd.DataFrame:
    """One row per row of `data`: its leaf and risk, and its survival or incidence at each time."""
    causes, columns = [label(cause) for cause in model.schema_.coding.causes], {}
    if hasattr(model, "apply"):
        columns["node"] = model.apply(data)
    if not getattr(model, "time_varying", None):
        columns["linear_predictor" if hasattr(model, "coef_") else "risk"] = model.predict(data)
    elif not times:
        raise InputError("With effects that vary in time, a model predicts only at given --times.")
    curves = {}
    if times and hasattr(model, "predict_cif"):
        incidence = model.predict_cif(data, times)
        if incidence.ndim == 2:
            causes, incidence = [causes[0] if model.cause is None else label(model.cause)], incidence[:, None]
        curves = {
            f"incidence_{cause}": curve
            for cause, curve in zip(causes, np.swapaxes(incidence, 0, 1), strict=True)
        }
    elif times and len(causes) > 1:
        curves["cumulative_hazard"] = model.predict_cumulative_hazard(data, times)
    if times and hasattr(model, "predict_survival") and "cumulative_hazard" not in curves:
        curves["survival"] = model.predict_survival(data, times)
    columns |= {
        f"{name}_at_{label(time)}": at_time
        for name, curve in curves.items()
        for time, at_time in zip(times, curve.T, strict=True)
    }
    return pd.DataFrame(columns, data.index)


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. After an apostrophe it is text."""
    return (
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
        else cell
    )


def as_csv(table: pd.DataFrame) -> str:
    texts = {
        str(name): column.astype(object).map(_inert)
        for name, column in table.items()
        if column.dtype.kind == "O"
    }
    return table.assign(**texts).rename(columns=_inert).to_csv(index=False, lineterminator="\n")
