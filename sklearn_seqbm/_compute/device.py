"""The ``device`` and ``n_jobs`` parameters, turned into an array module, kernels and threads."""

import importlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from joblib import effective_n_jobs

from .threads import Threads, open_threads

Array: TypeAlias = Any
"""A NumPy array on the CPU, or a CuPy array on a GPU."""

_CACHE_LINE = 64


@contextmanager
def _explained_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:  # CuPy's OutOfMemoryError is one.
        raise MemoryError(
            "The device ran out of memory. Lower batch_size or n_hidden, or pass the data to "
            "partial_fit in chunks."
        ) from error


@dataclass(frozen=True)
class Device:
    """A place to compute. ``xp`` is NumPy or CuPy."""

    name: str
    xp: Any
    n_threads: int = 1

    @property
    def is_gpu(self) -> bool:
        return self.name == "cuda"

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


def _open_gpu() -> Device:
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        raise RuntimeError(
            "device='cuda' needs CuPy. Install this package's cuda12 or cuda13 extra "
            "(pip install 'cupy-cuda12x[ctk]' or 'cupy-cuda13x[ctk]'), or set device='cpu'."
        ) from error
    try:
        if cupy.cuda.runtime.getDeviceCount() == 0:
            raise RuntimeError("no device")
    except RuntimeError as error:
        raise RuntimeError(
            f"device='cuda' found CuPy but no working GPU ({error}). Install an NVIDIA driver "
            "that matches CuPy's CUDA version, or set device='cpu'."
        ) from error
    return Device("cuda", cupy)


def open_device(name: str, n_jobs: int | None) -> Device:
    """Resolve ``"cpu"``, ``"cuda"`` or ``"auto"``. Only ``"auto"`` falls back to the CPU."""
    if name not in ("cpu", "cuda", "auto"):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'auto'; got {name!r}.")
    if name != "cpu":
        try:
            return _open_gpu()
        except RuntimeError:
            if name == "cuda":
                raise
    return Device("cpu", np, effective_n_jobs(n_jobs))
