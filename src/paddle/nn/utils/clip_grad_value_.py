"""Clipping eager gradients element by element."""

from __future__ import annotations

from collections.abc import Iterable

from paddle.nn.utils.clip_grad_norm_ import gradients_of
from paddlewheel.values.tensor import Tensor, overwrite


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Clip each element of the gradients to [-clip_value, clip_value]."""
    for grad in gradients_of(parameters):
        overwrite(grad, grad.clip(-float(clip_value), float(clip_value)))
