"""The general path of an immediate draw: validate the request, reserve its positions, and call the backend."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from samebits.api.executors.positions import release_positions
from samebits.api.executors.protocol import Argument, Finish, Result, SampleRequest, SamplingExecutor
from samebits.api.executors.requests import prepare_multivariate_request, prepare_request, select_variant
from samebits.api.executors.small_draws import FALLBACK_ERRORS, try_draw_categorical
from samebits.api.weights import Weights
from samebits.backends.cpu.backend import Cpu
from samebits.backends.protocol import Array, Backend, Children, Locations
from samebits.distributions.base import Distribution
from samebits.distributions.integers import SIGNED
from samebits.distributions.multivariate import MultivariateParameters
from samebits.engines.counter_layout import SUBSTREAM
from samebits.engines.state import POSITION, GeneratorState
from samebits.validation.logits import create_row_error, prepare_categorical
from samebits.validation.outputs import allocate_array
from samebits.validation.shapes import Size


def get_index_distribution(
    backend: Backend, n: int, weights: Weights | None, draw_count: int
) -> tuple[Distribution, tuple[int, ...]]:
    """Return the distribution of one index below `n`, and its parameters for `draw_count` draws on `backend`."""
    return (SIGNED, (0, n - 1 if n else 0, 0)) if weights is None else weights._get_distribution(backend, draw_count)


class EagerExecutor(SamplingExecutor):
    """Draws at the next positions of one stream. `KeyedExecutor` overrides where the variates are located."""

    def __init__(self, state: GeneratorState, cpu: Cpu, backend: Backend) -> None:
        self.state, self.cpu, self.backend = state, cpu, backend

    def get_children(self, backend: Backend) -> Children | None:
        """Return the child streams that replace the stream of `state`, if there are any."""
        return None

    def _locate(self, first: int, shape: tuple[int, ...], backend: Backend) -> Locations:
        """Return the locations of variates of `shape`, whose positions were reserved from `first`."""
        return Locations(self.state.stream, first)

    def _fill(
        self, fill: Callable[..., None], arguments: tuple[object, ...], shape: tuple[int, ...], backend: Backend
    ) -> None:
        """Reserve the positions of variates of `shape`, and call `fill(*arguments, locations)`."""
        count = math.prod(shape[len(self.batch_shape) :])
        first = self.state.reserve_positions(count)
        try:
            fill(*arguments, self._locate(first, shape, backend))
        except Exception:
            release_positions(self.state, first, count)
            raise

    def draw(
        self, distribution: Distribution, parameters: tuple[Argument, ...], size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        variant, dtype = select_variant(distribution, dtype)
        backend, may_be_scalar = self.select_backend(out), size is None and out is None and not self.batch_shape
        if may_be_scalar and backend is not self.cpu and not any(_has_axes(value) for value in parameters):
            backend = self.cpu
        with backend.activate(out, *parameters):
            parameters, shape, _, values = prepare_request(
                variant, parameters, size, dtype, out, backend, self.batch_shape
            )
            values = allocate_array(shape, dtype, backend.xp) if values is None else values
            self._fill(backend.fill, (variant, parameters, values), shape, backend)
            if may_be_scalar and not shape:
                return values.item()
        return values if out is None else out

    def draw_multivariate(
        self, parameters: MultivariateParameters, size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        backend = self.select_backend(out)
        with backend.activate(out):
            parameters, shape, dtype, values = prepare_multivariate_request(
                parameters, size, dtype, out, backend, self.batch_shape
            )
            if values is None:
                values = allocate_array(shape + parameters.table.shape[-1:], dtype, backend.xp)
            self._fill(backend.fill_multivariate, (parameters, values), shape, backend)
        return values if out is None else out

    def _run(self, count: int, backend: Backend, compute: Callable[[GeneratorState], Result]) -> Result:
        """Reserve `count` positions, and return `compute` of a private state at the first of them."""
        first = self.state.reserve_positions(count)
        try:
            with backend.activate():
                return compute(GeneratorState(self.state.stream, first))
        except Exception:
            release_positions(self.state, first, count)
            raise

    def _draw_batch(
        self,
        draw: Callable[[int, GeneratorState, Children | None], Array],
        count: int,
        state: GeneratorState,
        backend: Backend,
    ) -> Array:
        """Return the indices of `count` samples or permutations, from `draw(count, state, children)`."""
        return draw(count, state, None)

    def choose(
        self, backend: Backend, n: int, weights: Weights | None, shape: tuple[int, ...] | None, finish: Finish
    ) -> Result:
        full_shape = self.batch_shape + (shape or ())

        def compute(state: GeneratorState) -> Result:
            indices = allocate_array(full_shape, np.int64, backend.xp)
            distribution, parameters = get_index_distribution(backend, n, weights, indices.size)
            backend.fill(distribution, parameters, indices, self._locate(state.words[POSITION], full_shape, backend))
            return finish(indices.item() if shape is None and not full_shape else indices)

        return self._run(math.prod(shape or ()), backend, compute)

    def sample(self, request: SampleRequest, finish: Finish) -> Result:
        backend, k, count, weights = request.backend, request.k, request.count, request.weights

        def draw(count: int, state: GeneratorState, children: Children | None) -> Array:
            keep_order = request.keep_order
            if request.design is not None:
                return request.design.sample(count, keep_order, state, children)
            if weights is None:
                return backend.sample(request.n, k, count, keep_order, state, children)
            return backend.sample_weighted(weights._get_logs(backend), k, count, keep_order, state, children)

        def compute(state: GeneratorState) -> Result:
            return finish(self._draw_batch(draw, count, state, backend).reshape(*self.batch_shape, count * k))

        return self._run(count, backend, compute)

    def draw_categorical(self, logits: Argument, options: tuple[Argument, ...], size: Size) -> Result:
        backend = self.backend
        if size is None and backend is self.cpu:
            try:
                result = try_draw_categorical(logits, options, self.cpu, self.get_children(backend), self.state)
                if result is not None:
                    return result
            except FALLBACK_ERRORS:
                pass  # The general path validates the arguments and raises the specific error.

        def fill(locations: Locations) -> None:
            if indices.size and (row := backend.sample_categorical(request.matrix, indices.ravel(), locations)) >= 0:
                raise create_row_error(request, row)

        with backend.activate(logits, *options):
            request = prepare_categorical(logits, options, size, backend, self.batch_shape)
            indices = allocate_array(request.shape, np.int64, backend.xp)
            self._fill(fill, (), request.shape, backend)
            return indices.item() if size is None and not request.shape else indices

    def permute(self, method: str, backend: Backend, n: int, count: int | None, finish: Finish) -> Result:
        def draw(count: int, state: GeneratorState, children: Children | None) -> Array:
            if count == 1 and children is None:
                return backend.permutation(n, state)
            orders = allocate_array((count, n), np.int64, backend.xp)
            orders[...] = backend.xp.arange(n) if count else 0
            backend.shuffle_slices(orders, count, n, state, children)
            return orders

        shape = (n,) if count is None else (count, n)
        count = 1 if count is None else count
        return self._run(
            count,
            backend,
            lambda state: finish(self._draw_batch(draw, count, state, backend).reshape(self.batch_shape + shape)),
        )

    def _finish_substreams(self, position: int, finish: Callable[[GeneratorState], Result]) -> Result:
        return finish(self.state.derive(position, SUBSTREAM))

    def derive_substream(
        self, method: str, parameters: dict[str, int], finish: Callable[[GeneratorState], Result]
    ) -> Result:
        position = self.state.reserve_positions(1)
        try:
            return self._finish_substreams(position, finish)
        except Exception:
            release_positions(self.state, position, 1)
            raise


def _has_axes(value: Argument) -> bool:
    """Return whether the argument `value` is an array or a sequence, without converting it."""
    return bool(getattr(value, "ndim", hasattr(value, "__len__")))
