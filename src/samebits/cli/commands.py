"""The subcommands. Each takes the parsed options, and returns the exit status."""

import itertools
import math
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from samebits import Generator, default_rng, golden
from samebits.backends.protocol import Array
from samebits.cli.numbers import Number, parse_count, parse_number, parse_seed, parse_shape
from samebits.cli.output import write_npy, write_text
from samebits.distributions.registry import UNIVARIATE_METHODS
from samebits.validation.populations import MAX_POPULATION_SIZE
from samebits.validation.scalars import validate_integer
from samebits.validation.shapes import as_shape

_CHUNK_SIZE = 1 << 20


def _create_generator(options: Namespace) -> Generator:
    seed = options.string_seed if options.seed is None else parse_seed(options.seed)
    threads = None if options.threads is None else parse_count(options.threads, "threads")
    return default_rng(seed, engine=options.engine, threads=threads)


def _split_count(total: int) -> Iterator[int]:
    """Return chunk lengths that sum to `total`. There is at least one, so that an empty draw is validated too."""
    return (min(_CHUNK_SIZE, total - start) for start in range(0, max(total, 1), _CHUNK_SIZE))


def _write_array(chunks: Iterable[Array], shape: tuple[int, ...], options: Namespace) -> int:
    if options.output is None:
        write_text(chunks, shape)
    else:
        write_npy(chunks, shape, options.output)
    return 0


def _parse_parameters(method: str, arguments: Sequence[str]) -> dict[str, Number]:
    """Return the parameters of `method` by name. They are positional, or `--scale 2`, `--scale=2` or `scale=2`."""
    names = UNIVARIATE_METHODS[method].parameter_names
    parameters: dict[str, Number] = {}
    positional_names, remaining = iter(names), iter(arguments)
    for argument in remaining:
        if argument == "--endpoint" and method == "integers":
            name, text = "endpoint", "1"
        elif argument.startswith("--") or "=" in argument:
            name, equals, text = argument.removeprefix("--").partition("=")
            text = text if equals else next(remaining, "")
        else:
            name, text = next(positional_names, ""), argument
        if name not in names and (method, name) != ("integers", "endpoint"):
            raise ValueError(f"expected {', '.join(names) or 'no parameters'} for {method}, got {argument!r}")
        if name in parameters:
            raise ValueError(f"expected one value for each parameter, got {name} twice")
        parameters[name] = parse_number(text, name)
    return parameters


def _run_draw(options: Namespace) -> int:
    method = getattr(_create_generator(options), options.method)
    keywords = _parse_parameters(options.method, options.parameters) | (
        {"dtype": options.dtype} if options.dtype else {}
    )
    shape = as_shape(parse_shape(options.size))
    lengths = _split_count(validate_integer(math.prod(shape), "size"))
    return _write_array((method(**keywords, size=length) for length in lengths), shape, options)


def _run_sample(options: Namespace) -> int:
    n, k = parse_count(options.n, "n", MAX_POPULATION_SIZE), parse_count(options.k, "k")
    values = _create_generator(options).sample(n, k)
    return _write_array(np.array_split(values, values.size // _CHUNK_SIZE + 1), values.shape, options)


def _run_bytes(options: Namespace) -> int:
    rng = _create_generator(options)
    if sys.stdout.isatty():
        raise ValueError("expected a pipe or a file for raw bytes, got a terminal as the standard output")
    is_unlimited = options.count is None
    for length in itertools.repeat(_CHUNK_SIZE) if is_unlimited else _split_count(parse_count(options.count, "count")):
        sys.stdout.buffer.write(rng.bytes(length))
    return 0


def _run_verify(options: Namespace) -> int:
    cases, mismatches = golden.load_cases(core=options.core), []
    for number, case in enumerate(cases, 1):
        is_match = golden.compute_case_digest(case, options.device) == case["sha256"]
        print(f"[{number}/{len(cases)}] {'ok' if is_match else 'DIFFERS'} {golden.format_case(case)}", flush=True)
        if not is_match:
            mismatches.append(golden.format_case(case))
    if mismatches:
        print(f"samebits: {len(mismatches)} of {len(cases)} digests differ: {'; '.join(mismatches)}", file=sys.stderr)
        return 1
    print(f"All {len(cases)} digests match.")
    return 0


def _run_compile(options: Namespace) -> int:
    from samebits.cli.precompile import precompile

    job_count = None if options.jobs is None else validate_integer(parse_count(options.jobs, "jobs"), "jobs", 1024, 1)
    precompile(options.methods, options.engine or ["philox"], options.target, job_count)
    return 0


def _run_diff(options: Namespace) -> int:
    from samebits import trace

    difference = trace.first_difference(trace.Trace.load(options.first), trace.Trace.load(options.second))
    print(difference or "The traces agree.")
    return 1 if difference else 0


COMMANDS = {
    "draw": _run_draw,
    "sample": _run_sample,
    "bytes": _run_bytes,
    "verify": _run_verify,
    "compile": _run_compile,
    "diff": _run_diff,
}
