"""The suffix sums that multinomial samplers read, and the fast path for a few variates."""

import functools
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.protocol import Array
from samebits.distributions.multivariate import MultivariateDistribution
from samebits.distributions.multivariate_operations import ComponentBuffer, ParameterMatrix
from samebits.distributions.operations import StreamLocation
from samebits.distributions.tables import fill_suffix_sums
from samebits.engines.state import POSITION, advance_counter, load_stream
from samebits.engines.streams import EngineType, create_stream_prototype
from samebits.jit.casts import u64
from samebits.jit.compiler import ITEM_VECTOR, Kernel, compile_kernel, get_vector_type, lazy_kernel
from samebits.jit.memory import get_pointer_address, memmove, offset_pointer
from samebits.jit.scratch import allocate_scratch
from samebits.math.float_mode import DefaultFloatMode, is_default_float_mode

MAX_FAST_PATH_VARIATES, MAX_FAST_PATH_CATEGORIES = 12, 1024
_TABLE_CAPACITY = 2 * MAX_FAST_PATH_CATEGORIES


@lazy_kernel(ITEM_VECTOR, types.int64)
def _try_fill_suffix_sums(tables: Array, width: int) -> object:
    return fill_suffix_sums(tables, tables.size, width) if is_default_float_mode() else None


def compute_suffix_sums(weights: Array, dtype: type[np.generic]) -> tuple[Array, bool, Any, Any]:
    """Implement `Backend.compute_suffix_sums`, in any floating-point mode."""
    shape = weights.shape
    table = np.empty((*shape[:-1], 2, shape[-1]), dtype)
    table[..., 0, :] = weights
    if summary := _try_fill_suffix_sums(dtype)(table.ravel(), shape[-1]) if table.size else (True, 0, 1):
        return table, summary[0], summary[1], summary[2]
    with DefaultFloatMode():
        return compute_suffix_sums(weights, dtype)


@functools.cache
def get_multinomial_kernel(engine: EngineType, distribution: MultivariateDistribution) -> Kernel:
    """Return the kernel `(out, probabilities, trial_count, tolerance, state_address) -> is_filled`.

    It takes at most `MAX_FAST_PATH_CATEGORIES` probabilities. It fails as a univariate kernel does, and also unless
    they are non-negative and sum to 1 within `tolerance`.
    """
    sampler, prototype = distribution.sampler, create_stream_prototype(engine)

    def fill_counts(
        out: NDArray[np.int64],
        probabilities: NDArray[np.float64],
        trial_count: int,
        tolerance: float,
        state_address: int,
    ) -> bool:
        table, width = allocate_scratch(0.0, _TABLE_CAPACITY), probabilities.size
        memmove(table, offset_pointer(probabilities, 0), width)
        is_non_negative, _, total = fill_suffix_sums(table, 2 * width, width)
        if not (is_default_float_mode() and is_non_negative and abs(total - 1.0) <= tolerance):
            return False
        matrix = ParameterMatrix(get_pointer_address(table), 2, width)
        first, is_reserved = advance_counter(state_address, POSITION, out.size // width)
        for i in range(out.size // width if is_reserved else 0):
            location = StreamLocation(load_stream(state_address, prototype), first + u64(i), u64(0))
            sampler(location, ComponentBuffer(offset_pointer(out, i * width), 1), matrix, (trial_count,))
        return is_reserved

    signature = (get_vector_type(np.int64), get_vector_type(np.float64), types.int64, types.float64, types.uint64)
    return compile_kernel(fill_counts, signature, f"{engine} {sampler.__qualname__}", nogil=False)
