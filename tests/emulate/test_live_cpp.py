"""Compare the emulation with the installed C++ libraries, through `cpp/oracle.cpp`."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from samebits.emulate import MT19937, MT19937_64, Libcxx, Libstdcxx, MinstdRand, MinstdRand0, TvmEngine

COMPILERS = {"libstdc++": ["g++"], "libc++": ["clang++", "-stdlib=libc++"]}
TYPES = {name: np.iinfo(name) for name in ("int16", "int32", "uint32", "int64", "uint64")}
ORACLE = Path(__file__).with_name("cpp") / "oracle.cpp"


def skip_unless_installed(compiler):
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is not installed")
    minimal_program = b"#include <cstddef>\nint main() {}"
    if subprocess.run(
        [*compiler, "-xc++", "-", "-o", os.devnull], input=minimal_program, capture_output=True
    ).returncode:
        pytest.skip(f"{' '.join(compiler)} cannot build a program: its C++ library is not installed")


@pytest.fixture(scope="module", params=COMPILERS)
def oracle(request, tmp_path_factory):
    """Yield the class that emulates a library, and a function that sends a query to the real one."""
    compiler, program = COMPILERS[request.param], tmp_path_factory.mktemp("cpp") / "oracle"
    skip_unless_installed(compiler)
    subprocess.run([*compiler, "-std=c++17", ORACLE, "-o", program], check=True)
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        name, version = process.stdout.readline().split()
        if name != request.param:
            pytest.skip(f"{compiler[0]} uses {name}")
        if name == "libstdc++" and not 9 <= int(version) <= 16:
            pytest.skip(f"GCC {version} is not modelled")

        def query_oracle(*words):
            print(*words, file=process.stdin, flush=True)
            return [int(word) for word in process.stdout.readline().split()]

        yield Libcxx if name == "libc++" else functools.partial(Libstdcxx, version=int(version)), query_oracle


def run_emulated(library, call, *numbers):
    if call == "raw":
        return library.engine.raw(*numbers).tolist()
    if call == "shuffle":
        items = np.arange(*numbers)
        library.shuffle(items)
        return items.tolist()
    if call == "sample":
        return library.sample(*numbers).tolist()
    if call == "reservoir":
        return library.sample(iter(range(numbers[0])), numbers[1])
    return library.uniform_int(*numbers, dtype=call).tolist()


def assert_matches_oracle(oracle, engine, seed, calls):
    emulation, query_oracle = oracle
    library = emulation(engine(seed))
    values = [value for call in calls for value in run_emulated(library, *call)]
    assert [*values, library.engine.calls] == query_oracle(
        engine.__name__, seed, *(word for call in calls for word in call)
    )


@st.composite
def integer_calls(draw):
    name, limits = draw(st.sampled_from(list(TYPES.items())))
    max_value = draw(st.integers(0, limits.bits).flatmap(lambda bits: st.integers(2**bits // 2, 2**bits - 1)))
    a = draw(st.integers(limits.min, limits.max - max_value))
    return name, a, a + max_value, draw(st.integers(1, 200))


lengths = st.integers(0, 12) | st.integers(0, 700)
any_call = st.one_of(
    integer_calls(),
    st.tuples(st.sampled_from(["raw", "shuffle"]), lengths),
    st.tuples(st.sampled_from(["sample", "reservoir"]), lengths, lengths),
)
seeds = st.integers(0, 2**63 - 1 if sys.platform == "linux" else 2**32 - 1)  # elsewhere uint_fast32_t is narrower
every_engine = pytest.mark.parametrize("engine", [MinstdRand0, MinstdRand, TvmEngine, MT19937, MT19937_64])


@every_engine
@settings(max_examples=60)
@given(seed=seeds, calls=st.lists(any_call, min_size=1, max_size=5))
@example(seed=2**31 - 1, calls=[("raw", 3)])
def test_random_call_sequence_matches_cpp(oracle, engine, seed, calls):
    assert_matches_oracle(oracle, engine, seed, calls)


@every_engine
def test_ranges_at_algorithm_boundaries_match_cpp(oracle, engine):
    radix = engine.max - engine.min + 1
    edges = [radix // 2, radix, 2 * radix, radix**2, 4 * radix**2, *(k << bits for bits in range(65) for k in (1, 3))]
    max_values = {edge + step for edge in edges for step in (-2, -1, 0, 1)}
    assert_matches_oracle(
        oracle, engine, 1, [("uint64", 0, max_value, 40) for max_value in sorted(max_values) if 0 <= max_value < 2**64]
    )


@every_engine
def test_full_range_of_each_type_matches_cpp_in_all_wider_types(oracle, engine):
    calls = [
        (name, inner.min, inner.max, 20)
        for name, outer in TYPES.items()
        for inner in TYPES.values()
        if outer.min <= inner.min and inner.max <= outer.max
    ]
    assert_matches_oracle(oracle, engine, 3, calls)


@pytest.mark.parametrize(("engine", "max_paired_size"), [(MinstdRand, 46340), (MT19937, 65535)])
def test_sizes_at_pairing_limit_match_cpp(oracle, engine, max_paired_size):
    for n in (max_paired_size, max_paired_size + 1):
        assert_matches_oracle(oracle, engine, 2, [("shuffle", n), ("sample", n, 50)])
