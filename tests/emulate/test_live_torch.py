"""Compare `TorchGenerator` with the installed PyTorch."""

import os
import struct

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from samebits.emulate import TorchGenerator

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

VECTOR_MATH_ERROR = 3e-6


@st.composite
def randint_calls(draw):
    n = draw(st.integers(1, 64).flatmap(lambda bits: st.integers(2**bits // 2, 2**bits - 1)))
    low = draw(st.integers(-(2**63), 2**63 - 1 - n))
    return "randint", (low, low + n, (draw(lengths),)), None


lengths = st.integers(0, 40) | st.integers(0, 1500)
shapes = st.tuples(lengths) | st.tuples(st.integers(0, 6), st.integers(0, 6))
any_call = st.one_of(
    st.tuples(st.sampled_from(["rand", "randn"]), shapes, st.sampled_from(["float32", "float64"])),
    st.tuples(st.just("randperm"), st.tuples(lengths), st.none()),
    randint_calls(),
)
call_sequences = st.lists(any_call, max_size=6)
seeds = st.integers(-(2**63), 2**64 - 1)


def run_emulated(generator, name, arguments, dtype):
    return getattr(generator, name)(*arguments, **({"dtype": dtype} if dtype else {}))


def run_reference(generator, name, arguments, dtype):
    return getattr(torch, name)(*arguments, dtype=dtype and getattr(torch, dtype), generator=generator).numpy()


def assert_matches_pytorch(emulated, reference, calls):
    assert emulated.get_state().tobytes() == reference.get_state().numpy().tobytes()
    for call in calls:
        actual, expected = run_emulated(emulated, *call), run_reference(reference, *call)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        if call[0] == "randn" and actual.dtype == np.float32 and actual.size >= 16:
            np.testing.assert_allclose(actual, expected, rtol=0, atol=VECTOR_MATH_ERROR)
        else:
            assert actual.tobytes() == expected.tobytes()
        assert emulated.get_state().tobytes() == reference.get_state().numpy().tobytes()


@settings(max_examples=150)
@given(seeds, call_sequences)
@example(1, [("randint", (0, 2**28 + step, (9,)), None) for step in (-1, 0)])
@example(1, [("rand", (n,), "float32") for n in (623, 1, 1)])
@example(1, [("randn", (n,), "float64") for n in (15, 16, 17, 32, 1)])
def test_random_call_sequence_matches_pytorch(seed, calls):
    assert_matches_pytorch(TorchGenerator(seed), torch.Generator().manual_seed(seed), calls)


def test_default_seed_matches_pytorch():
    assert_matches_pytorch(TorchGenerator(), torch.Generator(), [])


@settings(max_examples=40)
@given(seeds, call_sequences, call_sequences)
@example(1, [], [("rand", (700,), "float32")])
@example(1, [("rand", (624,), "float32")], [("rand", (1,), "float32")])
@example(1, [("randn", (3,), "float64")], [("rand", (700,), "float32"), ("randn", (2,), "float64")])
def test_state_transfers_to_and_from_pytorch(seed, before, after):
    emulated, reference = TorchGenerator(seed), torch.Generator().manual_seed(seed)
    for call in before:
        run_emulated(emulated, *call)
        run_reference(reference, *call)
    from_reference, from_emulated = TorchGenerator(0), torch.Generator()
    from_reference.randn(1)  # a cached normal that set_state must discard
    from_reference.set_state(reference.get_state())
    from_emulated.set_state(torch.from_numpy(emulated.get_state()))
    assert_matches_pytorch(from_reference, reference, after)
    assert_matches_pytorch(emulated, from_emulated, after)


def create_generator_pair(state):
    emulated, reference = TorchGenerator(), torch.Generator()
    emulated.set_state(state)
    reference.set_state(torch.from_numpy(state))
    return emulated, reference


def test_set_state_leaves_tensor_resizable():
    state = torch.Generator().get_state()
    TorchGenerator().set_state(state)
    assert state.resize_(10**4).shape == (10**4,)


def test_cached_float32_normal_is_preserved():
    state = TorchGenerator(1).get_state()
    struct.pack_into("<fB", state, 5048, 0.25, 1)
    assert_matches_pytorch(*create_generator_pair(state), [("randn", (3,), "float32")])


def test_zero_state_gives_same_signed_zeros_as_pytorch():
    state = TorchGenerator(1).get_state()
    state[24:5016] = 0
    assert_matches_pytorch(*create_generator_pair(state), [("randn", (n,), "float64") for n in (3, 16)])


def test_float32_normals_are_exact_when_pytorch_uses_system_math(python):
    program = """
import torch
from samebits.emulate import TorchGenerator
reference = torch.randn(200_003, generator=torch.Generator().manual_seed(9)).numpy()
print(reference.tobytes() == TorchGenerator(9).randn(200_003).tobytes())
"""
    assert python(program, ATEN_CPU_CAPABILITY="default") == "True"


@pytest.mark.skipif(not os.environ.get("SAMEBITS_LARGE_TESTS"), reason="needs 4 GB: set SAMEBITS_LARGE_TESTS=1")
@pytest.mark.parametrize("n", [214_748_363, 214_748_364])
def test_randperm_at_algorithm_boundary_matches_pytorch(n):
    emulated, reference = TorchGenerator(3), torch.Generator().manual_seed(3)
    assert np.array_equal(emulated.randperm(n), torch.randperm(n, generator=reference).numpy())
    assert_matches_pytorch(emulated, reference, [])
