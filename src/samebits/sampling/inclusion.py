"""Systematic sampling in a random order (Hartley and Rao, 1962), in integers.

Each element has an interval, and the intervals are laid end to end in shuffled order. They have a total length of k
steps, and none is longer than one step. So k points, a step apart from a uniform start, lie in k distinct intervals,
and an element is included with probability `length / step`.
"""

import math

from samebits.distributions.operations import StreamLocation
from samebits.engines.streams import Stream
from samebits.jit.casts import i64, u64
from samebits.jit.decorators import jit_function, jit_inline
from samebits.jit.memory import Pointer
from samebits.math.primitives import div, mul, to_int
from samebits.sampling.definitions import sample_candidate_index


@jit_inline
def fill_lengths(lengths: Pointer[int], weights: Pointer[float], n: int, k: int) -> int:
    """Store lengths with `lengths[i] / step = min(1, c * weights[i])` and a sum of `k` steps, and return the step.

    At least `k` of the `n` weights must be positive. Each round scales the weights that are not yet certain to integers
    with a sum near 2**61, so an element that is certain takes no precision from the others.
    """
    min_certain, remaining_k, step = math.inf, k, 1
    while remaining_k:
        largest, ratio_sum, step = 0.0, 0.0, 0
        for i in range(n):
            largest = weights[i] if largest < weights[i] < min_certain else largest
        for i in range(n):
            ratio_sum += div(weights[i], largest) if weights[i] < min_certain else 0.0
        scale = div(2.0**61, ratio_sum)
        for i in range(n):
            lengths[i] = to_int(mul(div(weights[i], largest), scale)) if weights[i] < min_certain else 0
            step += lengths[i]
        threshold = (step + remaining_k - 1) // remaining_k
        if to_int(scale) < threshold:  # This is the length of the largest weight.
            break
        for i in range(n):
            if lengths[i] >= threshold:
                min_certain, remaining_k = min(min_certain, weights[i]), remaining_k - 1
    for i in range(n):
        lengths[i] = lengths[i] * remaining_k if weights[i] < min_certain else step
    return step


@jit_function
def _sample_below(substream: Stream, position: int, bound: int) -> int:
    return i64(sample_candidate_index(StreamLocation(substream, u64(position), u64(0)), u64(bound - 1)))


@jit_inline
def select_systematically(
    out: Pointer[int], order: Pointer[int], lengths: Pointer[int], step: int, k: int, substream: Stream, shuffle: bool
) -> None:
    """Store the `k` elements whose intervals hold a point. `order` is the permutation of `substream`."""
    phase, index = _sample_below(substream, 0, step), 0
    for selected_count in range(k):
        while phase < step:
            phase, index = phase + lengths[order[index]], index + 1
        slot = _sample_below(substream, selected_count + 1, selected_count + 1) if shuffle else selected_count
        out[selected_count] = out[slot]
        out[slot], phase = order[index - 1], phase - step
