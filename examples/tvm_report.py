"""One engine, one seed, two histograms: why a TVM test passed on Linux and failed on a Mac.

The test drew 100 times from 8 candidates and required every count to lie in 10..15. TVM has its own engine, but
`std::uniform_int_distribution` comes from the system's C++ library, and each library has its own algorithm.
"""

from collections import Counter

from samebits import default_rng
from samebits.emulate import Libcxx, Libstdcxx, TvmEngine

CANDIDATES = [-2, -1, 2, 5, 6, 8, 9, 17]
SEED, DRAWS = 42, 100


def print_histogram(title, indices):
    counts = Counter(CANDIDATES[index] for index in indices)
    outcome = "passes" if all(10 <= counts[candidate] <= 15 for candidate in CANDIDATES) else "fails"
    print(f"{title}: {dict(counts)} {outcome}")


def main():
    for title, library in [("libstdc++ (Linux)", Libstdcxx), ("libc++ (macOS)", Libcxx)]:
        print_histogram(title, library(TvmEngine(SEED)).uniform_int(0, len(CANDIDATES) - 1, DRAWS))
    print_histogram("samebits (anywhere)", default_rng(engine=TvmEngine(SEED)).integers(len(CANDIDATES), size=DRAWS))


if __name__ == "__main__":
    main()
