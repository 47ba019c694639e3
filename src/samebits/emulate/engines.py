"""The engines of the C++ standard, and TVM's."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from samebits.emulate import engine_state
from samebits.emulate.lehmer import MODULUS
from samebits.validation.outputs import allocate_array
from samebits.validation.scalars import IntegerLike, validate_integer
from samebits.validation.shapes import Size, as_shape


def validate_seed(seed: IntegerLike, maximum: int = 2**64 - 1, minimum: int = 0) -> int:
    """Return `seed` as an int from `minimum` to `maximum`. The error message omits its value."""
    try:
        return validate_integer(seed, "seed", maximum, minimum)
    except (TypeError, ValueError) as error:
        error_type = TypeError if isinstance(error, TypeError) else ValueError
    raise error_type(f"expected an integer seed from {minimum} to {maximum}, got another {type(seed).__name__}")


class Engine:
    """The base class of the C++ engines. A copy or a pickle holds the complete state, including `calls`."""

    min: ClassVar[int]
    """The minimum output, as the C++ type declares it."""
    max: ClassVar[int]
    """The maximum output, as the C++ type declares it."""

    def __init__(self, state: engine_state.State) -> None:
        self._state = state

    def __call__(self) -> int:
        """Return the next output."""
        output: int = engine_state.draw_output()(self._state)
        return output

    def raw(self, size: Size) -> NDArray[np.uint64]:
        """Return the next outputs, in an array of the shape `size`."""
        out = allocate_array(as_shape(size), np.uint64)
        engine_state.fill_outputs()(self._state, out.ravel())
        return out

    @property
    def calls(self) -> int:
        """The number of outputs consumed since seeding, by any method."""
        return engine_state.get_call_count(self._state)

    def __getstate__(self) -> list[int]:
        words: list[int] = self._state.tolist()
        return words

    def __setstate__(self, words: list[int]) -> None:
        self._state = np.array(words, np.uint64)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} after {self.calls} calls>"


class MinstdRand0(Engine):
    """`std::minstd_rand0`: x becomes 16807 x mod (2**31 - 1)."""

    min, max = 1, MODULUS - 1

    def __init__(self, seed: IntegerLike = 1) -> None:
        super().__init__(engine_state.create_lehmer_state(self.min, 16807, validate_seed(seed)))


class MinstdRand(Engine):
    """`std::minstd_rand`: x becomes 48271 x mod (2**31 - 1)."""

    min, max = 1, MODULUS - 1

    def __init__(self, seed: IntegerLike = 1) -> None:
        super().__init__(engine_state.create_lehmer_state(self.min, 48271, validate_seed(seed)))


class TvmEngine(Engine):
    """TVM's `LinearCongruentialEngine`: the outputs of `MinstdRand`, with a declared minimum that never occurs."""

    min, max = 0, MODULUS - 1

    def __init__(self, seed: IntegerLike) -> None:
        super().__init__(engine_state.create_lehmer_state(self.min, 48271, validate_seed(seed, 2**63 - 1)))

    def fork_seed(self) -> int:
        """Return the seed that TVM gives to a forked engine. This consumes one output."""
        return self() * 32767 % 1999999973


class MT19937(Engine):
    """`std::mt19937`. Only the low 32 bits of `seed` are used."""

    min, max = 0, 2**32 - 1

    def __init__(self, seed: IntegerLike = 5489) -> None:
        super().__init__(engine_state.create_twister_state(32, validate_seed(seed)))


class MT19937_64(Engine):
    """`std::mt19937_64`."""

    min, max = 0, 2**64 - 1

    def __init__(self, seed: IntegerLike = 5489) -> None:
        super().__init__(engine_state.create_twister_state(64, validate_seed(seed)))
