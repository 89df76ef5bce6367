"""Running serial kernels on Python threads, with BLAS kept to one thread each."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  Loads the BLAS that Numba calls, before the controller looks.
from threadpoolctl import ThreadpoolController

Map = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

_controller = cache(ThreadpoolController)


class _SerialBlas:
    """The limit is global to the process, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_controller().limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


serial_blas = _SerialBlas()


@contextmanager
def thread_map(n_threads: int) -> Iterator[Map]:
    """Yield a ``map`` that shares its items among ``n_threads``, the caller's included."""
    with serial_blas, ThreadPoolExecutor(max(n_threads - 1, 1)) as pool:

        def run(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
            if n_threads == 1 or len(items) == 1:
                return [function(item) for item in items]
            results: list[Any] = [None] * len(items)
            waiting = list(reversed(range(len(items))))

            def work() -> None:
                while True:
                    try:
                        index = waiting.pop()
                    except IndexError:
                        return
                    results[index] = function(items[index])

            helpers = [pool.submit(work) for _ in range(min(n_threads, len(items)) - 1)]
            try:
                work()
            finally:
                waiting.clear()
            for helper in helpers:
                helper.result()
            return results

        yield run
