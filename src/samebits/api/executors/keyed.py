"""The executor of keyed draws: every child stream advances by the same number of positions."""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from samebits.api.executors.eager import EagerExecutor, get_index_distribution
from samebits.api.executors.protocol import Argument, Executor, Finish, Result, keep_indices
from samebits.api.executors.requests import SIZE_TYPES, VARIANTS
from samebits.api.executors.small_draws import FALLBACK_ERRORS, try_draw_keyed
from samebits.api.weights import Weights
from samebits.backends.protocol import Array, Backend, Children, Locations, get_c_strides
from samebits.distributions.base import Distribution
from samebits.engines.counter_layout import SUBSTREAM
from samebits.engines.state import POSITION, GeneratorState
from samebits.engines.streams import EngineType, Stream
from samebits.validation.arrays import is_on_gpu
from samebits.validation.shapes import Size, as_shape


@functools.cache
def _get_zero_stream(engine: EngineType) -> Stream:
    return engine._make([0] * len(engine._fields))


class KeyedExecutor(EagerExecutor):
    """`state` holds the largest position of any child, so it detects every overflow. Its stream is all zeros."""

    def __init__(self, parent: Executor, child_streams: Array) -> None:
        """`parent` supplies the engine and the backends. `child_streams` is on the host or on its device."""
        self.state = GeneratorState(_get_zero_stream(parent.state.engine))
        self.cpu, self.backend = parent.cpu, parent.backend
        self.batch_shape = child_streams.shape[1:]
        self._source = Children(child_streams)
        self._copies: dict[str, tuple[Children, Children]] = {}
        """By backend name: a value of `_source`, and its copy on that backend."""

    def get_position(self, first: int) -> int | Array:
        offsets = self._source.offsets
        return first if offsets is None else offsets.view(np.uint64) + first

    def set_position(self, position: int | Array) -> None:
        """Set a position for all children, or one for each from a uint64 vector on the host."""
        offsets = None
        if not isinstance(position, int):
            largest = int(position.max(initial=0))
            offsets = np.subtract(position, largest).view(np.int64)
            position = largest
        self._source, self.state.words[POSITION] = Children(self._source.streams, offsets), position

    def get_children(self, backend: Backend) -> Children:
        """Return the children on `backend`. A device gets one copy of the streams, and one of each set of offsets."""
        streams, offsets = source = self._source
        if backend is self.cpu and type(streams) is np.ndarray:
            return source
        copied_source, children = self._copies.get(backend.name, (None, source))
        if copied_source is not source:
            offsets = None if offsets is None else backend.asarray(offsets)
            children = Children(backend.asarray(children.streams), offsets)
            self._copies[backend.name] = source, children
        return children

    def draw(
        self, distribution: Distribution, parameters: tuple[Argument, ...], size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        is_small = self.backend is self.cpu and 0 < self.batch_shape[0] <= self.cpu.max_fast_fill_size
        if is_small and out is None and (size is None or type(size) in SIZE_TYPES):
            try:
                variant, result_dtype = VARIANTS[distribution][dtype]
                shape = () if size is None else as_shape(size)
                values = try_draw_keyed(variant, parameters, shape, result_dtype, self._source, self.state)
                if values is not None:
                    return values
            except FALLBACK_ERRORS:
                pass  # The general path validates the arguments and raises the specific error.
        return super().draw(distribution, parameters, size, dtype, out)

    def choose(
        self, backend: Backend, n: int, weights: Weights | None, shape: tuple[int, ...] | None, finish: Finish
    ) -> Result:
        if finish is not keep_indices or self.backend is not self.cpu:
            return super().choose(backend, n, weights, shape, finish)
        draw_count = math.prod(self.batch_shape + (shape or ()))
        return self.draw(*get_index_distribution(backend, n, weights, draw_count), shape, np.int64, None)

    def _locate(self, first: int, shape: tuple[int, ...], backend: Backend) -> Locations:
        streams, offsets = self.get_children(backend)
        offsets = None if offsets is None else offsets.reshape(shape[:1] + (1,) * (len(shape) - 1))
        return Locations(self.state.stream, first, (0, *get_c_strides(shape[1:])), offsets, streams)

    def _draw_batch(
        self,
        draw: Callable[[int, GeneratorState, Children | None], Array],
        count: int,
        state: GeneratorState,
        backend: Backend,
    ) -> Array:
        children, (id_count,), first = self.get_children(backend), self.batch_shape, state.words[POSITION]
        if not (count and id_count):
            return backend.allocate(0, np.dtype(np.int64))
        # One backend call for each position, or else for each id, which needs the child streams on the host.
        is_by_position = count <= id_count or is_on_gpu(children.streams)
        if is_by_position:
            batches = [draw(id_count, state, children).reshape(id_count, -1) for _ in range(count)]
        else:
            batches = [draw(count, child, None).reshape(1, -1) for child in self._create_child_states(first)]
        return batches[0] if len(batches) == 1 else backend.xp.concatenate(batches, axis=int(is_by_position))

    def _create_child_states(self, first: int) -> list[GeneratorState]:
        return self.get_children(self.cpu).create_states(self.state.engine, first)

    def _finish_substreams(self, position: int, finish: Callable[[GeneratorState], Result]) -> Result:
        return [finish(child.derive(child.words[POSITION], SUBSTREAM)) for child in self._create_child_states(position)]
