"""Batch normalization of channels-last images on our own kernels."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import torch

from paddlewheel.backend import recording
from paddlewheel.native import batch_norm, team
from paddlewheel.ops.math import summation
from paddlewheel.ops.nn import standardization


class Saved(NamedTuple):
    """What the gradient needs. `statistics` start with the mean and the inverse of the deviation."""

    x: torch.Tensor
    scale: torch.Tensor
    statistics: torch.Tensor
    layer: batch_norm.Layer

    def gradients(self, grad: torch.Tensor, *known: torch.Tensor) -> list[torch.Tensor]:
        """Those of the input, the scale and the bias. `known` is for an activation, as in the kernel."""
        grad = grad if team.takes(grad) else torch.empty_like(self.x).copy_(grad)
        found = batch_norm.differentiate(grad, self.x, self.scale, self.statistics, *known, layer=self.layer)
        if found is None:
            raise RuntimeError("The input or the scale of a batch norm was replaced before its gradient was taken.")
        return found


def _plain(saved: Saved, x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    scale, bias, mean, inverse_std = (each.view(1, -1, 1, 1) for each in (scale, bias, *saved.statistics[:2]))
    if saved.layer.training:
        return standardization.standardize(x, scale, bias, (0, 2, 3), saved.layer.epsilon)[0]
    return (x - mean) * (inverse_std * scale) + bias


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Any, scale: Any, bias: Any, found: list[torch.Tensor], layer: Any) -> Any:
        """The kernel has already run."""
        context.save_for_backward(x, scale, found[1])
        context.layer = layer
        return found[0]

    @staticmethod
    def backward(context: Any, grad: torch.Tensor) -> Any:
        x, scale, statistics = context.saved_tensors
        saved = Saved(x, scale, statistics, context.layer)
        if not torch.is_grad_enabled():
            return *saved.gradients(grad), None, None
        inputs, plain = (x, scale, torch.zeros_like(scale)), functools.partial(_plain, saved)
        return *recording.retraced(plain, inputs, context.needs_input_grad[:3], grad, True), None, None


_record = recording.applier(_Recorded)


def takes(x: torch.Tensor, scale: Any, bias: Any, mean: torch.Tensor, variance: torch.Tensor) -> bool:
    if not (x.ndim == 4 and team.takes(x) and x.stride(1) == 1 and 1 < x.shape[1] < x.numel()):
        return False
    return all(each is None or team.takes(each) for each in (scale, bias, mean, variance))


def normalize(
    x: torch.Tensor,
    scale: torch.Tensor | None,
    bias: torch.Tensor | None,
    mean: torch.Tensor,
    variance: torch.Tensor,
    layer: batch_norm.Layer,
    *residual: torch.Tensor,
) -> tuple[torch.Tensor, Saved] | None:
    """None if the shapes do not suit. Autograd is told only of a layer without a residual or an activation."""
    scale, bias = torch.ones_like(mean) if scale is None else scale, torch.zeros_like(mean) if bias is None else bias
    found = batch_norm.normalize(x, scale, bias, mean, variance, *residual, layer=layer)
    if found is None:
        return None
    is_recorded = layer.slope is None and summation.is_recorded(x, scale, bias)
    return _record(x, scale, bias, found, layer) if is_recorded else found[0], Saved(x, scale, found[1], layer)
