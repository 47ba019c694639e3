"""Compile without the parts of Numba that no kernel uses.

Before its first compilation, Numba imports its implementations of strings, containers and most of NumPy, and with them
SciPy's BLAS and cffi. That takes longer than a small kernel does, and each of their overloads slows type inference.
Numba still loads them when other code compiles.
"""

import contextlib
from collections.abc import Callable
from types import FunctionType

from numba.core import cpu, errors, types, typing
from numba.core.runtime import rtsys


def _load_typing_registries(context: typing.Context) -> None:
    from numba.core.typing import mathdecl

    context.install_registry(mathdecl.registry)


def _load_target_registries(context: cpu.CPUContext) -> None:
    from numba.cpython import builtins, iterators, mathimpl, numbers, rangeobj, slicing, tupleobj  # noqa: F401
    from numba.np import arrayobj  # noqa: F401

    rtsys.initialize(context)
    context.install_registry(mathimpl.registry)


_resolve_value_type = typing.Context.resolve_value_type


def _resolve_function_first(context: typing.Context, value: object) -> types.Type:
    """Look up a function directly. Numba would first import cffi, and raise and catch an error for each reference."""
    function_type = context._get_global_type(value) if type(value) is FunctionType else None
    return _resolve_value_type(context, value) if function_type is None else function_type


_REPLACEMENTS = (
    (typing.Context, "load_additional_registries", _load_typing_registries),
    (typing.Context, "resolve_value_type", _resolve_function_first),
    (cpu.CPUContext, "load_additional_registries", _load_target_registries),
)


def compile_with_core_registries[T](build: Callable[[], T]) -> T:
    """Return `build()`, called with only numbers, tuples, ranges and arrays loaded, or again with all if that fails.

    The caller must hold the compiler lock.
    """
    with contextlib.ExitStack() as stack, contextlib.suppress(errors.NumbaError, NotImplementedError):
        for cls, name, replacement in _REPLACEMENTS:
            stack.callback(setattr, cls, name, getattr(cls, name))
            setattr(cls, name, replacement)
        return build()
    return build()
