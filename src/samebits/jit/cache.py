"""The disk cache of compiled code, for every backend.

An entry is one file, named by a digest of everything that its code depends on, so it cannot go stale. The file starts
with a checksum, and a damaged entry is a cache miss that the next write replaces. `samebits.jit.pruning` deletes the
entries of other versions.
"""

import contextlib
import functools
import hashlib
import sys
import sysconfig
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

import llvmlite
import numba
import numpy as np
from numba.core import config
from numba.misc.appdirs import AppDirs

from samebits.jit import pruning
from samebits.jit.portable_targets import CodegenTarget, list_compatible_targets
from samebits.jit.pruning import PACKAGE_DIRECTORY

_CHECKSUM_SIZE = 32
_CODE_SETTINGS = (
    "BOUNDSCHECK",
    "CUDA_DEBUGINFO_DEFAULT",
    "DEBUG_JIT",
    "DEBUG_NRT",
    "DEBUGINFO_DEFAULT",
    "DISABLE_INTEL_SVML",
    "ENABLE_PROFILING",
    "EXTEND_VARIABLE_LIFETIMES",
    "LLVM_REFPRUNE_FLAGS",
    "LLVM_REFPRUNE_PASS",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
)
"""The attributes of `numba.config` that change generated code, apart from those that only select its target."""

is_precompiling = False
"""Whether this process is a worker of `samebits compile`, which must store each kernel for exactly its own target."""


def compute_source_digest(layers: Iterable[str]) -> str:
    """Return a digest of the Python files under `layers`, which are directories relative to the package.

    Call it at import, since the files may change while the process runs.
    """
    digest = hashlib.sha256()
    for path in sorted(path for layer in layers for path in (PACKAGE_DIRECTORY / layer).rglob("*.py")):
        digest.update(path.relative_to(PACKAGE_DIRECTORY).as_posix().encode())
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


_BUILD_KEY_PARTS = (
    compute_source_digest(["jit", "math", "engines", "distributions", "sampling", "backends/cpu", "emulate"]),
    sys.implementation.cache_tag,
    sysconfig.get_config_var("EXT_SUFFIX"),
    numba.__version__,
    llvmlite.__version__,
    np.__version__,
)
_BUILD_NAME = pruning.BUILD_PREFIX + hashlib.sha256(repr(_BUILD_KEY_PARTS).encode()).hexdigest()[:12]


def compute_cache_key(name: str, key_parts: tuple[object, ...]) -> str:
    """Return the identifier `name` followed by a digest of `key_parts`, the sources, versions and Numba's settings.

    The `repr` of each of `key_parts` must be the same in every process.
    """
    config.reload_config()  # as each compilation does
    settings = [getattr(config, setting) for setting in _CODE_SETTINGS]
    return f"{name}_{hashlib.sha256(repr((_BUILD_KEY_PARTS, settings, key_parts)).encode()).hexdigest()[:32]}"


def list_kernel_keys(name: str, key_parts: tuple[object, ...], native_target: CodegenTarget) -> list[str]:
    """Return the key of a CPU kernel for `native_target`, and then its keys for the portable targets that can serve."""
    targets = [native_target, *([] if is_precompiling else list_compatible_targets(native_target))]
    return [compute_cache_key(name, (target, key_parts)) for target in targets]


def _list_numba_directories() -> list[Path]:
    """Return `NUMBA_CACHE_DIR` if it is set, and Numba's user cache directory."""
    configured = [Path(config.CACHE_DIR)] if config.CACHE_DIR else []
    return [*configured, Path(AppDirs(appname="numba", appauthor=False).user_cache_dir)]


def _list_build_directories() -> list[Path]:
    """Return the directories that may hold this build's entries, in the order in which Numba tries its own."""
    *configured, user_directory = (directory / "samebits" for directory in _list_numba_directories())
    return [directory / _BUILD_NAME for directory in (*configured, PACKAGE_DIRECTORY / "__pycache__", user_directory)]


def _is_writable(directory: Path) -> bool:
    """Create `directory` if it is missing, and return whether a file can be created in it."""
    probe_path = directory / f"{uuid.uuid4().hex}.tmp"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        probe_path.touch()
        probe_path.unlink()
    except OSError:
        return False
    return True


def find_output_directory() -> Path:
    """Return the directory that receives new entries, which is the first writable one."""
    directories = _list_build_directories()
    if (directory := next(filter(_is_writable, directories), None)) is None:
        paths = ", ".join(str(directory.parent) for directory in directories)
        raise OSError(f"expected a writable cache directory, got none among {paths}: set NUMBA_CACHE_DIR")
    return directory


def _write_atomically(path: Path, content: bytes) -> None:
    temporary_path = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        temporary_path.write_bytes(content)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@functools.cache
def _record_use(directory: Path) -> None:
    """Once in each process, mark the build in `directory` as used, and delete stale ones. Skip a read-only cache."""
    with contextlib.suppress(OSError):
        _write_atomically(directory / pruning.OWNER_FILE_NAME, pruning.compute_new_owner(directory))
        pruning.delete_stale_builds(directory)
        pruning.delete_numba_entries(_list_numba_directories())


def _compute_checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def _read_payload(directory: Path, key: str) -> bytes | None:
    """Return the payload of `key` in `directory`, or None if its entry is missing or damaged."""
    try:
        content = (directory / f"{key}.bin").read_bytes()
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
    return payload if checksum == _compute_checksum(key, payload) else None


def read_entry(*keys: str) -> bytes | None:
    """Return the payload of the first of `keys` that has an intact entry, or None.

    The search covers the first writable directory, and every read-only one.
    """
    directories = _list_build_directories()
    for key in keys:
        for index, directory in enumerate(directories):
            payload = _read_payload(directory, key)
            if payload is not None and not (any(map(_is_writable, directories[:index])) and _is_writable(directory)):
                _record_use(directory)
                return payload
    return None


def write_entry(key: str, payload: bytes) -> None:
    """Atomically store `payload`. With no writable directory or a full disk, raise only if `is_precompiling`."""
    try:
        directory = find_output_directory()
        _record_use(directory)
        _write_atomically(directory / f"{key}.bin", _compute_checksum(key, payload) + payload)
    except OSError:
        if is_precompiling:
            raise


def load_or_build(name: str, key_parts: tuple[object, ...], build: Callable[[], bytes]) -> bytes:
    """Return the cached payload for `compute_cache_key(name, key_parts)`. On a miss, store the result of `build()`."""
    key = compute_cache_key(name, key_parts)
    payload = read_entry(key)
    if payload is None:
        payload = build()
        write_entry(key, payload)
    return payload
