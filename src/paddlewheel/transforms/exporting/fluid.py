"""What came with 2.0 or later, in the operators of 1.8."""

from __future__ import annotations

import functools
import math
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.ir import Variable
from paddlewheel.transforms.exporting import attributes, rules
from paddlewheel.transforms.exporting.rules import (
    Ints,
    Size,
    add,
    cast,
    div,
    flat,
    le,
    lt,
    mul,
    ops,
    reshaped,
    sizes,
    squeezed,
    sub,
    to_end,
    unsqueezed,
    where,
    widest,
)  # fmt: skip
from paddlewheel.transforms.exporting.targets import FLUID

rule = functools.partial(rules.rule, only=FLUID)
# For operators that 1.8 has, but without one of their attributes.
amendment = functools.partial(rules.rule, only=FLUID, always=FLUID)


@rule(ops.matmul)
def _(x: Variable, y: Variable, *, transpose_x: bool, transpose_y: bool) -> Any:
    """The older operator broadcasts only a plain matrix, and treats vectors in its own way."""
    batches = x.spec.shape[:-2], y.spec.shape[:-2]
    if min(x.ndim, y.ndim) < 2:
        if x.ndim == y.ndim:
            return None
        column, row = y.ndim == 1, x.ndim == 1
        settings = {"transpose_x": transpose_x and column, "transpose_y": transpose_y and row}
        found = ops.legacy_matmul(x if column else unsqueezed(x, 0), y if row else unsqueezed(y, 1), **settings)
        return squeezed(found, -1 if column else -2)
    if all(batches) and batches[0] != batches[1]:
        ones = [ops.full(shape=[*sizes(each, range(each.ndim - 2)), 1, 1], value=1, dtype=x.dtype) for each in (y, x)]
        x, y = mul(x, ones[0]), mul(y, ones[1])
    return ops.legacy_matmul(x, y, transpose_x=transpose_x, transpose_y=transpose_y)


@rule(ops.mv)
def _(x: Variable, vec: Variable) -> Any:
    return ops.matmul(x, vec)


@rule(ops.flatten)
def _(x: Variable, *, start_axis: int, stop_axis: int) -> Any:
    start, stop = (axis % max(x.ndim, 1) for axis in (start_axis, stop_axis))
    return reshaped(x, [*[0] * start, -1, *sizes(x, range(stop + 1, x.ndim))])


@rule(ops.topk, computed=True)
def _(x: Variable, *, k: Size, axis: int, largest: bool) -> Any:
    if not x.ndim or not x.dtype.is_inexact:
        return None
    axis %= x.ndim
    values, places = ops.legacy_topk(to_end(x if largest else mul(x, -1), [axis]), k=k)
    back = range(axis, x.ndim - 1)
    return to_end(values if largest else mul(values, -1), back), to_end(places, back)


def _repeated(x: Variable, times: list[Size]) -> Any:
    """By 1.8's `expand`, which `tile` is read from and keeps the rank."""
    x = unsqueezed(x, *range(len(times) - x.ndim))
    found = ops.tile(x, repeat_times=[*[1] * (x.ndim - len(times)), *times])
    operation = found.op
    operation.type = "expand"
    operation.attributes["expand_times"] = operation.attributes.pop("repeat_times")
    if "repeat_times_tensor" in operation.input_slots:
        operation.input_slots["expand_times_tensor"] = operation.input_slots.pop("repeat_times_tensor")
    return found


@rule(ops.tile, computed=True)
def _(x: Variable, *, repeat_times: Any) -> Any:
    return None if (times := rules.items(repeat_times)) is None else _repeated(x, times)


@rule(ops.expand, computed=True)
def _expanded(x: Variable, *, shape: Any) -> Any:
    def times(new: Size, old: Size) -> Any:
        if isinstance(new, Variable):
            return rules.most(div(cast(new, dtypes.int32), old), 1)
        return 1 if new == -1 else div(new, old) if isinstance(old, Variable) else new // max(old, 1)

    if (wanted := rules.items(shape)) is None:
        return None
    return _repeated(x, list(map(times, wanted, [*[1] * (len(wanted) - x.ndim), *sizes(x)])))


