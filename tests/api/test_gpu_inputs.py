"""Arguments that are on the GPU stay there, and give the values that their host copies give."""

import numpy as np
import pytest

import samebits
from samebits.validation.arrays import to_numpy

ARRAYS = {
    "floats": np.linspace(0.5, 3, 40),
    "counts": np.arange(1, 41),
    "p": np.arange(1, 41) / 820,
    "logits": np.r_[np.linspace(-3, 3, 37), -1e30, -1e9, -np.inf],
    "cov": np.cov(np.random.default_rng(0).normal(size=(40, 10))).round(9),
}
CALLS = [
    "rng.normal(floats)",
    "rng.integers(counts, dtype=np.int32)",
    "rng.choice(40, 9, p=p)",
    "rng.choice(np.arange(40.0), p=p)",
    "rng.choice(floats, 9, p=samebits.Weights(floats))",
    "rng.sample(floats, 39, weights=samebits.Weights.from_log(logits), keep_order=False)",
    "rng.keyed(counts).normal(floats)",
    "rng.keyed(counts).sample(floats, 3, size=2)",
    "rng.keyed(counts).permutation(floats)",
    "rng.lazy.normal(floats, size=(50, 40))[counts, ::-3]",
    "rng.lazy.normal(floats, size=(50, 40))[3:9, ::-3]",
    "rng.lazy.dirichlet(floats, 50)[counts, 2:5]",
    "rng.bijection(1000)[counts - 20]",
    "rng.multinomial(counts, p)",
    "rng.multivariate_hypergeometric(counts, 50)",
    "rng.multivariate_normal(floats, cov)",
    "rng.permuted(cov, axis=0)",
    "(rng.shuffle(x := floats.copy()), x)[1]",
]


@pytest.mark.parametrize("call", CALLS)
def test_call_with_gpu_arguments_equals_cpu_and_reads_back_few_bytes(call, host_gpu):
    def evaluate(device, arrays):
        return eval(call, {"rng": samebits.default_rng(1, device=device), "np": np, "samebits": samebits, **arrays})

    result = evaluate("cuda", {name: host_gpu.xp.asarray(array) for name, array in ARRAYS.items()})
    assert host_gpu.counters.bytes_to_host <= 64 * (1 + call.count("Weights"))  # Building `Weights` is a second call.
    assert np.array_equal(to_numpy(result), evaluate("cpu", ARRAYS))
