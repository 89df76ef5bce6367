"""Compiling and launching CUDA kernels through CuPy.

A kernel either gives one thread to each item of work, and takes the number of items first, or
gives a block of threads to each, which may then share memory and wait for each other.
"""

import importlib
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

BLOCK = 128
WARP = 32
MAX_SHARED_BYTES = 48 * 1024
"""What every card gives a block without being asked for more."""
OPTIONS = ("--std=c++14",)

_SIGNATURE = re.compile(r"^KERNEL (?:__launch_bounds__\(.*?\)\s+)?(\w+)\(([^)]*)\)", re.MULTILINE)
_DTYPES = {
    "int": np.int32,
    "i64": np.int64,
    "unsigned": np.uint32,
    "float": np.float32,
    "double": np.float64,
}


def source_of(package: str, *names: str, **constants: int) -> str:
    """Join compile-time constants, the shared header and a package's files (``kernels.cu``)."""
    defines = [f"#define {name} {int(value)}\n" for name, value in constants.items()]
    paths = [files(package) / name for name in names or ["kernels.cu"]]
    texts = [
        path.read_text(encoding="utf-8") for path in [files(__package__) / "common.cu", *paths]
    ]
    return "".join(defines + texts)


def _converter(kernel: str, declaration: str) -> Callable[[Any], Any]:
    """CuPy passes arguments unchecked, so each is cast, or checked, against its declaration."""
    dtype = _DTYPES[declaration.replace("const", "").replace("*", " ").split()[0]]

    def check(array: Any) -> Any:
        if array is None:
            return np.uintp(0)
        if array.dtype != dtype or not array.flags.c_contiguous:
            raise TypeError(f"{kernel} needs a contiguous array for '{declaration.strip()}'.")
        return array

    return check if "*" in declaration else dtype


class Kernel:
    """A compiled kernel. ``None`` is passed as a null pointer."""

    def __init__(self, function: Any, name: str, signature: str) -> None:
        self._function = function
        self._converters = [_converter(name, part) for part in signature.split(",")]

    def __call__(self, n_items: int, *arguments: Any) -> None:
        """Launch a thread for each item."""
        self.in_blocks(-(-int(n_items) // BLOCK), BLOCK, n_items, *arguments)

    def in_blocks(
        self, n_blocks: int, block_size: int, *arguments: Any, shared_bytes: int = 0
    ) -> None:
        """Launch blocks of a chosen size, each with ``shared_bytes`` of dynamic shared memory."""
        if not n_blocks:
            return
        pairs = zip(self._converters, arguments, strict=True)
        values = tuple(convert(value) for convert, value in pairs)
        self._function((int(n_blocks),), (int(block_size),), values, shared_mem=int(shared_bytes))


class Program:
    """The kernels of one source, as attributes."""

    def __init__(self, cupy: Any, source: str) -> None:
        self._module = cupy.RawModule(code=source, options=OPTIONS)
        self._signatures = dict(_SIGNATURE.findall(source))

    def __getattr__(self, name: str) -> Kernel:
        kernel = Kernel(self._module.get_function(name), name, self._signatures[name])
        setattr(self, name, kernel)
        return kernel


def block_for(n_items: int) -> int:
    """Give a block of whole warps, up to ``BLOCK``, whose threads will share these items."""
    return min(max(-(-n_items // WARP), 1) * WARP, BLOCK)


def cupy_module() -> Any:
    return importlib.import_module("cupy")


def multiply(left: Any, right: Any, out: Any, *, add: bool = False) -> None:
    """Write or add a matrix product to ``out``, in one cuBLAS call. Transposed views are free."""
    if not left.size or not right.size:  # cuBLAS refuses a leading dimension of 0.
        if not add:
            out.fill(0)
        return
    gemm = importlib.import_module("cupy.cublas").gemm
    gemm("N", "N", left, right, out=out, alpha=1.0, beta=float(add))


@cache
def _program(cupy: Any, gpu: int, package: str, *names: str, **constants: int) -> Program:
    return Program(cupy, source_of(package, *names, **constants))


def program(package: str, *names: str, **constants: int) -> Program:
    """Give the kernels of ``source_of`` for the current GPU, compiled at first use."""
    cupy = cupy_module()
    return _program(cupy, cupy.cuda.runtime.getDevice(), package, *names, **constants)
