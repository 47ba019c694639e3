"""Fill an array of any size, layout and broadcasting, with no memory beyond a few buffers."""

import itertools
import time
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike, NDArray

from samebits.backends.cpu.kernels.univariate import get_check_kernel, get_fill_kernel, get_runs_kernel
from samebits.backends.cpu.runtime.threads import MAX_CHUNK_SIZE, MIN_THREADED_SIZE, get_thread_count, parallel_for
from samebits.backends.protocol import Array, Parameter
from samebits.distributions.base import Distribution
from samebits.engines.state import GeneratorState
from samebits.engines.streams import EngineType, Stream
from samebits.jit.compiler import Kernel

MAX_FAST_PATH_SIZE = 1 << 15
"""The largest output to whose shape a parameter is broadcast in one copy."""
_MAX_SERIAL_SIZES: dict[Kernel, int] = {}
"""By fill kernel, the number of values that it fills in `_MIN_THREADED_SECONDS`, at its highest measured rate.

Rates differ thirtyfold between engines, distributions and CPUs, and the fastest kernels need more values than
`MIN_THREADED_SIZE` to gain from a thread.
"""
_MIN_THREADED_SECONDS = 80e-6


def _iterate_runs(
    arrays: list[Array], dtypes: list[DTypeLike], write_range: tuple[int, int] | None = None
) -> Iterator[Sequence[Array]]:
    """Broadcast `arrays`, and yield contiguous vectors of `dtypes` that cover them in C order.

    With `write_range`, cover only that range of flat indices, and write the last vector back to the last array.
    """
    for array, dtype in zip(arrays, dtypes, strict=True):
        if not (array.shape == arrays[0].shape and array.dtype == dtype and array.flags.carray):
            break
    else:
        yield [array.ravel()[write_range[0] : write_range[1]] if write_range else array.ravel() for array in arrays]
        return
    flags = ["external_loop", "buffered", "grow_inner", "ranged", "delay_bufalloc"]
    operand_flags = [["readonly", "contig", "aligned"] for _ in arrays]
    if write_range:
        operand_flags[-1][0] = "writeonly"
    with np.nditer(arrays, flags, operand_flags, dtypes, order="C", casting="unsafe") as iterator:  # type: ignore[call-overload]
        iterator.iterrange = write_range or (0, iterator.itersize)
        for _ in iterator:
            yield iterator[:]


def _substitute_runs(
    parameters: tuple[Parameter, ...], is_array: tuple[bool, ...], runs: Sequence[Array]
) -> tuple[Parameter, ...]:
    """Return `parameters`, with each array replaced by the next of `runs`."""
    remaining_runs = iter(runs)
    return tuple([next(remaining_runs) if flag else value for value, flag in zip(parameters, is_array, strict=True)])


def _select_arrays(
    distribution: Distribution, parameters: tuple[Parameter, ...]
) -> tuple[tuple[bool, ...], list[Array], list[DTypeLike]]:
    """Return which of `parameters` are arrays, those arrays, and the dtypes in which kernels take them."""
    is_array = tuple([type(parameter) is np.ndarray for parameter in parameters])
    arrays = [parameter for parameter in parameters if type(parameter) is np.ndarray]
    return is_array, arrays, list(itertools.compress(distribution.dtypes, is_array))


def check_parameters(distribution: Distribution, parameters: tuple[Parameter, ...]) -> None:
    """Raise the error of `distribution` for the first invalid combination of `parameters`, which broadcast."""
    is_array, arrays, dtypes = _select_arrays(distribution, parameters)
    kernel = get_check_kernel(distribution, is_array)
    if not arrays and kernel(1, parameters) < 0:
        return
    for runs in _iterate_runs(arrays, dtypes) if all(array.size for array in arrays) else ():
        values = _substitute_runs(parameters, is_array, runs)
        index = kernel(runs[0].size if runs else 1, values)
        if index >= 0:
            invalid_values = [value.item(index) if isinstance(value, np.ndarray) else value for value in values]
            raise distribution.create_parameter_error(invalid_values)


