"""Additive Cox models and blends, to and from the saved form."""

from typing import Any

import numpy as np

from pysurvtree.additive.fitted import AdditiveRows, FittedAdditive
from pysurvtree.additive.hazards import Hazards
from pysurvtree.additive.terms import FactorTerm, NumericTerm, Terms
from pysurvtree.additive.uncertainty import Uncertainty
from pysurvtree.blend.fitted import FittedBlend
from pysurvtree.blend.held_out import Folds, HeldOut
from pysurvtree.data.dataset import Schema
from pysurvtree.storage.fields import FLAG, NUMBER, Saved, Sizes, array, doubles, record, require, sequence
from pysurvtree.storage.forests import read_summary, save_summary
from pysurvtree.storage.parts import read_rows, save_rows

_NUMERIC = record(
    NumericTerm,
    low=NUMBER,
    high=NUMBER,
    bend=NUMBER,
    reference=NUMBER,
    is_binary=FLAG,
    centre=doubles(6),
    rotation=doubles(6, -1),
    missing_share=NUMBER,
)
_FACTOR = record(FactorTerm, shares=doubles("levels"))
_HAZARDS = record(
    Hazards,
    coef=doubles("columns", "causes"),
    time=doubles("times"),
    log_jumps=doubles("causes", "times"),
    typical=doubles("causes"),
)
_ADDITIVE = record(
    dict,
    hazards=_HAZARDS,
    penalties=doubles("blocks", "causes"),
    uncertainty=sequence(
        record(
            Uncertainty,
            unshrunk=doubles("columns"),
            covariances=doubles("cells"),
            degrees_of_freedom=doubles("blocks"),
            cluster_df=NUMBER,
        )
    ),
    spread=doubles("predictors", "causes"),
    end_of_follow_up=NUMBER,
)
_FOLDS = record(dict, fold_of_row=array(np.int64, "rows"), hazards=sequence(_HAZARDS))


def save_additive(model: FittedAdditive, kept: AdditiveRows | None, with_rows: bool) -> Saved:
    return {
        "terms": [
            (_FACTOR if isinstance(term, FactorTerm) else _NUMERIC).write(term) for term in model.terms.terms
        ],
        **_ADDITIVE.write(model),
        "rows": save_rows(model.rows_from(kept, None)) if with_rows else None,
    }


def _sizes(terms: Terms, schema: Schema) -> Sizes:
    return {
        "causes": len(schema.coding.causes),
        "predictors": len(terms.terms),
        "blocks": len(terms.blocks),
        "columns": terms.n_columns,
        "cells": int(np.sum(np.diff(terms.starts) ** 2)),
    }


def read_additive(
    kind: type[FittedAdditive], saved: Saved, shared: dict[str, Any]
) -> tuple[FittedAdditive, AdditiveRows | None]:
    schema = shared["schema"]
    terms = Terms(
        tuple(
            (_FACTOR if "shares" in term else _NUMERIC).read(
                term, {"levels": len(predictor.levels or ()) + 1}
            )
            for term, predictor in zip(saved["terms"], schema.encoding.predictors, strict=True)
        )
    )

    model = kind(**shared, terms=terms, **_ADDITIVE.read(saved, _sizes(terms, schema)))
    require(len(model.uncertainty) == len(model.causes), "the causes and their errors")
    return model, AdditiveRows(read_rows(saved["rows"], schema)) if saved["rows"] else None


def save_blend(model: FittedBlend, kept: HeldOut | None, member: Any) -> Saved:
    """`member` makes the document of a model from it, its rows, and whether to save those."""
    held, summaries = model.rows_from(kept), model.summaries(kept)
    return {
        "forest": member(model.forest, held.forest, True),
        "additive": member(model.additive, None, False),
        "additive_weight": model.additive_weight,
        "folds": _FOLDS.write(held.folds),
        "scores": [save_summary(summaries[name]) for name in ("additive", "blend")],
    }


def read_blend(
    saved: Saved, shared: dict[str, Any], forest: Any, additive: Any
) -> tuple[FittedBlend, HeldOut]:
    """Takes the members as estimators."""
    schema, bag, terms = shared["schema"], forest.rows_, additive.model_.terms
    for member in (forest.model_.schema, additive.model_.schema):
        require(
            (member.encoding, member.coding.causes) == (schema.encoding, schema.coding.causes), "the members"
        )
    of_additive, of_blend = (read_summary(one, schema) for one in saved["scores"])
    weight = float(saved["additive_weight"])
    folds = Folds(
        bag, terms, **_FOLDS.read(saved["folds"], _sizes(terms, schema) | {"rows": len(bag.values)})
    )
    require(
        0 <= weight <= 1 and set(folds.fold_of_row.tolist()) == set(range(len(folds.hazards))), "the folds"
    )
    model = FittedBlend(
        **shared,
        grown=forest.model_,
        solved=additive.model_,
        additive_weight=weight,
        scores=(of_additive, of_blend),
    )
    return model, HeldOut(bag, folds, weight)
