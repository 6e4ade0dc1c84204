"""ONNX rules of the ops that write into a copy of a tensor."""

from __future__ import annotations

import functools
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.creation.onnx_rules import diagonal
from paddlewheel.ops.indexing import gathering


def _flat_positions(g: Graph, x: Wire) -> Wire:
    return g.arange(g.Size(x)).shaped(g.Shape(x))


def reduced_rows(g: Graph, x: Wire, index: Wire, rows: Wire, reduction: str) -> Wire:
    """Join `rows` with those of `x` that the vector `index` names, which may repeat: by add, mul, max or min."""
    if g.opset >= (16 if reduction in ("add", "mul") else 18):
        return g.ScatterElements(x, g.Expand(_beside(g, index, rows), g.Shape(rows)), rows, reduction=reduction)

    # Earlier scatters only overwrite. In sorted order, the rows for one place are a run.
    def join(g: Graph, first: Wire, place: Wire, second: Wire, later_place: Wire) -> list[Wire]:
        return [g.Where(place.equals(later_place), g.node(reduction.title(), first, second), second), later_place]

    places, order = g.TopK(index % x.size(0).at_least(1), g.Shape(index), largest=0, outputs=2)
    ends = g.NonZero(~places.equals(g.vector([places, -1])[1:]))[0]
    runs, targets = g.scanned(join, rows.take(order), _beside(g, places, rows))[0].take(ends), places.take(ends)
    return g.ScatterND(x, targets[:, None], g.node(reduction.title(), x.take(targets), runs))


def _beside(g: Graph, index: Wire, rows: Wire) -> Wire:
    """The vector along the first of as many axes as `rows` has."""
    return index.reshape(-1, g.Shape(rows, start=1) * 0 + 1)


def added_at(g: Graph, x: Wire, index: Wire, values: Wire, axis: int, rank: int) -> Wire:
    out = reduced_rows(g, x.moved(axis, 0, rank), g.vector(index), values.moved(axis, 0, rank), "add")
    return out.moved(0, axis, rank)


def _written(g: Graph, x: Wire, places: Wire, values: Wire, reduction: str | None = None) -> Wire:
    """`places` are positions in the flattened `x`, and `values` broadcast to their shape."""
    flat, at, new = (g.vector(each, each.dtype) for each in (x, places, g.Expand(values.to(x.dtype), g.Shape(places))))
    out = reduced_rows(g, flat, at, new, reduction) if reduction else g.ScatterElements(flat, at, new)
    return out.shaped(g.Shape(x))


@gathering.scatter.onnx
def _(g: Graph, x: Edge, index: Edge, updates: Edge, *, overwrite: bool) -> Any:
    rows = g.vector(index)
    values = (updates if index.ndim else updates[None])[: rows.size(0)].to(x.dtype)
    if overwrite:
        return g.ScatterND(x, rows[:, None], values)
    return added_at(g, g.ScatterND(x, rows[:, None], g.full(g.Shape(values), 0, x.dtype)), rows, values, 0, x.ndim)


@gathering.scatter_nd_add.onnx
def _(g: Graph, x: Edge, index: Edge, updates: Edge) -> Any:
    if index.shape[-1] == 0:
        return x + updates.reshape(-1, g.Shape(x)).sum(0)
    places = g.GatherND(_flat_positions(g, x), index.to(dtypes.int64))
    return _written(g, x, places, updates.shaped(g.Shape(places)), "add")


gathering.index_add.onnx(lambda g, x, index, value, *, axis: added_at(g, x, index, value, axis, x.ndim))


@gathering.index_put.onnx
def _(g: Graph, x: Edge, indices: list[Edge], value: Edge, *, accumulate: bool) -> Any:
    columns: list[Wire] = []
    for index in indices:
        is_mask = index.dtype is dtypes.bool_
        columns += [g.NonZero(index)[axis] for axis in range(index.ndim)] if is_mask else [index.to(dtypes.int64)]
    shape = g.Shape(functools.reduce(g.Add, columns))
    places = g.GatherND(_flat_positions(g, x), g.stack([g.Expand(each, shape) for each in columns], -1))
    return _written(g, x, places, value, "add" if accumulate else None)


@gathering.put_along_axis.onnx
def _(g: Graph, x: Edge, index: Edge, value: Edge, *, axis: int, reduce: str, include_self: bool) -> Any:
    if not x.ndim:
        raise Unimplemented("It writes into a tensor without axes.")
    places = g.GatherElements(_flat_positions(g, x), index, axis=axis)
    values = g.Slice(value, [0] * index.ndim, g.Shape(index)) if value.ndim == index.ndim else value
    kind = {"assign": None, "sum": "add", "mean": "add", "multiply": "mul", "prod": "mul"}.get(reduce, reduce)
    kind = kind and kind.removeprefix("a") if kind in ("amax", "amin") else kind
    start: Wire = x
    if kind and not include_self:
        start = _written(g, x, places, values if kind in ("max", "min") else g.number(kind == "mul", x))
    out = _written(g, start, places, values, kind)
    if reduce != "mean":
        return out
    one = g.number(1, x)
    counts = _written(g, g.full(g.Shape(x), include_self, x.dtype), places, one, "add").at_least(1)
    return out / counts if x.dtype.is_inexact else (out - out % counts) / counts


@gathering.fill_diagonal.onnx
def _(g: Graph, x: Edge, *, value: float, offset: int, wrap: bool) -> Any:
    width = x.size(-1)
    rows = g.arange(x.size(0) if wrap else x.size(0).at_most(width))
    columns = rows % (width + 1) + offset
    inside = (columns - offset < width) & (columns >= 0) & (columns < width)
    index = g.Compress(g.stack([*[rows] * (x.ndim - 1), columns], 1), inside, axis=0)
    return g.ScatterND(x, index, g.full([index.size(0)], value, x.dtype))


@gathering.fill_diagonal_tensor.onnx
def _(g: Graph, x: Edge, y: Edge, *, offset: int, dim1: int, dim2: int) -> Any:
    places = diagonal(g, Edge(_flat_positions(g, x), x.spec.typed(dtypes.int64)), offset=offset, axis1=dim1, axis2=dim2)
    return _written(g, x, places, y.shaped(g.Shape(places)))
