"""Forests, to and from the saved form. Each kind of array is stored once, tree after tree."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pysurvtree.data.dataset import Schema
from pysurvtree.forest.ensemble import Ensemble, Member
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.forest.out_of_bag import OutOfBagSummary
from pysurvtree.forest.pooling import PooledEnsemble
from pysurvtree.forest.sampling import Sampler
from pysurvtree.kernels.prediction.leaves import Jumps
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


def save_forest(model: CompetingRisksForest, with_rows: bool) -> Saved:
    ensemble, summary = model.ensemble_, model._out_of_bag_summary
    trees = [
        {
            **member.nodes._asdict(),
            **member.jumps._asdict(),
            "years_lost": member.years_lost,
            "out_of_bag": member.out_of_bag,
        }
        for member in ensemble.members
    ]
    if isinstance(ensemble, PooledEnsemble):
        trees = [tree | {"totals": totals} for tree, totals in zip(trees, ensemble.totals, strict=True)]
    scores = summary.scores
    saved = {
        "growth": save_growth(model.growth_),
        "digest": model._digest,
        "sampler": vars(model.sampler_),
        "chosen": model.chosen_,
        "entropy": str(model.entropy_),
        "event_times": ensemble.event_times,
        "last_time": ensemble.last_time,
        "overall_hazard": ensemble.overall if isinstance(ensemble, PooledEnsemble) else None,
        "trees": {
            name: {
                "lengths": np.array([len(tree[name]) for tree in trees], np.int64),
                "values": np.concatenate([tree[name] for tree in trees]),
            }
            for name in trees[0]
        },
        "out_of_bag": vars(summary) | {"scores": None if scores is None else scores.to_dict("list")},
        "tuning": model.tuning_.to_dict("list") if hasattr(model, "tuning_") else None,
        "rows": None,
    }
    if with_rows:
        data = model._forest().data
        saved["rows"] = save_rows(data.training.data) | {
            "source": data.source,
            "n_given": data.n_given,
            "censoring_time": data.censoring_time,
        }
    return saved


def _member(tree: Saved, schema: Schema, n_slots: int, n_rows: int) -> Member:
    nodes = read_nodes(tree, schema)
    start, slot = (
        checked(tree["start"], np.uint32, len(nodes.feature) + 1),
        checked(tree["slot"], np.uint32, -1),
    )
    require(
        (start[:-1] <= start[1:]).all() and start[-1] == len(slot) and (slot < n_slots).all(),
        "the leaves' curves",
    )
    jumps = Jumps(
        start, slot, *(checked(tree[name], np.float64, len(slot)) for name in ("incidence", "hazard"))
    )
    years_lost = checked(tree["years_lost"], np.float64, len(nodes.feature), len(schema.coding.causes))
    return Member(nodes, jumps, years_lost, checked(tree["out_of_bag"], np.uint8, -(-n_rows // 8)))


def restore_forest(model: CompetingRisksForest, saved: Saved, schema: Schema) -> None:
    causes, times = schema.coding.causes, checked(saved["event_times"], np.float64, -1)
    model.growth_, model.rows_digest_ = read_growth(saved["growth"], schema), saved["digest"]
    is_pooled = saved["overall_hazard"] is not None
    pieces = {
        name: np.split(field["values"], np.cumsum(field["lengths"])[:-1])
        for name, field in saved["trees"].items()
    }
    members = tuple(
        _member(
            dict(zip(pieces, tree, strict=True)),
            schema,
            len(times) * (len(causes) + is_pooled),
            model.growth_.n_rows,
        )
        for tree in zip(*pieces.values(), strict=True)
    )
    model.ensemble_ = Ensemble(members, times, float(saved["last_time"]), len(causes))
    if is_pooled:
        totals = tuple(
            checked(sums, np.float64, len(member.nodes.feature), 1 + 4 * len(causes))
            for member, sums in zip(members, pieces["totals"], strict=True)
        )
        overall = checked(saved["overall_hazard"], np.float64, 2, len(causes), len(times))
        model.ensemble_ = PooledEnsemble(**vars(model.ensemble_), overall=overall, totals=totals)
    model.sampler_, model.entropy_ = Sampler(**saved["sampler"]), int(saved["entropy"])
    model.causes_, model.chosen_, model.fitted_ = list(causes), dict(saved["chosen"]), None
    scores = saved["out_of_bag"]["scores"]
    model.saved_summary_ = OutOfBagSummary(
        **saved["out_of_bag"] | {"scores": scores and pd.DataFrame(scores, pd.Index(causes, name="cause"))}
    )
    if saved["tuning"]:
        model.tuning_ = pd.DataFrame(saved["tuning"])
    if rows := saved["rows"]:
        data = model._with_rows(read_rows(rows, schema), rows["censoring_time"]).data
        source = checked(rows["source"], np.int64, len(data.source))[data.source]
        require(0 <= source.min() <= source.max() < rows["n_given"], "the rows")
        model.fitted_ = model._with(replace(data, source=source, n_given=int(rows["n_given"])))
