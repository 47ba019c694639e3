"""A port written from docs/stream.md alone reproduces the golden digests of the methods that the page defines."""

import hashlib
import itertools
import json
import struct
from pathlib import Path

import numpy as np
import pytest

import samebits
from tests import stream_port
from tests.streams import get_stream_bytes

GOLDEN = json.loads((Path(__file__).parents[1] / "src" / "samebits" / "golden.json").read_text(encoding="utf-8"))
FLOAT_METHODS = ("random", "standard_exponential", "standard_normal")
METHODS = (*FLOAT_METHODS, "integers", "bytes", "sample", "permutation", "shuffle", "spawn", "keyed")
ENTRIES = {
    f"{index}-{entry['engine']}-{entry['method']}": entry
    for index, entry in enumerate(GOLDEN)
    if entry["method"] in METHODS and "weights" not in entry["keywords"]
}
INTEGER_CODES = {
    "bool": "?",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
}


def pack(code, values):
    return b"".join(struct.pack("<" + code, value) for value in values)


def flatten_json_label(label):
    if isinstance(label, list):
        return [item for field in label for item in flatten_json_label(field)]
    if isinstance(label, dict):
        return [bytes.fromhex(label["bytes"])] if "bytes" in label else label.values()
    return [label]


def compute_result_bytes(entry):
    method, arguments, keywords = entry["method"], entry["arguments"], dict(entry["keywords"])
    stream = stream_port.derive_child(
        stream_port.create_stream(entry["seed"], entry["engine"]), *flatten_json_label(entry["child"])
    )
    if method == "keyed":
        children = [stream_port.derive_child(stream, *flatten_json_label(label)) for label in arguments[0]]
        return pack("d", (stream_port.random(child, 0) for child in children)) * keywords["repeat"]
    start = int(entry["position"])
    positions = range(start, start + keywords.pop("size", 1))

    if method in FLOAT_METHODS:
        code, bits = {"float64": ("d", 64), "float32": ("f", 32)}[keywords.pop("dtype", "float64")]
        return pack(code, (getattr(stream_port, method)(stream, p, bits, **keywords) for p in positions))
    if method == "integers":
        code = INTEGER_CODES[keywords.pop("dtype", "int64")]
        return pack(code, (stream_port.integers(stream, p, *arguments, **keywords) for p in positions))
    if method == "bytes":
        return bytes(stream_port.read_bit_field(stream, start + i, 8, stream_port.BYTES) for i in range(*arguments))
    if method == "spawn":
        children = (stream_port.derive(stream, count, stream_port.SPAWN) for count in range(*arguments))
        return pack("d", (stream_port.random(child, 0) for child in children))

    if method == "sample":
        return b"".join(pack("q", stream_port.sample_at(stream, p, *arguments, **keywords)) for p in positions)
    substream, (argument,) = stream_port.derive(stream, start, stream_port.SUBSTREAM), arguments
    return pack(
        "q", stream_port.shuffle(substream, range(argument) if method == "permutation" else argument, **keywords)
    )


@pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)
def test_port_reproduces_golden_digest(entry):
    assert hashlib.sha256(compute_result_bytes(entry)).hexdigest() == entry["sha256"]


def test_entries_cover_every_specified_method_on_every_engine():
    covered = {(entry["engine"], entry["method"]) for entry in ENTRIES.values()}
    assert covered == set(itertools.product(("philox", "ars7", "chacha20"), METHODS))


@pytest.mark.parametrize("seed", [b"", b"\x00\xff", "\ud800", [b"a", "a"]])
def test_seed_without_json_form_matches_port(seed):
    assert get_stream_bytes(samebits.default_rng(seed)) == stream_port.create_stream(seed)


def test_seed_sequence_with_spawn_key_matches_port():
    rng = samebits.default_rng(np.random.SeedSequence([7, 8], spawn_key=(5,)))
    assert get_stream_bytes(rng) == stream_port.derive(stream_port.create_stream([7, 8]), 5, stream_port.SPAWN)
