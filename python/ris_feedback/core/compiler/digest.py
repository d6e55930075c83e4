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

_COMPILER = "backend", "library", "lowering", "pieces", "shortcuts"


def digest_of(*values: object) -> str:
    """16 hex digits for recipes, functions, modules and constants, with all that they use."""
    digest = hashlib.sha256()
    for part in _Walk().parts(values):
        digest.update(repr(part).encode() + b"\n")
    return digest.hexdigest()[:16]


@functools.cache
def compiler_digest() -> str:
    """Of the modules that decide what a kernel is compiled to."""
    return digest_of(*(find_spec(f".{name}", __package__) for name in _COMPILER))


def reached_from(recipe: KernelRecipe) -> list[Callable[..., object]]:
    """The marked functions that a kernel calls, directly or through others."""
    walk = _Walk()
    for _ in walk.parts(recipe):
        pass
    return [function for function in walk.seen if function in RECIPES]


class _Walk:
    def __init__(self) -> None:
        self.seen: dict[Callable[..., object], int] = {}
        self._modules: set[str] = set()

    def parts(self, value: object) -> Iterator[object]:
        """Plain values that, in this order, say what `value` does."""
        if isinstance(value, KernelRecipe):
            yield value.nogil, value.fastmath, value.allocates
            if value.lowering:
                yield from self.parts(find_spec(value.lowering))
            else:
                yield from self._body(value.source)
        elif isinstance(value, ModuleSpec):
            yield from self._module(value)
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
        yield from self._code(function.__code__, function.__globals__)

    def _module(self, spec: ModuleSpec) -> Iterator[object]:
        """All of a module's code. It is not imported, as only compiling needs it."""
        yield spec.name
        if spec.name not in self._modules:
            self._modules.add(spec.name)
            code = cast(InspectLoader, spec.loader).get_code(spec.name)
            yield from self._code(cast(CodeType, code), {})

    def _code(self, code: CodeType, names: dict[str, object]) -> Iterator[object]:
        yield sys.version_info[:2], code.co_varnames[: code.co_argcount]
        owner: object = None
        steps = list(dis.get_instructions(code))
        for step, following in zip(steps, steps[1:] + steps[:1], strict=True):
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
            yield from self._code(value, names) if inspect.iscode(value) else self.parts(value)
