"""A slow tree builder that tries every split one at a time."""

from itertools import combinations

import numpy as np
import pandas as pd


def candidate_splits(column, residual, weight):
    missing = column.isna().to_numpy()
    is_ordered = column.dtype == "category" and column.cat.ordered
    values = (column.cat.codes if is_ordered else column).to_numpy(object, na_value=None)
    levels = sorted(set(values[~missing]))
    if is_ordered or pd.api.types.is_numeric_dtype(column):
        subsets = [levels[:size] for size in range(1, len(levels) + 1)]
    elif len(levels) <= 10:
        subsets = [subset for size in range(1, len(levels) + 1) for subset in combinations(levels, size)]
    else:
        levels.sort(
            key=lambda level: round(np.average(residual[values == level], weights=weight[values == level]), 9)
        )
        subsets = [levels[:size] for size in range(1, len(levels) + 1)]
    for subset in subsets:
        left = np.array([value in subset for value in values])
        yield left
        if missing.any():
            yield left | missing


def best_split(rows, predictors, null_model, settings):
    """The largest statistic within the limits; 0 if the node must stay a leaf."""
    return max((found for *_, found in allowed_splits(rows, predictors, null_model, settings)), default=0.0)


def allowed_splits(rows, predictors, null_model, settings):
    """Each split within the limits, as its predictor, its left side and its statistic. Cuts come in ascending order."""
    if len(rows) < settings["min_samples_split"] or rows["event"].sum() < max(
        settings.get("min_events", 1), 1
    ):
        return []
    expected, statistic = null_model(rows)
    residual, weight, cluster = (
        rows["event"].to_numpy() - expected,
        rows["weight"].to_numpy(),
        rows["cluster"].to_numpy(),
    )

    def is_large_enough(side):
        return (
            side.sum() >= settings["min_samples_leaf"]
            and expected[side].sum() >= settings.get("min_expected_events", -np.inf) - 1e-9
            and len(set(cluster[side])) >= settings.get("min_clusters", 1)
        )

    return [
        (name, left, statistic(left))
        for name in predictors
        for left in candidate_splits(rows[name], residual, weight)
        if is_large_enough(left) and is_large_enough(~left)
    ]


def assert_is_greedy(tree, data, predictors, null_model, settings, splits_with_rows, rtol=1e-9):
    """Every split is a best one with the right statistic, and no leaf above the last level could split."""
    n_splits = 0
    for node, rows, left in splits_with_rows(tree, data):
        np.testing.assert_allclose(node["statistic"], null_model(rows)[1](left), rtol=rtol)
        np.testing.assert_allclose(
            node["statistic"], best_split(rows, predictors, null_model, settings), rtol=rtol
        )
        n_splits += 1
    assert n_splits >= 2
    leaf_of_row = tree.apply(data)
    for leaf in tree.nodes_.query(f"is_leaf and depth < {settings['max_depth']}")["node"]:
        assert best_split(data[leaf_of_row == leaf], predictors, null_model, settings) < 1e-11
