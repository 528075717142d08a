"""Saying at the start that a fit will be slow, where a criterion must score every cut."""

import warnings

import numpy as np

from pysurvtree.engine.growing import Grower
from pysurvtree.errors import PysurvtreeWarning
from pysurvtree.kernels.growing.search import ALL_SUBSETS_UP_TO
from pysurvtree.tree.criteria import Criterion
from pysurvtree.tree.selection import N_FOLDS, Selection

_SLOW_SECONDS = 180
# Splits are uneven, so the node of a typical row keeps this share of its parent's rows.
_SHARE_KEPT, _MOST_LEVELS = 2 / 3, 30
_RANKING_NANOSECONDS = 1.5  # of a shortlist


def expected_seconds(
    criterion: Criterion, grower: Grower, selection: Selection, shortlist: int | None, n_threads: int
) -> float:
    """From the counts of rows and cuts alone, so that the same call warns on every machine with as many cores."""
    predictors, limits = grower.predictors, grower.limits
    n_subsets = 2.0 ** (np.minimum(predictors.n_values, ALL_SUBSETS_UP_TO) - 1)
    by_subsets = predictors.nominal & (predictors.n_values <= ALL_SUBSETS_UP_TO)
    n_cuts = np.where(by_subsets, n_subsets, predictors.n_values) - 1
    node_sizes = len(grower.training) * _SHARE_KEPT ** np.arange(min(limits.max_depth, _MOST_LEVELS))[:, None]
    n_cuts = np.clip(np.minimum(n_cuts, node_sizes), 0, limits.n_cuts)  # levels x predictors
    per_row = criterion.nanoseconds * np.minimum(n_cuts, shortlist or np.inf).sum()
    per_row += _RANKING_NANOSECONDS * n_cuts.sum() * bool(shortlist)
    resampled = {
        "bootstrap": selection.n_resamples,
        "cross_validation": selection.n_resamples * (N_FOLDS - 1) ** 2 / N_FOLDS,
    }.get(selection.method, 0.0)
    per_tree = 1e-9 * per_row * len(grower.training) * limits.max_features / len(predictors.nominal)
    return float(per_tree * (1 + resampled / n_threads))


def warn_if_slow(name: str, criterion: Criterion, seconds: float) -> None:
    if seconds > _SLOW_SECONDS:
        minutes = float(f"{seconds / 60:.1g}")
        duration = (
            f"{minutes:.0f} minutes" if minutes < 120 else f"{float(f'{seconds / 3600:.1g}'):,.0f} hours"
        )
        warnings.warn(
            f"This fit may take some {duration}, because criterion={name!r} scores every cut on all of a node's "
            f"rows. {criterion.faster}",
            PysurvtreeWarning,
            stacklevel=4,
        )
