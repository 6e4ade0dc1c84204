"""Softmax and layer normalization, over the last axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from paddlewheel.native import elementwise, functions, target
from paddlewheel.native.language import Floats, Int, Mask, Vector, fma, lanes, least, loop, variable, where
from paddlewheel.native.planning import Array, Kernel, Plan, Task, Unsuited

_LEAST_LOG = -64.0  # No share of a softmax is smaller, as in Paddle on a CPU.
_RUN = 1024  # Terms in one sum. Longer ones are sums of sums, so that they do not drift.
_SHORT = 4  # Vectors in a row.
_TASK = 1 << 13  # Elements.
Read = Callable[[Int, Mask | None], Vector]


def total(width: Int, term: Read) -> Vector:
    """The sum of a row's terms, in each lane."""
    whole = variable(Vector.of(0.0))
    for start in loop(0, width, _RUN):
        part = variable(Vector.of(0.0))
        for offset, mask in lanes(least(width - start, _RUN)):
            value = term(start + offset, mask)
            part += value if mask is None else where(mask, value, 0.0)
        whole += part
    return functions.across(whole.now())


def softmax_of(read: Read, out: Floats, width: Int, floor: float = _LEAST_LOG) -> tuple[Vector, Vector]:
    """Returns the largest input, and the sum of the exponentials that are measured from it."""
    largest = variable(Vector.of(-math.inf))
    for offset, mask in lanes(width):
        value = read(offset, mask)
        largest.set(functions.at_least(largest, value if mask is None else where(mask, value, -math.inf)))
    peak = functions.across(largest.now(), functions.at_least)

    def grown(offset: Int, mask: Mask | None) -> Vector:
        value = functions.exp(functions.at_least(read(offset, mask) - peak, floor))
        (out + offset).store(value, mask)
        return value

    whole = total(width, grown)
    share = 1 / whole
    for offset, mask in lanes(width):
        (out + offset).store(functions.at_least((out + offset).load(mask) * share, math.exp(floor)), mask)
    return peak, whole


@Kernel
def _softmax(task: Task, x: Floats, pitch: Int, out: Floats, width: Int, rows: Int, task_rows: Int) -> None:
    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, rows)):
        source = x + row * pitch
        softmax_of(lambda offset, mask: (source + offset).load(mask), out + row * width, width)


def _short_softmax(x: Floats, out: Floats, width: Int, floor: float, vectors: int) -> tuple[Vector, Vector]:
    """`softmax_of` in registers. Without loops, the processor works on several rows at once."""
    offsets = [index * target.CURRENT.lanes for index in range(vectors)]
    masks = [*[None] * (vectors - 1), last := Mask.first(width - offsets[-1])]
    values = [(x + offset).load(mask) for offset, mask in zip(offsets, masks, strict=True)]
    largest = functools.reduce(functions.at_least, values[:-1], where(last, values[-1], -math.inf))
    peak = functions.across(largest, functions.at_least)
    grown = [functions.exp(functions.at_least(each - peak, floor)) for each in values]
    whole = functions.across(sum(grown[:-1], where(last, grown[-1], 0.0)))
    share = 1 / whole
    for offset, mask, value in zip(offsets, masks, grown, strict=True):
        (out + offset).store(functions.at_least(value * share, math.exp(floor)), mask)
    return peak, whole


@Kernel
def _shares(
    task: Task, x: Floats, out: Floats, peaks: Floats, sums: Floats, width: Int, rows: Int, step: Int, *, form: Any
) -> None:
    floor, vectors = form
    for row in loop(task.number * step, least((task.number + 1) * step, rows)):
        source, place = x + row * width, out + row * width
        if vectors <= _SHORT:
            peak, whole = _short_softmax(source, place, width, floor, vectors)
        else:
            peak, whole = softmax_of(lambda offset, mask: (source + offset).load(mask), place, width, floor)
        (peaks + row).store_one(peak)
        (sums + row).store_one(whole)


@Kernel
def _layer_norm(
    task: Task,
    x: Floats,
    pitch: Int,
    out: Floats,
    width: Int,
    rows: Int,
    task_rows: Int,
    scale: Floats,
    bias: Floats,
    *,
    epsilon: float,
) -> None:
    def normalize(source: Floats, place: Floats) -> None:
        first = source.broadcast()  # Measured from here, a row far from zero keeps its digits.
        mean = total(width, lambda offset, mask: (source + offset).load(mask) - first) / Vector.of(width)

        def centred(offset: Int, mask: Mask | None) -> Vector:
            return (source + offset).load(mask) - first - mean

        squares = total(width, lambda offset, mask: (value := centred(offset, mask)) * value)
        factor = 1 / (squares / Vector.of(width) + epsilon).sqrt()
        for offset, mask in lanes(width):
            value = fma(centred(offset, mask) * factor, (scale + offset).load(mask), (bias + offset).load(mask))
            (place + offset).store(value, mask)

    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, rows)):
        normalize(x + row * pitch, out + row * width)


def _by_rows(plan: Plan, kernel: Kernel, x: Array, axis: int, constants: dict[str, float], **arguments: int) -> Array:
    """A row is all axes from `axis` on."""
    rank = len(x.shape)
    if not -rank <= axis < rank:
        raise Unsuited
    outer = range(axis % rank)
    if x.pitch(outer) is None or not x.is_packed(range(len(outer), rank)):
        x = elementwise.copied(plan, x)
    out, rows, width = plan.empty(x.shape), math.prod(x.shape[: len(outer)]), math.prod(x.shape[axis:])
    task_rows = max(_TASK // width, 1)
    sizes = {"pitch": x.pitch(outer) or 0, "width": width, "rows": rows, "task_rows": task_rows}
    plan.launch(kernel, -(-rows // task_rows), constants, x=x.address, out=out.address, **sizes, **arguments)
    return out


def softmax(plan: Plan, x: Array, axis: int) -> Array:
    """The axis is the innermost in the result's memory."""
    if not x.shape:
        raise Unsuited
    return _moved(_by_rows(plan, _softmax, _moved(x, axis, -1), -1, {}), -1, axis)


def _moved(x: Array, source: int, destination: int) -> Array:
    order = list(range(len(x.shape)))
    order.insert(destination % len(x.shape), order.pop(source))
    return Array(x.address, tuple(x.shape[axis] for axis in order), tuple(x.strides[axis] for axis in order))


def shares(plan: Plan, x: Array, axis: int, floored: bool) -> list[Array]:
    """The softmax along the axis that is innermost in memory, in the same layout, and what `softmax_of` returns."""
    order = [*(each for each in range(len(x.shape)) if each != axis), axis]
    if not x.is_packed(order):
        raise Unsuited
    width, column = x.shape[axis], (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    out, peaks, sums = plan.empty(x.shape, order), plan.empty(column), plan.empty(column)
    rows, step = math.prod(column), max(_TASK // width, 1)
    form = _LEAST_LOG if floored else -math.inf, min(target.vectors(width), _SHORT + 1)
    places = {"x": x.address, "out": out.address, "peaks": peaks.address, "sums": sums.address}
    plan.launch(_shares, -(-rows // step), {"form": form}, **places, width=width, rows=rows, step=step)
    return [out, peaks, sums]


def layer_norm(plan: Plan, x: Array, scale: Array, bias: Array, axis: int, epsilon: float) -> Array:
    """`scale` and `bias` are vectors without gaps."""
    if not (math.prod(x.shape[axis:]),) == scale.shape == bias.shape:
        raise Unsuited
    return _by_rows(plan, _layer_norm, x, axis, {"epsilon": epsilon}, scale=scale.address, bias=bias.address)
