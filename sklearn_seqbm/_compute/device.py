"""The ``device`` and ``n_jobs`` parameters, turned into an array module, kernels and threads."""

import importlib
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from joblib import effective_n_jobs

from .probe import working_cupy
from .threads import Threads, open_threads

Array: TypeAlias = Any
"""A NumPy array on the CPU, or a CuPy array on a GPU."""

WORK_WORTH_A_GPU = 2e10
"""Multiply-adds: about a second of one core, which is allowed for starting CUDA."""

_CACHE_LINE = 64
_MAX_CHUNK_FLOATS = 2**28


@contextmanager
def _explained_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        if type(error).__name__ != "OutOfMemoryError":  # CuPy's. Any other is about the host.
            raise
        raise MemoryError(
            f"The GPU ran out of memory ({error}). Free what other programs hold on it, use fewer "
            "hidden units, or set device='cpu'. In training, it also helps to lower batch_size, or "
            "to pass the data to partial_fit in chunks."
        ) from error


@dataclass(frozen=True)
class Device:
    """A place to compute. ``xp`` is NumPy or CuPy."""

    name: str
    xp: Any
    n_jobs: int = 1

    @property
    def is_gpu(self) -> bool:
        return self.name == "cuda"

    @property
    def n_threads(self) -> int:
        """The threads that may work on this device. CuPy's choice of GPU holds for one thread."""
        return 1 if self.is_gpu else self.n_jobs

    @property
    def host(self) -> "Device":
        """The CPU, with all the threads, for work that stays there on every device."""
        return Device("cpu", np, self.n_jobs)

    def chunk_floats(self, on_cpu: int) -> int:
        """Give how many float32 a chunk of work may hold; on a GPU, half of its free memory."""
        if not self.is_gpu:
            return on_cpu
        pool = self.xp.get_default_memory_pool()
        free = self.xp.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
        if pool.get_limit():
            free = min(free, pool.get_limit() - pool.used_bytes())
        return min(free // 2 // np.dtype(np.float32).itemsize, _MAX_CHUNK_FLOATS)

    def kernels(self, package: str | None) -> Any:
        """Give a package's ``cpu_kernels`` or ``cuda_kernels``, which have the same functions."""
        return importlib.import_module(f"{package}.{self.name}_kernels")

    def put(self, array: np.ndarray) -> Array:
        with _explained_memory():
            return self.xp.asarray(np.ascontiguousarray(array))

    def get(self, array: Array) -> np.ndarray:
        """Bring an array to the host. On a GPU this waits for all queued work."""
        return self.xp.asnumpy(array) if self.is_gpu else array

    def empty(self, *shape: int) -> Array:
        """Allocate float32, aligned so that no vector straddles two cache lines."""
        if self.is_gpu:
            with _explained_memory():
                return self.xp.empty(shape, dtype=np.float32)
        size = math.prod(shape)
        raw = np.empty(size + _CACHE_LINE // 4, dtype=np.float32)
        start = -raw.ctypes.data % _CACHE_LINE // 4
        return raw[start : start + size].reshape(shape)

    def zeros(self, *shape: int) -> Array:
        array = self.empty(*shape)
        array.fill(0)
        return array

    def floats(self, array: np.ndarray) -> Array:
        """Copy a host array to aligned float32 on the device."""
        copy = self.empty(*array.shape)
        copy[...] = self.put(array.astype(np.float32, copy=False))
        return copy

    @contextmanager
    def working(self) -> Iterator[Threads]:
        """Yield this device's threads, and explain a lack of memory."""
        with _explained_memory(), open_threads(self.n_threads) as run:
            yield run


def open_device(name: str, n_jobs: int | None, work: float = 0.0) -> Device:
    """Resolve ``"cpu"``, ``"cuda"`` or ``"auto"``, for a call of about ``work`` multiply-adds.

    Only ``"auto"`` falls back to the CPU: where the work is small, or no GPU works.
    """
    if name not in ("cpu", "cuda", "auto"):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'auto'; got {name!r}.")
    n_jobs = effective_n_jobs(n_jobs)
    if name == "cuda":
        return Device("cuda", working_cupy(), n_jobs)
    if name == "auto" and work >= WORK_WORTH_A_GPU * n_jobs:
        with suppress(RuntimeError):
            return Device("cuda", working_cupy(), n_jobs)
    return Device("cpu", np, n_jobs)
