"""Add the digests of new cases to src/samebits/golden.json. Run as `python -m scripts.update_golden`.

The stream is frozen, so an existing digest is never changed. For an erratum, delete its lines first.
"""

import inspect
import json
from pathlib import Path

import numpy as np

import samebits
from samebits import golden
from tests.cases import CASES, MULTIVARIATE_CASES, SAMPLING_CASES
from tests.torch.override.golden_cases import generate_operator_entries

_SEEDS = {"philox": 2027, "chacha20": "a seed of 128 bits or more"}
_POSITION = 2**32 - 1501  # It is odd, and a draw carries into the counter's high word.
_EXTREME_FIELDS = {"child": [-1, 2**64 - 1, "é"], "position": str(2**64 - 10)}
_SIZE = 5003
_INTEGER_TYPES = ["bool", *(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u"))]
_CORE_METHODS = {"random", "standard_normal", "zipf", "sample"}
"""Together, these methods cover every way of reading an engine."""
_FIRST_UNIFORM = 8895063358304583 / 2**53
"""The first uniform of an inversion on Philox. For a CDF threshold near it, the low half word decides."""
_WEIGHTS = [0.5, 0, 1e-300, 0.125, 0.3, 0.075]
_EDGE_CASES = [
    *[("uniform", 1.0, 1 + 2**-52), ("uniform", 2.0, 2.0), ("normal", 1.0, 0.0), ("standard_gamma", 0.0)],
    *[("weibull", 0.0), ("poisson", 0.0), ("binomial", 9, 1.0), ("geometric", 1.0), ("logseries", 0.0)],
    ("hypergeometric", 0, 5, 3),
]
"""Parameters at which a value is clamped, or the distribution is degenerate."""
_LABELS = [{"bytes": "00ff"}, {"uuid": "0123abcd-00ef-4567-89ab-cdef01234500"}, {"date": "2024-02-29"}, ["a", -1]]
"""A label of each type that JSON lacks."""
_LOGITS = [-1e30 if i % 11 == 0 else i * i % 17 / 4 - 2 for i in range(67)]
"""They have ties at each cutoff, and a mask."""
_CATEGORICAL_OPTIONS = [
    {"temperature": [0, 0.7, 3], "min_p": 0.1},
    {"temperature": 0.7, "top_k": [0, 5, 30], "top_p": [0.9, 1, 0.4]},
]
_BATCHED_CALLS = [
    ("dirichlet", [[0.5, 2.0, 0.0], [0.01, 0.3, 0.9], [1e300, 1.0, 3e299]]),
    ("multivariate_normal", [[1.0, 2.0, 3.0], [0.0, 0.0, 0.0], [-7.5, 1e9, 0.1]], [[1, 1, 0], [1, 1, 0], [0, 0, 2]]),
]


def _create_call(method, *arguments, **keywords):
    return {"method": method, "arguments": list(arguments), "keywords": keywords}


def _create_generator_fields(engine):
    return {"engine": engine, "seed": _SEEDS.get(engine, 2027), "child": ["golden", 7], "position": str(_POSITION)}


def _generate_calls():
    yield from (
        _create_call(case.method, *case.arguments, **case.keywords, size=_SIZE) for case in CASES + MULTIVARIATE_CASES
    )
    yield from (_create_call(method, *arguments) for method, calls in SAMPLING_CASES.items() for arguments in calls)
    yield from (_create_call("sample", *call, keep_order=False) for call in [(10, 8), (1000, 400), (10**9, 10**4)])
    yield from (_create_call("sample", 10, k, keep_order=flag, size=9) for k in (5, 6) for flag in (True, False))
    yield from (_create_call(method, *arguments, size=99) for method, *arguments in _EDGE_CASES)
    yield _create_call("uniform", 1.0, 1 + 2**-22, dtype="float32", size=99)
    yield _create_call("choice", 4, 99, p={"from_log": [0.5, -1, 2, -800]})
    yield _create_call("sample", 4, 4, weights={"from_log": [0.5, -1e30, 2, -800]}, keep_order=False, size=99)
    yield _create_call("sample", 10**9, 3, size=_SIZE)
    yield _create_call("sample", 6, 5, weights=_WEIGHTS, keep_order=False, size=500)
    yield _create_call("choice", 6, _SIZE)
    yield _create_call("choice", 6, _SIZE, p=_WEIGHTS)
    yield from (_create_call("choice", 2, 9, p=[p, 1 - p]) for p in (_FIRST_UNIFORM - 2**-45, _FIRST_UNIFORM + 2**-45))
    yield _create_call("choice", 1000, 30, replace=False)
    yield _create_call("choice", 6, 4, replace=False, p=_WEIGHTS, shuffle=False)
    yield _create_call("permuted", [[1, 2, 3], [4, 5, 6]], axis=0)
    yield _create_call("permuted", [list(range(12))] * 3, axis=0)
    yield _create_call("shuffle", list(range(40)))
    yield _create_call("bytes", _SIZE)
    yield _create_call("spawn", 3)
    yield from (_create_call("categorical", _LOGITS[:n], size=999) for n in (7, 67))
    yield from (_create_call("categorical", _LOGITS, **options, size=[333, 3]) for options in _CATEGORICAL_OPTIONS)


def _generate_design_entries():
    """Yield the samples with strata, fractions or inclusion weights, and a weighted reservoir."""
    labels, weights = [*"abacbbac", 7, -1, 7, -1, "c", 7, "b"] * 2, [*_WEIGHTS, 40, 3, 1e300, 2] * 3
    core_calls = [
        _create_call("sample", 30, 3, by=labels, keep_order=False, size=9),
        _create_call("sample", 30, 8, inclusion_weights=weights, keep_order=False, size=50),
    ]
    other_calls = [
        _create_call("sample", 90, fraction=0.35),
        _create_call("sample", 30, fraction=0.25, by=labels),
        _create_call("sample", 30, 2, by=labels, weights=weights, size=9),
        _create_call("sample", 30, 2, by=labels, inclusion_weights=weights, size=9),
        *(_create_call("sample", 30, k, inclusion_weights=weights, size=50) for k in (3, 25)),
        _create_call("reservoir", list(range(30)), 9, weights=weights),
    ]
    for engine in _SEEDS:
        for call in core_calls + other_calls:
            yield _create_generator_fields(engine) | call | {"core": engine == "philox" and call in core_calls}


def _generate_dtype_variants(calls):
    """Yield the first of `calls` for each method, in each of its non-default dtypes."""
    for method, call in {call["method"]: call for call in reversed(calls)}.items():
        dtype = inspect.signature(getattr(samebits.Generator, method)).parameters.get("dtype")
        if method in ("integers", "bernoulli"):
            simple = _create_call(method, 2 if method == "integers" else 0.3, size=_SIZE)
            names = [name for name in _INTEGER_TYPES if np.dtype(name) != dtype.default]
            yield from (simple | {"keywords": {"size": _SIZE, "dtype": name}} for name in names)
        elif dtype and dtype.default is np.float64:
            yield call | {"keywords": {"dtype": "float32", "size": _SIZE}}


def _generate_ars_entries():
    """Yield a call for each use of the engine. The samplers are those of the other engines."""
    core_calls = [
        _create_call("random", size=_SIZE),
        _create_call("standard_normal", size=_SIZE),
        _create_call("integers", 2**28 - 10**7, size=_SIZE),
        _create_call("zipf", 3.0, size=_SIZE),
        _create_call("standard_gamma", 0.5, size=_SIZE),
        _create_call("spawn", 3),
        _create_call("permutation", 5000),
    ]
    other_calls = [
        *(_create_call(method, dtype="float32", size=_SIZE) for method in ("random", "standard_normal")),
        _create_call("standard_exponential", size=_SIZE),
        _create_call("integers", -(2**62), 2**63 - 1, size=_SIZE),
        _create_call("bytes", _SIZE),
        _create_call("poisson", 100.0, size=_SIZE),
        _create_call("choice", 6, _SIZE, p=_WEIGHTS),
        _create_call("dirichlet", [0.5, 2.0, 7.0], size=_SIZE),
        _create_call("sample", 1000, 400, keep_order=False),
        _create_call("sample", 6, 5, weights=_WEIGHTS, keep_order=False, size=500),
        _create_call("shuffle", list(range(40))),
        _create_call("permuted", [list(range(12))] * 3, axis=0),
        _create_call("iter_sample", 50_000, 3000),
        _create_call("bijection", 5000),
        *(_create_call("categorical", _LOGITS[:n], size=999) for n in (7, 67)),
        _create_call("sample", 8, 2, by=[*"abaabbab"], size=9),
        _create_call("sample", 6, 3, inclusion_weights=_WEIGHTS, size=50),
    ]
    fields = _create_generator_fields("ars7")
    yield from (fields | call | {"core": call in core_calls} for call in core_calls + other_calls)
    yield fields | _EXTREME_FIELDS | _create_call("random", size=9) | {"core": True}
    yield fields | {"position": "0"} | _create_call("keyed", [*_LABELS, "x" * 300], repeat=600) | {"core": False}


def generate_entries():
    """Yield the entries of golden.json, without their digests."""
    yield from _generate_ars_entries()
    calls = list(_generate_calls())
    dtype_variants = [call for call in _generate_dtype_variants(calls) if call not in calls]
    for engine in _SEEDS:
        for call in calls:
            yield (
                _create_generator_fields(engine)
                | call
                | {"core": engine == "philox" or call["method"] in _CORE_METHODS}
            )
    yield from (_create_generator_fields("philox") | call | {"core": False} for call in dtype_variants)
    yield from _generate_design_entries()
    for call in _BATCHED_CALLS:
        yield _create_generator_fields("philox") | _create_call(*call, size=[1001, 3]) | {"core": False}
    for seed in (0, 2**200, "", "é", [1, 0], [[2**64, "x"], []]):
        yield (
            _create_generator_fields("philox")
            | {"seed": seed, "child": [], "position": "0"}
            | _create_call("random", size=4)
            | {"core": True}
        )
    clamped = {"position": "3111335", "core": True}  # Its half word rounds to 1 in float32.
    yield _create_generator_fields("philox") | _create_call("standard_exponential", dtype="float32", size=2) | clamped
    for engine in _SEEDS:
        yield _create_generator_fields(engine) | _EXTREME_FIELDS | _create_call("random", size=9) | {"core": True}
    for engine in _SEEDS:
        fields = _create_generator_fields(engine)
        yield fields | {"child": _LABELS} | _create_call("random", size=4) | {"core": True}
        keyed_call = _create_call("keyed", [*_LABELS, "é" * 53, "x" * 300], repeat=600)
        yield fields | {"position": "0"} | keyed_call | {"core": engine == "philox"}


def _get_entry_key(case):
    return json.dumps(
        {field: value for field, value in case.items() if field not in ("sha256", "core")}, sort_keys=True
    )


if __name__ == "__main__":
    digests = {_get_entry_key(case): case["sha256"] for case in golden.load_cases() + golden.load_operator_cases()}
    sections = [
        (generate_entries(), golden.compute_case_digest),
        (generate_operator_entries(), golden.compute_operator_digest),
    ]
    lines = [
        json.dumps(entry | {"sha256": digests.get(_get_entry_key(entry)) or compute_digest(entry)})
        for entries, compute_digest in sections
        for entry in entries
    ]
    Path(golden.__file__).with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
