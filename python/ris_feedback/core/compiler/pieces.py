"""Compiles one function of a kernel to LLVM code, more cheaply than numba does by itself.

numba optimises each function and turns it into machine code, then does both again inside each
caller, so the work grows with the depth of the calls. A *piece* leaves both to the kernel.
"""

# numba's own annotations do not describe its private parts.
# mypy: disable-error-code="attr-defined, assignment, misc"

import functools

from llvmlite import binding
from numba.core import codegen, compiler, compiler_machinery, ir, lowering, typed_passes, types
from numba.core.registry import cpu_target

from ..kernels import KernelRecipe

Types = tuple[types.Type, ...]


@functools.cache
def compiled_piece(recipe: KernelRecipe, args: Types, *, allocates: bool) -> compiler.CompileResult:
    """Unless a piece `allocates`, it counts no references to arrays."""
    flags, target = _QuickFlags(), cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.fastmath, flags.error_model = allocates, recipe.fastmath, "numpy"
    flags.no_rewrites = not allocates  # Rewrites serve array expressions, which allocate.
    library = _PieceLibrary(target.codegen(), recipe.source.__name__)
    return compiler.compile_extra(
        cpu_target.typing_context, target, recipe.source, args, None, flags, {}, library, _Pipeline
    )


class _QuickFlags(compiler.Flags):
    """numba compares the flags for every operator that it types, and so lists them each time."""

    __slots__ = ()

    def __hash__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _QuickFlags) and self._values == other._values


class _PieceLibrary(codegen.JITCodeLibrary):
    """Holds no copy of the pieces that it calls. They are joined when a kernel asks for it."""

    def __init__(self, generator: codegen.JITCPUCodegen, name: str) -> None:
        super().__init__(generator, name)
        self._callees: dict[_PieceLibrary, None] = {}
        """Direct and indirect. Each comes before those that call it."""

    def add_linking_library(self, library: codegen.CodeLibrary) -> None:
        if isinstance(library, _PieceLibrary):
            self._callees |= library._callees | {library: None}
        else:
            super().add_linking_library(library)

    def _get_module_for_linking(self) -> binding.ModuleRef:
        module = self._own_module().clone()
        entries = {function.name for function in module.functions if not function.is_declaration}
        for callee in reversed(self._callees):  # The linker takes only what is called so far.
            module.link_in(callee._own_module(), preserve=True)
        # LLVM drops unused arguments, such as most fields of a tuple, only from internal functions.
        for function in module.functions:
            if not (function.is_declaration or function.name in entries):
                function.linkage = binding.Linkage.internal
        return module

    def _own_module(self) -> binding.ModuleRef:
        return super()._get_module_for_linking()

    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        """Only enough to keep the code small."""
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager(opt=1)
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _BorrowingLower(lowering.Lower):
    """Counts no references to an argument that is never assigned to, since the caller holds it.

    Counting every array of every tuple in every call would take a tenth of the encoder's time.
    """

    @functools.cached_property
    def _borrowed(self) -> set[str]:
        steps = [step for b in self.func_ir.blocks.values() for step in b.find_insts(ir.Assign)]
        arguments = {step.target.name for step in steps if isinstance(step.value, ir.Arg)}
        return arguments - {
            step.target.name for step in steps if not isinstance(step.value, ir.Arg)
        }

    def lower_inst(self, inst: ir.Stmt) -> None:
        if isinstance(inst, ir.Del) and inst.value in self._borrowed:
            return
        super().lower_inst(inst)
        if isinstance(inst, ir.Assign) and inst.target.name in self._borrowed:
            self.decref(self.typeof(inst.target.name), self.loadvar(inst.target.name))


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _BorrowingLowering(typed_passes.NativeLowering):
    _name = "borrowing_lowering"
    lowering_class = _BorrowingLower


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[compiler_machinery.PassManager]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_BorrowingLowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
