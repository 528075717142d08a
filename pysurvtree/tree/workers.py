"""Running many independent tasks, with a progress bar and a prompt end on Ctrl-C."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Any, TypeVar

import joblib
from tqdm import tqdm

from pysurvtree.arrays import Flags
from pysurvtree.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUIET_SECONDS = 1.0


@dataclass(frozen=True)
class Workers:
    """`progress` is True or False, or None for a bar on a terminal only."""

    n_jobs: Any
    progress: bool | None

    def __post_init__(self) -> None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InputError(f"n_jobs must be a number of workers, or -1 for all cores, not {self.n_jobs!r}.")
        if self.progress not in (None, True, False):
            raise InputError(f"progress must be True, False or None, not {self.progress!r}.")

    def map(
        self,
        task: Callable[[Item], Result],
        items: Sequence[Item],
        title: str,
        halt: Flags,
        unit: str = "tree",
        batch: int = 1,
    ) -> Iterator[Result]:
        """The results in the order of the items, which workers take `batch` at a time.

        On an interruption, `halt` tells running kernels to stop.
        """
        hidden = None if self.progress is None else not self.progress
        delay = 0 if self.progress else _QUIET_SECONDS
        batches = [items[start : start + batch] for start in range(0, len(items), batch)]
        results = chain.from_iterable(self._results(partial(_run_batch, task), batches))
        try:
            yield from tqdm(results, title, len(items), leave=False, unit=unit, disable=hidden, delay=delay)
        except (KeyboardInterrupt, Exception):
            halt[0] = True
            raise

    def _results(self, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        with joblib.parallel_config(prefer="threads"):
            n_workers = joblib.effective_n_jobs(self.n_jobs)
            parallel = joblib.Parallel(self.n_jobs, return_as="generator")
        if n_workers > 1 and len(items) > 1:
            yield from parallel(joblib.delayed(task)(item) for item in items)
            return
        # Python sees Ctrl-C only between kernels, so even one worker must not be the main thread.
        thread = ThreadPoolExecutor(1)
        try:
            for item in items:
                yield thread.submit(task, item).result()
        finally:
            thread.shutdown(wait=False)


def _run_batch(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [task(item) for item in items]
