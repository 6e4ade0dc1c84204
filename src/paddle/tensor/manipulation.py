"""Giving a tensor's elements another shape, order or type.

As in Paddle, this module also offers the functions that join, slice and scatter.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core.public import public
from paddle.tensor._operands import from_front, tensor_argument
from paddle.tensor.array import tensor_array_to_tensor as tensor_array_to_tensor
from paddle.tensor.creation import Shape, fill_constant as fill_constant
from paddle.tensor.distinct import *  # noqa: F403
from paddle.tensor.inplace import in_place, update
from paddle.tensor.joining import *  # noqa: F403
from paddle.tensor.matrices import (
    block_diag as block_diag,
    diagonal_scatter as diagonal_scatter,
    fill_diagonal_ as fill_diagonal_,
    fill_diagonal_tensor as fill_diagonal_tensor,
)
from paddle.tensor.scattering import *  # noqa: F403
from paddle.tensor.slicing import *  # noqa: F403
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import BadShape, InvalidArgument, WrongType
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.math import complexes
from paddlewheel.ops.rules import as_axis
from paddlewheel.ops.shape import layout, repeating
from paddlewheel.values import memory
from paddlewheel.values.tensor import Tensor

__all__ = [
    "as_complex", "as_real", "as_strided", "broadcast_tensors", "broadcast_to", "cast", "cast_", "expand", "expand_as",
    "fill_", "flatten", "flatten_", "flip", "moveaxis", "permute", "ravel", "repeat", "repeat_interleave", "reshape",
    "reshape_", "reverse", "roll", "rot90", "squeeze", "squeeze_", "swapaxes", "swapdims", "tile", "tolist",
    "transpose", "transpose_", "unflatten", "unfold", "unsqueeze", "unsqueeze_", "view", "view_as", "view_as_complex",
    "view_as_real", "zero_",
]  # fmt: skip

Axes = int | Sequence[int] | Tensor


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """A copy with another element type. Fractions are cut towards zero."""
    return copies.cast(x, dtype=dtype, source=tensor_argument(x).dtype)


def tolist(x: Tensor) -> Any:
    """The values as nested lists of Python numbers."""
    return memory.to_list(x)


def fill_(x: Tensor, value: float) -> Tensor:
    """Set every element of `x` to `value`, in place."""
    if not isinstance(value, int | float | complex | Tensor) and not hasattr(value, "item"):
        raise WrongType(f"`value` must be a number, but got {value!r}.")
    return update(x, lambda x: constants.fill(x, value=value), "fill_")


def zero_(x: Tensor) -> Tensor:
    """Set every element of `x` to 0, in place."""
    return fill_(x, 0)


@public(spread=1)
def reshape(x: Tensor, shape: Shape, name: str | None = None) -> Tensor:
    """The same elements in another shape, as a view where possible. -1 is worked out, and 0 keeps that axis's size."""
    return layout.reshape.entry(x, shape=shape, name=name)


@public(aliases={"size": "shape_or_dtype", "dtype": "shape_or_dtype"}, spread=1)
def view(x: Tensor, shape_or_dtype: Any, name: str | None = None) -> Tensor:
    """`reshape` or, given a type, the same bytes read as that type."""
    if isinstance(shape_or_dtype, list | tuple | Tensor):
        return layout.reshape(x, shape=shape_or_dtype, name=name)
    dtype = dtypes.as_dtype(shape_or_dtype)
    return x if dtype is x.dtype else layout.view_dtype(x, dtype=dtype, name=name)


def view_as(x: Tensor, other: Tensor, name: str | None = None) -> Tensor:
    """`reshape` to the shape of `other`."""
    return layout.reshape(x, shape=_sizes(other), name=name)


def _sizes(x: Tensor) -> list[Any]:
    """The shape, with a tensor for each size that a program does not know."""
    return [size if size >= 0 else copies.shape(x)[axis] for axis, size in enumerate(x.shape)]


