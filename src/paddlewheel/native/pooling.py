"""Pooling over windows, and over whole images."""

from __future__ import annotations

import math
from collections.abc import Sequence

from paddlewheel.native import elementwise, functions, images, target
from paddlewheel.native.images import Window
from paddlewheel.native.language import Floats, Int, Vector, lanes, least, loop, most, variable, where
from paddlewheel.native.planning import CHANNELS_LAST, Array, Kernel, Plan, Task

_LEAST_TASK = 1 << 11  # Vectors read.
_RUN = 128  # Terms in one sum. Longer ones are sums of sums, so that they do not drift.


@Kernel
def _pool(
    task: Task,
    x: Floats,
    image_stride: Int,
    row_stride: Int,
    pixel_stride: Int,
    height: Int,
    width: Int,
    channels: Int,
    tap_rows: Int,
    tap_columns: Int,
    down: Int,
    along: Int,
    top: Int,
    left: Int,
    divisor: Int,
    out: Floats,
    out_height: Int,
    out_width: Int,
    rows: Int,
    task_rows: Int,
    *,
    floor: float | None,
) -> None:
    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, rows)):
        image, y = x + row // out_height * image_stride, row % out_height * down - top
        ys = most(y, 0), least(y + tap_rows, height)
        for column in loop(0, out_width):
            xs = most(column * along - left, 0), least(column * along - left + tap_columns, width)
            cells = Vector.of(where(divisor > 0, divisor, most(ys[1] - ys[0], 0) * most(xs[1] - xs[0], 0)))
            for offset, mask in lanes(channels):
                result = variable(Vector.of(floor or 0.0))
                for i in loop(*ys):
                    for j in loop(*xs):
                        value = (image + (i * row_stride + j * pixel_stride + offset)).load(mask)
                        result.set(result + value if floor is None else functions.maximum(result, value))
                place = out + ((row * out_width + column) * channels + offset)
                place.store(result / cells if floor is None else result, mask)


def pool(
    plan: Plan, x: Array, kernel: Sequence[int], window: Window, sizes: Sequence[int], floor: float | None, divisor: int
) -> Array:
    """The largest of each window and `floor`, or with no floor its average. A `divisor` of 0 counts its pixels."""
    x = images.channels_last(plan, x)
    (count, channels, height, width), (out_height, out_width) = x.shape, sizes
    out = plan.empty((count, channels, out_height, out_width), CHANNELS_LAST)
    task_rows = max(_LEAST_TASK // (out_width * target.vectors(channels) * kernel[0] * kernel[1]), 1)
    plan.launch(
        _pool,
        -(-count * out_height // task_rows),
        {"floor": floor},
        x=x.address,
        image_stride=x.strides[0],
        row_stride=x.strides[2],
        pixel_stride=x.strides[3],
        height=height,
        width=width,
        channels=channels,
        tap_rows=kernel[0],
        tap_columns=kernel[1],
        down=window.strides[0],
        along=window.strides[1],
        top=window.paddings[0][0],
        left=window.paddings[1][0],
        divisor=divisor,
        out=out.address,
        out_height=out_height,
        out_width=out_width,
        rows=count * out_height,
        task_rows=task_rows,
    )
    return out


def largest(plan: Plan, x: Array) -> Array:
    """Of each channel of each image."""
    return pool(plan, x, x.shape[2:], Window(), (1, 1), -math.inf, 0)


@Kernel
def _sum_runs(
    task: Task, x: Floats, image_stride: Int, pitch: Int, rows: Int, runs: Int, channels: Int, divisor: Int, out: Floats
) -> None:
    first = task.number % runs * _RUN
    start, count = x + (task.number // runs * image_stride + first * pitch), least(rows - first, _RUN)
    for offset, mask in lanes(channels):
        sums = [variable(Vector.of(0.0)) for _ in range(4)]
        for row in loop(0, count & -4, 4):
            for index, total in enumerate(sums):
                total += (start + ((row + index) * pitch + offset)).load(mask)
        for row in loop(count & -4, count):
            sums[0] += (start + (row * pitch + offset)).load(mask)
        whole = (sums[0] + sums[1]) + (sums[2] + sums[3])
        (out + (task.number * channels + offset)).store(whole / Vector.of(divisor), mask)


def average(plan: Plan, x: Array, divisor: int = 0) -> Array:
    """Of each channel of each image. A `divisor` of 0 counts its pixels."""
    x = images.channels_last(plan, x)
    if x.pitch((2, 3)) is None:
        x = elementwise.copied(plan, x, CHANNELS_LAST)
    count, channels, height, width = x.shape
    while True:
        rows = x.shape[2] * x.shape[3]
        runs = -(-rows // _RUN)
        sums = plan.empty((count, channels, runs, 1), CHANNELS_LAST)
        plan.launch(
            _sum_runs,
            count * runs,
            x=x.address,
            image_stride=x.strides[0],
            pitch=x.pitch((2, 3)),
            rows=rows,
            runs=runs,
            channels=channels,
            divisor=(divisor or height * width) if runs == 1 else 1,
            out=sums.address,
        )
        if runs == 1:
            return sums
        x = sums
