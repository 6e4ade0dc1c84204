"""ONNX rules of norms, scans, statistics and other functions of whole axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.creation.onnx_rules import offsets
from paddlewheel.ops.indexing.onnx_updates import added_at
from paddlewheel.ops.math import fft, norms, reduction, scan, statistics
from paddlewheel.ops.math.norms import onnx_norm
from paddlewheel.ops.math.onnx_pointwise import is_finite, is_nan, log1p
from paddlewheel.ops.rules import Ints
from paddlewheel.ops.shape.onnx_rules import unfolded
from paddlewheel.schema import without_onnx

norms.frobenius_norm.onnx(
    lambda g, x, *, operation, axis, keepdim: g.as_declared(onnx_norm(g, x, 2, axis, keepdim), operation)
)
norms.l1_norm.onnx(lambda g, x, *, operation: g.as_declared(abs(x).sum(), operation))
norms.dist.onnx(lambda g, x, y, *, operation, p: g.as_declared(onnx_norm(g, x - y, p), operation))
norms.cdist.onnx(
    lambda g, x, y, *, p: onnx_norm(g, x[..., None, :] - y[..., None, :, :], p, [-1]), ignores="compute_mode"
)


@norms.pdist.onnx
def _(g: Graph, x: Edge, *, p: float) -> Any:
    pairs = g.NonZero(offsets(g, x.size(0), x.size(0)) > 0)
    return onnx_norm(g, x.take(pairs[0]) - x.take(pairs[1]), p, [1])


@norms.renorm.onnx
def _(g: Graph, x: Edge, *, p: float, axis: int, max_norm: float) -> Any:
    others = [each for each in range(x.ndim) if each != axis % x.ndim]
    lengths = onnx_norm(g, x, p, others, True) if others else abs(x)
    return x * g.Where(lengths > max_norm, max_norm / lengths, 1)


def _any_of(g: Graph, x: list[Edge], test: Callable[[Edge], Wire]) -> Wire:
    return functools.reduce(g.Or, (test(each).any() for each in x)).reshape(1)


reduction.has_nan.onnx(lambda g, x: _any_of(g, x, lambda each: is_nan(g, each)))
reduction.has_inf.onnx(lambda g, x: _any_of(g, x, lambda each: ~(is_finite(g, each) | is_nan(g, each))))
reduction.all_finite.onnx(lambda g, x: ~_any_of(g, x, lambda each: ~is_finite(g, each)))
reduction.is_empty.onnx(lambda g, x, *, operation: g.as_declared(g.Size(x).equals(0), operation))
reduction.identity_loss.onnx(
    lambda g, x, *, operation, reduction: (
        x if reduction == 2 else g.as_declared((x.sum, x.mean)[reduction](), operation)
    )
)


@reduction.reduce_as.onnx
def _(g: Graph, x: Edge, target: Edge) -> Any:
    """Each axis is split into what is summed and what is kept."""
    kept = g.vector([*[1] * (x.ndim - target.ndim), g.Shape(target)])
    split = x.shaped(g.stack([g.Shape(x) / kept.at_least(1), kept], 1).reshape(-1))
    return split.sum(range(0, 2 * x.ndim, 2)).shaped(g.Shape(target))


def _running(g: Graph, join: Any, start: float, x: Edge, axis: int, exclusive: bool, reverse: bool) -> Wire:
    def turned(rows: Wire) -> Wire:
        return rows.take(rows.size(0) - 1 - g.arange(rows.size(0))) if reverse else rows

    rows = turned(x.moved(axis, 0, x.ndim) if x.ndim else x.reshape(1))
    if exclusive:
        rows = g.Concat(g.full([1, g.Shape(rows, start=1)], start, x.dtype), rows, axis=0)[:-1]
    out = turned(g.scanned(join, rows)[0])
    return out.moved(0, axis, x.ndim) if x.ndim else out.reshape()


def _log_add(g: Graph, a: Wire, b: Wire) -> list[Wire]:
    return [a.at_least(b) + log1p(g, g.Exp(g.Where(a.equals(b), 0, -abs(a - b))))]


@scan.logcumsumexp.onnx
def _(g: Graph, x: Edge, *, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Any:
    x = Edge(x.reshape(-1), x.spec.shaped([-1])) if flatten else x
    return _running(g, _log_add, -math.inf, x, 0 if flatten else axis, exclusive, reverse)


scan.cumprod.onnx(
    lambda g, x, *, dim, exclusive, reverse: _running(g, lambda g, a, b: [a * b], 1, x, dim, exclusive, reverse)
)


def _extremes(comparison: str, g: Graph, x: Edge, *, axis: int, dtype: DType) -> Any:
    def join(g: Graph, a: Wire, a_at: Wire, b: Wire, b_at: Wire) -> Sequence[Wire]:
        later = g.node(comparison, b, a) | is_nan(g, b)
        return g.Where(later, b, a), g.Where(later, b_at, a_at)

    rows = x.moved(axis, 0, x.ndim) if x.ndim else x.reshape(1)
    at = g.Expand(g.arange(rows.size(0), dtype)[(..., *[None] * (x.ndim - 1))], g.Shape(rows))
    return tuple(each.moved(0, axis, x.ndim) if x.ndim else each.reshape() for each in g.scanned(join, rows, at))


scan.cummax.onnx(functools.partial(_extremes, "GreaterOrEqual"))
scan.cummin.onnx(functools.partial(_extremes, "LessOrEqual"))


def _sorted_rows(g: Graph, x: Edge, axis: Ints, keepdim: bool) -> tuple[Wire, Wire, Wire, Wire]:
    """The reduced axes as one at the end; its order with NaN last; how many are no NaN; and the result's shape."""
    axes = sorted({each % x.ndim for each in axis or range(x.ndim)}) if x.ndim else []
    kept = [each for each in range(x.ndim) if each not in axes]
    rows = x.permute(*kept, *axes).reshape(*[0] * len(kept), -1)
    shape = g.vector([x.size(each) if each in kept else 1 for each in range(x.ndim) if keepdim or each in kept])
    missing, count = is_nan(g, rows), [rows.size(-1)]
    order = g.TopK(g.Where(missing, 0, rows), count, largest=0, outputs=2)[1]
    last = g.TopK(g.GatherElements(missing.to(dtypes.int64), order, axis=-1), count, largest=0, outputs=2)[1]
    return rows, g.GatherElements(order, last, axis=-1), (~missing).sum(-1, True).to(dtypes.int64), shape


