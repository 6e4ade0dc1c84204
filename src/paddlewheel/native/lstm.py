"""An LSTM's loop over time, forward and backward.

Rows are ordered by time: `sizes[step]` of them belong to each step, and those are the first so many sequences. A task
takes some neighbouring sequences through all steps, so threads never wait for each other.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from paddlewheel.native import elementwise, functions, gemm
from paddlewheel.native.language import Floats, Int, Vector, Words, fma, lanes, least, loop, variable, where
from paddlewheel.native.planning import Array, Kernel, Plan, Planned, Task, Unsuited

WIDEST = 512  # Each thread reads all weights in each step, so they must stay in a cache.
_TASK_ROWS = 48  # Sequences.
_LEAST_ROWS = 4


@Kernel
def _pack(
    task: Task, x: Floats, down: Int, along: Int, depth: Int, columns: Int, width: Int, out: Floats, lay_out: Int
) -> None:
    column, panel = task.number * width, out + task.number * ((depth + 15) & -16) * width
    lay_out(x + column * along, down, along, depth, least(columns - column, width), panel, width)


def _packed(plan: Plan, matrix: Array) -> list[int]:
    """The words that `_product` reads."""
    (depth, columns), panels = matrix.shape, gemm.panels(matrix.shape[1], padded=True)
    if 1 not in matrix.strides:
        matrix = elementwise.copied(plan, matrix)
    out, (down, along) = plan.empty((panels.count, -(-depth // 16) * 16, panels.width)), matrix.strides
    sizes = {"down": down, "along": along, "depth": depth, "columns": columns, "width": panels.width}
    plan.launch(_pack, panels.count, x=matrix.address, out=out.address, lay_out=gemm.lay_out.address(), **sizes)
    return [out.address, depth, columns, panels.width, panels.multiply, panels.multiply_last]


_MATRIX = 6  # Words.


def _product(
    task: Task, matrix: Words, table: Words, rows: Int, out: Floats, pitch: Int, addend: Floats | None
) -> None:
    weights, depth, columns, width = task.locate(matrix[0]), matrix[1], matrix[2], matrix[3]
    padded = (depth + 15) & -16
    for column in loop(0, columns, width):
        panel, is_last = weights + column * padded, column + width >= columns
        where(is_last, matrix[5], matrix[4])(
            *(table, 0, rows, 1, depth, 0, 1, panel, width, 0, where(is_last, weights, panel + width * padded)),
            *(out + column, pitch, least(columns - column, width)),
            *((addend + column, pitch) if addend is not None else (task.scratch, 0)),
        )


def _copy(source: Floats, place: Floats, count: Int) -> None:
    for offset, mask in lanes(count, brief=True):
        (place + offset).store((source + offset).load(mask), mask)


def _prefetch(of_gates: Sequence[Floats], of_states: Sequence[Floats], row: Int, offset: Int, width: Int) -> None:
    for each in of_states:
        (each + (row + offset)).prefetch()
    for each, gate in itertools.product(of_gates, range(4)):
        (each + (row * 4 + gate * width + offset)).prefetch()


def _own(task: Task, rest: Words, steps: Int) -> tuple[Int, Int]:
    """The task's first sequence, and the one after its last."""
    bounds = rest + (steps + _MATRIX + task.number)
    return bounds[0], bounds[1]


