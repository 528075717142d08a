"""Running many independent tasks, with a progress bar and a prompt end on Ctrl-C."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from numbers import Integral
from typing import Any, TypeVar

import cloudpickle
import joblib
from tqdm import tqdm

from pysurvtree.arrays import Flags
from pysurvtree.errors import InputError
from pysurvtree.threads import DaemonPool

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

    @property
    def n_threads(self) -> int:
        """Of this machine, whatever backend the user has chosen."""
        return int(joblib.parallel.ThreadingBackend().effective_n_jobs(self.n_jobs or 1))

    def map(
        self,
        task: Callable[[Item], Result],
        items: Sequence[Item],
        title: str,
        halt: Flags | None = None,
        unit: str = "tree",
        batch: int = 1,
        local: bool = False,
    ) -> Iterator[Result]:
        """The results in the order of the items, which workers take `batch` at a time.

        Workers are threads, or those of the user's joblib backend unless the task is `local`.
        On an interruption, `halt` tells running kernels to stop.
        """
        hidden = None if self.progress is None else not self.progress
        delay = 0 if self.progress else _QUIET_SECONDS
        batches = [items[start : start + batch] for start in range(0, len(items), batch)]
        results = chain.from_iterable(self._results(task, batches, local))
        try:
            yield from tqdm(results, title, len(items), leave=False, unit=unit, disable=hidden, delay=delay)
        except (KeyboardInterrupt, Exception):
            if halt is not None:
                halt[0] = True
            raise

    def _results(self, task: Any, batches: list[Sequence[Item]], local: bool) -> Iterator[list[Any]]:
        backend = joblib.parallel.get_active_backend(prefer="threads")[0]
        if len(batches) < 2 or self.n_jobs == 1:
            return _on_threads(1, task, batches)
        if local or getattr(backend, "uses_threads", False):
            return _on_threads(self.n_threads, task, batches)
        parcel: Any = _Parcel(cloudpickle.dumps(task))
        if client := getattr(backend, "client", None):
            parcel = _held_by_cluster(client, parcel)
        # Dask drops a worker's copy of the data whenever no task is waiting for it.
        parallel = joblib.Parallel(
            self.n_jobs,
            return_as="generator" if backend.supports_return_generator else "list",
            pre_dispatch="all",
        )
        results: Iterator[list[Any]] = parallel(
            joblib.delayed(_run_batch)(parcel, batch) for batch in batches
        )
        return iter(results)


def _on_threads(
    n_threads: int, task: Callable[[Item], Result], batches: list[Sequence[Item]]
) -> Iterator[list[Result]]:
    """Python sees Ctrl-C only between kernels, so even one worker must not be the main thread."""
    pool = DaemonPool(n_threads)
    # Results wait in memory until they are taken, so only a few batches run ahead.
    ahead, running = 2 * n_threads, []
    try:
        for batch in batches:
            running.append(pool.submit(_run_batch, task, batch))
            if len(running) > ahead:
                yield running.pop(0).result()
        while running:
            yield running.pop(0).result()
    finally:
        pool.shutdown()


def _run_batch(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [task(item) for item in items]


@dataclass
class _Parcel:
    """A task with its data, as bytes. A backend would make its arrays read-only, and so recompile the kernels."""

    content: bytes

    @cached_property
    def _task(self) -> Any:
        return pickle.loads(self.content)

    def __call__(self, item: Any) -> Any:
        return self._task(item)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.content,)


def _held_by_cluster(client: Any, parcel: _Parcel) -> Any:
    """A Dask future, which each worker fetches once. Unlike scattered data, it outlives the workers that hold it."""
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        return client.submit(_Parcel, parcel.content, pure=False)
