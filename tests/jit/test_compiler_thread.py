import os
import threading

import numpy as np
import pytest

import samebits
from samebits.jit.compiler_thread import run_compiler
from tests.capabilities import requires_fork

ON_COMPILE = """
import os, signal, threading, time, samebits
from numba.core import event

def call_during_compilation(function, compilation_index):
    class Listener(event.Listener):
        count = 0
        def on_start(self, event):
            self.count += 1
            if self.count == compilation_index:
                function()
        def on_end(self, event):
            pass
    event.register("numba:compile", Listener())
"""


def test_exception_reaches_the_caller_and_the_stack_size_is_restored(request):
    previous_size = threading.stack_size(1 << 20)
    request.addfinalizer(lambda: threading.stack_size(previous_size))
    with pytest.raises(ZeroDivisionError):
        run_compiler(lambda: 1 // 0)
    assert threading.stack_size() == 1 << 20


def test_nested_call_does_not_deadlock(python):
    program = "from samebits.jit.compiler_thread import run_compiler as run; print(run(lambda: run(lambda: 7)))"
    assert python(program) == "7"


@requires_fork
def test_child_forked_while_another_thread_compiles_can_draw(python, tmp_path):
    program = """
is_compiling = threading.Event()
call_during_compilation(is_compiling.set, 3)
threading.Thread(target=lambda: samebits.default_rng(1).beta(2, 3)).start()
is_compiling.wait()
if not os.fork():
    signal.alarm(120)
    print(samebits.default_rng(1).beta(2, 3), samebits.default_rng(1).random(), flush=True)
    os._exit(0)
assert os.wait()[1] == 0
"""
    expected = f"{samebits.default_rng(1).beta(2, 3)} {samebits.default_rng(1).random()}"
    assert python(ON_COMPILE + program, NUMBA_CACHE_DIR=str(tmp_path)) == expected


@pytest.mark.skipif(os.name != "posix", reason="requires POSIX signals")
@pytest.mark.parametrize("trigger", ["import", "compilation"])
def test_draw_works_after_ctrl_c_during_the_first_compilation(trigger, python, tmp_path):
    """Numba first imports its implementations, and an interrupt there leaves its registries incomplete."""
    program = f"""
import sys
def interrupt():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    time.sleep(0.05)
def interrupt_import(event, arguments):
    if event == "import" and arguments[0] == "numba.cpython.numbers":
        interrupt()
signal.signal(signal.SIGINT, signal.default_int_handler)
rng = samebits.default_rng(1)
sys.addaudithook(interrupt_import) if {trigger == "import"} else call_during_compilation(interrupt, 3)
try:
    rng.normal()
except KeyboardInterrupt:
    print(rng.normal(), rng.random())
"""
    rng = samebits.default_rng(1)
    assert python(ON_COMPILE + program, NUMBA_CACHE_DIR=str(tmp_path)) == f"{rng.normal()} {rng.random()}"


def test_disable_jit_affects_only_the_users_functions(python, tmp_path):
    draws = "rng.random(), rng.normal(size=3), rng.sample(9, 3), np.random.Generator(rng.bit_generator).random()"
    program = f"""
import numba, numpy as np
def identity(value):
    return value
def decorate():
    decorated.append(numba.njit(identity))
def decorate_on_another_thread():
    thread = threading.Thread(target=decorate)
    thread.start()
    thread.join()
decorated, rng = [], samebits.default_rng(1)
call_during_compilation(decorate_on_another_thread, 3)
print(repr(({draws})))
decorate()
assert decorated == [identity, identity] and numba.config.DISABLE_JIT == 1
"""
    expected = repr(eval(draws, {"rng": samebits.default_rng(1), "np": np}))
    assert python(ON_COMPILE + program, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DISABLE_JIT="1") == expected
