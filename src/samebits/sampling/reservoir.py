"""Li's (1994) algorithm L. Each element has a uniform key, and the reservoir holds the k smallest."""

from samebits.distributions.exponential import sample_standard_exponential
from samebits.distributions.integers import sample_bounded_uint64
from samebits.distributions.operations import StreamLocation, split_context
from samebits.jit.casts import f64, u64
from samebits.jit.decorators import jit_inline
from samebits.math.elementary import log1mexp
from samebits.math.primitives import div, to_int


@jit_inline
def sample_replacement(location: StreamLocation, k: int, log_threshold: float) -> tuple[int, int, float]:
    """Return `(skip, slot, log_threshold)` for the next replacement in a full reservoir of `k` elements.

    After `skip` elements, the next one replaces `slot`. `log_threshold` is the logarithm of the largest key in the
    reservoir, and starts at 0.
    """
    log_threshold -= div(sample_standard_exponential(split_context(location, 1)), f64(k))
    skip = to_int(div(sample_standard_exponential(split_context(location, 2)), abs(log1mexp(log_threshold))))
    return skip, sample_bounded_uint64(split_context(location, 3), u64(k - 1)), log_threshold
