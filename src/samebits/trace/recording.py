"""Record and replay traces, and read and write their files."""

import copy
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from samebits.api.bit_generator import BitGenerator, SavedState
from samebits.api.executors.positions import get_checkpoint
from samebits.api.executors.protocol import Argument, Result
from samebits.api.generator import Generator, require_generator
from samebits.api.keyed import Keyed
from samebits.api.lazy import Lazy
from samebits.engines.ars import Ars
from samebits.engines.philox import Philox
from samebits.engines.reserved import Reserved
from samebits.engines.state import SPAWN_COUNT
from samebits.trace.calls import (
    MAX_STORED_VALUES,
    Call,
    ChildPath,
    Json,
    is_keyed_sample,
    is_same_request,
    parse_call,
    serialize_labels,
    to_json_value,
)
from samebits.trace.executor import Event, Listener, RecordingExecutor
from samebits.validation.arrays import compute_digest, is_tensor, to_numpy
from samebits.validation.devices import get_array_backend
from samebits.validation.files import open_for_replacement
from samebits.validation.labels import Label
from samebits.validation.scalars import IntegerLike, as_integer, format_value

_FILE_FORMAT, _FILE_KIND = 1, "samebits trace"


class ReplayError(ValueError):
    """A replay cannot follow its trace."""


class Trace:
    """The calls of a run, in order. Index it or iterate over it to get each `Call`."""

    def __init__(self, calls: list[Call], start: SavedState | None) -> None:
        """`start` is the generator's initial state, or None for ChaCha20 and sequential engines."""
        self._calls, self._start = calls, start

    def __len__(self) -> int:
        return len(self._calls)

    def __iter__(self) -> Iterator[Call]:
        return iter(self._calls)

    def __getitem__(self, index: int) -> Call:
        return self._calls[index]

    def _record_event(self, event: Event) -> Result:
        self._calls.append(event.call)
        return event.result

    def with_decision(self, index: int, value: Argument) -> "Trace":
        """Return a trace in which call `index` has the decision `value`. Its replay checks the call's support."""
        calls, index = list(self._calls), as_integer(index, "index")
        if not -len(calls) <= index < len(calls):
            raise IndexError(f"expected an index into a trace of {len(calls)} calls, got index={index}")
        if calls[index].digest:
            raise ValueError(f"call {index} has only a digest, so its decision cannot be changed: {calls[index]}")
        calls[index] = calls[index]._replace(decision=_serialize_decision(value))
        return Trace(calls, self._start)

    def replay(self, rng: Generator | None = None) -> "RecordingGenerator":
        """Return a generator that gives this trace's decisions for this trace's calls, and has a `trace` of its own.

        Decisions that have only a digest are drawn again. If the trace holds no state, that needs `rng`, in the state
        in which the recording began.
        """
        source = rng or (Generator.from_state(self._start) if self._start else Generator(0))
        replayed = Trace([], self._start)

        def replay_event(event: Event) -> Result:
            index, actual = len(replayed), event.call
            if index >= len(self):
                raise ReplayError(f"the trace ends after {index} calls, but the replay continues: {actual}")
            expected = self[index]
            if not is_same_request(expected, actual):
                cause = "is another call"
            elif expected.digest != actual.digest or (is_keyed_sample(actual) and expected.position != actual.position):
                has_state = rng or self._start
                cause = "has other values" if has_state else "has only a digest: pass the generator to replay()"
            else:
                expected = expected._replace(site=actual.site)
                is_unchanged = expected.decision == actual.decision
                result = event.result if is_unchanged else _apply_decision(index, expected, event)
                replayed._calls.append(expected)
                return result
            raise ReplayError(f"call {index} {cause}\n  recorded: {expected}\n  replayed: {actual}")

        return RecordingGenerator(source, replay_event, [], replayed)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trace to `path` as JSON, with a line for each call. After a failure, the previous file remains."""
        header = json.dumps({"kind": _FILE_KIND, "format": _FILE_FORMAT, "start": self._start})
        calls = ",\n".join(json.dumps(call._asdict(), allow_nan=False) for call in self)
        with open_for_replacement(path) as file:
            file.write(f'{header[:-1]}, "calls": [\n{calls}\n]}}\n'.encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Trace":
        """Return the trace that `save` wrote to `path`. The file is plain JSON, so no code runs."""
        try:
            data = json.loads(Path(path).read_bytes(), parse_constant=_reject_constant)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is truncated, or is not JSON: {error}") from None
        if not isinstance(data, dict) or data.get("kind") != _FILE_KIND:
            raise ValueError(f"{path} is not a samebits trace")
        if data.get("format") != _FILE_FORMAT:
            raise ValueError(f"expected format {_FILE_FORMAT} in {path}, got format {format_value(data.get('format'))}")
        try:
            if not isinstance(data["calls"], list):
                raise TypeError(f"expected a list, got calls={format_value(data['calls'])}")
            start = None if data["start"] is None else Generator.from_state(data["start"]).state
            return cls([parse_call(entry) for entry in data["calls"]], start)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{path} is a damaged trace: {error}") from None


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"expected a finite number, got {name}")


def _serialize_decision(value: Argument) -> Json:
    """Convert each element separately, since NumPy would round a list that mixes large and small integers."""
    items = np.array(value, object) if isinstance(value, list | tuple) else to_numpy(value).astype(object)
    if items.size > MAX_STORED_VALUES or not all(
        isinstance(item, int | float | np.bool_ | np.integer | np.floating) for item in items.flat
    ):
        raise TypeError(f"expected a number or at most {MAX_STORED_VALUES} of them, got value={format_value(value)}")
    return np.array([to_json_value(item) for item in items.flat], object).reshape(items.shape).tolist()


def _apply_decision(index: int, call: Call, event: Event) -> Result:
    """Return the decision of `call` in place of `event.result`, with the same type."""
    result, dtype = event.result, np.dtype(call.parameters.get("dtype", "int64"))
    try:
        with np.errstate(all="ignore"):
            values = np.array(call.decision, dtype)
        is_exact = dtype.kind == "f" or values.tolist() == call.decision
        is_valid = is_exact and values.shape == np.shape(result) and event.is_in_support and event.is_in_support(values)
    except (TypeError, ValueError, OverflowError):
        is_valid = False
    if not is_valid:
        raise ReplayError(f"the decision of call {index} is outside its support: {call}")
    if isinstance(result, int | float):
        return values.item()
    backend = get_array_backend(result)
    with backend.activate(result):
        backend.asarray(result.detach() if is_tensor(result) else result)[...] = backend.asarray(values)
    return result


class _RecordingKeyed(Keyed):
    """Draws what the new `original` would, and reports each call, including its children's."""

    _executor: RecordingExecutor

    def __init__(self, original: Keyed, listener: Listener, child: ChildPath, ids_digest: str) -> None:
        self._initialize(original._parent, original._child_streams)
        self._executor = RecordingExecutor(self._executor, listener, child, ids_digest)

    def child(self, label: Label, *labels: Label) -> Keyed:
        keyed, path = super().child(label, *labels), self._executor.child + serialize_labels((label, *labels))
        return _RecordingKeyed(keyed, self._executor.listener, path, compute_digest(keyed._child_streams))


