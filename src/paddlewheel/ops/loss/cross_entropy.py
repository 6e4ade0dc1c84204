"""Cross entropy, of logits and of probabilities. A hard label has size 1 on the class axis, or lacks that axis."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.nn import functional

from paddlewheel.backend import kernels
from paddlewheel.core.errors import InvalidArgument, Unimplemented, WrongType
from paddlewheel.dispatch import op
from paddlewheel.ops.math import summation
from paddlewheel.ops.nn import native_softmax
from paddlewheel.ops.nn.activation import logs_of_shares
from paddlewheel.ops.rules import agreed, as_axis, same, sum_to, with_size
from paddlewheel.schema import FLOAT32, Legacy, Op, Pir, Spec

LARGEST_LOSS = 1e20  # What Paddle gives in place of the infinite loss of a probability of zero.


def label_indices(scores: torch.Tensor, label: torch.Tensor, axis: int) -> torch.Tensor:
    if label.dtype is not torch.int64:
        if label.is_floating_point():
            raise WrongType("Labels must be integers, unless `soft_label` is set.")
        label = label.long()
    if label.ndim < scores.ndim:
        label = label.unsqueeze(axis)
    if label.shape != with_size(scores.shape, axis, 1):
        raise InvalidArgument(f"There must be one label for each distribution along axis {axis}.")
    return label


def negated_pick(scores: torch.Tensor, label: torch.Tensor, axis: int, ignore_index: int) -> torch.Tensor:
    """Minus the score of each label, or zero where it is ignored."""
    rows = scores
    if not (
        scores.ndim == 2 and axis in (1, -1) and label.dtype is torch.int64 and label.shape == (scores.shape[0], 1)
    ):
        label = label_indices(scores, label, axis)
        if scores.ndim == 4 and axis in (1, -3) and scores.numel():  # Images need no copy.
            return functional.nll_loss(scores, label[:, 0], ignore_index=ignore_index, reduction="none")[:, None]
        rows = scores.movedim(axis, -1).reshape(-1, scores.shape[axis])
    return functional.nll_loss(rows, label.reshape(-1), ignore_index=ignore_index, reduction="none").view(label.shape)


def _loss(logs: torch.Tensor, label: torch.Tensor, soft_label: bool, axis: int, ignore_index: int) -> torch.Tensor:
    if soft_label:  # A class that is masked with minus infinity, and has no share of the label, costs nothing.
        return -(label * logs.clamp(min=torch.finfo(logs.dtype).min)).sum(axis, keepdim=True)
    return negated_pick(logs, label, axis, ignore_index)


def _loss_spec(x: Spec, label: Spec, soft_label: bool, axis: int = -1) -> Spec:
    axis, shape = as_axis(axis, x.ndim), list(label.shape)
    if label.ndim == x.ndim - 1 and not soft_label:
        shape.insert(axis, 1)
    if len(shape) != x.ndim:
        raise InvalidArgument(f"The labels {list(label.shape)} do not fit the scores {list(x.shape)}.")
    for want, got in zip(x.shape if soft_label else with_size(x.shape, axis, 1), shape, strict=True):
        agreed(want, got, "The sizes that the labels need and those that they have")
    return x.shaped(with_size(x.shape, axis, 1))


@op(
    name="cross_entropy_with_softmax",
    legacy=Legacy("softmax_with_cross_entropy", out=("Loss", "Softmax"), extra={"numeric_stable_mode": True}),
    pir=Pir(results="Softmax Loss", extra={"numeric_stable_mode": True}),
    infer=lambda logits, label, *, soft_label, axis: (_loss_spec(logits, label, soft_label, axis), same(logits)),
    precision=FLOAT32,
)
def softmax_with_cross_entropy(
    logits: torch.Tensor,
    label: torch.Tensor,
    *,
    soft_label: bool = False,
    use_softmax: bool = True,
    ignore_index: int = -100,
    axis: int = -1,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The loss, with size 1 on `axis`, and the probabilities. Without `use_softmax` the input is probabilities."""
    least = torch.finfo(logits.dtype).tiny
    logs = summation.log_softmax(logits, axis) if use_softmax else logits.clamp(min=least).log()
    return _loss(logs, label, soft_label, axis, ignore_index), logs.exp() if use_softmax else logits.clone()


@softmax_with_cross_entropy.saving
def _(logits: Any, label: Any, *, soft_label: bool, ignore_index: int, axis: int, **_: Any) -> tuple[Any, Any, Any]:
    logs = summation.log_softmax(logits, axis)
    return _loss(logs, label, soft_label, axis, ignore_index), logs.exp(), logs


@softmax_with_cross_entropy.gradient_when(lambda attrs: attrs["use_softmax"])
def _(label: Any, saved: Any, out_grad: Any, *, soft_label: bool, ignore_index: int, axis: int) -> torch.Tensor:
    if not soft_label:
        return logits_gradient(label, saved, out_grad, ignore_index=ignore_index, axis=axis)
    weights = sum_to(label * -out_grad, saved.shape).to(saved.dtype)
    weights.masked_fill_(saved == -math.inf, 0)
    return weights.addcmul(saved.exp(), weights.sum(axis, True), value=-1)


