"""Tells whether compiled code is still that of its source.

A kernel's digest follows the names in its bytecode to every function and constant that it uses, in
whichever file. Comments, docstrings, annotations and line numbers are no part of it.
"""

import dis
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from importlib.abc import InspectLoader
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import CodeType, FunctionType, ModuleType
from typing import cast

import numpy as np

from ..kernels import RECIPES, KernelRecipe

_COMPILER = "backend", "counting", "library", "lowering", "pieces", "shortcuts"


def digest_of(*values: object) -> str:
    """16 hex digits for recipes, functions and constants, with all that they use."""
    return _hashed(_Walk().parts(values))


@functools.cache
def compiler_digest() -> str:
    """Of the modules that decide what a kernel is compiled to."""
    return digest_of(*(_module_digest(f"{__package__}.{name}") for name in _COMPILER))


def reached_from(recipe: KernelRecipe) -> list[Callable[..., object]]:
    """The marked functions that a kernel calls, directly or through others."""
    walk = _Walk()
    for _ in walk.parts(recipe):
        pass
    return [function for function in walk.seen if function in RECIPES]


@functools.cache
def _module_digest(name: str) -> str:
    """Of all of a module's code. It is not imported, as only compiling needs it."""
    loader = cast(InspectLoader, cast(ModuleSpec, find_spec(name)).loader)
    return _hashed(_Walk().steps(cast(CodeType, loader.get_code(name)), {}))


def _hashed(parts: Iterator[object]) -> str:
    return hashlib.sha256("\n".join(map(repr, parts)).encode()).hexdigest()[:16]


class _Walk:
    def __init__(self) -> None:
        self.seen: dict[Callable[..., object], int] = {}

    def parts(self, value: object) -> Iterator[object]:
        """Plain values that, in this order, say what `value` does."""
        if isinstance(value, KernelRecipe):
            yield value.nogil, value.fastmath, value.allocates
            if value.lowering:
                yield _module_digest(value.lowering)
            else:
                yield from self._body(value.source)
        elif isinstance(value, FunctionType):
            yield from self._function(value)
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
        elif isinstance(value, tuple):
            yield len(value), getattr(value, "_fields", None)
            for item in value:
                yield from self.parts(item)
        elif isinstance(value, frozenset):
            yield sorted(map(repr, value))
        elif isinstance(value, type):
            yield value.__module__, value.__qualname__, getattr(value, "_fields", None)
            yield getattr(value, "_field_defaults", None)
        elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | None):
            yield type(value), value
        elif hasattr(value, "py_func"):  # Compiled by numba's own decorator.
            yield from self._body(value.py_func)
        else:
            yield type(value), getattr(value, "__name__", None)

    def _function(self, function: FunctionType) -> Iterator[object]:
        if function in self.seen:
            yield self.seen[function]
            return
        self.seen[function] = len(self.seen)
        yield function.__module__, function.__qualname__
        if function in RECIPES:
            yield from self.parts(RECIPES[function])

    def _body(self, function: Callable[..., object]) -> Iterator[object]:
        assert isinstance(function, FunctionType)
        yield from self.parts(function.__defaults__)
        yield from self.parts(tuple(cell.cell_contents for cell in function.__closure__ or ()))
        yield from self.steps(function.__code__, function.__globals__)

    def steps(self, code: CodeType, names: dict[str, object]) -> Iterator[object]:
        yield sys.version_info[:2], code.co_varnames[: code.co_argcount]
        owner: object = None
        listing = list(dis.get_instructions(code))
        for step, following in zip(listing, listing[1:] + listing[:1], strict=True):
            value = step.argval
            if following.argval == "__doc__":
                continue
            if step.opname == "LOAD_GLOBAL":
                value = names.get(value, value)
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(
                owner, ModuleType | type
            ):
                value = getattr(owner, value, value)
            owner = value
            yield step.opcode
            yield from self.steps(value, names) if inspect.iscode(value) else self.parts(value)
