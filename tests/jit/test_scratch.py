import os

import numpy as np
import pytest

import samebits

ON_THREAD = """
import hashlib, pickle, threading, numpy as np, samebits
from concurrent.futures import ThreadPoolExecutor

def run_on_thread(function, stack_size):
    def run_beside_arrays():
        arrays = [np.zeros(10**6) for _ in range(20)]  # mapped just below the thread's stack
        result = function()
        assert not any(array.any() for array in arrays)
        return result
    threading.stack_size(stack_size)
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(run_beside_arrays).result()
"""
SCRATCH_KERNEL = """
import os, threading, psutil
from samebits.jit.compiler import create_dispatcher
from samebits.jit.memory import get_pointer_address
from samebits.jit.scratch import allocate_scratch

def get_scratch_address(exit_index):
    if exit_index == 1:
        raise ValueError("before the allocation")
    buffer = allocate_scratch(0, 1000)
    buffer[0] = exit_index
    if exit_index == 2:
        raise ValueError("after the allocation")
    return get_pointer_address(buffer)

get_scratch_address = create_dispatcher(get_scratch_address)
address = get_scratch_address(0)
"""


def test_every_method_gives_its_usual_values_on_a_64_kib_stack(python):
    """`test_golden` checks that the digests cover every method but those of `draw_without_digests`."""
    program = """
from samebits import golden
cases = {(case["engine"], case["method"]): case for case in golden.load_cases(core=True)}.values()

def draw_without_digests():
    rng = samebits.default_rng(1)
    rng = samebits.Generator.from_state(rng.child("label").state)
    values = [rng.reserve(5), np.random.Generator(rng.bit_generator).random(5), rng.keyed(np.arange(99)).normal()]
    values += [rng.lazy.normal(size=(99, 99))[::2, 5], rng.normal(size=10**6), rng.sample(10**12, 10**6)]
    values += [samebits.default_rng(engine=np.random.PCG64(1)).normal(size=2000)]
    return hashlib.sha256(pickle.dumps(values)).digest()

digests = run_on_thread(lambda: [golden.compute_case_digest(case) for case in cases], 64 << 10)
assert digests == [case["sha256"] for case in cases]
assert run_on_thread(draw_without_digests, 64 << 10) == draw_without_digests()
print(len(cases))
"""
    assert int(python(ON_THREAD + program)) > 50


@pytest.mark.slow
def test_deepest_kernels_compile_and_run_on_a_128_kib_stack(python, tmp_path):
    draws = (
        "samebits.default_rng(1).noncentral_chisquare(0.5, 300.0, 10**6)[-1].item()",
        "samebits.default_rng(bytes(32), engine='chacha20').standard_gamma(np.full(2000, 0.5))[-1].item()",
    )
    program = f"print(run_on_thread(lambda: ({', '.join(draws)}), 128 << 10))"
    expected = tuple(eval(draw, {"samebits": samebits, "np": np}) for draw in draws)
    assert python(ON_THREAD + program, NUMBA_CACHE_DIR=str(tmp_path)) == str(expected)


def test_draws_nested_in_an_engine_do_not_share_scratch(python):
    """Eight levels need more frames than a thread's pool has."""
    program = """
import random, numpy as np, samebits

class NestingEngine:
    def __init__(self, depth, is_nesting):
        self.depth, self.is_nesting, self.source, self.word_count = depth, is_nesting, random.Random(depth), 0

    def next_uint64(self):
        self.word_count += 1
        if self.is_nesting and self.depth and self.word_count in (50, 100):
            assert np.array_equal(draw(self.depth - 1, True), expected[self.depth - 1])
        return self.source.getrandbits(64)

def draw(depth, is_nesting):
    return samebits.default_rng(engine=NestingEngine(depth, is_nesting)).normal(size=100)

expected = [draw(depth, False) for depth in range(8)]
print(np.array_equal(draw(7, True), expected[7]))
"""
    assert python(program) == "True"


@pytest.mark.skipif(os.name != "posix", reason="requires POSIX signals")
def test_draw_in_a_signal_handler_does_not_disturb_the_interrupted_kernel(python):
    program = """
import signal, numpy as np, samebits
draw = lambda seed, n: samebits.default_rng(seed).permutation(n)
expected, expected_in_handler, results = draw(1, 10**7), draw(2, 2000), []

def handle_signal(number, frame):
    results.append(np.array_equal(draw(2, 2000), expected_in_handler))
    signal.setitimer(signal.ITIMER_REAL, 0.001)

signal.signal(signal.SIGALRM, handle_signal)
signal.setitimer(signal.ITIMER_REAL, 0.001)
actual = draw(1, 10**7)
signal.signal(signal.SIGALRM, signal.SIG_IGN)
print(np.array_equal(actual, expected), set(results))
"""
    assert python(program) == "True {True}"


def test_frames_are_released_on_exception_and_thread_exit_and_survive_fork(python):
    program = """
for exit_index in [1, 2] * 10:
    try:
        get_scratch_address(exit_index)
    except ValueError:
        pass
assert get_scratch_address(0) == address and address % 64 == 0

def measure_memory_after_threads(count):
    for _ in range(count):
        thread = threading.Thread(target=lambda: addresses.append(get_scratch_address(0)))
        thread.start()
        thread.join()
    return psutil.Process().memory_info().vms

addresses = []
initial_size = measure_memory_after_threads(100)
assert measure_memory_after_threads(1000) - initial_size < 500 << 20  # the pools of 1,000 threads take 1,500 MiB
assert len(addresses) == 1100 and address not in addresses
if hasattr(os, "fork"):
    if not os.fork():
        os._exit(get_scratch_address(0) != address)
    assert os.wait()[1] == 0
print("finished")
"""
    assert python(SCRATCH_KERNEL + program) == "finished"
