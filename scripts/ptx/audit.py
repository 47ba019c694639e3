"""Find the floating-point instructions in PTX that could round differently from the CPU."""

import re

# These round once, in the same way on every target, and cannot fuse without a product.
EXACT_OPERATIONS = {"ld", "st", "mov", "selp", "setp", "neg", "abs", "add", "sub", "cvt", "min", "max"}


def find_inexact_instructions(ptx):
    """Return the opcodes of such instructions, among those that no strict primitive emitted."""
    untagged = "\n".join(line for line in ptx.splitlines() if "// strict" not in line)
    opcodes = [code for code in re.findall(r"\b[a-z][a-z0-9]*(?:\.\w+)+", untagged) if re.search(r"\.f(32|64)", code)]
    return sorted({code for code in opcodes if code.split(".")[0] not in EXACT_OPERATIONS or ".ftz" in code})
