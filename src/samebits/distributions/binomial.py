"""Binomial and Bernoulli variates. The binomial sampler counts the rarer of the two outcomes."""

import numpy as np

from samebits.distributions.base import ANY_INTEGER, COUNT, INT64, PROBABILITY, Distribution
from samebits.distributions.operations import (
    SamplerContext,
    materialize,
    read_word,
    sample_by_inversion,
    select_sampler,
)
from samebits.distributions.poisson import INVERSION_MEAN_LIMIT
from samebits.distributions.support import is_within
from samebits.distributions.transformed_rejection import (
    RejectionEnvelope,
    create_envelope,
    sample_transformed_rejection,
)
from samebits.jit.casts import f64
from samebits.jit.decorators import jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.elementary import exp, log1p
from samebits.math.primitives import div, floor, fma, minimum, mul, to_int
from samebits.math.words import bits_to_uniform

type Trials = tuple[int, float]
"""`(n, p)` with p <= 1/2."""


@jit_inline
def compute_pmf_at_zero(trials: Trials) -> float:
    """Return (1 - p)**n."""
    return exp(mul(f64(trials[0]), log1p(-trials[1])))


@jit_inline
def _get_trial_count(trials: Trials) -> float:
    return f64(trials[0])


@jit_inline
def _compute_odds(trials: Trials) -> float:
    return div(trials[1], 1.0 - trials[1])


@jit_inline
def _compute_pmf_ratio(constants: tuple[float, float], k: float) -> float:
    """Return pmf(k + 1) / pmf(k)."""
    n, odds = constants
    return mul(mul(n - k, odds), div(1.0, k + 1.0))


@jit_inline
def _sample_by_inversion(context: SamplerContext, trials: Trials) -> int:
    n = materialize(context, map_elements(_get_trial_count, trials))
    odds = materialize(context, map_elements(_compute_odds, trials))
    return sample_by_inversion(context, map_elements(compute_pmf_at_zero, trials), _compute_pmf_ratio, (n, odds))


@jit_inline
def create_binomial_envelope(trials: Trials) -> RejectionEnvelope:
    """Return the envelope for `trials`. The mean has twice the precision of a float64, since n may have 63 bits."""
    n, p = trials
    n_high, n_low = f64(n & ~2047), f64(n & 2047)
    product, mean = mul(n_high, p), mul(f64(n), p)
    excess = product - floor(product) + fma(n_low, p, fma(n_high, p, -product))
    return create_envelope(to_int(product), excess, mul(mean, 1.0 - p), (mean, mul(f64(n), 1.0 - p)))


@jit_inline
def _sample_by_rejection(context: SamplerContext, trials: Trials) -> int:
    return sample_transformed_rejection(context, map_elements(create_binomial_envelope, trials))


@jit_inline
def _uses_inversion(trials: Trials) -> bool:
    return mul(f64(trials[0]), trials[1]) < INVERSION_MEAN_LIMIT


@jit_inline
def _count_successes(rarer_count: int, n: int, is_complement: bool) -> int:
    return n - rarer_count if is_complement else rarer_count


@jit_inline
def sample_binomial(context: SamplerContext, n: int, rarer_probability: float, is_complement: bool) -> int:
    """Return the successes in `n` trials. `rarer_probability` is that of a failure if `is_complement`."""
    trials = (n, rarer_probability)
    uses_inversion = map_elements(_uses_inversion, trials)
    rarer_count = select_sampler(context, uses_inversion, _sample_by_inversion, _sample_by_rejection, trials)
    return map_elements(_count_successes, rarer_count, n, is_complement)


@jit_inline
def _get_rarer_probability(p: float) -> float:
    return minimum(p, 1.0 - p)


@jit_inline
def _is_above_half(p: float) -> bool:
    return p > 0.5


@jit_inline
def _sample_binomial_from_p(context: SamplerContext, n: int, p: float) -> int:
    return sample_binomial(context, n, map_elements(_get_rarer_probability, p), map_elements(_is_above_half, p))


@jit_inline
def _is_success(word: int, p: float) -> bool:
    return bits_to_uniform(word) < p


@jit_inline
def _sample_bernoulli(context: SamplerContext, p: float) -> bool:
    return map_elements(_is_success, read_word(context), p)


BINOMIAL = Distribution(
    _sample_binomial_from_p,
    {"n": COUNT, "p": PROBABILITY},
    output=INT64,
    support=lambda value, n, p: is_within(value, np.where(p == 1, n, 0), np.where(p > 0, n, 0)),
    uses_inversion=True,
)
BERNOULLI = Distribution(
    _sample_bernoulli, {"p": PROBABILITY}, output=ANY_INTEGER, support=lambda value, p: is_within(value, p == 1, p > 0)
)