@Kernel
def _forward(
    task: Task,
    inputs: Floats,
    h0: Floats,
    c0: Floats,
    peepholes: Floats,
    gates: Floats,
    hidden: Floats,
    cells: Floats,
    old_hidden: Floats,
    old_cells: Floats,
    h: Floats,
    c: Floats,
    width: Int,
    steps: Int,
    rest: Words,
    *,
    order: Sequence[int],
    peeping: bool,
) -> None:
    """`rest` is the packed weight, the size of each step, and the bounds of the tasks."""
    table, (start, end) = Words.local(_TASK_ROWS), _own(task, rest, steps)
    first = variable(start)
    for index in loop(0, end - start):
        state = (start + index) * width
        table[index] = h + state
        _copy(h0 + state, h + state, width)
        _copy(c0 + state, c + state, width)
    for step in loop(0, steps):
        size = rest[step + _MATRIX]
        count = least(size, end) - start
        _product(task, rest, table, count, gates + first * 4 * width, 4 * width, inputs + first * 4 * width)
        for index in loop(0, count):
            row, state = (first + index) * width, (start + index) * width
            for offset, mask in lanes(width, brief=True):
                places = [gates + (row * 4 + each * width + offset) for each in order]
                (write, keep, content, read), cell = (
                    (each.load(mask) for each in places),
                    (c + (state + offset)).load(mask),
                )
                (old_cells + (row + offset)).store(cell, mask)
                (old_hidden + (row + offset)).store((h + (state + offset)).load(mask), mask)
                peeps = [(peepholes + (each * width + offset)).load(mask) for each in range(3 * peeping)]
                if peeping:
                    write, keep = fma(cell, peeps[0], write), fma(cell, peeps[1], keep)
                write, keep, content = functions.sigmoid(write), functions.sigmoid(keep), functions.tanh(content)
                cell = fma(keep, cell, write * content)
                read = functions.sigmoid(fma(cell, peeps[2], read) if peeping else read)
                result = read * functions.tanh(cell)
                places += [cells + (row + offset), c + (state + offset), hidden + (row + offset), h + (state + offset)]
                for place, value in zip(places, (write, keep, content, read, cell, cell, result, result), strict=True):
                    place.store(value, mask)
                _prefetch((inputs, gates), (cells, hidden, old_cells, old_hidden), row + size * width, offset, width)
        first += size


@Kernel
def _backward(
    task: Task,
    hidden_grads: Floats,
    last_h_grad: Floats,
    last_c_grad: Floats,
    gates: Floats,
    cells: Floats,
    old_cells: Floats,
    peepholes: Floats,
    gate_grads: Floats,
    h_grad: Floats,
    c_grad: Floats,
    sums: Floats,
    width: Int,
    steps: Int,
    rows: Int,
    rest: Words,
    *,
    order: Sequence[int],
    peeping: bool,
) -> None:
    """`sums` has a row for each task: the gradient of the bias, and then that of the peepholes."""
    table, (start, end), parts = Words.local(_TASK_ROWS), _own(task, rest, steps), 7 if peeping else 4
    first = variable(rows + start)
    own_sums = sums + task.number * parts * width
    for zeroed, count in ((own_sums, parts * width), (task.scratch, Int.of(64))):
        for offset, mask in lanes(count, brief=True):
            (zeroed + offset).store(0.0, mask)
    for index in loop(0, end - start):
        state = (start + index) * width
        _copy(last_h_grad + state, h_grad + state, width)
        _copy(last_c_grad + state, c_grad + state, width)
    for undone in loop(0, steps):
        size = rest[steps - undone + (_MATRIX - 1)]
        count = least(size, end) - start
        first.set(first - size)
        for offset, mask in lanes(width, brief=True):
            peeps = [(peepholes + (each * width + offset)).load(mask) for each in range(3 * peeping)]
            totals = [variable(Vector.of(0.0)) for _ in range(parts)]
            for index in loop(0, count):
                row, state = (first + index) * width, (start + index) * width + offset
                table[index] = gate_grads + row * 4
                write, keep, content, read = ((gates + (row * 4 + each * width + offset)).load(mask) for each in order)
                cell, old, given = ((each + (row + offset)).load(mask) for each in (cells, old_cells, hidden_grads))
                result, squashed = given + (h_grad + state).load(mask), functions.tanh(cell)
                of_read = result * squashed * read * (1 - read)
                of_cell = fma(result * read, fma(-squashed, squashed, 1.0), (c_grad + state).load(mask))
                if peeping:
                    of_cell = fma(of_read, peeps[2], of_cell)
                of_write, of_keep = of_cell * content * write * (1 - write), of_cell * old * keep * (1 - keep)
                found = [of_write, of_keep, of_cell * write * fma(-content, content, 1.0), of_read]
                carried = of_cell * keep
                if peeping:
                    carried = fma(of_write, peeps[0], fma(of_keep, peeps[1], carried))
                    found += [of_write * old, of_keep * old, of_read * cell]
                (c_grad + state).store(carried, mask)
                _prefetch((gates, gate_grads), (cells, old_cells, hidden_grads), row - size * width, offset, width)
                for each, value in zip(order, found, strict=False):
                    (gate_grads + (row * 4 + each * width + offset)).store(value, mask)
                for total, value in zip(totals, found, strict=True):
                    total += value
            for each, total in zip((*order, 4, 5, 6), totals, strict=False):
                place = own_sums + (each * width + offset)
                place.store(place.load(mask) + total, mask)
        _product(task, rest, table, count, h_grad + start * width, width, None)


