"""The byte layout of `torch.Generator.get_state()` on the CPU."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samebits.emulate import engine_state
from samebits.emulate.mersenne_twister import TWISTER_32
from samebits.validation.arrays import to_numpy

_WORD_COUNT = TWISTER_32.state_size
_FIELDS = {
    "seed": ("<u8", 0),
    "countdown": ("<i4", 8),
    "seeded": ("<i4", 12),
    "consumed_count": ("<u8", 16),
    "words": (("<u8", _WORD_COUNT), 24),
    "cached_normal": ("<f8", 5024),
    "has_cached_normal": ("<i4", 5040),
    "cached_float_normal": ("<f4", 5048),
    "has_cached_float_normal": ("u1", 5052),
}
_LAYOUT = np.dtype(_FIELDS)  # type: ignore[call-overload]
_STATE_SIZE = 5056


class TorchState(NamedTuple):
    seed: int
    twister: engine_state.State
    cached_normal: NDArray[np.float64]
    """A single element, which is NaN if no normal is cached."""
    cached_float_normal: float | None
    """PyTorch's second cache. No emulated call reads it, so it is only preserved."""


def create_state(seed: int) -> TorchState:
    return TorchState(seed, engine_state.create_twister_state(32, seed), np.array([math.nan]), None)


def _view_as_record(data: NDArray[np.uint8]) -> np.void:
    record: np.void = data[: _LAYOUT.itemsize].view(_LAYOUT)[0]
    return record


def _compute_countdown(consumed_count: int) -> int:
    """Return the number of outputs up to and including the one that triggers the next twist."""
    return _WORD_COUNT + 1 - consumed_count if consumed_count else 1


def encode_state(state: TorchState) -> NDArray[np.uint8]:
    data = np.zeros(_STATE_SIZE, np.uint8)
    record, (words, consumed_count) = _view_as_record(data), engine_state.export_twister_state(state.twister)
    record["seed"], record["seeded"] = state.seed, 1
    record["words"], record["consumed_count"] = words, consumed_count
    record["countdown"] = _compute_countdown(consumed_count)
    if not math.isnan(state.cached_normal[0]):
        record["cached_normal"], record["has_cached_normal"] = state.cached_normal[0], 1
    if state.cached_float_normal is not None:
        record["cached_float_normal"], record["has_cached_float_normal"] = state.cached_float_normal, 1
    return data


def _as_bytes(value: ArrayLike | bytes) -> NDArray[np.uint8]:
    if isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise ValueError("expected no masked value, got one in state")
    data = to_numpy(memoryview(value) if isinstance(value, bytes) else value)
    if data.dtype != np.uint8:
        raise TypeError(f"expected bytes, or an array or tensor of uint8, got state.dtype={data.dtype}")
    if data.shape != (_STATE_SIZE,):
        raise ValueError(f"expected the {_STATE_SIZE} bytes of a CPU generator, got state.shape={data.shape}")
    return data.copy()


def decode_state(value: ArrayLike | bytes) -> TorchState:
    record = _view_as_record(_as_bytes(value))
    consumed_count, countdown = int(record["consumed_count"]), int(record["countdown"])
    if not record["seeded"]:
        raise ValueError("expected a seeded state, got seeded=0")
    if consumed_count > _WORD_COUNT or countdown != _compute_countdown(consumed_count):
        raise ValueError(
            f"expected a state with consumed_count <= {_WORD_COUNT} and a matching countdown, "
            f"got consumed_count={consumed_count}, countdown={countdown}"
        )
    if record["has_cached_normal"] and not math.isfinite(record["cached_normal"]):
        raise ValueError(f"expected a state with a finite cached normal, got cached_normal={record['cached_normal']}")
    return TorchState(
        int(record["seed"]),
        engine_state.import_twister_state(record["words"] & 0xFFFFFFFF, consumed_count),
        np.array([record["cached_normal"] if record["has_cached_normal"] else math.nan]),
        float(record["cached_float_normal"]) if record["has_cached_float_normal"] else None,
    )
