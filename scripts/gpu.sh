#!/usr/bin/env bash
# All the checks that need a GPU, from a bare checkout. It installs nothing, and runs every step even if one fails.
# Needs NumPy, Numba, numba-cuda, CuPy, PyTorch, JAX, SciPy, mpmath, pytest, pytest-xdist and Hypothesis.
cd "$(dirname "$0")/.." || exit
export PYTHONPATH="$PWD/src:$PWD" PYTHONUNBUFFERED=1
run_step() {
  echo "[$SECONDS s] $*"
  "$@" || failed=1
}
run_step python3 -m scripts.verify_ptx --hardware
run_step python3 -m pytest -q -n auto -m gpu tests/backends/cuda tests/torch/override/test_cuda.py
run_step python3 examples/monte_carlo.py
run_step python3 -m benchmarks gpu
echo "[$SECONDS s] finished"
exit "${failed:-0}"
