"""Parse numbers, shapes and seeds as users type them. Text with two plausible readings is an error."""

import math
import re
from decimal import Decimal, InvalidOperation

from samebits.validation.scalars import validate_integer

type Number = int | float | Decimal
_MAX_DIGITS = 4000
_DOTTED_THOUSANDS = r"[1-9]\d{0,2}(\.\d{3})+"
"""1.000 is one or a thousand, depending on the locale."""
_INTEGER_NOTATION = re.compile(
    rf"""[-+\N{{MINUS SIGN}}]? (
        {_DOTTED_THOUSANDS}
        | \d+ ([,'\N{{RIGHT SINGLE QUOTATION MARK}}\s]+ \d+)+ (\.\d+)?  # 1,000 or 1 000 or the list 1,2,3
        | 0x[0-9a-f_]+ | 0o[0-7_]+ | 0b[01_]+
        | \d+ \s* (\*\*|\^|<<|\*) \s* \d+ (\s* [-+] \s* \d+)?  # 2**32 - 1
        | \d+ (\.\d+)? [km]
    ) | \N{{MINUS SIGN}} \d+""",
    re.VERBOSE | re.IGNORECASE,
)
"""Ways to write integers that `parse_number` does not read, or may misread."""


def parse_number(text: str, name: str) -> Number:
    """Return the value of the argument `name`. Integers are exact in any decimal notation: 1e18, 1_000 or 42.0.

    A fraction that a float would round to an integer stays a Decimal, so that integer arguments reject it.
    """
    try:
        value = Decimal(text)
        if not value.is_finite() or value.adjusted() >= _MAX_DIGITS:
            return float(value)
        return int(value) if value == int(value) else value if float(value).is_integer() else float(value)
    except (InvalidOperation, ValueError):
        cause = ", which is ambiguous" if "," in text else ""
        raise ValueError(f"expected a number such as 1_000, 1e3 or 0.5, got {name}={text!r}{cause}") from None


def parse_count(text: str, name: str, maximum: int = 2**63 - 1) -> int:
    """Return the argument `name` as an integer from 0 to `maximum`."""
    if re.fullmatch(_DOTTED_THOUSANDS, text.strip()):
        raise ValueError(f"expected an integer such as 1_000, got {name}={text!r}, which is ambiguous")
    return validate_integer(parse_number(text, name), name, maximum)


def parse_shape(text: str) -> tuple[int, ...]:
    """Return the shape of a `--size` such as 1e6 or 3x4."""
    if re.match(r"\s*0[xX]", text):
        raise ValueError(
            f"expected a decimal count or a shape, got size={text!r}, which is ambiguous: "
            "write a hexadecimal count in decimal, and an empty shape as 00x10"
        )
    if "," in text:
        raise ValueError(
            f"expected a count such as 1_000 or a shape such as 3x4, got size={text!r}, which is ambiguous"
        )
    return tuple(parse_count(length, "size") for length in re.split("[xX\N{MULTIPLICATION SIGN}]", text))


def parse_seed(text: str) -> Number | str:
    """Return a `--seed` as a number if it is one, and otherwise as a string. No error shows it."""
    if not text.strip():
        raise ValueError("expected an integer or a string, got an empty seed")
    if _INTEGER_NOTATION.fullmatch(text.strip()):
        raise ValueError(
            "expected a decimal integer such as 1_000, got a seed that is ambiguous, since it could be a number "
            "or a string: write the number in decimal, or pass the string with --string-seed"
        )
    try:
        number = parse_number(text, "seed")
    except ValueError:
        return text
    return text if isinstance(number, float) and not math.isfinite(number) else number  # "nan", or a hash: 12e34567
