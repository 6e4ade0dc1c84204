"""Adding overlapping patches up into an image."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from paddlewheel.native.images import Window
from paddlewheel.native.language import Floats, Int, Vector, Words, lanes, loop, variable, when
from paddlewheel.native.planning import Array, Kernel, Plan, Task


@Kernel
def _fold(
    task: Task,
    patches: Floats,
    height: Int,
    row_stride: Int,
    columns: Int,
    tap_rows: Int,
    tap_columns: Int,
    channels: Int,
    down: Int,
    tall: Int,
    top: Int,
    bias: Floats,
    out: Floats,
    out_height: Int,
    out_width: Int,
) -> None:
    """A task is a row of the image. For each pixel, `columns` has how many patches hold it, and where."""
    image, y = task.number // out_height, task.number % out_height + top
    rows, count = Words.at(task.scratch.address), variable(Int.of(0))
    for tap in loop(0, tap_rows):
        shifted = y - tap * tall
        with when((shifted >= 0) & (shifted % down).equals(0) & (shifted // down < height)):
            rows[count] = patches + ((image * height + shifted // down) * row_stride + tap * tap_columns * channels)
            count += 1
    for offset, mask in lanes(channels, brief=True):
        for column in loop(0, out_width):
            total, entries = variable((bias + offset).load(mask)), Words.at(columns) + column * (tap_columns + 1)
            for entry in loop(0, entries[0]):
                part, at = variable(Vector.of(0.0)), entries[entry + 1] + offset
                for row in loop(0, count):
                    part += (Floats.at(rows[row]) + at).load(mask)
                total += part
            (out + ((task.number * out_width + column) * channels + offset)).store(total, mask)


def fold(plan: Plan, patches: Array, kernel: Sequence[int], window: Window, bias: int, out: Array) -> None:
    """Both are channels-last without gaps. A pixel of `patches` holds [height, width, channels] of a window."""
    count, channels, out_height, out_width = out.shape
    taps = np.arange(kernel[1])
    shifted = np.arange(out_width)[:, None] + window.paddings[1][0] - taps * window.dilations[1]
    patch, rest = np.divmod(shifted, window.strides[1])
    covers = (rest == 0) & (patch >= 0) & (patch < patches.shape[3])
    offsets = np.where(covers, patch * patches.strides[3] + taps * channels, -1)
    plan.kept.append(columns := np.column_stack([covers.sum(1), -np.sort(-offsets)]).astype(np.int64, order="C"))
    plan.launch(
        _fold,
        count * out_height,
        scratch=2 * kernel[0],
        patches=patches.address,
        height=patches.shape[2],
        row_stride=patches.strides[2],
        columns=columns.ctypes.data,
        tap_rows=kernel[0],
        tap_columns=kernel[1],
        channels=channels,
        down=window.strides[0],
        tall=window.dilations[0],
        top=window.paddings[0][0],
        bias=bias,
        out=out.address,
        out_height=out_height,
        out_width=out_width,
    )
