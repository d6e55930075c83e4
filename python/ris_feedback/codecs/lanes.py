"""Sixteen float32 values, real or complex, as one number inside numba kernels.

Panel rows are too short for the compiler to vectorise loops over them well. Arithmetic on lanes
maps straight to the widest vector instructions that a machine has. It may round differently from
one machine to the next, so encoders use it and decoders do not.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import (
    lower_builtin,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)

from .kernels import inner

WIDTH = 16

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FAST = ("fast",)
_intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic


class _Real(types.Type):
    pass


class _Complex(types.Type):
    pass


_REAL, _COMPLEX = _Real("lanes"), _Complex("complex_lanes")
register_model(_Real)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
register_model(_Complex)(
    lambda manager, kind: models.StructModel(manager, kind, [("real", _REAL), ("imag", _REAL)])
)
make_attribute_wrapper(_Complex, "real", "real")
make_attribute_wrapper(_Complex, "imag", "imag")


def _is_complex(kind: Any) -> bool:
    return isinstance(kind, _Complex | types.Complex)


def _parts(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """One vector for a real value and two for a complex one. A scalar fills every lane."""
    if _is_complex(kind):
        part = _REAL if kind == _COMPLEX else kind.underlying_float
        return [_parts(context, builder, part, builder.extract_value(value, i))[0] for i in (0, 1)]
    if kind == _REAL:
        return [value]
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(None), scalar, ir.IntType(32)(0))
    return [builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))]


def _joined(builder: Any, parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else cgutils.make_anonymous_struct(builder, parts)


def _add(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    sums = [builder.fadd(x, y, flags=_FAST) for x, y in zip(a, b, strict=False)]
    return sums + a[len(sums) :] + b[len(sums) :]


def _subtract(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    return _add(builder, a, [builder.fneg(part, flags=_FAST) for part in b])


def _multiply(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    terms = [builder.fmul(x, y, flags=_FAST) for x in a for y in b]
    if len(terms) < 4:
        return terms
    return _subtract(builder, terms[:1], terms[3:]) + _add(builder, terms[1:2], terms[2:3])


def _define(operation: Any, build: Callable[..., list[Any]]) -> None:
    def result(a: Any, b: Any) -> Any:
        if {a, b} & {_REAL, _COMPLEX}:
            return _COMPLEX if _is_complex(a) or _is_complex(b) else _REAL
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(signature.args, values, strict=True)
        return _joined(builder, build(builder, *(_parts(context, builder, *x) for x in operands)))

    type_callable(operation)(lambda context: result)
    for lanes in (_Real, _Complex):
        lower_builtin(operation, types.Number, lanes)(lower)
        for other in (_Real, _Complex, types.Number):
            lower_builtin(operation, lanes, other)(lower)


_define(operator.add, _add)
_define(operator.iadd, _add)
_define(operator.sub, _subtract)
_define(operator.mul, _multiply)


def _pointers(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Where the lanes at an index lie. One axis more than the index has holds the two parts."""
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    index = cgutils.unpack_tuple(builder, values[1], len(index_kind))
    index = [
        context.cast(builder, *item, types.intp) for item in zip(index, index_kind, strict=True)
    ]
    planes = [[]] if kind.ndim == len(index) else [[cgutils.intp_t(0)], [cgutils.intp_t(1)]]
    items = (cgutils.get_item_pointer(context, builder, kind, array, p + index) for p in planes)
    return [builder.bitcast(item, _VECTOR.as_pointer()) for item in items]


@_intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The lanes of a float32 array from `index` on. Complex, if the array has one axis more."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _pointers(context, builder, signature, values)
        return _joined(builder, [builder.load(pointer, align=4) for pointer in pointers])

    return (_REAL if array.ndim == len(index) else _COMPLEX)(array, index), lower


@_intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        parts = _parts(context, builder, lanes, values[2])
        for part, pointer in zip(
            parts, _pointers(context, builder, signature, values), strict=True
        ):
            builder.store(part, pointer, align=4)

    return types.void(array, index, lanes), lower


@_intrinsic
def spread(typing: Any, number: Any) -> Any:
    """A real or complex number in every lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _joined(builder, _parts(context, builder, number, values[0]))

    return (_COMPLEX if _is_complex(number) else _REAL)(number), lower


@_intrinsic
def pair(typing: Any, real: Any, imag: Any) -> Any:
    """Complex lanes from their parts."""
    return _COMPLEX(_REAL, _REAL), lambda context, builder, _, values: _joined(builder, values)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, values, fastmath=_FAST)


def _of_real_lanes(result: Any, build: Callable[[Any, Any], Any]) -> Any:
    def define(typing: Any, lanes: Any) -> Any:
        return result(_REAL), lambda context, builder, _, values: build(builder, values[0])

    return _intrinsic(define)


_FLOAT = ir.FloatType()
total = _of_real_lanes(
    types.float64,
    lambda b, x: b.fpext(_call(b, "vector.reduce.fadd", _FLOAT, _FLOAT(0), x), ir.DoubleType()),
)
largest = _of_real_lanes(types.float32, lambda b, x: _call(b, "vector.reduce.fmax", _FLOAT, x))
nearest_whole = _of_real_lanes(_REAL, lambda b, x: _call(b, "rint", _VECTOR, x))
inverse_root = _of_real_lanes(
    _REAL, lambda b, x: b.fdiv(_VECTOR([1.0] * WIDTH), _call(b, "sqrt", _VECTOR, x), flags=_FAST)
)


@inner
def conj(z: Any) -> Any:
    return pair(z.real, 0 - z.imag)


@inner
def power(z: Any) -> Any:
    return z.real * z.real + z.imag * z.imag


@inner
def complex_total(z: Any) -> complex:
    return complex(total(z.real), total(z.imag))


@inner
def phasor(turns: Any) -> Any:
    """exp(2πj·turns), as the square of a Taylor series for half the angle."""
    x = (turns - nearest_whole(turns)) * np.pi
    s = x * x
    cos = 1 + s * (-1 / 2 + s * (1 / 24 + s * (-1 / 720 + s * (1 / 40320 - s * (1 / 3628800)))))
    sin = x * (1 + s * (-1 / 6 + s * (1 / 120 + s * (-1 / 5040 + s * (1 / 368500)))))
    return pair(cos * cos - sin * sin, 2 * cos * sin)


@inner
def padded(count: int) -> int:
    """`count` rounded up to whole lanes."""
    return -(-count // WIDTH) * WIDTH


@inner
def planes(count: int, rows: int, cols: int) -> np.ndarray:
    """Uninitialised float32 (count, rows, cols) that starts at a cache line, for quick lanes."""
    size = count * rows * cols
    room = np.empty(size + WIDTH, np.float32)
    start = -np.intp(room.ctypes.data // np.uintp(4)) % WIDTH
    return room[start : start + size].reshape((count, rows, cols))
