"""Losses that compare values element by element."""

from __future__ import annotations

import math

from paddle._core import dialect
from paddle._core.checks import one_of
from paddle._core.dialect import scalar
from paddle._core.signatures import formerly
from paddle.nn._arguments import floating, size_of, tensor
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import beside
from paddlewheel.ops.loss import pointwise
from paddlewheel.ops.nn import activation
from paddlewheel.values.tensor import Tensor

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "gaussian_nll_loss", "kl_div", "l1_loss", "log_loss",
    "mse_loss", "poisson_nll_loss", "sigmoid_focal_loss", "smooth_l1_loss", "square_error_cost",
]  # fmt: skip

REDUCTIONS = ("mean", "sum", "none")


def reduced(loss: Tensor, reduction: str, name: str | None = None) -> Tensor:
    if one_of(reduction, REDUCTIONS, "reduction") == "none":
        return loss
    return loss.mean(name=name) if reduction == "mean" else loss.sum(name=name)


def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """`(input - label)²`."""
    return (floating(tensor(input, "input"), "input") - floating(tensor(label, "label"), "label")).square()


def mse_loss(input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """The squared difference."""
    return reduced(square_error_cost(input, label), reduction, name)


def l1_loss(input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """The absolute difference."""
    return reduced(input.subtract(label).abs(), reduction, name)


@formerly("input label reduction delta name", lambda *args: isinstance(args[4], str | None))
def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    """Huber's loss: half the squared difference up to `delta`, and linear beyond. Unless `is_huber`, over `delta`."""
    loss = pointwise.huber_loss(floating(input, "input"), label, delta=delta)[0]
    return reduced(loss if is_huber else loss / delta, reduction, name)


def binary_cross_entropy(
    input: Tensor, label: Tensor, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The cross entropy of probabilities and labels from 0 to 1."""
    loss = pointwise.bce_loss(input, label)
    return reduced(loss if weight is None else loss * weight, reduction, name)


def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`binary_cross_entropy` of `sigmoid(logit)`, without overflow. `pos_weight` weighs the positive term."""
    if pos_weight is None or dialect.current.pos_weight_on_both:
        loss = pointwise.sigmoid_cross_entropy_with_logits(logit, label)
        if pos_weight is not None:
            loss = loss * (1 + (pos_weight - 1).multiply(label))
    else:
        label, pos_weight = (each if each.stop_gradient else each.detach() for each in (label, pos_weight))
        loss = logit * (1 - label) - activation.logsigmoid(logit) * (1 + (pos_weight - 1).multiply(label))
    return reduced(loss if weight is None else loss * weight, reduction, name)


def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: str | None = None,
) -> Tensor:
    """Binary cross entropy times `(1 - p) ** gamma`, with `p` the probability of the label.

    `alpha` weighs positives.
    """
    if normalizer is not None and normalizer.ndim > 1:
        raise InvalidArgument(f"`normalizer` must be one number, but its shape is {normalizer.shape}.")
    probability = activation.sigmoid(logit)
    wrong = probability * (1 - label) + (1 - probability) * label
    loss = pointwise.sigmoid_cross_entropy_with_logits(logit, label) * wrong**gamma
    loss = loss * (alpha * label + (1 - alpha) * (1 - label))
    return reduced(loss if normalizer is None else loss / normalizer, reduction, name)


def log_loss(input: Tensor, label: Tensor, epsilon: float = 0.0001, name: str | None = None) -> Tensor:
    """Binary cross entropy, with `epsilon` added inside each logarithm."""
    return pointwise.log_loss(floating(input, "input"), floating(label, "label"), epsilon=epsilon, name=name)


@formerly("input label reduction name", lambda *args: isinstance(args[3], str))
def kl_div(
    input: Tensor, label: Tensor, reduction: str = "mean", log_target: bool = False, name: str | None = None
) -> Tensor:
    """`label · (log(label) - input)`, where `input` is log-probabilities.

    "batchmean" is the sum over the batch size.
    """
    loss = pointwise.kldiv_loss(floating(input, "input"), label, reduction="none", log_target=log_target)
    if one_of(reduction, (*REDUCTIONS, "batchmean"), "reduction") == "batchmean":
        return scalar(loss.sum() / size_of(input, 0)) if input.ndim else loss.sum()
    return reduced(loss, reduction, name)


def poisson_nll_loss(
    input: Tensor,
    label: Tensor,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-08,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The negative log-likelihood of counts. `full` adds Stirling's approximation of `log(label!)`."""
    if epsilon <= 0:
        raise InvalidArgument(f"`epsilon` must be positive, but it is {epsilon}.")
    loss = input.exp() - input * label if log_input else input - (input + epsilon).log() * label
    if full:
        count = label.astype(loss.dtype).clip(min=1.0)
        loss = loss + (count * count.log() - count + 0.5 * (2 * math.pi * count).log()) * (label > 1).astype(loss.dtype)
    return reduced(loss, reduction, name)


def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-06,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The negative log-likelihood under a normal distribution. `variance` may lack the last axis."""
    if variance.ndim == input.ndim - 1:
        variance = variance.unsqueeze(-1)
    if beside.finds(variance, lambda variance: variance < 0):
        raise InvalidArgument(f"A variance cannot be negative, but one is {float(variance.min())}.")
    variance = variance + (variance.clip(min=epsilon) - variance).detach()
    loss = 0.5 * (variance.log() + input.subtract(label).square().divide(variance))
    return reduced(loss + 0.5 * math.log(2 * math.pi) if full else loss, reduction, name)
