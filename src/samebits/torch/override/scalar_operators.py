"""The in-place distributions with scalar parameters, to which the factories and `torch.nn.init` decompose."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from samebits.distributions.base import Distribution
from samebits.distributions.exponential import EXPONENTIAL
from samebits.distributions.geometric import GEOMETRIC
from samebits.distributions.integers import MAX_32_BIT_RANGE_SIZE, SIGNED
from samebits.distributions.normal import NORMAL, STANDARD_NORMAL
from samebits.distributions.torch_operators import CAUCHY, MASK, TOP_BITS
from samebits.distributions.transforms import LOGNORMAL
from samebits.distributions.uniform import RANDOM, UNIFORM
from samebits.torch.dtypes import HALF_ROUNDINGS, check_float_dtype, get_bits_of_one, select_float_distribution
from samebits.torch.limits import NO_LIMITS, Limits, compute_limits
from samebits.torch.override.draws import draw_from_scalars, get_bits_dtype
from samebits.torch.override.originals import Kernel, call_original
from samebits.torch.override.streams import take_stream

_INT64 = np.dtype(np.int64)
_MIN_INT64, _MAX_INT64 = -(2**63), 2**63 - 1
_MIN_TOP_BITS_RANGE_SIZE = int(MAX_32_BIT_RANGE_SIZE) + 1
_CHECK_GENERATOR = torch.Generator()


class Plan(NamedTuple):
    """How to fill a tensor of one dtype for one tuple of arguments."""

    distribution: Distribution
    parameters: tuple[float, ...]
    dtype: np.dtype
    """That of the kernel's output. If it is int64, the values are converted to the tensor's dtype."""


def _plan_floats(
    dtype: torch.dtype, distribution: Distribution, parameters: tuple[float, ...], limits: Limits = NO_LIMITS
) -> Plan:
    check_float_dtype(dtype, "tensor")
    distribution, extra_parameters, out_dtype = select_float_distribution(distribution, dtype, limits)
    parameters = tuple([value + 0.0 for value in parameters])  # The cache of plans does not distinguish -0.0 from 0.0.
    return Plan(distribution.get_variant(out_dtype), parameters + extra_parameters, out_dtype)


def _plan_uniform(dtype: torch.dtype, low: float = 0.0, high: float = 1.0) -> Plan:
    dtype = dtype.to_real()
    if dtype in HALF_ROUNDINGS:
        return _plan_floats(dtype, UNIFORM, (low, high), compute_limits(dtype, low, high, is_b_excluded=True))
    return _plan_floats(dtype, RANDOM, ()) if (low, high) == (0, 1) else _plan_floats(dtype, UNIFORM, (low, high))


def _plan_normal(dtype: torch.dtype, mean: float = 0.0, std: float = 1.0) -> Plan:
    if dtype.is_complex:
        dtype, std = dtype.to_real(), std / math.sqrt(2)
    if (mean, std) == (0, 1) and dtype not in HALF_ROUNDINGS:
        return _plan_floats(dtype, STANDARD_NORMAL, ())
    return _plan_floats(dtype, NORMAL, (mean, std))


def _plan_exponential(dtype: torch.dtype, rate: float = 1.0) -> Plan:
    """A 16-bit value does not round to zero, whose logarithm `gumbel_softmax` would take."""
    limits = torch.finfo(dtype)
    min_value = limits.smallest_normal * limits.eps if rate < math.inf else 0.0
    return _plan_floats(dtype, EXPONENTIAL, (1 / rate,), (min_value, math.inf))


def _plan_cauchy(dtype: torch.dtype, median: float = 0.0, sigma: float = 1.0) -> Plan:
    return _plan_floats(dtype, CAUCHY, (median, sigma))


def _plan_log_normal(dtype: torch.dtype, mean: float = 1.0, std: float = 2.0) -> Plan:
    return _plan_floats(dtype, LOGNORMAL, (mean, std))


def _plan_geometric(dtype: torch.dtype, p: float) -> Plan:
    return Plan(GEOMETRIC, (p,), _INT64)


def _plan_bernoulli(dtype: torch.dtype, p: float = 0.5) -> Plan:
    return Plan(MASK, (p, get_bits_of_one(dtype)), get_bits_dtype(dtype))


def get_significand_bits(dtype: torch.dtype) -> int:
    """Return the precision of a floating-point `dtype`, which represents every integer up to 2 to that power."""
    return 2 - math.frexp(torch.finfo(dtype).eps)[1]


def _round_down(number: int, dtype: torch.dtype) -> int:
    """Return the largest integer up to `number` that the floating-point `dtype` represents."""
    shift = max(abs(number).bit_length() - get_significand_bits(dtype), 0)
    return number >> shift << shift


def _plan_integers(dtype: torch.dtype, low: int = 0, high: int | None = None) -> Plan:
    """`high` is excluded. None stands for the end of the dtype's consecutive integers, or of int64 from its start."""
    if high is not None:
        max_value = high - 1
    elif low == _MIN_INT64:
        max_value = _MAX_INT64
    elif dtype.is_floating_point:
        max_value = 1 << get_significand_bits(dtype)
    else:
        max_value = 1 if dtype is torch.bool else min(torch.iinfo(dtype).max, _MAX_INT64)
    if dtype.is_floating_point:  # No value may round to one outside the range.
        low, max_value = -_round_down(-low, dtype), _round_down(max_value, dtype)
    if not low and max_value >= _MIN_TOP_BITS_RANGE_SIZE and not max_value & (max_value + 1):
        return Plan(TOP_BITS, (64 - max_value.bit_length(),), _INT64)
    return Plan(SIGNED, (low, max_value, 0), _INT64)


def _create_kernel(name: str, create_plan: Callable[..., Plan]) -> Kernel:
    @functools.lru_cache(maxsize=256)
    def get_plan(dtype: torch.dtype, arguments: tuple[float, ...]) -> Plan:
        """PyTorch's own kernel checks the arguments, by filling one element."""
        call_original(name, torch.empty(1, dtype=dtype, device="cpu"), *arguments, generator=_CHECK_GENERATOR)
        return create_plan(dtype, *arguments)

    def fill(tensor: torch.Tensor, *arguments: float, generator: torch.Generator | None = None) -> torch.Tensor:
        dtype = tensor.dtype
        distribution, parameters, out_dtype = get_plan(dtype, arguments)
        if out_dtype is _INT64 and dtype is not torch.int64:
            integers = torch.empty(tensor.shape, dtype=torch.int64, device=tensor.device)
            draw_from_scalars(integers, out_dtype, distribution, parameters, take_stream(generator))
            return tensor.copy_(integers)
        out = torch.view_as_real(tensor) if dtype.is_complex else tensor
        draw_from_scalars(out, out_dtype, distribution, parameters, take_stream(generator))
        return tensor

    return fill


_PLANNERS: dict[str, Callable[..., Plan]] = {
    "uniform_": _plan_uniform,
    "normal_": _plan_normal,
    "exponential_": _plan_exponential,
    "cauchy_": _plan_cauchy,
    "log_normal_": _plan_log_normal,
    "geometric_": _plan_geometric,
    "bernoulli_.float": _plan_bernoulli,
    "random_": _plan_integers,
    "random_.from": _plan_integers,
    "random_.to": lambda dtype, high: _plan_integers(dtype, 0, high),
}
KERNELS = {name: _create_kernel(name, create_plan) for name, create_plan in _PLANNERS.items()}
