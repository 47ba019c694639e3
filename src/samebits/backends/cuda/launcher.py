"""Turn Python arguments into kernel parameters, and load the kernel for their types from the cache.

A *thread function* is a `jit_inline` function `(thread_index, thread_count, *arguments)`. Its arguments are nested
tuples of these:

| Python | Kernel |
|---|---|
| `int`, `Extent` | int64 |
| `float` | float64 |
| `Unsigned` | uint64 |
| A GPU array | A pointer to its first element |
"""

import functools
import importlib.metadata
import operator
import re
import struct
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from samebits.backends.cuda.runtime import BLOCK_SIZE, ArrayModule, Launch, Runtime
from samebits.backends.protocol import Array
from samebits.jit.cache import compute_source_digest, load_or_build
from samebits.jit.compiler_thread import run_compiler
from samebits.jit.cuda import assemble_cubin, compile_ptx
from samebits.jit.decorators import NumbaType, jit_closure

type ThreadFunction = Callable[..., None]
SOURCE_DIGEST = compute_source_digest(("backends/cuda",))
_BLOCKS_PER_MULTIPROCESSOR = 32
_MAX_BLOCK_COUNT = 2**31 - 1


class Unsigned(int):
    """An integer that a kernel receives as a uint64."""

    __slots__ = ()


class Extent(int):
    """A length or a stride. Unlike other arguments, it is the same for every launch with one layout."""

    __slots__ = ()


_SCALAR_TYPES = {
    int: (types.int64, "q"),
    Extent: (types.int64, "q"),
    float: (types.float64, "d"),
    Unsigned: (types.uint64, "Q"),
}


get_address: Callable[[Array], int] = operator.attrgetter("data.ptr")


class Kernel(NamedTuple):
    launch: Launch
    pack: Callable[..., bytes]
    """Encodes the flattened arguments."""


def flatten_arguments(arguments: tuple[Any, ...], values: list[int | float]) -> Hashable:
    """Append the scalars of `arguments` to `values`, and return a description of their types."""
    signature: list[object] = [type(arguments)]
    for argument in arguments:
        if type(argument) in _SCALAR_TYPES:
            values.append(argument)
            signature.append(type(argument))
        elif isinstance(argument, tuple):
            signature.append(flatten_arguments(argument, values))
        else:
            values.append(get_address(argument))
            signature.append(argument.dtype)
    return tuple(signature)


def _resolve_signature(signature: Any) -> tuple[NumbaType, str]:
    """Return the Numba type and the `struct` format of a result of `flatten_arguments`."""
    if isinstance(signature, np.dtype):
        return types.CPointer(numba.from_dtype(np.dtype(np.uint8) if signature.kind == "b" else signature)), "Q"
    if not isinstance(signature, tuple):
        return _SCALAR_TYPES[signature]
    fields = [_resolve_signature(field) for field in signature[1:]]
    return types.BaseTuple.from_types([field[0] for field in fields], signature[0]), "".join(f[1] for f in fields)


@functools.cache
def for_each_index(task: Callable[..., None]) -> ThreadFunction:
    """Return a thread function `(thread_index, thread_count, count, arguments)` that calls `task(i, *arguments)`."""

    def run_tasks(thread_index: int, thread_count: int, count: int, arguments: tuple[object, ...]) -> None:
        i = thread_index
        while i < count:
            task(i, *arguments)
            i += thread_count

    return jit_closure(run_tasks, task.__module__, task.__qualname__)


class Launcher:
    """Launches kernels on the GPU of `runtime`, which must be active."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.xp: ArrayModule = runtime.xp
        self.max_block_count = _BLOCKS_PER_MULTIPROCESSOR * runtime.multiprocessor_count
        self.get_kernel = functools.cache(self._load_kernel)

    def _load_kernel(self, function: ThreadFunction, signature: Hashable) -> Kernel:
        (argument_types, struct_format), capability = _resolve_signature(signature), self.runtime.capability
        key = (SOURCE_DIGEST, _get_compiler_version(), capability, function.__qualname__, repr(signature))

        def build_ptx() -> bytes:
            ptx = run_compiler(lambda: compile_ptx(function, argument_types, capability))
            return ptx.replace(re.findall(r"\.entry ([\w$]+)", ptx)[0], "samebits_kernel").encode()

        def get_ptx() -> str:
            return load_or_build("ptx", key, build_ptx).decode()

        def get_cubin() -> bytes:
            return load_or_build("cubin", key, lambda: assemble_cubin(get_ptx(), capability))

        launch = self.runtime.load_kernel("samebits_kernel", get_ptx, get_cubin)
        return Kernel(launch, struct.Struct("<" + struct_format).pack)

    def launch(self, function: ThreadFunction, count: int, *arguments: object, max_block_count: int = 0) -> None:
        """Call `function(thread_index, thread_count, count, *arguments)` on up to `count` threads, rounded up."""
        if count:
            values: list[int | float] = []
            launch, pack = self.get_kernel(function, flatten_arguments((count, *arguments), values))
            launch(min(-(-count // BLOCK_SIZE), max_block_count or self.max_block_count), pack(*values))

    def run(self, task: Callable[..., None], count: int, *arguments: object) -> None:
        """Call `task(i, *arguments)` for each i below `count`, on one thread each. They start in roughly that order."""
        self.launch(for_each_index(task), count, arguments, max_block_count=_MAX_BLOCK_COUNT)


@functools.cache
def _get_compiler_version() -> str:
    return importlib.metadata.version("numba-cuda")
