"""Attention, a block of queries at a time, so that the scores never leave the cache."""

from __future__ import annotations

from paddlewheel.native import elementwise, gemm, images, rows, target
from paddlewheel.native.language import Floats, Int, Mask, Vector, Words, least, loop, where
from paddlewheel.native.planning import Array, Kernel, Plan, Task, Unsuited

_BLOCK = 48  # Queries.
_PIECE = 512  # Keys in one sum.
_HEADS_INSIDE = (0, 2, 1, 3)  # In this order in memory, joining the heads of the result takes no copy.


@Kernel
def _attend(
    task: Task,
    heads: Int,
    queries: Int,
    task_queries: Int,
    keys: Int,
    depth: Int,
    width: Int,
    pitch: Int,
    key_panel: Int,
    score: Int,
    score_last: Int,
    value_panel: Int,
    weigh: Int,
    weigh_last: Int,
    lay_out: Int,
    zeros: Floats,
    operands: Words,
    *,
    scale: float,
    masked: bool,
) -> None:
    """`operands` has an address and three strides for the query, the key, the value, the result and the mask."""
    shares = (queries + task_queries - 1) // task_queries
    first, which = task.number % shares * task_queries, task.number // shares
    image, head = which // heads, which % heads
    (query, query_pitch), (key, key_pitch), (value, value_pitch), (out, out_pitch), *masks = (
        (task.locate(operands[at]) + (image * operands[at + 1] + head * operands[at + 2]), operands[at + 3])
        for at in range(0, 4 * (4 + masked), 4)
    )
    table, scores = Words.local(2 * _BLOCK), task.scratch
    turned = scores + _BLOCK * pitch
    lay_out(key, 1, key_pitch, depth, keys, turned, pitch)

    def normalize(line: Floats, row: Int) -> None:
        def read(offset: Int, mask: Mask | None) -> Vector:
            scaled = (line + offset).load(mask) * scale
            return scaled + (masks[0][0] + (row * masks[0][1] + offset)).load(mask) if masked else scaled

        rows.softmax_of(read, line, keys)

    for start in loop(first, least(first + task_queries, queries), _BLOCK):
        count = least(least(first + task_queries, queries) - start, _BLOCK)
        for row in loop(0, count):
            table[row], table[row + _BLOCK] = query + (start + row) * query_pitch, scores + row * pitch
        for column in loop(0, keys, key_panel):
            where(column + key_panel < keys, score, score_last)(
                *(table, 0, count, 1, depth, 0, 1, turned + column, pitch, 0, turned),
                *(scores + column, pitch, least(keys - column, key_panel), zeros, 0),
            )
        for row in loop(0, count):
            normalize(scores + row * pitch, start + row)
            for line in loop(0, depth, 16):  # This head's values, and the queries and keys of the next.
                (value + ((start - first + row) * value_pitch + line)).prefetch()
                (query + ((start + row) * query_pitch + operands[2] + line)).prefetch()
                (key + ((start + row) * key_pitch + operands[6] + line)).prefetch()
        for column in loop(0, width, value_panel):
            place = out + (start * out_pitch + column)
            for k in loop(0, keys, _PIECE):
                where(column + value_panel < width, weigh, weigh_last)(
                    *(table + _BLOCK, 0, count, 1, least(keys - k, _PIECE), k, 1),
                    *(value + (k * value_pitch + column), value_pitch, 0, turned, place, out_pitch),
                    *(least(width - column, value_panel), where(k > 0, place, zeros), where(k > 0, out_pitch, 0)),
                )


def attend(plan: Plan, query: Array, key: Array, value: Array, mask: Array | None, scale: float) -> Array:
    """`softmax(scale · query @ keyᵀ + mask) @ value`, where each is [batch, heads, positions, features]."""
    given = [query, key, value, *filter(None, [mask])]
    if any(len(each.shape) != 4 for each in given[:3]) or len(given[-1].shape) > 4:
        raise Unsuited
    missing = 4 - len(given[-1].shape)
    given[-1] = Array(given[-1].address, (1,) * missing + given[-1].shape, (0,) * missing + given[-1].strides)
    count, heads = (max(each.shape[axis] for each in given) for axis in (0, 1))
    (queries, depth), (keys, width) = query.shape[2:], value.shape[2:]
    fits = all(each.shape[0] in (1, count) and each.shape[1] in (1, heads) for each in given)
    if not fits or key.shape[2:] != (keys, depth) or (mask and given[3].shape[2:] not in ((1, keys), (queries, keys))):
        raise Unsuited
    given = [each if each.is_packed([3]) else elementwise.copied(plan, each) for each in given]
    out = plan.empty((count, heads, queries, width), _HEADS_INSIDE)
    given.insert(3, out)
    size = target.CURRENT.lanes
    pitch = (target.vectors(keys) | 1) * size  # An odd number of vectors keeps rows in different sets of the cache.
    by_keys, by_values = gemm.panels(keys, padded=True), gemm.panels(width, padded=False)
    shares = min(-(-4 * plan.threads // (count * heads)), -(-queries // _BLOCK))
    task_queries = gemm.blocks(queries, -(-queries // shares), 24)
    plan.launch(
        _attend,
        count * heads * -(-queries // task_queries),
        {"scale": scale, "masked": mask is not None},
        scratch=(_BLOCK + target.vectors(depth) * size) * pitch,
        heads=heads,
        queries=queries,
        task_queries=task_queries,
        keys=keys,
        depth=depth,
        width=width,
        pitch=pitch,
        key_panel=by_keys.width,
        score=by_keys.multiply,
        score_last=by_keys.multiply_last,
        value_panel=by_values.width,
        weigh=by_values.multiply,
        weigh_last=by_values.multiply_last,
        lay_out=gemm.lay_out.address(),
        zeros=images.zeros(0),
        operands=[
            word
            for address, shape, strides in given
            for word in (address, *(strides[axis] * (shape[axis] != 1) for axis in range(3)))
        ],
    )
    return out
