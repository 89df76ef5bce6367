"""Products of small matrices, inside kernels.

BLAS copies both operands into panels on every call, which is a large part of the work when one of
them has a few dozen rows. With AVX2 or AVX-512, tiles that read the operands where they lie are
faster, as long as the other operand fits the L2 cache. Everything else goes to BLAS.

Only OpenBLAS's AVX-512 code has a quick path for a handful of rows, and can beat the tiles there.
They keep that case, since its other code is several times slower at it.
"""

import sys
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import get_cython_function_address
from scipy import LowLevelCallable
from scipy.linalg import cython_blas

from .jit import inlined, kernel
from .simd import FLOATS, LANES, broadcast, indexer, intrinsic

_NARROWEST, _WIDEST = 6 * LANES, 20 * LANES
_DEPTH = 320
_TRANSPOSED_DEPTH = 72  # Each step reads a new cache line of ``a``, so fewer fit the L1 cache.


def _cpu_features() -> str:
    """Give the instruction sets that Numba compiles for, such as "+avx2,-avx512f"."""
    config: Any = numba.config  # Its settings are made at run time.
    if config.CPU_FEATURES is None and config.ENABLE_AVX:
        with suppress(RuntimeError):  # LLVM does not know this CPU.
            return str(binding.get_host_cpu_features().flatten())
    return config.CPU_FEATURES or ""


def _blas_integer(signature: str, byte_order: str) -> Any:
    """Give the type in which to pass sizes to a BLAS routine that has this C signature.

    SciPy's BLAS takes pointers to integers of 32 bits or, in some builds, of 64. Where the low
    bytes come first, 64 bits suit both, so cached kernels outlast a change of build.
    """
    takes_32_bits = ", int *" in signature
    return ir.IntType(32 if takes_32_bits and byte_order == "big" else 64)


_FEATURES = _cpu_features()
_HAS_TILES = "+avx2" in _FEATURES

# Called by name, so that cached kernels find it. Numba's np.dot takes long to compile.
_SGEMM = "sklearn_seqbm_sgemm"
binding.add_symbol(_SGEMM, get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))
_SIZE = _blas_integer(LowLevelCallable.from_cython(cython_blas, "sgemm").signature, sys.byteorder)


