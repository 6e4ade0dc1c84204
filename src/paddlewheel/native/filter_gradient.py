"""The gradient of a convolution's filter: for each tap, a sum over the pixels at which it lies inside the image.

Short runs of pixels are summed in registers, the runs of a part in memory, and then the parts. So no sum is long.
"""

from __future__ import annotations

from collections.abc import Sequence

from paddlewheel.native import gemm, images, jit, pooling, target
from paddlewheel.native.images import Window
from paddlewheel.native.language import (
    Floats,
    Int,
    Mask,
    Vector,
    Words,
    as_long_as,
    either,
    fma,
    lanes,
    least,
    loop,
    most,
    variable,
    when,
    where,
)
from paddlewheel.native.planning import Array, Kernel, Plan, Task

WIDEST_IMAGE = 1 << 12  # A row of a depthwise layer's result is one run.
# By the number of lanes and of vectors, the rows of a tile that fills the registers, and of those for the rest.
_HEIGHTS = {16: {1: [8, 4, 1], 2: [8, 4, 1], 3: [8, 2, 1], 4: [6, 2, 1]}, 8: {1: [8, 4, 1], 2: [6, 2, 1], 3: [4, 1]}}
_RUN, _MOST_RUNS = 128, 512  # Pixels, and runs in a part.
_CACHED = 1 << 16  # Floats of the result that one task adds to.
_LEAST_TASK = 1 << 20  # Multiplications.
_PIXELS = 4  # Neighbours that a depthwise layer takes together.
_DEPTHWISE_TASK = 1 << 15  # Floats of the result's gradient.


