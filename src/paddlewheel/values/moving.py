"""Changing the type or device of an eager tensor that others hold, such as a layer's parameter."""

from __future__ import annotations

from collections.abc import Sequence

from paddlewheel.core.dtypes import DType
from paddlewheel.core.places import Place
from paddlewheel.values.tensor import Tensor, wrap


def converted(tensor: Tensor, dtype: DType, shape: Sequence[int]) -> Tensor:
    """The same elements in another type and shape, without history, and shared where possible."""
    return wrap(tensor._torch.detach().to(dtype.torch).reshape(list(shape)))


def move(tensor: Tensor, dtype: DType | None, place: Place | None) -> None:
    """Convert `tensor` and its gradient, keeping the object, so that optimizers still hold it."""
    old = tensor._torch
    new = old.detach().to(old.device if place is None else place.device, old.dtype if dtype is None else dtype.torch)
    if (new.dtype, new.device) == (old.dtype, old.device):
        return
    stopped = tensor.stop_gradient
    tensor._torch, tensor._attached = new, None
    tensor.stop_gradient = stopped
    if tensor._torch.requires_grad:
        grad = old.grad if old.is_leaf else None
        tensor._torch.grad = None if grad is None else grad.to(new.device, new.dtype)
