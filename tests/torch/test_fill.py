import copy
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import samebits
from samebits import trace
from samebits.torch import Sampler, bernoulli_, normal_, trunc_normal_, uniform_
from tests.capabilities import GLOO_ENVIRONMENT
from tests.torch.workers import FILLS

DTYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(), (0, 3), (20, 10), (1, 3, 500_000)])
def test_strided_tensor_gets_generator_values_by_logical_index(dtype, shape, rng):
    reference_rng, draw_dtype = copy.copy(rng), np.float64 if dtype == torch.float64 else np.float32
    tensor = torch.zeros([2 * n for n in reversed(shape)], dtype=dtype)[(slice(None, None, 2),) * len(shape)]
    tensor = tensor.permute(*reversed(range(len(shape)))) if shape else tensor
    assert normal_(tensor, 1.5, 3, rng=rng) is tensor
    assert torch.equal(tensor, torch.from_numpy(reference_rng.normal(1.5, 3, shape, dtype=draw_dtype)).to(dtype))
    expected = reference_rng.truncated_normal(-1, 2, 0.5, 3, shape, dtype=draw_dtype)
    assert torch.equal(trunc_normal_(tensor, 0.5, 3, -1, 2, rng=rng), torch.from_numpy(expected).to(dtype))
    assert torch.equal(
        bernoulli_(tensor, 0.3, rng=rng), torch.from_numpy(reference_rng.bernoulli(0.3, shape)).to(dtype)
    )
    assert rng.state == reference_rng.state


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_rounded_values_stay_within_bounds(dtype, rng):
    tensor = torch.empty(10**6, dtype=dtype)
    assert 0.99 < uniform_(tensor, rng=rng).max().item() < 1
    for fill in (lambda: uniform_(tensor, 0.1, 0.3, rng=rng), lambda: trunc_normal_(tensor, a=0.1, b=0.3, rng=rng)):
        assert 0.1 <= fill().min().item() < 0.101
        assert 0.297 < fill().max().item() <= 0.3


@pytest.mark.parametrize(("dtype", "max_value"), [(torch.float16, 1 - 2**-11), (torch.bfloat16, 1 - 2**-8)], ids=str)
def test_half_uniform_equals_clamped_float32_value(dtype, max_value, rng):
    values = torch.from_numpy(copy.copy(rng).uniform(-1, 1, 10**5, dtype=np.float32))
    assert values.to(dtype).max() == 1
    assert torch.equal(uniform_(torch.empty(10**5, dtype=dtype), -1, 1, rng=rng), values.clamp(max=max_value).to(dtype))


def test_fill_of_leaf_is_detected_by_autograd(rng):
    weight = torch.nn.Parameter(torch.ones(3))
    loss = (weight * weight).sum()
    uniform_(weight, rng=rng)
    assert weight.requires_grad
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


@pytest.mark.parametrize("select", [lambda y: y, lambda y: y[1:]], ids=["tensor", "view"])
def test_fill_of_computed_tensor_zeroes_gradient_as_pytorch_does(select, rng):
    gradients = []
    for fill in (torch.Tensor.normal_, lambda tensor: normal_(tensor, rng=rng)):
        weight = torch.ones(3, requires_grad=True)
        computed = weight * 2
        fill(select(computed))
        computed.sum().backward()
        gradients.append(weight.grad.tolist())
    assert gradients[0] == gradients[1]
    assert gradients[1][1:] == [0, 0]


def test_failed_fill_of_computed_tensor_keeps_gradient(rng, assert_raises_without_advancing):
    weight = torch.ones(4, requires_grad=True)
    computed = weight * 2
    assert_raises_without_advancing(lambda: normal_(computed[1:], 0, -1, rng=rng), "scale")
    computed.sum().backward()
    assert weight.grad.tolist() == [2] * 4
    assert_raises_without_advancing(lambda: normal_((weight * 2).chunk(2)[0], rng=rng), "multiple views", RuntimeError)


def test_view_of_parameter_is_initialized_without_history(rng):
    weight = torch.nn.Parameter(torch.zeros(2, 3))
    normal_(weight[0], torch.tensor(1.0, dtype=torch.bfloat16, requires_grad=True), rng=rng)
    assert weight.is_leaf
    assert weight.count_nonzero(1).tolist() == [3, 0]


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.int8, torch.int64, torch.float8_e4m3fn, torch.complex64, torch.complex128], ids=str
)
def test_bernoulli_fills_any_dtype(dtype, rng):
    tensor = bernoulli_(torch.ones(2, 2, dtype=dtype), torch.tensor([0.0, 1.0]), rng=rng)
    assert tensor.tolist() == [[0, 1]] * 2


