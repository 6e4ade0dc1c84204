"""A batch norm, the addition of a residual, and a ReLU or a leaky one, which the compiler joins."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from paddlewheel.backend import kernels
from paddlewheel.dispatch import op
from paddlewheel.native import team
from paddlewheel.native.batch_norm import Layer
from paddlewheel.ops.math import summation
from paddlewheel.ops.nn import native_batch_norm
from paddlewheel.ops.nn.batch_norm import batch_norm, uses_batch_statistics
from paddlewheel.ops.rules import same

Gradients = tuple[torch.Tensor | None, torch.Tensor | None, torch.Tensor | None, torch.Tensor | None]


def _rectify(
    x: Any, scale: Any, bias: Any, residual: Any, mean: Any, variance: Any, *, slope: float, **attrs: Any
) -> tuple[torch.Tensor, Any]:
    others, given = [] if residual is None else [residual], (x, scale, bias, mean, variance)
    suits = attrs["data_layout"] == "NCHW" and native_batch_norm.takes(*given) and all(map(team.takes, others))
    if suits and not summation.is_recorded(x, scale, bias, residual):
        layer = Layer(uses_batch_statistics(attrs), attrs["momentum"], attrs["epsilon"], slope)
        if (found := native_batch_norm.normalize(*given, layer, *others)) is not None:
            return found
    out, saved = batch_norm.saving_kernel(*given, **attrs)  # type: ignore[misc]
    out = out if residual is None else out + residual
    return functional.leaky_relu(out, slope) if slope else out.relu(), [saved]


@op(extends=batch_norm, infer=same, writes=batch_norm.writes, writing=uses_batch_statistics)
def rectified_batch_norm(
    x: torch.Tensor,
    scale: torch.Tensor,
    bias: torch.Tensor,
    residual: torch.Tensor | None,
    mean: torch.Tensor,
    variance: torch.Tensor,
    *,
    slope: float = 0.0,
    **attrs: Any,
) -> torch.Tensor:
    """The `slope` below zero is not negative."""
    return _rectify(x, scale, bias, residual, mean, variance, slope=slope, **attrs)[0]


@rectified_batch_norm.saving
def _(x: Any, scale: Any, bias: Any, residual: Any, mean: Any, variance: Any, **attrs: Any) -> tuple[torch.Tensor, Any]:
    return _rectify(x, scale, bias, residual, mean, variance, **attrs)


@rectified_batch_norm.gradient
def _(
    saved: Any,
    x_shape: torch.Size,
    bias: torch.Tensor,
    residual_shape: torch.Size | None,
    out: torch.Tensor,
    out_grad: torch.Tensor,
    *,
    slope: float,
    data_layout: str,
    wanted: tuple[bool, ...],
) -> Gradients:
    if isinstance(saved, native_batch_norm.Saved):
        x_grad, scale_grad, bias_grad, *others = saved.gradients(out_grad, bias if residual_shape is None else out)
        return x_grad, scale_grad, bias_grad, others[0] if others else None
    grad = out_grad.where(out > 0, out_grad * slope) if slope else kernels.threshold_backward(out_grad, out, 0)
    rule: Any = batch_norm.gradient_rule
    summed = summation.total_to(grad, x_shape)
    x_grad, scale_grad, bias_grad = rule(saved[0], summed, data_layout=data_layout, wanted=wanted)
    return x_grad, scale_grad, bias_grad, None if residual_shape is None else summation.total_to(grad, residual_shape)
