import itertools
import json
import math
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from examples import tvm_report
from samebits import Engine, Generator, default_rng, emulate
from tests.cases import CASES, MULTIVARIATE_CASES
from tests.distributions.test_parameter_ranges import SUPPORT
from tests.statistics import assert_frequencies

ONES = 2**64 - 1
EXTREME_STARTS = [[0] * 12, [ONES] * 12, [0, ONES] * 6, [ONES, 0] * 6]


class ScriptedEngine:
    """Return `words`, and then random words."""

    def __init__(self, *words):
        source = random.Random(0)
        self.words, self.call_count = itertools.chain(*words, iter(lambda: source.getrandbits(64), None)), 0

    def next_uint64(self):
        self.call_count += 1
        return next(self.words)


class CachingEngine(ScriptedEngine):
    spare_normal = None


@pytest.mark.parametrize(("engine_type", "pairs"), [(CachingEngine, 50), (ScriptedEngine, 100)])
def test_cached_normal_halves_engine_calls(engine_type, pairs):
    for draw in (lambda rng: [rng.normal() for _ in range(100)], lambda rng: rng.normal(size=100)):
        engine = engine_type()
        draw(default_rng(engine=engine))
        assert isinstance(engine, Engine)
        assert engine.call_count == 2 * pairs
    assert hasattr(engine, "spare_normal") == (engine_type is CachingEngine)


def test_cached_normal_is_unscaled_and_stored_on_the_engine():
    engine, pair = CachingEngine(), default_rng(engine=CachingEngine()).standard_normal(2)
    rng = default_rng(engine=engine)
    assert rng.normal(0, 4) == 4 * pair[0]
    assert engine.spare_normal == pair[1]
    rng.random()
    assert default_rng(engine=engine).normal(10, 0.5) == 10 + 0.5 * pair[1]
    engine.spare_normal = 7.0
    assert (rng.standard_normal(), engine.spare_normal) == (7, None)


@pytest.mark.parametrize("engine_type", [np.random.PCG64, np.random.MT19937, np.random.Philox, random.Random])
def test_state_includes_cached_normal(engine_type):
    rng, other = default_rng(engine=engine_type(1)), default_rng(engine=engine_type(2))
    rng.normal()
    assert rng.state["spare_normal"] is not None
    other.state = json.loads(json.dumps(rng.state))
    assert other.normal(size=3).tolist() == rng.normal(size=3).tolist()
    with pytest.raises(ValueError, match="sequential"):
        Generator.from_state(rng.state)


def test_uniforms_equal_numpy_on_the_same_engine():
    expected = np.random.default_rng(1)
    assert np.array_equal(default_rng(engine=np.random.PCG64(1)).random(3000), expected.random(3000))
    assert 0 <= default_rng(engine=random.SystemRandom()).random() < 1


@pytest.mark.parametrize("engine_type", [np.random.PCG64, np.random.PCG64DXSM])
def test_draws_advance_numpy_engine_in_place(engine_type):
    engine, reference_rng = engine_type(1), np.random.Generator(engine_type(2))
    rng = default_rng(engine=engine)
    engine.state = reference_rng.bit_generator.state
    assert [rng.random(), *rng.random(1500)] == reference_rng.random(1501).tolist()
    assert engine.state == reference_rng.bit_generator.state


@pytest.mark.parametrize("engine_type", [ScriptedEngine, CachingEngine])
@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("gamma", (0.6, 1.4)),
        ("gamma", (1.1, 1.4)),
        ("normal", (0.0, 1.0)),
        ("poisson", (83.0,)),
        ("poisson", (3100.0,)),
        ("wald", (1.3, 2.2)),
    ],
)
def test_array_draw_consumes_the_words_of_scalar_draws(method, arguments, engine_type):
    array_engine, scalar_engine = engine_type(), engine_type()
    draw_array, draw_scalar = (getattr(default_rng(engine=engine), method) for engine in (array_engine, scalar_engine))
    for size in (1, 1, 2, 1025, 40):
        assert draw_array(*arguments, size=size).tolist() == [draw_scalar(*arguments) for _ in range(size)]
        assert array_engine.call_count == scalar_engine.call_count


