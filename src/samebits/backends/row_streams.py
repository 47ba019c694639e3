"""The `Locations` of `categorical`, in the form that the kernels of both backends read."""

from collections.abc import Callable

from samebits.backends.protocol import Array, Locations
from samebits.sampling.categorical import RowStreams


def create_row_streams(locations: Locations, row_count: int, get_address: Callable[[Array], int]) -> RowStreams:
    """`locations` are consecutive in C order, either in one stream or in each of its `child_streams`."""
    stream, first, _, offsets, child_streams = locations
    if child_streams is None:
        return RowStreams(stream, first, row_count, 1, 0, 0)
    stream_count, offsets_address = child_streams.shape[1], 0 if offsets is None else get_address(offsets)
    return RowStreams(
        stream, first, row_count // stream_count, stream_count, get_address(child_streams), offsets_address
    )
