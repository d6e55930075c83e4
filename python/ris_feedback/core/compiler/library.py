"""Compiles a `standalone` kernel to object code that needs nothing but Python's own C functions."""

# numba's own annotations do not describe its private parts.
# mypy: disable-error-code="attr-defined, assignment"

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.np.arrayobj import populate_array

from ..kernels import KernelRecipe
from .backend import compiling
from .pieces import compiled_piece
from .standalone import ENTRY

_INT, _SIZE, _POINTER = ir.IntType(32), cgutils.intp_t, cgutils.voidptr_t
_SIZES = _SIZE.as_pointer()
_BUFFER_FIELDS = {
    "buf": _POINTER,
    "obj": _POINTER,
    "len": _SIZE,
    "itemsize": _SIZE,
    "readonly": _INT,
    "ndim": _INT,
    "format": _POINTER,
    "shape": _SIZES,
    "strides": _SIZES,
    "suboffsets": _SIZES,
    "internal": _POINTER,
}
"""Python's Py_buffer."""
_WRITABLE, _FORMAT, _C_CONTIGUOUS = 0x01, 0x04, 0x38


@global_compiler_lock
def object_code(recipe: KernelRecipe, args: tuple[object, ...]) -> bytes:
    """For arguments of the same types as `args`."""
    target = cpu_target.target_context
    codegen = target.codegen()
    library = codegen.create_library(ENTRY)
    with compiling(recipe), target.push_code_library(library):
        entry = _EntryWriter(library.create_ir_module(ENTRY), recipe.source.__name__)
        kind, values = entry.unpacked(entry.builder.function.args[0], args)
        piece = compiled_piece(recipe, kind.types, allocates=False)
        entry.call(piece, cgutils.unpack_tuple(entry.builder, values), recipe.nogil)
    library.add_ir_module(entry.builder.module)
    module = library._final_module
    module.link_in(piece.library._get_module_for_linking(), preserve=True)
    for function in module.functions:
        if not function.is_declaration and function.name != ENTRY:
            function.linkage = "internal"
    passes, pass_builder = codegen._module_pass_manager(opt=2)
    passes.run(module, pass_builder)
    triple, processor, features = codegen.magic_tuple()
    machine = binding.Target.from_triple(triple).create_target_machine(
        processor, features, opt=3, reloc="pic", codemodel="small"
    )
    return machine.emit_object(module)


class _EntryWriter:
    """Writes the function that checks Python's arguments, unpacks them and calls the kernel."""

    def __init__(self, module: ir.Module, name: str) -> None:
        self._name, self._target = name, cpu_target.target_context.subtarget(enable_nrt=False)
        function = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER]), ENTRY)
        self.builder = ir.IRBuilder(function.append_basic_block())
        self._python = self._target.get_python_api(self.builder)
        self._buffer = self.builder.alloca(ir.LiteralStructType(_BUFFER_FIELDS.values()))
        self._refusal = function.append_basic_block()
        with self.builder.goto_block(self._refusal):
            self._raise(
                "TypeError", "takes only the types of its first call, with C-ordered arrays"
            )

    def unpacked(self, item: ir.Value, example: object) -> tuple[types.Type, ir.Value]:
        """The type of `example`, and the value of an `item` that has been checked to have it."""
        if isinstance(example, np.ndarray):
            return self._array(item, example)
        if isinstance(example, tuple):
            self._require(self._python.tuple_size(item), len(example))
            members = (self._python.tuple_getitem(item, index) for index in range(len(example)))
            kinds, values = zip(*map(self.unpacked, members, example), strict=True)
            kind = types.BaseTuple.from_types(kinds, type(example))
            return kind, self._target.make_tuple(self.builder, kind, values)
        kind = numba.typeof(example)
        if isinstance(kind, types.Float):
            given, value = types.float64, self._python.float_as_double(item)
        else:
            given, value = types.int64, self._python.long_as_longlong(item)
        self._require(self._python.err_occurred(), None)
        return kind, self._target.cast(self.builder, value, given, kind)

    def call(self, piece: CompileResult, args: list[ir.Value], nogil: bool) -> None:
        thread = self._python.save_thread() if nogil else None
        status, result = self._target.call_internal_no_propagate(
            self.builder, piece.fndesc, piece.signature, args
        )
        if nogil:
            self._python.restore_thread(thread)
        with self.builder.if_then(status.is_error):
            self._raise("RuntimeError", "failed. NUMBA_DISABLE_JIT=1 shows where")
        self.builder.ret(self._python.from_native_value(piece.signature.return_type, result))

    def _array(self, item: ir.Value, example: np.ndarray) -> tuple[types.Type, ir.Value]:
        builder, buffer = self.builder, self.builder.bitcast(self._buffer, _POINTER)
        flags = _C_CONTIGUOUS | _FORMAT | _WRITABLE * example.flags.writeable
        self._require(self._c("PyObject_GetBuffer", _INT, item, buffer, _INT(flags)), 0)

        def field(name: str) -> ir.Value:
            place = list(_BUFFER_FIELDS).index(name)
            return builder.load(cgutils.gep_inbounds(builder, self._buffer, 0, place))

        wanted = self._target.insert_const_string(builder.module, memoryview(example.data).format)
        misfit = builder.or_(
            self._c("strcmp", _INT, field("format"), wanted),
            builder.xor(field("ndim"), _INT(example.ndim)),
        )
        with builder.if_then(cgutils.is_not_null(builder, misfit)):
            self._c("PyBuffer_Release", ir.VoidType(), buffer)
            builder.branch(self._refusal)
        kind = numba.typeof(example).copy(layout="C")
        array = self._target.make_array(kind)(self._target, builder)
        shape, strides = (
            [builder.load(builder.gep(field(name), [_SIZE(axis)])) for axis in range(example.ndim)]
            for name in ("shape", "strides")
        )
        data = builder.bitcast(field("buf"), array.data.type)
        populate_array(array, data, shape, strides, example.itemsize, meminfo=None)
        # The caller's tuple keeps the array alive, and NumPy resizes no array that is referred to.
        self._c("PyBuffer_Release", ir.VoidType(), buffer)
        return kind, array._getvalue()

    def _c(self, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), args
        )

    def _require(self, value: ir.Value, expected: int | None) -> None:
        with self.builder.if_then(self.builder.icmp_signed("!=", value, value.type(expected))):
            self.builder.branch(self._refusal)

    def _raise(self, error: str, problem: str) -> None:
        # Python's symbol is a pointer to the class, where numba's of the same name is the class.
        kind = self.builder.load(ir.GlobalVariable(self.builder.module, _POINTER, f"PyExc_{error}"))
        self._python.err_set_string(kind, f"the kernel {self._name} {problem}")
        self.builder.ret(_POINTER(None))
