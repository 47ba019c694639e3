"""Write an array that arrives in chunks, as text or as a .npy file."""

import itertools
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from samebits.backends.protocol import Array
from samebits.validation.files import open_for_replacement


def write_text(chunks: Iterable[Array], shape: tuple[int, ...]) -> None:
    """Print the concatenated `chunks`, with a line for each row of `shape`, or for each value of a vector."""
    row_length = shape[-1] if len(shape) > 1 else 1
    counts = itertools.count(1)
    for chunk in chunks:
        texts = map(str, chunk if chunk.dtype == np.float32 else chunk.tolist())  # `tolist` would widen float32.
        sys.stdout.write("".join([text + (" " if next(counts) % row_length else "\n") for text in texts]))


def write_npy(chunks: Iterable[Array], shape: tuple[int, ...], path: Path) -> None:
    """Save the concatenated `chunks`, of which there is at least one, as an array of `shape`."""
    with open_for_replacement(path) as file:
        for index, chunk in enumerate(chunks):
            if index == 0:
                header = {"descr": chunk.dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(chunk.data)
