"""Elementwise ops and reductions of our own, and the attributes that came after 2.6."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.dispatch.building import constant as from_array
from paddlewheel.ir import Variable
from paddlewheel.schema.spare_attributes import PYTHON_GRADIENT
from paddlewheel.transforms.exporting.rules import (
    Ints,
    add,
    cast,
    div,
    eq,
    floor_div,
    is_zero,
    le,
    least,
    looked_up,
    lt,
    mod,
    most,
    mul,
    ops,
    part,
    reshaped,
    rule,
    sub,
    together,
    where,
    widest,
)  # fmt: skip
from paddlewheel.transforms.exporting.targets import FLUID, MODERN, PIR


@rule(ops.add_relu)
def _(x: Variable, y: Variable, *, axis: int) -> Any:
    return ops.relu(ops.add(x, y, axis=axis))


@rule(ops.sinc)
def _(x: Variable) -> Any:
    x = x if x.dtype.is_inexact else cast(x, dtypes.float32)
    angle = mul(where(zero := is_zero(x), 1, x), math.pi)
    return where(zero, 1, div(ops.sin(angle), angle))


@rule(ops.signbit)
def _signbit(x: Variable) -> Any:
    """The reciprocal of -0.0 is negative. The sign of a NaN cannot be read."""
    return ops.logical_or(lt(x, 0), lt(div(1, x), 0)) if x.dtype.is_inexact else lt(cast(x, dtypes.int64), 0)


@rule(ops.copysign)
def _(x: Variable, y: Variable) -> Any:
    return mul(ops.abs(x), sub(1, mul(cast(_signbit(y), x.dtype), 2))) if x.dtype is not dtypes.bool_ else x


@rule(ops.frexp)
def _(x: Variable) -> Any:
    def scaled(exponent: Variable) -> Any:
        """In two steps, since 2 to the whole exponent may be out of range."""
        half = ops.floor(div(exponent, 2))
        powers = [ops.elementwise_pow(ops.full_like(wide, value=2), each) for each in (half, sub(exponent, half))]
        return div(div(wide, powers[0]), powers[1])

    wide = widest(x)
    is_plain = ops.logical_and(cast(wide, dtypes.bool_), lt(ops.abs(wide), math.inf))
    guess = ops.floor(div(ops.log(where(is_plain, ops.abs(wide), 1)), math.log(2)))
    rest = ops.abs(scaled(guess))  # The logarithm rounds, so this is between 1/2 and 4.
    exponent = where(is_plain, add(guess, add(cast(le(1, rest), wide.dtype), cast(le(2, rest), wide.dtype))), 0)
    return scaled(exponent), exponent


@rule(ops.hypot)
def _(x: Variable, y: Variable) -> Any:
    x, y = ops.abs(widest(x)), ops.abs(widest(y))
    unit = least(most(most(x, y), 1e-300), 1e300)
    return mul(unit, ops.sqrt(add(ops.square(div(x, unit)), ops.square(div(y, unit)))))


@rule(ops.gammainc, only=PIR)
def _(x: Variable, y: Variable) -> Any:
    return sub(1, ops.gammaincc(widest(x), widest(y)))


@rule(ops.gcd)
def _gcd(x: Variable, y: Variable) -> Any:
    """Euclid's algorithm, for as many steps as the two largest Fibonacci numbers of the type take."""
    steps = math.ceil(8 * max(x.dtype.itemsize, y.dtype.itemsize) / math.log2((1 + math.sqrt(5)) / 2))
    x, y = together(*(ops.abs(cast(each, dtypes.int64)) for each in (x, y)))
    zero, one = ops.full_like(x, value=0), ops.full_like(x, value=1)
    for _ in range(steps):
        done = eq(y, zero)
        x, y = where(done, x, y), mod(x, where(done, one, y))
    return x


@rule(ops.lcm)
def _(x: Variable, y: Variable) -> Any:
    return ops.abs(mul(div(cast(x, dtypes.int64), most(_gcd(x, y), 1)), cast(y, dtypes.int64)))


def _two_to(exponent: Variable) -> Any:
    """0 outside of 0 to 63."""
    powers = np.concatenate([[0], np.left_shift(1, np.arange(64)), [0]]).astype("int64")
    index = add(least(most(exponent, -1), 64), 1)
    return looked_up(from_array(powers), index) if index.ndim else reshaped(_two_to(reshaped(exponent, [1])), [])


@rule(ops.bitwise_left_shift)
def _(x: Variable, y: Variable) -> Any:
    return mul(cast(x, dtypes.int64), _two_to(cast(y, dtypes.int64)))


