"""ONNX rules of the rarer ops that find, rank and pick elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.creation.onnx_rules import uniform_like
from paddlewheel.ops.indexing import distinct, gathering, search, slicing, sparse_rows
from paddlewheel.schema import without_onnx

search.legacy_topk.onnx(lambda g, x, *, k: tuple(g.TopK(x, [k], outputs=2)), dynamic="k")
search.index_sample.onnx(lambda g, x, index: g.GatherElements(x, index, axis=1))


def _rows(x: Edge, axis: int) -> Wire:
    return x.moved(axis, -1, x.ndim) if x.ndim else x.reshape(1)


def _restored(found: Sequence[Wire], x: Edge, axis: int, keepdim: bool) -> tuple[Wire, ...]:
    """For results whose last axis has the size 1."""
    return tuple(each.moved(-1, axis, x.ndim) if keepdim and x.ndim else each[..., 0] for each in found)


@search.kthvalue.onnx
def _(g: Graph, x: Edge, *, k: int, axis: int, keepdim: bool) -> Any:
    return _restored([each[..., -1:] for each in g.TopK(_rows(x, axis), [k], largest=0, outputs=2)], x, axis, keepdim)


@search.mode.onnx
def _(g: Graph, x: Edge, *, axis: int, keepdim: bool) -> Any:
    """The least of the most frequent values, and where it occurs last."""
    rows = _rows(x, axis)
    ordered, at = g.TopK(rows, [rows.size(-1)], largest=0, outputs=2)[0], g.arange(rows.size(-1))
    value = g.GatherElements(ordered, g.ArgMax(ordered[..., None].equals(rows[..., None, :]).sum(-1), axis=-1), axis=-1)
    return _restored([value, g.Where(rows.equals(value), at, 0).max(-1, True)], x, axis, keepdim)


@search.multiplex.onnx
def _(g: Graph, x: list[Edge], index: Edge) -> Any:
    return g.GatherND(g.stack(x, 0), g.stack([g.vector(index), g.arange(index.size(0))], 1))


@search.searchsorted.onnx
def _(g: Graph, ordered: Edge, values: Edge, *, out_int32: bool, right: bool) -> Any:
    """Bisection, since comparing all with all can take too much memory."""

    def step(g: Graph, _: Wire, low: Wire, high: Wire) -> Sequence[Wire]:
        middle = (low + high) / 2
        at = middle.at_most(count - 1)
        found = (ordered.take(at) if ordered.ndim == 1 else g.GatherElements(ordered, at, axis=-1)).to(dtype)
        goes_up = (low < high) & ~(found > wanted if right else found >= wanted)
        return g.Where(goes_up, middle + 1, low), g.Where(goes_up, high, middle)

    count, dtype = ordered.size(-1), dtypes.promote(ordered.dtype, values.dtype)
    wanted, bounds = values.to(dtype), [g.full(g.Shape(values), each, dtypes.int64) for each in (0, count)]
    steps = (g.constant([2**power for power in range(62)]) <= count).sum()
    return g.loop(steps, step, *bounds)[0].to(dtypes.int32 if out_int32 else dtypes.int64)


@search.isin.onnx
def _(g: Graph, x: Edge, test: Edge, *, invert: bool) -> Any:
    dtype = dtypes.promote(x.dtype, test.dtype)
    found = x.to(dtype)[..., None].equals(g.vector(test, dtype)).any(-1)
    return ~found if invert else found


@search.top_p_sampling.onnx
def _(g: Graph, x: Edge, ps: Edge, threshold: Edge | None) -> Any:
    ordered, order = g.TopK(x, [x.size(-1)], outputs=2)
    dropped = g.CumSum(ordered, -1, exclusive=1) >= ps.reshape(-1, 1)
    dropped = dropped | (ordered < threshold.reshape(-1, 1)) if threshold else dropped
    keys = ordered / -g.Log(uniform_like(g, ordered, min=1e-20, max=1.0))
    drawn = g.ArgMax(g.Where(dropped & (g.arange(x.size(-1)) > 0), -1, keys), axis=-1)
    return g.GatherElements(ordered, drawn, axis=-1), g.GatherElements(order, drawn, axis=-1)


@gathering.shard_index.onnx
def _(g: Graph, x: Edge, *, index_num: int, nshards: int, shard_id: int, ignore_value: int) -> Any:
    size = -(-index_num // nshards)
    return g.Where((x >= shard_id * size) & (x < (shard_id + 1) * size), x % size, ignore_value)


@slicing.crop.onnx(dynamic="shape offsets")
def _cropped(g: Graph, x: Edge, *, shape: Any, offsets: Any) -> Any:
    starts, sizes = g.vector(offsets or [0] * x.ndim), g.vector(shape or [-1] * x.ndim)
    return g.Slice(x, starts, g.Where(sizes < 0, g.Shape(x), starts + sizes))


slicing.crop_like.onnx(
    lambda g, x, y, *, shape, offsets: _cropped(g, x, shape=g.Shape(y) if y else shape, offsets=offsets),
    dynamic="shape offsets",
)


@distinct.unique.onnx(ignores="return_index return_inverse return_counts")
def _unique(g: Graph, x: Edge, *, axis: tuple[int, ...] = (), dtype: DType, is_sorted: bool = False) -> Any:
    source = x.to(dtypes.int64) if x.dtype.is_integer else x  # ONNX Runtime takes few types.
    values, first, inverse, counts = g.Unique(source, axis=axis[0] if axis else None, sorted=int(is_sorted), outputs=4)
    return values.to(x.dtype), inverse.to(dtype), counts.to(dtype), first.to(dtype)


distinct.unique_in_order.onnx(lambda g, x, *, dtype: _unique(g, x, dtype=dtype)[:3])


@distinct.unique_consecutive.onnx(ignores="return_inverse return_counts")
def _(g: Graph, x: Edge, *, axis: tuple[int, ...], dtype: DType) -> Any:
    source, along = (x, axis[0]) if axis else (x.reshape(-1), 0)
    rows, at = g.Flatten(source.moved(along, 0, x.ndim if axis else 1)), g.arange(source.size(along))
    is_new = at.equals(0) | ~rows.equals(rows.take(at - 1)).all(1)
    starts = g.NonZero(is_new)[0]
    counts = g.vector([starts, source.size(along)])[1:] - starts
    return source.take(starts, along), (g.CumSum(is_new.to(dtypes.int64), 0) - 1).to(dtype), counts.to(dtype)


without_onnx("it works on selected rows", sparse_rows.merge_selected_rows, sparse_rows.get_tensor_from_selected_rows)
without_onnx("it draws samples for training", sparse_rows.tdm_sampler)
without_onnx("it walks a graph or a tree", sparse_rows.tree_children)
without_onnx("it hashes the bytes of its input", sparse_rows.hash_rows)
without_onnx("it works on sequences with a LoD", sparse_rows.filter_by_instag)
