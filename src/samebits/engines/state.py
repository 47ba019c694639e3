"""A generator's mutable state, in memory that kernels can read and advance without a lock."""

from array import array
from typing import NoReturn

from numba import types

from samebits.engines.streams import EngineType, Stream, derive_stream
from samebits.jit.casts import u64
from samebits.jit.compiler import STREAM, lazy_kernel
from samebits.jit.decorators import jit_inline
from samebits.jit.memory import Pointer, compare_and_swap, offset_pointer
from samebits.math.primitives import as_pointer

POSITION, SPAWN_COUNT, _STREAM_OFFSET = range(3)
MAX_POSITION = 2**64 - 1


@jit_inline
def load_stream(address: int, prototype: Stream) -> Stream:
    """Return the stream of the `GeneratorState` at `address`, in the type of `prototype`."""
    return as_pointer(offset_pointer(as_pointer(address, u64(0)), _STREAM_OFFSET), prototype)[0]


@jit_inline
def store_location(words: Pointer[int], stream: Stream, position: int) -> None:
    """Make `words` a `GeneratorState` at `position` of `stream`, for a kernel that does not read the spawn count."""
    words[POSITION] = position
    as_pointer(offset_pointer(words, _STREAM_OFFSET), stream)[0] = stream


@jit_inline
def advance_counter(address: int, counter: int, count: int) -> tuple[int, bool]:
    """Atomically add `count` to the `counter` (`POSITION` or `SPAWN_COUNT`) of the `GeneratorState` at `address`.

    Return `(previous, is_advanced)`. A counter that would overflow is left unchanged.
    """
    word = offset_pointer(as_pointer(address, u64(0)), counter)
    while True:
        previous = word[0]
        if u64(count) > ~previous:
            return previous, False
        if compare_and_swap(word, previous, previous + u64(count)):
            return previous, True


@lazy_kernel(types.uint64, types.int64, types.uint64, nogil=False)
def _advance(address: int, counter: int, count: int) -> tuple[int, bool]:
    return advance_counter(address, counter, count)


@lazy_kernel(types.uint64, types.uint64, types.uint64, nogil=False)
def _swap_position(address: int, expected: int, position: int) -> None:
    compare_and_swap(offset_pointer(as_pointer(address, u64(0)), POSITION), expected, position)


@lazy_kernel(STREAM, types.uint64, types.uint64, nogil=False)
def _derive(stream: Stream, index: int, tag: int) -> tuple[int, ...]:
    return derive_stream(stream, index, tag)[:]  # A plain tuple boxes faster.


class GeneratorState:
    """A stream, the next position and the spawn count. Kernels that advance it take its `address`."""

    __slots__ = ("address", "engine", "stream", "words")

    def __init__(self, stream: Stream, position: int = 0, spawned: int = 0) -> None:
        self.stream = stream
        self.engine: EngineType = type(stream)
        self.words = array("Q", (position, spawned, *stream))
        self.address = self.words.buffer_info()[0]

    def copy_from(self, other: "GeneratorState") -> None:
        """Copy the state of `other`, which has the same engine. `address` does not change."""
        self.stream, self.words[:] = other.stream, other.words

    def reserve_positions(self, count: int, counter: int = POSITION) -> int:
        """Advance `counter` by `count` and return its previous value. Raise ValueError if it would overflow."""
        first, is_advanced = _advance()(self.address, counter, count)
        if not is_advanced:
            self.raise_overflow_error(count, counter)
        return first  # type: ignore[no-any-return]

    def release_positions(self, first: int, count: int) -> None:
        """Undo the reservation of `count` positions from `first`, unless a later reservation has followed it."""
        if count and self.words[POSITION] == first + count:
            _swap_position()(self.address, first + count, first)

    def raise_overflow_error(self, count: int, counter: int = POSITION) -> NoReturn:
        name = "position" if counter == POSITION else "spawn count"
        raise ValueError(f"expected {name} + count <= 2**64 - 1, got {name}={self.words[counter]}, count={count}")

    def derive(self, index: int, tag: int) -> "GeneratorState":
        """Return a new state at position 0 of the stream that `index` and `tag` derive."""
        return GeneratorState(self.engine._make(_derive(self.engine)(self.stream, index, tag)))
