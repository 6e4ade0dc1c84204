"""Broadcasting functions of two tensors: powers, remainders, extremes, comparisons and logic."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.dispatch import CallableOp, detached_op, op
from paddlewheel.ir import Graph
from paddlewheel.native import functions
from paddlewheel.ops.creation import constants
from paddlewheel.ops.indexing import search
from paddlewheel.ops.math import arithmetic, unary
from paddlewheel.ops.math.arithmetic import aligned, broadcasting, divisor, onnx_broadcasting
from paddlewheel.ops.rules import broadcast_shapes, floating
from paddlewheel.schema import Dynamic, Legacy, Pir, Spec
from paddlewheel.schema.spelling import Attrs
from paddlewheel.values.channels_last import IN_USE, as_it_lies
from paddlewheel.values.tensor import Tensor, wrap

Kernel = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


@functools.lru_cache(maxsize=256)
def _kept(value: float, dtype: torch.dtype) -> Tensor:
    return wrap(torch.scalar_tensor(value, dtype=torch.float64, device="cpu").to(dtype))


def kept_number(x: Tensor, value: float) -> Tensor | None:
    """A shared 0-d tensor to combine with a float32 or float64 `x`. Kernels take one much faster than a number."""
    dtype = (as_it_lies(x) if IN_USE and x._image else x._torch).dtype
    if (dtype is torch.float32 or dtype is torch.float64) and (value or math.copysign(1, value) > 0):  # -0.0 == 0.0
        return _kept(value, dtype)
    return None


def _inexact(x: Spec, y: Spec) -> Spec:
    spec = broadcasting(x, y)
    return spec.typed(floating(spec.dtype))


def _truth(x: Spec, y: Spec, *, axis: int = -1) -> Spec:
    return broadcasting(x, y, axis=axis).typed(dtypes.bool_)


def _binary(function: Kernel, name: str, legacy: Any = None, **settings: Any) -> CallableOp:
    def kernel(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return function(x, y)

    return op(name=name, legacy=legacy, **{"infer": broadcasting, **settings})(kernel)


def _with_axis(function: Kernel, name: str, legacy: Any, **settings: Any) -> CallableOp:
    def kernel(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
        return function(x, y) if axis == -1 else function(*aligned(x, y, axis))

    return op(name=name, legacy=legacy, pir=arithmetic.BROADCASTING, **{"infer": broadcasting, **settings})(kernel)


def _floor_divide(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.div(x, divisor(x, y), rounding_mode="floor")


def _remainder(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.remainder(x, divisor(x, y))


def _onnx_rest(g: Graph, x: Any, y: Any, dtype: dtypes.DType) -> tuple[Any, Any]:
    """The remainder of floats with the sign of `x`, and where that is not the sign of `y`."""
    rest, zero = g.Mod(x, y, fmod=1), g.scalar(0, dtype)
    return rest, g.Less(g.Mul(g.Sign(rest), g.Sign(y)), zero)


def _onnx_remainder(g: Graph, x: Any, y: Any, dtype: dtypes.DType) -> Any:
    if dtype.is_integer:
        return g.Mod(x, y)
    rest, is_opposed = _onnx_rest(g, x, y, dtype)
    return g.Where(is_opposed, g.Add(rest, y), rest)


def _onnx_floor_divide(g: Graph, x: Any, y: Any, dtype: dtypes.DType) -> Any:
    """`floor(x / y)` is one too large where the quotient is rounded up to a whole number."""
    if dtype.is_integer:
        return g.Div(g.Sub(x, g.Mod(x, y)), y)
    rest, is_opposed = _onnx_rest(g, x, y, dtype)
    quotient = g.Sub(g.Round(g.Div(g.Sub(x, rest), y)), g.cast(is_opposed, dtype))
    return g.Where(g.Equal(y, g.scalar(0, dtype)), g.Div(x, y), quotient)


def _heaviside(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """PyTorch's own has no gradient for `y`."""
    return torch.where(x == 0, y, x.sign().clamp(min=0))


