"""The executor of a sequential engine. Draws take the engine's words in order, on one thread."""

import ctypes
import functools
import math
import threading
from array import array
from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
from numpy.typing import DTypeLike

from samebits.api.designs import Design
from samebits.api.executors.counter import CounterExecutor
from samebits.api.executors.protocol import Argument, Finish, Result, SampleRequest, SamplingExecutor
from samebits.api.sources import Engine, NumpyEngine
from samebits.api.weights import Weights
from samebits.backends.cpu.backend import Cpu
from samebits.backends.protocol import Array, Backend
from samebits.distributions.base import Distribution
from samebits.distributions.multivariate import MultivariateParameters
from samebits.engines.chacha import ChaCha
from samebits.engines.pcg64 import find_pcg64_state
from samebits.engines.sequential import PCG64_FUNCTION, PYTHON_FUNCTION, Sequential
from samebits.engines.state import GeneratorState
from samebits.validation.outputs import allocate_array
from samebits.validation.scalars import validate_integer
from samebits.validation.shapes import Size


class _EngineFailure(BaseException):
    """Carries an engine's exception past the fast paths, which would treat it as an invalid argument."""


def _read_word(engine: Engine) -> int:
    try:
        return validate_integer(engine.next_uint64(), "engine.next_uint64()", 2**64 - 1)
    except Exception as error:
        raise _EngineFailure(error) from None


class SequentialExecutor(SamplingExecutor):
    """Runs the usual kernels on a stream that calls `engine`, while it holds the engine's lock."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._read_word = engine, functools.partial(_read_word, engine)
        self._spare_normal, self._lock, self._is_active = array("d", [math.nan]), threading.RLock(), False
        self._engine_lock: AbstractContextManager[object] = self._lock
        function, source = PYTHON_FUNCTION, id(self._read_word)
        if isinstance(engine, NumpyEngine):
            interface, self._engine_lock = engine.wrapped.ctypes, engine.wrapped.lock
            function, source = ctypes.cast(interface.next_uint64, ctypes.c_void_p).value or 0, interface.state.value
            if state_address := find_pcg64_state(engine.wrapped):
                function, source = PCG64_FUNCTION, state_address
        self.has_spare_normal = hasattr(engine, "spare_normal")
        spare_address = self._spare_normal.buffer_info()[0] if self.has_spare_normal else 0
        self.state = GeneratorState(Sequential(function, source, spare_address))
        self.backend = self.cpu = Cpu(1)
        self._inner = CounterExecutor(self.state, self.cpu, self.cpu)

    def _call[*Ts, R](self, function: Callable[[*Ts], R], *arguments: *Ts) -> R:
        """Call `function` with the engine locked, and with its `spare_normal` copied to where kernels read it."""
        with self._lock:
            if self._is_active:
                return function(*arguments)
            with self._engine_lock:
                self._is_active, spare_normal = True, getattr(self._engine, "spare_normal", None)
                try:
                    self._spare_normal[0] = math.nan if spare_normal is None else spare_normal
                    return function(*arguments)
                except _EngineFailure as failure:
                    errors = list(failure.args)
                finally:
                    self._is_active, spare_normal = False, self._spare_normal[0]
                    if self.has_spare_normal:
                        self._engine.spare_normal = None if math.isnan(spare_normal) else spare_normal  # type: ignore[attr-defined]
        raise errors.pop()  # A local variable would form a reference cycle with the traceback.

    def draw(
        self, distribution: Distribution, parameters: tuple[Argument, ...], size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        return self._call(self._inner.draw, distribution, parameters, size, dtype, out)

    def draw_multivariate(
        self, parameters: MultivariateParameters, size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        return self._call(self._inner.draw_multivariate, parameters, size, dtype, out)

    def try_draw_multinomial(self, n: Argument, pvals: Argument, size: Size) -> Array | None:
        return self._call(self._inner.try_draw_multinomial, n, pvals, size)

    def choose(
        self, backend: Backend, n: int, weights: Weights | None, shape: tuple[int, ...] | None, finish: Finish
    ) -> Result:
        return self._call(self._inner.choose, backend, n, weights, shape, finish)

    def sample(self, request: SampleRequest, finish: Finish) -> Result:
        if request.design is None:
            return self._call(self._inner.sample, request, finish)
        return finish(self._call(self._sample_by_design, request, request.design).ravel())

    def _sample_by_design(self, request: SampleRequest, design: Design) -> Array:
        """A design derives streams, so each sample is that of a new ChaCha20 generator."""
        samples = allocate_array((request.count, request.k), np.int64, np)
        with self.cpu.activate():
            for indices in samples:
                indices[:] = design.sample(1, request.keep_order, self._create_chacha_state(), None)[0]
        return samples

    def _create_chacha_state(self) -> GeneratorState:
        return GeneratorState(ChaCha(*[self._read_word() for _ in range(4)]))

    def draw_categorical(self, logits: Argument, options: tuple[Argument, ...], size: Size) -> Result:
        raise TypeError(
            "categorical needs a counter engine, since it skips most words: "
            "seed one from this generator with samebits.default_rng(rng.bytes(16))"
        )

    def permute(self, method: str, backend: Backend, n: int, count: int | None, finish: Finish) -> Result:
        return self._call(self._inner.permute, method, backend, n, count, finish)

    def try_shuffle_slices(self, array: Array, count: int, n: int) -> bool:
        return self._call(self._inner.try_shuffle_slices, array, count, n)

    def derive_substream(
        self, method: str, parameters: dict[str, int], finish: Callable[[GeneratorState], Result]
    ) -> Result:
        """The substream is read after the call returns, so it is ChaCha20 with four of the engine's words as key."""
        return finish(self._call(self._create_chacha_state))
