"""`(x - mean) / std · scale + bias` over any axes, for where the normalization kernels' own sums would be too long.

The scale, the bias and the statistics have the rank of `x`, and broadcast to it.
"""

from __future__ import annotations

import math
from typing import Any

import torch

from paddlewheel.ops.math import summation
from paddlewheel.ops.math.summation import Axes

Gradients = tuple[torch.Tensor | None, torch.Tensor | None, torch.Tensor | None]


def _widened(x: torch.Tensor) -> torch.Tensor:
    return x if x.element_size() >= 4 else x.float()


def _moments(x: torch.Tensor, axes: Axes, epsilon: float) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    mean = summation.mean(x, axes, True)
    centred = x - mean
    return centred, mean, (summation.mean(centred * centred, axes, True) + epsilon).rsqrt()


def _standardized(x: torch.Tensor, scale: Any, bias: Any, axes: Axes, epsilon: float) -> tuple[torch.Tensor, ...]:
    out, mean, inverse_std = _moments(_widened(x), axes, epsilon)
    factor = inverse_std if scale is None else inverse_std * scale
    out = out.mul_(factor) if bias is None else torch.addcmul(bias, out, factor, out=out)
    return out.to(x.dtype), mean, inverse_std


def gradients(
    grad: torch.Tensor,
    x: torch.Tensor,
    scale: torch.Tensor | None,
    mean: torch.Tensor,
    inverse_std: torch.Tensor,
    axes: Axes,
    parameter_shape: tuple[int, ...],
    wanted: tuple[bool, ...],
) -> Gradients:
    """Those of `x`, the scale and the bias, in at least float32. Without `axes`, the statistics are constants."""
    grad, factor = _widened(grad), inverse_std if scale is None else inverse_std * scale
    centred = _widened(x) - mean
    # First along the axes on which neither the statistics nor the parameters vary, which leaves little.
    cell = tuple(map(max, mean.shape, parameter_shape))
    shifts, slopes = summation.total_to(grad, cell), summation.total_to(grad * centred, cell) * inverse_std
    x_grad = None
    if wanted[0] and axes:
        share = factor / -math.prod(x.shape[axis] for axis in axes)
        shift, slope = (summation.total_to(each * share, mean.shape) for each in (shifts, slopes))
        spare = None if summation.is_recorded(centred, slope) else centred
        x_grad = torch.addcmul(shift, centred, slope * inverse_std, out=spare).addcmul_(grad, factor)
    elif wanted[0]:
        x_grad = grad * factor
    return (
        x_grad,
        summation.total_to(slopes, parameter_shape) if wanted[1] else None,
        summation.total_to(shifts, parameter_shape) if wanted[2] else None,
    )


class _Recorded(torch.autograd.Function):
    """Keeps only `x` for the gradient, where autograd would keep two more tensors of its size."""

    @staticmethod
    def forward(context: Any, x: torch.Tensor, scale: Any, bias: Any, axes: Axes, epsilon: float) -> Any:
        out, mean, inverse_std = _standardized(x, scale, bias, axes, epsilon)
        context.save_for_backward(x, scale, mean, inverse_std)
        context.mark_non_differentiable(mean, inverse_std)
        context.axes, context.epsilon = axes, epsilon
        context.parameter_shape = next((each.shape for each in (scale, bias) if each is not None), mean.shape)
        return out, mean, inverse_std

    @staticmethod
    def backward(context: Any, grad: torch.Tensor, *_: Any) -> Any:
        x, scale, *statistics = context.saved_tensors
        if torch.is_grad_enabled():  # A second derivative also goes through the statistics.
            statistics = list(_moments(_widened(x), context.axes, context.epsilon)[1:])
        mean, inverse_std = statistics
        settings = context.axes, context.parameter_shape, context.needs_input_grad
        return *gradients(grad, x, scale, mean, inverse_std, *settings), None, None


def standardize(
    x: torch.Tensor, scale: torch.Tensor | None, bias: torch.Tensor | None, axes: Axes, epsilon: float
) -> tuple[torch.Tensor, ...]:
    """The result, the mean and 1/std."""
    function: Any = _Recorded.apply if summation.is_recorded(x, scale, bias) else _standardized
    return tuple(function(x, scale, bias, axes, epsilon))
