#!/usr/bin/env bash
# Install the package and its test tools into .venv, and run the tests. Arguments go to pytest:
# `-m slow` selects the tests that are omitted by default, and `-m ''` selects all.
set -euo pipefail
cd "$(dirname "$0")/.."
# The tests import a small part of what they install, so only that part is byte-compiled, once, on its first import.
unset PYTHONDONTWRITEBYTECODE
python3 -m venv .venv
.venv/bin/pip install -q --no-compile -e '.[test]'
echo "Installed in $SECONDS s."
# Neighbouring tests share kernels, and work stealing keeps them in one process.
.venv/bin/pytest -q -n auto --dist worksteal -m 'not slow' "$@"
