"""Finding out whether a GPU works, before a fit depends on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from .cuda import WARP, cupy_module, multiply, program

MIN_CAPABILITY = 60
"""Compute capability 6.0, the first with atomic addition of doubles."""

_MIN_CAPABILITY_OF_CUDA_13 = 75
_INSTALL = (
    "Install this package's cuda12 or cuda13 extra "
    "(pip install 'cupy-cuda12x[ctk]' or 'cupy-cuda13x[ctk]')"
)


@contextmanager
def _failing_as(problem: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise RuntimeError(
            f"device='cuda' found the GPU's memory full ({error}). Free it, or set device='cpu'."
        ) from error
    except Exception as error:  # CuPy's errors for missing libraries have no common class.
        raise RuntimeError(
            f"device='cuda' {problem} ({error}). {remedy}, or set device='cpu'."
        ) from error


@cache
def _probe(cupy: Any, gpu: int) -> None:
    """Make one product and one launch. Only success is remembered."""
    capability = int(cupy.cuda.Device(gpu).compute_capability)
    if capability < MIN_CAPABILITY:
        raise RuntimeError(
            f"device='cuda' needs a GPU of compute capability {MIN_CAPABILITY / 10} or more, and "
            f"this one has {capability / 10}. Set device='cpu'."
        )
    remedy = _INSTALL
    if capability < _MIN_CAPABILITY_OF_CUDA_13:
        remedy += "; only cuda12 supports this GPU"
    with _failing_as("could not multiply matrices with cuBLAS", remedy):
        ones = cupy.asarray(np.ones((WARP, WARP), np.float32))
        product = cupy.empty((WARP, WARP), dtype=np.float32)
        multiply(ones, ones, product)
    with _failing_as("could not compile and run a kernel with NVRTC", remedy):
        total = cupy.zeros(1, dtype=np.float64)
        program(__package__, "probe.cu").add_up.in_blocks(1, WARP, product, total)
        if cupy.asnumpy(total)[0] != WARP * WARP:
            raise ArithmeticError("it gave a wrong sum")


def working_cupy() -> Any:
    """Give CuPy, once its current GPU has been seen to work. Otherwise raise ``RuntimeError``."""
    with _failing_as("needs CuPy", _INSTALL):
        cupy = cupy_module()
    driver = "Install an NVIDIA driver that matches CuPy's CUDA version"
    with _failing_as("found CuPy but no working GPU", driver):
        gpu = cupy.cuda.runtime.getDevice()
    _probe(cupy, gpu)
    return cupy
