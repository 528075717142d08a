"""Forests, to and from the saved form. Each kind of array is stored once, tree after tree."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data.dataset import Schema
from pysurvtree.forest.ensemble import Ensemble, Member
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.out_of_bag import OutOfBag, OutOfBagSummary
from pysurvtree.forest.pooling import PooledEnsemble
from pysurvtree.forest.sampling import Sampler
from pysurvtree.kernels.prediction.leaves import Jumps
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
    plain,
    record,
    require,
)
from pysurvtree.storage.parts import NODES, PARTITION, read_nodes, read_partition, read_rows, save_rows


def _table(*columns: str) -> Field:
    """A data frame with some of these columns."""
    return optional(
        Field(
            lambda saved, sizes: pd.DataFrame({name: saved[name] for name in columns if name in saved}),
            lambda table: table.to_dict("list"),
        )
    )


_TUNED = ("max_features", "min_samples_leaf", "n_cuts", "combine")
_FOREST = record(
    dict,
    sampler=record(
        Sampler,
        n_clusters=INTEGER,
        is_clustered=FLAG,
        n_drawn=INTEGER,
        with_replacement=FLAG,
        counts=optional(array(np.int32, "trees", "rows")),
    ),
    chosen=plain(lambda saved: {name: saved[name] for name in _TUNED}),
    tuning=_table(*_TUNED, "integrated_brier", "discordance"),
)
_SCORES = record(
    OutOfBagSummary,
    scores=_table("events", "concordance", "null_concordance", "integrated_brier", "null_integrated_brier"),
    n_rows=INTEGER,
    horizon=NUMBER,
    problem=TEXT,
    concordance_horizon=optional(NUMBER),
    within_clusters=FLAG,
)
_ENSEMBLE = record(dict, event_times=doubles(-1), last_time=NUMBER)
_JUMPS = record(
    Jumps,
    start=array(np.uint32, -1),
    slot=array(np.uint32, "jumps"),
    incidence=doubles("jumps"),
    hazard=doubles("jumps"),
)
_MEMBER = record(dict, years_lost=doubles("nodes", "causes"), out_of_bag=array(np.uint8, "bytes"))
_ROWS = record(
    dict, source=array(np.int64, "rows"), n_given=INTEGER, censoring_time=optional(doubles("rows"))
)


save_summary = _SCORES.write


def read_summary(saved: Saved, schema: Schema) -> OutOfBagSummary:
    summary: OutOfBagSummary = _SCORES.read(saved, {})
    if summary.scores is not None:
        summary.scores.index = pd.Index(schema.coding.causes, name="cause")
    return summary


def save_forest(model: FittedForest, kept: OutOfBag | None, with_rows: bool) -> Saved:
    ensemble, rows = model.ensemble, model.rows_from(kept).data if with_rows else None
    trees = [
        {**NODES.write(member.nodes), **_JUMPS.write(member.jumps), **_MEMBER.write(member)}
        for member in ensemble.members
    ]
    if isinstance(ensemble, PooledEnsemble):
        trees = [tree | {"totals": totals} for tree, totals in zip(trees, ensemble.totals, strict=True)]
    return {
        **PARTITION.write(model),
        **_FOREST.write(model),
        **_ENSEMBLE.write(ensemble),
        "entropy": str(model.entropy),
        "overall_hazard": ensemble.overall if isinstance(ensemble, PooledEnsemble) else None,
        "trees": {
            name: {
                "lengths": np.array([len(tree[name]) for tree in trees], np.int64),
                "values": np.concatenate([tree[name] for tree in trees]),
            }
            for name in trees[0]
        },
        "out_of_bag": save_summary(model.summary(kept)),
        "rows": rows and save_rows(rows.training.data) | _ROWS.write(rows),
    }


def _member(tree: Saved, schema: Schema, n_slots: int, sizes: Sizes) -> Member:
    nodes, jumps = read_nodes(tree, schema), _JUMPS.read(tree, {})
    start, n_nodes = jumps.start, len(nodes.feature)
    require(len(start) == n_nodes + 1 and (start[:-1] <= start[1:]).all(), "the leaves' curves")
    require(start[-1] == len(jumps.slot) and (jumps.slot < n_slots).all(), "the leaves' curves")
    return Member(nodes, jumps, **_MEMBER.read(tree, sizes | {"nodes": n_nodes}))


def _ensemble(saved: Saved, schema: Schema, sizes: Sizes) -> Ensemble:
    fields = _ENSEMBLE.read(saved, sizes)
    n_causes = sizes["causes"]
    is_pooled = saved["overall_hazard"] is not None
    n_times = len(fields["event_times"])
    pieces = {
        name: np.split(field["values"], np.cumsum(field["lengths"])[:-1])
        for name, field in saved["trees"].items()
    }
    members = tuple(
        _member(dict(zip(pieces, tree, strict=True)), schema, n_times * (n_causes + is_pooled), sizes)
        for tree in zip(*pieces.values(), strict=True)
    )
    if not is_pooled:
        return Ensemble(members, **fields, n_causes=n_causes)
    totals = tuple(
        doubles(len(member.nodes.feature), 1 + 4 * n_causes).read(sums, sizes)
        for member, sums in zip(members, pieces["totals"], strict=True)
    )
    overall = doubles(2, n_causes, n_times).read(saved["overall_hazard"], sizes)
    return PooledEnsemble(members, **fields, n_causes=n_causes, overall=overall, totals=totals)


def read_forest(
    kind: type[FittedForest], saved: Saved, shared: dict[str, Any]
) -> tuple[FittedForest, OutOfBag | None]:
    schema = shared["schema"]
    fields, causes = read_partition(saved, schema), schema.coding.causes
    n_rows = fields["growth"].n_rows
    sizes = {"causes": len(causes), "rows": n_rows, "bytes": -(-n_rows // 8)}
    ensemble, summary = _ensemble(saved, schema, sizes), read_summary(saved["out_of_bag"], schema)
    fields |= _FOREST.read(saved, sizes | {"trees": len(ensemble.members)})
    model = kind(**shared, **fields, ensemble=ensemble, entropy=int(saved["entropy"]), scores=summary)
    if not saved["rows"]:
        return model, None
    places = _ROWS.read(saved["rows"], sizes)
    bag = model.with_rows(read_rows(saved["rows"], schema), places["censoring_time"])
    source = places["source"][bag.data.source]
    require(0 <= source.min() <= source.max() < places["n_given"], "the rows")
    bag.data = replace(bag.data, source=source, n_given=places["n_given"])
    return model, bag
