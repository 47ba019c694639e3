"""Turning the override on and off, and PyTorch's generators under it."""

import io
import multiprocessing
import threading
import types

import numpy as np
import pytest
import torch

from samebits.torch import disable, enable, override_random
from samebits.torch.override.streams import take_stream
from tests.torch.override.programs import NoiseDataset
from tests.torch.override.reference import seed_and_create_reference


def draw_with_seed():
    torch.manual_seed(5)
    return torch.cat([torch.randn(20), torch.dropout(torch.ones(20), 0.5, True)])


def is_active():
    expected = seed_and_create_reference().standard_normal(20, dtype=np.float32)
    return torch.randn(20).tolist() == expected.tolist()


def test_leaving_the_context_restores_pytorch_also_when_nested_and_after_an_exception():
    expected = draw_with_seed()
    with override_random():
        with override_random():
            assert is_active()
        assert is_active()
    assert torch.equal(draw_with_seed(), expected)
    with pytest.raises(KeyError), override_random():
        raise KeyError
    assert torch.equal(draw_with_seed(), expected)


def test_decorated_function_runs_under_the_override_at_each_call():
    decorated = override_random()(is_active)
    assert [decorated(), is_active(), decorated()] == [True, False, True]


def test_enable_holds_until_disable_and_an_open_context_outlasts_it():
    try:
        enable()
        enable()
        with override_random():
            pass
        assert is_active()
        with override_random():
            disable()
            assert is_active()
        assert not is_active()
    finally:
        disable()


def test_other_thread_follows_the_override(override):
    results = []
    thread = threading.Thread(target=lambda: results.append(is_active()))
    thread.start()
    thread.join()
    assert results == [True]


def test_explicit_generator_gives_the_default_values_and_leaves_the_default_state(override):
    torch.manual_seed(7)
    expected, state = [torch.randn(9), torch.randperm(9), torch.poisson(torch.ones(9))], torch.get_rng_state()
    options = {"generator": torch.Generator().manual_seed(7)}
    actual = [torch.randn(9, **options), torch.randperm(9, **options), torch.poisson(torch.ones(9), **options)]
    assert all(map(torch.equal, actual, expected))
    with torch.random.fork_rng(devices=[]):
        torch.rand(3)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("call_index", [0, 1, 70_000])
def test_cuda_generator_takes_the_stream_of_a_cpu_generator_with_its_seed(call_index, override):
    """The stand-in has the interface of a CUDA generator, which cannot be created without a GPU."""
    offsets, seed = [4 * call_index], 2**40 + 3
    generator = types.SimpleNamespace(
        device=torch.device("cuda"),
        initial_seed=lambda: seed,
        get_offset=lambda: offsets[-1],
        set_offset=offsets.append,
    )
    assert take_stream(generator).stream == seed_and_create_reference(seed, call_index)._executor.state.stream
    assert offsets[-1] == 4 * call_index + 4


def test_cuda_rng_state_restores_the_generator_that_cuda_draws_use(monkeypatch):
    cuda_states = [torch.arange(16, dtype=torch.uint8)]
    monkeypatch.setattr(torch.cuda.random, "get_rng_state", lambda device: cuda_states[0])
    monkeypatch.setattr(torch.cuda.random, "set_rng_state", lambda state, device: cuda_states.append(state))
    with override_random():
        state, expected = torch.cuda.get_rng_state(), torch.rand(9)
        torch.cuda.set_rng_state(state)
        assert torch.equal(torch.rand(9), expected)
        with pytest.raises(ValueError, match=r"len\(new_state\)=16"):
            torch.cuda.set_rng_state(cuda_states[0])
    assert torch.equal(*cuda_states)


def test_cuda_manual_seed_seeds_the_generator_that_cuda_draws_use(override):
    expected = seed_and_create_reference(11).random(9, dtype=np.float32).tolist()
    for seed_cuda in (torch.cuda.manual_seed, torch.cuda.manual_seed_all):
        torch.manual_seed(0)
        seed_cuda(11)
        assert torch.rand(9).tolist() == expected


def test_run_resumed_from_saved_state_equals_the_uninterrupted_one(override):
    def train(model, step_count):
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(step_count):
            optimizer.zero_grad()
            model(torch.randn(5, 2, 8))[..., 0].sum().backward()
            optimizer.step()
        return torch.nn.utils.parameters_to_vector(model.parameters())

    model, file = torch.nn.TransformerEncoderLayer(8, 2, 16, 0.3), io.BytesIO()
    train(model, 2)
    torch.save((model.state_dict(), torch.get_rng_state()), file)
    expected = train(model, 3)
    torch.manual_seed(999)
    resumed = torch.nn.TransformerEncoderLayer(8, 2, 16, 0.3)
    weights, state = torch.load(io.BytesIO(file.getvalue()))
    resumed.load_state_dict(weights)
    torch.set_rng_state(state)
    assert torch.equal(train(resumed, 3), expected)


@pytest.mark.parametrize("start_method", multiprocessing.get_all_start_methods())
def test_data_loader_worker_draws_from_samebits_with_its_own_seed(start_method, override):
    worker_count = 2 if start_method == "fork" else 1
    torch.manual_seed(5)
    loader = torch.utils.data.DataLoader(
        NoiseDataset(worker_count), None, num_workers=worker_count, multiprocessing_context=start_method
    )
    items = list(loader)
    base_seed = int(seed_and_create_reference().integers(2**63))
    for worker_id, (seed, noise) in enumerate(items):
        assert seed == base_seed + worker_id
        assert noise.tolist() == seed_and_create_reference(seed).random(4, dtype=np.float32).tolist()