def _shift_right_logically(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    bits = torch.iinfo(x.dtype).bits
    if not x.dtype.is_signed:
        return x >> y
    shifted = ((x >> 1) & torch.iinfo(x.dtype).max) >> (y - 1).clamp(min=0)
    return torch.where(y == 0, x, shifted).masked_fill((y < 0) | (y >= bits), 0)


def _comparison(function: Kernel, name: str, onnx: Any) -> CallableOp:
    legacy = Legacy(name, extra={"force_cpu": False})
    return _with_axis(function, name, legacy, onnx=onnx_broadcasting(onnx), infer=_truth, differentiable=False)


def _logical(function: Kernel, name: str, onnx: str) -> CallableOp:
    defined = _binary(function, name, name, pir=True, infer=_truth, differentiable=False)
    defined.onnx(lambda g, x, y: g.node(onnx, g.cast(x, dtypes.bool_), g.cast(y, dtypes.bool_)))
    return defined


def _real_function(function: Kernel, name: str, legacy: Any = None, **settings: Any) -> CallableOp:
    def promoted(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        dtype = torch.result_type(x, y)
        return function(unary.as_inexact(x.to(dtype)), unary.as_inexact(y.to(dtype)))

    return _binary(promoted, name, legacy, infer=_inexact, **settings)


elementwise_pow = _with_axis(torch.pow, "elementwise_pow", "elementwise_pow", onnx=onnx_broadcasting("Pow"))
remainder = _with_axis(_remainder, "remainder", "elementwise_mod", onnx=onnx_broadcasting(_onnx_remainder))
floor_divide = _with_axis(
    _floor_divide, "floor_divide", "elementwise_floordiv", onnx=onnx_broadcasting(_onnx_floor_divide)
)
fmax = _with_axis(torch.fmax, "fmax", "elementwise_fmax")
fmin = _with_axis(torch.fmin, "fmin", "elementwise_fmin")
heaviside = _with_axis(_heaviside, "heaviside", "elementwise_heaviside")
atan2 = _real_function(torch.atan2, "atan2", Legacy("atan2", x="X1", y="X2"), pir=True)
nextafter = _real_function(
    torch.nextafter, "nextafter", Legacy("nextafter", verbatim=True, out="out"), differentiable=False, pir=True
)
hypot = _real_function(torch.hypot, "hypot")
gammainc = _real_function(torch.special.gammainc, "gammainc")
gammaincc = _real_function(torch.special.gammaincc, "gammaincc", pir=True)
copysign = _binary(lambda x, y: torch.copysign(x, y).to(torch.result_type(x, y)), "copysign", pir=True)
gcd = _binary(torch.gcd, "gcd", differentiable=False)
lcm = _binary(torch.lcm, "lcm", differentiable=False)

equal = _comparison(torch.eq, "equal", "Equal")
not_equal = _comparison(torch.ne, "not_equal", lambda g, x, y, dtype: g.Not(g.Equal(x, y)))
less_than = _comparison(torch.lt, "less_than", "Less")
less_equal = _comparison(torch.le, "less_equal", "LessOrEqual")
greater_than = _comparison(torch.gt, "greater_than", "Greater")
greater_equal = _comparison(torch.ge, "greater_equal", "GreaterOrEqual")

logical_and = _logical(torch.logical_and, "logical_and", "And")
logical_or = _logical(torch.logical_or, "logical_or", "Or")
logical_xor = _logical(torch.logical_xor, "logical_xor", "Xor")
bitwise_and = _binary(torch.bitwise_and, "bitwise_and", "bitwise_and", differentiable=False, pir=True)
bitwise_or = _binary(torch.bitwise_or, "bitwise_or", "bitwise_or", differentiable=False, pir=True)
bitwise_xor = _binary(torch.bitwise_xor, "bitwise_xor", "bitwise_xor", differentiable=False, pir=True)
_SHIFT = Pir(fixed={"is_arithmetic": True})
bitwise_left_shift = _binary(torch.bitwise_left_shift, "bitwise_left_shift", differentiable=False, pir=_SHIFT)
bitwise_right_shift = _binary(torch.bitwise_right_shift, "bitwise_right_shift", differentiable=False, pir=_SHIFT)
logical_right_shift = _binary(_shift_right_logically, "logical_right_shift", differentiable=False)


def _extreme(function: Kernel, name: str, type_: str, onnx: str) -> CallableOp:
    def kernel(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1, shared: bool = False) -> torch.Tensor:
        """Where the operands are equal, the gradient is `shared` as in 3.x, or else goes to `y`."""
        x, y = aligned(x, y, axis)
        out = function(x, y)
        if shared or not out.requires_grad:
            return out
        return torch.where(x == y, y.to(out.dtype), out)

    pir = [arithmetic.aligned_at_ends, Pir(lacks="axis", ignores="shared")]
    defined = op(name=name, legacy=type_, pir=pir, infer=broadcasting)(kernel)
    defined.onnx(onnx_broadcasting(onnx), ignores="shared")
    return defined


maximum = _extreme(torch.maximum, "maximum", "elementwise_max", "Max")
minimum = _extreme(torch.minimum, "minimum", "elementwise_min", "Min")
maximum.fused(functions.maximum)
minimum.fused(functions.minimum)


@op(legacy="lerp", pir=True, infer=lambda x, y, weight: x.shaped(broadcast_shapes(x.shape, y.shape, weight.shape)))
def lerp(x: torch.Tensor, y: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """As in Paddle, the weight gets no gradient."""
    return torch.lerp(x, y.to(x.dtype), weight.detach().to(x.dtype))


def _read_tolerances(attrs: Attrs) -> None:
    attrs.update({key: float(attrs[key]) for key in ("rtol", "atol") if isinstance(attrs.get(key), str)})


def _write_tolerances(attrs: Attrs) -> None:
    attrs.update(rtol=repr(attrs["rtol"]), atol=repr(attrs["atol"]))


def _closeness(type_: str) -> Legacy:
    rtol, atol = Dynamic("rtol", tensor="Rtol"), Dynamic("atol", tensor="Atol")
    return Legacy(type_, x="Input", y="Other", rtol=rtol, atol=atol, read=_read_tolerances, write=_write_tolerances)


@op(
    legacy=_closeness("isclose"),
    pir=Pir(operands="x y rtol atol", wide="rtol atol"),
    infer=_truth,
    differentiable=False,
)
def isclose(
    x: torch.Tensor, y: torch.Tensor, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> torch.Tensor:
    return torch.isclose(x, y, rtol, atol, equal_nan)


@detached_op(
    legacy=_closeness("allclose"),
    pir=Pir(operands="x y rtol atol", wide="rtol atol"),
    infer=lambda x, y: Spec((), dtypes.bool_),
)
def allclose(
    x: torch.Tensor, y: torch.Tensor, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> torch.Tensor:
    return torch.isclose(x, y, rtol, atol, equal_nan).all()


@detached_op(legacy="equal_all", pir=True, infer=lambda x, y: Spec((), dtypes.bool_))
def equal_all(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return (x == y).all() if x.shape == y.shape else x.new_zeros((), dtype=torch.bool)


@op(infer=arithmetic.broadcasting)
def logaddexp(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.logaddexp(x, y)


@logaddexp.decompose
def _(x: Any, y: Any, out: Any = None) -> Any:
    gap = arithmetic.subtract(x, y)
    gap = search.where(equal(x, y), constants.full_like(gap), gap)  # Two equal infinities have no difference.
    rest = unary.log1p(unary.exp(arithmetic.scale(unary.abs(gap), scale=-1.0)))
    return arithmetic.add(maximum(x, y, shared=True), rest, out=out)


@detached_op(legacy="equal_reduce", infer=lambda x, y: Spec((1,), dtypes.bool_))
def all_equal_broadcast(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    """Operands that do not broadcast are unequal."""
    x, y = aligned(x, y, axis)
    fits = all(a == b or 1 in (a, b) for a, b in zip(reversed(x.shape), reversed(y.shape), strict=False))
    return (x == y).all().reshape(1) if fits else x.new_zeros(1, dtype=torch.bool)
