"""Fill an array from arbitrary `Locations`, in runs of consecutive positions that are as long as possible."""

import itertools
import math
from types import EllipsisType

import numpy as np

from samebits.backends.cpu.kernels import fill, multivariate
from samebits.backends.protocol import Array, Locations, Parameter, get_c_strides
from samebits.distributions.base import Distribution
from samebits.distributions.explicit_locations import multivariate_with_explicit_locations, with_explicit_locations
from samebits.distributions.multivariate import MultivariateParameters
from samebits.engines.state import GeneratorState

_MIN_RUN_LENGTH = 32
"""Shorter runs are drawn with an explicit location for each element."""
_MIN_DIRECT_RUN_LENGTH = 1 << 16
"""A run of this length amortizes a Python call of its own."""
type _Word = int | Array
"""A uint64 position or stream word, or an array of them."""


def _find_run_starts(shape: tuple[int, ...], locations: Locations) -> tuple[int, list[_Word]]:
    """Return `(axis_count, words)`. Positions are consecutive along the axes of `shape` after the first `axis_count`.

    `words` holds the first position and the stream words of each run. They broadcast against the leading axes.
    """
    stream, first, strides, offsets, child_streams = locations
    strides = get_c_strides(shape) if strides is None else strides
    if offsets is not None:
        offsets = offsets.reshape((1,) * (len(shape) - offsets.ndim) + offsets.shape)
    axis_count, run_length = len(shape), 1
    while axis_count > (child_streams is not None):
        axis = axis_count - 1
        if shape[axis] > 1 and (strides[axis] != run_length or (offsets is not None and offsets.shape[axis] > 1)):
            break
        axis_count, run_length = axis, run_length * shape[axis]
    positions: _Word = first
    for axis in range(axis_count):
        if strides[axis] and shape[axis] > 1:
            steps = np.arange(shape[axis], dtype=np.uint64) * (strides[axis] % 2**64)
            positions = steps.reshape((-1,) + (1,) * (axis_count - axis - 1)) + positions
    if offsets is not None:
        sums = offsets.reshape(offsets.shape[:axis_count] or 1).view(np.uint64) + positions
        positions = sums if axis_count else sums.item()
    if child_streams is None:
        return axis_count, [positions, *stream]
    return axis_count, [positions, *child_streams.reshape((len(stream), shape[0]) + (1,) * (axis_count - 1))]


def _expand_runs(words: list[_Word], run_shape: tuple[int, ...]) -> list[_Word]:
    """Return the position and stream words of every element, given those of the first element of each run."""
    words = [word if isinstance(word, int) else word.reshape(word.shape + (1,) * len(run_shape)) for word in words]
    if math.prod(run_shape) != 1:
        words[0] = np.arange(math.prod(run_shape), dtype=np.uint64).reshape(run_shape) + words[0]
    return words


def _get_subarray(array: Array, index: tuple[int, ...]) -> Array:
    """Return `array[index]` as a view, even if no axis remains."""
    key: tuple[int | EllipsisType, ...] = (*index, ...)
    return array[key]


def _select_run(value: Parameter, shape: tuple[int, ...], index: tuple[int, ...]) -> Parameter:
    """Return `value[index]` after broadcasting to `shape`, as a Python number if no axis remains."""
    if not isinstance(value, np.ndarray):
        return value
    selected = _get_subarray(value if value.shape == shape else np.broadcast_to(value, shape), index)
    return selected if selected.ndim else selected.item()


def fill_at(
    distribution: Distribution,
    parameters: tuple[Parameter, ...],
    out: Array,
    locations: Locations,
    max_threads: int | None,
) -> None:
    """Implement `Backend.fill` for a non-empty `out`."""
    axis_count, words = _find_run_starts(out.shape, locations)
    engine, outer_shape, run_length = type(locations.stream), out.shape[:axis_count], math.prod(out.shape[axis_count:])
    if run_length >= _MIN_DIRECT_RUN_LENGTH or run_length == out.size:
        parameters = tuple(p.copy() if type(p) is np.ndarray and np.may_share_memory(p, out) else p for p in parameters)
        for index in itertools.product(*map(range, outer_shape)):
            position, *stream = (int(_select_run(word, outer_shape, index)) for word in words)
            run_parameters = tuple(_select_run(parameter, out.shape, index) for parameter in parameters)
            state = GeneratorState(engine._make(stream), position)
            fill.fill(distribution, run_parameters, _get_subarray(out, index), state, max_threads)
    elif run_length >= _MIN_RUN_LENGTH and out.flags.carray and np.ndarray not in map(type, parameters):
        vectors = tuple(np.broadcast_to(np.asarray(word, np.uint64), outer_shape).flatten() for word in words)
        fill.fill_runs(distribution, parameters, out.reshape(-1, run_length), engine, vectors, max_threads)
    else:
        parameters = (*parameters, *_expand_runs(words, out.shape[axis_count:]))
        state = GeneratorState(locations.stream)
        fill.fill(with_explicit_locations(distribution, engine), parameters, out, state, max_threads)


def fill_multivariate_at(
    parameters: MultivariateParameters, out: Array, locations: Locations, max_threads: int | None
) -> None:
    """Implement `Backend.fill_multivariate` for a non-empty `out`."""
    axis_count, words = _find_run_starts(out.shape[:-1], locations)
    if not axis_count:
        multivariate.fill_multivariate(parameters, out, GeneratorState(locations.stream, int(words[0])), max_threads)
        return
    signed = (np.asarray(word, np.uint64).view(np.int64) for word in _expand_runs(words, out.shape[axis_count:-1]))
    explicit = MultivariateParameters(
        multivariate_with_explicit_locations(parameters.distribution, type(locations.stream)),
        parameters.table,
        (*parameters.per_variate, *(word if word.ndim else int(word) for word in signed)),
    )
    multivariate.fill_multivariate(explicit, out, GeneratorState(locations.stream), max_threads)
