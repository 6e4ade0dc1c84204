"""Attributes that Paddle's operators accept and ignore, refuse, or want spelled out."""

from __future__ import annotations

import functools
import math
from typing import Any

from paddlewheel.core import dtypes, unique_name
from paddlewheel.core.dtypes import DType
from paddlewheel.ir import Operation, Variable, binding
from paddlewheel.transforms.exporting.rules import (
    Ints,
    add,
    aligned,
    cast,
    counting,
    div,
    eq,
    floor_div,
    items,
    lt,
    mod,
    mul,
    ne,
    number,
    ops,
    product,
    reshaped,
    rule,
    size,
    sizes,
    sub,
    to_end,
    unsqueezed,
    where,
)  # fmt: skip
from paddlewheel.transforms.exporting.targets import ANY, FLUID, LATER, MODERN, PIR, Target

_LARGEST_EPSILON = 1e-3
_SEED_SLOTS = ("shuffle_batch", "random_crop")


def complete(operation: Operation, target: Target) -> None:
    """State what we take as implied, and Paddle does not."""
    attrs, slots = operation.attributes, operation.input_slots
    if operation.type in ("slice", "strided_slice"):
        is_computed = any(names for slot, names in slots.items() if slot != "Input")
        attrs["infer_flags"] = [-1 if is_computed else 1] * len(attrs["axes"])
    elif operation.type.endswith("_interp_v2") and isinstance(scale := attrs.get("scale"), list) and len(scale) == 1:
        attrs["scale"] = type(scale)(scale * (operation.block.var_recursive(slots["X"][0]).ndim - 2) or scale)
    elif target is FLUID and operation.type == "fill_constant" and attrs.get("str_value") in ("inf", "-inf", "nan"):
        attrs.update(value=float(attrs["str_value"]), str_value="")  # 1.8 would parse the text as 0.
    elif target is FLUID and operation.type.startswith("reduce_") and attrs.get("dim") == []:
        attrs.update(dim=[0], reduce_all=True)
    elif operation.type == "precision_recall" and not slots.get("MaxProbs"):  # It is not read, but selects the kernel.
        slots["MaxProbs"] = [cast(operation.block.var_recursive(slots["Indices"][0]), dtypes.float32).name]
    elif target is MODERN and operation.type == "batch_norm" and ops.batch_norm.written(binding.bind(operation).attrs):
        operation.output_slots["ReserveSpace"] = operation.output_slots.get("ReserveSpace") or _scratch(operation)
    elif target is FLUID and operation.type == "cudnn_lstm" and not slots.get("Cache"):
        slots["Cache"] = _scratch(operation, type=dtypes.Kind.RAW)
    elif operation.type in _SEED_SLOTS and not slots.get("Seed"):
        seed = attrs.get("startup_seed", 0)
        slots["Seed"] = [ops.full(shape=[1], value=seed, dtype=dtypes.int64).name] if seed else _drawn_seed()


def _scratch(operation: Operation, **declaration: Any) -> list[str]:
    return [operation.block.create_var(name=unique_name.generate("scratch"), dtype=dtypes.float32, **declaration).name]


def _drawn_seed() -> list[str]:
    return [cast(ops.uniform(shape=[1], min=1, max=2**24), dtypes.int64).name]


@rule(ops.relu6, always=LATER)
def _(x: Variable, *, threshold: float) -> Any:
    return None if threshold == 6 else ops.clip(x, min=0, max=threshold)


@rule(ops.swish, always=LATER)
def _(x: Variable, *, beta: float) -> Any:
    return None if beta == 1 else mul(x, ops.sigmoid(mul(x, beta)))


@rule(ops.hardswish, always=LATER)
def _(x: Variable, *, threshold: float, scale: float, offset: float) -> Any:
    is_usual = (threshold, scale, offset) == (6, 6, 3)
    return None if is_usual else div(mul(x, ops.clip(add(x, offset), min=0, max=threshold)), scale)


@rule(ops.one_hot, always=LATER, computed=True)
def _(x: Variable, *, depth: Any, dtype: DType, allow_out_of_range: bool) -> Any:
    if allow_out_of_range:
        return ops.one_hot_column(unsqueezed(x, -1), depth=depth, dtype=dtype, allow_out_of_range=True)
    return None if dtype is dtypes.float32 else ops.one_hot(x, depth=depth)


