"""Losses over classes, and over sequences of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import paddle
from paddle._core.checks import one_of
from paddle._core.dialect import scalar
from paddle.nn._arguments import floating, size_of, tensor
from paddle.nn.functional.value_losses import REDUCTIONS, reduced
from paddlewheel.core.errors import InvalidArgument, OutOfRange, Unimplemented
from paddlewheel.dispatch import beside
from paddlewheel.ops.linalg import matmul
from paddlewheel.ops.loss import alignment, cross_entropy as ops, pointwise, sampled
from paddlewheel.ops.nn import activation, batch_norm, embedding
from paddlewheel.values.tensor import Tensor

__all__ = [
    "adaptive_log_softmax_with_loss", "class_center_sample", "cross_entropy", "ctc_loss", "dice_loss", "hsigmoid_loss",
    "margin_cross_entropy", "nll_loss", "npair_loss", "rnnt_loss", "softmax_with_cross_entropy",
]  # fmt: skip


def _weighted_mean(loss: Tensor, weights: Tensor) -> Tensor:
    """`loss` is weighted already. Where all weights are zero, so is the result."""
    total = weights.sum()
    return loss.sum() / (total + (~total.astype("bool")).astype(total.dtype))


def _with_class_axis(label: Tensor, scores: Tensor, axis: int) -> Tensor:
    return label.unsqueeze(axis) if label.ndim < scores.ndim else label


def _class_ids(label: Tensor, scores: Tensor, axis: int) -> Tensor:
    """Paddle takes ids that are stored as floats."""
    if label.ndim == scores.ndim and label.shape[axis] != 1:
        raise InvalidArgument(
            f"Expected one class id for each row of {scores.shape}, but the labels have the shape {label.shape}.",
            hint="For distributions over the classes, pass soft_label=True.",
        )
    return label.astype("int64")


def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """The cross entropy of logits along `axis` and of class ids or, with `soft_label`, of distributions.

    The mean is over the labels that are not `ignore_index`, weighted by their classes' `weight`. Without
    `use_softmax` the input is probabilities.
    """
    rank = tensor(input, "input").ndim
    if not rank or tensor(label, "label").ndim not in (rank, rank - 1):
        raise InvalidArgument(f"Labels of shape {label.shape} do not fit an input of shape {input.shape}.")
    if label.dtype.is_floating_point and not (soft_label or label_smoothing):
        label = _class_ids(label, input, axis)
    plain = weight is None and not soft_label and not label_smoothing and use_softmax
    if plain and reduction == "mean" and axis in (-1, rank - 1):
        return scalar(pointwise.mean_cross_entropy(input, label, ignore_index=ignore_index, name=name))
    one_of(reduction, REDUCTIONS, "reduction")
    if soft_label and ignore_index >= 0:
        raise InvalidArgument(f"Soft labels cannot be ignored, but `ignore_index` is {ignore_index}.")
    classes, target = input.shape[axis], _with_class_axis(label, input, axis)
    if weight is not None and classes not in (weight.shape[-1], -1):
        raise InvalidArgument(f"`weight` must have a value for each of {classes} classes, but has {weight.shape[-1]}.")
    along = [-1 if each == axis % rank else 1 for each in range(rank)]
    soft = label.dtype.is_floating_point if label_smoothing else soft_label
    shares = ids = None
    if not soft:
        counted = target != ignore_index
        ids, shares = (target * counted.astype(target.dtype)), counted.astype(input.dtype)
    if label_smoothing:
        if ids is not None:
            order = [*range(rank - 1)]
            order.insert(axis % rank, rank - 1)
            target = embedding.one_hot(ids.squeeze(axis), depth=classes).transpose(order)
        target = target.astype(input.dtype) * (1 - label_smoothing) + label_smoothing / classes
    soft = soft or bool(label_smoothing)
    settings = {"ignore_index": ignore_index, "axis": axis}
    if soft or not use_softmax:
        settings.update(soft_label=soft, use_softmax=use_softmax)
        loss = ops.softmax_with_cross_entropy(floating(input, "input"), target, **settings)[0]
    else:
        loss = ops.loss_of_classes(floating(input, "input"), target, **settings)
    if weight is not None:
        weight = weight.astype(input.dtype)
        if soft:
            picked = (target * weight.reshape(along)).sum(axis, keepdim=True)
        else:
            picked = embedding.embedding(ids, weight.reshape([-1, 1])).squeeze(-1)
        shares = picked if shares is None else picked * shares
    if shares is not None and (soft or weight is not None):
        loss = loss * shares
    if reduction == "mean" and shares is not None:
        return _weighted_mean(loss, shares)
    return reduced(loss.squeeze(axis) if label.ndim < rank and not label_smoothing else loss, reduction, name)


def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """The cross entropy of each row, with size 1 on `axis`. It is always computed in the stable way."""
    if tensor(label, "label").dtype.is_floating_point and not soft_label:
        label = _class_ids(label, logits, axis)
    label = _with_class_axis(label, logits, axis)
    found = ops.softmax_with_cross_entropy(logits, label, soft_label=soft_label, ignore_index=ignore_index, axis=axis)
    return found if return_softmax else found[0]


def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the log-probability, along axis 1, of each label."""
    one_of(reduction, REDUCTIONS, "reduction")
    if input.ndim < 2 or label.ndim not in (input.ndim, input.ndim - 1) or 0 in input.shape[1:2]:
        raise InvalidArgument(f"Expected input [N, C, ...] and labels [N, ...], not {input.shape} and {label.shape}.")
    label = label.squeeze(1) if label.ndim == input.ndim else label
    if input.ndim in (2, 4):
        return scalar(
            pointwise.nll_loss(input, label, weight, ignore_index=ignore_index, reduction=reduction, name=name)[0]
        )
    loss = nll_loss(input.reshape([0, 0, 1, -1]), label.reshape([0, 1, -1]), weight, ignore_index, reduction, name)
    return loss.reshape([0, *label.shape[1:]]) if reduction == "none" else loss


