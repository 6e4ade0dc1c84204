"""Images as the kernels want them: with the channels of a pixel side by side."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch

from paddlewheel.native import elementwise
from paddlewheel.native.language import Floats, Int, lanes, least, loop, when
from paddlewheel.native.planning import CHANNELS_LAST, Array, Kernel, Plan, Task, Unsuited

PIXELS = (0, 2, 3)  # The axes of an image that number its pixels.


class Window(NamedTuple):
    """For the height and the width. `paddings` are those before and after."""

    strides: Sequence[int] = (1, 1)
    dilations: Sequence[int] = (1, 1)
    paddings: Sequence[tuple[int, int]] = ((0, 0), (0, 0))

    def sizes(self, x: Array, kernel: Sequence[int]) -> tuple[int, int]:
        """Those of the output."""
        (down, along), (tall, wide), (rows, columns) = self
        height = (x.shape[2] + sum(rows) - (kernel[0] - 1) * tall - 1) // down + 1
        return height, (x.shape[3] + sum(columns) - (kernel[1] - 1) * wide - 1) // along + 1


def channels_last(plan: Plan, x: Array, channels: int | None = None) -> Array:
    """The same image, with a stride of 1 between its channels, of which it must have this many."""
    if len(x.shape) != 4 or channels not in (None, x.shape[1]):
        raise Unsuited
    return x if x.strides[1] == 1 or x.shape[1] == 1 else elementwise.copied(plan, x, CHANNELS_LAST)


def in_rows(plan: Plan, x: Array) -> Array:
    """The same, with its pixels evenly spaced too."""
    return elementwise.copied(plan, x, CHANNELS_LAST) if x.pitch(PIXELS) is None else channels_last(plan, x)


def handed_out(x: Array) -> Array:
    """A channels-last image with one channel or one pixel is also laid out by rows, and gets the usual strides."""
    _, channels, height, width = x.shape
    return x._replace(strides=(x.strides[0], height * width, width, 1)) if 1 in (channels, height * width) else x


@functools.cache
def _zeros(count: int) -> torch.Tensor:
    return torch.zeros(count, dtype=torch.float32, device="cpu")


def zeros(channels: int) -> int:
    """The address of a pixel of padding, which can be read to the end of a panel."""
    return _zeros(1 << (channels + 64).bit_length()).data_ptr()


@Kernel
def _pad(
    task: Task,
    x: Floats,
    image_stride: Int,
    channel_stride: Int,
    row_stride: Int,
    pixel_stride: Int,
    channels: Int,
    height: Int,
    width: Int,
    top: Int,
    left: Int,
    out: Floats,
    out_height: Int,
    row_length: Int,
    rows: Int,
    task_rows: Int,
) -> None:
    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, rows)):
        y, line = row % out_height - top, out + row * row_length
        for offset, mask in lanes(row_length):
            (line + offset).store(0.0, mask)
        with when(y.indexes(height)):
            for channel in loop(0, channels):
                source = x + (row // out_height * image_stride + channel * channel_stride + y * row_stride)
                place = line + (left * channels + channel)
                for column in loop(0, width):
                    (place + column * channels).store_one((source + column * pixel_stride).broadcast())


def padded(plan: Plan, x: Array, paddings: Sequence[tuple[int, int]]) -> Array:
    """A channels-last copy of an image with few channels, with zeros around it."""
    (count, channels, height, width), (rows, columns) = x.shape, paddings
    out = plan.empty((count, channels, height + sum(rows), width + sum(columns)), CHANNELS_LAST)
    task_rows = max(8192 // out.strides[2], 1)
    plan.launch(
        _pad,
        -(-count * out.shape[2] // task_rows),
        x=x.address,
        image_stride=x.strides[0],
        channel_stride=x.strides[1],
        row_stride=x.strides[2],
        pixel_stride=x.strides[3],
        channels=channels,
        height=height,
        width=width,
        top=rows[0],
        left=columns[0],
        out=out.address,
        out_height=out.shape[2],
        row_length=out.strides[2],
        rows=count * out.shape[2],
        task_rows=task_rows,
    )
    return out


def enlarged(plan: Plan, x: Array, factors: Sequence[int]) -> Array:
    """Each pixel repeated a whole number of times along the height and the width."""
    x = channels_last(plan, x)
    (count, channels, height, width), (tall, wide) = x.shape, factors
    out = plan.empty((count, channels, height * tall, width * wide), CHANNELS_LAST)
    image, _, row, pixel = out.strides
    source = Array(x.address, (count, channels, height, 1, width, 1), (*x.strides[:3], 0, x.strides[3], 0))
    strides = image, 1, row * tall, row, pixel * wide, pixel
    repeated = Array(out.address, (count, channels, height, tall, width, wide), strides)
    elementwise.evaluate_into(plan, elementwise.COPY, [source], [repeated])
    return out


def joined(plan: Plan, parts: Sequence[Array], axis: int) -> Array:
    """Images side by side along an axis."""
    others = {(*each.shape[:axis], *each.shape[axis + 1 :]) for each in parts}
    if len(others) != 1 or len(shape := list(parts[0].shape)) != 4:
        raise Unsuited
    shape[axis] = sum(each.shape[axis] for each in parts)
    out = plan.empty(shape, CHANNELS_LAST if parts[0].strides[1] == 1 else None)
    address = out.address
    for part in parts:
        elementwise.evaluate_into(plan, elementwise.COPY, [part], [Array(address, part.shape, out.strides)])
        address += part.shape[axis] * out.strides[axis] * 4
    return out
