"""`Bijection`: a permutation whose elements are computed on demand."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from samebits.backends.cpu.backend import Cpu
from samebits.backends.protocol import Array, Backend
from samebits.engines.state import GeneratorState
from samebits.engines.streams import Stream
from samebits.validation.arrays import as_integer_or_array, get_min_max
from samebits.validation.devices import restore_backends
from samebits.validation.indexing import slice_range, wrap_indices
from samebits.validation.scalars import format_value
from samebits.validation.states import deserialize_state, serialize_state

_ITERATION_BATCH_SIZE = 4096


class Bijection:
    """A fixed permutation of range(n), from `Generator.bijection`. Index it by an integer, a slice or an array."""

    def __init__(self, n: int, substream: Stream, cpu: Cpu, backend: Backend) -> None:
        self.n = n
        """The length. Unlike `len`, this can be 2**63."""
        self._substream, self._cpu, self._backend = substream, cpu, backend

    def __reduce__(self) -> tuple[Callable[..., "Bijection"], tuple[object, ...]]:
        state = serialize_state(GeneratorState(self._substream))
        return _restore, (self.n, state, self._cpu.threads, self._backend.name)

    def __repr__(self) -> str:
        return f"<samebits.Bijection of {self.n} items>"

    def __len__(self) -> int:
        return self.n

    def _permute(self, indices: Array, inverse: bool, backend: Backend) -> NDArray[np.int64]:
        """Overwrite the contiguous `indices` with their images, and return them."""
        backend.permute_indices(indices.ravel(), self.n, self._substream, inverse)
        return indices

    def _permute_argument(self, argument: object, inverse: bool) -> int | NDArray[np.int64]:
        name, backend = "value" if inverse else "index", self._cpu if type(argument) is int else self._backend
        with backend.activate(argument):
            indices = as_integer_or_array(argument, name, backend)
            if not isinstance(indices, int) and indices.dtype == bool:
                raise TypeError(f"expected integers, got {name}.dtype=bool")
            for extreme in get_min_max(indices) if inverse else ():
                if not 0 <= extreme < self.n:
                    raise ValueError(f"expected 0 <= value < {self.n}, got value={format_value(extreme)}")
            indices = wrap_indices(indices, self.n, backend)
            if isinstance(indices, int):
                return self._permute(np.array([indices]), inverse, self._cpu).item()
            return self._permute(indices, inverse, backend)

    def _permute_range(self, indices: range, backend: Backend) -> NDArray[np.int64]:
        if indices[2**59 :]:
            raise ValueError(f"expected a slice that fits an array, got {format_value(indices)}, which is too long")
        with backend.activate():
            values = backend.xp.arange(len(indices), dtype=np.int64)
            if values.size > 1 and indices.step != 1:
                values *= indices.step
            values += indices.start if indices else 0
            return self._permute(values, False, backend)

    @overload
    def __getitem__(self, index: int | np.integer) -> int: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, index: ArrayLike | slice) -> NDArray[np.int64]: ...
    def __getitem__(self, index: ArrayLike | slice) -> int | NDArray[np.int64]:
        if isinstance(index, tuple):
            raise IndexError(f"expected one index, got index={format_value(index)}: pass a list or an array for many")
        if isinstance(index, slice):
            return self._permute_range(slice_range(self.n, index), self._backend)
        return self._permute_argument(index, inverse=False)

    @overload
    def inverse(self, value: int | np.integer) -> int: ...  # type: ignore[overload-overlap]
    @overload
    def inverse(self, value: ArrayLike) -> NDArray[np.int64]: ...
    def inverse(self, value: ArrayLike) -> int | NDArray[np.int64]:
        """Return the index at which the permutation has `value`, or an array of indices for an array of values."""
        return self._permute_argument(value, inverse=True)

    def __iter__(self) -> Iterator[int]:
        starts = range(0, self.n, _ITERATION_BATCH_SIZE)
        batches = (range(start, min(start + _ITERATION_BATCH_SIZE, self.n)) for start in starts)
        return itertools.chain.from_iterable(self._permute_range(batch, self._cpu).data for batch in batches)

    def __contains__(self, value: object) -> bool:
        is_number = isinstance(value, int | float | np.integer | np.floating)
        return is_number and bool(0 <= value < self.n and value % 1 == 0)  # type: ignore[operator]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[np.int64]:
        return np.asarray(self._permute_range(range(self.n), self._cpu), dtype)


def _restore(n: int, state: Mapping[str, object], threads: int | None, device: str) -> Bijection:
    return Bijection(n, deserialize_state(state).stream, *restore_backends(device, threads))
