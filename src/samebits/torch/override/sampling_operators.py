"""`multinomial` and `randperm`."""

import functools
import math

import numpy as np
import torch

from samebits.backends.cpu.kernels.weights import select_smallest_keys
from samebits.backends.protocol import Backend, Locations
from samebits.distributions.base import NUMBER, Distribution
from samebits.distributions.torch_operators import CATEGORY, SUBSTREAM_WORD
from samebits.engines.counter_layout import SUBSTREAM
from samebits.engines.state import GeneratorState
from samebits.math.elementary import log
from samebits.sampling.definitions import sample_weighted_key
from samebits.torch.dtypes import check_float_dtype
from samebits.torch.override.draws import draw, get_tensor_backend, try_sample_small, view_tensor
from samebits.torch.override.originals import Kernel
from samebits.torch.override.scalar_operators import get_significand_bits
from samebits.torch.override.streams import take_stream
from samebits.validation.logits import describe_weights, view_logits

_WEIGHTED_KEY = Distribution(sample_weighted_key, {"log_weight": NUMBER}, branch_free=True)
_MAX_CATEGORY_COUNT = 1 << 24
"""PyTorch's limit."""
_FIXED_POINT_BITS = 62
_INT64 = np.dtype(np.int64)


def _locate_rows(state: GeneratorState, row_count: int, backend: Backend) -> Locations:
    """Return the locations of a matrix whose row r reads the substream of position r."""
    if row_count == 1:
        return Locations(state.derive(0, SUBSTREAM).stream, 0)
    words = backend.xp.empty((len(state.stream), row_count), np.uint64)
    for word_index in range(len(state.stream)):
        backend.fill(SUBSTREAM_WORD, (word_index,), words[word_index], Locations(state.stream, 0))
    return Locations(state.stream, 0, (0, 1), None, words)


def _sample_one(weights: torch.Tensor, state: GeneratorState) -> torch.Tensor:
    """Return the index of the smallest key of each row, with the kernel of `categorical`."""
    indices = weights.new_empty((1,) if weights.ndim == 1 else (weights.size(0), 1), dtype=torch.int64)
    if not try_sample_small(indices, weights, state):
        backend = get_tensor_backend(weights)
        with backend.activate(weights):
            rows, out = view_logits(weights, backend), view_tensor(indices, backend).ravel()
            backend.sample_categorical(describe_weights(rows), out, Locations(state.stream, 0))
    return indices


def _sample_without_replacement(weights: torch.Tensor, count: int, state: GeneratorState) -> torch.Tensor:
    """Return the indices of the `count` smallest keys of each row, in ascending order of key and then of index."""
    keys = weights.to(torch.float64, memory_format=torch.contiguous_format, copy=True)
    backend = get_tensor_backend(keys)
    with backend.activate(keys):
        array = view_tensor(keys, backend)
        log_weights = backend.map_floats(log, array.ravel()).reshape(array.shape)
        backend.fill(_WEIGHTED_KEY, (0.0,), array, _locate_rows(state, len(array), backend))
        array -= log_weights
    if not keys.is_cpu:  # `topk` leaves the order of ties open.
        return keys.argsort(stable=True)[:, :count].contiguous()
    return torch.from_numpy(select_smallest_keys(array, count, keep_order=False)).clone()


def _sample_with_replacement(weights: torch.Tensor, count: int, state: GeneratorState) -> torch.Tensor:
    """Search the cumulative sums of the weights in fixed point, which are exact in any order."""
    row_count, category_count = weights.shape
    fractions = weights.double() / weights.amax(1, keepdim=True)
    sums = fractions.mul_(2.0 ** (_FIXED_POINT_BITS - category_count.bit_length())).long().contiguous().cumsum_(1)
    out, start, step = sums.new_empty(row_count, count), sums.data_ptr(), category_count * sums.itemsize
    addresses = torch.arange(row_count, device=out.device).mul_(step).add_(start)[:, None] if row_count > 1 else start
    draw(out, _INT64, CATEGORY, (addresses, category_count), state, is_checked=True)
    return out


def _check_weights(weights: torch.Tensor) -> None:
    """Raise a ValueError unless the non-empty `weights` are finite and non-negative, with no row of zeros."""
    low, high = map(torch.Tensor.item, weights.aminmax())
    if not (low >= 0 and high < math.inf):
        raise ValueError(f"expected finite weights >= 0, got input.min()={low}, input.max()={high}")
    if not low and not (high if weights.ndim == 1 else weights.amax(1).min().item()):
        raise ValueError("expected a positive weight in each row, got a row of zeros in input")


def _draw_multinomial(
    weights: torch.Tensor,
    count: int,
    replacement: bool = False,
    *,
    generator: torch.Generator | None = None,
    out: torch.Tensor | None = None,
) -> torch.Tensor:
    check_float_dtype(weights.dtype, "input")
    if weights.ndim not in (1, 2) or not 0 < weights.shape[-1] <= _MAX_CATEGORY_COUNT:
        raise ValueError(f"expected 1 or 2 axes and 1 to 2**24 categories, got input.shape={tuple(weights.shape)}")
    if count <= 0 or (count > weights.shape[-1] and not replacement):
        raise ValueError(f"expected at least 1 sample, and at most all without replacement, got num_samples={count}")
    if out is not None and (out.dtype, out.device) != (torch.int64, weights.device):
        raise TypeError(f"expected int64 on {weights.device}, got out.dtype={out.dtype}, out.device={out.device}")
    is_empty = not weights.numel()
    if not is_empty:
        _check_weights(weights)
    state = take_stream(generator)
    if is_empty:
        indices = weights.new_empty(0, count, dtype=torch.int64)
    elif count == 1:
        indices = _sample_one(weights, state)
    else:
        sample = _sample_with_replacement if replacement else _sample_without_replacement
        indices = sample(weights if weights.ndim == 2 else weights.unsqueeze(0), count, state)
    if indices.ndim != weights.ndim:
        indices.resize_(*weights.shape[:-1], count)
    return indices if out is None else out.resize_(indices.shape).copy_(indices)


@functools.cache
def _get_max_permutation_size(dtype: torch.dtype) -> int:
    if dtype.is_complex or dtype is torch.bool:
        raise TypeError(f"expected an integer or floating-point dtype, got dtype={dtype}")
    return 1 + (1 << get_significand_bits(dtype) if dtype.is_floating_point else torch.iinfo(dtype).max)


def _draw_permutation(n: int, *, generator: torch.Generator | None, out: torch.Tensor) -> torch.Tensor:
    dtype = out.dtype
    if not 0 <= n <= _get_max_permutation_size(dtype):
        raise ValueError(f"expected 0 <= n <= {_get_max_permutation_size(dtype)} for {dtype}, got n={n}")
    state, backend = take_stream(generator), get_tensor_backend(out)
    if out.shape != (n,):
        out.resize_(n)
    indices = out if dtype is torch.int64 else torch.empty(n, dtype=torch.int64, device=out.device)
    if n:
        with backend.activate(out):
            view_tensor(indices, backend)[...] = backend.permutation(n, state)
    return out if indices is out else out.copy_(indices)


KERNELS: dict[str, Kernel] = {
    "multinomial": _draw_multinomial,
    "multinomial.out": _draw_multinomial,
    "randperm.generator_out": _draw_permutation,
}
