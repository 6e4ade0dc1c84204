"""Reading and replacing regular parts of a tensor.

Bounds mean what they do in Python, except that with a negative step an end of -1 means "through the first element".
"""

from __future__ import annotations

import builtins
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.core.errors import InvalidArgument, OutOfRange, Unimplemented
from paddlewheel.dispatch import op
from paddlewheel.ir import Edge, Graph, Operation, onnx_arrays
from paddlewheel.ops.creation.constants import read_values
from paddlewheel.ops.rules import Ints, as_axis, same
from paddlewheel.schema import MAY_ALIAS, MIXED, UNKNOWN, VIEW, Draft, Dynamic, Exact, Legacy, Pir, Spec
from paddlewheel.schema.pir import SCALARS
from paddlewheel.schema.spelling import Attrs, Scalars, as_longs, is_tensor
from paddlewheel.values.nested import TensorArray
from paddlewheel.values.reversed_views import reversed_view
from paddlewheel.values.tensor import Tensor, wrap

LAST = 2**31 - 1
"""What files hold for a bound that is left open."""

_STARTS = Dynamic("starts", tensor="StartsTensor", items="StartsTensorList")
_ENDS = Dynamic("ends", tensor="EndsTensor", items="EndsTensorList")


def _positions(size: int, start: int, end: int, step: int) -> range:
    if step == 0:
        raise InvalidArgument("The step of a slice must not be 0.")
    return range(size)[start : None if step < 0 and end == -1 else end : step]


def _position(size: int, index: int, axis: int) -> int:
    if not -size <= index < size:
        raise OutOfRange(f"The index {index} is out of range for axis {axis}, whose size is {size}.")
    return index % size


def _rows(axes: Ints, starts: Ints, ends: Ints, steps: Ints) -> Any:
    if not len(axes) == len(starts) == len(ends) == len(steps):
        raise InvalidArgument(
            f"Each of the axes {list(axes)} needs one start, end and step, "
            f"but got {list(starts)}, {list(ends)} and {list(steps)}."
        )
    return zip(axes, starts, ends, steps, strict=True)


def _region(shape: Sequence[int], rows: Any, dropped: Ints) -> tuple[tuple[Any, ...], list[int]]:
    """An index with positive steps, and the axes of what it selects that then have to be reversed."""
    index: list[Any] = [builtins.slice(None)] * len(shape)
    reversed_axes = []
    for given, start, end, step in rows:
        axis = given if 0 <= given < len(shape) else as_axis(given, len(shape))
        if given in dropped or axis in dropped:
            index[axis] = _position(shape[axis], start, axis)
        elif step > 0:
            index[axis] = builtins.slice(start, end, step)
        else:
            forward = _positions(shape[axis], start, end, step)[::-1]
            index[axis] = builtins.slice(forward[0], forward[-1] + 1, -step) if forward else builtins.slice(0)
            reversed_axes.append(axis)
    return tuple(index), [axis - sum(type(item) is int for item in index[:axis]) for axis in reversed_axes]


def _cut(input: Any, rows: Any, dropped: Ints) -> Any:
    if isinstance(input, TensorArray):
        ((_, start, end, step),) = rows
        if dropped:
            return input[_position(len(input), start, 0)]
        return TensorArray(input[position] for position in _positions(len(input), start, end, step))
    index, reversed_axes = _region(input.shape, rows, dropped)
    return input[index].flip(reversed_axes) if reversed_axes else input[index]


