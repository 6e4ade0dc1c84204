"""Scaling, clipping and the other arithmetic that fits no family. The families are importable from here too."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any

from paddle._core import dialect
from paddle._core.public import public
from paddle.tensor._operands import Operand, cast, constant, inexact, tensor_argument
from paddle.tensor.array import increment as increment
from paddle.tensor.cumulative import *  # noqa: F403
from paddle.tensor.elementwise import *  # noqa: F403
from paddle.tensor.inplace import in_place
from paddle.tensor.ops import *  # noqa: F403
from paddle.tensor.products import (
    addmm as addmm,
    inner as inner,
    kron as kron,
    mm as mm,
    outer as outer,
    trace as trace,
)
from paddle.tensor.reduction import *  # noqa: F403
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.ir import Variable
from paddlewheel.ops import rules
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.math import arithmetic, elementwise, unary
from paddlewheel.ops.nn import activation
from paddlewheel.schema import registry, spec
from paddlewheel.values import memory
from paddlewheel.values.tensor import Tensor

__all__ = [
    "add_n", "broadcast_shape", "broadcast_shapes", "clamp", "clamp_", "clip", "clip_", "deg2rad", "frexp",
    "isneginf", "isposinf", "isreal", "lerp", "lerp_", "logit", "logit_", "multigammaln", "multigammaln_",
    "nan_to_num", "nan_to_num_", "polygamma", "polygamma_", "rad2deg", "scale", "scale_", "softmax", "stanh",
]  # fmt: skip

# A file spells an absent bound as a float32, and Paddle needs one that fits an integer tensor's type.
_WIDEST: dict[dtypes.DType, float] = {dtypes.int32: 2**31 - 2**7, dtypes.int64: 2**63 - 2**39}
_WIDEST_OF_3 = {**_WIDEST, dtypes.float64: sys.float_info.max}


def scale(
    x: Tensor,
    scale: float | Tensor = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`scale * x + bias`, or `scale * (x + bias)`, in the type of `x`. `act` names an activation to apply then."""
    out = arithmetic.scale(x, scale=scale, bias=bias, bias_after_scale=bias_after_scale, name=name)
    then: Any = act and registry.lookup(act)[0]
    return then(out) if then else out


