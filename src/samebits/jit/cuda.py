"""Compile a function to PTX with numba-cuda, and PTX to a cubin. Both import their compiler on first use."""

from collections.abc import Callable
from types import ModuleType

import numpy as np
from numba import types

from samebits.jit.casts import i64
from samebits.jit.decorators import NumbaType


def import_numba_cuda() -> ModuleType:
    """Return `numba.cuda`. numba-cuda 0.30 reads `np.row_stack`, which NumPy 2.5 removed, so that is restored first."""
    vars(np).setdefault("row_stack", np.vstack)
    import numba_cuda  # noqa: F401  (without it, the next line would import Numba's obsolete built-in target)
    from numba import cuda

    module: ModuleType = cuda
    return module


def compile_ptx(thread_function: Callable[..., None], argument_types: NumbaType, capability: tuple[int, int]) -> str:
    """Return the PTX of a kernel whose threads call `thread_function(thread_index, thread_count, *arguments)`.

    Each scalar in the nested tuple `argument_types` becomes one parameter of the kernel, in order.
    """
    cuda = import_numba_cuda()

    def kernel(arguments: tuple[object, ...]) -> None:
        thread_function(i64(cuda.grid(1)), i64(cuda.gridsize(1)), *arguments)

    ptx: str = cuda.compile_ptx(kernel, types.void(argument_types), cc=capability)[0]
    return ptx


def assemble_cubin(ptx: str, capability: tuple[int, int]) -> bytes:
    """Return machine code for `ptx`. The driver could do this too, but not for PTX that is newer than itself."""
    from cuda.core import Linker, LinkerOptions, ObjectCode

    options = LinkerOptions(arch="sm_{}{}".format(*capability))
    return bytes(Linker(ObjectCode.from_ptx(ptx.encode()), options=options).link("cubin").code)
