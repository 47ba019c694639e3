import hashlib

import numpy as np
import pytest

from samebits.backends.cpu.kernels.hashed_children import MIN_COMPILED_COUNT, HashedLabels, apply_hashed_labels
from samebits.engines.seeding import ENGINES, STREAM_BYTES


def assert_streams_equal_hashlib(engine, lengths, max_threads=1):
    """Hash random payloads of `lengths` bytes, each under a random parent."""
    numpy_rng, size, word_count = np.random.default_rng(1), STREAM_BYTES[engine], len(engine._fields)
    parents = [numpy_rng.bytes(size) for _ in lengths]
    data, stops = numpy_rng.bytes(int(lengths.sum())), lengths.cumsum()
    padded = b"".join(parent.ljust(8 * word_count, b"\0") for parent in parents)
    streams = np.frombuffer(padded, np.uint64).reshape(-1, word_count).T.copy()
    labels = HashedLabels(b"b", np.frombuffer(data, np.uint8), stops - lengths, stops)
    apply_hashed_labels(engine, streams, labels, max_threads)
    for words, parent, length, stop in zip(streams.T, parents, lengths.tolist(), stops.tolist(), strict=True):
        message = parent + b"b" + length.to_bytes(8, "little") + data[stop - length : stop]
        expected = hashlib.blake2b(message, digest_size=size, person=b"samebits child").digest()
        assert words.tobytes() == expected.ljust(8 * word_count, b"\0"), length


@pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)
@pytest.mark.parametrize("count", [0, 1, MIN_COMPILED_COUNT - 1, MIN_COMPILED_COUNT, MIN_COMPILED_COUNT + 21])
def test_payloads_of_every_length_in_any_order_equal_hashlib(engine, count):
    assert_streams_equal_hashlib(engine, np.arange(count))
    assert_streams_equal_hashlib(engine, np.random.default_rng(count).permutation(count))


def test_empty_payloads_around_a_long_one_equal_hashlib():
    lengths = np.zeros(MIN_COMPILED_COUNT, np.int64)
    assert_streams_equal_hashlib(ENGINES["philox"], lengths)
    lengths[6] = 2**24 + 5
    assert_streams_equal_hashlib(ENGINES["philox"], lengths)


def test_hashes_on_many_threads_equal_hashlib(monkeypatch):
    monkeypatch.setattr("samebits.backends.cpu.runtime.threads.get_available_cpu_count", lambda: 3)
    assert_streams_equal_hashlib(ENGINES["philox"], np.arange(20_001) % 150, max_threads=None)


def test_few_labels_need_no_kernel(monkeypatch, rng):
    monkeypatch.delattr("samebits.backends.cpu.kernels.hashed_children._hash_labels")
    texts = [str(i) for i in range(MIN_COMPILED_COUNT - 1)]
    assert len(rng.keyed(texts)) == len(rng.keyed(np.array(texts)).child("a")) == len(texts)
