"""Poisson variates, and negative binomial variates as Poisson variates with a gamma-distributed mean."""

from samebits.distributions.base import (
    FLOAT64_MIN_SUBNORMAL,
    INT64,
    POSITIVE,
    Distribution,
    JointConstraint,
    ParameterRange,
)
from samebits.distributions.gamma import sample_gamma
from samebits.distributions.operations import (
    SamplerContext,
    composite_sampler,
    materialize,
    sample_by_inversion,
    select_sampler,
    split_context,
)
from samebits.distributions.support import is_constant_if, is_in_scale_support, is_within
from samebits.distributions.transformed_rejection import (
    RejectionEnvelope,
    create_envelope,
    sample_transformed_rejection,
)
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.elementary import exp
from samebits.math.primitives import div, floor, fma, minimum, mul, sqrt, to_int

INVERSION_MEAN_LIMIT = 128.0
"""Means below this use inversion. Above it, array parameters would be less than twice as fast as NumPy's."""
MAX_MEAN = 9.223372006484771e18
"""Ten standard deviations below 2**63, as in NumPy."""


@jit_inline
def compute_pmf_at_zero(mean: float) -> float:
    return exp(-mean)


@jit_inline
def compute_pmf_ratio(mean: float, k: float) -> float:
    """Return pmf(k + 1) / pmf(k)."""
    return mul(mean, div(1.0, k + 1.0))


@jit_inline
def _sample_by_inversion(context: SamplerContext, mean: float) -> int:
    stored_mean = materialize(context, mean)
    return sample_by_inversion(context, map_elements(compute_pmf_at_zero, stored_mean), compute_pmf_ratio, stored_mean)


@jit_inline
def create_poisson_envelope(mean: float) -> RejectionEnvelope:
    return create_envelope(to_int(mean), mean - floor(mean), mean, (mean,))


@jit_inline
def _sample_by_rejection(context: SamplerContext, mean: float) -> int:
    return sample_transformed_rejection(context, map_elements(create_poisson_envelope, mean))


@jit_inline
def _uses_inversion(mean: float) -> bool:
    return mean < INVERSION_MEAN_LIMIT


@jit_inline
def sample_poisson(context: SamplerContext, lam: float) -> int:
    """Return a Poisson variate of mean `lam`, which is at most `MAX_MEAN`."""
    return select_sampler(context, map_elements(_uses_inversion, lam), _sample_by_inversion, _sample_by_rejection, lam)


@jit_inline
def _compute_failure_odds(p: float) -> float:
    return div(1.0 - p, p)


@jit_inline
def _clamp_mean(mean: float) -> float:
    return minimum(mean, MAX_MEAN)


@composite_sampler
def _sample_negative_binomial(context: SamplerContext, n: float, p: float) -> int:
    mean = sample_gamma(split_context(context, 1), n, map_elements(_compute_failure_odds, p))
    return sample_poisson(split_context(context, 2), map_elements(_clamp_mean, mean))


@jit_inline
def _fits_int64(n: float, p: float) -> bool:
    """A gamma variate exceeds n + sqrt(2 n t) + t with probability below exp(-t), and exp(-44.4) < 2**-64."""
    return mul(fma(9.43, sqrt(n), n + 44.4), _compute_failure_odds(p)) <= MAX_MEAN


POISSON = Distribution(
    sample_poisson,
    {"lam": ParameterRange(0.0, MAX_MEAN, "a mean in [0, 9.223372e18]")},
    output=INT64,
    support=is_in_scale_support,
    uses_inversion=True,
)
NEGATIVE_BINOMIAL = Distribution(
    _sample_negative_binomial,
    {"n": POSITIVE, "p": ParameterRange(FLOAT64_MIN_SUBNORMAL, 1.0, "a probability in (0, 1]")},
    JointConstraint(_fits_int64, "expected a smaller n or a larger p, so that values fit int64, got n={n}, p={p}"),
    INT64,
    support=lambda value, n, p: is_within(value, 0) & is_constant_if(p == 1, value, 0),
)
