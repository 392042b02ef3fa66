"""The exponential and the logarithm on vectors, to the precision of their lanes."""

import math
from collections.abc import Sequence

from boundnet.network.simd import SimdVector


def _evaluate_polynomial(x: SimdVector, coefficients: Sequence[float]) -> SimdVector:
    total = x.coerce(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.multiply_add(x, coefficient)
    return total


def _compute_pade_coefficients(degree: int) -> tuple[list[float], list[float]]:
    """Return the even and the odd terms of p, where p(r) / p(-r) is the Padé approximant of 2^r."""
    terms = [math.comb(degree, k) / math.perm(2 * degree, k) * math.log(2) ** k for k in range(degree + 1)]
    return terms[::2], terms[1::2]


def _split_exp(x: SimdVector, rate: float) -> tuple[SimdVector, SimdVector, SimdVector]:
    """Return a power of two p, an e near 1 and a small o with exp(rate x) = p (e + o) / (e - o).

    A rational function needs half the terms of a polynomial, and the sigmoids divide anyway. The result
    saturates short of overflow.
    """
    precision = x.float_info
    slope = rate / math.log(2)
    limit = (precision.maxexp - 3) / abs(slope)
    x = x.maximum(-limit).minimum(limit)
    # Adding this rounds to an integer, and leaves the biased exponent in the lowest bits.
    rounder = 1.5 * 2.0**precision.nmant + precision.maxexp - 1
    rounded = x.multiply_add(slope, rounder)
    remainder = x.multiply_add(slope, rounder - rounded)
    even, odd = _compute_pade_coefficients(3 if precision.bits == 32 else 6)
    square = remainder * remainder
    return (
        rounded.shift_bits(precision.nmant),
        _evaluate_polynomial(square, even),
        remainder * _evaluate_polynomial(square, odd),
    )


def exp(x: SimdVector) -> SimdVector:
    """Return the exponential."""
    power, even, odd = _split_exp(x, 1.0)
    return power * (even + odd) / (even - odd)


def logistic(x: SimdVector) -> SimdVector:
    power, even, odd = _split_exp(x, -1.0)
    denominator = even - odd
    return denominator / power.multiply_add(even + odd, denominator)


def tanh(x: SimdVector) -> SimdVector:
    power, even, odd = _split_exp(x, 2.0)
    power_minus_one = power - 1.0  # This form does not cancel near zero.
    power_plus_one = power + 1.0
    return power_minus_one.multiply_add(even, power_plus_one * odd) / power_plus_one.multiply_add(
        even, power_minus_one * odd
    )


def log1p(x: SimdVector) -> SimdVector:
    """Return log(1 + x) for x >= 0, as k log 2 + 2 atanh(s) with |s| < 0.172."""
    precision = x.float_info
    exponent = x.multiply_add(math.sqrt(2), math.sqrt(2)).shift_bits(-precision.nmant)
    power = exponent.shift_bits(precision.nmant)
    s = (x - (power - 1.0)) / (x + (power + 1.0))
    series = _evaluate_polynomial(
        s * s, [2 / (2 * term + 1) for term in range(5 if precision.bits == 32 else 10)]
    )
    return (exponent.convert_bits_to_number() - (precision.maxexp - 1)).multiply_add(math.log(2), s * series)
