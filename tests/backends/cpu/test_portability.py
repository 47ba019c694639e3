import hashlib
import platform

import numpy as np
import pytest

import samebits
from samebits.math import float_mode

ON_X86 = platform.machine() in ("x86_64", "AMD64")
NO_FMA_IN_LIBM = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2"}


@pytest.fixture
def assert_same_in_environment(python):
    """A function that asserts that `calls` give the same bytes in a process with extra `environment` variables."""

    def check(calls, **environment):
        digests = f"[hashlib.sha256(eval('samebits.default_rng(1).' + call)).hexdigest() for call in {calls}]"
        actual = python(f"import hashlib, numpy as np, samebits; print(*{digests})", **environment).split()
        assert actual == eval(digests, {"hashlib": hashlib, "np": np, "samebits": samebits})

    return check


@pytest.mark.skipif(not ON_X86, reason="other processors always have FMA")
def test_values_are_equal_without_hardware_fma(assert_same_in_environment):
    bound = (6 / 1420) ** 0.5
    calls = [f"uniform({-bound}, {bound}, (1164, 256), dtype=np.float32)", "normal(1.5, 3.0, 100)"]
    assert_same_in_environment(calls, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="", **NO_FMA_IN_LIBM)


def test_values_are_equal_with_another_libm_variant(assert_same_in_environment):
    """The variants disagree on fewer than one value in 1,000, so the draws are longer than those of the digests."""
    calls = ["lognormal(0, 1", "standard_gamma(0.5", "beta(0.5, 0.5", "weibull(1.5"]
    assert_same_in_environment([f"{call}, size=200_000)" for call in calls], **NO_FMA_IN_LIBM)


@pytest.mark.parametrize("core", ["Prescott", "Nehalem"] if ON_X86 else ["ARMV8"])
def test_values_are_equal_with_another_blas_core(core, assert_same_in_environment):
    equal, singular = "np.where(np.eye(5), 1, 0.7)", "np.where(np.eye(5), 1, -0.25)"
    calls = [f"multivariate_normal(np.zeros(5), {cov}, 1000)" for cov in (equal, singular)]
    assert_same_in_environment(calls, OPENBLAS_CORETYPE=core)


@pytest.mark.parametrize("threads", [1, 2])
def test_values_are_equal_under_flush_to_zero(threads):
    def draw():
        rng = samebits.default_rng(1, threads=threads)
        values = [rng.exponential(1e-310, size) for size in (None, 10, 10**6)]
        values += [rng.standard_gamma(1e-3, 10**6), rng.dirichlet([1e-3] * 3, 10**5)]
        values += [rng.exponential(scale, 10), rng.normal(0, 1e-40, 10, dtype="f4")]
        values += [rng.exponential(np.array([scale] * 3)), rng.multinomial(2**62, np.array([1, scale]), 3)]
        values += [rng.dirichlet(np.array([tiny, tiny])), rng.multinomial(9, np.array([0.5, 0.5]))]
        values += [samebits.trace.record(rng).sample(3, 3, weights=np.array([tiny, 1, tiny]), keep_order=False)]
        values += [
            (keyed := rng.keyed([1, 2])).exponential(tiny, 3),
            keyed.position,
            rng.lazy.exponential(tiny, 9)[::2],
        ]
        values += [rng.categorical(np.tile([0, tiny], (count, 1)), temperature=0) for count in (1, 40)]
        with pytest.raises(ValueError, match="scale"):
            rng.lazy.exponential(-1e-310, 9)
        with pytest.raises(ValueError, match="pvals"):
            rng.multinomial(1, np.array([1, -1e-310]))
        return [np.asarray(value).tobytes() for value in values]

    scale, tiny = np.float32(1e-40), 1e-310
    expected = draw()
    float_mode._swap_flags()(0x8040 if ON_X86 else 1 << 24)
    try:
        assert tiny * 0.5 == 0
        assert draw() == expected
        assert tiny * 0.5 == 0
    finally:
        float_mode._swap_flags()(0)