def _middles(skip_nan: bool, g: Graph, x: Edge, *, axis: Ints, keepdim: bool, mode: str) -> Any:
    rows, order, count, shape = _sorted_rows(g, x, axis, keepdim)
    ranks = g.Concat((count - 1).at_least(0) / 2, count / 2, axis=-1)
    positions = g.GatherElements(order, ranks if skip_nan else g.Where(count < rows.size(-1), count, ranks), axis=-1)
    pair = g.GatherElements(rows, positions, axis=-1)
    middle = (
        pair[..., 0] if mode == "min" else (pair.to(x.dtype if x.dtype.is_inexact else dtypes.float32) * 0.5).sum(-1)
    )
    positions = g.Where(count.equals(0), -1, positions) if skip_nan else positions
    return middle.to(x.dtype).shaped(shape), positions.shaped([shape, 2])


statistics.median.onnx(functools.partial(_middles, False))
statistics.nanmedian.onnx(functools.partial(_middles, True))


@statistics.quantile.onnx
def _(g: Graph, x: Edge, q: Edge, *, axis: Ints, keepdim: bool, interpolation: str, skip_nan: bool) -> Any:
    rows, order, count, shape = _sorted_rows(g, x, axis, keepdim)
    dtype = dtypes.promote(x.dtype, dtypes.float32)
    ordered = g.GatherElements(rows.to(dtype), order, axis=-1)
    ranks = g.vector(q, dtype) * (count - 1).at_least(0).to(dtype)
    ranks = ranks if skip_nan else g.Where(count < rows.size(-1), count.to(dtype), ranks)
    low, high, nearest = (
        g.GatherElements(ordered, g.node(way, ranks).to(dtypes.int64), axis=-1) for way in ("Floor", "Ceil", "Round")
    )
    between = low + (high - low) * (0.5 if interpolation == "midpoint" else ranks - g.Floor(ranks))
    found = {"lower": low, "higher": high, "nearest": nearest}.get(interpolation, between)
    return g.Flatten(found, axis=-1).permute(1, 0).to(x.dtype).shaped([g.Shape(q), shape])


