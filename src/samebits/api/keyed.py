"""`rng.keyed(ids)`: draws from the child generators of many ids at once."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Literal, NoReturn, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from samebits.api.bijection import Bijection
from samebits.api.executors.keyed import KeyedExecutor
from samebits.api.executors.protocol import Argument, Result, SamplingExecutor
from samebits.api.methods import DistributionMethods
from samebits.api.methods.categorical import CategoricalMethods
from samebits.api.methods.sampling import SamplingMethods
from samebits.backends.protocol import Array
from samebits.distributions.uniform import BYTE
from samebits.engines.state import POSITION, GeneratorState
from samebits.validation.arrays import to_numpy
from samebits.validation.ids import derive_child_streams, derive_descendant_streams
from samebits.validation.labels import Label
from samebits.validation.positions import validate_positions
from samebits.validation.scalars import IntegerLike, format_value, validate_integer


class _Parent(Protocol):
    """The part of `Generator` that `Keyed` uses."""

    _executor: SamplingExecutor

    def _create_with_state(self, state: GeneratorState) -> Self: ...


class Keyed(
    DistributionMethods[Literal["keyed"], Array],
    SamplingMethods[Literal["keyed"], list[Iterator[int]], list[Bijection]],
    CategoricalMethods[Literal["keyed"]],
):
    """A generator's methods with one more leading axis: index i holds what `rng.child(ids[i])` returns.

    Successive calls advance, as those children would. A new `Keyed` of the same ids starts at position 0, and so
    repeats the values. Parameters broadcast against `(len(ids), *size)`.
    """

    def __init__(self, parent: _Parent, ids: Argument) -> None:
        executor = parent._executor
        streams = derive_child_streams(executor.state, ids, executor.select_backend(ids), executor.cpu.threads)
        self._initialize(parent, streams)

    def _initialize(self, parent: _Parent, child_streams: Array) -> Self:
        """Start at position 0. `parent` supplies only the engine and the settings."""
        self._parent, self._child_streams = parent, child_streams
        self._keyed_executor = KeyedExecutor(parent._executor, child_streams)
        self._executor: SamplingExecutor = self._keyed_executor  # A trace replaces this one.
        return self

    def __len__(self) -> int:
        return self._executor.batch_shape[0]

    def __repr__(self) -> str:
        position = self.position
        if isinstance(position, int):
            return f"<samebits.Keyed: {len(self)} ids at position {position}>"
        return f"<samebits.Keyed: {len(self)} ids at positions {format_value(position[:7].tolist())}>"

    def __reduce__(self) -> tuple[Callable[..., "Keyed"], tuple[object, ...]]:
        state, position = self._executor.state, self.position
        holder = self._parent._create_with_state(GeneratorState(state.stream, state.words[POSITION]))
        return _restore, (holder, to_numpy(self._child_streams), *([] if isinstance(position, int) else [position]))

    @property
    def position(self) -> Result:
        """The position that all the children share, or after a vector is assigned, a read-only uint64 copy of theirs.

        Assign an integer, or a list, a NumPy array, a tensor or a CuPy array with one position for each id.
        """
        position = self._executor.get_position(self._executor.state.words[POSITION])
        if not isinstance(position, int):
            position.flags.writeable = False  # Assigning to an element of a copy would have no effect.
        return position

    @position.setter
    def position(self, position: IntegerLike | ArrayLike) -> None:
        self._keyed_executor.set_position(validate_positions(position, len(self)))

    def child(self, label: Label, *labels: Label) -> "Keyed":
        """Return the `Keyed` whose index i is `rng.child(ids[i], label, *labels)`, at position 0."""
        engine, max_threads = self._executor.state.engine, self._executor.cpu.threads
        streams = derive_descendant_streams(engine, self._child_streams, (label, *labels), max_threads)
        return Keyed.__new__(Keyed)._initialize(self._parent, streams)

    def bytes(self, length: IntegerLike) -> list[bytes]:
        """Return `length` uniform bytes for each id."""
        out = np.empty((len(self), validate_integer(length, "length")), np.uint8)
        return [row.tobytes() for row in self._executor.draw(BYTE, (), None, np.uint8, out)]

    if not TYPE_CHECKING:  # A type checker would accept every misspelt attribute.

        def __getattr__(self, name: str) -> NoReturn:
            advice = ": it would consume or overwrite its input, so use permutation or sample"
            raise AttributeError(f"keyed draws have no method {name!r}{advice * (name in ('shuffle', 'reservoir'))}")


def _restore(holder: _Parent, child_streams: Array, positions: Array | None = None) -> Keyed:
    """`holder` is a generator with the settings and the shared position. Its stream is never read."""
    keyed = Keyed.__new__(Keyed)._initialize(holder, child_streams)
    keyed.position = holder._executor.state.words[POSITION] if positions is None else positions
    return keyed
