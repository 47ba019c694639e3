"""python -m benchmarks [SUITE ...] prints Markdown tables. A ratio is the baseline's time divided by samebits' time."""

import argparse
import importlib
import inspect
import sys
import time
from pathlib import Path

from benchmarks.sweep_calls import INTERFACES

DEFAULT_SUITES = (
    "headline",
    "sweep",
    "sampling",
    "strata",
    "tokens",
    "kernels",
    "parallel",
    "threads",
    "labels",
    "pytorch",
    "engines",
    "emulate",
    "tools",
    "startup",
    "gpu_host",
)
OPTIONAL_SUITES = ("regression", "gpu")

parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
parser.add_argument(
    "suites",
    nargs="*",
    default=[],
    metavar="SUITE",
    help=f"{', '.join(DEFAULT_SUITES)} (default: all of these), {' or '.join(OPTIONAL_SUITES)}",
)
parser.add_argument("--quick", action="store_true", help="sweep: a fixed subset of the calls, up to 1e6 values")
parser.add_argument("--sizes", type=lambda text: int(float(text)), nargs="+", help="sweep: sizes such as 1 100 1e6")
parser.add_argument(
    "--only",
    help="headline, sweep, tokens, pytorch, regression, gpu: only the calls that match this regular expression",
)
parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, help="sweep: only these rows")
parser.add_argument("--worst", type=int, help="sweep: the number of lowest ratios to list")
parser.add_argument("--chart", help="headline: the path for a chart of the ratios")
parser.add_argument("--baseline", type=Path, help="regression: the checkout of samebits to compare with")
options = vars(parser.parse_args())
names = options.pop("suites") or DEFAULT_SUITES
for name in names:
    if name not in DEFAULT_SUITES + OPTIONAL_SUITES:
        parser.error(f"expected one of {', '.join(DEFAULT_SUITES + OPTIONAL_SUITES)}, got SUITE={name}")
if "regression" in names and not ("baseline" in options and (options["baseline"] / "src" / "samebits").is_dir()):
    parser.error(f"expected a checkout that contains src/samebits, got --baseline={options.get('baseline')}")
for name in names:
    start_time, suite = time.perf_counter(), importlib.import_module(f"benchmarks.{name}")
    print(f"\n## {name}\n\n{suite.__doc__}")
    parameters = inspect.signature(suite.run_suite).parameters
    suite.run_suite(**{option: value for option, value in options.items() if option in parameters})
    print(f"\n{name} took {time.perf_counter() - start_time:.0f} s", file=sys.stderr)
