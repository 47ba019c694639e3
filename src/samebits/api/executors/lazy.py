"""The executor of lazy draws, which reserves their positions at once and computes blocks on demand."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from samebits.api.executors.protocol import Argument, Executor, Result
from samebits.api.executors.requests import (
    NUMBER_TYPES,
    SIZE_TYPES,
    VARIANTS,
    prepare_multivariate_request,
    prepare_request,
    select_variant,
    view_output,
)
from samebits.api.executors.small_draws import FALLBACK_ERRORS, try_read_lazy
from samebits.backends.cpu.backend import Cpu
from samebits.backends.cpu.kernels.univariate import get_check_kernel
from samebits.backends.protocol import Array, Backend, Locations, Parameter
from samebits.distributions.base import Distribution
from samebits.distributions.multivariate import MultivariateDistribution, MultivariateParameters
from samebits.distributions.registry import AnyDistribution
from samebits.engines.state import POSITION, GeneratorState
from samebits.math.float_mode import DefaultFloatMode
from samebits.validation.indexing import Selection, parse_index
from samebits.validation.outputs import allocate_array, validate_out
from samebits.validation.shapes import Size, as_shape

MAX_LAZY_SIZE = 2**62
_PLAIN_NUMBER_TYPES = frozenset({int, float})


class LazyDraw(NamedTuple):
    """A draw whose positions are reserved, and whose values are not computed yet."""

    distribution: AnyDistribution
    parameters: tuple[Parameter, ...]
    """Private copies, on the host or on one GPU. A multivariate distribution has its table and its trial counts."""
    shape: tuple[int, ...]
    dtype: np.dtype
    start: GeneratorState
    """The stream, at the position of the first variate."""

    def read_block(self, key: object, backend: Backend, out: Argument = None) -> Array:
        """Compute the values at the NumPy index `key` on `backend`, into `out` or a new array."""
        distribution, parameters, shape, dtype, start = self
        if out is None and backend.xp is np and NUMBER_TYPES.issuperset(map(type, parameters)):
            try:
                variant, max_size = VARIANTS[distribution][dtype][0], backend.max_fast_fill_size  # type: ignore[index]
                if (values := try_read_lazy(variant, parameters, shape, dtype, start, key, max_size)) is not None:
                    return values
            except FALLBACK_ERRORS:
                pass  # The general path raises the specific error.
        with backend.activate(out, *(key if isinstance(key, tuple) else (key,))):
            selection = parse_index(key, self.shape, backend)
            if out is None:
                values = allocate_array(selection.shape, self.dtype, backend.xp)
            else:
                values = validate_out(view_output(out, backend), selection.shape, self.dtype, backend.xp)
            if not values.size:
                return values
            if isinstance(self.distribution, MultivariateDistribution):
                self._fill_components(self.distribution, selection, values, backend)
                return values
            selected = [
                value if isinstance(value, (int, float)) else selection.select(value, len(self.shape), backend)
                for value in self.parameters
            ]
            locations = self._locate(selection, self.shape)
            backend.fill(self.distribution.get_variant(self.dtype), tuple(selected), values, locations)
        return values

    def _locate(self, selection: Selection, variate_shape: tuple[int, ...]) -> Locations:
        offset, strides, offsets = selection.compute_offsets(variate_shape)
        return Locations(self.start.stream, self.start.words[POSITION] + offset, strides, offsets)

    def _fill_components(
        self, distribution: MultivariateDistribution, selection: Selection, out: Array, backend: Backend
    ) -> None:
        """Draw each variate that `selection` touches, and store its selected components in `out`."""
        (table, trials), rank, width = self.parameters, len(self.shape) - 1, self.shape[-1]
        trials = trials if isinstance(trials, int) else selection.select(trials, rank, backend)
        parameters = MultivariateParameters(distribution, selection.select(table, rank, backend, 2), (trials,))
        locations = self._locate(selection, self.shape[:-1])
        if selection.axes[-1] == out.ndim - 1 and selection.indices[-1] == range(width):
            backend.fill_multivariate(parameters, out[..., None, :], locations)
            return
        shape = tuple(
            length if stride else 1 for length, stride in zip(out.shape, locations.strides or (), strict=True)
        )
        shape = shape if locations.offsets is None else np.broadcast_shapes(shape, locations.offsets.shape)
        variates = allocate_array((*shape, width), self.dtype, backend.xp)
        backend.fill_multivariate(parameters, variates, locations)
        starts = backend.xp.arange(0, variates.size, width).reshape(shape)
        out[...] = variates.take(backend.xp.asarray(starts + selection.get_coordinates(rank, backend)))


class LazyExecutor(Executor):
    def __init__(self, parent: Executor, create_array: Callable[[LazyDraw, Cpu, Backend], Result]) -> None:
        """`parent` supplies the position and the backends. `create_array` wraps each draw for the caller."""
        self.state, self.cpu, self.backend, self._create_array = parent.state, parent.cpu, parent.backend, create_array

    def _reserve(
        self,
        distribution: AnyDistribution,
        parameters: tuple[Parameter, ...],
        variate_shape: tuple[int, ...],
        component_shape: tuple[int, ...],
        dtype: np.dtype,
    ) -> Result:
        """`parameters` are private copies."""
        shape, count = variate_shape + component_shape, math.prod(variate_shape)
        if (math.prod(shape) or max(variate_shape, default=0)) > MAX_LAZY_SIZE:
            raise ValueError(f"expected at most 2**62 values in a lazy array, got size={shape}")
        start = GeneratorState(self.state.stream, self.state.reserve_positions(count))
        return self._create_array(LazyDraw(distribution, parameters, shape, dtype, start), self.cpu, self.backend)

    def _copy_arrays(self, parameters: tuple[Parameter, ...]) -> tuple[Parameter, ...]:
        return tuple([p if isinstance(p, (int, float)) else self.backend.astype(p, p.dtype.type) for p in parameters])

    def draw(
        self, distribution: Distribution, parameters: tuple[Argument, ...], size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        if out is None and type(size) in SIZE_TYPES and _PLAIN_NUMBER_TYPES.issuperset(map(type, parameters)):
            try:
                variant, result_dtype = VARIANTS[distribution][dtype]
                if not parameters or _are_valid_scalars(variant, parameters):
                    return self._reserve(distribution, parameters, as_shape(size), (), result_dtype)
            except FALLBACK_ERRORS:
                pass  # The general path validates the arguments and raises the specific error.
        _check_no_out(out)
        variant, dtype = select_variant(distribution, dtype)
        with self.backend.activate(*parameters):
            request = prepare_request(variant, parameters, size, dtype, None, self.backend)
            return self._reserve(distribution, self._copy_arrays(request.parameters), request.shape, (), dtype)

    def draw_multivariate(
        self, parameters: MultivariateParameters, size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        _check_no_out(out)
        with self.backend.activate():
            (distribution, table, (trials,)), shape, dtype, _ = prepare_multivariate_request(
                parameters, size, dtype, None, self.backend
            )
            return self._reserve(distribution, self._copy_arrays((table, trials)), shape, table.shape[-1:], dtype)


def _are_valid_scalars(distribution: Distribution, parameters: tuple[float, ...]) -> bool:
    with DefaultFloatMode():
        return bool(get_check_kernel(distribution, (False,) * len(parameters))(1, parameters) < 0)


def _check_no_out(out: object) -> None:
    if out is not None:
        raise TypeError(f"expected out=None for a lazy draw, got type(out)={type(out).__name__}: index the result")
