"""Count bounds and sample sizes, for designing a test."""

import numpy as np
from numpy.typing import ArrayLike

from samebits.testing.binomial import compute_max_violation_probability, find_accepted_range
from samebits.testing.goodness_of_fit import compute_tail_level
from samebits.testing.inputs import (
    MAX_SAMPLE_SIZE,
    IntArray,
    align_with_probs,
    validate_probabilities,
    validate_probability,
)
from samebits.validation.scalars import IntegerLike, validate_integer

_CANDIDATE_BIN_COUNT = 16


def count_bounds(n: IntegerLike, probs: ArrayLike, false_alarm: float = 1e-9) -> tuple[IntArray, IntArray]:
    """Return inclusive bounds `(low, high)` on each bin's count, for `n` draws with the probabilities `probs`.

    A correct sampler violates any of them with a probability of at most `false_alarm`.
    """
    sample_size = validate_integer(n, "n", MAX_SAMPLE_SIZE)
    _, lower, upper = validate_probabilities(probs, "probs")
    level = validate_probability(false_alarm, "false_alarm") / (2 * lower.size)
    low, high = find_accepted_range(sample_size, lower.ravel(), upper.ravel(), level)
    return low.reshape(lower.shape), high.reshape(lower.shape)


def draws_needed(probs: ArrayLike, biased: ArrayLike, *, false_alarm: float = 1e-9, power: float = 0.99) -> int:
    """Return a sample size at which `assert_frequencies(counts, probs)` detects draws from `biased`.

    At the given `false_alarm`, the assertion then fails with a probability of at least `power`. Only the most
    informative bin is considered, so a bias over many bins is detected with fewer draws.
    """
    expected = validate_probabilities(probs, "probs")
    actual = validate_probabilities(align_with_probs(biased, probs, "biased"), "biased").nominal
    if actual.shape != expected.nominal.shape:
        raise ValueError(f"expected the shape of probs, {expected.nominal.shape}, got biased.shape={actual.shape}")
    level = compute_tail_level(validate_probability(false_alarm, "false_alarm"), actual.size)
    power = validate_probability(power, "power")
    # The arcsine transform makes the variance of a count independent of its probability.
    effect_sizes = abs(np.arcsin(np.sqrt(actual)) - np.arcsin(np.sqrt(expected.nominal)))
    candidates = np.argsort(effect_sizes, axis=None)[-_CANDIDATE_BIN_COUNT:]
    lower, upper, actual = (array.ravel()[candidates] for array in (expected.lower, expected.upper, actual))
    min_probability = expected.upper[expected.upper > 0].min()

    def is_sufficient(n: int) -> bool:
        if min_probability < 1 and min_probability**n > level:  # `assert_frequencies` would raise ValueError
            return False
        return compute_max_violation_probability(*find_accepted_range(n, lower, upper, level), n, actual) >= power

    insufficient, sufficient = 0, 1
    while not is_sufficient(sufficient):
        if sufficient == MAX_SAMPLE_SIZE:
            raise ValueError(
                f"expected a bias that {MAX_SAMPLE_SIZE:.0e} draws can detect, "
                f"got max(abs(biased - probs))={abs(actual - expected.nominal.ravel()[candidates]).max():.3g}"
            )
        insufficient, sufficient = sufficient, min(16 * sufficient, MAX_SAMPLE_SIZE)
    while sufficient - insufficient > 1:
        middle = (insufficient + sufficient) // 2
        insufficient, sufficient = (insufficient, middle) if is_sufficient(middle) else (middle, sufficient)
    return sufficient
