"""randomForestSRC's `partial` and `get.tree`, which show what a forest has learnt."""

from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.arrays import Floats
from pysurvtree.data import settings
from pysurvtree.data.predictors import Predictor
from pysurvtree.data.times import read_times
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError
from pysurvtree.memory import require_room
from pysurvtree.r.named.conventions import Result
from pysurvtree.r.named.forests.scoring import Grown

_TYPES = {False: ("mort", "surv", "chf"), True: ("years.lost", "cif", "chf")}


def _encoded(predictor: Predictor, given: Any) -> Floats:
    values = predictor.encode(pd.Series(np.atleast_1d(given).tolist()), False)
    if np.isnan(values).any():
        raise InputError(f"The values of {predictor.name!r} may not be missing.")
    return values


def partial(
    object: Result,
    partial_type: str,
    partial_xvar: str,
    partial_values: Any,
    oob: bool = True,
    held: dict[str, Any] | None = None,
    partial_time: Any = None,
    get_tree: Any = None,
) -> Floats:
    """Rows of the fit x any times x any causes x values: each row's prediction if it had each value."""
    grown = Grown.of(object, get_tree)
    model, bag, ensemble = grown.model, grown.bag, grown.ensemble
    competes, predictors, values = ensemble.n_causes > 1, model.schema.encoding.predictors, bag.values.copy()
    kind = _TYPES[competes].index(settings.one_of("partial_type", partial_type, _TYPES[competes]))
    for name, value in (held or {}).items():
        values[:, model.place_of(name)] = _encoded(predictors[model.place_of(name)], value)
    feature, per_node = model.place_of(partial_xvar), grown.mortality(ensemble)
    # As in the original, a time stands for the last time of the grid up to it.
    asked = grown.grid if partial_time is None else read_times(partial_time)
    times = np.append(-np.inf, grown.grid)[np.searchsorted(grown.grid, asked, side="right")]
    grid = _encoded(predictors[feature], partial_values)
    require_room(
        (4, len(values), len(times) if kind else 1, ensemble.n_causes, len(grid)),
        "Ask for fewer values or times.",
    )

    def predicted(value: float) -> Floats:
        values[:, feature] = value
        if kind == 0:
            return ensemble.leaf_means(per_node, values, bag.workers, out_of_bag=oob)
        curves = ensemble.curves(
            values, times, bag.workers, hazard=partial_type == "chf", out_of_bag=oob
        ).swapaxes(1, 2)
        return 1 - curves if partial_type == "surv" else curves

    found = bag.data.in_users_order(np.stack([*map(predicted, grid)], axis=-1))
    return found if competes else found[..., 0, :]


def tree_nodes(object: Result, tree_id: int) -> pd.DataFrame:
    """A row for each node in preorder, with the condition that leads to it from its parent."""
    grown = Grown.of(object, settings.whole_number("tree_id", tree_id, 1))
    tree, predictors = Tree(grown.ensemble.members[0].nodes), grown.model.schema.encoding.predictors
    has_gaps = np.asarray(np.isnan(grown.bag.values).any(axis=0))

    def condition(node: int) -> str:
        parent, nodes = tree.parent[node], tree.nodes
        predictor, is_left, cut = (
            predictors[nodes.feature[parent]],
            node == parent + 1,
            nodes.threshold[parent],
        )
        if predictor.levels is not None:
            taken = np.array(predictor.levels)[tree.levels_left(parent, len(predictor.levels)) == is_left]
            known = f"in {{{', '.join(taken)}}}" if len(taken) else ""
        else:
            known = f"{'<=' if is_left else '>'} {cut:.7g}" if np.isfinite(cut) else "known" * is_left
        missing = "missing" * bool(has_gaps[nodes.feature[parent]] and nodes.missing_left[parent] == is_left)
        return f"{predictor.name} {' or '.join(filter(None, (known, missing)))}"

    return pd.DataFrame(
        {
            "parent": np.where(tree.parent < 0, np.nan, tree.parent + 1),
            "depth": tree.depth,
            "condition": ["all rows", *map(condition, range(1, len(tree)))],
            "leaf": np.where(tree.is_split, np.nan, np.cumsum(~tree.is_split)),
        }
    )
