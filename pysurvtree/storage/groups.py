"""What prognostic groups add to their tree, to and from the saved form."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from pysurvtree.engine.training import Training
from pysurvtree.storage.fields import FLAG, INTEGER, NUMBER, TEXT, Field, Saved, record, require, sequence
from pysurvtree.storage.parts import PARTITION, read_partition
from pysurvtree.storage.trees import (
    MEAN_CURVES,
    curves_of,
    read_training,
    save_training,
    without_censoring,
)
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree

_LEAVES = sequence(INTEGER, list)


def _table(**columns: Field) -> Field:
    """By columns. One that a table lacks, as `clusters` may, is left out."""

    def read(saved: Saved, sizes: dict[str, int]) -> pd.DataFrame:
        names = [name for name in columns if name in saved]
        return pd.DataFrame({name: sequence(columns[name], list).read(saved[name], sizes) for name in names})

    def write(table: pd.DataFrame) -> Saved:
        return {
            name: sequence(field).write(table[name].tolist())
            for name, field in columns.items()
            if name in table
        }

    return Field(read, write)


def _fields(tree: FittedTree) -> Field:
    return record(
        dict,
        on_learning_rows=FLAG,
        last_time=NUMBER,
        table=_table(
            leaves=_LEAVES,
            n=INTEGER,
            clusters=INTEGER,
            events=INTEGER,
            event_share=NUMBER,
            event_rate=NUMBER,
            risk=NUMBER,
        ),
        pairwise=_table(
            group=INTEGER,
            versus=INTEGER,
            statistic=NUMBER,
            optimistic_p_value=NUMBER,
            uncorrected_statistic=NUMBER,
        ),
        merges=_table(
            leaves=_LEAVES,
            with_leaves=_LEAVES,
            statistic=NUMBER,
            critical_value=NUMBER,
            uncorrected_statistic=NUMBER,
        ),
        curves=curves_of(tree.prognosis),
        mean_curves=MEAN_CURVES,
        corrections=sequence(TEXT),
        holds_values_fixed=FLAG,
    )


def save_groups(
    model: FittedGroups, kept: Training | None, with_rows: bool, save_tree: Callable[[FittedTree], Saved]
) -> Saved:
    training = model.rows_from(kept, None) if with_rows else None
    if not with_rows:
        curves, means = without_censoring(model.curves), without_censoring(model.mean_curves)
        model = replace(model, curves=curves, mean_curves=means)
    own = _fields(model.tree).write(model)
    return {**PARTITION.write(model), **own, "tree": save_tree(model.tree), "rows": save_training(training)}


def read_groups(
    saved: Saved, shared: dict[str, Any], tree: FittedTree
) -> tuple[FittedGroups, Training | None]:
    schema = shared["schema"]
    fields = _fields(tree).read(saved, {"causes": len(schema.coding.causes)})
    groups = range(1, len(fields["table"]) + 1)
    fields["table"].index = pd.Index(list(groups), name="group")
    require(tree.grouping and tree.grouping.of_node.max() == len(groups), "the groups and the tree")
    require({*fields["curves"], *fields["mean_curves"]} == set(groups), "the groups and their curves")
    require(schema.encoding == tree.schema.encoding, "the groups and the tree")
    model = FittedGroups(**shared, **read_partition(saved, schema), **fields, tree=tree)
    require(not model.on_learning_rows or model.digest == tree.digest, "the groups and the tree")
    return model, read_training(saved["rows"], model, tree.within_clusters)
