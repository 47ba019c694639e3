"""An executor that reports each decision of another executor, and lets the listener replace it."""

import copy
import math
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from samebits.api.designs import Design
from samebits.api.executors.positions import Checkpoint, get_checkpoint, restore_checkpoint
from samebits.api.executors.protocol import Argument, Finish, Result, SampleRequest, SamplingExecutor
from samebits.api.executors.requests import Cache
from samebits.api.lazy import LazyArray
from samebits.api.weights import Weights
from samebits.backends.protocol import Array, Backend
from samebits.distributions.base import Distribution
from samebits.distributions.multivariate import MultivariateParameters
from samebits.distributions.registry import ENTRY_BY_DISTRIBUTION, AnyDistribution
from samebits.engines.sequential import Sequential
from samebits.engines.state import GeneratorState
from samebits.trace.calls import Call, ChildPath, Position, serialize_parameter, to_json_value
from samebits.trace.categorical import are_indices_retained
from samebits.validation.arrays import as_real_array, compute_digest, is_on_gpu, is_tensor, to_numpy
from samebits.validation.logits import OPTION_NAMES
from samebits.validation.shapes import Size
from samebits.validation.states import serialize_state


class Event(NamedTuple):
    """A completed call, with what a replay needs to validate another decision."""

    call: Call
    result: Result
    is_in_support: Callable[[Array], bool] | None
    """None if `call` has only a digest of something other than `result`."""


type Listener = Callable[[Event], Result]
"""Returns the result that the program receives."""


