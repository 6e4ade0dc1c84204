"""The gradient of attention. The shares are computed again, a block of queries at a time."""

from __future__ import annotations

from paddlewheel.native import elementwise, gemm, images, row_gradients, rows, target
from paddlewheel.native.language import Floats, Int, Mask, Vector, Words, least, loop, where
from paddlewheel.native.planning import Array, Kernel, Plan, Task, Unsuited

_BLOCK = 48  # Queries, and rows of any one product.
_PIECE = 512  # Keys in one sum.
_HEADS_INSIDE = (0, 2, 1, 3)  # As they lie in a projection, whose gradient then needs no copy.
Matrix = tuple[Floats, Int]


@Kernel
def _differentiate(
    task: Task,
    heads: Int,
    queries: Int,
    keys: Int,
    depth: Int,
    width: Int,
    pitch: Int,
    lay_out: Int,
    zeros: Floats,
    words: Words,
    *,
    scale: float,
    masked: bool,
) -> None:
    """`words` has the panel width and both routines for products with `keys`, `depth` and `width` columns.

    Then come an address and three strides for the query, key and value, their gradients, the seed and the mask.
    """
    image, head, table = task.number // heads, task.number % heads, Words.local(_BLOCK)
    query, key, value, query_grad, key_grad, value_grad, seed, *masks = (
        (task.locate(words[at]) + (image * words[at + 1] + head * words[at + 2]), words[at + 3])
        for at in range(9, 9 + 4 * (7 + masked), 4)
    )
    shares, slopes = task.scratch, task.scratch + _BLOCK * pitch
    turned_keys = slopes + _BLOCK * pitch
    turned_values = turned_keys + ((depth + 15) & -16) * pitch
    lay_out(key[0], 1, key[1], depth, keys, turned_keys, pitch)
    lay_out(value[0], 1, value[1], width, keys, turned_values, pitch)

    def below(matrix: Matrix, row: Int) -> Matrix:
        return matrix[0] + row * matrix[1], matrix[1]

    def multiply(
        left: Matrix, step: Int | int, count: Int, terms: Int, right: Matrix, out: Matrix, kind: int, done: Int
    ) -> None:
        """It adds to `out` where terms are `done` already."""
        columns, panel = (keys, depth, width)[kind], words[3 * kind]
        for row in loop(0, count):
            table[row] = left[0] + row * left[1]
        for column in loop(0, columns, panel):
            place = out[0] + column
            where(column + panel < columns, words[3 * kind + 1], words[3 * kind + 2])(
                *(table, 0, count, 1, terms, 0, step, right[0] + column, right[1], 0, shares, place, out[1]),
                *(least(columns - column, panel), where(done > 0, place, zeros), where(done > 0, out[1], 0)),
            )

    def differentiate(line: Floats, slope: Floats, row: Int) -> None:
        def read(offset: Int, mask: Mask | None) -> Vector:
            scaled = (line + offset).load(mask) * scale
            return scaled + (below(masks[0], row)[0] + offset).load(mask) if masked else scaled

        rows.softmax_of(read, line, keys)
        row_gradients.softmax_of(line, slope, slope, keys, scale)

    for start in loop(0, queries, _BLOCK):
        count, one, none = least(queries - start, _BLOCK), Int.of(1), Int.of(0)
        multiply(below(query, start), 1, count, depth, (turned_keys, pitch), (shares, pitch), 0, none)
        multiply(below(seed, start), 1, count, width, (turned_values, pitch), (slopes, pitch), 0, none)
        for row in loop(0, count):
            differentiate(shares + row * pitch, slopes + row * pitch, start + row)
        for k in loop(0, keys, _PIECE):
            multiply(
                (slopes + k, pitch), 1, count, least(keys - k, _PIECE), below(key, k), below(query_grad, start), 1, k
            )
        for k in loop(0, keys, _BLOCK):
            some = least(keys - k, _BLOCK)
            multiply((slopes + k, one), pitch, some, count, below(query, start), below(key_grad, k), 1, start)
            multiply((shares + k, one), pitch, some, count, below(seed, start), below(value_grad, k), 2, start)


def differentiate(
    plan: Plan, query: Array, key: Array, value: Array, mask: Array | None, seed: Array, scale: float
) -> list[Array]:
    """The gradients of the query, the key and the value of `attention.attend`, which share their first two sizes."""
    if any(len(each.shape) != 4 or each.shape[:2] != query.shape[:2] for each in (query, key, value)):
        raise Unsuited
    (count, heads, queries, depth), (keys, width) = query.shape, value.shape[2:]
    if key.shape[2:] != (keys, depth) or seed.shape != (count, heads, queries, width):
        raise Unsuited
    given = [query, key, value, seed]
    if mask is not None:
        missing = 4 - len(mask.shape)
        given.append(mask := Array(mask.address, (1,) * missing + mask.shape, (0,) * missing + mask.strides))
        fits = all(size in (1, full) for size, full in zip(mask.shape, seed.shape[:3], strict=False))
        if missing < 0 or not fits or mask.shape[3] != keys:
            raise Unsuited
    given = [each if each.is_packed([3]) else elementwise.copied(plan, each) for each in given]
    given[3:3] = grads = [plan.empty(each.shape, _HEADS_INSIDE) for each in given[:3]]
    size = target.CURRENT.lanes
    pitch = (target.vectors(keys) | 1) * size
    panels = gemm.panels(keys, padded=True), gemm.panels(depth, padded=False), gemm.panels(width, padded=False)
    plan.launch(
        _differentiate,
        count * heads,
        {"scale": scale, "masked": mask is not None},
        scratch=(2 * _BLOCK + depth + width + 32) * pitch,
        heads=heads,
        queries=queries,
        keys=keys,
        depth=depth,
        width=width,
        pitch=pitch,
        lay_out=gemm.lay_out.address(),
        zeros=images.zeros(0),
        words=[
            *(word for each in panels for word in (each.width, each.multiply, each.multiply_last)),
            *(
                word
                for address, shape, strides in given
                for word in (address, *(strides[axis] * (shape[axis] != 1) for axis in range(3)))
            ),
        ],
    )
    return grads
