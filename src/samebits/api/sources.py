"""Adapters that give each supported type of sequential engine the method `next_uint64`."""

import random
from typing import Any, Protocol, runtime_checkable

import numpy as np

from samebits.engines.sequential import REJECTION_LIMIT_MESSAGE


@runtime_checkable
class Engine(Protocol):
    """The interface that `default_rng(engine=...)` requires of a custom engine.

    It may also have an attribute `spare_normal`, a float or None, where the second normal of a pair is kept unscaled
    for the next draw. And it may have an attribute `state`, which becomes part of the generator's.
    """

    def next_uint64(self) -> int:
        """Return 64 uniform bits."""
        ...


def _to_json_value(state: object) -> object:
    if isinstance(state, dict):
        return {key: _to_json_value(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray | np.generic) else state


class NumpyEngine:
    """Adapts a NumPy bit generator. Compiled code calls its C function directly."""

    def __init__(self, wrapped: np.random.BitGenerator) -> None:
        self.wrapped = wrapped
        self.spare_normal: float | None = None

    def next_uint64(self) -> int:
        return int(self.wrapped.ctypes.next_uint64(self.wrapped.ctypes.state))

    @property
    def state(self) -> object:
        return _to_json_value(self.wrapped.state)

    @state.setter
    def state(self, state: Any) -> None:
        self.wrapped.state = state


class PythonEngine:
    """Adapts a `random.Random`."""

    def __init__(self, wrapped: random.Random) -> None:
        self.wrapped = wrapped
        self.spare_normal: float | None = None

    def next_uint64(self) -> int:
        return self.wrapped.getrandbits(64)

    @property
    def state(self) -> object:
        version, words, gauss = self.wrapped.getstate()
        return [version, list(words), gauss]

    @state.setter
    def state(self, state: Any) -> None:
        self.wrapped.setstate((state[0], tuple(state[1]), state[2]))


class NarrowEngine:
    """Adapts a C++-style engine: a callable whose results range from its `min` to its `max`.

    Each result contributes its low `_bits` bits. Results from `_limit`, the last multiple of 2**_bits in the range,
    are rejected to avoid bias.
    """

    def __init__(self, wrapped: Any) -> None:
        self.wrapped, range_size = wrapped, int(wrapped.max) - int(wrapped.min) + 1
        if range_size < 2:
            raise ValueError(f"expected min < max, got engine.min={wrapped.min} and engine.max={wrapped.max}")
        self._bits = range_size.bit_length() - 1 if range_size.bit_count() == 1 else max(range_size.bit_length() - 5, 1)
        self._limit = range_size >> self._bits << self._bits

    def _read_bits(self) -> int:
        for _ in range(1000):
            value = int(self.wrapped()) - int(self.wrapped.min)
            if 0 <= value < self._limit:
                return value % (1 << self._bits)
        raise RuntimeError(REJECTION_LIMIT_MESSAGE)

    def next_uint64(self) -> int:
        return sum(self._read_bits() << shift for shift in range(0, 64, self._bits)) % 2**64


def wrap_engine(engine: object) -> Engine:
    """Return `engine` if it has `next_uint64`, and otherwise its adapter."""
    if isinstance(engine, type):
        raise TypeError(f"expected an instance as engine, got the class {engine.__name__}")
    if isinstance(engine, np.random.BitGenerator):
        return NumpyEngine(engine)
    if isinstance(engine, Engine):
        return engine
    if isinstance(engine, random.Random):
        return PythonEngine(engine)
    if callable(engine) and hasattr(engine, "min") and hasattr(engine, "max"):
        return NarrowEngine(engine)
    raise TypeError(
        "expected 'philox', 'ars7', 'chacha20', a NumPy BitGenerator, a random.Random, a C++ engine from "
        f"samebits.emulate or an object with next_uint64(), got type(engine)={type(engine).__name__}"
    )
