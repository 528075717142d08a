"""A model's predictions as one table, and a table as CSV that is safe to open in a spreadsheet."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Flags, Floats
from pysurvtree.data.columns import label
from pysurvtree.errors import InputError, PysurvtreeWarning
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.regression.cox import CoxModel
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.clustered import ClusteredSurvivalTree
from pysurvtree.tree.prognosis import Curve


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
    if times and model.counts_.has_recurrences and len(causes) == 1:
        if isinstance(model, ClusteredSurvivalTree):
            curves["mean_events"] = model.predict_mean_events(data, times)
        elif isinstance(model, CoxModel | CompetingRisksForest):
            curves["mean_events"] = model.predict_cumulative_hazard(data, times).reshape(len(data), -1)
    is_known = _within_follow_up(np.array(times), _follow_up(model, data)[:, None])
    columns |= {
        f"{name}_at_{label(time)}": at_time
        for name, curve in curves.items()
        for time, at_time in zip(times, np.where(is_known, curve, np.nan).T, strict=True)
    }
    if times and model.counts_.predictors_change:
        columns["assuming"] = "values held fixed"
    return pd.DataFrame(columns, data.index)


def path_table(model: Any, data: pd.DataFrame, times: list[float], subject: str | None) -> pd.DataFrame:
    """One row per subject and time, along the subject's start-stop rows."""
    if not times:
        raise InputError("A path is predicted at given --times.")
    table = model.predict_path(data, times, subject=subject)
    is_known = _within_follow_up(table["time"].to_numpy(), _follow_up(model, data).max())
    table.loc[~is_known, table.columns[2:]] = np.nan
    return pd.DataFrame(table)


def _follow_up(model: Any, data: pd.DataFrame) -> Floats:
    """Per row, the last time at which the fit had rows like it: of its stratum and, in a tree, its leaf."""
    if isinstance(model, CompetingRisksForest):
        return np.full(len(data), model.ensemble_.last_time)
    strata = model.schema_.stratum_numbers(data, None, len(data))
    if not isinstance(model, BaseTree):
        return np.asarray(model.follow_up_[strata])
    ends = {
        (leaf + 1, stratum): _known_until(curve, model.fitted_.last_time)
        for leaf, curves in model.fitted_.curves.items()
        for stratum, curve in curves.items()
    }
    return np.array(
        [ends.get(cell, model.fitted_.last_time) for cell in zip(model.apply(data), strata, strict=True)]
    )


def _known_until(curve: Curve, last_time: float) -> float:
    """A curve that has reached its end stays there."""
    if isinstance(curve, SurvivalCurve):
        return float(curve.time[-1]) if curve.survival[-1] > 0 else last_time
    return curve.last_time if curve.estimate[:, -1:].sum() < 1 - 1e-9 else last_time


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
