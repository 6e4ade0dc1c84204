"""Batch normalization of channels-last images and its gradient, each in two passes, with a leaky ReLU if there is one.

The first pass sums blocks of pixels. A block's squares are measured from its own mean while it is in the cache, so data
far from zero keeps its digits.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from paddlewheel.native import elementwise, functions, images, target
from paddlewheel.native.elementwise import Formula, Term
from paddlewheel.native.images import PIXELS
from paddlewheel.native.language import Floats, Int, Vector, fma, lanes, least, loop, variable, where
from paddlewheel.native.planning import CHANNELS_LAST, Array, Kernel, Plan, Planned, Task, Unsuited

_BLOCK = 1 << 13  # Floats.
_RUN = 256  # Terms in one sum. Longer ones are sums of sums, so that they do not drift.
_TASK_CHANNELS = 128
_PLANS = 2048
Terms = Callable[[Int], list[Vector]]


class Layer(NamedTuple):
    """Unless it is `training`, the running statistics are used. `slope` is the activation's below zero."""

    training: bool
    momentum: float
    epsilon: float
    slope: float | None = None


def _sums(count: Int, number: int, terms: Terms) -> list[Vector]:
    """`number` sums over the rows of a block."""
    ways = [[variable(Vector.of(0.0)) for _ in range(number)] for _ in range(4)]

    def add(totals: list[Vector], row: Int) -> None:
        for total, term in zip(totals, terms(row), strict=True):
            total += term

    for row in loop(0, count & -4, 4):
        for index, totals in enumerate(ways):
            add(totals, row + index)
    for row in loop(count & -4, count):
        add(ways[0], row)
    return [(a + b) + (c + d) for a, b, c, d in zip(*ways, strict=True)]


def _long_sum(count: Int, term: Callable[[Int], Vector]) -> Vector:
    whole = variable(Vector.of(0.0))
    for start in loop(0, count, _RUN):
        part = variable(Vector.of(0.0))
        for index in loop(start, least(start + _RUN, count)):
            part += term(index)
        whole += part
    return whole.now()


@Kernel
def _block_moments(task: Task, x: Floats, pitch: Int, rows: Int, block: Int, channels: Int, out: Floats) -> None:
    start, count = x + task.number * block * pitch, least(rows - task.number * block, block)
    for offset, mask in lanes(channels, brief=True):
        column, coming = start + offset, start + block * (pitch + offset)
        first = column.load(mask)
        (total,) = _sums(count, 1, lambda row: [(column + row * pitch).load(mask) - first])
        mean = first + total / Vector.of(count)

        def squared(row: Int) -> list[Vector]:
            (coming + row * target.CURRENT.lanes).prefetch()
            centred = (column + row * pitch).load(mask) - mean
            return [centred * centred]

        for index, value in enumerate([mean, *_sums(count, 1, squared)]):
            (out + ((2 * task.number + index) * channels + offset)).store(value, mask)


@Kernel
def _statistics(
    task: Task,
    moments: Floats,
    rows: Int,
    block: Int,
    channels: Int,
    settings: Floats,
    scale: Floats,
    running_mean: Floats,
    running_variance: Floats,
    out: Floats,
    *,
    training: bool,
) -> None:
    """`out` gets the mean, the inverse of the deviation, and that times the scale."""
    kept, taken, epsilon = ((settings + index).broadcast() for index in range(3))
    begin, blocks = task.number * _TASK_CHANNELS, (rows + block - 1) // block
    for within, mask in lanes(least(channels - begin, _TASK_CHANNELS), brief=True):
        offset = begin + within
        mean, variance = running = [(each + offset).load(mask) for each in (running_mean, running_variance)]
        if training:

            def moment(index: Int | int, which: int = 0) -> Vector:
                return (moments + ((2 * index + which) * channels + offset)).load(mask)

            def count(index: Int) -> Vector:
                return Vector.of(least(rows - index * block, block))

            def squares(index: Int) -> Vector:
                apart = moment(index) - mean
                return fma(apart * apart, count(index), moment(index, 1))

            first = moment(0)
            mean = first + _long_sum(blocks, lambda index: (moment(index) - first) * count(index)) / Vector.of(rows)
            variance = _long_sum(blocks, squares) / Vector.of(rows)
            for place, old, new in zip((running_mean, running_variance), running, (mean, variance), strict=True):
                (place + offset).store(fma(old, kept, new * taken), mask)
        inverse = 1 / (variance + epsilon).sqrt()
        for index, value in enumerate((mean, inverse, inverse * (scale + offset).load(mask))):
            (out + (index * channels + offset)).store(value, mask)


