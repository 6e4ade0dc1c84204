"""Transposing matrices whose rows lie at listed offsets, so that one pass also reorders, drops or pads them."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from paddlewheel.native import functions, images, target
from paddlewheel.native.language import Floats, Int, Mask, Words, either, least, loop, when, where
from paddlewheel.native.planning import Kernel, Plan, Task

ABSENT = -1  # The offset of a row that reads as zeros, or of a column that is not written.
_SIDE = 128  # Of the square that one task moves.


class Offsets(NamedTuple):
    """`table` has `length` offsets in each of its rows, and then `ABSENT` to the end of any vector."""

    table: np.ndarray
    length: int

    @staticmethod
    def of(offsets: np.ndarray) -> Offsets:
        rows, length = np.atleast_2d(offsets).shape
        table = np.full((rows, length + -length % target.AVX512.lanes), ABSENT, np.int64)
        table[:, :length] = offsets
        return Offsets(table, length)


@functools.lru_cache(maxsize=1024)
def evenly(count: int, pitch: int, multiple: int = 1) -> Offsets:
    """Absent ones follow, up to a `multiple` that divides a vector."""
    return Offsets.of(np.arange(count) * pitch)._replace(length=count + -count % multiple)


@Kernel
def _transpose(
    task: Task,
    x: Floats,
    x_step: Int,
    row_table: Int,
    rows: Int,
    zeros: Floats,
    out: Floats,
    out_step: Int,
    column_table: Int,
    table_pitch: Int,
    columns: Int,
    width: Int,
    count: Int,
    task_count: Int,
) -> None:
    size, down, across = target.CURRENT.lanes, (rows + _SIDE - 1) // _SIDE, (columns + _SIDE - 1) // _SIDE
    left, top = task.number % across * _SIDE, task.number // across % down * _SIDE
    first, ahead = task.number // (across * down) * task_count, where(count > 1, 2 * out_step, 16)
    for matrix in loop(first, least(first + task_count, count)):
        for row in loop(top, least(top + _SIDE, rows), size):
            starts, kept = Words.at(row_table) + row, Mask.first(rows - row)
            places, result = (
                Words.at(column_table) + row // width * table_pitch,
                out + (matrix * out_step + row % width),
            )
            following = starts + where((row + size < rows) & count.equals(1), Int.of(size), 0)
            for column in loop(left, least(left + _SIDE, columns), size):
                source, mask, square = x + (matrix * x_step + column), Mask.first(columns - column), []
                for index in range(size):
                    start = starts[index]
                    square.append(where(start < 0, zeros, source + start).load(mask))
                    (source + (following[index] + x_step)).prefetch()
                square = functions.transposed(square)
                for whole in [False] if size == 16 else either(row + size <= rows):  # AVX2's masked store is slow.
                    for index, value in enumerate(square):
                        place = places[column + index]
                        with when(place >= 0):
                            (result + place).store(value, None if whole else kept)
                            (result + (place + ahead)).prefetch()


def transpose(
    plan: Plan,
    x: int,
    rows: Offsets,
    out: int,
    columns: Offsets,
    width: int | None = None,
    count: int = 1,
    steps: tuple[int, int] = (0, 0),
) -> None:
    """`out[columns[i // width, j] + i % width] = x[rows[i] + j]`, for `count` matrices that lie `steps` apart.

    `width` is a whole number of vectors.
    """
    task_count = max(_SIDE**2 // (min(rows.length, _SIDE) * min(columns.table.shape[1], _SIDE)), 1)
    plan.kept += rows, columns
    plan.launch(
        _transpose,
        -(-rows.length // _SIDE) * -(-columns.length // _SIDE) * -(-count // task_count),
        x=x,
        x_step=steps[0],
        row_table=rows.table.ctypes.data,
        rows=rows.length,
        zeros=images.zeros(0),
        out=out,
        out_step=steps[1],
        column_table=columns.table.ctypes.data,
        table_pitch=columns.table.shape[1],
        columns=columns.length,
        width=width or rows.length,
        count=count,
        task_count=task_count,
    )