@rule(ops.expand_as)
def _(x: Variable, y: Variable | None, *, target_shape: Ints) -> Any:
    return _expanded(x, shape=target_shape if y is None else sizes(y))


@rule(ops.pad3d)
def _(x: Variable, *, paddings: Ints, mode: str, value: float, data_format: str) -> Any:
    """Images are padded as volumes of depth 1."""
    axis = 2 if data_format == "NCDHW" else 1
    if mode == "constant":
        spatial = [*paddings[4:], *paddings[2:4], *paddings[:2]]
        return ops.pad(x, paddings=[0, 0, 0, 0, *spatial] if axis == 2 else [0, 0, *spatial, 0, 0], pad_value=value)
    if x.spec.shape[axis] != 1 or any(paddings[4:]) or mode == "circular":
        return None
    settings = {"mode": "edge" if mode == "replicate" else mode, "data_format": data_format.replace("D", "")}
    return unsqueezed(ops.pad2d(squeezed(x, axis), paddings=[*paddings[2:4], *paddings[:2]], **settings), axis)


def _resized(op: Any, x: Variable, *, scale: Any, antialias: bool, **attrs: Any) -> Any:
    """The older operators have one scale, and place samples alike only if it gives whole sizes."""
    if antialias or isinstance(scale, Variable):
        return None
    if not scale or min(scale) <= 0 or isinstance(attrs["size"], Variable) or attrs["size"]:
        return op(x, **attrs)
    if not (attrs["align_corners"] or all(float(each).is_integer() for each in scale)):
        return None
    return op(x, scale=scale[:1], **attrs) if len(set(scale)) == 1 else None


for _method in ("nearest", "bilinear", "trilinear", "bicubic"):
    _older = functools.partial(_resized, getattr(ops, f"{_method}_interp_v1"))
    rule(getattr(ops, f"{_method}_interp"), computed=True)(_older)


def _shifted(x: Variable, axis: Ints) -> tuple[Any, Any]:
    """The largest finite value, and the logarithm of the sum of the exponentials below it."""
    peak = ops.max(x, axis=axis, keepdim=True)
    peak = where(lt(ops.abs(peak), math.inf), peak, 0)
    return peak, ops.log(ops.sum(ops.exp(sub(x, peak)), axis=axis, keepdim=True))


@rule(ops.log_softmax)
def _(x: Variable, *, axis: int) -> Any:
    peak, rest = _shifted(x, (axis,))
    return sub(sub(x, peak), rest)


@rule(ops.logsumexp)
def _(x: Variable, *, axis: Ints, keepdim: bool) -> Any:
    found = add(*_shifted(x if x.dtype.is_inexact else widest(x), axis))
    return found if keepdim else ops.sum(found, axis=axis)


@rule(ops.masked_select)
def _(x: Variable, mask: Variable) -> Any:
    return ops.gather_nd(x, ops.nonzero(mask)) if x.ndim and x.spec.shape == mask.spec.shape else None


@rule(ops.empty, computed=True)
def _(*, shape: Any, dtype: DType) -> Any:
    return ops.full(shape=shape, dtype=dtype)


@rule(ops.channel_shuffle)
def _(x: Variable, *, groups: int, data_format: str) -> Any:
    return ops.shuffle_channel(x, group=groups) if data_format == "NCHW" else None


rule(ops.amax)(ops.max)
rule(ops.amin)(ops.min)
rule(ops.silu)(lambda x: mul(x, ops.sigmoid(x)))
rule(ops.tan)(lambda x: div(ops.sin(x), ops.cos(x)))
rule(ops.log2)(lambda x: div(ops.log(widest(x)), math.log(2)))
rule(ops.log10)(lambda x: div(ops.log(widest(x)), math.log(10)))
rule(ops.trunc)(lambda x: where(lt(x, 0), ops.ceil(x), ops.floor(x)) if x.dtype.is_inexact else x)
rule(ops.isnan)(lambda x: None if x.dtype.is_complex else ops.logical_not(le(x, x)))
rule(ops.isinf)(lambda x: None if x.dtype.is_complex else le(math.inf, ops.abs(widest(x))))
rule(ops.isfinite)(lambda x: None if x.dtype.is_complex else lt(ops.abs(widest(x)), math.inf))
rule(ops.lerp)(lambda x, y, weight: add(x, mul(weight, sub(y, x))))


