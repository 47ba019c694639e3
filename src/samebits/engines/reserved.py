"""A range of positions of a stream, for users' kernels. It is a flat tuple, since `prange` rejects nested tuples."""

from typing import NamedTuple, cast

from numba import types

from samebits.engines.ars import Ars
from samebits.engines.chacha import ChaCha
from samebits.engines.philox import Philox
from samebits.engines.streams import EngineType, Stream
from samebits.jit.casts import u64
from samebits.jit.decorators import IntrinsicDefinition, NumbaType, intrinsic
from samebits.jit.numba_api import (
    IRBuilder,
    LlvmValue,
    LlvmValues,
    Signature,
    TargetContext,
    TypingContext,
    cgutils,
)


class Reserved(NamedTuple):
    first: int
    size: int
    key: int
    word: int


class ArsReserved(NamedTuple):
    first: int
    size: int
    k0: int
    k1: int


class SecretReserved(NamedTuple):
    first: int
    size: int
    k0: int
    k1: int
    k2: int
    k3: int

    def __repr__(self) -> str:
        return f"<{self.size} positions from {self.first} of a ChaCha20 key>"


type Reservation = Reserved | ArsReserved | SecretReserved

_RESERVATION_TYPES: dict[EngineType, type[Reservation]] = {Philox: Reserved, Ars: ArsReserved, ChaCha: SecretReserved}
_ENGINE_TYPES = {reserved: engine for engine, reserved in _RESERVATION_TYPES.items()}
RESERVATION_CLASSES = tuple(_ENGINE_TYPES)
_ZERO = u64(0)


def create_reservation(stream: Stream, first: int, size: int) -> Reserved:
    """Return the `size` positions of `stream` that start at `first`."""
    words = [_ZERO + word for word in (first, size, *stream)]  # A sum is three times as fast as a cast.
    return cast(Reserved, _RESERVATION_TYPES[type(stream)]._make(words))


def get_reserved_engine(reservation_type: NumbaType) -> EngineType:
    """Return the engine of a reservation, given its Numba type."""
    return _ENGINE_TYPES[reservation_type.instance_class]


def _get_uint64_tuple_type(cls: type[Stream]) -> NumbaType:
    return types.NamedUniTuple(types.uint64, len(cls._fields), cls)


@intrinsic
def get_reserved_stream(typing_context: TypingContext, reservation: NumbaType) -> IntrinsicDefinition:
    """Return the stream of `reservation`. Words are read as uint64, since Numba may have typed them as int64."""
    result_type = _get_uint64_tuple_type(get_reserved_engine(reservation))

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        return context.make_tuple(builder, result_type, cgutils.unpack_tuple(builder, values[0])[2:])

    return result_type(reservation), codegen


@intrinsic
def reserve_all_positions(typing_context: TypingContext, stream: NumbaType) -> IntrinsicDefinition:
    """Return the reservation of all positions of `stream`."""
    result_type = _get_uint64_tuple_type(_RESERVATION_TYPES[stream.instance_class])

    def codegen(context: TargetContext, builder: IRBuilder, signature: Signature, values: LlvmValues) -> LlvmValue:
        extent = [context.get_constant(types.uint64, number) for number in (0, 2**64 - 1)]
        return context.make_tuple(builder, result_type, extent + cgutils.unpack_tuple(builder, values[0]))

    return result_type(stream), codegen
