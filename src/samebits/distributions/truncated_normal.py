"""Normal variates conditioned on [lower, upper], by rejection.

If the interval extends at least half a scale to each side of loc, the proposal is the normal itself. Otherwise the
distance from the bound that is nearer to loc is proposed from an exponential (Robert, 1995), truncated at the other
bound.
"""

from typing import NamedTuple

from samebits.distributions.base import FLOAT64_MIN_SUBNORMAL, NUMBER, Distribution, JointConstraint, ParameterRange
from samebits.distributions.normal import apply_box_muller
from samebits.distributions.operations import SamplerContext, read_block, sample_by_rejection, select_sampler
from samebits.distributions.support import is_within
from samebits.engines.streams import Block
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.elementary import exp, expm1, log1p
from samebits.math.primitives import div, fma, maximum, minimum, mul, sqrt
from samebits.math.rounding import contains_float32, round_to_float32_within
from samebits.math.words import bits_to_open_uniform

type Parameters = tuple[float, float, float, float]
_MAX_MAGNITUDE = 1e300


class TailConstants(NamedTuple):
    """The exponential proposal. `width` and `peak` are distances from the near `bound`, in units of the scale."""

    bound: float
    scale: float
    """Negative if the near bound is the upper one, as is `span`."""
    span: float
    width: float
    peak: float
    """Where the envelope touches the density."""
    rate: float
    probability: float
    """That the untruncated exponential is below `width`."""


@jit_inline
def _standardize_bounds(lower: float, upper: float, loc: float, scale: float) -> tuple[float, float]:
    return div(lower - loc, scale), div(upper - loc, scale)


@jit_inline
def _compute_near_bound(lower: float, upper: float, loc: float, scale: float) -> float:
    """Return the distance from loc to the near bound in units of the scale, negative if loc is in the interval."""
    low, high = _standardize_bounds(lower, upper, loc, scale)
    return maximum(low, -high)


@jit_inline
def _contains_center(parameters: Parameters) -> bool:
    return _compute_near_bound(*parameters) <= -0.5


@jit_inline
def _attempt_normal(parameters: Parameters, block: Block, exact_test: bool) -> tuple[float, bool]:
    """Propose a normal, or else the independent second normal of its pair. At least 61% are accepted."""
    low, high = _standardize_bounds(*parameters)
    x, y = apply_box_muller(None, block)
    z = x if (low <= x) & (x <= high) else y
    return fma(parameters[3], z, parameters[2]), (low <= z) & (z <= high)


@jit_inline
def _compute_tail_constants(parameters: Parameters) -> TailConstants:
    lower, upper, loc, scale = parameters
    near_bound, width = _compute_near_bound(*parameters), div(upper - lower, scale)
    peak = minimum(mul(0.5, width), div(2.0, near_bound + sqrt(fma(near_bound, near_bound, 4.0))))
    rate = near_bound + peak
    probability = -expm1(-mul(rate, width))
    if lower - loc >= loc - upper:
        return TailConstants(lower, scale, upper - lower, width, peak, rate, probability)
    return TailConstants(upper, -scale, lower - upper, width, peak, rate, probability)


@jit_inline
def _attempt_exponential(tail: TailConstants, block: Block, exact_test: bool) -> tuple[float, bool]:
    u, is_uniform = bits_to_open_uniform(block[0]), abs(tail.probability) < 1e-17
    distance = mul(u, tail.width) if is_uniform else div(-log1p(-mul(u, tail.probability)), tail.rate)
    value = fma(u, tail.span, tail.bound) if is_uniform else fma(distance, tail.scale, tail.bound)
    peak_distance = distance - tail.peak
    return value, bits_to_open_uniform(block[1]) < exp(mul(mul(-0.5, peak_distance), peak_distance))


@jit_inline
def _sample_from_normal(context: SamplerContext, parameters: Parameters) -> float:
    return sample_by_rejection(context, read_block, _attempt_normal, parameters)


@jit_inline
def _sample_from_exponential(context: SamplerContext, parameters: Parameters) -> float:
    return sample_by_rejection(
        context, read_block, _attempt_exponential, map_elements(_compute_tail_constants, parameters)
    )


@jit_inline
def _clamp(value: float, lower: float, upper: float) -> float:
    return maximum(minimum(value, upper), lower)


@jit_inline
def _sample_truncated_normal(context: SamplerContext, lower: float, upper: float, loc: float, scale: float) -> float:
    parameters = (lower, upper, loc, scale)
    is_central = map_elements(_contains_center, parameters)
    value = select_sampler(context, is_central, _sample_from_normal, _sample_from_exponential, parameters)
    return map_elements(_clamp, value, lower, upper)


@jit_inline
def _sample_truncated_normal_32(context: SamplerContext, lower: float, upper: float, loc: float, scale: float) -> float:
    return map_elements(
        round_to_float32_within, _sample_truncated_normal(context, lower, upper, loc, scale), lower, upper
    )


@jit_inline
def _is_interval_valid(lower: float, upper: float, loc: float, scale: float) -> bool:
    return (lower <= upper) & (_compute_near_bound(lower, upper, loc, scale) <= _MAX_MAGNITUDE)


@jit_inline
def _is_interval_valid_32(lower: float, upper: float, loc: float, scale: float) -> bool:
    return _is_interval_valid(lower, upper, loc, scale) & contains_float32(lower, upper)


_PARAMETERS = {
    "lower": NUMBER,
    "upper": NUMBER,
    "loc": ParameterRange(-_MAX_MAGNITUDE, _MAX_MAGNITUDE, "a number in [-1e300, 1e300]"),
    "scale": ParameterRange(FLOAT64_MIN_SUBNORMAL, _MAX_MAGNITUDE, "a number in (0, 1e300]"),
}
_MESSAGE = (
    "expected a {} in [lower, upper] within 1e300 * scale of loc, "
    "got lower={{lower}}, upper={{upper}}, loc={{loc}}, scale={{scale}}"
)
TRUNCATED_NORMAL = Distribution(
    _sample_truncated_normal,
    _PARAMETERS,
    JointConstraint(_is_interval_valid, _MESSAGE.format("number")),
    float32=Distribution(
        _sample_truncated_normal_32, _PARAMETERS, JointConstraint(_is_interval_valid_32, _MESSAGE.format("float32"))
    ),
    support=lambda value, lower, upper, loc, scale: is_within(value, lower, upper),
)
