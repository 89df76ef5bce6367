"""The decorators that compile CPU kernels with Numba, and keep them on disk."""

import gc
import hashlib
import logging
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

_PACKAGE = __name__.partition(".")[0]

# "nnan" and "ninf" are left out, so that a diverging fit still shows as NaN or infinity.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "nsz", "arcp"}}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function that releases the GIL, when it is first called."""
    try:
        dispatcher: Any = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
        # Numba's cache goes stale only with the kernel's own file, and so would miss a change to
        # a helper or a constant. Widening that is the one use of a private part of Numba.
        index = dispatcher._cache._cache_file
        index._source_stamp = (index._source_stamp, _digest_of_sources())
    except (AttributeError, RuntimeError):  # That part has moved, or no folder is writable.
        return numba.njit(nogil=True, **_OPTIONS)(function)
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    """Let kernels call a helper, which is merged into them. Python calls it uncompiled."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


@cache
def _digest_of_sources() -> str:
    paths = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()


@cache
def _announce() -> None:
    """Say, once in a process, why a call is slow."""
    # Python shows a warning even where logging is not set up, which suits a person who is waiting.
    is_watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
    logging.getLogger(_PACKAGE).log(
        logging.WARNING if is_watched else logging.INFO,
        "%s is compiling for this CPU, which takes some seconds. Later runs reuse the result.",
        _PACKAGE,
    )


class _Listener(event.Listener):
    """Hears of each function that Numba compiles, having not found it on disk."""

    _paused_for: Any = None

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if not str(dispatcher.py_func.__module__).startswith(f"{_PACKAGE}."):
            return
        _announce()
        # Compiling makes millions of small objects, which set off sweeps of the whole heap.
        if gc.isenabled():
            gc.disable()
            self._paused_for = dispatcher

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] is self._paused_for:
            self._paused_for = None
            gc.enable()


event.register("numba:compile", _Listener())
