"""randomForestSRC's arguments, as the settings of the native forest that does the same."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pysurvtree.arrays import Flags, Floats, Integers
from pysurvtree.data import settings
from pysurvtree.data.columns import as_column, as_numbers
from pysurvtree.data.dataset import Dataset
from pysurvtree.data.formula.model import Formula, outcome_parts
from pysurvtree.data.formula.syntax import Call, Symbol, deparse, parse, symbols
from pysurvtree.data.surv import cause_number
from pysurvtree.errors import InputError, PysurvtreeWarning, listing
from pysurvtree.estimator.base import holding, settings_of
from pysurvtree.forest.estimator import CompetingRisksForest
from pysurvtree.forest.fitting import fit_forest
from pysurvtree.forest.sampling import SUBSAMPLE_SHARE
from pysurvtree.memory import require_room
from pysurvtree.r.named.conventions import as_seed, is_complete, outcome_frame, warn_of_omitted

# These say how the original stores or reports its work, or did in older versions, and cannot change a result.
HARMLESS = (
    "forest",
    "save_memory",
    "do_trace",
    "verbose",
    "terminal_qualts",
    "terminal_quants",
    "statistics",
    "tree_err",
    "ensemble",
)


def take_ignored(arguments: dict[str, Any], name: str, instead: str) -> None:
    """Scripts pass it in the belief that it has an effect, and the original ignores it in silence."""
    if arguments.pop(name, None) is not None:
        message = f"The argument {name} is ignored, as it is by randomForestSRC. Use {instead}."
        warnings.warn(message, PysurvtreeWarning, stacklevel=3)


def complete_rows(formula: Formula, data: pd.DataFrame) -> Flags:
    """What na.omit keeps."""
    complete = is_complete(outcome_frame(formula, data)) & is_complete(formula.predictors(data))
    warn_of_omitted(complete, "With na.impute, rows with missing predictors stay.")
    return complete


def _with_usable_predictors(text: str, formula: Formula, data: pd.DataFrame) -> str:
    """The original leaves out the columns of the outcome, which a pasted formula often names, and empty ones."""
    parts = [symbols(part) for part in outcome_parts(formula.outcome)[1:3] if part]
    unusable = {
        "part of the outcome": {name for names in parts if len(names) == 1 for name in names},
        "empty": set(data.columns[data.isna().all()] if len(data) else ()),
    }
    columns, removed = [one.name for one in formula.variables if isinstance(one, Symbol)], ""
    for why, names in unusable.items():
        if own := [name for name in columns if name in names]:
            message = f"These predictors were left out, because they are {why}: {listing(own)}."
            warnings.warn(message, PysurvtreeWarning, stacklevel=4)
            removed += "".join(f" - {deparse(Symbol(name))}" for name in own)
    if not removed:
        return text
    # As text, since a pasted formula is too deep to be written out again from its tree.
    match parse(text):
        case Call("~", (_, Call("|"))):
            terms, _, cluster = text.rpartition("|")
            return f"{terms}{removed} |{cluster}"
    return text + removed


def place_of_cause(causes: tuple[Any, ...], cause: Any, name: str = "cause") -> int:
    """From 0. A number counts the causes in their order, whatever their codes, and text is a label."""
    if isinstance(cause, str):
        return cause_number(causes, cause) - 1
    if np.ndim(cause) or cause not in range(1, len(causes) + 1):
        raise InputError(
            f"{name} must be from 1 to {len(causes)}, since it counts the causes {listing(causes)}."
        )
    return int(cause) - 1


def rounded(name: str, value: Any) -> int:
    return max(round(settings.number(name, value, 0)), 1)


@dataclass(frozen=True)
class Study:
    """The rows that a forest is grown on."""

    formula: Formula
    frame: pd.DataFrame
    kept: Flags  # among the user's rows
    data: Dataset

    @classmethod
    def read(cls, formula: str, data: pd.DataFrame, na_action: str = "na.omit") -> Self:
        parsed = Formula.read(formula, data)
        if (usable := _with_usable_predictors(formula, parsed, data)) != formula:
            formula, parsed = usable, Formula.read(usable, data)
        if settings.one_of("na_action", na_action, ("na.omit", "na.impute")) == "na.omit":
            kept = complete_rows(parsed, data)
        else:
            warn_of_omitted(kept := is_complete(outcome_frame(parsed, data)), "An outcome is never imputed.")
        given = Dataset.from_formula(formula, data[kept], None, as_in_r=True)
        assert given.schema.formula is not None
        return cls(given.schema.formula, data[kept], kept, given)

    def with_values(self, values: Floats) -> Self:
        return replace(self, data=replace(self.data, values=values))

    @property
    def n_units(self) -> int:
        """Of the clusters, or rows, that samples are drawn from."""
        return len(np.unique(self.data.rows.cluster))

    def case_weights(self, given: Any) -> Floats:
        """They may be those of the user's rows, or of the rows that were kept."""
        weights = as_numbers(as_column(np.atleast_1d(given), "case_wt"), "case_wt")
        weights = weights[self.kept] if len(weights) == len(self.kept) else weights
        if (
            len(weights) != len(self.data)
            or not (np.isfinite(weights) & (weights >= 0)).all()
            or not weights.any()
        ):
            raise InputError(f"case_wt needs a weight from 0 for each of the {len(self.kept):,} rows.")
        return weights