def try_fill_small(
    distribution: Distribution,
    parameters: Sequence[Parameter],
    out: Array,
    state: GeneratorState,
    is_checked: bool = False,
) -> bool:
    """Fill `out` with one kernel call. `parameters` must not share memory with `out`.

    Return False without modifying `out` or `state` if `out` is empty, non-contiguous or larger than
    `MAX_FAST_PATH_SIZE`, a parameter is invalid, the position would overflow, or the floating-point mode is not the
    default. With `is_checked`, array parameters are known to be valid, so no check kernel is needed.
    """
    if not (0 < out.size <= MAX_FAST_PATH_SIZE and out.flags.carray):
        return False
    shape, flat_values, flags = out.shape, [], []
    for value, dtype in zip(parameters, distribution.dtypes):  # noqa: B905  (the keyword is slow)
        flags.append(type(value) is np.ndarray)
        if type(value) is np.ndarray:
            if not (value.shape == shape and value.dtype == dtype and value.flags.carray):
                if value.ndim > out.ndim:
                    return False
                raw_value, value = value, np.empty(shape, dtype)
                value[...] = raw_value
            value = value.ravel()
        flat_values.append(value)
    is_array, values = tuple(flags), tuple(flat_values)
    if not is_checked and True in is_array and get_check_kernel(distribution, is_array)(out.size, values) >= 0:
        return False
    kernel = get_fill_kernel(state.engine, distribution, out.dtype, is_array)
    is_filled: bool = kernel(out.ravel(), state.address, values)
    return is_filled


def fill_vector(
    kernel: Kernel, parameters: tuple[Parameter, ...], out: Array, stream: Stream, first: int, max_threads: int | None
) -> None:
    """Fill the contiguous vector `out` from position `first`, by a fill `kernel` that accepts the scalar `parameters`.

    A chunk runs as little Python as possible, since a thread that finds the GIL locked sleeps for tens of microseconds.
    """
    max_serial_size = _MAX_SERIAL_SIZES.get(kernel, 0)

    def process_chunk(start: int, stop: int) -> None:
        chunk, chunk_state, start_time = out[start:stop], GeneratorState(stream, first + start), time.perf_counter()
        if not kernel(chunk, chunk_state.address, parameters):
            raise AssertionError("the fill kernel rejected valid parameters")
        if not start and stop >= MIN_THREADED_SIZE // 2:
            serial_size = int(stop * _MIN_THREADED_SECONDS / (time.perf_counter() - start_time + 1e-9))
            _MAX_SERIAL_SIZES[kernel] = min(max(serial_size, max_serial_size), MAX_CHUNK_SIZE)

    parallel_for(process_chunk, out.size, 1 if out.size <= max_serial_size else get_thread_count(max_threads, out.size))


def fill(
    distribution: Distribution,
    parameters: tuple[Parameter, ...],
    out: Array,
    state: GeneratorState,
    max_threads: int | None,
) -> None:
    """Draw into `out` from the next positions of `state`. `parameters` are valid, and broadcast to `out`.

    The thread must be in the default floating-point mode.
    """
    parameters = tuple([p.copy() if type(p) is np.ndarray and np.may_share_memory(p, out) else p for p in parameters])
    if try_fill_small(distribution, parameters, out, state, is_checked=True):
        return
    is_array, arrays, dtypes = _select_arrays(distribution, parameters)
    kernel = get_fill_kernel(state.engine, distribution, out.dtype, is_array)
    stream, first = state.stream, state.reserve_positions(out.size)
    if not arrays and out.flags.carray:
        fill_vector(kernel, parameters, out.ravel(), stream, first, max_threads)
        return

    def process_chunk(start: int, stop: int) -> None:
        chunk_state = GeneratorState(stream, first + start)
        for runs in _iterate_runs([*arrays, out], [*dtypes, out.dtype], (start, stop)):
            if not kernel(runs[-1], chunk_state.address, _substitute_runs(parameters, is_array, runs)):
                raise AssertionError("the fill kernel rejected parameters that passed the check kernel")

    parallel_for(process_chunk, out.size, get_thread_count(max_threads, out.size))


def fill_runs(
    distribution: Distribution,
    parameters: tuple[Parameter, ...],
    out: Array,
    engine: EngineType,
    location_words: tuple[NDArray[np.uint64], ...],
    max_threads: int | None,
) -> None:
    """Fill each row of the contiguous matrix `out` from consecutive positions. `parameters` are valid scalars.

    `location_words` has a vector of the rows' first positions, and then a vector for each word of their streams.
    """
    kernel = get_runs_kernel(engine, distribution, out.dtype)

    def process_chunk(start: int, stop: int) -> None:
        kernel(out[start:stop], tuple(words[start:stop] for words in location_words), parameters)

    parallel_for(process_chunk, len(out), get_thread_count(max_threads, out.size), out.shape[1])
