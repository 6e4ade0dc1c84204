"""Reshaping, cutting, padding and indexing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import paddle
from paddle._core import dialect
from paddle._core.checks import (
    FLOATS,
    INDEX_TYPE,
    INDICES,
    INT,
    INTS,
    NUMBERS,
    SIZES,
    TENSOR,
    VALUES,
    WIDE_FLOATS,
    list_of,
    one_of,
)
from paddle._core.dialect import one
from paddle._core.fluid_calls import layer
from paddle.fluid.layers.tensor import ARRAY, Shape, stopped
from paddle.tensor import array
from paddle.tensor.slicing import old_strided_slice
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch import beside, mode
from paddlewheel.dispatch.op_types import activated
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.indexing import distinct, slicing, sparse_rows
from paddlewheel.ops.nn import embedding, pad as padding
from paddlewheel.ops.shape import layout, repeating
from paddlewheel.values.tensor import Tensor

__all__ = [
    "crop", "crop_tensor", "diag_embed", "expand", "expand_as", "filter_by_instag", "flatten", "flip", "gather",
    "gather_nd", "get_tensor_from_selected_rows", "hash", "index_sample", "index_select", "merge_selected_rows",
    "meshgrid", "multiplex", "nonzero", "one_hot", "pad", "pad2d", "pad_constant_like", "rank", "reshape", "roll",
    "scatter", "scatter_nd", "scatter_nd_add", "shape", "shard_index", "size", "slice", "split", "squeeze", "stack",
    "strided_slice", "t", "transpose", "unbind", "unique", "unique_with_counts", "unsqueeze", "unstack", "where",
]  # fmt: skip


@layer(x=VALUES, shape=SIZES | ARRAY, actual_shape=NUMBERS)
def reshape(
    x: Tensor,
    shape: Shape,
    actual_shape: Tensor | None = None,
    act: str | None = None,
    inplace: bool = False,
    name: str | None = None,
) -> Tensor:
    """A size of 0 is copied from `x` and one of -1 is worked out. `actual_shape` wins over `shape` when it runs.

    `inplace` gives the new shape to a program's variable itself. Otherwise it is a hint.
    """
    before, target = list(x.shape), beside.as_target(x) if inplace else None
    with mode.named("reshape2", name):
        out = layout.reshape(x, shape=shape if actual_shape is None else actual_shape, out=target)
        if target is not None:
            target.need_check_feed = False  # An input is still fed in the shape that it had.
        if actual_shape is not None and not isinstance(shape, Tensor):
            known = [-1 if isinstance(each, Tensor) else each for each in shape]
            beside.declared(out, (each or before[axis] for axis, each in enumerate(known)))
        return activated(out, act)


@layer(x=VALUES, perm=list_of(INT))
def transpose(x: Tensor, perm: Sequence[int], name: str | None = None) -> Tensor:
    """Reorder the axes."""
    return layout.transpose(x, perm=perm, name=name)


@layer(input=NUMBERS)
def t(input: Tensor, name: str | None = None) -> Tensor:
    """Transpose a matrix. A vector stays as it is."""
    return paddle.t(input, name=name)


@layer(x=TENSOR)
def flatten(x: Tensor, axis: int = 1, name: str | None = None) -> Tensor:
    """A matrix whose rows are the axes before `axis`."""
    if not isinstance(axis, int) or not 0 <= axis <= x.ndim:
        raise InvalidArgument(f"`axis` must be an integer from 0 to {x.ndim}, but it is {axis!r}.")
    return layout.flatten_to_matrix(x, axis=axis, name=name)


@layer(input=TENSOR, axes=list_of(INT))
def squeeze(input: Tensor, axes: Sequence[int], name: str | None = None) -> Tensor:
    """Drop these axes where their size is 1, or with an empty list all such axes."""
    return one(paddle.squeeze(input, list(axes) or None, name=name))


@layer(input=TENSOR, axes=INT | INTS)
def unsqueeze(input: Tensor, axes: int | Shape, name: str | None = None) -> Tensor:
    """Insert axes of size 1, one after the other."""
    return paddle.unsqueeze(input, axes, name=name)  # type: ignore[arg-type]


@layer(input=VALUES, num_or_sections=INT | INTS, dim=INT | INDICES)
def split(input: Tensor, num_or_sections: int | Shape, dim: int | Tensor = -1, name: str | None = None) -> list[Tensor]:
    """Cut into that many equal parts, or into parts of these sizes."""
    return paddle.split(input, num_or_sections, dim, name=name)


@layer(x=TENSOR | list_of(TENSOR))
def stack(x: Tensor | Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Join tensors, or the items of a tensor array, along a new axis."""
    items = as_list(x)
    if len(items) == 1 and array.is_array(items[0]):
        return array.tensor_array_to_tensor(items[0], axis, use_stack=True, name=name)[0]
    return paddle.stack(items, axis or 0, name=name)


