"""The executor of an ordinary generator: fast paths for small calls, in front of the general path.

A fast path either completes the call or changes nothing. The general path then draws, or raises the specific error.
"""

import functools
import math

import numpy as np
from numpy.typing import DTypeLike

from samebits.api.executors.eager import EagerExecutor, get_index_distribution
from samebits.api.executors.positions import Checkpoint, get_checkpoint, release_positions, restore_checkpoint
from samebits.api.executors.protocol import Argument, Finish, Result, SampleRequest, keep_indices
from samebits.api.executors.requests import NUMBER_TYPES, SIZE_TYPES, VARIANTS, Cache, is_vector, select_variant
from samebits.api.weights import Weights
from samebits.backends.cpu.backend import Cpu
from samebits.backends.cpu.kernels import lists
from samebits.backends.cpu.kernels.fill import fill_vector, try_fill_small
from samebits.backends.cpu.kernels.multinomial import (
    MAX_FAST_PATH_CATEGORIES,
    MAX_FAST_PATH_VARIATES,
    get_multinomial_kernel,
)
from samebits.backends.cpu.kernels.multivariate import try_fill_multivariate_small
from samebits.backends.cpu.kernels.samples import sample
from samebits.backends.cpu.kernels.shuffles import can_move_as_bytes, permutation, shuffle_slices
from samebits.backends.cpu.kernels.univariate import get_scalar_kernel
from samebits.backends.protocol import Array, Backend, FastFill
from samebits.distributions.base import Distribution
from samebits.distributions.multivariate import MULTINOMIAL, MultivariateParameters
from samebits.engines.state import GeneratorState
from samebits.engines.streams import EngineType
from samebits.jit.compiler import HAS_GIL, Kernel
from samebits.validation.arrays import MIN_SUM_TOLERANCE
from samebits.validation.shapes import Size

_REAL_DTYPES = frozenset(map(np.dtype, "?bBhHiIlLqQefd"))
_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)
_MAX_FAST_INDEX_COUNT = 4096
"""Up to this size a kernel needs too little memory to fail after it reserves positions, so it gets the shared state."""
_HOST = Cpu(None)
type _Table[V] = Cache[Distribution, Cache[DTypeLike, V]]
"""Indexed by distribution, then by the caller's unvalidated `dtype`."""


@functools.cache
def _get_scalar_kernels(engine: EngineType) -> _Table[Kernel]:
    return Cache(lambda d: Cache(lambda dtype: get_scalar_kernel(engine, *select_variant(d, dtype))))


@functools.cache
def _get_fast_fills(engine: EngineType, backend: Backend) -> _Table[tuple[FastFill, np.dtype]]:
    def get_fast_fill(variant: Distribution, dtype: np.dtype) -> tuple[FastFill, np.dtype]:
        return backend.get_fast_fill(engine, variant, dtype), dtype

    return Cache(lambda d: Cache(lambda dtype: get_fast_fill(*select_variant(d, dtype))))


