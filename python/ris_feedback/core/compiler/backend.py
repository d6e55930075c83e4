"""Hands a kernel to numba, with its callees as `pieces` and with our own cache."""

# numba's own annotations do not describe its private parts.
# mypy: disable-error-code="attr-defined, assignment, misc, call-overload"

import functools
import importlib
import inspect
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import llvmlite
import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, compiler, config, serialize, targetconfig, types
from numba.core.base import BaseContext
from numba.core.imputils import lower_builtin
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys
from numba.core.typing import Signature, templates

from ..kernels import RECIPES, KernelRecipe
from . import cache
from .digest import compiler_digest, digest_of, reached_from
from .pieces import Pipeline, compiled_piece
from .shortcuts import Types, shortcuts


def runnable(recipe: KernelRecipe) -> Callable[..., object]:
    """What runs a kernel: its compiled form for each call's types, or else its source."""
    if not config.DISABLE_JIT:
        return _dispatcher(recipe)

    def interpreted(*args: object, **kwargs: object) -> object:
        with np.errstate(divide="ignore", invalid="ignore"):
            return recipe.source(*args, **kwargs)

    return interpreted


@functools.cache
def _dispatcher(recipe: KernelRecipe) -> CPUDispatcher:
    options = {"nopython": True, "nogil": recipe.nogil, "no_cfunc_wrapper": True}
    options = options | {"fastmath": recipe.fastmath, "error_model": "numpy"}
    dispatcher = CPUDispatcher(recipe.source, targetoptions=options, pipeline_class=Pipeline)
    dispatcher._cache = _Cache(recipe)
    dispatcher._compiler.compile = compiling(recipe)(dispatcher._compiler.compile)
    return dispatcher


@contextmanager
def compiling(recipe: KernelRecipe) -> Iterator[None]:
    """Make a kernel's callees known to numba, and take the `shortcuts` while it works."""
    with shortcuts():
        for callee in reached_from(recipe):
            _introduce(callee)
        yield


@functools.cache
def _introduce(function: Callable[..., object]) -> None:
    """Tell numba how to type and compile a call of a marked function."""
    recipe = RECIPES[function]
    if recipe.lowering:
        importlib.import_module(recipe.lowering)
        return
    parameters = inspect.signature(recipe.source)

    class Call(templates.AbstractTemplate):
        key = function

        def generic(self, args: Types, kwargs: dict[str, types.Type]) -> Signature:
            given = parameters.bind(*args, **kwargs).arguments
            # A constant argument would otherwise get a copy of the function for itself.
            kinds = tuple(
                types.unliteral(given[name]) if name in given else types.Omitted(parameter.default)
                for name, parameter in parameters.parameters.items()
            )
            piece = _callee(recipe, kinds, targetconfig.ConfigStack().top().nrt)
            return piece.signature.replace(pysig=parameters)

    def call(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        piece = _callee(recipe, signature.args, context.enable_nrt)
        context.add_linking_libs([piece.library])
        return context.call_internal(builder, piece.fndesc, signature, args)

    templates.infer_global(function, types.Function(Call))
    lower_builtin(function, types.VarArg(types.Any))(call)


def _callee(recipe: KernelRecipe, args: Types, caller_allocates: bool) -> compiler.CompileResult:
    piece = compiled_piece(recipe, args, allocates=caller_allocates and recipe.allocates)
    result = cpu_target.target_context.data_model_manager[piece.signature.return_type]
    if caller_allocates and not recipe.allocates and result.contains_nrt_meminfo():
        raise TypeError(f"{recipe.source.__name__} has allocates=False, so it may return no array")
    return piece


class _Cache(caching.NullCache):
    """Keeps a kernel in the `cache`, under a name that all its code goes into."""

    def __init__(self, recipe: KernelRecipe) -> None:
        self._source = recipe.source
        self._recipe = recipe

    def _entry(self, args: Types, target: BaseContext) -> cache.CacheEntry:
        tools = numba.__version__, llvmlite.__version__, np.__version__
        settings = config.BOUNDSCHECK, repr(config.OPT), config.DEBUGINFO_DEFAULT
        machine = target.codegen().magic_tuple()
        return cache.CacheEntry(
            f"{self._source.__module__}.{self._source.__name__}",
            code=digest_of(self._recipe, tools, compiler_digest()),
            variant=digest_of(tuple(map(_described, args)), settings, machine),
        )

    def load_overload(self, sig: Types, target: BaseContext) -> compiler.CompileResult | None:
        path = cache.find(self._entry(sig, target))
        if path is None:
            return None
        # numba's own cache would also load all that it needs to compile, such as SciPy.
        rtsys.initialize(target)
        return compiler.CompileResult._rebuild(target, *pickle.loads(path.read_bytes()))

    def save_overload(self, sig: Types, result: compiler.CompileResult) -> None:
        if not result.library.has_dynamic_globals:  # Those are addresses in this process.
            entry = self._entry(sig, result.target_context)
            cache.write(entry, serialize.dumps(result._reduce()))


def _described(kind: types.Type) -> object:
    """A type's name, with the names of a tuple's fields, which numba leaves out."""
    if isinstance(kind, types.BaseTuple):
        return str(kind), getattr(kind, "fields", ()), tuple(map(_described, kind))
    return str(kind)
