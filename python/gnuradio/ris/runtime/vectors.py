"""Uniform vectors as NumPy arrays.

They go through PMT's serial form, which is over ten times as fast as `pmt.to_pmt` and
`pmt.to_python`. In between they are bytes, which are copied without giving up the GIL.
"""

import array
import struct
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pmt

from ris_feedback.core.errors import RisError
from ris_feedback.core.phase import MAX_RADIANS, TURN, looks_like_degrees, wrap

from .internals import Pmt

MAX_ITEMS = 1 << 20
MAX_UNWRAPPED_RADIANS = 1e5
"""Past this, float32 cannot hold a phase to half a degree."""

_UNIFORM_VECTOR = 10
_HEADER = struct.Struct(">BBIB")  # Tag, item type, count, and the length of the padding after it.
_TURN_BITS = TURN.view(np.uint32)


class _ItemType(NamedTuple):
    code: int
    size: int
    holds: Callable[[Pmt], bool]


_ITEM_TYPES: dict[type, _ItemType] = {
    np.uint8: _ItemType(0, 1, pmt.is_u8vector),
    np.int32: _ItemType(5, 4, pmt.is_s32vector),
    np.float32: _ItemType(8, 4, pmt.is_f32vector),
    np.complex64: _ItemType(10, 8, pmt.is_c32vector),
}


class Vector:
    """A uniform vector that never changes. It is converted to or from a PMT once, when asked."""

    __slots__ = ("_dtype", "_items", "_pmt")

    def __init__(self, source: Pmt | np.ndarray | bytes) -> None:
        """An array is uint8, int32, float32 or complex64, of any shape. A PMT is checked later."""
        self._dtype: type | None = None
        self._pmt: Pmt | None = None
        if isinstance(source, np.ndarray):
            if (dtype := source.dtype.type) not in _ITEM_TYPES:
                raise TypeError(f"a PDU has uint8, int32, float32 or complex64, not {source.dtype}")
            # The conversion undoes a file's other byte order.
            self._items, self._dtype = np.asarray(source, dtype).tobytes(), dtype
        elif isinstance(source, bytes):
            self._items, self._dtype = source, np.uint8
        elif isinstance(source, Pmt):
            self._pmt = source
        else:
            raise TypeError(f"a PDU holds an array or bytes, not a {type(source).__name__}")

    def __len__(self) -> int:
        if self._dtype is None:
            return pmt.length(self.as_pmt())
        return len(self._items) // _ITEM_TYPES[self._dtype].size

    def as_pmt(self) -> Pmt:
        if self._pmt is None:
            assert self._dtype
            header = _HEADER.pack(_UNIFORM_VECTOR, _ITEM_TYPES[self._dtype].code, len(self), 0)
            self._pmt = pmt.deserialize_str(header + _swapped(self._items, self._dtype))
        return self._pmt

    def items(self, dtype: type, size: int | None = None) -> bytes:
        """In the machine's byte order. They must have this type and, if given, this number."""
        kind = _ITEM_TYPES[dtype]
        if not (self._dtype is dtype if self._dtype else kind.holds(self.as_pmt())):
            raise RisError(f"expected a vector of {dtype.__name__}")
        count = len(self)
        if size is not None and count != size:
            raise RisError(f"expected {size} values, but got {count}")
        if count > MAX_ITEMS:
            raise RisError(f"a PDU has at most {MAX_ITEMS} values, not {count}")
        if self._dtype is None:
            serial = pmt.serialize_str(self.as_pmt())
            self._items = _swapped(serial[_HEADER.size + serial[_HEADER.size - 1] :], dtype)
            self._dtype = dtype
        return self._items

    def array(self, dtype: type, size: int | None = None) -> np.ndarray:
        """A copy of the `items`."""
        return np.frombuffer(bytearray(self.items(dtype, size)), dtype)


def _swapped(items: bytes, dtype: type) -> bytes:
    """Between the machine's byte order and the serial form's."""
    if dtype is np.uint8 or sys.byteorder == "big":
        return items
    words = array.array("I", items)
    words.byteswap()
    return words.tobytes()


def to_rows(vectors: Sequence[Vector | None], dtype: type, size: int) -> np.ndarray:
    """`Vector.array` of many vectors, as (count, size)."""
    rows = [(_MISSING if vector is None else vector).items(dtype, size) for vector in vectors]
    return np.frombuffer(bytearray().join(rows), dtype).reshape(-1, size)


_MISSING = Vector(pmt.PMT_NIL)


def to_phases(vectors: Sequence[Vector], cells: int, cols: int | None = None) -> np.ndarray:
    """Radians in [0, 2π), float32 (count, cells), from radians within one turn either way.

    With the panel's `cols`, they may be unwrapped too, unless they look like degrees.
    """
    phases = to_rows(vectors, np.float32, cells)
    # As integers, the bits of a negative number and of NaN are larger too.
    bits = phases.view(np.uint32)
    if bits.item(bits.argmax()) < _TURN_BITS:
        return phases
    for row in phases:
        largest = float(np.abs(row).max())
        if not largest < np.inf:
            raise RisError("the phases hold NaN or infinity")
        if largest > MAX_RADIANS and not (cols and _are_unwrapped(row.reshape(-1, cols), largest)):
            raise RisError(
                "a phase is more than 2π; give phases in radians, not degrees, and wrap them"
            )
    return wrap(phases.astype(np.float64))


def _are_unwrapped(phases: np.ndarray, largest: float) -> bool:
    return largest <= MAX_UNWRAPPED_RADIANS and not looks_like_degrees(phases)
