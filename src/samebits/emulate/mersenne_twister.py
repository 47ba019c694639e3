"""The Mersenne Twister of Matsumoto and Nishimura (1998), a block at a time, in both word sizes of the C++ standard."""

from typing import NamedTuple

from samebits.jit.casts import u64
from samebits.jit.decorators import jit_inline
from samebits.jit.memory import Pointer

_LOWER_MASK = u64(2**31 - 1)


class TwisterParameters(NamedTuple):
    """The template parameters of `std::mersenne_twister_engine`, with the standard's symbols in comments."""

    word_size: int  # w
    state_size: int  # n
    shift_size: int  # m
    xor_mask: int  # a
    shifts: tuple[int, ...]  # u, s, t, l
    masks: tuple[int, ...]  # d, b, c
    seed_multiplier: int  # f


def _as_words(*values: int) -> tuple[int, ...]:
    return tuple(map(u64, values))


TWISTER_32 = TwisterParameters(
    word_size=32,
    state_size=624,
    shift_size=397,
    xor_mask=u64(0x9908B0DF),
    shifts=_as_words(11, 7, 15, 18),
    masks=_as_words(0xFFFFFFFF, 0x9D2C5680, 0xEFC60000),
    seed_multiplier=u64(1812433253),
)
TWISTER_64 = TwisterParameters(
    word_size=64,
    state_size=312,
    shift_size=156,
    xor_mask=u64(0xB5026F5AA96619E9),
    shifts=_as_words(29, 17, 37, 43),
    masks=_as_words(0x5555555555555555, 0x71D67FFFEDA60000, 0xFFF7EEE000000000),
    seed_multiplier=u64(6364136223846793005),
)


@jit_inline
def expand_seed(twister: TwisterParameters, words: Pointer[int], seed: int) -> None:
    mask = ~u64(0) >> u64(64 - twister.word_size)
    word = seed & mask
    for i in range(twister.state_size):
        words[i] = word
        word = (twister.seed_multiplier * (word ^ (word >> u64(twister.word_size - 2))) + u64(i + 1)) & mask


@jit_inline
def _twist_word(twister: TwisterParameters, word: int, next_word: int, shifted_word: int) -> int:
    combined = (word & ~_LOWER_MASK) | (next_word & _LOWER_MASK)
    return shifted_word ^ (combined >> u64(1)) ^ (twister.xor_mask if combined & u64(1) else u64(0))


@jit_inline
def twist_words(twister: TwisterParameters, words: Pointer[int]) -> None:
    """Advance all `words`. The loop is split where an index wraps, so that each part vectorizes."""
    last_index, shift_size = twister.state_size - 1, twister.shift_size
    wrap_index = twister.state_size - shift_size
    for i in range(wrap_index):
        words[i] = _twist_word(twister, words[i], words[i + 1], words[i + shift_size])
    for i in range(wrap_index, last_index):
        words[i] = _twist_word(twister, words[i], words[i + 1], words[i - wrap_index])
    words[last_index] = _twist_word(twister, words[last_index], words[0], words[shift_size - 1])


@jit_inline
def temper_words(twister: TwisterParameters, words: Pointer[int], outputs: Pointer[int]) -> None:
    shifts, masks = twister.shifts, twister.masks
    for i in range(twister.state_size):
        word = words[i]
        word ^= (word >> shifts[0]) & masks[0]
        word ^= (word << shifts[1]) & masks[1]
        word ^= (word << shifts[2]) & masks[2]
        outputs[i] = word ^ (word >> shifts[3])
