"""Print src/samebits/math/coefficients.py: Chebyshev fits, which are close to minimax."""

import mpmath as mp
import numpy as np

mp.mp.dps = 60
MAX_LOG_ARGUMENT = (3 - 2 * mp.sqrt(2)) ** 2  # s**2 at a mantissa of sqrt(2)
MAX_EXP_ARGUMENT = mp.log(2) / 2 + mp.mpf("1e-4")


def log_tail(z):
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def sine(z):
    return mp.sinpi(mp.sqrt(z) / 2) / mp.sqrt(z)


def cosine_tail(z):
    return (mp.cospi(mp.sqrt(z) / 2) - 1) / z


def exp_tail(r):
    return mp.hyp1f1(1, 3, r) / 2


def atan_tail(z):
    return (mp.atan(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def stirling_error(k):
    return mp.loggamma(k + 1) - (k + 0.5) * mp.log(k) + k - mp.log(2 * mp.pi) / 2


def interpolate_stirling_error():
    """Return the coefficients of the polynomial in k - 4 that equals the error at k = 1 to 7."""
    powers = mp.matrix([[mp.mpf(k - 4) ** power for power in range(6, -1, -1)] for k in range(1, 8)])
    return mp.lu_solve(powers, [stirling_error(mp.mpf(k)) for k in range(1, 8)])


FITS = [
    ("LOG", "(2 atanh(s) / s - 2) / z, with z = s**2", log_tail, [0, MAX_LOG_ARGUMENT], {64: 7, 32: 3}),
    ("SIN", "sin(pi x / 2) / x, with z = x**2", sine, [0, 0.25], {64: 7, 32: 4}),
    ("COS", "(cos(pi x / 2) - 1) / z, with z = x**2", cosine_tail, [0, 0.25], {64: 7, 32: 4}),
    ("EXP", "(exp(r) - 1 - r) / r**2", exp_tail, [-MAX_EXP_ARGUMENT, MAX_EXP_ARGUMENT], {64: 11}),
    ("ATAN", "(atan(x) / x - 1) / z, with z = x**2", atan_tail, [0, 1], {64: 21}),
]


def generate_module_text():
    lines = ['"""Polynomials, highest power first. Written by scripts/fit_coefficients.py."""']
    for name, formula, function, interval, term_counts in FITS:
        lines += ["", f"# {formula}"]
        for bit_width, term_count in term_counts.items():
            float_type = np.dtype(f"float{bit_width}").type
            terms = mp.chebyfit(function, interval, term_count)
            lines += [f"{name}_{bit_width} = (", *(f"    {float(float_type(float(term)))!r}," for term in terms), ")"]
    lines += ["", "# The error of Stirling's formula for log(k!), exactly at k = 1 to 7, in powers of k - 4"]
    lines += ["STIRLING_SMALL = (", *(f"    {float(term)!r}," for term in interpolate_stirling_error()), ")"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(generate_module_text(), end="")
