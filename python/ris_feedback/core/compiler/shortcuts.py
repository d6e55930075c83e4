"""Spares numba work that it would repeat, or do for nothing, while it finds a kernel's types."""

# numba's own annotations do not describe its private parts.
# mypy: disable-error-code="attr-defined, assignment, misc, no-any-return, arg-type, return-value"

import functools
import gc
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from llvmlite.ir import IRBuilder, Value
from numba.core import compiler, compiler_machinery, ir, ir_utils, targetconfig, types
from numba.core.base import BaseContext
from numba.core.extending import lower_builtin, type_callable
from numba.core.registry import cpu_target
from numba.core.rewrites.static_getitem import RewriteConstGetitems
from numba.core.typing import Context, Signature
from numba.cpython.builtins import cast_int, do_minmax

Types = tuple[types.Type, ...]

_RARE_COLLECTIONS = 5_000, 5, 1_000_000
"""Thresholds for the garbage collector, which otherwise takes an eighth of a compile."""
_CALL_TYPES: dict[object, tuple[Signature, object]] = {}


@contextmanager
def shortcuts() -> Iterator[None]:
    """Use this under numba's compiler lock, so that other threads' compiles are left alone."""
    thresholds = gc.get_threshold()
    gc.set_threshold(*_RARE_COLLECTIONS)
    types.Function.get_call_type = _remembered_call_type
    try:
        _load_compiler()
        yield
    finally:
        del types.Function.get_call_type  # It inherits its own.
        gc.set_threshold(*thresholds)


@functools.cache
def _load_compiler() -> None:
    """numba would load 20 MB of SciPy, only to see that it is there."""
    from numba.np import linalg

    check, linalg.ensure_blas = linalg.ensure_blas, lambda: None
    try:
        cpu_target.target_context.refresh()
    finally:
        linalg.ensure_blas = check


def _remembered_call_type(
    function: types.Function, context: Context, args: Types, kwargs: dict[str, types.Type]
) -> Signature:
    """numba would try all of a function's meanings again wherever it meets the function."""
    if kwargs:
        return types.BaseFunction.get_call_type(function, context, args, kwargs)
    is_operator = getattr(function.typing_key, "__module__", "") == operator.add.__module__
    if is_operator and all(isinstance(arg, types.Number) for arg in args):
        args = tuple(map(types.unliteral, args))
    key = function, tuple(args), targetconfig.ConfigStack.top_or_none()
    if key not in _CALL_TYPES:
        signature = types.BaseFunction.get_call_type(function, context, args, kwargs)
        _CALL_TYPES[key] = signature, function.get_impl_key(signature)
    signature, meaning = _CALL_TYPES[key]
    function._impl_keys[signature.args] = meaning  # It depends on the flags.
    return signature


def _one_of_two(is_chosen: Callable[..., object]) -> Callable[..., object]:
    def choose(first: object, second: object) -> None: ...

    def lower(
        context: BaseContext, builder: IRBuilder, signature: Signature, args: Sequence[Value]
    ) -> Value:
        return do_minmax(context, builder, signature.args, args, is_chosen)

    type_callable(choose)(lambda context: lambda first, second: context.unify_types(first, second))
    lower_builtin(choose, types.Any, types.Any)(lower)
    return choose


_IN_PLACE = {
    (min, 2): _one_of_two(operator.lt),
    (max, 2): _one_of_two(operator.gt),
    (int, 1): cast_int,
}
"""By a builtin and its number of arguments."""


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class PlainBuiltins(compiler_machinery.FunctionPass):
    """numba would compile a function for each kind of `min`, `max`, `int` and `shape[0]`."""

    _name = "plain_builtins"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: compiler.StateDict) -> bool:
        for block in state.func_ir.blocks.values():
            constant_indexes = RewriteConstGetitems(state)
            if constant_indexes.match(state.func_ir, block, None, None):
                block.body = constant_indexes.apply().body
            for call in block.find_exprs("call"):
                callee = ir_utils.guard(ir_utils.get_definition, state.func_ir, call.func)
                if isinstance(callee, ir.Global):
                    callee.value = _IN_PLACE.get((callee.value, len(call.args)), callee.value)
        return True
