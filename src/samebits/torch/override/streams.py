"""Derive the stream of one operator call from a `torch.Generator`, so that PyTorch saves and restores the state."""

import functools
import threading

import torch

from samebits.engines.counter_layout import CHILD
from samebits.engines.philox import Philox
from samebits.engines.state import GeneratorState
from samebits.torch.override.originals import call_original
from samebits.validation.labels import derive_labelled_stream
from samebits.validation.seeds import create_seeded_state

_OFFSET_STEP = 4
"""The offset of a CUDA generator is a multiple of this."""
_MAX_OFFSET = _OFFSET_STEP << 32
_LABEL_BLOCK_SIZE = 1 << 16


class _LabelBuffer(threading.local):
    def __init__(self) -> None:
        self.tensor = torch.empty((), dtype=torch.int64, device="cpu")
        self.array = self.tensor.numpy()


_LABEL_BUFFER = _LabelBuffer()


@functools.lru_cache(maxsize=64)
def _get_root(seed: int) -> GeneratorState:
    return GeneratorState(derive_labelled_stream(create_seeded_state(Philox, seed), "torch"))


@functools.lru_cache(maxsize=16)
def _compute_label_block(seed: int, block_index: int) -> torch.Tensor:
    """Return one block of the labels that a CPU generator gives after `manual_seed(seed)`."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.empty(_LABEL_BLOCK_SIZE, dtype=torch.int64, device="cpu")
    for _ in range(block_index + 1):
        call_original("random_", labels, generator=generator)
    return labels


def _take_cuda_label(generator: torch.Generator) -> int:
    """Return the label that a CPU generator with the same seed gives next. The offset counts the calls so far."""
    offset = generator.get_offset()
    if offset >= _MAX_OFFSET:
        raise ValueError(f"expected an offset below 2**34, got generator.get_offset()={offset}")
    generator.set_offset(offset + _OFFSET_STEP)
    block_index, index = divmod(offset // _OFFSET_STEP, _LABEL_BLOCK_SIZE)
    return int(_compute_label_block(generator.initial_seed(), block_index)[index])


def take_stream(generator: torch.Generator | None) -> GeneratorState:
    """Advance `generator` by one label, and return the state of `default_rng(seed).child("torch", label)`.

    None stands for the default CPU generator on every device, so that the device of a tensor changes no value.
    """
    if generator is None:
        generator = torch.default_generator
        call_original("random_", _LABEL_BUFFER.tensor)
        label = _LABEL_BUFFER.array.item()
    elif generator.device.type == "cpu":
        call_original("random_", _LABEL_BUFFER.tensor, generator=generator)
        label = _LABEL_BUFFER.array.item()
    elif generator.device.type == "cuda":
        label = _take_cuda_label(generator)
    else:
        raise RuntimeError(f"expected a CPU or CUDA generator, got generator.device={generator.device}")
    return _get_root(generator.initial_seed()).derive(label, CHILD)