def _normalized(
    x: Vector, mean: Vector, factor: Vector, bias: Vector, *residual: Vector, slope: float | None
) -> Vector:
    out = sum(residual, fma(x - mean, factor, bias))
    return out if slope is None else where(out < 0, out * slope, out) if slope else functions.at_least(out, 0.0)


def _gated(grad: Vector, out: Vector, *, slope: float | None) -> Vector:
    """The gradient before the activation, from its input or its result."""
    if slope is None:
        return grad
    return where(out > 0, grad, grad * slope) if slope else where(out <= 0, Vector.of(0.0), grad)


@Kernel
def _block_gradients(
    task: Task,
    grad: Floats,
    grad_pitch: Int,
    x: Floats,
    pitch: Int,
    rows: Int,
    block: Int,
    channels: Int,
    statistics: Floats,
    bias: Floats,
    out: Floats,
    *,
    slope: float | None,
) -> None:
    first, count = task.number * block, least(rows - task.number * block, block)
    grads, values = grad + first * grad_pitch, x + first * pitch
    for offset, mask in lanes(channels, brief=True):
        mean, factor, shift = ((each + offset).load(mask) for each in (statistics, statistics + 2 * channels, bias))
        coming = [grads + block * (grad_pitch + offset), values + block * (pitch + offset)]

        def terms(row: Int) -> list[Vector]:
            for each in coming:
                (each + row * target.CURRENT.lanes).prefetch()
            centred = (values + (row * pitch + offset)).load(mask) - mean
            value = _gated((grads + (row * grad_pitch + offset)).load(mask), fma(centred, factor, shift), slope=slope)
            return [value, value * centred]

        for index, total in enumerate(_sums(count, 2, terms)):
            (out + ((2 * task.number + index) * channels + offset)).store(total, mask)


@Kernel
def _parameter_gradients(
    task: Task,
    sums: Floats,
    rows: Int,
    blocks: Int,
    channels: Int,
    scale: Floats,
    statistics: Floats,
    scale_grad: Floats,
    bias_grad: Floats,
    line: Floats,
) -> None:
    """`line` gets the factor of the input's gradient, and the level and slope of the regression that it leaves out."""
    begin = task.number * _TASK_CHANNELS
    for within, mask in lanes(least(channels - begin, _TASK_CHANNELS), brief=True):
        offset = begin + within
        plain, weighted = (
            _long_sum(blocks, lambda index: (sums + ((2 * index + which) * channels + offset)).load(mask))
            for which in (0, 1)
        )
        inverse, count = (statistics + (channels + offset)).load(mask), Vector.of(rows)
        (scale_grad + offset).store(weighted * inverse, mask)
        (bias_grad + offset).store(plain, mask)
        rows_of_line = inverse * (scale + offset).load(mask), plain / count, weighted * inverse / count * inverse
        for index, value in enumerate(rows_of_line):
            (line + (index * channels + offset)).store(value, mask)


def _input_gradient(
    grad: Vector, x: Vector, mean: Vector, factor: Vector, bias: Vector, *line: Vector, slope: float | None
) -> Vector:
    grad = _gated(grad, fma(x - mean, factor, bias), slope=slope)
    return (fma(mean - x, line[1], grad - line[0]) if line else grad) * factor


@functools.cache
def _formula(function: Callable[..., Vector], operands: int, slope: float | None) -> Formula:
    return Formula((Term(function, tuple(range(operands)), (("slope", slope),)),))


def _mapped(plan: Plan, function: Callable[..., Vector], inputs: list[Array], slope: float | None) -> Array:
    out = plan.empty(inputs[0].shape, CHANNELS_LAST)
    elementwise.evaluate_into(plan, _formula(function, len(inputs), slope), inputs, [out])
    return images.handed_out(out)


