"""The tests of `TorchGenerator` that do not need PyTorch."""

import copy
import pickle
import struct

import numpy as np
import pytest

from samebits.emulate import MT19937, TorchGenerator, torch_generator


def test_values_match_recording_from_pytorch_2_13():
    generator = TorchGenerator(42)
    assert generator.rand(2).tolist() == [0.8822692632675171, 0.9150039553642273]
    assert generator.randint(-5, 1000, (3,)).tolist() == [11, 779, 781]
    assert generator.randperm(6).tolist() == [5, 1, 2, 4, 0, 3]
    assert generator.randn(3).tolist() == pytest.approx([-2.4660571, 0.3622862, 0.3765491], abs=1e-6)
    assert generator.randn(17)[[0, 1, 16]].tolist() == pytest.approx([-0.4973975, 1.7173615, 0.0499054], abs=3e-6)


def test_large_permutation_consumes_two_words_per_item(monkeypatch):
    monkeypatch.setattr(torch_generator, "_MIN_LARGE_PERMUTATION_SIZE", 50)
    expected = list(range(50))
    for i, (high, low) in enumerate(MT19937(1).raw((50, 2)).tolist()):
        j = (high << 32 | low) % (i + 1)
        expected[i], expected[j] = expected[j], expected[i]
    assert TorchGenerator(1).randperm(50).tolist() == expected


def test_equivalent_argument_forms_give_same_values():
    for method in (TorchGenerator.rand, TorchGenerator.randn):
        expected = method(TorchGenerator(10**6), 6).reshape(2, 3)
        assert expected.dtype == np.float32
        for size in [(2, 3), ((2, 3),), ([2.0, np.int8(3)],)]:
            assert np.array_equal(method(TorchGenerator(1e6), *size, dtype="float32"), expected)
    expected = TorchGenerator(1).randint(0, 1000, (4,))
    assert np.array_equal(TorchGenerator(1).randint(1e3, (4,)), expected)
    assert np.array_equal(TorchGenerator(1).randint(1000, size=4), expected)
    assert np.array_equal(TorchGenerator(1).randint(high=1000, size=[4]), expected)


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda generator: pickle.loads(pickle.dumps(generator))])
def test_copy_continues_independently_with_cached_normal(clone):
    generator = TorchGenerator(5)
    generator.randn(1)
    restored = clone(generator)
    assert generator.randn(3).tolist() == restored.randn(3).tolist() == TorchGenerator(5).randn(4)[1:].tolist()


def create_corrupted_state(struct_format, offset, value):
    generator = TorchGenerator(0)
    generator.randn(1)
    state = generator.get_state()
    struct.pack_into(struct_format, state, offset, value)
    return state


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda generator: generator.rand(-1), ValueError, "size"),
        (lambda generator: generator.randn(2, 1.5), ValueError, "size"),
        (lambda generator: generator.rand(2, dtype=np.float16), TypeError, "dtype"),
        (lambda generator: generator.randn(2, dtype=int), TypeError, "dtype"),
        (lambda generator: generator.randint(3, 3, (1,)), ValueError, "expected low < high"),
        (lambda generator: generator.randint(0, 2**63, (1,)), ValueError, "high"),
        (lambda generator: generator.randint(0.5, 3, (1,)), ValueError, "low"),
        (lambda generator: generator.randint(0, 10), TypeError, "size=None"),
        (lambda generator: generator.randperm(-1), ValueError, "got n=-1"),
        (lambda generator: generator.set_state(bytes(16)), ValueError, "5056 bytes"),
        (lambda generator: generator.set_state(np.zeros(5056)), TypeError, "uint8"),
        (lambda generator: generator.set_state(np.ma.masked_equal(generator.get_state(), 0)), ValueError, "masked"),
        (lambda generator: generator.set_state(None), TypeError, "state.dtype=object"),
        (lambda generator: generator.set_state(bytes(5056)), ValueError, "seeded"),
        (lambda generator: generator.set_state(create_corrupted_state("<i", 8, 0)), ValueError, "countdown"),
        (
            lambda generator: generator.set_state(create_corrupted_state("<Q", 16, 625)),
            ValueError,
            "consumed_count=625",
        ),
        (
            lambda generator: generator.set_state(create_corrupted_state("<d", 5024, np.nan)),
            ValueError,
            "cached normal",
        ),
        (lambda generator: TorchGenerator(2**64), ValueError, "seed"),
        (lambda generator: TorchGenerator(None), TypeError, "seed"),
    ],
)
def test_invalid_arguments_raise_without_changing_state(call, error, message):
    generator = TorchGenerator(1)
    generator.randn(1)
    before = generator.get_state()
    with pytest.raises(error, match=message):
        call(generator)
    assert np.array_equal(generator.get_state(), before)


def test_emulation_does_not_import_pytorch(python):
    program = """
import sys, samebits
assert "samebits.emulate" not in sys.modules
from samebits.emulate import TorchGenerator
generator = TorchGenerator(1)
generator.randn(3)
generator.set_state(generator.get_state())
print("torch" in sys.modules)
"""
    assert python(program) == "False"
