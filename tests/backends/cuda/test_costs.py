"""The costs of a GPU call, counted by the emulator: launches, waits, bytes copied to the host and Philox blocks."""

import re
import tracemalloc

import numpy as np
import pytest

import samebits

N = 4000


@pytest.fixture
def evaluate(host_gpu):
    """Return a function that evaluates an expression with zeroed counters, among inputs that are on the GPU."""
    rng, to_device = samebits.default_rng(1, device="cuda"), host_gpu.xp.asarray
    scope = {"samebits": samebits, "rng": rng, "N": N, "floats": to_device(np.linspace(1, 2, N))}
    scope |= {"integers": to_device(np.arange(N)), "p": to_device(np.full(N, 1 / N)), "cov": to_device(np.eye(20))}
    scope |= {"lazy": rng.lazy.normal(size=(10**6, 10**6)), "keyed": rng.keyed(scope["integers"])}

    def evaluate_expression(expression):
        host_gpu.reset_counters()
        return eval(expression, scope)

    return evaluate_expression


@pytest.mark.parametrize(
    "call",
    [
        "rng.random(1023, 'f4')",
        "rng.standard_normal((3, 5))",
        "rng.standard_normal(out=floats[1::3])",
        "rng.integers(0, 1000, N)",
        "rng.standard_gamma(2.5, N)",
        "rng.poisson(77.7, N)",
        "lazy[5:37, 3:35]",
        "keyed.normal()",
        "keyed.normal(size=19)",
        "keyed.sample(50, 3)",
        "rng.sample(10**18, 5, size=N)",
        "rng.permutation(N)",
    ],
)
def test_draw_with_scalar_parameters_is_one_launch_and_no_wait(call, evaluate, host_gpu):
    evaluate(call)
    assert (host_gpu.counters.launch_count, host_gpu.counters.wait_count) == (1, 0)


@pytest.mark.parametrize(
    "call",
    [
        "rng.normal(floats, floats)",
        "rng.lazy.normal(floats, floats)[:]",
        "rng.integers(integers, integers + 5)",
        "rng.binomial(integers, 0.25)",
        "rng.hypergeometric(integers, integers, integers)",
        "rng.keyed(integers).normal()",
        "keyed.normal(floats)",
        "rng.keyed(integers[:9]).sample(50, 3, size=20)",
        "lazy[integers, 5]",
        "rng.bijection(10**9)[integers]",
        "rng.choice(N, 9, p=p)",
        "rng.choice(floats, 9, p=samebits.Weights(floats))",
        "rng.choice(N, 9, replace=False, p=p)",
        "rng.sample(floats, 99, weights=floats)",
        "rng.sample(N, 99, weights=samebits.Weights.from_log(floats))",
        "rng.multinomial(1, p.reshape(4, -1) * 4)",
        "rng.multinomial(integers, [0.5, 0.5])",
        "rng.dirichlet(floats)",
        "rng.multivariate_hypergeometric(integers, 9)",
        "rng.multivariate_normal(floats[:20], cov)",
        "rng.permutation(floats)",
        "rng.permuted(floats.reshape(4, -1), axis=1)",
        "rng.shuffle(floats)",
    ],
)
def test_call_copies_at_most_64_bytes_of_its_device_inputs_to_the_host(call, evaluate, host_gpu):
    evaluate(call)
    assert host_gpu.counters.launch_count
    assert host_gpu.counters.bytes_to_host <= 64


@pytest.mark.parametrize(
    ("call", "minimum", "maximum"),
    [
        ("rng.random(N, 'f4')", 0.2, 0.25),
        ("rng.standard_normal(N)", 0.4, 0.5),
        ("rng.integers(0, 1000, N)", 0.2, 0.3),
        ("rng.poisson(100, N)", 0.2, 0.3),
        ("rng.standard_gamma(2.5, N)", 0.6, 1),
        ("keyed.normal()", 0.8, 1),
    ],
)
def test_neighboring_positions_share_philox_blocks(call, minimum, maximum, evaluate, host_gpu):
    """The minimum shows that the count works. It allows for the products that the compiler shares between blocks."""
    host_gpu.geometry = (16, 256)
    evaluate(call)
    assert minimum <= host_gpu.philox_block_count / N <= maximum


@pytest.mark.parametrize("call", ["rng.random(N, 'f4')", "rng.standard_normal(N)", "rng.integers(0, 1000, N)"])
def test_aligned_groups_are_stored_as_16_byte_vectors(call, evaluate, host_gpu):
    """With its scalar stores removed, the kernel still writes nearly every value."""
    expected = eval(call, {"rng": samebits.default_rng(1), "N": N})
    host_gpu.edit_ptx = lambda ptx: re.sub(r"\bst\.(?!\S*(v4\.\w32|v2\.\w64))[^;]*;", "", ptx)
    actual = eval(call, {"rng": samebits.default_rng(1, device="cuda"), "N": N})
    assert np.array_equal(actual.get(), expected)


@pytest.mark.parametrize("n", [10**5, 10**9, 2**63])
def test_sample_needs_memory_proportional_to_k_at_any_n(n, evaluate):
    evaluate(f"rng.sample({n}, N)")
    tracemalloc.start()
    evaluate(f"rng.sample({n}, N)")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 8 * N <= peak <= 80 * N
