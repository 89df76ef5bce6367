"""A stand-in for CuPy that runs the real kernel sources on the host, and refuses what CuPy refuses.

Device arrays do not convert to NumPy implicitly, and do not mix with NumPy arrays. Reductions give
0-d device arrays. Fresh memory is full of NaN. Only the functions listed here exist.

``counts`` holds the number of:

- ``launches`` of our own kernels;
- ``operations``: every other call that gives the device work, or allocates. Views are free;
- ``uploads`` and ``downloads``;
- ``synchronisations``: the times that the host would wait for the device.

``threads`` holds the most threads that each kernel was launched with.
"""

import operator
import threading
import weakref
from collections import Counter
from types import SimpleNamespace

import numpy as np

from . import host_kernels

counts = Counter()
threads = Counter()
card = {"devices": 1, "bytes": 80 * 2**30, "capability": "90", "broken": None, "idle": False}
"""What the card is like. ``broken`` may name a library that fails to load: nvrtc or cublas.

An ``idle`` card counts launches and products without running them, and its fresh memory is zero.
"""
callers = set()
"""The host threads that have given the device work."""
observers = []
"""Functions that see each launch before it runs."""
_memory = Counter()


class OutOfMemoryError(MemoryError):
    pass


class CUDARuntimeError(RuntimeError):
    pass


def _load(library):
    if card["broken"] == library:
        raise ImportError(f"lib{library}.so.12: cannot open shared object file")


def _allocated(host):
    """Charge a new array to the card's memory, until it and its views are gone."""
    if _memory["used"] + host.nbytes > card["bytes"]:
        raise OutOfMemoryError(f"Out of memory allocating {host.nbytes:,} bytes")
    _memory["used"] += host.nbytes
    weakref.finalize(host, _memory.subtract, {"used": host.nbytes})
    return ndarray(host)


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrap, value))
    if isinstance(value, slice) and any(isinstance(v, ndarray) for v in (value.start, value.stop)):
        raise TypeError("A device array in a slice makes the host wait.")
    return value._host if isinstance(value, ndarray) else value


def _operation(function):
    """Lift a NumPy function that works on its arguments."""

    def call(*args, **options):
        counts["operations"] += 1
        callers.add(threading.get_ident())
        args = _unwrap(args)
        options = {key: _unwrap(value) for key, value in options.items()}
        result = function(*args, **options)
        if not isinstance(result, np.ndarray | np.generic):
            return result
        if any(result is given for given in (*args, *options.values())):
            return ndarray(result)
        return _allocated(np.asarray(result))

    return call


def _view(function):
    """Lift a NumPy function that is free unless it has to copy."""

    def call(array, *args):
        result = function(array._host, *_unwrap(args))
        if isinstance(result, np.generic):
            return ndarray(np.asarray(result))
        if result.size and not np.may_share_memory(result, array._host):
            counts["operations"] += 1
            return _allocated(result)
        return ndarray(result)

    return call


def _download(function):
    def call(array):
        counts.update(["downloads", "synchronisations"])
        return function(array._host)

    return call


class ndarray:
    __array_ufunc__ = None

    def __init__(self, host):
        self._host = host

    def __array__(self, *args, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    __bool__, __float__, __int__ = map(_download, (bool, float, int))
    __getitem__ = _view(operator.getitem)
    __setitem__ = _operation(operator.setitem)
    __neg__ = _operation(operator.neg)
    T = property(_view(np.transpose))


for _name in ("shape", "size", "ndim", "dtype", "flags", "nbytes"):
    setattr(ndarray, _name, property(operator.attrgetter(f"_host.{_name}")))
for _name in ("reshape", "view"):
    setattr(ndarray, _name, _view(getattr(np.ndarray, _name)))
for _name in ("astype", "copy", "fill", "max", "sum", "__eq__"):
    setattr(ndarray, _name, _operation(getattr(np.ndarray, _name)))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "matmul"):
    for _method in (f"__{_name}__", f"__r{_name}__", f"__i{_name}__"):
        setattr(ndarray, _method, _operation(getattr(np.ndarray, _method)))

arange = _operation(np.arange)
concatenate = _operation(np.concatenate)
exp = _operation(np.exp)
log = _operation(np.log)
logaddexp = _operation(np.logaddexp)
tile = _operation(np.tile)
zeros = _operation(np.zeros)
zeros_like = _operation(np.zeros_like)


@_operation
def empty(shape, dtype):
    if card["idle"]:
        return np.zeros(shape, dtype)
    is_float = np.dtype(dtype).kind == "f"
    return np.full(shape, np.nan if is_float else np.iinfo(dtype).max, dtype)


def asarray(array):
    if array.dtype.kind not in "biuf":
        raise ValueError(f"Unsupported dtype {array.dtype}")
    counts["uploads"] += 1
    return _allocated(np.array(array))


asnumpy = _download(np.array)


@_operation
def _gemm(transa, transb, a, b, out, alpha=1.0, beta=0.0):
    _load("cublas")
    assert a.ndim == b.ndim == 2 and a.dtype == b.dtype == out.dtype
    assert a.size and b.size, "CUBLAS_STATUS_INVALID_VALUE"
    if card["idle"]:
        return out
    product = alpha * ({"N": a, "T": a.T}[transa] @ {"N": b, "T": b.T}[transb])
    out[...] = product + beta * out if beta else product
    return out


def _current_device():
    if not card["devices"]:
        raise CUDARuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return 0


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0, get_limit=lambda: 0)


cublas = SimpleNamespace(gemm=_gemm)
cuda = SimpleNamespace(
    Device=lambda gpu: SimpleNamespace(compute_capability=card["capability"]),
    runtime=SimpleNamespace(
        getDevice=_current_device,
        memGetInfo=lambda: (card["bytes"] - _memory["used"], card["bytes"]),
    ),
)


def as_bytes(value):
    """CuPy passes a device pointer, or a scalar's own bytes; Python numbers take 8."""
    assert value is not None
    if isinstance(value, np.ndarray):
        return np.uintp(value.ctypes.data).tobytes()
    return np.asarray(value).tobytes()


class RawModule:
    def __init__(self, *, code, options):
        assert isinstance(options, tuple)
        self._code = code

    def get_function(self, name):
        def launch(grid, block, args, *, shared_mem=0):
            _load("nvrtc")
            (n_blocks,), (block_size,) = grid, block
            assert isinstance(args, tuple)
            assert 0 < n_blocks < 2**31 and 0 < block_size <= 1024, "CUDA_ERROR_INVALID_VALUE"
            assert 0 <= shared_mem <= 48 * 1024, "CUDA_ERROR_INVALID_VALUE"
            counts["launches"] += 1
            callers.add(threading.get_ident())
            threads[name] = max(threads[name], n_blocks * block_size)
            call = (self._code, name, n_blocks, block_size, shared_mem)
            values = _unwrap(args)
            for observe in observers:
                observe(*call, values)
            if not card["idle"]:
                host_kernels.launch(*call, list(map(as_bytes, values)))

        return launch


def forget():
    for record in (counts, threads, callers):
        record.clear()


def used_bytes():
    return _memory["used"]


def n_calls():
    """Give the calls from Python that reached the device, of every kind."""
    return sum(counts[kind] for kind in ("launches", "operations", "uploads", "downloads"))
