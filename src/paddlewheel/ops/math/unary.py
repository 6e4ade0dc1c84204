"""Functions of one tensor, element by element."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.dispatch import CallableOp, op
from paddlewheel.ir import Edge, Graph
from paddlewheel.native import functions
from paddlewheel.native.language import Vector
from paddlewheel.ops.creation import constants
from paddlewheel.ops.indexing import search
from paddlewheel.ops.math import arithmetic, elementwise
from paddlewheel.ops.rules import floating, inexact, same
from paddlewheel.schema import FLOAT32, MAY_ALIAS, Dynamic, Exact, Legacy, Number, Pir, Spec, composite
from paddlewheel.schema.spelling import Attrs


def real_type(dtype: dtypes.DType) -> dtypes.DType:
    return dtypes.FROM_TORCH[dtype.torch.to_real()]


def as_inexact(x: torch.Tensor) -> torch.Tensor:
    return x if x.is_floating_point() or x.is_complex() else x.to(torch.float32)


def _real(x: Spec) -> Spec:
    return Spec(x.shape, real_type(x.dtype))


def _truth(x: Spec) -> Spec:
    return Spec(x.shape, dtypes.bool_)


def _unary(
    function: Callable[..., torch.Tensor],
    name: str,
    gradient: Callable[..., torch.Tensor] | None = None,
    **settings: Any,
) -> CallableOp:
    def kernel(x: torch.Tensor) -> torch.Tensor:
        return function(x)

    defined = op(name=name, **{"legacy": name, "pir": True, "infer": inexact, **settings})(kernel)
    if gradient is not None:
        defined.gradient(gradient)
    return defined


def _by_parts(function: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor) -> torch.Tensor:
    return torch.complex(function(x.real), function(x.imag)) if x.is_complex() else function(x)


exp = _unary(torch.exp, "exp", lambda out, out_grad: out_grad * out, onnx="Exp", precision=FLOAT32, on_shards=True)
expm1 = _unary(torch.expm1, "expm1", lambda out, out_grad: out_grad * (out + 1), precision=FLOAT32)
log = _unary(torch.log, "log", lambda x, out_grad: out_grad / x, onnx="Log", precision=FLOAT32)
log1p = _unary(torch.log1p, "log1p", lambda x, out_grad: out_grad / (x + 1))
log2 = _unary(torch.log2, "log2", precision=FLOAT32)
log10 = _unary(torch.log10, "log10", precision=FLOAT32)
sqrt = _unary(torch.sqrt, "sqrt", lambda out, out_grad: out_grad / (2 * out), onnx="Sqrt")
rsqrt = _unary(torch.rsqrt, "rsqrt", lambda out, out_grad: -0.5 * out_grad * out.pow(3), precision=FLOAT32)


exp.fused(functions.exp)
sqrt.fused(Vector.sqrt)
rsqrt.fused(lambda x: 1 / x.sqrt())
rsqrt.onnx(lambda g, x: g.Reciprocal(g.Sqrt(x)))
square = _unary(
    torch.square, "square", lambda x, out_grad: (out_grad * x).mul_(2), infer=same, precision=FLOAT32, on_shards=True
)


square.fused(lambda x: x * x)
square.onnx(lambda g, x: g.Mul(x, x))
reciprocal = _unary(
    torch.reciprocal, "reciprocal", lambda out, out_grad: -out_grad * out * out, onnx="Reciprocal", precision=FLOAT32
)
abs = _unary(torch.abs, "abs", lambda x, out_grad: out_grad * x.sign(), infer=_real, onnx="Abs", formula=Vector.__abs__)
sin = _unary(torch.sin, "sin", lambda x, out_grad: out_grad * x.cos(), onnx="Sin")
cos = _unary(torch.cos, "cos", lambda x, out_grad: -out_grad * x.sin(), onnx="Cos")
tan = _unary(torch.tan, "tan", onnx="Tan", precision=FLOAT32)
asin = _unary(torch.asin, "asin", onnx="Asin", precision=FLOAT32)
acos = _unary(torch.acos, "acos", onnx="Acos", precision=FLOAT32)
atan = _unary(torch.atan, "atan", onnx="Atan")
sinh = _unary(torch.sinh, "sinh", onnx="Sinh", precision=FLOAT32)
cosh = _unary(torch.cosh, "cosh", onnx="Cosh", precision=FLOAT32)
asinh = _unary(torch.asinh, "asinh", onnx="Asinh")
acosh = _unary(torch.acosh, "acosh", onnx="Acosh")
atanh = _unary(torch.atanh, "atanh", onnx="Atanh", precision=FLOAT32)
erf = _unary(torch.erf, "erf", onnx="Erf")
erfinv = _unary(torch.erfinv, "erfinv", precision=FLOAT32)
lgamma = _unary(torch.lgamma, "lgamma")
composite("gammaln")(lambda b, x: b.call("lgamma", x))
digamma = _unary(torch.digamma, "digamma")
i0 = _unary(torch.special.i0, "i0", legacy=Legacy("i0", verbatim=True, out="out"))
i0e = _unary(torch.special.i0e, "i0e", legacy=Legacy("i0e", verbatim=True, out="out"))
i1 = _unary(torch.special.i1, "i1", legacy=Legacy("i1", verbatim=True, out="out"))
i1e = _unary(torch.special.i1e, "i1e", legacy=Legacy("i1e", verbatim=True, out="out"))
sinc = _unary(torch.sinc, "sinc", legacy=None, pir=False)
floor = _unary(torch.floor, "floor", infer=same, onnx="Floor")
ceil = _unary(torch.ceil, "ceil", infer=same, onnx="Ceil")
trunc = _unary(torch.trunc, "trunc", infer=same)
sign = _unary(
    lambda x: x.sgn() if x.is_complex() else torch.where(x.isnan(), x.detach(), x.sign()),
    "sign",
    infer=same,
    onnx="Sign",
)
conj = _unary(torch.conj_physical, "conj", infer=same, aliasing=MAY_ALIAS)
angle = _unary(torch.angle, "angle", infer=lambda x: Spec(x.shape, floating(real_type(x.dtype))))
isnan = _unary(torch.isnan, "isnan", legacy="isnan_v2", onnx="IsNaN", infer=_truth, differentiable=False)
isinf = _unary(torch.isinf, "isinf", legacy="isinf_v2", onnx="IsInf", infer=_truth, differentiable=False)
isfinite = _unary(torch.isfinite, "isfinite", legacy="isfinite_v2", infer=_truth, differentiable=False)
signbit = _unary(torch.signbit, "signbit", legacy=None, pir=False, infer=_truth, differentiable=False)
logical_not = _unary(torch.logical_not, "logical_not", infer=_truth, differentiable=False, onnx="Not")
bitwise_not = _unary(torch.bitwise_not, "bitwise_not", infer=same, differentiable=False)


def _round_away(x: torch.Tensor) -> torch.Tensor:
    whole = x.trunc()
    return torch.where((x - whole).abs() >= 0.5, whole + x.sign(), whole)


@op(
    legacy=Legacy("round", idle={"decimals": 0}, later="half_to_even"),
    pir=Pir(implies={"half_to_even": True}, extra={"decimals": 0}),
    infer=same,
)
def round(x: torch.Tensor, *, half_to_even: bool = False) -> torch.Tensor:
    """Halves went away from zero up to 2.6, and go to the even neighbour since."""
    if not (x.is_floating_point() or x.is_complex()):
        return x.clone()
    return _by_parts(torch.round if half_to_even else _round_away, x)


@round.onnx
def _(g: Graph, x: Edge, *, half_to_even: bool) -> Any:
    if not x.dtype.is_inexact:
        return x
    if half_to_even:
        return g.Round(x)
    whole = g.Floor(size := g.Abs(x))
    goes_up = g.GreaterOrEqual(g.Sub(size, whole), g.number(0.5, x))
    return g.Mul(g.Sign(x), g.Add(whole, g.cast(goes_up, x.dtype)))


def _write_factor(attrs: Attrs) -> None:
    if isinstance(attrs["factor"], int):
        attrs["factor"] = float(attrs["factor"])


@op(
    legacy=Legacy("pow", y=Dynamic("factor", tensor="FactorTensor"), write=_write_factor),
    pir=True,
    infer=same,
    precision=FLOAT32,
)
def pow(x: torch.Tensor, *, y: Number = 1.0) -> torch.Tensor:
    """The result keeps the type of `x`."""
    if x.is_floating_point() or x.is_complex():
        return torch.pow(x, y)
    assert not isinstance(y, complex)
    return torch.pow(x, int(y)) if y >= 0 and y == int(y) else torch.pow(x.double(), y).to(x.dtype)


@pow.gradient
def _(x: torch.Tensor, out_grad: torch.Tensor, *, y: Number) -> torch.Tensor:
    return torch.zeros_like(out_grad) if y == 0 else out_grad * (x * 2 if y == 2 else x.pow(y - 1).mul_(y))


@pow.onnx(dynamic="y")
def _(g: Graph, x: Edge, *, y: Any) -> Any:
    if x.dtype.is_inexact or (not isinstance(y, Edge) and y >= 0 and y == int(y)):
        return g.Pow(x, g.number(y, x))
    return g.cast(g.Pow(g.cast(x, dtypes.float64), g.scalar(y, dtypes.float64)), x.dtype)


_FLOAT32_MAX = torch.finfo(torch.float32).max


def _write_bounds(attrs: Attrs) -> None:
    for key, absent in (("min", -_FLOAT32_MAX), ("max", _FLOAT32_MAX)):
        attrs[key] = float(attrs.get(key, absent))


def _bound(value: Any, dtype: torch.dtype, absent: float) -> Any:
    """A bound that fits `dtype`. An absent one is the largest float32, which does not limit the other types."""
    if dtype is torch.float64:
        return absent if value is None else value
    if dtype is torch.float32 and (value is None or value == absent):
        return absent
    if value is None or (dtype is not torch.float32 and _FLOAT32_MAX * 0.9999 <= max(value, -value) <= _FLOAT32_MAX):
        return None
    if dtype.is_floating_point:
        return value if -6e4 < value < 6e4 else torch.tensor(value, dtype=torch.float64).to(dtype).item()
    limits = torch.iinfo(dtype)
    return int(min(max(value, limits.min), limits.max))


def _bounds(min: Any, max: Any, dtype: torch.dtype) -> tuple[Any, Any]:
    low, high = _bound(min, dtype, -_FLOAT32_MAX), _bound(max, dtype, _FLOAT32_MAX)
    if low is not None and high is not None and low > high:
        raise ValueError(f"`min` must not exceed `max`, but they are {min} and {max}.")
    return low, high


@op(
    legacy=Legacy("clip", min=Dynamic("min", tensor="Min"), max=Dynamic("max", tensor="Max"), write=_write_bounds),
    pir=Pir(operands="x min max", ignores="inclusive"),
    infer=same,
)
def clip(
    x: torch.Tensor, *, min: Number | None = None, max: Number | None = None, inclusive: bool = False
) -> torch.Tensor:
    """An element that lies on a bound gets a gradient only if `inclusive`, which is how 3.x behaves."""
    low, high = _bounds(min, max, x.dtype)
    if low is None and high is None:
        return x.clone()
    out = torch.clamp(x, low, high)
    if inclusive or not out.requires_grad:
        return out
    for bound in (low, high):
        out = out if bound in (None, _FLOAT32_MAX, -_FLOAT32_MAX) else torch.where(x == bound, x.detach(), out)
    return out


@clip.fused
def _(x: Vector, *, min: Any, max: Any) -> Vector:
    return functions.clip(x, *_bounds(min, max, torch.float32))


@clip.onnx(dynamic="min max", ignores="inclusive", exact=Exact(unbounded="min max"))
def onnx_clip(g: Graph, x: Edge, *, min: Any, max: Any) -> Any:
    def bound(value: Any) -> Any:
        beyond = (
            isinstance(value, int | float)
            and x.dtype.is_integer
            and math.fabs(value) >= 2 ** (8 * x.dtype.itemsize - 1)
        )
        return None if value is None or beyond else g.number(value, x)

    return g.Clip(x, bound(min), bound(max))


@op(legacy="logit", pir=Pir(wide="eps", defaults={"eps": 1e-06}), infer=inexact)
def logit(x: torch.Tensor, *, eps: float = 0.0) -> torch.Tensor:
    return torch.logit(x, eps or None)


@op(legacy="stanh", pir=True, infer=inexact)
def stanh(x: torch.Tensor, *, scale_a: float = 0.67, scale_b: float = 1.7159) -> torch.Tensor:
    return scale_b * torch.tanh(scale_a * x)


@op(legacy=Legacy("polygamma", verbatim=True, out="out"), pir=True, infer=inexact)
def polygamma(x: torch.Tensor, *, n: int) -> torch.Tensor:
    return torch.polygamma(n, x)


@op(infer=lambda x: (same(x), same(x)))
def frexp(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    mantissa, exponent = torch.frexp(x)
    return mantissa, exponent.to(x.dtype)


def _equals(x: Any, value: float) -> Any:
    return elementwise.equal(x, constants.full_like(x, value=value))


@op(infer=same)
def round_to_even(x: torch.Tensor) -> torch.Tensor:
    return round.kernel(x, half_to_even=True)


@round_to_even.decompose
def _(x: Any, out: Any = None) -> Any:
    """Releases differ in where `round` sends halves, and half of a half is no tie in any."""
    if not x.dtype.is_floating_point:
        return round(x, half_to_even=True, out=out)
    nearest, halved = (round(each, half_to_even=True) for each in (x, arithmetic.scale(x, scale=0.5)))
    even = arithmetic.scale(halved, scale=2.0)
    return search.where(_equals(abs(arithmetic.subtract(x, nearest)), 0.5), even, nearest, out=out)
