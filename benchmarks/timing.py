"""Time calls in interleaved repetitions, so that noise affects them equally, and print Markdown tables."""

import time
import timeit


def measure_timers(timers, repetitions=15, timeout=4.0, batch_duration=0.004):
    """Return the minimum seconds per call of each of `timers`, which maps names to objects like `timeit.Timer`.

    Each repetition runs each timer for about `batch_duration` seconds. They stop early after `timeout` seconds.
    """
    min_times = {name: min(timer.timeit(1), timer.timeit(1)) for name, timer in timers.items()}  # The first compiles.
    deadline = time.perf_counter() + timeout
    for repetition in range(repetitions):
        total_time = sum(min_times.values())
        if (repetition >= 2 or total_time > 1) and time.perf_counter() + total_time > deadline:
            break
        for name, timer in timers.items():
            call_count = max(1, int(batch_duration / min_times[name]))
            timer.timeit(min(call_count - 1, 1))  # The previous timer has evicted this one's data from the caches.
            min_times[name] = min(min_times[name], timer.timeit(call_count) / call_count)
    return min_times


def measure_calls(calls, **options):
    """As `measure_timers`, for `calls` that maps names to functions without parameters."""
    return measure_timers({name: timeit.Timer(call) for name, call in calls.items()}, **options)


def print_header(*titles):
    print("\n| " + " | ".join(titles) + " |\n|" + "---|" * len(titles))


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def format_number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def print_comparison(title, call, baselines, scale):
    """Print a row: `title`, the time of the fastest of `baselines`, that of `call`, and their ratio.

    The times are seconds multiplied by `scale`.
    """
    times = measure_calls({"samebits": call, **baselines})
    fastest = min(baselines, key=times.get)
    baseline_time, samebits_time = times[fastest] * scale, times["samebits"] * scale
    ratio = baseline_time / samebits_time
    print_row(title, f"{format_number(baseline_time)} {fastest}", format_number(samebits_time), f"{ratio:.2f}x")
