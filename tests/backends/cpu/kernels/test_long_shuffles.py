import copy
import itertools

import numpy as np
import pytest

import samebits
from samebits.backends.cpu.kernels import long_shuffles, shuffles
from samebits.backends.cpu.runtime import threads
from tests import stream_port, streams

N = 250_001


@pytest.fixture
def use_long_shuffles(monkeypatch):
    """A function that sends later shuffles to `long_shuffles`, which shares swaps from the second segment on."""

    def lower_thresholds():
        monkeypatch.setattr(shuffles, "_MIN_THREADED_LENGTH", 1)
        monkeypatch.setattr(shuffles, "_MAX_SINGLE_KERNEL_LENGTH", 0)
        monkeypatch.setattr(shuffles, "get_thread_count", lambda max_threads, _: max_threads or 1)
        monkeypatch.setattr(long_shuffles, "_MIN_SHARED_BYTES", 1)

    return lower_thresholds


def test_long_permutation_follows_the_definition(rng, use_long_shuffles):
    expected = stream_port.sample(streams.get_substream_bytes(rng), 2500, 2500, False)  # a shuffled range
    use_long_shuffles()
    assert rng.permutation(2500).tolist() == expected


@pytest.mark.parametrize("thread_count", [1, 2, 3, 9])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.permutation(N),
        lambda rng: rng.permutation(2 * long_shuffles._SEGMENT_SIZE),
        lambda rng: rng.permutation(np.arange(N)),
        lambda rng: rng.permutation(np.arange(3 * N).reshape(N, 3)),
        lambda rng: rng.permuted(np.arange(3 * N).reshape(3, N), axis=1),
        lambda rng: rng.keyed([5, 9]).permutation(N),
        lambda rng: rng.sample(N + 7, N, keep_order=False),
    ],
)
def test_long_shuffle_equals_the_single_kernel_on_any_thread_count(draw, thread_count, use_long_shuffles):
    rng = samebits.default_rng(1, threads=thread_count)
    reference_rng = copy.copy(rng)
    assert not shuffles.is_long_shuffle(N, thread_count)
    expected = draw(reference_rng)
    use_long_shuffles()
    assert np.array_equal(draw(rng), expected)
    assert rng.position == reference_rng.position


def test_long_shuffle_with_uint64_indices_equals_the_single_kernel(rng, use_long_shuffles, monkeypatch):
    expected = copy.copy(rng).permutation(N)
    use_long_shuffles()
    monkeypatch.setattr(long_shuffles, "MAX_32_BIT_RANGE_SIZE", 0)
    assert np.array_equal(rng.permutation(N), expected)


def test_permutation_beyond_the_cache_is_equal_on_any_thread_count(monkeypatch):
    monkeypatch.setattr(threads, "get_available_cpu_count", lambda: 4)
    serial, threaded = (samebits.default_rng(1, threads=count).permutation(3 * 10**6) for count in (1, 4))
    assert np.array_equal(serial, threaded)


def test_shuffle_that_backs_off_in_some_segments_equals_the_single_kernel(use_long_shuffles, monkeypatch):
    expected = samebits.default_rng(1).permutation(N)
    use_long_shuffles()
    monkeypatch.setattr(long_shuffles, "are_cores_busy", itertools.cycle([False, False, True]).__next__)
    assert np.array_equal(samebits.default_rng(1, threads=2).permutation(N), expected)