def test_engine_with_odd_range_gives_uniform_words():
    class Die:
        min, max, source = 1, 5, random.Random(0)

        def __call__(self):
            return self.source.randint(1, 5)

    words = default_rng(engine=Die()).integers(2**64, size=5000, dtype=np.uint64)
    assert_frequencies(np.bincount(words.view(np.uint8), minlength=256))


def test_tvm_example_equals_direct_computation(capsys):
    digits = (value % 2**26 for value in iter(emulate.TvmEngine(42), None) if value < 31 * 2**26)
    expected = [sum(next(digits) << shift for shift in (0, 26, 52)) % 2**64 >> 61 for _ in range(100)]
    tvm_report.main()
    tvm_report.print_histogram("samebits (anywhere)", expected)
    *_, printed, expected_line = capsys.readouterr().out.splitlines()
    assert printed == expected_line


@pytest.mark.parametrize("case", {case.method: case for case in reversed(CASES + MULTIVARIATE_CASES)}.values(), ids=str)
def test_extreme_words_give_values_in_support(case):
    low, high = SUPPORT.get(case.method, lambda *_: (-math.inf, math.inf))(*case.arguments)
    for start in EXTREME_STARTS:
        value = case(default_rng(engine=CachingEngine(start)))
        assert np.all(np.isfinite(value) & (low <= value) & (value <= high))
        if case.method in ("dirichlet", "multinomial", "multivariate_hypergeometric"):
            parameters = case.arguments[case.method == "multinomial"]
            total = {"dirichlet": 1, "multinomial": case.arguments[0]}.get(case.method, case.arguments[-1])
            assert value.min() >= 0
            assert value.sum() == pytest.approx(total, rel=1e-15)
            assert not value[np.equal(parameters, 0)].any()


@pytest.mark.parametrize("start", EXTREME_STARTS, ids=["zeros", "ones", "zero first", "ones first"])
def test_extreme_words_give_valid_samples_and_shuffles(start):
    def rng():
        return default_rng(engine=ScriptedEngine(start))

    items = list(range(9))
    rng().shuffle(items)
    for order in (items, rng().permutation(9), rng().permuted(np.arange(9), axis=0), rng().bijection(9)):
        assert sorted(order) == list(range(9))
    for n, sample in [
        *((n, rng().sample(n, 3)) for n in (4, 9, 2**63)),
        *((n, rng().iter_sample(n, 3)) for n in (9, 2**63)),
        (9, rng().choice(9, 3, replace=False)),
        (3, rng().sample(4, 3, weights=[1, 2, 3, 0])),
        (99, rng().reservoir(range(99), 3)),
    ]:
        indices = [int(index) for index in sample]
        assert len(indices) == len(set(indices)) == 3
        assert all(0 <= index < n for index in indices)
    assert set(rng().choice(9, 20)) <= set(range(9))
    assert len(rng().bytes(20)) == 20


MIDPOINT, FAR_TAIL = 2**63, [0, 2**63 | 2]  # a Box-Muller pair that starts with -8.57


