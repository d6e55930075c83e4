"""PDUs as Python values. They become PMTs only where another module's block is to get them."""

import cmath
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias, TypeVar, overload

import numpy as np
import pmt

from ris_feedback.core.errors import RisError

from . import keys
from .internals import Pmt
from .vectors import Vector, to_phases

Scalar = TypeVar("Scalar", bool, int, float, complex)
Data: TypeAlias = np.ndarray | bytes | Vector
_Value: TypeAlias = complex | Vector | Pmt

_NIL = pmt.PMT_NIL
"""A PMT has one Python object at a time, so `is` compares it, and a dict finds a symbol."""
_WRITERS: dict[type, Callable[[Any], Pmt]] = {
    bool: pmt.from_bool,
    int: pmt.from_long,
    float: pmt.from_double,
    complex: pmt.from_complex,
    Vector: Vector.as_pmt,
}


def _as_pmt(value: _Value) -> Pmt:
    return value if isinstance(value, Pmt) else _WRITERS[type(value)](value)


def _plain(value: Any) -> _Value:
    if type(value) in _WRITERS or isinstance(value, Pmt):
        return value
    if isinstance(value, np.ndarray):
        return Vector(value)
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise TypeError(f"metadata holds numbers, arrays and PMTs, not a {type(value).__name__}")


def _checked(key: Pmt) -> Pmt:
    if not isinstance(key, Pmt):
        raise TypeError(f"a metadata key is a PMT symbol, such as ris.keys.USER, not {key!r}")
    return key


def to_number(value: Pmt, kind: type[Scalar]) -> Scalar | None:
    """A PMT of any numeric type as a `kind`, or None if it is no such number."""
    number: complex
    if pmt.is_integer(value):
        number = pmt.to_long(value)
    elif pmt.is_real(value):
        number = pmt.to_double(value)
    elif pmt.is_uint64(value):
        number = pmt.to_uint64(value)
    elif kind is complex and pmt.is_complex(value):
        number = pmt.to_complex(value)
    elif kind is bool and pmt.is_bool(value):
        number = pmt.to_bool(value)
    else:
        return None
    if (kind is int and number.real % 1) or (kind is bool and number not in (0, 1)):
        return None
    return kind(number)  # type: ignore[arg-type]


class Pdu:
    """A metadata dictionary, whose keys are symbols, and a uniform vector."""

    __slots__ = ("_added", "_meta", "data")

    def __init__(self, meta: Pmt, vector: Pmt | Data) -> None:
        self._meta = meta
        self._added: dict[Pmt, _Value] = {}
        """What has been set since. It is never changed in place, so that copies can share it."""
        self.data = vector if isinstance(vector, Vector) else Vector(vector)

    @classmethod
    def of(cls, data: Data, meta: Pmt = pmt.PMT_NIL) -> "Pdu":
        """Of bytes, or of a uint8, int32, float32 or complex64 array, which is copied."""
        return cls(meta, data)

    @classmethod
    def parse(cls, message: Pmt) -> "Pdu":
        if not pmt.is_pdu(message):
            raise RisError("expected a PDU: a pair of a dictionary and a uniform vector")
        return cls(pmt.car(message), pmt.cdr(message))

    @classmethod
    def of_control(cls, message: Pmt, key: Pmt) -> "Pdu":
        """A PDU as it is. A bare value, or Companion's (name . value), goes under `key`."""
        if pmt.is_pdu(message):
            return cls.parse(message)
        return cls.of(b"").set(key, pmt.cdr(message) if pmt.is_pair(message) else message)

    def with_data(self, data: Data) -> "Pdu":
        """A new PDU with the same metadata."""
        other = Pdu(self._meta, data)
        other._added = self._added
        return other

    def copy(self) -> "Pdu":
        return self.with_data(self.data)

    def without(self, *unwanted: Pmt) -> "Pdu":
        """A copy that lacks these keys."""
        other = Pdu(reduce(pmt.dict_delete, unwanted, self._meta), self.data)
        other._added = {key: value for key, value in self._added.items() if key not in unwanted}
        return other

    @property
    def meta(self) -> Pmt:
        meta = self._meta
        for key, value in self._added.items():
            meta = pmt.dict_add(meta, key, _as_pmt(value))
        return meta

    @meta.setter
    def meta(self, meta: Pmt) -> None:
        self._meta, self._added = meta, {}

    @property
    def vector(self) -> Pmt:
        return self.data.as_pmt()

    @vector.setter
    def vector(self, vector: Pmt) -> None:
        self.data = Vector(vector)

    def message(self) -> Pmt:
        return pmt.cons(self.meta, self.vector)

    def array(self, dtype: type, size: int | None = None) -> np.ndarray:
        """The vector's values, which must have this type and, if given, this size."""
        return self.data.array(dtype, size)

    def phases(self, cells: int) -> np.ndarray:
        """The vector as radians in [0, 2π), float32 (cells,). See `to_phases`."""
        return to_phases([self.data], cells)[0]

    def octets(self) -> bytes:
        return self.data.items(np.uint8)

    def has(self, key: Pmt) -> bool:
        if _checked(key) in self._added:
            return True
        return self._meta is not _NIL and pmt.dict_has_key(self._meta, key)

    def _value(self, key: Pmt) -> _Value | None:
        value = self._added.get(_checked(key))
        if value is None and self._meta is not _NIL:
            value = pmt.dict_ref(self._meta, key, _NIL)
        return None if value is _NIL else value

    def get_pmt(self, key: Pmt) -> Pmt | None:
        """A value of the metadata as it is, or None."""
        value = self._value(key)
        return None if value is None else _as_pmt(value)

    def get_vector(self, key: Pmt) -> Vector | None:
        value = self._value(key)
        return value if value is None or isinstance(value, Vector) else Vector(_as_pmt(value))

    @overload
    def get(self, key: Pmt, kind: type[Scalar]) -> Scalar | None: ...
    @overload
    def get(self, key: Pmt, kind: type[Scalar], default: Scalar) -> Scalar: ...
    def get(self, key: Pmt, kind: type[Scalar], default: Scalar | None = None) -> Scalar | None:
        """A bool, int, float or complex value of the metadata, whichever PMT type holds it."""
        value = self._value(key)
        if value is None:
            return default
        number = value if type(value) is kind else to_number(_as_pmt(value), kind)
        if number is None:
            raise RisError(f"the metadata's {key} must be of type {kind.__name__}")
        return number

    def set(self, key: Pmt, value: complex | np.number | np.bool_ | np.ndarray | _Value) -> "Pdu":
        """Put a number, an array or a PMT in the metadata, and return this PDU."""
        self._added = {**self._added, _checked(key): _plain(value)}
        return self

    def channel(self, cells: int) -> np.ndarray | None:
        """The cascaded channel that travels in the metadata, complex64 (cells,)."""
        vector = self.get_vector(keys.CHANNEL)
        return None if vector is None else vector.array(np.complex64, cells)

    def required_direct(self) -> complex:
        """The direct path's gain, for a block that cannot do without it."""
        direct = self.get(keys.DIRECT, complex)
        if direct is None or not cmath.isfinite(direct):
            raise RisError("there is a direct path, so the metadata needs a finite `direct`")
        return direct

    @property
    def user(self) -> int:
        return self.get(keys.USER, int, 0)

    @property
    def live(self) -> bool:
        return self.has(keys.LIVE)