def dice_loss(input: Tensor, label: Tensor, epsilon: float = 1e-05, name: str | None = None) -> Tensor:
    """One minus the overlap of probabilities [N, ..., C] and class ids [N, ..., 1], averaged over the batch."""
    if input.ndim < 2 or label.ndim != input.ndim or label.shape[-1] not in (1, -1):
        raise InvalidArgument(
            f"Expected input [N, ..., C] and labels [N, ..., 1], not {input.shape} and {label.shape}."
        )
    wanted = embedding.one_hot(label.squeeze(-1), depth=size_of(input, -1), dtype=input.dtype)
    axes = list(range(1, input.ndim))
    return (1 - 2 * (input * wanted).sum(axes) / (input.sum(axes) + wanted.sum(axes) + epsilon)).mean()


def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """The cross entropy of each anchor's similarities and the positives that share its label, plus an L2 term."""
    alike = (labels.reshape([-1, 1]) == labels.reshape([1, -1])).astype(floating(anchor, "anchor").dtype)
    lengths = anchor.square().sum(1).mean() + floating(positive, "positive").square().sum(1).mean()
    scores = matmul.matmul(anchor, positive, transpose_y=True)
    return cross_entropy(scores, alike / alike.sum(1, keepdim=True), soft_label=True) + 0.25 * l2_reg * lengths


