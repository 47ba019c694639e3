"""How generators choose between the GPU and the host, and what a process has to import."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

import samebits
from samebits import cli


def draw_host_results(rng):
    items = list(range(9))
    rng.shuffle(items)
    scalars = [rng.normal(), rng.integers(5), rng.choice(9), rng.choice(2, p=[0.5, 0.5]), rng.bytes(3)]
    arrays = [rng.random(out=np.empty(3)).tolist(), rng.choice(["a", "b"], 3).tolist()]
    return [items, scalars, arrays, list(rng.bijection(300))]


def test_scalars_and_host_data_stay_on_the_host(pair):
    assert draw_host_results(pair.gpu) == draw_host_results(pair.cpu)


def test_cpu_generator_accepts_gpu_arrays(pair):
    expected = copy.copy(pair.cpu).normal([1.0, 2.0])
    assert np.array_equal(pair.cpu.normal(pair.to_device([1.0, 2.0])), expected)


def test_copies_and_children_keep_the_device_and_states_move_between_devices(pair):
    pair.gpu.random(5)
    relatives = [pair.gpu.child(1), copy.copy(pair.gpu), pickle.loads(pickle.dumps(pair.gpu))]
    assert [rng.device for rng in relatives] == ["cuda:0"] * 3
    pair._replace(cpu=samebits.Generator.from_state(pair.gpu.state)).assert_equal("rng.random(3)")


@pytest.mark.usefixtures("no_gpu")
def test_missing_gpu_raises_an_error_that_names_the_extra(capsys):
    with pytest.raises(RuntimeError, match=r"\[cuda\]"):
        samebits.default_rng(device="cuda")
    assert cli.main(["verify", "--device", "cuda"]) == 2
    assert "[cuda]" in capsys.readouterr().err


def test_cpu_draw_imports_no_cuda_library(python):
    program = """
import sys, samebits, samebits.kernel
samebits.default_rng(1).normal(size=3)
print([name for name in sys.modules if name.startswith(("cupy", "cuda", "numba.cuda"))])
"""
    assert python(program) == "[]"


def test_gpu_draw_with_a_warm_cache_does_not_import_numba_cuda(pair, python, request):
    context = "emulate_gpu" if "host_gpu" in request.node.name else "contextlib.nullcontext"
    program = f"""
import contextlib, sys, samebits
sys.path.append({str(Path(__file__).parents[3])!r})
from scripts.ptx.runtime import emulate_gpu
with {context}():
    print(samebits.default_rng(3, device="cuda").poisson(100, 9).tolist(), "numba.cuda" in sys.modules)
"""
    values = pair.gpu.poisson(100, 9).tolist()
    assert python(program) == f"{values} False"
