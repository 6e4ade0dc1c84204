"""ONNX rules of the rarer activations, norms, lookups, features and metrics."""

from __future__ import annotations

import math
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Edge, Graph, Operation, Wire
from paddlewheel.ops.creation.onnx_rules import uniform_like
from paddlewheel.ops.indexing.onnx_updates import added_at, reduced_rows
from paddlewheel.ops.nn import activation, batch_norm, dropout, embedding, features, graphs, metrics, normalization
from paddlewheel.schema import without_onnx
from paddlewheel.schema.spec import is_channels_last

activation.celu.onnx(lambda g, x, *, alpha: g.Where(x > 0, x, (g.Exp(x / alpha) - 1) * alpha))
activation.hardshrink.onnx(lambda g, x, *, threshold: g.Where(abs(x) <= threshold, 0, x))
activation.softshrink.onnx(lambda g, x, *, threshold: x - g.Clip(x, -threshold, threshold))
activation.tanh_shrink.onnx(lambda g, x: x - g.Tanh(x))
activation.thresholded_relu.onnx(lambda g, x, *, threshold, value: g.Where(x <= threshold, value, x))
activation.logsigmoid.onnx(lambda g, x: x.at_most(0) - g.Softplus(-abs(x)))
activation.soft_relu.onnx(lambda g, x, *, threshold: g.Softplus(g.Clip(x, -threshold, threshold)))


@activation.rrelu.onnx
def _(g: Graph, x: Edge, *, lower: float, upper: float, is_test: bool) -> Any:
    below = g.number((lower + upper) / 2, x) if is_test else uniform_like(g, x, min=lower, max=upper)
    slopes = g.Where(x >= 0, 1, below)
    return x * slopes, slopes


@activation.maxout.onnx
def _(g: Graph, x: Edge, *, groups: int, axis: int) -> Any:
    axis %= x.ndim
    return x.reshape(*[0] * axis, -1, groups, g.Shape(x, start=axis + 1)).max(axis + 1)


@activation.gumbel_softmax.onnx
def _(g: Graph, x: Edge, *, temperature: float, hard: bool, axis: int) -> Any:
    noisy = Edge((x - g.Log(-g.Log(uniform_like(g, x, min=1e-20, max=1.0)))) / temperature, x.spec)
    if not hard:
        return g.Softmax(noisy, axis=axis)
    return (
        g.arange(x.size(axis))[(..., *[None] * (x.ndim - 1 - axis % x.ndim))]
        .equals(g.ArgMax(noisy, axis=axis))
        .to(x.dtype)
    )


@batch_norm.activated_batch_norm.onnx(layout="data_layout", ignores="momentum")
def _(
    g: Graph, *inputs: Any, activation: str, alpha: float, epsilon: float, is_test: bool, use_global_stats: bool,
    trainable_statistics: bool,
) -> Any:  # fmt: skip
    modes = {"is_test": is_test, "use_global_stats": use_global_stats, "trainable_statistics": trainable_statistics}
    out = g.call(batch_norm.batch_norm, *inputs, epsilon=epsilon, **modes)
    return (
        out
        if activation in ("", "identity")
        else g.node("Elu" if activation == "elu" else "LeakyRelu", out, alpha=alpha)
    )


@batch_norm.batch_norm_over_ranks.onnx(layout="data_layout", ignores="momentum")
def _(g: Graph, *inputs: Any, epsilon: float, is_test: bool) -> Any:
    if not is_test:
        raise Unimplemented("It sums its statistics over ranks.")
    return g.call(batch_norm.batch_norm, *inputs, epsilon=epsilon, is_test=True)


@normalization.spectral_norm.onnx
def _(g: Graph, weight: Edge, u: Wire, v: Wire, *, dim: int, power_iters: int, eps: float) -> Any:
    matrix, u, v = g.Flatten(weight.moved(dim, 0, weight.ndim)), u.reshape(1, -1), v.reshape(-1, 1)
    for _ in range(power_iters):
        v = (u @ matrix).reshape(-1, 1)
        u = (matrix @ (v := v / (g.ReduceL2(v) + eps))).reshape(1, -1)
        u = u / (g.ReduceL2(u) + eps)
    return weight / (u @ matrix @ v).reshape()


