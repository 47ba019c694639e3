"""The C functions through which NumPy's bit generator interface reads words from a `GeneratorState`."""

import functools

from numba import types

from samebits.distributions.operations import StreamLocation, read_half_word, read_word
from samebits.engines.state import POSITION, advance_counter, load_stream
from samebits.engines.streams import EngineType, Stream, create_stream_prototype
from samebits.jit.casts import u64
from samebits.jit.compiler import Callback, compile_callback
from samebits.jit.decorators import jit_inline
from samebits.math.primitives import as_pointer
from samebits.math.words import bits_to_uniform


@jit_inline
def _reserve_location(state_address: int, prototype: Stream) -> StreamLocation:
    """Reserve one position. It wraps around: a callback cannot raise, and a repeated word would hang its caller."""
    position, is_reserved = advance_counter(state_address, POSITION, 1)
    if not is_reserved:
        as_pointer(state_address, u64(0))[POSITION] = 0
    return StreamLocation(load_stream(state_address, prototype), position, u64(0))


@functools.cache
def compile_callbacks(engine: EngineType) -> tuple[Callback, Callback, Callback]:
    """Return `(next_uint64, next_uint32, next_double)` for `engine`. Each takes the address of a `GeneratorState`."""
    prototype = create_stream_prototype(engine)

    def next_uint64(state_address: int) -> int:
        return read_word(_reserve_location(state_address, prototype))

    def next_uint32(state_address: int) -> int:
        return read_half_word(_reserve_location(state_address, prototype))

    def next_double(state_address: int) -> float:
        return bits_to_uniform(read_word(_reserve_location(state_address, prototype)))

    return (
        compile_callback(next_uint64, types.uint64(types.uint64), str(engine)),
        compile_callback(next_uint32, types.uint32(types.uint64), str(engine)),
        compile_callback(next_double, types.float64(types.uint64), str(engine)),
    )
