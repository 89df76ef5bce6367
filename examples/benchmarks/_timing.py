"""Timing two things in turn, and what they allocate."""

import time
import tracemalloc
from collections.abc import Callable

import numpy as np

Job = Callable[[], object]


def seconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def in_turn(jobs: list[Job], repeats: int) -> np.ndarray:
    """Give each job's median time. Jobs alternate, so that a busy spell slows them alike."""
    return np.median([[seconds(job) for job in jobs] for _ in range(repeats)], axis=0)


def peak_megabytes(job: Job) -> float:
    """Give the peak of what Python, NumPy and Numba allocate during a second run of the job."""
    job()  # Compiling would count toward the peak.
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def random_strings(
    n_rows: int, length: int, n_symbols: int, n_classes: int = 1
) -> tuple[list[str], np.ndarray]:
    """Draw strings of about this length, from a random walk whose steps depend on the class."""
    rng = np.random.default_rng(0)
    labels = rng.integers(n_classes, size=n_rows)
    steps = rng.geometric(0.3, (n_rows, length * 3 // 2))
    steps += labels[:, None] * (rng.random(steps.shape) < 0.5)
    steps[:, 0] = rng.integers(n_symbols, size=n_rows)
    letters = (0x4E00 + steps.cumsum(axis=1) % n_symbols).astype(np.uint32)
    letters[
        np.arange(steps.shape[1]) >= rng.integers(length // 2, steps.shape[1] + 1, (n_rows, 1))
    ] = 0
    return letters.view(f"U{steps.shape[1]}")[:, 0].tolist(), labels