def _range(g: Graph, values: Wire, low: float, high: float) -> tuple[Wire, Wire, Wire]:
    """The bounds, and whether they had to be moved apart."""
    first, last = (values.min(), values.max()) if low == high == 0 else (g.number(each, values) for each in (low, high))
    is_point = first.equals(last).to(values.dtype)
    return first - is_point, last + is_point, is_point


def _tally(g: Graph, places: Wire, weights: Wire, count: Any) -> Wire:
    return added_at(g, g.full([count], 0, weights.dtype), places, g.Expand(weights, g.Shape(places)), 0, 1)


@statistics.histogram.onnx
def _(g: Graph, x: Edge, weight: Edge | None, *, bins: int, min: float, max: float, density: bool) -> Any:
    values = g.vector(x, dtypes.float64)
    low, high, _ = _range(g, values, min, max)
    places = ((values - low) * bins / (high - low)).to(dtypes.int64).at_most(bins - 1)
    places = g.Where((values >= low) & (values <= high), places, bins)
    counts = _tally(g, places, g.vector(weight or [1], values.dtype), bins + 1)[:bins]
    counts = counts / (counts.sum() * (high - low) / bins) if density else counts
    return counts.to(dtypes.float32 if density or weight else dtypes.int64)


@statistics.histogram_bin_edges.onnx
def _(g: Graph, x: Edge, *, bins: int, min: float, max: float) -> Any:
    values = g.vector(x, dtypes.float64)
    low, high, is_point = _range(g, values, min, max)
    inset = is_point * values.equals(low + 1).all().to(values.dtype) / 2
    return (low + inset + g.arange(bins + 1, values.dtype) * ((high - low - 2 * inset) / bins)).to(dtypes.float32)


@statistics.bincount.onnx(dynamic="minlength")
def _(g: Graph, x: Edge, weights: Edge | None, *, minlength: Any) -> Any:
    places = g.vector(x)
    count = g.vector([places + 1, minlength]).max()
    if weights is None:
        return _tally(g, places, g.scalar(1), count)
    total = _tally(g, places, g.vector(weights, dtypes.float64), count)
    return total.to(dtypes.float32) if weights.dtype is dtypes.float32 else total


@fft.frame.onnx
def _(g: Graph, x: Edge, *, frame_length: int, hop_length: int, axis: int) -> Any:
    return unfolded(g, x, axis=axis, size=frame_length, step=hop_length).moved(-1, -2 if axis else 1, x.ndim + 1)


@fft.overlap_add.onnx
def _(g: Graph, x: Edge, *, hop_length: int, axis: int) -> Any:
    frames = x.permute(x.ndim - 1, x.ndim - 2, *range(x.ndim - 2)) if axis else x
    places = g.arange(frames.size(0))[:, None] * hop_length + g.arange(frames.size(1))
    rest = g.Shape(frames, start=2)
    zeros = g.full([(frames.size(0) - 1) * hop_length + frames.size(1), rest], 0, x.dtype)
    return added_at(g, zeros, places, frames.reshape(-1, rest), 0, x.ndim - 1).moved(0, axis, x.ndim - 1)


without_onnx("ONNX has no such matrix decomposition", norms.singular_norm)
without_onnx("its bins on several axes have no rule", statistics.histogramdd)
