"""Stream 1 in Python integers and fractions, written from docs/stream.md alone, with the names of that page.

A stream is bytes, whose length identifies the engine. A float is the Fraction it equals, and `bits` is its width.
"""

import hashlib
import itertools
import operator
import struct
from fractions import Fraction
from functools import cache, lru_cache
from math import isqrt
from pathlib import Path

BLOCKS, WORDS, HALF_WORDS, BYTES, WORD_PAIRS, HALF_WORD_PAIRS, LOW_HALVES = range(7)
CHILD, NEGATIVE_CHILD, SPAWN, SUBSTREAM, COMPONENT = range(8, 13)
STREAM_BYTES = {"philox": 12, "ars7": 16, "chacha20": 32}
MASK32 = 2**32 - 1
PRECISION = {64: 53, 32: 24}
TWO = Fraction(2)
PAGE = (Path(__file__).parents[1] / "docs" / "stream.md").read_text(encoding="utf-8")


def encode_seed(value):
    if isinstance(value, int):
        kind, payload = b"i", value.to_bytes((value.bit_length() + 7) // 8, "little")
    elif isinstance(value, str):
        kind, payload = b"s", value.encode("utf-8", "surrogatepass")
    elif isinstance(value, bytes):
        kind, payload = b"b", value
    else:
        kind, payload = b"l", b"".join(map(encode_seed, value))
    return kind + struct.pack("<Q", len(payload)) + payload


def create_stream(seed, engine="philox"):
    return hashlib.blake2b(encode_seed(seed), digest_size=STREAM_BYTES[engine], person=b"samebits seed").digest()


def derive_child(stream, *labels):
    for label in labels:
        if isinstance(label, str | bytes):
            stream = hashlib.blake2b(
                stream + encode_seed(label), digest_size=len(stream), person=b"samebits child"
            ).digest()
        else:
            stream = derive(stream, label % 2**64, NEGATIVE_CHILD if label < 0 else CHILD)
    return stream


def philox(counter_words, key_words):
    (c0, c1, c2, c3), (k0, k1) = counter_words, key_words
    for _ in range(10):
        p, q = c0 * 0xD2511F53, c2 * 0xCD9E8D57
        c0, c1, c2, c3 = (q >> 32) ^ c1 ^ k0, q & MASK32, (p >> 32) ^ c3 ^ k1, p & MASK32
        k0, k1 = (k0 + 0x9E3779B9) & MASK32, (k1 + 0xBB67AE85) & MASK32
    return c0, c1, c2, c3


def times_x(byte):
    return byte << 1 ^ 0x11B * (byte >> 7)


def multiply_bytes(a, b):
    return 0 if b == 0 else a * (b & 1) ^ multiply_bytes(times_x(a), b >> 1)


@cache
def sub_byte(byte):
    inverse = next((other for other in range(256) if multiply_bytes(byte, other) == 1), 0)
    return sum((inverse * 0x101 >> i & 0xF1).bit_count() % 2 << i for i in range(8)) ^ 0x63


def aes_round(state, key, is_last):
    """As in FIPS 197, on 16 bytes in which column c is bytes 4 c to 4 c + 3."""
    state = [sub_byte(state[(i + 4 * (i % 4)) % 16]) for i in range(16)]
    if not is_last:
        rotations = ([state[i & 12 | (i + j) % 4] for j in range(4)] for i in range(16))
        state = [times_x(a ^ b) ^ b ^ c ^ d for a, b, c, d in rotations]
    return bytes(map(operator.xor, state, key))


def ars(counter, key):
    state, (k0, k1) = bytes(map(operator.xor, counter, key)), struct.unpack("<2Q", key)
    for number in range(1, 8):
        k0, k1 = (k0 + 0x9E3779B97F4A7C15) % 2**64, (k1 + 0xBB67AE8584CAA73B) % 2**64
        state = aes_round(state, struct.pack("<2Q", k0, k1), is_last=number == 7)
    return state


@lru_cache(maxsize=2**14)
def chacha(key, n, tag):
    start = [*struct.unpack("<12I", b"expand 32-byte k" + key), n & MASK32, n >> 32, tag, 0]
    x = list(start)
    for skew, a in itertools.product([0, 1] * 10, range(4)):  # A skew of 0 is a column, and of 1 a diagonal.
        b, c, d = (4 * row + (a + row * skew) % 4 for row in (1, 2, 3))
        for i, j, k, rotation in (a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7):
            x[i] = (x[i] + x[j]) & MASK32
            mixed = x[k] ^ x[i]
            x[k] = (mixed << rotation | mixed >> (32 - rotation)) & MASK32
    return struct.pack("<16I", *((u + v) & MASK32 for u, v in zip(x, start, strict=True)))


@lru_cache(maxsize=2**14)
def block(stream, index, domain, subsampler=0, attempt=0):
    tag = domain << 28 | subsampler << 16 | attempt
    if len(stream) == STREAM_BYTES["chacha20"]:
        return int.from_bytes(chacha(stream, index >> 2, tag)[16 * (index % 4) :][:16], "little")
    if len(stream) == STREAM_BYTES["ars7"]:
        return int.from_bytes(ars(struct.pack("<2Q", index, tag), stream), "little")
    k0, k1, s = struct.unpack("<3I", stream)
    return int.from_bytes(struct.pack("<4I", *philox((index >> 32, index & MASK32, s, tag), (k0, k1))), "little")


def derive(stream, index, domain):
    if len(stream) == STREAM_BYTES["chacha20"]:
        return chacha(stream, index, domain << 28)[:32]
    return block(stream, index, domain).to_bytes(16, "little")[: len(stream)]


def read_bit_field(stream, position, bits, domain, subsampler=0, attempt=0):
    index, slot = divmod(position, 128 // bits)
    return (block(stream, index, domain, subsampler, attempt) >> (bits * slot)) % 2**bits


def bounded_integer(stream, position, n, subsampler=0):
    bits, domain = (32, HALF_WORDS) if n <= 2**28 else (64, WORDS)
    products = (
        read_bit_field(stream, position, bits, domain, subsampler, attempt) * n for attempt in itertools.count()
    )
    return next(product >> bits for product in products if product % 2**bits >= 2**bits % n)


def integers(stream, position, low, high=None, endpoint=False):
    low, high = (0, low) if high is None else (low, high)
    return low + bounded_integer(stream, position, high - low + endpoint)


def shuffle(substream, elements):
    elements = list(elements)
    for i in range(len(elements)):
        j = bounded_integer(substream, i, i + 1, subsampler=1)
        elements[i], elements[j] = elements[j], elements[i]
    return elements


def sample(substream, n, k, keep_order=True):
    seen, positions = {}, itertools.count()
    while len(seen) < min(k, n - k):
        seen[bounded_integer(substream, next(positions), n)] = None
    if 2 * k <= n:
        return sorted(seen) if keep_order else list(seen)
    complement = [i for i in range(n) if i not in seen]
    return complement if keep_order else shuffle(substream, complement)


def sample_by_inclusion(substream, weights, k, keep_order=True):
    """Python's floats are float64, so this uses them and not fractions."""
    weights, certain, step, q = [float(weight) for weight in weights], set(), 1, {}
    while m := k - len(certain):
        others = [i for i in range(len(weights)) if i not in certain]
        largest = max(weights[i] for i in others)
        *_, s = itertools.accumulate(weights[i] / largest for i in others)
        q = {i: int(weights[i] / largest * (2.0**61 / s)) for i in others}
        step = sum(q.values())
        if not (new := {i for i in others if m * q[i] >= step}):
            break
        certain |= new
    total, selected = bounded_integer(substream, 0, step), []
    for i in shuffle(substream, range(len(weights))):
        previous, total = total, total + (step if i in certain else m * q.get(i, 0))
        selected += [i] * (total // step - previous // step)
    if keep_order:
        return sorted(selected)
    for i in range(k):
        j = bounded_integer(substream, i + 1, i + 1)
        selected[i], selected[j] = selected[j], selected[i]
    return selected


def sample_at(stream, position, n, k=None, fraction=None, by=None, inclusion_weights=None, keep_order=True):
    substream = derive(stream, position, SUBSTREAM)
    if by is None:
        k = round(Fraction(repr(fraction)) * n) if k is None else k
        if inclusion_weights is None:
            return sample(substream, n, k, keep_order)
        return sample_by_inclusion(substream, inclusion_weights, k, keep_order)
    selected = []
    for label in set(by):
        indices, child = [i for i in range(n) if by[i] == label], derive_child(stream, "samebits strata", label)
        weights = inclusion_weights and [inclusion_weights[i] for i in indices]
        selected += [indices[i] for i in sample_at(child, position, len(indices), k, fraction, None, weights)]
    return sorted(selected) if keep_order else shuffle(substream, sorted(selected))


def floor_log2(x):
    """Return floor(log2(x)), for x > 0."""
    e = x.numerator.bit_length() - x.denominator.bit_length()
    return e - (x.numerator << max(-e, 0) < x.denominator << max(e, 0))


def round_to_width(x, bits):
    """Round to neacomplement, with ties to even. Nothing here overflows or is subnormal."""
    shift = PRECISION[bits] - 1 - floor_log2(abs(x))
    up, down = 1 << max(shift, 0), 1 << max(-shift, 0)
    quotient, remainder = divmod(x.numerator * up, x.denominator * down)
    return Fraction((quotient + (2 * remainder + quotient % 2 > x.denominator * down)) * down, up)


def sqrt(x, bits):
    scale = TWO ** (64 - floor_log2(x) // 2)
    root = isqrt(int(x * scale**2))
    return round_to_width(
        (root + Fraction(root**2 != x * scale**2, 2)) / scale, bits
    )  # The half marks an inexact root.


def parse_constant(text, bits):
    return round_to_width(round_to_width(Fraction(text), 64), bits)


def parse_coefficients(name):
    (row,) = (line.split("|") for line in PAGE.splitlines() if line.startswith(f"| `{name}` |"))
    return {
        bits: [parse_constant(text, bits) for text in cell.split(",")] for bits, cell in ((64, row[2]), (32, row[3]))
    }


LOG, SIN, COS = map(parse_coefficients, ("LOG", "SIN", "COS"))
LN2 = {bits: parse_constant("0.6931471805599453", bits) for bits in PRECISION}
T = {64: Fraction(*struct.unpack(">d", bytes.fromhex("3FE6A09E667F3BCD")))}
T[32] = Fraction(*struct.unpack(">f", bytes.fromhex("3F3504F3")))


def open_uniform(w, bits):
    if bits == 64:
        return Fraction(2 * (w >> 12) + 1, 2**53)
    return min(round_to_width(w >> 1 | 1, 32) / 2**31, 1 - TWO**-24)


def centered_uniform(w, bits):
    if bits == 64:
        return round_to_width(open_uniform(w, 64) - Fraction(1, 2), 64)
    return round_to_width(((w | 3) - (w >> 31 << 32)) >> 1, 32) / 2**31


def horner(z, c, bits):
    t = c[0]
    for coefficient in c[1:]:
        t = round_to_width(t * z + coefficient, bits)
    return t


def log(x, bits):
    e = floor_log2(x / T[bits])
    f = round_to_width(x / TWO**e - 1, bits)
    s = round_to_width(f / round_to_width(2 + f, bits), bits)
    z = round_to_width(s * s, bits)
    tail = round_to_width(z * horner(z, LOG[bits], bits) - f, bits)
    return round_to_width(e * LN2[bits] + round_to_width(s * tail + f, bits), bits)


def unit_circle(w, bits):
    a = centered_uniform(w, bits)
    z = round_to_width(a * a, bits)
    sine = round_to_width(a * horner(z, SIN[bits], bits), bits)
    cosine = round_to_width(z * horner(z, COS[bits], bits) + 1, bits)
    x, y = (sine, cosine) if w & 1 else (cosine, sine)
    return (-x, -y) if w & 2 else (x, y)


def random(stream, position, bits=64):
    w = read_bit_field(stream, position, bits, WORDS if bits == 64 else HALF_WORDS)
    return Fraction(w >> (bits - PRECISION[bits]), 2 ** PRECISION[bits])


def standard_exponential(stream, position, bits=64):
    return -log(open_uniform(read_bit_field(stream, position, bits, WORDS if bits == 64 else HALF_WORDS), bits), bits)


def standard_normal(stream, position, bits=64):
    domain = WORD_PAIRS if bits == 64 else HALF_WORD_PAIRS
    u, w = (read_bit_field(stream, p, bits, domain) for p in (position & ~1, position | 1))
    r = sqrt(-2 * log(open_uniform(u, bits), bits), bits)
    return round_to_width(r * unit_circle(w, bits)[position % 2], bits)
