"""What cross entropy needs of each row of logits."""

from __future__ import annotations

import math

from paddlewheel.native import elementwise, functions, rows
from paddlewheel.native.language import Floats, Int, Mask, Vector, lanes, least, loop, variable, where
from paddlewheel.native.planning import Array, Kernel, Plan, Planned, Task

_TASK = 1 << 13  # Elements.


@Kernel
def _grow(
    task: Task, x: Floats, out: Floats, peaks: Floats, totals: Floats, width: Int, count: Int, task_rows: Int
) -> None:
    def grow(source: Floats, place: Floats, row: Int) -> None:
        largest = variable(Vector.of(-math.inf))
        for offset, mask in lanes(width):
            value = (source + offset).load(mask)
            largest.set(functions.at_least(largest, value if mask is None else where(mask, value, -math.inf)))
        peak = functions.across(largest.now(), functions.at_least)

        def grown(offset: Int, mask: Mask | None) -> Vector:
            (place + offset).store(value := functions.exp((source + offset).load(mask) - peak), mask)
            return value

        (peaks + row).store_one(peak)
        (totals + row).store_one(rows.total(width, grown))

    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, count)):
        grow(x + row * width, out + row * width, row)


def _exponentials(plan: Plan, x: Array) -> list[Array]:
    x = x if x.is_packed(range(len(x.shape))) else elementwise.copied(plan, x)
    out, peaks, totals = plan.empty(x.shape), plan.empty((*x.shape[:-1], 1)), plan.empty((*x.shape[:-1], 1))
    count, task_rows = math.prod(x.shape[:-1]), max(_TASK // x.shape[-1], 1)
    places = {"x": x.address, "out": out.address, "peaks": peaks.address, "totals": totals.address}
    plan.launch(_grow, -(-count // task_rows), width=x.shape[-1], count=count, task_rows=task_rows, **places)
    return [out, peaks, totals]


exponentials = Planned(_exponentials)  # `exp(x - peak)`, each row's peak, and each row's sum of the former.
