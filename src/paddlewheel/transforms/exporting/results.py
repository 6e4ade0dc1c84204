"""Results that Paddle's kernels give in another order, shape or type, or not at all."""

from __future__ import annotations

import math
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.ir import Variable
from paddlewheel.transforms.exporting.rules import (
    Ints,
    add,
    cast,
    counting,
    div,
    eq,
    flat,
    mul,
    number,
    ops,
    reshaped,
    rule,
    size,
    sizes,
    sub,
    unsqueezed,
    where,
    widest,
)  # fmt: skip
from paddlewheel.transforms.exporting.targets import ANY, FLUID, LATER, MODERN


@rule(ops.unique, always=LATER)
def _(x: Variable, *, is_sorted: bool, axis: Ints, **attrs: Any) -> Any:
    """Paddle 3 always sorts."""
    if is_sorted:
        return None
    wanted = dict.fromkeys(("is_sorted", "return_index", "return_inverse", "return_counts"), True)
    values, inverse, counts, first = ops.unique(x, axis=axis, dtype=attrs["dtype"], **wanted)
    first, order = ops.argsort(first)
    values = ops.index_select(values, order, axis=axis[0] % x.ndim if axis else 0)
    return values, ops.gather(ops.argsort(order)[1], inverse), ops.gather(counts, order), first


@rule(ops.logcumsumexp, always=LATER)
def _(x: Variable, *, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Any:
    """For the logarithm of an empty sum, Paddle gives the lowest finite number."""
    if not exclusive:
        return None
    if not (x.ndim or flatten):
        return ops.full_like(x, value=-math.inf)
    x, axis = (flat(x), 0) if flatten else (x, axis % x.ndim)
    places = counting(size(x, axis))
    is_first = eq(places, sub(number(size(x, axis), dtypes.int64), 1) if reverse else 0)
    shift = where(is_first, -math.inf, ops.full_like(places, value=0, dtype=x.dtype))
    sums = ops.logcumsumexp(x, axis=axis, exclusive=True, reverse=reverse)
    return add(sums, unsqueezed(shift, *range(1, x.ndim - axis)))


@rule(ops.check_finite_and_unscale, always=LATER)
def _(x: list[Variable], scale: Variable) -> Any:
    """Once the CPU kernel has found an infinity, it multiplies by 0."""
    if any(each.type is not dtypes.Kind.LOD_TENSOR for each in x):
        return None
    inverse, unscaled = flat(div(1, scale)), []
    for each in x:
        dtype = dtypes.promote(each.dtype, scale.dtype)
        product = mul(cast(each, dtype), cast(inverse, dtype))
        unscaled.append(cast(product if each.ndim else reshaped(product, []), each.dtype))
    finite = ops.concat([ops.all(flat(ops.isfinite(each)), axis=[0], keepdim=True) for each in unscaled])
    return unscaled, ops.logical_not(ops.all(finite, axis=[0], keepdim=True))


@rule(ops.legacy_matmul, always=MODERN)
def _(x: Variable, y: Variable, **attrs: Any) -> Any:
    """In 2.6 two vectors give no axis."""
    is_dot = x.ndim == y.ndim == 1 and not (attrs["transpose_x"] or attrs["transpose_y"])
    return flat(ops.legacy_matmul(unsqueezed(x, 0), unsqueezed(y, 1), **attrs)) if is_dot else None


@rule(ops.lu, always=MODERN)
def _(x: Variable, *, pivot: bool) -> Any:
    """In 2.6 the status of one matrix has an axis."""
    if x.ndim > 2:
        return None
    factors, pivots, status = ops.lu(x, pivot=pivot)
    return factors, pivots, reshaped(status, [])


@rule(ops.lstsq, always=LATER)
def _(x: Variable, y: Variable, *, driver: str, **attrs: Any) -> Any:
    """Paddle drops a batch of one from the solution, and gives no value for what the driver does not compute."""
    solution, residuals, rank, singular = ops.lstsq(x, y, driver=driver, **attrs)
    solution = reshaped(solution, [*sizes(x, range(x.ndim - 2)), size(x, -1), size(y, -1)])
    others = (residuals, rank, singular)
    return solution, *(each if each.spec.numel else ops.full(shape=[0], dtype=each.dtype) for each in others)


@rule(ops.identity_loss, always=LATER)
def _(x: Variable, *, reduction: int) -> Any:
    if x.dtype.is_inexact:
        return None
    return x if reduction == 2 else ops.mean(widest(x)) if reduction else ops.sum(cast(x, dtypes.int64))


@rule(ops.dequantize_abs_max, always=ANY)
def _(x: Variable, scale: Variable, *, max_range: float) -> Any:
    return None if x.dtype is dtypes.int8 else mul(cast(x, scale.dtype), div(flat(scale), max_range))


@rule(ops.scale, always=FLUID)
def _(x: Variable, *, scale: float, bias: float, bias_after_scale: bool) -> Any:
    if x.dtype is not dtypes.bool_:
        return None
    return ops.scale(
        cast(x, dtypes.int32), scale=float(scale != 0), bias=float(bias != 0), bias_after_scale=bias_after_scale
    )


@rule(ops.auc, always=ANY)
def _(predict: Variable, label: Variable, positives: Variable, negatives: Variable, weight: Any, **attrs: Any) -> Any:
    """The kernel reads its state as int64, whatever that is declared as."""
    if positives.dtype is negatives.dtype is dtypes.int64:
        return None
    states = [cast(each, dtypes.int64) for each in (positives, negatives)]
    area = ops.auc(predict, label, *states, weight, **attrs)
    for wide, state in zip(states, (positives, negatives), strict=True):
        ops.assign(cast(wide, state.dtype), out=state)
    return area
