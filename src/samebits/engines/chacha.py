"""ChaCha20 (Bernstein, 2008). State words 12 and 13 are the block counter, word 14 is the tag, and word 15 is zero.

One 512-bit ChaCha20 block provides four consecutive 128-bit blocks of the stream.
"""

from typing import NamedTuple

from samebits.engines.streams import Block, register_engine
from samebits.jit.casts import u32, u64
from samebits.jit.decorators import jit_inline, repeat_unrolled
from samebits.math.words import WORD32_BITS

type Row = tuple[int, int, int, int]
type State = tuple[Row, Row, Row, Row]
_SIGMA = (u32(0x61707865), u32(0x3320646E), u32(0x79622D32), u32(0x6B206574))  # "expand 32-byte k"
_DOUBLE_ROUND_COUNT = 10


class ChaCha(NamedTuple):
    """A 256-bit key, low word first."""

    k0: int
    k1: int
    k2: int
    k3: int

    def __repr__(self) -> str:
        return "<a ChaCha20 key>"


@jit_inline
def _add_xor_rotate(a: int, b: int, d: int, rotation: int) -> tuple[int, int]:
    total = u32(a + b)
    mixed = u32(d ^ total)
    return total, u32((mixed << u32(rotation)) | (mixed >> u32(32 - rotation)))


@jit_inline
def _apply_quarter_round(a: int, b: int, c: int, d: int) -> Row:
    a, d = _add_xor_rotate(a, b, d, 16)
    c, b = _add_xor_rotate(c, d, b, 12)
    a, d = _add_xor_rotate(a, b, d, 8)
    c, b = _add_xor_rotate(c, d, b, 7)
    return a, b, c, d


@jit_inline
def _apply_double_round(state: State) -> State:
    a, b, c, d = state
    a0, b0, c0, d0 = _apply_quarter_round(a[0], b[0], c[0], d[0])
    a1, b1, c1, d1 = _apply_quarter_round(a[1], b[1], c[1], d[1])
    a2, b2, c2, d2 = _apply_quarter_round(a[2], b[2], c[2], d[2])
    a3, b3, c3, d3 = _apply_quarter_round(a[3], b[3], c[3], d[3])
    a0, b1, c2, d3 = _apply_quarter_round(a0, b1, c2, d3)
    a1, b2, c3, d0 = _apply_quarter_round(a1, b2, c3, d0)
    a2, b3, c0, d1 = _apply_quarter_round(a2, b3, c0, d1)
    a3, b0, c1, d2 = _apply_quarter_round(a3, b0, c1, d2)
    return (a0, a1, a2, a3), (b0, b1, b2, b3), (c0, c1, c2, c3), (d0, d1, d2, d3)


@jit_inline
def _unpack_row(low: int, high: int) -> Row:
    return u32(low), u32(low >> WORD32_BITS), u32(high), u32(high >> WORD32_BITS)


@jit_inline
def _add_rows(x: Row, y: Row) -> Row:
    return u32(x[0] + y[0]), u32(x[1] + y[1]), u32(x[2] + y[2]), u32(x[3] + y[3])


@jit_inline
def compute_chacha_block(key: ChaCha, counter: int, tag: int) -> tuple[int, ...]:
    """Return the ChaCha20 block for `key`, `counter` and `tag`, as sixteen uint32."""
    initial = _SIGMA, _unpack_row(key.k0, key.k1), _unpack_row(key.k2, key.k3), _unpack_row(counter, tag)
    final = repeat_unrolled(_apply_double_round, _DOUBLE_ROUND_COUNT, initial)
    return (
        _add_rows(initial[0], final[0])
        + _add_rows(initial[1], final[1])
        + _add_rows(initial[2], final[2])
        + _add_rows(initial[3], final[3])
    )


@jit_inline
def _pack_row(row: tuple[int, ...]) -> Block:
    return u64(row[0]) | (u64(row[1]) << WORD32_BITS), u64(row[2]) | (u64(row[3]) << WORD32_BITS)


def _compute_block(stream: ChaCha, index: int, tag: int) -> Block:
    words = compute_chacha_block(stream, index >> u64(2), tag)
    half_state = words[8:] if index & u64(2) else words[:8]
    return _pack_row(half_state[4:] if index & u64(1) else half_state[:4])


def _derive_stream(stream: ChaCha, index: int, tag: int) -> ChaCha:
    words = compute_chacha_block(stream, index, tag)
    return ChaCha(*(_pack_row(words[:4]) + _pack_row(words[4:8])))


register_engine(ChaCha, _compute_block, _derive_stream)