def sample_size(study: Study, samptype: str, sampsize: Any) -> int:
    settings.one_of("samptype", samptype, ("swor", "swr"))
    size = sampsize(study.n_units) if callable(sampsize) else sampsize
    if size is not None and rounded("sampsize", size) > study.n_units:
        raise InputError(
            f"sampsize is {size:,g}, but there are only {study.n_units:,} rows or clusters to draw."
        )
    return rounded(
        "sampsize", study.n_units * (1 if samptype == "swr" else SUBSAMPLE_SHARE) if size is None else size
    )


def _weighted_samples(
    study: Study, case_wt: Any, n_trees: int, size: int, samptype: str, seed: Any
) -> Integers:
    """Trees x rows of in-bag counts."""
    of_rows, (_, first, unit) = study.case_weights(case_wt), np.unique(study.data.rows.cluster, True, True)
    weights = of_rows[first]
    if (weights[unit] != of_rows).any():
        raise InputError("Whole clusters are drawn, so case_wt must be the same for all rows of a cluster.")
    if samptype == "swor" and size > np.count_nonzero(weights):
        raise InputError(
            f"Only {np.count_nonzero(weights):,} have a positive case_wt, so sampsize cannot be {size:,}."
        )
    require_room((4, n_trees, len(unit)), "Grow fewer trees.")
    generator, chances = np.random.default_rng(as_seed(seed)), weights / weights.sum()
    samples = (generator.choice(len(weights), size, samptype == "swr", chances) for _ in range(n_trees))
    return np.array([np.bincount(sample, minlength=len(weights))[unit] for sample in samples])


def grow(
    study: Study,
    ntree: int = 500,
    mtry: float | None = None,
    nodesize: float | None = None,
    nodedepth: int | None = None,
    splitrule: str | None = None,
    nsplit: int | None = None,
    bootstrap: str = "by.root",
    samptype: str = "swor",
    samp: Any = None,
    sampsize: Any = None,
    case_wt: Any = None,
    xvar_wt: Any = None,
    cause: Any = None,
    seed: int | None = None,
    n_jobs: int = -1,
) -> CompetingRisksForest:
    rule = settings.one_of("splitrule", splitrule or "logrankCR", ("logrank", "logrankCR", "random"))
    causes, n_trees = study.data.rows.y.causes, settings.whole_number("ntree", ntree, 1)
    if (settings.one_of("bootstrap", bootstrap, ("by.root", "none", "by.user")) == "by.user") != (
        samp is not None
    ):
        raise InputError("samp goes with bootstrap='by.user'.")
    inbag = None if samp is None else np.atleast_2d(np.transpose(samp))
    sampling: dict[str, Any] = {}
    if bootstrap != "by.root":
        for name, is_given in (
            ("sampsize", sampsize is not None),
            ("samptype", samptype != "swor"),
            ("case_wt", case_wt is not None),
        ):
            settings.refuse_unused(name, is_given, False, f"with bootstrap={bootstrap!r}")
        if inbag is not None and inbag.shape != (n_trees, len(study.data)):
            raise InputError(
                f"samp needs {len(study.data):,} rows, and a column for each of the {n_trees:,} trees."
            )
        sampling = {"max_samples": 1.0} if bootstrap == "none" else {}
    elif case_wt is not None:
        inbag = _weighted_samples(
            study, case_wt, n_trees, sample_size(study, samptype, sampsize), samptype, seed
        )
    else:
        sampling = {"bootstrap": samptype == "swr", "max_samples": sample_size(study, samptype, sampsize)}
    own: dict[str, Any] = {
        "max_features": "sqrt" if mtry is None else min(rounded("mtry", mtry), len(study.formula.variables)),
        "n_cuts": 10 if nsplit is None else nsplit or None,
    }
    # With one predictor and one cut to try, the statistic has nothing to choose.
    own |= {"max_features": 1, "n_cuts": 1} if rule == "random" else {}
    forest = CompetingRisksForest(
        n_trees,
        criterion="modified_gray" if rule == "logrankCR" else "logrank",
        combine="sum",
        cause_weights=cause
        if cause is None or np.ndim(cause)
        else {causes[place_of_cause(causes, cause)]: 1},
        feature_weights=None if xvar_wt is None else np.atleast_1d(xvar_wt).tolist(),
        min_samples_split=2 * rounded("nodesize", 15 if nodesize is None else nodesize),
        count_repeats=True,
        distinct_cuts=True,
        min_samples_leaf=1,
        max_depth=None if nodedepth is None or nodedepth == -1 else nodedepth,
        n_jobs=n_jobs,
        random_state=as_seed(seed),
        **own | sampling,
    )
    return holding(forest, *fit_forest(settings_of(forest), study.data, inbag, None))


GROWING = tuple(name for name in grow.__annotations__ if name not in ("study", "return"))


def take_growing(arguments: dict[str, Any], *but: str) -> dict[str, Any]:
    """Move the arguments of `grow` out of a function's further ones."""
    return {name: arguments.pop(name) for name in GROWING if name in arguments and name not in but}
