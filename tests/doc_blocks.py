"""Extract and run the code blocks of a Markdown page."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import samebits
from tests.capabilities import HAS_POSIX_SHELL

ROOT = Path(__file__).parents[1]


def extract_blocks(text):
    """Return `(language, code)` for each fenced block of `text`."""
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text)


def run_shell_block(code):
    if "scripts/test.sh" in code or "venv" in code:  # These install packages. `.ci/run` runs those of the README.
        assert code in (ROOT / "README.md").read_text(encoding="utf-8")
        return
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(["bash", "-ec", code], env=os.environ | {"PATH": path}, check=True, stdout=subprocess.DEVNULL)


def run_blocks(blocks, rng):
    """Run the `(language, code)` pairs of one page in one namespace, and then call its test functions with `rng`."""
    namespace = {"__name__": "example"}
    runners = {
        "python": lambda code: exec(code, namespace),
        "sh": run_shell_block,
        "json": lambda code: samebits.Generator.from_state(json.loads(code)),
    }
    for language, code in blocks:
        if language != "text" and (language != "sh" or HAS_POSIX_SHELL):  # "text" is formulas, diagrams and output
            runners[language](code)
    for name, function in namespace.items():
        if name.startswith("test_"):
            function(rng)
    if not HAS_POSIX_SHELL and "sh" in dict(blocks):
        pytest.skip("the other blocks passed, but the shell blocks require a POSIX shell")