class RecordingGenerator(Generator):
    """The result of `record` and `Trace.replay`. It shares the state of another generator, and reports each call."""

    _executor: RecordingExecutor
    trace: Trace
    """The calls of the root generator and of all its children."""

    def __init__(self, original: Generator, listener: Listener, child: ChildPath, trace: Trace) -> None:
        self._original: Generator = original._original if isinstance(original, RecordingGenerator) else original
        self._executor, self.trace = RecordingExecutor(self._original._executor, listener, child), trace

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce__(self) -> Result:
        return self._original.__reduce__()

    def __copy__(self) -> Generator:
        return copy.copy(self._original)

    if not TYPE_CHECKING:
        from_state = staticmethod(Generator.from_state)
        engine = property(lambda self: self._original.engine)

    @property
    def position(self) -> int:
        return self._original.position

    @position.setter
    def position(self, position: IntegerLike) -> None:
        self._original.position = position

    @property
    def state(self) -> SavedState:
        return self._original.state

    @state.setter
    def state(self, state: Mapping[str, object]) -> None:
        self._original.state = state

    @property
    def bit_generator(self) -> BitGenerator:
        """Raw words are not recorded, since compiled code reads most of them."""
        return self._original.bit_generator

    @property
    def lazy(self) -> Lazy:
        lazy = self._original.lazy
        lazy._executor = RecordingExecutor(lazy._executor, self._executor.listener, self._executor.child)
        return lazy

    def keyed(self, ids: Argument) -> Keyed:
        keyed = self._original.keyed(ids)
        digest = compute_digest(keyed._child_streams)
        return _RecordingKeyed(keyed, self._executor.listener, [*self._executor.child, f"keyed {digest[:16]}"], digest)

    def reserve(self, n: IntegerLike) -> Reserved:
        checkpoint, reserved = get_checkpoint(self._executor.state), self._original.reserve(n)
        digest = compute_digest(np.array(reserved))
        self._executor.report_reservation("reserve", {"n": reserved.size}, checkpoint, reserved.size, digest)
        return reserved

    def _wrap_child(self, child: Generator, path: ChildPath) -> "RecordingGenerator":
        return RecordingGenerator(child, self._executor.listener, self._executor.child + path, self.trace)

    def child(self, label: Label, *labels: Label) -> "RecordingGenerator":
        child = self._original.child(label, *labels)
        return self._wrap_child(child, serialize_labels((label, *labels)))

    def spawn(self, n_children: IntegerLike) -> list["RecordingGenerator"]:
        children = self._original.spawn(n_children)
        first = max(self._executor.state.words[SPAWN_COUNT] - len(children), 0)  # A sequential engine counts none.
        return [self._wrap_child(child, [["spawn", index]]) for index, child in enumerate(children, first)]


def record(rng: Generator) -> RecordingGenerator:
    """Return a generator that draws from `rng`, and appends each call, including its children's, to its `trace`."""
    require_generator(rng)
    trace = Trace([], rng.state if rng._executor.state.engine in (Philox, Ars) else None)
    return RecordingGenerator(rng, trace._record_event, [], trace)
