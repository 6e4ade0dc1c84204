"""Ops of our own that pick, rearrange or draw elements."""

from __future__ import annotations

import functools
import itertools
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.ir import Variable
from paddlewheel.transforms.exporting.rules import (
    Ints,
    add,
    cast,
    counting,
    div,
    eq,
    flat,
    le,
    least,
    looked_up,
    lt,
    mul,
    number,
    ops,
    reshaped,
    rule,
    size,
    sub,
    to_end,
    unsqueezed,
    where,
    widest,
)  # fmt: skip


def _along(vector: Variable, axis: int, rank: int) -> Any:
    return unsqueezed(vector, *(each for each in range(rank) if each != axis))


@rule(ops.isin)
def _(x: Variable, test_x: Variable, *, invert: bool) -> Any:
    dtype = dtypes.promote(x.dtype, test_x.dtype)
    x, members = unsqueezed(cast(x, dtype), -1), flat(cast(test_x, dtype))
    # Before 3.0, `equal` holds for floats that are merely near.
    found = ops.any(ops.logical_and(le(x, members), le(members, x)), axis=[-1])
    return ops.logical_not(found) if invert else found


@rule(ops.as_strided)
def _(x: Variable, *, shape: Ints, stride: Ints, offset: int) -> Any:
    index = number(offset // x.dtype.itemsize, dtypes.int64)
    for axis, (count, step) in enumerate(zip(shape, stride, strict=True)):
        index = add(_along(mul(counting(count), step), axis, len(shape)), index)
    return reshaped(ops.gather(flat(x), flat(index)), shape)


@rule(ops.tensor_unfold)
def _(x: Variable, *, axis: int, **window: int) -> Any:
    axis %= x.ndim
    room = sub(number(size(x, axis), dtypes.int64), window["size"])
    starts = mul(counting(add(div(room, window["step"]), 1)), window["step"])
    picked = ops.index_select(x, flat(add(unsqueezed(starts, 1), counting(window["size"]))), axis=axis)
    shape = [size(x, each) for each in range(x.ndim)]
    return to_end(reshaped(picked, [*shape[:axis], -1, window["size"], *shape[axis + 1 :]]), [axis + 1])


@rule(ops.combinations)
def _(x: Variable, *, r: int, with_replacement: bool) -> Any:
    if r < 2:
        return unsqueezed(x, 1) if r else ops.full(shape=[0], dtype=x.dtype)
    places = [_along(counting(size(x, 0)), axis, r) for axis in range(r)]
    ascending = itertools.starmap(le if with_replacement else lt, itertools.pairwise(places))
    return looked_up(x, ops.nonzero(functools.reduce(ops.logical_and, ascending)))


@rule(ops.cartesian_prod)
def _(x: list[Variable]) -> Any:
    return x[0] if len(x) == 1 else ops.stack([flat(each) for each in ops.meshgrid(x)], axis=1)


@rule(ops.top_p_sampling)
def _(x: Variable, ps: Variable, threshold: Variable | None, *, seed: int) -> Any:
    ordered, order = ops.argsort(x, descending=True)
    kept = lt(sub(ops.cumsum(ordered), ordered), reshaped(cast(ps, x.dtype), [-1, 1]))
    if threshold is not None:
        kept = ops.logical_and(kept, le(reshaped(cast(threshold, x.dtype), [-1, 1]), ordered))
    kept = ops.logical_or(kept, unsqueezed(eq(counting(size(x, 1)), 0), 0))
    running = ops.cumsum(widest(where(kept, ordered, 0)))
    share = ops.uniform(shape=[size(x, 0), 1], min=0, max=1, seed=seed, dtype=dtypes.float64)
    passed = lt(running, mul(share, ops.max(running, axis=[1], keepdim=True)))
    drawn = ops.sum(cast(passed, dtypes.int64), axis=[1], keepdim=True)
    return ops.index_sample(ordered, drawn), ops.index_sample(order, drawn)


@rule(ops.sample_neighbors)
def _(row: Variable, colptr: Variable, nodes: Variable, weights: Variable | None, *, sample_size: int) -> Any:
    nodes, colptr = (flat(cast(each, dtypes.int64)) for each in (nodes, colptr))
    first = ops.gather(colptr, nodes)
    degrees = sub(ops.gather(colptr, add(nodes, 1)), first)
    ends = ops.cumsum(degrees)
    places = counting(ops.sum(degrees, axis=[0], keepdim=True))
    owner = ops.searchsorted(ends, places, right=True)
    rank = sub(places, ops.gather(sub(ends, degrees), owner))
    edges = add(ops.gather(first, owner), rank)
    if sample_size >= 0:
        times = mul(ops.log(ops.uniform(shape=[size(edges, 0)], min=1e-300, max=1, dtype=dtypes.float64)), -1)
        if weights is not None:
            times = div(times, ops.gather(flat(widest(weights)), edges))
        earliness = ops.argsort(ops.argsort(times)[1])[1]
        order = ops.argsort(add(mul(owner, number(size(edges, 0), dtypes.int64)), earliness))[1]
        edges = ops.gather(edges, ops.argsort(ops.masked_select(order, lt(rank, sample_size)))[0])
        degrees = least(degrees, sample_size)
    return ops.gather(flat(row), edges), degrees, edges


@rule(ops.embedding_renorm_)
def _(ids: Variable, w: Variable, *, max_norm: float, norm_type: float) -> Any:
    ids, norms = reshaped(cast(ids, dtypes.int64), [-1, 1]), ops.p_norm(w, porder=norm_type, axis=1)
    uses = ops.scatter_nd_add(ops.full_like(norms, value=0), ids, ops.full_like(flat(ids), value=1, dtype=w.dtype))
    factors = where(ops.logical_and(lt(0, uses), lt(max_norm, norms)), div(max_norm, add(norms, 1e-7)), 1)
    ops.assign(mul(w, unsqueezed(factors, 1)), out=w)
    return ()
