"""A forest's error and importance as randomForestSRC has them: of its mortality, and by blocks of trees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pysurvtree.arrays import Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.surv import Surv
from pysurvtree.engine.structure import Tree
from pysurvtree.errors import InputError
from pysurvtree.forest.ensemble import Ensemble
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.forest.fitted import FittedForest
from pysurvtree.forest.noising import Noising
from pysurvtree.forest.out_of_bag import OutOfBag
from pysurvtree.forest.pooling import PooledEnsemble
from pysurvtree.kernels.prediction.descent import RANDOM
from pysurvtree.kernels.prediction.leaves import add_leaf_values
from pysurvtree.memory import require_room
from pysurvtree.r.forest_object import DEFAULT_N_TIMES, time_grid
from pysurvtree.r.named.forests.concordance import SHIFTED, UnoWeights, errors_of

_METHODS = {
    "TRUE": "anti",
    "anti": "anti",
    "permute": "permute",
    "random": "random",
    "FALSE": None,
    "none": None,
}
IMPORTANCE_BLOCK = 10  # trees, by default
# Blocks of trees are scored together, up to this many risks at a time.
_CELLS_AT_ONCE = 2**19


def importance_method(importance: Any) -> str | None:
    """By the original's name, or None."""
    text = str(importance).upper() if isinstance(importance, bool | np.bool_) else importance
    if not isinstance(text, str) or text not in _METHODS:
        shown = "several values" if np.ndim(importance) else repr(importance)
        raise InputError(
            f"importance must be True, False, 'none', 'anti', 'permute' or 'random', not {shown}."
        )
    return _METHODS[text]


@dataclass(frozen=True)
class Grown:
    """A forest, with the times of its curves and the weights of its error."""

    estimator: CompetingRisksForest
    grid: Floats
    weights: UnoWeights | None
    trees: Integers | None = None  # if only some are used

    @classmethod
    def new(cls, forest: CompetingRisksForest, ntime: Any = DEFAULT_N_TIMES, use_uno: Any = True) -> Self:
        if np.ndim(use_uno) or use_uno not in (True, False, SHIFTED):
            raise InputError(f"use_uno must be True, False or {SHIFTED!r}, not {use_uno!r}.")
        if np.size(ntime) == 1 and ntime is not None:
            ntime = settings.number("ntime", np.ravel(ntime)[0], 0)
        y = outcome_in_users_order(forest.model_.rows_from(forest.rows_))
        weights = UnoWeights.of(y.time, y.status, use_uno == SHIFTED) if use_uno and y.entry is None else None
        return cls(forest, time_grid(forest.model_.ensemble.event_times, ntime), weights)

    @classmethod
    def of(cls, fit: Any, get_tree: Any = None) -> Self:
        """From the result of `rfsrc` or `predict`."""
        if not isinstance(getattr(fit, "model", None), CompetingRisksForest):
            raise InputError("This needs a forest from rfsrc.")
        forest: Mapping[str, Any] = fit["forest"]
        weights = forest.get("uno.weights")
        grown = cls(
            fit.model,
            np.atleast_1d(forest["time.interest"]).astype(float),
            weights and UnoWeights.from_field(weights["fit"], forest["use.uno"] == SHIFTED),
        )
        if weights is None and forest["use.uno"] and fit.model.rows_:
            # The weights follow from the rows, which every forest of an earlier release has.
            grown = replace(grown, weights=cls.new(fit.model, use_uno=forest["use.uno"]).weights)
        if get_tree is None:
            return grown
        n_trees, asked = len(grown.ensemble.members), np.unique(np.atleast_1d(get_tree))
        if not len(asked) or not np.isin(asked, np.arange(1, n_trees + 1)).all():
            raise InputError(f"Trees are numbered from 1 to {n_trees:,}.")
        return replace(grown, trees=asked.astype(np.int64) - 1)

    @property
    def model(self) -> FittedForest:
        return self.estimator.model_

    @cached_property
    def ensemble(self) -> Ensemble:
        return self.model.ensemble if self.trees is None else self.model.ensemble.only(self.trees)

    @property
    def numbers(self) -> Integers:
        """Of the trees that are used."""
        return np.arange(len(self.ensemble.members)) if self.trees is None else self.trees

    @cached_property
    def bag(self) -> OutOfBag:
        """The rows of the fit."""
        if self.estimator.rows_ is None:
            raise InputError("This needs the rows of the fit, which an anonymous forest does not keep.")
        return OutOfBag(self.ensemble, self.estimator.rows_.data, self.model.workers)

    def mortality(self, ensemble: Ensemble) -> list[Floats]:
        """Per tree, nodes x causes: the hazard's sum over the grid or, with several, the incidence's integral."""
        if isinstance(ensemble, PooledEnsemble):
            return ensemble.leaf_risks(None, True)
        first = np.searchsorted(self.grid, ensemble.event_times)
        if ensemble.n_causes == 1:
            return ensemble.leaf_sums((len(self.grid) - first).astype(float), hazard=True)
        return ensemble.leaf_sums(
            self.grid[-1] - self.grid[np.minimum(first, len(self.grid) - 1)], hazard=False
        )

    def left_share(self, tree: int) -> Floats:
        """The share of each node's in-bag rows that go left. `tree` counts those that are used."""
        own = Tree(self.ensemble.members[tree].nodes)
        sample = self.model.sample(int(self.numbers[tree]), self.bag.data)
        sizes = own.sizes(own.apply(self.bag.values[sample]))
        return np.asarray(np.roll(sizes, -1) / sizes)


