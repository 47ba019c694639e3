"""Portable CPU targets, whose cached code serves every CPU that has their features."""

from typing import NamedTuple

type CodegenTarget = tuple[str, str, str]
"""Numba's description of the code that it generates: LLVM's triple, CPU name and feature string."""


class Target(NamedTuple):
    cpu_name: str
    features: str
    """LLVM's feature string. It lists all the features that `cpu_name` implies, so that a host can be checked."""

    def list_missing_features(self, features: str) -> list[str]:
        """Return the features that a CPU with the LLVM feature string `features` lacks to run this target's code."""
        return sorted(feature[1:] for feature in set(self.features.split(",")) - set(features.split(",")))


_X86_64_V3_FEATURES = (
    "+64bit,+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,"
    "+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+xsave"
)
TARGETS = {
    "x86-64-v3": tuple(Target("x86-64-v3", _X86_64_V3_FEATURES + aes) for aes in (",+aes,+vaes", ",+aes", "")),
}
"""The variants of each target, fastest first. Only the last lacks AES instructions, which no x86-64 level includes."""


def list_compatible_targets(native_target: CodegenTarget) -> list[CodegenTarget]:
    """Return the portable targets whose code runs wherever that of `native_target` does, fastest first."""
    triple, _, features = native_target
    variants = [variant for variants in TARGETS.values() for variant in variants]
    return [(triple, *variant) for variant in variants if not variant.list_missing_features(features)]
