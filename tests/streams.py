"""A generator's streams, in the form that `tests.stream_port` takes."""

from tests import stream_port


def get_stream_bytes(rng):
    return bytes.fromhex(rng.state["stream"])


def get_substream_bytes(rng):
    return stream_port.derive(get_stream_bytes(rng), rng.position, stream_port.SUBSTREAM)
