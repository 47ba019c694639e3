"""Read-ahead for the draws of a user's loop that LLVM cannot vectorize, since their sampler contains a loop.

Each call site has a `Window` in the stack frame of the user's function. While the site draws nearly consecutive
positions with the same stream and parameters, the array kernel fills the window, and the next draws read from it.
The window doubles with the length of that run, which bounds the values that are computed and never read.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from samebits.backends.cpu.kernels.univariate import get_fill_kernel
from samebits.distributions.base import Distribution
from samebits.distributions.operations import StreamLocation
from samebits.engines.state import store_location
from samebits.engines.streams import EngineType
from samebits.jit.casts import u64
from samebits.jit.decorators import (
    Implementation,
    JitFunction,
    NumbaType,
    is_named_tuple_type,
    overload,
)
from samebits.jit.linking import KernelType, emit_is_unchanged, try_fill_by_kernel
from samebits.jit.memory import Pointer, get_pointer_address
from samebits.jit.numba_api import IRBuilder, LlvmValue, LlvmValues, TargetContext, cgutils
from samebits.math.primitives import cast_like, unlikely

MIN_RUN_LENGTH = u64(32)
"""The scalar draws before the first fill. They cost more than a fill's setup, so a short run loses little."""
MAX_STRIDE = u64(3)
"""The largest step between the positions of a run. A fill computes the skipped positions too."""
WINDOW_CAPACITY = 256
_FIRST_POSITION, _SIZE, _RUN_LENGTH, _HEADER_SIZE = range(4)
_MAX_STATE_SIZE = 8


class Window(NamedTuple):
    fill_kernel: Any
    header: Pointer[int]
    """The first position and the size of `values`, and the length of the run that precedes them."""
    state: Pointer[int]
    """A `GeneratorState` for `fill_kernel`. It is separate, so that LLVM can keep `header` in registers."""
    values: Pointer[float]


def get_window_type(engine: EngineType, distribution: Distribution, dtype: np.dtype[np.generic]) -> NumbaType:
    """Return the Numba type of a window of `distribution`. This loads or compiles its fill kernel."""
    kernel = get_fill_kernel(engine, distribution, dtype, (False,) * len(distribution.parameters))
    words_type = types.CPointer(types.uint64)
    return types.NamedTuple(
        (KernelType(kernel), words_type, words_type, types.CPointer(numba.from_dtype(dtype))), Window
    )


def emit_window(context: TargetContext, builder: IRBuilder, window_type: NumbaType, key: LlvmValues) -> LlvmValue:
    """Return the window of a call site, in the frame of the function that `builder` emits.

    It is empty at each entry of that function, and if the scalars `key` differ from those of the site's last call.
    """
    word_type = context.get_data_type(types.uint64)
    with builder.goto_entry_block():
        header, state = builder.alloca(word_type, _HEADER_SIZE), builder.alloca(word_type, _MAX_STATE_SIZE)
        values = builder.alloca(context.get_data_type(window_type[-1].dtype), WINDOW_CAPACITY)
        cgutils.memset(builder, header, word_type(8 * _HEADER_SIZE), 0)
    is_unchanged = emit_is_unchanged(builder, key)
    for index in (_SIZE, _RUN_LENGTH):
        address = cgutils.gep_inbounds(builder, header, index)
        builder.store(builder.select(is_unchanged, builder.load(address), word_type(0)), address)
    return context.make_tuple(builder, window_type, [context.get_dummy_value(), header, state, values])


def sample_with_read_ahead(
    window: Window | None, sampler: JitFunction, location: StreamLocation, parameters: tuple[float, ...]
) -> Any:
    """Return `sampler(location, *parameters)`, from `window` if that is not None. `parameters` are valid."""
    return sampler(location, *parameters)


def _sample_from_window(
    window: Window, sampler: JitFunction, location: StreamLocation, parameters: tuple[float, ...]
) -> float:
    fill_kernel, header, state, values = window
    offset, size = location.position - header[_FIRST_POSITION], header[_SIZE]
    if not unlikely(offset >= size):
        return values[offset]
    run_length = header[_RUN_LENGTH] + size if offset - size < MAX_STRIDE else u64(0)
    size, is_filled = min(run_length + run_length, u64(WINDOW_CAPACITY)), False
    if run_length >= MIN_RUN_LENGTH:
        store_location(state, location.stream, location.position)
        is_filled = try_fill_by_kernel(fill_kernel, values, size, (get_pointer_address(state), parameters))
        run_length = run_length if is_filled else u64(0)
    if not is_filled:
        size, values[0] = u64(1), cast_like(values[0], sampler(location, *parameters))
    header[_FIRST_POSITION], header[_SIZE], header[_RUN_LENGTH] = location.position, size, run_length
    return values[0]


@overload(sample_with_read_ahead)
def _overload_sample_with_read_ahead(window: NumbaType, *other_types: NumbaType) -> Implementation:
    return _sample_from_window if is_named_tuple_type(window, Window) else sample_with_read_ahead
