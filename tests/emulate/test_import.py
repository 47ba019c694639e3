def test_import_without_gil_raises_import_error(python):
    program = """
from samebits.jit import compiler
assert compiler.HAS_GIL
compiler.HAS_GIL = False
try:
    import samebits.emulate
except ImportError as error:
    print(error)
"""
    assert "free-threaded" in python(program)
