"""The `python` fixture. It is a plugin of its own for Wine, where `conftest.py` cannot import Hypothesis."""

import os
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def python():
    """A function that runs `program` in a new process with extra `environment` variables, and returns its output."""

    def run_program(program, **environment):
        command = [sys.executable, "-c", program]
        process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=900)
        assert process.returncode == 0, process.stderr
        return process.stdout.strip()

    return run_program
