"""Reading and writing the elements that index tensors or masks name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core.dialect import scalar
from paddle._core.public import into, public
from paddle._core.signatures import formerly
from paddle.tensor._operands import cast, constant, ends_with_name, from_array, from_front, tensor_argument
from paddle.tensor.creation import full_like, zeros
from paddle.tensor.inplace import in_place
from paddlewheel.core import dtypes
from paddlewheel.core.errors import BadShape, InvalidArgument, WrongType
from paddlewheel.ops.creation import copies
from paddlewheel.ops.indexing import gathering
from paddlewheel.ops.rules import as_axis
from paddlewheel.ops.shape import repeating
from paddlewheel.values.tensor import Tensor

__all__ = [
    "gather", "gather_nd", "index_add", "index_add_", "index_fill", "index_fill_", "index_put", "index_put_",
    "masked_fill", "masked_fill_", "masked_scatter", "masked_scatter_", "put_along_axis", "put_along_axis_", "scatter",
    "scatter_", "scatter_add", "scatter_add_", "scatter_nd", "scatter_nd_add", "scatter_reduce", "shard_index",
    "take_along_axis", "take_along_dim",
]  # fmt: skip


class BadIndices(BadShape, WrongType):
    """Indices that are no integers, which Paddle finds with `assert`."""


def gather_by_dim(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """PyTorch's `gather`. An index of a lower rank can only be meant for Paddle's."""
    if tensor_argument(index, "index").ndim < input.ndim:
        return gather(input, index, dim)
    return take_along_axis(input, index, dim, broadcast=False)


@public(by_dim=gather_by_dim)
def gather(x: Tensor, index: Any, axis: Any = None, name: str | None = None, out: Tensor | None = None) -> Tensor:
    """The slices along `axis` that a vector of indices names. A 0-d index drops the axis.

    With an integer in second place, as in `gather(x, dim, index)`, it is PyTorch's function of that name.
    """
    if type(index) is int:
        return into(take_along_axis(x, axis, index, broadcast=False), out)
    return into(scalar(gathering.gather(x, index, axis=0 if axis is None else from_front(axis, x), name=name)), out)


def scatter_by_dim(
    input: Tensor, dim: int, index: Tensor, src: Any = None, reduce: str | None = None, value: Any = None
) -> Tensor:
    """PyTorch's `scatter`, of a tensor `src` or a number `value`."""
    return put_along_axis(input, index, value if src is None else src, dim, reduce or "assign", broadcast=False)


def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """The parts of `x` whose leading coordinates lie along the last axis of `index`."""
    return scalar(gathering.gather_nd(x, index, name=name))


@public(by_dim=scatter_by_dim)
def scatter(
    x: Tensor, index: Any, updates: Tensor, overwrite: Any = True, name: str | None = None, out: Tensor | None = None
) -> Tensor:
    """`x` with the rows that `index` names replaced: by the last update for each or, without `overwrite`, by their sum.

    With an integer in second place, as in `scatter(x, dim, index, src, reduce)`, it is PyTorch's function.
    """
    if type(index) is int:
        return into(put_along_axis(x, updates, overwrite, index, name or "assign", broadcast=False), out)
    return into(gathering.scatter(x, index, updates, overwrite=overwrite, name=name), out)


def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """`x` with `updates` added to the parts that `gather_nd` would read."""
    return gathering.scatter_nd_add(x, index, updates, name=name)


def scatter_nd(index: Tensor, updates: Tensor, shape: Any, name: str | None = None) -> Tensor:
    """`scatter_nd_add` into zeros of this shape."""
    return scatter_nd_add(zeros(shape, updates.dtype), index, updates, name)


