"""The losses that Paddle has an op for, besides cross entropy of classes, and two ops that go with them.

As in Paddle, the labels of the binary cross entropies and the target of the divergence get no gradient.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.native import team
from paddlewheel.ops.creation.ranges import as_operand
from paddlewheel.ops.loss.cross_entropy import softmax_with_cross_entropy
from paddlewheel.ops.math import arithmetic, reduction, summation, unary
from paddlewheel.ops.nn import native_softmax
from paddlewheel.ops.rules import agreed, broadcast_shapes, same
from paddlewheel.ops.shape import layout
from paddlewheel.schema import FLOAT32, Legacy, Pir, Spec

_LEAST_IN_VECTORS = 1 << 13


def _alike(x: Spec, label: Spec, *others: Any) -> Spec:
    if x.ndim != label.ndim:
        raise InvalidArgument(f"The input {list(x.shape)} and the label {list(label.shape)} must have one shape.")
    return x.shaped(agreed(*pair, "The sizes of input and label") for pair in zip(x.shape, label.shape, strict=True))


class _BinaryLoss(torch.autograd.Function):
    """PyTorch's binary cross entropy, whose own kernel takes one element at a time, in five times as long."""

    @staticmethod
    def forward(context: Any, x: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(x, label)
        yes, no = x.log().clamp_(min=-100), x.neg().log1p_().clamp_(min=-100)
        return no.mul_(label - 1).sub_(yes.mul_(label))

    @staticmethod
    def backward(context: Any, grad: torch.Tensor) -> Any:
        x, label = context.saved_tensors
        return grad * (x - label) / ((1 - x) * x).clamp(min=1e-12), None


@op(legacy="bce_loss", pir=True, infer=_alike, precision=FLOAT32)
def bce_loss(x: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
    label = label.detach().to(x.dtype)
    if x.numel() >= _LEAST_IN_VECTORS and x.shape == label.shape and team.takes(x) and team.takes(label):
        lowest, highest = x.detach().aminmax()
        if lowest.item() >= 0 and highest.item() <= 1:
            return _BinaryLoss.apply(x, label)
    try:
        return functional.binary_cross_entropy(x, label, reduction="none")
    except RuntimeError:  # Unlike PyTorch, Paddle takes labels outside 0 to 1. A wrong `x` is refused again below.
        no, yes = (functional.binary_cross_entropy(x, torch.full_like(x, each), reduction="none") for each in (0, 1))
        return (1 - label) * no + label * yes


@op(
    legacy=Legacy("sigmoid_cross_entropy_with_logits", pos_weight="pos_weight"),
    pir=True,
    infer=_alike,
    precision=FLOAT32,
)
def sigmoid_cross_entropy_with_logits(
    x: torch.Tensor,
    label: torch.Tensor,
    pos_weight: torch.Tensor | None,
    *,
    normalize: bool = False,
    ignore_index: int = -100,
) -> torch.Tensor:
    """With `normalize`, each loss is divided by the number of labels that are not ignored."""
    counted, label = label != ignore_index, label.detach().to(x.dtype)
    pos_weight = None if pos_weight is None else pos_weight.detach()
    loss = functional.binary_cross_entropy_with_logits(x, label, pos_weight=pos_weight, reduction="none")
    loss = torch.where(counted, loss, 0)
    return loss / counted.sum().clamp(min=1) if normalize else loss


@sigmoid_cross_entropy_with_logits.gradient
def _(
    x: torch.Tensor,
    label: torch.Tensor,
    pos_weight: torch.Tensor | None,
    out_grad: torch.Tensor,
    *,
    normalize: bool,
    ignore_index: int,
) -> torch.Tensor:
    counted, label = label != ignore_index, label.to(x.dtype)
    positive = label if pos_weight is None else label * pos_weight
    slope = x.sigmoid() - label if pos_weight is None else (positive + 1 - label) * x.sigmoid() - positive
    return torch.where(counted, slope * (out_grad / counted.sum().clamp(min=1) if normalize else out_grad), 0)


@op(
    legacy=Legacy("kldiv_loss", out="Loss", named="kl_div", later="log_target"),
    pir=True,
    infer=lambda x, target, *, reduction: x.shaped(
        broadcast_shapes(x.shape, target.shape) if reduction == "none" else ()
    ),
    precision=FLOAT32,
)
def kldiv_loss(
    x: torch.Tensor, target: torch.Tensor, *, reduction: str = "mean", log_target: bool = False
) -> torch.Tensor:
    target = target.detach()
    if log_target:
        loss = target.exp() * (target - x)
    else:
        loss = torch.where(target <= 0, 0, target * (torch.where(target <= 0, 1, target).log() - x))
    if reduction == "batchmean":
        return loss.sum() / (len(x) if x.ndim else 1)
    return loss if reduction == "none" else loss.sum() if reduction == "sum" else loss.mean()


@op(
    legacy=Legacy("nll_loss", out=("Out", "Total_weight")),
    pir=Pir(wide="ignore_index"),
    infer=lambda x, label, weight, *, reduction: (x.shaped(label.shape if reduction == "none" else ()), x.shaped(())),
    precision=FLOAT32,
)
def nll_loss(
    x: torch.Tensor,
    label: torch.Tensor,
    weight: torch.Tensor | None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> tuple[torch.Tensor, torch.Tensor]:
    """The loss, and the weight of the labels that count. Where none does, the mean is 0."""
    label, weight = label.long(), None if weight is None else weight.detach().to(x.dtype)
    if x.ndim == 2 and label.shape[1:] == (1,):  # Paddle's files may hold the labels as a column.
        label = label[:, 0]
    loss = functional.nll_loss(x, label, weight, ignore_index=ignore_index, reduction="none")
    counted = label != ignore_index
    total = (counted if weight is None else weight[label * counted] * counted).sum().to(x.dtype)
    if reduction == "none":
        return loss, torch.zeros_like(total)
    return loss.sum() / torch.where(total == 0, 1, total) if reduction == "mean" else loss.sum(), total


@op(
    legacy=Legacy("huber_loss", out=("Out", "Residual")),
    pir=True,
    infer=lambda x, y: (x.shaped(broadcast_shapes(x.shape, y.shape)),) * 2,
    precision=FLOAT32,
)
def huber_loss(x: torch.Tensor, y: torch.Tensor, *, delta: float = 1.0) -> tuple[torch.Tensor, torch.Tensor]:
    residual = y - x
    distance = residual.abs()
    return torch.where(distance <= delta, 0.5 * residual * residual, delta * (distance - delta / 2)), residual.detach()


@op(legacy=Legacy("log_loss", out="Loss"), pir=True, infer=_alike, precision=FLOAT32)
def log_loss(predicted: torch.Tensor, labels: torch.Tensor, *, epsilon: float = 1e-4) -> torch.Tensor:
    return -labels * (predicted + epsilon).log() - (1 - labels) * (1 - predicted + epsilon).log()


@log_loss.gradient
def _(predicted: torch.Tensor, labels: torch.Tensor, out_grad: torch.Tensor, *, epsilon: float) -> torch.Tensor:
    slope = (1 - labels) / (1 - predicted + epsilon) - labels / (predicted + epsilon)
    return (slope * out_grad).sum_to_size(predicted.shape)


@op(legacy="label_smooth", pir=True, infer=same)
def label_smooth(x: torch.Tensor, prior_dist: torch.Tensor | None, *, epsilon: float = 0.0) -> torch.Tensor:
    return (1 - epsilon) * x + epsilon * (1 / x.shape[-1] if prior_dist is None else prior_dist.flatten())


@op(
    legacy=Legacy("bilinear_tensor_product", named="bilinear"),
    pir=True,
    infer=lambda x, y, weight, bias: x.shaped((x.shape[0], weight.shape[0])),
)
def bilinear(x: torch.Tensor, y: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return functional.bilinear(x, y, weight, None if bias is None else bias.flatten())


@op(listed_as="softmax_with_cross_entropy")
def mean_cross_entropy(logits: torch.Tensor, label: torch.Tensor, *, ignore_index: int) -> torch.Tensor:
    """The usual loss in one call: over the last axis, and averaged over the labels that count, or 0 if none does."""
    if label.is_floating_point() or label.shape[: logits.ndim - 1] != logits.shape[:-1]:
        raise InvalidArgument("There must be one integer label for each row of logits, unless `soft_label` is set.")
    rows, label = logits if logits.ndim == 2 else logits.reshape(-1, logits.shape[-1]), label.reshape(-1).long()
    if (losses := native_softmax.cross_entropy(rows, label, 1, ignore_index)) is not None:
        return losses.sum() / (label != ignore_index).sum().clamp(min=1)
    logs = summation.log_softmax(rows, 1)
    if rows.is_cpu:
        loss = functional.nll_loss(logs, label, ignore_index=ignore_index)
        if loss.item() >= 0:
            return loss
    total = functional.nll_loss(logs, label, ignore_index=ignore_index, reduction="sum")
    return total / (label != ignore_index).sum().clamp(min=1)


@mean_cross_entropy.decompose
def _(logits: Any, label: Any, *, ignore_index: int) -> Any:
    column = layout.unsqueeze(label, axes=[-1]) if label.ndim < logits.ndim else label
    loss = softmax_with_cross_entropy(logits, column, ignore_index=ignore_index)[0]
    counted = as_operand(label != ignore_index, loss.dtype)
    return arithmetic.divide(reduction.sum(loss), unary.clip(reduction.sum(counted), min=1.0))
