"""A tree's or forest's results as plain values and pictures, for a page and for JSON."""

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
from pysurvtree.display.corners import corners
from pysurvtree.display.importance_plot import plot_importance
from pysurvtree.display.pages import as_plain, timestamp, write_json, write_page
from pysurvtree.display.pictures import picture_bytes
from pysurvtree.engine.partitioning import FittedPartition
from pysurvtree.errors import InputError
from pysurvtree.estimator.door import Adapters
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.nonparametric.cause_curve import hazard_curve, observed_incidence
from pysurvtree.nonparametric.incidence import CauseCurves
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.tree.amalgamation import PrognosticGroups
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.fitted import FittedTree

_PICTURE_DPI = 130
_MOST_LEVELS_LISTED = 8
_N_TIMES = 20


@dataclass(repr=False)
class Findings:
    """The report on a tree or forest, as its `report` method returns it.

    It can be written as a page for a reader who will not run the code, or as JSON for other programs. It
    holds no rows, but its curves show the times of events.
    [Reports](../reports.md#what-reports-and-plots-reveal) lists all that it reveals.

    Attributes
    ----------
    values : dict
        The content of the JSON file, as plain values. A number that is missing or infinite is None.

        - Every report has the keys `model`, `formula`, `method`, `version`, `created`, `text`, `data` and
          `importance`. If the importance cannot be computed, it is None, and `why_no_importance` gives the
          reason.
        - A tree's report adds `causes`, `nodes`, `pruning_path`, `groups`, `pairwise` and `curves`.
        - A forest's report adds `n_trees`, `scores`, `horizon`, `concordance_horizon`, `within_clusters`,
          `minimal_depth` and `curves`.

        [Reports](../reports.md#the-json-file) describes them.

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
        write_page(path, self.template, self.values | {"pictures": pictures})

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
    for predictor, column in zip(data.schema.encoding.predictors, data.values.T, strict=True):
        known = column[~np.isnan(column)]
        row: dict[str, Any] = {"name": predictor.name, "missing": len(column) - len(known), "quartiles": None}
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


def _shared(model: FittedPartition, text: str, data: Dataset) -> dict[str, Any]:
    y, formula = data.rows.y, model.schema.formula
    events = dict(zip(y.causes, np.bincount(y.status, minlength=len(y.causes) + 1)[1:], strict=True))
    return {
        "model": model.name,
        "created": timestamp(),
        "version": version("pysurvtree"),
        "formula": formula and formula.text,
        "method": model.growth.description,
        "text": text,
        "data": asdict(model.counts)
        | {
            "events_by_cause": events,
            "time_quartiles": np.quantile(y.time, [0.25, 0.5, 0.75]),
            "predictors": _predictors(data),
        },
    }


def _group_curves(groups: PrognosticGroups) -> list[dict[str, Any]]:
    curves = []
    for group, by_stratum in groups.curves.items():
        for stratum, curve in by_stratum.items():
            time = (
                curve.time[corners(1.0, curve.survival)] if isinstance(curve, SurvivalCurve) else curve.time
            )
            values = curve.at(time)
            estimate: dict[str, Any] = (
                {"incidence": dict(zip(groups.schema.coding.causes, values, strict=True))}
                if values.ndim > 1
                else {"survival": values}
            )
            name = groups.strata[stratum] if groups.strata else None
            curves.append({"group": group, "stratum": name, "time": time, **estimate})
            if mean := groups.mean_curves.get(group, {}).get(stratum):
                curves[-1] |= {"mean_events_time": mean.time, "mean_events": mean.estimate[0]}
    return curves


def tree_findings(model: FittedTree, estimator: BaseTree[Any], data: Any) -> Findings:
    tree = estimator if data is None else estimator.prune(model.n_leaves, data)
    groups, learning = tree.amalgamate(), model.learning_rows(model.rows_from(tree.rows_, None))
    values = _shared(model, str(tree), learning) | {
        "causes": [model.causes[number - 1] for number in model.prognosis.causes],
        "nodes": tree.nodes_.assign(rule=tree.nodes_["node"].map(tree.rules())),
        "pruning_path": tree.pruning_path_,
        "groups": groups.table.assign(rules=pd.Series(groups.conditions)),
        "pairwise": groups.pairwise,
        "curves": _group_curves(groups),
    }
    return _with_importance("tree", values, {"tree": tree.plot, "groups": groups.plot}, tree.importance)


def forest_findings(model: FittedForest, forest: CompetingRisksForest, data: Any) -> Findings:
    bag, printed = model.rows_from(forest.rows_, data), model.summary(forest.rows_)
    times = np.linspace(0, bag.ensemble.last_time, _N_TIMES + 1)
    predicted = bag.curves(times)[bag.is_scored]
    spread = np.quantile(predicted, [0.1, 0.5, 0.9], axis=0).swapaxes(0, 1)
    depth, horizon = forest.minimal_depth(), bag.summary.horizon
    values: dict[str, Any] = _shared(model, str(forest), bag.training.data) | {
        "n_trees": len(bag.ensemble.members),
        "horizon": horizon,
        "concordance_horizon": printed.concordance_horizon,
        "within_clusters": printed.within_clusters,
        "scores": forest.oob_scores(),
        "curves": [
            {
                "cause": cause,
                "time": times,
                "observed": observed,
                "predicted_10": low,
                "predicted_50": middle,
                "predicted_90": high,
            }
            for cause, observed, (low, middle, high) in zip(
                model.causes, observed_incidence(bag.rows, times), spread, strict=True
            )
        ],
        "minimal_depth": {"threshold": depth.threshold, "depth": depth.depth.to_dict()},
    }
    drawings: dict[str, Callable[[], Any]] = {"curves": lambda: forest.plot(data=data)}
    if bag.rows.has_recurrences:
        mean = hazard_curve(bag.rows)
        for curve, observed in zip(values["curves"], mean.at(times), strict=True):
            curve["mean_events"] = observed
        drawings["means"] = CauseCurves(
            "Mean number of events", tuple(model.causes), {None: mean}, 0.95, model.counts
        ).plot
    return _with_importance("forest", values, drawings, lambda: forest.importance(data=data))


def _with_importance(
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


ADAPTERS: Adapters = {FittedTree: tree_findings, FittedForest: forest_findings}