@public(aliases={"source": "value"})
@formerly("x index axis value name", ends_with_name)
def index_add(
    x: Tensor,
    index: Any,
    axis: Any,
    value: Tensor,
    alpha: float = 1,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`x` with `alpha` times the slices of `value` added to those along `axis` that `index` names."""
    if type(index) is int:
        index, axis = axis, index
    return into(
        gathering.index_add(x, index, value if alpha == 1 else value * alpha, axis=from_front(axis, x), name=name), out
    )


def _beside(x: Tensor, value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return cast(value, x.dtype)
    return from_array(x, value, x.dtype) if hasattr(value, "__len__") else constant(x, value)


@public(aliases={"values": "value"})
def index_put(
    x: Tensor, indices: Sequence[Tensor], value: float | Tensor, accumulate: bool = False, name: str | None = None
) -> Tensor:
    """`x` after `x[indices] = value` or, with `accumulate`, after adding each value in."""
    return gathering.index_put(x, list(indices), _beside(x, value), accumulate=accumulate, name=name)


def index_fill(x: Tensor, index: Any, axis: Any, value: float | Tensor, name: str | None = None) -> Tensor:
    """`x` with `value` throughout the slices along `axis` that `index` names."""
    if type(index) is int:
        index, axis = axis, index
    x, index = tensor_argument(x), tensor_argument(index, "index")
    if isinstance(value, Tensor) and any(size != 1 for size in value.shape):
        raise InvalidArgument(f"`value` must be one number, but its shape is {list(value.shape)}.")
    order = list(range(tensor_argument(x).ndim))
    axis = as_axis(axis, x.ndim)
    order[0], order[axis] = axis, 0
    return index_put(x.transpose(order), [index], value, name=name).transpose(order)


def masked_fill(x: Tensor, mask: Tensor, value: float | Tensor, name: str | None = None) -> Tensor:
    """`x` with `value` wherever `mask` holds. All three broadcast."""
    return cast(tensor_argument(mask, "mask"), dtypes.bool_).where(_beside(x, value), x, name=name)


def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    """`x` with the elements of `value`, in order, wherever `mask` holds."""
    return gathering.masked_scatter(x, mask, value, name=name)


def _broadcast(arr: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Repeat the indices along each other axis on which they have size 1."""
    if tensor_argument(indices, "indices").ndim != arr.ndim:
        raise InvalidArgument(f"The indices must have {arr.ndim} axes, but their shape is {list(indices.shape)}.")
    axis, whole = as_axis(axis, arr.ndim), arr.shape
    wanted = [whole[each] if size == 1 and each != axis else size for each, size in enumerate(indices.shape)]
    if wanted == list(indices.shape):
        return indices
    shape = [
        -1 if new == old else new if new >= 0 else copies.shape(arr)[each]
        for each, (old, new) in enumerate(zip(indices.shape, wanted, strict=True))
    ]
    return repeating.expand(indices, shape=shape)


@public(aliases={"input": "arr"})
def take_along_axis(
    arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True, *, out: Tensor | None = None
) -> Tensor:
    """For each position in `indices`, the element of `arr` whose coordinate on `axis` is the index found there."""
    if not tensor_argument(indices, "indices").dtype.is_integer:
        raise BadIndices(f"`indices` must hold integers, but its type is {indices.dtype.label}.")
    if broadcast or indices.ndim != arr.ndim:
        indices = _broadcast(arr, indices, axis)
        wider = [
            size if own == 1 and size > 1 and each != axis % arr.ndim else -1
            for each, (own, size) in enumerate(zip(arr.shape, indices.shape, strict=True))
        ]
        if max(wider, default=-1) > 1:
            arr = repeating.expand(arr, shape=wider)
    return into(gathering.take_along_axis(arr, indices, axis=as_axis(axis, arr.ndim)), out)


@public(aliases={"arr": "input"})
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`take_along_axis`. Without `dim` both are flattened."""
    return (
        take_along_axis(input.flatten(), indices.flatten(), 0) if dim is None else take_along_axis(input, indices, dim)
    )


def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: float | Tensor,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """`arr` with `values` written where `take_along_axis` would read.

    `reduce` is "assign", "add", "mul", "mean", "amax" or "amin". `include_self` counts the old element in.
    """
    if broadcast or indices.ndim != arr.ndim:
        indices = _broadcast(arr, indices, axis)
    if not isinstance(values, Tensor):
        values = full_like(indices, values, arr.dtype)
    elif (broadcast or not values.ndim) and values.shape != indices.shape:
        values = repeating.expand_as(values, indices, target_shape=indices.shape)
    axis, values = as_axis(axis, arr.ndim), cast(values, arr.dtype)
    return gathering.put_along_axis(arr, indices, values, axis=axis, reduce=reduce, include_self=include_self)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`put_along_axis` that adds, in PyTorch's order of arguments."""
    return put_along_axis(input, index, src, dim, "add", broadcast=False)


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`put_along_axis` with "sum", "prod", "mean", "amax" or "amin", in PyTorch's order of arguments."""
    reduce = {"sum": "add", "prod": "mul"}.get(reduce, reduce)
    return put_along_axis(input, index, src, dim, reduce, include_self, broadcast=False)


def shard_index(input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1) -> Tensor:
    """Each index's position within shard `shard_id` of `nshards` equal ones, or `ignore_value` if it is in another."""
    if not 0 <= shard_id < nshards:
        raise InvalidArgument(f"`shard_id` must be from 0 to {nshards - 1}, but it is {shard_id}.")
    return gathering.shard_index(
        input, index_num=index_num, nshards=nshards, shard_id=shard_id, ignore_value=ignore_value
    )


scatter_ = in_place(scatter, by_dim=in_place(scatter_by_dim))
scatter_add_, put_along_axis_ = in_place(scatter_add), in_place(put_along_axis)
index_add_, index_put_, index_fill_ = in_place(index_add), in_place(index_put), in_place(index_fill)
masked_fill_, masked_scatter_ = in_place(masked_fill), in_place(masked_scatter)
