"""Ops that give the same elements another shape or order of axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import BadShape, InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ir import Edge, Graph, Operation
from paddlewheel.ops.rules import as_axis, same, with_size
from paddlewheel.schema import UNKNOWN, VIEW, Dynamic, Exact, Legacy, Onnx, Pir, Spec

_reshape = torch.reshape  # Python finds an attribute of `torch` slowly, and the method is slower still.
_SHAPE = Dynamic("shape", tensor="Shape", items="ShapeTensor")


def _with_copied_sizes(shape: Sequence[int], given: Sequence[int]) -> Sequence[int]:
    """A 0 copies the size of the same axis of the input, unless the input is empty and the 0 can be meant."""
    if 0 in given and math.prod(size for size in given if size) > 0 and -1 not in shape:
        return shape
    if 0 in shape[len(given) :]:
        raise BadShape(f"A 0 in {list(shape)} copies a size of the input, which has only {len(given)} axes.")
    return [given[axis] if size == 0 else size for axis, size in enumerate(shape)]


@op(
    legacy=[Legacy("reshape2", shape=_SHAPE, unused=["XShape"]), Legacy("reshape", shape=_SHAPE)],
    pir=Pir(operands="x shape"),
    onnx=Onnx(lambda g, x, *, shape: g.Reshape(x, g.vector(shape)), dynamic="shape", exact=Exact(integers=True)),
    aliasing=VIEW,
)
def reshape(x: torch.Tensor, *, shape: tuple[int, ...]) -> torch.Tensor:
    return _reshape(x, _with_copied_sizes(shape, x.shape) if 0 in shape else shape)


@reshape.infer
def _(x: Spec, *, shape: tuple[int, ...]) -> Spec:
    if sum(size == -1 and size is not UNKNOWN for size in shape) > 1 or min(shape, default=0) < -1:
        raise BadShape(f"A shape may hold one -1 and no other negative size, but it is {list(shape)}.")
    sizes = list(_with_copied_sizes(shape, x.shape))
    # Sizes that are copied cancel, known or not.
    copied = [axis for axis, size in enumerate(shape) if size == 0 and 0 not in x.shape]
    have = [size for axis, size in enumerate(x.shape) if axis not in copied]
    want = [size for axis, size in enumerate(sizes) if axis not in copied]
    if UNKNOWN not in have and not any(size is UNKNOWN for size in want):
        total, rest = math.prod(have), math.prod(size for size in want if size != -1)
        if -1 in want and rest and total % rest == 0:
            sizes[shape.index(-1)] = total // rest
        elif -1 in want or total != rest:
            raise InvalidArgument(f"The shape {list(x.shape)} cannot be reshaped to {list(shape)}.")
    return x.shaped(sizes)


def _reshaped_back(x_shape: torch.Size, out_grad: torch.Tensor) -> torch.Tensor:
    return out_grad.reshape(x_shape)


@op(legacy=Legacy("flatten_contiguous_range", unused=["XShape"], named="flatten"), pir=True, aliasing=VIEW)
def flatten(x: torch.Tensor, *, start_axis: int = 1, stop_axis: int = 1) -> torch.Tensor:
    return torch.flatten(x, start_axis, stop_axis)


@flatten.infer
def _(x: Spec, *, start_axis: int, stop_axis: int) -> Spec:
    start, stop = as_axis(start_axis, x.ndim), as_axis(stop_axis, x.ndim) + 1
    if start >= stop:
        raise InvalidArgument(
            f"`start_axis` must not come after `stop_axis`, but they are {start_axis} and {stop_axis}."
        )
    return x.shaped((*x.shape[:start], x.shaped(x.shape[start:stop]).numel, *x.shape[stop:]))


@flatten.onnx(exact=True)
def _(g: Graph, x: Edge, *, start_axis: int, stop_axis: int) -> Any:
    start, stop = start_axis % max(x.ndim, 1), stop_axis % max(x.ndim, 1)
    return g.Reshape(x, g.Concat(g.vector([0] * start + [-1]), g.Shape(x, start=stop + 1), axis=0))


@op(
    legacy=[Legacy("flatten2", unused=["XShape"], named="flatten"), Legacy("flatten")],
    onnx=lambda g, x, *, axis: g.Flatten(x, axis=axis),
    infer=lambda x, *, axis: x.shaped((x.shaped(x.shape[:axis]).numel, x.shaped(x.shape[axis:]).numel)),
    aliasing=VIEW,
)
def flatten_to_matrix(x: torch.Tensor, *, axis: int = 1) -> torch.Tensor:
    """The axes before `axis` become the rows, and the others the columns."""
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@op(
    legacy=[
        Legacy("transpose2", perm="axis", unused=["XShape"], named="transpose", hints="data_format"),
        Legacy("transpose", perm="axis", hints="data_format"),
    ],
    pir=True,
    onnx=Onnx(lambda g, x, *, perm: g.Transpose(x, perm=[axis % x.ndim for axis in perm]), exact=True),
    aliasing=VIEW,
    on_shards=True,
)
def transpose(x: torch.Tensor, *, perm: tuple[int, ...]) -> torch.Tensor:
    return torch.permute(x, perm)


@transpose.infer
def _(x: Spec, *, perm: tuple[int, ...]) -> Spec:
    if sorted(as_axis(axis, x.ndim) for axis in perm) != list(range(x.ndim)):
        raise InvalidArgument(f"`perm` must name each of the {x.ndim} axes once, but it is {list(perm)}.")
    return x.shaped(x.shape[axis] for axis in perm)


@transpose.gradient
def _(out_grad: torch.Tensor, *, perm: tuple[int, ...]) -> torch.Tensor:
    return torch.permute(out_grad, sorted(range(len(perm)), key=lambda axis: perm[axis] % len(perm)))


def _squeezed(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    chosen = {as_axis(axis, len(shape)) for axis in axes} or range(len(shape))
    # An unknown size that is named can only have been meant as 1.
    return [n for axis, n in enumerate(shape) if axis not in chosen or (n != 1 and not (axes and n == UNKNOWN))]


@op(legacy=[Legacy("squeeze2", unused=["XShape"]), Legacy("squeeze")], pir=Pir(operands="x axes"), aliasing=VIEW)
def squeeze(x: torch.Tensor, *, axes: tuple[int, ...] = ()) -> torch.Tensor:
    return x.squeeze(axes[0]) if len(axes) == 1 else x.view(_squeezed(x.shape, axes))


@squeeze.infer
def _(x: Spec, *, axes: tuple[int, ...]) -> Spec:
    if any(axis is UNKNOWN for axis in axes):
        return x.shaped([UNKNOWN] * (x.ndim - len(axes)))
    return x.shaped(_squeezed(x.shape, axes))


_NEW_AXES = Dynamic("axes", tensor="AxesTensor", items="AxesTensorList")


@squeeze.onnx(exact=True)
def _(g: Graph, x: Edge, *, operation: Operation, axes: Any) -> Any:
    named = {axis % x.ndim for axis in axes or range(x.ndim)} if x.ndim else set()
    if all(x.shape[axis] >= 0 for axis in named):
        chosen = sorted(axis for axis in named if x.shape[axis] == 1)
        return g.as_declared(g.Squeeze(x, g.vector(chosen)) if chosen else x, operation)
    shape, is_named = g.Shape(x), g.vector([axis in named for axis in range(x.ndim)], dtypes.bool_)
    kept = g.Compress(shape, g.Not(g.And(g.Equal(shape, g.scalar(1)), is_named)), axis=0)  # The run decides the rank.
    return g.as_declared(g.Reshape(x, kept, allowzero=1), operation)


@op(
    legacy=[Legacy("unsqueeze2", axes=_NEW_AXES, unused=["XShape"]), Legacy("unsqueeze", axes=_NEW_AXES)],
    pir=Pir(operands="x axes"),
    aliasing=VIEW,
)
def unsqueeze(x: torch.Tensor, *, axes: tuple[int, ...] = ()) -> torch.Tensor:
    """The axes are inserted one after another."""
    for axis in axes:
        x = x.unsqueeze(axis)
    return x


@unsqueeze.infer
def _(x: Spec, *, axes: tuple[int, ...]) -> Spec:
    shape = list(x.shape)
    for axis in axes:
        shape.insert(as_axis(axis, len(shape) + 1), 1)
    return x.shaped(shape)


for _each in (reshape, flatten, flatten_to_matrix, squeeze, unsqueeze):
    _each.gradient(_reshaped_back)


@unsqueeze.onnx(exact=True)
def _(g: Graph, x: Any, *, axes: Any) -> Any:
    for axis in axes:
        x = g.Unsqueeze(x, g.vector([axis]))
    return x


@op(infer=lambda x, *, shape: x.shaped(shape), aliasing=VIEW, lod=False)
def as_strided(x: torch.Tensor, *, shape: tuple[int, ...], stride: tuple[int, ...], offset: int = 0) -> torch.Tensor:
    """`offset` counts bytes from the start of the memory."""
    if offset % x.element_size():
        raise InvalidArgument(
            f"`offset` counts bytes and must be a multiple of {x.element_size()}, but it is {offset}."
        )
    return x.as_strided(shape, stride, offset // x.element_size())


@op(aliasing=VIEW, lod=False)
def tensor_unfold(x: torch.Tensor, *, axis: int, size: int, step: int) -> torch.Tensor:
    return x.unfold(axis, size, step)


@tensor_unfold.infer
def _(x: Spec, *, axis: int, size: int, step: int) -> Spec:
    return x.shaped((*with_size(x.shape, axis, (x.shape[axis] - size) // step + 1), size))


@op(aliasing=VIEW, differentiable=False)
def view_dtype(x: torch.Tensor, *, dtype: DType = dtypes.float32) -> torch.Tensor:
    return x.view(dtype.torch)


@view_dtype.infer
def _(x: Spec, *, dtype: DType) -> Spec:
    if x.dtype.itemsize == dtype.itemsize:
        return same(x).typed(dtype)
    return Spec(with_size(x.shape, -1, x.shape[-1] * x.dtype.itemsize // dtype.itemsize), dtype)
