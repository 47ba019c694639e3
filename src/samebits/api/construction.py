"""`default_rng`, which selects the class of generator for its arguments."""

from samebits.api.bit_generator import Seeds
from samebits.api.generator import Generator
from samebits.api.sequential import SequentialGenerator
from samebits.validation.scalars import IntegerLike


def default_rng(
    seed: object = None, *, engine: object = "philox", device: object = "cpu", threads: IntegerLike | None = None
) -> Generator:
    """Return a generator.

    `seed` is a non-negative integer, a string, bytes, a sequence of those, or a `numpy.random.SeedSequence`. With
    None, the stream comes from the operating system, and each child process takes a new one. A NumPy `Generator`,
    `BitGenerator` or `RandomState` supplies eight words as the seed. A samebits `Generator` is returned unchanged.

    `engine` is "philox", "ars7", "chacha20" or a sequential engine (see `samebits.Engine`). `device` is "cpu", or
    "cuda" or "cuda:N" for CuPy arrays. `threads` limits the threads of large draws, and never changes a value.
    """
    seed = seed.generator if isinstance(seed, Seeds) else seed
    if isinstance(seed, Generator):
        if (engine, device) != ("philox", "cpu") or threads not in (None, seed._executor.cpu.threads):
            raise ValueError("expected no engine, device or threads, because seed is already a Generator")
        return seed
    if isinstance(engine, str):
        return Generator(seed, engine=engine, device=device, threads=threads)
    if seed is not None or device != "cpu":
        raise ValueError("expected no seed or device, because an engine object is already seeded and runs on the CPU")
    return SequentialGenerator(engine)
