"""Delete the cached code of other builds. A *build* is one version of the compiled sources and of the libraries.

Several installations may share a cache directory, so each build has a subdirectory that records who uses it. Deleting
an entry that a process still needs is only a cache miss.
"""

import contextlib
import hashlib
import platform
import shutil
import sys
import time
from pathlib import Path

from numba.core.caching import _CacheLocator

PACKAGE_DIRECTORY = Path(__file__).parents[1]
BUILD_PREFIX = "samebits-build-"
OWNER_FILE_NAME = "owner"
"""In a build's directory, the id of the only installation that has used it, or `_SHARED`."""
MAX_IDLE_SECONDS = 30 * 24 * 3600
_SHARED = b"shared"
# Containers with different versions can have equal paths, but have different host names.
_INSTALLATION_ID = hashlib.sha256(repr((platform.node(), sys.prefix, str(PACKAGE_DIRECTORY))).encode()).digest()
_NUMBA_CACHED_PACKAGES = ("api", "backends/cpu", "distributions", "emulate", "engines", "portable", "sampling")
"""The subpackages whose kernels version 0.1 stored in Numba's own cache."""


def _read_owner(build_directory: Path) -> bytes | None:
    try:
        return (build_directory / OWNER_FILE_NAME).read_bytes()
    except OSError:
        return None


def compute_new_owner(build_directory: Path) -> bytes:
    """Return the content that the owner file of `build_directory` must have once this installation has used it."""
    return _INSTALLATION_ID if _read_owner(build_directory) in (None, _INSTALLATION_ID) else _SHARED


def delete_stale_builds(current_directory: Path) -> None:
    """Delete each sibling of `current_directory` that only this installation has used, or that has been idle too long.

    A directory's modification time is its last use, since each process replaces the owner file.
    """
    for directory in current_directory.parent.glob(f"{BUILD_PREFIX}*"):
        with contextlib.suppress(OSError):
            is_idle = time.time() - directory.stat().st_mtime > MAX_IDLE_SECONDS
            if directory != current_directory and (is_idle or _read_owner(directory) == _INSTALLATION_ID):
                shutil.rmtree(directory)


def delete_numba_entries(numba_directories: list[Path]) -> None:
    """Delete the files of Numba's own cache for this package's path, beside the package and in `numba_directories`."""
    for source_directory in (PACKAGE_DIRECTORY / name for name in _NUMBA_CACHED_PACKAGES):
        subpath = _CacheLocator.get_suitable_cache_subpath(source_directory / "__init__.py")
        for directory in (source_directory / "__pycache__", *(parent / subpath for parent in numba_directories)):
            with contextlib.suppress(OSError):
                for path in list(directory.glob("*.nb[ci]")):
                    path.unlink()
