"""Arithmetic on two operands, which broadcast and are promoted to one type. Either may be a number."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle._core import dialect
from paddle._core.public import export_definitions, into
from paddle._core.signatures import named
from paddle.tensor import old_arithmetic
from paddle.tensor._operands import NUMBERS, Operand, cast, inexact, pair, tensor_argument, type_with_number
from paddle.tensor.inplace import in_place
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.math import arithmetic, elementwise, unary
from paddlewheel.values.tensor import Tensor


def _broadcasting(op: Any, doc: str, has_ties: bool = False) -> Callable[..., Tensor]:
    def function(x: Tensor, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
        if has_ties:
            return op(*pair(x, y), name=name, out=out, shared=dialect.current.ties_share_gradient)
        return op(*pair(x, y), name=name, out=out)

    return named(function, getattr(op, "name", None) or op.__name__, doc)


def add(x: Tensor, y: Operand, name: str | None = None, *, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    """`x + alpha * y`."""
    return arithmetic.add(*pair(x, y if alpha == 1 else y * alpha), name=name, out=out)


def subtract(x: Tensor, y: Operand, name: str | None = None, *, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    """`x - alpha * y`."""
    return arithmetic.subtract(*pair(x, y if alpha == 1 else y * alpha), name=name, out=out)


def divide(
    x: Tensor, y: Operand, name: str | None = None, *, rounding_mode: str | None = None, out: Tensor | None = None
) -> Tensor:
    """`x / y`, rounded if `rounding_mode` is "trunc" or "floor". Up to release 2.6, integers give an integer."""
    x, y = pair(x, y)
    if rounding_mode == "floor":
        return elementwise.floor_divide(x, y, name=name, out=out)
    if rounding_mode == "trunc":
        return unary.trunc(arithmetic.divide(x, y), name=name, out=out)
    if rounding_mode is not None:
        raise InvalidArgument(f"`rounding_mode` must be None, 'trunc' or 'floor', but it is {rounding_mode!r}.")
    if dialect.current.divide_gives_floats and not x.dtype.is_inexact:
        x, y = inexact(x), inexact(y)
    return arithmetic.divide(x, y, name=name, out=out)


def true_divide(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input / other`, which is never an integer."""
    return arithmetic.divide(*map(inexact, pair(input, other)), out=out)


def pow(x: Tensor, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`x` to the power `y`. With a real number as `y`, the result keeps the type of `x`."""
    if not isinstance(y, NUMBERS):
        return elementwise.elementwise_pow(*pair(x, y), name=name, out=out)
    if isinstance(y, complex):
        x = cast(x, type_with_number(x.dtype, y))
    return unary.pow(x, y=y, name=name, out=out)


def ldexp(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x * 2**y`."""
    dtype = dtypes.float64 if dtypes.float64 in (tensor_argument(x).dtype, tensor_argument(y, "y").dtype) else None
    return multiply(cast(x, dtype or dtypes.default()), 2.0 ** cast(y, dtype or dtypes.default()), name)


def logaddexp(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """`log(exp(x) + exp(y))`, without overflow."""
    return elementwise.logaddexp(*map(inexact, pair(x, y)), name=name)


def atan2(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The angle of the point whose height is `x` and whose abscissa is `y`. Integers give float64."""
    x, y = pair(x, y)
    dtype = None if x.dtype.is_inexact else dtypes.float64
    return elementwise.atan2(cast(x, dtype), cast(y, dtype), name=name)


def bitwise_left_shift(
    x: Tensor, y: Operand, is_arithmetic: bool = True, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x << y`. Arithmetic and logical shifts to the left are the same."""
    return elementwise.bitwise_left_shift(*pair(x, y), name=name, out=out)


def bitwise_right_shift(
    x: Tensor, y: Operand, is_arithmetic: bool = True, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x >> y`. An arithmetic shift brings in copies of the sign bit, and a logical one zeros."""
    return into(
        (elementwise.bitwise_right_shift if is_arithmetic else elementwise.logical_right_shift)(*pair(x, y), name=name),
        out,
    )


multiply = _broadcasting(arithmetic.multiply, "`x * y`.")
floor_divide = _broadcasting(old_arithmetic.floor_divide, "`x // y`, rounded down. Up to 2.4, integers go towards 0.")
remainder = _broadcasting(old_arithmetic.remainder, "`x % y`, with the sign of `y` as in Python.")
maximum = _broadcasting(elementwise.maximum, "The larger of each pair, or NaN if either is.", has_ties=True)
minimum = _broadcasting(elementwise.minimum, "The smaller of each pair, or NaN if either is.", has_ties=True)
fmax = _broadcasting(elementwise.fmax, "The larger of each pair, ignoring a NaN.")
fmin = _broadcasting(elementwise.fmin, "The smaller of each pair, ignoring a NaN.")
heaviside = _broadcasting(
    elementwise.heaviside, "0 where `x` is negative, 1 where it is positive, and `y` where it is 0."
)
hypot = _broadcasting(elementwise.hypot, "`sqrt(x**2 + y**2)`, without overflow.")
nextafter = _broadcasting(elementwise.nextafter, "The next floating-point number after `x` in the direction of `y`.")
copysign = _broadcasting(elementwise.copysign, "The magnitude of `x` with the sign of `y`.")
gcd = _broadcasting(elementwise.gcd, "The greatest common divisor.")
lcm = _broadcasting(elementwise.lcm, "The least common multiple.")
gammainc = _broadcasting(elementwise.gammainc, "The regularized lower incomplete gamma function of order `x` at `y`.")
gammaincc = _broadcasting(elementwise.gammaincc, "The regularized upper incomplete gamma function of order `x` at `y`.")

sub, mul, div = subtract, multiply, divide
mod = floor_mod = remainder

add_ = in_place(add)
subtract_ = sub_ = in_place(subtract)
multiply_ = mul_ = in_place(multiply)
divide_ = div_ = in_place(divide)
remainder_ = mod_ = floor_mod_ = in_place(remainder)
floor_divide_, pow_, ldexp_, hypot_, copysign_ = map(in_place, (floor_divide, pow, ldexp, hypot, copysign))
gcd_, lcm_, gammainc_, gammaincc_ = map(in_place, (gcd, lcm, gammainc, gammaincc))
bitwise_left_shift_, bitwise_right_shift_ = map(in_place, (bitwise_left_shift, bitwise_right_shift))

export_definitions(globals())
