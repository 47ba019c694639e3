"""The interface that the CPU and CUDA backends implement. Both give the same values for the same call."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from samebits.distributions.base import Distribution
from samebits.distributions.multivariate import MultivariateParameters
from samebits.engines.state import GeneratorState
from samebits.engines.streams import EngineType, Stream
from samebits.sampling.categorical import Matrix

type Array = NDArray[Any]
"""An array of the backend's `xp`. CuPy's arrays share the part of NumPy's interface that callers use."""
type Parameter = int | float | Array
type FastFill = Callable[[Array, int, tuple[float, ...]], bool]
"""`(out, state_address, parameters) -> is_filled`, for a contiguous vector and unchecked scalar parameters.

It validates the parameters, reserves the positions and fills `out`. If it returns False, or raises a TypeError,
ValueError or OverflowError, nothing has changed and the caller takes the general path.
"""


def get_c_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the `Locations.strides` of consecutive positions in C order."""
    strides, stride = [], 1
    for length in shape[::-1]:
        strides.append(stride)
        stride *= length
    return tuple(strides[::-1])


class Locations(NamedTuple):
    """The stream and position of every variate of an output.

    The variate at `index` has the position `first + dot(index, strides) + offsets[index]`, modulo 2**64.
    """

    stream: Stream
    """The stream of all variates. With `child_streams`, only its type is used."""
    first: int
    strides: tuple[int, ...] | None = None
    """One for each axis of the variates, negative or not. None stands for consecutive positions in C order."""
    offsets: Array | None = None
    """An int64 array that broadcasts against the variates, for advanced indexing or a position for each child."""
    child_streams: Array | None = None
    """A contiguous uint64 matrix, whose column i holds the stream words for index i along the first axis."""


class Children(NamedTuple):
    """The streams of a keyed batch. Child i is at the batch's position plus `offsets[i]`, modulo 2**64."""

    streams: Array
    """As `Locations.child_streams`."""
    offsets: Array | None = None
    """A contiguous int64 vector, or None if all children are at the batch's position."""

    def create_states(self, engine: EngineType, position: int) -> list[GeneratorState]:
        """Return the state of each child, for the batch's `position`. The arrays must be on the host."""
        offsets = [0] * self.streams.shape[1] if self.offsets is None else self.offsets.tolist()
        pairs = zip(self.streams.T.tolist(), offsets, strict=True)
        return [GeneratorState(engine._make(words), (position + offset) % 2**64) for words, offset in pairs]


class Backend(Protocol):
    """A device that computes values. Array arguments must come from its `asarray` or its `xp`.

    Every method except `activate`, `allocate` and `get_fast_fill` must be called inside `activate`. A method that takes
    a `state` reserves its own positions: one for each sample or slice, or one in all if `children` is given, which has
    a child for each sample or slice.
    """

    @property
    def name(self) -> str:
        """ "cpu" or "cuda:N"."""

    @property
    def xp(self) -> Any:
        """The array module: NumPy or CuPy."""

    @property
    def max_fast_fill_size(self) -> int:
        """The largest `out` that a `FastFill` may be given."""

    def activate(self, *arrays: object) -> AbstractContextManager[object]:
        """Select the device, and order the work inside the context with the caller's work on the foreign `arrays`.

        The context also puts the calling thread in the default floating-point mode, for conversions on the host.
        """

    def __hash__(self) -> int: ...

    @property
    def allocate(self) -> Callable[[int | tuple[int, ...], np.dtype], Array]:
        """`(shape, dtype)` returns an uninitialized array on the device."""

    def asarray(self, array: Any, /) -> Array:
        """Return a view of an array on this device, or a copy of a NumPy or CuPy array. A GPU rejects other GPUs."""

    def astype(self, array: Array, dtype: type[np.generic], /) -> Array:
        """Return a contiguous copy. Unlike CuPy's own method, this does not flush float32 subnormals to zero."""

    def get_address(self, array: Array, /) -> int:
        """Return the address of a contiguous, non-empty array, for use as a sampler's parameter."""

    def get_fast_fill(self, engine: EngineType, distribution: Distribution, dtype: np.dtype) -> FastFill:
        """Return the fast path for scalar parameters. The caller caches it."""

    def check_parameters(self, distribution: Distribution, parameters: tuple[Parameter, ...]) -> None:
        """Raise the distribution's error for the first invalid combination of `parameters`, which broadcast."""

    def fill(
        self, distribution: Distribution, parameters: tuple[Parameter, ...], out: Array, locations: Locations
    ) -> None:
        """Draw into `out`, which may have any strides. `parameters` are valid, broadcast to it and may overlap it."""

    def fill_multivariate(self, parameters: MultivariateParameters, out: Array, locations: Locations) -> None:
        """As `fill`. The last axis of `out` holds the components, and `locations` describes the other axes."""

    def sample(
        self, n: int, k: int, count: int, keep_order: bool, state: GeneratorState, children: Children | None = None
    ) -> Array:
        """Return `count` samples of `k` distinct integers below `n`, concatenated in an int64 vector."""

    def sample_weighted(
        self,
        log_weights: Array,
        k: int,
        count: int,
        keep_order: bool,
        state: GeneratorState,
        children: Children | None = None,
    ) -> Array:
        """As `sample`, for a contiguous float64 vector of `log_weights`, at least `k` of which are finite."""

    def sample_categorical(self, matrix: Matrix, out: Array, locations: Locations) -> int:
        """Store an index for each row of `matrix` in the non-empty, contiguous int64 vector `out`.

        `locations` are consecutive in each stream. Return the first row whose values or options are invalid, or -1.
        """

    def permutation(self, n: int, state: GeneratorState) -> Array:
        """Return a shuffled `arange(n)`."""

    def shuffle_slices(
        self, array: Array, count: int, n: int, state: GeneratorState, children: Children | None = None
    ) -> None:
        """Treat a contiguous `array` of plain data as `count` slices of `n` items, and shuffle each in place."""

    def permute_indices(self, indices: Array, n: int, substream: Stream, inverse: bool) -> None:
        """Replace each element of a contiguous int64 vector by its image under the bijection of `substream`."""

    def derive_child_streams(self, parent: Stream, labels: Array) -> Array:
        """Return the `Locations.child_streams` of a vector of integer `labels`."""

    def map_floats(self, function: Callable[[float], float], values: Array) -> Array:
        """Apply a `jit_inline` function to each element of a contiguous float64 vector."""

    def sum_fixed_point(self, weights: Array, scales: tuple[float, float]) -> int:
        """Return the exact sum of the float64 `weights`, each multiplied by both `scales` and rounded."""

    def compute_cdf_thresholds(self, weights: Array, scales: tuple[float, float], total: int) -> Array:
        """Return the cumulative probabilities times 2**53, as int64. `total` is the result of `sum_fixed_point`."""

    def build_guide_table(self, thresholds: Array, bit_count: int) -> Array:
        """Return the int32 guide table of `thresholds`, which the top `bit_count` bits of a random word index."""

    def compute_suffix_sums(self, weights: Array, dtype: type[np.generic]) -> tuple[Array, bool, float, float]:
        """Return `(table, is_non_negative, largest_weight, total_furthest_from_1)`.

        `table[..., 0, :]` holds `weights`, and `table[..., 1, j]` the sum of those after index j of the last axis.
        """

    def factorize_covariance(self, covariance: Array) -> tuple[Array, Array]:
        """Return a factor F with a row for each independent normal, and the upper triangle of the residual."""
