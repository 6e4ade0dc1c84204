"""The gradient of a 3x3 filter in Winograd's way.

Tiles of the image and of the result's gradient are each spread over 36 positions. Their products are summed for each
position over a block of tiles, and gathered into nine taps while they are in the cache.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from paddlewheel.native import filter_gradient, filters, gemm, images, target, winograd
from paddlewheel.native.images import PIXELS, Window
from paddlewheel.native.language import Floats, Int, Vector, Words, fma, lanes, least, loop, variable, when, where
from paddlewheel.native.planning import DOUBT, Array, Kernel, Plan, Task

_BLOCK, _MOST_BLOCKS = 32, 256  # Tiles, and blocks in a part.
_ROWS = 24  # Channels of the image whose products are gathered together.
_MOST_CHANNELS = 1024


def wins(x: Array, grad: Array, window: Window) -> bool:
    """By a count of cycles. The direct sum skips the padding."""
    (count, outputs, height, width), channels = grad.shape, x.shape[1]
    if (*window.strides, *window.dilations) != (1, 1, 1, 1) or not 16 <= channels <= _MOST_CHANNELS:
        return False
    tiles, products = count * -(-height // 4) * -(-width // 4), channels * target.vectors(outputs)
    transforms = tiles * (200 * target.vectors(channels) + 150 * target.vectors(outputs))
    cycles = products * (18 * tiles + 100 * -(-tiles // _BLOCK)) + transforms
    return 1.25 * cycles < products * count * (3 * height - 2) * (3 * width - 2) / 2


def _spread(
    locate: Callable[[Int, int], Floats],
    side: int,
    transform: Callable[[Sequence[Vector]], list[Vector]],
    channels: Int,
    out: Floats,
    pitch: Int,
) -> None:
    """A tile of `side` pixels each way, to 36 rows of whole vectors."""
    size = target.CURRENT.lanes
    pixels, half = Words.local(side * side), Floats.local(36 * size)
    for i in loop(0, side):
        for j in range(side):
            pixels[i * side + j] = locate(i, j)
    for offset, mask in lanes(channels, brief=True):
        for i in loop(0, side):
            places = [Floats.at(pixels[i * side + j]) + offset for j in range(side)]
            for j, value in enumerate(transform([each.load(mask) for each in places])):
                (half + (i + j * 6) * size).store(value)
        for k in loop(0, 6):
            for j, value in enumerate(transform([(half + (k * 6 + i) * size).load() for i in range(side)])):
                (out + ((k + j * 6) * pitch + offset)).store(value)


def _gather(values: list[Vector]) -> list[Vector]:
    return [filters.combined(list(column), values) for column in zip(*winograd.FILTER_MATRIX, strict=True)]


@Kernel
def _sum_tiles(
    task: Task,
    x: Floats,
    image_stride: Int,
    row_stride: Int,
    pixel_stride: Int,
    height: Int,
    width: Int,
    channels: Int,
    depth: Int,
    top: Int,
    left: Int,
    grad: Floats,
    grad_pitch: Int,
    out_height: Int,
    out_width: Int,
    outputs: Int,
    tiles: Int,
    block: Int,
    part_tiles: Int,
    share: Int,
    panel_width: Int,
    add: Int,
    add_last: Int,
    zeros: Floats,
    out: Floats,
    doubt: Floats,
) -> None:
    """A task is a part of the tiles and a `share` of the outputs. `depth` is `channels` in whole vectors."""
    size, shares, pairs = target.CURRENT.lanes, (outputs + share - 1) // share, Words.local(2 * _BLOCK)
    part, first_column = task.number // shares, task.number % shares * share
    begin, across, down = part * part_tiles, (out_width + 3) // 4, (out_height + 3) // 4
    input_pitch, spread_pitch = 36 * depth + 16, 36 * panel_width + 16  # A line more keeps rows in different sets.
    grads, sums = task.scratch + block * input_pitch, task.scratch + block * (input_pitch + spread_pitch)
    end, suspect, half = least(begin + part_tiles, tiles), variable(Vector.of(0.0)), Floats.local(18 * size)

    def corner(tile: Int) -> tuple[Int, Int, Int]:
        line = tile // across
        return line // down, line % down * 4, tile % across * 4

    for first in loop(begin, end, block):
        count = least(end - first, block)
        for tile in loop(0, count):
            (image, y, column), spread = corner(first + tile), task.scratch + tile * input_pitch

            def pixel(i: Int, j: int) -> Floats:
                row, at = y + i - top, column + j - left
                place = x + (image * image_stride + row * row_stride + at * pixel_stride)
                return where(row.indexes(height) & at.indexes(width), place, zeros)

            _spread(pixel, 6, winograd.spread_pixels, channels, spread, depth)
            pairs[2 * tile], pairs[2 * tile + 1] = spread, grads + tile * spread_pitch
        for output in loop(first_column, least(first_column + share, outputs), panel_width):
            columns = least(outputs - output, panel_width)
            for tile in loop(0, count):
                image, y, column = corner(first + tile)

                def result(i: Int, j: int) -> Floats:
                    place = grad + (((image * out_height + y + i) * out_width + column + j) * grad_pitch + output)
                    return where((y + i < out_height) & (column + j < out_width), place, zeros)

                _spread(result, 4, winograd.spread_results, columns, grads + tile * spread_pitch, panel_width)
            for channel in loop(0, channels, _ROWS):
                rows = least(channels - channel, _ROWS)
                for position in loop(0, 36):
                    row = position * depth + channel
                    where(output + panel_width < outputs, add, add_last)(
                        *(pairs, count, row, row + rows, position * panel_width, (columns + size - 1) & -size),
                        *(sums + (position * panel_width - row * spread_pitch), spread_pitch, zeros, 0, 1, 1),
                    )
                for row in loop(0, rows):
                    for offset, mask in lanes(columns, brief=True):
                        source = sums + (row * spread_pitch + offset)
                        for k in loop(0, 6):
                            for i, value in enumerate(
                                _gather([(source + (k + 6 * i) * panel_width).load() for i in range(6)])
                            ):
                                (half + (k + 6 * i) * size).store(value)
                        for k in loop(0, 3):
                            for j, value in enumerate(_gather([(half + (6 * k + j) * size).load() for j in range(6)])):
                                tap = part * 9 + 3 * k + j
                                place = out + ((tap * channels + channel + row) * outputs + output + offset)
                                place.store(value + where(first > begin, place, zeros).load(mask), mask)
                            suspect.set(fma(value, 0.0, suspect))
    with when(suspect.is_nan().any()):
        Words.at(doubt.address).atomic_add(1)


def summed(plan: Plan, x: Array, grad: Array, window: Window) -> int:
    """As `filter_gradient.dense`."""
    (count, outputs, out_height, out_width), (_, channels, height, width) = grad.shape, x.shape
    tiles, depth = count * -(-out_height // 4) * -(-out_width // 4), target.vectors(channels) * target.CURRENT.lanes
    panel_width, add, add_last = filter_gradient.routines(outputs)
    blocks, panels = -(-tiles // _BLOCK), -(-outputs // panel_width)
    shares = min(plan.threads, panels) if blocks < 2 * plan.threads else 1
    parts = max(min(plan.threads // shares, -(-tiles // 8)), -(-blocks // _MOST_BLOCKS))
    part_tiles, share = -(-tiles // parts), -(-panels // shares) * panel_width
    block, out = gemm.blocks(part_tiles, _BLOCK, 1), plan.empty((-(-tiles // part_tiles), 9 * channels * outputs))
    plan.launch(
        _sum_tiles,
        out.shape[0] * -(-outputs // share),
        scratch=block * (36 * depth + 16) + (block + _ROWS) * (36 * panel_width + 16),
        x=x.address,
        image_stride=x.strides[0],
        row_stride=x.strides[2],
        pixel_stride=x.strides[3],
        height=height,
        width=width,
        channels=channels,
        depth=depth,
        top=window.paddings[0][0],
        left=window.paddings[1][0],
        grad=grad.address,
        grad_pitch=grad.pitch(PIXELS),
        out_height=out_height,
        out_width=out_width,
        outputs=outputs,
        tiles=tiles,
        block=block,
        part_tiles=part_tiles,
        share=share,
        panel_width=panel_width,
        add=add,
        add_last=add_last,
        zeros=images.zeros(channels),
        out=out.address,
        doubt=DOUBT,
    )
    return filter_gradient.total(plan, out)