@jit.Routine
def _add_products(
    pairs: Words,
    count: Int,
    first: Int,
    last: Int,
    column: Int,
    columns: Int,
    out: Floats,
    pitch: Int,
    addend: Floats,
    addend_pitch: Int,
    run: Int,
    run_pitch: Int,
    *,
    vectors: int,
    in_runs: bool,
) -> None:
    """`out[row] = addend[row] + sum(left[row] * right[column:] for left, right in pairs)`, from row `first`.

    A `left` that is `in_runs` has `run` elements together, and then the next at `run_pitch`.
    """
    size, row = target.CURRENT.lanes, variable(first)
    masks = [None] * (vectors - 1) + [Mask.first(columns - (vectors - 1) * size)]
    for height in _HEIGHTS[size][vectors]:
        with as_long_as(lambda: row + height <= last):
            sums = [[variable(Vector.of(0.0)) for _ in range(vectors)] for _ in range(height)]
            rows = [row + index for index in range(height)]
            offsets = [each // run * run_pitch + each % run if in_runs else Int.of(i) for i, each in enumerate(rows)]
            for pair in loop(0, 2 * count, 2):
                left, right = Floats.at(pairs[pair]) + (0 if in_runs else row), Floats.at(pairs[pair + 1]) + column
                factors = [(right + index * size).load(mask) for index, mask in enumerate(masks)]
                for offset, totals in zip(offsets, sums, strict=True):
                    value = (left + offset).broadcast()
                    for each, factor in zip(totals, factors, strict=True):
                        each.set(fma(value, factor, each))
            for whole in [False] if size == 16 else either(columns.equals(vectors * size)):
                source, place = addend + row * addend_pitch, out + row * pitch
                for totals in sums:
                    for index, (each, mask) in enumerate(zip(totals, masks, strict=True)):
                        mask = None if whole else mask
                        (place + index * size).store(each + (source + index * size).load(mask), mask)
                    source, place = source + addend_pitch, place + pitch
            row += height


@Kernel
def _dense(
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
    tap_columns: Int,
    grad: Floats,
    grad_pitch: Int,
    out_height: Int,
    out_width: Int,
    pixels: Int,
    part_pixels: Int,
    exchanged: Int,
    run: Int,
    depth: Int,
    rows: Int,
    task_rows: Int,
    columns: Int,
    panel_width: Int,
    add: Int,
    add_last: Int,
    zeros: Floats,
    out: Floats,
) -> None:
    """A task is a part of the pixels and a share of the result's rows, of which each tap has `depth`."""
    shares, pairs = (rows + task_rows - 1) // task_rows, Words.local(2 * _RUN)
    part, first_row = task.number // shares, task.number % shares * task_rows
    last_row, begin = least(first_row + task_rows, rows), part * part_pixels
    end = least(begin + part_pixels, pixels)
    for first in loop(begin, end, _RUN):
        last, first_line = least(first + _RUN, end), first // out_width
        for tap in loop(first_row // depth, (last_row + depth - 1) // depth):
            y_shift, x_shift = tap // tap_columns * tall - top, tap % tap_columns * wide - left
            image, line = variable(x + first_line // out_height * image_stride), variable(first_line % out_height)
            count = variable(Int.of(0))
            for start in loop(first_line * out_width, last, out_width):
                y = line * down + y_shift
                with when(y.indexes(height)):
                    for pixel in loop(most(start, first), least(start + out_width, last)):
                        at = (pixel - start) * along + x_shift
                        pairs[2 * count + exchanged] = image + (y * row_stride + at * pixel_stride)
                        pairs[2 * count + 1 - exchanged] = grad + pixel * grad_pitch
                        count += where(at.indexes(width), Int.of(1), 0)
                line += 1
                with when(line.equals(out_height)):
                    line.set(0)
                    image += image_stride
            span = most(first_row - tap * depth, 0), least(last_row - tap * depth, depth)
            for column in loop(0, columns, panel_width):
                place = out + ((part * rows + tap * depth) * columns + column)
                where(column + panel_width < columns, add, add_last)(
                    *(pairs, count, *span, column, least(columns - column, panel_width), place, columns),
                    *(where(first > begin, place, zeros), where(first > begin, columns, 0), run, row_stride),
                )


def routines(columns: int, in_runs: bool = False) -> tuple[int, int, int]:
    """The width of a panel, and the addresses of `_add_products` for a whole one and for the last."""
    width = gemm.panel_width(columns)
    whole, last = target.vectors(width), target.vectors((columns - 1) % width + 1)
    return width, *(_add_products.address(vectors=each, in_runs=in_runs) for each in (whole, last))  # type: ignore[return-value]


def total(plan: Plan, parts: Array) -> int:
    """The address of the sum of a matrix's rows."""
    count, size = parts.shape
    rows = Array(parts.address, (1, size, count, 1), (0, 1, size, 0))
    return parts.address if count == 1 else pooling.average(plan, rows, divisor=1).address


def dense(plan: Plan, x: Array, grad: Array, window: Window, kernel: Sequence[int], exchanged: bool = False) -> int:
    """The address of [taps, depth, outputs], or for one tap and `exchanged` of [outputs, depth].

    `kernel` is the depth of a tap, and the numbers of taps down and along. The pixels of `grad` are evenly spaced.
    """
    (depth, tap_rows, tap_columns), (count, columns, out_height, out_width) = kernel, grad.shape
    # Several pixels are one tap only in an image that holds its padding. Then the whole window is one too.
    run, in_runs = depth, depth > x.shape[1] and tap_rows > 1 and window.dilations[0] == 1
    depth, tap_rows = (depth * tap_rows, 1) if in_runs else (depth, tap_rows)
    depth, columns = (columns, depth) if exchanged else (depth, columns)
    rows, pixels = tap_rows * tap_columns * depth, count * out_height * out_width
    size, (panel_width, add, add_last) = rows * columns, routines(columns, in_runs)
    wanted = 1 if plan.threads == 1 else min(4 * plan.threads, pixels * size // _LEAST_TASK + 1)
    parts = max(min(wanted, pixels // (2 * _RUN)) if size <= _CACHED else 1, -(-pixels // (_RUN * _MOST_RUNS)))
    part_pixels, shares = -(-pixels // parts), max(-(-size // _CACHED), -(-wanted // parts))
    task_rows = gemm.blocks(rows, -(-rows // shares), 24)
    out = plan.empty((-(-pixels // part_pixels), size))
    plan.launch(
        _dense,
        out.shape[0] * -(-rows // task_rows),
        x=x.address,
        image_stride=x.strides[0],
        row_stride=x.strides[2],
        pixel_stride=x.strides[3],
        height=x.shape[2],
        width=x.shape[3],
        down=window.strides[0],
        along=window.strides[1],
        tall=window.dilations[0],
        wide=window.dilations[1],
        top=window.paddings[0][0],
        left=window.paddings[1][0],
        tap_columns=tap_columns,
        grad=grad.address,
        grad_pitch=grad.pitch(images.PIXELS),
        out_height=out_height,
        out_width=out_width,
        pixels=pixels,
        part_pixels=part_pixels,
        exchanged=int(exchanged),
        run=run,
        depth=depth,
        rows=rows,
        task_rows=task_rows,
        columns=columns,
        panel_width=panel_width,
        add=add,
        add_last=add_last,
        zeros=images.zeros(0),
        out=out.address,
    )
    return total(plan, out)


@Kernel
def _depthwise(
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
    tap_rows: Int,
    grad: Floats,
    grad_pitch: Int,
    out_height: Int,
    out_width: Int,
    rows: Int,
    task_rows: Int,
    zeros: Floats,
    out: Floats,
    *,
    taps: int,
    along: int,
    wide: int,
) -> None:
    """A task is a part of the rows."""
    uses: dict[int, list[tuple[int, int]]] = {}  # For each column of the input, the pixels and taps that read it.
    for pixel in range(_PIXELS):
        for tap in range(taps):
            uses.setdefault(pixel * along + tap * wide, []).append((pixel, tap))
    begin, lines = task.number * task_rows, Words.at(task.scratch.address)
    count, ways = least(rows - begin, task_rows), 2 if taps <= 5 else 1  # Two sums for a tap hide the latency.
    for tap_row in loop(0, tap_rows):
        for row in loop(0, count):
            y = (begin + row) % out_height * down + tap_row * tall - top
            line = x + ((begin + row) // out_height * image_stride + y * row_stride)
            lines[row] = where(y.indexes(height), line.address, 0)
        for offset, mask in lanes(channels, brief=True):
            sums = [[variable(Vector.of(0.0)) for _ in range(ways)] for _ in range(taps)]
            for row in loop(0, count):
                source, grads = lines[row], grad + ((begin + row) * out_width * grad_pitch + offset)
                for start in loop(0, where(source > 0, out_width, 0), _PIXELS):
                    first, left_over = start * along - left, out_width - start
                    corner = Floats.at(source) + (first * pixel_stride + offset)
                    reach = least(width, first + (left_over - 1) * along + (taps - 1) * wide + 1)
                    for inner in either((first >= 0) & (first + max(uses) < width) & (left_over >= _PIXELS)):
                        places = [grads + (start + pixel) * grad_pitch for pixel in range(_PIXELS)]
                        factors = [
                            (each if inner else where(left_over > pixel, each, zeros)).load(mask)
                            for pixel, each in enumerate(places)
                        ]
                        for column in sorted(uses):
                            place = corner + column * pixel_stride
                            place = place if inner else where((first + column).indexes(most(reach, 0)), place, zeros)
                            value = place.load(mask)
                            for pixel, tap in uses[column]:
                                way = sums[tap][pixel % ways]
                                way.set(fma(value, factors[pixel], way))
            results = out + ((task.number * tap_rows + tap_row) * taps * channels + offset)
            for tap, totals in enumerate(sums):
                (results + tap * channels).store(sum(totals[1:], totals[0].now()), mask)


def depthwise(plan: Plan, x: Array, grad: Array, window: Window, kernel: Sequence[int]) -> int:
    """The address of [taps, channels]."""
    count, channels, out_height, out_width = grad.shape
    rows = count * out_height
    task_rows = gemm.blocks(rows, max(min(max(_DEPTHWISE_TASK // channels, 64), 1024) // out_width, 1), 1)
    out = plan.empty((-(-rows // task_rows), kernel[0] * kernel[1] * channels))
    plan.launch(
        _depthwise,
        out.shape[0],
        {"taps": kernel[1], "along": window.strides[1], "wide": window.dilations[1]},
        scratch=2 * task_rows,
        x=x.address,
        image_stride=x.strides[0],
        row_stride=x.strides[2],
        pixel_stride=x.strides[3],
        height=x.shape[2],
        width=x.shape[3],
        channels=channels,
        down=window.strides[0],
        tall=window.dilations[0],
        top=window.paddings[0][0],
        left=window.paddings[1][0],
        tap_rows=kernel[0],
        grad=grad.address,
        grad_pitch=grad.pitch(images.PIXELS),
        out_height=out_height,
        out_width=out_width,
        rows=rows,
        task_rows=task_rows,
        zeros=images.zeros(0),
        out=out.address,
    )
    return total(plan, out)
