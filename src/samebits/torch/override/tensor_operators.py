"""The elementwise distributions whose parameters are tensors, and the Dirichlet distribution."""

import numpy as np
import torch

from samebits.distributions.base import Distribution
from samebits.distributions.binomial import BINOMIAL
from samebits.distributions.gamma import LOG_GAMMA, STANDARD_GAMMA
from samebits.distributions.poisson import POISSON
from samebits.distributions.torch_operators import MASK
from samebits.math.elementary import exp
from samebits.torch.dtypes import FLOAT_DTYPES, check_float_dtype, get_bits_of_one
from samebits.torch.override.draws import draw, get_bits_dtype, get_tensor_backend, view_tensor
from samebits.torch.override.originals import Kernel
from samebits.torch.override.scalar_operators import KERNELS as SCALAR_KERNELS
from samebits.torch.override.streams import take_stream

type OptionalGenerator = torch.Generator | None

_INT64 = np.dtype(np.int64)
_MIN_CONCENTRATION = 1e-300
"""The logarithm of a gamma variate is finite from this shape."""
_fill_normal, _fill_uniform = SCALAR_KERNELS["normal_"], SCALAR_KERNELS["uniform_"]


def _as_parameter(tensor: torch.Tensor, name: str) -> torch.Tensor:
    """Return the floating-point `tensor` in a dtype that kernels read."""
    check_float_dtype(tensor.dtype, name)
    return tensor if tensor.dtype in FLOAT_DTYPES else tensor.float()


def _draw_new(
    dtype: torch.dtype, distribution: Distribution, parameters: tuple[torch.Tensor, ...], generator: OptionalGenerator
) -> torch.Tensor:
    """Return a new tensor of float64, float32 or int64, in the shape that all `parameters` have."""
    out = torch.empty_like(parameters[0], dtype=dtype, memory_format=torch.contiguous_format)
    draw(out, FLOAT_DTYPES.get(dtype, _INT64), distribution, parameters, take_stream(generator))
    return out


def _fill_bernoulli(tensor: torch.Tensor, p: torch.Tensor, *, generator: OptionalGenerator = None) -> torch.Tensor:
    if tensor.is_complex():
        raise TypeError(f"expected a real dtype, got tensor.dtype={tensor.dtype}")
    p = _as_parameter(p, "p")
    if (p.shape, p.device) != (tensor.shape, tensor.device):
        p = p.to(tensor.device).expand(tensor.shape)
    parameters = p, get_bits_of_one(tensor.dtype)
    draw(tensor, get_bits_dtype(tensor.dtype), MASK, parameters, take_stream(generator))
    return tensor


def _draw_bernoulli(p: torch.Tensor, *, generator: OptionalGenerator = None, out: torch.Tensor) -> torch.Tensor:
    return _fill_bernoulli(out.resize_(p.shape), p, generator=generator)


def _draw_normal(
    mean: torch.Tensor | float,
    std: torch.Tensor | float = 1.0,
    *,
    generator: OptionalGenerator = None,
    out: torch.Tensor | None = None,
) -> torch.Tensor:
    """The product and the sum are separate operations, which round equally on every device."""
    if isinstance(std, torch.Tensor) and (std.is_complex() or (std.numel() and not std.min().item() >= 0)):
        raise ValueError(f"expected real elements >= 0, got std={std}")
    tensors = [value for value in (mean, std) if isinstance(value, torch.Tensor)]
    shape = (
        tensors[0].shape
        if tensors[0].shape == tensors[-1].shape
        else torch._C._infer_size(tensors[0].shape, tensors[1].shape)
    )
    values = (tensors[0] if out is None else out).new_empty(shape)
    if isinstance(std, torch.Tensor):
        _fill_normal(values, generator=generator)
        values.mul_(std)
    else:
        _fill_normal(values, 0.0, std, generator=generator)
    values.add_(mean if isinstance(mean, torch.Tensor) else values.new_full((), mean))
    return values if out is None else out.resize_(shape).copy_(values)


def _draw_poisson(rate: torch.Tensor, generator: OptionalGenerator = None) -> torch.Tensor:
    return _draw_new(torch.int64, POISSON, (_as_parameter(rate, "input"),), generator).to(rate.dtype)


