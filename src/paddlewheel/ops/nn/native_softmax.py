"""Softmax, and its cross entropy, on our own kernel, along the axis that is innermost in memory.

PyTorch's kernels take ten times as long on rows that fill no vector, and copy an image that lies channels-last.
"""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.backend import kernels, recording
from paddlewheel.native import elementwise, rows, team
from paddlewheel.native.language import Vector
from paddlewheel.native.planning import Planned
from paddlewheel.ops.math import summation

_LEAST_ELEMENTS = 1 << 12  # For fewer, the calls cost more than they save.
_LEAST_FOR_LOSS = 1 << 15
_SHORT_ROW = 32

_PRODUCT = elementwise.Formula((elementwise.Term(Vector.__mul__, (0, 1)),))
_product = Planned(lambda plan, *factors: elementwise.evaluate(plan, _PRODUCT, factors))
_shares = Planned(rows.shares)


def _found(x: torch.Tensor, axis: int, floored: bool) -> list[torch.Tensor] | None:
    if not (-x.ndim <= axis < x.ndim and team.takes(x)) or summation.is_long_axis(x, axis):
        return None
    return _shares(x, axis=axis % x.ndim, floored=floored)


def softmax(x: torch.Tensor, axis: int) -> torch.Tensor | None:
    """With Paddle's least share. None where PyTorch's kernel is as good."""
    if x.numel() < _LEAST_ELEMENTS or (x.shape[-1] >= _SHORT_ROW and x.is_contiguous()):
        return None
    found = _found(x, axis, True)
    return None if found is None else _record_softmax(x, axis, found) if summation.is_recorded(x) else found[0]


def cross_entropy(logits: torch.Tensor, label: torch.Tensor, axis: int, ignore_index: int) -> torch.Tensor | None:
    """The loss of each int64 label, with size 1 on `axis`. None where PyTorch is to give it, or the error."""
    if logits.numel() < _LEAST_FOR_LOSS or type(label) is not torch.Tensor or not label.is_cpu:
        return None
    found = _found(logits, axis, False)
    if found is None or label.numel() != found[1].numel():
        return None
    shares, peaks, sums = found
    label = label.reshape(peaks.shape)
    ignored = label == ignore_index
    classes = label.masked_fill(ignored, 0)
    lowest, highest = classes.aminmax()
    if lowest.item() < 0 or highest.item() >= logits.shape[axis]:
        return None
    loss = peaks.sub_(logits.detach().gather(axis, classes)).add_(sums.log_()).masked_fill_(ignored, 0)
    return _record_loss(logits, axis, (loss, shares), classes, ignored)[0] if summation.is_recorded(logits) else loss


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, axis: int, found: list[torch.Tensor]) -> torch.Tensor:
        context.axis = axis
        context.save_for_backward(found[0])
        return found[0]

    @staticmethod
    def backward(context: Any, grad: torch.Tensor) -> Any:
        return kernels.softmax_backward(grad, *context.saved_tensors, context.axis, grad.dtype), None, None


class _Loss(torch.autograd.Function):
    """The shares are a result too, so that the gradient, which is made of them, has one of its own."""

    @staticmethod
    def forward(context: Any, logits: torch.Tensor, axis: int, found: Any, classes: Any, ignored: Any) -> Any:
        context.axis = axis
        context.set_materialize_grads(False)
        context.save_for_backward(found[1], classes, ignored)
        return found

    @staticmethod
    def backward(context: Any, loss_grad: torch.Tensor | None, shares_grad: torch.Tensor | None) -> Any:
        (shares, classes, ignored), axis, grad = context.saved_tensors, context.axis, None
        if loss_grad is not None:
            weight = loss_grad.masked_fill(ignored, 0)
            is_plain = not torch.is_grad_enabled() and team.takes(shares) and team.takes(weight)
            found = _product(shares, weight) if is_plain else None
            grad = (shares * weight if found is None else found[0]).scatter_add_(axis, classes, -weight)
        if shares_grad is not None:
            more = kernels.softmax_backward(shares_grad, shares, axis, shares.dtype)
            grad = more if grad is None else grad + more
        return grad, None, None, None, None


_record_softmax, _record_loss = map(recording.applier, (_Softmax, _Loss))