class CounterExecutor(EagerExecutor):
    def __init__(self, state: GeneratorState, cpu: Cpu, backend: Backend) -> None:
        self.state, self.cpu, self.backend = state, cpu, backend
        self._address, self._allocate, self._max_fill_size = state.address, backend.allocate, backend.max_fast_fill_size
        self._scalar_kernels, self._host_fills = _get_scalar_kernels(state.engine), _get_fast_fills(state.engine, _HOST)
        self._fills = self._host_fills if backend is cpu else _get_fast_fills(state.engine, backend)

    def draw(
        self, distribution: Distribution, parameters: tuple[Argument, ...], size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        try:
            for parameter in parameters:
                if type(parameter) not in NUMBER_TYPES:
                    values = self._try_draw_with_arrays(distribution, parameters, size, dtype) if out is None else None
                    if values is not None:
                        return values
                    break
            else:
                if out is not None:
                    if size is None and type(out) is np.ndarray:
                        fill, result_dtype = self._host_fills[distribution][dtype]
                        if (
                            out.dtype is result_dtype
                            and out.flags.carray
                            and (
                                fill(out.ravel(), self._address, parameters)
                                if out.size <= self.cpu.max_fast_fill_size
                                else self._try_fill_large(fill, out, parameters)
                            )
                        ):
                            return out
                elif size is None:
                    value = self._scalar_kernels[distribution][dtype](self._address, parameters)
                    if value is not None:
                        return value
                elif type(size) in SIZE_TYPES:
                    fill, result_dtype = self._fills[distribution][dtype]
                    values = self._allocate(size, result_dtype)  # type: ignore[arg-type]
                    if (
                        fill(values if values.ndim == 1 else values.ravel(), self._address, parameters)
                        if values.size <= self._max_fill_size
                        else self._try_fill_large(fill, values, parameters)
                    ):
                        return values
        except (TypeError, ValueError, OverflowError, MemoryError):
            pass  # The position is unchanged. The general path validates the arguments and raises the specific error.
        values = None  # Free the array before the general path allocates another.
        return super().draw(distribution, parameters, size, dtype, out)

    def _try_fill_large(self, fill: FastFill, out: Array, parameters: tuple[Argument, ...]) -> bool:
        """The fill in chunks of a contiguous array on the host."""
        state, vector = self.state, out.ravel()
        if not fill(vector[:0], self._address, parameters):  # this only validates
            return False
        first = state.reserve_positions(out.size)
        try:
            fill_vector(fill, parameters, vector, state.stream, first, self.cpu.threads)
        except Exception:
            release_positions(state, first, out.size)
            raise
        return True

    def _try_draw_with_arrays(
        self, distribution: Distribution, parameters: tuple[Argument, ...], size: Argument, dtype: DTypeLike
    ) -> Array | None:
        """The small fill for NumPy arrays and flat lists as parameters."""
        if self.backend is not self.cpu or not (size is None or type(size) in SIZE_TYPES):
            return None
        arrays = []
        for value in parameters:
            if type(value) is np.ndarray:
                if not (value.ndim and value.dtype in _REAL_DTYPES):
                    return None
            elif type(value) not in NUMBER_TYPES:
                if not (type(value) in (list, tuple) and NUMBER_TYPES.issuperset(map(type, value))):
                    return None
                value = np.array(value, np.float64)
            arrays.append(value)
        variant, result_dtype = VARIANTS[distribution][dtype]
        shape = size if size is not None else arrays[0].shape if len(arrays) == 1 else np.broadcast(*arrays).shape
        values = np.empty(shape, result_dtype)
        return values if try_fill_small(variant, arrays, values, self.state) else None

    def draw_multivariate(
        self, parameters: MultivariateParameters, size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        distribution, table, (trials,) = parameters
        if out is None and self.backend is self.cpu and dtype is distribution.component_dtype and table.ndim == 2:
            shape: tuple[int, ...] | None
            if isinstance(trials, int):
                shape = () if size is None else (size,) if type(size) is int else None
            else:
                shape = trials.shape if size is None and is_vector(trials, dtype) else None
            if shape is not None and 0 < math.prod(shape) * table.shape[1] <= self._max_fill_size:
                values = np.empty((*shape, table.shape[1]), dtype)
                if try_fill_multivariate_small(parameters, values, self.state):
                    return values
        return super().draw_multivariate(parameters, size, dtype, out)

    def try_draw_multinomial(self, n: Argument, pvals: Argument, size: Size) -> Array | None:
        if type(pvals) is list and NUMBER_TYPES.issuperset(map(type, pvals)):
            pvals = np.array(pvals)
        if (
            type(n) is int
            and 0 <= n < 2**63
            and self.backend is self.cpu
            and is_vector(pvals, _FLOAT64)
            and 0 < pvals.size <= MAX_FAST_PATH_CATEGORIES
            and (size is None or (type(size) is int and 0 < size <= MAX_FAST_PATH_VARIATES))
        ):
            values = np.empty(pvals.size if size is None else (size, pvals.size), _INT64)
            kernel = get_multinomial_kernel(self.state.engine, MULTINOMIAL)
            if kernel(values if size is None else values.ravel(), pvals, n, MIN_SUM_TOLERANCE, self._address):
                return values
        return None

    def _finish(self, finish: Finish, checkpoint: Checkpoint | None, count: int, indices: Array) -> Result:
        """Return `finish(indices)`, where `indices` took `count` positions after `checkpoint`."""
        if checkpoint is None:
            return indices
        try:
            return finish(indices)
        except Exception:
            restore_checkpoint(self.state, checkpoint, count)
            raise

    def choose(
        self, backend: Backend, n: int, weights: Weights | None, shape: tuple[int, ...] | None, finish: Finish
    ) -> Result:
        if backend is not self.cpu or not (shape is None or backend is self.backend):
            return super().choose(backend, n, weights, shape, finish)
        count = 1 if shape is None else math.prod(shape)
        distribution, parameters = get_index_distribution(backend, n, weights, count)
        checkpoint = None if finish is keep_indices else get_checkpoint(self.state)
        return self._finish(finish, checkpoint, count, self.draw(distribution, parameters, shape, np.int64, None))

    def sample(self, request: SampleRequest, finish: Finish) -> Result:
        backend, k, count, weights = request.backend, request.k, request.count, request.weights
        if (
            request.design
            or backend is not self.cpu
            or count * (k if weights is None else request.n) > _MAX_FAST_INDEX_COUNT
        ):
            return super().sample(request, finish)
        state, checkpoint = self.state, None if finish is keep_indices else get_checkpoint(self.state)
        if weights is None:
            return self._finish(finish, checkpoint, count, sample(request.n, k, count, request.keep_order, state, 1))
        with backend.activate():
            indices = backend.sample_weighted(weights._get_logs(backend), k, count, request.keep_order, state)
        return self._finish(finish, checkpoint, count, indices)

    def permute(self, method: str, backend: Backend, n: int, count: int | None, finish: Finish) -> Result:
        if backend is not self.cpu or count is not None or n > _MAX_FAST_INDEX_COUNT:
            return super().permute(method, backend, n, count, finish)
        checkpoint = None if finish is keep_indices else get_checkpoint(self.state)
        return self._finish(finish, checkpoint, 1, permutation(n, self.state, 1))

    def try_shuffle_slices(self, array: Array, count: int, n: int) -> bool:
        if not can_move_as_bytes(array):
            return False
        shuffle_slices(array, count, n, self.state, self.cpu.threads)
        return True

    def try_shuffle_list(self, items: list[object]) -> bool:
        return HAS_GIL and bool(lists.get_list_shuffle_kernel(self.state.engine)(id(items), self._address))
