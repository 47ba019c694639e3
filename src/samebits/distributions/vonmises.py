"""Von Mises variates, by rejection from a wrapped Cauchy distribution (Best and Fisher, 1979).

The paper uses the cosine of the angle, which rounds to 1 for every variate at a large kappa. This sampler uses the
tangent of half the angle, which is a Cauchy variate and is accurate for every kappa >= 0.
"""

import math

from samebits.distributions.base import NON_NEGATIVE, Distribution, ParameterRange
from samebits.distributions.operations import SamplerContext, read_block, sample_by_rejection
from samebits.distributions.support import is_within
from samebits.distributions.transforms import bits_to_cauchy
from samebits.engines.streams import Block
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.elementary import PI_LOW, atan, exp
from samebits.math.primitives import div, floor, fma, maximum, minimum, mul, sqrt
from samebits.math.rounding import round_to_float32_within
from samebits.math.words import bits_to_open_uniform

_TAU_LOW = 2 * PI_LOW


@jit_inline
def _compute_constants(kappa: float) -> tuple[float, float, float]:
    """Return kappa (r - 1) for the paper's r, the scale of the Cauchy variate, and sqrt(kappa)."""
    min_c = 0.5 + div(0.25, sqrt(fma(kappa, kappa, 0.25)) + kappa)
    return min_c, div(sqrt(mul(0.5, min_c)), sqrt(fma(0.5, min_c, kappa))), sqrt(kappa)


@jit_inline
def _attempt_best_fisher(constants: tuple[float, float, float], block: Block, exact_test: bool) -> tuple[float, bool]:
    """Return `(tangent, is_accepted)`. At least 65% are accepted.

    The acceptance probability is c exp(1 - c), where c = kappa (r - cos(angle)).
    """
    min_c, scale, sqrt_kappa = constants
    tangent = mul(scale, bits_to_cauchy(block[0]))
    c = fma(2.0, div(mul(mul(sqrt_kappa, tangent), mul(sqrt_kappa, tangent)), fma(tangent, tangent, 1.0)), min_c)
    return tangent, bits_to_open_uniform(block[1]) < mul(c, exp(1.0 - c))


@jit_inline
def _wrap_angle(angle: float) -> float:
    turns = floor(div(angle, math.tau) + 0.5) if abs(angle) > math.pi else 0.0
    return fma(turns, -_TAU_LOW, fma(turns, -math.tau, angle))


@jit_inline
def _tangent_to_angle(tangent: float, mu: float) -> float:
    return maximum(minimum(_wrap_angle(fma(2.0, atan(tangent), mu)), math.pi), -math.pi)


@jit_inline
def _sample_vonmises(context: SamplerContext, mu: float, kappa: float) -> float:
    tangent = sample_by_rejection(context, read_block, _attempt_best_fisher, map_elements(_compute_constants, kappa))
    return map_elements(_tangent_to_angle, tangent, map_elements(_wrap_angle, mu))


@jit_inline
def _sample_vonmises_32(context: SamplerContext, mu: float, kappa: float) -> float:
    return map_elements(round_to_float32_within, _sample_vonmises(context, mu, kappa), -math.pi, math.pi)


_PARAMETERS = {"mu": ParameterRange(-1e15, 1e15, "an angle in [-1e15, 1e15]"), "kappa": NON_NEGATIVE}
VONMISES = Distribution(
    _sample_vonmises,
    _PARAMETERS,
    float32=Distribution(_sample_vonmises_32, _PARAMETERS),
    support=lambda value, mu, kappa: is_within(value, -math.pi, math.pi),
)
