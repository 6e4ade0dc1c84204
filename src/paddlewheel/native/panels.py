"""Products with a matrix that a loop uses in every step, and that is therefore laid out in panels once."""

from __future__ import annotations

from paddlewheel.native import elementwise, gemm, images, target
from paddlewheel.native.language import Floats, Int, Words, least, loop, where
from paddlewheel.native.planning import Array, Kernel, Plan, Planned, Task, Unsuited

_VECTORS = 3  # The tiles of this width divide the usual sizes of a batch.
_BLOCK = 96  # Rows.
_PIECE = 512  # Terms in one sum.


@Kernel
def _pack(
    task: Task, x: Floats, down: Int, along: Int, depth: Int, columns: Int, out: Floats, size: Int, by: Int
) -> None:
    width = _VECTORS * target.CURRENT.lanes
    first = task.number * width
    by(x + first * along, down, along, depth, least(columns - first, width), out + task.number * size, width)


@Kernel
def _multiply(
    task: Task,
    x: Floats,
    pitch: Int,
    panels: Floats,
    size: Int,
    bias: Floats,
    bias_step: Int,
    out: Floats,
    rows: Int,
    depth: Int,
    columns: Int,
    multiply: Int,
    multiply_last: Int,
) -> None:
    """A task is a panel, so that each thread meets the same ones in every step."""
    width, table = _VECTORS * target.CURRENT.lanes, Words.local(_BLOCK)
    column, panel = task.number * width, panels + task.number * size
    for first in loop(0, rows, _BLOCK):
        count, place = least(rows - first, _BLOCK), out + (first * columns + column)
        for row in loop(0, count):
            table[row] = x + (first + row) * pitch
        for k in loop(0, depth, _PIECE):
            factor, terms = panel + k * width, least(depth - k, _PIECE)
            where(column + width < columns, multiply, multiply_last)(
                *(table, 0, count, 1, terms, k, 1, factor, width, 0, factor + terms * width, place, columns),
                *(least(columns - column, width), where(k > 0, place, bias + column * bias_step)),
                where(k > 0, columns, 0),
            )


def _shape(depth: int, columns: int) -> tuple[int, int, int]:
    width = _VECTORS * target.CURRENT.lanes
    return -(-columns // width), target.vectors(depth) * target.CURRENT.lanes, width


def _packed(plan: Plan, x: Array) -> list[Array]:
    x = x if min(x.strides) == 1 and min(x.shape) > 1 else elementwise.copied(plan, x)
    (depth, columns), (down, along), out = x.shape, x.strides, plan.empty(_shape(*x.shape))
    sizes = {"down": down, "along": along, "depth": depth, "columns": columns, "size": out.strides[0]}
    plan.launch(_pack, out.shape[0], x=x.address, out=out.address, by=gemm.lay_out.address(), **sizes)
    return [out]


pack = Planned(_packed)


def multiply(plan: Plan, x: Array, panels: Array, columns: int, bias: Array | None) -> Array:
    """`x @ weight + bias`, given what `pack` made of a weight with these `columns`."""
    rows, depth = x.shape
    if panels.shape != _shape(depth, columns) or (bias and (bias.shape != (columns,) or not bias.is_packed([0]))):
        raise Unsuited
    x, (count, _, width) = x if x.is_packed([1]) else elementwise.copied(plan, x), panels.shape
    out = plan.empty((rows, columns))
    plan.launch(
        _multiply,
        count,
        x=x.address,
        pitch=x.strides[0],
        panels=panels.address,
        size=panels.strides[0],
        bias=bias.address if bias else images.zeros(0),
        bias_step=int(bias is not None),
        out=out.address,
        rows=rows,
        depth=depth,
        columns=columns,
        multiply=gemm.panels(width, padded=True).multiply,
        multiply_last=gemm.panels(columns - (count - 1) * width, padded=True).multiply_last,
    )
    return out