@public(aliases={"start_dim": "start_axis", "end_dim": "stop_axis"})
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """Merge the axes from `start_axis` to `stop_axis`, both included, into one."""
    return layout.flatten(x, start_axis=start_axis, stop_axis=stop_axis, name=name)


def ravel(input: Tensor) -> Tensor:
    """All elements as a vector."""
    return flatten(input)


@public(aliases={"sizes": "shape"})
def unflatten(x: Tensor, axis: int, shape: Shape, name: str | None = None) -> Tensor:
    """Split one axis into several with these sizes, of which one may be -1."""
    axis, sizes = as_axis(axis, x.ndim), _sizes(x)
    return layout.reshape(x, shape=[*sizes[:axis], *shape, *sizes[axis + 1 :]], name=name)


def squeeze(x: Tensor, axis: Axes | None = None, name: str | None = None) -> Tensor:
    """Drop the given axes, or all, as far as they have size 1."""
    return layout.squeeze(x, axes=() if axis is None else (axis,) if type(axis) is int else axis, name=name)


def unsqueeze(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    """Insert axes of size 1, one after another."""
    return layout.unsqueeze(x, axes=(axis,) if type(axis) is int else axis, name=name)


@public(aliases={"dim0": "perm", "dim1": "name"})
def transpose(x: Tensor, perm: Any, name: Any = None) -> Tensor:
    """A view whose axis `i` is axis `perm[i]` of `x`. Given two integers instead, it exchanges those axes."""
    if type(name) is int:
        return swapaxes(x, perm, name)
    if type(perm) is int:
        raise WrongType(f"`perm` must be a list of axes, but got {perm}.")
    return layout.transpose(x, perm=perm, name=name)


@public(spread=1)
def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """`transpose`, with the axes as a list or as separate arguments."""
    return layout.transpose(input, perm=dims)


@public(aliases={"perm": "axis0", "dim0": "axis0", "dim1": "axis1"})
def swapaxes(x: Tensor, axis0: Any, axis1: int | None = None) -> Tensor:
    """A view with two axes exchanged. Given a list, it is `transpose`."""
    if axis1 is None:
        return transpose(x, axis0)
    order = list(range(x.ndim))
    first, second = as_axis(axis0, x.ndim), as_axis(axis1, x.ndim)
    if order:
        order[first], order[second] = second, first
    return layout.transpose(x, perm=order)


swapdims = swapaxes


def moveaxis(x: Tensor, source: Any, destination: Any, name: str | None = None) -> Tensor:
    """A view with some axes moved to new positions, and the others in their old order."""
    old, new = ([e] if isinstance(e, int) else list(e) for e in (source, destination))
    if not all(hasattr(axis, "__index__") for axis in old + new):
        raise BadShape(f"Axes must be integers, but got {source} and {destination}.")
    old, new = ([as_axis(axis, x.ndim) for axis in each] for each in (old, new))
    if not len(old) == len(new) == len(set(old)) == len(set(new)):
        raise BadShape(f"Expected equally many different axes, but got {source} and {destination}.")
    order = [axis for axis in range(x.ndim) if axis not in old]
    for position, axis in sorted(zip(new, old, strict=True)):
        order.insert(position, axis)
    return layout.transpose(x, perm=order, name=name)


@public(spread=1)
def expand(x: Tensor, shape: Shape, name: str | None = None) -> Tensor:
    """A copy that is broadcast to `shape`, where -1 keeps a size."""
    return repeating.expand(x, shape=shape, name=name)


def broadcast_to(x: Tensor, shape: Shape, name: str | None = None) -> Tensor:
    """`expand` under another name."""
    return repeating.expand(x, shape=shape, name=name)


def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """A copy that is broadcast to the shape of `y`."""
    return repeating.expand_as(x, y, target_shape=tensor_argument(y, "y").shape, name=name)


def broadcast_tensors(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """Copies of the tensors, broadcast to their common shape."""
    return repeating.broadcast_tensors(input, name=name)


@public(aliases={"dims": "repeat_times"}, spread=1)
def tile(x: Tensor, repeat_times: Shape, name: str | None = None) -> Tensor:
    """Repeat the whole tensor along each axis. The shorter of the shape and `repeat_times` is padded with ones."""
    return repeating.tile(x, repeat_times=repeat_times, name=name)


@public(spread=1)
def repeat(input: Tensor, repeats: Shape) -> Tensor:
    """`tile` under PyTorch's name."""
    return repeating.tile(input, repeat_times=repeats)


def repeat_interleave(
    x: Tensor,
    repeats: int | Tensor,
    axis: int | None = None,
    name: str | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each slice along `axis`, or each element, a common or its own number of times."""
    if axis is None:
        x, axis = flatten(x), 0
    axis = from_front(axis, x)
    if isinstance(repeats, Tensor):
        repeats = repeats if repeats.ndim else expand(repeats, [_sizes(x)[axis]])
        out = repeating.repeat_interleave(x, repeats, axis=axis, name=name)
    else:
        out = repeating.repeat_interleave(x, repeats=repeats, axis=axis, name=name)
    if output_size is not None and out.shape[axis] not in (-1, output_size):
        raise InvalidArgument(f"`output_size` is {output_size}, but the repeats add up to {out.shape[axis]}.")
    return out


def flip(x: Tensor, axis: Axes, name: str | None = None) -> Tensor:
    """A copy with the order reversed along these axes."""
    return repeating.flip(x, axis=axis, name=name)


reverse = flip


def roll(x: Tensor, shifts: Axes, axis: Axes | None = None, name: str | None = None) -> Tensor:
    """Shift the elements along axes, or in flat order. Those that leave at one end come back at the other."""
    return repeating.roll(x, shifts=shifts, axis=() if axis is None else axis, name=name)


def rot90(x: Tensor, k: int = 1, axes: Sequence[int] = [0, 1], name: str | None = None) -> Tensor:
    """Turn by `k` quarter turns, from the first of the two axes towards the second."""
    if len(axes) != 2 or len({as_axis(axis, tensor_argument(x).ndim) for axis in axes}) != 2:
        raise InvalidArgument(f"`axes` must be two different axes of a tensor of shape {list(x.shape)}, not {axes}.")
    if k % 2 == 0:
        return flip(x, axes, name) if k % 4 else x
    return swapaxes(flip(x, axes[1], name), *axes) if k % 4 == 1 else flip(swapaxes(x, *axes), axes[1], name)


def as_complex(x: Tensor, name: str | None = None) -> Tensor:
    """A complex view of a tensor whose last axis holds the two parts."""
    return complexes.as_complex(x, name=name)


def as_real(x: Tensor, name: str | None = None) -> Tensor:
    """A view of a complex tensor with its two parts along a new last axis."""
    return complexes.as_real(x, name=name)


def view_as_complex(input: Tensor) -> Tensor:
    return as_complex(input)


def view_as_real(input: Tensor) -> Tensor:
    return as_real(input)


def as_strided(
    x: Tensor, shape: Sequence[int], stride: Sequence[int], offset: int = 0, name: str | None = None
) -> Tensor:
    """A view of the memory of `x`, with strides in elements and an offset in bytes."""
    return layout.as_strided(x, shape=shape, stride=stride, offset=offset, name=name)


@public(aliases={"dimension": "axis"})
def unfold(x: Tensor, axis: int, size: int, step: int, name: str | None = None) -> Tensor:
    """A view of the windows of `size` elements along `axis`, `step` apart. Each lies along a new last axis."""
    return layout.tensor_unfold(x, axis=axis, size=size, step=step, name=name)


cast_, reshape_, flatten_, squeeze_, unsqueeze_, transpose_ = (
    in_place(function, reshapes=True) for function in (cast, reshape, flatten, squeeze, unsqueeze, transpose)
)
