"""Compilation of CPU kernels."""

from collections.abc import Callable
from typing import Any

import numba

# "nnan" and "ninf" are left out, so that a diverging fit still shows as NaN or infinity.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "nsz", "arcp"},
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial kernel that releases the GIL, cached on disk where that is possible."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba found no writable folder for its cache.
        return numba.njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper that LLVM merges into the kernels that call it."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)
