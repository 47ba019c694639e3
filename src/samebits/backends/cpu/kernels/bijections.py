"""Map indices through a keyed bijection."""

import functools

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.kernels.shuffles import permutation
from samebits.backends.cpu.runtime.threads import get_thread_count, parallel_for
from samebits.backends.cpu.tile.context import TILE_SIZE
from samebits.backends.cpu.tile.vector_loop import store_elements
from samebits.engines.state import GeneratorState
from samebits.engines.streams import Stream
from samebits.jit.compiler import Kernel, compile_kernel, get_vector_type
from samebits.jit.expressions import map_elements
from samebits.jit.memory import offset_pointer
from samebits.sampling.feistel import MAX_SHUFFLED_SIZE, create_grid, decipher, encipher, walk_cycle


@functools.cache
def _get_permute_kernel(inverse: bool) -> Kernel:
    """Return the kernel `(indices, n, key)`, which permutes `indices` in place by cycle walking."""
    cipher = decipher if inverse else encipher

    def permute(indices: NDArray[np.uint64], n: int, key: int) -> None:
        grid = create_grid(n)
        for start in range(0, indices.size, TILE_SIZE):
            tile, size = offset_pointer(indices, start), min(TILE_SIZE, indices.size - start)
            store_elements(tile, size, map_elements(cipher, tile, key, grid))
            for i in range(size):
                if tile[i] >= n:
                    tile[i] = walk_cycle(tile[i], n, key, grid, inverse)

    return compile_kernel(permute, (get_vector_type(np.uint64), types.uint64, types.uint64), cipher.__name__)


@functools.lru_cache(maxsize=16)
def _get_shuffled_table(n: int, substream: Stream, inverse: bool) -> NDArray[np.int64]:
    """Return the image of `range(n)` under a bijection that is small enough to be defined as a shuffle."""
    order = permutation(n, GeneratorState(substream), 1)
    return order.argsort() if inverse else order


def permute_indices(
    indices: NDArray[np.int64], n: int, substream: Stream, inverse: bool, max_threads: int | None
) -> None:
    """Replace each of the contiguous `indices` below `n` by its image, or by its preimage if `inverse` is true."""
    if n <= MAX_SHUFFLED_SIZE:
        indices[:] = _get_shuffled_table(n, substream, inverse)[indices]
        return
    kernel, thread_count = _get_permute_kernel(inverse), get_thread_count(max_threads, indices.size)
    parallel_for(lambda start, stop: kernel(indices[start:stop], n, substream[0]), indices.size, thread_count)
