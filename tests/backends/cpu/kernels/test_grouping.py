import numpy as np
import pytest

from samebits.backends.cpu.kernels import grouping
from samebits.backends.cpu.kernels.hashed_children import HashedLabels


def assert_encodes(labels, values):
    first_indices = {}
    for index, value in enumerate(values):
        first_indices.setdefault(value, index)
    encoding = grouping.encode_labels(labels)
    assert encoding.first_indices.tolist() == list(first_indices.values())
    assert encoding.first_indices[encoding.codes].tolist() == [first_indices[value] for value in values]


def join_payloads(payloads):
    offsets = np.cumsum([0, *map(len, payloads)])
    return HashedLabels(b"b", np.frombuffer(b"".join(payloads), np.uint8), offsets[:-1], offsets[1:])


@pytest.mark.parametrize("distinct_count", [1, 512, 513, 20_000])
@pytest.mark.parametrize("shift", [0, 48])
def test_integers_are_numbered_by_first_appearance(distinct_count, shift):
    labels = np.random.default_rng(1).permutation(np.arange(2 * distinct_count) % distinct_count - 5) << shift
    assert_encodes(labels, labels.tolist())


def test_payloads_that_differ_in_one_byte_or_in_length_are_distinct():
    payloads = [bytes(length) for length in range(40)]
    payloads += [bytes(index) + b"\1" + bytes(length - index) for length in range(40) for index in range(length + 1)]
    assert_encodes(join_payloads(payloads + payloads[::-1]), payloads + payloads[::-1])


@pytest.mark.parametrize("payloads", [[b"12345678a", b"12345678b"], [b"a", b"a\0"], [b"", b"a"]])
def test_payloads_with_equal_hashes_are_distinct(payloads, monkeypatch):
    kernel = grouping._hash_payloads()

    def hash_with_collisions(digests, *arguments):
        kernel(digests, *arguments)
        digests *= arguments[-1] > 0  # The first seed gives only zeros.

    monkeypatch.setattr(grouping, "_hash_payloads", lambda: hash_with_collisions)
    assert_encodes(join_payloads(payloads * 2), payloads * 2)
