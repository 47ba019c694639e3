import re

import ml_dtypes
import numpy as np
import pytest

import samebits
from samebits.backends.cpu.backend import Cpu
from samebits.backends.cuda import backend
from samebits.backends.protocol import Locations
from samebits.engines.philox import Philox
from samebits.validation.logits import prepare_categorical
from tests.sampling.categorical_reference import create_logits, create_row_options


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
@pytest.mark.parametrize(("row_count", "n"), [(84, 1), (84, 11), (84, 601), (7, 5001)])
def test_gpu_equals_cpu_with_options_for_each_row(row_count, n, dtype, pair):
    logits, options = create_logits(row_count, n).astype(dtype), create_row_options(row_count)
    pair.assert_equal("rng.categorical(array(logits))", logits=logits)
    pair.assert_equal("rng.categorical(array(logits), **options)", logits=logits, options=options)


@pytest.mark.parametrize(
    "expression",
    [
        "rng.categorical(array(x)[:, -1, :], temperature=array(np.linspace(0, 2, 4, dtype='f4')))",
        "rng.categorical(array(x)[::-1, ::2, 1:], top_k=array([3, 0, 9]), top_p=0.8)",
        "rng.categorical(array(x)[..., 1::2], min_p=array([[0.1], [0.2], [0.3], [0.0]]))",
        "rng.categorical(x[0], size=(3, 6))",
        "rng.categorical(array(x)[:0])",
        "rng.keyed(array([5, 6, 7, 8])).categorical(array(x), size=6)",
        "(keyed := rng.keyed([5, 6, 7, 8]), setattr(keyed, 'position', [9, 0, 2**63, 1]))[0].categorical(x, size=6)",
    ],
)
def test_gpu_equals_cpu_for_layouts_and_keyed_draws(expression, pair):
    pair.assert_equal(expression, x=create_logits(24, 100).astype(np.float32).reshape(4, 6, 100))


def test_emulated_bfloat16_equals_cpu(host_gpu):
    """The emulator has no bfloat16 array, but its kernels can read host memory."""
    logits, options = create_logits(84, 601).astype(ml_dtypes.bfloat16), tuple(create_row_options(84).values())
    request, locations = prepare_categorical(logits, options, None, Cpu(1), ()), Locations(Philox(1, 2), 3)
    gpu, expected = backend.get_gpu(0), np.empty(84, np.int64)
    tokens = gpu.xp.empty(84, np.int64)
    assert gpu.sample_categorical(request.matrix, tokens, locations) == -1
    assert Cpu(1).sample_categorical(request.matrix, expected, locations) == -1
    np.testing.assert_array_equal(tokens.get(), expected)


def test_vector_gives_an_int(pair):
    logits = create_logits(1, 100).astype(np.float32)[0]
    token = pair.gpu.categorical(pair.to_device(logits))
    assert (type(token), token) == (int, pair.cpu.categorical(logits))


@pytest.mark.parametrize(
    ("index", "value", "top_p", "message"),
    [
        ((2, 70), np.nan, 1.0, "logits[2, 70]=nan"),
        ((slice(2, 4), 0), np.inf, 1.0, "logits[2, 0]=inf"),
        (3, -np.inf, 1.0, "only -inf in logits[3, :]"),
        (0, 0.0, 1.5, "top_p[4]=1.5"),
    ],
)
def test_invalid_row_is_named_and_takes_no_position(index, value, top_p, message, pair):
    logits = np.zeros((5, 100), np.float32)
    logits[index] = value
    with pytest.raises(ValueError, match=re.escape(message)):
        pair.gpu.categorical(pair.to_device(logits), top_p=pair.to_device([1, 1, 1, 1, top_p]))
    assert pair.gpu.position == 0


def test_call_takes_two_launches_one_word_of_read_back_and_few_extra_blocks(host_gpu):
    rng, xp = samebits.default_rng(1, device="cuda"), backend.get_gpu(0).xp
    logits = xp.asarray(np.random.default_rng(0).normal(size=(8, 2, 20_000)).astype(np.float32))[:, -1, :]
    rng.categorical(logits, temperature=xp.asarray(np.full(8, 0.7)), min_p=1e-9)
    counters = host_gpu.counters
    assert (counters.launch_count, counters.wait_count, counters.bytes_to_host) == (2, 1, 8)
    assert host_gpu.philox_block_count < 1.1 * logits.size / 2
    rng.categorical(logits, top_k=50, top_p=0.9)
    assert (counters.wait_count, counters.bytes_to_host) == (2, 16)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_cuda_tensor_of_a_full_vocabulary_equals_cpu(dtype, real_gpu):
    """Only hardware runs the lanes of a row concurrently."""
    torch = pytest.importorskip("torch")
    logits = torch.from_numpy(create_logits(168, 128_000)).to(getattr(torch, dtype)).view(84, 2, -1)
    for options in ({}, {name: torch.from_numpy(values) for name, values in create_row_options(84).items()}):
        device_options = {name: values.cuda() for name, values in options.items()}
        tokens = samebits.default_rng(1, device="cuda").categorical(logits.cuda()[:, -1, :], **device_options)
        np.testing.assert_array_equal(tokens.get(), samebits.default_rng(1).categorical(logits[:, -1, :], **options))