def _cut_spec(input: Spec, axes: Ints, starts: Ints, ends: Ints, steps: Ints, dropped: Ints) -> Spec:
    if input.kind is Kind.LOD_TENSOR_ARRAY:
        return Spec(input.shape, input.dtype, input.lod_level, Kind.LOD_TENSOR if dropped else input.kind)
    shape: list[int | None] = list(input.shape)
    # A tensor of bounds whose own length is unknown reads as empty.
    starts, ends, steps = (each or (UNKNOWN,) * len(axes) for each in (starts, ends, steps))
    for given, *bounds in _rows(axes, starts, ends, steps):
        axis = as_axis(given, input.ndim)
        size = input.shape[axis]
        if given in dropped or axis in dropped:
            if size is not UNKNOWN and bounds[0] is not UNKNOWN:
                _position(size, bounds[0], axis)
            shape[axis] = None
        elif any(each is UNKNOWN for each in (size, *bounds)):
            shape[axis] = UNKNOWN
        else:
            shape[axis] = len(_positions(size, *bounds))
    return input.shaped(size for size in shape if size is not None)


@op(
    legacy=Legacy("slice", starts=_STARTS, ends=_ENDS),
    pir=Pir(operands="input starts ends", wide="axes infer_flags decrease_axis"),
    aliasing=VIEW,
)
def slice(
    input: torch.Tensor,
    *,
    axes: Ints,
    starts: Ints = (),
    ends: Ints = (),
    decrease_axis: Ints = (),
    infer_flags: Ints = (),
) -> torch.Tensor:
    """`decrease_axis` names the axes that are indexed by their start alone. `infer_flags` is only for Paddle."""
    return _cut(input, _rows(axes, starts, ends, (1,) * len(axes)), decrease_axis)


@slice.gradient
def _(
    input_shape: torch.Size, out_grad: torch.Tensor, *, axes: Ints, starts: Ints, ends: Ints, decrease_axis: Ints
) -> torch.Tensor:
    grad = out_grad.new_zeros(input_shape)
    _cut(grad, _rows(axes, starts, ends, (1,) * len(axes)), decrease_axis).copy_(out_grad)
    return grad


@slice.infer
def _(input: Spec, *, axes: Ints, starts: Ints, ends: Ints, decrease_axis: Ints) -> Spec:
    return _cut_spec(input, axes, starts, ends, (1,) * len(axes), decrease_axis)


def _onnx_slice(g: Graph, x: Any, axes: Any, starts: Any, ends: Any, steps: Any, drop: Any) -> Any:
    first, last = g.vector(starts), g.vector(ends)
    if steps:  # Going backwards, an end of -1 means past the first item.
        is_open = g.And(g.Less(g.vector(steps), g.scalar(0)), g.Equal(last, g.scalar(-1)))
        last = g.Where(is_open, g.scalar(-(2**62)), last)
    if drop:  # An axis that is indexed has one item, even where the index is -1 and so the end is 0.
        after = g.Add(first, g.scalar(1))
        after = g.Where(g.Equal(after, g.scalar(0)), g.scalar(2**62), after)
        last = g.Where(g.vector([axis in drop for axis in axes], dtypes.bool_), after, last)
    out = g.Slice(x, first, last, g.vector(axes), g.vector(steps) if steps else None)
    return g.Squeeze(out, g.vector(drop)) if drop else out


@slice.onnx(dynamic="starts ends", ignores="infer_flags", arrays=True, exact=Exact(integers=True))
def _(g: Graph, x: Edge, *, operation: Operation, axes: Any, starts: Any, ends: Any, decrease_axis: Any) -> Any:
    if onnx_arrays.is_array(x):
        if not decrease_axis:
            raise Unimplemented("Of a tensor array, only single items convert.")
        return onnx_arrays.item(x, g.vector(starts)[0])
    return g.as_declared(_onnx_slice(g, x, axes, starts, ends, (), decrease_axis), operation)


def _replace_ends(end: int, draft: Draft) -> None:
    """Going backwards, an end of -1 lies before the first element in the legacy op, and is the last one in PIR."""
    ends, strides = draft.attrs["ends"], draft.attrs["strides"]
    if not is_tensor(ends) and not is_tensor(strides):
        draft.attrs["ends"] = [end if old == -1 and step < 0 else old for old, step in zip(ends, strides, strict=True)]


