"""Conversions between streams and bytes, and streams from entropy or a hash."""

import hashlib
import os
import struct

from samebits.engines.ars import Ars
from samebits.engines.chacha import ChaCha
from samebits.engines.philox import Philox
from samebits.engines.streams import EngineType, Stream

ENGINES: dict[str, EngineType] = {"philox": Philox, "ars7": Ars, "chacha20": ChaCha}
ENGINE_NAMES = {engine: name for name, engine in ENGINES.items()}
STREAM_BYTES: dict[EngineType, int] = {Philox: 12, Ars: 16, ChaCha: 32}
TEXT_TAG, BYTES_TAG = b"s", b"b"
CHILD_PERSONALIZATION = b"samebits child"


def encode_frame(type_tag: bytes, payload: bytes | memoryview) -> bytes:
    """Return `payload` after its one-byte `type_tag` and its length."""
    return type_tag + len(payload).to_bytes(8, "little") + payload


def encode_text(text: str) -> bytes:
    """Return the UTF-8 of `text`, which may contain lone surrogates."""
    return text.encode("utf-8", "surrogatepass")


def stream_from_bytes(engine: EngineType, data: bytes) -> Stream:
    """Return the stream of `engine` whose little-endian encoding is `data`."""
    return engine._make(int.from_bytes(data[start : start + 8], "little") for start in range(0, len(data), 8))


def stream_to_bytes(stream: Stream) -> bytes:
    """Return the `STREAM_BYTES` little-endian bytes of `stream`."""
    return struct.pack(f"<{len(stream)}Q", *stream)[: STREAM_BYTES[type(stream)]]


def create_entropy_stream(engine: EngineType) -> Stream:
    """Return a stream of `engine` from the operating system's entropy."""
    return stream_from_bytes(engine, os.urandom(STREAM_BYTES[engine]))


def hash_to_stream(engine: EngineType, personalization: bytes, data: bytes) -> Stream:
    """Return the stream of `engine` that is the BLAKE2b hash of `data` under `personalization`."""
    return stream_from_bytes(
        engine, hashlib.blake2b(data, digest_size=STREAM_BYTES[engine], person=personalization).digest()
    )


def hash_label(parent: bytes, type_tag: bytes, payload: bytes | memoryview) -> bytes:
    """Return the bytes of the child of the stream with the bytes `parent`, for a text or bytes label."""
    message = parent + encode_frame(type_tag, payload)
    return hashlib.blake2b(message, digest_size=len(parent), person=CHILD_PERSONALIZATION).digest()