def _get_call_site() -> str:
    """Return the file and line of the innermost frame outside this package."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("samebits."):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


_DTYPE_NAMES = Cache[DTypeLike, str](lambda dtype: np.dtype(dtype).name)


def _are_valid_indices(indices: Array, n: int, k: int | None, keep_order: bool, weights: Weights | None) -> bool:
    """Return whether `indices` are below `n` with positive weights and, if `k` is given, form samples of that size."""
    if not ((indices >= 0) & (indices < n)).all():
        return False
    if weights is not None and not (to_numpy(weights._logs)[indices] > -np.inf).all():
        return False
    samples = indices.reshape(-1, k or 1)
    return bool((np.diff(samples if keep_order else np.sort(samples)) > 0).all())


class RecordingExecutor(SamplingExecutor):
    """Disables the in-place fast paths, so that every sample and shuffle has indices to report."""

    def __init__(self, inner: Argument, listener: Listener, child: ChildPath, ids_digest: str = "") -> None:
        """`inner` is any executor. `child` is its path from the root, and `ids_digest` identifies keyed ids."""
        self._inner: SamplingExecutor = inner
        self.state, self.cpu, self.backend, self.batch_shape = inner.state, inner.cpu, inner.backend, inner.batch_shape
        self.listener, self.child, self._ids_digest = listener, child, ids_digest

    def get_position(self, first: int) -> int | Array:
        return self._inner.get_position(first)

    def _get_position(self, checkpoint: Checkpoint) -> Position:
        if self.state.engine is Sequential:
            return None
        position = self.get_position(checkpoint[0])
        serialized: Position = to_json_value(position)
        return compute_digest(position) if serialized is None else serialized

    def report_reservation(
        self, method: str, parameters: dict[str, object], checkpoint: Checkpoint, count: int, digest: str
    ) -> None:
        """As `_report_digest`, for a finished call that took `count` positions after `checkpoint`."""
        try:
            self._report_digest(method, parameters, self._get_position(checkpoint), digest)
        except Exception:
            restore_checkpoint(self.state, checkpoint, count)
            raise

    def _report_digest(self, method: str, parameters: dict[str, object], position: Position, digest: str) -> None:
        """Report a call whose decision cannot be replaced."""
        serialized = {name: serialize_parameter(value) for name, value in parameters.items()}
        self.listener(Event(Call(self.child, method, serialized, position, _get_call_site(), None, digest), None, None))

    def _report_values(
        self,
        method: str,
        parameters: dict[str, object],
        position: Position,
        result: Result,
        is_in_support: Callable[[Array], bool],
    ) -> Result:
        serialized = {name: serialize_parameter(value) for name, value in parameters.items()}
        if not isinstance(result, int | float):
            serialized["shape"] = list(result.shape)
        decision = to_json_value(result)
        digest = compute_digest(result) if decision is None else None
        call = Call(self.child, method, serialized, position, _get_call_site(), decision, digest)
        return self.listener(Event(call, result, is_in_support))

    def _report_draw(
        self,
        distribution: AnyDistribution,
        parameters: dict[str, Argument],
        dtype: DTypeLike,
        checkpoint: Checkpoint,
        result: Result,
    ) -> Result:
        # NumPy cannot convert a list of tensors that are bfloat16 or require grad.
        parameters = {name: as_real_array(p, name) if isinstance(p, Sequence) else p for name, p in parameters.items()}
        entry, reported = ENTRY_BY_DISTRIBUTION[distribution], parameters | {"dtype": _DTYPE_NAMES[dtype]}
        if "excluded" in reported:
            reported["endpoint"] = 0 if reported.pop("excluded") else 1

        def is_in_support(values: Array) -> bool:
            pairs = zip(parameters.items(), getattr(distribution, "dtypes", ()), strict=False)
            floats = {name: to_numpy(value).astype(np.float64) for (name, value), dtype in pairs if dtype.kind == "f"}
            return entry.is_in_support(values, dtype, {name: to_numpy(p) for name, p in parameters.items()} | floats)

        position = self._get_position(checkpoint)
        try:
            if not isinstance(result, LazyArray):
                return self._report_values(entry.method, reported, position, result, is_in_support)
            self._report_digest(f"lazy.{entry.method}", reported, position, result.__dask_tokenize__())
            return result
        except Exception:
            shape = np.shape(result)[len(self.batch_shape) : None if isinstance(distribution, Distribution) else -1]
            restore_checkpoint(self.state, checkpoint, math.prod(shape))
            raise

    def draw(
        self, distribution: Distribution, parameters: tuple[Argument, ...], size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        copies = parameters if out is None else map(_copy_argument, parameters)  # `out` may overlap them.
        named, checkpoint = dict(zip(distribution.parameters, copies, strict=True)), get_checkpoint(self.state)
        result = self._inner.draw(distribution, parameters, size, dtype, out)
        return self._report_draw(distribution, named, dtype, checkpoint, result)

    def draw_multivariate(
        self, parameters: MultivariateParameters, size: Size, dtype: DTypeLike, out: Argument
    ) -> Result:
        distribution, table, (trials,) = parameters
        named, checkpoint = distribution.get_named_parameters(table, copy.copy(trials)), get_checkpoint(self.state)
        result = self._inner.draw_multivariate(parameters, size, dtype, out)
        return self._report_draw(distribution, named, dtype, checkpoint, result)

    def _record_indices(
        self,
        method: str,
        parameters: dict[str, Argument],
        k: int | None,
        weights: Weights | None,
        finish: Finish,
        design: Design | None = None,
    ) -> Finish:
        """Return a replacement for `finish` that also reports the call. `k` is the length of each sample."""
        position = self._get_position(get_checkpoint(self.state))
        parameters = parameters if weights is None else parameters | {"weights": weights._logs}
        parameters = parameters if design is None else parameters | design.get_parameters()

        def is_in_support(indices: Array) -> bool:
            if not _are_valid_indices(indices, parameters["n"], k, parameters.get("keep_order", False), weights):
                return False
            return design is None or design.is_in_support(indices.reshape(-1, k or 1))

        def report(indices: Array) -> Result:
            if not self.batch_shape:
                return finish(self._report_values(method, parameters, position, indices, is_in_support))
            shape, result = indices.shape, finish(indices)
            is_array = isinstance(result, np.ndarray) or (is_on_gpu(result) and not is_tensor(result))
            digest = compute_digest(result) if is_array and result.dtype.kind not in "OMmTV" else self._ids_digest
            self._report_digest(method, parameters | {"shape": shape, "keyed": True}, position, digest)
            return result

        return report

    def choose(
        self, backend: Backend, n: int, weights: Weights | None, shape: tuple[int, ...] | None, finish: Finish
    ) -> Result:
        finish = self._record_indices("choice", {"n": n}, None, weights, finish)
        return self._inner.choose(backend, n, weights, shape, finish)

    def sample(self, request: SampleRequest, finish: Finish) -> Result:
        parameters = {"n": request.n, "k": request.k, "keep_order": request.keep_order}
        finish = self._record_indices(request.method, parameters, request.k, request.weights, finish, request.design)
        return self._inner.sample(request, finish)

    def draw_categorical(self, logits: Argument, options: tuple[Argument, ...], size: Size) -> Result:
        checkpoint = get_checkpoint(self.state)
        result = self._inner.draw_categorical(logits, options, size)

        def is_in_support(indices: Array) -> bool:
            return are_indices_retained(indices, arrays[0], arrays[1:])

        try:
            names = ("logits", *OPTION_NAMES)
            arrays = [
                as_real_array(to_numpy(value) if is_on_gpu(value) else value, name).astype(np.float64)
                for name, value in zip(names, (logits, *options), strict=True)
            ]
            parameters, position = dict[str, object](zip(names, arrays, strict=True)), self._get_position(checkpoint)
            return self._report_values("categorical", parameters, position, result, is_in_support)
        except Exception:
            restore_checkpoint(self.state, checkpoint, math.prod(np.shape(result)[len(self.batch_shape) :]))
            raise

    def permute(self, method: str, backend: Backend, n: int, count: int | None, finish: Finish) -> Result:
        return self._inner.permute(method, backend, n, count, self._record_indices(method, {"n": n}, n, None, finish))

    def derive_substream(
        self, method: str, parameters: dict[str, int], finish: Callable[[GeneratorState], Result]
    ) -> Result:
        checkpoint = get_checkpoint(self.state)
        position = self._get_position(checkpoint)

        def report(substream: GeneratorState) -> Result:
            stream = serialize_state(substream)["stream"].encode()
            self._report_digest(method, {**parameters}, position, compute_digest(np.frombuffer(stream, np.uint8)))
            return finish(substream)

        if not self.batch_shape:
            return self._inner.derive_substream(method, parameters, report)
        results = self._inner.derive_substream(method, parameters, finish)
        self.report_reservation(method, {**parameters, "keyed": True}, checkpoint, 1, self._ids_digest)
        return results


def _copy_argument(value: Argument) -> Argument:
    return to_numpy(value) if is_tensor(value) else copy.copy(value)
