"""Any chain of elementwise ops in one pass over memory: on its own, or on each block of a layer's result."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from paddlewheel.native import jit
from paddlewheel.native.language import Int, Vector, Words, lanes, least, loop, variable, when, where
from paddlewheel.native.planning import Array, Kernel, Plan, Task, Unsuited, locate

MOST_OPERANDS = 32  # Of one formula, its results included.
_TASK = 1 << 13  # Elements.
_FEW_ROWS = 8
_SAME, _DENSE, _STRIDED = range(3)  # How an operand lies along a row.


class Term(NamedTuple):
    """`operands` number the formula's inputs and then the terms before this one."""

    function: Callable[..., Vector]
    operands: tuple[int, ...]
    attrs: tuple[tuple[str, Any], ...] = ()


class Formula(NamedTuple):
    terms: tuple[Term, ...]
    results: tuple[int, ...] = (-1,)

    def __call__(self, *inputs: Vector) -> list[Vector]:
        values = list(inputs)
        for function, operands, attrs in self.terms:
            values.append(function(*(values[each] for each in operands), **dict(attrs)))
        return [values[each] for each in self.results]


COPY = Formula(())


@jit.Routine
def _block(
    operands: Words, bases: Words, row: Int, column: Int, rows: Int, columns: Int, *, formula: Formula, modes: Any
) -> None:
    """`operands` has an address, a row stride and a column stride for each input, and then for each result."""
    count = len(modes) + len(formula.results)
    downs, alongs = ([operands[3 * index + field] for index in range(count)] for field in (1, 2))
    starts = [
        variable(locate(bases, operands[3 * index]) + (row * downs[index] + column * alongs[index]))
        for index in range(count)
    ]
    # Rows without gaps are one long row, which wastes no lanes.
    gapless = (down.equals(columns * along) for down, along in zip(downs, alongs, strict=True))
    flat = functools.reduce(operator.and_, gapless)
    rows, columns = where(flat, Int.of(1), rows), where(flat, rows * columns, columns)
    for _ in loop(0, rows):
        same = {index: starts[index].broadcast() for index, mode in enumerate(modes) if mode == _SAME}
        for offset, mask in lanes(columns):
            inputs = [
                same[index]
                if mode == _SAME
                else (starts[index] + offset).load(mask)
                if mode == _DENSE
                else (starts[index] + offset * alongs[index]).gather(alongs[index], mask)
                for index, mode in enumerate(modes)
            ]
            for start, result in zip(starts[len(modes) :], formula(*inputs), strict=True):
                (start + offset).store(result, mask)
        for start, down in zip(starts, downs, strict=True):
            start.set(start + down)


def _block_words(formula: Formula, operands: Sequence[tuple[int, int, int]]) -> list[int]:
    modes = tuple([min(along, _STRIDED) for _, _, along in operands[: -len(formula.results)]])
    return [_block.address(formula=formula, modes=modes), *[word for each in operands for word in each]]


