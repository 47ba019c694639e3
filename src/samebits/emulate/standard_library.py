"""The public methods of both C++ standard libraries: argument validation and containers, without the algorithms."""

import abc
from collections.abc import Callable, Iterable, Iterator, MutableSequence
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from samebits.backends.cpu.kernels.shuffles import can_move_as_bytes
from samebits.distributions.base import OutputDtypes
from samebits.emulate.engine_state import State, compare_and_restore
from samebits.emulate.engines import Engine
from samebits.validation.in_place import check_shuffleable, reorder_array, reorder_sequence
from samebits.validation.outputs import allocate_array, validate_dtype
from samebits.validation.populations import get_population_size, take_elements
from samebits.validation.scalars import IntegerLike, validate_integer
from samebits.validation.shapes import Size, as_shape

type IndexArray = NDArray[np.int64]

_INTEGER_DTYPES = OutputDtypes("hHiIlLqQ", "an integer type of 16, 32 or 64 bits")
_DEFAULT_DTYPES: list[np.dtype] = [np.dtype(name) for name in ("int32", "int64", "uint64")]


def _select_cpp_type(a: int, b: int, dtype: DTypeLike | None) -> np.dtype:
    """Return `dtype`, or else the first default dtype, that holds `a` and `b`."""
    candidates = _DEFAULT_DTYPES if dtype is None else [validate_dtype(dtype, _INTEGER_DTYPES)]
    for candidate in candidates:
        range_size = 1 << 8 * candidate.itemsize
        minimum = 0 if candidate.kind == "u" else -range_size // 2
        if minimum <= a and b < minimum + range_size:
            return candidate
    raise ValueError(f"expected a and b to both fit in {' or '.join(map(str, candidates))}, got a={a}, b={b}")


class StandardLibrary(abc.ABC):
    """A library's algorithms on `engine`. All state is in the engine, which several libraries may share."""

    def __init__(self, engine: Engine) -> None:
        if not isinstance(engine, Engine):
            raise TypeError(
                f"expected an engine of samebits.emulate, such as MT19937(42), got type(engine)={type(engine).__name__}"
            )
        self._engine = engine

    @property
    def engine(self) -> Engine:
        return self._engine

    @abc.abstractmethod
    def _fill_integers(self, state: State, out: NDArray[np.uint64], a: int, b: int, cpp_type: np.dtype) -> None:
        """Fill `out` with integers from `a` to `b`, modulo 2**64, as the library draws them for `cpp_type`."""

    @abc.abstractmethod
    def _shuffle_vector(self, state: State, items: NDArray[np.signedinteger]) -> None:
        """Shuffle the contiguous vector `items`."""

    @abc.abstractmethod
    def _select_indices(self, state: State, out: IndexArray, n: int) -> None:
        """Fill `out`, whose size is at most `n`, with ascending indices below `n`."""

    @overload
    def uniform_int(
        self, a: IntegerLike, b: IntegerLike, size: None = None, *, dtype: DTypeLike | None = None
    ) -> int: ...
    @overload
    def uniform_int[T: np.integer](
        self, a: IntegerLike, b: IntegerLike, size: IntegerLike | Iterable[IntegerLike], *, dtype: type[T] | np.dtype[T]
    ) -> NDArray[T]: ...
    @overload
    def uniform_int(
        self,
        a: IntegerLike,
        b: IntegerLike,
        size: IntegerLike | Iterable[IntegerLike],
        *,
        dtype: DTypeLike | None = None,
    ) -> NDArray[np.integer]: ...
    def uniform_int(
        self, a: IntegerLike, b: IntegerLike, size: Size = None, *, dtype: DTypeLike | None = None
    ) -> int | NDArray[np.integer]:
        """Return an int from `std::uniform_int_distribution<dtype>(a, b)`, or an array of the shape `size`.

        `b` is included. Without `dtype`, the C++ type is the first of int32, int64 and uint64 that holds `a` and `b`,
        and an int32 array is widened to int64.
        """
        a, b = validate_integer(a, "a", 2**64 - 1, -(2**63)), validate_integer(b, "b", 2**64 - 1, -(2**63))
        if a > b:
            raise ValueError(f"expected a <= b, got a={a}, b={b}")
        cpp_type = _select_cpp_type(a, b, dtype)
        wide = allocate_array(() if size is None else as_shape(size), np.int64 if b < 2**63 else np.uint64)
        out = wide if dtype is None or cpp_type == wide.dtype else allocate_array(wide.shape, cpp_type)
        self._fill_integers(self._engine._state, wide.ravel().view(np.uint64), a, b, cpp_type)
        if out is not wide:
            out[...] = wide
        return int(out) if size is None else out

    def shuffle[T](self, x: NDArray[np.generic] | MutableSequence[T]) -> None:
        """Apply `std::shuffle` in place to `x`: a mutable sequence, or an array along its first axis."""
        if isinstance(x, np.ndarray):
            check_shuffleable(x, "x")
            if x.ndim == 1 and x.itemsize in (1, 2, 4, 8) and can_move_as_bytes(x):
                self._shuffle_vector(self._engine._state, np.asarray(x).view(f"i{x.itemsize}"))
                return
        elif not isinstance(x, MutableSequence):
            raise TypeError(f"expected a NumPy array or a mutable sequence, got type(x)={type(x).__name__}")
        self._draw_and_apply(
            np.arange(len(x), dtype=np.int64),
            self._shuffle_vector,
            lambda order: reorder_array(x, order) if isinstance(x, np.ndarray) else reorder_sequence(x, order, "x"),
        )

    @overload
    def sample(self, population: IntegerLike, k: IntegerLike) -> IndexArray: ...
    @overload
    def sample[T: np.generic](self, population: NDArray[T], k: IntegerLike) -> NDArray[T]: ...
    @overload
    def sample[T](self, population: list[T] | tuple[T, ...] | Iterator[T], k: IntegerLike) -> list[T]: ...
    @overload
    def sample(self, population: object, k: IntegerLike) -> Any: ...
    def sample(self, population: object, k: IntegerLike) -> object:
        """Return `std::sample`: `k` elements of `population` in their order, or all if there are fewer.

        An integer n represents range(n). An iterator is sampled through a reservoir, as a C++ input iterator is, and
        the resulting list is not in order. The time is linear in the size of `population`.
        """
        k = validate_integer(k, "k")
        if isinstance(population, Iterator):
            return self._sample_reservoir(population, k)
        n = validate_integer(get_population_size(population), "len(population)")
        return self._draw_and_apply(
            allocate_array((min(k, n),), np.int64),
            lambda state, indices: self._select_indices(state, indices, n),
            lambda indices: take_elements(population, indices),
        )

    def _draw_and_apply[T](
        self, indices: IndexArray, draw: Callable[[State, IndexArray], None], apply: Callable[[IndexArray], T]
    ) -> T:
        """Call `draw(state, indices)` and return `apply(indices)`. Rewind the engine if `apply` raises an error."""
        state = self._engine._state
        saved = state.copy()
        draw(state, indices)
        try:
            return apply(indices)
        except Exception:
            # A replay shows whether another caller has drawn too. Rewinding would then repeat that caller's outputs.
            replayed = saved.copy()
            draw(replayed, indices)
            compare_and_restore()(state, replayed, saved)
            raise

    def _sample_reservoir[T](self, items: Iterator[T], k: int) -> list[T]:
        reservoir: list[T] = []
        for index, item in enumerate(items):
            if index < k:
                reservoir.append(item)
            elif (random_index := self.uniform_int(0, index)) < k:
                reservoir[random_index] = item
        return reservoir