def clip(
    x: Tensor,
    min: float | Tensor | None = None,
    max: float | Tensor | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Keep each element between the bounds. A bound that is a tensor of several elements broadcasts.

    A missing bound is the largest finite number, so an infinity becomes finite. Up to 2.6 it is that of float32.
    """
    widens = dialect.current.clip_widens
    for bound in (min, max):
        if isinstance(bound, Tensor) and math.prod(bound.shape) != 1:
            x = x if min is None else x.maximum(min)
            return copies.assign(x if max is None else x.minimum(max), name=name, out=out)
        if widens and isinstance(bound, float):
            x = inexact(x)
    widest = (_WIDEST_OF_3 if widens else _WIDEST).get(x.dtype)
    if widest and (x.dtype.is_floating_point or isinstance(x, Variable)):
        min, max = -widest if min is None else min, widest if max is None else max
    return unary.clip(x, min=min, max=max, inclusive=dialect.current.clip_bounds_pass, name=name, out=out)


def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    """The sum of tensors of one shape."""
    tensors = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    if not tensors:
        raise InvalidArgument("`inputs` must hold at least one tensor, but it is empty.")
    return arithmetic.add_n(tensors, name=name)


@public(aliases={"end": "y"})
def lerp(x: Tensor, y: Tensor, weight: Operand, name: str | None = None) -> Tensor:
    """`x + weight * (y - x)`. As in Paddle, `weight` gets no gradient; the formula itself gives it one."""
    return elementwise.lerp(x, y, weight if isinstance(weight, Tensor) else constant(x, weight), name=name)


def logit(x: Tensor, eps: float | None = None, name: str | None = None) -> Tensor:
    """`log(x / (1 - x))`. With `eps`, `x` is first kept that far from 0 and 1."""
    return unary.logit(x, eps=eps or 0.0, name=name)


def stanh(x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None) -> Tensor:
    """`scale_b * tanh(scale_a * x)`."""
    return unary.stanh(x, scale_a=scale_a, scale_b=scale_b, name=name)


def polygamma(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """The `n`th derivative of `digamma`."""
    if not isinstance(n, int):
        raise WrongType(f"`n` must be an integer, but got {type(n).__name__}.")
    if n < 0:
        raise InvalidArgument(f"`n` must not be negative, but it is {n}.")
    return unary.polygamma(x, n=n, name=name)


def multigammaln(x: Tensor, p: int, name: str | None = None) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`."""
    if p < 1:
        raise InvalidArgument(f"`p` must be at least 1, but it is {p}.")
    terms = arithmetic.add_n([unary.lgamma(x - index / 2) for index in range(p)])
    return arithmetic.scale(terms, bias=p * (p - 1) / 4 * math.log(math.pi), name=name)


def rad2deg(x: Tensor, name: str | None = None) -> Tensor:
    """Radians as degrees."""
    return arithmetic.scale(inexact(x), scale=180 / math.pi, name=name)


def deg2rad(x: Tensor, name: str | None = None) -> Tensor:
    """Degrees as radians."""
    return arithmetic.scale(inexact(x), scale=math.pi / 180, name=name)


def nan_to_num(
    x: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None, name: str | None = None
) -> Tensor:
    """Replace NaN and the infinities, the latter by default with the extremes of the type."""
    if not tensor_argument(x).dtype.is_inexact:
        return copies.assign(x, name=name)
    largest = memory.float_limits(x.dtype).max
    kept = unary.isnan(x).where(nan, x)
    kept = (x == math.inf).where(largest if posinf is None else posinf, kept)
    return (x == -math.inf).where(-largest if neginf is None else neginf, kept, name)


def isposinf(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is positive infinity."""
    return elementwise.logical_and(unary.isinf(x), x > 0, name=name)


def isneginf(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element is negative infinity."""
    return elementwise.logical_and(unary.isinf(x), x < 0, name=name)


def isreal(x: Tensor, name: str | None = None) -> Tensor:
    """Whether each element has no imaginary part."""
    if tensor_argument(x).dtype.is_complex:
        return ~x.imag().astype("bool")
    return constants.full_like(x, value=True, dtype=dtypes.bool_, name=name)


def frexp(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The mantissa, from 0.5 up to 1, and the exponent, both in the type of `x`: `x = mantissa * 2**exponent`."""
    if not tensor_argument(x).dtype.is_floating_point:
        raise WrongType(f"`x` must hold floating-point numbers, but its type is {x.dtype.label}.")
    return unary.frexp(x, name=name)


def softmax(
    input: Tensor, dim: int | None = None, dtype: DTypeLike | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Softmax in PyTorch's spelling. The axis is by default 0 if there are 0, 1 or 3 axes, and otherwise 1."""
    return activation.softmax(
        cast(input, dtype), axis=int(input.ndim not in (0, 1, 3)) if dim is None else dim, out=out
    )


@public(method=False)
def broadcast_shapes(*shapes: Sequence[int]) -> list[int]:
    """The shape to which all of these broadcast. -1 stands for an unknown size."""
    return [int(size) for size in rules.broadcast_shapes(*map(spec.sizes, shapes))]


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """The shape to which two shapes broadcast."""
    return broadcast_shapes(x_shape, y_shape)


clamp = clip
clip_ = clamp_ = in_place(clip)
scale_, lerp_, logit_, nan_to_num_ = in_place(scale), in_place(lerp), in_place(logit), in_place(nan_to_num)
polygamma_, multigammaln_ = map(in_place, (polygamma, multigammaln))
