"""Ops that give the same elements another shape or order of axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch

from paddlewheel.core.errors import BadShape, InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.rules import as_axis
from paddlewheel.schema import UNKNOWN, VIEW, Dynamic, Legacy, Spec

_SHAPE = Dynamic("shape", tensor="Shape", items="ShapeTensor")


def _with_copied_sizes(shape: Sequence[int], given: Sequence[int]) -> Sequence[int]:
    """A 0 copies the size of the same axis of the input, unless the input is empty and the 0 can be meant."""
    if 0 in given and math.prod(size for size in given if size) > 0 and -1 not in shape:
        return shape
    if 0 in shape[len(given) :]:
        raise BadShape(f"A 0 in {list(shape)} copies a size of the input, which has only {len(given)} axes.")
    return [given[axis] if size == 0 else size for axis, size in enumerate(shape)]


@op(legacy=[Legacy("reshape2", shape=_SHAPE, unused=["XShape"]), Legacy("reshape", shape=_SHAPE)], aliasing=VIEW)
def reshape(x: torch.Tensor, *, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.reshape(x, _with_copied_sizes(shape, x.shape) if 0 in shape else shape)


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


@op(legacy=Legacy("flatten_contiguous_range", unused=["XShape"], named="flatten"), aliasing=VIEW)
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


@op(
    legacy=[Legacy("flatten2", unused=["XShape"], named="flatten"), Legacy("flatten")],
    infer=lambda x, *, axis: x.shaped((x.shaped(x.shape[:axis]).numel, x.shaped(x.shape[axis:]).numel)),
    aliasing=VIEW,
)
def flatten_to_matrix(x: torch.Tensor, *, axis: int = 1) -> torch.Tensor:
    """The axes before `axis` become the rows, and the others the columns."""
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


for _each in (reshape, flatten, flatten_to_matrix):
    _each.gradient(_reshaped_back)


@op(
    legacy=[Legacy("transpose2", perm="axis", unused=["XShape"], named="transpose"), Legacy("transpose", perm="axis")],
    aliasing=VIEW,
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
