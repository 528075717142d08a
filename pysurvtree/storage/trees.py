"""Single trees, to and from the saved form."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pysurvtree.data import settings
from pysurvtree.data.dataset import Schema
from pysurvtree.engine.structure import Tree
from pysurvtree.nonparametric.incidence import CauseCurve
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.storage.parts import (
    Saved,
    checked,
    read_growth,
    read_nodes,
    read_rows,
    require,
    save_growth,
    save_rows,
)
from pysurvtree.tree.base import BaseTree
from pysurvtree.tree.criteria import CLUSTERED_CRITERIA, COMPETING_CRITERIA
from pysurvtree.tree.fitted import FittedTree
from pysurvtree.tree.prognosis import Curve, Incidence, Prognosis, SingleEvent
from pysurvtree.tree.pruning import PruningPath
from pysurvtree.tree.rules import Wording
from pysurvtree.tree.selection import Candidates


def save_tree(model: BaseTree, with_rows: bool) -> Saved:
    fitted, candidates = model.fitted_, model.candidates_
    training = model._grower().training if with_rows else None
    prognosis = fitted.prognosis
    return {
        "growth": save_growth(model.growth_),
        "criterion": model.criterion_,
        "digest": model._digest,
        "large_tree": _save_path(candidates.path),
        "resampled_trees": [_save_path(path) for path in candidates.resampled],
        "selection": {
            name: value for name, value in vars(candidates).items() if name not in ("path", "resampled")
        },
        "n_leaves": model.n_leaves_,
        "prognosis": {
            "causes": prognosis.causes,
            "rho": getattr(prognosis, "rho", None),
            "efron": getattr(prognosis, "efron", None),
            "min_at_risk": getattr(prognosis, "min_at_risk", None),
        },
        "nodes": {"n": fitted.n, "events": fitted.events, "risk": fitted.risk},
        "last_time": fitted.last_time,
        "had_missing": fitted.wording.had_missing,
        "printed_thresholds": list(fitted.wording.thresholds.items()),
        "curves": _save_curves(fitted.curves),
        "mean_curves": _save_curves(fitted.mean_curves),
        "rows": save_rows(training.data.take(np.argsort(training.source))) if training else None,
    }


def _save_curves(curves: Mapping[int, Mapping[int, Curve]]) -> list[Any]:
    return [
        [leaf, stratum, vars(curve)]
        for leaf, by_stratum in curves.items()
        for stratum, curve in by_stratum.items()
    ]


def _read_curves(saved: list[Any], tree: Tree, n_causes: int | None) -> dict[int, Any]:
    curves: dict[int, dict[int, Curve]] = {leaf: {} for leaf in tree.leaves.tolist()}
    for leaf, stratum, curve in saved:
        curves[leaf][int(stratum)] = _curve(curve, n_causes)
    return curves if saved else {}


def _curve(saved: Saved, n_causes: int | None) -> Curve:
    n_times = len(saved["time"])
    for name, array in saved.items():
        if name in ("exits", "entries"):
            checked(array, np.float64, 4 if name == "exits" else 2, -1)
        elif name not in ("last_time", "is_probability", "n_rows", "n_clusters", "borrows"):
            by_cause = [n_causes] if n_causes and name in ("n_event", "estimate", "variance") else []
            checked(array, np.float64, *by_cause, n_times)
    return CauseCurve(**saved) if n_causes else SurvivalCurve(**saved)


def _save_path(path: PruningPath) -> Saved:
    return {
        **path.tree.nodes._asdict(),
        "pruning": path.method,
        "alpha": path.alpha,
        "lasts_until": path.lasts_until,
    }


def _read_path(saved: Saved, schema: Schema) -> PruningPath:
    large = Tree(read_nodes(saved, schema))
    lasts_until = checked(saved["lasts_until"], np.int64, len(large))
    require(
        ((lasts_until > 0) == large.is_split).all()
        and (lasts_until[1:] <= lasts_until[large.parent[1:]]).all(),
        "the subtrees",
    )
    return PruningPath(
        large,
        str(saved["pruning"]),
        checked(saved["alpha"], np.float64, int(lasts_until[0]) + 1),
        lasts_until,
    )


def restore_tree(model: BaseTree, saved: Saved, schema: Schema) -> None:
    path, *resampled = (_read_path(tree, schema) for tree in (saved["large_tree"], *saved["resampled_trees"]))
    model.criterion_ = settings.one_of(
        "criterion", saved["criterion"], (*CLUSTERED_CRITERIA, *COMPETING_CRITERIA)
    )
    model.growth_, model.rows_digest_ = read_growth(saved["growth"], schema), saved["digest"]
    model.candidates_, model.training_ = (
        Candidates(path, **saved["selection"], resampled=tuple(resampled)),
        None,
    )
    require(
        (checked(model.candidates_.learning_rows, np.uint32, -1) < model.growth_.n_rows).all(),
        "the learning rows",
    )
    tree = path.subtree(path.n_splits.tolist().index(saved["n_leaves"] - 1))
    causes, n_causes = tuple(map(int, saved["prognosis"]["causes"])), len(schema.coding.causes)
    require(
        bool(causes) == hasattr(model, "cause") and all(1 <= cause <= n_causes for cause in causes),
        "the causes",
    )
    prognosis: Prognosis = (
        Incidence(causes, float(saved["prognosis"]["rho"]))
        if causes
        else SingleEvent(bool(saved["prognosis"]["efron"]), int(saved["prognosis"]["min_at_risk"]))
    )
    n, events = (checked(saved["nodes"][name], np.int64, len(tree)) for name in ("n", "events"))
    risk = checked(saved["nodes"]["risk"], np.float64, len(tree))
    fitted = FittedTree(tree, schema, prognosis, n, events, risk, float(saved["last_time"]), None)
    thresholds = {
        int(node): repr(float(text)).removesuffix(".0") for node, text in saved["printed_thresholds"]
    }
    fitted.wording = Wording(
        tree, schema.encoding.predictors, tuple(map(bool, saved["had_missing"])), thresholds
    )
    fitted.curves = _read_curves(saved["curves"], tree, n_causes if causes else None)
    fitted.mean_curves = _read_curves(saved["mean_curves"], tree, 1)
    require(
        all(fitted.curves[leaf] or fitted.mean_curves[leaf] for leaf in tree.leaves),
        "the leaves and their curves",
    )
    if saved["rows"]:
        model.training_ = model._grower_for(read_rows(saved["rows"], schema)).training
        require(model.training_.digest == saved["digest"], "the rows and the tree")
        fitted.learning = model.training_.data.take(model.candidates_.learning_rows)
    model._choose(fitted)
