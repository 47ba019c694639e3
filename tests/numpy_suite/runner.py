"""Run NumPy's installed generator tests on samebits, and write each test's deviations to a JSON file.

Usage: `python -m tests.numpy_suite.runner REPORT.json`. It patches NumPy, so it needs a process of its own.
"""

import collections
import json
import random
import re
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

import samebits

TEST_FILES = ["test_generator_mt19937.py", "test_generator_mt19937_regressions.py", "test_smoke.py"]
COMPARISONS = ["assert_allclose", "assert_array_almost_equal", "assert_array_equal", "assert_equal"]


def create_generator(bit_generator):
    return samebits.default_rng(np.random.Generator(bit_generator).bytes(32))


class SubstitutionPlugin:
    """Substitutes our generator, and records each test's deviations by category.

    A category is "value" for a failed comparison, "message" for an error that only has other wording, "accepted" for
    an error that was not raised, or else the type of the exception.
    """

    def __init__(self):
        self.deviations, self.passed_count, self.test_name = collections.defaultdict(dict), 0, None

    def continue_after_mismatch(self, compare):
        """Wrap `compare` to record other values of the same shape, so that the test's later assertions still run."""

        def record_mismatch(actual, desired, *arguments, **keywords):
            try:
                compare(actual, desired, *arguments, **keywords)
            except AssertionError as error:
                if np.ndim(desired) and np.shape(actual) != np.shape(desired):
                    raise
                self.deviations[self.test_name]["value"] = str(error)

        return record_mismatch

    def record_exception(self, error):
        text = str(error)
        category = "accepted" if re.search("not raised|DID NOT RAISE", text) else type(error).__name__
        category = "message" if text.startswith("Regex pattern did not match") else category
        frames = [
            frame
            for frame in traceback.extract_stack() + traceback.extract_tb(error.__traceback__)
            if Path(frame.filename).name in TEST_FILES
        ]
        details = self.deviations[self.test_name]
        details[category] = details.get(category, "") + f"line {frames[-1].lineno if frames else '?'}: {text}\n"

    def check_raises(self, error_type, *call, **keywords):
        """As `assert_raises`, but record a failure and continue."""
        if not call:
            return pytest.raises(error_type)
        try:
            return np.testing.assert_raises(error_type, *call, **keywords)
        except Exception as error:
            self.record_exception(error)

    def pytest_collection_modifyitems(self, items):
        np.random.default_rng = samebits.default_rng
        for module in {item.module for item in items}:
            module.Generator, module.random = create_generator, samebits.default_rng(0)
            module.assert_raises = self.check_raises
            for name in COMPARISONS:
                setattr(module, name, self.continue_after_mismatch(getattr(np.testing, name)))

    def pytest_runtest_setup(self, item):
        self.test_name = item.nodeid.rpartition("::" if item.cls is None else ".py::")[2].partition("[")[0]
        if item.path.name == "test_smoke.py":  # Its classes repeat the same tests for each of NumPy's engines.
            self.test_name = f"smoke::{item.originalname}"
        np.random.bit_generator.randbits = random.Random(item.name).getrandbits  # Seeds the unseeded engines.

    def pytest_runtest_makereport(self, call):
        if call.excinfo is None:
            self.passed_count += call.when == "call"
        elif call.excinfo.type is not pytest.skip.Exception:
            self.record_exception(call.excinfo.value)


if __name__ == "__main__":
    plugin, directory = SubstitutionPlugin(), Path(np.random.__file__).parent / "tests"
    options = ["-q", "--tb=no", "--noconftest", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
    options += ["-k", "not (legacy_pickle or old_style_pickle or pickle_preserves)"]  # These use NumPy's own class.
    status = pytest.main([*options, *(str(directory / name) for name in TEST_FILES)], [plugin])
    report = {"status": status, "passed_count": plugin.passed_count, "deviations": plugin.deviations}
    Path(sys.argv[1]).write_text(json.dumps(report))