@pytest.mark.parametrize(
    ("call", "words", "expected"),
    [
        ("integers(3)", [0, ONES], 2),  # the low half is below the threshold
        ("integers(3)", [(2**33 + 1) // 3 << 32], 2),  # it is below the range size, and at the threshold
        ("integers(3 * 2**61)", [0, ONES], 3 * 2**61 - 1),
        ("standard_gamma(1)", [*FAR_TAIL, 0, ONES, 0, MIDPOINT], 2 / 3),  # a negative base
        ("poisson(4)", [0, 0], 0),
        ("poisson(1000)", [0, 0, MIDPOINT, 0], 1000),  # a negative count
        ("poisson(1000)", [MIDPOINT, ONES, MIDPOINT, ONES // 10 * 9], 1000),  # above the PMF, and then the squeeze
        ("binomial(5, 0.5)", [ONES, ONES], 5),
        ("zipf(2)", [ONES, ONES, 0, 0], 1),
        ("truncated_normal(-1, 1)", [0, 0, ONES, 0], 0),  # both of a pair are outside
        ("vonmises(0, 1e9)", [MIDPOINT | 1, MIDPOINT, MIDPOINT, 0], 0),
        ("sample(100, 2)[1]", [1 << 40, 1 << 40, ONES], 99),  # a repeat
    ],
)
def test_scripted_words_reach_rare_branches(call, words, expected):
    engine = ScriptedEngine(words)
    assert eval(f"default_rng(engine=engine).{call}") == pytest.approx(expected, abs=1e-7)
    assert engine.call_count == len(words)


@pytest.mark.parametrize(
    ("call", "word"),
    [
        ("integers(3)", 0),
        ("integers(3, size=9)", 0),
        ("zipf(2)", ONES),
        ("sample(9, 2)", ONES),
        ("sample(10**9, 2)", ONES),
        ("sample(10**9, 8192)", ONES),
    ],
)
def test_constant_engine_raises_runtime_error(call, word):
    with pytest.raises(RuntimeError, match="stuck"):
        eval(f"default_rng(engine=ScriptedEngine(itertools.repeat(word))).{call}")


@pytest.mark.parametrize(
    "call", ["normal()", "normal(out=out)", "dirichlet([1] * 9, out=out)", "shuffle(out)", "bijection(9)"]
)
def test_engine_exception_propagates_to_caller(call):
    def failing():
        yield 5
        raise ValueError("unplugged")

    engine, out = ScriptedEngine(failing()), np.zeros(9)
    rng = default_rng(engine=engine)
    with pytest.raises(ValueError, match="unplugged"):
        eval(f"rng.{call}", {"rng": rng, "out": out})
    assert engine.call_count == 2
    assert 0 <= rng.random() < 1


def test_failed_draw_releases_its_output():
    out = np.zeros(9)
    reference = weakref.ref(out)
    try:
        default_rng(engine=ScriptedEngine([1, -1])).random(out=out)
    except ValueError as error:
        assert "next_uint64" in str(error)  # noqa: PT017
    del out
    assert reference() is None


def test_threads_that_share_an_engine_lose_no_value():
    rng = default_rng(engine=np.random.PCG64(1))
    with ThreadPoolExecutor(4) as pool:
        values = np.concatenate(list(pool.map(lambda _: rng.normal(size=50_001), range(8))))
    assert np.array_equal(np.sort(values), np.sort(default_rng(engine=np.random.PCG64(1)).normal(size=values.size)))


def test_unsupported_operations_and_engines_raise():
    rng = default_rng(engine=ScriptedEngine())
    for expression in ("position", "lazy", "child(1)", "keyed([1])", "reserve(1)"):
        with pytest.raises(TypeError, match="needs random access"):
            eval(f"rng.{expression}", {"rng": rng})
    for expression in ("state", "spawn(1)"):
        with pytest.raises(TypeError, match=expression[:5]):
            eval(f"rng.{expression}", {"rng": rng})
    for options in (
        {"engine": object()},
        {"engine": np.random.PCG64},
        {"seed": 1, "engine": ScriptedEngine()},
    ):
        with pytest.raises((TypeError, ValueError), match="engine"):
            default_rng(**options)
    assert len(default_rng(engine=np.random.PCG64(1)).spawn(2)) == 2


def test_bit_generator_state_includes_cached_normal():
    rng = default_rng(engine=np.random.PCG64(1))
    for _ in range(2):
        saved, expected = rng.bit_generator.state, rng.normal(size=3)
        rng.bit_generator.state = saved
        assert np.array_equal(rng.normal(size=3), expected)
