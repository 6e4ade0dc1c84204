"""Functions of one tensor, element by element."""

from __future__ import annotations

from collections.abc import Callable

from paddle._core import dialect
from paddle._core.public import export_definitions
from paddle._core.signatures import formerly, named
from paddle.tensor._operands import ends_with_name, inexact, tensor_argument
from paddle.tensor.inplace import in_place
from paddlewheel.core import dtypes
from paddlewheel.core.errors import WrongType
from paddlewheel.dispatch import CallableOp
from paddlewheel.ops.creation import copies
from paddlewheel.ops.math import arithmetic, unary
from paddlewheel.ops.nn import activation
from paddlewheel.values.tensor import Tensor

_OPS: dict[str, CallableOp] = {}  # By the name of the function.


def _elementwise(op: CallableOp, meaning: str, called: str | None = None) -> Callable[..., Tensor]:
    def function(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
        return op.entry(x, name=name, out=out)

    _OPS[called or op.name] = op
    return named(function, called or op.name, f"For each element: {meaning}.")


abs = _elementwise(unary.abs, "the absolute value, which is real for complex input")
acos = _elementwise(unary.acos, "the arc cosine")
acosh = _elementwise(unary.acosh, "the inverse hyperbolic cosine")
asin = _elementwise(unary.asin, "the arc sine")
asinh = _elementwise(unary.asinh, "the inverse hyperbolic sine")
atan = _elementwise(unary.atan, "the arc tangent")
atanh = _elementwise(unary.atanh, "the inverse hyperbolic tangent")
ceil = _elementwise(unary.ceil, "the nearest whole number upwards")
cos = _elementwise(unary.cos, "the cosine")
cosh = _elementwise(unary.cosh, "the hyperbolic cosine")
digamma = _elementwise(unary.digamma, "the derivative of `lgamma`")
erf = _elementwise(unary.erf, "the error function")
erfinv = _elementwise(unary.erfinv, "the inverse of the error function")
exp = _elementwise(unary.exp, "the exponential")
expm1 = _elementwise(unary.expm1, "`exp(x) - 1`, exact near zero")
floor = _elementwise(unary.floor, "the nearest whole number downwards")
i0 = _elementwise(unary.i0, "the modified Bessel function of order 0")
i1 = _elementwise(unary.i1, "the modified Bessel function of order 1")
i0e = _elementwise(unary.i0e, "`exp(-|x|) * i0(x)`")
i1e = _elementwise(unary.i1e, "`exp(-|x|) * i1(x)`")
lgamma = _elementwise(unary.lgamma, "the logarithm of the gamma function's magnitude")
log = _elementwise(unary.log, "the natural logarithm")
log10 = _elementwise(unary.log10, "the logarithm to base 10")
log1p = _elementwise(unary.log1p, "`log(1 + x)`, exact near zero")
log2 = _elementwise(unary.log2, "the logarithm to base 2")
reciprocal = _elementwise(unary.reciprocal, "`1 / x`")
rsqrt = _elementwise(unary.rsqrt, "`1 / sqrt(x)`")
sigmoid = _elementwise(activation.sigmoid, "`1 / (1 + exp(-x))`")
sign = _elementwise(unary.sign, "-1, 0 or 1, and `x / |x|` for complex input")
sin = _elementwise(unary.sin, "the sine")
sinc = _elementwise(unary.sinc, "`sin(pi x) / (pi x)`, and 1 at zero")
sinh = _elementwise(unary.sinh, "the hyperbolic sine")
sqrt = _elementwise(unary.sqrt, "the square root")
square = _elementwise(unary.square, "`x * x`")
tan = _elementwise(unary.tan, "the tangent")
tanh = _elementwise(activation.tanh, "the hyperbolic tangent")
angle = _elementwise(unary.angle, "the phase in radians")
conj = _elementwise(unary.conj, "the complex conjugate")
isfinite = _elementwise(unary.isfinite, "whether it is neither infinite nor NaN")
isinf = _elementwise(unary.isinf, "whether it is infinite")
isnan = _elementwise(unary.isnan, "whether it is NaN")
signbit = _elementwise(unary.signbit, "whether the sign bit is set, as it is for -0.0")
gammaln = _elementwise(unary.lgamma, "the same as `lgamma`", "gammaln")
sgn = _elementwise(unary.sign, "the same as `sign`", "sgn")


@formerly("x name", ends_with_name)
def round(x: Tensor, decimals: int = 0, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Round to `decimals` places. Halves go to the even neighbour, and away from zero up to release 2.6."""
    rounded = unary.round_to_even if dialect.current.halves_to_even else unary.round
    if not decimals or (decimals > 0 and not x.dtype.is_inexact):
        return rounded(x, name=name, out=out)
    unit = 10.0 ** max(decimals, -decimals)
    whole = rounded(x * unit if decimals > 0 else inexact(x) / unit)
    return copies.cast(
        whole / unit if decimals > 0 else whole * unit, dtype=x.dtype, source=whole.dtype, name=name, out=out
    )


def trunc(input: Tensor, name: str | None = None) -> Tensor:
    """Round each element towards zero."""
    return unary.trunc(input, name=name)


def frac(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The part of each element behind the point, with the element's sign."""
    return arithmetic.subtract(x, unary.trunc(x), name=name, out=out)


def neg(x: Tensor, name: str | None = None) -> Tensor:
    """`-x`."""
    return arithmetic.scale(x, scale=-1.0, name=name)


def positive(x: Tensor, name: str | None = None) -> Tensor:
    """`+x`, which is `x` itself."""
    if tensor_argument(x).dtype is dtypes.bool_:
        raise WrongType("`x` must hold numbers to have a sign, but its type is bool.")
    return x


def negative(x: Tensor, name: str | None = None) -> Tensor:
    """`-x`, for any type but bool."""
    return neg(positive(x), name)


abs_ = in_place(abs)
acos_ = in_place(acos)
acosh_ = in_place(acosh)
asin_ = in_place(asin)
asinh_ = in_place(asinh)
atan_ = in_place(atan)
atanh_ = in_place(atanh)
ceil_ = in_place(ceil)
cos_ = in_place(cos)
cosh_ = in_place(cosh)
digamma_ = in_place(digamma)
erf_ = in_place(erf)
erfinv_ = in_place(erfinv)
exp_ = in_place(exp)
expm1_ = in_place(expm1)
floor_ = in_place(floor)
i0_ = in_place(i0)
lgamma_ = in_place(lgamma)
log_ = in_place(log)
log10_ = in_place(log10)
log1p_ = in_place(log1p)
log2_ = in_place(log2)
reciprocal_ = in_place(reciprocal)
rsqrt_ = in_place(rsqrt)
sigmoid_ = in_place(sigmoid)
sin_ = in_place(sin)
sinc_ = in_place(sinc)
sinh_ = in_place(sinh)
sqrt_ = in_place(sqrt)
square_ = in_place(square)
tan_ = in_place(tan)
tanh_ = in_place(tanh)
round_ = in_place(round)
trunc_ = in_place(trunc)
frac_ = in_place(frac)
neg_ = in_place(neg)
gammaln_ = in_place(gammaln)

export_definitions(globals())