@Kernel
def _planes(
    task: Task,
    count: Int,
    depth: Int,
    planes: Int,
    task_planes: Int,
    rows: Int,
    task_rows: Int,
    columns: Int,
    task_columns: Int,
    rest: Words,
) -> None:
    """`rest` has a block's words, and then for each of `depth` outer axes its size and the strides of all operands."""
    row_tasks, column_tasks = (rows + task_rows - 1) // task_rows, (columns + task_columns - 1) // task_columns
    column, row = task.number % column_tasks * task_columns, task.number // column_tasks % row_tasks * task_rows
    first, operands = task.number // (column_tasks * row_tasks) * task_planes, Words.local(3 * MOST_OPERANDS)
    for plane in loop(first, least(first + task_planes, planes)):
        for word in loop(0, 3 * count):
            operands[word] = rest[word + 1]
        remaining = variable(plane)
        for axis in loop(0, depth):
            described = rest + (1 + 3 * count + axis * (count + 1))
            position = remaining % described[0]
            remaining.set(remaining // described[0])
            for index in loop(0, count):
                operands[3 * index] = operands[3 * index] + position * described[index + 1] * 4
        rest[0](operands, task.bases, row, column, least(rows - row, task_rows), least(columns - column, task_columns))


def _strides_in(shape: tuple[int, ...], x: Array) -> tuple[int, ...] | None:
    """Those of `x` broadcast to `shape`, or None if it does not fit."""
    if x.shape == shape:
        return x.strides
    missing = len(shape) - len(x.shape)
    if missing < 0:
        return None
    strides = [0] * len(shape)
    for axis, size in enumerate(x.shape, missing):
        if size != 1:
            if size != shape[axis]:
                return None
            strides[axis] = x.strides[axis - missing]
    return tuple(strides)


def _memory_order(x: Array) -> list[int]:
    return sorted(range(len(x.shape)), key=x.strides.__getitem__, reverse=True)


def evaluate_into(plan: Plan, formula: Formula, inputs: Sequence[Array], outs: Sequence[Array]) -> None:
    """The results have one shape, to which the inputs broadcast, and one layout, with an axis of stride 1."""
    shape, operands = outs[0].shape, (*inputs, *outs)
    strides: list[Any] = [_strides_in(shape, each) for each in operands]
    if None in strides:
        raise Unsuited
    by_axis = list(zip(*strides, strict=True))
    axes: list[tuple[int, Sequence[int]]] = []  # Sizes and strides, innermost first, with neighbours joined.
    for axis in reversed(_memory_order(outs[0])):
        if shape[axis] != 1:
            if axes and by_axis[axis] == tuple([stride * axes[-1][0] for stride in axes[-1][1]]):
                axes[-1] = axes[-1][0] * shape[axis], axes[-1][1]
            else:
                axes.append((shape[axis], by_axis[axis]))
    if not axes or axes[0][1][-1] != 1:
        axes.insert(0, (1, [0] * len(inputs) + [1] * len(outs)))
    if len(axes) > 2 and axes[1][0] < min(_FEW_ROWS, axes[2][0]):
        axes[1], axes[2] = axes[2], axes[1]
    (columns, alongs), (rows, downs), *outer = axes if len(axes) > 1 else (axes[0], (1, [0] * len(operands)))
    planes = math.prod(size for size, _ in outer)
    task_columns = min(columns, _TASK)
    task_rows = min(rows, _TASK // task_columns)
    task_planes = _TASK // (task_rows * task_columns)
    words = _block_words(formula, list(zip([each.address for each in operands], downs, alongs, strict=True)))
    plan.launch(
        _planes,
        -(-planes // task_planes) * -(-rows // task_rows) * -(-columns // task_columns),
        count=len(operands),
        depth=len(outer),
        planes=planes,
        task_planes=task_planes,
        rows=rows,
        task_rows=task_rows,
        columns=columns,
        task_columns=task_columns,
        rest=[*words, *[word for size, steps in outer for word in (size, *steps)]],
    )


def broadcast(shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    found = max(shapes, key=len)
    for shape in shapes:
        if shape != (tail := found[len(found) - len(shape) :]):
            if any(size != other and min(size, other) != 1 for size, other in zip(shape, tail, strict=True)):
                raise Unsuited
            found = (*found[: len(found) - len(shape)], *map(max, shape, tail))
    return found


def evaluate(plan: Plan, formula: Formula, inputs: Sequence[Array]) -> list[Array]:
    """The results have the shape to which the inputs broadcast, and the layout of the first input that fills it."""
    shape = broadcast([each.shape for each in inputs])
    order = next((_memory_order(each) for each in inputs if each.shape == shape and 0 not in each.strides), None)
    outs = [plan.empty(shape, order) for _ in formula.results]
    evaluate_into(plan, formula, inputs, outs)
    return outs


def copied(plan: Plan, x: Array, order: Sequence[int] | None = None) -> Array:
    out = plan.empty(x.shape, order)
    evaluate_into(plan, COPY, [x], [out])
    return out


class Epilogue:
    """A formula of a layer's result and `others`. A layer that can run it on each block while that is in the cache asks
    for `words`, and its kernel calls `finish_block`. The planner calls `finish` in any case."""

    def __init__(self, formula: Formula | None = None, others: Sequence[Array] = ()) -> None:
        self._formula, self._others = formula, others

    def words(self, out: Array, row_axes: Sequence[int], column_axis: int) -> list[int]:
        if self._formula is None:
            return [0]
        operands = [(out.address, out.pitch(row_axes) or 0, 1)]
        for other in self._others:
            strides = _strides_in(out.shape, other)
            down = None if strides is None else Array(0, out.shape, strides).pitch(row_axes) if any(strides) else 0
            if strides is None or down is None:
                return [0]
            operands.append((other.address, down, strides[column_axis]))
        formula, self._formula = self._formula, None
        return _block_words(formula, [*operands, operands[0]])

    def finish(self, plan: Plan, out: Array) -> Array:
        return out if self._formula is None else evaluate(plan, self._formula, [out, *self._others])[0]


def finish_block(task: Task, epilogue: Words, row: Int, column: Int | int, rows: Int, columns: Int) -> None:
    with when(epilogue[0] > 0):
        epilogue[0](epilogue + 1, task.bases, row, column, rows, columns)
