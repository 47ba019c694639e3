"""Milliseconds per stratified or weighted sample, on one thread. pandas' slow calls are timed once."""

import functools
import time
import tracemalloc

import numpy as np
import pandas as pd

import samebits
from benchmarks.timing import format_number, measure_calls, print_header, print_row

ROW_COUNT, K = 10**7, 10


def _create_labels(label_type, stratum_count, row_count):
    codes = np.random.default_rng(1).integers(stratum_count, size=row_count)
    if label_type == "integer":
        return codes * 7919
    labels = pd.Categorical.from_codes(codes, [f"region-{code}" for code in range(stratum_count)])
    return labels if label_type == "categorical" else labels.categories.take(codes)


def _time_once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _sample_with_pandas(frame, **options):
    return frame.groupby("label").sample(random_state=np.random.default_rng(1), **options)


def compare_with_pandas(rng, label_type, stratum_count, row_count=ROW_COUNT):
    frame = pd.DataFrame({"label": _create_labels(label_type, stratum_count, row_count), "x": np.arange(row_count)})
    calls = {
        "samebits": functools.partial(rng.sample, frame, K, by="label"),
        "pandas": functools.partial(_sample_with_pandas, frame, n=K),
    }
    if row_count < ROW_COUNT:
        times = measure_calls(calls)
    else:
        times = {"pandas": _time_once(calls.pop("pandas")), **measure_calls(calls, repetitions=2)}
    cells = [format_number(times[name] * 1e3) for name in ("pandas", "samebits")]
    print_row(f"{row_count:,}", f"{stratum_count:,}", label_type, *cells, f"{times['pandas'] / times['samebits']:.1f}x")


def measure_scaling(rng, stratum_count, row_count):
    labels = np.random.default_rng(1).integers(stratum_count, size=row_count, dtype=np.int32)
    tracemalloc.start()
    seconds = _time_once(lambda: rng.sample(row_count, K, by=labels))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print_row(
        f"{row_count:,}", f"{stratum_count:,}", *map(format_number, (seconds * 1e9 / row_count, peak / row_count))
    )


def measure_weighted_calls(rng, n=10**6):
    weights, labels = np.random.default_rng(1).pareto(1.5, n), np.arange(n) % 1000
    variables = {"rng": rng, "n": n, "weights": weights, "labels": labels, "weight_list": weights.tolist()}
    texts = [
        "sample(n, 10**4, weights=weights)",
        "sample(n, 10**4, inclusion_weights=weights)",
        "sample(n, fraction=0.1, by=labels)",
        "sample(n, 10, by=labels, weights=weights)",
        "sample(n, 10, by=labels, inclusion_weights=weights)",
        "reservoir(range(n), 100, weights=weight_list)",
    ]
    times = measure_calls({text: eval(f"lambda: rng.{text}", variables) for text in texts}, repetitions=3)
    for text, seconds in times.items():
        print_row(f"`{text}`", format_number(seconds * 1e3))


def run_suite():
    rng = samebits.default_rng(1, threads=1)
    print(f"\n{K} rows from each stratum of a frame:")
    print_header("Rows", "Strata", "Labels", "pandas `groupby().sample`", "samebits", "Ratio")
    compare_with_pandas(rng, "string", 10, 1000)
    for stratum_count in (10, 10**5):
        for label_type in ("integer", "string", "categorical"):
            compare_with_pandas(rng, label_type, stratum_count)
    print_header("Rows", "Strata", "Nanoseconds per row", "Peak bytes per row")
    for stratum_count, row_count in [(10, 10**7), (10, 10**8), (10**5, 10**7), (10**6, 10**8)]:
        measure_scaling(rng, stratum_count, row_count)
    print_header("Call, for n = 10**6 and 1,000 strata", "samebits")
    measure_weighted_calls(rng)