@amendment(ops.cumsum)
def _(x: Variable, *, flatten: bool, exclusive: bool, reverse: bool) -> Any:
    return ops.cumsum(flat(x), axis=0, exclusive=exclusive, reverse=reverse) if flatten else None


@amendment(ops.gather)
def _(x: Variable, index: Variable, *, axis: int) -> Any:
    return ops.index_select(x, flat(index), axis=axis) if axis and index.ndim else None


def _place_of(op: Any, x: Variable, *, axis: int, keepdims: bool, flatten: bool, dtype: DType | None) -> Any:
    if not (keepdims or flatten or dtype is dtypes.int32):
        return None
    found = op(reshaped(x, [1, -1]), axis=1) if flatten else op(unsqueezed(x, 0), axis=axis % x.ndim + 1)
    kept = [1 if flatten or each == axis % x.ndim else rules.size(x, each) for each in range(x.ndim)]
    return reshaped(found, kept) if keepdims else squeezed(found, 0)


amendment(ops.argmax)(functools.partial(_place_of, ops.argmax))
amendment(ops.argmin)(functools.partial(_place_of, ops.argmin))


@amendment(ops.p_norm)
def _(x: Variable, *, porder: float, axis: int, keepdim: bool, asvector: bool) -> Any:
    """1.8 knows only finite, positive orders along one axis."""
    if not asvector and 0 < porder < math.inf:
        return None
    return ops.vector_norm(x, p=porder, axis=() if asvector else (axis,), keepdim=keepdim)


def _on_one_shape(op: Any, x: Variable, y: Variable, **attrs: Any) -> Any:
    """1.8 compares only with one number or with the last axes, and has logic only for equal shapes."""
    is_comparison = op in attributes.COMPARISONS
    tail = x.spec.shape[x.ndim - y.ndim :] if is_comparison and x.ndim >= y.ndim else x.spec.shape
    is_number = is_comparison and y.spec.shape in ((), (1,))
    if attrs.get("axis", -1) != -1 or is_number or (tail == y.spec.shape and (x.ndim == y.ndim or 1 not in tail)):
        return None
    return op(*rules.together(x, y))


for _op in (*attributes.COMPARISONS, ops.logical_and, ops.logical_or, ops.logical_xor):
    amendment(_op)(functools.partial(_on_one_shape, _op))


@amendment(ops.remainder)
def _remainder(x: Variable, y: Variable, *, axis: int) -> Any:
    """That of integers has the sign of `x` in 1.8, and of `y` since. These steps give the latter from either."""
    if not x.dtype.is_integer:
        return None
    x, y = rules.aligned(x, y, axis)
    rest, y = rules.together(rules.mod(x, y), y)
    is_opposed = ops.logical_and(rules.ne(rest, 0), ops.logical_xor(lt(rest, 0), lt(y, 0)))
    return where(is_opposed, add(rest, y), rest)


@amendment(ops.floor_divide)
def _(x: Variable, y: Variable, *, axis: int) -> Any:
    """1.8 has it only for integers, and cuts towards zero."""
    x, y = rules.aligned(x, y, axis)
    quotient = div(sub(x, rules.mod(x, y)), y)
    return ops.round(quotient) if x.dtype.is_inexact else quotient


@amendment(ops.full_like)
def _(x: Variable, *, value: Any, dtype: DType | None) -> Any:
    """The operator takes only finite values."""
    if not isinstance(value, float) or math.isfinite(value):
        return None
    return add(
        ops.full_like(x, value=0, dtype=dtype), ops.full(shape=[1] * x.ndim, value=value, dtype=dtype or x.dtype)
    )


@amendment(ops.dot)
def _(x: Variable, y: Variable) -> Any:
    """1.8 keeps the last axis."""
    return ops.sum(mul(x, y), axis=[-1]) if x.ndim == 2 else None


@amendment(ops.squeeze)
def _(x: Variable, *, axes: Ints) -> Any:
    """1.8 refuses an axis whose size is not 1."""
    kept = [axis for axis in axes if x.ndim and x.spec.shape[axis] in (1, -1)]
    return None if len(kept) == len(axes) else ops.squeeze(x, axes=kept) if kept else x
