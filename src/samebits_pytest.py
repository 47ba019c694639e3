"""The pytest plugin of samebits. Every pytest run loads it, so samebits and Numba are imported only when needed."""

import argparse
import collections
import re
import shlex
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from samebits import Generator

_MAX_SEED_COUNT = 10**5
_SEED_ID_PATTERN = re.compile(r"\[samebits_seed=\d+\]$|-samebits_seed=\d+|(?<=\[)samebits_seed=\d+-")
_MAX_LISTED_SEEDS = 10


def _parse_integer(text: str, minimum: int, maximum: int) -> int:
    """Return the option value `text`, such as "1000" or "1e3", as an integer from `minimum` to `maximum`."""
    try:
        number = int(text) if text.isdecimal() else float(text)
        if minimum <= number <= maximum and number == int(number):
            return int(number)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected an integer from {minimum} to {maximum}, got {text!r}")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("samebits")
    group.addoption(
        "--samebits-seed",
        type=lambda text: _parse_integer(text, 0, 2**128),
        default=0,
        metavar="S",
        help="the seed of the samebits_rng fixture (default: 0)",
    )
    group.addoption(
        "--samebits-seeds",
        type=lambda text: _parse_integer(text, 1, _MAX_SEED_COUNT),
        metavar="N",
        help="run each test that uses samebits_rng under N seeds, from S up",
    )


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    first_seed = metafunc.config.getoption("samebits_seed")
    seed_count = metafunc.config.getoption("samebits_seeds")
    if seed_count and "_samebits_seed" in metafunc.fixturenames:
        seeds = range(first_seed, first_seed + seed_count)
        metafunc.parametrize("_samebits_seed", seeds, indirect=True, ids=[f"samebits_seed={seed}" for seed in seeds])


@pytest.fixture
def _samebits_seed(request: pytest.FixtureRequest) -> int:
    return int(getattr(request, "param", request.config.getoption("samebits_seed")))


@pytest.fixture
def samebits_rng(request: pytest.FixtureRequest, _samebits_seed: int) -> "Generator":
    """Return a samebits generator that depends only on the test's id and on --samebits-seed."""
    import samebits

    # request.node.nodeid is not used, because xdist may append a group name to it.
    test_id = f"{request.node.parent.nodeid}::{_SEED_ID_PATTERN.sub('', request.node.name)}"
    request.node.user_properties += [("samebits_test", test_id), ("samebits_seed", str(_samebits_seed))]
    return samebits.default_rng(_samebits_seed).child(test_id)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    failures = collections.defaultdict(set)
    for report in (*terminalreporter.getreports("failed"), *terminalreporter.getreports("error")):
        properties = dict(getattr(report, "user_properties", ()))
        if "samebits_test" in properties:
            failures[properties["samebits_test"]].add(int(properties["samebits_seed"]))
    if failures:
        terminalreporter.section("samebits: to reproduce")
    for test_id, failed_seeds in sorted(failures.items()):
        seeds = sorted(failed_seeds)
        line = f"pytest {shlex.quote(str(config.cwd_relative_nodeid(test_id)))} --samebits-seed={seeds[0]}"
        if seed_count := config.getoption("samebits_seeds"):
            seed_list = ", ".join(map(str, seeds[:_MAX_LISTED_SEEDS])) + ", ..." * (len(seeds) > _MAX_LISTED_SEEDS)
            line += f"  # failed under {len(seeds)} of {seed_count} seeds: {seed_list}"
        terminalreporter.line(line)