def logits_gradient(
    label: torch.Tensor, saved: torch.Tensor, out_grad: torch.Tensor, *, ignore_index: int, axis: int
) -> torch.Tensor:
    if saved.ndim == 2 and axis in (1, -1) and label.dtype is torch.int64:
        picked = kernels.nll_loss_backward(
            out_grad.reshape(-1), saved, label.reshape(-1), None, 0, ignore_index, saved.new_empty(())
        )
        return kernels.log_softmax_backward(picked, saved, 1, saved.dtype)
    label = label_indices(saved, label, axis)
    counted = label != ignore_index
    weight = out_grad * counted
    return (saved.exp() * weight).scatter_add_(axis, label * counted, -weight)


@op(listed_as="softmax_with_cross_entropy")
def loss_of_classes(logits: torch.Tensor, label: torch.Tensor, *, ignore_index: int, axis: int) -> torch.Tensor:
    """`softmax_with_cross_entropy` of hard labels, for a caller that has no use for the probabilities."""
    loss = native_softmax.cross_entropy(logits, label_indices(logits, label, axis), axis, ignore_index)
    return negated_pick(summation.log_softmax(logits, axis), label, axis, ignore_index) if loss is None else loss


@loss_of_classes.decompose
def _(logits: Any, label: Any, *, ignore_index: int, axis: int) -> Any:
    return softmax_with_cross_entropy(logits, label, ignore_index=ignore_index, axis=axis)[0]


def _traced_shares(logits: torch.Tensor, label: torch.Tensor, *, ignore_index: int, axis: int) -> tuple[Any, Any, Any]:
    logs = logs_of_shares(logits, axis)
    return negated_pick(logs, label, axis, ignore_index), logs.exp(), logs


def _softmax_then_cross_entropy(
    logits: torch.Tensor, label: torch.Tensor, *, ignore_index: int, axis: int = -1
) -> tuple[torch.Tensor, torch.Tensor]:
    """What the compiler makes of those two ops. Unlike `softmax_with_cross_entropy`, it has the floor of `softmax`."""
    return _traced_shares(logits, label, ignore_index=ignore_index, axis=axis)[:2]


softmax_then_cross_entropy = Op(_softmax_then_cross_entropy, name="softmax_then_cross_entropy")
softmax_then_cross_entropy.saving(_traced_shares)
softmax_then_cross_entropy.gradient(logits_gradient)


def _of_probabilities(x: torch.Tensor, label: torch.Tensor, ignore_index: int) -> tuple[torch.Tensor, torch.Tensor]:
    indices = label_indices(x, label, -1)
    matched = torch.where(indices == ignore_index, 1, -negated_pick(x, indices, -1, ignore_index))
    return matched.log().neg().clamp(max=min(LARGEST_LOSS, torch.finfo(x.dtype).max)).view(label.shape), matched


def _probability_loss_spec(x: Spec, label: Spec, soft_label: bool = False) -> Spec:
    loss = _loss_spec(x, label, soft_label)
    return loss.shaped(loss.shape[: label.ndim])


@op(
    legacy=Legacy("cross_entropy", out="Y"),
    infer=lambda x, label, *, soft_label: _probability_loss_spec(x, label, soft_label),
    precision=FLOAT32,
)
def cross_entropy(
    x: torch.Tensor, label: torch.Tensor, *, soft_label: bool = False, ignore_index: int = -100
) -> torch.Tensor:
    """The loss of probabilities along the last axis."""
    if soft_label:
        return -(label * x.log().clamp(min=-LARGEST_LOSS)).sum(-1, keepdim=True)
    return _of_probabilities(x, label, ignore_index)[0]


@op(
    legacy=Legacy("cross_entropy2", out=("Y", "MatchX"), unused=["XShape"]),
    infer=lambda x, label: (_probability_loss_spec(x, label), _loss_spec(x, label, False)),
    precision=FLOAT32,
)
def cross_entropy2(
    x: torch.Tensor, label: torch.Tensor, *, ignore_index: int = -100
) -> tuple[torch.Tensor, torch.Tensor]:
    """What 1.x writes for hard labels: the loss, and the probability of each label, or 0 if it is ignored."""
    loss, matched = _of_probabilities(x, label, ignore_index)
    return loss, matched.masked_fill(label.reshape(matched.shape) == ignore_index, 0)


@op(
    legacy=Legacy("margin_cross_entropy", out=("Softmax", "Loss"), hints="rank return_softmax ring_id"),
    pir=Pir(extra={"return_softmax": False, "ring_id": 0, "rank": 0}),
    infer=lambda logits, label: (same(logits), logits.shaped(with_size(logits.shape, -1, 1))),
)
def margin_cross_entropy(
    logits: torch.Tensor,
    label: torch.Tensor,
    *,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    nranks: int = 1,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Of scaled cosines, with that of the label made `cos(margin1·θ + margin2) - margin3`."""
    if nranks != 1:
        raise Unimplemented(f"margin_cross_entropy needs all classes on one rank, but they are on {nranks}.")
    indices = label.long().reshape(-1, 1)
    cosine = (logits.gather(1, indices).acos() * margin1 + margin2).cos() - margin3
    logs = summation.log_softmax(logits.scatter(1, indices, cosine) * scale, 1)
    return logs.exp(), -logs.gather(1, indices)