def outcome_in_users_order(bag: OutOfBag) -> Surv:
    return bag.rows.y[np.argsort(bag.data.source)]


class Scorer:
    """Scores each row of `bag` by the trees for which it is out of bag."""

    def __init__(self, grown: Grown, bag: OutOfBag | None = None) -> None:
        self.grown, self.bag = grown, bag or grown.bag
        self.per_node = grown.mortality(self.bag.ensemble)
        self.n_trees, self.shape = len(self.per_node), (len(self.bag.values), self.bag.ensemble.n_causes)
        self.weights = grown.weights(outcome_in_users_order(self.bag).time) if grown.weights else None
        self._own_weights = None if self.weights is None else self.weights[self.bag.data.source]

    def block_size(self, given: Any, default: int) -> int:
        return min(settings.whole_number("block_size", default if given is None else given, 1), self.n_trees)

    def _errors(self, totals: Floats, n_trees: Floats) -> Floats:
        """From sums over trees, whose last axes are rows x causes."""
        means = totals / np.where(n_trees > 0, n_trees, np.nan)[..., None]
        errors = errors_of(self.bag.rows.y, self._own_weights, means.reshape(-1, *self.shape))
        return errors.reshape(*totals.shape[:-2], self.shape[1])

    def error_path(self, block: int) -> Floats:
        """Trees x causes: the error of the first so many, after each block and at the end, and else NaN."""
        errors = np.full((self.n_trees, self.shape[1]), np.nan)
        totals, n_trees, waiting = np.zeros(self.shape), np.zeros(self.shape[0]), {}
        for tree, per_node in enumerate(self.per_node):
            rows, leaves = self.bag.leaves(tree)
            add_leaf_values(per_node, leaves, rows, totals)
            n_trees[rows] += 1
            is_last = tree + 1 == self.n_trees
            if is_last or (tree + 1) % block == 0:
                waiting[tree] = totals.copy(), n_trees.copy()
            if is_last or len(waiting) * totals.size >= _CELLS_AT_ONCE:
                errors[list(waiting)] = self._errors(*map(np.array, zip(*waiting.values(), strict=True)))
                waiting = {}
        return errors

    @property
    def error(self) -> Floats:
        return np.asarray(self.error_path(self.n_trees)[-1])

    def block_errors(
        self, block: int, method: str = "anti", groups: Sequence[Sequence[int]] = (), seed: Any = None
    ) -> Floats:
        """Blocks x (1 + groups) x causes: each block's own error, and then that with noise in each group."""
        noising = Noising.of(self.bag.training, {"permute": "permutation"}.get(method, method), groups)
        shape = (1 + len(groups), *self.shape)
        require_room((8 * self.bag.workers.n_threads, *shape), "Ask for fewer predictors at a time.")
        at_once = max(_CELLS_AT_ONCE // int(np.prod(shape)), 1)
        blocks = range(self.n_trees // block)
        parts = [blocks[start : start + at_once] for start in blocks[::at_once]]

        def errors(part: tuple[range, np.random.SeedSequence]) -> Floats:
            generator = np.random.default_rng(part[1])
            totals, n_trees = np.zeros((len(part[0]), *shape)), np.zeros((len(part[0]), 1, shape[1]))
            for number, sums, counts in zip(part[0], totals, n_trees, strict=True):
                for tree in range(number * block, (number + 1) * block):
                    (rows, leaves), per_node = self.bag.leaves(tree), self.per_node[tree]
                    add_leaf_values(per_node, leaves, rows, sums[0])
                    counts[0, rows] += 1
                    share = self.grown.left_share(tree) if noising.method == RANDOM else None
                    nodes = self.bag.ensemble.members[tree].nodes
                    noising.add_changes(nodes, per_node, rows, leaves, generator, sums[1:], share)
                sums[1:] += sums[0]
            return self._errors(totals, n_trees)

        tasks = list(zip(parts, self.grown.model.seeds(seed).spawn(len(parts)), strict=True))
        return np.concatenate(
            list(self.bag.workers.map(errors, tasks, "Importance", unit="batch", local=True))
        )


def mean_of_known(values: Floats) -> Floats:
    """Over the first axis. A block or a subsample that has no pair to compare is NaN, and does not count."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis=0) / np.sum(~np.isnan(values), axis=0))


def importance_from(block_errors: Floats) -> Floats:
    """Groups x causes."""
    return mean_of_known(block_errors[:, 1:] - block_errors[:, :1])
