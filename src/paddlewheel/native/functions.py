"""Functions of vectors. They keep NaN, and are right to a few units in the last place unless they say otherwise."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from paddlewheel.native import target
from paddlewheel.native.language import Lanes, Vector, fma, where

_LN2_HIGH = 355 / 512  # Few enough bits that a whole multiple of it is exact.
_EXP_SERIES = [1 / math.factorial(power) for power in range(2, 8)]
_ERFC_SERIES = (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)  # Abramowitz and Stegun, 7.1.26.
_ERFC_SCALE = 0.3275911


def at_least(x: Vector, bound: Lanes) -> Vector:
    """A bound that is NaN is ignored."""
    return where(x < bound, Vector.of(bound), x)


def at_most(x: Vector, bound: Lanes) -> Vector:
    return where(x > bound, Vector.of(bound), x)


def clip(x: Vector, low: Lanes, high: Lanes) -> Vector:
    return at_most(at_least(x, low), high)


def maximum(x: Vector, y: Vector) -> Vector:
    return where(y.is_nan(), y, at_least(x, y))


def minimum(x: Vector, y: Vector) -> Vector:
    return where(y.is_nan(), y, at_most(x, y))


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    total = Vector.of(coefficients[-1])
    for each in reversed(coefficients[:-1]):
        total = fma(total, x, each)
    return total


def _exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """`exp(x)` as `(1 + fraction) * 2**power`."""
    power = (x * (1 / math.log(2))).round()
    rest = fma(power, _LN2_HIGH - math.log(2), fma(power, -_LN2_HIGH, x))
    return fma(rest * rest, _polynomial(rest, _EXP_SERIES), rest), power


def exp(x: Vector) -> Vector:
    fraction, power = _exp_parts(clip(x, -110.0, 90.0))
    return (fraction + 1).ldexp(power)


def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(-x))


def silu(x: Vector) -> Vector:
    return x / (1 + exp(-x))


def tanh(x: Vector) -> Vector:
    fraction, power = _exp_parts(at_most(abs(x) * 2, 40.0))
    scale = Vector.of(1.0).ldexp(power)
    grown = fma(fraction, scale, scale - 1)  # `expm1`, so small inputs keep their digits.
    return (grown / (grown + 2)).with_sign_of(x)


def normal_cdf(x: Vector) -> Vector:
    """To within 2e-7, like the one in PyTorch's GELU."""
    t = 1 / fma(abs(x), _ERFC_SCALE / math.sqrt(2), 1.0)
    tail = _polynomial(t, [each / 2 for each in _ERFC_SERIES]) * t * exp(x * x * -0.5)
    return where(x < 0, tail, 1 - tail)


def across(x: Vector, join: Callable[[Vector, Vector], Vector] = Vector.__add__) -> Vector:
    """All lanes joined, in each lane."""
    lanes = distance = target.CURRENT.lanes
    while distance := distance // 2:
        x = join(x, x.shuffled(x, [lane ^ distance for lane in range(lanes)]))
    return x


def transposed(rows: Sequence[Vector]) -> list[Vector]:
    """Of a square. Each round exchanges one bit of the row's number with that of the lane's."""
    rows, lanes = list(rows), target.CURRENT.lanes
    distance = lanes
    while distance := distance // 2:
        low = [lanes + lane - distance if lane & distance else lane for lane in range(lanes)]
        for row in (row for row in range(lanes) if not row & distance):
            first, second = rows[row], rows[row + distance]
            rows[row] = first.shuffled(second, low)
            rows[row + distance] = first.shuffled(second, [pick + distance for pick in low])
    return rows
