"""Treating many eager parameters, or their gradients, as one vector."""

from __future__ import annotations

import math
from collections.abc import Iterable

import paddle
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet
from paddlewheel.dispatch import mode
from paddlewheel.values.tensor import Tensor, overwrite


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    if mode.is_static():
        raise PreconditionNotMet("This clips eager gradients.", hint="In a program, give the optimizer a `grad_clip`.")
    found = (each.grad for each in ([parameters] if isinstance(parameters, Tensor) else parameters))
    return [grad.detach() for grad in found if grad is not None]


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor], max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`, and return the norm that they had."""
    grads, order = _gradients(parameters), float(norm_type)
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
        overwrite(grad, (grad * factor).astype(grad.dtype))
    return total


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Clip each element of the gradients to [-clip_value, clip_value]."""
    for grad in _gradients(parameters):
        overwrite(grad, grad.clip(-float(clip_value), float(clip_value)))


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """All values, end to end."""
    return paddle.concat([parameter.reshape([-1]) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor], name: str | None = None) -> None:
    """Copy the values of `parameters_to_vector` back."""
    targets = list(parameters)
    sizes = [math.prod(target.shape) for target in targets]
    if vec.shape != [sum(sizes)]:
        raise InvalidArgument(f"The parameters hold {sum(sizes)} values, but `vec` has the shape {vec.shape}.")
    for target, values in zip(targets, vec.detach().split(sizes), strict=True):
        overwrite(target, values.reshape(target.shape).astype(target.dtype))
