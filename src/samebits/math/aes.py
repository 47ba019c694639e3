"""One round of AES encryption (FIPS 197), by the target's instructions or else by a table. The results are equal.

A state is an LLVM vector of uint64, two for each 128-bit block.
"""

import functools
import operator

from llvmlite import ir

from samebits.jit.cpu import has_cpu_feature
from samebits.jit.decorators import is_gpu_target
from samebits.jit.numba_api import IRBuilder, LlvmValue, cgutils

_I32 = ir.IntType(32)
_COLUMNS, _BYTES = ir.VectorType(_I32, 4), ir.VectorType(ir.IntType(8), 16)
_TABLE_NAME = "samebits_aes_table"
_GPU_GLOBAL_ADDRESS_SPACE = 1  # Constant memory would serialize the different indices of a warp.


def get_aes_block_count() -> int:
    """Return the blocks that one AES instruction of the CPU processes, or 0 if it has no such instruction."""
    if has_cpu_feature("vaes") and has_cpu_feature("avx2"):
        return 4 if has_cpu_feature("avx512f") else 2
    return int(has_cpu_feature("aes"))


def _double(byte: int) -> int:
    """Return `byte` times x in AES's field GF(2**8)."""
    return byte << 1 ^ (0x11B if byte & 0x80 else 0)


@functools.cache
def _compute_table() -> list[int]:
    """Return MixColumns of the column `(SubBytes(byte), 0, 0, 0)` for each byte, as a little-endian word."""
    powers = [1]  # of the generator x + 1
    while len(powers) < 255:
        powers.append(_double(powers[-1]) ^ powers[-1])
    inverses = {0: 0} | {power: powers[-exponent] for exponent, power in enumerate(powers)}
    table = []
    for byte in range(256):
        product = functools.reduce(operator.xor, (inverses[byte] << shift for shift in range(5)))
        substitute = (product ^ product >> 8 ^ 0x63) & 0xFF
        table.append(_double(substitute) * 0x01000001 ^ substitute * 0x01010100)
    return table


def _get_table(builder: IRBuilder) -> LlvmValue:
    if _TABLE_NAME not in builder.module.globals:
        table_type, address_space = ir.ArrayType(_I32, 256), _GPU_GLOBAL_ADDRESS_SPACE * is_gpu_target(builder)
        table = ir.GlobalVariable(builder.module, table_type, _TABLE_NAME, address_space)
        table.linkage, table.global_constant, table.initializer = "linkonce_odr", True, table_type(_compute_table())
    return builder.module.globals[_TABLE_NAME]


def _emit_round_by_table(builder: IRBuilder, state: LlvmValue, is_last: bool) -> LlvmValue:
    """Emit a round without AddRoundKey, for one block."""
    table, packed, result = _get_table(builder), builder.bitcast(state, _COLUMNS), _COLUMNS(None)
    columns = [builder.extract_element(packed, _I32(column)) for column in range(4)]
    for column in range(4):
        total = _I32(0)
        for row in range(4):
            byte = builder.and_(builder.lshr(columns[(column + row) % 4], _I32(8 * row)), _I32(0xFF))
            entry = builder.load(builder.gep(table, [_I32(0), byte], inbounds=True))
            if is_last:  # Byte 1 of an entry is the result of SubBytes.
                entry = builder.shl(builder.and_(builder.lshr(entry, _I32(8)), _I32(0xFF)), _I32(8 * row))
            elif row:
                entry = builder.or_(builder.shl(entry, _I32(8 * row)), builder.lshr(entry, _I32(32 - 8 * row)))
            total = builder.xor(total, entry)
        result = builder.insert_element(result, total, _I32(column))
    return builder.bitcast(result, state.type)


def _emit_instruction(builder: IRBuilder, name: str, *operands: LlvmValue) -> LlvmValue:
    function_type = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), operands)


def emit_aes_round(builder: IRBuilder, state: LlvmValue, key: LlvmValue, *, is_last: bool = False) -> LlvmValue:
    """Emit SubBytes, ShiftRows, MixColumns unless `is_last`, and AddRoundKey with `key`.

    `state` has one block, or on a CPU as many as `get_aes_block_count`.
    """
    if is_gpu_target(builder) or not get_aes_block_count():
        return builder.xor(_emit_round_by_table(builder, state, is_last), key)
    if builder.module.triple.startswith("x86"):
        suffix = {2: "", 4: ".256", 8: ".512"}[state.type.count]
        return _emit_instruction(builder, f"llvm.x86.aesni.aesenc{'last' * is_last}{suffix}", state, key)
    # AESE adds its key first. LLVM folds the previous round's key into that operand.
    result = _emit_instruction(builder, "llvm.aarch64.crypto.aese", builder.bitcast(state, _BYTES), _BYTES(None))
    if not is_last:
        result = _emit_instruction(builder, "llvm.aarch64.crypto.aesmc", result)
    return builder.bitcast(builder.xor(result, builder.bitcast(key, _BYTES)), state.type)
