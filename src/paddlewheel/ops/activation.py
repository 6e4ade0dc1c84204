"""The activations that most networks use, with explicit gradients."""

from __future__ import annotations

import math

import torch

from paddlewheel.backend import kernels
from paddlewheel.dispatch import op
from paddlewheel.ops import summation
from paddlewheel.ops.rules import as_axis, floating, same
from paddlewheel.schema import Spec

_LEAST_LOG = -64.0
_LEAST_SHARE = math.exp(_LEAST_LOG)


def _real_valued(x: Spec) -> Spec:
    return Spec(x.shape, floating(x.dtype))


def _along_axis(x: Spec, *, axis: int) -> Spec:
    as_axis(axis, x.ndim)
    return same(x)


@op(legacy="relu", infer=same)
def relu(x: torch.Tensor) -> torch.Tensor:
    return torch.relu(x)


@relu.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor) -> torch.Tensor:
    return kernels.threshold_backward(out_grad, out, 0)


@op(legacy="tanh", infer=_real_valued)
def tanh(x: torch.Tensor) -> torch.Tensor:
    return torch.tanh(x)


@tanh.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor) -> torch.Tensor:
    return kernels.tanh_backward(out_grad, out)


@op(legacy="sigmoid", infer=_real_valued)
def sigmoid(x: torch.Tensor) -> torch.Tensor:
    return torch.sigmoid(x)


@sigmoid.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor) -> torch.Tensor:
    return kernels.sigmoid_backward(out_grad, out)


@op(legacy="gelu", infer=same)
def gelu(x: torch.Tensor, *, approximate: bool = False) -> torch.Tensor:
    return torch.nn.functional.gelu(x, approximate="tanh" if approximate else "none")


@gelu.gradient
def _(x: torch.Tensor, out_grad: torch.Tensor, *, approximate: bool) -> torch.Tensor:
    return kernels.gelu_backward(out_grad, x, approximate="tanh" if approximate else "none")


@op(legacy="softmax", infer=_along_axis)
def softmax(x: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    """As in Paddle on a CPU, no share is 0, so that a loss of its logarithm is finite and has a gradient."""
    out = summation.softmax(x, axis)
    if out.is_cpu and out.element_size() >= 4:
        out.data.clamp_min_(_LEAST_SHARE)  # Unseen by autograd, whose rule reads the result.
    return out


def logs_of_shares(x: torch.Tensor, axis: int) -> torch.Tensor:
    """The logarithm of what `softmax` gives, its floor included."""
    logs = summation.log_softmax(x, axis)
    if logs.is_cpu and logs.element_size() >= 4:
        logs.data.clamp_min_(_LEAST_LOG)
    return logs


@softmax.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor, *, axis: int) -> torch.Tensor:
    if summation.is_long_axis(out, axis):
        return out * (out_grad - (out_grad * out).sum(axis, True))
    return kernels.softmax_backward(out_grad, out, axis, out.dtype)


@op(legacy="log_softmax", infer=_along_axis)
def log_softmax(x: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    return summation.log_softmax(x, axis)


@log_softmax.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor, *, axis: int) -> torch.Tensor:
    if summation.is_long_axis(out, axis):
        return out_grad - out.exp() * out_grad.sum(axis, True)
    return kernels.log_softmax_backward(out_grad, out, axis, out.dtype)
