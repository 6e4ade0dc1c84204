"""Clipping eager gradients by their joint norm."""

from __future__ import annotations

import math
from collections.abc import Iterable

import paddle
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet
from paddlewheel.dispatch import beside
from paddlewheel.dispatch.mode import require_mode
from paddlewheel.values.tensor import Tensor, overwrite


def gradients_of(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    require_mode("eager", "Clipping `.grad`", "In a program, give the optimizer a `grad_clip`.")
    found = (each.grad for each in ([parameters] if isinstance(parameters, Tensor) else parameters))
    return [beside.untracked(grad) for grad in found if grad is not None]


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor], max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`, and return the norm that they had."""
    grads, order = gradients_of(parameters), float(norm_type)
    if order < 0:
        raise InvalidArgument(f"`norm_type` cannot be negative, but it is {norm_type}.")
    if not grads:
        return paddle.zeros([])
    wide = "float64" if any(grad.dtype is paddle.float64 for grad in grads) else "float32"
    norms = [paddle.linalg.vector_norm(grad.astype(wide) if grad.dtype.itemsize < 4 else grad, order) for grad in grads]
    total = paddle.linalg.vector_norm(paddle.stack([norm.astype(wide) for norm in norms]), order)
    if error_if_nonfinite and not math.isfinite(total):
        raise PreconditionNotMet(f"The gradients' norm is {float(total)}, so they cannot be clipped.")
    factor = (float(max_norm) / (total + 1e-6)).clip(max=1.0).reshape([])
    for grad in grads:
        overwrite(grad, grad.multiply(factor).astype(grad.dtype))
    return total
