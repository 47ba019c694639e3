"""The pipelines of kernels, and of the functions that are only ever linked into a kernel.

Numba optimizes every function and generates its machine code, and does so again for each caller in the call chain. A
sampler is a chain of five or six functions, and only the outermost code runs. Skipping the others is several times
faster. This depends on Numba's private names, so pyproject.toml caps its version.
"""

import functools
from collections.abc import Callable

from llvmlite import binding, ir
from numba.core import cgutils, compiler
from numba.core.codegen import CodeLibrary, CPUCodegen, JITCodeLibrary

from samebits.jit.passes import MinimalPipeline


def prefer_wide_vectors(function: ir.Function) -> None:
    """Allow 512-bit vectors in the loops of `function`. On Intel, LLVM's default is 256 bits."""
    set.add(function.attributes, '"prefer-vector-width"="512"')  # llvmlite's `add` rejects an attribute with a value


def _simplify(module: binding.ModuleRef, target: CPUCodegen) -> None:
    """Shrink `module` with a few cheap passes. Numba runs its whole function pipeline here, and again on the kernel."""
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, target._pass_builder())


def _list_dependencies(libraries: list[CodeLibrary]) -> list[CodeLibrary]:
    """Return `libraries` and all that they call. Callers come first, since LLVM links only referenced functions."""
    postorder: dict[CodeLibrary, None] = {}

    def visit(library: CodeLibrary) -> None:
        if library not in postorder:
            for callee in library._linking_libraries if isinstance(library, _LinkOnlyLibrary) else ():
                visit(callee)
            postorder[library] = None

    for library in libraries:
        visit(library)
    return list(reversed(postorder))


def _link_dependencies(module: binding.ModuleRef, libraries: list[CodeLibrary]) -> None:
    for library in _list_dependencies(libraries):
        is_link_only = isinstance(library, _LinkOnlyLibrary)
        module.link_in(library.module if is_link_only else library._get_module_for_linking(), preserve=True)


class _NullCodegen:
    def set_env(self, name: str, environment: object) -> None:
        """Do nothing, since there is no machine code to receive `environment`."""


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    codegen = _NullCodegen()

    def __init__(self, target: CPUCodegen, name: str) -> None:
        CodeLibrary.__init__(self, target, name)
        self._linking_libraries: list[CodeLibrary] = []

    def add_ir_module(self, module: ir.Module) -> None:
        self._ir_module = module

    @functools.cached_property
    def module(self) -> binding.ModuleRef:
        """The function without its callees. Type inference compiles some functions that are never linked."""
        for function in self._ir_module.functions:
            if not function.is_declaration:
                prefer_wide_vectors(function)  # it may receive an inlined loop
                function.linkage = function.linkage or "linkonce_odr"
        module = binding.parse_assembly(cgutils.normalize_ir_text(str(self._ir_module)))
        module.verify()
        _simplify(module, self._codegen)
        del self._ir_module
        return module

    def _get_module_for_linking(self) -> binding.ModuleRef:
        """Return the function with its callees, for a user's kernel."""
        module = self.module.clone()
        _link_dependencies(module, self._linking_libraries)
        return module

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        _simplify(module, self._codegen)

    def finalize(self) -> None:
        _link_dependencies(self._final_module, self._linking_libraries)
        self._linking_libraries: list[CodeLibrary] = []
        super().finalize()

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class LinkOnly(MinimalPipeline):
    """A `pipeline_class` that stops at LLVM IR."""

    def compile_extra(self, function: Callable[..., object]) -> compiler.CompileResult:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class KernelPipeline(MinimalPipeline):
    """A `pipeline_class` that links each callee once, and optimizes the whole."""

    def compile_extra(self, function: Callable[..., object]) -> compiler.CompileResult:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)
