import copy
import multiprocessing
import pickle

import numba
import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

import samebits
from samebits import Generator, default_rng, kernel
from samebits.engines.chacha import ChaCha, compute_chacha_block
from samebits.engines.seeding import stream_from_bytes
from tests.capabilities import requires_fork

SEED = bytes(range(100, 132))


def create_chacha_rng(seed=SEED):
    return default_rng(seed, engine="chacha20")


def compute_keystream(key, counter, tag, length):
    nonce = counter.to_bytes(8, "little") + tag.to_bytes(8, "little")
    return Cipher(algorithms.ChaCha20(key, nonce), None).encryptor().update(bytes(length))


def test_block_matches_rfc_8439():
    key = ChaCha(*np.frombuffer(bytes(range(32)), "<u8"))
    words = numba.njit(lambda *arguments: compute_chacha_block(*arguments))(
        key, np.uint64(0x09000000_00000001), np.uint64(0x4A000000)
    )
    assert np.array(words, "<u4").tobytes()[:16].hex() == "10f1e7e4d13b5915500fdd1fa32071c4"


@pytest.mark.parametrize("position", [0, 37, 2**40 + 5])
def test_bytes_and_children_match_cryptography(position):
    rng = create_chacha_rng()
    key, rng.position = bytes.fromhex(rng.state["stream"]), position
    assert rng.bytes(5000) == compute_keystream(key, position // 64, 3 << 28, 5064)[position % 64 :][:5000]
    assert rng.child(position).state["stream"] == compute_keystream(key, position, 8 << 28, 32).hex()


def test_lazy_keyed_kernel_and_gpu_draws_equal_eager_draws(host_gpu):
    expected = create_chacha_rng().gamma(0.5, size=(40, 50))
    assert np.array_equal(create_chacha_rng().lazy.gamma(0.5, size=(40, 50))[::3, ::7], expected[::3, ::7])
    assert np.array_equal(create_chacha_rng().lazy.gamma(0.5, size=(40, 50))[::3, 5:], expected[::3, 5:])
    assert kernel.gamma(create_chacha_rng().reserve(99), 57, 0.5) == expected[1, 7]
    assert kernel.normal(kernel.child(create_chacha_rng().reserve(0), -4), 0) == create_chacha_rng().child(-4).normal()
    assert np.array_equal(default_rng(SEED, engine="chacha20", device="cuda").gamma(0.5, size=(40, 50)).get(), expected)
    for ids in ([3, -4], ["a", 5]):
        assert create_chacha_rng().keyed(ids).normal().tolist() == [
            create_chacha_rng().child(label).normal() for label in ids
        ]
    for restored in (pickle.loads(pickle.dumps(create_chacha_rng())), Generator.from_state(create_chacha_rng().state)):
        assert restored.spawn(1)[0].random() == create_chacha_rng().spawn(1)[0].random()
    assert create_chacha_rng().bit_generator.random_raw() == create_chacha_rng().integers(2**64, dtype=np.uint64)


@pytest.mark.parametrize(
    "seed", [42, 2**127 - 1, "fifteen letters", bytes(15), [1, 2, 3, 4], np.random.SeedSequence(1)], ids=type
)
def test_seed_below_128_bits_raises(seed):
    with pytest.raises(ValueError, match="128 bits"):
        create_chacha_rng(seed)


def test_seeds_of_128_bits_are_accepted():
    assert (
        len({create_chacha_rng(seed).state["stream"] for seed in (2**127, bytes(16), "sixteen letters.", None, None)})
        == 5
    )


def test_key_appears_in_no_repr_trace_or_error(tmp_path):
    rng = create_chacha_rng()
    state = rng.state
    stream = stream_from_bytes(ChaCha, bytes.fromhex(state["stream"]))
    recorded = samebits.trace.record(copy.copy(rng))
    (
        recorded.normal(),
        recorded.reserve(3),
        recorded.bijection(5),
        recorded.lazy.normal(size=3),
        recorded.keyed([1]).random(),
    )
    recorded.trace.save(tmp_path / "trace.json")
    lazy = rng.lazy.normal(size=9)
    objects = [
        rng,
        rng.reserve(1),
        lazy,
        rng.keyed([1]),
        rng.bijection(5),
        rng.bit_generator,
        vars(rng),
        stream,
    ]
    texts = [
        *map(repr, objects),
        *map(str, objects),
        str(dict(lazy.to_dask(3).dask)),
        (tmp_path / "trace.json").read_text(),
    ]
    for invalid_state in (state | {"stream": state["stream"] + "0"}, state | {"x": 1}, state | {"position": "x"}):
        with pytest.raises(ValueError, match="state") as error:
            Generator.from_state(invalid_state)
        texts.append(str(error.value))
    secrets = [state["stream"][:10], *(str(word)[:10] for word in stream)]
    assert not [secret for secret in secrets if secret in " ".join(texts)]


@requires_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fork_gives_an_unseeded_generator_a_new_key():
    rng, context = create_chacha_rng(None), multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(rng.state["stream"]))
    child.start()
    key = queue.get(timeout=60)
    child.join()
    assert len(key) == 64
    assert key != rng.state["stream"]
