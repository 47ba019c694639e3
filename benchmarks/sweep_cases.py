"""Build the sweep's benchmark cases: each samebits interface and its baselines, for one call at one size."""

import ast
import contextlib
import functools
import importlib.util
import itertools
import pickle
import re
import subprocess
import sys
import tempfile
from typing import NamedTuple

import numba
import numpy as np

import samebits
from benchmarks import sweep_calls
from samebits.distributions.registry import UNIVARIATE_METHODS


class BenchmarkCase(NamedTuple):
    call: str
    interfaces: dict
    """A function for each samebits interface."""
    baselines: dict
    """A function for each library. Ratios are to "NumPy", or to the only entry if that is absent."""


def _create_scope(n):
    """Return the variables of the expressions in `sweep_calls`, for the size `n`."""
    factories = {
        "indices": np.arange,
        "integer_list": lambda n: list(range(n)),
        "matrix": lambda n, width: np.zeros((max(n // width, 1), width)),
        "probabilities": lambda n: (weights := np.random.default_rng(n).uniform(0.2, 1, n)) / weights.sum(),
        "covariance": lambda n: np.eye(n) + 0.6,
        "perturbed": lambda x: (x * np.random.default_rng(abs(hash(x))).uniform(0.7, 1.3, n)).astype(type(x)),
        "row_count": lambda width: n // width if n > width else None,
    }
    scope = {name: functools.cache(factory) for name, factory in factories.items()}
    return scope | {"n": n, "size": None if n == 1 else n, "np": np, "samebits": samebits, "pickle": pickle}


def _create_function(text, scope, **extra):
    """Return the expression `text` as a function. Its cached inputs are created now, so that they are not timed."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Call) and hasattr(scope.get(ast.unparse(node.func)), "cache_info"):
            eval(ast.unparse(node), scope)
    return eval(f"lambda: {text}", scope | extra)


@functools.cache
def _get_generators():
    generators = {
        "samebits": samebits.default_rng(1, threads=1),
        "ChaCha20": samebits.default_rng(engine="chacha20", threads=1),
        "PCG64": samebits.default_rng(engine=np.random.PCG64(1)),
        "NumPy": np.random.default_rng(1),
    }
    with contextlib.suppress(ImportError):
        generators["randompack"] = importlib.import_module("randompack").Rng()
    with contextlib.suppress(ImportError):
        generators["mkl_random"] = importlib.import_module("mkl_random").MKLRandomState(1, brng="SFMT19937")
    return generators


def _format_call(method, parameters, *extra):
    return f"rng.{method}({', '.join([*parameters, *extra])})"


def _format_numpy_call(method, parameters):
    if method in sweep_calls.NUMPY_SUBSTITUTES:
        return sweep_calls.NUMPY_SUBSTITUTES[method].format(*parameters)
    return _format_call(method, parameters, "size=size")


def _create_baselines(method, parameters, scope):
    texts = {"NumPy": _format_numpy_call(method, parameters)}
    if "perturbed" not in texts["NumPy"]:  # randompack takes no arrays, and mkl_random can crash on them
        if method not in sweep_calls.NUMPY_SUBSTITUTES:
            texts["mkl_random"] = _format_call(sweep_calls.MKL_NAMES.get(method, method), parameters, "size=size")
        if method in sweep_calls.RANDOMPACK_CALLS:
            texts["randompack"] = "rng." + sweep_calls.RANDOMPACK_CALLS[method].format(*parameters)
    return {
        name: _create_function(text, scope, rng=_get_generators()[name])
        for name, text in texts.items()
        if name in _get_generators()
    }


@functools.cache
def _compile_user_loop(method, parameters):
    source = f"def fill(out, stream):\n for i in range(out.size): out[i] = draw(stream, i, {', '.join(parameters)})"
    exec(source, scope := {"draw": getattr(samebits.kernel, method)})
    return numba.njit(scope["fill"])


def _generate_distribution_cases(n, select_calls):
    generators = _get_generators()
    rng = generators["samebits"]
    for call in select_calls(sweep_calls.DISTRIBUTION_CALLS):
        (method, *parameters), scope = re.findall(r"[^(), ]+", call), _create_scope(n)
        eager = _format_call(method, parameters, "size=size")
        out = np.empty(n, UNIVARIATE_METHODS[method].default_dtype)
        texts = {
            "eager": eager,
            "out=": _format_call(method, parameters, "out=out"),
            "lazy": _format_call("lazy." + method, parameters, "size=n") + "[:]",
            "keyed": _format_call("keyed(indices(n))." + method, parameters),
            "kernel": "fill(out, rng.reserve(n))",
        }
        if out.dtype.kind == "f":
            texts["float32"] = _format_call(method, parameters, "size=size", "dtype=np.float32")
        extra = {"rng": rng, "out": out, "fill": _compile_user_loop(method, tuple(parameters))}
        interfaces = {name: _create_function(text, scope, **extra) for name, text in texts.items()}
        interfaces |= {
            engine: _create_function(eager, scope, rng=generators[engine]) for engine in ("ChaCha20", "PCG64")
        }
        if n == 1:  # Compare scalar results with scalar baselines, and arrays with arrays.
            scalars = {
                name: interfaces.pop(name) for name in ("eager", "float32", "ChaCha20", "PCG64") if name in interfaces
            }
            yield BenchmarkCase(call, scalars, _create_baselines(method, parameters, scope))
        yield BenchmarkCase(call, interfaces, _create_baselines(method, parameters, scope | {"size": n}))
        if parameters:
            arrays = [f"perturbed({parameter})" for parameter in parameters]
            yield BenchmarkCase(
                call,
                {"arrays": _create_function(_format_call(method, arrays), scope, rng=rng)},
                _create_baselines(method, arrays, scope),
            )


def _is_too_slow(text, n):
    return n > sweep_calls.MAX_SLOW_CALL_SIZE and any(marker in text for marker in sweep_calls.SLOW_CALL_MARKERS)


def _generate_other_cases(n, select_calls):
    generators = _get_generators()
    numpy_calls = {call: call for call in sweep_calls.NUMPY_COMPATIBLE_CALLS} | sweep_calls.SAMEBITS_ONLY_CALLS
    for call in select_calls(numpy_calls):
        if not _is_too_slow(call, n):
            scope, text = _create_scope(n), f"list(rng.{call})" if "iter_" in call else f"rng.{call}"
            interface = "samebits-only calls" if call in sweep_calls.SAMEBITS_ONLY_CALLS else "other calls"
            function = _create_function(text, scope, rng=generators["samebits"])
            baseline = _create_function(f"rng.{numpy_calls[call]}", scope, rng=generators["NumPy"])
            yield BenchmarkCase(call, {interface: function}, {"NumPy": baseline})
    for call in select_calls(sweep_calls.UNSIZED_CALLS) if n == 1 else ():
        function = _create_function(call, _create_scope(1), rng=generators["samebits"])
        baseline = _create_function(sweep_calls.UNSIZED_CALLS[call], _create_scope(1), rng=generators["NumPy"])
        yield BenchmarkCase(call, {"other calls": function}, {"NumPy": baseline})


def _generate_tensor_cases(n, select_calls):
    for call in select_calls(sweep_calls.TENSOR_CALLS) if importlib.util.find_spec("torch") else ():
        torch = importlib.import_module("torch")
        torch.set_num_threads(1)
        scope = {"samebits": samebits, "torch": torch, "tensor": torch.empty(n), "rng": _get_generators()["samebits"]}
        yield BenchmarkCase(
            call,
            {"torch": _create_function(call, scope)},
            {"PyTorch": _create_function(sweep_calls.TENSOR_CALLS[call], scope)},
        )


def _generate_command_cases(n, select_calls):
    with tempfile.TemporaryDirectory() as output_directory:

        def create_command(*arguments):
            command = [sys.executable, *arguments]
            return lambda: subprocess.run(command, cwd=output_directory, stdout=subprocess.DEVNULL, check=True)

        for call in select_calls(sweep_calls.COMMANDS):
            script = "import sys, numpy as np; rng = np.random.default_rng(); " + sweep_calls.COMMANDS[call].format(n=n)
            if not _is_too_slow(script, n):
                command = create_command("-m", "samebits", *call.format(n=n).split(), "--threads", "1")
                yield BenchmarkCase(call, {"command line": command}, {"a NumPy script": create_command("-c", script)})


def generate_cases(n, is_selected, interfaces):
    """Yield the benchmark cases of size `n` whose call satisfies `is_selected`, with only the named `interfaces`."""

    def select_calls(texts):
        return [text for text in texts if is_selected(text)]

    for call, functions, baselines in itertools.chain(
        _generate_distribution_cases(n, select_calls),
        _generate_other_cases(n, select_calls),
        _generate_tensor_cases(n, select_calls) if "torch" in interfaces else (),  # Importing PyTorch is slow.
        _generate_command_cases(n, select_calls),
    ):
        if selected := {name: function for name, function in functions.items() if name in interfaces}:
            yield BenchmarkCase(call, selected, baselines)
