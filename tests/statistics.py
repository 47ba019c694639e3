"""Wrappers of `samebits.testing` that all use one false-alarm rate."""

import collections

import numpy as np

from samebits import testing

FALSE_ALARM = 1e-10
"""For each assertion. The suite makes fewer than 5,000, so a correct library fails with probability below 5e-7."""


def assert_frequencies(counts, probs=None):
    testing.assert_frequencies(counts, probs, false_alarm=FALSE_ALARM)


def assert_outcomes(samples, weights):
    """Assert that each of `samples` is a key of `weights`, with a frequency proportional to its weight."""
    total = sum(weights.values())
    counts = collections.Counter(zip(*np.transpose(samples).tolist(), strict=True))
    assert_frequencies(counts, {outcome: weight / total for outcome, weight in weights.items()})


def assert_proportion(flags, probability):
    assert_frequencies(
        [np.count_nonzero(flags), np.size(flags) - np.count_nonzero(flags)], [probability, 1 - probability]
    )


def assert_distribution(values, reference):
    """Assert that `values` follow `reference`. One without a `ppf` is slow mpmath code, and gets fewer bins."""
    testing.assert_distribution(
        values, reference, false_alarm=FALSE_ALARM, cells=1024 if hasattr(reference, "ppf") else 32
    )


def assert_independent(u, v, bins=8):
    """Assert that the uniforms `u` and `v` are independent, in their leading bits and in the bits below those."""
    for first, second in [(u, v), (u * 256 % 1, v), (u, v * 256 % 1)]:
        row, column = (np.minimum((values * bins).astype(int), bins - 1) for values in (first, second))
        assert_frequencies(np.bincount(row * bins + column, minlength=bins * bins))
