"""`Generator`: its construction, its state and its children."""

import os
import threading
import weakref
from collections.abc import Mapping
from functools import cached_property
from typing import Literal, NoReturn, Self

import numpy as np
from numba.extending import typeof_impl

from samebits.api.bit_generator import BitGenerator, SavedState, unwrap_state
from samebits.api.executors.counter import CounterExecutor
from samebits.api.executors.protocol import Argument, Result, SamplingExecutor
from samebits.api.keyed import Keyed
from samebits.api.lazy import Lazy
from samebits.api.methods import DistributionMethods
from samebits.api.methods.single_stream import SingleStreamMethods
from samebits.backends.cpu.backend import Cpu
from samebits.backends.protocol import Array, Backend
from samebits.engines.counter_layout import SPAWN
from samebits.engines.reserved import Reserved, create_reservation
from samebits.engines.seeding import ENGINE_NAMES, ENGINES, create_entropy_stream
from samebits.engines.sequential import Sequential
from samebits.engines.state import MAX_POSITION, POSITION, SPAWN_COUNT, GeneratorState
from samebits.validation.devices import get_backends, restore_backends
from samebits.validation.labels import Label, derive_labelled_stream, flatten_label
from samebits.validation.scalars import IntegerLike, format_value, validate_integer
from samebits.validation.seeds import create_seeded_state
from samebits.validation.states import deserialize_state, serialize_state

_UNSEEDED: "weakref.WeakSet[Generator]" = weakref.WeakSet()
_MAX_SPAWN_COUNT = 10**8
_NUMPY_GENERATORS = (np.random.Generator, np.random.BitGenerator, np.random.RandomState)


def _reseed_unseeded_generators() -> None:
    for generator in _UNSEEDED:
        state = generator._executor.state
        state.copy_from(GeneratorState(create_entropy_stream(state.engine)))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reseed_unseeded_generators)


def _is_starting_process() -> bool:
    """Return whether this thread is pickling the arguments of a process that `spawn` or `forkserver` starts."""
    from multiprocessing.context import get_spawning_popen

    return get_spawning_popen() is not None


def _validate_threads(threads: IntegerLike | None) -> int | None:
    return None if threads is None else validate_integer(threads, "threads", 2**63 - 1, 1)


