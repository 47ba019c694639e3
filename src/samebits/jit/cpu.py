"""The instruction sets of the CPU that code is generated for. `NUMBA_CPU_FEATURES` can make it differ from the host."""

from numba.core.registry import cpu_target

from samebits.jit.numba_api import TypingContext


def get_cpu_typing_context() -> TypingContext:
    return cpu_target.typing_context


def has_cpu_feature(name: str) -> bool:
    """Return whether generated CPU code may use the LLVM feature `name`, such as "avx2"."""
    _, cpu_name, features = cpu_target.target_context.codegen().magic_tuple()
    if name == "aes" and cpu_name.startswith("apple-"):  # LLVM may report only the name of an Apple CPU.
        return "-aes" not in features.split(",")
    return f"+{name}" in features.split(",")


def has_only_avx2() -> bool:
    """Return whether the widest vectors are those of AVX2, which has only sixteen registers."""
    return has_cpu_feature("avx2") and not has_cpu_feature("avx512f")
