import os
import types

import numpy as np
import pytest
from llvmlite import binding

import samebits
from samebits import cli
from samebits.cli import precompile
from samebits.cli.workloads import get_workloads
from samebits.engines.seeding import ENGINES
from samebits.jit import cache
from samebits.jit.portable_targets import TARGETS
from tests.cases import public_methods

WITH_VAES, WITH_AES, BASELINE = TARGETS["x86-64-v3"]
CAN_RUN_V3 = not BASELINE.list_missing_features(binding.get_host_cpu_features().flatten())
CALLS = [
    "rng.exponential()",
    "rng.exponential(2, 7, dtype='f4')",
    "rng.exponential(2.5, (700, 1000))",
    "rng.exponential(out=np.empty((9, 9))[:, ::2])",
    "rng.exponential([1, 2, 3], (10**5, 3), dtype='f4')",
    "rng.child('epoch', 3).spawn(2)[1].exponential(np.float32(3))",
    "rng.lazy.exponential(size=(10**6, 10**6))[5:9, 100:999]",
    "rng.lazy.exponential(np.arange(1, 100), (99, 99), dtype='f4')[::2, ::3]",
    "rng.keyed([17, 4, 99]).exponential([1, 2, 3])",
    "rng.keyed(['a', 'b'] * 999).child('column').exponential(size=(2, 2), dtype='f4')",
    "rng.keyed(range(10**5)).exponential()",
    "np.random.Generator(rng.bit_generator).random(3)",
]
DRAW_WITHOUT_WRITING = f"""
import os, sys
def deny_write(event, arguments):
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        raise PermissionError(arguments[0])
sys.addaudithook(deny_write)
import numpy as np, samebits
from numba.core import event
from samebits.jit import cache
cache._list_build_directories = cache._list_build_directories()[:1].copy  # without the other tests' entries
rng = samebits.default_rng(1)
for call in {CALLS}:
    with event.install_recorder("numba:compile") as compilations:
        print(np.ravel(eval(call))[-1].item())
    assert not compilations.buffer, call
"""


@pytest.mark.slow
def test_read_only_install_compiles_nothing_after_compile(python, tmp_path, monkeypatch, capsys):
    """The reader has no target setting. An audit hook denies its writes, since permissions do not stop root."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "_list_numba_directories", lambda: [tmp_path] * 2)
    environment = os.environ.copy()
    assert cli.main(["compile", "exponential", "--target", "x86-64-v3" if CAN_RUN_V3 else "native"]) == 0
    assert os.environ == environment
    output, progress = capsys.readouterr()
    assert f"holds {len(list(tmp_path.rglob('*.bin')))} kernels" in output
    assert "100%" in progress
    actual = python(DRAW_WITHOUT_WRITING).split()
    monkeypatch.undo()
    namespace = {"rng": samebits.default_rng(1), "np": np}
    assert actual == [str(np.ravel(eval(call, namespace))[-1].item()) for call in CALLS]


def test_every_method_that_draws_has_a_workload():
    covered = {method for method, workloads in get_workloads().items() if workloads}
    assert public_methods() - covered == {"bit_generator", "child", "from_state", "reserve"}  # in `use_generator`


@pytest.fixture
def set_host_features(monkeypatch):
    def set_features(features):
        feature_map = types.SimpleNamespace(flatten=lambda: features)
        monkeypatch.setattr(precompile, "binding", types.SimpleNamespace(get_host_cpu_features=lambda: feature_map))

    return set_features


@pytest.mark.parametrize(
    ("engine", "host", "expected"),
    [
        ("philox", WITH_VAES, [BASELINE]),
        ("ars7", WITH_VAES, [WITH_VAES, WITH_AES, BASELINE]),
        ("ars7", WITH_AES, [WITH_AES, BASELINE]),
    ],
)
def test_aes_engine_is_compiled_for_each_variant_that_the_host_runs(engine, host, expected, set_host_features):
    set_host_features(host.features)
    assert precompile._select_variants("x86-64-v3", engine) == expected


@pytest.mark.parametrize(("engine", "feature"), [("philox", "avx2"), ("ars7", "aes")])
def test_host_without_a_required_feature_is_an_error(engine, feature, set_host_features):
    set_host_features(WITH_VAES.features.replace(f"+{feature},", ""))
    with pytest.raises(ValueError, match=f"without {feature}$"):
        precompile._select_variants("x86-64-v3", engine)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nromal", "method='nromal'"),
        ("--engine pcg64", next(iter(ENGINES))),
        ("--target znver3", "x86-64-v3"),
        ("--jobs 0", "jobs"),
        ("normal", "set NUMBA_CACHE_DIR"),
    ],
)
def test_invalid_argument_or_unwritable_cache_prints_one_error_line(arguments, message, monkeypatch, capsys):
    monkeypatch.setattr(cache, "_is_writable", lambda directory: False)
    assert cli.main(["compile", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_failed_write_is_an_error_in_a_worker(monkeypatch):
    monkeypatch.setattr(cache, "_is_writable", lambda directory: False)
    monkeypatch.setattr(cache, "is_precompiling", True)
    with pytest.raises(OSError, match="writable"):
        cache.write_entry("key", b"code")
