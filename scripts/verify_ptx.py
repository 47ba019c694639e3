"""Recompute the golden digests through the emitted PTX, on the CPU: python -m scripts.verify_ptx.

It needs numba-cuda and gcc, and no GPU. With --hardware, it uses the real GPU instead.
"""

import argparse
import collections
import contextlib
import functools
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor

from samebits import golden
from scripts.ptx.runtime import emulate_gpu


def verify_cases(cases, uses_hardware):
    """Return `(status, label)` for each case. The status is "kernel" or "host" for a match, and else "mismatch"."""
    results = []
    for case in cases:
        with contextlib.nullcontext() if uses_hardware else emulate_gpu() as runtime:
            is_equal = golden.compute_case_digest(case, "cuda") == case["sha256"]
            status = "kernel" if uses_hardware or runtime.counters.launch_count else "host"
        results.append((status if is_equal else "mismatch", golden.format_case(case)))
    return results


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hardware", action="store_true", help="run on the GPU, not on the emulator")
    parser.add_argument(
        "--jobs", type=int, default=os.cpu_count(), help="worker processes (default: one for each core)"
    )
    parser.add_argument("--methods", nargs="+", help="verify only these methods")
    options = parser.parse_args(arguments)
    shards = collections.defaultdict(list)  # the cases of a shard share their kernels
    for case in golden.load_cases():
        if not options.methods or case["method"] in options.methods:
            shards[case["method"], case["engine"]].append(case)
    if not shards:
        parser.error(f"expected methods that have digests, got {options.methods}")
    counts = collections.Counter()
    verify = functools.partial(verify_cases, uses_hardware=options.hardware)
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        for results in (pool.map if options.jobs > 1 else map)(verify, shards.values()):
            counts.update(status for status, _ in results)
            for status, label in results:
                if status == "mismatch":
                    print(f"DIFFERS {label}", flush=True)
    matched = f"{counts['kernel'] + counts['host']} of {counts.total()} digests match"
    print(f"{matched} on the GPU." if options.hardware else f"{matched}, {counts['kernel']} of them through PTX.")
    return 1 if counts["mismatch"] else 0


if __name__ == "__main__":
    sys.exit(main())
