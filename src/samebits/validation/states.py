"""The saved form of a generator. Counters are decimal strings, since many JSON readers round integers above 2**53."""

import re
from collections.abc import Mapping
from typing import Any

from samebits.engines.seeding import ENGINE_NAMES, ENGINES, STREAM_BYTES, stream_from_bytes, stream_to_bytes
from samebits.engines.state import MAX_POSITION, POSITION, SPAWN_COUNT, GeneratorState
from samebits.validation.scalars import format_value, validate_integer

STATE_FORMAT = 1
_FIELDS = ("format", "engine", "stream", "position", "spawned")


def serialize_state(state: GeneratorState) -> dict[str, Any]:
    """Return `state` as a dict that JSON can hold."""
    return {
        "format": STATE_FORMAT,
        "engine": ENGINE_NAMES[state.engine],
        "stream": stream_to_bytes(state.stream).hex(),
        "position": str(state.words[POSITION]),
        "spawned": str(state.words[SPAWN_COUNT]),
    }


def _validate_field(state: Mapping[str, object], field: str, pattern: str, expected: str) -> str:
    """Return `state[field]` if it is a string that matches `pattern`. The error omits it, since it may be a key."""
    value = state[field]
    if not (isinstance(value, str) and re.fullmatch(pattern, value)):
        raise ValueError(f"expected state[{field!r}] to be {expected}, got another {type(value).__name__}")
    return value


def deserialize_state(state: object) -> GeneratorState:
    """Return the `GeneratorState` that `serialize_state` saved as `state`, after validating every field."""
    if not isinstance(state, Mapping):
        raise TypeError(f"expected a dict from Generator.state, got type(state)={type(state).__name__}")
    if state.get("format", STATE_FORMAT) != STATE_FORMAT:
        raise ValueError(f"expected format {STATE_FORMAT}, got state['format']={format_value(state['format'])}")
    if state.get("engine") == "sequential":
        raise ValueError(
            "expected a counter engine, got state['engine']='sequential': set it on a generator with such an engine"
        )
    if set(state) != set(_FIELDS):
        raise ValueError(f"expected the keys {', '.join(_FIELDS)}, got list(state)={format_value(list(state))}")
    engine = ENGINES[_validate_field(state, "engine", "|".join(ENGINES), " or ".join(map(repr, ENGINES)))]
    digit_count = 2 * STREAM_BYTES[engine]
    stream = _validate_field(state, "stream", f"[0-9a-fA-F]{{{digit_count}}}", f"{digit_count} hexadecimal digits")
    position, spawn_count = (
        validate_integer(
            int(_validate_field(state, field, "[0-9]{1,20}", "a string of digits")), f"state[{field!r}]", MAX_POSITION
        )
        for field in ("position", "spawned")
    )
    return GeneratorState(stream_from_bytes(engine, bytes.fromhex(stream)), position, spawn_count)
