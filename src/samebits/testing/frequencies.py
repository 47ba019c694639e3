"""`assert_frequencies`: a goodness-of-fit test of category counts against their probabilities."""

import numbers
from collections.abc import Callable, Hashable, Mapping, Set
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from samebits.testing.goodness_of_fit import Bins, assert_bin_counts, create_sample_size_error
from samebits.testing.inputs import (
    MAX_SAMPLE_SIZE,
    RealArray,
    align_with_probs,
    validate_probabilities,
    validate_probability,
)
from samebits.validation.arrays import as_real_array, validate_counts
from samebits.validation.scalars import format_value, validate_integer

type CategoryTable = ArrayLike | Mapping[Any, SupportsFloat]
"""A number for each category: an array, a mapping or a pandas Series."""


def _split_labels(table: Any, name: str) -> tuple[list[Hashable] | None, ArrayLike]:
    """Return `(labels, values)`. `labels` is None for an array, and for a Series with the default index."""
    if isinstance(table, Mapping):
        return list(table), list(table.values())
    if hasattr(table, "to_frame") and hasattr(table, "index"):
        labels = list(table.index)
        if not table.index.is_unique:
            raise ValueError(f"expected each category once, got {name}.index={format_value(labels)}")
        is_default = type(table.index).__name__ == "RangeIndex" and labels == list(range(len(table)))
        return None if is_default else labels, table.to_numpy()
    return None, table


def _create_default_labels(values: RealArray, name: str, other_labels: list[Hashable]) -> list[Hashable]:
    """Return 0, 1, 2 and so on for the unlabelled argument `name`, if `other_labels` are numbers too."""
    if values.ndim != 1 or not all(isinstance(label, numbers.Real | np.bool_) for label in other_labels):
        raise TypeError(
            f"expected a mapping for the categories {format_value(other_labels)}, "
            f"got {name}={format_value(values.tolist())}"
        )
    return list(range(values.size))


def _align_categories(
    counts: CategoryTable, probs: CategoryTable | Set[Hashable] | None
) -> tuple[RealArray, ArrayLike, Callable[[int], str]]:
    """Return the counts and probabilities in the same order, and a function that labels a flat index."""
    if isinstance(probs, Set):
        probs = {category: 1 / len(probs) for category in probs}
    if getattr(counts, "ndim", 0) == 2:
        counts = align_with_probs(counts, probs, "counts")
    count_labels, raw_counts = _split_labels(counts, "counts")
    prob_labels, raw_probs = _split_labels(probs, "probs")
    observed = np.asarray(validate_counts(raw_counts, "counts"))
    if not observed.ndim:
        raise TypeError(f"expected an array or a mapping, got counts={observed}")
    if probs is None and count_labels is not None:
        raise ValueError(
            "expected probs to list every category, since labelled counts omit those that never appeared, "
            "got probs=None; pass a mapping of probabilities, or a set of equally likely categories"
        )
    if probs is None and observed.size == 1:
        raise ValueError(f"expected at least 2 bins, since one bin can never fail, got counts={observed.tolist()}")
    if probs is None:
        raw_probs = np.ones(observed.shape) / max(observed.size, 1)
    if count_labels is None and prob_labels is None:
        return observed, raw_probs, lambda index: f"bin {', '.join(map(str, np.unravel_index(index, observed.shape)))}"

    expected = as_real_array(raw_probs, "probs")
    if count_labels is None:
        count_labels = _create_default_labels(observed, "counts", prob_labels or [])
    if prob_labels is None:
        prob_labels = _create_default_labels(expected, "probs", count_labels)
    if observed.ndim != 1 or expected.ndim != 1:
        raise ValueError(
            f"expected one number for each category, got counts.shape={observed.shape}, probs.shape={expected.shape}"
        )
    count_by_label, known_labels = dict(zip(count_labels, observed.tolist(), strict=True)), set(prob_labels)
    labels = prob_labels + [label for label in count_labels if label not in known_labels]
    return (
        np.array([count_by_label.get(label, 0) for label in labels]),
        np.pad(expected, (0, len(labels) - len(prob_labels))),
        lambda index: f"category {format_value(labels[index])}{'' if index < len(prob_labels) else ', not in probs,'}",
    )


def assert_frequencies(
    counts: CategoryTable, probs: CategoryTable | Set[Hashable] | None = None, *, false_alarm: float = 1e-9
) -> None:
    """Assert that `counts` come from independent draws with the probabilities `probs`, which are equal by default.

    `counts` is an array, or a mapping such as a `Counter`. For a mapping, `probs` must list every category: as a
    mapping, as a set of equally likely ones, or as a sequence for the categories 0, 1, 2 and so on. A correct sampler
    fails with a probability of at most `false_alarm`. Raise ValueError if the sample is too small for any counts to
    fail.
    """
    __tracebackhide__ = True
    false_alarm = validate_probability(false_alarm, "false_alarm")
    observed, expected, format_label = _align_categories(counts, probs)
    n = validate_integer(observed.sum(dtype=np.float64), "sum(counts)", MAX_SAMPLE_SIZE)
    if not n:
        raise create_sample_size_error(n)
    _, lower, upper = validate_probabilities(expected, "probs")
    if observed.shape != lower.shape:
        raise ValueError(
            f"expected equal shapes, got counts.shape={observed.shape}, probs.shape={lower.shape}; "
            "without minlength, np.bincount omits trailing categories that never appeared"
        )
    bins = Bins(observed.astype(np.int64).ravel(), lower.ravel(), upper.ravel(), format_label)
    assert_bin_counts(bins, (), false_alarm, f"The counts do not fit, at false_alarm={false_alarm:g}")