@normalization.lrn.onnx
def _(g: Graph, x: Edge, *, n: int, k: float, alpha: float, beta: float, data_format: str) -> Any:
    """ONNX's own `LRN` gives no energy, and ONNX Runtime takes only odd windows."""
    axis = 3 if is_channels_last(data_format) else 1
    squares = g.Pad((x * x).moved(axis, 1, 4), [0, (n - 1) // 2, 0, 0, 0, n // 2, 0, 0])
    energy = (k + alpha * squares.take(g.arange(x.size(axis))[:, None] + g.arange(n), 1).sum(2)).moved(1, axis, 4)
    return energy, x * energy**-beta


@normalization.l2_normalize.onnx
def _(g: Graph, x: Edge, *, axis: int, epsilon: float) -> Any:
    length = g.Sqrt((x * x).sum(axis, True) + epsilon)
    return x / length, length


@normalization.data_norm.onnx
def _(
    g: Graph, x: Edge, count: Edge, total: Edge, squares: Edge, scale: Edge | None, bias: Edge | None, *, slot_dim: int,
    enable_scale_and_shift: bool,
) -> Any:  # fmt: skip
    means, scales = total / count, g.Sqrt(count / squares)
    y = (x - means) * scales
    if enable_scale_and_shift and scale and bias:
        y = y * scale + bias
        if slot_dim > 0:
            y = y * (abs(x.take(g.arange(x.size(1)) / slot_dim * slot_dim, 1)) >= 1e-7).to(y.dtype)
    return y, means, scales


embedding.one_hot_column.onnx(
    lambda g, x, *, depth, dtype: x.to(dtypes.int64).equals(g.arange(depth)).to(dtype),
    dynamic="depth",
    ignores="allow_out_of_range",
)


@features.cos_sim.onnx
def _(g: Graph, x: Wire, y: Wire) -> Any:
    x, y = g.Flatten(x), g.Flatten(y)
    x_norm, y_norm = g.ReduceL2(x, axes=[1]), g.ReduceL2(y, axes=[1])
    return (x * y).sum(1, True) / (x_norm * y_norm), x_norm, y_norm


@features.cvm.onnx
def _(g: Graph, x: Edge, cvm: Edge, *, use_cvm: bool) -> Any:
    logs = g.Log(x[:, :2] + 1)
    return g.Concat(logs[:, :1], logs[:, 1:] - logs[:, :1], x[:, 2:], axis=1) if use_cvm else x[:, 2:]


@features.add_position_encoding.onnx
def _(g: Graph, x: Edge, *, alpha: float, beta: float) -> Any:
    if x.spec.lod_level:
        raise Unimplemented("It counts positions by a LoD.")
    half = (x.size(-1) / 2).to(dtypes.float64)
    exponents = g.Where(half > 1, g.arange(half, half.dtype) / (half - 1), 1)
    angles = g.arange(x.size(1), half.dtype)[:, None] / g.Pow(10000, exponents)
    angles = g.Mod(angles, 2 * math.pi, fmod=1).to(x.dtype)
    return alpha * x + beta * g.Concat(g.Sin(angles), g.Cos(angles), axis=1)


features.fsp.onnx(
    lambda g, x, y: x.reshape(0, 0, -1) @ y.reshape(0, 0, -1).permute(0, 2, 1) / (x.size(2) * x.size(3)).to(x.dtype)
)


@features.circular_correlation.onnx
def _(g: Graph, x: Edge, y: Edge) -> Any:
    columns = g.arange(x.size(1))[:, None] + g.arange(y.size(1)) - (y.size(1) - 1) / 2
    return (x.take(columns % x.size(1), 1) * y[:, None]).sum(2)


@features.similarity_focus.onnx
def _(g: Graph, x: Edge, *, axis: int, indexes: tuple[int, ...]) -> Any:
    def step(g: Graph, _: Wire, left: Wire, marked: Wire) -> Any:
        best = g.ArgMax(g.Flatten(left), axis=1)[..., None]
        row, column = rows.equals(best / left.size(2)), columns.equals(best % left.size(2))
        return g.Where(row | column, -math.inf, left), marked | (row & column)

    planes = x.moved(axis, 1, 4)
    rows, columns, marked = g.arange(planes.size(2))[:, None], g.arange(planes.size(3)), planes[:, 0] > math.inf
    for index in indexes:
        marked = g.loop(planes.size(2).at_most(planes.size(3)), step, planes[:, index], marked)[1]
    return g.Expand(marked[:, None].to(x.dtype), g.Shape(planes)).moved(1, axis, 4)


def _received(g: Graph, rows: Wire, rank: int, index: Wire, count: Wire, reduction: str) -> tuple[Wire, Wire]:
    """The reduced rows, with 0 for one that receives nothing, and for a mean how many went into each."""
    index, zeros = g.vector(index), g.full([count, g.Shape(rows, start=1)], 0, rows.dtype)
    if reduction in ("MAX", "MIN"):
        start = g.ScatterND(zeros, index[:, None], rows)
        return reduced_rows(g, start, index, rows, reduction.lower()), g.constant([], dtypes.int32)
    total = added_at(g, zeros, index, rows, 0, rank)
    if reduction == "SUM":
        return total, g.constant([], dtypes.int32)
    counted = added_at(g, g.full([count], 0, dtypes.int32), index, g.full(g.Shape(index), 1, dtypes.int32), 0, 1)
    return total / counted.at_least(1).to(total.dtype)[(..., *[None] * (rank - 1))], counted


def _count(g: Graph, x: Edge, out_size: Any) -> Wire:
    wanted = g.vector(out_size or [0])[0]
    return g.Where(wanted > 0, wanted, x.size(0))


def _message(g: Graph, x: Edge, index: Edge, y: Edge, second: Wire, message_op: str) -> Wire:
    rank = max(x.ndim, y.ndim)
    pairs = (x.take(g.vector(index)), x.ndim), (second, y.ndim)
    return g.node(message_op.title(), *(each[(slice(None), *[None] * (rank - ndim))] for each, ndim in pairs))


@graphs.segment_pool.onnx
def _(g: Graph, x: Edge, ids: Edge, *, pooltype: str) -> Any:
    return _received(g, x, x.ndim, ids, g.vector([ids, -1]).max() + 1, pooltype)[0]


@graphs.send_u_recv.onnx(dynamic="out_size")
def _(g: Graph, x: Edge, source: Edge, target: Edge, *, reduce_op: str, out_size: Any) -> Any:
    return _received(g, x.take(g.vector(source)), x.ndim, target, _count(g, x, out_size), reduce_op)


@graphs.send_ue_recv.onnx(dynamic="out_size")
def _(g: Graph, x: Edge, y: Edge, source: Edge, target: Edge, *, message_op: str, reduce_op: str, out_size: Any) -> Any:
    rows = _message(g, x, source, y, y, message_op)
    return _received(g, rows, max(x.ndim, y.ndim), target, _count(g, x, out_size), reduce_op)


graphs.send_uv.onnx(
    lambda g, x, y, source, target, *, message_op: _message(g, x, source, y, y.take(g.vector(target)), message_op)
)


@metrics.accuracy.onnx
def _(g: Graph, scores: Edge, indices: Edge, label: Edge, *, operation: Operation) -> Any:
    hits = g.Flatten(indices, axis=-1).to(dtypes.int64).equals(label.reshape(-1, 1).to(dtypes.int64)).any(1)
    correct, total = hits.sum(), hits.size(0).to(dtypes.int32)
    found = correct.to(dtypes.float32) / total.at_least(1).to(dtypes.float32), correct, total
    return tuple(g.as_declared(each, operation, "Accuracy") for each in found)


without_onnx("it is a metric that adds to running totals", metrics.auc, metrics.mean_iou, metrics.precision_recall)
without_onnx("it changes its table, and an ONNX model has no state", embedding.embedding_renorm_)
without_onnx("it reads the bytes of one element type as another", embedding.quantized_lookup)
without_onnx("it walks a graph or a tree", graphs.reindex_graph, graphs.sample_neighbors, features.tree_conv)
without_onnx("it seeds a dropout in training", dropout.dropout_seed)