class Generator(DistributionMethods[Literal["eager"], Array], SingleStreamMethods, np.random.Generator):  # type: ignore[misc]
    """A stream of random values, and a position in it. Threads may share one. `default_rng` describes the arguments.

    It subclasses `numpy.random.Generator` so that other libraries accept it, and overrides every method.
    """

    __slots__ = ("_executor",)  # Every call reads it, and a slot is faster than the dict of a Cython subclass.
    _executor: SamplingExecutor
    _seed_sequence: np.random.SeedSequence | None = None
    """The caller's seed, if it counts the spawned children in place of the state."""

    def __init__(
        self,
        seed: Argument = None,
        *,
        engine: str = "philox",
        device: object = "cpu",
        threads: IntegerLike | None = None,
    ) -> None:
        if not (isinstance(engine, str) and engine in ENGINES):
            raise ValueError(
                "expected 'philox', 'ars7', 'chacha20', or an object passed to default_rng, "
                f"got engine={format_value(engine)}"
            )
        backends = get_backends(device, _validate_threads(threads))
        if seed is None:
            self._initialize(GeneratorState(create_entropy_stream(ENGINES[engine])), *backends)
            _UNSEEDED.add(self)
            return
        if isinstance(seed, _NUMPY_GENERATORS):  # Eight words hold 256 bits even for MT19937, whose words have 32.
            seed = np.random.default_rng(seed).bit_generator.random_raw(8).astype("<u8").tobytes()
        self._initialize(create_seeded_state(ENGINES[engine], seed), *backends)
        if isinstance(seed, np.random.SeedSequence):
            self._seed_sequence, self._spawn_lock = seed, threading.Lock()

    def _initialize(self, state: GeneratorState, cpu: Cpu, backend: Backend) -> Self:
        self._executor = CounterExecutor(state, cpu, backend)
        return self

    def _create_with_state(self, state: GeneratorState) -> Self:
        return self.__new__(type(self))._initialize(state, self._executor.cpu, self._executor.backend)

    def __repr__(self) -> str:
        return f"<samebits.Generator: {ENGINE_NAMES[self._executor.state.engine]} at position {self.position}>"

    def __str__(self) -> str:
        return repr(self)

    @property
    def device(self) -> str:
        """The device that computes and holds new arrays: "cpu" or "cuda:N"."""
        return self._executor.backend.name

    @property
    def position(self) -> int:
        """The position of the next value. Each value takes one position, and setting it takes constant time."""
        return self._executor.state.words[POSITION]

    @position.setter
    def position(self, position: IntegerLike) -> None:
        self._executor.state.words[POSITION] = validate_integer(position, "position", MAX_POSITION)

    @property
    def state(self) -> SavedState:
        """Everything that determines later values and children, as a small JSON-serializable dict."""
        if self._seed_sequence is not None:
            self._executor.state.words[SPAWN_COUNT] = self._seed_sequence.n_children_spawned
        return serialize_state(self._executor.state)

    @state.setter
    def state(self, state: Mapping[str, object]) -> None:
        current, restored = self._executor.state, deserialize_state(unwrap_state(state))
        if restored.engine is not current.engine:
            raise ValueError(
                f"expected a state of the engine {ENGINE_NAMES[current.engine]}, got one of another engine, "
                f"{ENGINE_NAMES[restored.engine]}: use Generator.from_state"
            )
        current.copy_from(restored)
        self._seed_sequence = None
        _UNSEEDED.discard(self)

    @classmethod
    def from_state(
        cls, saved: Mapping[str, object], threads: IntegerLike | None = None, device: object = "cpu"
    ) -> Self:
        """Return a generator that continues from the `state` in `saved`.

        `threads` and `device` are as in `default_rng`. If this machine lacks `device`, it warns and uses the CPU.
        """
        state = deserialize_state(unwrap_state(saved))
        return cls.__new__(cls)._initialize(state, *restore_backends(device, _validate_threads(threads)))

    def __reduce__(self) -> Result:
        settings = self._executor.cpu.threads, self.device
        if self in _UNSEEDED and _is_starting_process():
            return _create_unseeded, (type(self), ENGINE_NAMES[self._executor.state.engine], *settings)
        return self.from_state, (self.state, *settings)

    @cached_property
    def bit_generator(self) -> BitGenerator:
        """A NumPy `BitGenerator`, for libraries that read raw words. Each word takes a position of this generator."""
        return BitGenerator(self)

    @property
    def _bit_generator(self) -> BitGenerator:
        """SciPy reads this attribute."""
        return self.bit_generator

    @property
    def lazy(self) -> Lazy:
        """The distributions as arrays that store nothing: `rng.lazy.normal(size=(10**6, 10**6))[5, 7:9]`."""
        return Lazy(self)

    def keyed(self, ids: Argument) -> Keyed:
        """Return a `Keyed` for a vector or a frame of `ids`. Index i of its results is from `child(ids[i])`."""
        return Keyed(self, ids)

    def reserve(self, n: IntegerLike) -> Reserved:
        """Take the next `n` positions, and return them as a plain value for the functions of `samebits.kernel`."""
        n, state = validate_integer(n, "n"), self._executor.state
        return create_reservation(state.stream, state.reserve_positions(n), n)

    def child(self, label: Label, *labels: Label) -> Self:
        """Return the generator that the labels identify. It depends on neither the position nor other children.

        Each label is a 64-bit integer, a string, bytes, a UUID, a date or a tuple of those. `child(a, b)` and
        `child((a, b))` are `child(a).child(b)`.
        """
        state = self._executor.state
        for next_label in flatten_label((label, *labels) if labels else label):
            state = GeneratorState(derive_labelled_stream(state, next_label))
        return self._create_with_state(state)

    def _reserve_spawn_indices(self, count: int) -> int:
        state = self._executor.state
        if self._seed_sequence is None:
            return state.reserve_positions(count, SPAWN_COUNT)
        with self._spawn_lock:
            first = self._seed_sequence.n_children_spawned
            self._seed_sequence.spawn(count)  # NumPy offers no other way to advance the count.
            state.words[SPAWN_COUNT] = first + count
            return first

    def spawn(self, n_children: IntegerLike) -> list[Self]:
        """Return `n_children` independent generators. They depend on the number spawned before, not on the position."""
        count, state = validate_integer(n_children, "n_children", _MAX_SPAWN_COUNT), self._executor.state
        first = self._reserve_spawn_indices(count)
        return [self._create_with_state(state.derive(index, SPAWN)) for index in range(first, first + count)]


def _create_unseeded(cls: type[Generator], engine: str, threads: int | None, device: str) -> Generator:
    generator = cls.from_state(Generator(engine=engine).state, threads, device)
    _UNSEEDED.add(generator)
    return generator


def require_generator(rng: object) -> None:
    """Raise a TypeError unless `rng` is a `Generator`."""
    if not isinstance(rng, Generator):
        raise TypeError(f"expected a samebits.Generator, got type(rng)={type(rng).__name__}")


def has_random_access(rng: Generator) -> bool:
    """Return whether `rng` has a counter engine, which `position`, `child`, `lazy` and `keyed` require."""
    return rng._executor.state.engine is not Sequential


@typeof_impl.register(Generator)  # type: ignore[untyped-decorator]
def _raise_in_compiled_code(generator: Generator, context: object) -> NoReturn:
    raise TypeError(
        "Numba would run NumPy's algorithms on a samebits.Generator: pass rng.reserve(n), for samebits.kernel"
    )
