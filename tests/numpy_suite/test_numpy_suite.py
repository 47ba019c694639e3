"""NumPy's own generator tests, from its installed wheel. Every deviation must be listed in `expected_deviations`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.numpy_suite.expected_deviations import DOCUMENTED, get_expected_categories

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("line", DOCUMENTED)
def test_documented_deviation_is_a_line_of_the_numpy_page(line):
    assert line in (ROOT / "docs" / "numpy.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_numpy_tests_deviate_exactly_as_expected(tmp_path):
    command = [sys.executable, "-m", "tests.numpy_suite.runner", tmp_path / "report.json"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=1800)
    assert process.returncode == 0, process.stdout + process.stderr
    report, expected = json.loads((tmp_path / "report.json").read_text()), get_expected_categories()
    assert report["status"] == pytest.ExitCode.TESTS_FAILED, process.stdout
    deviations = report["deviations"]
    actual = {(name, category) for name, categories in deviations.items() for category in categories}
    unexpected_failures = {(name, category): deviations[name][category] for name, category in actual - expected}
    assert not unexpected_failures
    assert not expected - actual, "These deviations no longer occur."
    assert report["passed_count"] > 800
