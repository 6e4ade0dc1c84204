"""The gradients of softmax and layer normalization."""

from __future__ import annotations

import math

from paddlewheel.native import elementwise, rows, sums
from paddlewheel.native.language import Floats, Int, Mask, Vector, fma, lanes, least, loop
from paddlewheel.native.planning import Array, Kernel, Plan, Task, Unsuited

_TASK = 1 << 13  # Elements.


def softmax_of(shares: Floats, grad: Floats, out: Floats, width: Int, scale: float = 1.0) -> None:
    weighted = rows.total(width, lambda offset, mask: (shares + offset).load(mask) * (grad + offset).load(mask))
    for offset, mask in lanes(width):
        (out + offset).store((shares + offset).load(mask) * (((grad + offset).load(mask) - weighted) * scale), mask)


@Kernel
def _softmax(task: Task, shares: Floats, grad: Floats, out: Floats, width: Int, count: Int, task_rows: Int) -> None:
    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, count)):
        softmax_of(shares + row * width, grad + row * width, out + row * width, width)


@Kernel
def _layer_norm(
    task: Task,
    x: Floats,
    scale: Floats,
    grad: Floats,
    out: Floats,
    slopes: Floats,
    shifts: Floats,
    width: Int,
    count: Int,
    task_rows: Int,
    *,
    epsilon: float,
) -> None:
    """The statistics are computed again, from the cache. Each task has a row of `slopes` and `shifts`."""
    slopes, shifts, size = slopes + task.number * width, shifts + task.number * width, Vector.of(width)
    for offset, mask in lanes(width):
        (slopes + offset).store(0.0, mask)
        (shifts + offset).store(0.0, mask)

    def differentiate(source: Floats, seed: Floats, place: Floats) -> None:
        first = source.broadcast()
        mean = rows.total(width, lambda offset, mask: (source + offset).load(mask) - first) / size

        def centred(offset: Int, mask: Mask | None) -> Vector:
            return (source + offset).load(mask) - first - mean

        def scaled(offset: Int, mask: Mask | None) -> Vector:
            return (seed + offset).load(mask) * (scale + offset).load(mask)

        squares = rows.total(width, lambda offset, mask: (value := centred(offset, mask)) * value)
        factor, shift = 1 / (squares / size + epsilon).sqrt(), rows.total(width, scaled) / size
        slope = rows.total(width, lambda offset, mask: scaled(offset, mask) * centred(offset, mask)) * factor / size
        for offset, mask in lanes(width):
            normal, given = centred(offset, mask) * factor, (seed + offset).load(mask)
            (place + offset).store(fma(normal, -slope, scaled(offset, mask) - shift) * factor, mask)
            (slopes + offset).store(fma(given, normal, (slopes + offset).load(mask)), mask)
            (shifts + offset).store(given + (shifts + offset).load(mask), mask)

    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, count)):
        differentiate(x + row * width, grad + row * width, out + row * width)


def _packed(plan: Plan, x: Array, grad: Array) -> list[int]:
    if x.shape != grad.shape or not x.shape:
        raise Unsuited
    return [
        (each if each.is_packed(range(len(x.shape))) else elementwise.copied(plan, each)).address for each in (x, grad)
    ]


def softmax(plan: Plan, shares: Array, grad: Array) -> Array:
    """Along the last axis."""
    source, seed = _packed(plan, shares, grad)
    out, count, width = plan.empty(grad.shape), math.prod(grad.shape[:-1]), grad.shape[-1]
    task_rows = max(_TASK // width, 1)
    sizes = {"width": width, "count": count, "task_rows": task_rows}
    plan.launch(_softmax, -(-count // task_rows), shares=source, grad=seed, out=out.address, **sizes)
    return out


def layer_norm(plan: Plan, x: Array, scale: Array, grad: Array, axis: int, epsilon: float) -> list[Array]:
    """Those of `x`, the scale and the bias."""
    source, seed = _packed(plan, x, grad)
    count, width = math.prod(x.shape[:axis]), math.prod(x.shape[axis:])
    if scale.shape != (width,) or not scale.is_packed([0]):
        raise Unsuited
    task_rows = min(max(_TASK // width, 32), 256)
    tasks = -(-count // task_rows)
    out, slopes, shifts = plan.empty(x.shape), plan.empty((tasks, width)), plan.empty((tasks, width))
    places = {"out": out.address, "slopes": slopes.address, "shifts": shifts.address}
    sizes = {"width": width, "count": count, "task_rows": task_rows}
    plan.launch(_layer_norm, tasks, {"epsilon": epsilon}, x=source, scale=scale.address, grad=seed, **places, **sizes)
    return [out, sums.total_to(plan, slopes, (width,)), sums.total_to(plan, shifts, (width,))]