def test_lazily_negated_tensor_gets_generator_values(rng):
    expected = copy.copy(rng).normal(size=3)
    assert normal_(torch.zeros(3, dtype=torch.complex128).conj().imag, rng=rng).tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_tensor_stays_resizable_after_fill(dtype, rng):
    assert normal_(torch.empty(3, dtype=dtype), rng=rng).resize_(100).shape == (100,)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("scale", [1e-39, 1e-6, 5e4, 2e38])
def test_subnormal_and_overflowing_values_round_as_in_pytorch(scale, dtype, rng):
    expected = torch.from_numpy(copy.copy(rng).normal(0, scale, 5000, dtype=np.float32)).to(dtype)
    actual = normal_(torch.empty(5000, dtype=dtype), 0, scale, rng=rng)
    assert torch.equal(actual.view(torch.int16), expected.view(torch.int16))


@pytest.mark.parametrize("size", [5, 2**20 + 1])
def test_recorded_fill_equals_plain_fill(size, rng):
    expected = uniform_(torch.empty(size, dtype=torch.bfloat16), 0.1, 0.3, rng=copy.copy(rng))
    recording = trace.record(rng)
    assert torch.equal(uniform_(torch.empty_like(expected), 0.1, 0.3, rng=recording), expected)
    assert [call.method for call in recording.trace] == ["uniform" if size == 5 else "lazy.uniform"]


def test_meta_tensor_advances_position(rng):
    normal_(torch.empty(10**6, 10**6, device="meta"), rng=rng)
    assert rng.position == 10**12


@pytest.mark.parametrize("threads", [1, 2])
def test_flush_denormal_does_not_change_values(threads, monkeypatch):
    monkeypatch.setattr("samebits.backends.cpu.runtime.threads.get_available_cpu_count", lambda: 2)
    expected, tiny = samebits.default_rng(1, threads=threads).standard_gamma(1e-3, 10**6), 1e-310
    assert tiny * 0.5 > 0
    try:
        if not torch.set_flush_denormal(True):
            pytest.skip("PyTorch cannot set the flag on this processor")
        values = samebits.default_rng(1, threads=threads).standard_gamma(1e-3, 10**6)
        assert tiny * 0.5 == 0
    finally:
        torch.set_flush_denormal(False)
    assert values.tobytes() == expected.tobytes()


def test_invalid_arguments_raise_without_advancing(rng, assert_raises_without_advancing):
    for tensor in (np.zeros(3), torch.zeros(3, dtype=torch.int64), torch.zeros(1, dtype=torch.half).expand(3)):
        assert_raises_without_advancing(lambda tensor=tensor: normal_(tensor, rng=rng), "tensor")
    for tensor in (torch.zeros(5).unfold(0, 3, 1), torch.zeros(9, dtype=torch.half).as_strided((3, 2), (2, 4))):
        assert_raises_without_advancing(lambda tensor=tensor: normal_(tensor, rng=rng), "overlapping", ValueError)
    assert_raises_without_advancing(lambda: uniform_(torch.zeros(3, dtype=torch.half), 2, 1, rng=rng), "high")
    assert_raises_without_advancing(lambda: uniform_(torch.zeros(3, dtype=torch.half), 0, 1e5, rng=rng), "a and b")
    assert_raises_without_advancing(lambda: normal_(torch.zeros(3), rng=torch.Generator()), "rng")
    assert_raises_without_advancing(lambda: normal_(torch.zeros(3, dtype=torch.half), 0, -1, rng=rng), "scale")
    assert_raises_without_advancing(
        lambda: uniform_(torch.zeros(3, dtype=torch.bfloat16), 1.001, 1.002, rng=rng), "a and b"
    )


@pytest.mark.parametrize("world_size", [1, 2, 3])
@pytest.mark.slow
def test_gathered_shards_equal_single_process_tensor(world_size, tmp_path):
    rng = samebits.default_rng(1)
    expected = [fill(torch.zeros(shape, dtype=dtype), rng=rng) for fill, dtype, shape in FILLS]
    environment = os.environ | GLOO_ENVIRONMENT
    command = [sys.executable, "-m", "tests.torch.workers"]
    ranks = [
        subprocess.Popen([*command, str(r), str(world_size), tmp_path], env=environment) for r in range(world_size)
    ]
    try:
        assert [rank.wait(240) for rank in ranks] == [0] * world_size
    finally:
        for rank in ranks:
            rank.kill()
    for rank in range(world_size):
        results, order = torch.load(tmp_path / f"{rank}.pt")
        assert order == list(Sampler(10, 1, rank=rank, world_size=world_size))
        for tensors, position in results:
            assert position == rng.position
            assert all(map(torch.equal, tensors, expected))


def test_sequential_engine_fills_half_tensor():
    rng, reference_rng = (samebits.default_rng(engine=np.random.PCG64(1)) for _ in range(2))
    expected = torch.from_numpy(reference_rng.normal(size=5, dtype=np.float32)).half()
    assert torch.equal(normal_(torch.empty(5, dtype=torch.half), rng=rng), expected)
