"""ONNX rules of special functions, as series in float64."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from paddlewheel.core import dtypes
from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.math import elementwise, unary
from paddlewheel.ops.rules import floating
from paddlewheel.schema import without_onnx

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # Those of the even orders from 2.
_SHIFT = 10  # From here on, the asymptotic series of the gamma functions are exact to float64.
_TERMS, _FAR = 48, 20  # Of the Bessel functions' power series, and where their asymptotic series takes over.


def _in_float64(function: Callable[[Graph, Wire], Wire]) -> Callable[[Graph, Edge], Wire]:
    return lambda g, x: function(g, x.to(dtypes.float64)).to(floating(x.dtype))


def _polynomial(x: Wire, coefficients: list[float]) -> Wire:
    """The constant comes first."""
    return functools.reduce(lambda total, each: total * x + each, coefficients[-2::-1], x * 0 + coefficients[-1])


def _shifted(g: Graph, x: Wire) -> tuple[Wire, Wire, Wire]:
    """The steps from `x`, or from `1 - x` if that is not positive; where they end; and the angle for the reflection."""
    start = g.Where(x > 0, x, 1 - x)
    return start[..., None] + g.arange(_SHIFT, x.dtype), start + _SHIFT, (x - g.Round(x)) * math.pi


def _lgamma(g: Graph, x: Wire) -> Wire:
    steps, z, angle = _shifted(g, x)
    series = _polynomial(1 / (z * z), [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]) / z
    out = (z - 0.5) * g.Log(z) - z + math.log(2 * math.pi) / 2 + series - g.Log(steps).sum(-1)
    return g.Where(abs(x).equals(math.inf), math.inf, g.Where(x > 0, out, g.Log(math.pi / abs(g.Sin(angle))) - out))


def _digamma(g: Graph, x: Wire) -> Wire:
    steps, z, angle = _shifted(g, x)
    series = _polynomial(1 / (z * z), [0, *(b / (2 * k) for k, b in enumerate(_BERNOULLI, 1))])
    out = g.Log(z) - 0.5 / z - series - (1 / steps).sum(-1)
    at_pole = g.Where(x.equals(0), -1 / x, math.nan)
    return g.Where(x > 0, out, g.Where(angle.equals(0), at_pole, out - g.Cos(angle) / g.Sin(angle) * math.pi))


def _bessel(order: int, is_scaled: bool, g: Graph, x: Wire) -> Wire:
    size = abs(x)
    near, far = size.at_most(_FAR), size.at_least(_FAR)
    # In units of `_FAR`, since ONNX Runtime drops a term that float32 cannot hold.
    terms = [(_FAR / 2) ** (2 * k) / (math.factorial(k) * math.factorial(k + order)) for k in range(_TERMS)]
    power = _polynomial((near / _FAR) ** 2, terms)
    factors = [((2 * k - 1) ** 2 - 4 * order**2) / (8 * k) for k in range(1, _FAR)]
    asymptotic = _polynomial(1 / far, [math.prod(factors[:k]) for k in range(_FAR)]) / g.Sqrt(far * (2 * math.pi))
    out = g.Where(size < _FAR, (power * near / 2 if order else power) * g.Exp(-near), asymptotic)
    out = out if is_scaled else out * g.Exp(size)
    return out * g.Sign(x) if order else out


unary.lgamma.onnx(_in_float64(_lgamma))
unary.digamma.onnx(_in_float64(_digamma))
for order, pair in enumerate([(unary.i0, unary.i0e), (unary.i1, unary.i1e)]):
    for op, is_scaled in zip(pair, (False, True), strict=True):
        op.onnx(_in_float64(functools.partial(_bessel, order, is_scaled)))

without_onnx(
    "ONNX lacks this special function",
    unary.erfinv, unary.polygamma, elementwise.gammainc, elementwise.gammaincc, elementwise.nextafter,
)  # fmt: skip