def _per_channel(x: Array, *rows: int) -> list[Array]:
    return [Array(x.address + 4 * row * x.shape[-1], (x.shape[-1], 1, 1), (1, 0, 0)) for row in rows]


def _require_vectors(x: Array, *vectors: Array) -> None:
    if any((each.shape, each.strides) != (x.shape[1:2], (1,)) for each in vectors):
        raise Unsuited


def _blocked(x: Array) -> tuple[dict[str, int], int]:
    count, channels, height, width = x.shape
    rows, block = count * height * width, min(max(_BLOCK // channels & -4, 32), _RUN)
    return {"rows": rows, "block": block, "channels": channels}, -(-rows // block)


def _normalize(
    plan: Plan, x: Array, scale: Array, bias: Array, mean: Array, variance: Array, *residual: Array, layer: Layer
) -> list[Array]:
    """The result, and the statistics that `differentiate` takes. The running ones are updated."""
    if any(each.shape != x.shape for each in residual):
        raise Unsuited
    _require_vectors(x, scale, bias, mean, variance)
    x = images.in_rows(plan, x)
    (sizes, blocks), channels = _blocked(x), x.shape[1]
    moments, statistics = plan.empty((blocks, 2, channels)), plan.empty((3, channels))
    if layer.training:
        plan.launch(_block_moments, blocks, x=x.address, pitch=x.pitch(PIXELS), out=moments.address, **sizes)
    plan.kept.append(settings := np.array([layer.momentum, 1 - layer.momentum, layer.epsilon], np.float32))
    plan.launch(
        _statistics,
        -(-channels // _TASK_CHANNELS),
        {"training": layer.training},
        moments=moments.address,
        settings=settings.ctypes.data,
        scale=scale.address,
        running_mean=mean.address,
        running_variance=variance.address,
        out=statistics.address,
        **sizes,
    )
    inputs = [x, *_per_channel(statistics, 0, 2), *_per_channel(bias, 0), *residual]
    return [_mapped(plan, _normalized, inputs, layer.slope), statistics]


def _differentiate(
    plan: Plan, grad: Array, x: Array, scale: Array, statistics: Array, known: Array | None = None, *, layer: Layer
) -> list[Array]:
    """The gradients of the input, the scale, the bias and, if an activation followed one, the residual.

    An activation needs something `known`: the bias, or with a residual the result.
    """
    if grad.shape != x.shape or statistics[1:] != ((3, x.shape[1]), (x.shape[1], 1)):
        raise Unsuited
    _require_vectors(x, scale)
    grad, x, slope, others = images.in_rows(plan, grad), images.in_rows(plan, x), layer.slope, []
    if known is not None and known.shape == x.shape:
        grad, known, slope = _mapped(plan, _gated, [grad, known], slope), None, None
        others.append(grad)
    (sizes, blocks), channels, bias = _blocked(x), x.shape[1], statistics if known is None else known
    sums, line = plan.empty((blocks, 2, channels)), plan.empty((3, channels))
    scale_grad, bias_grad = plan.empty((channels,)), plan.empty((channels,))
    plan.launch(
        _block_gradients,
        blocks,
        {"slope": slope},
        grad=grad.address,
        grad_pitch=grad.pitch(PIXELS),
        x=x.address,
        pitch=x.pitch(PIXELS),
        statistics=statistics.address,
        bias=bias.address,
        out=sums.address,
        **sizes,
    )
    plan.launch(
        _parameter_gradients,
        -(-channels // _TASK_CHANNELS),
        sums=sums.address,
        blocks=blocks,
        scale=scale.address,
        statistics=statistics.address,
        scale_grad=scale_grad.address,
        bias_grad=bias_grad.address,
        line=line.address,
        **sizes,
    )
    vectors = [*_per_channel(statistics, 0), *_per_channel(line, 0), *_per_channel(bias, 0)]
    vectors += _per_channel(line, 1, 2) if layer.training else []
    return [_mapped(plan, _input_gradient, [grad, x, *vectors], slope), scale_grad, bias_grad, *others]


normalize, differentiate = Planned(_normalize, _PLANS), Planned(_differentiate, _PLANS)