def _draw_binomial(count: torch.Tensor, prob: torch.Tensor, generator: OptionalGenerator = None) -> torch.Tensor:
    check_float_dtype(count.dtype, "count")
    if (prob.dtype, prob.device) != (count.dtype, count.device):
        expected = f"{count.dtype} on {count.device}, as count"
        raise TypeError(f"expected {expected}, got prob.dtype={prob.dtype}, prob.device={prob.device}")
    trials = count.long()
    if not torch.equal(trials.to(count.dtype), count):
        raise ValueError(f"expected integers below 2**63, got count={count}")
    shape = torch._C._infer_size(count.shape, prob.shape)
    parameters = trials.expand(shape), _as_parameter(prob, "prob").expand(shape)
    return _draw_new(torch.int64, BINOMIAL, parameters, generator).to(count.dtype)


def _draw_gamma(shape: torch.Tensor, generator: OptionalGenerator = None) -> torch.Tensor:
    """As in PyTorch, no value is below the smallest normal number."""
    parameter = _as_parameter(shape, "input")
    values = _draw_new(parameter.dtype, STANDARD_GAMMA, (parameter,), generator)
    return values.to(shape.dtype).clamp_min_(torch.finfo(shape.dtype).smallest_normal)


def _draw_dirichlet(concentration: torch.Tensor, generator: OptionalGenerator = None) -> torch.Tensor:
    """Normalize gammas along the last axis. As in PyTorch, values are normal numbers below 1."""
    check_float_dtype(concentration.dtype, "input")
    shapes = (concentration if concentration.ndim else concentration[None]).double()
    if shapes.numel() and shapes.min().item() < _MIN_CONCENTRATION:
        shapes = torch.where(shapes < 0, shapes, shapes.clamp_min(_MIN_CONCENTRATION))
    values = _draw_new(torch.float64, LOG_GAMMA, (shapes,), generator)
    if values.numel():
        values.sub_(values.amax(-1, keepdim=True))
        backend = get_tensor_backend(values)
        with backend.activate(values):
            out = view_tensor(values, backend)
            gammas = backend.map_floats(exp, out.ravel()).reshape(out.shape)
            table = backend.compute_suffix_sums(gammas, np.float64)[0]
            gammas /= table[..., 0, :1] + table[..., 1, :1]
            out[...] = gammas
    limits = torch.finfo(concentration.dtype)
    # Whether a direct conversion to 16 bits rounds once or twice depends on the platform.
    rounded = values if concentration.dtype is torch.float64 else values.float().to(concentration.dtype)
    return rounded.clamp_(limits.smallest_normal, 1 - limits.eps / 2).view(concentration.shape)


def _apply_rrelu(
    tensor: torch.Tensor,
    noise: torch.Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: OptionalGenerator = None,
    *,
    out: torch.Tensor | None = None,
) -> torch.Tensor:
    """Every element takes a position, so a slope does not depend on the signs of other elements."""
    if noise.shape != tensor.shape:
        raise ValueError(f"expected the input's shape {tuple(tensor.shape)}, got noise.shape={tuple(noise.shape)}")
    if not training:
        return torch._C._nn.leaky_relu(tensor, (lower + upper) / 2, out=out)
    check_float_dtype(tensor.dtype, "input")
    _fill_uniform(noise, float(lower), float(upper), generator=generator)
    return torch.mul(tensor, noise.masked_fill_(tensor > 0, 1), out=out)


def _apply_rrelu_in_place(tensor: torch.Tensor, noise: torch.Tensor, *arguments: float) -> torch.Tensor:
    return _apply_rrelu(tensor, noise, *arguments, out=tensor)  # type: ignore[arg-type]


KERNELS: dict[str, Kernel] = {
    "bernoulli_.Tensor": _fill_bernoulli,
    "bernoulli.out": _draw_bernoulli,
    **{
        f"normal.{overload}{suffix}": _draw_normal
        for overload in ("Tensor_float", "float_Tensor", "Tensor_Tensor")
        for suffix in ("", "_out")
    },
    "poisson": _draw_poisson,
    "binomial": _draw_binomial,
    "_standard_gamma": _draw_gamma,
    "_sample_dirichlet": _draw_dirichlet,
    "rrelu_with_noise": _apply_rrelu,
    "rrelu_with_noise.out": _apply_rrelu,
    "rrelu_with_noise_": _apply_rrelu_in_place,
}
