"""Attributes that came after 1.8, or got another name. 1.8 passes over those that it does not know, without a word."""

from __future__ import annotations

import functools
import warnings
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.ir import Operation, Variable, binding
from paddlewheel.transforms.exporting.fluid import amendment
from paddlewheel.transforms.exporting.rules import (
    Ints,
    add,
    cast,
    counting,
    div,
    items,
    least,
    lt,
    most,
    mul,
    number,
    ops,
    part,
    reshaped,
    sub,
    to_end,
    where,
    widest,
)  # fmt: skip

_OLD_NAMES = {"flip": {"axis": "dims"}, "roll": {"axis": "dims"}, "trace": {"axis1": "dim1", "axis2": "dim2"}}
_UNKNOWN = {
    "affine_grid": "align_corners",
    "conv2d_transpose": "output_padding",
    "conv3d_transpose": "output_padding",
    "depthwise_conv2d_transpose": "output_padding",
    "distribute_fpn_proposals": "pixel_offset",
    "fake_channel_wise_dequantize_max_abs": "quant_axis x_num_col_dims",
    "fake_channel_wise_quantize_abs_max": "quant_axis round_type",
    "fake_quantize_abs_max": "round_type",
    "fake_quantize_dequantize_moving_average_abs_max": "round_type",
    "fake_quantize_moving_average_abs_max": "round_type",
    "fake_quantize_range_abs_max": "round_type",
    "gather": "axis",
    "grid_sampler": "mode padding_mode align_corners",
    "roi_align": "aligned",
    "softmax_with_cross_entropy": "use_softmax",
    "unique": "axis is_sorted",
    "unpool": "output_size",
    "yolo_box": "iou_aware",
}


def complete(operation: Operation) -> None:
    """Add 1.8's names beside the later ones. If it would still compute something else, have it reject the file."""
    stored = operation.attributes
    stored.update({old: stored[new] for new, old in _OLD_NAMES.get(operation.type, {}).items() if new in stored})
    if operation.type in _UNKNOWN and (unknown := _passed_over(operation)):
        warnings.warn(
            f"Paddle 1.8 has no `{'` or `'.join(unknown)}` of {operation.type}, so this model needs a later release. "
            "It is given an idle flatten_contiguous_range, for which 1.8 rejects it.",
            stacklevel=1,
        )
        ops.flatten(ops.full(shape=[1], value=0), start_axis=0, stop_axis=0)


def _passed_over(operation: Operation) -> list[str]:
    call, inputs, attrs = binding.resolved(operation)
    if operation.type == "unpool":
        axes = zip(
            (inputs["x"].declared_shape or ())[2:], attrs["ksize"], attrs["strides"], attrs["paddings"], strict=False
        )
        if [(n - 1) * step + window - 2 * pad for n, window, step, pad in axes if n > 0] == [
            *attrs["output_size"][-2:]
        ]:
            return []
    names = _UNKNOWN[operation.type].split()
    return [name for name in names if not binding.is_default(call.attrs[name], call.op.attributes[name])]


@amendment(ops.linspace)
def _(start: Variable, stop: Variable, num: Variable, *, dtype: DType | None) -> Any:
    return (
        None if dtype in (None, start.dtype) else ops.linspace(widest(start), widest(stop), num, dtype=dtypes.float64)
    )


@amendment(ops.softplus)
def _(x: Variable, *, beta: float, threshold: float) -> Any:
    if (beta, threshold) == (1, 20) or x.dtype.is_complex:
        return None
    scaled = mul(x, beta)
    return where(lt(threshold, scaled), x, div(ops.softplus(least(scaled, threshold)), beta))


def _channels_first(op: Any, x: Variable, *others: Variable, data_format: str, **attrs: Any) -> Any:
    if data_format[-1] != "C" or x.ndim < 3 or attrs.get("mode", "channel") != "channel":
        return None
    return to_end(op(to_end(x, range(1, x.ndim - 1)), *others, **attrs), [1])


for _op in (ops.prelu, ops.pixel_shuffle, ops.temporal_shift):
    amendment(_op)(functools.partial(_channels_first, _op))


@amendment(ops.affine_grid, computed=True)
def _(theta: Variable, *, output_shape: Any, align_corners: bool) -> Any:
    """1.8 always aligns the corners, and gives NaN for a size of 1."""
    shape = items(output_shape)
    if shape is None or (align_corners and not any(isinstance(each, int) and each == 1 for each in shape[2:])):
        return None
    area = shape[2:]
    *columns, found = (reshaped(part(theta, 2, at, at + 1), [0, *[1] * len(area), -1]) for at in range(len(area) + 1))
    for axis, (count, column) in enumerate(zip(area, reversed(columns), strict=True), 1):
        steps, length = mul(cast(counting(count), theta.dtype), 2), number(count, theta.dtype)
        places = div(steps, most(sub(length, 1), 1)) if align_corners else div(add(steps, 1), length)
        places = reshaped(sub(places, 1), [-1 if each == axis else 1 for each in range(found.ndim)])
        found = add(found, mul(column, places))
    return found


@amendment(ops.trace)
def _(x: Variable, *, offset: int, axis1: int, axis2: int) -> Any:
    """The kernel is wrong for axes in descending order."""
    return None if axis1 % x.ndim < axis2 % x.ndim else ops.trace(x, offset=-offset, axis1=axis2, axis2=axis1)


def _with_output_size(op: Any, *inputs: Any, output_padding: Ints, **attrs: Any) -> Any:
    if not output_padding:
        return None
    found = op(*inputs, output_padding=output_padding, **attrs)
    if any(output_padding):
        area = found.declared_shape[1:-1] if attrs["data_format"][-1] == "C" else found.declared_shape[2:]
        if min(area) < 0:
            return None
        found.op.attributes["output_size"] = list(area)
    del found.op.attributes["output_padding"]
    return found


for _op in (ops.conv2d_transpose, ops.conv3d_transpose):
    amendment(_op)(functools.partial(_with_output_size, _op))


@amendment(ops.unpool)
def _(x: Variable, indices: Variable, *, output_size: Ints) -> Any:
    """The window does nothing but give the size of the result."""
    pairs = list(zip(x.spec.shape[2:], output_size[-2:], strict=False))
    if not pairs or not all(0 < old <= new for old, new in pairs):
        return None
    ksize = [new - old + 1 for old, new in pairs]
    return ops.unpool(x, indices, ksize=ksize, strides=[1, 1], paddings=[0, 0], output_size=output_size)
