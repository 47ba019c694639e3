"""Compare the emulation with the recorded output of `cpp/std_streams.cpp` and `cpp/tvm_histogram.cpp`."""

import functools
import runpy
from collections import Counter
from pathlib import Path

import pytest

from samebits.emulate import MT19937, MT19937_64, Libcxx, Libstdcxx, MinstdRand, MinstdRand0, TvmEngine

ENGINES = {"minstd_rand": MinstdRand, "mt19937": MT19937, "mt19937_64": MT19937_64, "tvm": TvmEngine}
BOUNDS = {
    "int32[0,7]": (0, 7),
    "int32[1,6]": (1, 6),
    "int32[5,5]": (5, 5),
    "int32[full]": (-(2**31), 2**31 - 1),
    "int64[0,1e12]": (0, 1e12),
    "uint64[full]": (0, 2**64 - 1),
}
GCC_RECORDS = {10: [9, 10], 12: [11, 12, 13, 14, 15], 16: [16]}


def read_lines(name):
    return (Path(__file__).with_name("cpp") / f"{name}.txt").read_text().splitlines()


def read_streams(record):
    return dict(line.split(": ") for line in read_lines(f"std_streams.{record}"))


def shuffle_range(library, n):
    items = list(range(n))
    library.shuffle(items)
    return items


OPERATIONS = {
    **{name: lambda library, bounds=bounds: library.uniform_int(*bounds, 12) for name, bounds in BOUNDS.items()},
    "shuffle10": lambda library: shuffle_range(library, 10),
    "shuffle11": lambda library: shuffle_range(library, 11),
    "sample5of20": lambda library: library.sample(20, 5),
    "reservoir5of20": lambda library: library.sample(iter(range(20)), 5),
}


@pytest.mark.parametrize(
    ("record", "emulation"),
    [
        ("libcxx14", Libcxx),
        *(
            pytest.param(f"libstdcxx{record}", functools.partial(Libstdcxx, version=version), id=f"gcc{version}")
            for record, versions in GCC_RECORDS.items()
            for version in versions
        ),
    ],
)
def test_values_and_call_counts_match_recording(record, emulation):
    recorded = read_streams(record)
    for engine_name, engine in ENGINES.items():
        for name, operation in OPERATIONS.items():
            library = emulation(engine(42))
            values = " ".join(map(str, operation(library)))
            assert f"{values} | {library.engine.calls}" == recorded[f"{engine_name} {name}"], (engine_name, name)


@pytest.mark.parametrize(
    ("name", "engine"),
    [("minstd_rand0", MinstdRand0), ("minstd_rand", MinstdRand), ("mt19937", MT19937), ("mt19937_64", MT19937_64)],
)
def test_10000th_output_of_default_seed_matches_recording(name, engine):
    assert str(engine().raw(10000)[-1]) == read_streams("libstdcxx16")[f"{name} 10000th"]


@pytest.mark.parametrize(("record", "emulation"), [("libstdcxx12", Libstdcxx), ("libcxx14", Libcxx)])
@pytest.mark.parametrize(("engine", "line"), [(TvmEngine, 1), (MinstdRand, 5)])
def test_tvm_histograms_match_recording(record, emulation, engine, line):
    library = emulation(engine(42))
    indices = [library.uniform_int(0, 7) for _ in range(100)]
    counts = Counter([-2, -1, 2, 5, 6, 8, 9, 17][index] for index in indices)
    assert read_lines(f"tvm_histogram.{record}")[line : line + 3] == [
        "  indices " + "".join(map(str, indices)),
        "  histogram " + " ".join(f"{key}:{count}" for key, count in counts.items()),
        f"  engine calls {library.engine.calls}, final state {engine(42).raw(100)[-1]}",
    ]


def test_tvm_fork_seed_matches_recording():
    assert f"fork seed of 42: {TvmEngine(42).fork_seed()}" in read_lines("tvm_histogram.libcxx14")


def test_tvm_report_example_prints_both_histograms(capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples" / "tvm_report.py", run_name="__main__")
    assert capsys.readouterr().out.splitlines()[:2] == [
        "libstdc++ (Linux): {-2: 11, 6: 14, 2: 15, 5: 13, 8: 11, 17: 13, -1: 12, 9: 11} passes",
        "libc++ (macOS): {9: 12, 17: 11, 8: 16, 2: 14, -1: 10, 6: 15, 5: 11, -2: 11} fails",
    ]
