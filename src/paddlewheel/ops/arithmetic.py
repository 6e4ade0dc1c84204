"""The four arithmetic operations, and what every broadcasting op with Paddle's `axis` attribute shares."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from paddlewheel.backend import kernels
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.rules import broadcast_shapes, promoted, sum_to
from paddlewheel.schema import Spec

Gradients = tuple[torch.Tensor | None, torch.Tensor | None]


def aligned_shapes(x: Sequence[int], y: Sequence[int], axis: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Pad the shorter shape so that it starts at `axis` of the longer one. At -1, the shapes end together."""
    if axis == -1 or len(x) == len(y):
        return tuple(x), tuple(y)
    if len(x) < len(y):
        return aligned_shapes(y, x, axis)[::-1]
    short = list(y)
    while axis + len(short) > len(x) and short and short[-1] == 1:
        short.pop()
    if axis < 0 or axis + len(short) > len(x):
        raise InvalidArgument(f"The shape {list(y)} does not fit into {list(x)} from axis {axis}.")
    return tuple(x), (*short, *[1] * (len(x) - axis - len(short)))


def aligned(x: torch.Tensor, y: torch.Tensor, axis: int) -> tuple[torch.Tensor, torch.Tensor]:
    if axis == -1:
        return x, y
    x_shape, y_shape = aligned_shapes(x.shape, y.shape, axis)
    return x if x.shape == x_shape else x.reshape(x_shape), y if y.shape == y_shape else y.reshape(y_shape)


def broadcasting(x: Spec, y: Spec, *, axis: int = -1) -> Spec:
    return Spec(broadcast_shapes(*aligned_shapes(x.shape, y.shape, axis)), promoted(x, y))


def _reduced(grads: Gradients, x: Sequence[int], y: Sequence[int], axis: int) -> Gradients:
    """Bring gradients that have the result's shape to the shapes of the operands."""
    if x == y:
        return grads
    padded = aligned_shapes(x, y, axis)
    first, second = (
        None if grad is None else sum_to(grad, shape) if len(shape) == len(own) else sum_to(grad, shape).reshape(own)
        for grad, shape, own in zip(grads, padded, (x, y), strict=True)
    )
    return first, second


@op(legacy="elementwise_add", infer=broadcasting)
def add(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    return torch.add(x, y) if axis == -1 else torch.add(*aligned(x, y, axis))


@add.gradient
def _(
    x_shape: torch.Size, y_shape: torch.Size, out_grad: torch.Tensor, *, axis: int, wanted: tuple[bool, bool]
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    return _reduced((out_grad if wanted[0] else None, out_grad if wanted[1] else None), x_shape, y_shape, axis)


@op(infer=broadcasting)
def add_relu(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    return torch.add(*aligned(x, y, axis)).relu_()


@add_relu.gradient
def _(
    x_shape: torch.Size,
    y_shape: torch.Size,
    out: torch.Tensor,
    out_grad: torch.Tensor,
    *,
    axis: int,
    wanted: tuple[bool, bool],
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    grad = kernels.threshold_backward(out_grad, out, 0)
    return _reduced((grad if wanted[0] else None, grad if wanted[1] else None), x_shape, y_shape, axis)


@op(legacy="elementwise_sub", infer=broadcasting)
def subtract(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    return torch.sub(x, y) if axis == -1 else torch.sub(*aligned(x, y, axis))


@subtract.gradient
def _(
    x_shape: torch.Size, y_shape: torch.Size, out_grad: torch.Tensor, *, axis: int, wanted: tuple[bool, bool]
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    return _reduced((out_grad if wanted[0] else None, -out_grad if wanted[1] else None), x_shape, y_shape, axis)


@op(legacy="elementwise_mul", infer=broadcasting)
def multiply(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    return torch.mul(x, y) if axis == -1 else torch.mul(*aligned(x, y, axis))


@multiply.gradient
def _(
    x: torch.Tensor, y: torch.Tensor, out_grad: torch.Tensor, *, axis: int, wanted: tuple[bool, bool]
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    left, right = aligned(x, y, axis)
    grads = out_grad * right if wanted[0] else None, out_grad * left if wanted[1] else None
    return _reduced(grads, x.shape, y.shape, axis)


@op(legacy="elementwise_div", infer=broadcasting)
def divide(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    """Two integer tensors give an integer, cut towards zero, as in Paddle's programs. `/` casts them first."""
    x, y = aligned(x, y, axis)
    if x.is_floating_point() or y.is_floating_point() or x.is_complex() or y.is_complex():
        return torch.div(x, y)
    return torch.div(x, y, rounding_mode="trunc")


@divide.gradient
def _(
    x_shape: torch.Size,
    y: torch.Tensor,
    out: torch.Tensor,
    out_grad: torch.Tensor,
    *,
    axis: int,
    wanted: tuple[bool, bool],
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    grad = out_grad / y.reshape(aligned_shapes(x_shape, y.shape, axis)[1])
    return _reduced((grad if wanted[0] else None, -grad * out if wanted[1] else None), x_shape, y.shape, axis)
