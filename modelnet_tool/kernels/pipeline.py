"""numba's compiler, less the steps whose results our kernels never use.

numba optimises every function twice, by itself and as a module, and makes machine code of it. It
does so again for each function that calls it. Helpers are always inlined, so here they stay as
plain LLVM code, and each kernel is optimised and turned into machine code once, as a whole.

This overrides private methods, which is one reason for the upper bound on numba's version.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):
    """The code of a kernel, with that of its helpers linked in."""

    def _optimize_functions(self, module: Any) -> None:
        """Skip optimising each function by itself, and only set the layout as numba would."""
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_KernelLibrary):
    """The code of a helper, which is only ever linked into a kernel."""

    def _optimize_final_module(self) -> None:
        """Do nothing: the helper is optimised as part of each kernel that calls it."""

    def _finalize_final_module(self) -> None:
        """Finish without making machine code."""
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return _NoMachineCode()


class _NoMachineCode:
    def set_env(self, name: str, environment: Any) -> None:
        """Do nothing: numba would store a pointer in the machine code, which a helper lacks."""


class KernelCompiler(Compiler):
    """The `pipeline_class` of a kernel."""

    library_class = _KernelLibrary

    def define_pipelines(self) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = self.library_class(codegen, self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class HelperCompiler(KernelCompiler):
    """The `pipeline_class` of a helper."""

    library_class = _HelperLibrary
