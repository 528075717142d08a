"""Running a study's replicates, and stating their results with Monte Carlo errors."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click
import joblib
import numpy as np

import pysurvtree as pst
from pysurvtree.cli.cluster import scheduler_option

Result = TypeVar("Result")
QUICK_RUNS = 2


def study_options(command: Callable[..., None]) -> Callable[..., None]:
    seed = click.option("--seed", default=2026, show_default=True)
    quick = click.option(
        "--quick", is_flag=True, help="Only show that the study runs. Its figures mean nothing."
    )
    jobs = click.option("--jobs", default=-1, help="Processes; all cores by default.")
    return seed(quick(jobs(scheduler_option(command))))


def _one(task: Callable[[np.random.Generator], Result], seed: int, run: int) -> Result:
    with warnings.catch_warnings(action="ignore", category=pst.PysurvtreeWarning):
        return task(np.random.default_rng([seed, run]))


def replicate(task: Callable[[np.random.Generator], Result], runs: int, seed: int, jobs: int) -> list[Result]:
    """Run k of any task gets the same generator, so that methods meet the same data."""
    return list(joblib.Parallel(jobs)(joblib.delayed(_one)(task, seed, run) for run in range(runs)))


def percent(values: Sequence[Any] | np.ndarray, digits: int = 1) -> str:
    """The mean in percent, with its standard error. Runs without a value are counted."""
    given = np.asarray(values, dtype=float)
    known = 100 * given[~np.isnan(given)]
    if len(known) < 2:
        return "n/a"
    text = f"{known.mean():.{digits}f} ± {known.std(ddof=1) / len(known) ** 0.5:.{digits}f}"
    return text if len(known) == len(given) else f"{text} ({len(known)} replicates)"
