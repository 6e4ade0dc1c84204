"""Convolutions and dense layers on packed weights, as products whose left factor is read through a table of pixels."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import torch

from paddlewheel.native import elementwise, gemm, images, target, winograd
from paddlewheel.native.elementwise import Epilogue
from paddlewheel.native.images import PIXELS, Window
from paddlewheel.native.language import Floats, Int, Words, as_long_as, least, loop, variable, where
from paddlewheel.native.planning import CHANNELS_LAST, Array, Kernel, Plan, Task, Unsuited

_PIECE = 1 << 15  # Floats of a panel that stay in the second-level cache while the rows of a block pass.
_BLOCK = 6144  # Floats of a result that stay in the first-level cache until the epilogue.
_LEAST_TASK = 1 << 13  # Multiplications of vectors.
FEW_CHANNELS = 8


@Kernel
def _convolve(
    task: Task,
    x: Floats,
    image_stride: Int,
    row_stride: Int,
    pixel_stride: Int,
    height: Int,
    width: Int,
    down: Int,
    along: Int,
    tall: Int,
    wide: Int,
    top: Int,
    left: Int,
    zeros: Floats,
    weights: Floats,
    bias: Floats,
    tap_rows: Int,
    tap_columns: Int,
    depth: Int,
    piece: Int,
    outputs: Int,
    panel_width: Int,
    panels: Int,
    multiply: Int,
    multiply_last: Int,
    out: Floats,
    out_image_stride: Int,
    out_row_stride: Int,
    out_pitch: Int,
    out_height: Int,
    out_width: Int,
    run: Int,
    block: Int,
    blocks: Int,
    block_divisor: Int,
    task_panels: Int,
    shares: Int,
    share_divisor: Int,
    epilogue: Words,
) -> None:
    """A task is a block of pixels and a share of one group's panels. No block crosses from one `run` to the next."""
    number, share = task.number // block_divisor % blocks, task.number // share_divisor % shares
    run_blocks, group_shares = (run + block - 1) // block, (panels + task_panels - 1) // task_panels
    within = number % run_blocks * block
    first, rows = number // run_blocks * run + within, least(run - within, block)
    line, start = variable(first // out_width), variable(first % out_width)
    out += line // out_height * out_image_stride + line % out_height * out_row_stride + start * out_pitch

    table, done = Words.at(task.scratch.address), variable(Int.of(0))
    with as_long_as(lambda: done < rows):
        count, image = least(out_width - start, rows - done), x + line // out_height * image_stride
        corner, entries = line % out_height * down - top, variable(table + done)
        for tap_row in loop(0, tap_rows):
            y = corner + tap_row * tall
            inside = where(y.indexes(height), width, 0)
            for tap_column in loop(0, tap_columns):
                column = variable(start * along + tap_column * wide - left)
                pixel = variable(image + (y * row_stride + column * pixel_stride))
                for entry in loop(0, count):
                    entries[entry] = where(column.indexes(inside), pixel, zeros)
                    column += along
                    pixel += along * pixel_stride
                entries += block
        done += count
        line += 1
        start.set(0)

    group, least_panel, taps = share // group_shares, share % group_shares * task_panels, tap_rows * tap_columns
    tap_pitch = depth * panel_width
    for panel in loop(least_panel, least(least_panel + task_panels, panels)):
        channel, columns = group * outputs + panel * panel_width, least(outputs - panel * panel_width, panel_width)
        right, place = weights + (group * panels + panel) * taps * tap_pitch, out + channel
        for k in loop(0, depth, piece):
            ahead = right + where(k + piece < depth, (k + piece) * panel_width, taps * tap_pitch)
            where(panel + 1 < panels, multiply, multiply_last)(
                *(table, block, rows, taps, least(depth - k, piece), group * depth + k, 1),
                *(right + k * panel_width, panel_width, tap_pitch, ahead),
                *(place, out_pitch, columns, where(k > 0, place, bias + channel), where(k > 0, out_pitch, 0)),
            )
        elementwise.finish_block(task, epilogue, first, channel, rows, columns)


class Convolution:
    """`weight` is [outputs, channels of a group, height, width]. It must be finite, since it multiplies the padding."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, groups: int = 1) -> None:
        self.shape, self.groups = tuple(weight.shape), groups
        self._weights = gemm.pack(weight.unflatten(0, (groups, -1)).flatten(3).mT)
        self._bias = weight.new_zeros(len(weight)) if bias is None else bias.reshape(-1).contiguous()
        self._has_tiles = self.shape[2:] == (3, 3) and groups == 1 and not winograd.must_be_exact(weight)
        self.launch = Packed(self._weights.data_ptr(), self._bias.data_ptr(), len(weight), groups).launch

    def weight(self) -> torch.Tensor:
        return gemm.unpack(self._weights, self.shape[0] // self.groups).mT.reshape(self.shape)

    @cached_property
    def _transformed(self) -> torch.Tensor:
        return winograd.transform(self.weight())

    def __call__(self, plan: Plan, x: Array, window: Window, epilogue: Epilogue) -> Array:
        outputs, depth, *kernel = self.shape
        if len(x.shape) != 4 or x.shape[1] != depth * self.groups:
            raise Unsuited
        out = plan.empty((x.shape[0], outputs, *window.sizes(x, kernel)), CHANNELS_LAST)
        words = epilogue.words(out, PIXELS, 1)
        if x.shape[1] < FEW_CHANNELS and kernel[1] > 1 and self.groups == window.dilations[1] == 1:
            # With the padding in memory, a whole row of the window is one tap.
            x, window = images.padded(plan, x, window.paddings), Window(window.strides, window.dilations)
            self.launch(plan, x, window, (depth * kernel[1], kernel[0], 1), out, words)
        elif self._has_tiles and not plan.careful and winograd.wins(depth, out, window):
            x = images.channels_last(plan, x)
            winograd.convolve(plan, x, window, self._transformed.data_ptr(), self._bias.data_ptr(), out, words)
        else:
            self.launch(plan, images.channels_last(plan, x), window, (depth, *kernel), out, words)
        return out


class Packed(NamedTuple):
    """The addresses of a filter that is laid out as by `gemm.pack`, and of its bias."""

    weights: int
    bias: int
    outputs: int
    groups: int = 1

    def launch(
        self, plan: Plan, x: Array, window: Window, kernel: tuple[int, ...], out: Array, epilogue: list[int]
    ) -> None:
        """`kernel` is the depth of a tap, and the numbers of taps down and along. `out` may have gaps between rows."""
        (depth, tap_rows, tap_columns), (count, _, out_height, out_width) = kernel, out.shape
        (image_stride, _, row_stride, pixel_stride), (height, width) = x.strides, x.shape[2:]
        taps, pixels, outputs = tap_rows * tap_columns, count * out_height * out_width, self.outputs // self.groups
        panels, out_pitch = gemm.panels(outputs, padded=True), out.pitch(PIXELS)
        (top, _), (left, _) = window.paddings
        if out_pitch is None:
            run, out_pitch = out_width, out.strides[3]
        else:
            run, pitch = pixels, x.pitch(PIXELS)
            is_pointwise = (taps, top, left, height, width, *window.strides) == (1, 0, 0, out_height, out_width, 1, 1)
            if is_pointwise and pitch is not None:  # One long row.
                height, out_height, width, out_width, pixel_stride = 1, 1, pixels, pixels, pitch
        work = taps * depth * panels.width // target.CURRENT.lanes  # For one pixel and one panel.
        wanted = min(8 * plan.threads, pixels * work * panels.count * self.groups // _LEAST_TASK + 1)
        # A thread keeps to its part of the image, unless the weights far outweigh that.
        by_panels = 3 * pixels < outputs * taps
        largest = _BLOCK // panels.width
        if not by_panels or panels.count * self.groups < 2 * plan.threads:
            largest = max(min(largest, pixels // wanted), 4 * panels.tile_rows)
        block = gemm.blocks(run, largest, panels.tile_rows)
        blocks = pixels // run * -(-run // block)
        task_panels = max(min(panels.count * blocks * self.groups // wanted, panels.count), 1)
        if by_panels:
            task_panels = min(task_panels, max(_PIECE // (work * target.CURRENT.lanes), 1))
        shares = self.groups * -(-panels.count // task_panels)
        plan.launch(
            _convolve,
            blocks * shares,
            scratch=2 * taps * block,
            x=x.address,
            image_stride=image_stride,
            row_stride=row_stride,
            pixel_stride=pixel_stride,
            height=height,
            width=width,
            down=window.strides[0],
            along=window.strides[1],
            tall=window.dilations[0],
            wide=window.dilations[1],
            top=top,
            left=left,
            zeros=images.zeros(depth * self.groups),
            weights=self.weights,
            bias=self.bias,
            tap_rows=tap_rows,
            tap_columns=tap_columns,
            depth=depth,
            piece=gemm.blocks(depth, max(_PIECE // (taps * panels.width), 16), 16),
            outputs=outputs,
            panel_width=panels.width,
            panels=panels.count,
            multiply=panels.multiply,
            multiply_last=panels.multiply_last,
            out=out.address,
            out_image_stride=out.strides[0],
            out_row_stride=out.strides[2],
            out_pitch=out_pitch,
            out_height=out_height,
            out_width=out_width,
            run=run,
            block=block,
            blocks=blocks,
            block_divisor=1 if by_panels else shares,
            task_panels=task_panels,
            shares=shares,
            share_divisor=blocks if by_panels else 1,
            epilogue=epilogue,
        )


class Dense:
    """`weight` is [inputs, outputs]."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        self._layer = Convolution(weight.t()[:, :, None, None], bias)

    def weight(self) -> torch.Tensor:
        return self._layer.weight().flatten(1).t()

    def __call__(self, plan: Plan, x: Array, row_axes: int, epilogue: Epilogue) -> Array:
        (outputs, depth, _, _), rank = self._layer.shape, len(x.shape)
        if not -rank <= row_axes < rank or math.prod(x.shape[row_axes:]) != depth:
            raise Unsuited
        rows = range(row_axes % rank)
        if x.pitch(rows) is None or not x.is_packed(range(len(rows), rank)):
            x = elementwise.copied(plan, x)
        out, count = plan.empty((*x.shape[: len(rows)], outputs)), math.prod(x.shape[: len(rows)])
        source = Array(x.address, (1, depth, 1, count), (0, 1, 0, x.pitch(rows) or 0))
        result = Array(out.address, (1, outputs, 1, count), (0, 1, 0, outputs))
        self._layer.launch(plan, source, Window(), (depth, 1, 1), result, epilogue.words(out, rows, -1))
        return out


class TransposedConvolution:
    """One whose stride is its filter's size, so that each pixel makes a tile of its own.

    `weight` is [channels, outputs, height, width]. Each row of the filter is a dense layer.
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        self.shape, tiled = tuple(weight.shape), None if bias is None else bias.reshape(-1).repeat(weight.shape[3])
        self._rows = [Convolution(row.flatten(0, 1)[:, :, None, None], tiled) for row in weight.permute(2, 3, 1, 0)]

    def weight(self) -> torch.Tensor:
        rows = torch.stack([row.weight() for row in self._rows])
        return rows.view(*self.shape[2:], *self.shape[1::-1]).permute(3, 2, 0, 1)

    def __call__(self, plan: Plan, x: Array) -> Array:
        channels, outputs, tall, wide = self.shape
        x = images.channels_last(plan, x, channels)
        count, _, height, width = x.shape
        out = plan.empty((count, outputs, height * tall, width * wide), CHANNELS_LAST)
        image, _, row, pixel = out.strides
        for index, layer in enumerate(self._rows):
            strides = image, 1, row * tall, pixel * wide
            part = Array(out.address + index * row * 4, (count, outputs * wide, height, width), strides)
            layer.launch(plan, x, Window(), (channels, 1, 1), part, [0])
        return out
