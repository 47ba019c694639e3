import platform

import pytest
from llvmlite import binding

from samebits.jit import cache
from samebits.jit.portable_targets import TARGETS, list_compatible_targets

WITH_VAES, WITH_AES, BASELINE = TARGETS["x86-64-v3"]


def list_features(host_features):
    return [features for _, _, features in list_compatible_targets(("triple", "host", host_features))]


@pytest.mark.parametrize(
    ("extensions", "expected"),
    [
        ("+aes,+vaes,+avx512f", [WITH_VAES, WITH_AES, BASELINE]),
        ("+aes,-vaes", [WITH_AES, BASELINE]),
        ("-aes,+vaes", [BASELINE]),
    ],
)
def test_variants_with_the_hosts_aes_instructions_come_first(extensions, expected):
    assert list_features(f"{extensions},{BASELINE.features}") == [variant.features for variant in expected]


@pytest.mark.parametrize("feature", ["avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave", "popcnt"])
def test_host_without_a_feature_of_the_level_gets_no_portable_target(feature):
    assert list_features(WITH_VAES.features.replace(f"+{feature},", f"-{feature},")) == []


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="requires an x86-64 CPU")
def test_llvm_detects_every_feature_that_a_target_names():
    assert {feature[1:] for feature in WITH_VAES.features.split(",")} <= set(binding.get_host_cpu_features())


def test_native_entry_is_preferred_and_a_worker_accepts_no_other(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "_list_build_directories", lambda: [tmp_path / "build"])

    def list_keys(cpu_name, features):
        return cache.list_kernel_keys("kernel", (), ("triple", cpu_name, features))

    for variant in (BASELINE, WITH_AES):
        cache.write_entry(list_keys(*variant)[0], variant.features.encode())
    native_keys = list_keys("host", WITH_VAES.features)
    assert cache.read_entry(*native_keys) == WITH_AES.features.encode()
    assert cache.read_entry(*list_keys("host", BASELINE.features)) == BASELINE.features.encode()
    assert cache.read_entry(*list_keys("generic", "")) is None
    cache.write_entry(native_keys[0], b"native")
    assert cache.read_entry(*native_keys) == b"native"
    monkeypatch.setattr(cache, "is_precompiling", True)
    assert cache.read_entry(*list_keys(*WITH_VAES)) is None