@layer(x=TENSOR)
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """The slices along an axis. `num` is their number, needed where that size is unknown."""
    return [one(each) for each in paddle.unstack(x, axis, num)]


def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """The slices along an axis."""
    return unstack(input, axis)


@layer(x=VALUES, expand_times=SIZES)
def expand(x: Tensor, expand_times: Shape, name: str | None = None) -> Tensor:
    """Repeat the whole of `x` that many times along each axis."""
    if not isinstance(expand_times, Tensor) and len(expand_times) != x.ndim:
        raise InvalidArgument(f"`expand_times` needs an item for each of {x.ndim} axes, but has {len(expand_times)}.")
    with mode.named("expand", name):
        return paddle.tile(x, expand_times)


@layer(x=VALUES, target_tensor=VALUES)
def expand_as(x: Tensor, target_tensor: Tensor, name: str | None = None) -> Tensor:
    """Repeat the whole of `x` until it has the shape of the target."""
    return repeating.tile_as(x, target_tensor, name=name)


@layer(input=TENSOR)
def slice(input: Tensor, axes: Sequence[int], starts: Shape, ends: Shape) -> Tensor:
    """The part from `starts` up to `ends` along these axes."""
    return paddle.slice(input, axes, starts, ends)


@layer(input=VALUES, axes=list_of(INT), starts=INTS, ends=INTS, strides=INTS)
def strided_slice(input: Tensor, axes: Sequence[int], starts: Shape, ends: Shape, strides: Shape) -> Tensor:
    """As `slice`, with a step along each axis."""
    return old_strided_slice(input, axes, starts, ends, strides)


@layer(x=NUMBERS, shape=TENSOR | list_of(INT))
def crop(x: Tensor, shape: Shape | None = None, offsets: Shape | None = None, name: str | None = None) -> Tensor:
    """The part at `offsets` that has this shape, or the shape of this tensor."""
    if not isinstance(shape, Tensor):
        return paddle.crop(x, shape, offsets, name=name)
    return slicing.crop_like(x, shape, offsets=[0] * x.ndim if offsets is None else offsets, name=name)


@layer(x=WIDE_FLOATS | INDICES, shape=INTS, offsets=INTS)
def crop_tensor(x: Tensor, shape: Shape | None = None, offsets: Shape | None = None, name: str | None = None) -> Tensor:
    """The part at `offsets` that has this shape. A size of -1 reaches to the end."""
    sizes, starts = ([each for each in as_list(given) if not isinstance(each, Tensor)] for given in (shape, offsets))
    if any(size < 1 and size != -1 for size in sizes) or min(starts, default=0) < 0:
        raise InvalidArgument(f"Sizes must be positive or -1, and offsets at least 0, but got {sizes} and {starts}.")
    return paddle.crop(x, shape, offsets, name=name)


