"""Convolutions in which each channel has a filter of its own."""

from __future__ import annotations

import torch

from paddlewheel.native import elementwise, images, target
from paddlewheel.native.elementwise import Epilogue
from paddlewheel.native.images import PIXELS, Window
from paddlewheel.native.language import (
    Floats,
    Int,
    Vector,
    Words,
    either,
    fma,
    lanes,
    least,
    loop,
    variable,
    when,
    where,
)
from paddlewheel.native.planning import CHANNELS_LAST, Array, Kernel, Plan, Task

WIDEST = 11  # Taps in a row of the filter, which are held in registers.
_PIXELS = 8  # Neighbours that are computed together, so that each input is loaded once for all of them.
_LEAST_TASK = 1 << 12  # Multiplications of vectors.


@Kernel
def _convolve(
    task: Task,
    x: Floats,
    image_stride: Int,
    row_stride: Int,
    pixel_stride: Int,
    height: Int,
    width: Int,
    channels: Int,
    down: Int,
    tall: Int,
    top: Int,
    left: Int,
    zeros: Floats,
    weights: Floats,
    bias: Floats,
    tap_rows: Int,
    out: Floats,
    out_height: Int,
    out_width: Int,
    rows: Int,
    task_rows: Int,
    epilogue: Words,
    *,
    taps: int,
    along: int,
    wide: int,
) -> None:
    uses: dict[int, list[tuple[int, int]]] = {}  # For each column of the input, the pixels and taps that read it.
    for pixel in range(_PIXELS):
        for tap in range(taps):
            uses.setdefault(pixel * along + tap * wide, []).append((pixel, tap))
    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, rows)):
        image, corner = x + row // out_height * image_stride, row % out_height * down - top
        for start in loop(0, out_width, _PIXELS):
            first, count = start * along - left, least(out_width - start, _PIXELS)
            for inner in either((first >= 0) & (first + max(uses) < width) & count.equals(_PIXELS)):
                for offset, mask in lanes(channels, brief=True):
                    sums = [variable(Vector.of(0.0)) for _ in range(_PIXELS)]
                    for tap_row in loop(0, tap_rows):
                        y = corner + tap_row * tall
                        with when(y.indexes(height)):
                            filter_row = weights + (tap_row * taps * channels + offset)
                            factors = [(filter_row + tap * channels).load(mask) for tap in range(taps)]
                            line = image + (y * row_stride + first * pixel_stride + offset)
                            for column in sorted(uses):
                                place = line + column * pixel_stride
                                place = place if inner else where((first + column).indexes(width), place, zeros)
                                value = place.load(mask)
                                for pixel, tap in uses[column]:
                                    sums[pixel].set(fma(value, factors[tap], sums[pixel]))
                    for line_number in loop((tap_rows - 1) * tall + 1, (tap_rows - 1) * tall + 1 + down):
                        coming = image + ((corner + line_number) * row_stride + start * along * pixel_stride + offset)
                        for column in range(_PIXELS * min(along, 2)):  # What the next row of results adds.
                            (coming + column * pixel_stride).prefetch()
                    shift, results = (bias + offset).load(mask), out + ((row * out_width + start) * channels + offset)
                    for pixel, total in enumerate(sums):
                        with when(Int.of(_PIXELS if inner else count) > pixel):
                            (results + pixel * channels).store(total + shift, mask)
            with when((channels >= 128) | (start + _PIXELS >= out_width)):  # Wide pixels would leave the cache.
                done = where(channels >= 128, start, 0)
                elementwise.finish_block(task, epilogue, row * out_width + done, 0, start + count - done, channels)


class Depthwise:
    """`weight` is [channels, 1, height, width]. It must be finite, since it multiplies the padding."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        self.shape, self._weights = tuple(weight.shape), weight.permute(1, 2, 3, 0).contiguous()
        self._bias = weight.new_zeros(len(weight)) if bias is None else bias.reshape(-1).contiguous()

    def weight(self) -> torch.Tensor:
        return self._weights.permute(3, 0, 1, 2)

    def __call__(self, plan: Plan, x: Array, window: Window, epilogue: Epilogue) -> Array:
        x = images.channels_last(plan, x, self.shape[0])
        return convolve(plan, x, window, self._weights.data_ptr(), self._bias.data_ptr(), self.shape[2:], epilogue)


def convolve(
    plan: Plan, x: Array, window: Window, weights: int, bias: int, kernel: tuple[int, ...], epilogue: Epilogue
) -> Array:
    """`x` is channels-last, and `weights` is the address of [height, width, channels]."""
    (count, channels, height, width), (out_height, out_width) = x.shape, window.sizes(x, kernel)
    out = plan.empty((count, channels, out_height, out_width), CHANNELS_LAST)
    task_rows = max(_LEAST_TASK // (out_width * target.vectors(channels) * kernel[0] * kernel[1]), 1)
    plan.launch(
        _convolve,
        -(-count * out_height // task_rows),
        {"taps": kernel[1], "along": window.strides[1], "wide": window.dilations[1]},
        x=x.address,
        image_stride=x.strides[0],
        row_stride=x.strides[2],
        pixel_stride=x.strides[3],
        height=height,
        width=width,
        channels=channels,
        down=window.strides[0],
        tall=window.dilations[0],
        top=window.paddings[0][0],
        left=window.paddings[1][0],
        zeros=images.zeros(0),
        weights=weights,
        bias=bias,
        tap_rows=kernel[0],
        out=out.address,
        out_height=out_height,
        out_width=out_width,
        rows=count * out_height,
        task_rows=task_rows,
        epilogue=epilogue.words(out, PIXELS, 1),
    )
    return out
