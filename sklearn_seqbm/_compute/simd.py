"""A vector of 16 floats for Numba kernels.

LLVM's own vectoriser gives up on loops that hold exponentials, running products or short trip
counts, and those are all of ours. Kernels therefore name their vectors. LLVM maps the type to the
host's registers: one with AVX-512, two with AVX2, four with NEON.

``load`` and ``store`` check no bounds. Arrays are C-contiguous float32, and their last axis is
padded to a multiple of ``LANES``.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .jit import inlined

LANES = 16

FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)


def _refuse(*arguments: Any) -> None:
    raise RuntimeError(
        "This model uses vector instructions, which only compiled code has. "
        "Unset the environment variable NUMBA_DISABLE_JIT."
    )


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Define a function by the LLVM code that it emits, which Python alone cannot run."""
    return _refuse if vars(config)["DISABLE_JIT"] else extending.intrinsic(definition)


def padded(size: int) -> int:
    """Round up to whole vectors."""
    return -(-size // LANES) * LANES


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


def _ints(values: int | Sequence[int]) -> ir.Constant:
    return ir.Constant(_INTS, [values] * LANES if isinstance(values, int) else list(values))


def broadcast(builder: Any, scalar: Any) -> Any:
    """Emit a vector with one number in every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, _ints(0))


def _on_vectors(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Give a code generator that calls ``emit(builder, *operands)``, with numbers broadcast."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [
            value
            if kind == _vector
            else broadcast(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(args, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    return codegen


def _lanewise(emit: Callable[..., Any]) -> Any:
    """Turn ``emit(builder, a, b)`` into an intrinsic that takes vectors or numbers."""
    return intrinsic(lambda context, a, b: (_vector(a, b), _on_vectors(emit)))


def _unary(emit: Callable[..., Any], result: Any = _vector) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, args[0])

    return intrinsic(lambda context, a: (result(_vector), codegen))


def _overload_arithmetic(operators: Sequence[Any], instruction: str) -> None:
    """Make operators emit an instruction in place, where ``overload`` would compile a function."""
    codegen = _on_vectors(lambda b, x, y: getattr(b, instruction)(x, y, flags=["contract"]))
    for function in operators:
        type_callable(function)(lambda context: lambda a, b: _vector if _vector in (a, b) else None)
        lower_builtin(function, _vector, _vector)(codegen)
        for scalar in (types.Number, types.Boolean):
            lower_builtin(function, _vector, scalar)(codegen)
            lower_builtin(function, scalar, _vector)(codegen)


_overload_arithmetic([operator.add, operator.iadd], "fadd")
_overload_arithmetic([operator.sub, operator.isub], "fsub")
_overload_arithmetic([operator.mul, operator.imul], "fmul")
_overload_arithmetic([operator.truediv], "fdiv")


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)


def _fold(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, a: Any) -> Any:
        for shift in (8, 4, 2, 1):
            swapped = builder.shuffle_vector(a, a, _ints([i ^ shift for i in range(LANES)]))
            a = combine(builder, a, swapped)
        return builder.extract_element(a, ir.IntType(32)(0))

    return _unary(emit, types.float32)


def _on_bits(emit: Callable[..., Any]) -> Any:
    return _unary(lambda b, x: b.bitcast(emit(b, b.bitcast(x, _INTS)), FLOATS))


def _call(builder: Any, name: str, a: Any) -> Any:
    signature = ir.FunctionType(FLOATS, [FLOATS])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, [a])


# A NaN in the first operand of ``maximum`` or ``minimum`` comes through.
maximum = _lanewise(_larger)
minimum = _lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), y, x))
is_less = _lanewise(lambda b, x, y: b.uitofp(b.fcmp_ordered("<", x, y), FLOATS))
# Within two units in the last place, by the reciprocal estimate, where the CPU has one.
quotient = _lanewise(lambda b, x, y: b.fdiv(x, y, flags=["fast"]))
absolute = _unary(lambda b, x: _call(b, "fabs", x))
sqrt = _unary(lambda b, x: _call(b, "sqrt", x))
total = _fold(lambda b, x, y: b.fadd(x, y))
largest = _fold(_larger)
# For a positive x: x == mantissa(x) * 2 ** exponent(x), with the mantissa in [1, 2).
mantissa = _on_bits(lambda b, i: b.or_(b.and_(i, _ints(0x007FFFFF)), _ints(0x3F800000)))
exponent = _unary(
    lambda b, x: b.sitofp(b.sub(b.lshr(b.bitcast(x, _INTS), _ints(23)), _ints(127)), FLOATS)
)
_low_bits_to_exponent = _on_bits(lambda b, i: b.shl(i, _ints(23)))
# One number in every lane.
splat = intrinsic(lambda context, value: (_vector(value), _on_vectors(lambda b, x: x)))


def indexer(context: Any, builder: Any, kind: Any, array: Any) -> Callable[..., Any]:
    """Give a function that emits the address of ``array[index]``, unchecked for bounds or signs.

    Numba's ``make_array`` would copy the array's fields to the stack, for LLVM to undo.
    """
    field = partial(context.data_model_manager[kind].get, builder, array)
    data = field("data")
    shape = cgutils.unpack_tuple(builder, field("shape"))
    strides = [] if kind.is_contig else cgutils.unpack_tuple(builder, field("strides"))
    return lambda *index: cgutils.get_item_pointer2(
        context, builder, data, shape, strides, kind.layout, index
    )


def _pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, index_type = signature.args[:2]
    indices = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    item = indexer(context, builder, array_type, args[0])(*indices)
    return builder.bitcast(item, FLOATS.as_pointer())


def _is_addressable(array: Any, index: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C" and array.ndim == len(index))


@intrinsic
def load(context: Any, array: Any, index: Any) -> Any:
    """Read the vector that starts at ``array[index]``; the index is a tuple."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, args), align=4, typ=FLOATS)

    return (_vector(array, index), codegen) if _is_addressable(array, index) else None


@intrinsic
def store(context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write the vector that starts at ``array[index]``."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, signature, args), align=4)

    return (types.void(array, index, _vector), codegen) if _is_addressable(array, index) else None


@intrinsic
def add_to(context: Any, array: Any, index: Any, value: Any) -> Any:
    """Add to the vector that starts at ``array[index]``."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _pointer(context, builder, signature, args)
        old = builder.load(pointer, align=4, typ=FLOATS)
        builder.store(builder.fadd(old, args[2], flags=["contract"]), pointer, align=4)

    return (types.void(array, index, _vector), codegen) if _is_addressable(array, index) else None


@intrinsic
def transpose_tile(context: Any, matrix: Any, top: Any, left: Any, out: Any) -> Any:
    """Copy the square of vectors at ``matrix[top, left]``, transposed, to ``out[left, top]``."""
    half = LANES // 2
    zips = [_ints([start + i // 2 + i % 2 * LANES for i in range(LANES)]) for start in (0, half)]

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def square(operand: int, row: Any, column: Any) -> Iterator[Any]:
            at = indexer(context, builder, signature.args[operand], args[operand])
            for i in range(LANES):
                item = at(builder.add(row, row.type(i)), column)
                yield builder.bitcast(item, FLOATS.as_pointer())

        rows = [builder.load(item, align=4, typ=FLOATS) for item in square(0, args[1], args[2])]
        for _ in range(4):  # Four perfect shuffles of 16 rows swap their two indices.
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in zips]
        for row, item in zip(rows, square(3, args[2], args[1]), strict=True):
            builder.store(row, item, align=4)

    return types.void(matrix, types.intp, types.intp, out), codegen


@intrinsic
def uniform_lanes(context: Any, seed: Any, counter: Any) -> Any:
    """Give ``uniform(seed, counter + lane)`` in each lane."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        seeds, x = (broadcast(builder, value) for value in args)
        x = builder.add(builder.mul(builder.add(x, _ints(range(LANES))), _ints(0x9E3779B9)), seeds)
        for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
            x = builder.mul(builder.xor(x, builder.lshr(x, _ints(shift))), _ints(factor))
        fraction = builder.sitofp(builder.lshr(x, _ints(8)), FLOATS)
        return builder.fmul(fraction, ir.Constant(FLOATS, [2.0**-24] * LANES))

    return _vector(types.uint32, types.uint32), codegen


@inlined
def uniform(seed: int, counter: int) -> np.float32:
    """Hash a counter to [0, 1), so that a draw does not depend on which thread makes it."""
    x = (counter * 0x9E3779B9 + seed) & 0xFFFFFFFF
    x = ((x ^ (x >> 16)) * 0x7FEB352D) & 0xFFFFFFFF
    x = ((x ^ (x >> 15)) * 0x846CA68B) & 0xFFFFFFFF
    return np.float32(x >> 8) * np.float32(2.0**-24)


_LN2 = math.log(2)
# Adding this rounds to an integer n, and leaves n + 127 in the low bits.
_ROUNDER = 1.5 * 2**23 + 127


@inlined
def exp(x: Any) -> Any:
    """Exponentiate, with x held to [-40, 40] so that products stay clear of subnormal numbers."""
    x = minimum(maximum(x, -40.0), 40.0)
    shifted = x * (1 / _LN2) + _ROUNDER
    n = shifted - _ROUNDER
    r = (x - n * 0.693359375) - n * (_LN2 - 0.693359375)
    series = 1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))
    return (1.0 + r * (1.0 + r * (0.5 + r * series))) * _low_bits_to_exponent(shifted)


@inlined
def log(x: Any) -> Any:
    """Take the logarithm of positive, normal numbers, by the series of artanh."""
    m = mantissa(x)
    z = quotient(m - math.sqrt(2), m + math.sqrt(2))
    w = z * z
    return (exponent(x) + 0.5) * _LN2 + z * (2.0 + w * (2 / 3 + w * (2 / 5 + w * (2 / 7))))


@inlined
def sigmoid(x: Any) -> Any:
    """Apply the logistic function."""
    return quotient(1.0, 1.0 + exp(0.0 - x))


@inlined
def softplus(x: Any) -> Any:
    """Give log(1 + exp(x))."""
    return maximum(x, 0.0) + log(1.0 + exp(0.0 - absolute(x)))
