"""The product of two matrices that change from call to call, either of which may be transposed."""

from __future__ import annotations

from paddlewheel.native import elementwise, gemm, images, target
from paddlewheel.native.language import Floats, Int, Words, least, loop, variable, when, where
from paddlewheel.native.planning import Array, Kernel, Plan, Planned, Task, Unsuited

_PIECE = 256  # Terms in one pass, so that a block of rows and a panel stay in the second-level cache.
_BLOCK = 240  # Rows.
_FEW_ROWS = 48  # For these, laying a panel out costs more than it saves.
_LEAST_TASK = 1 << 17  # Multiplications of vectors. Less gains nothing from a thread whose cache lacks the factors.


@Kernel
def _multiply(
    task: Task,
    left: Floats,
    left_down: Int,
    left_along: Int,
    right: Floats,
    right_down: Int,
    right_along: Int,
    bias: Floats,
    bias_step: Int,
    out: Floats,
    rows: Int,
    depth: Int,
    columns: Int,
    block: Int,
    piece: Int,
    share: Int,
    panel_width: Int,
    multiply: Int,
    multiply_last: Int,
    lay_out: Int,
) -> None:
    """A task is a block of rows and a `share` of the columns."""
    shares, table = (columns + share - 1) // share, Words.local(2 * _BLOCK)
    first, start = task.number // shares * block, task.number % shares * share
    count, pitch = least(rows - first, block), _PIECE + 16
    panel, turned = task.scratch, task.scratch + pitch * panel_width
    for k in loop(0, depth, piece):
        terms, corner = least(depth - k, piece), left + (first * left_down + k * left_along)
        in_rows = left_along.equals(1)
        with when(left_along > 1):
            lay_out(corner, left_down, left_along, count, terms, turned, pitch)
        for row in loop(0, count):
            table[row] = where(in_rows, corner + row * left_down, turned + row * pitch)
        for column in loop(start, least(start + share, columns), panel_width):
            width, place = least(columns - column, panel_width), out + (first * columns + column)
            factor, factor_pitch = variable(right + (k * right_down + column * right_along)), variable(right_down)
            with when((right_along > 1) | (count > _FEW_ROWS)):
                lay_out(factor, right_down, right_along, terms, width, panel, panel_width)
                factor.set(panel)
                factor_pitch.set(panel_width)
            where(column + panel_width < columns, multiply, multiply_last)(
                *(table, 0, count, 1, terms, 0, 1, factor, factor_pitch, 0, panel, place, columns, width),
                *(where(k > 0, place, bias + column * bias_step), where(k > 0, columns, 0)),
            )


def _lying_along_an_axis(plan: Plan, x: Array) -> Array:
    """The same matrix, with one stride of 1 and none of 0."""
    down, along = (1 if size == 1 else stride for size, stride in zip(x.shape, x.strides, strict=True))
    return Array(x.address, x.shape, (down, along)) if min(down, along) == 1 else elementwise.copied(plan, x)


def multiply(plan: Plan, left: Array, right: Array, bias: Array | None = None) -> Array:
    """`left @ right + bias`."""
    (rows, depth), columns = left.shape, right.shape[1]
    if depth != right.shape[0] or (bias and (bias.shape != (columns,) or not bias.is_packed([0]))):
        raise Unsuited
    left, right = _lying_along_an_axis(plan, left), _lying_along_an_axis(plan, right)
    out, panels = plan.empty((rows, columns)), gemm.panels(columns, padded=False)
    # With few rows or terms, each weight that moves to another core is used only that often.
    least_task = _LEAST_TASK * (4 if min(rows, depth) <= _FEW_ROWS else 1)
    wanted = min(2 * plan.threads, rows * depth * target.vectors(columns) // least_task + 1)
    wanted = wanted // plan.threads * plan.threads or wanted
    # Each block lays out the right factor again, and each share reads the left one again.
    blocks = max(-(-rows // _BLOCK), min(wanted if rows >= columns else -(-wanted // panels.count), rows // 12))
    if blocks > plan.threads:
        blocks = -(-blocks // plan.threads) * plan.threads
    block = gemm.blocks(rows, -(-rows // blocks), panels.tile_rows)
    blocks = -(-rows // block)
    shares = max(-(-wanted // blocks), plan.threads if wanted >= plan.threads and blocks % plan.threads else 1)
    share = -(-panels.count // shares) * panels.width
    plan.launch(
        _multiply,
        blocks * -(-columns // share),
        scratch=(_PIECE + 16) * (panels.width + block + 16),
        left=left.address,
        left_down=left.strides[0],
        left_along=left.strides[1],
        right=right.address,
        right_down=right.strides[0],
        right_along=right.strides[1],
        bias=bias.address if bias else images.zeros(0),
        bias_step=int(bias is not None),
        out=out.address,
        rows=rows,
        depth=depth,
        columns=columns,
        block=block,
        piece=gemm.blocks(depth, _PIECE, 16),
        share=share,
        panel_width=panels.width,
        multiply=panels.multiply,
        multiply_last=panels.multiply_last,
        lay_out=gemm.lay_out.address(),
    )
    return out


product = Planned(lambda plan, *factors: [multiply(plan, *factors)], plans=1024)


def _gradients(plan: Plan, left: Array, right: Array, grad: Array) -> list[Array]:
    """Those of both factors."""
    left, right = (Array(each.address, each.shape[::-1], each.strides[::-1]) for each in (left, right))
    return [multiply(plan, grad, right), multiply(plan, left, grad)]


gradients = Planned(_gradients, plans=1024)
