import pickle
import platform
import struct

import numba
import numpy as np
import pytest

from samebits import Generator, default_rng, golden, kernel, trace
from samebits.engines.ars import ars
from samebits.math.aes import get_aes_block_count
from tests import stream_port

# From old_kat_vectors of Random123 1.14.0 (D. E. Shaw Research), for ars4x32 with 7 rounds: counter, key, output.
KNOWN_ANSWERS = [
    "00000001 00000000 00000000 00000000 00000001 00000000 00000000 00000000 3523162b dc14d20c 79184077 72184193",
    "e6212845 7713d038 cf6654be 6c0ce934 00000001 00000000 00000000 00000000 bb33ad5e 8825d64e 9f8cbc28 722c7449",
    "00000000 80000000 00000000 00000000 00000000 00000000 000000ff 00000000 b02a5efd 857a0543 d8ef7568 6726adf7",
    "886a3f24 d308a385 2e8a1913 44737003 00000000 00000000 00000000 80000000 31e3f0cc 92d1e3cc a2fdaa6c 902c741b",
]
compiled = numba.njit(lambda c0, c1, k0, k1: ars(c0, c1, k0, k1))


def create_ars_rng():
    return default_rng(1, engine="ars7")


@pytest.mark.parametrize("line", KNOWN_ANSWERS)
def test_ars_matches_random123_known_answers(line):
    data = struct.pack("<12I", *(int(word, 16) for word in line.split()))
    assert struct.pack("<2Q", *compiled(*np.frombuffer(data[:32], "<u8"))) == data[32:]
    assert stream_port.ars(data[:16], data[16:32]) == data[32:]


def test_random_access_equals_eager_draw():
    expected = create_ars_rng().standard_gamma(0.5, (40, 50))
    assert np.array_equal(create_ars_rng().lazy.standard_gamma(0.5, (40, 50))[:, ::7], expected[:, ::7])
    assert kernel.standard_gamma(create_ars_rng().reserve(99), 57, 0.5) == expected[1, 7]
    assert kernel.random(kernel.child(create_ars_rng().reserve(0), -4), 0) == create_ars_rng().child(-4).random()
    for ids in (np.arange(-600, 600), ["a", "b"]):
        assert create_ars_rng().keyed(ids).random().tolist() == [create_ars_rng().child(x).random() for x in ids]


def test_state_and_bit_generator_continue_the_stream():
    rng = create_ars_rng()
    rng.random(3)
    assert (rng.state["engine"], len(rng.state["stream"])) == ("ars7", 32)
    assert pickle.loads(pickle.dumps(rng)).state == rng.state
    assert Generator.from_state(rng.state).bit_generator.random_raw() / 2**64 == pytest.approx(rng.random(), 1e-15)


def test_trace_replays_a_large_draw_without_a_generator():
    recording = trace.record(create_ars_rng())
    expected = recording.random(10**5)
    assert np.array_equal(recording.trace.replay().random(10**5), expected)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names features of x86")
@pytest.mark.parametrize(("features", "block_count"), [("", 0), ("+aes", 1)])
def test_digests_match_with_narrower_or_no_aes_instructions(features, block_count, python):
    if block_count > get_aes_block_count():
        pytest.skip("needs AES instructions")
    cases = [x for x in golden.load_cases(core=True) if x["engine"] == "ars7" and x["method"] in ("random", "spawn")]
    program = f"""
from samebits import golden
from samebits.math.aes import get_aes_block_count
print(get_aes_block_count(), *map(golden.compute_case_digest, {cases!a}))
"""
    output = python(program, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES=features)
    assert output.split() == [str(block_count), *(case["sha256"] for case in cases)]
