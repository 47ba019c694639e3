import os
import time

import numba
import pytest
from numba.core.caching import _CacheLocator

from samebits.jit import cache, pruning


@pytest.fixture
def run_installation(monkeypatch, tmp_path):
    """A function that uses the cache as a new process of `installation` at `version`, and returns whether it hit."""
    numba.core.config.reload_config()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def run(installation, version):
        monkeypatch.setattr(pruning, "_INSTALLATION_ID", installation.encode())
        monkeypatch.setattr(cache, "_BUILD_NAME", f"{pruning.BUILD_PREFIX}{version}")
        cache._record_use.cache_clear()
        builds = []
        assert cache.load_or_build("entry", (), lambda: builds.append(version) or b"code") == b"code"
        return not builds

    return run


def list_versions(directory):
    return sorted(path.name.removeprefix(pruning.BUILD_PREFIX) for path in (directory / "samebits").iterdir())


def age_directories(directory, seconds):
    for path in (directory / "samebits").iterdir():
        os.utime(path, (time.time(), path.stat().st_mtime - seconds))


def test_upgrade_deletes_the_previous_version(run_installation, tmp_path):
    assert [run_installation("a", version) for version in (1, 1, 2, 3, 3)] == [False, True, False, False, True]
    assert list_versions(tmp_path) == ["3"]


def test_installations_with_different_versions_keep_each_others_entries(run_installation):
    assert [run_installation(*process) for process in [("a", 1), ("b", 2)] * 2] == [False, False, True, True]


@pytest.mark.parametrize("order", ["ab", "ba", "aba"])
def test_upgrade_keeps_a_version_that_another_installation_uses(order, run_installation):
    for installation in order:
        run_installation(installation, 1)
    run_installation("a", 2)
    assert run_installation("b", 1)


def test_only_idle_versions_expire_and_a_cache_hit_counts_as_use(run_installation, tmp_path):
    run_installation("a", 1)
    run_installation("b", 2)
    (tmp_path / "samebits" / "unrelated").mkdir()
    age_directories(tmp_path, pruning.MAX_IDLE_SECONDS - 3600)
    assert run_installation("a", 1)
    age_directories(tmp_path, 7200)
    run_installation("c", 3)
    assert list_versions(tmp_path) == ["1", "3", "unrelated"]


def test_numba_cache_files_are_deleted_only_for_this_package_path(run_installation, tmp_path, monkeypatch):
    package, other_package = tmp_path / "site" / "samebits", tmp_path / "other_site" / "samebits"
    monkeypatch.setattr(pruning, "PACKAGE_DIRECTORY", package)
    configured, other_configured = (
        tmp_path / _CacheLocator.get_suitable_cache_subpath(str(root / "backends" / "cpu" / "draws.py"))
        for root in (package, other_package)
    )
    stale = [package / "emulate/__pycache__/a.py314.nbi", configured / "a.py314.nbi", configured / "a.py314.1.nbc"]
    kept = [package / "emulate/__pycache__/a.cpython-314.pyc", other_configured / "a.py314.nbi"]
    for path in stale + kept:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    run_installation("a", 1)
    assert [path for path in stale + kept if path.exists()] == kept
