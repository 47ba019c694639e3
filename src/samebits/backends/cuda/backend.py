"""The CUDA implementation of `Backend`. `samebits.backends.protocol` documents the methods."""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from samebits.backends.cuda import categorical, multivariate, sampling, sampling_tasks, tables, univariate
from samebits.backends.cuda.launcher import Launcher, Unsigned, get_address
from samebits.backends.cuda.operands import convert_stream
from samebits.backends.cuda.runtime import ArrayModule, Runtime
from samebits.backends.protocol import Array, Backend, Children, FastFill, Locations, Parameter
from samebits.distributions.base import Distribution
from samebits.distributions.multivariate import MultivariateParameters
from samebits.engines.state import GeneratorState
from samebits.engines.streams import EngineType, Stream
from samebits.math.float_mode import DefaultFloatMode
from samebits.sampling.categorical import Matrix


@contextmanager
def _add_default_float_mode(device_context: AbstractContextManager[object]) -> Iterator[None]:
    """The host converts parameters and builds inversion tables, so its floating-point mode matters too."""
    with device_context, DefaultFloatMode():
        yield


class Gpu:
    """Queues kernels on CuPy's current stream of one GPU."""

    max_fast_fill_size = 2**62

    def __init__(self, runtime: Runtime) -> None:
        self.name = f"cuda:{runtime.index}"
        self.xp: ArrayModule = runtime.xp
        self._runtime, self._launcher = runtime, Launcher(runtime)

    def activate(self, *arrays: object) -> AbstractContextManager[object]:
        device_context = self._runtime.activate(arrays)
        return DefaultFloatMode() if device_context is None else _add_default_float_mode(device_context)

    def allocate(self, shape: int | tuple[int, ...], dtype: np.dtype[np.generic], /) -> Array:
        if self._runtime.get_current_index() == self._runtime.index:
            return self.xp.empty(shape, dtype)
        with self.activate():
            return self.xp.empty(shape, dtype)

    def asarray(self, array: Any, /) -> Array:
        if not isinstance(array, np.ndarray):
            return self._runtime.view(array)
        dtype = np.float64 if array.dtype == np.longdouble else array.dtype.newbyteorder("=")
        return self.xp.asarray(array.astype(dtype, copy=False))

    def astype(self, array: Array, dtype: type[np.generic], /) -> Array:
        return tables.convert(self._launcher, array, dtype)

    def get_address(self, array: Array, /) -> int:
        return get_address(array)

    def get_fast_fill(self, engine: EngineType, distribution: Distribution, dtype: np.dtype[np.generic]) -> FastFill:
        return univariate.create_fast_fill(self._launcher, engine, distribution, dtype)

    def check_parameters(self, distribution: Distribution, parameters: tuple[Parameter, ...]) -> None:
        univariate.check_parameters(self._launcher, distribution, parameters)

    def fill(
        self, distribution: Distribution, parameters: tuple[Parameter, ...], out: Array, locations: Locations
    ) -> None:
        univariate.fill(self._launcher, distribution, parameters, out, locations)

    def fill_multivariate(self, parameters: MultivariateParameters, out: Array, locations: Locations) -> None:
        multivariate.fill_multivariate(self._launcher, parameters, out, locations)

    def sample(
        self, n: int, k: int, count: int, keep_order: bool, state: GeneratorState, children: Children | None = None
    ) -> Array:
        return sampling.sample(sampling.Batch(self._launcher, count, state, children), n, k, keep_order)

    def sample_weighted(
        self,
        log_weights: Array,
        k: int,
        count: int,
        keep_order: bool,
        state: GeneratorState,
        children: Children | None = None,
    ) -> Array:
        batch = sampling.Batch(self._launcher, count, state, children)
        return sampling.sample_weighted(batch, log_weights, k, keep_order)

    def sample_categorical(self, matrix: Matrix, out: Array, locations: Locations) -> int:
        return categorical.sample_rows(self._launcher, matrix, out, locations)

    def permutation(self, n: int, state: GeneratorState) -> Array:
        return sampling.draw_permutations(sampling.Batch(self._launcher, 1, state, None), n)

    def shuffle_slices(
        self, array: Array, count: int, n: int, state: GeneratorState, children: Children | None = None
    ) -> None:
        batch = sampling.Batch(self._launcher, count, state, children)
        if array.size:
            items = array.reshape(count * n, -1)
            items[...] = items.take(sampling.draw_permutations(batch, n), axis=0)

    def permute_indices(self, indices: Array, n: int, substream: Stream, inverse: bool) -> None:
        arguments = indices, Unsigned(n), convert_stream(substream), int(inverse)
        self._launcher.run(sampling_tasks.permute_index, indices.size, *arguments)

    def derive_child_streams(self, parent: Stream, labels: Array) -> Array:
        words = self.xp.empty((len(parent), labels.size), np.uint64)
        arguments = words, labels.size, convert_stream(parent), self.xp.ascontiguousarray(labels)
        self._launcher.run(sampling_tasks.store_child_stream, labels.size, *arguments)
        return words

    def map_floats(self, function: Callable[[float], float], values: Array) -> Array:
        return tables.map_floats(self._launcher, function, values)

    def sum_fixed_point(self, weights: Array, scales: tuple[float, float]) -> int:
        return int(tables.to_fixed_point(self._launcher, weights, scales).sum())

    def compute_cdf_thresholds(self, weights: Array, scales: tuple[float, float], total: int) -> Array:
        return tables.compute_cdf_thresholds(self._launcher, weights, scales, total)

    def build_guide_table(self, thresholds: Array, bit_count: int) -> Array:
        return tables.build_guide_table(self._launcher, thresholds, bit_count)

    def compute_suffix_sums(self, weights: Array, dtype: type[np.generic]) -> tuple[Array, bool, float, float]:
        return tables.compute_suffix_sums(self._launcher, weights, dtype)

    def factorize_covariance(self, covariance: Array) -> tuple[Array, Array]:
        return tables.factorize_covariance(self._launcher, covariance)


@functools.cache
def get_gpu(index: int) -> Backend:
    """Return the backend of GPU `index`. Raise a RuntimeError if CuPy or a GPU is missing."""
    return Gpu(Runtime(index))
