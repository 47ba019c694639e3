"""Declare the subcommands and their options."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from samebits import __version__
from samebits.distributions.registry import UNIVARIATE_METHODS
from samebits.engines.seeding import ENGINES
from samebits.jit.portable_targets import TARGETS


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Raise instead of printing the usage, so that every error is one line."""
        raise ValueError(message)


def _parse_npy_path(text: str) -> Path:
    if not text.endswith(".npy"):
        raise argparse.ArgumentTypeError(f"expected a .npy file, got {text!r}: for text, redirect the standard output")
    return Path(text)


def _create_parser() -> _Parser:
    parser = _Parser(prog="samebits", description="The same random numbers on every machine.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=__version__)
    parser.set_defaults(output=None)
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, description: str, *, has_seed: bool = True, has_output: bool = False) -> _Parser:
        command = commands.add_parser(name, help=description, description=description, allow_abbrev=False)
        if has_seed:
            seeds = command.add_mutually_exclusive_group()
            seeds.add_argument("--seed", help="a decimal integer, or a string (default: the system's entropy)")
            seeds.add_argument("--string-seed", metavar="TEXT", help="a string seed, even if it looks like a number")
            command.add_argument("--engine", choices=list(ENGINES), default="philox", help="default: philox")
            command.add_argument("--threads", help="the maximum number of threads")
        if has_output:
            command.add_argument(
                "-o", "--output", type=_parse_npy_path, metavar="FILE.npy", help="save instead of printing"
            )
        return command

    methods = sorted(UNIVARIATE_METHODS)
    draw = add_command(
        "draw", "Draw values. Parameters follow the method: normal 1.5 3, or normal --scale 3.", has_output=True
    )
    draw.add_argument("method", choices=methods, metavar="METHOD", help=", ".join(methods))
    draw.add_argument("--size", default="1", help="a count such as 1e6, or a shape such as 3x4")
    draw.add_argument("--dtype", help="such as float32 or uint8")
    sample = add_command("sample", "Choose k distinct integers below n, in ascending order.", has_output=True)
    sample.add_argument("n")
    sample.add_argument("k")
    add_command("bytes", "Write raw bytes.").add_argument(
        "count", nargs="?", help="the byte count (default: unlimited)"
    )
    verify = add_command("verify", "Recompute the golden digests on this machine.", has_seed=False)
    verify.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    verify.add_argument("--core", action="store_true", help="skip calls that differ only in their engine or dtype")
    compile_command = add_command("compile", "Fill the kernel cache, so that later calls start warm.", has_seed=False)
    compile_command.add_argument("methods", nargs="*", metavar="METHOD", help="such as normal (default: all methods)")
    compile_command.add_argument(
        "--engine", action="append", choices=list(ENGINES), help="repeat it for several engines (default: philox)"
    )
    compile_command.add_argument(
        "--target", choices=["native", *TARGETS], default="native", help="the CPUs to serve (default: this model)"
    )
    compile_command.add_argument("--jobs", help="the number of processes (default: one for each core)")
    diff = add_command("diff", "Print the first call at which two saved traces diverge.", has_seed=False)
    diff.add_argument("first")
    diff.add_argument("second")
    return parser


def parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Return the options in `arguments`. For `draw`, the attribute `parameters` holds all the remaining arguments."""
    options, remaining = _create_parser().parse_known_args(arguments)
    if remaining and options.command != "draw":
        raise ValueError(f"unrecognized arguments: {' '.join(remaining)}")
    options.parameters = remaining
    return options