def hsigmoid_loss(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The loss of the binary decisions on the way to each label in a tree of classes. `is_sparse` is a hint."""
    if num_classes < 2 and path_table is None:
        raise InvalidArgument(f"`num_classes` must be at least 2, but it is {num_classes}.")
    return sampled.hsigmoid_loss(
        floating(input, "input"), weight, label, path_table, path_code, bias, num_classes=num_classes, name=name
    )[0]


def _check_all_classes_are_here(group: Any) -> None:
    if not (group is None or group is False or hasattr(group, "nranks")):
        raise InvalidArgument(f"`group` must be None, False or a group of ranks, but it is {group!r}.")
    if group is not False and (batch_norm.rank_count() if group is None else group.nranks) > 1:
        raise Unimplemented("Classes cannot be split across ranks.", hint="Pass group=False, with all classes on each.")


def margin_cross_entropy(
    logits: Tensor,
    label: Tensor,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    group: Any = None,
    return_softmax: bool = False,
    reduction: str | None = "mean",
) -> Any:
    """ArcFace: cross entropy of scaled cosines, with that of the label made `cos(margin1 · θ + margin2) - margin3`."""
    _check_all_classes_are_here(group)
    label = _with_class_axis(label, logits, -1)
    wanted = embedding.one_hot(label.squeeze(-1), depth=logits.shape[-1], dtype=logits.dtype)
    cosine = (logits * wanted).sum(-1, keepdim=True)
    change = (cosine.acos() * margin1 + margin2).cos() - margin3 - cosine
    loss, probabilities = ops.softmax_with_cross_entropy((logits + wanted * change) * scale, label)
    loss = reduced(loss, reduction or "none")
    return (loss, probabilities) if return_softmax else loss


def class_center_sample(label: Tensor, num_classes: int, num_samples: int, group: Any = None) -> tuple[Tensor, Tensor]:
    """Choose the classes in `label`, and others at random up to `num_samples`. Gives the new labels and those."""
    _check_all_classes_are_here(group)
    if num_samples > num_classes or label.ndim != 1:
        raise InvalidArgument(
            f"Cannot sample {num_samples} of {num_classes} classes for labels of shape {label.shape}."
        )
    present = embedding.one_hot(label, depth=num_classes).max(0)
    position = paddle.arange(num_classes, dtype="float32")
    order = paddle.where(present > 0, position - num_classes, paddle.rand([num_classes], "float32")).argsort()
    renumbered = (present.cumsum() - 1).astype(label.dtype).gather(label)
    return renumbered, order[: present.sum().astype("int64").clip(min=num_samples)].astype(label.dtype)


def adaptive_log_softmax_with_loss(
    input: Tensor,
    label: Tensor,
    head_weight: Tensor,
    tail_weights: Sequence[Sequence[Tensor]],
    cutoffs: Sequence[int],
    head_bias: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The log-probability of each label and the mean loss, where rare classes lie in clusters that end at `cutoffs`."""
    if input.ndim != label.ndim + 1 or label.ndim > 1:
        raise InvalidArgument(f"Expected input [N, D] and labels [N], but got {input.shape} and {label.shape}.")
    rows, ids = input.reshape([-1, input.shape[-1]]), label.reshape([-1, 1]).astype("int64")
    edges = np.cumsum([cutoffs[0], *(weights[1].shape[1] for weights in tail_weights)]).tolist()
    if beside.finds(ids, lambda ids: (ids < 0) | (ids >= edges[-1])):
        raise OutOfRange(
            f"Labels must be from 0 to {edges[-1] - 1}, but they span {int(ids.min())} to {int(ids.max())}."
        )
    in_head, found = ids, paddle.zeros_like(ids, rows.dtype)
    for cluster, (projection, weight) in enumerate(tail_weights):
        inside = (ids >= edges[cluster]) & (ids < edges[cluster + 1])
        in_head = paddle.where(inside, paddle.full_like(ids, edges[0] + cluster), in_head)
        members = inside.flatten().nonzero().flatten()
        scores = activation.log_softmax(rows.gather(members) @ projection @ weight)
        found = found.scatter(members, scores.take_along_axis(ids.gather(members) - edges[cluster], 1))
    found = found + activation.log_softmax(matmul.linear(rows, head_weight, head_bias)).take_along_axis(in_head, 1)
    return found.reshape(label.shape), -found.mean()


def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> Tensor:
    """Connectionist temporal classification of logits [T, N, C]. The mean is of each loss over its label's length.

    As in Paddle, a label that is too long for its input costs 0, with or without `zero_infinity`.
    """
    loss = alignment.warpctc(log_probs, labels, input_lengths, label_lengths, blank=blank, norm_by_times=norm_by_times)
    loss = loss.squeeze(-1)
    return reduced(loss / label_lengths.astype(loss.dtype).clip(min=1.0) if reduction == "mean" else loss, reduction)


def rnnt_loss(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.001,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The transducer's loss, of log-probabilities [N, T, U + 1, C]."""
    loss = alignment.warprnnt(input, label, input_lengths, label_lengths, blank=blank, fastemit_lambda=fastemit_lambda)
    return reduced(loss, reduction, name)