@intrinsic
def _with_any_strides(context: Any, array: Any) -> Any:
    """Forget an array's layout, so that a matrix and a transposed one share their code."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # The caller releases what it is given, so the result needs a reference of its own.
        return impl_ret_borrowed(context, builder, signature.return_type, args[0])

    return array.copy(layout="A")(array), codegen


@intrinsic
def _call_sgemm(context: Any, a: Any, b: Any, out: Any) -> Any:
    """Fill ``out = a @ b``. To BLAS, which reads by columns, that is ``out.T = b.T @ a.T``."""
    is_transposed = a.layout == "F"

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        left, right, result = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args, args, strict=True)
        )

        def address(value: Any) -> Any:
            return cgutils.alloca_once_value(builder, value)

        def size(array: Any, axis: int) -> Any:
            return address(builder.trunc(builder.extract_value(array.shape, axis), _SIZE))

        n_rows, depth, width = size(left, 0), size(left, 1), size(right, 1)
        arguments = [
            address(cgutils.int8_t(ord("N"))),
            address(cgutils.int8_t(ord("T" if is_transposed else "N"))),
            *(width, n_rows, depth),
            address(ir.FloatType()(1)),
            *(right.data, width),
            *(left.data, n_rows if is_transposed else depth),
            address(ir.FloatType()(0)),
            *(result.data, width),
        ]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, _SGEMM), arguments)

    is_dense = a.is_contig and b.layout == out.layout == "C"
    return (types.void(a, b, out), codegen) if is_dense else None


def _tile(n_rows: int, n_vectors: int) -> Any:
    """Make an intrinsic that sums a tile of ``a @ b`` in registers, from ``first`` to ``stop``.

    It adds to ``out`` unless ``first`` is 0. Rows past the last of ``a`` repeat that one.
    """

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        top, left, first, stop = args[3:]
        in_a, in_b, in_out = (
            indexer(context, builder, signature.args[i], args[i]) for i in range(3)
        )

        def strip(at: Any, row: Any) -> list[Any]:
            start = builder.bitcast(at(row, left), FLOATS.as_pointer())
            return [builder.gep(start, [top.type(i)]) for i in range(n_vectors)]

        shape = context.make_array(signature.args[0])(context, builder, args[0]).shape
        last = builder.sub(builder.extract_value(shape, 0), top.type(1))
        rows = [builder.add(top, top.type(row)) for row in range(n_rows)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        places = [place for row in rows for place in strip(in_out, row)]
        sums = [cgutils.alloca_once_value(builder, FLOATS(None)) for _ in places]
        with builder.if_then(cgutils.is_not_null(builder, first)):
            for place, total in zip(places, sums, strict=True):
                builder.store(builder.load(place, align=4), total)
        with cgutils.for_range(builder, stop, start=first) as loop:
            rights = [builder.load(place, align=4) for place in strip(in_b, loop.index)]
            for i, row in enumerate(rows):
                factor = broadcast(builder, builder.load(in_a(row, loop.index)))
                for right, total in zip(rights, sums[i * n_vectors :], strict=False):
                    term = builder.fmul(factor, right, flags=["contract"])
                    term = builder.fadd(builder.load(total), term, flags=["contract"])
                    builder.store(term, total)
        for place, total in zip(places, sums, strict=True):
            builder.store(builder.load(total), place, align=4)

    def declare(context, a, b, out, top, left, first, stop):  # type: ignore[no-untyped-def]
        return types.void(a, b, out, *[types.intp] * 4), codegen

    return intrinsic(declare)


# The sums of a tall tile take 24 or 27 of the 32 registers of AVX-512, or 12 of the 16 of AVX2.
_tall_wide, _tall_narrow, _tall_slim = _tile(6, 4), _tile(9, 3), _tile(6, 1)
_short_wide, _short_narrow, _short_slim = _tile(3, 4), _tile(3, 3), _tile(3, 1)


@inlined
def _n_layers(a: np.ndarray) -> int:
    """Give the number of even parts, each fitting the L1 cache, to cut the shared axis into."""
    return -(-a.shape[1] // (_DEPTH if a.strides[1] == 4 else _TRANSPOSED_DEPTH))


@kernel
def multiply_by_tiles(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Fill ``out = a @ b``. ``b`` has at least one row, and is six or more whole vectors wide."""
    width = b.shape[1]
    n_layers = _n_layers(a)
    for layer in range(n_layers):
        first = a.shape[1] * layer // n_layers
        stop = a.shape[1] * (layer + 1) // n_layers
        left = 0
        while left < width:
            is_wide = (width - left) % (4 * LANES) == 0
            height = 6 if is_wide else 9
            n_tall = (len(a) + 2) // height * height
            for top in range(0, n_tall, height):
                if is_wide:
                    _tall_wide(a, b, out, top, left, first, stop)
                else:
                    _tall_narrow(a, b, out, top, left, first, stop)
            for top in range(n_tall, len(a), 3):
                if is_wide:
                    _short_wide(a, b, out, top, left, first, stop)
                else:
                    _short_narrow(a, b, out, top, left, first, stop)
            left += (4 if is_wide else 3) * LANES


@kernel
def multiply_by_slim_tiles(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Do the same with tiles one vector wide, for CPUs with less room in their registers."""
    n_tall = (len(a) + 2) // 6 * 6
    n_layers = _n_layers(a)
    for layer in range(n_layers):
        first = a.shape[1] * layer // n_layers
        stop = a.shape[1] * (layer + 1) // n_layers
        for left in range(0, b.shape[1], LANES):
            for top in range(0, n_tall, 6):
                _tall_slim(a, b, out, top, left, first, stop)
            if n_tall < len(a):
                _short_slim(a, b, out, n_tall, left, first, stop)


multiply_by_best_tiles = multiply_by_tiles if "+avx512f" in _FEATURES else multiply_by_slim_tiles


@kernel
def multiply_by_blas(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Fill ``out = a @ b``. All three are contiguous."""
    _call_sgemm(a, b, out)


@inlined
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Fill ``out = a @ b``. Rows of ``b`` and ``out`` are whole vectors; ``a`` may be a ``.T``."""
    if _HAS_TILES and _NARROWEST <= b.shape[1] <= _WIDEST:
        multiply_by_best_tiles(_with_any_strides(a), b, out)
    else:
        _call_sgemm(a, b, out)
