PROGRAM = """
import gc, sys, numba, numpy as np, samebits
from samebits.jit.compiler import compile_kernel

rng = samebits.default_rng(1)
rng.random(100), rng.permutation(100)
print("numba.np.arraymath" in sys.modules, gc.isenabled())
print({})
"""


def test_draws_leave_numpy_functions_unloaded_and_a_kernel_that_calls_one_compiles(python, tmp_path):
    expression = "compile_kernel(lambda x: np.median(x), (numba.float64[::1],))(np.array([5.0, 1.0, 3.0]))"
    assert python(PROGRAM.format(expression), NUMBA_CACHE_DIR=str(tmp_path)).split() == ["False", "True", "3.0"]


def test_users_functions_have_all_of_numba_after_a_draw_compiles(python, tmp_path):
    expression = "numba.njit(lambda x: len({abs(x), len('ab' * x)}) + int(np.sqrt(x + 1)))(3)"
    assert python(PROGRAM.format(expression), NUMBA_CACHE_DIR=str(tmp_path)).split()[-1] == "4"
