"""Encode seeds, and derive generator states from them. No error message shows a seed, which may be a secret."""

from collections.abc import Sequence

import numpy as np

from samebits.engines.chacha import ChaCha
from samebits.engines.counter_layout import SPAWN
from samebits.engines.seeding import BYTES_TAG, TEXT_TAG, encode_frame, encode_text, hash_to_stream
from samebits.engines.state import MAX_POSITION, GeneratorState
from samebits.engines.streams import EngineType
from samebits.validation.scalars import as_integer, validate_integer

_MIN_SECRET_BITS = 128
_MAX_SEED_DEPTH = 32


def as_exact_integer(value: object, name: str, expected: str) -> int:
    """Return the seed or label `name` as an int. `expected` describes the accepted types.

    A float is accepted only if no other integer rounds to it.
    """
    try:
        number = as_integer(value, name)
    except (TypeError, ValueError):
        raise TypeError(f"expected {expected}, got type({name})={type(value).__name__}") from None
    if isinstance(value, float | np.floating) and abs(number) >= 2 ** (np.finfo(type(value)).nmant + 1):
        raise ValueError(f"expected an exact integer, got {name} as a float that may have lost digits")
    return number


def encode_seed(seed: object, depth: int = 0) -> bytes:
    """Return an injective encoding of `seed`. `depth` counts the sequences that enclose it."""
    if isinstance(seed, np.ndarray):
        seed = seed.tolist()
    if isinstance(seed, str):
        return encode_frame(TEXT_TAG, encode_text(seed))
    if isinstance(seed, bytes | bytearray):
        return encode_frame(BYTES_TAG, bytes(seed))
    if isinstance(seed, Sequence):
        if depth == _MAX_SEED_DEPTH:
            raise ValueError(f"expected at most {_MAX_SEED_DEPTH} levels, got a seed that is nested deeper")
        return encode_frame(b"l", b"".join(encode_seed(item, depth + 1) for item in seed))
    number = as_exact_integer(seed, "seed", "an integer, a string, bytes, a sequence of those or a SeedSequence")
    if number < 0:
        raise ValueError("expected seed >= 0, got a negative seed")
    return encode_frame(b"i", number.to_bytes((number.bit_length() + 7) // 8, "little"))


def _count_seed_bits(seed: object) -> int:
    if isinstance(seed, str | bytes | bytearray):
        return 8 * len(seed)
    seed = seed.tolist() if isinstance(seed, np.ndarray) else seed
    return sum(map(_count_seed_bits, seed)) if isinstance(seed, Sequence) else as_integer(seed, "seed").bit_length()


def create_seeded_state(engine: EngineType, seed: object) -> GeneratorState:
    """Return the initial state of `engine` for `seed`. A `SeedSequence` also sets the spawn count."""
    if not isinstance(seed, np.random.SeedSequence):
        stream = hash_to_stream(engine, b"samebits seed", encode_seed(seed))
        if engine is ChaCha and _count_seed_bits(seed) < _MIN_SECRET_BITS:
            raise ValueError(
                f"expected at least {_MIN_SECRET_BITS} bits for chacha20, got a shorter seed: "
                "use secrets.token_bytes(32), or no seed"
            )
        return GeneratorState(stream)
    state = create_seeded_state(engine, seed.entropy)
    for child_index in seed.spawn_key:
        state = state.derive(validate_integer(child_index, "seed.spawn_key", MAX_POSITION), SPAWN)
    return GeneratorState(state.stream, spawned=seed.n_children_spawned)
