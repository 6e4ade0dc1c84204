"""ONNX rules of losses."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.ir import Edge, Graph, Operation, Wire
from paddlewheel.ops.loss import alignment, cross_entropy, per_row, pointwise, sampled
from paddlewheel.ops.loss.cross_entropy import LARGEST_LOSS
from paddlewheel.schema import without_onnx


def _picked(g: Graph, x: Wire, label: Edge, axis: int, rank: int, ignore_index: int, filler: float) -> Wire:
    """The element of each label, on an axis of size 1."""
    ids = (label if label.ndim == rank else g.Unsqueeze(label, [axis])).to(dtypes.int64)
    ignored = ids.equals(ignore_index)
    return g.Where(ignored, filler, g.GatherElements(x, g.Where(ignored, 0, ids), axis=axis))


@cross_entropy.softmax_with_cross_entropy.onnx
def _(g: Graph, x: Edge, label: Edge, *, soft_label: bool, use_softmax: bool, ignore_index: int, axis: int) -> Any:
    limits = np.finfo(x.dtype.numpy)
    logs = g.LogSoftmax(x, axis=axis) if use_softmax else g.Log(x.at_least(limits.tiny))
    if soft_label:
        loss = -(label * logs.at_least(limits.min)).sum(axis, True)
    else:
        loss = -_picked(g, logs, label, axis, x.ndim, ignore_index, 0)
    return loss, g.Exp(logs) if use_softmax else x


def _of_probabilities(g: Graph, x: Edge, label: Edge, ignore_index: int) -> Any:
    matched = _picked(g, x, label, -1, x.ndim, ignore_index, 1)
    return (-g.Log(matched)).at_most(LARGEST_LOSS).shaped(g.Shape(label))


@cross_entropy.cross_entropy2.onnx
def _(g: Graph, x: Edge, label: Edge, *, ignore_index: int) -> Any:
    return _of_probabilities(g, x, label, ignore_index), _picked(g, x, label, -1, x.ndim, ignore_index, 0)


@cross_entropy.cross_entropy.onnx
def _(g: Graph, x: Edge, label: Edge, *, soft_label: bool, ignore_index: int) -> Any:
    if soft_label:
        return -(label * g.Log(x).at_least(-LARGEST_LOSS)).sum(-1, True)
    return _of_probabilities(g, x, label, ignore_index)


@cross_entropy.margin_cross_entropy.onnx
def _(g: Graph, x: Edge, label: Edge, *, margin1: float, margin2: float, margin3: float, scale: float) -> Any:
    ids = g.vector(label)[:, None]
    cosine = g.Cos(g.Acos(g.GatherElements(x, ids, axis=1)) * margin1 + margin2) - margin3
    logs = g.LogSoftmax(g.ScatterElements(x, ids, cosine, axis=1) * scale, axis=-1)
    return g.Exp(logs), -g.GatherElements(logs, ids, axis=1)


def _huber(g: Graph, residual: Wire, delta: float) -> Wire:
    return g.Where(abs(residual) <= delta, residual * residual * 0.5, (abs(residual) - delta / 2) * delta)


@per_row.smooth_l1.onnx
def _(g: Graph, x: Edge, y: Edge, inside: Edge | None, outside: Edge | None, *, sigma: float) -> Any:
    difference = (x - y) * inside if inside else x - y
    loss = _huber(g, difference, sigma**-2) * sigma**2
    return g.Flatten(loss * outside if outside else loss).sum(1, True), difference


@per_row.rank_loss.onnx
def _(g: Graph, label: Edge, left: Edge, right: Edge) -> Any:
    lead = left.shaped(g.Shape(label)) - right.shaped(g.Shape(label))
    return g.Softplus(lead) - label * lead


@per_row.margin_rank_loss.onnx
def _(g: Graph, x1: Edge, x2: Edge, label: Edge, *, margin: float) -> Any:
    loss = g.Relu(margin - label * (x1 - x2))
    return loss, (loss > 0).to(loss.dtype)


@per_row.bpr_loss.onnx
def _(g: Graph, x: Edge, label: Edge) -> Any:
    ids = label.to(dtypes.int64).shaped([g.Shape(x, end=-1), 1])
    against = g.Where(g.arange(x.size(-1)).equals(ids), 0, g.Softplus(x - g.GatherElements(x, ids, axis=-1)))
    return against.sum(-1, True) / (x.size(-1) - 1).to(x.dtype)


@per_row.teacher_student_sigmoid_loss.onnx(ignores="soft_max_up_bound soft_max_lower_bound")
def _(g: Graph, x: Edge, label: Edge) -> Any:
    clicked = ((label >= 1) | ((label >= -1) & (label < 0))).to(x.dtype)
    return g.Softplus(x) - x * clicked + g.Where(label >= 0, g.Softplus(x) - x * (label - clicked), 0)


@per_row.modified_huber_loss.onnx
def _(g: Graph, x: Edge, y: Edge) -> Any:
    margin = x * (y * 2 - 1)
    return margin, g.Where(margin < -1, margin * -4, g.Relu(1 - margin) ** 2)


@per_row.squared_l2_distance.onnx
def _(g: Graph, x: Edge, y: Edge) -> Any:
    difference = g.Flatten(x) - g.Flatten(y)
    return difference, (difference * difference).sum(1, True)


per_row.hinge_loss.onnx(lambda g, x, labels: g.Relu(1 - x * (labels * 2 - 1)))
pointwise.huber_loss.onnx(lambda g, x, y, *, delta: (_huber(g, y - x, delta), y - x))
pointwise.log_loss.onnx(lambda g, x, y, *, epsilon: -y * g.Log(x + epsilon) - (1 - y) * g.Log(1 - x + epsilon))


@pointwise.bce_loss.onnx
def _(g: Graph, x: Edge, label: Edge) -> Any:
    share = label.to(x.dtype)
    return (share - 1) * g.Log(1 - x).at_least(-100) - share * g.Log(x).at_least(-100)


@pointwise.sigmoid_cross_entropy_with_logits.onnx
def _(g: Graph, x: Edge, label: Edge, pos_weight: Edge | None, *, normalize: bool, ignore_index: int) -> Any:
    share, counted = label.to(x.dtype), ~label.equals(ignore_index)
    loss = (1 - share) * g.Softplus(x) + (share * pos_weight if pos_weight else share) * g.Softplus(-x)
    loss = g.Where(counted, loss, 0)
    return loss / counted.sum().at_least(1).to(x.dtype) if normalize else loss


@pointwise.kldiv_loss.onnx
def _(g: Graph, x: Edge, target: Edge, *, operation: Operation, reduction: str, log_target: bool) -> Any:
    loss = g.Exp(target) * (target - x) if log_target else g.Where(target <= 0, 0, target * (g.Log(target) - x))
    if reduction == "none":
        return loss
    total = loss.mean() if reduction == "mean" else loss.sum()
    return g.as_declared(
        total / x.size(0).to(x.dtype) if reduction == "batchmean" and x.ndim else total, operation, "Loss"
    )


@pointwise.nll_loss.onnx
def _(
    g: Graph, x: Edge, label: Edge, weight: Edge | None, *, operation: Operation, ignore_index: int, reduction: str
) -> Any:
    weights = g.Expand(g.per_channel(weight, x).to(x.dtype) if weight else g.number(1, x), g.Shape(x))
    scores, shares = (_picked(g, each, label, 1, x.ndim, ignore_index, 0)[:, 0] for each in (x, weights))
    loss, total = -scores * shares, shares.sum()
    if reduction == "none":
        return loss, g.as_declared(total * 0, operation, "Total_weight")
    loss = loss.sum() / g.Where(total.equals(0), 1, total) if reduction == "mean" else loss.sum()
    return g.as_declared(loss, operation), g.as_declared(total, operation, "Total_weight")


@pointwise.label_smooth.onnx
def _(g: Graph, x: Edge, prior: Edge | None, *, epsilon: float) -> Any:
    return x * (1 - epsilon) + (prior.reshape(-1) if prior else 1 / x.size(-1).to(x.dtype)) * epsilon


@pointwise.bilinear.onnx
def _(g: Graph, x: Edge, y: Edge, weight: Edge, bias: Edge | None) -> Any:
    out = (g.Flatten(x, axis=-1) @ weight * g.Flatten(y, axis=-1)).sum(-1).permute(1, 0)
    return (out + bias.reshape(-1) if bias else out).reshape(g.Shape(x, end=-1), -1)


without_onnx("it draws samples for training", sampled.nce, sampled.sample_logits)
without_onnx(
    "it is a loss over alignments, a tree or moving centres, which only training computes",
    alignment.warpctc, alignment.warprnnt, sampled.hsigmoid_loss, per_row.center_loss,
)  # fmt: skip
