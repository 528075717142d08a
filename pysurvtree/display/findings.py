"""A report: results as plain values and pictures, for a page and for JSON."""

import base64
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data.columns import label
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.bases import is_basis
from pysurvtree.data.formula.model import variable_name
from pysurvtree.display.form import script
from pysurvtree.display.importance_plot import plot_importance
from pysurvtree.display.pages import as_plain, timestamp, write_json, write_page
from pysurvtree.display.pictures import picture_bytes
from pysurvtree.errors import InputError
from pysurvtree.estimator.model import FittedModel

_PICTURE_DPI = 130
_MOST_LEVELS_LISTED = 8


@dataclass(repr=False)
class Findings:
    """The report on a model or an assessment, as its `report` method returns it.

    It can be written as a page for a reader who will not run the code, or as JSON for other programs. It
    holds no rows, but its curves show the times of events.
    [Reports](../reports.md#what-reports-and-plots-reveal) lists all that it reveals.

    Attributes
    ----------
    values : dict
        The content of the JSON file, as plain values. A number that is missing or infinite is None.

        Every report has the keys `model`, `method`, `version`, `created`, `text` and `data`.
        [Reports](../reports.md#the-json-file) describes these, and what each kind of report adds.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> forest = pst.CompetingRisksForest(20, random_state=1)
    >>> report = forest.fit_formula("Surv(time, status) ~ age + bili", pbc).report()
    >>> report.values["model"], report.values["n_trees"]
    ('CompetingRisksForest', 20)
    >>> report.to_json("pbc.json")
    """

    template: str
    values: dict[str, Any]
    drawings: dict[str, Callable[[], Any]] = field(default_factory=dict)

    def to_json(self, path: str | PathLike[str]) -> None:
        """Write `values` as a JSON file, in which None becomes `null`.

        Parameters
        ----------
        path : str or os.PathLike
            The file to write.
        """
        write_json(path, self.values)

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the report, with its plots, as one HTML page that needs no other file.

        Parameters
        ----------
        path : str or os.PathLike
            The file to write.
        """
        pictures = {name: _picture(draw) for name, draw in self.drawings.items()}
        write_page(path, self.template, self.values | {"pictures": pictures, "script": script()})

    def __repr__(self) -> str:
        return f"<A report on a {self.values['model']}. Write it with to_html or to_json.>"


def _picture(draw: Callable[[], Any]) -> dict[str, str]:
    try:
        figure = draw().figure
    except InputError as error:
        return {"problem": str(error)}
    content = picture_bytes(figure, "png", _PICTURE_DPI)
    return {"png": base64.b64encode(content).decode(), "inches": f"{figure.get_figwidth():.1f}"}


def _predictors(data: Dataset) -> list[dict[str, Any]]:
    described = []
    formula, names = data.schema.formula, data.schema.encoding.names
    if formula:  # a spline's values are those of its predictor
        names = [variable_name(one.arguments[0] if is_basis(one) else one) for one in formula.variables]
    for name, predictor, column in zip(names, data.schema.encoding.predictors, data.values.T, strict=True):
        known = column[~np.isnan(column)]
        row: dict[str, Any] = {"name": name, "missing": len(column) - len(known), "quartiles": None}
        if predictor.levels is None and len(np.unique(known)) > 2:
            described.append(row | {"quartiles": np.quantile(known, [0.25, 0.5, 0.75])})
            continue
        codes, counts = np.unique(known, return_counts=True)
        names = [label(code) if predictor.levels is None else predictor.levels[int(code)] for code in codes]
        commonest = np.argsort(-counts, kind="stable")
        if len(codes) > _MOST_LEVELS_LISTED:
            # Among so many, a level that only one cluster has may be its id or its name.
            n_clusters = pd.Series(data.rows.cluster).groupby(column).nunique().to_numpy()
            commonest = commonest[n_clusters[commonest] > 1]
        listed = np.sort(commonest[:_MOST_LEVELS_LISTED])
        levels = {names[place]: counts[place] for place in listed}
        row.update(n_levels=len(codes), levels=levels, in_other_levels=len(known) - counts[listed].sum())
        described.append(row)
    return described


def heading(name: str, method: str, text: str) -> dict[str, Any]:
    """What every report has."""
    return {
        "model": name,
        "created": timestamp(),
        "version": version("pysurvtree"),
        "method": method,
        "text": text,
    }


def of_any_fit(model: FittedModel, method: str, text: str, data: Dataset) -> dict[str, Any]:
    y, formula = data.rows.y, model.schema.formula
    events = dict(zip(y.causes, np.bincount(y.status, minlength=len(y.causes) + 1)[1:], strict=True))
    return heading(model.name, method, text) | {
        "formula": formula and formula.text,
        "data": asdict(model.counts)
        | {
            "events_by_cause": events,
            "time_quartiles": np.quantile(y.time, [0.25, 0.5, 0.75]),
            "predictors": _predictors(data),
        },
    }


def with_importance(
    template: str,
    values: dict[str, Any],
    drawings: dict[str, Any],
    importance: Callable[[], pd.Series | pd.DataFrame],
) -> Findings:
    try:
        table = importance()
    except InputError as error:
        return Findings(
            template, as_plain(values | {"importance": None, "why_no_importance": str(error)}), drawings
        )
    return Findings(
        template,
        as_plain(values | {"importance": pd.DataFrame(table)}),
        drawings | {"importance": lambda: plot_importance(table)},
    )
