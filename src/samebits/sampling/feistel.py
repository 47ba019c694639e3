"""A keyed bijection of range(n): a Feistel network on a grid slightly larger than n, with cycle walking.

Each round adds modulo one side of the grid (Black and Rogaway, 2002). The column count is a power of two, so a cyclic
shift along it can be an odd permutation, and both parities are equally likely. XOR rounds would give only even
permutations.
"""

from typing import NamedTuple

from samebits.distributions.operations import StreamLocation
from samebits.engines.philox import PHILOX_M4x32_0, PHILOX_M4x32_1
from samebits.engines.streams import Stream
from samebits.jit.casts import i64, u64
from samebits.jit.decorators import jit_inline, repeat_unrolled
from samebits.math.primitives import mul32
from samebits.math.words import WORD32_BITS
from samebits.sampling.definitions import derive_substream, sample_swap_index

MAX_SHUFFLED_SIZE = 256
"""Up to this size a bijection is a Fisher-Yates shuffle, since a small grid needs too many rounds to be uniform."""
_DOUBLE_ROUND_COUNT = 10
_KEY_INCREMENT = u64(0x9E3779B97F4A7C15)  # the fractional part of the golden ratio
_DECIPHER_KEY_OFFSET = u64(int(_KEY_INCREMENT) * (2 * _DOUBLE_ROUND_COUNT + 1) % 2**64)
type RoundState = tuple[int, int, int, int, int]
"""`(row, column, round_key, row_count, column_mask)`."""


class Grid(NamedTuple):
    """An index is `row << bits | column`. There are 16 to 2**31 `rows`, and less than one row lies beyond n."""

    bits: int
    rows: int


@jit_inline
def create_grid(n: int) -> Grid:
    """Return a nearly square grid that covers range(n), for n > `MAX_SHUFFLED_SIZE`."""
    bits = u64(4)
    while (n - u64(1)) >> bits >> min(bits + u64(1), u64(31)):
        bits += u64(1)
    return Grid(bits, ((n - u64(1)) >> bits) + u64(1))


@jit_inline
def _hash_word(value: int, key: int) -> int:
    """Return a keyed hash of `value` in the low 32 bits: two products, each with its halves combined by XOR."""
    product = mul32(value ^ key, PHILOX_M4x32_0)
    product = mul32((product >> WORD32_BITS) ^ product ^ (key >> WORD32_BITS), PHILOX_M4x32_1)
    return (product >> WORD32_BITS) ^ product


@jit_inline
def _compute_row_offset(column: int, key: int, rows: int) -> int:
    return mul32(_hash_word(column, key), rows) >> WORD32_BITS


@jit_inline
def _apply_double_round(state: RoundState) -> RoundState:
    row, column, key, rows, mask = state
    row += _compute_row_offset(column, key + _KEY_INCREMENT, rows)
    row, key = min(row, row - rows), key + _KEY_INCREMENT + _KEY_INCREMENT
    return row, (column + _hash_word(row, key)) & mask, key, rows, mask


@jit_inline
def _invert_double_round(state: RoundState) -> RoundState:
    row, column, key, rows, mask = state
    column, key = (column - _hash_word(row, key - _KEY_INCREMENT)) & mask, key - _KEY_INCREMENT - _KEY_INCREMENT
    row -= _compute_row_offset(column, key, rows)
    return min(row, row + rows), column, key, rows, mask


@jit_inline
def encipher(index: int, key: int, grid: Grid) -> int:
    """Return the image of `index` under the bijection of `grid` that `key` selects."""
    mask = (u64(1) << grid.bits) - u64(1)
    state = repeat_unrolled(
        _apply_double_round, _DOUBLE_ROUND_COUNT, (index >> grid.bits, index & mask, key, grid.rows, mask)
    )
    return u64((state[0] << grid.bits) | state[1])


@jit_inline
def decipher(index: int, key: int, grid: Grid) -> int:
    """Return the preimage of `index` under `encipher`."""
    mask = (u64(1) << grid.bits) - u64(1)
    state = repeat_unrolled(
        _invert_double_round,
        _DOUBLE_ROUND_COUNT,
        (index >> grid.bits, index & mask, key + _DECIPHER_KEY_OFFSET, grid.rows, mask),
    )
    return u64((state[0] << grid.bits) | state[1])


@jit_inline
def walk_cycle(index: int, n: int, key: int, grid: Grid, inverse: bool) -> int:
    """Apply `encipher`, or `decipher` if `inverse`, to `index` until the result is below `n`, and return it."""
    while True:
        index = decipher(index, key, grid) if inverse else encipher(index, key, grid)
        if index < n:
            return index


@jit_inline
def permute_index(substream: Stream, n: int, index: int, inverse: bool) -> int:
    """Return the image of `index` under the bijection of range(n) for `substream`, or its preimage if `inverse`.

    It needs no memory: for a small n it follows `index` through the swaps of the shuffle.
    """
    if n > u64(MAX_SHUFFLED_SIZE):
        return walk_cycle(index, n, substream[0], create_grid(n), inverse)
    stream = derive_substream(substream, u64(0))
    for step in range(i64(n)):
        i = u64(step) if inverse else n - u64(step + 1)
        j = sample_swap_index(StreamLocation(stream, i, u64(0)), i, i)
        index = j if index == i else i if index == j else index
    return index
