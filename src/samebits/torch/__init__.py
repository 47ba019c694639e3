"""PyTorch: an override of its random operators, fills that ignore sharding, and a sampler that resumes on any ranks."""

try:
    from samebits.torch.fill import bernoulli_, normal_, trunc_normal_, uniform_
    from samebits.torch.override.activation import disable, enable, override_random
    from samebits.torch.sampler import Sampler
except ModuleNotFoundError as error:
    raise ImportError("samebits.torch needs PyTorch: install samebits with its extra [torch]") from error

__all__ = ["Sampler", "bernoulli_", "disable", "enable", "normal_", "override_random", "trunc_normal_", "uniform_"]
