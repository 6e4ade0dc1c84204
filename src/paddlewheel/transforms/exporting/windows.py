"""Windows over channels, frames and pixels that Paddle's operators refuse, or place otherwise."""

from __future__ import annotations

import functools
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.ir import Variable
from paddlewheel.ops.nn.windows import padding_pairs
from paddlewheel.transforms.exporting.rules import (
    Ints,
    Size,
    add,
    cast,
    div,
    items,
    most,
    mul,
    ops,
    part,
    product,
    reshaped,
    rule,
    size,
    sizes,
    sub,
    to_end,
)  # fmt: skip
from paddlewheel.transforms.exporting.targets import ANY, FLUID, LATER, MODERN

_END = 2**31 - 1


def _padded(x: Variable, axis: int, before: int, after: int) -> Any:
    return ops.pad(x, paddings=[0, 0] * axis + [before, after] + [0, 0] * (x.ndim - axis - 1))


@rule(ops.lrn, always=ANY)
def _(x: Variable, *, n: int, k: float, alpha: float, beta: float, data_format: str) -> Any:
    """The operator wants an odd window."""
    if n % 2:
        return None
    axis = 3 if data_format == "NHWC" else 1
    squares = _padded(ops.square(x), axis, (n - 1) // 2, n // 2)
    total = functools.reduce(add, (part(squares, axis, at, at + 1 - n or _END) for at in range(n)))
    energy = add(mul(total, alpha), k)
    return energy, mul(x, ops.pow(energy, y=-beta))


@rule(ops.temporal_shift, always=ANY)
def _(x: Variable, *, seg_num: int, shift_ratio: float, data_format: str) -> Any:
    """The operator wants some channels shifted and some kept."""
    axis = 3 if data_format == "NHWC" else 1
    if 0 < shift_ratio < 0.5 or isinstance(channels := size(x, axis), Variable):
        return None
    clips = _padded(reshaped(x, [-1, seg_num, *sizes(x, (1, 2, 3))]), 1, 1, 1)
    first, second = (min(int(channels * times * shift_ratio), channels) for times in (1, 2))
    shares = [(0, first, 0), (first, second, 2), (second, channels, 1)]
    parts = [part(part(clips, 1, at, at + seg_num), axis + 1, start, end) for start, end, at in shares if start < end]
    return reshaped(ops.concat(parts, axis=axis + 1), sizes(x))


@rule(ops.fold, always=LATER)
def _(x: Variable, *, output_sizes: Ints, paddings: Ints, **window: Any) -> Any:
    """The operator takes the padding after an axis to be that before it."""
    top, left, bottom, right = paddings
    if (top, left) == (bottom, right):
        return None
    height, width = output_sizes
    whole = ops.fold(x, output_sizes=[top + height + bottom, left + width + right], paddings=[0] * 4, **window)
    return part(part(whole, 2, top, top + height), 3, left, left + width)


def _same_padding(count: Variable, window: int, stride: int) -> tuple[Any, Any]:
    total = most(sub(add(mul(div(sub(count, 1), stride), stride), window), count), 0)
    return div(total, 2), sub(total, div(total, 2))


def _whole_windows(op: Any, x: Variable, *, whole_windows: bool, ksize: Ints, strides: Ints, **attrs: Any) -> Any:
    """Since 2.0 an average leaves out what overhangs the padding. So that is made part of the input."""
    is_otherwise = attrs["exclusive"] or attrs["adaptive"] or attrs["global_pooling"] or attrs["pooling_type"] != "avg"
    if is_otherwise or not whole_windows:
        return None
    first, algorithm = 1 if attrs["data_format"][-1] == "C" else 2, attrs["padding_algorithm"]
    declared = [max(each, 1) for each in x.spec.shape[first : first + len(ksize)]]
    pairs = padding_pairs(attrs["paddings"], algorithm, declared, ksize, strides)
    for axis, (window, stride, (before, after)) in enumerate(zip(ksize, strides, pairs, strict=True), first):
        count, extra = size(x, axis), (stride - 1) * attrs["ceil_mode"]
        if isinstance(count, Variable):
            room = max(before, after) + window + stride
            before, after = _same_padding(count, window, stride) if algorithm == "SAME" else (before, after)
            start = sub(room, before) if isinstance(before, Variable) else room - before
            length = most(add(add(add(count, before), after), extra), window)
            x = part(_padded(x, axis, room, room), axis, start, add(length, start))
        else:
            x = _padded(x, axis, before, max(after + extra, window - count - before))
    return op(x, pooling_type="avg", ksize=ksize, strides=strides, data_format=attrs["data_format"])


for _op in (ops.pool2d, ops.pool3d):
    rule(_op, always=LATER)(functools.partial(_whole_windows, _op))


@rule(ops.nearest_interp_v1, always=FLUID | MODERN, computed=True)
def _(x: Variable, *, scale: Any, align_corners: bool, data_layout: str, **attrs: Any) -> Any:
    """The operator resizes only images. So a volume is resized plane by plane, and then in depth."""
    if x.ndim != 5:
        return None
    is_last = data_layout[-1] == "C"
    x = to_end(x, (1, 2, 3)) if is_last else x
    batch, channels, *given = sizes(x)
    wanted: list[Size] | None = items(attrs["size"])
    if wanted == [] and (isinstance(scale, Variable) or (scale and min(scale) > 0)):
        factor = cast(scale, dtypes.float32) if isinstance(scale, Variable) else scale[0]
        wanted = items(cast(mul(cast(part(ops.shape(x), 0, 2, 5), dtypes.float32), factor), dtypes.int32))
    if wanted is None:
        return None
    wanted = [cast(each, dtypes.int32) if isinstance(each, Variable) else each for each in wanted]
    depth, *plane = wanted or [attrs["out_d"], attrs["out_h"], attrs["out_w"]]
    resized = functools.partial(ops.nearest_interp_v1, align_corners=align_corners)
    planes = resized(reshaped(x, [batch, -1, *given[1:]]), size=plane)
    rows = resized(reshaped(planes, [batch, channels, given[0], -1]), size=[depth, product(plane)])
    out = reshaped(rows, [batch, channels, depth, *plane])
    return to_end(out, [1]) if is_last else out
