"""The interface between samplers and engines."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samebits.jit.decorators import is_named_tuple_type, overload

type Block = tuple[int, int]
"""128 random bits as two uint64, low word first."""
type Stream = NamedTuple
"""A named tuple of 64-bit words that identifies a stream. Its class is the engine: see `register_engine`."""
type EngineType = type[Stream]


def compute_block(stream: Stream, index: int, tag: int) -> Block:
    """Return the block of `stream` at a 64-bit `index` and a 32-bit `tag`."""
    raise NotImplementedError("compute_block can only be called from compiled code")


def derive_stream[S: Stream](stream: S, index: int, tag: int) -> S:
    """Return the independent stream that `stream`, `index` and `tag` identify."""
    raise NotImplementedError("derive_stream can only be called from compiled code")


def register_engine[S: Stream](
    engine: type[S], compute: Callable[[S, int, int], Block], derive: Callable[[S, int, int], S]
) -> None:
    """Make `compute` and `derive` the implementations of `compute_block` and `derive_stream` for `engine`."""
    overload(compute_block)(lambda stream, index, tag: compute if is_named_tuple_type(stream, engine) else None)
    overload(derive_stream)(lambda stream, index, tag: derive if is_named_tuple_type(stream, engine) else None)


def as_uint64_stream[S: Stream](stream: S) -> S:
    """Return `stream` with `np.uint64` words. Numba would type a Python int below 2**63 as int64."""
    return stream._make(map(np.uint64, stream))


def create_stream_prototype(engine: EngineType) -> Stream:
    """Return a stream of zeros, which carries the Numba type of `engine`."""
    return as_uint64_stream(engine._make([0] * len(engine._fields)))