def _dense(plan: Plan, x: Array, *shape: int) -> int:
    if x.shape != shape:
        raise Unsuited
    return (x if x.is_packed(range(len(shape))) else elementwise.copied(plan, x)).address


def _bounds(plan: Plan, batch: int, sizes: Sequence[int]) -> list[int]:
    """Each task's first sequence, and then their number. Tasks get about as many rows each."""
    rows = np.minimum.outer(np.arange(batch + 1), sizes).sum(1)  # Before each sequence.
    tasks = max(min(plan.threads, batch // _LEAST_ROWS), 1)
    cuts = [0, *np.searchsorted(rows, np.arange(1, tasks) * rows[-1] / tasks).tolist(), batch]
    return [*(each for pair in itertools.pairwise(cuts) for each in range(*pair, _TASK_ROWS)), batch]


@Planned
def forward(
    plan: Plan,
    inputs: Array,
    weight: Array,
    h0: Array,
    c0: Array,
    *peepholes: Array,
    sizes: Sequence[int],
    order: Sequence[int],
) -> list[Array]:
    """`inputs` are the gates' sums without the state's part, and `weight` is [width, 4 * width]. `order` says where
    the input gate, the forget gate, the candidate and the output gate are.

    Returns for each row the gates, both states, and both states before it; and then both last states.
    """
    (batch, width), rows = h0.shape, sum(sizes)
    if weight.shape != (width, 4 * width) or max(sizes) > batch:
        raise Unsuited
    bounds, made = _bounds(plan, batch, sizes), {"gates": plan.empty((rows, 4 * width))}
    made |= {name: plan.empty((rows, width)) for name in ("hidden", "cells", "old_hidden", "old_cells")}
    made |= {name: plan.empty((batch, width)) for name in "hc"}
    plan.launch(
        _forward,
        len(bounds) - 1,
        {"order": order, "peeping": bool(peepholes)},
        inputs=_dense(plan, inputs, rows, 4 * width),
        h0=_dense(plan, h0, batch, width),
        c0=_dense(plan, c0, batch, width),
        peepholes=_dense(plan, peepholes[0], 3, width) if peepholes else 0,
        **{name: each.address for name, each in made.items()},
        width=width,
        steps=len(sizes),
        rest=[*_packed(plan, weight), *sizes, *bounds],
    )
    return list(made.values())


@Planned
def backward(
    plan: Plan,
    hidden_grads: Array,
    h_grad: Array,
    c_grad: Array,
    weight: Array,
    gates: Array,
    cells: Array,
    old_cells: Array,
    *peepholes: Array,
    sizes: Sequence[int],
    order: Sequence[int],
) -> list[Array]:
    """From the gradients of all hidden states and of the last states, and what `forward` took and gave.

    Returns those of `inputs` and of the first states, and rows whose sum is that of a bias and the peepholes.
    """
    (batch, width), rows = h_grad.shape, sum(sizes)
    bounds = _bounds(plan, batch, sizes)
    tasks = len(bounds) - 1
    shapes = (rows, 4 * width), (batch, width), (batch, width), (tasks, (7 if peepholes else 4) * width)
    made = dict(zip(("gate_grads", "h_grad", "c_grad", "sums"), map(plan.empty, shapes), strict=True))
    plan.launch(
        _backward,
        tasks,
        {"order": order, "peeping": bool(peepholes)},
        scratch=64,
        hidden_grads=_dense(plan, hidden_grads, rows, width),
        last_h_grad=_dense(plan, h_grad, batch, width),
        last_c_grad=_dense(plan, c_grad, batch, width),
        gates=_dense(plan, gates, rows, 4 * width),
        cells=_dense(plan, cells, rows, width),
        old_cells=_dense(plan, old_cells, rows, width),
        peepholes=_dense(plan, peepholes[0], 3, width) if peepholes else 0,
        **{name: each.address for name, each in made.items()},
        width=width,
        steps=len(sizes),
        rows=rows,
        rest=[*_packed(plan, Array(weight.address, weight.shape[::-1], weight.strides[::-1])), *sizes, *bounds],
    )
    return list(made.values())
