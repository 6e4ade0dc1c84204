"""Ops that have one kernel in eager mode, and that programs hold as several of Paddle's own."""

from __future__ import annotations

import math
from typing import Any

import torch

from paddlewheel.dispatch import op
from paddlewheel.ops import arithmetic, basic, binary, reduction, search, summation, unary
from paddlewheel.ops.reduction import Axes
from paddlewheel.ops.rules import same


def _equals(x: Any, value: float) -> Any:
    return binary.equal(x, basic.full_like(x, value=value))


@op(infer=same)
def round_to_even(x: torch.Tensor) -> torch.Tensor:
    return unary.round.kernel(x, half_to_even=True)


@round_to_even.decompose
def _(x: Any, out: Any = None) -> Any:
    """Releases differ in where `round` sends halves, and half of a half is no tie in any."""
    if not x.dtype.is_floating_point:
        return unary.round(x, half_to_even=True, out=out)
    nearest, halved = (unary.round(each, half_to_even=True) for each in (x, basic.scale(x, scale=0.5)))
    even = basic.scale(halved, scale=2.0)
    return search.where(_equals(unary.abs(arithmetic.subtract(x, nearest)), 0.5), even, nearest, out=out)


@op(infer=arithmetic.broadcasting)
def logaddexp(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.logaddexp(x, y)


@logaddexp.decompose
def _(x: Any, y: Any, out: Any = None) -> Any:
    gap = arithmetic.subtract(x, y)
    gap = search.where(binary.equal(x, y), basic.full_like(gap), gap)  # Two equal infinities have no difference.
    rest = unary.log1p(unary.exp(basic.scale(unary.abs(gap), scale=-1.0)))
    return arithmetic.add(binary.maximum(x, y, shared=True), rest, out=out)


@op(infer=lambda x, *, axis, keepdim: reduction.reduced(x.typed(unary.real_type(x.dtype)), axis=axis, keepdim=keepdim))
def vector_norm(x: torch.Tensor, *, p: float, axis: Axes, keepdim: bool) -> torch.Tensor:
    return summation.norm(x, p, axis, keepdim)


@vector_norm.decompose
def _(x: Any, *, p: float, axis: Axes, keepdim: bool, out: Any = None) -> Any:
    size, settings = unary.abs(x), {"axis": axis, "keepdim": keepdim}
    if math.isinf(p):
        return (reduction.amax if p > 0 else reduction.amin)(size, out=out, **settings)
    if p in (0, 1):
        return reduction.sum(size if p else unary.sign(size), out=out, **settings)
    return unary.pow(reduction.sum(unary.pow(size, y=p), **settings), y=1 / p, out=out)
