"""The CPU implementation of `Backend`. `samebits.backends.protocol` documents the methods."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from samebits.backends.cpu.kernels import (
    bijections,
    categorical,
    covariance,
    fill,
    multinomial,
    multivariate,
    random_access,
    samples,
    shuffles,
    univariate,
    weights,
)
from samebits.backends.cpu.kernels.batch_streams import create_parent_streams
from samebits.backends.cpu.kernels.children import derive_child_streams
from samebits.backends.cpu.runtime.threads import MAX_CHUNK_SIZE, MIN_THREADED_SIZE
from samebits.backends.protocol import Array, Children, FastFill, Locations, Parameter
from samebits.distributions import tables
from samebits.distributions.base import Distribution
from samebits.distributions.multivariate import MultivariateParameters
from samebits.engines.state import GeneratorState
from samebits.engines.streams import EngineType, Stream
from samebits.jit.compiler import get_vector_type, lazy_kernel
from samebits.jit.memory import get_array_address
from samebits.math.float_mode import DefaultFloatMode
from samebits.sampling.categorical import Matrix

_FLOATS, _SCALES = get_vector_type(np.float64), types.UniTuple(types.float64, 2)
_sum_fixed_point = lazy_kernel(_FLOATS, _SCALES)(tables.sum_fixed_point)
_fill_cdf_thresholds = lazy_kernel(get_vector_type(np.int64), _FLOATS, _SCALES, types.int64)(tables.fill_cdf_thresholds)


def _sample_each_child(
    sample: Callable[[GeneratorState], Array], k: int, state: GeneratorState, children: Children
) -> NDArray[np.int64]:
    """Concatenate the `k` indices that `sample` draws from each child stream, at the next position of `state`."""
    out = np.empty((children.streams.shape[1], k), np.int64)
    for indices, child in zip(out, children.create_states(state.engine, state.reserve_positions(1)), strict=True):
        indices[:] = sample(child)
    return out.ravel()


class Cpu:
    """Runs kernels on the calling thread, and on at most `threads` threads for large outputs."""

    name = "cpu"
    xp = np
    allocate: Callable[[int | tuple[int, ...], np.dtype], Array] = np.empty

    def __init__(self, threads: int | None) -> None:
        self.threads = threads
        self.max_fast_fill_size = MAX_CHUNK_SIZE // 4 if threads == 1 else MIN_THREADED_SIZE - 1

    def activate(self, *arrays: object) -> AbstractContextManager[object]:
        return DefaultFloatMode()

    def asarray(self, array: Any, /) -> Array:
        result: Array = np.asanyarray(array.get() if hasattr(array, "__cuda_array_interface__") else array)
        return result

    def astype(self, array: Array, dtype: type[np.generic], /) -> Array:
        return np.array(array, dtype, order="C")

    def get_address(self, array: Array, /) -> int:
        return int(get_array_address(array))

    def get_fast_fill(self, engine: EngineType, distribution: Distribution, dtype: np.dtype[np.generic]) -> FastFill:
        return univariate.get_fill_kernel(engine, distribution, dtype, (False,) * len(distribution.parameters))

    def check_parameters(self, distribution: Distribution, parameters: tuple[Parameter, ...]) -> None:
        fill.check_parameters(distribution, parameters)

    def fill(
        self, distribution: Distribution, parameters: tuple[Parameter, ...], out: Array, locations: Locations
    ) -> None:
        stream, first, strides, offsets, child_streams = locations
        if strides is None and offsets is None and child_streams is None:
            fill.fill(distribution, parameters, out, GeneratorState(stream, first), self.threads)
        elif out.size:
            random_access.fill_at(distribution, parameters, out, locations, self.threads)

    def fill_multivariate(self, parameters: MultivariateParameters, out: Array, locations: Locations) -> None:
        stream, first, strides, offsets, child_streams = locations
        if strides is None and offsets is None and child_streams is None:
            multivariate.fill_multivariate(parameters, out, GeneratorState(stream, first), self.threads)
        elif out.size:
            random_access.fill_multivariate_at(parameters, out, locations, self.threads)

    def sample(
        self, n: int, k: int, count: int, keep_order: bool, state: GeneratorState, children: Children | None = None
    ) -> Array:
        if children is None:
            return samples.sample(n, k, count, keep_order, state, self.threads)
        if k < samples.MIN_SORT_SIZE:
            parents = create_parent_streams(children)
            return samples.sample_per_stream(n, k, keep_order, parents, state, self.threads).ravel()
        return _sample_each_child(lambda child: self.sample(n, k, 1, keep_order, child), k, state, children)

    def sample_weighted(
        self,
        log_weights: Array,
        k: int,
        count: int,
        keep_order: bool,
        state: GeneratorState,
        children: Children | None = None,
    ) -> Array:
        parents = None if children is None else create_parent_streams(children)
        return weights.sample(log_weights[None], k, count, keep_order, state, self.threads, parents).ravel()

    def sample_categorical(self, matrix: Matrix, out: Array, locations: Locations) -> int:
        return categorical.sample_rows(matrix, out, locations, self.threads)

    def permutation(self, n: int, state: GeneratorState) -> Array:
        return shuffles.permutation(n, state, self.threads)

    def shuffle_slices(
        self, array: Array, count: int, n: int, state: GeneratorState, children: Children | None = None
    ) -> None:
        parents = None if children is None else create_parent_streams(children)
        shuffles.shuffle_slices(array, count, n, state, self.threads, parents)

    def permute_indices(self, indices: Array, n: int, substream: Stream, inverse: bool) -> None:
        bijections.permute_indices(indices, n, substream, inverse, self.threads)

    def derive_child_streams(self, parent: Stream, labels: Array) -> Array:
        return derive_child_streams(parent, labels)

    def map_floats(self, function: Callable[[float], float], values: Array) -> Array:
        return weights.map_floats(function, values)

    def sum_fixed_point(self, weights: Array, scales: tuple[float, float]) -> int:
        return int(_sum_fixed_point()(weights, scales))

    def compute_cdf_thresholds(self, weights: Array, scales: tuple[float, float], total: int) -> Array:
        thresholds = np.empty(weights.size, np.int64)
        _fill_cdf_thresholds()(thresholds, weights, scales, total)
        return thresholds

    def build_guide_table(self, thresholds: Array, bit_count: int) -> Array:
        return weights.build_guide_table(thresholds, bit_count)

    compute_suffix_sums = staticmethod(multinomial.compute_suffix_sums)
    factorize_covariance = staticmethod(covariance.factorize_covariance)
