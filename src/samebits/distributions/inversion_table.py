"""The CDF table through which a backend inverts a discrete distribution whose parameters are scalars."""

from collections.abc import Callable

from samebits.distributions.operations import MAX_INVERSION_STEPS
from samebits.jit.casts import f64
from samebits.jit.decorators import jit_inline
from samebits.jit.memory import Pointer
from samebits.math.primitives import floor, minimum, mul, to_int


@jit_inline
def tabulate_cdf[C](thresholds: Pointer[int], first: float, ratio: Callable[[C, float], float], constants: C) -> int:
    """Store the partial sums of `search_cdf_linear`, each as the smallest 53-bit uniform that reaches it.

    `first` is the probability of 0, and `ratio(constants, k)` that of k + 1 divided by that of k. Return the number of
    `thresholds` stored, which is at most `MAX_INVERSION_STEPS`. The last one is 2**53.
    """
    pmf, cdf = first, first
    for k in range(MAX_INVERSION_STEPS):
        thresholds[k] = to_int(-floor(mul(minimum(cdf, 1.0), -(2.0**53))))
        pmf = mul(pmf, ratio(constants, f64(k)))
        if not cdf + pmf > cdf:
            break
        cdf += pmf
    thresholds[k] = 1 << 53
    return k + 1
