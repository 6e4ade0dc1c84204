"""The ops of loop counters, and joining the tensor array that a loop has filled."""

from __future__ import annotations

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.rules import as_axis, same, with_size
from paddlewheel.schema import UNKNOWN, Legacy, Spec
from paddlewheel.values.nested import TensorArray, split_lod


@op(legacy="increment", infer=same)
def increment(x: torch.Tensor, *, step: float = 1.0) -> torch.Tensor:
    if x.numel() != 1:
        raise InvalidArgument(f"Only a tensor with one element can be incremented, but the shape is {list(x.shape)}.")
    return x + (step if x.is_floating_point() else int(step))


@op(legacy=Legacy("tensor_array_to_tensor", out=["Out", "OutIndex"]), lod=False)
def array_to_tensor(x: TensorArray, *, axis: int = 0, use_stack: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
    """Also gives each item's size along `axis`."""
    items = [split_lod(item)[0] for item in x]
    if not items or any(item is None for item in items):
        raise InvalidArgument("A tensor array can only be joined when it is not empty and all its places are written.")
    sizes = [item.shape[axis] if -item.ndim <= axis < item.ndim else 1 for item in items]
    return (torch.stack if use_stack else torch.cat)(items, axis), items[0].new_tensor(sizes, dtype=torch.int32)


@array_to_tensor.infer
def _(x: Spec, *, axis: int, use_stack: bool) -> tuple[Spec, Spec]:
    if use_stack:
        axis = as_axis(axis, x.ndim + 1) if x.ndim else 0
        shape = (*x.shape[:axis], UNKNOWN, *x.shape[axis:])
    else:
        shape = with_size(x.shape, axis, UNKNOWN) if x.ndim else (UNKNOWN,)
    return Spec(shape, x.dtype, 0), Spec((UNKNOWN,), dtypes.int32, 0)
