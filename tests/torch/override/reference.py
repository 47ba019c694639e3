"""The definitions of docs/stream.md, from NumPy's Mersenne Twister and the public methods of a generator."""

import numpy as np
import torch

import samebits
from tests import stream_port
from tests.streams import get_stream_bytes


def compute_labels(seed, count):
    """Return the first labels after `manual_seed(seed)`: two 32-bit words each, high word first, modulo 2**63."""
    words = np.random.RandomState(seed % 2**32).randint(0, 2**32, (count, 2), np.uint32).tolist()
    return [(high << 32 | low) % 2**63 for high, low in words]


def seed_and_create_reference(seed=5, call_index=0):
    """Seed PyTorch, and return the generator whose values the operator call `call_index` then gets."""
    torch.manual_seed(seed)
    return samebits.default_rng(seed).child("torch", compute_labels(seed, call_index + 1)[-1])


def compute_mask(rng, p, shape, start=0):
    """Return the Bernoulli values for the probability `p`, from the plain Python port's half words."""
    stream, positions = get_stream_bytes(rng), range(start, start + np.prod(shape))
    words = np.reshape([stream_port.read_bit_field(stream, p, 32, stream_port.HALF_WORDS) for p in positions], shape)
    return torch.from_numpy(words < np.floor(np.asarray(p, np.float64) * 2**32 + 0.5))