def _rescaled(op: Any, x: Variable, *others: Any, epsilon: float, **attrs: Any) -> Any:
    """Paddle refuses a large epsilon. A smaller one does the same to a smaller input."""
    if epsilon <= _LARGEST_EPSILON:
        return None
    factor = math.sqrt(_LARGEST_EPSILON / 2 / epsilon)
    if op is not ops.batch_norm:
        return op(mul(x, factor), *others, epsilon=_LARGEST_EPSILON / 2, **attrs)
    scale, bias, mean, variance = others
    running = mul(mean, factor), mul(variance, factor**2)
    out = op(mul(x, factor), scale, bias, *running, epsilon=_LARGEST_EPSILON / 2, **attrs)
    if not op.written(attrs):
        return out
    ops.assign(div(running[0], factor), out=mean)
    ops.assign(div(running[1], factor**2), out=variance)
    is_passed_on = eq(number(product(sizes(x)), dtypes.int32), size(mean, 0))  # One value has no statistics.
    return mul(out, add(mul(cast(is_passed_on, out.dtype), 1 / factor - 1), 1))


for _op, _targets in ((ops.layer_norm, ANY), (ops.instance_norm, FLUID), (ops.batch_norm, FLUID | MODERN)):
    rule(_op, always=_targets, computed=True)(functools.partial(_rescaled, _op))


def _without_axis(op: Any, x: Variable, y: Variable, *, axis: int) -> Any:
    return None if axis == -1 else op(*aligned(x, y, axis))


COMPARISONS = (ops.equal, ops.not_equal, ops.less_than, ops.less_equal, ops.greater_than, ops.greater_equal)
for _op in (*COMPARISONS, ops.fmax, ops.fmin, ops.heaviside):
    rule(_op, always=FLUID | MODERN)(functools.partial(_without_axis, _op))


@rule(ops.divide, always=PIR)
def _(x: Variable, y: Variable, *, axis: int) -> Any:
    """The operator that cuts a quotient of integers towards zero came after 3.0."""
    if not (x.dtype.is_integer and y.dtype.is_integer):
        return None
    x, y = aligned(x, y, axis)
    lower = floor_div(x, y)
    return add(lower, cast(ops.logical_and(lt(lower, 0), ne(mul(lower, y), x)), lower.dtype))


@rule(ops.sum, always=MODERN)
def _(x: Variable, *, axis: Ints, keepdim: bool, dtype: DType | None) -> Any:
    """2.6 sums narrow integers in int64, whatever the result is declared as."""
    is_narrow = dtype is None and not x.dtype.is_inexact and x.dtype is not dtypes.int64
    return ops.sum(cast(x, dtypes.int64), axis=axis, keepdim=keepdim) if is_narrow else None


def _in_int64(op: Any, x: Variable, *others: Variable, **attrs: Any) -> Any:
    if x.dtype.is_inexact or x.dtype is dtypes.int64:
        return None
    return op(*(cast(each, dtypes.int64) for each in (x, *others)), **attrs)


rule(ops.reduce_as, always=PIR)(functools.partial(_in_int64, ops.reduce_as))


@rule(ops.mish, always=FLUID)
def _(x: Variable, *, threshold: float) -> Any:
    """1.8 also approximates below the negative threshold, which shows if that is small."""
    if not 0 < threshold < 20:
        return None
    return mul(x, ops.tanh(where(lt(threshold, x), x, ops.softplus(x))))


@rule(ops.conv3d_transpose, always=ANY)
def _(x: Variable, *others: Any, data_format: str, **attrs: Any) -> Any:
    """The operator calls this layout "NHWC"."""
    return ops.conv3d_transpose(x, *others, data_format="NHWC", **attrs) if data_format == "NDHWC" else None


@rule(ops.matrix_rank, always=LATER)
def _(*inputs: Any, dtype: DType, **attrs: Any) -> Any:
    """The type of its result changed after 3.0, and a cast takes either."""
    return ops.cast(ops.matrix_rank(*inputs, **attrs), dtype=dtype, source=dtypes.int32)


@rule(ops.binomial, always=PIR)
def _(count: Variable, prob: Variable) -> Any:
    return None if count.dtype is prob.dtype else ops.binomial(cast(count, prob.dtype), prob)


@rule(ops.trace, always=LATER)
def _(x: Variable, *, offset: int, axis1: int, axis2: int) -> Any:
    """Up to 3.0 the kernel is wrong for axes in descending order."""
    if axis1 % x.ndim < axis2 % x.ndim:
        return None
    return ops.sum(ops.diagonal(x, offset=offset, axis1=axis1, axis2=axis2), axis=[-1])


