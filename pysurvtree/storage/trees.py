"""Single trees, to and from the saved form."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pysurvtree.data.dataset import Schema
from pysurvtree.engine.partitioning import FittedPartition
from pysurvtree.engine.structure import Tree
from pysurvtree.engine.training import Training
from pysurvtree.nonparametric.cause_curve import CauseCurve
from pysurvtree.nonparametric.kaplan_meier import SurvivalCurve
from pysurvtree.storage.fields import (
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Field,
    Saved,
    Sizes,
    array,
    doubles,
    optional,
    record,
    require,
    sequence,
)
from pysurvtree.storage.parts import (
    FINGERPRINT,
    NODES,
    PARTITION,
    read_nodes,
    read_partition,
    read_rows,
    save_rows,
)
from pysurvtree.tree.amalgamation import with_groups
from pysurvtree.tree.clustered import FittedClusteredTree
from pysurvtree.tree.competing import FittedCompetingTree
from pysurvtree.tree.fitted import FittedTree, Grouping
from pysurvtree.tree.fitted_treatment import FittedTreatmentTree
from pysurvtree.tree.prognosis import Curve, Incidence, Prognosis, SingleEvent
from pysurvtree.tree.pruning import PruningPath
from pysurvtree.tree.rules import Wording
from pysurvtree.tree.selection import Candidates, Selection
from pysurvtree.tree.treatment_effects import Arms

_SURVIVAL = record(
    SurvivalCurve,
    time=doubles("times"),
    n_risk=doubles("times"),
    n_event=doubles("times"),
    n_censor=doubles("times"),
    survival=doubles("times"),
    std_error=doubles("times"),
    entries=doubles(2, -1),
    n_rows=INTEGER,
    n_clusters=NUMBER,
    borrows=FLAG,
)
_BY_CAUSE = record(
    CauseCurve,
    time=doubles("times"),
    n_risk=doubles("times"),
    n_event=doubles("causes", "times"),
    estimate=doubles("causes", "times"),
    variance=doubles("causes", "times"),
    last_time=NUMBER,
    is_probability=FLAG,
    exits=doubles(4, -1),
    entries=doubles(2, -1),
    n_clusters=NUMBER,
    borrows=FLAG,
)
_PRUNING = record(
    dict, pruning=TEXT.kept_as("method"), alpha=doubles(-1), lasts_until=array(np.int64, "nodes")
)
_SELECTION = record(
    dict,
    learning_rows=array(np.uint32, -1),
    validated=doubles("subtrees"),
    splits_charged=doubles("subtrees"),
    penalty=NUMBER,
    description=TEXT,
)


def _curves(curve: Field) -> Field:
    """A list of leaf, stratum and curve."""

    def read(saved: list[Any], sizes: Sizes) -> dict[int, dict[int, Curve]]:
        curves: dict[int, dict[int, Curve]] = {}
        for leaf, stratum, one in saved:
            curves.setdefault(int(leaf), {})[int(stratum)] = curve.read(one, sizes)
        return curves

    def write(curves: Mapping[int, Mapping[int, Curve]]) -> list[Any]:
        return [
            [leaf, stratum, curve.write(one)] for leaf, own in curves.items() for stratum, one in own.items()
        ]

    return Field(read, write)


MEAN_CURVES = _curves(_BY_CAUSE)


def curves_of(prognosis: Prognosis) -> Field:
    return _curves(_BY_CAUSE if prognosis.causes else _SURVIVAL)


_SHARED = {
    "criterion": TEXT,
    "seed": optional(Field(INTEGER.read, str)),  # as text, since few readers of JSON keep 128 bits
    "test_fingerprint": FINGERPRINT,
    "last_time": NUMBER,
    "n": array(np.int64, "nodes"),
    "events": array(np.int64, "nodes"),
    "risk": doubles("nodes").kept_as("relative_risk"),
    "mean_curves": MEAN_CURVES,
    "grouping": optional(
        record(Grouping, of_node=array(np.int64, "nodes"), n_groups=optional(INTEGER), level=NUMBER)
    ),
}
_OF_SURVIVAL = {
    "prognosis": record(SingleEvent, efron=FLAG, min_at_risk=INTEGER),
    "curves": _curves(_SURVIVAL),
}
_OF_INCIDENCE = {
    "prognosis": record(Incidence, causes=sequence(INTEGER), rho=NUMBER),
    "curves": _curves(_BY_CAUSE),
}
_OF_TREATMENT = {
    "arms": record(Arms, feature=INTEGER, values=sequence(NUMBER), labels=sequence(TEXT)),
    "arm_counts": array(np.int64, "nodes", 2, 2),
    "effects": doubles(3, "nodes"),
    "widening": NUMBER,
}


def _fields(kind: type[FittedTree], schema: Schema) -> Field:
    if kind is FittedTreatmentTree:
        return record(
            dict,
            **_SHARED,
            **_OF_TREATMENT,
            **_OF_INCIDENCE if len(schema.coding.causes) > 1 else _OF_SURVIVAL,
        )
    return record(
        dict, **_SHARED, **{FittedClusteredTree: _OF_SURVIVAL, FittedCompetingTree: _OF_INCIDENCE}[kind]
    )


def save_tree(model: FittedTree, kept: Training | None, with_rows: bool) -> Saved:
    training = model.rows_from(kept, None) if with_rows else None
    model = with_groups(model, kept)
    if not with_rows:
        curves, means = without_censoring(model.curves), without_censoring(model.mean_curves)
        model = replace(model, curves=curves, mean_curves=means)
    return {
        **PARTITION.write(model),
        **_fields(type(model), model.schema).write(model),
        "large_tree": _save_path(model.candidates.path),
        "resampled_trees": [_save_path(path) for path in model.candidates.resampled],
        "selection": _SELECTION.write(model.candidates),
        "n_leaves": model.n_leaves,
        "had_missing": model.wording.had_missing,
        "is_indicator": model.wording.is_indicator,
        "printed_thresholds": list(model.wording.thresholds.items()),
        "rows": save_training(training),
    }


def save_training(training: Training | None) -> Saved | None:
    return save_rows(training.data.take(np.argsort(training.source))) if training else None


def read_training(saved: Saved | None, model: FittedPartition, within_clusters: bool) -> Training | None:
    training = (
        Training.of_fit(read_rows(saved, model.schema), model.digest, within_clusters) if saved else None
    )
    require(training is None or training.digest == model.digest, "the rows and the tree")
    return training


def without_censoring(curves: Mapping[int, Mapping[int, Curve]]) -> Any:
    return {leaf: {stratum: _steps(one) for stratum, one in own.items()} for leaf, own in curves.items()}


def _steps(curve: Curve) -> Curve:
    """Without the times at which rows entered or were censored, which no prediction needs. The last time stays."""
    if isinstance(curve, CauseCurve):
        return replace(curve, exits=np.empty((4, 0)), entries=np.empty((2, 0)))
    kept = (curve.n_event > 0) | (np.diff(curve.survival, prepend=1.0) != 0) | (curve.time == curve.time[-1])
    columns = {
        name: getattr(curve, name)[kept] for name in ("time", "n_risk", "n_event", "survival", "std_error")
    }
    return replace(curve, **columns, n_censor=np.full(kept.sum(), np.nan), entries=np.empty((2, 0)))


def _save_path(path: PruningPath) -> Saved:
    return {**NODES.write(path.tree.nodes), **_PRUNING.write(path)}


def _read_path(saved: Saved, schema: Schema) -> PruningPath:
    large = Tree(read_nodes(saved, schema))
    path = PruningPath(large, **_PRUNING.read(saved, {"nodes": len(large)}))
    until = path.lasts_until
    require(
        ((until > 0) == large.is_split).all() and (until[1:] <= until[large.parent[1:]]).all(), "the subtrees"
    )
    require(len(path.alpha) == until[0] + 1, "the subtrees")
    return path


def read_tree(
    kind: type[FittedTree], saved: Saved, shared: dict[str, Any]
) -> tuple[FittedTree, Training | None]:
    schema, n_causes = shared["schema"], len(shared["schema"].coding.causes)
    path, *resampled = (_read_path(tree, schema) for tree in (saved["large_tree"], *saved["resampled_trees"]))
    selection = _SELECTION.read(saved["selection"], {"subtrees": len(path.alpha)})
    tree = path.subtree(path.n_splits.tolist().index(saved["n_leaves"] - 1))
    fields = _fields(kind, schema).read(saved, {"nodes": len(tree), "causes": n_causes})
    leaves = tree.leaves.tolist()
    require({*fields["curves"], *fields["mean_curves"]} == set(leaves), "the leaves and their curves")
    for name in filter(fields.get, ("curves", "mean_curves")):
        fields[name] = {leaf: fields[name].get(leaf, {}) for leaf in leaves}
    thresholds = {
        int(node): repr(float(text)).removesuffix(".0") for node, text in saved["printed_thresholds"]
    }
    had_missing, is_indicator = (tuple(map(bool, saved[name])) for name in ("had_missing", "is_indicator"))
    require(len(had_missing) == len(is_indicator) == len(schema.encoding.predictors), "the predictors")
    model = kind(
        **shared,
        **read_partition(saved, schema),
        **fields,
        candidates=Candidates(
            path,
            **selection,
            selection=Selection.read(shared["settings"], has_test=False),
            df=max(len(fields["prognosis"].causes), 1),
            resampled=tuple(resampled),
        ),
        tree=tree,
        wording=Wording(tree, schema.encoding.predictors, had_missing, is_indicator, thresholds),
    )
    causes = model.prognosis.causes
    require(all(1 <= cause <= n_causes for cause in causes), "the causes")
    require((model.candidates.learning_rows < model.growth.n_rows).all(), "the learning rows")
    if isinstance(model, FittedTreatmentTree):
        arms = model.arms
        require(
            arms.feature == model.roles.treatment and len(arms.values) == len(arms.labels) == 2, "the arms"
        )
    if model.grouping:
        of_node = model.grouping.of_node
        is_numbered = set(of_node[leaves]) == set(range(1, min(of_node.max(), len(leaves)) + 1))
        require(is_numbered and not of_node[tree.is_split].any(), "the leaves and their groups")
    # Asking for `within_clusters` refuses an unknown criterion, also in a file without rows.
    return model, read_training(saved["rows"], model, model.within_clusters)
