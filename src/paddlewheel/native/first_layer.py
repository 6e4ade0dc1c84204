"""A convolution with so few terms for each result, as on a grey or colour image, that a product's tables dominate."""

from __future__ import annotations

from collections.abc import Sequence

from paddlewheel.native import gemm, target
from paddlewheel.native.images import Window
from paddlewheel.native.language import Floats, Int, Mask, fma, least, loop, variable
from paddlewheel.native.planning import CHANNELS_LAST, Array, Kernel, Plan, Task

_MOST_TERMS, _MOST_VECTORS = 32, 2
_LEAST_TASK = 1 << 13  # Multiplications of vectors.


def _pixels(vectors: int) -> int:
    """How many neighbours fill the registers."""
    return 8 if vectors * 8 < 2 * target.CURRENT.lanes else 6


@Kernel
def _convolve(
    task: Task,
    x: Floats,
    image_stride: Int,
    down: Int,
    along: Int,
    tall: Int,
    tap_rows: Int,
    depth: Int,
    weights: Floats,
    bias: Floats,
    out: Floats,
    outputs: Int,
    out_height: Int,
    out_width: Int,
    rows: Int,
    task_rows: Int,
    *,
    vectors: int,
) -> None:
    """`down`, `along` and `tall` count floats."""
    size, pixels = target.CURRENT.lanes, _pixels(vectors)
    masks = [None] * (vectors - 1) + [Mask.first(outputs - (vectors - 1) * size)]
    shifts = [(bias + index * size).load(mask) for index, mask in enumerate(masks)]
    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, rows)):
        line = x + (row // out_height * image_stride + row % out_height * down)
        for start in loop(0, out_width, pixels):
            first, right = least(start, out_width - pixels), variable(weights)  # The last run overlaps the one before.
            sums = [[variable(each) for each in shifts] for _ in range(pixels)]
            for tap_row in loop(0, tap_rows):
                for term in loop(tap_row * tall, tap_row * tall + depth):
                    factors, left = [(right + i * size).load() for i in range(vectors)], line + (first * along + term)
                    for pixel, totals in enumerate(sums):
                        value = (left + pixel * along).broadcast()
                        for total, factor in zip(totals, factors, strict=True):
                            total.set(fma(value, factor, total))
                    right += vectors * size
            for pixel, totals in enumerate(sums):
                for index, (total, mask) in enumerate(zip(totals, masks, strict=True)):
                    (out + ((row * out_width + first + pixel) * outputs + index * size)).store(total, mask)


def suits(x: Array, kernel: Sequence[int], out: Array) -> bool:
    """`kernel` is the depth of a tap, and the numbers of taps down and along. A deep tap means an `images.padded`."""
    (depth, tap_rows, _), vectors = kernel, target.vectors(out.shape[1])
    fits = vectors <= _MOST_VECTORS and out.shape[3] >= _pixels(vectors) and out.is_packed(CHANNELS_LAST)
    return fits and depth > x.shape[1] and depth * tap_rows <= _MOST_TERMS


def convolve(plan: Plan, x: Array, window: Window, kernel: Sequence[int], weights: int, bias: int, out: Array) -> None:
    """`weights` is the address of a packed filter, which is a single panel."""
    (count, outputs, out_height, out_width), (depth, tap_rows, _) = out.shape, kernel
    vectors = target.vectors(gemm.panel_width(outputs))
    task_rows = max(_LEAST_TASK // (out_width * depth * tap_rows * vectors), 1)
    plan.launch(
        _convolve,
        -(-count * out_height // task_rows),
        {"vectors": vectors},
        x=x.address,
        image_stride=x.strides[0],
        down=window.strides[0] * x.strides[2],
        along=window.strides[1] * x.strides[3],
        tall=window.dilations[0] * x.strides[2],
        tap_rows=tap_rows,
        depth=depth,
        weights=weights,
        bias=bias,
        out=out.address,
        outputs=outputs,
        out_height=out_height,
        out_width=out_width,
        rows=count * out_height,
        task_rows=task_rows,
    )
