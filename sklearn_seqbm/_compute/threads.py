"""Running serial kernels on Python threads, with BLAS kept to one thread each."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  Loads the BLAS that Numba calls, before the controller looks.
from threadpoolctl import ThreadpoolController

Job = Callable[[], Any]

_controller = cache(ThreadpoolController)


class _SerialBlas:
    """The limit is global to the process, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users: list[int] = []
        self._limit = ExitStack()
        if hasattr(os, "register_at_fork"):
            # Holding the lock across a fork keeps the child from inheriting a half-made change.
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._forget_other_threads,
            )

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_controller().limit(limits=1, user_api="blas"))
            self._users.append(threading.get_ident())

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users.remove(threading.get_ident())
            if not self._users:
                self._limit.close()

    def _forget_other_threads(self) -> None:
        """Only the thread that forked lives on in the child, so no other will ever leave."""
        self._lock.release()
        self._users = [user for user in self._users if user == threading.get_ident()]
        if not self._users:
            self._limit.close()


serial_blas = _SerialBlas()


class Threads:
    """The calling thread and its helpers. The caller does the work that no helper is free for."""

    def __init__(self, pool: ThreadPoolExecutor, n_helpers: int) -> None:
        self._pool, self._n_helpers = pool, n_helpers

    def __call__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Map a function over the items, sharing them out."""
        if not self._n_helpers or len(items) == 1:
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

        helpers = [self._pool.submit(work) for _ in range(min(self._n_helpers, len(items) - 1))]
        try:
            work()
        finally:
            waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return results

    def begin(self, jobs: Sequence[Job]) -> Callable[[], list[Any]]:
        """Hand jobs to the helpers, and give a function that finishes them and gives their results.

        That function may be called again, even after an interrupt or once the threads have ended.
        """
        if not self._n_helpers:
            return [job() for job in jobs].copy
        begun = [(cache(job), self._pool.submit(job)) for job in jobs]

        def finish() -> list[Any]:
            for job, future in begun:
                if future.cancel():
                    job()
            return [job() if future.cancelled() else future.result() for job, future in begun]

        return finish


@contextmanager
def open_threads(n_threads: int) -> Iterator[Threads]:
    """Yield ``n_threads``, the caller's included."""
    pool = ThreadPoolExecutor(max(n_threads - 1, 1))
    with serial_blas:
        try:
            yield Threads(pool, n_threads - 1)
        finally:
            pool.shutdown(cancel_futures=True)
