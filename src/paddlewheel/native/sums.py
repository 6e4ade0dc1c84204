"""Sums along axes, as the gradient of a broadcast needs them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from paddlewheel.native import elementwise, rows
from paddlewheel.native.language import Floats, Int, lanes, least, loop
from paddlewheel.native.planning import Array, Kernel, Plan, Task, Unsuited

_RUN = 256  # Rows in one sum. More are summed in rounds, so that they do not drift.
_COLUMNS = 1024
_TASK = 1 << 13  # Elements.


@Kernel
def _down(task: Task, x: Floats, out: Floats, count: Int, width: Int) -> None:
    """From [planes, count, width] to [planes, runs, width]."""
    strips, runs = (width + _COLUMNS - 1) // _COLUMNS, (count + _RUN - 1) // _RUN
    start, run = task.number % strips * _COLUMNS, task.number // strips
    first, columns = run % runs * _RUN, least(width - start, _COLUMNS)
    source, place = x + ((run // runs * count + first) * width + start), out + (run * width + start)
    for offset, mask in lanes(columns):
        (place + offset).store((source + offset).load(mask), mask)
    for row in loop(1, least(count - first, _RUN)):
        for offset, mask in lanes(columns):
            (place + offset).store((place + offset).load(mask) + (source + (row * width + offset)).load(mask), mask)


@Kernel
def _along(task: Task, x: Floats, out: Floats, count: Int, width: Int, task_rows: Int) -> None:
    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, count)):
        source = x + row * width
        (out + row).store_one(rows.total(width, lambda offset, mask: (source + offset).load(mask)))


def _middle(plan: Plan, address: int, planes: int, count: int, width: int) -> int:
    """From [planes, count, width] to [planes, width]."""
    if width == 1 and count <= _TASK * _RUN:
        out, task_rows = plan.empty((planes,)).address, max(_TASK // count, 1)
        plan.launch(_along, -(-planes // task_rows), x=address, out=out, count=planes, width=count, task_rows=task_rows)
        return out
    while count > 1:
        runs = -(-count // _RUN)
        out = plan.empty((planes, runs, width)).address
        plan.launch(_down, planes * runs * -(-width // _COLUMNS), x=address, out=out, count=count, width=width)
        address, count = out, runs
    return address


def total_to(plan: Plan, x: Array, shape: Sequence[int]) -> Array:
    """Sum over the axes along which `shape` broadcasts to that of `x`."""
    added = len(x.shape) - len(shape)
    kept = (1,) * added + tuple(shape)
    if added < 0 or any(size not in (1, full) for size, full in zip(kept, x.shape, strict=True)):
        raise Unsuited
    order = sorted(range(len(kept)), key=x.strides.__getitem__, reverse=True)
    if not x.is_packed(order):
        x, order = elementwise.copied(plan, x), list(range(len(kept)))
    order = [axis for axis in order if x.shape[axis] != 1]
    address, planes, rest = x.address, 1, math.prod(x.shape)
    for is_summed, axes in itertools.groupby(order, lambda axis: kept[axis] == 1):
        count = math.prod(x.shape[axis] for axis in axes)
        rest //= count
        if is_summed:
            address = _middle(plan, address, planes, count, rest)
        else:
            planes *= count
    strides, step = [1] * len(kept), 1
    for axis in reversed(order):
        strides[axis], step = step, step * kept[axis]
    return Array(address, tuple(shape), tuple(strides[added:]))
