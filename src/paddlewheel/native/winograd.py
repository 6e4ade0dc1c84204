"""Winograd's 3x3 convolution, which makes 4x4 results from 6x6 pixels with a quarter of the multiplications.

The polynomials are evaluated at 0, ±5/8, ±3/2 and infinity, which rounds far less than the usual ±1 and ±2 do.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch

from paddlewheel.native import elementwise, gemm, images, target
from paddlewheel.native.images import Window
from paddlewheel.native.language import Floats, Int, Vector, Words, fma, lanes, least, loop, variable, when, where
from paddlewheel.native.planning import DOUBT, Array, Kernel, Plan, Task

_A, _B = 0.625, 1.5
_POINTS = (0.0, _A, -_A, _B, -_B)
_POWERS = [[p**power / math.prod(p - q for q in _POINTS if q != p) for power in range(3)] for p in _POINTS]
FILTER_MATRIX = [*_POWERS, [0.0, 0.0, 1.0]]
_MOST_CHANNELS = 1024
_CACHED = 160 << 10  # Floats.


def transform(weight: torch.Tensor) -> torch.Tensor:
    """A filter, packed with the 36 positions of a tile as its taps."""
    matrix = torch.tensor(FILTER_MATRIX, dtype=torch.float64, device=weight.device)
    return gemm.pack((torch.kron(matrix, matrix).float() @ weight.flatten(2).mT)[None])


def must_be_exact(weight: torch.Tensor) -> bool:
    """Whether a filter counts or averages, as on a partial convolution's mask, whose zeros a tile would blur.

    Its first output tells: it is not all zeros, and has only whole numbers and repeats of its first weight.
    """
    first = weight[0].flatten()
    return bool(first.any() and ((first == first.round()) | (first == first[0])).all())


def wins(channels: int, out: Array, window: Window) -> bool:
    """By a count of cycles. Its weights are four times as many, which tells on small images."""
    if (*window.strides, *window.dilations) != (1, 1, 1, 1) or not 16 <= channels <= _MOST_CHANNELS:
        return False
    count, outputs, height, width = out.shape
    tiles, products = count * -(-height // 4) * -(-width // 4), channels * target.vectors(outputs)
    transforms = tiles * (140 * target.vectors(channels) + 120 * target.vectors(outputs))
    return 1.25 * (36 * products * max(tiles / 2, 8) + transforms) < 9 * products * count * height * width / 2


def spread_pixels(d: Sequence[Vector]) -> list[Vector]:
    results = [fma(d[0], _A**2 * _B**2, fma(d[2], -(_A**2 + _B**2), d[4]))]
    for point, other in ((_A, _B), (_B, _A)):
        even, odd = fma(d[2], -(other**2), d[4]), fma(d[1], -(other**2), d[3])
        results += [fma(odd, point, even), fma(odd, -point, even)]
    return [*results, fma(d[1], _A**2 * _B**2, fma(d[3], -(_A**2 + _B**2), d[5]))]


def _gather(m: Sequence[Vector]) -> list[Vector]:
    even, odd = (m[1] + m[2], m[3] + m[4]), (m[1] - m[2], m[3] - m[4])
    return [
        m[0] + even[0] + even[1],
        fma(odd[0], _A, odd[1] * _B),
        fma(even[0], _A**2, even[1] * _B**2),
        fma(odd[0], _A**3, fma(odd[1], _B**3, m[5])),
    ]


def spread_results(g: Sequence[Vector]) -> list[Vector]:
    """The transpose of `_gather`."""
    results = [g[0]]
    for point in (_A, _B):
        even, odd = fma(g[2], point**2, g[0]), fma(g[3], point**2, g[1])
        results += [fma(odd, point, even), fma(odd, -point, even)]
    return [*results, g[3]]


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
    top: Int,
    left: Int,
    zeros: Floats,
    weights: Floats,
    bias: Floats,
    outputs: Int,
    panel_width: Int,
    panels: Int,
    multiply: Int,
    multiply_last: Int,
    out: Floats,
    out_height: Int,
    out_width: Int,
    tiles: Int,
    block: Int,
    task_panels: Int,
    depth: Int,
    doubt: Floats,
    epilogue: Words,
) -> None:
    """A task is a block of tiles and a share of the panels. `depth` is `channels` in whole vectors."""
    size, blocks = target.CURRENT.lanes, (tiles + block - 1) // block
    first, least_panel = task.number % blocks * block, task.number // blocks * task_panels
    count, across, down = least(tiles - first, block), (out_width + 3) // 4, (out_height + 3) // 4
    table, inputs = Words.at(task.scratch.address), task.scratch + 2 * ((block + 7) & -8)
    input_pitch, product_pitch = 36 * depth + 16, 36 * panel_width + 16  # A line more keeps rows in different sets.
    products, half, pixels = inputs + block * input_pitch, Floats.local(36 * size), Words.local(36)

    def corner(tile: Int) -> tuple[Int, Int, Int]:
        line = (first + tile) // across
        return line // down, line % down * 4, (first + tile) % across * 4

    for tile in loop(0, count):
        (image, y, column), spread = corner(tile), inputs + tile * input_pitch
        table[tile] = spread
        for i in loop(0, 6):
            inside = where((y + i - top).indexes(height), width, 0)
            line = x + (image * image_stride + (y + i - top) * row_stride)
            for j in range(6):
                at = column + j - left
                pixels[i * 6 + j] = where(at.indexes(inside), line + at * pixel_stride, zeros)
        for offset, mask in lanes(channels, brief=True):
            for i in loop(0, 6):
                row = spread_pixels([(Floats.at(pixels[i * 6 + j]) + offset).load(mask) for j in range(6)])
                for j in range(2, 6):  # What the tile after the next adds.
                    (Floats.at(pixels[i * 6 + j]) + (offset + 8 * pixel_stride)).prefetch()
                for j, value in enumerate(row):
                    (half + (i + j * 6) * size).store(value)
            for k in loop(0, 6):
                for j, value in enumerate(spread_pixels([(half + (k * 6 + j) * size).load() for j in range(6)])):
                    (spread + ((k + j * 6) * depth + offset)).store(value)

    # NaN or an overflow would spread over a whole tile. Any of them reaches a corner, and makes this NaN.
    suspect, chunk = variable(Vector.of(0.0)), channels * panel_width
    for panel in loop(least_panel, least(least_panel + task_panels, panels)):
        channel = panel * panel_width
        columns = least(outputs - channel, panel_width)
        for position in loop(0, 36):
            right = weights + (panel * 36 + position) * chunk
            where(panel + 1 < panels, multiply, multiply_last)(
                *(table, 0, count, 1, channels, position * depth, 1, right, panel_width, 0, right + chunk),
                *(products + position * panel_width, product_pitch, (columns + size - 1) & -size, zeros, 0),
            )
        for tile in loop(0, count):
            image, y, column = corner(tile)
            rows, along = least(out_height - y, 4), least(out_width - column, 4)
            pixel = (image * out_height + y) * out_width + column
            for offset, mask in lanes(columns, brief=True):
                source, shift = products + (tile * product_pitch + offset), (bias + (channel + offset)).load(mask)
                for k in loop(0, 6):
                    for j, value in enumerate(_gather([(source + (k + j * 6) * panel_width).load() for j in range(6)])):
                        (half + (k + j * 6) * size).store(value)
                for i in loop(0, rows):
                    row = _gather([(half + (i * 6 + j) * size).load() for j in range(6)])
                    suspect.set(fma(row[0] + row[3], 0.0, suspect))
                    place = out + ((pixel + i * out_width) * outputs + channel + offset)
                    for j, value in enumerate(row):
                        with when(along > j):
                            (place + j * outputs).store(value + shift, mask)
            for i in loop(0, rows):
                elementwise.finish_block(task, epilogue, pixel + i * out_width, channel, along, columns)
    with when(suspect.is_nan().any()):
        Words.at(doubt.address).atomic_add(1)


def convolve(plan: Plan, x: Array, window: Window, weights: int, bias: int, out: Array, epilogue: list[int]) -> None:
    """`weights` is the address of a transformed filter. `out` is channels-last, without gaps."""
    (count, outputs, out_height, out_width), (_, channels, height, width) = out.shape, x.shape
    tiles, panels = count * -(-out_height // 4) * -(-out_width // 4), gemm.panels(outputs, padded=True)
    depth = target.vectors(channels) * target.CURRENT.lanes
    # Weights that stay in the cache must share it with the tiles. Others are streamed, and so want many.
    block = 2 * panels.tile_rows if 36 * depth * outputs <= _CACHED else gemm.blocks(tiles, 28, 1)
    blocks = -(-tiles // block)
    # Tasks that share a block each transform it, so panels are shared out only to keep the threads busy.
    shares = 1 if blocks >= 4 * plan.threads else min(plan.threads // math.gcd(blocks, plan.threads), panels.count)
    task_panels = -(-panels.count // shares)
    plan.launch(
        _convolve,
        blocks * -(-panels.count // task_panels),
        scratch=2 * (block + 8) + block * (36 * (depth + panels.width) + 32),
        x=x.address,
        image_stride=x.strides[0],
        row_stride=x.strides[2],
        pixel_stride=x.strides[3],
        height=height,
        width=width,
        channels=channels,
        top=window.paddings[0][0],
        left=window.paddings[1][0],
        zeros=images.zeros(channels),
        weights=weights,
        bias=bias,
        outputs=outputs,
        panel_width=panels.width,
        panels=panels.count,
        multiply=panels.multiply,
        multiply_last=panels.multiply_last,
        out=out.address,
        out_height=out_height,
        out_width=out_width,
        tiles=tiles,
        block=block,
        task_panels=task_panels,
        depth=depth,
        doubt=DOUBT,
        epilogue=epilogue,
    )
