"""Translate a PTX kernel to C, one instruction at a time.

Running the result checks NVVM's output, the parameter ABI and alignment. It trusts ptxas and the hardware. Threads run
one after another, so shared memory, barriers and warp operations are unsupported. An unknown instruction raises.
"""

import re

import numpy as np

PRELUDE = """
#include <math.h>
#include <stdint.h>
#include <string.h>
typedef uint64_t u64; typedef uint32_t u32; typedef uint16_t u16; typedef uint8_t u8;
typedef int64_t s64; typedef int32_t s32; typedef int16_t s16; typedef int8_t s8;
typedef u64 b64; typedef u32 b32; typedef u16 b16; typedef u8 b8; typedef u8 pred;
typedef double f64; typedef float f32;
#define REINTERPRET(from, to, x) (((union { from source; to target; }){x}).target)
#define read_f64(bits) REINTERPRET(u64, f64, bits)
#define read_f32(bits) REINTERPRET(u32, f32, bits)
#define bits_f64(x) REINTERPRET(f64, u64, x)
#define bits_f32(x) ((u64)REINTERPRET(f32, u32, x))
#define low_mask(n) ((n) >= 64 ? ~0ULL : (1ULL << (n)) - 1)
u64 philox_product_count;
static inline u64 reverse_bits(u64 x, int n) { u64 r = 0; while (n--) { r = r << 1 | (x & 1); x >>= 1; } return r; }
static inline u32 permute_bytes(u64 bytes, u32 selector) {
  u32 r = 0;
  for (int i = 0; i < 4; i++, selector >>= 4) {
    u8 byte = bytes >> 8 * (selector & 7);
    r |= (u32)(u8)(selector & 8 ? (s8)byte >> 7 : byte) << 8 * i;
  }
  return r;
}
"""
PHILOX_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "and": "&", "or": "|", "xor": "^"}
COMPARISONS = {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
ROUNDINGS = {"rmi": "floor", "rpi": "ceil", "rzi": "trunc", "rni": "rint"}
SPECIAL_REGISTERS = {"%tid.x": "thread", "%ntid.x": "block_size", "%ctaid.x": "block", "%nctaid.x": "block_count"}


def translate_operand(text):
    if re.fullmatch(r"0[df][0-9A-F]+", text):
        return f"0x{text[2:]}ULL"
    return SPECIAL_REGISTERS.get(text) or (f"(u64){text}LL" if re.fullmatch(r"-?\d+", text) else text.replace("%", "_"))


def translate_comparison(name, a, b, is_float):
    if name in ("nan", "num"):
        return f"{'!' * (name == 'num')}isunordered({a}, {b})"
    ordered = f"({a} < {b} || {a} > {b})" if name[:2] == "ne" else f"({a} {COMPARISONS[name[:2]]} {b})"
    return f"({ordered} || isunordered({a}, {b}))" if is_float and name.endswith("u") else ordered


def translate_memory_access(name, modifiers, dtype, operands):
    address, registers = (operands[1], operands[0]) if name == "ld" else operands
    registers, size = [translate_operand(r.strip()) for r in registers.strip("{}").split(",")], int(dtype[1:]) // 8
    storage = dtype.replace("f", "u")
    if "param" in modifiers:
        return f"{registers[0]} = ({storage})parameters[{re.fullmatch(r'.*_param_(\d+)]', address)[1]}];"
    base = f"({address[1:-1].replace('%', '_')})"
    accesses = [(f"(({storage} *){base})[{i}]", register) for i, register in enumerate(registers)]
    statements = [
        f"{register} = {memory};" if name == "ld" else f"{memory} = {register};" for memory, register in accesses
    ]
    return f"if ({base} % {size * len(registers)}) return 1; " + " ".join(statements)  # a GPU faults when misaligned


def translate_packing(operands, width):
    packed, vector = sorted(operands, key=lambda operand: "{" in operand)
    fields = [translate_operand(register.strip()) for register in vector.strip("{}").split(",")]
    packed, size = translate_operand(packed), width // len(fields)
    if "{" in operands[0]:
        return " ".join(f"{field} = {packed} >> {i * size} & low_mask({size});" for i, field in enumerate(fields))
    return f"{packed} = " + " | ".join(f"({x} & low_mask({size})) << {i * size}" for i, x in enumerate(fields)) + ";"


def translate_atomic(operation, dtype, operands):
    target, address, *values = (translate_operand(operand.strip("[]")) for operand in operands)
    memory, first = f"(*({dtype} *)({address}))", f"({dtype}){values[0]}"
    update = {
        "add": f"{memory} += {first}",
        "max": f"if ({memory} < {first}) {memory} = {first}",
        "cas": f"if ({memory} == {first}) {memory} = {values[-1]}",
    }[operation]
    return f"u64 old = {memory} & low_mask({dtype[1:]}); {update}; {target} = old;"


def translate_instruction(opcode, operands):
    name, *modifiers = opcode.split(".")
    if name in ("ret", "bra"):
        return "return 0;" if name == "ret" else f"goto {operands[0]};"
    if {"ftz", "approx", "full", "sat", "rz", "rm", "rp", "shared", "cc"} & set(modifiers):
        raise NotImplementedError(opcode)
    dtype = modifiers[-1]
    if name in ("ld", "st"):
        return translate_memory_access(name, modifiers, dtype, operands)
    if name == "atom":
        return "{" + translate_atomic(modifiers[-2], dtype, operands) + "}"
    width, is_float = 1 if dtype == "pred" else int(dtype[1:]), dtype[0] == "f"
    if name == "mov" and "{" in operands[0] + operands[1]:
        return translate_packing(operands, width)
    target, *raw = map(translate_operand, operands)
    a, b, c, *_ = [f"read_{dtype}({x})" if is_float else f"(({dtype}){x})" for x in raw] + [None] * 2
    result_type, wide = dtype, "__int128" if dtype[0] == "s" else "unsigned __int128"
    suffix = "f" * (dtype == "f32")
    if opcode == "mul.wide.u32":
        count = f"philox_product_count += {b} == {PHILOX_MULTIPLIERS[0]} || {b} == {PHILOX_MULTIPLIERS[1]};"
        return f"{count} {target} = (u64){a} * {b};"
    if name in ("mov", "cvta"):
        return f"{target} = {raw[0]} & low_mask({width});"
    if name == "selp":
        return f"{target} = ({raw[2]} ? {raw[0]} : {raw[1]}) & low_mask({width});"
    if name == "setp" and len(modifiers) == 2:
        return f"{target} = {translate_comparison(modifiers[0], a, b, is_float)};"
    if name == "cvt":
        result_type, value = modifiers[-2], f"{ROUNDINGS[modifiers[0]]}({a})" if modifiers[0] in ROUNDINGS else a
        if is_float and result_type[0] != "f":  # saturating
            limits = np.iinfo(("int" if result_type[0] == "s" else "uint") + result_type[1:])
            low, high = limits.min, limits.max
            clamped = f"{value} <= {low}.0 ? (u64){low + 1}LL - 1 : {value} >= {high}.0 ? {high}ULL"
            value = f"(isnan({a}) ? 0 : {clamped} : (u64)({result_type}){value})"
    elif name in ("mul", "mad") and not is_float:
        result_type = f"{dtype[0]}{2 * width}" if modifiers[0] == "wide" else dtype
        value = f"(({wide}){a} * {b} >> {width * (modifiers[0] == 'hi')})" + (f" + {raw[2]}" if name == "mad" else "")
    elif name in OPERATORS:
        if is_float and name in ("mul", "div") and "rn" not in modifiers:
            raise NotImplementedError(f"{opcode} leaves its rounding to ptxas")
        value = f"{a} {OPERATORS[name]} {b}"
        if name in ("div", "rem") and not is_float:  # a zero divisor gives an unspecified value, and does not trap
            value = f"{b} ? {value} : 0xDEADBEEFDEADBEEF"
    else:
        value = {
            "fma": lambda: f"fma{suffix}({a}, {b}, {c})",
            "sqrt": lambda: f"sqrt{suffix}({a})",
            "rcp": lambda: f"1 / {a}",
            "neg": lambda: f"-{a}",
            "not": lambda: f"~{a}",
            "abs": lambda: f"fabs{suffix}({a})" if is_float else f"({a} < 0 ? -{a} : {a})",
            # A NaN operand is ignored, and -0.0 is less than +0.0.
            "min": lambda: f"({a} < {b} || {b} != {b} || ({a} == {b} && signbit((f64){a})) ? {a} : {b})",
            "max": lambda: f"({a} > {b} || {b} != {b} || ({a} == {b} && !signbit((f64){a})) ? {a} : {b})",
            "shl": lambda: f"((u32){raw[1]} >= {width} ? 0 : (u64){a} << (u32){raw[1]})",
            "shr": lambda: f"(({wide}){a} >> ((u32){raw[1]} > {width} ? {width} : (u32){raw[1]}))",
            "shf": lambda: {
                "l.wrap": f"((u64){b} << 32 | {a}) << ({c} & 31) >> 32",
                "r.wrap": f"((u64){b} << 32 | {a}) >> ({c} & 31)",
            }[".".join(modifiers[:2])],
            "bfe": lambda: f"({dtype})((u64){a} << ({width} - {raw[1]} - {raw[2]})) >> ({width} - {raw[2]})",
            "bfi": lambda: f"({b} & ~(low_mask({raw[3]}) << {raw[2]})) | ({a} & low_mask({raw[3]})) << {raw[2]}",
            "prmt": lambda: {1: f"permute_bytes((u64){b} << 32 | {a}, {c})"}[len(modifiers)],
            "popc": lambda: f"__builtin_popcountll({a})",
            "clz": lambda: f"({a} ? __builtin_clzll({a}) - {64 - width} : {width})",
            "brev": lambda: f"reverse_bits({a}, {width})",
        }[name]()
    if result_type[0] == "f":
        return f"{target} = bits_{result_type}({value});"
    return f"{target} = ({value}) & 1;" if dtype == "pred" else f"{target} = ({result_type})({value});"


def translate_kernel(ptx):
    """Return C source with `launch(parameters, block_count, block_size)`, which returns 1 on a misaligned access."""
    body = re.sub(r"//.*", "", ptx[ptx.index(".visible .entry") :])
    body = body[body.index("{") + 1 : body.rindex("}")]
    statements, registers = [], set(re.findall(r"%[a-zA-Z]+\d*\b(?!\.x)", body))
    for line in re.sub(r"^\s*[{}]\s*$", "", body, flags=re.M).replace(":\n", ":;").split(";"):
        line = " ".join(line.split())
        if line.endswith(":"):
            statements.append(line + ";")
        elif local := re.fullmatch(r"\.local \.align (\d+) \.b8 (\w+)\[(\d+)]", line):
            alignment, name, size = local.groups()
            statements.append(f"_Alignas({alignment}) u8 {name}_data[{size}]; u64 {name} = (u64){name}_data;")
        elif line and not line.startswith((".reg", ".pragma")):
            guard, opcode, operands = re.fullmatch(r"(?:@(\S+) )?(\S+) ?(.*)", line).groups()
            statement = translate_instruction(opcode, re.findall(r"\{.*?}|[^,\s]+", operands))
            statements.append(f"if ({guard.replace('%', '_')}) {{ {statement} }}" if guard else statement)
    tables = [
        f"static _Alignas({alignment}) const u8 {name}_data[{size}] = {{{values}}};\n#define {name} (u64){name}_data\n"
        for alignment, name, size, values in re.findall(r"\.global \.align (\d+) \.b8 (\w+)\[(\d+)] = \{(.*?)}", ptx)
    ]
    return f"""{PRELUDE}{"".join(tables)}
static int run_thread(u64 *parameters, u64 block_count, u64 block_size, u64 block, u64 thread) {{
  u64 _, {", ".join(f"_{register[1:]} = 0" for register in sorted(registers))};
  {chr(10).join(statements)}
}}
int launch(u64 *parameters, int block_count, int block_size) {{
  for (int i = block_count * block_size - 1; i >= 0; i--)
    if (run_thread(parameters, block_count, block_size, i / block_size, i % block_size)) return 1;
  return 0;
}}"""
