"""Max pooling that notes where each maximum lay, and its gradient. The first of equal values wins, and so does NaN."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paddlewheel.native import elementwise, images, target
from paddlewheel.native.language import Floats, Int, Vector, Words, lanes, least, loop, most, variable, where
from paddlewheel.native.planning import CHANNELS_LAST, Array, Kernel, Plan, Planned, Task, Unsuited

MOST_PIXELS = 1 << 24  # Of one image. Their numbers are kept as floats.
_LEAST_TASK = 1 << 11  # Vectors read.


class Layer(NamedTuple):
    """`paddings` are those before the height and the width, and `sizes` those of the result. No window is empty."""

    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    paddings: tuple[int, ...]
    sizes: tuple[int, ...]


@Kernel
def _pick(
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
    out: Floats,
    places: Floats,
    out_height: Int,
    out_width: Int,
    rows: Int,
    task_rows: Int,
) -> None:
    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, rows)):
        image, y = x + row // out_height * image_stride, row % out_height * down - top
        ys = most(y, 0), least(y + tap_rows, height)
        for column in loop(0, out_width):
            xs = most(column * along - left, 0), least(column * along - left + tap_columns, width)
            corner = Vector.of(ys[0] * width + xs[0])
            for offset, mask in lanes(channels, brief=True):
                largest, found, first = variable(Vector.of(-math.inf)), variable(corner), variable(corner)
                for i in loop(*ys):
                    number = variable(first.now())
                    for j in loop(*xs):
                        value = (image + (i * row_stride + j * pixel_stride + offset)).load(mask)
                        wins = (value > largest) | value.is_nan()
                        largest.set(where(wins, value, largest))
                        found.set(where(wins, number.now(), found))
                        number += 1.0
                    first += Vector.of(width)
                at = (row * out_width + column) * channels + offset
                (out + at).store(largest, mask)
                (places + at).store(found, mask)


@Kernel
def _send_back(
    task: Task,
    grad: Floats,
    grad_pitch: Int,
    places: Floats,
    out_height: Int,
    out_width: Int,
    channels: Int,
    spans: Int,
    out: Floats,
    height: Int,
    width: Int,
    rows: Int,
    task_rows: Int,
) -> None:
    """`spans` has the range of the windows that hold each row of the image, and then each column."""
    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, rows)):
        image, y = row // height, row % height
        ys, across = [Words.at(spans)[2 * y + end] for end in (0, 1)], Words.at(spans) + 2 * height
        for column in loop(0, width):
            xs, number = (across[2 * column], across[2 * column + 1]), Vector.of(y * width + column)
            for offset, mask in lanes(channels, brief=True):
                total = variable(Vector.of(0.0))
                for i in loop(*ys):
                    for j in loop(*xs):
                        pixel = (image * out_height + i) * out_width + j
                        found = (places + (pixel * channels + offset)).load(mask)
                        value = (grad + (pixel * grad_pitch + offset)).load(mask)
                        total += where((found >= number) & (found <= number), value, 0.0)
                (out + ((row * width + column) * channels + offset)).store(total, mask)


def _pool(plan: Plan, x: Array, *, layer: Layer) -> list[Array]:
    """The result, and the number of the pixel that each value came from."""
    x = images.channels_last(plan, x)
    (count, channels, height, width), (out_height, out_width) = x.shape, layer.sizes
    out, places = (plan.empty((count, channels, *layer.sizes), CHANNELS_LAST) for _ in range(2))
    task_rows = max(_LEAST_TASK // (out_width * target.vectors(channels) * math.prod(layer.kernel)), 1)
    plan.launch(
        _pick,
        -(-count * out_height // task_rows),
        x=x.address,
        image_stride=x.strides[0],
        row_stride=x.strides[2],
        pixel_stride=x.strides[3],
        height=height,
        width=width,
        channels=channels,
        tap_rows=layer.kernel[0],
        tap_columns=layer.kernel[1],
        down=layer.strides[0],
        along=layer.strides[1],
        top=layer.paddings[0],
        left=layer.paddings[1],
        out=out.address,
        places=places.address,
        out_height=out_height,
        out_width=out_width,
        rows=count * out_height,
        task_rows=task_rows,
    )
    return [images.handed_out(out), places]


def _spans(length: int, window: int, stride: int, padding: int, size: int) -> np.ndarray:
    positions = np.arange(length, dtype=np.int64) + padding
    return np.column_stack([(positions - window) // stride + 1, positions // stride + 1]).clip(0, size)


def _differentiate(plan: Plan, grad: Array, places: Array, *, layer: Layer, shape: Sequence[int]) -> list[Array]:
    if grad.shape != places.shape:
        raise Unsuited
    places = places if places.is_packed(CHANNELS_LAST) else elementwise.copied(plan, places, CHANNELS_LAST)
    (count, channels, height, width), grad = shape, images.in_rows(plan, grad)
    out, task_rows = plan.empty(shape, CHANNELS_LAST), max(_LEAST_TASK // (width * target.vectors(channels)), 1)
    plan.kept.append(spans := np.concatenate(list(map(_spans, shape[2:], *layer))))
    plan.launch(
        _send_back,
        -(-count * height // task_rows),
        grad=grad.address,
        grad_pitch=grad.pitch(images.PIXELS),
        places=places.address,
        out_height=layer.sizes[0],
        out_width=layer.sizes[1],
        channels=channels,
        spans=spans.ctypes.data,
        out=out.address,
        height=height,
        width=width,
        rows=count * height,
        task_rows=task_rows,
    )
    return [images.handed_out(out)]


pool, differentiate = Planned(_pool), Planned(_differentiate)