@rule(ops.bitwise_right_shift)
def _shifted_right(x: Variable, y: Variable) -> Any:
    """By two divisions, since 2 to the 63 is no int64. A negative count leaves only the sign."""
    x, y = cast(x, dtypes.int64), cast(y, dtypes.int64)
    y = least(where(lt(y, 0), 63, y), 63)
    return floor_div(floor_div(x, _two_to(half := div(y, 2))), _two_to(sub(y, half)))


@rule(ops.logical_right_shift)
def _(x: Variable, y: Variable) -> Any:
    """The sign is one more bit, whose weight is added back where the shift leaves it."""
    bits, wide, y = 8 * x.dtype.itemsize, cast(x, dtypes.int64), cast(y, dtypes.int64)
    moved = add(_shifted_right(wide, y), mul(cast(lt(wide, 0), dtypes.int64), _two_to(sub(bits, y))))
    return mul(moved, cast(ops.logical_and(le(0, y), lt(y, bits)), dtypes.int64))


@rule(ops.reduce_as)
def _(x: Variable, target: Variable) -> Any:
    """An open size may turn out as 1, which only Paddle 3's operator can follow."""
    extra = x.ndim - target.ndim
    if target.spec.numel < 0:
        return None
    axes = [*range(extra), *(axis for axis, size in enumerate(target.spec.shape, extra) if size == 1)]
    return reshaped(ops.sum(x, axis=axes) if axes else x, target.spec.shape)


@rule(ops.cumprod, only=FLUID | MODERN)
def _(x: Variable, *, dim: int, exclusive: bool, reverse: bool) -> Any:
    if not (exclusive or reverse):
        return None
    if not x.ndim:
        return ops.full_like(x, value=1) if exclusive else x
    x = ops.flip(x, axis=[dim]) if reverse else x
    if exclusive:
        x = ops.concat([ops.full_like(part(x, dim, 0, 1), value=1), part(x, dim, 0, -1)], axis=dim)
    found = ops.cumprod(x, dim=dim)
    return ops.flip(found, axis=[dim]) if reverse else found


@rule(ops.thresholded_relu)
def _(x: Variable, *, threshold: float, value: float) -> Any:
    return where(lt(threshold, x), x, value)


@rule(ops.round, always=PIR)
def _(x: Variable, *, half_to_even: bool) -> Any:
    """Which way the operator takes halves depends on the release of 3.x."""
    if not x.dtype.is_floating_point:
        return None if x.dtype.is_complex else x
    whole = ops.floor(size := ops.abs(x))
    goes_up = le(0.5, rest := sub(size, whole))
    if half_to_even:
        goes_up = ops.logical_and(goes_up, ops.logical_or(lt(0.5, rest), lt(mul(ops.floor(mul(whole, 0.5)), 2), whole)))
    return mul(add(whole, cast(goes_up, x.dtype)), sub(1, mul(cast(_signbit(x), x.dtype), 2)))


@rule(ops.exponential, always=PIR)
def _(x: Variable, *, lam: float) -> Any:
    """PIR's operator overwrites its operand."""
    return ops.exponential(ops.full_like(x, value=0), lam=lam)


@rule(ops.kldiv_loss)
def _(x: Variable, target: Variable, *, reduction: str) -> Any:
    """The target is a logarithm."""
    return ops.kldiv_loss(x, ops.exp(target), reduction=reduction)


@rule(ops.truncated_gaussian_random, only=FLUID | MODERN)
def _(*, shape: Ints, mean: float, std: float, seed: int, a: float | None, b: float | None, dtype: DType) -> Any:
    a, b = mean - 2 * std if a is None else a, mean + 2 * std if b is None else b
    low, high = (math.erf((bound - mean) / std / math.sqrt(2)) for bound in (a, b))
    drawn = ops.erfinv(ops.uniform(shape=shape, min=low, max=high, seed=seed, dtype=dtypes.float64))
    return ops.clip(ops.scale(drawn, scale=std * math.sqrt(2), bias=mean), min=a, max=b)


@rule(ops.pylayer)
def _(captured: list[Variable], inputs: list[Variable], values: list[Variable]) -> Any:
    """An export leaves out the backward function, as Paddle's do."""
    copies = [ops.assign(each) for each in values]
    for each in copies:
        each.op.attributes["op_namescope"] = f"{PYTHON_GRADIENT}static_pylayer/"
    return copies


@rule(ops.batch_norm_over_ranks)
def _(*inputs: Variable, momentum: float, epsilon: float, data_layout: str, is_test: bool) -> Any:
    settings = {"momentum": momentum, "epsilon": epsilon, "data_layout": data_layout}
    return ops.batch_norm(*inputs, is_test=True, **settings) if is_test else None
