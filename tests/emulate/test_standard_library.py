"""Arguments and containers. The values are checked against the real libraries in the other files."""

import collections
import copy
import pickle
import signal

import numpy as np
import pytest

from samebits.emulate import MT19937, Libcxx, Libstdcxx


@pytest.fixture(params=[Libstdcxx, Libcxx])
def library(request):
    return request.param(MT19937(3))


def test_scalar_draws_equal_array_draw(library):
    reference_library = pickle.loads(pickle.dumps(library))
    values = library.uniform_int(np.int8(-5), 1e6, (2, 3.0))
    scalars = [reference_library.uniform_int(-5, 10**6) for _ in range(6)]
    assert (values.shape, values.dtype, type(scalars[0])) == ((2, 3), np.int64, int)
    assert values.ravel().tolist() == scalars
    assert reference_library.engine.calls == library.engine.calls


def test_default_dtype_depends_on_bounds(library):
    assert library.uniform_int(0, 2**63 - 1, 0).dtype == np.int64
    assert library.uniform_int(0, 2**63, 0).dtype == np.uint64
    assert library.uniform_int(2**64 - 1, 2**64 - 1) == 2**64 - 1
    assert library.uniform_int(-3, 3, 2, dtype="int16").dtype == np.int16


@pytest.mark.parametrize(
    ("dtype", "message"), [("int16", "fit in int16"), ("uint64", "fit in uint64"), ("int8", "dtype"), (float, "dtype")]
)
def test_unsupported_or_too_narrow_dtype_raises_without_advancing(library, dtype, message):
    with pytest.raises((TypeError, ValueError), match=message):
        library.uniform_int(-1, 2**15, dtype=dtype)
    assert library.engine.calls == 0


@pytest.mark.parametrize(
    "create_container",
    [
        lambda: np.arange(21, dtype=np.float32),
        lambda: np.arange(21) * 1j,
        lambda: np.arange(21).astype(object),
        lambda: np.arange(42)[::-2],
        lambda: np.arange(42).reshape(21, 2),
        lambda: np.ma.masked_less(np.arange(21), 5),
        lambda: [[i] for i in range(21)],
        lambda: collections.deque(range(21)),
        lambda: bytearray(range(21)),
    ],
)
def test_shuffle_applies_same_permutation_to_every_container(library, create_container):
    order, items = np.arange(21), create_container()
    copy.deepcopy(library).shuffle(order)
    library.shuffle(items)
    before, after = (x.tolist() if isinstance(x, np.ndarray) else list(x) for x in (create_container(), items))
    assert after == [before[i] for i in order] != before


@pytest.mark.parametrize("population", ["abcdefghijkl", range(100, 112), np.arange(24).reshape(12, 2)])
def test_sample_selects_same_indices_from_every_population(library, population):
    indices = copy.deepcopy(library).sample(12.0, np.int64(4))
    assert np.array_equal(library.sample(population, 4), [population[i] for i in indices])


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_signal_interrupts_long_sample(library):
    library.sample(5, 1)  # Compile before the timer starts.
    previous_handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
    try:
        with pytest.raises(KeyboardInterrupt):
            library.sample(2**31, 1000)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)
    assert library.engine.calls < 2**30


@pytest.mark.parametrize(
    ("method", "arguments", "error", "message"),
    [
        ("uniform_int", (3, 2), ValueError, "expected a <= b, got a=3, b=2"),
        ("uniform_int", (-1, 2**63), ValueError, "both fit"),
        ("uniform_int", (-(2**63) - 1, 0), ValueError, "expected a >="),
        ("uniform_int", (0, 2**64), ValueError, "expected b <="),
        ("uniform_int", (0, 2.5), ValueError, "got b=2.5"),
        ("uniform_int", ([0, 1], 2), TypeError, "an integer, got a="),
        ("uniform_int", (0, 2, -1), ValueError, "size"),
        ("uniform_int", (0, 2, (2**40, 2**40)), ValueError, "size"),
        ("shuffle", ((1, 2, 3),), TypeError, "mutable sequence"),
        ("shuffle", (np.array(3),), TypeError, "one axis"),
        ("shuffle", (np.frombuffer(b"abc", np.uint8),), ValueError, "read-only"),
        ("shuffle", (np.ma.array([1, 2, 3], mask=[0, 1, 0], hard_mask=True),), ValueError, "hard mask"),
        ("sample", (5, -1), ValueError, "got k="),
        ("sample", (iter("abc"), 0.5), ValueError, "got k="),
        ("sample", (-5, 1), ValueError, "population"),
        ("sample", (2**63, 1), ValueError, "population"),
        ("sample", ({1, 2}, 1), TypeError, r"sorted\(population\)"),
    ],
)
def test_invalid_arguments_raise_without_advancing(library, method, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(library, method)(*arguments)
    assert library.engine.calls == 0


class FailingList(collections.UserList):
    """A list whose element access calls `before_error` and raises."""

    def __init__(self, before_error):
        super().__init__(range(700))
        self.before_error = before_error

    def __getitem__(self, index):
        self.before_error()
        raise OSError("cannot read")


@pytest.mark.parametrize(("method", "arguments"), [("sample", (300,)), ("shuffle", ())])
def test_container_error_rewinds_engine(library, method, arguments):
    reference_engine = copy.copy(library.engine)
    with pytest.raises(OSError, match="cannot read"):
        getattr(library, method)(FailingList(lambda: None), *arguments)
    assert library.engine.calls == 0
    assert np.array_equal(library.engine.raw(700), reference_engine.raw(700))


def test_container_error_does_not_rewind_past_draw_of_another_caller(library):
    reference_library = copy.deepcopy(library)
    reference_library.sample(700, 300)
    with pytest.raises(OSError, match="cannot read"):
        library.sample(FailingList(library.engine), 300)
    assert library.engine.calls == reference_library.engine.calls + 1


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_interrupted_shuffle_loses_no_item(python):
    program = """
import array, collections, random, signal, time
import numpy as np
from samebits.emulate import MT19937, Libcxx, Libstdcxx

signal.signal(signal.SIGALRM, signal.default_int_handler)
delays, items = random.Random(1), list(range(20_000))
masked = np.ma.masked_less(items, 5000)
for x in (items[:], collections.deque(items), collections.UserList(items), array.array("q", items), masked):
    for library in (Libcxx(MT19937(1)), Libstdcxx(MT19937(1))):
        library.shuffle(x)
        start = time.process_time()
        library.shuffle(x)
        duration = time.process_time() - start
        for _ in range(10):
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-5 + delays.uniform(0, duration))
                while True:
                    library.shuffle(x)
            except KeyboardInterrupt:
                assert sorted(x.data.tolist() if x is masked else x) == items, type(x)
print((masked.mask == (masked.data < 5000)).all())
"""
    assert python(program) == "True"


@pytest.mark.parametrize("engine", [42, MT19937, np.random.MT19937(1)])
def test_foreign_engine_raises_type_error(library, engine):
    with pytest.raises(TypeError, match=r"got type\(engine\)="):
        type(library)(engine)


@pytest.mark.parametrize("version", [8, 17, 12.2, "12", None])
def test_unsupported_gcc_version_raises(version):
    with pytest.raises((TypeError, ValueError), match="got version="):
        Libstdcxx(MT19937(), version=version)
