"""Reading and replacing regular parts of a tensor."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Sequence
from typing import Any

from paddle._core import dialect
from paddle.tensor import indexing
from paddle.tensor._operands import from_front
from paddle.tensor.creation import Shape
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import beside
from paddlewheel.ir import Variable
from paddlewheel.ops.indexing import slicing
from paddlewheel.ops.rules import as_axis
from paddlewheel.values.tensor import Tensor

__all__ = ["crop", "narrow", "select_scatter", "slice", "slice_scatter", "strided_slice"]


def _bounds(x: Tensor, axes: Sequence[int], **lists: Any) -> dict[str, Any]:
    for name, value in {"axes": axes, **lists}.items():
        if not isinstance(value, list | tuple | range | Tensor) and not hasattr(value, "tolist"):
            raise InvalidArgument(f"`{name}` must be a list or a tensor, but got {value!r}.")
    if not len(axes):
        raise InvalidArgument("`axes` must name at least one axis.")
    axes = [from_front(axis, x) for axis in axes] if isinstance(axes, list | tuple) else axes
    return {"axes": axes, **lists, "infer_flags": indexing.known_flags(len(axes), *lists.values())}


def slice(input: Tensor, axes: Sequence[int], starts: Shape, ends: Shape) -> Tensor:
    """A view of `starts[i]:ends[i]` along each `axes[i]`."""
    return slicing.slice(input, **_bounds(input, axes, starts=starts, ends=ends))


def strided_slice(
    x: Tensor, axes: Sequence[int], starts: Shape, ends: Shape, strides: Shape, name: str | None = None
) -> Tensor:
    """`slice` with steps. Up to 2.6, an end of -1 with a negative step goes through the first element."""
    are_lists = isinstance(ends, Iterable) and isinstance(strides, Iterable)
    steps: Any = [strides] if isinstance(strides, Tensor) else strides
    if not dialect.of(x).minus_one_is_open and are_lists and any(map(_goes_back, steps)):
        if isinstance(ends, Variable):
            ends = [ends[position] for position in range(len(axes))]
        if len(ends) == len(strides):
            pairs = zip(ends, strides, strict=True)
            ends = [indexing.backward_end(x, end) if _goes_back(step) else end for end, step in pairs]
    return old_strided_slice(x, axes, starts, ends, strides, name)


def old_strided_slice(
    x: Tensor, axes: Sequence[int], starts: Shape, ends: Shape, strides: Shape, name: str | None = None
) -> Tensor:
    """`strided_slice` as it was up to 2.6, whichever release is answering."""
    bounds = _bounds(x, axes, starts=starts, ends=ends, strides=strides)
    if indexing.is_reversed_view(x, strides):
        return slicing.strided_view(x, bounds["axes"], starts, ends, strides)
    return slicing.strided_slice(x, **bounds, name=name)


def _goes_back(step: Any) -> bool:
    return beside.finds(step, lambda step: step < 0)


def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """A view of `length` elements from `start` along one axis."""
    size = input.shape[as_axis(dim, input.ndim)]
    if not isinstance(start, Tensor) and size >= 0:
        start = start + size if start < 0 else start
        if start < 0 or length < 0 or start + length > size:
            raise InvalidArgument(f"{length} elements from index {start} do not fit an axis of size {size}.")
    return slice(input, [dim], [start], [start + length])


def _any_below(values: Sequence[Any], least: int) -> bool:
    return any(isinstance(each, int) and each < least for each in values)


def crop(x: Tensor, shape: Shape | None = None, offsets: Shape | None = None, name: str | None = None) -> Tensor:
    """A copy of the box of this shape that starts at `offsets`. A size of -1 goes to the end."""
    for what, values, least in (("shape", shape, -1), ("offsets", offsets, 0)):
        if isinstance(values, list | tuple) and (len(values) != x.ndim or _any_below(values, least)):
            raise InvalidArgument(f"`{what}` must hold {x.ndim} integers from {least} up, but it is {list(values)}.")
    shape = [-1] * x.ndim if shape is None else shape
    return slicing.crop(x, shape=shape, offsets=[0] * x.ndim if offsets is None else offsets, name=name)


def slice_scatter(
    x: Tensor,
    value: Tensor,
    axes: Sequence[int],
    starts: Sequence[int],
    ends: Sequence[int],
    strides: Sequence[int],
    name: str | None = None,
) -> Tensor:
    """`x` with `value` in the part that `strided_slice` would read."""
    index = [builtins.slice(None)] * x.ndim
    for axis, *bounds in zip(axes, starts, ends, strides, strict=True):
        index[as_axis(axis, x.ndim)] = builtins.slice(*bounds)
    return indexing.replaced(x, tuple(index), value)


def select_scatter(x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None) -> Tensor:
    """`x` with `values` as its slice number `index` along `axis`."""
    axis = as_axis(axis, x.ndim)
    expected = [*x.shape[:axis], *x.shape[axis + 1 :]]
    if values.ndim != len(expected) or any(
        a != b and min(a, b) >= 0 for a, b in zip(values.shape, expected, strict=True)
    ):
        raise InvalidArgument(f"`values` must have the shape {expected}, but it is {list(values.shape)}.")
    return indexing.replaced(x, (*[builtins.slice(None)] * axis, index), values)
