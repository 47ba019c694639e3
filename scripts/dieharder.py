"""python -m scripts.dieharder [SOURCE ...] pipes 32-bit words to the `dieharder` program, and prints its report.

The whole battery reads about 250 GB from each source.
"""

import argparse
import contextlib
import subprocess

import numpy as np

import samebits

_WORDS_PER_WRITE = 1 << 16
_STREAM_COUNT = 64
SOURCES = {
    "stream": lambda: [samebits.default_rng(0)],
    "siblings": lambda: [samebits.default_rng(0).child(label) for label in range(_STREAM_COUNT)],
    "seeds": lambda: [samebits.default_rng(seed) for seed in range(_STREAM_COUNT)],
}


def write_words(generators, pipe):
    """Write the interleaved words of `generators` to `pipe`, until the reader closes it."""
    words = np.empty((len(generators), _WORDS_PER_WRITE // len(generators)), np.uint32)
    with contextlib.suppress(BrokenPipeError):
        while True:
            for rng, row in zip(generators, words, strict=True):
                row[:] = np.frombuffer(rng.bytes(row.nbytes), "<u4")
            pipe.write(words.T.copy())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=f"any of {', '.join(SOURCES)} (default: all)")
    for name in parser.parse_args().sources or SOURCES:
        if name not in SOURCES:
            parser.error(f"expected one of {', '.join(SOURCES)}, got SOURCE={name}")
        print(f"\n# {name}", flush=True)
        with subprocess.Popen(["dieharder", "-a", "-g", "200"], stdin=subprocess.PIPE, bufsize=0) as battery:
            write_words(SOURCES[name](), battery.stdin)
