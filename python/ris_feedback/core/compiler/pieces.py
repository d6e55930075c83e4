"""Compiles one function of a kernel to LLVM code, more cheaply than numba does by itself.

numba optimises each function and turns it into machine code, then does both again inside each
caller, so the work grows with the depth of the calls. A *piece* leaves both to the kernel.
"""

# numba's own annotations do not describe its private parts.
# mypy: disable-error-code="attr-defined, assignment, misc"

import functools

from llvmlite import binding
from numba.core import codegen, compiler, compiler_machinery, typed_passes, untyped_passes
from numba.core.registry import cpu_target

from ..kernels import KernelRecipe
from .counting import KernelLibrary
from .lowering import LeanLowering
from .shortcuts import PlainBuiltins, Types

_FOR_ALLOCATING_CODE = (
    untyped_passes.InlineClosureLikes,
    untyped_passes.InlineInlinables,
    typed_passes.InlineOverloads,
)


@functools.cache
def compiled_piece(recipe: KernelRecipe, args: Types, *, allocates: bool) -> compiler.CompileResult:
    """Unless a piece `allocates`, it counts no references to arrays."""
    flags, target = _QuickFlags(), cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.fastmath, flags.error_model = allocates, recipe.fastmath, "numpy"
    flags.no_rewrites = not allocates  # Rewrites serve array expressions, which allocate.
    library = _PieceLibrary(target.codegen(), recipe.source.__name__)
    piece = compiler.compile_extra(
        cpu_target.typing_context, target, recipe.source, args, None, flags, {}, library, Pipeline
    )
    return piece._replace(type_annotation=None, metadata=None)  # They hold all of numba's steps.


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
        # LLVM drops unused arguments, such as most fields of a tuple, only from private functions.
        # An internal one would keep its name, and the next kernel would call it with all of them.
        for function in module.functions:
            if not (function.is_declaration or function.name in entries):
                function.linkage = binding.Linkage.private
        return module

    def _own_module(self) -> binding.ModuleRef:
        return super()._get_module_for_linking()

    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        """Only enough to keep the code small."""
        for function in module.functions:
            if not function.is_declaration:
                passes = binding.create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_simplify_cfg_pass()
                passes.add_instruction_combine_pass()
                passes.run(function, self._codegen._pass_builder(opt=1))

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Pipeline(compiler.CompilerBase):
    """numba's passes, with some replaced or left out. Kernels have no `with` to lift."""

    def define_pipelines(self) -> list[compiler_machinery.PassManager]:
        if self.state.library is None:  # A piece brings its own.
            name = self.state.func_id.func_qualname
            self.state.library = KernelLibrary(self.state.targetctx.codegen(), name)
            self.state.library.enable_object_caching()
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        ours = {
            untyped_passes.WithLifting: PlainBuiltins,
            typed_passes.NativeLowering: LeanLowering,
        }
        pipeline.passes = [
            (ours.get(step, step), description)
            for step, description in pipeline.passes
            if self.state.flags.nrt or step not in _FOR_ALLOCATING_CODE
        ]
        pipeline.finalize()
        return [pipeline]
