"""Joining tensors and taking them apart."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from paddle._core import dialect
from paddle._core.public import into, public
from paddle.tensor._operands import from_front, tensor_argument
from paddle.tensor.creation import to_tensor
from paddlewheel.control.arrays import is_array
from paddlewheel.core.errors import InvalidArgument, NotATensor
from paddlewheel.ir import Variable
from paddlewheel.ops.control import flow
from paddlewheel.ops.creation import copies
from paddlewheel.ops.indexing import slicing
from paddlewheel.ops.shape import joining, layout
from paddlewheel.values.tensor import Tensor

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "cat", "chunk", "column_stack", "concat", "concatenate", "dsplit",
    "dstack", "hsplit", "hstack", "row_stack", "split", "split_with_sizes", "stack", "tensor_split", "unbind",
    "unstack", "vsplit", "vstack",
]  # fmt: skip


def _joined(x: Any, axis: Any, use_stack: bool, name: str | None) -> Tensor:
    """What is no list is a tensor array, or a tensor that stands for its rows."""
    if is_array(x):
        return flow.array_to_tensor(x, axis=axis, use_stack=use_stack, name=name)[0]
    if isinstance(x, Variable) or not isinstance(x, Tensor):
        raise NotATensor(f"Expected a list of tensors, but got {type(x).__name__}.")
    return (joining.stack if use_stack else joining.concat)(joining.unbind(x), axis=axis, name=name)


def concat(
    x: Sequence[Tensor], axis: int | Tensor = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Join tensors along an axis that they have."""
    if isinstance(x, (list, tuple)):
        return joining.concat(x, axis=axis, name=name, out=out)
    if isinstance(x, Variable) and not is_array(x):  # Programs take one tensor for a list of it.
        return joining.concat([x], axis=axis, name=name, out=out)
    return into(_joined(x, axis, False, name), out)


cat = concatenate = concat


def stack(x: Sequence[Tensor], axis: int = 0, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Join tensors of one shape along a new axis."""
    if isinstance(x, (list, tuple)):
        return joining.stack(x, axis=axis, name=name, out=out)
    return into(_joined(x, axis, True, name), out)


def split(x: Tensor, num_or_sections: Any, axis: int | Tensor = 0, name: str | None = None) -> list[Tensor]:
    """Cut into that many equal parts, or into parts of the given sizes, of which one may be -1. They are copies."""
    axis = from_front(axis, x)
    if isinstance(num_or_sections, list | tuple):
        return joining.split(x, sections=num_or_sections, axis=axis, name=name)
    return joining.split(x, num=num_or_sections, axis=axis, name=name)


def chunk(x: Tensor, chunks: Any, axis: int | Tensor = 0, name: str | None = None) -> list[Tensor]:
    """`split` under another name. The size must be a multiple of `chunks`."""
    return split(x, chunks, axis, name)


def split_with_sizes(x: Tensor, split_sizes: Sequence[int], dim: int = 0) -> list[Tensor]:
    return split(x, list(split_sizes), dim)


def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """The slices along an axis, as views."""
    return joining.unbind(input, axis=axis)


def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """The slices along an axis, as copies. A program needs `num` where it does not know their number."""
    return joining.unstack(x, axis=axis, num=max(x.shape[axis], 0) if num is None and x.ndim > axis else num or 0)


@public(aliases={"indices_or_sections": "num_or_indices", "indices": "num_or_indices", "sections": "num_or_indices"})
def tensor_split(x: Tensor, num_or_indices: Any, axis: int = 0, name: str | None = None) -> list[Tensor]:
    """Copy into that many nearly equal parts, the larger first, or at the given indices."""
    if not -tensor_argument(x).ndim <= axis < x.ndim:
        raise InvalidArgument(f"A tensor of shape {list(x.shape)} has no axis {axis} to split.")
    if isinstance(num_or_indices, list | tuple):
        cuts = list(num_or_indices)
    elif not isinstance(num_or_indices, int) or num_or_indices < 1:
        raise InvalidArgument(f"Expected a positive number of parts or a list of indices, but got {num_or_indices!r}.")
    elif x.shape[axis] < 0:
        raise InvalidArgument(f"The size of axis {axis} must be known, or the indices must be given.")
    else:
        each, larger = divmod(x.shape[axis], num_or_indices)
        cuts = [part * each + min(part, larger) for part in range(1, num_or_indices)]
    bounds = itertools.pairwise([0, *cuts, slicing.LAST])
    parts = (slicing.slice(x, axes=[axis % x.ndim], starts=[start], ends=[end], name=name) for start, end in bounds)
    return [copies.assign(part) for part in parts]


def hsplit(x: Tensor, num_or_indices: Any, name: str | None = None) -> list[Tensor]:
    """`tensor_split` along the columns."""
    return tensor_split(x, num_or_indices, int(x.ndim > 1), name)


@public(aliases={"num_or_sections": "num_or_indices"})
def vsplit(x: Tensor, num_or_indices: Any, name: str | None = None) -> list[Tensor]:
    """`tensor_split` along the rows. Until 3.0 a list held the parts' sizes, as for `split`."""
    if x.ndim < 2:
        raise InvalidArgument(f"vsplit needs at least two axes, but the shape is {list(x.shape)}.")
    return (split if dialect.current.vsplit_takes_sizes else tensor_split)(x, num_or_indices, 0, name)


def dsplit(x: Tensor, num_or_indices: Any, name: str | None = None) -> list[Tensor]:
    """`tensor_split` along the third axis."""
    return tensor_split(x, num_or_indices, 2, name)


# For each least rank, the axes that a tensor of each lower rank gains.
_NEW_AXES = {1: [[0]], 2: [[0, 1], [0]], 3: [[0, 1, 2], [0, 2], [2]]}


def _raised(inputs: Sequence[Any], rank: int) -> list[Tensor]:
    tensors = [each if isinstance(each, Tensor) else to_tensor(each) for each in inputs]
    return [each if each.ndim >= rank else layout.unsqueeze(each, axes=_NEW_AXES[rank][each.ndim]) for each in tensors]


def _at_least(inputs: Sequence[Any], rank: int) -> Any:
    if len(inputs) == 1 and isinstance(inputs[0], list | tuple) and any(isinstance(e, Tensor) for e in inputs[0]):
        inputs = inputs[0]
    raised = _raised(inputs, rank)
    return raised[0] if len(raised) == 1 else raised


def atleast_1d(*inputs: Any, name: str | None = None) -> Any:
    """Each input with at least one axis."""
    return _at_least(inputs, 1)


def atleast_2d(*inputs: Any, name: str | None = None) -> Any:
    """Each input with at least two axes. A vector becomes a row."""
    return _at_least(inputs, 2)


def atleast_3d(*inputs: Any, name: str | None = None) -> Any:
    """Each input with at least three axes: [N] becomes [1, N, 1], and [M, N] becomes [M, N, 1]."""
    return _at_least(inputs, 3)


def hstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join vectors end to end, and anything else along the columns."""
    parts = _raised(x, 1)
    return concat(parts, int(bool(parts) and parts[0].ndim > 1), name)


def vstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along the rows. A vector is one row."""
    return concat(_raised(x, 2), 0, name)


row_stack = vstack


def dstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along the third axis."""
    return concat(_raised(x, 3), 2, name)


def column_stack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along the columns. A vector is one column."""
    return concat([each if each.ndim > 1 else layout.unsqueeze(each, axes=[1]) for each in _raised(x, 1)], 1, name)
