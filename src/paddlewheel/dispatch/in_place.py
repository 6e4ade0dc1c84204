"""Making a function's result the new content of its first argument."""

from __future__ import annotations

from collections.abc import Callable

import torch

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch.eager import shares_memory
from paddlewheel.values.tensor import Tensor, wrap


def update(x: Tensor, compute: Callable[[Tensor], Tensor], name: str, reshapes: bool = False) -> Tensor:
    """Write `compute(x)` into the memory of the eager tensor `x`, so that its views see it and autograd records it.

    A result of another type replaces that memory instead, as does a view or a new shape, which need `reshapes`.
    """
    data = x._torch
    recording = torch.is_grad_enabled()
    if recording and data.requires_grad and data.is_leaf:
        raise InvalidArgument(
            f"Leaf Tensor ({x.name}) that doesn't stop gradient can't use inplace strategy, which {name} does.",
            hint="Call it under paddle.no_grad(), or use the function without the trailing underscore.",
        )
    # The gradient may need the old content, which is about to be overwritten.
    source = wrap(data.clone()) if recording and data.requires_grad else x
    result = compute(source)._torch
    if result.requires_grad and not data.requires_grad:
        result = compute(source := wrap(data.clone()))._torch
    if result.shape != data.shape and not reshapes:
        raise InvalidArgument(
            f"{name} cannot change the shape of its tensor from {list(data.shape)} to {list(result.shape)}."
        )
    if (
        result.shape != data.shape
        or result.dtype is not data.dtype
        or (reshapes and shares_memory(result, [source._torch]))
    ):
        x._torch = result
        torch.autograd.graph.increment_version(data)
    else:
        data.copy_(result)
    if result.requires_grad:
        x._attached = None
    return x
