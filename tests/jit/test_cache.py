import os
import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest

import samebits
from samebits.jit import cache
from samebits.jit.cache import load_or_build

DRAW = """
import sys, samebits
from numba.core import event
rng = samebits.default_rng(1)
with event.install_recorder("numba:compile") as compilations:
    print(rng.random(), rng.random(5)[-1], rng.random(5, "f4")[-1].item())
print("cold" if compilations.buffer else "warm")
assert "numba_cuda" not in sys.modules
"""


@pytest.fixture
def expected():
    rng = samebits.default_rng(1)
    return f"{rng.random()} {rng.random(5)[-1]} {rng.random(5, 'f4')[-1].item()}"


@pytest.fixture
def package_copy(tmp_path):
    shutil.copytree(Path(samebits.__file__).parent, tmp_path / "samebits", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path / "samebits"


@pytest.fixture(scope="module")
def original_warm_cache(python, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cache")
    assert python(DRAW, NUMBA_CACHE_DIR=str(directory)).endswith("cold")
    return directory


@pytest.fixture
def warm_cache(original_warm_cache, tmp_path):
    return shutil.copytree(original_warm_cache, tmp_path / "cache")


def damage_file(path, rng):
    """Flip a bit, zero a 4 KB block, truncate or insert bytes, at a random offset."""
    content = original = path.read_bytes()
    while content == original:
        offset = rng.randrange(len(original))
        head, tail = original[:offset], original[offset:]
        flipped = bytes([tail[0] ^ 1 << rng.randrange(8)]) + tail[1:]
        content = head + rng.choice([flipped, bytes(len(tail[:4096])) + tail[4096:], b"", rng.randbytes(8) + tail])
    path.write_bytes(content)


def test_entry_damaged_at_any_offset_is_rebuilt_once(monkeypatch, tmp_path):
    numba.core.config.reload_config()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    rng, payload = random.Random(1), random.Random(0).randbytes(200)
    assert load_or_build("entry", (1,), lambda: payload) == payload
    (path,) = tmp_path.rglob("*.bin")
    for _ in range(300):
        damage_file(path, rng)
        assert load_or_build("entry", (1,), lambda: payload) == payload
        assert load_or_build("entry", (1,), lambda: pytest.fail("the entry was not repaired")) == payload
    assert load_or_build("entry", (2,), lambda: b"other") == b"other"
    (other_path,) = set(tmp_path.rglob("*.bin")) - {path}
    shutil.copyfile(path, other_path)
    assert load_or_build("entry", (2,), lambda: b"rebuilt") == b"rebuilt"


@pytest.mark.parametrize(("writable", "expected"), [("ab", None), ("a", b"code"), ("b", b"code"), ("", b"code")])
def test_later_directory_is_read_unless_it_and_an_earlier_one_are_writable(writable, expected, monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "_list_build_directories", lambda: [tmp_path / "b"])
    cache.write_entry("key", b"code")
    monkeypatch.setattr(cache, "_list_build_directories", lambda: [tmp_path / "a", tmp_path / "b"])
    monkeypatch.setattr(cache, "_is_writable", lambda directory: directory.name in writable)
    assert cache.read_entry("key") == expected


@pytest.mark.parametrize("seed", range(3))
def test_damaged_kernels_give_usual_values_and_are_repaired(seed, python, expected, warm_cache):
    rng = random.Random(seed)
    for path in sorted(warm_cache.rglob("*.bin")):
        damage_file(path, rng)
    assert python(DRAW, NUMBA_CACHE_DIR=str(warm_cache)).splitlines() == [expected, "cold"]
    assert python(DRAW, NUMBA_CACHE_DIR=str(warm_cache)).splitlines() == [expected, "warm"]


@pytest.mark.slow
def test_concurrent_cold_processes_leave_a_warm_cache(python, expected, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        outputs = list(pool.map(lambda _: python(DRAW, NUMBA_CACHE_DIR=str(tmp_path)), range(8)))
    assert {output.splitlines()[0] for output in outputs} == {expected}
    assert python(DRAW, NUMBA_CACHE_DIR=str(tmp_path)).splitlines() == [expected, "warm"]


def test_identical_checkouts_share_entries(python, expected, warm_cache, package_copy):
    output = python(DRAW, NUMBA_CACHE_DIR=str(warm_cache), PYTHONPATH=str(package_copy.parent))
    assert output.splitlines() == [expected, "warm"]


def test_editing_a_callee_invalidates_the_cache_beside_the_package(python, expected, package_copy):
    environment = {"PYTHONPATH": str(package_copy.parent), "NUMBA_CACHE_DIR": "", "PYTHONDONTWRITEBYTECODE": "1"}
    assert python(DRAW, **environment).splitlines() == [expected, "cold"]
    assert list(package_copy.glob("__pycache__/*/*.bin"))
    path = package_copy / "engines" / "philox.py"
    status = path.stat()
    path.write_text(re.sub("(?i)0xD251_?1F53", "0xD2511F55", path.read_text()))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not set(python(DRAW, **environment).splitlines()[0].split()) & set(expected.split())
    assert len(list(package_copy.glob("__pycache__/*"))) == 1, "the entries of the previous sources remain"


def test_each_setting_that_changes_code_changes_the_key(python):
    settings = {"OPT": "0", "LOOP_VECTORIZE": "0", "SLP_VECTORIZE": "1", "BOUNDSCHECK": "1", "DEBUGINFO": "1"}
    program = f"""
import os
from samebits.jit.cache import compute_cache_key
print(compute_cache_key("entry", ()))
for name, value in {settings}.items():
    os.environ["NUMBA_" + name] = value
    print(compute_cache_key("entry", ()))
"""
    assert len(set(python(program).split())) == len(settings) + 1


def test_unoptimized_process_does_not_use_default_entries(python, expected, warm_cache):
    entries = {path: path.read_bytes() for path in warm_cache.rglob("*.bin")}
    assert python(DRAW, NUMBA_CACHE_DIR=str(warm_cache), NUMBA_OPT="0").splitlines() == [expected, "cold"]
    assert entries == {path: path.read_bytes() for path in entries}


def test_read_only_cache_is_warm(python, expected, warm_cache):
    """An audit hook denies the writes, since permissions do not stop root."""
    deny_writes = """
import os, sys
def deny_write(event, arguments):
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        raise PermissionError(arguments[0])
sys.addaudithook(deny_write)
"""
    assert python(deny_writes + DRAW, NUMBA_CACHE_DIR=str(warm_cache)).splitlines() == [expected, "warm"]


def test_full_disk_leaves_no_partial_entry(python, expected, tmp_path):
    pytest.importorskip("resource")
    limit_file_size = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    output = python(limit_file_size + DRAW, NUMBA_CACHE_DIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="1")
    assert output.splitlines() == [expected, "cold"]
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["owner"]


@pytest.mark.skipif(os.name != "posix", reason="requires a user cache directory that the environment selects")
def test_without_a_writable_directory_each_process_compiles(python, expected, package_copy, tmp_path):
    """A file occupies the path of each directory, since permissions do not stop root."""
    blocked = tmp_path / "blocked"
    for path in (blocked, *(init.with_name("__pycache__") for init in package_copy.rglob("__init__.py"))):
        path.touch()
    environment = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    assert python(DRAW, PYTHONPATH=str(tmp_path), **environment).splitlines() == [expected, "cold"]
    assert not list(tmp_path.rglob("*.bin"))
