"""The one way to compile loops that NumPy cannot express.

Mark a function that Python calls with `@kernel`, and a function that only kernels call with
`@inner`. Both keep their signatures for mypy, and both are written in the Python that numba knows.

    @inner
    def squared(value: float) -> float:
        return value * value

    @kernel(nogil=True, fastmath=True)
    def energy(values: np.ndarray) -> float:
        overall = 0.0
        for value in values:
            overall += squared(value)
        return overall

numba loads at a kernel's first call, which compiles it or finds it in a cache. Division
by zero follows NumPy's rules, and indexes are not checked. Two environment variables help to debug:
`NUMBA_BOUNDSCHECK=1` checks every index, and `NUMBA_DISABLE_JIT=1` runs all as plain Python.

Compiled code widens every integer to 64 bits, and a float32 to 64 bits when it meets a Python
float. NumPy does neither, so convert such values yourself where the result must be the same.
Define no function inside a compiled one, and give a comprehension a function of its own: numba
may otherwise drop a write to an array as unused.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import NamedTuple, ParamSpec, TypeVar, overload

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")


class KernelRecipe(NamedTuple):
    """How a marked function is compiled."""

    source: Callable[..., object]
    nogil: bool = False
    fastmath: bool = False
    allocates: bool = True
    lowering: str = ""
    """The module that generates this function's machine code, if `source` is not what compiles."""


RECIPES: dict[Callable[..., object], KernelRecipe] = {}
"""Of every function that kernels may call."""


@overload
def kernel(function: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def kernel(
    *, nogil: bool = False, fastmath: bool = False, standalone: bool = False
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def kernel(
    function: Callable[P, R] | None = None,
    /,
    *,
    nogil: bool = False,
    fastmath: bool = False,
    standalone: bool = False,
) -> object:
    """Compile a function that Python calls. Other kernels may call it too.

    `nogil` lets other threads run meanwhile. It suits long kernels only, since the GIL takes long
    to get back. `fastmath` lets the compiler reorder arithmetic, so that last digits may differ
    between machines. It holds for this function alone, and not for those that it calls.

    Once a `standalone` kernel is in the cache, it runs without loading numba. It keeps the
    rules of `inner(allocates=False)`. Its arguments are numbers, C-ordered arrays and
    tuples of these, given by position and with the same types in every call. It returns numbers.
    """
    if function is None:
        return partial(kernel, nogil=nogil, fastmath=fastmath, standalone=standalone)
    recipe = KernelRecipe(function, nogil, fastmath, allocates=not standalone)
    run: Callable[..., object]

    def first_call(*args: object, **kwargs: object) -> object:
        nonlocal run
        run = _prepared(recipe, args)
        return run(*args, **kwargs)

    run = first_call

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> object:
        try:
            return run(*args, **kwargs)
        except SystemError as error:
            raise _signal_behind(error) from None

    RECIPES[call] = recipe
    return call


@overload
def inner(function: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def inner(
    *, fastmath: bool = False, allocates: bool = True
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def inner(
    function: Callable[P, R] | None = None, /, *, fastmath: bool = False, allocates: bool = True
) -> object:
    """Let kernels call a function. A call from Python runs it as plain Python.

    `allocates=False` says that it returns no array, and that neither it nor its callees make an
    array, change a list or raise. It then counts no references, so it compiles and runs faster.
    """
    if function is None:
        return partial(inner, fastmath=fastmath, allocates=allocates)
    RECIPES[function] = KernelRecipe(function, fastmath=fastmath, allocates=allocates)
    return function


def lowered_by(module: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Mark a function whose compiled form `module` gives to numba when it is imported."""

    def mark(function: Callable[P, R]) -> Callable[P, R]:
        RECIPES[function] = KernelRecipe(function, lowering=module)
        return function

    return mark


def kernel_input(values: np.ndarray, dtype: type) -> np.ndarray:
    """`values` as one kind of array, so that a kernel compiles once. It copies only if need be."""
    view: np.ndarray = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def _prepared(recipe: KernelRecipe, args: tuple[object, ...]) -> Callable[..., object]:
    from .compiler import standalone

    if not recipe.allocates and (run := standalone.loaded(recipe, args)):
        return run
    from .compiler import backend

    return backend.runnable(recipe)


def _signal_behind(error: SystemError) -> BaseException:
    """What a signal's handler raised while numba returned arrays, and wrapped once for each."""
    cause: BaseException = error
    while isinstance(cause, SystemError) and cause.__cause__:
        cause = cause.__cause__
    return cause