@op(
    legacy=Legacy(
        "strided_slice",
        starts=_STARTS,
        ends=_ENDS,
        strides=Dynamic("strides", tensor="StridesTensor", items="StridesTensorList"),
    ),
    pir=Pir(
        operands="input starts ends strides",
        lacks="decrease_axis",
        ignores="infer_flags",
        read=functools.partial(_replace_ends, 2**31 - 1),
        write=functools.partial(_replace_ends, -(2**31)),
    ),
    aliasing=VIEW,
)
def strided_slice(
    input: torch.Tensor,
    *,
    axes: Ints,
    starts: Ints = (),
    ends: Ints = (),
    strides: Ints = (),
    decrease_axis: Ints = (),
    infer_flags: Ints = (),
) -> torch.Tensor:
    return _cut(input, _rows(axes, starts, ends, strides), decrease_axis)


@strided_slice.infer
def _(input: Spec, *, axes: Ints, starts: Ints, ends: Ints, strides: Ints, decrease_axis: Ints) -> Spec:
    return _cut_spec(input, axes, starts, ends, strides, decrease_axis)


@strided_slice.onnx(dynamic="starts ends strides", ignores="infer_flags")
def _(
    g: Graph, x: Edge, *, operation: Operation, axes: Any, starts: Any, ends: Any, strides: Any, decrease_axis: Any
) -> Any:
    return g.as_declared(_onnx_slice(g, x, axes, starts, ends, strides, decrease_axis), operation)


def strided_view(x: Tensor, axes: Any, starts: Any, ends: Any, steps: Any, dropped: Any = ()) -> Tensor:
    """`strided_slice` of an eager tensor as a view, even where a step is negative and the kernel has to copy."""
    lists = (strided_slice.coerce("strides", each) for each in (axes, starts, ends, steps))
    index, reversed_axes = _region(x.shape, _rows(*lists), dropped)
    return wrap(reversed_view(x._torch[index], reversed_axes))


