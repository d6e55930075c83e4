"""Writes the commonest operations in less LLVM code than numba does, with the same results.

Most of a compile goes into writing that code as text, reading it and simplifying it again.
"""

# numba's own annotations do not describe its private parts.
# mypy: disable-error-code="attr-defined, assignment, misc, no-any-return"

import operator
from collections import Counter
from collections.abc import Callable

from llvmlite.ir import Value
from numba.core import cgutils, compiler_machinery, ir, lowering, typed_passes, types
from numba.core.typing import Signature


class _LeanLower(lowering.Lower):
    def init(self) -> None:
        """Choose the variables that need no place in memory, but are one LLVM value."""
        super().init()
        steps = [step for block in self.blocks.values() for step in block.find_insts(ir.Assign)]
        once = {name for name, count in Counter(s.target.name for s in steps).items() if count == 1}
        self._borrowed = once & {step.target.name for step in steps if type(step.value) is ir.Arg}
        """The caller holds these. Counting references would take a tenth of the encoder's time."""
        self._singly_assigned_vars |= (
            self._borrowed if self.context.enable_nrt else once - self._read_unset()
        )

    def _read_unset(self) -> set[str]:
        """The variables that some block reads without an earlier one having surely set them."""
        lifetime = self.func_ir.variable_lifetime
        (reads, writes), dominators = lifetime.usedefs, lifetime.cfg.dominators()
        return {
            name
            for block, names in reads.items()
            for name in names.difference(*(writes[by] for by in dominators[block] if by < block))
        }

    def lower_inst(self, inst: ir.Stmt) -> None:
        if isinstance(inst, ir.Del) and (
            inst.value in self._borrowed or not self.context.enable_nrt
        ):
            return
        super().lower_inst(inst)
        if isinstance(inst, ir.Assign) and inst.target.name in self._borrowed:
            self.decref(self.typeof(inst.target.name), self.loadvar(inst.target.name))

    def lower_binop(self, resty: types.Type, expr: ir.Expr, op: Callable[..., object]) -> Value:
        """numba would compile a function of its own for each kind of complex product and square."""
        signature, builder = self.fndesc.calltypes[expr], self.builder
        kind = signature.return_type
        if not all(isinstance(arg, types.Number) for arg in signature.args):
            return super().lower_binop(resty, expr, op)
        left, right = map(self._cast_var, (expr.lhs, expr.rhs), signature.args)
        is_square = op is operator.pow and self.typeof(expr.rhs.name) == types.literal(2)
        if is_square and isinstance(kind, types.Float):
            result = builder.fmul(left, left)
        elif op is operator.mul and isinstance(kind, types.Complex):
            (a, b), (c, d) = (cgutils.unpack_tuple(builder, z, 2) for z in (left, right))
            real = builder.fsub(builder.fmul(a, c), builder.fmul(b, d))
            imag = builder.fadd(builder.fmul(a, d), builder.fmul(b, c))
            result = cgutils.make_anonymous_struct(builder, (real, imag))
        else:
            result = self.context.get_function(op, signature)(builder, (left, right))
        return self.context.cast(builder, result, kind, resty)

    def lower_getitem(
        self, resty: types.Type, expr: ir.Expr, value: ir.Var, index: ir.Var, signature: Signature
    ) -> Value:
        if (pointer := self._item_pointer(value, index)) is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        item = self.builder.load(pointer)
        return self.context.cast(self.builder, item, signature.return_type, resty)

    def lower_setitem(
        self, target: ir.Var, index: ir.Var, value: ir.Var, signature: Signature
    ) -> None:
        if (pointer := self._item_pointer(target, index)) is None:
            super().lower_setitem(target, index, value, signature)
        else:
            self.builder.store(self._cast_var(value, self.typeof(target.name).dtype), pointer)

    def _item_pointer(self, array: ir.Var, index: ir.Var) -> Value | None:
        """Where one number of an array lies, or None for any other kind of indexing."""
        context, builder = self.context, self.builder
        kind, axes = self.typeof(array.name), self.typeof(index.name)
        is_tuple = isinstance(axes, types.BaseTuple)
        axes = tuple(axes) if is_tuple else (axes,)
        if context.enable_boundscheck or not (
            isinstance(kind, types.Array)
            and isinstance(kind.dtype, types.Number)
            and kind.aligned
            and kind.ndim == len(axes)
            and all(isinstance(axis, types.Integer) for axis in axes)
        ):
            return None
        model, value = context.data_model_manager[kind], self.loadvar(array.name)
        sizes, strides = (
            cgutils.unpack_tuple(builder, model.get(builder, value, field))
            for field in ("shape", "strides")
        )
        given, places = self.loadvar(index.name), []
        for n, axis in enumerate(axes):
            place = builder.extract_value(given, n) if is_tuple else given
            place = context.cast(builder, place, axis, types.intp)
            if axis.signed:
                from_end = builder.add(place, sizes[n])
                place = builder.select(cgutils.is_neg_int(builder, place), from_end, place)
            places.append(place)
        data = model.get(builder, value, "data")
        return cgutils.get_item_pointer2(
            context, builder, data, sizes, strides, kind.layout, places
        )


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class LeanLowering(typed_passes.NativeLowering):
    _name = "lean_lowering"
    lowering_class = _LeanLower