@layer(x=NUMBERS)
def pad(x: Tensor, paddings: Sequence[int], pad_value: float = 0.0, name: str | None = None) -> Tensor:
    """Pad with a constant. `paddings` has the amounts before and after each axis in turn."""
    return padding.pad(x, paddings=paddings, pad_value=pad_value, name=name)


@layer(input=NUMBERS)
def pad2d(
    input: Tensor,
    paddings: Shape = [0, 0, 0, 0],
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Pad images at the top, bottom, left and right, with a "constant", by "reflect" or with the "edge"."""
    one_of(mode, padding.PAD_MODES, "mode")
    one_of(data_format, ("NCHW", "NHWC"), "data_format")
    return padding.pad2d(input, paddings=paddings, mode=mode, pad_value=pad_value, data_format=data_format, name=name)


@layer(x=TENSOR, y=NUMBERS)
def pad_constant_like(x: Tensor, y: Tensor, pad_value: float = 0.0, name: str | None = None) -> Tensor:
    """Pad `y` at the end of each axis to the shape of `x`."""
    return padding.pad_constant_like(x, y, pad_value=pad_value, name=name)


@layer(input=TENSOR, index=INDICES)
def gather(input: Tensor, index: Tensor, overwrite: bool = True) -> Tensor:
    """The rows at `index`. The gradients of a repeated row add up, whatever `overwrite` says."""
    return paddle.gather(input, index)


@layer(input=TENSOR, index=INDICES)
def gather_nd(input: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """The elements or slices whose coordinates are along the last axis of `index`."""
    return one(paddle.gather_nd(input, index, name=name))


@layer(input=NUMBERS, index=INDICES, updates=NUMBERS)
def scatter(input: Tensor, index: Tensor, updates: Tensor, name: str | None = None, overwrite: bool = True) -> Tensor:
    """A copy with the rows at `index` replaced. Without `overwrite`, updates for the same row add up."""
    return paddle.scatter(input, index, updates, overwrite=overwrite, name=name)


@layer(ref=NUMBERS, index=INDICES, updates=NUMBERS)
def scatter_nd_add(ref: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """A copy with `updates` added at the coordinates along the last axis of `index`."""
    return paddle.scatter_nd_add(ref, index, updates, name=name)


@layer(index=INDICES, updates=NUMBERS)
def scatter_nd(index: Tensor, updates: Tensor, shape: Shape, name: str | None = None) -> Tensor:
    """As `scatter_nd_add`, into zeros."""
    return paddle.scatter_nd(index, updates, shape, name=name)


@layer(input=NUMBERS, index=INDICES)
def index_select(input: Tensor, index: Tensor, dim: int = 0) -> Tensor:
    """The slices at `index` along an axis."""
    return paddle.index_select(input, index, dim)


@layer(x=NUMBERS, index=INDICES)
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """From each row, the columns that the same row of `index` names."""
    return paddle.index_sample(x, index)


@layer(inputs=list_of(NUMBERS), index=INDICES)
def multiplex(inputs: Sequence[Tensor], index: Tensor, name: str | None = None) -> Tensor:
    """Each row from the input that `index` names for it."""
    return paddle.multiplex(inputs, index, name)  # type: ignore[arg-type]


@layer(condition=TENSOR)
def where(condition: Tensor) -> Tensor:
    """The coordinates of the true elements, one in each row."""
    return paddle.nonzero(condition)


@layer(input=TENSOR)
def nonzero(input: Tensor, as_tuple: bool = False) -> Any:
    """The coordinates of the elements that are not zero, as a matrix or as a column for each axis."""
    found = paddle.nonzero(input)
    return tuple(paddle.split(found, input.ndim, 1)) if as_tuple else found


@layer(input=VALUES, dims=list_of(INT))
def flip(input: Tensor, dims: Sequence[int], name: str | None = None) -> Tensor:
    """Reverse the order along some axes."""
    return paddle.flip(input, dims, name=name)


@layer(input=TENSOR)
def roll(input: Tensor, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None) -> Tensor:
    """Shift with wrapping along some axes, or as if flattened."""
    return paddle.roll(input, shifts, dims)


@layer(input=NUMBERS | ARRAY)
def diag_embed(input: Any, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Put the last axis on a diagonal of two new ones. As in 1.x, no gradient flows through it."""
    return stopped(paddle.diag_embed(input if isinstance(input, Tensor) else paddle.assign(input), offset, dim1, dim2))


@layer(input=list_of(NUMBERS))
def meshgrid(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """A grid of coordinates for each vector."""
    return paddle.meshgrid(*input, name=name)


@layer(input=TENSOR)
def shape(input: Tensor) -> Tensor:
    """The shape at run time, in int32."""
    return stopped(copies.shape(input))


@layer(input=TENSOR)
def rank(input: Tensor) -> Tensor:
    """The number of axes."""
    return constants.full(shape=[] if dialect.current.zero_d_rank else [1], value=input.ndim, dtype="int32")


@layer(input=TENSOR)
def size(input: Tensor) -> Tensor:
    """The number of elements."""
    return one(paddle.numel(input))


@layer(input=INDICES, depth=INT | INDICES)
def one_hot(input: Tensor, depth: int | Tensor, allow_out_of_range: bool = False) -> Tensor:
    """Replace the last axis, of size 1, by `depth` classes. An allowed label that is out of range gives zeros."""
    return stopped(embedding.one_hot_column(input, depth=depth, allow_out_of_range=allow_out_of_range))


@layer(x=WIDE_FLOATS | INDICES, dtype=INDEX_TYPE)
def unique_with_counts(x: Tensor, dtype: DTypeLike = "int32") -> tuple[Tensor, Tensor, Tensor]:
    """The distinct values in order of appearance, the index of each element among them, and how often each occurs."""
    if x.ndim != 1:
        raise InvalidArgument(f"The input must be a vector, but its shape is {list(x.shape)}.")
    return distinct.unique_in_order(x, dtype=dtype)


@layer(x=WIDE_FLOATS | INDICES, dtype=INDEX_TYPE)
def unique(x: Tensor, dtype: DTypeLike = "int32") -> tuple[Tensor, Tensor]:
    """The distinct values in order of appearance, and the index of each element among them."""
    return unique_with_counts(x, dtype)[:2]


@layer(input=INDICES)
def shard_index(input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1) -> Tensor:
    """Each index relative to this shard, or `ignore_value` if it belongs to another."""
    return paddle.shard_index(input, index_num, nshards, shard_id, ignore_value)


@layer(input=INDICES, hash_size=INT, num_hash=INT)
def hash(input: Tensor, hash_size: int, num_hash: int = 1, name: str | None = None) -> Tensor:
    """Hash each row `num_hash` times, to numbers below `hash_size`."""
    return sparse_rows.hash_rows(input, mod_by=hash_size, num_hash=num_hash, name=name)


@layer(ins=NUMBERS, ins_tag=INDICES, filter_tag=INDICES)
def filter_by_instag(
    ins: Tensor, ins_tag: Tensor, filter_tag: Tensor, is_lod: bool, out_val_if_empty: int = 0
) -> list[Tensor]:
    """The samples that have one of the tags, and a weight for each. If none has, one filler of weight zero."""
    found = sparse_rows.filter_by_instag(ins, ins_tag, filter_tag, is_lod=is_lod, out_val_if_empty=out_val_if_empty)
    return list(found[:2])


@layer(x=FLOATS)
def merge_selected_rows(x: Tensor, name: str | None = None) -> Tensor:
    """Add up the rows that have the same position."""
    return sparse_rows.merge_selected_rows(x, name=name)


@layer(x=FLOATS)
def get_tensor_from_selected_rows(x: Tensor, name: str | None = None) -> Tensor:
    """The rows without their positions."""
    return sparse_rows.get_tensor_from_selected_rows(x, name=name)