def fitted(value: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """A value to be assigned, broadcast to the shape of its target. It may have more axes, if they have size 1."""
    extra = max(value.ndim - len(shape), 0)
    try:
        return value.reshape(value.shape[extra:]).expand(shape)
    except RuntimeError:
        raise InvalidArgument(
            f"A value of shape {list(value.shape)} cannot be assigned to a part of shape {list(shape)}."
        ) from None


def _write_values(attrs: Attrs) -> None:
    as_longs("axes", "starts", "ends", "steps", "decrease_axes", "none_axes", "shape")(attrs)
    attrs["values"] = Scalars(attrs["values"])


def _state_type(draft: Draft) -> None:
    draft.attrs["dtype"] = draft.inputs["Input"].dtype.value


@op(
    legacy=Legacy(
        "set_value",
        value="ValueTensor",
        starts=Dynamic("starts", items="StartsTensorList"),
        ends=Dynamic("ends", items="EndsTensorList"),
        steps=Dynamic("steps", items="StepsTensorList"),
        read=read_values,
        write=_write_values,
    ),
    pir=[
        Pir(
            "set_value_with_tensor",
            operands="input value starts ends steps",
            ignores="values shape dtype",
            wide="axes decrease_axes none_axes",
            when=lambda draft: draft.inputs["ValueTensor"] is not None,
            read=_state_type,
        ),
        Pir(
            operands="input starts ends steps",
            ignores="dtype",
            wide="axes decrease_axes none_axes shape",
            types={"values": SCALARS},
            read=_state_type,
        ),
    ],
    infer=same,
    lod="input",
    precision=MIXED,
)
def set_value(
    input: torch.Tensor,
    value: torch.Tensor | None,
    *,
    axes: Ints,
    starts: Ints = (),
    ends: Ints = (),
    steps: Ints = (),
    decrease_axes: Ints = (),
    none_axes: Ints = (),
    values: Any = (),
    shape: Ints = (),
    dtype: DType = dtypes.float32,
) -> torch.Tensor:
    """`input` with a part replaced by `value`, or else by the numbers in `values`.

    `none_axes` says where the index had None, counting each of its items and each axis that `...` stood for.
    """
    if value is None:
        value = torch.tensor(list(values), dtype=input.dtype, device=input.device).reshape(shape or -1)
    index, reversed_axes = _region(input.shape, _rows(axes, starts, ends, steps or (1,) * len(axes)), decrease_axes)
    out = input.clone()
    target = out[index]
    with_nones = list(index)
    for position in none_axes:
        with_nones.insert(position, None)
    value = fitted(value, out[tuple(with_nones)].shape).reshape(target.shape)
    target.copy_(value.flip(reversed_axes) if reversed_axes else value)
    return out


@set_value.onnx(dynamic="starts ends steps", ignores="dtype")
def _(
    g: Graph,
    x: Edge,
    value: Any,
    *,
    axes: Any,
    starts: Any,
    ends: Any,
    steps: Any,
    decrease_axes: Any,
    none_axes: Any,
    values: Any,
    shape: Any,
) -> Any:
    places = g.Reshape(g.Range(g.scalar(0), g.Size(x), g.scalar(1)), g.Shape(x))
    places = _onnx_slice(g, places, axes, starts, ends, steps, decrease_axes) if axes else places
    for earlier, position in enumerate(none_axes):
        places = g.Unsqueeze(places, [position - sum(axis < position - earlier for axis in decrease_axes)])
    value = g.cast(value, x.dtype) if value else g.constant(np.reshape(values, shape or -1), x.dtype)
    flat = (g.reshaped(each, [-1]) for each in (x, places, g.Expand(value, g.Shape(places))))
    return g.Reshape(g.ScatterElements(*flat), g.Shape(x))


@op(
    legacy=Legacy(
        "crop_tensor",
        shape=Dynamic("shape", tensor="Shape", items="ShapeTensor"),
        offsets=Dynamic("offsets", tensor="Offsets", items="OffsetsTensor"),
    ),
    pir=Pir(operands="x shape offsets"),
    aliasing=MAY_ALIAS,
)
def crop(x: torch.Tensor, *, shape: Ints = (), offsets: Ints = ()) -> torch.Tensor:
    shape, offsets = shape or (-1,) * x.ndim, offsets or (0,) * x.ndim
    if not x.ndim == len(shape) == len(offsets):
        raise InvalidArgument(f"Expected {x.ndim} sizes and offsets, but got {list(shape)} and {list(offsets)}.")
    for axis, (size, offset) in enumerate(zip(shape, offsets, strict=True)):
        length = x.shape[axis] - offset if size == -1 else size
        if offset < 0 or length < 0 or offset + length > x.shape[axis]:
            raise OutOfRange(f"{size} elements from index {offset} do not fit axis {axis} of size {x.shape[axis]}.")
        x = x.narrow(axis, offset, length)
    return x


@crop.infer
def _(x: Spec, *, shape: Ints, offsets: Ints) -> Spec:
    rows = zip(x.shape, shape or (UNKNOWN,) * x.ndim, offsets or (0,) * x.ndim, strict=True)
    return x.shaped(whole - offset if size == -1 and size is not UNKNOWN else size for whole, size, offset in rows)


@op(
    legacy=Legacy("crop", offsets=Dynamic("offsets", tensor="Offsets")),
    infer=lambda x, y, *, shape: x.shaped((shape or (UNKNOWN,) * x.ndim) if y is None else y.shape),
    aliasing=MAY_ALIAS,
)
def crop_like(x: torch.Tensor, y: torch.Tensor | None, *, shape: Ints = (), offsets: Ints = ()) -> torch.Tensor:
    """The `crop` of 1.x, which can take its shape from another tensor."""
    return crop.kernel(x, shape=shape if y is None else y.shape, offsets=offsets)
