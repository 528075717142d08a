"""Threads for work that Ctrl-C cannot reach: Python sees it only in the main thread, and not inside compiled code."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")


class DaemonPool(Executor):
    """Unlike a `ThreadPoolExecutor`, it does not hold up the end of an interrupted program until its work is done."""

    def __init__(self, n_threads: int) -> None:
        self._n_threads, self._n_started, self._is_closed = n_threads, 0, False
        self._jobs: SimpleQueue[Any] = SimpleQueue()

    def submit(self, function: Callable[..., Result], /, *arguments: Any, **options: Any) -> Future[Result]:
        future: Future[Result] = Future()
        self._jobs.put((future, function, arguments, options))
        if self._n_started < self._n_threads:
            self._n_started += 1
            threading.Thread(target=self._work, daemon=True).start()
        return future

    def shutdown(self, wait: bool = False, *, cancel_futures: bool = True) -> None:
        """Never waits, and always drops the jobs that have not started."""
        self._is_closed = True
        for _ in range(self._n_started):
            self._jobs.put(None)

    def _work(self) -> None:
        while (job := self._jobs.get()) and not self._is_closed:
            future, function, arguments, options = job
            try:
                future.set_result(function(*arguments, **options))
            except BaseException as error:
                future.set_exception(error)


def interruptibly(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function so that Ctrl-C ends the wait for it."""
    if threading.current_thread() is not threading.main_thread():
        return function(*arguments)
    with DaemonPool(1) as pool:
        return pool.submit(function, *arguments).result()
