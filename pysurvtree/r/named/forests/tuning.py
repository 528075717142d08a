"""randomForestSRC's `tune` and `tune.nodesize`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pysurvtree.data import settings
from pysurvtree.errors import InputError
from pysurvtree.forest.sampling import SUBSAMPLE_SHARE
from pysurvtree.r.named.conventions import Result, refuse_others
from pysurvtree.r.named.forests.fits import rfsrc
from pysurvtree.r.named.forests.growing import (
    GROWING,
    HARMLESS,
    Study,
    grow,
    rounded,
    sample_size,
    take_growing,
)
from pysurvtree.r.named.forests.scoring import Grown, Scorer, mean_of_known

_N_TIMES, _LEAST_SAMPLE = 50, 150
# randomForestSRC has used both spellings.
_OTHER_SPELLINGS = {
    "mtryStart": "mtry_start",
    "nodesizeTry": "nodesize_try",
    "ntreeTry": "ntree_try",
    "stepFactor": "step_factor",
    "maxIter": "max_iter",
    "doBest": "do_best",
}
_STEPS = {"step_factor": 1.25, "improve": 1e-3, "strikeout": 3, "max_iter": 25}
ARGUMENTS = tuple(_OTHER_SPELLINGS.values())


class _Trials:
    """Takes its own arguments out of `others`, and refuses any that are left."""

    def __init__(
        self, name: str, formula: str, data: pd.DataFrame, others: dict[str, Any], largest: int, power: float
    ) -> None:
        self.reading = {"na_action": others.pop("na_action", "na.omit")}
        self.scoring = {"ntime": others.pop("ntime", _N_TIMES), "use_uno": others.pop("use_uno", True)}
        self.study, self.n_trees = Study.read(formula, data, **self.reading), others.pop("ntree_try", 100)
        sizes = np.atleast_1d(others.pop("nodesize_try", [*range(1, 10), *range(10, largest + 1, 5)]))
        defaults: dict[str, Any] = {
            "nsplit": 1,
            "sampsize": lambda n: min(SUBSAMPLE_SHARE * n, max(_LEAST_SAMPLE, n**power)),
            "seed": int(np.random.default_rng().integers(2**31)),
        }
        self.growing = defaults | take_growing(others, "ntree", "nodesize", *["mtry"] * (name == "tune"))
        refuse_others(
            name,
            others,
            [*ARGUMENTS, *(name for name in GROWING if name not in others)],
            ("trace", *HARMLESS),
            method="grid",
        )
        size = sample_size(self.study, self.growing.get("samptype", "swor"), self.growing["sampsize"])
        n_rows = size * len(self.study.data) / self.study.n_units
        self.sizes = [
            rounded("nodesize_try", one) for one in sizes if one == sizes.min() or 2 * one <= n_rows
        ]
        self.errors: dict[tuple[int, ...], float] = {}

    def error(self, nodesize: int, *mtry: int) -> float:
        if (nodesize, *mtry) not in self.errors:
            tried: dict[str, Any] = dict(zip(("nodesize", "mtry"), (nodesize, *mtry), strict=False))
            forest = grow(self.study, self.n_trees, **self.growing | tried)
            self.errors[nodesize, *mtry] = float(
                mean_of_known(Scorer(Grown.new(forest, **self.scoring)).error)
            )
        return self.errors[nodesize, *mtry]

    def table(self, columns: Sequence[str]) -> pd.DataFrame:
        table = pd.DataFrame(
            [(*key, error) for key, error in sorted(self.errors.items())], columns=[*columns, "err"]
        )
        if table["err"].isna().all():
            raise InputError("No trial forest has an out-of-bag error. Lower sampsize.")
        return table


def _respelt(others: dict[str, Any]) -> dict[str, Any]:
    return {_OTHER_SPELLINGS.get(name, name): value for name, value in others.items()}


def _step_out(trials: _Trials, size: int, start: int, steps: dict[str, float]) -> None:
    n_features, factor = len(trials.study.formula.variables), steps["step_factor"]
    for direction in (-1, 1):
        mtry, best, strikes = start, trials.error(size, start), 0
        for _ in range(int(steps["max_iter"])):
            moved = (
                max(mtry + 1, math.floor(mtry * factor))
                if direction > 0
                else min(mtry - 1, math.ceil(mtry / factor))
            )
            if (moved := min(max(moved, 1), n_features)) == mtry or strikes >= steps["strikeout"]:
                break
            mtry, error = moved, trials.error(size, moved)
            best, strikes = (error, 0) if error < best * (1 - steps["improve"]) else (best, strikes + 1)


def tune(formula: str, data: pd.DataFrame, **others: Any) -> Result:
    """Choose a forest's `nodesize` and `mtry` by its out-of-bag error, with the arguments of `randomForestSRC::tune`.

    For each node size, the search starts at `mtry_start` and steps down and then up. It gives up a direction after
    `strikeout` steps that fail to improve on the best error so far.

    To be quick, the forests by default try one cut point per predictor, and sample only min(0.632 n,
    max(150, n^0.75)) of the n rows. Node sizes above half of the sample are skipped, except for the smallest.

    Parameters
    ----------
    formula : str
        A formula such as `"Surv(time, status) ~ ."`. If it has `cluster(id)`, whole clusters are sampled.
    data : pandas.DataFrame
        The columns that the formula names.
    **others : dict, optional
        These arguments set the search, and are shown with their defaults. The spellings `mtryStart`,
        `nodesizeTry`, `ntreeTry` and `doBest` are accepted too.

        - `mtry_start`: the first value of `mtry`, by default half the number of columns, rounded.
        - `nodesize_try`: the node sizes to try, by default 1 to 9, and then 10 to 100 in steps of 5.
        - `ntree_try=100`: the number of trees in a trial forest.
        - `step_factor=1.25`: the factor by which `mtry` moves, by at least 1.
        - `improve=0.001`: the share by which a step must lower the error.
        - `strikeout=3` and `max_iter=25`: the most steps that fail, and the most in all, in one direction.
        - `do_best=True`: whether to grow a forest of 500 trees with the best pair.

        The other arguments of `rfsrc` that set a forest's growth apply to all the forests, which share one seed.
        `method="grid"` is accepted only at that value, and `trace` is ignored.

    Returns
    -------
    Result
        A list with these fields:

        - `results`, a data frame with a row for each trial forest, and the columns `nodesize`, `mtry` and
          `err`. The error is the out-of-bag `err.rate`, averaged over the causes.
        - `optimal`, a series with the `nodesize` and `mtry` that have the lowest error.
        - `rf`, the result of `rfsrc` with that pair, or None if `do_best` is false.

    Examples
    --------
    >>> import pysurvtree as pst
    >>> pbc = pst.datasets.load("pbc")
    >>> formula = "Surv(time, status) ~ age + bili + albumin"
    >>> found = pst.r.tune(formula, pbc, nodesize_try=[5, 15], ntree_try=20, do_best=False, seed=1)
    >>> list(found.results.columns), found.optimal.index.tolist()
    (['nodesize', 'mtry', 'err'], ['nodesize', 'mtry'])
    """
    others = _respelt(others)
    steps = {
        name: settings.number(name, others.pop(name, value), int(name == "step_factor"))
        for name, value in _STEPS.items()
    }
    start, do_best = (
        rounded("mtry_start", others.pop("mtry_start", data.shape[1] / 2)),
        others.pop("do_best", True),
    )
    trials = _Trials("tune", formula, data, others, 100, 3 / 4)
    for size in trials.sizes:
        _step_out(trials, size, min(start, len(trials.study.formula.variables)), steps)
    results = trials.table(("nodesize", "mtry"))
    optimal = results.iloc[int(results["err"].argmin()), :2].astype(int).rename(None)
    chosen: dict[str, Any] = {name: int(optimal[name]) for name in ("nodesize", "mtry")}
    best = (
        rfsrc(formula, data, **chosen | trials.growing | trials.reading | trials.scoring) if do_best else None
    )
    return Result({"results": results, "optimal": optimal, "rf": best})


def tune_nodesize(formula: str, data: pd.DataFrame, **others: Any) -> Result:
    trials = _Trials("tune_nodesize", formula, data, _respelt(others), 150, 4 / 5)
    for size in trials.sizes:
        trials.error(size)
    table = trials.table(("nodesize",))
    return Result({"nsize.opt": int(table["nodesize"].iloc[int(table["err"].argmin())]), "err": table})
