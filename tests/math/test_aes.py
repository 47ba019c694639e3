import numba
import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from llvmlite import ir
from numba import types

from samebits.jit.decorators import intrinsic
from samebits.math import aes
from tests import stream_port


def expand_key(key):
    """Return the eleven round keys of AES-128."""
    schedule, round_constant = bytearray(key), 1
    while len(schedule) < 176:
        word = schedule[-4:]
        if len(schedule) % 16 == 0:
            word = [stream_port.sub_byte(byte) for byte in word[1:] + word[:1]]
            word[0], round_constant = word[0] ^ round_constant, stream_port.times_x(round_constant)
        schedule += bytes(a ^ b for a, b in zip(schedule[-16:-12], word, strict=True))
    return np.frombuffer(schedule, np.uint64).reshape(11, 2)


def compile_encryption():
    @intrinsic
    def encrypt_in_place(typing_context, state, round_keys):
        def codegen(context, builder, signature, addresses):
            pointer, keys = (builder.inttoptr(x, ir.VectorType(ir.IntType(64), 2).as_pointer()) for x in addresses)
            keys = [builder.load(builder.gep(keys, [ir.IntType(32)(i)]), align=8) for i in range(11)]
            value = builder.xor(builder.load(pointer, align=8), keys[0])
            for i in range(1, 11):
                value = aes.emit_aes_round(builder, value, keys[i], is_last=i == 10)
            builder.store(value, pointer, align=8)

        return types.void(types.uint64, types.uint64), codegen

    return numba.njit(lambda state, round_keys: encrypt_in_place(state, round_keys))


@pytest.mark.parametrize("uses_table", [False, True])
def test_ten_rounds_equal_aes_128_of_cryptography(uses_table, monkeypatch):
    if uses_table:
        monkeypatch.setattr(aes, "get_aes_block_count", lambda: 0)
    elif not aes.get_aes_block_count():
        pytest.skip("needs AES instructions")
    encrypt, numpy_rng = compile_encryption(), np.random.default_rng(1)
    for _ in range(100):
        key, plaintext = numpy_rng.bytes(16), numpy_rng.bytes(16)
        state, round_keys = np.frombuffer(plaintext, np.uint64).copy(), expand_key(key)
        encrypt(state.ctypes.data, round_keys.ctypes.data)
        assert state.tobytes() == Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(plaintext)
    assert (aes._TABLE_NAME in encrypt.inspect_llvm(encrypt.signatures[0])) == uses_table
