"""Counts a kernel's references to arrays without atomic operations, which are slow.

numba gives each call counts of its own, even for its arguments, so no two threads share one.
"""

# numba's own annotations do not describe its private parts.
# mypy: disable-error-code="attr-defined, misc"

from llvmlite import binding, ir
from numba.core import cgutils, codegen
from numba.core.runtime import nrtdynmod


class KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        counters = ir.Module()
        nrtdynmod._define_nrt_incref(counters, _changer(counters, 1))
        nrtdynmod._define_nrt_decref(counters, _changer(counters, -1))
        self._final_module.link_in(binding.parse_assembly(str(counters)))
        super()._optimize_final_module()  # It knows them by name, and drops calls that cancel.
        for name in ("NRT_incref", "NRT_decref"):
            self._final_module.get_function(name).linkage = binding.Linkage.private


def _changer(module: ir.Module, change: int) -> ir.Function:
    """Adds `change` to a count, and returns the result."""
    word = cgutils.intp_t
    function = ir.Function(module, ir.FunctionType(word, [word.as_pointer()]), f"count_{change}")
    function.linkage = "private"
    builder, (place,) = ir.IRBuilder(function.append_basic_block()), function.args
    builder.store(count := builder.add(builder.load(place), word(change)), place)
    builder.ret(count)
    return function
