"""Products of many small matrices."""

from __future__ import annotations

from paddlewheel.native import elementwise, gemm, images
from paddlewheel.native.language import Floats, Int, Words, least, loop, variable, when, where
from paddlewheel.native.planning import Array, Kernel, Plan, Task, Unsuited

_BLOCK = 192  # Rows.
_PIECE = 256  # Terms in one pass.


@Kernel
def _multiply(
    task: Task,
    out: Floats,
    inner: Int,
    rows: Int,
    depth: Int,
    columns: Int,
    panel_width: Int,
    multiply: Int,
    multiply_last: Int,
    lay_out: Int,
    zeros: Floats,
    factors: Words,
) -> None:
    """`factors` has an address and four strides for each. A task is a block of one product's rows."""
    blocks, table = (rows + _BLOCK - 1) // _BLOCK, Words.local(_BLOCK)
    which, first = task.number // blocks, task.number % blocks * _BLOCK
    (left, left_down, left_along), (right, right_down, right_along) = (
        (
            task.locate(factors[at]) + (which // inner * factors[at + 1] + which % inner * factors[at + 2]),
            factors[at + 3],
            factors[at + 4],
        )
        for at in (0, 5)
    )
    count = least(rows - first, _BLOCK)
    for row in loop(0, count):
        table[row] = left + (first + row) * left_down
    for k in loop(0, depth, _PIECE):
        terms = least(depth - k, _PIECE)
        for column in loop(0, columns, panel_width):
            width, place = least(columns - column, panel_width), out + ((which * rows + first) * columns + column)
            factor, pitch = variable(right + (k * right_down + column * right_along)), variable(right_down)
            with when(right_along > 1):
                lay_out(factor, right_down, right_along, terms, width, task.scratch, panel_width)
                factor.set(task.scratch)
                pitch.set(panel_width)
            where(column + panel_width < columns, multiply, multiply_last)(
                *(table, 0, count, 1, terms, k * left_along, left_along, factor, pitch, 0, task.scratch),
                *(place, columns, width, where(k > 0, place, zeros), where(k > 0, columns, 0)),
            )


def _described(x: Array) -> list[int]:
    """An axis of size 1 has the stride 0 in a batch, and 1 in a matrix."""
    missing = 4 - len(x.shape)
    pairs = zip((1,) * missing + x.shape, (0,) * missing + x.strides, strict=True)
    return [x.address, *(axis // 2 if size == 1 else stride for axis, (size, stride) in enumerate(pairs))]


def multiply(plan: Plan, left: Array, right: Array) -> Array:
    """`left @ right`, with up to two leading axes, which broadcast."""
    if not all(2 <= len(each.shape) <= 4 for each in (left, right)) or left.shape[-1] != right.shape[-2]:
        raise Unsuited
    (rows, depth), columns = left.shape[-2:], right.shape[-1]
    batch = elementwise.broadcast([left.shape[:-2], right.shape[:-2]])
    if min(_described(right)[3:]) != 1:
        right = elementwise.copied(plan, right)
    out, panels = plan.empty((*batch, rows, columns)), gemm.panels(columns, padded=False)
    outer, inner = (1, 1, *batch)[-2:]
    plan.launch(
        _multiply,
        outer * inner * -(-rows // _BLOCK),
        scratch=(_PIECE + 16) * panels.width,
        out=out.address,
        inner=inner,
        rows=rows,
        depth=depth,
        columns=columns,
        panel_width=panels.width,
        multiply=panels.multiply,
        multiply_last=panels.multiply_last,
        lay_out=gemm.lay_out.address(),
        zeros=images.zeros(0),
        factors=[*_described(left), *_described(right)],
    )
    return out
