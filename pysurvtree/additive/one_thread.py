"""Keeping linear algebra on one thread.

The fits already fill the cores, and NumPy's and SciPy's pools of threads would spin against them and each other. That
can take ten times as long. One thread also makes the sums the same on every number of cores.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


class _Limit:
    """It holds for the whole process, so the first fit to start sets it, and the last to end lifts it."""

    def __init__(self) -> None:
        self._lock, self._n_fits, self._held = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._n_fits:
                self._held.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self._n_fits += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_fits -= 1
                if not self._n_fits:
                    self._held.close()


on_one_thread = _Limit()
