"""The kernels' view of PyTorch's dtypes. NumPy or Numba lacks some, and those are written as bit patterns."""

import functools

import numpy as np
import torch

from samebits.distributions.base import Distribution
from samebits.distributions.half_precision import round_to_bfloat16, round_to_float16, with_half_precision
from samebits.torch.limits import Limits

FLOAT_DTYPES: dict[torch.dtype, np.dtype] = {torch.float64: np.dtype(np.float64), torch.float32: np.dtype(np.float32)}
HALF_ROUNDINGS = {torch.float16: round_to_float16, torch.bfloat16: round_to_bfloat16}
UNSIGNED_DTYPES = {1: torch.uint8, 2: torch.uint16, 4: torch.uint32, 8: torch.uint64}


def check_float_dtype(dtype: torch.dtype, name: str) -> None:
    """Raise a TypeError unless `dtype`, that of the tensor `name`, is one that kernels can fill with real values."""
    if dtype not in FLOAT_DTYPES and dtype not in HALF_ROUNDINGS:
        raise TypeError(f"expected float64, float32, float16 or bfloat16, got {name}.dtype={dtype}")


@functools.cache
def get_bits_of_one(dtype: torch.dtype) -> int:
    return int(torch.ones(1, dtype=dtype, device="cpu").view(UNSIGNED_DTYPES[dtype.itemsize]).item())


def select_float_distribution(
    distribution: Distribution, dtype: torch.dtype, limits: Limits
) -> tuple[Distribution, tuple[float, ...], np.dtype]:
    """Return the distribution whose kernel writes floats of `dtype`, its extra parameters, and its output dtype."""
    if dtype in HALF_ROUNDINGS:
        return with_half_precision(distribution, HALF_ROUNDINGS[dtype]), limits, np.dtype(np.uint16)
    return distribution, (), FLOAT_DTYPES[dtype]
