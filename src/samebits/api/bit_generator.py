"""A `numpy.random.BitGenerator` that is a view of a generator, with no state of its own."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import DTypeLike

from samebits.api.executors.protocol import Argument, Result, SamplingExecutor
from samebits.backends.cpu.kernels.callbacks import compile_callbacks
from samebits.backends.protocol import Array
from samebits.distributions.integers import UNSIGNED

type SavedState = dict[str, Any]
_get_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Source(Protocol):
    """The part of `Generator` that this module uses."""

    _executor: SamplingExecutor

    @property
    def state(self) -> SavedState: ...
    @state.setter
    def state(self, state: Mapping[str, object]) -> None: ...
    def child(self, label: str) -> Self: ...
    def spawn(self, n_children: int) -> Sequence[Self]: ...


def unwrap_state(state: Argument) -> Argument:
    """Return the generator's state from a `BitGenerator.state`. Return any other `state` unchanged."""
    is_wrapped = isinstance(state, Mapping) and state.get("bit_generator") == "samebits"
    return state.get("state") if is_wrapped else state


def _draw_words(generator: _Source, size: Argument, dtype: DTypeLike) -> Result:
    """Return uniform words of an unsigned `dtype`, on the host."""
    out: Array = np.empty(size, dtype)
    return generator._executor.draw(UNSIGNED, (0, (1 << 8 * out.itemsize) - 1, 0), None, dtype, out)


class Seeds(ISpawnableSeedSequence):
    """The seed sequence of a generator. Its children are the generator's children."""

    def __init__(self, generator: _Source) -> None:
        self.generator = generator

    def spawn(self, n_children: int) -> list["Seeds"]:
        return [Seeds(child) for child in self.generator.spawn(n_children)]

    def generate_state(self, n_words: int, dtype: DTypeLike = np.uint32) -> Result:
        return _draw_words(self.generator.child("samebits seed sequence"), n_words, dtype)


class BitGenerator(np.random.BitGenerator):
    def __init__(self, seed: _Source | Seeds) -> None:
        seeds = seed if isinstance(seed, Seeds) else Seeds(seed)
        super().__init__(seeds)  # type: ignore[arg-type]
        self._generator, state = seeds.generator, seeds.generator._executor.state
        next_uint64, next_uint32, next_double = (callback.address for callback in compile_callbacks(state.engine))
        fields = (ctypes.c_void_p * 5).from_address(_get_capsule_pointer(self.capsule, b"BitGenerator"))
        fields[:] = [state.address, next_uint64, next_uint32, next_double, next_uint64]  # bitgen_t in NumPy's bitgen.h

    def __reduce__(self) -> Result:
        return BitGenerator, (self._generator,)

    def random_raw(self, size: Argument = None, output: bool = True) -> Result:
        """Return the words that NumPy's own method would read one at a time."""
        if size is None or not output:
            return super().random_raw(size, output)  # type: ignore[call-overload]
        return _draw_words(self._generator, size, np.uint64)

    @property
    def state(self) -> SavedState:
        """The generator's state, under the two keys that `numpy.random.RandomState` requires."""
        return {"bit_generator": "samebits", "state": self._generator.state}

    @state.setter
    def state(self, state: Mapping[str, object]) -> None:
        self._generator.state = state
