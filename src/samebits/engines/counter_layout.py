"""The layout of a 32-bit tag, and the list of counter domains.

A tag has the domain in its top 4 bits, the subsampler in the next 12, and the attempt in the low 16. Each way of
dividing blocks among positions has its own domain, or draws at different positions would share bits.
"""

from typing import Any, NamedTuple

from samebits.engines.streams import Stream, derive_stream
from samebits.jit.casts import u8, u32, u64
from samebits.jit.decorators import jit_inline

MAX_ATTEMPTS = 1 << 16
_SUBSAMPLER_MASK = u64(0x0FFF0000)
type BitField = Any
"""A uint8, a uint32, a uint64 or a `Block`, depending on the counter domain."""


class CounterDomain(NamedTuple):
    tag: int
    bit_field: BitField
    """The prototype of the bits that one position reads from a block."""


def _create_tag(domain_number: int) -> int:
    return u64(domain_number << 28)


BLOCKS = CounterDomain(_create_tag(0), (u64(0), u64(0)))
WORDS = CounterDomain(_create_tag(1), u64(0))
HALF_WORDS = CounterDomain(_create_tag(2), u32(0))
BYTES = CounterDomain(_create_tag(3), u8(0))
WORD_PAIRS = CounterDomain(_create_tag(4), u64(0))
HALF_WORD_PAIRS = CounterDomain(_create_tag(5), u32(0))
LOW_HALVES = CounterDomain(_create_tag(6), u32(0))
"""The low 32 bits of the word of an inversion. A guide table rarely needs them."""

# Domains whose blocks are derived streams.
CHILD = _create_tag(8)
NEGATIVE_CHILD = _create_tag(9)
SPAWN = _create_tag(10)
SUBSTREAM = _create_tag(11)
COMPONENT = _create_tag(12)


@jit_inline
def compute_subsampler_tag(tag: int, number: int) -> int:
    """Return the tag of subsampler `number` (1 to 3) under `tag`. These are base-4 digits, so they nest six deep."""
    return ((tag << u64(2)) | (u64(number) << u64(16))) & _SUBSAMPLER_MASK


@jit_inline
def derive_child_stream(stream: Stream, label: int) -> Stream:
    """Return the child of `stream` for a signed or unsigned integer `label`."""
    return derive_stream(stream, u64(label), NEGATIVE_CHILD if label < 0 else CHILD)
