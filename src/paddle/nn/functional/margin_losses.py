"""Losses that want one score to beat another by a margin."""

from __future__ import annotations

from collections.abc import Callable

import paddle
from paddle.nn._arguments import tensor
from paddle.nn.functional.common import cosine_similarity, pairwise_distance
from paddle.nn.functional.value_losses import reduced
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.nn import activation, embedding
from paddlewheel.ops.nn.activation import relu
from paddlewheel.ops.rules import agreed
from paddlewheel.values.tensor import Tensor

__all__ = [
    "cosine_embedding_loss", "hinge_embedding_loss", "margin_ranking_loss", "multi_label_margin_loss",
    "multi_label_soft_margin_loss", "multi_margin_loss", "soft_margin_loss", "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]  # fmt: skip


def _check_alike(first: Tensor, second: Tensor) -> None:
    if tensor(first, "input").ndim != tensor(second, "label").ndim:
        raise InvalidArgument(f"The shapes must be equal, but they are {first.shape} and {second.shape}.")
    for pair in zip(first.shape, second.shape, strict=True):
        agreed(*pair, f"The sizes in {first.shape} and {second.shape}")


def _by_sign(label: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    return positive * (label == 1).astype(positive.dtype) + negative * (label == -1).astype(negative.dtype)


def margin_ranking_loss(
    input: Tensor, other: Tensor, label: Tensor, margin: float = 0.0, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """`max(0, margin - label · (input - other))`."""
    return reduced(relu((other - input) * label + margin), reduction, name)


def hinge_embedding_loss(
    input: Tensor, label: Tensor, margin: float = 1.0, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """`input` where the label is 1, and `max(0, margin - input)` where it is -1."""
    return reduced(_by_sign(label, input, relu(margin - input)), reduction, name)


def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, label: Tensor, margin: float = 0, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """`1 - cosine` where the label is 1, and `max(0, cosine - margin)` where it is -1."""
    _check_alike(input1, input2)
    if label.ndim != 1 or input1.ndim > 2:
        raise InvalidArgument(f"Expected inputs [N, D] and labels [N], but got {input1.shape} and {label.shape}.")
    cosine = cosine_similarity(input1, input2, -1)
    return reduced(_by_sign(label, 1 - cosine, relu(cosine - margin)), reduction, name)


def soft_margin_loss(input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """`log(1 + exp(-label · input))`, for labels of 1 and -1."""
    _check_alike(input, label)
    return reduced(-activation.logsigmoid(input * label.astype(input.dtype)), reduction, name)


def multi_label_soft_margin_loss(
    input: Tensor, label: Tensor, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Binary cross entropy of logits, averaged over the classes."""
    _check_alike(input, label)
    loss = (1 - label.astype(input.dtype)) * input - activation.logsigmoid(input)
    return reduced((loss if weight is None else loss * weight).mean(-1), reduction, name)


def multi_margin_loss(
    input: Tensor,
    label: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The sum over the other classes of `max(0, margin - input[label] + input[class]) ** p`, over their number."""
    agreed(input.shape[0], label.shape[0], "The numbers of rows and of labels")
    wanted = embedding.one_hot(label.flatten(), depth=input.shape[1], dtype=input.dtype)
    loss = (relu(margin - (input * wanted).sum(1, keepdim=True) + input) ** p * (1 - wanted)).mean(1)
    if weight is not None:
        agreed(input.shape[1], weight.shape[0], "The numbers of classes and of weights")
        loss = loss * weight.flatten().gather(label.flatten())
    return reduced(loss, reduction, name)


def multi_label_margin_loss(input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """The hinge loss of each wanted class against each other one. A row of `label` lists classes up to its first -1."""
    _check_alike(input, label)
    listed = ((label < 0).astype("int32").cumsum(-1) == 0).astype(input.dtype)
    rows = embedding.one_hot(label.clip(min=0), depth=input.shape[-1], dtype=input.dtype) * listed.unsqueeze(-1)
    counts = rows.sum(-2)
    pairs = counts.unsqueeze(-1) * (counts == 0).astype(input.dtype).unsqueeze(-2)
    return reduced((relu(1 - input.unsqueeze(-1) + input.unsqueeze(-2)) * pairs).sum(-2).mean(-1), reduction, name)


def triplet_margin_with_distance_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`max(0, d(input, positive) - d(input, negative) + margin)`.

    With `swap`, the nearer of the pair meets the negative.
    """
    if margin < 0:
        raise InvalidArgument(f"`margin` cannot be negative, but it is {margin}.")
    _check_alike(input, positive)
    _check_alike(input, negative)
    distance = distance_function or pairwise_distance
    far = distance(input, negative)
    far = paddle.minimum(far, distance(positive, negative)) if swap else far
    return reduced(relu(distance(input, positive) - far + margin), reduction, name)


def triplet_margin_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-06,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`triplet_margin_with_distance_loss`, with the `p`-norm as the distance."""
    return triplet_margin_with_distance_loss(
        input, positive, negative, lambda x, y: pairwise_distance(x, y, p, epsilon), margin, swap, reduction, name
    )
