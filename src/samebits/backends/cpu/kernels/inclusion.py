"""Samples with given inclusion probabilities. `samebits.sampling.inclusion` defines the results."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.kernels.batch_streams import (
    BatchStreams,
    ParentStreams,
    get_parents_address,
    get_sample_stream,
)
from samebits.backends.cpu.kernels.shuffles import shuffle_slices
from samebits.backends.cpu.runtime.threads import get_thread_count, parallel_for
from samebits.engines.state import GeneratorState
from samebits.engines.streams import Stream
from samebits.jit.compiler import STREAM, lazy_kernel
from samebits.jit.memory import offset_pointer
from samebits.sampling.inclusion import fill_lengths, select_systematically

type IntervalTable = NDArray[np.int64]
"""A contiguous matrix with a row for each population: the length of each element's interval, and then the step."""

_MATRIX = types.int64[:, ::1]


@lazy_kernel(_MATRIX, types.float64[:, ::1], types.int64)
def _fill_interval_table(table: IntervalTable, weights: NDArray[np.float64], k: int) -> None:
    row_count, n = weights.shape
    for row in range(row_count):
        lengths = offset_pointer(table, row * (n + 1))
        lengths[n] = fill_lengths(lengths, offset_pointer(weights, row * n), n, k)


def build_interval_table(weights: NDArray[np.float64], k: int) -> IntervalTable:
    """Return the table for samples of `k` from each row of the contiguous `weights`, which has `k` positive ones."""
    table = np.empty((len(weights), weights.shape[1] + 1), np.int64)
    _fill_interval_table()(table, weights, k)
    return table


@lazy_kernel(_MATRIX, _MATRIX, _MATRIX, STREAM, types.uint64, types.uint64, types.boolean)
def _fill_systematic_samples(
    out: NDArray[np.int64],
    orders: NDArray[np.int64],
    table: IntervalTable,
    stream: Stream,
    first: int,
    parents_address: int,
    shuffle: bool,
) -> None:
    (count, k), n, batch = out.shape, orders.shape[1], BatchStreams(stream, first, parents_address)
    for i in range(count):
        indices, order = offset_pointer(out, i * k), offset_pointer(orders, i * n)
        lengths = offset_pointer(table, i * (n + 1) if table.shape[0] > 1 else 0)
        select_systematically(indices, order, lengths, lengths[n], k, get_sample_stream(batch, i), shuffle)


def sample(
    table: IntervalTable,
    k: int,
    sample_count: int,
    keep_order: bool,
    state: GeneratorState,
    max_threads: int | None,
    parents: ParentStreams | None = None,
) -> NDArray[np.int64]:
    """Return a matrix of samples of `k` indices, each ascending or shuffled.

    `table` has one row, or one for each sample. Each sample takes a position of `state`. With `parents`, sample i uses
    the stream `parents[i]`, all at one position.
    """
    n, out = table.shape[1] - 1, np.empty((sample_count, k), np.int64)
    first = state.reserve_positions(sample_count if parents is None else 1)

    def process_chunk(start: int, stop: int) -> None:
        position, chunk_parents = (first + start, None) if parents is None else (first, parents[start:stop])
        orders, chunk_threads = np.arange(n)[None], max_threads if sample_count == 1 else 1
        orders = orders if stop - start == 1 else orders.repeat(stop - start, axis=0)
        shuffle_slices(orders, len(orders), n, GeneratorState(state.stream, position), chunk_threads, chunk_parents)
        rows, address = table[start:stop] if len(table) > 1 else table, get_parents_address(parents, start)
        chunk = out[start:stop]
        _fill_systematic_samples(state.engine)(chunk, orders, rows, state.stream, position, address, not keep_order)
        if keep_order:
            chunk.sort()

    parallel_for(process_chunk, sample_count if k else 0, get_thread_count(max_threads, sample_count * n), n)
    return out
