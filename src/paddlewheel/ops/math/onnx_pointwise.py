"""ONNX rules of the elementwise functions for which ONNX has no operator."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.ir import Edge, Graph, Operation, Wire
from paddlewheel.ops.math import arithmetic, complexes, elementwise, fft, unary
from paddlewheel.ops.math.arithmetic import onnx_broadcasting
from paddlewheel.ops.rules import floating
from paddlewheel.schema import without_onnx


def _real(function: Callable[..., Wire]) -> Callable[..., Wire]:
    """A rule whose function gets its operands in one floating type."""

    def rule(g: Graph, *operands: Edge) -> Wire:
        dtype = floating(dtypes.promote(operands[0].dtype, operands[-1].dtype))
        return function(g, *(each.to(dtype) for each in operands))

    return rule


def _binary(function: Callable[..., Wire]) -> Callable[..., Wire]:
    return lambda g, x, y: function(g, *(each.to(dtypes.promote(x.dtype, y.dtype)) for each in (x, y)))


def is_nan(g: Graph, x: Wire) -> Wire:
    return ~x.equals(x)


def is_finite(g: Graph, x: Wire) -> Wire:
    return abs(x) < math.inf if x.dtype.is_inexact else x.equals(x)


def _has_sign(g: Graph, x: Wire) -> Wire:
    return (x < 0) | (1 / x < 0) if x.dtype.is_inexact else x < 0


def log1p(g: Graph, x: Wire) -> Wire:
    """Dividing by what was really added to 1 makes up for the rounding of that sum."""
    total = x + 1
    return g.Where(total.equals(1) | (x > 1e30), g.Where(x > 1, g.Log(x), x), g.Log(total) * (x / (total - 1)))


def _expm1(g: Graph, x: Wire) -> Wire:
    series = x
    for order in range(12, 1, -1):
        series = x * (series / order + 1)
    return g.Where(abs(x) < 0.25, series, g.Exp(x) - 1)


def _atan2(g: Graph, y: Wire, x: Wire) -> Wire:
    slope = g.Where(abs(y).equals(abs(x)), g.Sign(abs(y)), abs(y) / abs(x))
    angle = g.Atan(slope.to(dtypes.float32)).to(x.dtype) if x.dtype is not dtypes.float64 else g.Atan(slope)
    angle = g.Where(_has_sign(g, x), math.pi - angle, angle)
    return g.Where(_has_sign(g, y), -angle, angle)


def _hypot(g: Graph, x: Wire, y: Wire) -> Wire:
    large, small = abs(x).at_least(abs(y)), abs(x).at_most(abs(y))
    return g.Where(small.equals(0) | large.equals(math.inf), large, large * g.Sqrt((small / large) ** 2 + 1))


def _gcd(g: Graph, x: Wire, y: Wire) -> Wire:
    def step(g: Graph, _: Wire, a: Wire, b: Wire) -> Sequence[Wire]:
        return g.Where(b > 0, b, a), a % b.at_least(1)

    pair = (g.Expand(abs(each), g.Shape(x + y)) for each in (x, y))
    return g.loop(12 * x.dtype.itemsize, step, *pair)[0]  # Euclid takes 1.44 steps a bit at worst.


def _bitwise(name: str) -> Callable[..., Wire]:
    return _binary(lambda g, x, y: g.node(name if x.dtype is dtypes.bool_ else f"Bitwise{name}", x, y))


def _power_of_two(g: Graph, y: Wire) -> Wire:
    return g.constant([1 << at for at in range(63)]).take(g.Clip(y.to(dtypes.int64), 0, 62))


def _shifts_out(y: Wire) -> Wire:
    return (y.to(dtypes.int64) < 0) | (y.to(dtypes.int64) >= 8 * y.dtype.itemsize)


def _left(g: Graph, x: Wire, y: Wire) -> Wire:
    """`BitShift` takes no signed types."""
    shifted = x.to(dtypes.int64) * _power_of_two(g, y) * g.Where(y.to(dtypes.int64) > 62, 2, 1)
    return g.Where(_shifts_out(y), 0, shifted).to(x.dtype)


def _right(g: Graph, x: Wire, y: Wire) -> Wire:
    wide, unit = x.to(dtypes.int64), _power_of_two(g, y)
    is_gone = _shifts_out(y) | (y.to(dtypes.int64) > 62)
    return g.Where(is_gone, g.Where(wide < 0, -1, 0), (wide - wide % unit) / unit).to(x.dtype)


def _right_logically(g: Graph, x: Wire, y: Wire) -> Wire:
    wide, places = x.to(dtypes.int64), y.to(dtypes.int64)
    top = _power_of_two(g, 8 * x.dtype.itemsize - 1 - places) * 2  # What the sign's copies took away.
    shifted = _right(g, x, y).to(dtypes.int64) + g.Where((wide < 0) & (places > 0), top, 0)
    return g.Where(_shifts_out(y), 0, shifted).to(x.dtype)


def _sinc(g: Graph, x: Wire) -> Wire:
    return g.Where(x.equals(0), 1, g.Sin(x * math.pi) / (x * math.pi))


unary.expm1.onnx(_real(_expm1))
unary.log1p.onnx(_real(log1p))
unary.log2.onnx(_real(lambda g, x: (g.Log(x.to(dtypes.float64)) / math.log(2)).to(x.dtype)))
unary.log10.onnx(_real(lambda g, x: (g.Log(x.to(dtypes.float64)) / math.log(10)).to(x.dtype)))
unary.sinc.onnx(_real(_sinc))
unary.angle.onnx(_real(lambda g, x: g.Where(is_nan(g, x), x, (x < 0).to(x.dtype) * math.pi)))
unary.trunc.onnx(lambda g, x: g.Where(x < 0, g.Ceil(x), g.Floor(x)) if x.dtype.is_inexact else x)
unary.conj.onnx(lambda g, x: x)
unary.isfinite.onnx(is_finite)
unary.signbit.onnx(_has_sign)
unary.bitwise_not.onnx(lambda g, x: ~x if x.dtype is dtypes.bool_ else (-1 - x.to(dtypes.int64)).to(x.dtype))
unary.stanh.onnx(lambda g, x, *, scale_a, scale_b: g.Tanh(x.to(floating(x.dtype)) * scale_a) * scale_b)


@unary.logit.onnx
def _(g: Graph, x: Edge, *, eps: float) -> Any:
    chance = x.to(floating(x.dtype))
    chance = g.Clip(chance, eps, 1 - eps) if eps else chance
    return g.Log(chance / (1 - chance))


@unary.frexp.onnx
def _(g: Graph, x: Edge) -> Any:
    wide = x.to(dtypes.float64)
    guess = g.Where(is_finite(g, x) & ~x.equals(0), g.Round(g.Log(abs(wide)) / math.log(2)), 0)
    exponent = guess + ((abs(wide) >= g.Pow(2, guess)) & is_finite(g, x)).to(wide.dtype)
    return (wide / g.Pow(2, exponent)).to(x.dtype), exponent.to(x.dtype)


arithmetic.minus.onnx("Sub")
arithmetic.add_relu.onnx(onnx_broadcasting(lambda g, x, y, dtype: (x + y).at_least(0)))
elementwise.fmax.onnx(onnx_broadcasting(lambda g, x, y, dtype: g.Where((x > y) | is_nan(g, y), x, y)))
elementwise.fmin.onnx(onnx_broadcasting(lambda g, x, y, dtype: g.Where((x < y) | is_nan(g, y), x, y)))
elementwise.heaviside.onnx(onnx_broadcasting(lambda g, x, y, dtype: g.Where(x.equals(0), y, (x > 0).to(dtype))))
elementwise.atan2.onnx(_real(_atan2))
elementwise.hypot.onnx(_real(_hypot))
elementwise.copysign.onnx(_binary(lambda g, x, y: abs(x) * (1 - 2 * _has_sign(g, y).to(x.dtype))))
elementwise.gcd.onnx(_binary(_gcd))
elementwise.lcm.onnx(_binary(lambda g, x, y: abs(x / _gcd(g, x, y).at_least(1) * y)))
elementwise.bitwise_and.onnx(_bitwise("And"))
elementwise.bitwise_or.onnx(_bitwise("Or"))
elementwise.bitwise_xor.onnx(_bitwise("Xor"))
elementwise.bitwise_left_shift.onnx(_binary(_left))
elementwise.bitwise_right_shift.onnx(_binary(_right))
elementwise.logical_right_shift.onnx(_binary(_right_logically))
elementwise.lerp.onnx(lambda g, x, y, weight: x + weight.to(x.dtype) * (y.to(x.dtype) - x))


@elementwise.isclose.onnx(dynamic="rtol atol")
def _isclose(g: Graph, x: Edge, y: Edge, *, rtol: Any, atol: Any, equal_nan: bool) -> Any:
    a, b = x.to(floating(x.dtype)), y.to(floating(x.dtype))
    close = x.equals(y) | (is_finite(g, a - b) & (abs(a - b) <= g.number(atol, a) + abs(b) * g.number(rtol, a)))
    return close | (is_nan(g, x) & is_nan(g, y)) if equal_nan else close


@elementwise.allclose.onnx(dynamic="rtol atol")
def _(g: Graph, x: Edge, y: Edge, *, operation: Operation, rtol: Any, atol: Any, equal_nan: bool) -> Any:
    return g.as_declared(_isclose(g, x, y, rtol=rtol, atol=atol, equal_nan=equal_nan).all(), operation)


@elementwise.equal_all.onnx
def _(g: Graph, x: Edge, y: Edge, *, operation: Operation) -> Any:
    if x.ndim != y.ndim:
        return g.as_declared(g.scalar(False, dtypes.bool_), operation)
    count, dtype = g.Size(x).at_most(g.Size(y)), dtypes.promote(x.dtype, y.dtype)
    same = g.vector(x, dtype)[:count].equals(g.vector(y, dtype)[:count]).all() & g.Shape(x).equals(g.Shape(y)).all()
    return g.as_declared(same, operation)


def _all_equal(g: Graph, x: Wire, y: Wire, dtype: Any) -> Wire:
    """Operands that do not broadcast are cut until they do, and are unequal."""
    shapes = [g.Shape(each) for each in (x, y)]
    rank = shapes[0].size(0).at_least(shapes[1].size(0))
    first, second = (g.Pad(shape, [rank - shape.size(0), 0], 1) for shape in shapes)
    fits = first.equals(second) | first.equals(1) | second.equals(1)
    cut = [g.Slice(each.shaped(shape), shape * 0, g.Where(fits, shape, 1)) for each, shape in ((x, first), (y, second))]
    return (cut[0].equals(cut[1]).all() & fits.all()).reshape(1)


elementwise.all_equal_broadcast.onnx(onnx_broadcasting(_all_equal))

without_onnx(
    "ONNX's operators take no complex numbers",
    complexes.real, complexes.imag, complexes.complex_, complexes.as_complex, complexes.as_real, fft.fft_c2c,
    fft.fft_r2c, fft.fft_c2r, fft.stft,
)  # fmt: skip
