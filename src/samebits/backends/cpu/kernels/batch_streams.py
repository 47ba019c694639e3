"""The substreams of a batch of samples or shuffles: consecutive positions of one stream, or one position of many."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samebits.backends.protocol import Children
from samebits.engines.streams import Stream
from samebits.jit.casts import u64
from samebits.jit.decorators import jit_inline
from samebits.jit.memory import get_array_address
from samebits.math.primitives import as_pointer
from samebits.sampling.definitions import derive_substream

type ParentStreams = NDArray[np.uint64]
"""A contiguous matrix whose row i holds the position offset and then the stream words for sample i of a batch."""


class BatchStreams(NamedTuple):
    stream: Stream
    first_position: int
    parents_address: int
    """The address of the `ParentStreams` that replace `stream`, or 0."""


def create_parent_streams(children: Children) -> ParentStreams:
    """Return the `ParentStreams` of `children`, whose arrays are on the host."""
    streams, offsets = children
    parents = np.empty((streams.shape[1], 1 + len(streams)), np.uint64)
    for column, words in enumerate([0 if offsets is None else offsets, *streams]):
        parents[:, column] = words
    return parents


def get_parents_address(parents: ParentStreams | None, sample_index: int) -> int:
    """Return `BatchStreams.parents_address` for the part of a batch that starts at `sample_index`."""
    return 0 if parents is None else get_array_address(parents[sample_index:])


@jit_inline
def get_sample_stream(batch: BatchStreams, sample_index: int) -> Stream:
    """Return the substream of the sample or shuffle at `sample_index` of `batch`."""
    if batch.parents_address:
        offset, parent = as_pointer(batch.parents_address, (u64(0), batch.stream))[sample_index]
        return derive_substream(parent, batch.first_position + offset)
    return derive_substream(batch.stream, batch.first_position + u64(sample_index))
