"""A tree in R: as the table of splits that `splits.R` reads, and as its printed conditions."""

from itertools import compress
from typing import Any

import numpy as np

from pysurvtree.crosscheck.inputs import Inputs
from pysurvtree.engine.structure import Tree
from pysurvtree.r.code import literal
from pysurvtree.tree.rules import Condition


def shape_of(tree: Tree) -> dict[str, Any]:
    return {"right": np.where(tree.is_split, tree.nodes.right + 1, np.nan)}


def splits_code(variable: str, tree: Tree, inputs: Inputs, **per_node: Any) -> str:
    """R statements that put the table into a variable, with any further values of the nodes."""
    nodes, predictors = tree.nodes, list(inputs.predictors)
    table = {
        "predictor": [
            inputs.alias(predictors[feature].name) if is_split else ""
            for feature, is_split in zip(nodes.feature, tree.is_split, strict=True)
        ],
        "threshold": nodes.threshold,
        "missing_left": nodes.missing_left,
        **shape_of(tree),
        **per_node,
    }
    lines = [f"{variable} <- {literal(table)}", f'{variable}$levels <- vector("list", {len(tree)})']
    for node in np.flatnonzero(tree.is_split):
        if levels := predictors[nodes.feature[node]].levels:
            left = list(compress(levels, tree.levels_left(int(node), len(levels))))
            lines.append(f"{variable}$levels[{node + 1}] <- list({literal(left)})")
    return "\n".join(lines)


def condition_code(condition: Condition, inputs: Inputs) -> str:
    name = inputs.alias(condition.name)
    if not condition.known:
        return f"is.na({name})"
    if condition.levels:
        code = f"{name} %in% {literal(condition.levels)}"
    else:
        bounds = [
            f"{name} {sign} near({text})"
            for sign, text in ((">", condition.above), ("<=", condition.up_to))
            if text
        ]
        code = " & ".join(bounds) or f"!is.na({name})"
    return f"({code} | is.na({name}))" if condition.missing else code