@rule(ops.expand_as, always=LATER)
def _(x: Variable, y: Variable | None, *, target_shape: Ints) -> Any:
    return None if y is None or target_shape else ops.expand(x, shape=sizes(y))


def _to_the_end(op: Any, x: Variable, *like: Any, shape: Any, offsets: Any) -> Any:
    if isinstance(shape, Variable) or shape or any(each is not None for each in like):
        return None
    if isinstance(offsets, Variable):
        return ops.crop(x, shape=sub(ops.shape(x), cast(offsets, dtypes.int32)), offsets=offsets)
    rest = [(size(x, axis), offset) for axis, offset in enumerate(offsets or [0] * x.ndim)]
    return ops.crop(x, shape=[sub(n, at) if isinstance(n, Variable) else n - at for n, at in rest], offsets=offsets)


for _op in (ops.crop, ops.crop_like):
    rule(_op, always=ANY, computed=True)(functools.partial(_to_the_end, _op))


@rule(ops.roll, always=FLUID, computed=True)
def _(x: Variable, *, shifts: Any, axis: Ints) -> Any:
    """1.8 needs an axis, and passes over shifts that are variables."""
    if isinstance(shifts, Variable) or any(isinstance(each, Variable) for each in shifts):
        if (steps := items(shifts)) is None:
            return None
        out = x if axis else reshaped(x, [-1])
        for step, along in zip(steps, axis or [0], strict=True):
            length = number(size(out, along), dtypes.int64)
            places = mod(sub(counting(size(out, along)), number(step, dtypes.int64)), length)
            out = ops.index_select(out, places, axis=along % out.ndim)
        return reshaped(out, sizes(x))
    return None if axis else reshaped(ops.roll(reshaped(x, [-1]), shifts=shifts, axis=[0]), sizes(x))


@rule(ops.conv2d, always=ANY)
def _(x: Variable, weight: Variable, bias: Variable | None, **attrs: Any) -> Any:
    """Only Paddle's oneDNN kernel adds the bias."""
    if bias is None:
        return None
    return add(ops.conv2d(x, weight, **attrs), bias if attrs["data_format"] == "NHWC" else unsqueezed(bias, 1, 2))


def _adaptive_maximum(op: Any, x: Variable, **attrs: Any) -> Any:
    """Paddle's plain pooling averages adaptive windows, whatever its type."""
    if attrs["pooling_type"] != "max" or not attrs["adaptive"] or attrs["global_pooling"]:
        return None
    if attrs["data_format"][-1] != "C":
        return op(x, ksize=attrs["ksize"], adaptive=True)[0]
    return to_end(op(to_end(x, range(1, x.ndim - 1)), ksize=attrs["ksize"], adaptive=True)[0], [1])


rule(ops.pool2d, always=ANY)(functools.partial(_adaptive_maximum, ops.max_pool2d_with_index))
rule(ops.pool3d, always=ANY)(functools.partial(_adaptive_maximum, ops.max_pool3d_with_index))


@rule(ops.sigmoid_cross_entropy_with_logits, always=ANY)
def _(x: Variable, label: Variable, pos_weight: Variable | None, *, normalize: bool, ignore_index: int) -> Any:
    """No release's kernel weighs the positive term alone."""
    if pos_weight is None or normalize:
        return None
    plain = ops.sigmoid_cross_entropy_with_logits(x, label, ignore_index=ignore_index)
    positive = ops.sigmoid_cross_entropy_with_logits(x, ops.full_like(x, value=1))
    return add(plain, mul(mul(sub(pos_weight, 1), mul(label, cast(ne(label, ignore_index), x.dtype))), positive))


@rule(ops.dequantize_linear, always=PIR)
def _(x: Variable, scale: Variable, zero: Variable, *, quant_axis: int, bit_length: int, only_observer: bool) -> Any:
    """Paddle 3 runs the kernel of `quantize_linear` for it."""

    def along(each: Variable) -> Any:
        is_one = each.spec.numel == 1
        return reshaped(each, [-1 if not is_one and axis == quant_axis % x.ndim else 1 for axis in range(x.ndim)])

    if only_observer:
        return x
    return mul(sub(cast(x, scale.dtype), along(cast(zero, scale.dtype))), div(along(scale), 2 ** (bit_length - 1) - 1))
