"""A stand-in for CuPy that runs the real kernel sources on the host, and refuses what CuPy refuses.

Device arrays do not convert to NumPy implicitly, and do not mix with NumPy arrays. Reductions give
0-d device arrays. Fresh memory is full of NaN. Only the functions listed here exist, and every
transfer that would make the host wait is counted.
"""

import ctypes
import functools
import hashlib
import operator
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np

counts = Counter()
limits = {"bytes": np.inf, "devices": 1}
_BUILD = tempfile.TemporaryDirectory()


class OutOfMemoryError(MemoryError):
    pass


class CUDARuntimeError(RuntimeError):
    pass


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrap, value))
    if isinstance(value, slice) and any(isinstance(v, ndarray) for v in (value.start, value.stop)):
        raise TypeError("A device array in a slice makes the host wait.")
    return value._host if isinstance(value, ndarray) else value


def _lift(function):
    def call(*args, **options):
        result = function(*_unwrap(args), **{key: _unwrap(v) for key, v in options.items()})
        return (
            ndarray(np.asarray(result)) if isinstance(result, np.ndarray | np.generic) else result
        )

    return call


def _waiting(function):
    def call(self):
        counts["synchronisations"] += 1
        return function(self._host)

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

    __bool__, __float__, __int__ = map(_waiting, (bool, float, int))
    __getitem__, __setitem__ = _lift(operator.getitem), _lift(operator.setitem)
    __neg__ = _lift(operator.neg)


for _name in ("shape", "size", "ndim", "dtype", "flags", "T"):
    setattr(ndarray, _name, property(_lift(operator.attrgetter(_name))))
for _name in ("astype", "copy", "fill", "max", "reshape", "sum", "swapaxes", "transpose", "__eq__"):
    setattr(ndarray, _name, _lift(getattr(np.ndarray, _name)))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "matmul"):
    for _side in ("", "r", "i"):
        setattr(ndarray, f"__{_side}{_name}__", _lift(getattr(np.ndarray, f"__{_side}{_name}__")))

arange, concatenate, exp, log, logaddexp = map(
    _lift, (np.arange, np.concatenate, np.exp, np.log, np.logaddexp)
)
matmul, minimum, moveaxis, tile = map(_lift, (np.matmul, np.minimum, np.moveaxis, np.tile))
zeros, zeros_like = map(_lift, (np.zeros, np.zeros_like))


def empty(shape, dtype):
    if np.prod(shape) * np.dtype(dtype).itemsize > limits["bytes"]:
        raise OutOfMemoryError("Out of memory allocating")
    return ndarray(np.full(shape, np.nan, dtype))


def asarray(array):
    if array.dtype.kind not in "biuf":
        raise ValueError(f"Unsupported dtype {array.dtype}")
    counts["uploads"] += 1
    return ndarray(np.array(array))


def asnumpy(array):
    return _waiting(np.array)(array)


def _gemm(transa, transb, a, b, out, alpha, beta):
    assert transa == transb == "N"
    assert a.ndim == b.ndim == 2 and a.dtype == b.dtype == out.dtype
    out[...] = alpha * (a @ b) + beta * out


def _device_count():
    if not limits["devices"]:
        raise CUDARuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return limits["devices"]


cublas = SimpleNamespace(gemm=_gemm)
cuda = SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=_device_count, getDevice=lambda: 0))


@functools.cache
def _compile(code):
    shim = Path(__file__).with_name("shim.h")
    stem = Path(_BUILD.name) / hashlib.sha256(code.encode()).hexdigest()
    command = ["g++", "-std=c++17", "-include", shim, "-x", "c++", "-"]
    expanded = subprocess.run(
        [*command, "-E"], input=code, text=True, capture_output=True, check=True
    )
    names = re.findall(r'extern "C"\s+void (\w+)\(i64 n_items', expanded.stdout)
    code += "".join(f"\nLAUNCHER({name})" for name in names)
    subprocess.run(
        [*command, "-O1", "-shared", "-fPIC", "-o", stem], input=code, text=True, check=True
    )
    return ctypes.CDLL(str(stem))


def _as_bytes(value):
    """CuPy passes a device pointer, or a scalar's own bytes; Python numbers take 8."""
    if isinstance(value, ndarray):
        return np.uintp(value._host.ctypes.data).tobytes()
    return np.asarray(_unwrap(value)).tobytes()


class RawModule:
    def __init__(self, *, code, options):
        assert isinstance(options, tuple)
        self._code = code

    def get_function(self, name):
        launcher = getattr(_compile(self._code), f"launch_{name}")

        def launch(grid, block, args):
            assert isinstance(args, tuple)
            assert 0 < grid[0] < 2**31 and 0 < block[0] <= 1024, "CUDA_ERROR_INVALID_VALUE"
            counts["launches"] += 1
            values, n = list(map(_as_bytes, args)), len(args)
            pointers, sizes = (
                (ctypes.c_char_p * n)(*values),
                (ctypes.c_size_t * n)(*map(len, values)),
            )
            failed = launcher(grid[0], block[0], ctypes.c_size_t(n), pointers, sizes)
            assert not failed, f"The arguments of {name} do not match its signature."

        return launch
