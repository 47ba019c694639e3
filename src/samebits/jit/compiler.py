"""Compile the CPU's kernels on first use, through the disk cache.

Numba's own cache misses changes to callees in other files, and loads damaged machine code. Here a kernel has one
signature, and its symbol name is its cache key.
"""

import functools
import pickle
import sysconfig
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from numba import types
from numba.core import serialize
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numpy.typing import DTypeLike

from samebits.jit.cache import list_kernel_keys, read_entry, write_entry
from samebits.jit.compiler_thread import run_compiler
from samebits.jit.decorators import JIT_OPTIONS, NumbaType
from samebits.jit.link_only import KernelPipeline
from samebits.jit.numba_api import Signature
from samebits.jit.registries import compile_with_core_registries

type Kernel = Callable[..., Any]
"""A compiled entry point. It converts its arguments without checking them, so they must match its signature."""
type SourceFunction = Callable[..., object]
"""A Python function for Numba to compile."""

HAS_GIL = not sysconfig.get_config_var("Py_GIL_DISABLED")
"""Whether a kernel with `nogil=False` excludes other threads."""
ITEM_VECTOR = object()
"""In the signature of a `lazy_kernel`, a contiguous vector of the dtype that the caller selects."""
STREAM = object()
"""In the signature of a `lazy_kernel`, a stream of the engine that the caller selects."""

_LOADED_CODE: dict[str, CompileResult] = {}
"""By cache key. It keeps the machine code alive, and prevents a symbol from being defined twice."""


class Callback(NamedTuple):
    """A compiled C function, which stays valid until the process exits."""

    address: int


def _load_or_compile(
    function: SourceFunction, key_parts: tuple[object, ...], build: Callable[[SourceFunction], CompileResult]
) -> CompileResult:
    """Return the cached code of `function`, or that which `build` compiles from a copy named by the cache key."""
    context, code = cpu_target.target_context, function.__code__
    identity = (function.__module__, function.__qualname__, code.co_code, key_parts)
    key, *portable_keys = list_kernel_keys(function.__name__.strip("<>"), identity, context.codegen().magic_tuple())
    if key in _LOADED_CODE:
        return _LOADED_CODE[key]
    if (payload := read_entry(key, *portable_keys)) is not None:
        rtsys.initialize(context)  # and not `context.refresh()`, whose imports would double the time of a warm start
        _LOADED_CODE[key] = CompileResult._rebuild(context, *pickle.loads(payload))
    else:
        renamed = FunctionType(code, function.__globals__, closure=function.__closure__)
        renamed.__qualname__ = key
        result = _LOADED_CODE[key] = compile_with_core_registries(lambda: build(renamed))
        if not result.library.has_dynamic_globals:  # addresses in this process
            write_entry(key, serialize.dumps(result._reduce()))
    return _LOADED_CODE[key]


def create_dispatcher(function: SourceFunction, *, nogil: bool = True) -> Dispatcher:
    """Return an uncompiled, uncached dispatcher of `function` with the options of a kernel."""
    return numba.njit(nogil=nogil, no_cfunc_wrapper=True, pipeline_class=KernelPipeline, **JIT_OPTIONS)(function)


def compile_kernel(
    function: SourceFunction, signature: tuple[NumbaType, ...], variant: str = "", *, nogil: bool = True
) -> Kernel:
    """Return the entry point of `function` for the argument types `signature`.

    `variant` is part of the cache key, and must identify every value that `function` closes over and that `signature`
    does not determine. The kernel releases the GIL if `nogil` is true.
    """

    def build(renamed: SourceFunction) -> CompileResult:
        dispatcher = create_dispatcher(renamed, nogil=nogil)
        dispatcher.compile(signature)
        return dispatcher.overloads[signature]

    result = run_compiler(lambda: _load_or_compile(function, (str(signature), variant, nogil), build))
    return cast(Kernel, result.entry_point)


def get_compile_result(kernel: Kernel) -> CompileResult:
    """Return the code and the signature of a result of `compile_kernel`."""
    return next(result for result in _LOADED_CODE.values() if result.entry_point is kernel)


def compile_callback(function: SourceFunction, signature: Signature, variant: str) -> Callback:
    """Return `function` as a C function of `signature`. `variant` is as in `compile_kernel`."""

    def build(renamed: SourceFunction) -> CompileResult:
        return CFunc(renamed, (signature.args, signature.return_type), {}, dict(JIT_OPTIONS))._compile_uncached()

    def load_address() -> int:
        result = _load_or_compile(function, ("callback", str(signature), variant), build)
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))

    return Callback(run_compiler(load_address))


def get_vector_type(dtype: DTypeLike) -> NumbaType:
    """Return the Numba type of a contiguous vector of `dtype`."""
    return numba.from_dtype(np.dtype(dtype))[::1]


def lazy_kernel(*signature: NumbaType, nogil: bool = True) -> Callable[[SourceFunction], Callable[..., Kernel]]:
    """Replace a function by a getter that compiles its kernel on first use: `name(engine, dtype)(*arguments)`.

    The getter takes `engine` only if `signature` contains `STREAM`, and `dtype` only if it contains `ITEM_VECTOR`.
    """

    def decorate(function: SourceFunction) -> Callable[..., Kernel]:
        @functools.cache
        def get_kernel(*selection: Any) -> Kernel:
            def resolve_type(argument: NumbaType) -> NumbaType:
                if argument is STREAM:
                    return types.NamedUniTuple(types.uint64, len(selection[0]._fields), selection[0])
                return get_vector_type(selection[-1]) if argument is ITEM_VECTOR else argument

            return compile_kernel(function, tuple(map(resolve_type, signature)), nogil=nogil)

        return get_kernel

    return decorate
