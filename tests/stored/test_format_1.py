"""Objects saved in format 1 still load and continue with the same values. The files here must never be rewritten.

`objects.pickle` and `more_objects.pickle` have, for each name, the pickle of the object and what was read from it.
"""

import json
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

import samebits
from samebits import emulate, trace
from tests.cases import CASES, MULTIVARIATE_CASES

STORED_DIRECTORY = Path(__file__).parent
STORED_PICKLES = {
    name: entry
    for path in sorted(STORED_DIRECTORY.glob("*.pickle"))
    for name, entry in pickle.loads(path.read_bytes()).items()
}


def create_used_generator(seed=2027, **options):
    rng = samebits.default_rng(seed, **options)
    rng.normal(size=3)
    return rng


def spawn_children(rng):
    rng.spawn(2)
    return rng


def continue_stream(rng):
    return [rng.normal(size=3), rng.spawn(1)[0].random()]


def keyed():
    keyed = create_used_generator().keyed([1, "a", -5])
    keyed.random(2)
    return keyed


def sampler():
    sampler = samebits.torch.Sampler(100, seed=7, rank=1, world_size=2)
    sampler.set_epoch(3)
    return sampler


def apply_call(call, subject):
    call(subject)
    return subject


STATES = {
    "philox": lambda: spawn_children(create_used_generator()),
    "chacha20": lambda: spawn_children(create_used_generator(2**200, engine="chacha20")),
    "PCG64": lambda: create_used_generator(None, engine=np.random.PCG64(1)),
}
DISTRIBUTION_CASES = {case.method: case for case in CASES + MULTIVARIATE_CASES} | {
    str(case): case for case in MULTIVARIATE_CASES[:2]
}
PICKLES = {
    **{name: (create, continue_stream) for name, create in STATES.items()},
    "random.Random": (lambda: create_used_generator(None, engine=random.Random(1)), lambda rng: rng.normal(size=3)),
    "narrow engine": (
        lambda: create_used_generator(None, engine=emulate.MinstdRand(1)),
        lambda rng: rng.normal(size=3),
    ),
    "bit generator": (lambda: create_used_generator().bit_generator, lambda bits: bits.random_raw(3)),
    "keyed": (keyed, lambda keyed: keyed.random(2)),
    "bijection": (lambda: create_used_generator().bijection(10**9), lambda order: order[:5]),
    "reserved": (lambda: create_used_generator().reserve(5), lambda stream: samebits.kernel.random(stream, 3)),
    "secret reserved": (
        lambda: create_used_generator(2**200, engine="chacha20").reserve(5),
        lambda stream: samebits.kernel.random(stream, 3),
    ),
    "seed sequence": (
        lambda: create_used_generator().bit_generator.seed_seq,
        lambda sequence: [sequence.generate_state(3), sequence.spawn(1)[0].generate_state(2)],
    ),
    "lazy": (lambda: create_used_generator().lazy, lambda lazy: np.asarray(lazy.normal(size=3))),
    "weights": (lambda: samebits.Weights([1, 2, 3]), lambda weights: create_used_generator().choice(3, 9, p=weights)),
    "logits": (
        lambda: samebits.Weights.from_log([0, -900, -901]),
        lambda w: create_used_generator().sample(3, 2, weights=w, size=9),
    ),
    "lazy with arrays": (
        lambda: create_used_generator().lazy.normal([1, 2], size=(10**9, 2), dtype="f4"),
        lambda array: array[77],
    ),
    "lazy signed": (lambda: create_used_generator().lazy.integers(-5, 5, 9), np.asarray),
    "lazy unsigned": (lambda: create_used_generator().lazy.integers(5, size=9, dtype="u2"), np.asarray),
    **{
        f"lazy {name}": (lambda case=case: case(create_used_generator().lazy, size=3), np.asarray)
        for name, case in DISTRIBUTION_CASES.items()
    },
    "sampler": (sampler, list),
    "libstdc++": (
        lambda: apply_call(
            lambda library: library.uniform_int(0, 9), emulate.Libstdcxx(emulate.MT19937(1), version=10)
        ),
        lambda library: library.uniform_int(0, 2**31, 9),
    ),
    "libc++": (lambda: emulate.Libcxx(emulate.TvmEngine(1)), lambda library: library.uniform_int(0, 9, 9)),
    "torch": (lambda: apply_call(lambda rng: rng.randn(3), emulate.TorchGenerator(1)), lambda rng: rng.rand(3)),
    "trace": (lambda: record_program(), lambda calls: run_program(calls.replay())),
}

PROGRAM = """[
    rng.integers(1, 9), rng.normal([1, 2], 3.0), rng.random(300), rng.child("a", 2).choice(5, p=[0.2] * 5),
    rng.spawn(1)[0].sample(50, 3), rng.sample(3, 2, weights=[1, 2, 3]), rng.permutation(4), rng.bytes(2),
    rng.permuted([[1, 2], [3, 4]], axis=1), list(rng.iter_sample(9, 2)), rng.bijection(999)[:2], rng.reserve(2)[:],
    rng.dirichlet([1, 2]), rng.multinomial(5, [0.5, 0.5]), rng.multivariate_hypergeometric([3, 4], 2),
    rng.multivariate_normal([0, 1], [[2, 1], [1, 2]]), rng.lazy.normal([1, 2])[:], rng.lazy.dirichlet([1, 2], 2)[:],
    rng.keyed([1, "a"]).random(), rng.keyed([1, "a"]).sample(9, 2), rng.keyed([1]).sample("abc", 2),
]"""


def run_program(rng):
    return eval(compile(PROGRAM, "program.py", "eval"), {"rng": rng})


def record_program():
    return apply_call(run_program, trace.record(create_used_generator())).trace


def load_json(name):
    return json.loads((STORED_DIRECTORY / name).read_text())


@pytest.mark.parametrize("name", STATES)
def test_format_1_state_restores_generator(name):
    rng = apply_call(lambda rng: rng.random(9), STATES[name]())
    rng.state = load_json("states.json")[name]
    np.testing.assert_equal(continue_stream(rng), continue_stream(STATES[name]()))


def test_format_1_sampler_state_resumes_the_epoch():
    resumed = samebits.torch.Sampler(100, seed=7, rank=1, world_size=2)
    resumed.load_state_dict(load_json("sampler.json"))
    assert list(resumed) == list(sampler())[10:]


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.slow) if name.startswith("lazy ") else name for name in STORED_PICKLES],
)
def test_format_1_pickle_restores_the_object(name):
    (create, read), (data, expected) = PICKLES[name], STORED_PICKLES[name]
    np.testing.assert_equal(read(pickle.loads(data)), expected)
    np.testing.assert_equal(read(create()), expected)


def test_format_1_trace_replays_and_equals_a_new_recording():
    calls = trace.Trace.load(STORED_DIRECTORY / "trace.json")
    assert trace.first_difference(calls, record_program()) is None
    np.testing.assert_equal(run_program(calls.replay()), run_program(create_used_generator()))


def test_weights_pickle_of_a_later_format_raises():
    with pytest.raises(ValueError, match="format 2"):
        samebits.Weights([1]).__setstate__({"format": 2})
