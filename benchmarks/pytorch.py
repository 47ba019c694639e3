"""PyTorch's operators on one thread, with and without `override_random`: the minimum process CPU time of a call."""

import contextlib
import importlib.util
import math
import re
import time
import timeit

from benchmarks.timing import format_number, print_header, print_row

LARGE_SIZE, SMALL_SIZE = 10**6, 1000
STATEMENTS = [
    "torch.randn(n)",
    "torch.rand(n)",
    "torch.randn(n, dtype=torch.float64)",
    "half.normal_(0, 0.02)",
    "out.uniform_(-1, 1)",
    "out.exponential_()",
    "out.cauchy_()",
    "out.log_normal_()",
    "out.geometric_(0.3)",
    "out.bernoulli_(0.3)",
    "integers.random_()",
    "torch.randint(100, (n,))",
    "torch.randperm(n)",
    "torch.dropout(x, 0.1, True)",
    "torch.dropout(half, 0.1, True)",
    "torch.dropout(leaf, 0.1, True)",
    "torch.native_dropout(x, 0.1, True)",
    "torch.multinomial(x, 1)",
    "torch.multinomial(x.view(20, -1), 1)",
    "torch.multinomial(x.view(-1, 10), 1)",
    "torch.multinomial(x, 100)",
    "torch.multinomial(x[:1000], n, True)",
    "torch.bernoulli(x)",
    "torch.normal(x, x)",
    "torch.poisson(rates)",
    "torch.binomial(counts, x)",
    "torch._standard_gamma(rates)",
    "torch._sample_dirichlet(rates.view(-1, 10))",
    "torch.rrelu(signed, training=True)",
]


def _measure(statement, variables, call_count, repetitions, duration):
    """Return the minimum seconds of `statement` with PyTorch's kernels and with those of samebits, interleaved.

    Each repetition times batches of `call_count` calls for `duration` seconds. The first batch may compile a kernel.
    """
    from samebits.torch import override_random

    timer, min_times = timeit.Timer(statement, timer=time.process_time, globals=variables), [math.inf, math.inf]
    for _ in range(repetitions):
        for index, context in enumerate([contextlib.nullcontext(), override_random()]):
            with context:
                deadline = time.perf_counter() + duration
                times = [timer.timeit(call_count)]
                while time.perf_counter() < deadline:
                    times.append(timer.timeit(call_count))
            min_times[index] = min(min_times[index], min(times) / call_count)
    return min_times


def _create_variables(torch, n):
    x = torch.rand(n, generator=torch.Generator().manual_seed(0))
    return {
        "torch": torch,
        "n": n,
        "x": x,
        "out": torch.empty(n),
        "half": x.bfloat16(),
        "leaf": x.clone().requires_grad_(),
        "integers": torch.empty(n, dtype=torch.int64),
        "rates": 10 * x,
        "counts": torch.full((n,), 20.0),
        "signed": x - 0.5,
    }


def _print_training_step(torch):
    import transformers

    config = transformers.GPT2Config(
        vocab_size=1000, n_positions=128, n_embd=128, n_layer=2, n_head=4, bos_token_id=0, eos_token_id=0
    )
    model, tokens = transformers.GPT2LMHeadModel(config), torch.randint(1000, (4, 128))
    variables = {"model": model, "tokens": tokens, "optimizer": torch.optim.SGD(model.parameters(), 1e-3)}
    statement = "optimizer.zero_grad(); model(tokens, labels=tokens).loss.backward(); optimizer.step()"
    baseline, override = _measure(statement, variables, 1, 5, 0.3)
    print_header("Call", "PyTorch, ms", "samebits, ms", "Ratio")
    times = map(format_number, (baseline * 1e3, override * 1e3))
    print_row("a training step of GPT-2: 2 layers of width 128, 4 x 128 tokens", *times, f"{baseline / override:.2f}x")


def run_suite(only=""):
    import torch

    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    large_variables, small_variables = _create_variables(torch, LARGE_SIZE), _create_variables(torch, SMALL_SIZE)
    print_header("Call", "n = 10**6: PyTorch, ms", "samebits, ms", "Ratio", "n = 1000: PyTorch, µs", "Added, µs")
    for statement in filter(re.compile(only).search, STATEMENTS):
        baseline, override = _measure(statement, large_variables, 1, 3, 0.05)
        small_baseline, small_override = _measure(statement, small_variables, 20, 3, 0.01)
        times = map(format_number, (baseline * 1e3, override * 1e3))
        small_times = format_number(small_baseline * 1e6), f"{(small_override - small_baseline) * 1e6:+.1f}"
        print_row(f"`{statement}`", *times, f"{baseline / override:.2f}x", *small_times)
    if importlib.util.find_spec("transformers") and not only:
        _print_training_step(torch)
    torch.set_num_threads(thread_count)
