"""Joining tensors and taking them apart."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ir import Edge, Graph, Operation, onnx_arrays
from paddlewheel.ops.rules import agreed, as_axis, with_size
from paddlewheel.schema import MAY_ALIAS, UNKNOWN, VIEW, Draft, Dynamic, Exact, Legacy, Pir, Spec
from paddlewheel.values.nested import TensorArray, split_lod

AXIS = Dynamic("axis", tensor="AxisTensor")


def _items(x: list[torch.Tensor]) -> list[torch.Tensor]:
    """Exported loops pass one tensor array in place of the list."""
    return [split_lod(item)[0] for item in x[0]] if x and isinstance(x[0], TensorArray) else x


def _common(x: list[Spec], free: int | None = None) -> Spec:
    """The shape that all share. The sizes of the axis `free` add up."""
    if len({each.ndim for each in x}) != 1:
        raise InvalidArgument(f"Expected tensors of one rank, but their shapes are {[list(e.shape) for e in x]}.")
    shape = list(x[0].shape)
    for other in x[1:]:
        for axis, size in enumerate(other.shape):
            shape[axis] = shape[axis] + size if axis == free else agreed(shape[axis], size, f"The sizes of axis {axis}")
    return Spec(tuple(shape), functools.reduce(dtypes.promote, (each.dtype for each in x)))


@op(legacy=Legacy("concat", axis=AXIS), pir=Pir(operands="x axis"))
def concat(x: list[torch.Tensor], *, axis: int = 0) -> torch.Tensor:
    try:
        return torch.cat(x, axis)
    except (RuntimeError, TypeError):  # Paddle skips an empty tensor whatever its shape.
        x = _items(x)
        return torch.cat([each for each in x if each.numel()] or x[:1], axis)


@concat.infer
def _(x: list[Spec], *, axis: int) -> Spec:
    if not x:
        raise InvalidArgument("Expected at least one tensor.")
    x = [each for each in x if each.numel] or x
    if axis is UNKNOWN:
        return x[0].shaped(x[0].shape)
    if x[0].kind is dtypes.Kind.LOD_TENSOR_ARRAY:
        return x[0].shaped(with_size(x[0].shape, axis, UNKNOWN))
    return _common(x, as_axis(axis, x[0].ndim))


@concat.gradient
def _(x_shape: list[torch.Size], out_grad: torch.Tensor, *, axis: int) -> list[torch.Tensor]:
    sizes = [shape[axis] if shape.numel() or not out_grad.numel() else 0 for shape in x_shape]
    return [part.reshape(shape) for part, shape in zip(out_grad.split(sizes, axis), x_shape, strict=True)]


def _onnx_promoted(g: Graph, x: list[Edge]) -> list[Any]:
    dtype = functools.reduce(dtypes.promote, (each.dtype for each in x))
    return [g.cast(each, dtype) for each in x]


@concat.onnx(arrays=True, exact=Exact(integers=True))
def _(g: Graph, x: list[Edge], *, axis: int) -> Any:
    if onnx_arrays.is_array(x[0]):
        return onnx_arrays.joined(g, x[0], axis, stack=False)
    return g.Concat(*_onnx_promoted(g, x), axis=axis)


@op(legacy=Legacy("stack", out="Y"), pir=True)
def stack(x: list[torch.Tensor], *, axis: int = 0) -> torch.Tensor:
    return torch.stack(_items(x), axis)


@stack.infer
def _(x: list[Spec], *, axis: int) -> Spec:
    item = _common(x)
    axis = as_axis(axis, item.ndim + 1)
    count = UNKNOWN if x[0].kind is dtypes.Kind.LOD_TENSOR_ARRAY else len(x)
    return item.shaped((*item.shape[:axis], count, *item.shape[axis:]))


@stack.gradient
def _(out_grad: torch.Tensor, *, axis: int) -> list[torch.Tensor]:
    return list(out_grad.unbind(axis))


@stack.onnx(arrays=True, exact=Exact(integers=True))
def _(g: Graph, x: list[Edge], *, axis: int) -> Any:
    if onnx_arrays.is_array(x[0]):
        return onnx_arrays.joined(g, x[0], axis, stack=True)
    return g.stack(_onnx_promoted(g, x), axis)


def _slices(x: Spec, *, axis: int, num: int = 0) -> list[Spec]:
    axis = as_axis(axis, x.ndim)
    count = agreed(x.shape[axis], num or UNKNOWN, "`num` and the size of the axis")
    if count == UNKNOWN:
        raise InvalidArgument(f"The size of axis {axis} must be known, since it is the number of results.")
    return [x.shaped(x.shape[:axis] + x.shape[axis + 1 :]) for _ in range(count)]


@op(legacy=Legacy("unstack", out="Y"), pir=True, infer=_slices, aliasing=MAY_ALIAS, lod=False)
def unstack(x: torch.Tensor, *, axis: int = 0, num: int = 0) -> list[torch.Tensor]:
    agreed(x.shape[axis], num or UNKNOWN, "`num` and the size of the axis")
    return list(x.unbind(axis))


@op(legacy="unbind", pir=True, infer=lambda x, *, axis: _slices(x, axis=axis), aliasing=VIEW, lod=False)
def unbind(x: torch.Tensor, *, axis: int = 0) -> list[torch.Tensor]:
    return list(x.unbind(axis))


@unstack.onnx(ignores="num")
@unbind.onnx
def _(g: Graph, x: Edge, *, operation: Operation, axis: int) -> Any:
    return [g.Gather(x, g.scalar(index), axis=axis) for index, _ in enumerate(operation.writes())]


def _section_sizes(size: int, num: int, sections: tuple[int, ...]) -> list[int]:
    if not sections:
        if num <= 0 or (size is not UNKNOWN and size % num):
            raise InvalidArgument(f"An axis of size {size} cannot be split into {num} equal parts.")
        return [size // num] * num
    if size is UNKNOWN or any(each is UNKNOWN for each in sections):
        return list(sections)
    rest = size - sum(each for each in sections if each != -1)
    if sections.count(-1) > 1 or rest < 0 or (rest and -1 not in sections):
        raise InvalidArgument(f"The sections {list(sections)} must add up to {size}, with at most one -1 for the rest.")
    return [rest if each == -1 else each for each in sections]


def _is_counted(draft: Draft) -> bool:
    return bool(draft.attrs.get("num")) and not draft.attrs.get("sections")


@op(
    legacy=Legacy("split", axis=AXIS, sections=Dynamic("sections", items="SectionsTensorList")),
    pir=[
        Pir("split_with_num", operands="x axis", lacks="sections", when=_is_counted),
        Pir(operands="x sections axis", lacks="num"),
    ],
    aliasing=MAY_ALIAS,
)
def split(x: torch.Tensor, *, num: int = 0, sections: tuple[int, ...] = (), axis: int = 0) -> list[torch.Tensor]:
    return list(x.split_with_sizes(_section_sizes(x.shape[axis], num, sections), axis))


@split.gradient
def _(x_shape: torch.Size, out_grad: list[Any], *, num: int, sections: tuple[int, ...], axis: int) -> torch.Tensor:
    given = next(each for each in out_grad if each is not None)
    parts = zip(out_grad, _section_sizes(x_shape[axis], num, sections), strict=True)
    return torch.cat(
        [given.new_zeros(with_size(x_shape, axis, n)) if each is None else each for each, n in parts], axis
    )


@split.infer
def _(x: Spec, *, num: int, sections: tuple[int, ...], axis: int) -> list[Spec]:
    size = UNKNOWN if axis is UNKNOWN else x.shape[as_axis(axis, x.ndim)]
    return [x.shaped(with_size(x.shape, axis, each)) for each in _section_sizes(size, num, sections)]


@split.onnx(dynamic="sections", ignores="num", exact=True)  # The results are counted.
def _(g: Graph, x: Edge, *, operation: Operation, sections: Any, axis: int) -> Any:
    sizes = None
    if sections:
        given = g.vector(sections)
        rest = g.Add(g.Sub(g.size(x, axis), g.ReduceSum(given)), given)
        sizes = g.Where(g.Less(given, g.scalar(0)), rest, given) if -1 in sections else given
    return g.Split(x, sizes, axis=axis, outputs=len(operation.output("Out")))


def _columns(shape: Sequence[int], start_index: int, length: int) -> slice:
    if len(shape) != 2 or not -shape[1] <= start_index < shape[1]:
        raise InvalidArgument(f"Expected matrices that have a column {start_index}, but a shape is {list(shape)}.")
    first = start_index % shape[1]
    return slice(first, shape[1] if length < 0 else min(first + length, shape[1]))


def _partial_spec(x: Sequence[Spec], start_index: int, length: int) -> Spec:
    spans = (_columns(each.shape, start_index, length) for each in x)
    return x[0].shaped((x[0].shape[0], sum(span.stop - span.start for span in spans)))


@op(legacy="partial_concat", pir=True, infer=lambda x, *, start_index, length: _partial_spec(x, start_index, length))
def partial_concat(x: list[torch.Tensor], *, start_index: int = 0, length: int = -1) -> torch.Tensor:
    return torch.cat([each[:, _columns(each.shape, start_index, length)] for each in x], 1)


@op(legacy="partial_sum", pir=True, infer=lambda x, *, start_index, length: _partial_spec(x[:1], start_index, length))
def partial_sum(x: list[torch.Tensor], *, start_index: int = 0, length: int = -1) -> torch.Tensor:
    parts = [each[:, _columns(each.shape, start_index, length)] for each in x]
    return torch.stack(parts).sum(0, dtype=x[0].dtype)
