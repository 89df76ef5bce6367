"""Small flat buffers of vectors, in which inference keeps one vector of chains at a time."""

from typing import Any

import numpy as np

from ..._compute.jit import inlined
from ..._compute.simd import LANES, add_to, load, store


def buffer_of(n_vectors: int) -> np.ndarray:
    """Give zeros, aligned so that no vector straddles two cache lines."""
    raw = np.zeros((n_vectors + 1) * LANES, np.float32)
    return raw[-raw.ctypes.data % (4 * LANES) // 4 :]


@inlined
def get(buffer: np.ndarray, index: int) -> Any:
    return load(buffer, (index * LANES,))


@inlined
def put(buffer: np.ndarray, index: int, value: Any) -> None:
    store(buffer, (index * LANES,), value)


@inlined
def add(buffer: np.ndarray, index: int, value: Any) -> None:
    add_to(buffer, (index * LANES,), value)
