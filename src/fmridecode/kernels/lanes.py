"""Sixteen float32 numbers that compiled code treats as one.

An algorithm written for scalars solves sixteen problems at once when its numbers are lanes. LLVM
maps them to the vector registers of whatever processor it finds. In memory, lanes are the last
axis of a C-ordered float32 array: `load(a, i)` is `a[i, :]` of an (n, WIDTH) array.

numba does not notice edits to this file: delete the `.nbi` caches after making one.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from fmridecode.kernels.compiled import kernel

WIDTH = 16
intrinsic: Callable[[Any], Any] = extending.intrinsic  # its own annotations count one argument more
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_INT, WIDTH)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _as_lanes(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments, with each scalar copied to all lanes."""
    vectors = []
    for kind, value in zip(signature.args, arguments, strict=True):
        if kind != _LANES:
            scalar = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_FLOATS(None), scalar, _INT(0))
            value = builder.shuffle_vector(first, first, _INTS(None))
        vectors.append(value)
    return vectors


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, *call: emit(builder, *_as_lanes(context, builder, *call))


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [arguments[1]])


def _holds_lanes(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_row(context, builder, *call), align=4)

    return (_LANES(array, types.intp), emit) if _holds_lanes(array) else None


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return (types.none(array, types.intp, _LANES), emit) if _holds_lanes(array) else None


def _entry(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


@intrinsic
def load_at(_: Any, array: Any, entry: Any) -> Any:
    """The sixteen numbers from any entry of the flattened array."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_entry(context, builder, *call), align=4)

    return (_LANES(array, types.intp), emit) if _holds_lanes(array) else None


@intrinsic
def store_at(_: Any, array: Any, entry: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _entry(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return (types.none(array, types.intp, _LANES), emit) if _holds_lanes(array) else None


@intrinsic
def spread(_: Any, scalar: Any) -> Any:
    """The same number in every lane."""
    return _LANES(scalar), _lanewise(lambda builder, lanes: lanes)


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, lane by lane."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _LANES(a, b, then, otherwise), _lanewise(emit)


@intrinsic
def any_less(_: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH))
        return cgutils.is_not_null(builder, bits)

    return types.boolean(a, b), _lanewise(emit)


@intrinsic
def lane_sum(_: Any, a: Any) -> Any:
    def emit(builder: Any, a: Any) -> Any:
        for distance in (8, 4, 2, 1):
            partners = _INTS([lane ^ distance for lane in range(WIDTH)])
            a = builder.fadd(a, builder.shuffle_vector(a, a, partners))
        return builder.extract_element(a, _INT(0))

    return types.float32(a), _lanewise(emit)


@intrinsic
def lane_min(_: Any, a: Any) -> Any:
    def emit(builder: Any, a: Any) -> Any:
        for distance in (8, 4, 2, 1):
            b = builder.shuffle_vector(a, a, _INTS([lane ^ distance for lane in range(WIDTH)]))
            a = builder.select(builder.fcmp_ordered("<", a, b), a, b)
        return builder.extract_element(a, _INT(0))

    return types.float32(a), _lanewise(emit)


@intrinsic
def _interleave(_: Any, a: Any, b: Any) -> Any:
    """a0 b0 a1 b1 ..., in two halves."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        order = [i // 2 + i % 2 * WIDTH for i in range(2 * WIDTH)]
        halves = [
            builder.shuffle_vector(*arguments, _INTS(h)) for h in (order[:WIDTH], order[WIDTH:])
        ]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(_LANES, 2)(a, b), emit


@intrinsic
def _floor_power(_: Any, x: Any) -> Any:
    """(k, 2**k) for k = floor(x) in -126..127, by writing k into the exponent's bits."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        offset = _FLOATS([127.0] * WIDTH)
        biased = builder.fptosi(builder.fadd(arguments[0], offset), _INTS)
        whole = builder.fsub(builder.sitofp(biased, _FLOATS), offset)
        power = builder.bitcast(builder.shl(biased, _INTS([23] * WIDTH)), _FLOATS)
        return context.make_tuple(builder, signature.return_type, [whole, power])

    return types.UniTuple(_LANES, 2)(x), emit


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(builder: Any, a: Any, b: Any) -> Any:
            return getattr(builder, instruction)(a, b, flags=["contract"])

        return _LANES(a, b), _lanewise(emit)

    @overload(symbol)
    def on_lanes(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda a, b: apply(a, b)) if _LANES in (a, b) else None


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, "i" + _name), _instruction)


@kernel
def empty_lanes(rows: int) -> np.ndarray:
    """An empty (rows, WIDTH) array whose rows are cache lines: straddling one halves the speed."""
    memory = np.empty((rows + 1) * WIDTH, np.float32)
    skip = -np.int64(memory.ctypes.data // 4) % WIDTH
    return memory[skip : skip + rows * WIDTH].reshape(rows, WIDTH)


@kernel
def lesser(a: Any, b: Any) -> Any:
    return if_less(a, b, a, b)


@kernel
def greater(a: Any, b: Any) -> Any:
    return if_less(b, a, a, b)


@kernel
def exp_parts(x: Any) -> tuple[Any, Any]:
    """(s, m) with exp(x) = s + m and s a power of two, for x clipped to -60..60.

    (s - 1) + m is then exp(x) - 1 with no loss of digits near zero.
    """
    x = lesser(greater(x, -60.0), 60.0)
    whole, power = _floor_power(x * 1.44269504 + 0.5)
    r = (x - whole * 0.693359375) + whole * 2.12194440e-4  # log(2) in two parts
    series = r * (1 / 720) + 1 / 120
    series = ((series * r + 1 / 24) * r + 1 / 6) * r + 0.5
    return power, power * (series * r * r + r)


@kernel
def transpose(square: Any, scratch: Any) -> None:
    """Transpose a (WIDTH, WIDTH) array in place, by four perfect shuffles."""
    for _ in range(2):
        _shuffle(square, scratch)
        _shuffle(scratch, square)


@kernel
def _shuffle(source: Any, target: Any) -> None:
    for row in range(WIDTH // 2):
        low, high = _interleave(load(source, row), load(source, row + WIDTH // 2))
        store(target, 2 * row, low)
        store(target, 2 * row + 1, high)
