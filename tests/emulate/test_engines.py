import copy
import pickle
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from samebits.emulate import MT19937, MT19937_64, MinstdRand, MinstdRand0, TvmEngine

RANGES = {
    MinstdRand0: (1, 2**31 - 2),
    MinstdRand: (1, 2**31 - 2),
    TvmEngine: (0, 2**31 - 2),
    MT19937: (0, 2**32 - 1),
    MT19937_64: (0, 2**64 - 1),
}
pytestmark = pytest.mark.parametrize("engine_type", RANGES)


def test_min_and_max_match_cpp_declaration(engine_type):
    assert (engine_type(1).min, engine_type(1).max) == RANGES[engine_type]


def test_outputs_and_call_count_are_independent_of_batch_sizes(engine_type):
    expected_outputs, engine, outputs = engine_type(7).raw((2, 1000)), engine_type(7), []
    assert (expected_outputs.shape, expected_outputs.dtype, engine.calls) == ((2, 1000), np.uint64, 0)
    for size in (0, 255, 55, 311, 1, 1373):
        outputs += [*engine.raw(size).tolist(), engine()]
        assert engine.calls == len(outputs)
    assert type(outputs[-1]) is int
    assert outputs[:2000] == expected_outputs.ravel().tolist()


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda engine: pickle.loads(pickle.dumps(engine))])
def test_copy_continues_stream_independently(engine_type, clone):
    engine = engine_type(7)
    engine.raw(700)
    restored = clone(engine)
    expected = engine.raw(700)
    assert (type(restored), restored.calls) == (engine_type, 700)
    assert (restored.raw(700) == expected).all()


def test_concurrent_threads_partition_one_stream(engine_type):
    engine = engine_type(7)
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(engine.raw, [5000] * 40))
    assert {chunk.tobytes() for chunk in outputs} == {chunk.tobytes() for chunk in engine_type(7).raw((40, 5000))}


def test_integral_floats_and_numpy_scalars_are_accepted(engine_type):
    assert (
        engine_type(1e6).raw(np.int8(3)).tolist()
        == engine_type(np.uint32(10**6)).raw(3.0).tolist()
        == engine_type(10**6).raw(3).tolist()
    )


@pytest.mark.parametrize("invalid_value", [-1, 2**64, 1.5, "1", None, True])
def test_invalid_seed_or_size_raises_without_advancing(engine_type, invalid_value):
    with pytest.raises((TypeError, ValueError), match="seed"):
        engine_type(invalid_value)
    engine = engine_type(1)
    with pytest.raises((TypeError, ValueError), match="size"):
        engine.raw(invalid_value)
    assert engine.calls == 0


@pytest.mark.parametrize("seed", [-987654321, "987654321", 987654321.5])
def test_invalid_seed_is_omitted_from_traceback(engine_type, seed):
    with pytest.raises((TypeError, ValueError), match="seed") as error:
        engine_type(seed)
    assert "987654321" not in "".join(traceback.format_exception(error.value))
