"""Type-check a user's script. Under `--strict` an unused ignore is an error, so each ignore asserts an error."""

import os
import subprocess
import sys
from pathlib import Path

import samebits
from samebits.distributions.registry import UNIVARIATE_METHODS
from tests.cases import MULTIVARIATE_CASES

SCRIPT = """
from collections.abc import Iterator
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import samebits
from samebits import Bijection, LazyArray

rng = samebits.default_rng(1)
keyed, out32, vector = rng.keyed([1, 2]), np.empty(3, np.float32), np.arange(3.0, dtype=np.float64)
assert_type(rng.normal(vector), NDArray[np.float64])
assert_type(rng.normal(0, 1, (2, 3)), NDArray[np.float64])
assert_type(rng.normal(size=3, dtype="f4"), NDArray[Any])
assert_type(rng.random(3, np.float32), NDArray[np.float32])
assert_type(rng.integers(5, dtype=np.uint8), np.uint8)
assert_type(rng.integers(5, size=2, dtype=np.uint8), NDArray[np.uint8])
assert_type(rng.bytes(2), bytes)
assert_type(keyed.bytes(2), list[bytes])
assert_type(rng.choice(5), int)
assert_type(rng.choice(5, 2), NDArray[np.int64])
assert_type(rng.choice(out32, 2), NDArray[np.float32])
assert_type(keyed.choice(5), NDArray[np.int64])
assert_type(rng.sample(5, 2), NDArray[np.int64])
assert_type(rng.sample(out32, 2), NDArray[np.float32])
assert_type(rng.sample(["a", "b"], 1), list[str])
assert_type(rng.sample(["a", "b"], fraction=0.5, by=[0, 0], inclusion_weights=[1, 2]), list[str])
assert_type(rng.reservoir(["a", "b"], 1, weights=len), list[str])
assert_type(rng.permutation(5), NDArray[np.int64])
assert_type(rng.permuted(out32), NDArray[np.float32])
assert_type(rng.reservoir("abc", 1), list[str])
assert_type(rng.iter_sample(5, 2), Iterator[int])
assert_type(rng.bijection(5)[0], int)
assert_type(rng.bijection(5)[:2], NDArray[np.int64])
assert_type(keyed.bijection(5), list[Bijection])
assert_type(rng.child("a").spawn(1)[0].random(), float)
assert_type(samebits.trace.record(rng).trace.replay().random(), float)
rng.nromal()  # type: ignore[attr-defined]
rng.lazy.nromal()  # type: ignore[attr-defined]
keyed.shuffle([1])  # type: ignore[attr-defined]
samebits.defualt_rng()  # type: ignore[attr-defined]
rng.normal(sacle=1.0)  # type: ignore[call-overload]
rng.gamma()  # type: ignore[call-overload]
"""


def create_method_assertions(method, arguments, is_univariate):
    """Return lines that assert the type that `method` returns at run time, for each kind of call."""
    call, dtype = (
        f"{method}({''.join(f'{argument!r}, ' for argument in arguments)}",
        RESULT_DTYPES.get(method, "float64"),
    )
    array_type = f"NDArray[np.{dtype}]"
    scalar_type = "np.int64" if method == "integers" else {"float64": "float", "int64": "int", "bool_": "bool"}[dtype]
    expected_types = {
        f"rng.{call})": scalar_type if is_univariate else array_type,
        f"rng.{call}size=3)": array_type,
        f"keyed.{call})": array_type,
        f"rng.lazy.{call}size=3)": "LazyArray",
    }
    if dtype == "float64":
        for expression in (f"rng.{call}size=3, ", f"keyed.{call}", f"rng.{call}out=out32, "):
            expected_types[f"{expression}dtype=np.float32)"] = "NDArray[np.float32]"
    return [f"assert_type({expression}, {expected})" for expression, expected in expected_types.items()]


RESULT_DTYPES = {"bernoulli": "bool_"} | dict.fromkeys(
    [
        "integers",
        "binomial",
        "poisson",
        "negative_binomial",
        "hypergeometric",
        "geometric",
        "logseries",
        "zipf",
        "multinomial",
        "multivariate_hypergeometric",
    ],
    "int64",
)


def test_user_script_passes_strict_mypy_with_precise_types(tmp_path):
    calls = [(method, [1] * len(entry.parameter_names), True) for method, entry in UNIVARIATE_METHODS.items()]
    calls += [(case.method, case.arguments, False) for case in MULTIVARIATE_CASES]
    lines = [SCRIPT, *(line for call in calls for line in create_method_assertions(*call))]
    (tmp_path / "script.py").write_text("\n".join(lines))
    skipped = "torch.*,numba.*,dask.*,pyarrow.*,pandas.*,scipy.*,pytest.*"  # No public result has one of their types.
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nfollow_imports = silent\n[mypy-{skipped}]\nfollow_imports = skip\n")
    environment = os.environ | {"MYPYPATH": str(Path(samebits.__file__).parents[1])}
    command = [sys.executable, "-m", "mypy", "--strict", "script.py"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
