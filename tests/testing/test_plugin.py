import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import samebits

TESTS = """
import pathlib, uuid
import pytest

@pytest.fixture
def record_stream(samebits_rng):
    def write(name):
        pathlib.Path(__file__).with_name(f"{uuid.uuid4()}.stream").write_text(f"{name} {samebits_rng.state['stream']}")
    return write

def test_plain(record_stream):
    record_stream("test_plain")

class TestGroup:
    @pytest.mark.xdist_group("one")
    @pytest.mark.parametrize("word", ["a", "b-c"])
    def test_each(self, word, record_stream):
        record_stream(f"TestGroup::test_each[{word}]")

def test_unrelated():
    pass
"""
NAMES = ["test_plain", "TestGroup::test_each[a]", "TestGroup::test_each[b-c]"]


def get_expected_stream(name, seed):
    return samebits.default_rng(seed).child(f"test_it.py::{name}").state["stream"]


@pytest.fixture
def run_pytest(tmp_path):
    """Return a function that runs pytest with the plugin, and returns the output and the recorded streams."""
    (tmp_path / "pytest.ini").write_text("[pytest]")

    def run(tests, *options):
        (tmp_path / "test_it.py").write_text(tests)
        command = [sys.executable, "-m", "pytest", "-q", "-p", "samebits_pytest", *options]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
        return result.stdout + result.stderr, sorted(path.read_text() for path in tmp_path.glob("*.stream"))

    return run


@pytest.mark.parametrize(
    ("options", "names", "seeds", "passed"),
    [
        ([], NAMES, [0], 4),
        ([*(f"test_it.py::{name}" for name in NAMES[:0:-1]), "--samebits-seed=7"], NAMES[1:], [7], 2),
        (["--samebits-seeds", "3", "--samebits-seed=1e3", "-n2", "--dist=loadgroup"], NAMES, [1000, 1001, 1002], 10),
    ],
)
def test_fixture_stream_depends_only_on_test_id_and_seed(run_pytest, options, names, seeds, passed):
    output, streams = run_pytest(TESTS, *options)
    assert f"{passed} passed" in output
    assert "to reproduce" not in output
    assert streams == sorted(f"{name} {get_expected_stream(name, seed)}" for name in names for seed in seeds)


def test_seed_dependent_failure_prints_command_that_reproduces_it(run_pytest):
    failing_streams = [get_expected_stream("test_flaky[a b]", seed) for seed in (2, 4)]
    tests = f"""
import pytest
@pytest.mark.parametrize("word", ["a b"])
def test_flaky(samebits_rng, word):
    assert samebits_rng.state["stream"] not in {failing_streams}
"""
    output, _ = run_pytest(tests, "--samebits-seeds=5", "-n1")
    (line,) = (line for line in output.splitlines() if line.startswith("pytest "))
    assert line.endswith("# failed under 2 of 5 seeds: 2, 4")
    rerun_output, _ = run_pytest(tests, *shlex.split(line, comments=True)[1:])
    assert "1 failed" in rerun_output
    assert "pytest 'test_it.py::test_flaky[a b]' --samebits-seed=2\n" in rerun_output


def test_run_without_fixture_imports_no_numerical_library(run_pytest):
    tests = "import sys\ndef test_modules(): assert not {'samebits', 'numba', 'numpy', 'scipy'} & set(sys.modules)"
    assert "1 passed" in run_pytest(tests, "--samebits-seeds=3", "--disable-plugin-autoload")[0]


@pytest.mark.parametrize("option", ["--samebits-seeds=0", "--samebits-seeds=1e9", "--samebits-seed=abc"])
def test_invalid_option_prints_error_naming_it(run_pytest, option):
    output, _ = run_pytest("", option, "--disable-plugin-autoload")
    assert f"{option.split('=')[0]}: expected an integer from" in output


def test_entry_point_name_equals_module_name():
    """With another name, `-p samebits_pytest` would register an installed plugin twice."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert project["entry-points"]["pytest11"] == {"samebits_pytest": "samebits_pytest"}
